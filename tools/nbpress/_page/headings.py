"""Give a notebook one title and unbroken levels, so that it is one entry in the navigation."""

from __future__ import annotations

import re

from nbpress._markdown.outline import Heading
from nbpress._notebooks.model import Notebook
from nbpress._page.tags import is_rest, listing

_DEEPEST = 5  # pandoc has no reST for a sixth level.
_REST_TITLE = re.compile(r"^\S.*\n([=*#~^-])\1{2,}\s*$", re.MULTILINE)


def arrange(notebook: Notebook, headings: list[Heading]) -> tuple[dict[str, int], str | None]:
    """Return each anchor's new level (0: bold text), and a title if one must be added."""
    captions = {cell.number for cell in notebook.cells if listing(cell)}
    headings = [h for h in headings if not h.block.containers and h.cell not in captions]
    first_cell = headings[0].cell if headings else len(notebook.cells) + 2
    has_rest_title = any(
        is_rest(cell) and cell.number < first_cell and _REST_TITLE.search(cell.source)
        for cell in notebook.cells
    )
    top = min((heading.block.level for heading in headings), default=0)
    highest = [heading for heading in headings if heading.block.level == top]
    # "## Setup" and "## Training" are sections of a notebook with no title, not rival titles.
    has_title = not has_rest_title and (top == 1 or highest == headings[:1] != [])
    levels = {}
    if has_title:
        position = headings.index(highest[0])
        levels = {heading.anchor: 0 for heading in headings[:position]} | {highest[0].anchor: 1}
        headings = headings[position + 1 :]
    above: list[int] = []
    for heading in headings:
        above = [level for level in above if level < heading.block.level] + [heading.block.level]
        levels[heading.anchor] = min(len(above) + 1, _DEEPEST)
    return levels, None if has_title or has_rest_title else _made_up_title(notebook)


def _made_up_title(notebook: Notebook) -> str:
    title = notebook.metadata.get("title")
    if not isinstance(title, str) or not title.strip():
        title = re.sub(r"[_-]+", " ", notebook.path.stem).strip() or notebook.path.stem
    return title[0].upper() + title[1:]
