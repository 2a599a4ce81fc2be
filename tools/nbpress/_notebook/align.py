"""Which cell of one version became which cell of another, for `sync` and for `diff`.

Cells are matched by their content, since text formats keep no cell ids.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from nbpress._base.files import Json
from nbpress._notebook.agreement import Content

EDITED = 0.5
"""The least likeness at which a cell counts as an edit of another."""
REWRITTEN = 0.0
"""A cell that only stands where another stood needs no likeness to it."""
_OTHER_KIND = 0.7
"""The least likeness for a cell whose type changed, as from code to prose."""
_NEARLY_EQUAL = 0.8
_EQUAL = 2.0
_TIE_BREAK = 0.1

_ALL_PAIRS = 10_000
"""Up to this many pairs of cells, each is compared. Beyond it, only the promising ones are."""
_RARE_WORDS = 3
_REACH = 3

Indexed = dict[int, Content]
"""Some cells of one version, in order, each under its index or identity."""
_Scorer = Callable[[Content, Content], float]


class _Candidate(NamedTuple):
    new: int
    old: int
    score: float


def likeness(one: Content, other: Content) -> float:
    """Return the share of words in common, or more than 1 for equal cells."""
    if one.body == other.body:
        return _EQUAL + _TIE_BREAK if one.options == other.options else _EQUAL
    ours, theirs = _words(one.source), _words(other.source)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def are_drafts_of_one_cell(one: Content, other: Content) -> bool:
    """Return True if two cells are nearly equal, or one only adds lines to the other."""
    ours, theirs = set(one.source.split("\n")), set(other.source.split("\n"))
    is_extension = ours <= theirs or theirs <= ours
    return one.kind == other.kind and (is_extension or likeness(one, other) >= _NEARLY_EQUAL)


@functools.lru_cache(maxsize=16384)
def _words(source: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", source) or [source])


def align(
    old: Sequence[Content], new: Sequence[Content], score: _Scorer = likeness
) -> dict[int, int]:
    """Map indices in `new` to indices in `old`, taking the surest evidence first.

    First come the cells that occur exactly once on each side, then cells edited in place, then
    cells both edited and moved, and last the cells that only stand where another stood.
    """
    old_counts = Counter(cell.body for cell in old)
    new_counts = Counter(cell.body for cell in new)
    places = {cell.body: index for index, cell in enumerate(old)}
    found = {
        index: places[cell.body]
        for index, cell in enumerate(new)
        if old_counts[cell.body] == new_counts[cell.body] == 1
    }
    _match_in_gaps(old, new, found, EDITED, score)
    _match_anywhere(old, new, found, score)
    _match_in_gaps(old, new, found, REWRITTEN, score)
    return found


class _HasOutputs(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def outputs(self) -> list[Json]: ...


_RunCell = TypeVar("_RunCell", bound=_HasOutputs)


def align_with_outputs(
    old: Sequence[_RunCell],
    new: Sequence[_RunCell],
    code_of: Callable[[_RunCell], str],
    say_the_same: Callable[[_RunCell, _RunCell], bool],
) -> dict[_RunCell, _RunCell]:
    """Map new code cells to old ones, with their outputs as further evidence.

    `code_of` is equal for cells that differ only in comments or layout. `say_the_same` compares
    outputs. It may be slow, so it is only asked which copy of a repeated cell came or went.
    """
    # Cells with equal code get the same source, so that they count as equal.
    spellings = {code_of(cell): cell.source for cell in (*old, *new)}

    def as_contents(cells: Sequence[_RunCell]) -> list[Content]:
        sources = [spellings[code_of(cell)] for cell in cells]
        return [Content("code", source, number=index) for index, source in enumerate(sources)]

    olds, news = as_contents(old), as_contents(new)
    old_counts, new_counts = Counter(olds), Counter(news)

    def score(one: Content, other: Content) -> float:
        before, after = old[one.number], new[other.number]
        if one == other:
            is_in_doubt = old_counts[one] != new_counts[one]
            if is_in_doubt and say_the_same(before, after):
                return _EQUAL + _TIE_BREAK
            return _EQUAL
        if before.outputs and before.outputs == after.outputs:
            return likeness(one, other) + EDITED
        if before.outputs and after.outputs:
            return likeness(one, other) + _TIE_BREAK / 10
        return likeness(one, other)

    return {new[index]: old[origin] for index, origin in align(olds, news, score).items()}


def match_in_order(
    old: Indexed, new: Indexed, least: float, score: _Scorer = likeness
) -> dict[int, int]:
    """Return the matching of greatest total likeness that keeps the order of both."""
    old_keys, new_keys = list(old), list(new)
    candidates = _candidates(list(old.values()), list(new.values()), least, score)
    return {new_keys[match.new]: old_keys[match.old] for match in _best_chain(candidates, len(old))}


def _match_in_gaps(
    old: Sequence[Content],
    new: Sequence[Content],
    found: dict[int, int],
    least: float,
    score: _Scorer,
) -> None:
    """Add to `found` the matches within each gap between two matched cells that did not move."""
    taken = set(found.values())
    matches = (_Candidate(index, origin, 1.0) for index, origin in sorted(found.items()))
    unmoved = [(match.new, match.old) for match in _best_chain(matches, len(old))]
    edges = [(-1, -1), *unmoved, (len(new), len(old))]
    for (new_start, old_start), (new_end, old_end) in itertools.pairwise(edges):
        olds = {i: old[i] for i in range(old_start + 1, old_end) if i not in taken}
        news = {i: new[i] for i in range(new_start + 1, new_end) if i not in found}
        if olds and news:
            found |= match_in_order(olds, news, least, score)


def _match_anywhere(
    old: Sequence[Content], new: Sequence[Content], found: dict[int, int], score: _Scorer
) -> None:
    """Add to `found` the cells that were both moved and edited, the most alike first."""
    taken = set(found.values())
    olds = [index for index in range(len(old)) if index not in taken]
    news = [index for index in range(len(new)) if index not in found]
    candidates = _candidates([old[i] for i in olds], [new[i] for i in news], EDITED, score)
    for match in sorted(candidates, key=lambda match: (-match.score, match.new, match.old)):
        if news[match.new] not in found and olds[match.old] not in taken:
            found[news[match.new]] = olds[match.old]
            taken.add(olds[match.old])


def _candidates(
    old: list[Content], new: list[Content], least: float, score: _Scorer
) -> Iterator[_Candidate]:
    """Yield the pairs whose likeness reaches `least`, in the order of `new`."""
    origins_to_try: Iterable[Sequence[int]]
    if len(old) * len(new) <= _ALL_PAIRS:
        origins_to_try = [range(len(old))] * len(new)
    else:
        origins_to_try = _promising(old, new)
    for index, (cell, origins) in enumerate(zip(new, origins_to_try, strict=True)):
        for origin in origins:
            points = score(old[origin], cell)
            needed = least if old[origin].kind == cell.kind else _OTHER_KIND
            if points >= needed:
                yield _Candidate(index, origin, points)


def _promising(old: list[Content], new: list[Content]) -> Iterator[list[int]]:
    """Yield, for each new cell, the few old cells that are worth comparing with it.

    Those share a trait with it: its type, its whole source, or one of its rarest words. If many
    cells have a trait, the Nth new one is only compared with the old ones near the Nth, counted
    from the top and from the bottom.
    """
    old_with, new_with = _by_trait(old), _by_trait(new)
    seen: Counter[object] = Counter()
    for cell in new:
        shared_words = _words(cell.source) & old_with.keys()
        rarest = sorted(shared_words, key=lambda word: (len(old_with[word]), word))[:_RARE_WORDS]
        origins: set[int] = set()
        for trait in ((cell.kind,), cell.body, *rarest):
            group = old_with.get(trait, [])
            rank_from_top = seen[trait]
            rank_from_bottom = seen[trait] + len(group) - len(new_with[trait])
            for rank in {rank_from_top, rank_from_bottom}:
                middle = min(max(rank, 0), len(group) - 1)
                origins.update(group[max(middle - _REACH, 0) : middle + _REACH + 1])
        seen.update(_traits(cell))
        yield sorted(origins)


def _traits(cell: Content) -> list[object]:
    return [(cell.kind,), cell.body, *_words(cell.source)]


def _by_trait(cells: list[Content]) -> dict[object, list[int]]:
    indices = defaultdict(list)
    for index, cell in enumerate(cells):
        for trait in _traits(cell):
            indices[trait].append(index)
    return indices


def _best_chain(candidates: Iterable[_Candidate], old_size: int) -> list[_Candidate]:
    """Return the matches of greatest total score in which both indices rise.

    This is the heaviest increasing subsequence. `candidates` come in the order of `new`. A Fenwick
    tree over the old indices gives the last match of the best chain that ends before a given one.
    """
    tree: list[_Candidate | None] = [None] * (old_size + 1)
    # Of the best chain that ends in each match: its total score, and the match before that one.
    totals: dict[_Candidate | None, int] = {None: 0}
    previous: dict[_Candidate, _Candidate | None] = {}

    def better(one: _Candidate | None, other: _Candidate | None) -> _Candidate | None:
        if one is None or other is None:
            return one or other
        if totals[one] == totals[other]:
            return min(one, other)  # The chain that ends earlier.
        return one if totals[one] > totals[other] else other

    def best_before(end: int) -> _Candidate | None:
        best = None
        while end:
            best = better(best, tree[end])
            end &= end - 1
        return best

    for _, of_one_cell in itertools.groupby(candidates, key=lambda match: match.new):
        # From the last to the first, so that no chain holds the new cell twice.
        for match in reversed(list(of_one_cell)):
            previous[match] = best_before(match.old)
            # Integers add up exactly. The 0.01 makes a match with no likeness better than none.
            totals[match] = totals[previous[match]] + round((match.score + 0.01) * 10_000)
            node = match.old + 1
            while node <= old_size:
                tree[node] = better(tree[node], match)
                node += node & -node

    matches = []
    last = best_before(old_size)
    while last:
        matches.append(last)
        last = previous[last]
    return matches[::-1]
