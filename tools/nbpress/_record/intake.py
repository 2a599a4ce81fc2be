"""Take a notebook that ran elsewhere as a recording, or say why it cannot be one."""

from __future__ import annotations

import dataclasses
import datetime
import itertools
import json
import os
from typing import NoReturn

from nbpress._agent.cell_log import CAUGHT_TEXT, REPORT_PREFIX
from nbpress._agent.masking import Masker, recognised
from nbpress._agent.secret_values import secrets_of
from nbpress._base.decoding import decode
from nbpress._base.errors import ProjectError
from nbpress._base.files import Json, digest, unix_newlines
from nbpress._notebook.model import Cell, Notebook, widget_state
from nbpress._notebook.outputs import first_error, normalise_output, settle, traceback_text
from nbpress._record.foreign import ForeignScrubber, Origin
from nbpress._record.freshness import code_diff, first_difference, without_build_products
from nbpress._record.model import Evidence, Machine, Recording
from nbpress._record.recordable import IMPORT_ERRORS, Recordable
from nbpress._run.code import meaning
from nbpress._run.errors import judge
from nbpress._run.markers import MarkerReader, WrongMarker
from nbpress._run.masked_outputs import with_masked_outputs

START = "# @title nbpress start: notes which cells run"
FINISH = "# nbpress finish: measures the hardware. Keep this cell's output."
MAY_RAISE = "%%nbpress_may_raise\n"
_RECEIPT = ("watched", "used", "imported from")
_AGAIN = "restart the session, run all cells once, and download it again"


def ticket(recordable: Recordable) -> Json:
    """Identify the recording that an export is for. Its last cell prints this in its report."""
    return {
        "notebook": recordable.plan.source.name,
        "label": recordable.segment.label,
        "watch": digest(json.dumps(recordable.watched)),
    }


def read_report(notebook: Notebook) -> Json | None:
    """Return what an export's last cell printed, or None if there is no such output."""
    for cell in notebook.cells:
        printed = "".join(output.get("text", "") for output in cell.outputs)
        _, found, rest = printed.rpartition(REPORT_PREFIX)
        if found and cell.source.startswith(FINISH):
            try:
                return _checked(json.loads(rest.partition("\n")[0]))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                cause = (
                    "the last cell's report is damaged, or comes from another version of nbpress"
                )
                problem = notebook.problem(cause, "export it again, and run that")
                raise ProjectError(problem) from None
    return None


def _checked(report: Json) -> Json:
    """Return the report with each value as its proper type. Raises if one is missing or wrong."""
    return {
        "notebook": str(report["notebook"]),
        "label": str(report["label"]),
        "watch": str(report["watch"]),
        "machine": decode(Machine, report["hardware"]),
        "versions": _texts(report["versions"]),
        "receipt": {key: _texts(report["receipt"][key]) for key in _RECEIPT},
        "origin": decode(Origin, report["origin"]),
        "read": decode(list[str], report["receipt"].get("read", [])),
        "secrets": [_fingerprint(each) for each in report.get("secrets", ())],
        "date": datetime.date.fromisoformat(report["date"]).isoformat(),
        "is_rerun": bool(report["is_rerun"]),
        "cells": [_checked_cell(cell) for cell in report["cells"]],
    }


def _checked_cell(cell: Json) -> Json:
    """Return the report's entry for one cell that the kernel ran."""
    error = cell.get("error")
    if error:
        error = normalise_output({"output_type": "error", **error})
    return {
        "source": unix_newlines(cell["source"]),
        "seconds": float(cell["seconds"]),
        "error": error,
    }


def _fingerprint(stated: Json) -> Json:
    """Return the report's entry for one secret, by which its value can be recognised here."""
    texts = {key: str(stated[key]) for key in ("name", "start", "salt", "digest")}
    return texts | {"length": int(stated["length"]), "is piece": bool(stated["is piece"])}


def _masker(recordable: Recordable, notebook: Notebook, report: Json | None) -> Masker:
    """Return the masker for this machine's secrets, and for those of the one where it ran."""
    code = recordable.plan.notebook.code
    secrets = secrets_of([*os.environ.items(), *recordable.job("recording").env.items()], code)
    if report and report["secrets"]:
        shown = [settle(cell.outputs) for cell in notebook.cells]
        errors = [cell["error"] for cell in report["cells"]]
        secrets |= recognised(report["secrets"], [shown, errors, widget_state(notebook.metadata)])
    return Masker(secrets, code)


def _texts(table: Json) -> dict[str, str]:
    return decode(dict[str, str], table)


