"""Which Pygments lexer colours a notebook's code."""

from __future__ import annotations

import functools
import importlib.metadata
import re
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name
from pygments.lexers.python import PythonLexer
from pygments.util import ClassNotFound
from sphinx import highlighting
from sphinx.application import Sphinx

# All that IPython adds to Python has one of these: `%magic`, `!command` and `help?`.
_MAY_BE_IPYTHON = re.compile(r"[%?]|!(?!=)")


def register(app: Sphinx) -> None:
    """To find "ipython3", Pygments would load every installed lexer, and with them IPython."""
    for entry in importlib.metadata.entry_points(group="pygments.lexers", name="ipython3"):
        if not entry.module.startswith("IPython.") and entry.name not in highlighting.lexer_classes:
            app.add_lexer(entry.name, quicker(entry.load()))


def quicker(ipython: Any) -> Any:
    """Return a lexer that gives the same tokens as `ipython`, in half the time for plain Python."""

    class CellLexer(Lexer):  # type: ignore[misc]
        name, aliases = ipython.name, ipython.aliases

        def get_tokens_unprocessed(self, text: str) -> Any:
            lexer = ipython if _MAY_BE_IPYTHON.search(text) else PythonLexer
            return lexer(**self.options).get_tokens_unprocessed(text)

    return CellLexer


@functools.cache
def has_lexer(language: str) -> bool:
    if language in ("default", "guess", *highlighting.lexers, *highlighting.lexer_classes):
        return True
    try:
        find_lexer_class_by_name(language)
    except ClassNotFound:
        return False
    return True
