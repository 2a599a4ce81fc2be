"""The code that a rehearsal runs between a notebook's cells, to make it small."""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence

from nbpress._base.errors import ProjectError, suggest
from nbpress._notebook.model import Cell, Notebook

_MAGIC = re.compile(r"^([ \t]*(?:[\w, ]+=[ \t]*)?)[%!].*", re.MULTILINE)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)


def check_parameters(parameters: Mapping[str, object], notebook: Notebook) -> None:
    """Raise if no cell assigns a parameter. A misspelt one would silently shrink nothing."""
    if not parameters:
        return
    if notebook.language != "python":
        cause = f'"parameters" cannot be set in a {notebook.language} notebook'
        raise ProjectError(notebook.problem(cause, 'pass variables in "rehearse" instead'))
    names: set[str] = set()
    for cell in notebook.cells:
        names |= _assigned(cell)
    for name in parameters:
        if name not in names:
            cure = suggest(name, names) if names else "take it out of the [[policy]] entry"
            raise ProjectError(notebook.problem(f'no cell assigns the parameter "{name}"', cure))


def code_after(cells: Sequence[Cell], parameters: Mapping[str, object]) -> dict[int, str]:
    """Return what to run after each of one kernel's cells, by the cell's number."""
    lines = {cell.number: list(_nbmake_lines(cell)) for cell in cells}
    for name, value in parameters.items():
        cell = _cell_to_follow(name, cells)
        if cell:
            lines[cell.number].append(f"{name} = {value!r}")
    return {number: "\n".join(code) for number, code in lines.items() if code}


def _cell_to_follow(name: str, cells: Sequence[Cell]) -> Cell | None:
    """Return the cell after which a parameter gets its value."""
    # papermill leaves the values of its last run in a cell of their own, below the defaults.
    for tag in ("injected-parameters", "parameters"):
        for cell in cells:
            if tag in cell.tags:
                return cell
    return next((cell for cell in cells if name in _assigned(cell)), None)


def _nbmake_lines(cell: Cell) -> Iterator[str]:
    """Yield the code that a cell's nbmake metadata asks to run after it."""
    match cell.metadata:
        case {"nbmake": {"mock": dict(values)}}:
            yield from (f"{name} = {value!r}" for name, value in values.items())
    match cell.metadata:
        case {"nbmake": {"post_cell_execute": list(lines)}}:
            yield from map(str, lines)


def _assigned(cell: Cell) -> set[str]:
    """Return the global names that a cell assigns to."""
    if cell.kind != "code":
        return set()
    without_magics = _MAGIC.sub(r"\1None", cell.source)
    for code in (cell.source, without_magics):
        with (
            contextlib.suppress(SyntaxError, ValueError, RecursionError),
            warnings.catch_warnings(action="ignore"),
        ):
            return set(_global_targets(ast.parse(code)))
    return set()


def _global_targets(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _global_targets(child)
