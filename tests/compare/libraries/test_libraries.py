"""False alarms and misses on what real libraries emit. `./nox -s libraries` prints the figures.

Each Markdown file here is a notebook with a heading for each cell. A cell calls `pick(a, b)`, which
gives `a` on the old side and in a harmless rerun, and `b` after a real change.
"""

import functools
import os
import re
from pathlib import Path

import nbclient
import nbformat.v4
import pytest

from nbpress._compare import Rules, Run, compare, with_widgets
from nbpress._compare.excerpts import excerpt
from nbpress._notebook.model import WIDGET_STATE
from nbpress._notebook.outputs import first_error, normalise_output

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("NBPRESS_TEST_LIBRARIES" not in os.environ, reason="needs its nox session"),
]

CELLS = {
    path.stem: dict(re.findall(r"^## (.*)\n\n```python\n((?s:.*?))```", path.read_text(), re.M))
    for path in sorted(Path(__file__).parent.glob("*.md"))
}


@functools.cache
def run(collection, side, _number):
    """Run a collection in a fresh kernel, and return each cell's run by its heading."""
    pick = f"pick = lambda a, b: {'b' if side == 'changed' else 'a'}"
    cells = [nbformat.v4.new_code_cell(code) for code in (pick, *CELLS[collection].values())]
    notebook = nbformat.v4.new_notebook(cells=cells)
    nbclient.NotebookClient(notebook, kernel_name="python3", allow_errors=True).execute()
    state = notebook.metadata.get("widgets", {}).get(WIDGET_STATE)
    return {
        name: Run(with_widgets([normalise_output(output) for output in cell.outputs], state))
        for name, cell in zip(CELLS[collection], notebook.cells[1:], strict=True)
    }


def compared(collection, name, side, runs=1, same_machine=False):
    old, new = ([run(collection, each, n)[name] for n in range(runs)] for each in ("old", side))
    assert not any(first_error(each.outputs) for each in (*old, *new)), "the cell itself fails"
    return compare(old, new, Rules(), same_machine)


def confirmed(collection, name, side):
    """Add runs as `nbpress diff` does, for as long as the comparison asks."""
    comparisons = (
        compared(collection, name, side, runs, same_machine=True) for runs in range(1, 5)
    )
    return next(found for runs, found in enumerate(comparisons, 1) if found.runs_needed <= runs)


EACH_CELL = [(collection, name) for collection, cells in CELLS.items() for name in cells]


@pytest.mark.parametrize(("collection", "name"), EACH_CELL)
def test_a_rerun_is_no_change(collection, name):
    differences = confirmed(collection, name, "rerun").differences
    assert not differences, excerpt(differences).diff


@pytest.mark.parametrize(("collection", "name"), EACH_CELL)
def test_a_change_is_found(collection, name):
    assert confirmed(collection, name, "changed").differences


@pytest.mark.parametrize("collection", CELLS)
def test_one_run_of_each_side_is_right_for_most_cells(collection):
    """That is all that the comparison of two finished sites has."""
    names = CELLS[collection]
    alarms = [name for name in names if compared(collection, name, "rerun").differences]
    misses = [name for name in names if not compared(collection, name, "changed").differences]
    print(f"\n{collection}, {len(names)} cells, one run: false alarms {alarms}, misses {misses}")
    assert len(alarms) + len(misses) < len(names) / 2
