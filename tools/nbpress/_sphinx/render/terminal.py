"""Text with ANSI colours, kept once in the document and converted only for the format in hand."""

from __future__ import annotations

from typing import Any

from docutils import nodes
from nbconvert.filters import ansi2html, ansi2latex, escape_latex
from sphinx.application import Sphinx

from nbpress._page.outputs import LONG_TEXT


class TerminalText(nodes.raw):
    @classmethod
    def of(cls, text: str) -> TerminalText:
        # As "html" it is in the search index, and as "text" the text builder shows it.
        return cls("", text.expandtabs(), format="text" if len(text) > LONG_TEXT else "html text")


def register(app: Sphinx) -> None:
    app.add_node(TerminalText, html=(_as_html, None), latex=(_as_latex, None))


def _as_html(writer: Any, node: TerminalText) -> None:
    writer.body += ['<div class="highlight"><pre>\n', ansi2html(node.astext()), "\n</pre></div>"]
    raise nodes.SkipNode


def _as_latex(writer: Any, node: TerminalText) -> None:
    text = ansi2latex(escape_latex(node.astext()))
    writer.body.append(
        f"\n\\begin{{sphinxVerbatim}}[commandchars=\\\\\\{{\\}}]\n{text}\n\\end{{sphinxVerbatim}}\n"
    )
    raise nodes.SkipNode
