"""A three-way merge whose unit is the cell."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nbpress._commands.sync.identity import followers, identify
from nbpress._notebook.agreement import Content, OptionFilter
from nbpress._notebook.align import Indexed

Side = Literal["ipynb", "text"]


@dataclass(frozen=True)
class CellConflict:
    """`ours` is the notebook's cell and `theirs` the twin's. None is a deleted cell."""

    ours: Content | None
    theirs: Content | None
    is_about_order: bool = False


@dataclass(frozen=True)
class MergedCells:
    settled: dict[Side, list[Content]]
    """The result if that side wins each conflict."""
    conflicts: list[CellConflict]
    shared_changes: int
    """How many edits, additions, deletions and moves both files have made alike."""

    def allows(self, cells: list[Content]) -> bool:
        """Tell whether some way of settling the conflicts gives these cells."""
        if not self.conflicts:
            return cells == self.settled["ipynb"]
        ours, theirs = map(Counter, self.settled.values())
        return ours & theirs <= Counter(cells) <= ours | theirs


def merge(
    base: Sequence[Content],
    ours: Sequence[Content],
    theirs: Sequence[Content],
    options: OptionFilter,
    is_lenient: bool = False,
) -> MergedCells:
    """Merge a twin (`theirs`) into the notebook (`ours`). `base` is as the twin showed it.

    Two cells added in one place are both kept, unless they are alike or `is_lenient` is set.
    """
    notebook, twin = identify(base, ours, theirs, is_lenient)
    winners: dict[Side, dict[int, Content | None]] = {"ipynb": {}, "text": {}}
    conflicts = []
    shared_changes = len(set(range(len(base))) - notebook.keys() - twin.keys())
    for identity in notebook | twin:
        before = base[identity] if identity < len(base) else None
        our, their = notebook.get(identity), twin.get(identity)
        their_in_full = options.with_hidden_options(their, our) if our and their else their
        if their == before or _agree(our, their, options):
            shared_changes += their != before
            winners["ipynb"][identity] = winners["text"][identity] = our
        elif _agree(our, before, options):
            winners["ipynb"][identity] = winners["text"][identity] = their_in_full
        else:
            winners["ipynb"][identity], winners["text"][identity] = our, their_in_full
            conflicts.append(CellConflict(our, their))

    our_order = [identity for identity in notebook if identity in twin]
    their_order = [identity for identity in twin if identity in notebook]
    shared_changes += _shared_swaps(our_order, their_order, len(base))
    order = _merge_orders(our_order, their_order, len(base))
    if order is None:
        moved = next(a for a, b in zip(our_order, their_order, strict=True) if a != b)
        conflicts.append(CellConflict(notebook[moved], twin[moved], is_about_order=True))
    orders: dict[Side, list[int]] = {"ipynb": order or our_order, "text": order or their_order}
    settled = {
        side: [cell for i in _weave(orders[side], notebook, twin) if (cell := winners[side][i])]
        for side in winners
    }
    return MergedCells(settled, conflicts, shared_changes)


def _agree(full: Content | None, shown: Content | None, options: OptionFilter) -> bool:
    return options.agrees(full, shown) if full and shown else full is shown


def _shared_swaps(ours: list[int], theirs: list[int], base_size: int) -> int:
    """Count the neighbours that stand against the base's order in both files."""
    their_place = {identity: index for index, identity in enumerate(theirs)}
    return sum(
        upper > lower and their_place[upper] < their_place[lower]
        for upper, lower in itertools.pairwise(cell for cell in ours if cell < base_size)
    )


def _merge_orders(ours: list[int], theirs: list[int], base_size: int) -> list[int] | None:
    """Return an order that keeps each swap of two cells that either file made, if there is one.

    The identities of base cells rise in the base's order, so `upper > lower` is a swap.
    """
    if ours == theirs:
        return ours
    has_new_cells = max(ours) >= base_size
    if not has_new_cells and sorted(ours) in (ours, theirs):  # Only one file moved cells.
        return theirs if ours == sorted(ours) else ours
    their_place = {identity: index for index, identity in enumerate(theirs)}
    blocks = _blocks(ours, their_place, base_size)
    blocks_above = dict.fromkeys(blocks, 0)
    for upper, lower in itertools.combinations(blocks, 2):
        is_disputed = their_place[upper] > their_place[lower]
        if is_disputed and max(upper, lower) >= base_size:
            return None  # The base cannot tell which file moved a cell that it lacks.
        they_swapped = is_disputed and upper < lower
        blocks_above[upper if they_swapped else lower] += 1
    if len(set(blocks_above.values())) < len(blocks):
        return None  # The swaps form a cycle.
    return [
        cell for first in sorted(blocks, key=blocks_above.__getitem__) for cell in blocks[first]
    ]


def _blocks(ours: list[int], their_place: dict[int, int], base_size: int) -> dict[int, list[int]]:
    """Group cells that follow each other in the base and both files, under the first of them."""
    base_place = {identity: index for index, identity in enumerate(sorted(ours))}
    blocks = [[ours[0]]]
    for upper, lower in itertools.pairwise(ours):
        follows = all(place[lower] == place[upper] + 1 for place in (base_place, their_place))
        if follows and (upper < base_size) == (lower < base_size):
            blocks[-1].append(lower)
        else:
            blocks.append([lower])
    return {block[0]: block for block in blocks}


def _weave(order: list[int], notebook: Indexed, twin: Indexed) -> list[int]:
    """Put each cell that only one file has after the shared cell that it follows there."""
    ours, theirs = followers(notebook, set(order)), followers(twin, set(order))
    woven = ours[None] + theirs[None]
    for identity in order:
        woven += [identity, *ours[identity], *theirs[identity]]
    return woven
