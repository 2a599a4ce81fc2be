"""Find and sort what comes in another order in each run, as sets and threads make it."""

from __future__ import annotations

import itertools
import re

from nbpress._compare.noise import MaskedLine

_ITEM = r"(?:'[^'\n]*+'|[^\W\d]\w*+)"
_LIST_OF_STRINGS = re.compile(rf"(?<=[\[(]){_ITEM}(?:, {_ITEM})++(?=[\])])")


def shuffled_lists(texts: list[str], sides: tuple[slice, slice]) -> set[int]:
    """Return the index of each list of strings whose order varies on a side, as a set's does."""
    shuffled: set[int] = set()
    for side in sides:
        for one, other in itertools.pairwise(texts[side]):
            shuffled |= reordered_lists(one, other)
    return shuffled


def reordered_lists(one: str, other: str) -> set[int]:
    """Return the index of each list that has the same strings in both texts, in another order."""
    reordered = set()
    pairs = zip(_LIST_OF_STRINGS.findall(one), _LIST_OF_STRINGS.findall(other), strict=False)
    for index, (first, second) in enumerate(pairs):
        # Items that repeat, as True and False do, come from no set.
        items = re.findall(_ITEM, first)
        is_distinct = len(set(items)) == len(items)
        if first != second and is_distinct and _sorted_items(first) == _sorted_items(second):
            reordered.add(index)
    return reordered


def with_sorted_lists(text: str, indices: set[int]) -> str:
    """Sort the items of some lists of strings in the text, given which: 0 is the first list."""
    counter = itertools.count()

    def in_order(items: re.Match[str]) -> str:
        return _sorted_items(items[0]) if next(counter) in indices else items[0]

    return _LIST_OF_STRINGS.sub(in_order, text)


def _sorted_items(items: str) -> str:
    return ", ".join(sorted(re.findall(_ITEM, items)))


def is_shuffled(one: list[MaskedLine], other: list[MaskedLine]) -> bool:
    """Return True if two runs have the same lines, in another order."""
    texts = [line.compared for line in one], [line.compared for line in other]
    return texts[0] != texts[1] and sorted(texts[0]) == sorted(texts[1])


def sorted_lines(lines: list[MaskedLine], is_markup: bool) -> list[MaskedLine]:
    """Sort the lines, keeping the rows of a table together under their headings."""
    if not is_markup:
        return sorted(lines)
    result: list[MaskedLine] = []
    for is_table, group in itertools.groupby(lines, lambda line: "\t" in line.shown):
        first, *rest = group
        if is_table:
            result += [first, *sorted(rest)]
        else:
            result += sorted([first, *rest])
    return result
