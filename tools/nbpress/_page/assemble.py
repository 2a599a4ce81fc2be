"""Make a notebook's page: its cells, their outputs, and notes on where those came from."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbpress._agent.masking import Masker
from nbpress._base.files import Json, digest, encode, read_text
from nbpress._compare import Rules
from nbpress._notebook.model import Cell, to_json, widget_metadata, widget_state
from nbpress._notebook.outputs import settle
from nbpress._notebook.privacy import Scrubber, public_cell_metadata, public_metadata
from nbpress._notebook.removal import Removal, is_removed_text, widgets_shown, without_removed_text
from nbpress._page.provenance import Note, annotate
from nbpress._page.repository import pin, release
from nbpress._page.survey import Survey
from nbpress._page.verdict import Verdict, verdict_of
from nbpress._project.project import Project, Source
from nbpress._project.schema import ProvenancePlace
from nbpress._record.divergence import rules
from nbpress._record.freshness import outputs_by_cell
from nbpress._run.myst import EXPRESSION_KEY
from nbpress._run.plan import Plan


@dataclass
class Page:
    survey: Survey
    raw_cells: list[Cell]
    """Saved outputs are as the file has them. Show `cells` instead.

    Removed outputs are placeholders, and removed Markdown and raw cells are absent.
    """
    metadata: Json
    provenance: str = ""
    notes: dict[int, list[Note]] = field(default_factory=dict)
    """The notes above each cell, by its number."""
    provenance_place: ProvenancePlace = "top"
    marks: dict[int, str] = field(default_factory=dict)
    """The line below each recorded output, by its cell's number."""
    folds_code: bool = False
    evaluated: dict[int, list[Json]] = field(default_factory=dict)
    """The values of `{eval}` expressions, by the number of their Markdown cell."""
    rules: Rules = field(default_factory=Rules)
    comparison: dict[int, Json] = field(default_factory=dict)
    """What `nbpress diff` needs to know of a cell besides its outputs, by its number."""
    removals: dict[int, Removal] = field(default_factory=dict)
    """Which outputs the download leaves out, by their cell's number."""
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
    def verdict(self) -> Verdict:
        return verdict_of(self.survey)

    @functools.cached_property
    def cells(self) -> list[Cell]:
        """Cleaning a long output is slow, so it waits until the page has to be rendered."""
        return [
            dataclasses.replace(cell, outputs=self.clean_outputs(cell.outputs))
            for cell in self.raw_cells
        ]

    @property
    def _date(self) -> str:
        return min((result.date[:10] for _, result in self.survey.results), default="")

    def download(self) -> Json:
        """Return the notebook that the page offers. It says where its outputs come from too."""
        has_origin = self.survey.freshness or self.survey.runs
        cells = [_note_cell(self.provenance)] if has_origin else []
        for cell in self.cells:
            cells += [_note_cell(note.text) for note in self.notes.get(cell.number, [])]
            metadata = public_cell_metadata(cell.metadata)
            facts = {"cell": cell.number, **self.comparison.get(cell.number, {})}
            outputs = self.removals.get(cell.number, Removal()).remaining(cell.outputs)
            if cell.kind == "code":
                metadata["nbpress"] = facts
            elif values := self.evaluated.get(cell.number):
                metadata["nbpress"] = facts | {"evaluated": values}
            cells.append(dataclasses.replace(cell, metadata=metadata, outputs=outputs))
        metadata = {key: value for key, value in self.metadata.items() if key != "jupytext"}
        name = metadata.get("kernelspec", {}).get("name", "python3")
        metadata["kernelspec"] = {"name": name, "display_name": name} | metadata.get(
            "kernelspec", {}
        )
        metadata["nbpress"] = {}
        if self.rules.tolerance is not None:
            metadata["nbpress"]["tolerance"] = self.rules.tolerance
        if self.rules.varies:
            metadata["nbpress"]["varies"] = list(self.rules.varies)
        if self.survey.results:
            metadata["nbpress"]["date"] = self._date
        if self.survey.is_not_run:
            metadata["nbpress"]["not_run"] = True
        return to_json(cells, metadata)

    def fingerprint(self) -> str:
        """Hash all that the page and its download are made from, without cleaning any output."""
        parts = {part.name: getattr(self, part.name) for part in dataclasses.fields(self)}
        parts["survey"] = [self.source.name, self.language, self.survey.is_not_run, self._date]
        parts["clean_outputs"] = self.clean_outputs is list
        return digest(json.dumps(parts, default=_as_json))


def public_copy(page: Page, file: Path, download: bytes) -> bytes | None:
    """Return what a site may hold in place of one of a notebook's files. None if it needs no other.

    A text file loses its removed text. Any other file gives way to the page's `download`.
    """
    cells = page.plan.notebook.cells
    has_removed_text = any(map(is_removed_text, cells))
    has_removed_outputs = any(
        page.removals.get(cell.number, Removal()).remaining(cell.outputs) != cell.outputs
        for cell in cells
    )
    if file.suffix == ".ipynb":
        has_secret = Masker.of(page.plan.notebook.code).holds(read_text(file, file.name))
        return download if has_removed_text or has_removed_outputs or has_secret else None
    if has_removed_outputs and file == page.source.path:  # A custom format can hold outputs.
        return download
    if not has_removed_text:
        return None
    text = without_removed_text(read_text(file, file.name), page.source.read().cells)
    return download if text is None else encode(text)


def cell_anchor(number: int) -> str:
    """Return the HTML id of a code cell on its page."""
    return f"nbpress-cell-{number}"


