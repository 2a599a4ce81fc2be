"""The blocks that Jupyter shows differently from MyST. MyST's own methods do the others."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import cast

from docutils import nodes
from markdown_it.tree import SyntaxTreeNode
from sphinx import addnodes

from nbpress._markdown.inline import BREAKS, tag_name
from nbpress._markdown.scan import Block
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
    """Return our block of a paragraph or heading. MyST parses included files, which have none."""
    if not paragraph.children:
        return None
    block: Block | None = paragraph.children[0].meta.get("block")
    return block


def drop_lead(paragraph: SyntaxTreeNode, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """Remove a mark such as "[!NOTE]" from the start of a paragraph, if it is there."""
    if paragraph.type != "paragraph" or not block_of(paragraph):
        return None
    inline = paragraph.children[0]
    lead = pattern.match(inline.content)
    if not lead or not inline.token or not inline.children:
        return None
    first, *rest = inline.children
    if not first.token or not first.content.startswith(lead[0].rstrip()):
        return None
    first.token.content = first.content[lead.end() :]
    if not first.content:
        inline.children = list(itertools.dropwhile(lambda token: token.type in BREAKS, rest))
    inline.token.content = inline.content[lead.end() :].lstrip()
    return lead


class BlockRenderer(InlineRenderer):
    extensions: frozenset[str]
    """The names of the loaded Sphinx extensions."""

    def render_paragraph(self, token: SyntaxTreeNode) -> None:
        block = block_of(token)
        if not block:
            super().render_paragraph(token)
            return
        inline = token.children[0].children
        if any(child.type == "display_math" for child in inline):
            self._paragraphs_and_formulas(block, token)
        elif inline:
            super().render_paragraph(token)

    def _paragraphs_and_formulas(self, block: Block, paragraph: SyntaxTreeNode) -> None:
        """Split a paragraph at its display formulas, which docutils cannot have inside one."""
        inline = paragraph.children[0]
        pending = list(reversed(inline.children))
        start = len(block.text) - len(inline.content)  # After what `drop_lead` removed.
        while pending:
            run = []
            while pending and pending[-1].type != "display_math":
                run.append(pending.pop())
            if not _is_blank(run):
                end = pending[-1].meta["extent"][0] if pending else len(block.text)
                # Sphinx looks up a paragraph's translation by this text.
                written = re.sub(r"\n[ \t>]*", "\n", block.text[start:end]).strip()
                self.add(nodes.paragraph(written, "", *self.rendered(run)), paragraph)
            if not pending:
                break
            math = pending.pop()
            start = math.meta["extent"][1]
            next_two = list(reversed(pending[-2:]))
            label = self.equation_label(next_two)
            if label:
                start += len(pending.pop().content)
                self.add_labelled_formula(math.content, label)
            else:
                self.add(formula(math.content, self.docname), paragraph)

    def equation_label(self, following: list[SyntaxTreeNode]) -> str:
        """Return the label of `$$ x $$ (label)`, given the two tokens after the formula."""
        types = [token.type for token in following]
        if types not in (["jupyter_text"], ["jupyter_text", "softbreak"]):
            return ""
        label = _EQUATION_LABEL.fullmatch(following[0].content)
        return label[1] if label else ""

    def render_blockquote(self, token: SyntaxTreeNode) -> None:
        alert = drop_lead(token.children[0], _ALERT) if token.children else None
        if alert:
            admonition = getattr(nodes, alert[1].lower())()
            with self.current_node_context(self.add(admonition, token)):
                self.render_children(token)
            return
        super().render_blockquote(token)
        quote = cast(nodes.Element, self.current_node[-1])
        if not quote.children:
            quote += raw("")  # Sphinx drops a quote that is empty.

    def render_list_item(self, token: SyntaxTreeNode) -> None:
        task = drop_lead(token.children[0], _TASK) if token.children else None
        super().render_list_item(token)
        if not task:
            return
        paragraph = self.current_node[-1].next_node(nodes.paragraph)
        if paragraph:
            paragraph.insert(0, _checkbox(is_done=task[1] != " "))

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
        """Show nothing for `[label]: target`."""

    def render_fence(self, token: SyntaxTreeNode) -> None:
        language = token.info.strip().partition(" ")[0]
        braced = _BRACED_LANGUAGE.fullmatch(token.info.strip())
        if braced:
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
            self.add_directive("mermaid", "", f"\n{text}")
        else:
            block = nodes.literal_block(text, text)
            if language:
                block["language"] = language
            self.add(block, token)

    def render_html_block(self, token: SyntaxTreeNode) -> None:
        block = token.meta.get("block")
        if not block:
            super().render_html_block(token)
        elif token.children:
            self.current_node.extend(list(self._html(token.children)))
        else:
            self.add(self.html(block.text), token)

    def _html(self, tokens: list[SyntaxTreeNode]) -> Iterator[nodes.Node]:
        """Yield the nodes of an HTML block.

        Each block tag, such as `<div>`, gets a node of its own: nbsphinx finds alert boxes so.
        """
        for is_block, group in itertools.groupby(tokens, _stands_alone):
            run = list(group)
            if is_block:
                for token in run:
                    if token.type == "jupyter_html":
                        yield self.html(token.content)
                    else:
                        yield formula(token.content, self.docname)
            elif [token.type for token in tokens] == ["jupyter_image"]:
                made = self.rendered(run)
                if isinstance(made[-1], nodes.image):
                    yield from made
                else:
                    yield nodes.paragraph("", "", *made)
            elif not _is_blank(run):
                yield addnodes.compact_paragraph("", "", *self.rendered(run))
                yield raw("\n\n", "latex")


def _checkbox(is_done: bool) -> list[nodes.raw]:
    """Return the box of an item in a task list, for HTML and for LaTeX."""
    if is_done:
        state, in_latex = 'checked="checked" aria-label="done"', "{[}x{]}"
    else:
        state, in_latex = 'aria-label="to do"', "{[} {]}"
    in_html = f'<input class="nbpress-task" type="checkbox" disabled="disabled" {state} />'
    return [raw(in_html), raw(in_latex, "latex")]


def _stands_alone(token: SyntaxTreeNode) -> bool:
    """Return True for a block tag or a display formula, which no paragraph may hold."""
    is_tag = token.type == "jupyter_html" and tag_name(token.content).lstrip("/") in _BLOCK_TAGS
    return is_tag or token.type == "display_math"


def _is_blank(tokens: list[SyntaxTreeNode]) -> bool:
    visible = (token for token in tokens if token.type not in BREAKS)
    return all(token.type == "jupyter_text" and not token.content.strip() for token in visible)
