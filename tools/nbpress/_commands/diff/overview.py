"""The short lists with which every report opens, so that the worst is seen without scrolling."""

from __future__ import annotations

import collections
from typing import NamedTuple

from nbpress._base.errors import counted
from nbpress._commands.diff.changes import Change, Failure, Place, SiteDiff, replacement_in_words
from nbpress._commands.diff.groups import Group, groups_of
from nbpress._compare import PictureDifference, moves
from nbpress._compare.excerpts import excerpt
from nbpress._run.errors import error_line

_MOST_ITEMS = 8
_MOST_FUNCTIONS = 4
_WIDTH = 120


class Item(NamedTuple):
    """One line of the overview."""

    subject: str
    words: str = ""
    size: str = ""
    """How far a number moved, such as "-46%"."""
    about: Change | Failure | None = None
    """What the rest of the report shows of it."""


def overview_of(diff: SiteDiff) -> dict[str, list[Item]]:
    """Return the lists that are not empty, by their headings."""
    errors: list[Item] = []
    large: list[Item] = []
    others: list[Item] = []
    small: list[Item] = []
    added: list[Item] = []
    removed: list[Item] = []
    for group in groups_of(diff.changes):
        change = group.first
        if change.place.cell is None:
            pages = added if change.kind == "added" else removed
            pages.append(Item(change.place.page, change.place.title, about=change))
        elif group.is_small:
            small.append(_of_group(group))
        elif change.category == "error":
            errors.append(_of_group(group))
        elif change.largest_move and change.kind == "output":
            large.append(_of_group(group))
        else:
            others.append(_of_group(group))

    # Whole notebooks first, so that many cells with timings cannot push them off the list.
    left_out = sorted(diff.not_compared, key=lambda each: each.cell is not None)
    failed = {failure.page for failure in diff.failures}
    not_compared = [
        Item(str(Place(each.page, each.cell)), each.why)
        for each in left_out
        if each.page not in failed
    ]
    lists = {
        "Failed": _first(list(map(_of_failure, diff.failures))),
        "Errors in outputs": _first(errors),
        "Largest moves": _first(large),
        "Other changes": _first(others),
        "Small changes": _first(small),
        "Pages added": _first(added),
        "Pages removed": _first(removed),
        "Not compared": _first(not_compared),
        "Shared causes": _first(_shared_functions(diff), _MOST_FUNCTIONS),
    }
    return {heading: items for heading, items in lists.items() if items}


def _first(items: list[Item], most: int = _MOST_ITEMS) -> list[Item]:
    """Return the first items, and a line that counts the rest if those are several."""
    if len(items) <= most + 1:
        return items
    return [*items[:most], Item(f"and {len(items) - most} more")]


def _of_failure(failure: Failure) -> Item:
    problem = failure.problems[0]
    words = _short(error_line(problem) or problem.cause)
    if failure.side != "new":
        words += f" ({failure.wording})"
    return Item(str(Place(failure.page, problem.cell)), words, about=failure)


def _of_group(group: Group) -> Item:
    change = group.first
    if group.is_folded:
        return Item(counted(len(group.changes), "cell"), group.wording, about=change)
    largest = change.largest_move
    size = moves.size_in_words(largest.moves[0]) if largest else ""
    return Item(str(change.place), _short(_in_a_few_words(change)), size, change)


def _in_a_few_words(change: Change) -> str:
    if change.kind in ("added", "removed") and change.category != "error":
        return change.wording
    worst = change.differences[0]
    shown = excerpt([worst])
    if change.largest_move:
        words = moves.in_words(change.largest_move, change.place.section) + _besides_moves(change)
    elif isinstance(worst, PictureDifference):
        words = f"the picture {worst.how}"
    elif worst.kind == "layout":
        words = "other spacing or line breaks"
    else:
        words = f"{shown.old} -> {shown.new}"
    return f"edited code: {words}" if change.kind == "code" else words


def _besides_moves(change: Change) -> str:
    """Name the first other change in the cell, so that a small move cannot stand in for it."""
    for difference in change.differences:
        if isinstance(difference, PictureDifference):
            if difference.kind == "picture":
                return f"; also, a picture {difference.how}"
            continue
        for edit in difference.edits:
            if edit.size is None and edit.kind in ("number", "text"):
                return f"; also {replacement_in_words(edit.old, edit.new)}"
    return ""


def _shared_functions(diff: SiteDiff) -> list[Item]:
    """Return the changed functions that are behind several changes, in the order of the worst."""
    behind: dict[str, list[Change]] = collections.defaultdict(list)
    for change in diff.changes:
        for function in change.functions:
            behind[function].append(change)
    items = []
    for function, changes in behind.items():
        if len(changes) > 1:
            items.append(Item(function, counted(len(changes), "change"), about=changes[0]))
    return items


def _short(text: str) -> str:
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."
