"""Put outputs under their cells, and the lines that say where they came from above them."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from nbpress._base.files import Json
from nbpress._notebook.model import WIDGET_STATE, Cell, to_json
from nbpress._notebook.outputs import is_stderr, settle
from nbpress._notebook.privacy import Scrubber, public_cell_metadata, public_metadata
from nbpress._page.annotate import Note, annotate, is_not_run
from nbpress._page.pinning import pin
from nbpress._page.review import Review
from nbpress._project.project import Project, Source
from nbpress._project.schema import ProvenancePlace
from nbpress._record.divergence import tolerance
from nbpress._record.freshness import outputs_by_cell
from nbpress._run.myst import EXPRESSION_KEY
from nbpress._run.plan import Plan

PAGES_INDEX = "nbpress-pages.json"
"""At the top of a site: a digest of each page's download, by docname."""


@dataclass
class Assembled:
    source: Source
    language: str
    raw_cells: list[Cell]
    """Saved outputs are as the file has them. Show `cells` instead."""
    metadata: Json
    provenance: str = ""
    notes: dict[int, list[Note]] = field(default_factory=dict)
    """To stand above the cell of that number."""
    is_recorded: bool = False
    provenance_place: ProvenancePlace = "top"
    evaluated: dict[int, list[Json]] = field(default_factory=dict)
    """The values of `{eval}` expressions, by the number of their Markdown cell."""
    is_not_run: bool = False
    """It has code to run, and execution was switched off."""
    tolerance: float = 0
    comparison: dict[int, Json] = field(default_factory=dict)
    """What `nbpress diff` needs to know of a cell besides its outputs, by its number."""
    clean_outputs: Callable[[list[Json]], list[Json]] = list

    @functools.cached_property
    def cells(self) -> list[Cell]:
        """Cleaning a long output is slow, so it waits until the page has to be rendered."""
        return [
            dataclasses.replace(cell, outputs=self.clean_outputs(cell.outputs))
            for cell in self.raw_cells
        ]

    def download(self) -> Json:
        """Return the notebook for readers, who need to know of recorded outputs there too."""
        cells = [_note_cell(self.provenance)] if self.is_recorded else []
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
        if self.is_not_run:
            metadata["nbpress"]["not_run"] = True
        return to_json(cells, metadata)


def _note_cell(text: str) -> Cell:
    escaped = re.sub(r"([\\`*_\[\]<>$&~|#])", r"\\\1", " ".join(text.split()))
    return Cell("markdown", f"> {escaped}", id="nbpress-note")


def assemble(reviewed: Review, project: Project, release: str | None = None) -> Assembled:
    plan, verdicts, runs = reviewed.survey.plan, reviewed.survey.verdicts, reviewed.runs
    assert plan, "an unreadable notebook has failed the build"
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
        found["state"]
        for found in widgets
        if isinstance(found, dict) and isinstance(found.get("state"), dict)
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
            if release and settings.pin and step.markers.skip:
                code = pin(code, settings.pin, release)
            if plan.policy.mode != "saved":
                count = next(counts) if cell.number in outputs else None
            shown = [o for o in outputs.get(cell.number, []) if not (hides_stderr and is_stderr(o))]
            cell = dataclasses.replace(cell, source=code, outputs=shown, execution_count=count)
        if cell.source.strip():
            cells.append(cell)
    annotations = annotate(plan, reviewed, settings.provenance, outputs)
    return Assembled(
        plan.source,
        notebook.language,
        cells,
        metadata,
        provenance=annotations.provenance,
        notes=annotations.notes,
        is_recorded=bool(verdicts),
        provenance_place=annotations.place,
        evaluated={
            cell.number: [
                o for o in outputs[cell.number] if EXPRESSION_KEY in o.get("metadata", {})
            ]
            for cell in cells
            if cell.kind == "markdown" and outputs.get(cell.number)
        },
        is_not_run=is_not_run(plan, reviewed),
        tolerance=tolerance(plan, settings),
        comparison=_for_comparison(plan, reviewed),
        clean_outputs=(lambda saved: scrubber.value(settle(saved))) if scrubber else list,
    )


def _for_comparison(plan: Plan, reviewed: Review) -> dict[int, Json]:
    facts: dict[int, Json] = {s.number: {"varies": True} for s in plan.steps if s.markers.varies}
    for _, audit in reviewed.recordings:
        for number in audit.unguarded if audit.changed_files else ():
            facts.setdefault(number, {})["in_doubt"] = True
        for cell in audit.diverged or ():
            runs = {"old": cell.baseline.outputs, "new": cell.rehearsal}
            if cell.baseline.second is not None:  # If equal, it proves a number to be no timing.
                runs["twin"] = cell.baseline.second
            facts[cell.number] = {"diverged": runs}
    return facts
