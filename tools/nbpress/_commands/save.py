"""`nbpress run --save`: write a rehearsal's outputs into the notebook, where they really differ."""

from __future__ import annotations

import copy
import json
import shlex

from nbpress._base.errors import Problem, ProjectError, UsageError, counted, first_few
from nbpress._base.files import FileChange, Json, TextFile, write_changes
from nbpress._commands.sync.backups import Backups
from nbpress._compare import Rules, Run, compare, repeats_exactly
from nbpress._notebook.file import NotebookFile
from nbpress._notebook.write_ipynb import replace_outputs
from nbpress._page.outputs import described_as
from nbpress._page.survey import Survey
from nbpress._project.project import Project
from nbpress._project.source import Source
from nbpress._record.divergence import NEVER_RUN, DivergedCell, rules


def read_saved(sources: list[Source], project: Project) -> dict[str, NotebookFile]:
    """Read the files before anything runs, so that an edit made meanwhile is noticed."""
    saved = [source for source in sources if source.policy.mode == "saved"]
    if not saved:
        cause = '--save is for the mode "saved", and no notebook that you named has it'
        raise UsageError(Problem(project.settings_file, cause, "see `nbpress status`"))
    for source in saved:
        if source.path.suffix != ".ipynb":
            cure = "pair it with an .ipynb, by `jupytext --set-formats`"
            raise UsageError(Problem(source.name, "a text notebook cannot hold outputs", cure))
    return {s.name: NotebookFile.parse(TextFile.read(s.path, s.name), "ipynb") for s in saved}


def check_needs_only_a_cpu(found: Survey) -> None:
    if not found.plan:
        return
    for segment in found.plan.segments:
        if segment.hardware.platform != "cpu":
            cause = f'it needs "{segment.needs}", and --save would publish the outputs of a CPU'
            cure = 'give it mode = "recorded", and use `nbpress record`'
            raise UsageError(Problem(found.source.name, cause, cure))


def save(found: Survey, before: NotebookFile, project: Project) -> str:
    """Return the lines that say what was done."""
    assert found.plan
    name, cell_rules = found.source.name, rules(found.plan, project.settings)
    if found.skips:
        raise ProjectError(Problem(name, "not saved", detail=str(found.skips[0])))
    diverged = {cell.number: cell for _, audit in found.rehearsed for cell in audit.diverged or ()}
    reasons = {n: why for _, audit in found.rehearsed for n, why in audit.not_compared.items()}
    cells = {cell.number: cell for cell in before.notebook.cells if cell.kind == "code"}
    masked = {cell.number: cell.outputs for cell in found.plan.notebook.cells}
    new: dict[int, list[Json]] = {}
    widgets: dict[str, Json] = {}
    left: list[str] = []
    for job, result in found.results:
        for step, outputs in zip(job.steps, result.outputs, strict=True):
            saved = cells.get(step.number)
            if saved and saved.outputs != masked.get(step.number):  # The file holds a secret.
                new[step.number] = _with_alternative_texts(saved.outputs, outputs)
            elif cell := diverged.get(step.number):
                old = cells[step.number].outputs
                merged = _merged(old, outputs, cell, cell_rules)
                new[step.number] = _with_alternative_texts(old, merged)
            elif reasons.get(step.number) == NEVER_RUN and step.number in cells:
                new[step.number] = outputs
            elif step.number in cells and not repeats_exactly(cells[step.number].outputs, outputs):
                left.append(str(step.number))
        # If a new output names one of the run's widgets, save the state of them all.
        states = (result.widgets or {}).get("state", {})
        new_as_text = json.dumps(new)
        if any(model_id in new_as_text for model_id in states):
            widgets |= states
    remark = ""
    if left:
        remark = (
            "\n  left as it was, since only what is not compared differs: "
            f"cell {first_few(left, 10)}; clear a cell's output to have it written anew"
        )
    if not new:
        return f"unchanged: {name}{remark}"
    after = replace_outputs(before, new, widgets)
    backup = Backups(found.source.pair, project.cache_folder).save([before.file])
    write_changes([FileChange(before.file, after.file)])
    undo = shlex.join(["nbpress", "sync", "--undo", backup, name])
    written = f"wrote {name}: new outputs in {counted(len(new), 'cell')}"
    return f"{written}; `{undo}` takes that back{remark}"


def _with_alternative_texts(old: list[Json], new: list[Json]) -> list[Json]:
    """The author's description of a picture passes to the picture that takes its place."""
    new = copy.deepcopy(new)
    pictures = (
        [each for each in outputs if any(m.startswith("image/") for m in each.get("data", ()))]
        for outputs in (old, new)
    )
    for before, after in zip(*pictures, strict=False):
        text = next(filter(None, (described_as(before, mime) for mime in before["data"])), None)
        if text and not any(described_as(after, mime) for mime in after["data"]):
            after["metadata"] = after.get("metadata", {}) | {"alt": text}
    return new


def _merged(old: list[Json], new: list[Json], cell: DivergedCell, rules: Rules) -> list[Json]:
    """Keep each output that says the same, such as the plot beside a changed number."""
    runs = [cell.baseline.outputs, *cell.rehearsals]
    if any(len(run) != len(old) for run in (new, *runs)):
        return new
    merged = []
    for index, (kept, fresh) in enumerate(zip(old, new, strict=True)):
        saved, *again = (Run([run[index]]) for run in runs)
        merged.append(fresh if compare([saved], again, rules).differences else kept)
    return new if merged == old else merged
