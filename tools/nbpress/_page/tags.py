"""Cell tags and metadata that change how a cell is shown, in each program's spelling."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nbpress._base.errors import Fault
from nbpress._base.files import Json
from nbpress._notebook.model import Cell
from nbpress._notebook.removal import THUMBNAIL
from nbpress._notebook.removal import is_removed as is_removed
from nbpress._notebook.removal import is_thumbnail as is_thumbnail

_LISTINGS = {
    "nbsphinx-gallery": "nbgallery",
    "nbsphinx-toctree": "toctree",
    "nbsphinx-link-gallery": "nblinkgallery",
}
# As in `#@title Set-up { display-mode: "form" }`.
_FORM_TITLE = re.compile(r"\s*# ?@title\b(?P<title>[^\n{]*)(?P<options>.*)")

Pictures = Mapping[int, Mapping[int, str]]
"""The path of each picture on the page, by its cell's number and its output's index."""


def display_tags(cell: Cell) -> set[str]:
    """Return the cell's tags, and MyST's tag for each way in which it was hidden or folded."""
    tags = {tag.replace("_", "-") for tag in cell.tags}
    if is_removed(cell):
        tags.add("remove-cell")
    if is_collapsed(cell) or _is_form(cell):
        tags.add("hide-input")
    if is_collapsed(cell, "outputs_hidden"):
        tags.add("hide-output")
    return tags


def is_collapsed(cell: Cell, part: str = "source_hidden") -> bool:
    """Return True if the author folded this part of the cell in JupyterLab."""
    state = cell.metadata.get("jupyter")
    return isinstance(state, dict) and state.get(part) is True


def _is_form(cell: Cell) -> bool:
    """Return True if Colab shows the cell as a form, with its code hidden."""
    found = _FORM_TITLE.match(cell.source)
    has_option = bool(found and re.search(r"display-mode: *.form", found["options"]))
    return has_option or cell.metadata.get("cellView") == "form"


def form_title(cell: Cell) -> str:
    """Return the text of Colab's `#@title` line, under which the cell is folded."""
    found = _FORM_TITLE.match(cell.source)
    return found["title"].strip(" #") if found else ""


def shows_outputs(cell: Cell) -> bool:
    return not display_tags(cell) & {"remove-cell", "remove-output"}


def raw_format(cell: Cell) -> str:
    """Return the MIME type of a raw cell, which may be ""."""
    return str(cell.metadata.get("raw_mimetype") or cell.metadata.get("format") or "").lower()


def is_rest(cell: Cell) -> bool:
    return cell.kind == "raw" and raw_format(cell) in ("text/restructuredtext", "text/x-rst")


def is_markdown(cell: Cell) -> bool:
    return cell.kind == "markdown" or (cell.kind == "raw" and raw_format(cell) == "text/markdown")


def listing(cell: Cell) -> tuple[str, Json] | None:
    """Return the directive and options of a cell that lists other pages."""
    for key, directive in _LISTINGS.items():
        if cell.kind == "markdown" and (key in cell.metadata or key in cell.tags):
            options = cell.metadata.get(key)
            return directive, options if isinstance(options, dict) else {}
    return None


class BadThumbnail(Fault):
    def __init__(self, cell: Cell, cause: str, cure: str) -> None:
        super().__init__(f'"{THUMBNAIL}" {cause}', cure)
        self.cell = cell


@dataclass(frozen=True)
class Thumbnail:
    filename: str
    tooltip: str | None
    """None if the author picked no picture, in which case `nbsphinx_thumbnails` comes first."""


def choose_thumbnail(cells: Iterable[Cell], pictures: Pictures) -> Thumbnail | None:
    """Return the picture that stands for a notebook in a gallery, by nbsphinx's rules."""
    marked = [cell for cell in cells if is_thumbnail(cell)]
    if not marked:
        names = [name for of_cell in pictures.values() for name in of_cell.values()]
        return Thumbnail(names[-1], None) if names else None
    if len(marked) > 1:
        raise BadThumbnail(marked[1], f"is already set in cell {marked[0].number}", "keep one")
    cell = marked[0]
    options = cell.metadata.get(THUMBNAIL, {})
    if not isinstance(options, dict) or options.keys() - {"output-index", "tooltip"}:
        raise BadThumbnail(cell, "has an unknown option", 'use "output-index" and "tooltip"')
    shown = pictures.get(cell.number, {})
    index = options.get("output-index", max(shown, default=None))
    if not isinstance(index, int) or index not in shown:
        raise BadThumbnail(cell, "names no picture", "put it on a code cell that shows one")
    return Thumbnail(shown[index], str(options.get("tooltip", "")))
