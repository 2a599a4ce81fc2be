"""Give each cell of the merge base and of the two files an identity, equal for the same cell."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nbpress._notebook.agreement import Content
from nbpress._notebook.align import (
    EDITED,
    REWRITTEN,
    Indexed,
    align,
    are_drafts_of_one_cell,
    likeness,
    match_in_order,
)


class _Identities:
    """The identity of each cell of one file: its index in the base, or a higher number if new."""

    def __init__(
        self, base: Sequence[Content], cells: Sequence[Content], unused: Iterator[int]
    ) -> None:
        self._base, self.cells, self._unused = base, cells, unused
        origins = align(base, cells)
        self.of = [origins.get(index, next(unused)) for index in range(len(cells))]
        self._holders = {identity: index for index, identity in enumerate(self.of)}

    def certainty(self, index: int) -> float:
        """Return how much the cell is like the base cell that it is taken for. 0 if it is new."""
        identity = self.of[index]
        is_new = identity >= len(self._base)
        return 0.0 if is_new else likeness(self._base[identity], self.cells[index])

    def rival(self, index: int, identity: int) -> int | None:
        """Return the other cell that has this identity now."""
        holder = self._holders.get(identity)
        return None if holder == index else holder

    def assign(self, index: int, identity: int) -> None:
        """Give the cell this identity. A cell that had it counts as new from now on."""
        if (rival := self.rival(index, identity)) is not None:
            self.assign(rival, next(self._unused))
        del self._holders[self.of[index]]
        self.of[index], self._holders[identity] = identity, index

    def indexed(self) -> Indexed:
        return dict(zip(self.of, self.cells, strict=True))


def identify(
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
        if our_ids.of[our] == their_ids.of[their]:
            continue
        closeness = likeness(ours[our], theirs[their])
        is_close_enough = is_lenient and closeness >= EDITED
        if is_close_enough or are_drafts_of_one_cell(ours[our], theirs[their]):
            _unite([(our_ids, our), (their_ids, their)], closeness, unused)
    notebook, least = our_ids.indexed(), REWRITTEN if is_lenient else EDITED
    return notebook, _unite_additions(notebook, their_ids.indexed(), len(base), least)


def _unite(cells: list[tuple[_Identities, int]], closeness: float, unused: Iterator[int]) -> None:
    """Give a cell of each file one identity, unless the base has better evidence against that."""
    claims = [(ids.certainty(index), ids.of[index]) for ids, index in cells]
    (weakest, _), (surest, identity) = sorted(claims)
    if not surest:
        identity = next(unused)
    rival_claims = [
        ids.certainty(rival)
        for ids, index in cells
        if (rival := ids.rival(index, identity)) is not None
    ]
    if weakest < closeness and all(claim < min(closeness, surest) for claim in rival_claims):
        for ids, index in cells:
            ids.assign(index, identity)


def followers(version: Indexed, shared: set[int]) -> dict[int | None, list[int]]:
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
    ours = followers(notebook, shared)
    same: dict[int, int] = {}
    for leader, theirs in followers(twin, shared).items():
        same |= match_in_order(
            {identity: notebook[identity] for identity in ours[leader] if identity >= base_size},
            {identity: twin[identity] for identity in theirs if identity >= base_size},
            least,
        )
    return {same.get(identity, identity): cell for identity, cell in twin.items()}
