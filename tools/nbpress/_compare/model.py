"""What goes into a comparison, and what comes out."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from nbpress._base.files import Json

# A fair coin passes for a change in one comparison of 8 with two runs a side, of 128 with four.
MOST_RUNS = 4

DEFAULT_TOLERANCE = 1e-3
SMALL_MOVE = 0.02
"""A number that moves by less than this share of its size counts, but is shown late."""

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
    "types",
    "rest",
]
"""The last three are the order of the outputs, their MIME types, and a long text's later lines."""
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
    """How closely two sides must agree."""

    tolerance: float | None = None
    """None if the project sets none."""
    varies: tuple[str, ...] = ()
    moved_lines: frozenset[tuple[int, int]] | None = None
    """The old and new line number of each logging call that moved. None if the code is unknown."""
    is_exact: bool = False
    """Both sides ran on this machine, so nothing is put down to round-off or to the machine."""

    @property
    def leeway(self) -> float:
        """The relative difference between two floats that does not count."""
        if self.tolerance is not None:
            return self.tolerance
        return 0 if self.is_exact else DEFAULT_TOLERANCE

    @property
    def across_machines(self) -> Rules:
        """The rules by which a difference is too small to be seen across machines."""
        if not self.is_exact:
            return self
        tolerance = max(self.leeway, DEFAULT_TOLERANCE)
        return dataclasses.replace(self, tolerance=tolerance, is_exact=False)


class Mark(NamedTuple):
    """The characters `lines[line][start:end]`."""

    line: int
    start: int
    end: int


class Stretch(NamedTuple):
    """The indices of old tokens or lines, and of the new ones that stand in their place."""

    old: range
    new: range

    def pairs(self) -> Iterator[Stretch]:
        for one, other in zip(self.old, self.new, strict=True):
            yield Stretch(range(one, one + 1), range(other, other + 1))

    @property
    def is_square(self) -> bool:
        """There are as many new as old ones, so that they can be paired in order."""
        return len(self.old) == len(self.new)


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
    size: float | None = None
    """How far a number moved, as a share of its size. None if the edit is no such move."""


@dataclass(frozen=True)
class TextDifference:
    source: TextOrigin
    old: list[str]
    """All lines, decoded. A table has one row of headings, and tabs between its cells."""
    new: list[str]
    hunks: list[Stretch]
    """The lines that differ."""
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

    @property
    def has_rows(self) -> bool:
        """A tab in its lines parts the cells of a table."""
        return self.source in ("table", "style")

    @functools.cached_property
    def moves(self) -> list[Edit]:
        """The edits in which a number moved by a known amount, the furthest first."""
        if self.kind != "number":
            return []
        measured = [edit for edit in self.edits if edit.size is not None]
        return sorted(measured, key=lambda edit: edit.size or 0, reverse=True)

    @property
    def size(self) -> float:
        """How far the furthest number moved. An edit that cannot be measured is never small."""
        if self.kind != "number":
            return 0
        sizes = [edit.size for edit in self.edits if edit.kind != "digits"]
        if self.unread_lines:
            sizes.append(None)
        return max(SMALL_MOVE if size is None else size for size in sizes)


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
    old_boxes: Sequence[Box] = ()
    new_boxes: Sequence[Box] = ()
    """Around each place that differs."""
    kind: DifferenceKind = "picture"
    number: int = 1
    count: int = 1
    """How many pictures the cell has now."""
    old_count: int = 1


Difference = TextDifference | PictureDifference


def severity(difference: Difference) -> tuple[int, float]:
    """Return a key that sorts the worst difference first."""
    size = difference.size if isinstance(difference, TextDifference) else 0
    return KINDS.index(difference.kind), -size


@dataclass
class Comparison:
    """Of a cell's outputs, or of one part of them: a text, or the pictures."""

    differences: list[Difference] = field(default_factory=list)
    """The worst first."""
    varied: list[str] = field(default_factory=list)
    """What was not compared because it varies by itself, such as `column "seconds"`."""
    is_compared: bool = True
    """Something was steady enough to compare."""
    runs_needed: int = 1
    """With fewer runs of each side, a difference may be chance, or a "timing" a result."""
    excused: int = 0
    """How many numbers and pictures differ, but by too little to count."""

    @property
    def steadiness(self) -> Steadiness:
        """How much of the output repeats from run to run. Timings are not held against it."""
        if not set(self.varied) - {READINGS}:
            return "steady"
        return "partly" if self.differences or self.is_compared else "not at all"

    @classmethod
    def of_parts(cls, parts: list[Comparison]) -> Comparison:
        """Combine the comparisons of several parts into one."""
        differences: list[Difference] = []
        phrases: list[str] = []
        for part in parts:
            differences += part.differences
            phrases += part.varied
        return cls(
            differences=differences,
            varied=list(dict.fromkeys(phrases)),
            is_compared=any(part.is_compared for part in parts),
            runs_needed=max(part.runs_needed for part in parts),
            excused=sum(part.excused for part in parts),
        )