def _as_json(value: Any) -> Any:
    return vars(value) if dataclasses.is_dataclass(value) else str(value)


def _note_cell(text: str) -> Cell:
    escaped = re.sub(r"([\\`*_\[\]<>$&~|#])", r"\\\1", " ".join(text.split()))
    return Cell("markdown", f"> {escaped}", id="nbpress-note")


def assemble(
    project: Project, surveys: list[Survey], with_removed: bool = False
) -> dict[str, Page]:
    """Return the page of each executed survey, by its docname.

    Pages `with_removed` keep the outputs that their cells remove. Compare them, never publish them.
    """
    version = release(project) if project.settings.pin else None
    return {found.source.docname: _page(found, project, version, with_removed) for found in surveys}


def _page(found: Survey, project: Project, version: str | None, with_removed: bool) -> Page:
    plan, runs = found.plan, found.runs
    assert plan, "a notebook that cannot be read has no page"
    notebook, settings = plan.notebook, project.settings
    metadata = public_metadata(notebook.metadata)
    metadata.pop("widgets", None)
    outputs = {
        s.number: o for job, result in runs for s, o in zip(job.steps, result.outputs, strict=True)
    }
    widgets = [result.widgets for _, result in runs]
    for freshness in found.freshness:
        outputs |= outputs_by_cell(freshness, notebook.language)
        widgets.append(freshness.recording.widgets if freshness.recording else None)
    scrubber = None
    if plan.policy.mode == "saved":
        scrubber = Scrubber(project.root, [step.code for step in plan.steps])
        outputs = {cell.number: cell.outputs for cell in notebook.cells}
        widgets.append(scrubber.value(widget_state(notebook.metadata)))
    removals = {step.number: step.removal for step in plan.steps}
    if with_removed:
        removals = {n: Removal(hides_stderr=each.hides_stderr) for n, each in removals.items()}
    outputs = {n: removals.get(n, Removal()).blanked(each) for n, each in outputs.items()}
    states = [
        each["state"]
        for each in widgets
        if isinstance(each, dict) and isinstance(each.get("state"), dict)
    ]
    state = {name: model for models in states for name, model in models.items()}
    if state and any(removal.is_whole for removal in removals.values()):
        state = widgets_shown(state, outputs.values())
    if state:
        metadata["widgets"] = widget_metadata(state)

    steps = {step.number: step for step in plan.steps}
    counts = itertools.count(1)
    cells = []
    for cell in notebook.cells:
        if cell.kind == "code" and (step := steps.get(cell.number)):
            code, count = step.code, cell.execution_count
            if version and settings.pin and step.markers.skip:
                code = pin(code, settings.pin, version)
            if plan.policy.mode != "saved":
                count = next(counts) if cell.number in outputs else None
            shown = outputs.get(cell.number, [])
            cell = dataclasses.replace(cell, source=code, outputs=shown, execution_count=count)
        if cell.source.strip() and not is_removed_text(cell):
            cells.append(cell)
    cell_rules = rules(plan, settings)
    annotations = annotate(plan, found, settings.provenance, outputs, cell_rules)
    return Page(
        found,
        cells,
        metadata,
        provenance=annotations.provenance,
        notes=annotations.notes,
        provenance_place=annotations.place,
        marks=annotations.marks,
        folds_code=settings.fold_code if plan.policy.fold_code is None else plan.policy.fold_code,
        evaluated={
            cell.number: [
                o for o in outputs[cell.number] if EXPRESSION_KEY in o.get("metadata", {})
            ]
            for cell in cells
            if cell.kind == "markdown" and outputs.get(cell.number)
        },
        rules=cell_rules,
        comparison=_for_comparison(plan, found, outputs, removals),
        removals={number: removal for number, removal in removals.items() if removal},
        clean_outputs=(lambda saved: scrubber.value(settle(saved))) if scrubber else list,
    )


def _for_comparison(
    plan: Plan, found: Survey, outputs: dict[int, list[Json]], removals: dict[int, Removal]
) -> dict[int, Json]:
    def public(number: int, run: list[Json] | None) -> list[Json] | None:
        return None if run is None else removals[number].remaining(run)

    facts: dict[int, Json] = collections.defaultdict(dict)
    for step in plan.steps:
        if step.markers.varies:
            facts[step.number]["varies"] = True
        if step.removal:
            facts[step.number]["removes"] = step.removal.words
    for freshness, audit in found.recordings:
        for step in freshness.segment.recorded if freshness.problem else ():
            facts[step.number]["unusable"] = freshness.state
        if not (recording := freshness.recording):
            continue
        for step in freshness.segment.recorded:
            facts[step.number]["recorded"] = recording.date
        for step, baseline in audit.baselines.items():
            # Written out, a picture could be in the download three times.
            runs = [public(step.number, run) for run in (baseline.outputs, baseline.second)]
            shown = public(step.number, outputs.get(step.number))
            facts[step.number]["baseline"] = ["outputs" if run == shown else run for run in runs]
        for number in audit.unguarded if audit.changed_files else ():
            facts[number]["in_doubt"] = True
        for number in audit.unsteady:
            facts[number]["unsteady"] = True
        for diverged in audit.diverged or ():
            then = diverged.baseline
            runs_by_name = {
                "old": public(diverged.number, then.outputs),
                "twin": public(diverged.number, then.second),
                "new": public(diverged.number, diverged.rehearsals[0]),
            }
            facts[diverged.number]["diverged"] = runs_by_name
    return dict(facts)
