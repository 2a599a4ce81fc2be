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

    def in_file(cell: int, edit: TextEdit) -> TextEdit:
        edit, offsets = _narrowed(edit, old.all_cells[cell - 1].source), old.offsets[cell]
        start = offsets.start(edit.start)
        end = offsets.end(edit.end) if edit.end > edit.start else start
        as_json = json.dumps(edit.text, ensure_ascii=escapes_unicode)[1:-1]
        return TextEdit(start, end, as_json if old.is_ipynb else edit.text)

    draft = apply(text, (in_file(cell, edit) for cell in edits for edit in edits[cell]))
    wanted = _as_text(old.document, edits)
    if new := old.rewritten([draft], lambda new: _as_text(new.document, {}) == wanted):
        return FileChange(old.file, new.file)
    cause = "not fixed, since the file would change in more than its links"
    raise ProjectError(Problem(old.name, cause, "make the changes by hand"))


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
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def can_carry(source: NotebookFile, other: NotebookFile, twin: Twin) -> bool:
    """Return True if the two files of a pair hold the same text."""
    ours, theirs = ([cell.body for cell in prose_joined(f.cells, twin)] for f in (source, other))
    return ours == theirs


def carry(edits: CellEdits, source: NotebookFile, other: NotebookFile) -> CellEdits:
    """Return the same edits for the other file of a pair.

    They are placed by line, since a text format may join cells and trim their ends.
    """
    with_badge = _lines(source.all_cells), _lines(other.all_cells)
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
