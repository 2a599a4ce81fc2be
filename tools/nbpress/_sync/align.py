"""Which cell of one version became which cell of another. Text formats keep no ids."""

from __future__ import annotations

import difflib
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from nbpress._notebooks.agreement import Content

EDITED = 0.5
"""From this likeness up, two cells in one place are one cell, edited."""
REWRITTEN = 0.0
_OTHER_KIND = 0.7
_NEARLY_EQUAL = 0.8
_EQUAL = 2.0


def align(old: Sequence[Content], new: Sequence[Content]) -> dict[int, int]:
    """Map indices in `new` to indices in `old`, taking the surest evidence first."""
    counts = Counter(cell.body for cell in old), Counter(cell.body for cell in new)
    places = {cell.body: index for index, cell in enumerate(old)}
    found = {
        index: places[cell.body]
        for index, cell in enumerate(new)
        if counts[0][cell.body] == counts[1][cell.body] == 1
    }
    _match_in_gaps(old, new, found, EDITED)
    _match_anywhere(old, new, found)
    _match_in_gaps(old, new, found, REWRITTEN)
    return found


def match_in_order(
    old: dict[int, Content], new: dict[int, Content], least: float
) -> dict[int, int]:
    """Return the matching of greatest likeness that keeps the order of both."""
    best = [[0.0] * (len(old) + 1)]
    for cell in new.values():
        above, row = best[-1], [0.0]
        for column, other in enumerate(old.values()):
            score = likeness(other, cell)
            is_match = score >= _bar(other, cell, least)
            # The small extra makes a wholly rewritten cell worth matching.
            gain = above[column] + score + 0.01 if is_match else 0.0
            row.append(max(gain, row[column], above[column + 1]))
        best.append(row)
    found, olds, news = {}, list(old), list(new)
    while olds and news:
        total = best[len(news)][len(olds)]
        if total == best[len(news) - 1][len(olds)]:
            news.pop()
        elif total == best[len(news)][len(olds) - 1]:
            olds.pop()
        else:
            found[news.pop()] = olds.pop()
    return found


def likeness(one: Content, other: Content) -> float:
    """Return the share of words in common, or more than 1 for equal cells."""
    if one.body == other.body:
        return _EQUAL + (one.options == other.options) / 10
    ours, theirs = _words(one.source), _words(other.source)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def are_drafts_of_one_cell(one: Content, other: Content) -> bool:
    """Tell by content alone, wherever the two cells are."""
    ours, theirs = set(one.source.split("\n")), set(other.source.split("\n"))
    is_extension = ours <= theirs or theirs <= ours
    return one.kind == other.kind and (is_extension or likeness(one, other) >= _NEARLY_EQUAL)


def _bar(one: Content, other: Content, least: float) -> float:
    return least if one.kind == other.kind else _OTHER_KIND


@functools.lru_cache(maxsize=16384)
def _words(source: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", source) or [source])


def _match_in_gaps(
    old: Sequence[Content], new: Sequence[Content], found: dict[int, int], least: float
) -> None:
    taken = set(found.values())
    anchors = [(-1, -1), *_unmoved(found), (len(new), len(old))]
    for (new_start, old_start), (new_end, old_end) in itertools.pairwise(anchors):
        olds = {i: old[i] for i in range(old_start + 1, old_end) if i not in taken}
        news = {i: new[i] for i in range(new_start + 1, new_end) if i not in found}
        found |= match_in_order(olds, news, least)


def _unmoved(found: dict[int, int]) -> Iterator[tuple[int, int]]:
    matches = sorted(found.items())
    olds = [old for _, old in matches]
    matcher = difflib.SequenceMatcher(None, olds, sorted(olds), autojunk=False)
    for start, _, size in matcher.get_matching_blocks():
        yield from matches[start : start + size]


def _match_anywhere(old: Sequence[Content], new: Sequence[Content], found: dict[int, int]) -> None:
    free = set(range(len(old))) - set(found.values())
    candidates = sorted(
        (-score, index, origin)
        for index in set(range(len(new))) - set(found)
        for origin in free
        if (score := likeness(old[origin], new[index])) >= _bar(old[origin], new[index], EDITED)
    )
    for _, index, origin in candidates:
        if index not in found and origin in free:
            found[index] = origin
            free.remove(origin)
