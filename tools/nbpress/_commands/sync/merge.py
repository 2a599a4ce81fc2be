"""A three-way merge whose unit is the cell.

First each cell of the two files gets an identity, which is the same for versions of one cell. Then
the contents are merged by identity, and last the order. A cell that both files changed is merged
line by line.
"""

from __future__ import annotations

import functools
import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from nbpress._base import git
from nbpress._notebook.agreement import Content, OptionFilter
from nbpress._notebook.align import (
    EDITED,
    REWRITTEN,
    Indexed,
    align,
    are_drafts_of_one_cell,
    likeness,
    match_in_order,
)

Side = Literal["ipynb", "text"]
SIDES: tuple[Side, Side] = ("ipynb", "text")


def other_side(side: Side) -> Side:
    return "text" if side == "ipynb" else "ipynb"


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
        """Return True if some way of settling the conflicts gives these cells."""
        if not self.conflicts:
            return cells == self.settled["ipynb"]
        ours, theirs = Counter(self.settled["ipynb"]), Counter(self.settled["text"])
        undisputed, possible = ours & theirs, ours | theirs
        return undisputed <= Counter(cells) <= possible


def merge(
    base: Sequence[Content],
    ours: Sequence[Content],
    theirs: Sequence[Content],
    options: OptionFilter,
    is_lenient: bool = False,
) -> MergedCells:
    """Merge a twin (`theirs`) into the notebook (`ours`). `base` has the twin's options.

    Two cells added in one place are both kept, unless they are alike or `is_lenient` is set.
    """
    # 1. Find out which cells are versions of one another.
    notebook, twin = _identify(base, ours, theirs, is_lenient)
    deleted_in_both = set(range(len(base))) - notebook.keys() - twin.keys()
    shared_changes = len(deleted_in_both)

    # 2. Merge each cell. `winners` has its content if that side wins; None is a deleted cell.
    winners: dict[Side, dict[int, Content | None]] = {"ipynb": {}, "text": {}}
    conflicts = []
    for identity in notebook | twin:
        before = base[identity] if identity < len(base) else None
        our, their = notebook.get(identity), twin.get(identity)
        their_in_full = their
        if our and their:
            their_in_full = options.with_hidden_options(their, our)
        if their == before:  # The twin has not changed the cell.
            winners["ipynb"][identity] = winners["text"][identity] = our
        elif _agree(our, their, options):  # Both files have made the same change.
            shared_changes += max(1, _shared_new_lines(before, our, their))
            winners["ipynb"][identity] = winners["text"][identity] = our
        elif _agree(our, before, options):  # Only the twin has changed it.
            winners["ipynb"][identity] = winners["text"][identity] = their_in_full
        else:
            shared_changes += _shared_new_lines(before, our, their)
            combined = _merge_cell(before, our, their, options)
            if combined:
                winners["ipynb"][identity] = winners["text"][identity] = combined
            else:
                winners["ipynb"][identity], winners["text"][identity] = our, their_in_full
                conflicts.append(CellConflict(our, their))

    # 3. Merge the order of the cells that both files have.
    our_order = [identity for identity in notebook if identity in twin]
    their_order = [identity for identity in twin if identity in notebook]
    shared_changes += _shared_swaps(our_order, their_order, len(base))
    order = _merge_orders(our_order, their_order, len(base))
    if order is None:
        moved = next(a for a, b in zip(our_order, their_order, strict=True) if a != b)
        conflicts.append(CellConflict(notebook[moved], twin[moved], is_about_order=True))
    orders: dict[Side, list[int]] = {"ipynb": order or our_order, "text": order or their_order}

    # 4. Put in the cells that only one file has, and leave out the deleted ones.
    settled = {}
    for side in SIDES:
        cells = [winners[side][identity] for identity in _weave(orders[side], notebook, twin)]
        settled[side] = [cell for cell in cells if cell is not None]
    return MergedCells(settled, conflicts, shared_changes)


