"""The anchors of a page that holds reST or is no notebook, as far as its text shows them.

The build asks Sphinx for these, and the linter has no Sphinx.
"""

from __future__ import annotations

import re
from pathlib import Path

from nbpress._base.errors import ProjectError
from nbpress._base.files import read_text
from nbpress._commands.lint import notebooks
from nbpress._markdown.outline import Outline
from nbpress._markdown.scan import scan_cells
from nbpress._notebook.model import Cell
from nbpress._notebook.read import read_notebook
from nbpress._page.tags import is_rest

_REST_TITLE = re.compile(r"^ *(\w.*|`.*)\n([!-/:-@\[-`{-~])\2{2,} *$", re.MULTILINE)
_NAMED_TARGET = re.compile(r"^ *(?:\.\. _([^:\n]+):|:(?:name|label): *(\S+))", re.MULTILINE)
_GENERATES_ANCHORS = re.compile(
    r"^ *(\.\. |[`:]{3,}\{)(auto|\w+:\w|include|eval-rst|raw|glossary|function|class|module)",
    re.MULTILINE,
)


def anchors_of(path: Path) -> Outline | None:
    """Return None if they cannot be known, as when autodoc makes some."""
    try:
        if pairs := notebooks.among([path]):
            cells = read_notebook(pairs[0].source, path.name).cells
            texts = [(c.source, is_rest(c)) for c in cells if c.kind == "markdown" or is_rest(c)]
        elif path.suffix in (".md", ".rst"):
            texts = [(read_text(path, path.name), path.suffix == ".rst")]
        else:
            return None
        if any(_GENERATES_ANCHORS.search(text) for text, _ in texts):
            return None
        cells = tuple(Cell("markdown", _as_markdown(*text), n) for n, text in enumerate(texts, 1))
        return Outline(cells, scan_cells(cells, path.name))
    except ProjectError:  # A damaged notebook is reported when it is linted itself.
        return None


def _as_markdown(text: str, is_in_rest: bool) -> str:
    """Return Markdown with a heading for each title and each named target."""
    names = ["".join(groups) for groups in _NAMED_TARGET.findall(text)]
    if is_in_rest:
        names += [title for title, _ in _REST_TITLE.findall(text)]
    headings = "".join(f"# {name}\n\n" for name in names)
    return headings if is_in_rest else headings + text
