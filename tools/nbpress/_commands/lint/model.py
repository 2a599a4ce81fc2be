"""What rules say about a link, and what the user is told."""

from __future__ import annotations

from dataclasses import dataclass

from nbpress._notebook.edit import TextEdit


@dataclass(frozen=True)
class LinkRepair:
    """What must change in a link. The repairs of several rules add up to one rewrite."""

    edits: tuple[TextEdit, ...] = ()
    """To its text, or to the emphasis around it."""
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
    """Its fields are the JSON output, and so a promise."""

    file: str
    cell: int
    line: int
    """In the cell."""
    file_line: int
    rule: str
    message: str
    cure: str
    fixable: bool


def shown(text: str, limit: int = 160) -> str:
    """Return the user's text as one printable line of a message."""
    line = " ".join(text[: 4 * limit].split())
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    return line if len(line) <= limit else line[: limit - 1] + "…"
