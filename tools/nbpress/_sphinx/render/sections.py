"""Headings, from Markdown and from reST cells, as one tree of sections with stable anchors."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, cast

from docutils import nodes
from markdown_it.tree import SyntaxTreeNode

from nbpress._markdown.dialects import parse_attributes
from nbpress._markdown.outline import anchors_of
from nbpress._markdown.scan import Block
from nbpress._notebook.model import Notebook
from nbpress._page.tags import is_rest, listing
from nbpress._sphinx.compat.docutils_internals import parse_rest
from nbpress._sphinx.render.blocks import BlockRenderer, block_of
from nbpress._sphinx.render.elements import ANCHORS, raw

_DEEPEST = 6
_REST_TITLE = re.compile(r"^\S.*\n([=*#~^-])\1{2,}\s*$", re.MULTILINE)
# How stock nbsphinx underlines each level of heading. Its users' reST cells follow suit.
_UNDERLINES = "=-~^'\""


class SectionRenderer(BlockRenderer):
    levels: dict[str, int]
    _title_styles: tuple[str, ...] = ()
    """The reST underline of each level so far."""

    def render_heading(self, token: SyntaxTreeNode) -> None:
        block = block_of(token)
        if block:
            self._heading(block, token)
        else:
            super().render_heading(token)

    def render_html_block(self, token: SyntaxTreeNode) -> None:
        block = token.meta.get("block")
        if block and block.kind == "heading":
            self._heading(block, token)
        else:
            super().render_html_block(token)

    def _heading(self, block: Block, token: SyntaxTreeNode) -> None:
        """Add a heading: as a section, or as bold text if it stands before the page's title."""
        if token.map:
            self.line = token.map[0]
        anchors = []
        if block.anchor:  # A heading in an output or a directive has none.
            spellings = [*anchors_of(block), *self.other_anchors(block)]
            anchors = list(dict.fromkeys(filter(None, spellings)))
        level = self.levels.get(block.anchor)
        label = parse_attributes(block.braces).get("id")
        if label:
            self.add_label(label)
            if label != nodes.make_id(label) and label not in anchors:
                anchors.append(label)
        if level == 0:
            targets = []
            for name in anchors:
                targets += self.anchor(name)
            bold = nodes.strong("", "", *self.rendered(SyntaxTreeNode(block.inline).children))
            self.add(nodes.paragraph(block.text, "", *targets, bold), token)
        elif not block.inline:  # An empty heading would be a blank entry in the navigation.
            self.current_node += raw(f"<h{block.level}></h{block.level}>")
        else:
            self.start_section(block, level or block.level, anchors, token.attrs)

    def other_anchors(self, heading: Block) -> list[str]:
        """Return the id that stock MyST gives a heading, taking a `{#id}` after it for text."""
        if not heading.braces:
            return []
        return [nodes.make_id(f"{heading.title} {heading.braces}")]

    def start_section(
        self, title: Block, level: int, anchors: list[str], attrs: dict[str, Any]
    ) -> None:
        """Add a heading with its anchors: as a section, or as a rubric where none can begin."""
        outside = self.current_node
        self.add_heading(title, level, attrs)
        if self.current_node is outside:  # In a list, a quote or an output.
            rubric = cast(nodes.rubric, outside[-1])
            for name in anchors:
                if name not in rubric["ids"]:
                    rubric.extend(self.anchor(name))
            return
        section, heading = self.current_node, cast(nodes.title, self.current_node[0])
        section[ANCHORS] = list(anchors)
        # Sphinx copies a title into the navigation, and an id must not be copied with it.
        for target in list(heading.findall(nodes.target)):
            section[ANCHORS] += target["ids"]
            target.parent.remove(target)
        for text in list(heading.findall(nodes.Text)):
            if text == "\n":
                text.parent.replace(text, nodes.Text(" "))  # nbsphinx makes an id of the title.
        if heading.children:
            last = heading[-1]
            if isinstance(last, nodes.Text):
                heading.replace(last, nodes.Text(last.rstrip()))
        if len(self._title_styles) < level and _UNDERLINES[level - 1] not in self._title_styles:
            self._title_styles += (_UNDERLINES[level - 1],)

    def add_rest(self, text: str, lines_above: int | None = None) -> None:
        """Parse reST and add it to the page.

        Its warnings name the cell, unless `lines_above` gives the text's place in the file.
        """
        if lines_above is None:
            parsed = parse_rest(self.document, text, self.absolute_place)
        else:
            parsed = parse_rest(self.document, text, self.document["source"], lines_above)
        self._adopt(parsed, text, self.depth + 1)

    def _adopt(self, parsed: list[nodes.Node], text: str, usual_level: int) -> None:
        """Put reST's sections among those of the other cells, by how their titles are ruled."""
        for node in parsed:
            if not isinstance(node, nodes.section) or not self._takes_sections():
                self.current_node.append(node)
                continue
            content, node.children = node.children[1:], node.children[:1]
            style = _title_style(cast(nodes.title, node[0]).rawsource, text)
            level = usual_level
            if style:
                if style not in self._title_styles:
                    self._title_styles += (style,)
                level = self._title_styles.index(style) + 1
            self.enter_section(node, level)
            self._adopt(content, text, self.depth + 1)

    def _takes_sections(self) -> bool:
        return isinstance(self.current_node, nodes.document | nodes.section)


