"""What sphinx-codeautolink needs in order to link a notebook's code to the API."""

from __future__ import annotations

import ast
import contextlib
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx

from nbpress._sphinx.reading import records

EXTENSION = "sphinx_codeautolink"
# It reads a page's code at priority 490, or 500 in older releases.
_BEFORE, _AFTER = 489, 501


def register(app: Sphinx) -> None:
    app.connect("doctree-read", _name_after_page, priority=_BEFORE)
    app.connect("doctree-read", _restore_name, priority=_AFTER)


def preface(cells: list[str]) -> str:
    """Return the cells as plain Python. One that does not parse would break every later link."""
    from IPython.core.inputtransformer2 import TransformerManager

    parts = []
    for source in cells:
        code = TransformerManager().transform_cell(source)  # type: ignore[no-untyped-call]
        with contextlib.suppress(SyntaxError, ValueError):
            parts.append(ast.unparse(ast.parse(code)))
    return "\n".join(["pass", *parts])


def _name_after_page(app: Sphinx, doctree: nodes.document) -> None:
    """Correct the page's name, which sphinx-codeautolink takes from a mounted file's path."""
    record = records(app.env).get(app.env.docname)
    if EXTENSION in app.extensions and record and record.is_notebook:
        doctree["nbpress_source"] = doctree["source"]
        doctree["source"] = str(Path(app.srcdir, f"{app.env.docname}.ipynb"))


def _restore_name(app: Sphinx, doctree: nodes.document) -> None:
    source = doctree.attributes.pop("nbpress_source", None)
    if source:
        doctree["source"] = source
