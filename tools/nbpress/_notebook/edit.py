"""Small edits of Markdown cells, which leave every other byte of the file alone."""

from __future__ import annotations

import bisect
import collections
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import FileChange, Json
from nbpress._notebook import source_offsets
from nbpress._notebook.agreement import prose_joined
from nbpress._notebook.file import NotebookFile
from nbpress._notebook.model import Cell
from nbpress._notebook.pairing import Twin
from nbpress._notebook.read import source_of


@dataclass(frozen=True, order=True)
class TextEdit:
    """Replaces a stretch of text. The new text never holds a line break."""

    start: int
    end: int
    text: str


CellEdits = dict[int, list[TextEdit]]
"""The edits of each cell's source, by cell number."""


def apply(text: str, edits: Iterable[TextEdit]) -> str:
    """Return the text with the edits made. An edit that is given twice is made once."""
    pieces, position = [], 0
    for edit in sorted(set(edits)):
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join(pieces) + text[position:]


def edited(old: NotebookFile, edits: CellEdits) -> FileChange:
    """Make the edits in memory. Raises unless the result reads back with just those edits."""
    text = old.file.saved_text
    if old.is_ipynb and not source_offsets.cell_texts(text):
        cause = "not fixed, since the file is in nbformat 3"
        raise ProjectError(Problem(old.name, cause, "save it as version 4 from Jupyter"))
    escapes_unicode = text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text))

    edits_in_file = []
    for cell, cell_edits in edits.items():
        for edit in cell_edits:
            edits_in_file.append(_in_file(old, cell, edit, escapes_unicode))
    draft = apply(text, edits_in_file)
    wanted = _as_text(old.document, edits)
    new = old.rewritten([draft], lambda read_back: _as_text(read_back.document, {}) == wanted)
    if new:
        return FileChange(old.file, new.file)
    cause = "not fixed, since the file would change in more than its links"
    raise ProjectError(Problem(old.name, cause, "make the changes by hand"))


def _in_file(file: NotebookFile, cell: int, edit: TextEdit, escapes_unicode: bool) -> TextEdit:
    """Turn an edit of a cell's source into an edit of the file's text."""
    edit = _narrowed(edit, file.all_cells[cell - 1].source)
    offsets = file.offsets[cell]
    start = end = offsets.start(edit.start)
    if edit.end > edit.start:
        end = offsets.end(edit.end)
    if not file.is_ipynb:
        return TextEdit(start, end, edit.text)
    json_string = json.dumps(edit.text, ensure_ascii=escapes_unicode)
    return TextEdit(start, end, json_string[1:-1])  # Without its quotes.


def _as_text(document: Json, edits: CellEdits) -> str:
    """Return the edited document as text for comparing, since NaN equals NaN only there."""
    cells = [
        entry | {"source": apply(source_of(entry), edits.get(number, []))}
        for number, entry in enumerate(document["cells"], 1)
    ]
    return json.dumps(document | {"cells": cells})


def _narrowed(edit: TextEdit, source: str) -> TextEdit:
    """Trim the text that the edit would not change, so that the file's JSON escapes in it stay."""
    old, new = source[edit.start : edit.end], edit.text
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    return TextEdit(edit.start + head, edit.end - tail, new[head : len(new) - tail])


def _shared_length(one: str, other: str) -> int:
    """Return the length of the prefix that both strings have."""
    for position, (first, second) in enumerate(zip(one, other, strict=False)):
        if first != second:
            return position
    return min(len(one), len(other))


def can_carry(source: NotebookFile, other: NotebookFile, twin: Twin) -> bool:
    """Return True if the two files of a pair hold the same text."""
    in_source = [cell.body for cell in prose_joined(source.cells, twin)]
    in_other = [cell.body for cell in prose_joined(other.cells, twin)]
    return in_source == in_other


def carry(edits: CellEdits, source: NotebookFile, other: NotebookFile) -> CellEdits:
    """Return the same edits for the other file of a pair.

    They are placed by line, since a text format may join cells and trim their ends.
    """
    source_starts, source_texts = _prose_lines(source.all_cells)
    other_starts, other_texts = _prose_lines(other.all_cells)
    if source_texts != other_texts:  # Only one of the files has Colab's badge, so leave it out.
        source_starts, _ = _prose_lines(source.notebook.cells)
        other_starts, _ = _prose_lines(other.notebook.cells)

    def in_other(cell: int, offset: int) -> tuple[int, int]:
        """Return the cell and the offset of the same place in the other file."""
        line = max(0, bisect.bisect_right(source_starts, (cell, offset)) - 1)
        _, line_start = source_starts[line]
        other_cell, other_line_start = other_starts[line]
        return other_cell, other_line_start + offset - line_start

    cells_with_prose = {cell for cell, _ in source_starts}
    carried = collections.defaultdict(list)
    for cell in edits.keys() & cells_with_prose:
        for edit in edits[cell]:
            other_cell, start = in_other(cell, edit.start)
            _, end = in_other(cell, edit.end)
            carried[other_cell].append(TextEdit(start, end, edit.text))
    return dict(carried)


def _prose_lines(cells: tuple[Cell, ...]) -> tuple[list[tuple[int, int]], list[str]]:
    """Return where each line of Markdown starts, as (cell number, offset), and each line's text."""
    starts, texts = [], []
    for cell in cells:
        if cell.kind != "markdown":
            continue
        for offset, text in source_offsets.lines(cell.source):
            starts.append((cell.number, offset))
            texts.append(text)
    return starts, texts