def _title_style(title: str, text: str) -> str:
    """Return the signs that rule a title in reST: "=" for an underline, "==" with an overline."""
    ruled = re.search(rf"^(?:([^\w\s])\1+ *\n)? *{re.escape(title)} *\n([^\w\s])\2+ *$", text, re.M)
    if not ruled:
        return ""
    overline, underline = ruled.groups("")
    return overline + underline


@dataclass(frozen=True)
class Sections:
    levels: dict[str, int]
    """By anchor. A heading before the title has 0, and is shown as bold text."""
    added_title: str = ""
    """For a notebook that has no heading, or that names its title in its metadata."""


def arrange(notebook: Notebook, headings: list[Block]) -> Sections:
    """Give a notebook one title and unbroken levels, so that it is one entry in the navigation."""
    captions = {cell.number for cell in notebook.cells if listing(cell)}
    headings = [h for h in headings if not h.containers and h.cell not in captions]
    if _starts_with_rest_title(notebook, headings):
        return Sections(_below_the_title(headings))
    top = min((heading.level for heading in headings), default=0)
    highest = [heading for heading in headings if heading.level == top]
    if top == 1 or (headings and highest == headings[:1]):
        return Sections(_with_title(headings, headings.index(highest[0])))
    stated = notebook.metadata.get("title")
    if isinstance(stated, str) and stated.strip():
        return Sections(_below_the_title(headings), added_title=_capitalised(stated))
    if headings:  # "## Setup", then "## Training": like nbsphinx, take the first.
        return Sections(_with_title(headings, 0))
    words_of_name = re.sub(r"[_-]+", " ", notebook.path.stem).strip()
    return Sections({}, added_title=_capitalised(words_of_name or notebook.path.stem))


def _starts_with_rest_title(notebook: Notebook, headings: list[Block]) -> bool:
    """Return True if a reST cell above the first Markdown heading has a title."""
    for cell in notebook.cells:
        if headings and cell.number >= headings[0].cell:
            return False
        if is_rest(cell) and _REST_TITLE.search(cell.source):
            return True
    return False


def _with_title(headings: list[Block], position: int) -> dict[str, int]:
    """Return each heading's level, by anchor, if the heading at `position` is the page's title."""
    levels = {heading.anchor: 0 for heading in headings[:position]}
    levels[headings[position].anchor] = 1
    return levels | _below_the_title(headings[position + 1 :])


def _below_the_title(headings: list[Block]) -> dict[str, int]:
    """Give the headings levels from 2 on, with none skipped: "#", "###", "#" become 2, 3, 2."""
    levels: dict[str, int] = {}
    above: list[int] = []
    for heading in headings:
        above = [level for level in above if level < heading.level] + [heading.level]
        levels[heading.anchor] = min(len(above) + 1, _DEEPEST)
    return levels


def _capitalised(title: str) -> str:
    return title[0].upper() + title[1:]
