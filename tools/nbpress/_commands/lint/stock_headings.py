"""Which of a notebook's headings stock nbsphinx can link to, and by which names."""

from __future__ import annotations

import re

from nbpress._commands.lint import spelling
from nbpress._markdown.inline import tag_attributes
from nbpress._markdown.outline import Heading, Outline, jupyter_anchor
from nbpress._markdown.scan import Block, Document
from nbpress._markdown.spans import Span, plain_text
from nbpress._notebook.model import Cell

_MYST_LABEL = re.compile(r"(\(\S+\)=\s*)+")
_PANDOC_ID = re.compile(r" ?\{#[^{}]*\}$")


class StockHeadings:
    def __init__(self, cells: tuple[Cell, ...], documents: dict[int, Document]) -> None:
        self.outline = outline = Outline(cells, documents)
        """The headings as Jupyter sees them."""
        self._documents = documents
        self._by_anchor = {heading.anchor: heading for heading in outline.headings}
        self.named: set[str] = set()
        """Anchors that are written as `<a name>`."""
        self._follows_prose = {
            id(block)
            for document in documents.values()
            for earlier, block in zip(document.blocks, document.blocks[1:], strict=False)
            if earlier.kind == "paragraph" and earlier.end + 1 == block.start
            if not _MYST_LABEL.fullmatch(document.source, earlier.start, earlier.end)
        }
        self.by_label = {
            jupyter_anchor(_PANDOC_ID.sub("", heading.text)).lower(): heading
            for heading in outline.headings
            if not self._why_no_section(heading)
        }
        """Each heading under the name that nbsphinx gives it, in lower case."""
        self._add_explicit_anchors(outline)

    def heading_at(self, anchor: str) -> Heading | None:
        """Return the heading of that name, or the one that an HTML anchor stands in or above."""
        return self._by_anchor.get(anchor)

    def obstacle(self, heading: Heading) -> str | None:
        """Say what to do if no spelling reaches the heading in both Jupyter and nbsphinx."""
        if reason := self._why_no_section(heading):
            return reason
        if _PANDOC_ID.search(heading.text):
            return 'take the "{#...}" out of the heading'
        spans, anchor = heading.block.spans, heading.anchor
        if anchor != jupyter_anchor(heading.text) or self.by_label[anchor.lower()].anchor != anchor:
            return "give the heading a text that no other has"
        if any("math" in span.kind or span.kind == "image" for span in heading.block.walk()):
            return "take the math or image out of the heading"
        if plain_text(spans) != heading.text:  # Jupyter's name has a "-" for each space.
            return f'take extra spaces and tags out of the heading, and link to "#{anchor}"'
        if anchor != spelling.as_pandoc_writes(anchor) or re.search(r"\\|_$", anchor):
            return "take the punctuation out of the heading"
        return None

    def _why_no_section(self, heading: Heading) -> str | None:
        block = heading.block
        if block.is_html:
            return 'write the heading in Markdown, with "#"'
        if block.containers:
            return "move the heading out of its list or quote"
        if id(block) in self._follows_prose:
            return "put a blank line above the heading"
        if plain_text(block.spans).startswith(" "):
            return "take the tag out of the start of the heading"
        return None

    def _add_explicit_anchors(self, outline: Outline) -> None:
        """Let each HTML anchor that stands in a heading, or right above one, name that heading."""
        headings = {id(heading.block): heading for heading in outline.headings}
        waiting: list[str] = []
        for number, document in self._documents.items():
            if number - 1 not in self._documents:
                waiting = []  # A code cell lies between.
            for block in document.blocks:
                waiting += self._ids(block, document.source)
                if heading := headings.get(id(block)):
                    for name in waiting:
                        self._by_anchor.setdefault(name, heading)
                if heading or plain_text(block.spans).strip():
                    waiting = []

    def _ids(self, block: Block, source: str) -> list[str]:
        found = []
        for span in block.walk():
            if span.kind in ("anchor", "html"):
                attributes = _opening_attributes(span, source)
                self.named.update(filter(None, [attributes.get("name")]))
                found += [attributes[key] for key in ("id", "name") if key in attributes]
        return found


def _opening_attributes(span: Span, source: str) -> dict[str, str]:
    return tag_attributes(source[span.start : span.inner[0] or span.end])
