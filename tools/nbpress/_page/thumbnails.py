"""The picture that stands for a notebook in a gallery, by nbsphinx's rules."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nbpress._base.errors import Fault
from nbpress._notebook.model import Cell

_KEY = "nbsphinx-thumbnail"

Pictures = Mapping[int, Mapping[int, str]]
"""The file name of each picture on the page, by its cell's number and its output's index."""


class BadThumbnail(Fault):
    def __init__(self, cell: Cell, cause: str, cure: str) -> None:
        super().__init__(f'"{_KEY}" {cause}', cure)
        self.cell = cell


@dataclass(frozen=True)
class Thumbnail:
    filename: str
    tooltip: str | None
    """None if the author picked no picture, in which case `nbsphinx_thumbnails` comes first."""


def choose_thumbnail(cells: Iterable[Cell], pictures: Pictures) -> Thumbnail | None:
    marked = [cell for cell in cells if _KEY in cell.metadata or _KEY in cell.tags]
    if not marked:
        names = [name for of_cell in pictures.values() for name in of_cell.values()]
        return Thumbnail(names[-1], None) if names else None
    if len(marked) > 1:
        raise BadThumbnail(marked[1], f"is already set in cell {marked[0].number}", "keep one")
    cell = marked[0]
    options = cell.metadata.get(_KEY, {})
    if not isinstance(options, dict) or options.keys() - {"output-index", "tooltip"}:
        raise BadThumbnail(cell, "has an unknown option", 'use "output-index" and "tooltip"')
    shown = pictures.get(cell.number, {})
    index = options.get("output-index", max(shown, default=None))
    if not isinstance(index, int) or index not in shown:
        raise BadThumbnail(cell, "names no picture", "put it on a code cell that shows one")
    return Thumbnail(shown[index], str(options.get("tooltip", "")))
