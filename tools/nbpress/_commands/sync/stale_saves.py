"""Notice a file that was saved by an editor which had not reloaded it after a sync.

Such a file lacks what the sync wrote into it. Compared with the merge base, that looks as if the
author had undone the edit, and a plain merge would erase it from the other file as well.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from nbpress._base.files import Json
from nbpress._commands.sync.merge import Side
from nbpress._notebook import header
from nbpress._notebook.agreement import Content
from nbpress._notebook.align import EDITED, align, likeness
from nbpress._notebook.file import Pairing

_Fate = Literal["kept", "missing", "unclear"]
"""What has become of one change that sync made to a file."""


@dataclass(frozen=True)
class Snapshot:
    """What one file of a pairing holds, or held, of the things that sync carries over."""

    side: Side
    cells: list[Content]
    header: Json
    runs: list[str]
    """See `NotebookFile.run_fingerprints`."""

    @classmethod
    def of(cls, pairing: Pairing, side: Side) -> Snapshot:
        version = pairing.main if side == "ipynb" else pairing.twin
        cells = [pairing.options.as_in_twin(cell) for cell in version.cells]
        main_header, twin_header = header.shared(pairing)
        own_header = main_header if side == "ipynb" else twin_header
        return cls(side, cells, own_header, version.run_fingerprints)

    def says_the_same(self, other: Snapshot) -> bool:
        return self.cells == other.cells and self.header == other.header


def is_plain_undo(overwritten: Snapshot, now: Snapshot) -> bool:
    """Tell whether the file is just as it was before the sync, with no other edit or run."""
    return now.says_the_same(overwritten) and set(now.runs) <= {"", *overwritten.runs}


def descends_from(overwritten: Snapshot, synced: Snapshot, now: Snapshot) -> bool:
    """Tell whether `now` was made from the version that sync overwrote with `synced`.

    An editor has either reloaded the file or not, so one change that is kept proves that it has.
    """
    fates = {*_cell_fates(overwritten.cells, synced.cells, now.cells)}
    for key in overwritten.header.keys() | synced.header.keys():
        fates.add(_fate(overwritten.header.get(key), synced.header.get(key), now.header.get(key)))
    return "missing" in fates and "kept" not in fates


def cells_descend_from(overwritten: Snapshot, synced: Snapshot, now: Snapshot) -> bool:
    return descends_from(overwritten, replace(synced, header=overwritten.header), now)


def _fate(overwritten: object, synced: object, now: object) -> _Fate:
    if overwritten == synced or now not in (overwritten, synced):
        return "unclear"
    return "kept" if now == synced else "missing"


def _cell_fates(old: list[Content], synced: list[Content], now: list[Content]) -> Iterator[_Fate]:
    """Yield the fate of each cell that sync edited, added or deleted, and of their order."""
    origins = align(old, synced)
    old_to_now = {origin: index for index, origin in align(old, now).items()}
    synced_to_now = {origin: index for index, origin in align(synced, now).items()}
    for index, cell in enumerate(synced):
        successor = now[synced_to_now[index]] if index in synced_to_now else None
        if (origin := origins.get(index)) is None:  # Sync added it.
            yield "kept" if successor and likeness(cell, successor) >= EDITED else "missing"
        elif old[origin] != cell:  # Sync edited it.
            if successor != cell and origin in old_to_now:
                successor = now[old_to_now[origin]]
            yield _fate_of_edit(old[origin], cell, successor) if successor else "unclear"

    unchanged = {index for origin, index in synced_to_now.items() if now[index] == synced[origin]}
    for origin in set(range(len(old))) - set(origins.values()):  # Sync deleted it.
        place = old_to_now.get(origin)
        is_back = (
            place is not None
            and place not in unchanged
            and likeness(old[origin], now[place]) >= EDITED
        )
        yield "missing" if is_back else "kept"

    synced_order = [origins[index] for index in sorted(origins) if origins[index] in old_to_now]
    for upper, lower in itertools.pairwise(synced_order):
        if upper > lower:  # Sync swapped them.
            yield "kept" if old_to_now[upper] < old_to_now[lower] else "missing"


def _fate_of_edit(old: Content, synced: Content, now: Content) -> _Fate:
    """The cell may have been edited again, so ask which of the two versions it is nearer to."""
    if now in (old, synced):
        return _fate(old, synced, now)
    to_old, to_synced = _distance(now, old), _distance(now, synced)
    if to_old == to_synced:  # As when "a = 1" was synced to "a = 2", and is now "a = 3".
        return "unclear"
    return "missing" if to_old < to_synced else "kept"


def _distance(one: Content, other: Content) -> int:
    """Count the pairs of neighbouring words and signs that only one of the cells has."""
    ours, theirs = (
        Counter(itertools.pairwise([*re.findall(r"\w+|\S", str(cell)), ""]))
        for cell in (one, other)
    )
    return (ours - theirs).total() + (theirs - ours).total()
