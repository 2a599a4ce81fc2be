"""The text inside a block: spans to nodes, with links and images resolved on the way."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from myst_parser.mdit_to_docutils.sphinx_ import SphinxRenderer

from nbpress._base.files import relative
from nbpress._markdown.inline import tag_name
from nbpress._markdown.tree import Span, plain_text
from nbpress._notebook.model import Cell
from nbpress._page.links import Address, Link
from nbpress._page.media import with_published_files
from nbpress._page.resolve import Resolver
from nbpress._sphinx.render.elements import NOT_MATH, pending_link, raw

_FLAG = re.compile(r"(?<![\w-])(--\w[\w-]*)")
_LENGTH = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(px|%|em|ex|cm|mm|in|pt|)\s*")


class InlineRenderer(SphinxRenderer):
    """Has a method `span_KIND` for each kind of span."""

    resolver: Resolver
    cell: Cell
    line = 0
    """Where the block stands that is being rendered."""

    @property
    def docname(self) -> str:
        return self.sphinx_env.docname

    @property
    def place(self) -> str:
        """The file and the cell, as messages name them."""
        return self.resolver.notebook.problem("", "", self.cell).place

    @property
    def absolute_place(self) -> str:
        """For a node's `source`, which Sphinx takes for a path from the working directory."""
        return f"{self.resolver.notebook.path}, cell {self.cell.number}"

    def render_inline(self, token: SyntaxTreeNode) -> None:
        if "block" not in token.meta:  # Parsed by MyST, as the title of a directive is.
            super().render_inline(token)
            return
        self.line = token.map[0] if token.map else self.line
        self.current_node.extend(self.inline(token.meta["block"].spans))

    def render_spans(self, token: SyntaxTreeNode) -> None:
        self.current_node.extend(self.inline(token.meta["spans"]))

    def inline(self, spans: list[Span]) -> list[nodes.Node]:
        return [node for span in spans for node in getattr(self, f"span_{span.kind}")(span)]

    def by_myst(self, token: Token, children: list[Span] | None = None) -> list[nodes.Node]:
        """Let MyST render an inline token of its own syntax, around our spans."""
        tokens = [token.copy(map=[self.line, self.line + 1])]
        if token.nesting:
            tokens += [Token("spans", "", 0, meta={"spans": children})] if children else []
            tokens.append(Token(token.type.replace("_open", "_close"), token.tag, -1))
        with self.current_node_context(holder := nodes.inline()):
            self.render_children(SyntaxTreeNode(tokens))
        return list(holder.children)

    def html(self, markup: str) -> nodes.raw:
        return raw(self.with_files(markup))

    def with_files(self, markup: str) -> str:
        return with_published_files(markup, self.resolver, self.docname.rpartition("/")[0])

    def span_text(self, span: Span) -> Iterator[nodes.Node]:
        # Smart quotes would turn the hyphens of a --flag into a dash.
        for is_flag, part in zip(itertools.cycle((False, True)), _FLAG.split(span.text)):
            if part:
                yield (
                    nodes.inline("", part, support_smartquotes=False)
                    if is_flag
                    else nodes.Text(part)
                )

    def span_literal(self, span: Span) -> Iterator[nodes.Node]:
        # An element of its own keeps MathJax from pairing two dollar signs.
        yield nodes.inline("", span.text, classes=NOT_MATH if span.text == "$" else [])

    def span_softbreak(self, span: Span) -> Iterator[nodes.Node]:
        yield nodes.Text("\n")

    def span_hardbreak(self, span: Span) -> Iterator[nodes.Node]:
        yield from (*self.span_html(Span("html", text="<br />")), nodes.Text("\n"))

    def span_code(self, span: Span) -> Iterator[nodes.Node]:
        if span.attrs and span.token:
            yield from self.by_myst(span.token)
        else:
            yield nodes.literal(span.text, span.text)

    def span_math(self, span: Span) -> Iterator[nodes.Node]:
        yield nodes.math(span.text, span.text)

    def span_display_math(self, span: Span) -> Iterator[nodes.Node]:
        """Where no block can stand, as in a table."""
        yield nodes.math(span.text, rf"\displaystyle {span.text}")

    def span_html(self, span: Span) -> Iterator[nodes.Node]:
        is_break = tag_name(span.text) == "br"
        yield raw("<br />") if is_break else self.html(span.text)
        if is_break:
            yield raw(r"\newline{}", "latex")

    def span_em(self, span: Span) -> Iterator[nodes.Node]:
        yield nodes.emphasis("", "", *self.inline(span.children))

    def span_strong(self, span: Span) -> Iterator[nodes.Node]:
        yield nodes.strong("", "", *self.inline(span.children))

    def span_strike(self, span: Span) -> Iterator[nodes.Node]:
        yield from (raw("<del>"), *self.inline(span.children), raw("</del>"))

    def span_anchor(self, span: Span) -> Iterator[nodes.Node]:
        yield from (*self.anchor(span.attrs["id"]), *self.inline(span.children))

    def span_footnote(self, span: Span) -> Iterator[nodes.Node]:
        yield from self.by_myst(Token("footnote_ref", "", 0, meta={"label": span.text}))

    def span_extension(self, span: Span) -> Iterator[nodes.Node]:
        yield from self.by_myst(span.token, span.children) if span.token else ()

    def span_link(self, span: Span) -> Iterator[nodes.Node]:
        yield from self.anchor(span.attrs.get("id", ""))
        target = self.resolver.link(span.attrs["href"], self.cell)
        children = self.inline(span.children)
        if target is None:
            yield from children
            return
        link = self.link(target, children)
        link.source, link.line = self.absolute_place, None  # A warning then names the cell.
        link["classes"] += span.attrs.get("class", "").split() if span.form != "html" else []
        if title := span.attrs.get("title"):
            link["reftitle"] = title
        if span.form in ("bare", "autolink") or re.search(r"--|\.\.\.", plain_text(span.children)):
            link["support_smartquotes"] = False
        yield link

    def link(self, target: Link, children: list[nodes.Node]) -> nodes.Element:
        if isinstance(target, Address):
            return nodes.reference("", "", *children, refuri=target.href)
        return pending_link(target, children, self.docname, self.place)

    def span_image(self, span: Span) -> Iterator[nodes.Node]:
        alt, found = span.attrs.get("alt", ""), self.resolver.image(span.attrs["src"], self.cell)
        if found is None:
            yield nodes.Text(alt)
            return
        if isinstance(found, Path):
            found = "/" + relative(found, Path(self.sphinx_env.srcdir))
        image = nodes.image(uri=found, alt=alt)
        image.attributes.update(_layout(span))
        image.source, image.line = self.absolute_place, self.line
        yield from (*self.anchor(span.attrs.get("id", "")), image)

    def anchor(self, name: str) -> list[nodes.Node]:
        if not name:
            return []
        target = nodes.target("", "", ids=[name])
        self.document.ids.setdefault(name, target)
        return [target]


def _layout(image: Span) -> dict[str, str | list[str]]:
    """Return an image's size, place and classes, from HTML's attributes or from braces."""
    attrs = image.attrs
    styles = dict(re.findall(r"([\w-]+)\s*:\s*([^;]+)", attrs.get("style", "")))
    layout: dict[str, str | list[str]] = {}
    for side, limit in (("width", styles.get("max-width")), ("height", None)):
        values = (styles.get(side), attrs.get(side), attrs.get(side[0]), limit)
        if length := next(filter(None, (_LENGTH.fullmatch(v or "") for v in values)), None):
            layout[side] = length[1] + (length[2] or "px")
    layout["classes"] = attrs.get("class", "").split() + ["no-scaled-link"] * (
        bool(layout) and image.form == "html"
    )
    align = attrs.get("align") or attrs.get("a") or styles.get("float", "").strip()
    return layout | {"align": align} if align in ("left", "center", "right") else layout
