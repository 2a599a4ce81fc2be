"""Colours: the Pygments lexer for a notebook's code, and the ANSI codes in its outputs."""

from __future__ import annotations

import builtins
import functools
import importlib.metadata
import keyword
import re
from typing import Any, ClassVar

from docutils import nodes
from nbconvert.filters import ansi2html, ansi2latex, escape_latex
from pygments import token
from pygments.lexer import Lexer, inherit
from pygments.lexers import find_lexer_class_by_name
from pygments.lexers.python import PythonLexer
from pygments.regexopt import regex_opt
from pygments.util import ClassNotFound
from sphinx.application import Sphinx

from nbpress._page.outputs import LONG_TEXT
from nbpress._sphinx.compat.sphinx_internals import knows_language

# All that IPython adds to Python has one of these: `%magic`, `!command` and `help?`.
_MAY_BE_IPYTHON = re.compile(r"[%?]|!(?!=)")
# The names in lower case that Pygments may colour.
_RESERVED = (
    *keyword.kwlist,
    *("case", "lazy", "match", "type", "cls", "self", "frozendict", "sentinel"),
    *(name for name in dir(builtins) if name.islower()),
)


def register(app: Sphinx) -> None:
    app.add_node(TerminalText, html=(_as_html, None), latex=(_as_latex, None))
    # To find "ipython3", Pygments would load every installed lexer, and with them IPython.
    for entry in importlib.metadata.entry_points(group="pygments.lexers", name="ipython3"):
        if not entry.module.startswith("IPython.") and not knows_language(entry.name):
            app.add_lexer(entry.name, quicker(entry.load()))


class _QuickPythonLexer(PythonLexer):  # type: ignore[misc]
    """Pygments tries its rules in turn, and those for the commonest tokens come after forty others.

    These copies come first. They match only where no other rule could, so the tokens are the same.
    """

    tokens: ClassVar[Any] = {
        "root": [
            (r"[][{}(),]|:(?!=)", token.Punctuation),
            # Not before a docstring, nor before a soft keyword.
            (r""" +(?=\S)(?![rRuUbB]{,2}["']|match|case)""", token.Text),
            (r"==|[-+*/=]|\.(?!\d)", token.Operator),
            (rf"(?!{regex_opt(_RESERVED)}\b)[a-z][a-zA-Z0-9_]*(?=[][ \n(),.:=])", token.Name),
            inherit,
        ]
    }


def quicker(ipython: Any) -> Any:
    """Return a lexer that gives the same tokens as `ipython`, and faster for plain Python."""

    class CellLexer(Lexer):  # type: ignore[misc]
        name, aliases = ipython.name, ipython.aliases

        def get_tokens_unprocessed(self, text: str) -> Any:
            lexer = ipython if _MAY_BE_IPYTHON.search(text) else _QuickPythonLexer
            return lexer(**self.options).get_tokens_unprocessed(text)

    return CellLexer


@functools.cache
def has_lexer(language: str) -> bool:
    if knows_language(language):
        return True
    try:
        find_lexer_class_by_name(language)
    except ClassNotFound:
        return False
    return True


class TerminalText(nodes.raw):
    """Text with ANSI colours, which is converted only for the format that is being written."""

    @classmethod
    def of(cls, text: str) -> TerminalText:
        # As "html" it is in the search index, and as "text" the text builder shows it.
        return cls("", text.expandtabs(), format="text" if len(text) > LONG_TEXT else "html text")


def _as_html(writer: Any, node: TerminalText) -> None:
    writer.body += ['<div class="highlight"><pre>\n', ansi2html(node.astext()), "\n</pre></div>"]
    raise nodes.SkipNode


def _as_latex(writer: Any, node: TerminalText) -> None:
    text = ansi2latex(escape_latex(node.astext()))
    writer.body.append(
        f"\n\\begin{{sphinxVerbatim}}[commandchars=\\\\\\{{\\}}]\n{text}\n\\end{{sphinxVerbatim}}\n"
    )
    raise nodes.SkipNode