def _merge_cell(
    before: Content | None, ours: Content | None, theirs: Content | None, options: OptionFilter
) -> Content | None:
    """Return the cell with the changes of both files, or None if they conflict."""
    if not (before and ours and theirs and before.kind == ours.kind == theirs.kind):
        return None
    source = _merge_lines(before.source, ours.source, theirs.source)
    if source is None:
        return None
    before, ours, theirs = (replace(cell, source=source) for cell in (before, ours, theirs))
    if theirs == before or options.agrees(ours, theirs):
        return ours
    if options.agrees(ours, before):
        return options.with_hidden_options(theirs, ours)
    return None


@functools.lru_cache(maxsize=1024)
def _merge_lines(before: str, ours: str, theirs: str) -> str | None:
    """Merge as git does. Return None for changes to the same or to neighbouring lines."""
    if theirs in (before, ours):
        return ours
    if ours == before:
        return theirs
    sources = {"ours": ours, "before": before, "theirs": theirs}
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            Path(folder, name).write_bytes(f"{source}\n".encode(errors="surrogatepass"))
        merged = git.ask_bytes(Path(folder), "merge-file", "--stdout", *sources)
    if merged is None:
        return None
    return merged.decode(errors="surrogatepass").removesuffix("\n")


def _shared_new_lines(before: Content | None, ours: Content | None, theirs: Content | None) -> int:
    """Count the lines of the cell that both files have, and the base has not."""
    if not (ours and theirs):
        return 0
    shared = set(ours.source.split("\n")) & set(theirs.source.split("\n"))
    old = before.source.split("\n") if before else []
    return len(shared - {"", *old})


def _agree(full: Content | None, shown: Content | None, options: OptionFilter) -> bool:
    """Return True if the .ipynb's cell, `full`, equals the twin's, or if both are absent."""
    if full is None or shown is None:
        return full is None and shown is None
    return options.agrees(full, shown)


def _shared_swaps(ours: list[int], theirs: list[int], base_size: int) -> int:
    """Count the pairs of neighbouring cells whose order in the base both files have reversed."""
    their_place = {identity: index for index, identity in enumerate(theirs)}
    from_base = [identity for identity in ours if identity < base_size]
    swaps = 0
    for upper, lower in itertools.pairwise(from_base):
        if upper > lower and their_place[upper] < their_place[lower]:
            swaps += 1
    return swaps


def _merge_orders(ours: list[int], theirs: list[int], base_size: int) -> list[int] | None:
    """Return an order that keeps each swap of two cells that either file made, if there is one.

    The identities of base cells rise in the base's order, so `upper > lower` is a swap.
    """
    if ours == theirs:
        return ours
    has_new_cells = max(ours) >= base_size
    if not has_new_cells:
        base_order = sorted(ours)
        if ours == base_order:  # Only the twin has moved cells.
            return theirs
        if theirs == base_order:
            return ours
    # Decide for each two blocks which goes above, and sort by the number of blocks above each.
    their_place = {identity: index for index, identity in enumerate(theirs)}
    blocks = _blocks(ours, their_place, base_size)
    blocks_above = dict.fromkeys(blocks, 0)
    for upper, lower in itertools.combinations(blocks, 2):
        is_disputed = their_place[upper] > their_place[lower]
        if is_disputed and max(upper, lower) >= base_size:
            return None  # The base cannot tell which file moved a cell that it lacks.
        they_swapped = is_disputed and upper < lower
        if they_swapped:
            blocks_above[upper] += 1
        else:
            blocks_above[lower] += 1
    if len(set(blocks_above.values())) < len(blocks):
        return None  # The swaps form a cycle.
    order = []
    for first in sorted(blocks, key=lambda first: blocks_above[first]):
        order += blocks[first]
    return order


def _blocks(ours: list[int], their_place: dict[int, int], base_size: int) -> dict[int, list[int]]:
    """Group the cells that are consecutive in the base and in both files, keyed by the first."""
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
    ours, theirs = _followers(notebook, set(order)), _followers(twin, set(order))
    woven = ours[None] + theirs[None]
    for identity in order:
        woven += [identity, *ours[identity], *theirs[identity]]
    return woven


