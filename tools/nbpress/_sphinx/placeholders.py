"""Put the nodes that placeholders stand for into the parsed page."""

from __future__ import annotations

import functools
import itertools
from pathlib import Path
from typing import Any

from docutils import nodes
from pygments.lexers import find_lexer_class_by_name
from pygments.util import ClassNotFound
from sphinx import addnodes, highlighting
from sphinx.transforms import SphinxTransform

from nbpress._page.pieces import PLACEHOLDER, Piece, Pieces
from nbpress._sphinx.compat import mounts
from nbpress._sphinx.reading import get_reading
from nbpress._sphinx.span_nodes import NodeMaker, details, note

_BLOCKS = ("display_math", "html_block", "rule", "section", "label", "note", "fold")
_VERBATIM = (nodes.FixedTextElement, nodes.literal, nodes.math, nodes.comment)
_ANCHORS = "nbpress_anchors"


class Toolbar(nodes.General, nodes.Element):
    """Where a page's badges and download go, once the builder is known."""


class _Block(nodes.Inline, nodes.Element):
    """A block piece, on its way out of the paragraph that it was parsed in."""

    piece: Piece


class Expand(SphinxTransform):
    default_priority = 100  # Before nbsphinx makes anchors of titles, at 200.

    def apply(self, **_: Any) -> None:
        reading = get_reading(self.env)
        if not reading or not reading.notebook:
            return
        self._alerts: list[tuple[nodes.Element, str]] = []
        self._folds: list[tuple[nodes.Element, list[str]]] = []
        paragraphs = {}
        for text in [
            node for node in self.document.findall(nodes.Text) if PLACEHOLDER.search(node)
        ]:
            if self._expand(parent := text.parent, text, reading.pieces):
                paragraphs[id(parent)] = parent
        for paragraph in paragraphs.values():
            self._split(paragraph)
        for paragraph, kind in self._alerts:
            _make_admonition(paragraph, kind)
        for marker, tags in self._folds:
            _fold(marker, tags)
        for element in self.document.findall(nodes.Element):
            _restore_attributes(element, reading.pieces)
        for block in list(self.document.findall(nodes.literal_block)):
            self._make_lenient(block)
        if section := self.document.next_node(nodes.section):
            section.insert(1, note(reading.notebook.provenance))
            # Before the title, but after the targets that label it.
            position = section.parent.index(section)
            while position and isinstance(section.parent[position - 1], nodes.target):
                position -= 1
            section.parent.insert(position, Toolbar(docname=self.env.docname))

    def _make_lenient(self, block: nodes.literal_block) -> None:
        """Jupyter shows any fence, whatever its language and however it lexes."""
        language = str(block.get("language", "none"))
        block["force"] = True
        if language == "math":
            block.replace_self(
                NodeMaker(self.env, self.document, "").formula(block.astext().strip())
            )
        elif not _has_lexer(language):
            block["language"] = "none"

    def _expand(self, parent: nodes.Element, text: nodes.Text, pieces: Pieces) -> bool:
        """Return whether the parent now holds a block."""
        if isinstance(parent, _VERBATIM):
            parent.replace(text, nodes.Text(pieces.restore(str(text))))
            return False
        made: list[nodes.Node] = []
        for part in pieces.split(str(text)):
            if isinstance(part, str):
                made.append(nodes.Text(part))
            elif part.span.kind == "alert":
                self._alerts.append((parent.parent, part.span.text))
            elif part.span.kind in _BLOCKS and type(parent) is nodes.paragraph:
                made.append(block := _Block())
                block.piece = part
            else:
                made += NodeMaker(self.env, self.document, part.place).inline([part.span])
        parent.replace(text, made)
        if isinstance(parent, nodes.title) and isinstance(parent.parent, nodes.section):
            self._rename(parent.parent, parent)
        return any(isinstance(node, _Block) for node in made)

    def _rename(self, section: nodes.section, title: nodes.title) -> None:
        """The parser named the section after a title that still held placeholders."""
        for target in list(title.findall(nodes.target)):
            section.setdefault(_ANCHORS, []).extend(target["ids"])
            target.parent.remove(target)
        if title.children and isinstance(last := title[-1], nodes.Text):
            title.replace(last, nodes.Text(str(last).rstrip()))
        section["names"] = [name for name in section["names"] if not PLACEHOLDER.search(name)]
        name = nodes.make_id(PLACEHOLDER.sub("", title.astext()))
        if name and name not in self.document.ids:
            section["ids"].insert(0, name)
            self.document.ids[name] = section

    def _split(self, paragraph: nodes.Element) -> None:
        made: list[nodes.Node] = []
        for is_block, group in itertools.groupby(
            paragraph.children, lambda n: isinstance(n, _Block)
        ):
            run = list(group)
            if is_block:
                made += [
                    node
                    for b in run
                    if isinstance(b, _Block)
                    for node in self._block(b.piece, paragraph)
                ]
            elif any(not isinstance(node, nodes.Text) or node.strip() for node in run):
                made.append(nodes.paragraph("", "", *run))
        if made:
            paragraph.replace_self(made)
        else:
            paragraph.parent.remove(paragraph)

    def _block(self, piece: Piece, paragraph: nodes.Element) -> list[nodes.Node]:
        span = piece.span
        if span.kind == "section":
            if isinstance(paragraph.parent, nodes.section):
                paragraph.parent.attributes.setdefault(_ANCHORS, []).append(span.attrs["id"])
                return []
            return [nodes.target("", "", ids=[span.attrs["id"]])]
        if span.kind == "label":
            target = nodes.target("", "", names=[nodes.fully_normalize_name(span.text)])
            self.document.note_explicit_target(target, paragraph.parent)
            return [target]
        if span.kind == "note":
            return [note(span.text, is_warning=span.form == "warning")]
        if span.kind == "fold":
            self._folds.append((marker := nodes.comment(), span.text.split()))
            return [marker]
        return NodeMaker(self.env, self.document, piece.place).block(span)


