"""Cell tags and metadata that change how a cell is shown, in both renderers' spellings."""

from __future__ import annotations

from nbpress._base.files import Json
from nbpress._notebooks.model import Cell

_LISTINGS = {
    "nbsphinx-gallery": "nbgallery",
    "nbsphinx-toctree": "toctree",
    "nbsphinx-link-gallery": "nblinkgallery",
}


def display_tags(cell: Cell) -> set[str]:
    tags = {tag.replace("_", "-") for tag in cell.tags}
    return tags | {"remove-cell"} if cell.metadata.get("nbsphinx") == "hidden" else tags


def is_removed(cell: Cell) -> bool:
    return "remove-cell" in display_tags(cell)


def is_rest(cell: Cell) -> bool:
    kind = str(cell.metadata.get("raw_mimetype") or cell.metadata.get("format") or "").lower()
    return cell.kind == "raw" and kind in ("text/restructuredtext", "text/x-rst")


def listing(cell: Cell) -> tuple[str, Json] | None:
    """Return the directive and options of a cell that lists other pages."""
    for key, directive in _LISTINGS.items():
        if cell.kind == "markdown" and (key in cell.metadata or key in cell.tags):
            options = cell.metadata.get(key)
            return directive, options if isinstance(options, dict) else {}
    return None