class Intake:
    """Checks a notebook that ran elsewhere against the source, and makes a recording of it."""

    def __init__(self, recordable: Recordable, notebook: Notebook) -> None:
        self._report = read_report(notebook)
        self._masker = _masker(recordable, notebook, self._report)
        notebook = with_masked_outputs(notebook, self._masker)
        self._recordable, self._notebook = recordable, notebook
        self._steps, self._language = recordable.segment.replay, recordable.plan.notebook.language
        self._reader = MarkerReader(recordable.project.settings.hardware)
        # An export's install cells have no `skip` marker, so they are known by their code.
        skipped = {self._key(step.code) for step in recordable.plan.steps if step.skip}
        wanted = {self._key(step.code) for step in self._steps}
        self._ignored = (skipped - wanted) | {""}
        self._cells = []
        for cell in notebook.cells:
            code = self._code(cell.source, cell.tags) if cell.kind == "code" else ""
            if code:
                self._cells.append(dataclasses.replace(cell, source=code))

    def take(self, trust: bool) -> Recording:
        """Return the recording, or raise with the reason why the notebook cannot be one.

        With `trust`, also take a notebook that `--export` did not write.
        """
        report = self._report
        is_export = any(cell.source.startswith((START, FINISH)) for cell in self._notebook.cells)
        if is_export:
            self._refuse_for_failed_import()
        if report:
            return self._measured(report)
        if is_export:
            self._check_has_outputs()
            self._check_counts(self._own_cells(exactly=True))
            self._refuse_for_failure(self._cells)
            self._refuse("has a last cell that was not run, or lost its output", _AGAIN)
        if not trust:
            cure = "export it, or add --trust to state the hardware yourself"
            self._refuse("was not made by --export, so its hardware was not measured", cure)
        return self._stated()

    def unverified(self) -> Recording:
        """Take saved outputs as they are, to guard them from now on."""
        cells = self._own_cells(exactly=False)
        return self._recording("unverified", [cell.outputs for cell in cells])

    def _measured(self, report: Json) -> Recording:
        """Return the recording of an export that ran to its end, and so printed its report."""
        self._recordable.check_hardware(report["machine"])
        cells = self._own_cells(exactly=True)
        self._check_counts(cells)
        if report["is_rerun"]:
            self._refuse("was run twice in one session, so its cells ran out of order", _AGAIN)
        ran = [entry for entry in report["cells"] if self._code(entry["source"])]
        self._check_what_ran([self._code(entry["source"]) for entry in ran])
        if report["watch"] != ticket(self._recordable)["watch"]:
            self._refuse("was exported before a watched file changed", "export it again")
        outputs = [
            self._with_error(cell.outputs, entry["error"])
            for cell, entry in zip(cells, ran, strict=True)
        ]
        return dataclasses.replace(
            self._recording("measured", outputs, report["origin"]),
            used=self._used_files(report["receipt"]),
            machine=report["machine"],
            date=report["date"],
            versions=report["versions"],
            seconds=round(sum(entry["seconds"] for entry in ran), 1),
        )

    def _check_what_ran(self, sources: list[str]) -> None:
        """Refuse the notebook unless its kernel ran just the segment's cells, in their order."""
        index = first_difference(sources, self._steps, self._language)
        if index is None:
            return
        keys = {self._key(source) for source in sources}
        wanted = {self._key(step.code) for step in self._steps}
        if keys == wanted:
            what = "ran its cells out of order"
        elif keys < wanted:
            what = "has cells that were not run"
        else:
            what = "ran code that differs from the source"
        detail = code_diff(sources, self._steps, self._language, "ran")
        self._refuse(what, _AGAIN, index, detail)

    def _with_error(self, outputs: list[Json], error: Json | None) -> list[Json]:
        """Put the cell's error in the place where the export caught it."""
        restored = []
        for output in outputs:
            if error and _is_caught(output):
                output = self._masker.mask(error)
            restored.append(output)
        return restored

    def _check_has_outputs(self) -> None:
        """Refuse an export with no outputs at all. Its last cell always prints when it runs."""
        cells = [cell for cell in self._notebook.cells if cell.kind == "code"]
        if any(cell.outputs for cell in cells):
            return
        cure = f'{_AGAIN} with its outputs (on Colab, turn off "Omit code cell output")'
        if any(cell.execution_count for cell in cells):
            self._refuse("was saved without outputs", cure)
        self._refuse("was not run, or was saved without outputs", cure)

    def _used_files(self, receipt: Json) -> dict[str, str]:
        """Return the hashes of the files that the run used. Raises unless they are ours."""
        self._recordable.check_library_was_this(receipt["used"], receipt["imported from"])
        self._recordable.check_files_were_these(receipt["watched"], receipt["used"])
        return without_build_products(self._recordable.project, receipt["used"])

    def _stated(self) -> Recording:
        """Return the recording of a notebook whose hardware only the user vouches for."""
        cells = self._own_cells(exactly=False)
        self._check_counts(cells)
        if not any(cell.outputs or cell.execution_count for cell in cells):
            self._refuse("was not run, or was saved without outputs", _AGAIN)
        needed = self._recordable.segment.hardware.platform
        chosen = str(self._notebook.metadata.get("accelerator", "")).lower()
        if chosen in ("gpu", "tpu") and needed not in ("cpu", chosen):
            runtime = f"a {chosen.upper()} runtime, by the file's own metadata"
            self._recordable.check_hardware(runtime)
        return self._recording("stated", [cell.outputs for cell in cells])

    def _recording(
        self, evidence: Evidence, outputs: list[list[Json]], origin: Origin | None = None
    ) -> Recording:
        """Make a recording of the outputs, scrubbed. Raises if a cell's error breaks the rules."""
        recordable = self._recordable
        scrubber = ForeignScrubber(recordable, origin)
        job = recordable.job("recording")
        outputs = [settle(scrubber.outputs(settle(shown))) for shown in outputs]
        for step, shown in zip(self._steps, outputs, strict=True):
            problem = judge(job, step, shown)
            if problem:
                cause = f"in {self._notebook.name}, {problem.cause}"
                raise ProjectError(dataclasses.replace(problem, cause=cause))
        widgets = widget_state(self._notebook.metadata)
        return dataclasses.replace(
            recordable.draft(evidence, outputs), widgets=scrubber.value(widgets)
        )

    def _key(self, code: str) -> str:
        """Return a text that is equal for code that differs only in comments or layout."""
        return meaning(code, self._language)

    def _code(self, source: str, tags: list[str] | None = None) -> str:
        """Return the cell's code, or "" if it is none of the recorded code."""
        if source.startswith((START, FINISH)):
            return ""
        try:
            step = self._reader.read(0, source.removeprefix(MAY_RAISE), tags or [])
        except WrongMarker:
            return source
        if step.skip or self._key(step.code) in self._ignored:
            return ""
        return step.code

    def _own_cells(self, exactly: bool) -> list[Cell]:
        """Return the segment's cells. Unless `exactly`, other code may come before and after."""
        cells = self._cells
        if not exactly:
            start = self._best_start()
            cells = cells[start : start + len(self._steps)]
        sources = [cell.source for cell in cells]
        index = first_difference(sources, self._steps, self._language)
        if index is not None:
            detail = code_diff(sources, self._steps, self._language, self._notebook.name)
            cure = "export and run it again"
            self._refuse("holds code that differs from the source", cure, index, detail)
        return cells

    def _best_start(self) -> int:
        """Return the index of the cell from which the most cells agree with the segment's."""
        size = len(self._steps)
        sources = [cell.source for cell in self._cells]

        def cells_that_agree(start: int) -> int:
            index = first_difference(sources[start : start + size], self._steps, self._language)
            return size if index is None else index

        last_start = max(0, len(sources) - size)
        return max(range(last_start + 1), key=cells_that_agree)

    def _check_counts(self, cells: list[Cell]) -> None:
        """Refuse the notebook unless its execution counts show that the cells ran in order.

        A notebook with no counts at all passes, since some tools save none.
        """
        if not any(cell.execution_count for cell in self._notebook.cells):
            return
        for index, cell in enumerate(cells):
            if not cell.execution_count:
                self._refuse_for_failure(cells[:index])
                self._refuse("has this cell not run", _AGAIN, index)
        for index, (before, after) in enumerate(itertools.pairwise(cells), 1):
            if (after.execution_count or 0) <= (before.execution_count or 0):
                self._refuse("ran its cells out of order", _AGAIN, index)

    def _refuse_for_failed_import(self) -> None:
        """Refuse a notebook in which an import failed.

        This is checked first, since a missing library also makes the hardware look wrong.
        """
        for index, cell in enumerate(self._cells):
            error = first_error(cell.outputs)
            if error and error["ename"] in IMPORT_ERRORS:
                cause = f"stopped at an unexpected error, {error['ename']}"
                needs = self._recordable.segment.needs
                cure = (
                    f'install what is missing with "setup" in [hardware.{needs}], and export again'
                )
                self._refuse(cause, cure, index, traceback_text(error))

    def _refuse_for_failure(self, cells: list[Cell]) -> None:
        for index, cell in enumerate(cells):
            error = first_error(cell.outputs)
            if error:
                cause = f"stopped at an unexpected error, {error['ename']}"
                self._refuse(cause, f"fix that, then {_AGAIN}", index, traceback_text(error))

    def _refuse(self, what: str, cure: str, index: int = 0, detail: str = "") -> NoReturn:
        number = self._steps[min(index, len(self._steps) - 1)].number
        self._recordable.refuse(f"{self._notebook.name} {what}", cure, number, detail)


def _is_caught(output: Json) -> bool:
    return bool(output.get("data", {}).get("text/plain") == CAUGHT_TEXT)
