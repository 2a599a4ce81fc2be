"""Faults in the user's project, reported as a place, a cause and a cure."""

from __future__ import annotations

import difflib
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    file: str
    cause: str
    cure: str = ""
    cell: int | None = None
    """Counts every cell of the file, from 1."""
    detail: str = ""
    """Source, a diff or a traceback, shown indented below the message."""

    @property
    def place(self) -> str:
        return f"{self.file}, cell {self.cell}" if self.cell else self.file

    def __str__(self) -> str:
        message = f"{self.place}: {self.cause}" if self.file else self.cause
        if self.cure:
            message += f"; {self.cure}"
        if self.detail:
            message += "\n" + textwrap.indent(self.detail.rstrip("\n"), "    ")
        return message


class Fault(Exception):
    """A cause and a cure, raised where the place is not known. The caller makes the Problem."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause, cure)
        self.cause, self.cure = cause, cure


class ProjectError(Exception):
    """Findings or failed notebooks."""

    exit_status = 1

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class UsageError(ProjectError):
    """Wrong arguments or settings."""

    exit_status = 2


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a cure that names the nearest choice, or else all of them."""
    options = sorted(choices)
    if match := nearest(word, options):
        return f'did you mean "{match}"?'
    return "use one of " + ", ".join(f'"{option}"' for option in options)


def diff(old: str, new: str, old_name: str, new_name: str) -> str:
    lines = difflib.unified_diff(old.split("\n"), new.split("\n"), old_name, new_name, lineterm="")
    return "\n".join(lines)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
