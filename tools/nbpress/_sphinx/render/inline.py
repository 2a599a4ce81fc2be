"""The inline tokens that Jupyter shows differently from MyST. Links are resolved on the way."""

from __future__ import annotations

import itertools
import re
from pathlib import Path

from docutils import nodes
from markdown_it.tree import SyntaxTreeNode

from nbpress._base.files import relative
from nbpress._markdown.inline import tag_name, text_of
from nbpress._notebook.model import Cell
from nbpress._page.links import Address, Link
from nbpress._page.resolve import Resolver
from nbpress._sphinx.compat.myst_parser_internals import MystRenderer
from nbpress._sphinx.render.elements import CELL, NOT_MATH, pending_link, raw

_FLAG = re.compile(r"(?<![\w-])(--\w[\w-]*)")
_LENGTH = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(px|%|em|ex|cm|mm|in|pt|)\s*")


class InlineRenderer(MystRenderer):
    """MyST calls `render_TYPE` for each token, which adds to `current_node`."""

    resolver: Resolver
    cell: Cell

    @property
    def docname(self) -> str:
        return self.sphinx_env.docname

    @property
    def place(self) -> str:
        """The file and the cell, as messages name them."""
        return self.resolver.notebook.problem("", "", self.cell).place

    @property
    def absolute_place(self) -> str:
        """Like `place`, for a node's `source`. Sphinx would misread a relative path there."""
        return f"{self.resolver.notebook.path}, cell {self.cell.number}"

    def render_inline(self, token: SyntaxTreeNode) -> None:
        if "block" in token.meta and token.map:
            self.line = token.map[0]
        self.render_children(token)

    def html(self, markup: str) -> nodes.raw:
        return raw(self.with_files(markup))

    def with_files(self, markup: str) -> str:
        """Point the HTML's references to local files at their published copies."""
        return self.resolver.with_published_files(markup, self.docname.rpartition("/")[0])

    def render_jupyter_text(self, token: SyntaxTreeNode) -> None:
        # Smart quotes would turn the hyphens of a --flag into a dash.
        for is_flag, part in zip(itertools.cycle((False, True)), _FLAG.split(token.content)):
            if is_flag:
                self.current_node.append(nodes.inline("", part, support_smartquotes=False))
            elif part:
                self.current_node.append(nodes.Text(part))

    def render_literal(self, token: SyntaxTreeNode) -> None:
        # An element of its own keeps MathJax from pairing two dollar signs.
        classes = NOT_MATH if token.content == "$" else []
        self.current_node += nodes.inline("", token.content, classes=classes)

    def render_jupyter_break(self, token: SyntaxTreeNode) -> None:
        self.current_node += [*_line_break(), nodes.Text("\n")]

    def render_display_math(self, token: SyntaxTreeNode) -> None:
        """Show a display formula inline, where no block can stand, as in a table."""
        self.current_node += nodes.math(token.content, rf"\displaystyle {token.content}")

    def render_jupyter_html(self, token: SyntaxTreeNode) -> None:
        if tag_name(token.content) == "br":
            self.current_node += _line_break()
        else:
            self.current_node += [self.html(token.content)]

    def render_jupyter_strike(self, token: SyntaxTreeNode) -> None:
        self.current_node += [raw("<del>"), *self.rendered(token.children), raw("</del>")]

    def render_anchor(self, token: SyntaxTreeNode) -> None:
        self.current_node += self.anchor(attribute(token, "id"))
        self.render_children(token)

    def render_jupyter_link(self, token: SyntaxTreeNode) -> None:
        self.current_node += self.anchor(attribute(token, "id"))
        target = self.resolver.link(attribute(token, "href"), self.cell)
        if target is None:
            self.render_children(token)
            return
        link = self.link(target, self.rendered(token.children))
        link.source, link.line = self.absolute_place, None  # A warning then names the cell.
        if token.markup != "html":
            link["classes"] += attribute(token, "class").split()
        title = attribute(token, "title")
        if title:
            link["reftitle"] = title
        is_address = token.markup in ("bare", "autolink", "linkify")
        if is_address or re.search(r"--|\.\.\.", text_of(token.to_tokens())):
            link["support_smartquotes"] = False
        self.current_node += link

    def link(self, target: Link, children: list[nodes.Node]) -> nodes.Element:
        if isinstance(target, Address):
            return nodes.reference("", "", *children, refuri=target.href)
        return pending_link(target, children, self.docname, self.place)

    def render_jupyter_image(self, token: SyntaxTreeNode) -> None:
        found = self.resolver.image(attribute(token, "src"), self.cell)
        if found is None:
            self.current_node.append(nodes.Text(attribute(token, "alt")))
            return
        if isinstance(found, Path):
            found = "/" + relative(found, Path(self.sphinx_env.srcdir))
        image = nodes.image(uri=found, alt=attribute(token, "alt"))
        image.attributes.update(_layout(token))
        image[CELL] = self.cell.number
        image.source, image.line = self.absolute_place, self.line
        self.current_node += [*self.anchor(attribute(token, "id")), image]

    def anchor(self, name: str) -> list[nodes.Node]:
        """Return a list with the link target of this id, or [] if the id is empty."""
        if not name:
            return []
        target = nodes.target("", "", ids=[name])
        self.document.ids.setdefault(name, target)
        return [target]


def attribute(token: SyntaxTreeNode, name: str) -> str:
    return str(token.attrs.get(name, ""))


def _line_break() -> list[nodes.raw]:
    return [raw("<br />"), raw(r"\newline{}", "latex")]


def _layout(image: SyntaxTreeNode) -> dict[str, str | list[str]]:
    """Return an image's size, place and classes, from HTML's attributes or from braces."""
    attrs = {name: str(value) for name, value in image.attrs.items()}
    styles = dict(re.findall(r"([\w-]+)\s*:\s*([^;]+)", attrs.get("style", "")))
    layout: dict[str, str | list[str]] = {}
    width = _first_length(
        styles.get("width"), attrs.get("width"), attrs.get("w"), styles.get("max-width")
    )
    if width:
        layout["width"] = width
    height = _first_length(styles.get("height"), attrs.get("height"), attrs.get("h"))
    if height:
        layout["height"] = height
    classes = attrs.get("class", "").split()
    has_size = bool(layout)
    if has_size and image.markup == "html":
        classes.append("no-scaled-link")  # Sphinx would link it to its file.
    layout["classes"] = classes
    align = attrs.get("align") or attrs.get("a") or styles.get("float", "").strip()
    if align in ("left", "center", "right"):
        layout["align"] = align
    return layout


def _first_length(*values: str | None) -> str | None:
    """Return the first value that is a length, with "px" added to a bare number."""
    for value in values:
        length = _LENGTH.fullmatch(value or "")
        if length:
            number, unit = length.groups()
            return number + (unit or "px")
    return None
