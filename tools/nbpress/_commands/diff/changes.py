"""What a diff found, and the order in which a reviewer gets to see it."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Literal

from nbpress._base.errors import Problem, counted, first_few
from nbpress._compare import KINDS, Difference, TextDifference
from nbpress._compare.lining_up import ABSENT
from nbpress._compare.model import BY_SETTING, SMALL_MOVE
from nbpress._page.assemble import cell_anchor
from nbpress._run.entered import led_by

ChangeKind = Literal["output", "code", "added", "removed"]
FailedSide = Literal["new", "both", "old"]

FAILURE_WORDINGS: dict[FailedSide, str] = {
    "new": "failed",
    "both": "failed alike on both sides",
    "old": "failed on the old side",
}
"""The worst first."""

HEADINGS = {
    "error": "Errors",
    "number": "Changed numbers",
    "text": "Changed text",
    "picture": "Changed pictures",
    "layout": "Changed layout",
    "edit": "Edited notebooks",
    "small": f"Numbers that moved by less than {SMALL_MOVE:.0%}",
    "digits": "Numbers that moved very little",
    "lettering": "Pictures that differ only in how text is drawn",
    "pixels": "Pictures that differ too faintly to see",
}
"""The categories of change, the worst first. An author expects an edited cell's output to move."""

_BESIDE_SMALL_MOVES = ("number", "digits", "lettering", "pixels")

NOT_RUN = "not run"
IGNORED_INPUTS = (
    "Read on both sides and ignored by git, so a result that is saved there hides a change"
)


@dataclass(frozen=True)
class Place:
    page: str
    cell: int | None = None
    """Its number in the new notebook, or in the old one if it was removed. None for a page."""
    execution_count: int | None = None
    title: str = ""
    section: str = ""
    address: str | None = None
    """Of the page, from the top of the new site. None if the cell cannot be linked to."""
    line: int | None = None
    """Where the cell starts in a gallery's script, in which nobody can count cells."""

    @property
    def fragment(self) -> str:
        return "" if self.cell is None else f"#{cell_anchor(self.cell)}"

    @property
    def link(self) -> str | None:
        return None if self.address is None else self.address + self.fragment

    def __str__(self) -> str:
        if self.cell is None:
            return self.page
        if self.line:
            return f"{self.page}, cell {self.cell} (from line {self.line})"
        return f"{self.page}, cell {self.cell}"


@dataclass(frozen=True)
class Change:
    place: Place
    kind: ChangeKind
    causes: list[str] = field(default_factory=list)
    """Project files that the notebook used and that differ, then "NAME OLD -> NEW" of libraries."""
    functions: list[str] = field(default_factory=list)
    """The changed functions that the cell entered, or else that earlier cells did."""
    old_code: str = ""
    new_code: str = ""
    differences: list[Difference] = field(default_factory=list)
    """The worst first."""
    cells: list[Change] = field(default_factory=list)
    """Of a page that was added or removed: each cell that has outputs."""
    edited_cell: int | None = None
    """The nearest cell above it whose code changed."""
    other_causes: list[str] = field(default_factory=list)
    """In words: changed settings, and what changed in the notebooks that it comes after."""
    is_confirmed: bool = False
    """It showed again in a further run."""
    is_rehearsal: bool = False
    """The outputs are those of rehearsals, which the page does not show."""
    is_recorded: bool = False
    is_saved: bool = False
    """The outputs are those that the notebook's file holds. No run made them."""
    is_accepted: bool = False

    @property
    def wording(self) -> str:
        if self.is_accepted:
            what = "other output in a test run" if self.differences else "recording kept"
            return f"{what}; accepted by the author"
        if self.place.cell is None:
            return f"page {self.kind}"
        if self.is_rehearsal and self.is_recorded:
            return "other output in a test run; the page still shows the recording"
        if self.is_rehearsal:
            return "other output in a test run"
        if self.kind == "output" and self.is_saved:
            return "same code, but another output was saved in the file"
        wordings = {"output": "same code, other output", "code": "code and output changed"}
        return wordings.get(self.kind, f"cell {self.kind}")

    @functools.cached_property
    def category(self) -> str:
        """The key in `HEADINGS` under which a report puts this change."""
        worst = min((each.kind for each in self.differences), key=KINDS.index, default="edit")
        is_new_error = worst == "error" and self.kind != "removed"
        if self.kind != "output" and not is_new_error:
            return "edit"
        has_only_numbers = all(each.kind in _BESIDE_SMALL_MOVES for each in self.differences)
        if worst == "number" and has_only_numbers and self._size < SMALL_MOVE:
            return "small"
        return worst

    @property
    def rank(self) -> tuple[int, float, str]:
        """A key that sorts the worst change first."""
        size = self._size if self.category in ("number", "small") else 0
        return list(HEADINGS).index(self.category), -size, self.place.page

    @property
    def largest_move(self) -> TextDifference | None:
        """The text in which a number moved furthest, if one moved by a known amount."""
        with_moves = [text for text in self._texts if text.moves]
        return max(with_moves, key=lambda text: text.moves[0].size or 0, default=None)

    @property
    def _size(self) -> float:
        return max((text.size for text in self._texts), default=0)

    @property
    def _texts(self) -> list[TextDifference]:
        return [each for each in self.differences if isinstance(each, TextDifference)]

    @property
    def replacements(self) -> frozenset[tuple[str, str]]:
        """Each word that changed, with the word that took its place. Empty if not all are known."""
        if any(text.unread_lines for text in self._texts):
            return frozenset()
        pairs: set[tuple[str, str]] = set()
        for text in self._texts:
            pairs.update((edit.old, edit.new) for edit in text.edits)
        return frozenset(pairs)

    @property
    def replacements_in_words(self) -> str:
        pairs = sorted(self.replacements)
        return first_few([replacement_in_words(old, new) for old, new in pairs], most=2)

    @property
    def explanations(self) -> list[str]:
        """What may have caused the change, with the changed functions first."""
        edit = [f"the code of cell {self.edited_cell}"] if self.edited_cell else []
        return led_by(self.functions, [*edit, *self.causes, *self.other_causes])


