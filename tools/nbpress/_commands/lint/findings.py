"""What rules say about a link, and the findings as text, JSON, annotations or a diff."""

from __future__ import annotations

import dataclasses
import difflib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import Problem, counted
from nbpress._base.files import FileChange, absolute, relative
from nbpress._notebook.edit import TextEdit


@dataclass(frozen=True)
class LinkRepair:
    """What must change in a link. The repairs of several rules add up to one rewrite."""

    edits: tuple[TextEdit, ...] = ()
    """Edits of the link's text, or of the emphasis around it."""
    inline: bool = False
    """Write it as `[text](target)`."""
    path: str | None = None
    fragment: str | None = None
    alt: str | None = None
    """Write its image as `![alt](source)`."""


@dataclass(frozen=True)
class LinkFault:
    cause: str
    cure: str = ""
    """May be left out beside a repair: the rewritten link is then the cure."""
    repair: LinkRepair | None = None


@dataclass(frozen=True)
class Finding:
    """Its fields are those of `--json`, so they must not change."""

    file: str
    cell: int
    line: int
    """Counted within the cell."""
    file_line: int
    rule: str
    message: str
    cure: str
    fixable: bool


def shown(text: str, limit: int = 160) -> str:
    """Return the user's text as one printable line of a message."""
    line = " ".join(text[: 4 * limit].split())
    line = "".join(map(_printable, line))
    if len(line) > limit:
        return line[: limit - 1] + "…"
    return line


def _printable(character: str) -> str:
    """Return a control character as Python escapes it, and any other character as it is."""
    if character.isprintable():
        return character
    return ascii(character)[1:-1]


def as_text(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        place = f"{finding.file}, cell {finding.cell}, line {finding.line}"
        yield f"{place}: {finding.message}; {finding.cure} [{finding.rule}]"


def as_json(findings: list[Finding], errors: list[Problem], fixed: int) -> str:
    report = {
        "findings": [dataclasses.asdict(finding) for finding in findings],
        "errors": [
            {"file": error.file, "cell": error.cell, "message": error.cause, "cure": error.cure}
            for error in errors
        ],
        "fixed": fixed,
    }
    return json.dumps(report, indent=1)


def as_annotations(findings: list[Finding], errors: list[Problem]) -> Iterator[str]:
    """Yield an `::error` line for GitHub Actions for each finding and each error."""
    # GitHub wants paths from the top of the repository, wherever the step runs.
    top = git.top_level(Path.cwd()) or Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd())

    def annotation(file: str, line: int, title: str, message: str) -> str:
        name = _escaped(relative(absolute(file), top), "%\r\n:,")
        return f"::error file={name},line={line},title={title}::" + _escaped(message, "%\r\n")

    for finding in findings:
        message = f"cell {finding.cell}: {finding.message}; {finding.cure}"
        yield annotation(finding.file, finding.file_line, finding.rule, message)
    for error in errors:
        yield annotation(error.file, 1, "nbpress lint", str(error))


def _escaped(text: str, signs: str) -> str:
    """Percent-encode each of the `signs` in the text."""
    return "".join(f"%{ord(char):02X}" if char in signs else char for char in text)


def as_diff(change: FileChange) -> str:
    """Return a patch that `git apply` takes."""
    assert change.old
    file = change.old
    # To git a BOM is part of the first line, so it is decoded with the rest.
    old, new = (re.findall(r".*\n|.+", side.data.decode()) for side in (file, change.new))
    name = file.name
    if " " in name:
        name += "\t"  # That is how git ends a name with a space in it.
    patch = []
    for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"):
        patch.append(line)
        if not line.endswith("\n"):
            patch.append("\n\\ No newline at end of file\n")
    return "".join(patch)


def summary(notebooks: int, findings: list[Finding], errors: int, fixed: int) -> str:
    """Return the last line, such as "3 notebooks: 2 findings, 1 fixable with --fix"."""
    parts = []
    if fixed:
        parts.append(f"{fixed} fixed")
    if findings:
        count = counted(len(findings), "finding")
        parts.append(f"{count} left" if fixed else count)
    fixable = sum(finding.fixable for finding in findings)
    if fixable:
        parts.append(f"{fixable} fixable with --fix")
    if errors:
        parts.append(counted(errors, "error"))
    verdict = "no findings" if notebooks else "nothing was checked"
    return f"{counted(notebooks, 'notebook')}: {', '.join(parts) or verdict}"
