"""Carry the edits of a notebook over to the other files of its pair."""

from __future__ import annotations

import bisect
import collections

from nbpress._commands.lint.model import TextEdit
from nbpress._notebook import source_offsets
from nbpress._notebook.agreement import comparable
from nbpress._notebook.edit import SourceFile
from nbpress._notebook.model import Cell
from nbpress._notebook.pairing import Twin


def agree(source: SourceFile, other: SourceFile, twin: Twin) -> bool:
    ours, theirs = ([text for _, text in comparable(f.notebook, twin)] for f in (source, other))
    return ours == theirs


def carry(
    edits: dict[int, list[TextEdit]], source: SourceFile, other: SourceFile
) -> dict[int, list[TextEdit]]:
    """Go by lines, since a text format may join cells and trim their ends. The files agree."""
    with_badge = _lines(source.cells), _lines(other.cells)
    is_same = [line for *_, line in with_badge[0]] == [line for *_, line in with_badge[1]]
    ours, theirs = with_badge if is_same else (_lines(f.notebook.cells) for f in (source, other))
    starts = [(cell, offset) for cell, offset, _ in ours]

    def moved(cell: int, offset: int) -> tuple[int, int]:
        index = max(0, bisect.bisect_right(starts, (cell, offset)) - 1)
        return theirs[index][0], theirs[index][1] + offset - starts[index][1]

    carried = collections.defaultdict(list)
    for cell in edits.keys() & {cell for cell, _ in starts}:
        for edit in edits[cell]:
            number, start = moved(cell, edit.start)
            carried[number].append(TextEdit(start, moved(cell, edit.end)[1], edit.text))
    return dict(carried)


def _lines(cells: tuple[Cell, ...]) -> list[tuple[int, int, str]]:
    prose = (cell for cell in cells if cell.kind == "markdown")
    return [(cell.number, *line) for cell in prose for line in source_offsets.lines(cell.source)]
