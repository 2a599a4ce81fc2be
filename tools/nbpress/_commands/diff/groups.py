"""Fold changes that are alike into one entry, and put entries under a function they share."""

from __future__ import annotations

import collections
from dataclasses import dataclass

from nbpress._commands.diff.changes import HEADINGS, Change
from nbpress._compare import moves
from nbpress._run.entered import led_by

_FEWEST_SMALL_MOVES = 3
_SMALL_WORDINGS = {
    "small": "only small moves of numbers",
    "digits": "only tiny moves of numbers",
    "lettering": "only the lettering of a picture changed",
    "pixels": "a picture changed too faintly to see",
}
"""The categories whose changes are folded, however they differ."""


@dataclass(frozen=True)
class Group:
    """Changes of one kind, such as a dtype's new name in many cells. Most groups have only one."""

    changes: list[Change]
    """The worst first."""

    @property
    def first(self) -> Change:
        return self.changes[0]

    @property
    def is_small(self) -> bool:
        """Its changes are so small that a report folds them all away."""
        if self.first.category == "small":
            return len(self.changes) > 1
        return self.first.category in _SMALL_WORDINGS

    @property
    def is_folded(self) -> bool:
        return len(self.changes) > 1 or self.is_small

    @property
    def wording(self) -> str:
        if not self.is_small:
            return self.first.replacements_in_words
        wording = _SMALL_WORDINGS[self.first.category]
        largest = self.first.largest_move
        if largest:
            wording += f", the largest by {moves.size_in_words(largest.moves[0])}"
        return wording

    @property
    def shared_functions(self) -> set[str]:
        return set(self.first.functions).intersection(*(each.functions for each in self.changes))

    @property
    def explanations(self) -> list[str]:
        if not self.is_folded:
            return self.first.explanations
        functions: set[str] = set()
        causes: list[str] = []
        for change in self.changes:
            functions.update(change.functions)
            causes += change.causes
        return led_by(sorted(functions), list(dict.fromkeys(causes)))


def groups_of(changes: list[Change]) -> list[Group]:
    """Return the groups in the order of their first changes."""
    small = [change for change in changes if change.category == "small"]
    entered: collections.Counter[str] = collections.Counter()
    for change in small:
        entered.update(change.functions)

    def likeness(change: Change) -> object:
        if change.category != "small":
            return _likeness(change)
        if len(small) < _FEWEST_SMALL_MOVES:
            return id(change)
        # Each function that is behind many small moves gets a group of its own.
        common = [each for each in change.functions if entered[each] >= _FEWEST_SMALL_MOVES]
        return "small", max(common, key=entered.__getitem__, default="")

    alike: dict[object, list[Change]] = {}
    for change in changes:
        alike.setdefault(likeness(change), []).append(change)
    return [Group(each) for each in alike.values()]


def _likeness(change: Change) -> object:
    """Return a key that changes of one kind share. A number that moved far stands by itself."""
    if change.category in _SMALL_WORDINGS:
        return change.category
    has_only_words = all(each.kind in ("error", "text") for each in change.differences)
    if change.kind == "output" and has_only_words and change.replacements:
        return change.category, change.wording, change.replacements
    return id(change)


def sections_of(groups: list[Group]) -> dict[str, list[Group]]:
    """Return the groups under their headings, with the section that holds the worst change first.

    A heading is a function that several changes share, or else a category's name.
    """
    function_of = _functions_to_stand_under(groups)
    sections: dict[str, list[Group]] = {}
    for index, group in enumerate(groups):
        heading = function_of.get(index) or HEADINGS[group.first.category]
        sections.setdefault(heading, []).append(group)
    return sections


def is_function(heading: str) -> bool:
    return heading not in HEADINGS.values()


def _functions_to_stand_under(groups: list[Group]) -> dict[int, str]:
    """Choose a function for each group that shares one, by the group's index.

    The rarest goes first: one that every cell enters says least about why a certain cell changed.
    """
    members: dict[str, list[int]] = collections.defaultdict(list)
    for index, group in enumerate(groups):
        for function in sorted(group.shared_functions):
            members[function].append(index)

    def count(indices: list[int]) -> int:
        return sum(len(groups[index].changes) for index in indices)

    chosen: dict[int, str] = {}
    for function, indices in sorted(members.items(), key=lambda item: count(item[1])):
        free = [index for index in indices if index not in chosen]
        if count(free) > 1:
            chosen |= dict.fromkeys(free, function)
    return chosen
