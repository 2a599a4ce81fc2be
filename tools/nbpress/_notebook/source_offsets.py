"""Find where cells, and the sources of Markdown cells, stand in the text of their file."""

from __future__ import annotations

import bisect
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbpress._base.files import LINE_END
from nbpress._notebook.model import Cell

_SPACE = re.compile(r"\s*")
# Each of these stands for one character of the source, also a surrogate pair and "\r\n".
_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\r\\n|\\u\w{4}|\\.")
_BEFORE_PROSE = re.compile(r"""\s*(?:(?:#'?|//|--|%|;+) *)?(?:[rR]?(?:\"""|'''))?""")
_AFTER_PROSE = re.compile(r"""\s*(?:\"""|''')?\s*""")
_DECODER = json.JSONDecoder()


@dataclass
class OffsetMap:
    """Maps offsets in a cell's source to offsets in the file, in runs that advance together."""

    in_source: list[int] = field(default_factory=list)
    in_file: list[int] = field(default_factory=list)

    def add(self, in_source: int, in_file: int) -> None:
        self.in_source.append(in_source)
        self.in_file.append(in_file)

    def start(self, offset: int) -> int:
        """Return the offset in the file for the start of a stretch of the source."""
        return self._from_run(bisect.bisect_right(self.in_source, offset) - 1, offset)

    def end(self, offset: int) -> int:
        """Map the end of a stretch. Between two runs, that is the end of the earlier one."""
        run = bisect.bisect_left(self.in_source, offset)
        starts_a_run = run < len(self.in_source) and self.in_source[run] == offset
        if not starts_a_run:
            run -= 1
        return self._from_run(run, offset)

    def _from_run(self, run: int, offset: int) -> int:
        if not self.in_file:
            return 0
        run = max(run, 0)
        return self.in_file[run] + offset - self.in_source[run]


def cell_texts(text: str) -> list[str]:
    """Return the JSON of each cell of an .ipynb, just as it is spelt. Empty for nbformat 3."""
    texts = []
    for start in _cell_starts(text):
        _, end = _DECODER.raw_decode(text, start)
        texts.append(text[start:end])
    return texts


def _cell_starts(text: str) -> list[int]:
    """Return where the JSON of each cell starts in the text of an .ipynb."""
    return _items(text, dict(_members(text, 0)), "cells")


def in_json(text: str, cells: tuple[Cell, ...]) -> dict[int, OffsetMap]:
    """Find each Markdown cell in an .ipynb. Those of nbformat 3 all map to the file's start."""
    found = {cell.number: OffsetMap() for cell in cells if cell.kind == "markdown"}
    for number, start in enumerate(_cell_starts(text), 1):
        if number in found:
            members = dict(_members(text, start))
            found[number] = _in_strings(text, _items(text, members, "source"))
    return found


def _in_strings(text: str, starts: list[int]) -> OffsetMap:
    """Map a cell's source to the JSON strings, at `starts` in the file, that spell it."""
    places = OffsetMap()
    offset = 0
    for start in starts:
        if text[start] != '"':
            continue
        position = start + 1
        end = _DECODER.raw_decode(text, start)[1] - 1
        places.add(offset, position)
        for escape in _ESCAPE.finditer(text, position, end):
            offset += escape.start() - position + 1
            position = escape.end()
            places.add(offset, position)
        offset += end - position
        places.add(offset, end)
    return places


def _items(text: str, members: dict[str, int], key: str) -> list[int]:
    """Return where each item of a member's list starts. Any other value counts as one item."""
    start = members.get(key)
    if start is None:
        return []
    if text[start] != "[":
        return [start]
    return [item_start for _, item_start in _members(text, start)]


def _members(text: str, start: int) -> Iterator[tuple[str, int]]:
    """Yield each key of a valid object, or "" for each item of a list, and where its value is."""
    position = _skip_space(text, start)
    is_object = text[position] == "{"
    while text[position] not in "]}":
        key, position = "", _skip_space(text, position + 1)
        if text[position] in "]}":
            return
        if is_object:
            key, position = _DECODER.raw_decode(text, position)
            colon = _skip_space(text, position)
            position = _skip_space(text, colon + 1)
        yield key, position
        _, value_end = _DECODER.raw_decode(text, position)
        position = _skip_space(text, value_end)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def in_text(text: str, cells: tuple[Cell, ...]) -> dict[int, OffsetMap]:
    """Find each cell in a text notebook, line by line from the top.

    Code cells are followed too, so that prose is never found in a code cell's comment.
    """
    found: dict[int, OffsetMap] = {}
    cursor = 0
    for cell in cells:
        if cell.kind == "raw" and cell.number == 1 and cell.source.startswith("---"):
            continue  # Jupytext makes this up from the header.
        places = found[cell.number] = OffsetMap()
        for offset, line in lines(cell.source):
            is_prose = cell.kind == "markdown"
            at = _find_line(text, line, cursor, is_prose)
            if at >= 0:
                places.add(offset, at)
                cursor = at + len(line)
    return found


def lines(source: str) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped, with its offset."""
    for line in re.finditer(r"\S[^\n]*", source):
        yield line.start(), line[0].rstrip()


def _find_line(text: str, line: str, cursor: int, is_prose: bool) -> int:
    """Return where a cell's line next stands in the text, or -1. Prose must fill a whole line."""
    at = text.find(line, cursor)
    while is_prose and at >= 0:
        break_before = max(text.rfind("\r", cursor, at), text.rfind("\n", cursor, at))
        line_start = max(break_before + 1, cursor)
        ending = LINE_END.search(text, at)
        line_end = ending.start() if ending else len(text)
        is_whole = _AFTER_PROSE.fullmatch(text, at + len(line), line_end)
        if is_whole and _BEFORE_PROSE.fullmatch(text, line_start, at):
            break
        at = text.find(line, line_end)
    return at
