"""Where each cell lies in a text notebook."""

from __future__ import annotations

import io
import itertools
import re
import warnings
from dataclasses import dataclass

from nbpress._notebook.file import Version
from nbpress._notebook.jupytext_internals import first_lines_of_cells, myst_source_map
from nbpress._notebook.read import HIDE_FALSE_LINE_ENDS, style_read

_STYLES_READ_BY_LINE = {"markdown", "rmarkdown", "percent", "hydrogen", "light"}
_MYST_BREAK = re.compile(r" {0,3}\+\s*\+\s*\+")


@dataclass(frozen=True)
class TextLayout:
    """The file is `head`, `gaps[0]`, `cells[0]`, `gaps[1]` and so on, each a list of lines."""

    head: list[str]
    cells: list[list[str]]
    """Empty for a first cell that is front matter, as that lies in `head`."""
    gaps: list[list[str]]

    @property
    def has_front_matter(self) -> bool:
        return self.cells[:1] == [[]]


def layout_of(version: Version) -> TextLayout | None:
    """Return None for a format that can only be written whole."""
    lines = io.StringIO(version.file.saved_text, newline="").readlines()
    whole = version.file.text.translate(HIDE_FALSE_LINE_ENDS)
    text = whole.lstrip("\n")
    style = style_read(version.notebook.metadata)
    with warnings.catch_warnings(action="ignore"):
        if style == "myst":
            starts = _myst_starts(text)
        elif style in _STYLES_READ_BY_LINE:
            starts = first_lines_of_cells(text, version.path, style)
        else:
            return None
    starts = [start + len(whole) - len(text) for start in starts]

    def is_gap(line: str) -> bool:
        return line.strip() in (("", "+++") if style == "myst" else ("",))

    edges = []
    for start, end in itertools.pairwise([0, *starts, len(lines)]):
        filled = [number for number in range(start, end) if not is_gap(lines[number])]
        edges += [filled[0], filled[-1] + 1] if filled else [start, start]
    parts = [lines[start:end] for start, end in itertools.pairwise([0, *edges[1:], len(lines)])]
    cells, gaps = parts[2::2], parts[1::2]
    if len(version.document["cells"]) == len(cells) + 1:
        cells, gaps = [[], *cells], [[], *gaps]
    return TextLayout(parts[0], cells, gaps)


def _myst_starts(text: str) -> list[int]:
    """Return the first line of each cell, counting its opening fence or "+++" line."""
    lines = text.split("\n")
    starts = []
    for kind, start in myst_source_map(text):
        has_opening_line = kind != "markdown" or (start > 0 and _MYST_BREAK.match(lines[start - 1]))
        starts.append(start - 1 if has_opening_line else start)
    return starts
