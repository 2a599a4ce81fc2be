"""Make a notebook's page: its cells, their outputs, and notes on where those came from."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from nbpress._agent.masking import Masker
from nbpress._base.files import Json, encode, read_text
from nbpress._compare import Run
from nbpress._notebook.model import Cell, widget_metadata, widget_state
from nbpress._notebook.outputs import settle
from nbpress._notebook.privacy import Scrubber, public_metadata
from nbpress._notebook.removal import Removal, is_removed_text, widgets_shown, without_removed_text
from nbpress._page.page import Page
from nbpress._page.page_outputs import PageCell, PageOutputs
from nbpress._page.provenance import annotate
from nbpress._page.repository import pin, release
from nbpress._page.survey import Survey
from nbpress._project.project import Project
from nbpress._record.divergence import INSTALLS, rules
from nbpress._record.freshness import outputs_by_cell
from nbpress._run.myst import EXPRESSION_KEY
from nbpress._run.plan import Plan


def public_copy(page: Page, file: Path, download: bytes) -> bytes | None:
    """Return what a site holds in place of a notebook's file, or None if the file will do.

    A text file loses its removed text. Any other file gives way to the page's `download`.
    """
    cells = page.plan.notebook.cells
    has_removed_text = any(map(is_removed_text, cells))
    removals = {step.number: step.removal for step in page.plan.steps}
    has_removed_outputs = any(
        removals.get(cell.number, Removal()).remaining(cell.outputs) != cell.outputs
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


def assemble(
    project: Project, surveys: list[Survey], for_comparison: bool = False
) -> dict[str, Page]:
    """Return the page of each executed survey, by its docname.

    Pages `for_comparison` also hold removed outputs and every rehearsal. Never publish them.
    """
    version = release(project) if project.settings.pin else None
    return {found.source.docname: _page(found, version, for_comparison) for found in surveys}


def _page(found: Survey, version: str | None, for_comparison: bool) -> Page:
    """Make one notebook's page. `version` is the release that install cells are pinned to."""
    plan, settings = found.plan, found.project.settings
    assert plan, "a notebook that cannot be read has no page"

    removals = {}
    for step in plan.steps:
        if for_comparison:
            removals[step.number] = Removal(hides_stderr=step.removal.hides_stderr)
        else:
            removals[step.number] = step.removal
    shown = {}
    for number, of_cell in _outputs_by_cell(found, plan).items():
        shown[number] = removals.get(number, Removal()).blanked(of_cell)

    metadata = public_metadata(plan.notebook.metadata)
    metadata.pop("widgets", None)
    models = _widget_models(found, plan)
    if models and any(removal.is_whole for removal in removals.values()):
        models = widgets_shown(models, shown.values())  # Not those of removed outputs.
    if models:
        metadata["widgets"] = widget_metadata(models)

    recordings = [each.recording for each in found.freshness if each.recording]
    outputs = PageOutputs(
        cells=[],
        metadata=metadata,
        language=plan.notebook.language,
        rules=rules(plan, settings),
        date=min((result.date[:10] for _, result in found.results), default=""),
        is_not_run=found.is_not_run,
        accepted=sorted({recording.accepted for recording in recordings if recording.accepted}),
    )
    steps = {step.number: step for step in plan.steps}
    live: set[int] = set()
    for job, _ in found.runs:
        live.update(step.number for step in job.steps)
    clean = _cleaner(found, plan)
    for cell in _cells(plan, shown, settings.pin, version):
        entry = PageCell(cell, cell.number, outputs.date, widget_state(metadata), clean)
        if cell.number in steps:
            step = steps[cell.number]
            entry.is_live = cell.number in live
            entry.varies = step.varies
            entry.removal = removals[cell.number]
            entry.removes = step.removal.words
        if cell.kind == "markdown":
            values = shown.get(cell.number, [])
            entry.evaluated = [
                each for each in values if EXPRESSION_KEY in each.get("metadata", {})
            ]
        outputs.cells.append(entry)
    _add_audits(outputs, found, for_comparison)

    folds_code = settings.fold_code if plan.policy.fold_code is None else plan.policy.fold_code
    page = Page(found, outputs, provenance_place=settings.provenance, folds_code=folds_code)
    annotate(page, with_outputs=shown)
    return page


