"""Put back together a MyST directive, such as a tab, that holds code cells.

Jupytext knows nothing of `:::` fences. It cuts such a directive at each `{code-cell}`, so that the
directive opens in one Markdown cell and closes in a later one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from nbpress._notebook.model import Cell

MARKER = re.compile(r"<!-- nbpress: cell (\d+) -->\s*")
"""In a directive that was put together, this line says that the next cell begins."""

_COLON_FENCE = re.compile(r"(:{3,})\s*(.*)")
_CODE_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})(.*)")
# Not pandoc's `{.class}`, nor a directive that would show the marker as code.
_HOLDS_MARKDOWN = re.compile(r"\{(?!code|sourcecode)\w[\w:-]*\}")

_Place = tuple[int, int]
"""The index of a cell, and that of a line in it."""


def with_whole_directives(cells: Sequence[Cell], lines_above: Mapping[int, int]) -> list[Cell]:
    """Move the text of each directive into the cell that opens it, with a marker for each cell.

    Blank lines keep all text on its line, for the cells whose `lines_above` are given.
    """
    joined = list(cells)
    for (first, _), (last, closing_line) in _directives_across_cells(cells):
        lines = joined[first].source.split("\n")
        top = lines_above.get(cells[first].number, 0)
        for index in range(first + 1, last + 1):
            cell = joined[index]
            marker_line = lines_above.get(cell.number, 0) - top - 1
            lines += [""] * (marker_line - len(lines))
            lines.append(f"<!-- nbpress: cell {cell.number} -->")
            if cell.kind != "markdown":
                continue
            own = cell.source.split("\n")
            taken = closing_line + 1 if index == last else len(own)
            lines += own[:taken]
            joined[index] = replace(cell, source="\n" * taken + "\n".join(own[taken:]))
        joined[first] = replace(joined[first], source="\n".join(lines))
    return joined


def _directives_across_cells(cells: Sequence[Cell]) -> list[tuple[_Place, _Place]]:
    """Return where each outermost directive opens and closes, if that is in different cells."""
    found: list[tuple[_Place, _Place]] = []
    unclosed: list[tuple[_Place, int, str]] = []
    for place, length, info in _colon_fences(cells):
        if info or not unclosed or length < unclosed[-1][1]:
            unclosed.append((place, length, info))
            continue
        # A longer fence also closes the shorter ones that were left open inside it.
        while len(unclosed) > 1 and unclosed[-1][1] < unclosed[-2][1] <= length:
            unclosed.pop()
        start, _, opening_info = unclosed.pop()
        if start[0] < place[0] and _HOLDS_MARKDOWN.match(opening_info):
            while found and found[-1][0] > start:
                found.pop()
            found.append((start, place))
    return found


def _colon_fences(cells: Sequence[Cell]) -> Iterator[tuple[_Place, int, str]]:
    """Yield each line of colons outside a code block: its place, its length, and what follows."""
    for index, cell in enumerate(cells):
        if cell.kind != "markdown" or ":::" not in cell.source:
            continue
        open_code_fence = ""
        for number, line in enumerate(cell.source.split("\n")):
            code, colons = _CODE_FENCE.match(line), _COLON_FENCE.match(line)
            if open_code_fence:
                if code and code[1].startswith(open_code_fence) and not code[2].strip():
                    open_code_fence = ""
            elif code:
                open_code_fence = code[1]
            elif colons:
                yield (index, number), len(colons[1]), colons[2].strip()
