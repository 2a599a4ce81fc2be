"""Outputs that an author left under code which they then edited in the .ipynb."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from nbpress._base.files import digest
from nbpress._notebook.agreement import Content
from nbpress._notebook.align import align
from nbpress._notebook.file import Version
from nbpress._notebook.model import Cell

# Colab, JupyterLab and Kaggle renew one of these each time that a cell runs.
RUN_STAMPS = ("outputId", "execution", "ExecuteTime")


def fingerprints(version: Version) -> list[str]:
    """Identify the run that made each cell's outputs; "" where there are none."""
    return [
        digest(json.dumps([cell.outputs, cell.execution_count, _stamps(cell)], sort_keys=True))
        if cell.outputs
        else ""
        for cell in _saved_cells(version)
    ]


def older_than_code(
    version: Version, old_cells: Sequence[Content], old_fingerprints: Sequence[str]
) -> Iterator[int]:
    """Yield the number of each edited cell that shows no sign of having run since."""
    now, saved = fingerprints(version), _saved_cells(version)
    for index, origin in sorted(align(old_cells, version.cells).items()):
        is_edited = version.cells[index].body != old_cells[origin].body
        if is_edited and now[index] and now[index] == old_fingerprints[origin]:
            yield saved[index].number


def _stamps(cell: Cell) -> list[object]:
    return [cell.metadata.get(key) for key in RUN_STAMPS]


def _saved_cells(version: Version) -> list[Cell]:
    by_number = {cell.number: cell for cell in version.notebook.cells}
    return [by_number[cell.number] for cell in version.cells]
