"""Make a notebook's page: its cells, their outputs, and notes on where those came from."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from nbpress._base.files import Json, digest
from nbpress._notebook.model import WIDGET_STATE, Cell, to_json
from nbpress._notebook.outputs import is_stderr, settle
from nbpress._notebook.privacy import Scrubber, public_cell_metadata, public_metadata
from nbpress._page.provenance import Note, annotate
from nbpress._page.repository import pin, release
from nbpress._page.survey import Survey
from nbpress._project.project import Project, Source
from nbpress._project.schema import ProvenancePlace
from nbpress._record.divergence import tolerance
from nbpress._record.freshness import outputs_by_cell
from nbpress._run.myst import EXPRESSION_KEY
from nbpress._run.plan import Plan

PAGES_INDEX = "nbpress-pages.json"
"""At the top of a site: a digest of each page's download, by docname."""


@dataclass
class Page:
    survey: Survey
    raw_cells: list[Cell]
    """Saved outputs are as the file has them. Show `cells` instead."""
    metadata: Json
    provenance: str = ""
    notes: dict[int, list[Note]] = field(default_factory=dict)
    """The notes above each cell, by its number."""
    provenance_place: ProvenancePlace = "top"
    evaluated: dict[int, list[Json]] = field(default_factory=dict)
    """The values of `{eval}` expressions, by the number of their Markdown cell."""
    tolerance: float = 0
    comparison: dict[int, Json] = field(default_factory=dict)
    """What `nbpress diff` needs to know of a cell besides its outputs, by its number."""
    clean_outputs: Callable[[list[Json]], list[Json]] = list

    @property
    def source(self) -> Source:
        return self.survey.source

    @property
    def plan(self) -> Plan:
        assert self.survey.plan, "a notebook that cannot be read has no page"
        return self.survey.plan

    @property
    def language(self) -> str:
        return self.plan.notebook.language

    @functools.cached_property
    def cells(self) -> list[Cell]:
        """Cleaning a long output is slow, so it waits until the page has to be rendered."""
        return [
            dataclasses.replace(cell, outputs=self.clean_outputs(cell.outputs))
            for cell in self.raw_cells
        ]

    def download(self) -> Json:
        """Return the notebook that the page offers. It says where its outputs come from too."""
        has_origin = self.survey.verdicts or self.survey.runs
        cells = [_note_cell(self.provenance)] if has_origin else []
        for cell in self.cells:
            cells += [_note_cell(note.text) for note in self.notes.get(cell.number, [])]
            metadata = public_cell_metadata(cell.metadata)
            if cell.kind == "code":
                metadata["nbpress"] = {"cell": cell.number, **self.comparison.get(cell.number, {})}
            cells.append(dataclasses.replace(cell, metadata=metadata))
        metadata = {key: value for key, value in self.metadata.items() if key != "jupytext"}
        name = metadata.get("kernelspec", {}).get("name", "python3")
        metadata["kernelspec"] = {"name": name, "display_name": name} | metadata.get(
            "kernelspec", {}
        )
        metadata["nbpress"] = {"tolerance": self.tolerance}
        if self.survey.is_not_run:
            metadata["nbpress"]["not_run"] = True
        return to_json(cells, metadata)

    def fingerprint(self) -> str:
        """Hash all that the page and its download are made from, without cleaning any output."""
        parts = {part.name: getattr(self, part.name) for part in dataclasses.fields(self)}
        parts["survey"] = [self.source.name, self.language, self.survey.is_not_run]
        parts["clean_outputs"] = self.clean_outputs is list
        return digest(json.dumps(parts, default=_as_json))


def cell_anchor(number: int) -> str:
    """Return the HTML id of a code cell on its page."""
    return f"nbpress-cell-{number}"


def _as_json(value: Any) -> Any:
    return vars(value) if dataclasses.is_dataclass(value) else str(value)


def _note_cell(text: str) -> Cell:
    escaped = re.sub(r"([\\`*_\[\]<>$&~|#])", r"\\\1", " ".join(text.split()))
    return Cell("markdown", f"> {escaped}", id="nbpress-note")


def assemble(project: Project, surveys: list[Survey]) -> dict[str, Page]:
    """Return the page of each executed survey, by its docname."""
    version = release(project) if project.settings.pin else None
    return {found.source.docname: _page(found, project, version) for found in surveys}


def _page(found: Survey, project: Project, version: str | None) -> Page:
    plan, verdicts, runs = found.plan, found.verdicts, found.runs
    assert plan, "a notebook that cannot be read has no page"
    notebook, settings = plan.notebook, project.settings
    metadata = public_metadata(notebook.metadata)
    saved_widgets = metadata.pop("widgets", {}).get(WIDGET_STATE)
    outputs = {
        s.number: o for job, result in runs for s, o in zip(job.steps, result.outputs, strict=True)
    }
    widgets = [result.widgets for _, result in runs]
    for verdict in verdicts:
        outputs |= outputs_by_cell(verdict, notebook.language)
        widgets.append(verdict.recording.widgets if verdict.recording else None)
    scrubber = None
    if plan.policy.mode == "saved":
        scrubber = Scrubber(project.root, [step.code for step in plan.steps])
        outputs = {cell.number: cell.outputs for cell in notebook.cells}
        widgets.append(scrubber.value(saved_widgets))
    states = [
        each["state"]
        for each in widgets
        if isinstance(each, dict) and isinstance(each.get("state"), dict)
    ]
    if state := {name: model for models in states for name, model in models.items()}:
        metadata["widgets"] = {
            WIDGET_STATE: {"state": state, "version_major": 2, "version_minor": 0}
        }

    steps = {step.number: step for step in plan.steps}
    hides_stderr = (plan.policy.stderr or settings.stderr) == "hide"
    counts = itertools.count(1)
    cells = []
    for cell in notebook.cells:
        if cell.kind == "code" and (step := steps.get(cell.number)):
            code, count = step.code, cell.execution_count
            if version and settings.pin and step.markers.skip:
                code = pin(code, settings.pin, version)
            if plan.policy.mode != "saved":
                count = next(counts) if cell.number in outputs else None
            shown = [o for o in outputs.get(cell.number, []) if not (hides_stderr and is_stderr(o))]
            cell = dataclasses.replace(cell, source=code, outputs=shown, execution_count=count)
        if cell.source.strip():
            cells.append(cell)
    annotations = annotate(plan, found, settings.provenance, outputs)
    return Page(
        found,
        cells,
        metadata,
        provenance=annotations.provenance,
        notes=annotations.notes,
        provenance_place=annotations.place,
        evaluated={
            cell.number: [
                o for o in outputs[cell.number] if EXPRESSION_KEY in o.get("metadata", {})
            ]
            for cell in cells
            if cell.kind == "markdown" and outputs.get(cell.number)
        },
        tolerance=tolerance(plan, settings),
        comparison=_for_comparison(plan, found),
        clean_outputs=(lambda saved: scrubber.value(settle(saved))) if scrubber else list,
    )


def _for_comparison(plan: Plan, found: Survey) -> dict[int, Json]:
    facts: dict[int, Json] = {s.number: {"varies": True} for s in plan.steps if s.markers.varies}
    for _, audit in found.recordings:
        for number in audit.unguarded if audit.changed_files else ():
            facts.setdefault(number, {})["in_doubt"] = True
        for cell in audit.diverged or ():
            runs = {"old": cell.baseline.outputs, "new": cell.rehearsal}
            if cell.baseline.second is not None:  # If equal, it proves a number to be no timing.
                runs["twin"] = cell.baseline.second
            facts[cell.number] = {"diverged": runs}
    return facts