class NameSections(SphinxTransform):
    """Give sections the anchors that links were resolved to, under either renderer."""

    default_priority = 240  # After nbsphinx replaces the ids, at 200.

    def apply(self, **_: Any) -> None:
        if not get_reading(self.env):
            return
        sections = list(self.document.findall(nodes.section))
        used = {name for element in self.document.findall(nodes.Element) for name in element["ids"]}
        for section in sections:
            for anchor in section.attributes.pop(_ANCHORS, []):
                if anchor not in used:
                    used.add(anchor)
                    section["ids"].append(anchor)
        if sections and mounts.is_mounted(self.env, self.env.docname):
            self._add_labels(sections)

    def _add_labels(self, sections: list[nodes.section]) -> None:
        """nbsphinx's labels for `:ref:`, which it derives wrongly for a mounted file."""
        docname, domain = self.env.docname, self.env.domains["std"]
        page = f"/{docname}{Path(self.env.doc2path(docname)).suffix}".lower()
        labels = {f"{page}#{s['ids'][0].lower()}": (s["ids"][0], s) for s in sections if s["ids"]}
        for label, (anchor, section) in (labels | {page: ("", sections[0])}).items():
            domain.labels[label] = docname, anchor, section[0].astext()
            domain.anonlabels[label] = docname, anchor


@functools.cache
def _has_lexer(language: str) -> bool:
    if language in ("default", "guess", *highlighting.lexers, *highlighting.lexer_classes):
        return True
    try:
        find_lexer_class_by_name(language)
    except ClassNotFound:
        return False
    return True


def _restore_attributes(element: nodes.Element, pieces: Pieces) -> None:
    if isinstance(element, _VERBATIM) or PLACEHOLDER.search(element.rawsource):
        element.rawsource = pieces.restore(element.rawsource)
    for name, value in element.attributes.items():
        if isinstance(value, str) and PLACEHOLDER.search(value):
            element[name] = pieces.restore(value)


def _make_admonition(quote: nodes.Element, kind: str) -> None:
    if isinstance(quote, nodes.block_quote):
        content = [
            n
            for n in quote.children
            if not isinstance(n, nodes.paragraph)
            or n.astext().strip()
            or n.next_node(nodes.Element)
        ]
        quote.replace_self(getattr(nodes, kind)("", *content))


def _fold(marker: nodes.Element, tags: list[str]) -> None:
    """Act on MyST's tags for the nbsphinx cell that follows the marker."""
    parent = marker.parent
    following = [
        n for n in parent.children[parent.index(marker) :] if not isinstance(n, nodes.comment)
    ]
    source, outputs = following[:1], list(itertools.takewhile(_is_output, following[1:]))
    for node in (*source, *outputs):
        parent.remove(node)
    if "remove-input" in tags:
        source = []
    elif "hide-input" in tags:
        source = details("Show code", source)
    if "hide-output" in tags and outputs:
        outputs = details("Show output", outputs)
    cell = [*source, *outputs]
    parent.replace(marker, details("Show cell", cell) if "hide-cell" in tags else cell)


def _is_output(node: nodes.Node) -> bool:
    if isinstance(node, addnodes.only) and node.children:
        node = node[0]
    return isinstance(node, nodes.container) and "nboutput" in node["classes"]
