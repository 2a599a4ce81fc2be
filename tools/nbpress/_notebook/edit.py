"""A notebook's file as it is on disk, and edits that leave the rest of its bytes alone."""

from __future__ import annotations

import bisect
import contextlib
import functools
import json
import re
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import LINE_END, FileChange, Json, TextFile, unix_newlines
from nbpress._commands.lint.model import TextEdit, apply
from nbpress._notebook import source_offsets
from nbpress._notebook.model import Cell
from nbpress._notebook.outputs import joined
from nbpress._notebook.read import Converter, from_json, parse_document


class SourceFile:
    def __init__(self, path: Path, name: str, converter: Converter | None = None) -> None:
        self.path, self.name, self._converter = path, name, converter
        self.file = TextFile.read(path, name)
        self._document = self._parse(self.file)
        self.notebook = from_json(self._document, path, name)
        kept = {cell.number: cell for cell in self.notebook.cells}
        self.cells = tuple(
            kept.get(number) or Cell(entry["cell_type"], _source(entry), number)
            for number, entry in enumerate(self._document["cells"], 1)
        )
        """Colab's badge too, which nbpress leaves out but stock nbsphinx shows."""

    def _parse(self, file: TextFile) -> Json:
        return parse_document(file.text, self.path, self.name, self._converter)

    @functools.cached_property
    def _places(self) -> dict[int, source_offsets.OffsetMap]:
        find = source_offsets.in_json if self.path.suffix == ".ipynb" else source_offsets.in_text
        return find(self.file.saved_text, self.cells)

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(ending.end() for ending in LINE_END.finditer(self.file.saved_text))]

    def line(self, cell: int, offset: int) -> int:
        """Return the line of the file for an offset in a cell."""
        return bisect.bisect_right(self._line_starts, self._places[cell].start(offset))

    def edited(self, edits: dict[int, list[TextEdit]]) -> FileChange:
        """Make the edits in memory. Raises unless the result reads back with just those edits."""
        in_file = [self._in_file(cell, edit) for cell in edits for edit in edits[cell]]
        new = self.file.with_saved_text(apply(self.file.saved_text, in_file))
        with contextlib.suppress(ProjectError):
            if _normal(self._parse(new), {}) == _normal(self._document, edits):
                return FileChange(self.file, new)
        cause = "not fixed, since the file would change in more than its links"
        raise ProjectError(Problem(self.name, cause, "make the changes by hand"))

    def _in_file(self, cell: int, edit: TextEdit) -> TextEdit:
        edit, where = _narrowed(edit, self.cells[cell - 1].source), self._places[cell]
        start = where.start(edit.start)
        end = where.end(edit.end) if edit.end > edit.start else start
        if self.path.suffix != ".ipynb":
            return TextEdit(start, end, edit.text)
        return TextEdit(start, end, json.dumps(edit.text, ensure_ascii=self._escapes_unicode)[1:-1])

    @functools.cached_property
    def _escapes_unicode(self) -> bool:
        text = self.file.saved_text
        return text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text))


def _source(entry: Json) -> str:
    return unix_newlines(joined(entry.get("source") or ""))


def _normal(document: Json, edits: dict[int, list[TextEdit]]) -> str:
    cells = [
        entry | {"source": apply(_source(entry), edits.get(number, []))}
        for number, entry in enumerate(document["cells"], 1)
    ]
    return json.dumps(document | {"cells": cells})  # As text, where NaN equals NaN.


def _narrowed(edit: TextEdit, source: str) -> TextEdit:
    """Leave what is the same at both ends, and with it the file's way of escaping that."""
    old, new = source[edit.start : edit.end], edit.text
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    return TextEdit(edit.start + head, edit.end - tail, new[head : len(new) - tail])


def _shared_length(one: str, other: str) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
