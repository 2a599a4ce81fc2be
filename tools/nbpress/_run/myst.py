"""Code that a MyST notebook keeps outside its code cells: `:load:` files and `{eval}` in prose."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from markdown_it.token import Token

from nbpress._base import limits
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import absolute, is_inside, read_text, relative
from nbpress._markdown.dialects import full_myst_parser
from nbpress._markdown.scan import scan_cells
from nbpress._notebook import source_offsets
from nbpress._notebook.model import Cell, Notebook
from nbpress._project.project import Project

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
    """Return the cell with the code of its `:load:` file, if it names one."""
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
        found = list(_expressions(cell.source))
    if not found:
        return ""
    lines = ["from IPython.display import display as _display"]
    for text in found:
        lines.append(f"_display(({text}), metadata={{{EXPRESSION_KEY!r}: {text!r}}})")
    return "\n".join(lines)


def nested_code_cells(notebook: Notebook) -> Iterator[Problem]:
    """Name each `{code-cell}` that stands inside prose, where it is no cell of the notebook."""
    for cell in notebook.cells:
        if cell.kind != "markdown":
            continue
        for token, line in _tokens(cell.source, "{code-cell}"):
            if _directive(token)[0] == "code-cell":
                place = _line_in_words(notebook, cell, line)
                cause = f"the {{code-cell}} at {place} is nested in prose, so it does not run"
                cure = "make it a cell of its own, or write {code-block} to only show it"
                yield notebook.problem(cause, cure, cell)


def left_out_include(notebook: Notebook, cell: Cell) -> Problem:
    cause = "the file of an {include} is left out, and its code does not run"
    cure = 'copy its text into the notebook, or set renderer = "myst-nb"'
    return notebook.problem(cause, cure, cell)


def included_code_cell(notebook: Notebook, cell: Cell, file_name: str) -> Problem:
    cause = f"a {{code-cell}} of the included file {file_name} is shown, but does not run"
    cure = "move it into the notebook, or give a cell there the option :load: with a file of code"
    return notebook.problem(cause, cure, cell)


def include_problems(notebook: Notebook, project: Project) -> Iterator[Problem]:
    """Yield the warnings that a build would give for the notebook's `{include}` directives."""
    for cell in notebook.cells:
        if cell.kind != "markdown":
            continue
        for token, _ in _tokens(cell.source, "{include}"):
            directive, target = _directive(token)
            if directive != "include":
                continue
            if project.settings.renderer == "nbsphinx":
                if token.type == "fence":
                    yield left_out_include(notebook, cell)
                continue
            # Options may cut the code cells away, or show them as text. Only the build can tell.
            if token.content.strip():
                continue
            folder = project.docs if target.startswith("/") else notebook.path.parent
            file = absolute(folder / target.lstrip("/"))
            name = project.name(file)
            if file.is_file() and _has_code_cell(read_text(file, name)):
                yield included_code_cell(notebook, cell, name)


def _has_code_cell(markdown: str) -> bool:
    tokens = _tokens(markdown, "{code-cell}")
    return any(_directive(token)[0] == "code-cell" for token, _ in tokens)


def _line_in_words(notebook: Notebook, cell: Cell, line: int) -> str:
    """Say where a cell's line is: "line 3 of the cell" in an .ipynb, or "line 40" in text."""
    if notebook.path.suffix == ".ipynb":
        return f"line {line + 1} of the cell"
    text = read_text(notebook.path, notebook.name)
    starts = [0, *(end.end() for end in re.finditer("\n", cell.source))]
    offset = cell.source.find("{code-cell}", starts[line])
    in_file = source_offsets.in_text(text, notebook.cells)[cell.number].start(offset)
    return f"line {len(text[: in_file + 1].splitlines())}"


def _expressions(markdown: str) -> Iterator[str]:
    for token, _ in _tokens(markdown, "{eval"):
        for child in token.children or []:
            if child.type == "myst_role" and child.meta["name"] == "eval":
                yield child.content.strip()
        name, argument = _directive(token)
        if name in ("eval", "eval:figure") and argument:
            yield argument


def _directive(token: Token) -> tuple[str, str]:
    """Return a directive's name and argument, or two empty strings for any other token."""
    if token.type not in ("fence", "colon_fence"):
        return "", ""
    found = _DIRECTIVE.match(token.info.strip())
    if not found:
        return "", ""
    return found[1], found[2].strip()


def _tokens(
    markdown: str, sought: str, first_line: int = 0, depth: int = 0
) -> Iterator[tuple[Token, int]]:
    """Yield each block token with its line, also in directives. Skip text that lacks `sought`."""
    if sought not in markdown or depth == limits.MARKDOWN_DEPTH:
        return
    (document,) = scan_cells([Cell("markdown", markdown)], "", full_myst_parser()).values()
    for token in document.tokens:
        line = first_line + (token.map[0] if token.map else 0)
        yield token, line
        name, argument = _directive(token)
        # A colon fence with no directive is a <div>. A backtick fence with none is code.
        if name not in _LITERAL and (name or token.type == "colon_fence"):
            yield from _tokens(argument, sought, line, depth + 1)  # It may be a title.
            yield from _tokens(token.content, sought, line + 1, depth + 1)