def _outputs_by_cell(found: Survey, plan: Plan) -> dict[int, list[Json]]:
    """Return the saved, run or recorded outputs of each cell, by its number."""
    if plan.policy.mode == "saved":
        return {cell.number: cell.outputs for cell in plan.notebook.cells}
    outputs = {}
    for job, result in found.runs:
        for step, shown in zip(job.steps, result.outputs, strict=True):
            outputs[step.number] = shown
    for freshness in found.freshness:
        outputs |= outputs_by_cell(freshness, plan.notebook.language)
    return outputs


def _widget_models(found: Survey, plan: Plan) -> Json:
    """Return the state of every widget in the runs, the recordings and the saved outputs."""
    states = [result.widgets for _, result in found.runs]
    states += [each.recording.widgets for each in found.freshness if each.recording]
    if plan.policy.mode == "saved":
        states.append(_scrubber(found, plan).value(widget_state(plan.notebook.metadata)))
    models: Json = {}
    for state in states:
        if isinstance(state, dict) and isinstance(state.get("state"), dict):
            models |= state["state"]
    return models


def _scrubber(found: Survey, plan: Plan) -> Scrubber:
    return Scrubber(found.project.root, [step.code for step in plan.steps])


def _cleaner(found: Survey, plan: Plan) -> Callable[[list[Json]], list[Json]]:
    """Return the function that tidies saved outputs. Those of runs and recordings are tidy."""
    if plan.policy.mode != "saved":
        return list
    scrubber = _scrubber(found, plan)
    return lambda saved: scrubber.value(settle(saved))


def _cells(
    plan: Plan, shown: dict[int, list[Json]], pinned: tuple[str, ...], version: str | None
) -> Iterator[Cell]:
    """Yield the cells that the page has: with these outputs, without markers, and counted anew."""
    steps = {step.number: step for step in plan.steps}
    counts = itertools.count(1)
    for cell in plan.notebook.cells:
        step = steps.get(cell.number)
        if step and cell.kind == "code":
            code, count = step.code, cell.execution_count
            if version and step.skip:
                code = pin(code, pinned, version)
            if plan.policy.mode != "saved":
                count = next(counts) if cell.number in shown else None
            outputs = shown.get(cell.number, [])
            cell = dataclasses.replace(cell, source=code, outputs=outputs, execution_count=count)
        if cell.source.strip() and not is_removed_text(cell):
            yield cell


def _add_audits(outputs: PageOutputs, found: Survey, for_comparison: bool) -> None:
    """Enter what the recordings and rehearsals tell of each cell."""
    cells = {cell.number: cell for cell in outputs.code_cells}
    for freshness, audit in found.recordings:
        for step in freshness.segment.recorded:
            cell = cells.get(step.number)
            if cell:
                cell.recorded = freshness.recording.date if freshness.recording else ""
                cell.unusable = freshness.state if freshness.problem else ""
                cell.is_in_doubt = bool(audit.changed_files) and step.number in audit.unguarded
                cell.is_unsteady = step.number in audit.unsteady

    for segment, audit in found.audits:
        diverged = {each.number: each for each in audit.diverged or ()}
        for step in segment.rehearsal:
            cell = cells.get(step.number)
            # A published page holds no rehearsal of saved outputs.
            if not cell or not step.is_recorded or not (cell.recorded or for_comparison):
                continue
            baseline = audit.baselines.get(step)
            if baseline:
                runs = [run for run in (baseline.outputs, baseline.second) if run is not None]
                cell.baseline = [Run(cell.removal.remaining(run), cell.recorded) for run in runs]
            cell.has_diverged = step.number in diverged
            cell.has_installer_text = audit.partly_compared.get(step.number) == INSTALLS
            if for_comparison:
                cell.shrinking = segment.shrinking
            elif cell.has_diverged:
                rehearsal = cell.removal.remaining(diverged[step.number].rehearsals[0])
                cell.rehearsals = [Run(rehearsal, outputs.date)]

    if for_comparison:
        for job, result in found.results:
            if job.purpose == "rehearsal":
                outputs.add_run(job, result)
