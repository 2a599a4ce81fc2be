"""Put outputs under their cells, and the lines that say where they came from above them."""

from __future__ import annotations

import dataclasses
import itertools
import re
from dataclasses import dataclass, field

from nbpress._base.files import Json
from nbpress._kernel.job import Job, Result
from nbpress._notebooks.model import WIDGET_STATE, Cell, to_json
from nbpress._notebooks.outputs import is_stderr, settle
from nbpress._notebooks.privacy import Scrubber, public_cell_metadata, public_metadata
from nbpress._plan import Plan
from nbpress._plan.myst import EXPRESSION_KEY
from nbpress._project import Project, Source
from nbpress._recordings.freshness import Verdict, outputs_by_cell
from nbpress._settings.schema import ProvenancePlace
from nbpress._site import provenance
from nbpress._site.pinning import pin

Runs = list[tuple[Job, Result]]
PAGES_INDEX = "nbpress-pages.json"
"""At the top of a site: a digest of each page's download, by docname."""


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False


@dataclass
class Assembled:
    source: Source
    language: str
    cells: list[Cell]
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


def assemble(
    plan: Plan, verdicts: list[Verdict], runs: Runs, project: Project, release: str | None = None
) -> Assembled:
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
    if plan.policy.mode == "saved":
        scrubber = Scrubber(project.root, [step.code for step in plan.steps])
        outputs = {cell.number: scrubber.value(settle(cell.outputs)) for cell in notebook.cells}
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
    page = Assembled(plan.source, notebook.language, cells, metadata, is_recorded=bool(verdicts))
    page.is_not_run = len(runs) < sum(bool(segment.live) for segment in plan.segments)
    page.tolerance = plan.policy.tolerance or settings.tolerance
    page.comparison = {step.number: {"varies": True} for step in plan.steps if step.markers.varies}
    page.evaluated = {
        cell.number: [o for o in outputs[cell.number] if EXPRESSION_KEY in o.get("metadata", {})]
        for cell in cells
        if cell.kind == "markdown" and outputs.get(cell.number)
    }
    _annotate(page, plan, verdicts, [result for _, result in runs], outputs)
    page.provenance_place = settings.provenance
    return page


def _annotate(
    page: Assembled,
    plan: Plan,
    verdicts: list[Verdict],
    results: list[Result],
    outputs: dict[int, list[Json]],
) -> None:
    if page.is_not_run:
        page.provenance = "This notebook was not run for this build, so outputs are missing."
        _mark_parts(page, plan, verdicts, [])
    elif not results and len(verdicts) == 1:
        page.provenance = provenance.of_recording(plan, verdicts[0])
    elif verdicts:
        page.provenance = (
            provenance.of_runs(results, "Except where marked as recorded, outputs")
            if results
            else "Outputs were recorded in several parts, each marked where it begins."
        )
        _mark_parts(page, plan, verdicts, results)
    else:
        page.provenance = (
            provenance.of_runs(results) if results else provenance.without_execution(plan)
        )
    for verdict in (verdict for verdict in verdicts if verdict.problem):
        missing = provenance.MISSING_NOTICE.format(state=verdict.state)
        for step in verdict.segment.recorded:
            text = provenance.STALE_NOTICE if step.number in outputs else missing
            page.notes.setdefault(step.number, []).append(Note(text, is_warning=True))


def _mark_parts(
    page: Assembled, plan: Plan, verdicts: list[Verdict], results: list[Result]
) -> None:
    origin = {step.number: index for index, v in enumerate(verdicts) for step in v.segment.recorded}
    numbers = [step.number for segment in plan.segments for step in segment.steps]
    for position, (index, group) in enumerate(itertools.groupby(numbers, origin.get)):
        first, *rest = group
        if index is not None:
            scope = "From here on, outputs" if rest else "The outputs of the next cell"
            page.notes[first] = [Note(provenance.of_recording(plan, verdicts[index], scope))]
        elif position and results:
            page.notes[first] = [Note(provenance.of_runs(results, "From here on, outputs again"))]
