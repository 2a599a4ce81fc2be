"""The blocks that Jupyter shows differently from MyST. MyST's own methods do the others."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from docutils import nodes
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from sphinx import addnodes

from nbpress._markdown.inline import tag_name
from nbpress._markdown.tree import Block, Span
from nbpress._sphinx.render.elements import formula, raw
from nbpress._sphinx.render.inline import InlineRenderer

_BLOCK_TAGS = frozenset(
    "article aside blockquote caption center colgroup dd details div dl dt figcaption figure "  # noqa: SIM905
    "footer h1 h2 h3 h4 h5 h6 header hr li ol p pre script section style summary table tbody td "
    "tfoot th thead tr ul".split()
)
_ALERT = re.compile(r"\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\][ \t]*(?=\n|$)", re.IGNORECASE)
_TASK = re.compile(r"\[([ xX])\](?= )")
_EQUATION_LABEL = re.compile(r" *\(([\w:.-]+)\) *")
# R Markdown's spelling, which MyST would take for a directive.
_BRACED_LANGUAGE = re.compile(r"\{(bash|julia|python|r|sh|sql)(?:[ ,].*)?\}")


def block_of(paragraph: SyntaxTreeNode) -> Block | None:
    """Return our parse of a paragraph or heading. One that MyST parsed has none."""
    block: Block | None = paragraph.children[0].meta.get("block") if paragraph.children else None
    return block


def drop_lead(paragraph: SyntaxTreeNode, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """Remove a mark such as "[!NOTE]" from the start of a paragraph, if it is there."""
    block = block_of(paragraph) if paragraph.type == "paragraph" else None
    lead = pattern.match(block.text) if block and block.spans else None
    if not block or not lead or not block.spans[0].text.startswith(lead[0].rstrip()):
        return None
    first, *rest = block.spans
    if text := first.text[len(lead[0]) :]:
        block.spans = [replace(first, text=text, start=first.start + len(lead[0])), *rest]
    else:
        block.spans = list(itertools.dropwhile(lambda span: "break" in span.kind, rest))
    block.text = block.text[lead.end() :].lstrip()
    if inline := paragraph.children[0].token:
        inline.content = block.text
    return lead


class BlockRenderer(InlineRenderer):
    source = ""
    """The Markdown that the offsets of the current spans refer to."""

    def add(self, node: nodes.Element, token: SyntaxTreeNode) -> nodes.Element:
        self.add_line_and_source_path(node, token)
        self.current_node.append(node)
        return node

    def render_paragraph(self, token: SyntaxTreeNode) -> None:
        block = block_of(token)
        if block and any(span.kind == "display_math" for span in block.spans):
            self._paragraphs_and_formulas(block.spans, token)
        elif not block or block.spans:
            super().render_paragraph(token)

    def _paragraphs_and_formulas(self, spans: list[Span], token: SyntaxTreeNode) -> None:
        """A formula may touch its prose, but docutils has none inside a paragraph."""
        pending = list(reversed(spans))
        while pending:
            run = []
            while pending and pending[-1].kind != "display_math":
                run.append(pending.pop())
            if not _is_blank(run):
                written = re.sub(r"\n[ \t>]*", "\n", self.source[run[0].start : run[-1].end])
                self.add(nodes.paragraph(written.strip(), "", *self.inline(run)), token)
            if not pending:
                break
            tex = pending.pop().text
            if label := self.equation_label(pending[:-3:-1]):
                pending.pop()
                labelled = Token("math_block_label", "math", 0, content=tex, info=label)
                self.current_node.extend(self.by_myst(labelled))
            else:
                self.add(formula(tex, self.docname), token)

    def equation_label(self, following: list[Span]) -> str:
        """Return the label of `$$ x $$ (label)`, given the next two spans."""
        label = _EQUATION_LABEL.fullmatch(following[0].text) if following else None
        ends_line = all(span.kind == "softbreak" for span in following[1:])
        return label[1] if label and ends_line and following[0].kind == "text" else ""

    def render_blockquote(self, token: SyntaxTreeNode) -> None:
        if not token.children or not (alert := drop_lead(token.children[0], _ALERT)):
            super().render_blockquote(token)
            if not (quote := cast(nodes.Element, self.current_node[-1])).children:
                quote += raw("")  # Sphinx drops a quote that is empty.
            return
        with self.current_node_context(self.add(getattr(nodes, alert[1].lower())(), token)):
            self.render_children(token)

    def render_list_item(self, token: SyntaxTreeNode) -> None:
        task = drop_lead(token.children[0], _TASK) if token.children else None
        super().render_list_item(token)
        if task and (paragraph := self.current_node[-1].next_node(nodes.paragraph)):
            is_done = task[1] != " "
            state = 'checked="checked" aria-label="done"' if is_done else 'aria-label="to do"'
            box = f'<input class="nbpress-task" type="checkbox" disabled="disabled" {state} />'
            paragraph.insert(0, [raw(box), raw("{[}x{]}" if is_done else "{[} {]}", "latex")])

    def render_table(self, token: SyntaxTreeNode) -> None:
        super().render_table(token)
        group = self.current_node[-1].next_node(nodes.tgroup)
        if group and not group.next_node(nodes.tbody):  # Sphinx's LaTeX writer needs a body.
            group += nodes.tbody("", nodes.row("", *(nodes.entry() for _ in range(group["cols"]))))

    def render_hr(self, token: SyntaxTreeNode) -> None:
        # Unlike a transition, this may begin or end a section.
        self.current_node += raw('<hr class="docutils" />')
        self.current_node += raw(r"\par\noindent\hrulefill\par", "latex")

    def render_definition(self, token: SyntaxTreeNode) -> None:
        """`[label]: target` shows nothing."""

    def render_fence(self, token: SyntaxTreeNode) -> None:
        language = token.info.strip().partition(" ")[0]
        if braced := _BRACED_LANGUAGE.fullmatch(token.info.strip()):
            self.code_block(token, braced[1])
        elif language in ("math", "mermaid"):
            self.code_block(token, language)
        else:
            super().render_fence(token)

    def code_block(self, token: SyntaxTreeNode, language: str) -> None:
        text = token.content.removesuffix("\n")
        if language == "math":
            self.add(formula(text.strip(), self.docname), token)
        elif language == "mermaid" and "sphinxcontrib.mermaid" in self.extensions:
            self.current_node.extend(self.run_directive("mermaid", "", f"\n{text}", self.line))
        else:
            block = nodes.literal_block(text, text, **{"language": language} if language else {})
            self.add(block, token)

    extensions: frozenset[str]
    """The names of the loaded Sphinx extensions."""

    def render_html_block(self, token: SyntaxTreeNode) -> None:
        if not (block := token.meta.get("block")):
            super().render_html_block(token)
        elif block.spans:
            self.current_node.extend(list(self._html(block.spans)))
        else:
            self.add(self.html(block.text), token)

    def _html(self, spans: list[Span]) -> Iterator[nodes.Node]:
        """Block tags stay nodes of their own, which is how nbsphinx finds alert boxes."""
        for is_block, group in itertools.groupby(spans, _stands_alone):
            run = list(group)
            if is_block:
                for span in run:
                    is_tag = span.kind == "html"
                    yield self.html(span.text) if is_tag else formula(span.text, self.docname)
            elif [span.kind for span in spans] == ["image"]:
                made = self.inline(run)
                is_image = isinstance(made[-1], nodes.image)
                yield from made if is_image else [nodes.paragraph("", "", *made)]
            elif not _is_blank(run):
                yield addnodes.compact_paragraph("", "", *self.inline(run))
                yield raw("\n\n", "latex")


def _stands_alone(span: Span) -> bool:
    is_tag = span.kind == "html" and tag_name(span.text).lstrip("/") in _BLOCK_TAGS
    return is_tag or span.kind == "display_math"


def _is_blank(spans: list[Span]) -> bool:
    return all("break" in s.kind or (s.kind == "text" and not s.text.strip()) for s in spans)