def replacement_in_words(old: str, new: str) -> str:
    return f"{_short(old)} -> {_short(new)}"


def _short(text: str) -> str:
    words = " ".join(text.split())
    if words in ("", ABSENT):
        return "(nothing)"
    return words if len(words) <= 40 else f"{words[:37]}..."


@dataclass(frozen=True)
class NotCompared:
    page: str
    cell: int | None
    reason: str
    parts: tuple[str, ...] = ()
    """What varied between two runs of the same code, such as 'the number after "loss"'."""

    @property
    def why(self) -> str:
        measured = [part for part in self.parts if part != BY_SETTING]
        reasons = [f"varies from run to run: {first_few(measured)}"] if measured else []
        if BY_SETTING in self.parts:
            reasons.append(BY_SETTING)
        return "; ".join(reasons) or self.reason

    def __str__(self) -> str:
        return f"{Place(self.page, self.cell)} ({self.why})"


@dataclass(frozen=True)
class Failure:
    page: str
    side: FailedSide
    problems: list[Problem]
    causes: list[str]
    functions: list[str] = field(default_factory=list)
    """As in a `Change`, for the cell that failed."""

    @property
    def wording(self) -> str:
        return FAILURE_WORDINGS[self.side]

    @property
    def explanations(self) -> list[str]:
        return led_by(self.functions, self.causes)


@dataclass
class SiteDiff:
    old: str
    new: str
    notebooks: int = 0
    """Those that failed are not counted."""
    changes: list[Change] = field(default_factory=list)
    """The worst first."""
    accepted: list[Change] = field(default_factory=list)
    """What `record --accept` vouched for since the old side. It does not fail the command."""
    failures: list[Failure] = field(default_factory=list)
    not_compared: list[NotCompared] = field(default_factory=list)
    unconfirmed: set[str] = field(default_factory=set)
    """Pages that failed when they were run again."""
    excused: int = 0
    """How many numbers and pictures differ, but within the tolerance."""
    ignored_inputs: dict[str, list[str]] = field(default_factory=dict)
    """For each page whose code changed, the files that git ignores and that both sides read."""
    without_code: int = 0
    """How many of the notebooks have no code on either side."""

    def add(self, page: SiteDiff) -> None:
        """Take in what the comparison of one page found."""
        self.notebooks += page.notebooks
        self.without_code += page.without_code
        self.excused += page.excused
        self.changes += page.changes
        self.accepted += page.accepted
        self.not_compared += page.not_compared
        self.ignored_inputs |= page.ignored_inputs

    @property
    def compared(self) -> int:
        """How many notebooks had outputs compared."""
        left_out = {each.page for each in self.not_compared if each.cell is None}
        failed = {failure.page for failure in self.failures}
        return self.notebooks - self.without_code - len(left_out - failed)

    @property
    def ignored_inputs_in_words(self) -> list[str]:
        pages = sorted(self.ignored_inputs.items())
        return [f"{page} ({first_few(names, 5)})" for page, names in pages]

    @property
    def summary(self) -> str:
        sentences = []
        if self.failures:
            sentences.append(f"{counted(len(self.failures), 'notebook')} failed.")
        compared = self.compared
        noun = "other notebook" if self.failures else "notebook"
        if self.changes:
            changed = len({change.place.page for change in self.changes})
            changes = counted(len(self.changes), "change")
            sentences.append(f"{changes} in {changed} of {counted(self.notebooks, noun)}.")
        elif not compared:
            sentences.append("Nothing was compared.")
        elif self.failures:
            sentences.append(f"{counted(compared, noun)} gave the same outputs.")
        else:
            sentences.append(f"No output differs in {counted(compared, noun)}.")
        if self.excused:
            sentences.append(f"The tolerance excused {counted(self.excused, 'small difference')}.")
        if self.accepted:
            sentences.append(f"The author accepted {counted(len(self.accepted), 'change')}.")
        return " ".join(sentences)
