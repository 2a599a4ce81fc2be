"""What goes into a comparison, and what comes out."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from nbpress._base.files import Json

# A fair coin passes for a change in one comparison of 8 with two runs a side, of 128 with four.
MOST_RUNS = 4

DEFAULT_TOLERANCE = 1e-3

DifferenceKind = Literal[
    "error", "number", "text", "picture", "layout", "digits", "lettering", "pixels"
]
"""The worst first.

- "layout": the same words and numbers, with other indentation, spacing or line breaks.
- "digits": numbers that differ only in their last digits.
- "lettering": a picture that differs only in how its text is drawn.
- "pixels": a picture that looks the same, though its pixels differ.
"""
KINDS: tuple[DifferenceKind, ...] = get_args(DifferenceKind)

TextOrigin = Literal[
    "output",
    "error",
    "stderr",
    "table",
    "HTML",
    "style",
    "LaTeX",
    "Markdown",
    "chart",
    "widget",
    "data",
    "order",
]
Steadiness = Literal["steady", "partly", "not at all"]
READINGS = "timings, times or ids"
"""Named in `Comparison.varied` like the rest. They are no results, so the cell is still steady."""
LAST_DIGITS = "the last digits of some numbers"
BY_SETTING = 'what the setting "varies" matches'


@dataclass(frozen=True)
class Run:
    """What one run of a cell gave."""

    outputs: list[Json]
    date: str = ""
    """When it ran, in ISO form, if known. It tells a printed "today" from a date that is data."""


@dataclass(frozen=True)
class Rules:
    """What bears on a comparison besides the outputs."""

    tolerance: float | None = None
    """None if the project sets none."""
    varies: tuple[str, ...] = ()
    moved_lines: frozenset[tuple[int, int]] | None = None
    """The old and new line number of each logging call that moved. None if the code is unknown."""


@dataclass(frozen=True)
class Standard:
    """How closely two sides must agree."""

    tolerance: float = DEFAULT_TOLERANCE
    is_exact: bool = False
    """Both sides ran on this machine, so nothing is put down to round-off or to the machine."""
    moved_lines: frozenset[tuple[int, int]] | None = None

    @property
    def across_machines(self) -> Standard:
        """Return the standard by which a difference is too small to be seen across machines."""
        return Standard(max(self.tolerance, DEFAULT_TOLERANCE), False, self.moved_lines)


class Mark(NamedTuple):
    """The characters `lines[line][start:end]`."""

    line: int
    start: int
    end: int


class Hunk(NamedTuple):
    """The indices of old lines, and of the new lines that took their place."""

    old: range
    new: range


@dataclass(frozen=True)
class Edit:
    """A word, number or passage that was replaced. One side is empty if it came or went."""

    old: str
    new: str
    old_marks: list[Mark]
    new_marks: list[Mark]
    heading: str
    """In a table, that of its column."""
    kind: DifferenceKind
    """One of "number", "text", "layout" and "digits"."""


@dataclass(frozen=True)
class TextDifference:
    source: TextOrigin
    old: list[str]
    """All lines, decoded. A table has one row of headings, and tabs between its cells."""
    new: list[str]
    hunks: list[Hunk]
    edits: list[Edit]
    unread_lines: int = 0
    """How many lines follow these. They were not compared, since the change was plain by then."""

    @property
    def kind(self) -> DifferenceKind:
        if self.source == "error":
            return "error"
        worst = min((edit.kind for edit in self.edits), key=KINDS.index)
        if worst == "number" and self.source == "style":
            return "text"
        return worst


@dataclass(frozen=True)
class Picture:
    mime: str
    encoded: str
    """The file, in base 64."""

    @property
    def data_uri(self) -> str:
        """Safe in an HTML attribute, whatever the output held."""
        mime = re.sub(r"[^\w/+.-]", "", self.mime)
        return f"data:{mime};base64,{re.sub(r'[^A-Za-z0-9+/=]', '', self.encoded)}"


class Box(NamedTuple):
    """A part of a picture, in fractions of its width and height."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class PictureDifference:
    old: Picture | None
    new: Picture | None
    how: str
    """Words that follow "the picture", such as "looks different"."""
    box: Box | None = None
    kind: DifferenceKind = "picture"
    number: int = 1
    count: int = 1
    """How many pictures the cell has now."""
    old_count: int = 1


Difference = TextDifference | PictureDifference


@dataclass
class Comparison:
    differences: list[Difference] = field(default_factory=list)
    """The worst first."""
    varied: list[str] = field(default_factory=list)
    """What was not compared because it varies by itself, such as `column "seconds"`."""
    steadiness: Steadiness = "steady"
    wants_another_run: bool = False
    """One more run of each side could undo a difference, or show that a "timing" is a result."""
    runs_needed: int = 1
    """After how many runs of each side it wants no other."""
    excused: int = 0
    """How many numbers and pictures differ, but by too little to count."""


@dataclass
class PartComparison:
    """The comparison of one part of a cell's output: a text, or its pictures."""

    differences: list[Difference] = field(default_factory=list)
    varied: list[str] = field(default_factory=list)
    is_compared: bool = True
    """Something in this part was steady enough to compare."""
    runs_needed: int = 1
    """How many runs of each side it takes to be sure of this finding."""
    excused: int = 0