class _Identities:
    """The identity of each cell of one file: its index in the base, or a higher number if new."""

    def __init__(
        self, base: Sequence[Content], cells: Sequence[Content], unused: Iterator[int]
    ) -> None:
        self._base, self.cells, self._unused = base, cells, unused
        origins = align(base, cells)
        self.by_index = [origins.get(index, next(unused)) for index in range(len(cells))]
        self._holders = {identity: index for index, identity in enumerate(self.by_index)}

    def certainty(self, index: int) -> float:
        """Return how much the cell is like the base cell that it is taken for. 0 if it is new."""
        identity = self.by_index[index]
        if identity >= len(self._base):
            return 0.0
        return likeness(self._base[identity], self.cells[index])

    def rival(self, index: int, identity: int) -> int | None:
        """Return the other cell that has this identity now."""
        holder = self._holders.get(identity)
        return None if holder == index else holder

    def assign(self, index: int, identity: int) -> None:
        """Give the cell this identity. A cell that had it counts as new from now on."""
        rival = self.rival(index, identity)
        if rival is not None:
            self.assign(rival, next(self._unused))
        del self._holders[self.by_index[index]]
        self.by_index[index] = identity
        self._holders[identity] = index

    def indexed(self) -> Indexed:
        return dict(zip(self.by_index, self.cells, strict=True))


def _identify(
    base: Sequence[Content], ours: Sequence[Content], theirs: Sequence[Content], is_lenient: bool
) -> tuple[Indexed, Indexed]:
    """Return the cells of each file by identity.

    `is_lenient` takes any two cells that were added in one place for one, however unlike they are.
    """
    unused = itertools.count(len(base))
    our_ids, their_ids = _Identities(base, ours, unused), _Identities(base, theirs, unused)
    # The files may share a cell that the base lacks or has in a far older form, as after a sync
    # of which no note is left. It would come out twice if each were compared with the base alone.
    for their, our in align(ours, theirs).items():
        if our_ids.by_index[our] == their_ids.by_index[their]:
            continue
        closeness = likeness(ours[our], theirs[their])
        is_close_enough = is_lenient and closeness >= EDITED
        if is_close_enough or are_drafts_of_one_cell(ours[our], theirs[their]):
            _unite([(our_ids, our), (their_ids, their)], closeness, unused)
    notebook = our_ids.indexed()
    least_likeness = REWRITTEN if is_lenient else EDITED
    return notebook, _unite_additions(notebook, their_ids.indexed(), len(base), least_likeness)


def _unite(cells: list[tuple[_Identities, int]], closeness: float, unused: Iterator[int]) -> None:
    """Give a cell of each file one identity, unless the base speaks against it.

    `cells` has each file's identities and the index of its cell; `closeness` is the likeness of
    the two cells. They stay apart if each is at least as like its own cell of the base, or if
    another cell has as good a claim to the identity.
    """
    claims = [(ids.certainty(index), ids.by_index[index]) for ids, index in cells]
    weakest, _ = min(claims)
    surest, identity = max(claims)
    if not surest:  # Neither cell is like a cell of the base.
        identity = next(unused)
    rival_claims = []
    for ids, index in cells:
        rival = ids.rival(index, identity)
        if rival is not None:
            rival_claims.append(ids.certainty(rival))
    if weakest < closeness and all(claim < min(closeness, surest) for claim in rival_claims):
        for ids, index in cells:
            ids.assign(index, identity)


def _followers(version: Indexed, shared: set[int]) -> dict[int | None, list[int]]:
    """Group the cells that only this file has by the shared cell above them; None is the top."""
    groups: dict[int | None, list[int]] = defaultdict(list)
    leader = None
    for identity in version:
        if identity in shared:
            leader = identity
        else:
            groups[leader].append(identity)
    return groups


def _unite_additions(notebook: Indexed, twin: Indexed, base_size: int, least: float) -> Indexed:
    """Return the twin's cells, with the notebook's identity for each that both files added."""
    shared = notebook.keys() & twin.keys()
    ours = _followers(notebook, shared)
    same: dict[int, int] = {}
    for leader, theirs in _followers(twin, shared).items():
        same |= match_in_order(
            {identity: notebook[identity] for identity in ours[leader] if identity >= base_size},
            {identity: twin[identity] for identity in theirs if identity >= base_size},
            least,
        )
    return {same.get(identity, identity): cell for identity, cell in twin.items()}
