"""Which cells of a base and of its two descendants are one cell."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nbpress._notebooks.agreement import Content
from nbpress._sync.align import align, are_drafts_of_one_cell, likeness, match_in_order

Identified = dict[int, Content]
"""Cells in order, by identity. That of a base cell is its index; new cells get higher ones."""


def identify(
    base: Sequence[Content], ours: Sequence[Content], theirs: Sequence[Content], least: float
) -> tuple[Identified, Identified]:
    """Two cells added in one place are one cell if their likeness reaches `least`."""
    unused = itertools.count(len(base))
    our_ids, their_ids = (
        [origins.get(index, next(unused)) for index in range(len(cells))]
        for cells in (ours, theirs)
        for origins in [align(base, cells)]
    )

    def certainty(identity: int, cell: Content) -> float:
        return likeness(base[identity], cell) if identity < len(base) else 0.0

    # The sides may share a cell that the base lacks or has in a far older form, as after a sync
    # of which no note is left. It would come out twice if each were compared with the base alone.
    for their, our in _evident_matches(ours, theirs):
        if our_ids[our] == their_ids[their]:
            continue
        surest, identity = max(
            (certainty(our_ids[our], ours[our]), our_ids[our]),
            (certainty(their_ids[their], theirs[their]), their_ids[their]),
        )
        identity = identity if surest else next(unused)
        sides = ((our_ids, ours, our), (their_ids, theirs, their))
        rivals = [
            (ids, index, certainty(identity, cells[index]))
            for ids, cells, own in sides
            if identity in ids and (index := ids.index(identity)) != own
        ]
        closeness = likeness(ours[our], theirs[their])
        weakest = min(certainty(ids[own], cells[own]) for ids, cells, own in sides)
        if weakest < closeness and all(claim < min(closeness, surest) for *_, claim in rivals):
            for ids, index, _ in rivals:
                ids[index] = next(unused)
            our_ids[our] = their_ids[their] = identity

    notebook = dict(zip(our_ids, ours, strict=True))
    twin = dict(zip(their_ids, theirs, strict=True))
    return notebook, _unite_additions(notebook, twin, len(base), least)


def followers(version: Identified, shared: set[int]) -> dict[int | None, list[int]]:
    """Group the cells that only this version has by the shared cell above them."""
    groups: dict[int | None, list[int]] = defaultdict(list)
    leader = None
    for identity in version:
        if identity in shared:
            leader = identity
        else:
            groups[leader].append(identity)
    return groups


def _evident_matches(
    ours: Sequence[Content], theirs: Sequence[Content]
) -> Iterator[tuple[int, int]]:
    for their, our in align(ours, theirs).items():
        if are_drafts_of_one_cell(ours[our], theirs[their]):
            yield their, our


def _unite_additions(
    notebook: Identified, twin: Identified, base_size: int, least: float
) -> Identified:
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
