"""A notebook's file as it is on disk, and edits that leave the rest of its bytes alone."""

from __future__ import annotations

import bisect
import codecs
import functools
import json
import re
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, decode, read_text, unix_newlines
from nbpress._lint import places
from nbpress._lint.model import Edit, apply
from nbpress._notebooks.model import Cell
from nbpress._notebooks.outputs import joined
from nbpress._notebooks.read import Converter, from_json, parse_document

_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class SourceFile:
    def __init__(self, path: Path, name: str, converter: Converter | None = None) -> None:
        self.path, self.name, self._converter = path, name, converter
        read_text(path, name)  # Refuses a file that is too large before it is loaded.
        self.data = path.read_bytes()
        self._document = self._parse(self.data)
        self._encoding = _UTF16.get(self.data[:2], "utf-8")
        self.text = self.data.decode(self._encoding)
        """With its BOM and line endings."""
        self.notebook = from_json(self._document, path, name)
        kept = {cell.number: cell for cell in self.notebook.cells}
        self.cells = tuple(
            kept.get(number) or Cell(entry["cell_type"], _source(entry), number)
            for number, entry in enumerate(self._document["cells"], 1)
        )
        """Colab's badge too, which nbpress leaves out but stock nbsphinx shows."""

    def _parse(self, data: bytes) -> Json:
        return parse_document(decode(data, self.name), self.path, self.name, self._converter)

    @functools.cached_property
    def _places(self) -> dict[int, places.Places]:
        find = places.in_json if self.path.suffix == ".ipynb" else places.in_text
        return find(self.text, self.cells)

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(ending.end() for ending in places.LINE_END.finditer(self.text))]

    def line(self, cell: int, offset: int) -> int:
        """Return the line of the file for an offset in a cell."""
        return bisect.bisect_right(self._line_starts, self._places[cell].start(offset))

    def edited(self, edits: dict[int, list[Edit]]) -> bytes:
        """Return the new content, having read it back. Raises unless just the edits differ."""
        in_file = [self._in_file(cell, edit) for cell in edits for edit in edits[cell]]
        try:
            data = apply(self.text, in_file).encode(self._encoding)
            is_exact = _normal(self._parse(data), {}) == _normal(self._document, edits)
        except (ProjectError, UnicodeError):
            is_exact = False
        if not is_exact:
            cause = "not fixed, since the file would change in more than its links"
            raise ProjectError(Problem(self.name, cause, "make the changes by hand"))
        return data

    def decoded(self, data: bytes) -> str:
        return data.decode(self._encoding)

    def _in_file(self, cell: int, edit: Edit) -> Edit:
        edit, where = _narrowed(edit, self.cells[cell - 1].source), self._places[cell]
        start = where.start(edit.start)
        end = where.end(edit.end) if edit.end > edit.start else start
        if self.path.suffix != ".ipynb":
            return Edit(start, end, edit.text)
        return Edit(start, end, json.dumps(edit.text, ensure_ascii=self._escapes_unicode)[1:-1])

    @functools.cached_property
    def _escapes_unicode(self) -> bool:
        is_ascii = self.text.removeprefix("\ufeff").isascii()
        return is_ascii and bool(re.search(r"\\u(?!00[0-7])", self.text))


def _source(entry: Json) -> str:
    return unix_newlines(joined(entry.get("source") or ""))


def _normal(document: Json, edits: dict[int, list[Edit]]) -> str:
    cells = [
        entry | {"source": apply(_source(entry), edits.get(number, []))}
        for number, entry in enumerate(document["cells"], 1)
    ]
    return json.dumps(document | {"cells": cells})  # As text, where NaN equals NaN.


def _narrowed(edit: Edit, source: str) -> Edit:
    """Leave what is the same at both ends, and with it the file's way of escaping that."""
    old, new = source[edit.start : edit.end], edit.text
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    return Edit(edit.start + head, edit.end - tail, new[head : len(new) - tail])


def _shared_length(one: str, other: str) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
