"""Code that a MyST notebook keeps outside its code cells: `:load:` files and `{eval}` in prose."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from nbpress._base import limits
from nbpress._base.errors import ProjectError
from nbpress._base.files import absolute, is_inside, read_text, relative
from nbpress._markdown.dialects import full_myst_parser
from nbpress._markdown.scan import scan_cells
from nbpress._notebook.model import Cell, Notebook

EXPRESSION_KEY = "nbpress_eval"
"""In an output's metadata: the expression whose value the output shows."""

_DIRECTIVE = re.compile(r"\{([\w:-]+)\}(.*)")
# The directives whose body is not Markdown.
_LITERAL = (
    *("code", "code-block", "code-cell", "raw-cell", "sourcecode", "doctest", "testcode"),
    *("eval-rst", "math", "raw", "mermaid", "graphviz"),
)


def with_loaded_code(notebook: Notebook, root: Path) -> Notebook:
    cells = tuple(_loaded(cell, notebook, root) for cell in notebook.cells)
    return dataclasses.replace(notebook, cells=cells)


def _loaded(cell: Cell, notebook: Notebook, root: Path) -> Cell:
    name = cell.metadata.get("load")
    # In an .ipynb, code that stands in the cell is what Jupyter and MyST-NB run.
    is_written_out = notebook.path.suffix == ".ipynb" and cell.source.strip()
    if cell.kind != "code" or not isinstance(name, str) or is_written_out:
        return cell
    folder = notebook.path.parent
    file = absolute(folder / name)
    if not file.is_file() or not (is_inside(file, root) or is_inside(file, folder)):
        cause = f':load: names "{name}", which is no file of the project'
        raise ProjectError(notebook.problem(cause, "write its path from the notebook", cell))
    metadata = {key: value for key, value in cell.metadata.items() if key != "load"}
    source = read_text(file, relative(file, root)).strip("\n")
    return dataclasses.replace(cell, source=source, metadata=metadata)


def evaluating_code(cell: Cell) -> str:
    """Return Python that displays each `{eval}` expression that the page shows, or ""."""
    if {"remove-cell", "remove_cell"}.intersection(cell.tags):
        return ""
    found: list[str] = []
    with contextlib.suppress(ProjectError):  # Rendering reports a cell that is past a limit.
        found = list(_expressions(cell.source, limits.MARKDOWN_DEPTH))
    calls = [f"_display(({text}), metadata={{{EXPRESSION_KEY!r}: {text!r}}})" for text in found]
    return "\n".join(["from IPython.display import display as _display", *calls]) if found else ""


def _expressions(markdown: str, levels_left: int) -> Iterator[str]:
    if "{eval" not in markdown or not levels_left:
        return
    (document,) = scan_cells([Cell("markdown", markdown)], "", full_myst_parser()).values()
    for token in document.tokens:
        for child in token.children or []:
            if child.type == "myst_role" and child.meta["name"] == "eval":
                yield child.content.strip()
        if token.type not in ("fence", "colon_fence"):
            continue
        directive = _DIRECTIVE.match(token.info.strip())
        name, argument = (directive[1], directive[2].strip()) if directive else ("", "")
        if name in ("eval", "eval:figure") and argument:
            yield argument
        # A colon fence with no directive is a <div>. A backtick fence with none is code.
        if name not in _LITERAL and (directive or token.type == "colon_fence"):
            yield from _expressions(argument, levels_left - 1)  # It may be a title.
            yield from _expressions(token.content, levels_left - 1)
