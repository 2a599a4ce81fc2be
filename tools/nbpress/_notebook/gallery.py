"""Read a sphinx-gallery script as a notebook, with one code cell for each of its code blocks.

Jupytext's reader of this format knows no `# %%`, and cuts a script at strings in its code.
"""

from __future__ import annotations

import ast
import re
import warnings

from nbpress._base.files import Json

LINE_KEY = "nbpress_line"
"""In a cell's metadata: the line of the script at which its block starts."""

_SEPARATOR = re.compile(r"^(?:#{20}|# ?%%).*\n?((?:#.*\n?)*)", re.MULTILINE)
"""The line that ends a code block, and the comments right below it, which are the page's text."""
_MARKER = re.compile(r"^# *nbpress:.*\n", re.MULTILINE)
_HEADING = re.compile(r"^[# ]*(\w.*)\n[# ]*([=*#~^+-])\2{2,} *$", re.MULTILINE)


def read_script(file_name: str, text: str) -> Json:
    """Return the script as nbformat 4 JSON. Of its prose, only the headings are kept."""
    docstring, rest = _split_off_docstring(text)
    first_block, *others = _SEPARATOR.split(rest)
    line = text.count("\n") - rest.count("\n") + 1
    cells = [*_headings(docstring), *_block(first_block, line)]
    line += first_block.count("\n")
    for prose, block in zip(others[::2], others[1::2], strict=True):
        line += 1 + prose.count("\n")  # The separator has a line too.
        markers = "".join(_MARKER.findall(prose))
        cells += _headings(prose) + _block(block, line, markers)
        line += block.count("\n")

    if any(cell["cell_type"] == "code" for cell in cells):
        cells[:0] = _code(f'__import__("_nbpress_agent").gallery.start({file_name!r})')
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}


def _split_off_docstring(text: str) -> tuple[str, str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except SyntaxError:  # The run reports it, with the code around it.
        return "", text
    docstring = ast.get_docstring(module)
    if docstring is None:
        return "", text
    lines = text.split("\n")
    return docstring, "\n".join(lines[module.body[0].end_lineno :])


def _headings(prose: str) -> list[Json]:
    """Return a Markdown cell with the reST headings of the prose, or no cell if it has none."""
    titles = [f"# {title}" for title, _ in _HEADING.findall(prose)]
    if not titles:
        return []
    return [{"cell_type": "markdown", "metadata": {}, "source": "\n".join(titles)}]


def _block(block: str, first_line: int, markers: str = "") -> list[Json]:
    blank_lines = len(block) - len(block.lstrip("\n"))
    cells = _code(markers + block)
    for cell in cells:
        cell["metadata"][LINE_KEY] = first_line + blank_lines
    return cells


def _code(block: str) -> list[Json]:
    if not block.strip():
        return []
    return [{"cell_type": "code", "metadata": {}, "source": block.strip("\n"), "outputs": []}]
