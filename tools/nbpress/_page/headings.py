"""Give a notebook one title and unbroken levels, so that it is one entry in the navigation."""

from __future__ import annotations

import re
from dataclasses import dataclass

from nbpress._markdown.outline import Heading
from nbpress._notebook.model import Notebook
from nbpress._page.tags import is_rest, listing

_DEEPEST = 6
_REST_TITLE = re.compile(r"^\S.*\n([=*#~^-])\1{2,}\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Sections:
    levels: dict[str, int]
    """By anchor. A heading before the title has 0, and is shown as bold text."""
    added_title: str = ""
    """For a notebook that has no heading, or that names its title in its metadata."""
    top_anchor_of: str = ""
    """A title whose anchor must lead to the top too, because links to it may exist."""


def arrange(notebook: Notebook, headings: list[Heading]) -> Sections:
    captions = {cell.number for cell in notebook.cells if listing(cell)}
    headings = [h for h in headings if not h.block.containers and h.cell not in captions]
    first_cell = headings[0].cell if headings else len(notebook.cells) + 2
    if any(
        is_rest(cell) and cell.number < first_cell and _REST_TITLE.search(cell.source)
        for cell in notebook.cells
    ):
        return Sections(_below_the_title(headings))
    top = min((heading.block.level for heading in headings), default=0)
    highest = [heading for heading in headings if heading.block.level == top]
    if top == 1 or (headings and highest == headings[:1]):
        return Sections(_with_title(headings, headings.index(highest[0])))
    stated = notebook.metadata.get("title")
    if isinstance(stated, str) and stated.strip():
        return Sections(_below_the_title(headings), added_title=_capitalised(stated))
    from_name = _capitalised(
        re.sub(r"[_-]+", " ", notebook.path.stem).strip() or notebook.path.stem
    )
    if headings:  # "## Setup", then "## Training": like nbsphinx, take the first.
        return Sections(_with_title(headings, 0), top_anchor_of=from_name)
    return Sections({}, added_title=from_name)


def _with_title(headings: list[Heading], position: int) -> dict[str, int]:
    before = {heading.anchor: 0 for heading in headings[:position]}
    return before | {headings[position].anchor: 1} | _below_the_title(headings[position + 1 :])


def _below_the_title(headings: list[Heading]) -> dict[str, int]:
    levels: dict[str, int] = {}
    above: list[int] = []
    for heading in headings:
        above = [level for level in above if level < heading.block.level] + [heading.block.level]
        levels[heading.anchor] = min(len(above) + 1, _DEEPEST)
    return levels


def _capitalised(title: str) -> str:
    return title[0].upper() + title[1:]
