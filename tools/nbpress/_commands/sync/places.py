"""Lay merged cells over the cells that a file has now."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from nbpress._notebook.agreement import Content
from nbpress._notebook.align import align
from nbpress._notebook.file import Version


@dataclass(frozen=True)
class CellSlot:
    index: int | None
    """Of the cell in the file as it is. None for a new cell."""
    old: Content | None
    new: Content | None
    """Both are None for a cell that only this file has: an empty one, or Colab's badge."""


def places(version: Version, cells: Sequence[Content]) -> list[CellSlot]:
    origins = align(version.cells, cells)
    kept = {version.cells[origin].number - 1 for origin in origins.values()}
    shared = {cell.number - 1 for cell in version.cells}
    private: dict[int | None, list[CellSlot]] = defaultdict(list)
    above = None
    for index in range(len(version.document["cells"])):
        if index in kept:
            above = index
        elif index not in shared:
            private[above].append(CellSlot(index, None, None))
    found = private[None]
    for position, cell in enumerate(cells):
        if position in origins:
            old = version.cells[origins[position]]
            found += [CellSlot(old.number - 1, old, cell), *private[old.number - 1]]
        else:
            found.append(CellSlot(None, None, cell))
    return found
