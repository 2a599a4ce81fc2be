"""How stock nbsphinx names headings and images, and which of them it cannot tell apart."""

from __future__ import annotations

import collections
import itertools
import re
from pathlib import PurePosixPath

from nbpress._commands.lint import spelling
from nbpress._markdown.inline import Span, plain_text, tag_attributes
from nbpress._markdown.outline import Outline, jupyter_anchor
from nbpress._markdown.scan import Block, Document
from nbpress._markdown.targets import split_target
from nbpress._notebook.model import Cell

_MYST_LABEL = re.compile(r"(\(\S+\)=\s*)+")
_PANDOC_ID = re.compile(r" ?\{#[^{}]*\}$")
_NUMBERED = ""
"""Stands for the names that pandoc makes up: "image1", "image2" and so on."""


class StockHeadings:
    """Which of a notebook's headings stock nbsphinx can link to, and by which names."""

    def __init__(self, cells: tuple[Cell, ...], documents: dict[int, Document]) -> None:
        self.outline = outline = Outline(cells, documents)
        """The headings as Jupyter sees them."""
        self._documents = documents
        self._by_anchor = {heading.anchor: heading for heading in outline.headings}
        self.named: set[str] = set()
        """Anchors that are written as `<a name>`."""
        self._follows_prose: set[Block] = set()
        for document in documents.values():
            self._follows_prose.update(_blocks_touching_a_paragraph(document))
        self.by_label = {
            jupyter_anchor(_PANDOC_ID.sub("", heading.title)).lower(): heading
            for heading in outline.headings
            if not self._why_no_section(heading)
        }
        """Each heading under the name that nbsphinx gives it, in lower case."""
        self._add_explicit_anchors()

    def heading_at(self, anchor: str) -> Block | None:
        """Return the heading of that name, or the one that an HTML anchor stands in or above."""
        return self._by_anchor.get(anchor)

    def obstacle(self, heading: Block) -> str | None:
        """Say what to do if no spelling reaches the heading in both Jupyter and nbsphinx."""
        reason = self._why_no_section(heading)
        if reason:
            return reason
        if _PANDOC_ID.search(heading.title):
            return 'take the "{#...}" out of the heading'
        spans, anchor = heading.spans, heading.anchor
        if (
            anchor != jupyter_anchor(heading.title)
            or self.by_label[anchor.lower()].anchor != anchor
        ):
            return "give the heading a text that no other has"
        if any("math" in span.kind or span.kind == "image" for span in heading.walk()):
            return "take the math or image out of the heading"
        if plain_text(spans) != heading.title:  # Jupyter's name has a "-" for each space.
            return f'take extra spaces and tags out of the heading, and link to "#{anchor}"'
        if anchor != spelling.as_pandoc_writes(anchor) or re.search(r"\\|_$", anchor):
            return "take the punctuation out of the heading"
        return None

    def _why_no_section(self, block: Block) -> str | None:
        """Say what to do if nbsphinx makes no section of this heading. None if it makes one."""
        if block.is_html:
            return 'write the heading in Markdown, with "#"'
        if block.containers:
            return "move the heading out of its list or quote"
        if block in self._follows_prose:
            return "put a blank line above the heading"
        if plain_text(block.spans).startswith(" "):
            return "take the tag out of the start of the heading"
        return None

    def _add_explicit_anchors(self) -> None:
        """Let each HTML anchor that stands in a heading, or right above one, name that heading."""
        waiting: list[str] = []
        for number, document in self._documents.items():
            if number - 1 not in self._documents:
                waiting = []  # A code cell lies between.
            for block in document.blocks:
                waiting += self._ids(block, document.source)
                if block.anchor:
                    for name in waiting:
                        self._by_anchor.setdefault(name, block)
                if block.anchor or plain_text(block.spans).strip():
                    waiting = []

    def _ids(self, block: Block, source: str) -> list[str]:
        """Return the `id` and `name` values of a block's HTML tags. Names also go into `named`."""
        found = []
        for span in block.walk():
            if span.kind in ("anchor", "html"):
                attributes = _opening_attributes(span, source)
                if attributes.get("name"):
                    self.named.add(attributes["name"])
                found += [attributes[key] for key in ("id", "name") if key in attributes]
        return found


def _blocks_touching_a_paragraph(document: Document) -> list[Block]:
    """Return the blocks with no blank line between them and a paragraph above."""
    blocks = []
    for above, block in itertools.pairwise(document.blocks):
        touches = above.kind == "paragraph" and above.end + 1 == block.start
        if touches and not _MYST_LABEL.fullmatch(document.source, above.start, above.end):
            blocks.append(block)
    return blocks


def _opening_attributes(span: Span, source: str) -> dict[str, str]:
    """Return the attributes of the HTML tag with which a span starts."""
    tag_end = span.inner[0] or span.end
    return tag_attributes(source[span.start : tag_end])


def alt_text(image: Span) -> str:
    return " ".join(image.attrs.get("alt", "").split())


def substitute_alts(images: list[tuple[int, Span, str]]) -> dict[tuple[int, int], str]:
    """Choose a new alt text for each linked image that needs one, by its cell and offset.

    Each image comes with its cell and its link's target. pandoc names an image by its alt text,
    and numbers those whose text is empty or taken. It starts afresh in each cell, whereas the
    names must be unique in the notebook.
    """
    taken = {alt_text(image).casefold() for _, image, _ in images}
    counters: dict[str, itertools.count[int]] = collections.defaultdict(lambda: itertools.count(2))
    cells_by_name: dict[str, set[int]] = collections.defaultdict(set)
    first_in_cell: dict[tuple[int, str], tuple[str, str]] = {}
    chosen = {}
    # Images without a link go first: they keep their names, since only linked ones are rewritten.
    for cell, image, href in sorted(images, key=lambda entry: bool(entry[2])):
        alt = alt_text(image)
        shows = (image.attrs["src"], href)
        names = {alt}
        if first_in_cell.setdefault((cell, alt), shows) != shows:
            names.add(_NUMBERED)  # The cell already has another image with this text.
        is_used_in_another_cell = any(not cells_by_name[name] <= {cell} for name in names)
        if href and is_used_in_another_cell:
            new = stem = alt or _name_of_file(image)
            while new.casefold() in taken:
                new = f"{stem} ({next(counters[stem])})"
            taken.add(new.casefold())
            chosen[cell, image.start] = new
        else:
            for name in names:
                cells_by_name[name].add(cell)
    return chosen


def _name_of_file(image: Span) -> str:
    """Return the stem of the image's file name, or "image" if it has none."""
    source = image.attrs["src"]
    if source.startswith("data:"):
        return "image"
    path, _ = split_target(source)
    return " ".join(PurePosixPath(path).stem.split()) or "image"
