"""Files as people save them read as the same notebook."""

import json

import nbformat
import pytest

from nbpress._base.errors import ProjectError
from nbpress._notebook.model import WIDGET_STATE, to_json
from nbpress._notebook.read import read_notebook
from support import code, markdown, notebook

CELLS = [("markdown", "# Größe\n\nText."), ("code", "a = 1\nb = 2")]
MYST = "---\nkernelspec:\n  name: python3\n---\n\n# Größe\n\nText.\n"
CODE_CELL = "\n```{code-cell}\na = 1\nb = 2\n```\n"
BADGE = '<a href="https://colab.research.google.com/github/o/r">Open in Colab</a>'


def clean():
    return notebook(CELLS[0][1], code(CELLS[1][1]))


def read(folder, content, name="nb.ipynb"):
    return read_notebook(folder.write(name, content), name)


def bodies(parsed):
    return [(cell.kind, cell.source) for cell in parsed.cells]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("nb.ipynb", json.dumps(clean(), indent=1, ensure_ascii=False)),
        ("nb.md", MYST + CODE_CELL),
        ("nb.md", "\n" + MYST + CODE_CELL),
        ("nb.py", "# %% [markdown]\n# # Größe\n#\n# Text.\n\n# %%\na = 1\nb = 2\n"),
    ],
)
def test_encodings_and_line_endings(folder, name, text, newline, encoding):
    assert bodies(read(folder, text.replace("\n", newline).encode(encoding), name)) == CELLS


@pytest.mark.parametrize(
    "change",
    [
        lambda cell: cell.pop("id"),
        lambda cell: cell.update(id="same"),
        lambda cell: cell.update(id="not an id!"),
        lambda cell: cell.pop("outputs", None),
        lambda cell: cell.pop("execution_count", None),
        lambda cell: cell.pop("metadata"),
        lambda cell: cell.update(metadata={"tags": "one"}),
        lambda cell: cell.update(source=cell["source"].splitlines(keepends=True)),
        lambda cell: cell.update(source=cell["source"].replace("\n", "\r\n")),
    ],
)
def test_careless_cells_become_valid(folder, change):
    document = clean()
    for cell in document["cells"]:
        change(cell)
    parsed = read(folder, document)
    assert bodies(parsed) == CELLS
    nbformat.validate(to_json(parsed.cells, parsed.metadata))


def test_nbformat_3(folder):
    heading = {"cell_type": "heading", "level": 2, "metadata": {}, "source": ["Größe"]}
    program = {"cell_type": "code", "input": ["a = 1"], "language": "python", "outputs": []}
    sheet = {"cells": [heading, program]}
    document = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [sheet]}
    assert bodies(read(folder, document)) == [("markdown", "## Größe"), ("code", "a = 1")]


@pytest.mark.parametrize(("source", "numbers"), [(BADGE, [2]), (f"{BADGE}\n\n# Title", [1, 2])])
def test_colabs_badge_is_dropped_unless_an_author_wrote_in_it(folder, source, numbers):
    document = notebook(markdown(source, metadata={"id": "view-in-github"}), "Text.")
    assert [cell.number for cell in read(folder, document).cells] == numbers


def test_colabs_widget_state_gains_its_missing_level(folder):
    parsed = read(folder, notebook("Text.", widgets={WIDGET_STATE: {"model": {}}}))
    assert parsed.metadata["widgets"][WIDGET_STATE]["state"] == {"model": {}}


def test_a_myst_notebook_needs_no_code_cell(folder):
    parsed = read(folder, MYST, "nb.md")
    assert bodies(parsed) == CELLS[:1] and parsed.metadata["kernelspec"]["name"] == "python3"


def test_unicode_line_separators_do_not_shift_cells(folder):
    parsed = read(folder, MYST.replace("Text", "Te\u2028x\ft") + CODE_CELL, "nb.md")
    assert bodies(parsed) == [("markdown", "# Größe\n\nTe\u2028x\ft."), CELLS[1]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nb.ipynb", "", "JSON is invalid"),
        ("nb.ipynb", json.dumps(clean(), indent=1)[:150], "truncated"),
        ("nb.ipynb", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("nb.ipynb", f"{{\n{'<' * 7} a\n1\n{'=' * 7}\n2\n{'>' * 7} b\n}}", "markers at line 2"),
        ("nb.ipynb", "<!DOCTYPE html>", "JSON is invalid.*line 1 column 1"),
        ("nb.ipynb", "[]", "not a notebook"),
        ("nb.ipynb", {"nbformat": 5, "cells": []}, "nbformat 5"),
        ("nb.ipynb", {"cells": [code("a"), {"source": "b"}]}, "cell 2: the cell is malformed"),
        ("nb.md", MYST.encode("latin-1"), "line 6 is not UTF-8"),
        ("nb.md", MYST.encode("utf-16"), "line 1 is not UTF-8 text; save the file as UTF-8"),
        ("nb.ipynb", json.dumps(clean()).encode("utf-16"), "line 1 is not UTF-8"),
        ("nb.md", MYST[:30], "header is not closed"),
        ("nb.md", MYST + CODE_CELL[:-6], "last code cell is not closed"),
        ("nb.md", MYST + "\n+++ {oops}\n\nMore.\n", "cannot be read as a notebook"),
    ],
)
def test_a_damaged_file_gets_a_message_that_names_the_cause(folder, name, content, message):
    with pytest.raises(ProjectError, match=f"^{name}.*{message}"):
        read(folder, content, name)
