"""Cell tags and metadata that change how a cell is shown, in each program's spelling."""

from __future__ import annotations

import re

from nbpress._base.files import Json
from nbpress._notebook.model import Cell

_LISTINGS = {
    "nbsphinx-gallery": "nbgallery",
    "nbsphinx-toctree": "toctree",
    "nbsphinx-link-gallery": "nblinkgallery",
}
# As in `#@title Set-up { display-mode: "form" }`.
_FORM_TITLE = re.compile(r"\s*# ?@title\b(?P<title>[^\n{]*)(?P<options>.*)")


def display_tags(cell: Cell) -> set[str]:
    """Return the cell's tags, and MyST's tag for each way in which it was hidden or folded."""
    implied = {
        "remove-cell": cell.metadata.get("nbsphinx") == "hidden",
        "hide-input": is_collapsed(cell) or _is_form(cell),
        "hide-output": is_collapsed(cell, "outputs_hidden"),
    }
    return {tag.replace("_", "-") for tag in cell.tags} | {k for k, v in implied.items() if v}


def is_collapsed(cell: Cell, part: str = "source_hidden") -> bool:
    """Tell what the author folded in JupyterLab."""
    state = cell.metadata.get("jupyter")
    return isinstance(state, dict) and state.get(part) is True


def _is_form(cell: Cell) -> bool:
    found = _FORM_TITLE.match(cell.source)
    has_option = bool(found and re.search(r"display-mode: *.form", found["options"]))
    return has_option or cell.metadata.get("cellView") == "form"


def form_title(cell: Cell) -> str:
    """Return the text of Colab's `#@title` line, under which the cell is folded."""
    found = _FORM_TITLE.match(cell.source)
    return found["title"].strip(" #") if found else ""


def is_removed(cell: Cell) -> bool:
    return "remove-cell" in display_tags(cell)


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
