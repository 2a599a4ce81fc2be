"""The line at which each cell begins, so that Sphinx's warnings lead to the right place."""

from __future__ import annotations

from nbpress._base.files import LINE_END, read_text
from nbpress._notebook import source_offsets
from nbpress._project.source import Source

LINES_PER_CELL = 10_000
"""For a cell that has no line in a text file. As in MyST-NB, line 2 of cell 7 is line 70002."""


def lines_above_cells(source: Source) -> dict[int, int]:
    """Count the lines of a text notebook above each cell's source. Empty for an .ipynb."""
    if source.path.suffix == ".ipynb":
        return {}
    text, cells = read_text(source.path, source.name), source.read().cells
    places = source_offsets.in_text(text, cells)
    above = {}
    position = line = 0
    for cell in cells:
        place = places.get(cell.number)
        if not place or not place.in_file:
            continue
        # The first line that was found in the file need not be the cell's first.
        line += len(LINE_END.findall(text, position, place.in_file[0]))
        position = place.in_file[0]
        above[cell.number] = line - cell.source.count("\n", 0, place.in_source[0])
    return above
