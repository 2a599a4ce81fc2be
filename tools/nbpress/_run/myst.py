"""Code that a MyST notebook keeps outside its code cells: `:load:` files and `{eval}` in prose."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from nbpress._base.errors import ProjectError
from nbpress._base.files import absolute, is_inside, read_text, relative
from nbpress._notebook.model import Cell, Notebook

EXPRESSION_KEY = "nbpress_eval"
"""In an output's metadata: the expression whose value the output shows."""

_FENCE = re.compile(r"[ \t>]*(?:[-*+] +)?(`{3,}|~{3,}|:{3,}) *(?:\{([\w:-]+)\})?([^`]*)")
_ROLE_OR_CODE = re.compile(r"(\{eval\})?(?<!`)(`+)(?!`)(.+?)(?<!`)\2(?!`)")
_SHOWS_SOURCE = ("code", "code-block", "code-cell", "eval-rst", "math", "raw", "sourcecode")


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


def evaluating_code(markdown: str) -> str:
    """Return Python that displays each `{eval}` expression, or "" if there is none."""
    found = list(_expressions(markdown)) if "{eval" in markdown else []
    calls = [f"_display(({text}), metadata={{{EXPRESSION_KEY!r}: {text!r}}})" for text in found]
    return "\n".join(["from IPython.display import display as _display", *calls]) if found else ""


def _expressions(markdown: str) -> Iterator[str]:
    """Look inside directives such as `{note}`, but not at examples in code blocks or spans."""
    literal_fence, directives = "", list[str]()
    for line in markdown.split("\n"):
        fence = _FENCE.fullmatch(line)
        signs, name, argument = (fence[1], fence[2], fence[3].strip()) if fence else ("", "", "")
        is_bare = bool(fence) and not name and not argument
        if literal_fence:
            literal_fence = "" if is_bare and signs.startswith(literal_fence) else literal_fence
        elif is_bare and directives and signs.startswith(directives[-1]):
            directives.pop()
        elif fence and (name in _SHOWS_SOURCE or (not name and signs[0] != ":")):
            literal_fence = signs
        elif fence:
            directives.append(signs)
            if name in ("eval", "eval:figure") and argument:
                yield argument
        else:
            yield from (text.strip() for role, _, text in _ROLE_OR_CODE.findall(line) if role)
