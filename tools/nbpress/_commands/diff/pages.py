"""The code cells of the notebook that a page offers."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import Json
from nbpress._notebook.model import Cell
from nbpress._notebook.outputs import normalise_output
from nbpress._notebook.read import parse_notebook
from nbpress._run.markers import MarkerReader, WrongMarker


@dataclass(frozen=True)
class Rehearsals:
    """What a recorded cell's rehearsal gave on the day of recording, and what it gives now."""

    old: list[Json]
    new: list[Json]
    twin: list[Json] | None


@dataclass(frozen=True, eq=False)
class CodeCell:
    number: int
    """Its place in the source file, from 1."""
    source: str
    outputs: list[Json]
    varies: bool
    divergence: Rehearsals | None
    is_in_doubt: bool
    """It is recorded with no baseline, and code or data that it used has changed since."""


@dataclass(frozen=True)
class OfferedNotebook:
    cells: list[CodeCell]
    language: str
    tolerance: float | None
    is_not_run: bool


def read_page(data: bytes, name: str) -> OfferedNotebook:
    cure = "build that site again"
    try:
        notebook = parse_notebook(data.decode("utf-8-sig", "replace"), Path("page.ipynb"), name)
        # Sites of nbpress 0.1.0 do not number their cells, and have notes among them.
        authored = [cell for cell in notebook.cells if not cell.id.startswith("nbpress-note")]
        cells = [_code_cell(cell, at) for at, cell in enumerate(authored, 1) if cell.kind == "code"]
        stated = notebook.metadata.get("nbpress", {})
        tolerance = float(stated["tolerance"]) if "tolerance" in stated else None
        return OfferedNotebook(cells, notebook.language, tolerance, bool(stated.get("not_run")))
    except ProjectError as error:
        raise UsageError(Problem(name, error.problems[0].cause, cure)) from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UsageError(Problem(name, "the notebook's metadata is malformed", cure)) from None


def _code_cell(cell: Cell, position: int) -> CodeCell:
    stated = cell.metadata.get("nbpress", {})
    varies = bool(stated.get("varies"))
    if not stated:
        with contextlib.suppress(WrongMarker):
            varies = MarkerReader(()).read(cell.source, cell.tags)[1].varies
    runs = {
        name: [normalise_output(output) for output in outputs]
        for name, outputs in stated.get("diverged", {}).items()
        if name in ("old", "new", "twin") and outputs is not None
    }
    divergence = Rehearsals(runs["old"], runs["new"], runs.get("twin")) if runs else None
    number, is_in_doubt = int(stated.get("cell", position)), bool(stated.get("in_doubt"))
    return CodeCell(number, cell.source, cell.outputs, varies, divergence, is_in_doubt)
