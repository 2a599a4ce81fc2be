"""Faults in the user's project, reported as a place, a cause and a cure."""

from __future__ import annotations

import difflib
import functools
import itertools
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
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


class Spellings:
    """Names among which to find the one that a misspelt word means.

    Reuse one instance for many words. Its index keeps a search fast among thousands of names.
    """

    _COMPARED = 30
    """How many names difflib compares with a word. That is the slow step."""
    _CONSIDERED = 300

    def __init__(self, choices: Iterable[str]) -> None:
        self._by_folded = {choice.casefold(): choice for choice in choices}

    def nearest(self, word: str, cutoff: float = 0.6) -> str | None:
        """Return the name most like `word`, ignoring case, or None if none is close."""
        word = word.casefold()
        if len(self._by_folded) <= self._COMPARED:
            names = list(self._by_folded)
        else:
            names = self._shortlist(word)
        matches = difflib.get_close_matches(word, names, n=1, cutoff=cutoff)
        return self._by_folded[matches[0]] if matches else None

    def _shortlist(self, word: str) -> list[str]:
        """Return the names that share the most of the word's rarer runs of three letters."""
        groups = sorted((self._by_trigram.get(run, []) for run in _trigrams(word)), key=len)
        shared = Counter(itertools.islice(itertools.chain(*groups), self._CONSIDERED))
        ranked = sorted(shared, key=lambda name: (-shared[name], abs(len(name) - len(word))))
        return ranked[: self._COMPARED]

    @functools.cached_property
    def _by_trigram(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in self._by_folded:
            for run in _trigrams(name):
                index[run].append(name)
        return index


def _trigrams(word: str) -> list[str]:
    padded = f"  {word}  "
    return list(dict.fromkeys(padded[start : start + 3] for start in range(len(padded) - 2)))


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    return Spellings(choices).nearest(word, cutoff)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a cure that names the nearest choice, or else all of them."""
    options = sorted(choices)
    match = nearest(word, options)
    if match:
        return f'did you mean "{match}"?'
    return "use one of " + ", ".join(f'"{option}"' for option in options)


def diff(old: str, new: str, old_name: str, new_name: str) -> str:
    lines = difflib.unified_diff(old.split("\n"), new.split("\n"), old_name, new_name, lineterm="")
    return "\n".join(lines)


def first_few(names: Sequence[str], most: int = 3) -> str:
    """Return "a, b, c and 2 more"."""
    listed = ", ".join(names[:most])
    if len(names) > most:
        listed += f" and {len(names) - most} more"
    return listed


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
