"""Whether the library has moved under a current recording, or under saved outputs.

Output from a TPU cannot be compared with output from a CPU. But a rehearsal can be compared with
the baseline, the rehearsal of the day of recording: what moved one has very likely moved the other.
Outputs that are saved in the notebook are their own baseline, unless the rehearsal is shrunk.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from nbpress._base.errors import Problem, first_few
from nbpress._base.files import Json
from nbpress._compare import (
    Comparison,
    Difference,
    PictureDifference,
    Rules,
    Run,
    TextDifference,
    compare,
    with_widgets,
)
from nbpress._compare.excerpts import excerpt
from nbpress._compare.model import MOST_RUNS, Steadiness
from nbpress._notebook.model import widget_state
from nbpress._notebook.outputs import settle
from nbpress._notebook.privacy import Scrubber
from nbpress._project.project import Project
from nbpress._project.schema import Settings
from nbpress._record.freshness import (
    Freshness,
    changed_files,
    digests_now,
    how_to_record,
    paired_cells,
    version_drift,
)
from nbpress._record.model import Baseline, Recording, variable_digests
from nbpress._run.job import Job, JobKey, Result, make_job
from nbpress._run.plan import Plan, Segment, Step


@dataclass(frozen=True)
class DivergedCell:
    number: int
    differences: list[Difference]
    baseline: Baseline
    rehearsals: list[list[Json]]

    @property
    def in_words(self) -> str:
        """Return what follows "a CPU rehearsal"."""
        worst, found = self.differences[0], excerpt(self.differences[:1])
        if isinstance(worst, PictureDifference) and worst.old and worst.new:
            return "draws another picture now than it did then"
        return f"gave {found.old} then, and gives {found.new} now"


@dataclass
class Audit:
    """What is known of a recording beyond whether its code still matches, or of saved outputs."""

    is_rehearsed: bool = False
    """This build, or the cache, has a rehearsal of today's code and library."""
    baselines: dict[Step, Baseline] = field(default_factory=dict)
    diverged: list[DivergedCell] | None = None
    """None if that is not known."""
    not_compared: list[int] = field(default_factory=list)
    """Cells that are marked `varies`, or in which two rehearsals had nothing in common."""
    partly_compared: list[int] = field(default_factory=list)
    excused: int = 0
    """How many numbers and pictures differ from the baseline, but by too little to count."""
    unguarded: list[int] = field(default_factory=list)
    """Recorded cells that have no rehearsal, or no baseline to hold it against."""
    changed_files: list[str] = field(default_factory=list)
    """Project code and data that the recording used, if any cell is unguarded."""
    changed_variables: list[str] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    """If it has diverged: the files that it used and that differ now, and then the libraries."""
    next_rehearsal: int = 0
    """Which of `rehearsals` could show that a difference is chance, or a timing a result."""
    is_baseline_outdated: bool = False
    """It was made with other parameters or variables than the rehearsal has now."""

    @property
    def has_baseline(self) -> bool:
        return bool(self.baselines)

    @property
    def is_compared(self) -> bool:
        return self.diverged is not None and len(self.not_compared) < len(self.baselines)


def rehearsals(plan: Plan, segment: Segment, settings: Settings) -> list[Job]:
    """Return the rehearsal, and then the repeats that show what varies by itself."""
    job = make_job(plan, segment, "rehearsal", settings)
    return [job, *map(job.repeated, range(2, MOST_RUNS + 1))]


def rules(plan: Plan, settings: Settings) -> Rules:
    tolerance = settings.tolerance if plan.policy.tolerance is None else plan.policy.tolerance
    return Rules(tolerance, (*settings.varies, *plan.policy.varies))


def rehearsal_runs(jobs: Iterable[Job], results: Mapping[JobKey, Result]) -> dict[Step, list[Run]]:
    """Return what each cell gave in those of the jobs that have a result."""
    runs: dict[Step, list[Run]] = {}
    for job in jobs:
        if result := results.get(job.key):
            for step, outputs in zip(job.steps, result.outputs, strict=True):
                run = Run(with_widgets(outputs, result.widgets), result.date)
                runs.setdefault(step, []).append(run)
    return runs


def baseline_steadiness(baseline: Baseline, cell_rules: Rules) -> Steadiness:
    runs = _runs_of(baseline, "")
    return compare(runs, runs[:1], cell_rules).steadiness


def is_fatal(plan: Plan, settings: Settings) -> bool:
    return (plan.policy.diverged or settings.diverged) == "error"


def audit(
    plan: Plan, freshness: Freshness, project: Project, results: Mapping[JobKey, Result]
) -> Audit:
    """`results` holds the rehearsals that are known. Nothing is run."""
    segment, recording, settings = freshness.segment, freshness.recording, project.settings
    jobs = rehearsals(plan, segment, settings)
    found = Audit(is_rehearsed=jobs[0].key in results)
    if not recording or freshness.state != "current":
        return found
    if recording.env is not None:
        differing = recording.env.items() ^ variable_digests(plan.policy, segment.hardware).items()
        found.changed_variables = sorted({name for name, _ in differing})
    if (plan.policy.diverged or settings.diverged) == "ignore":
        return found
    baselines = _baselines(recording, freshness)
    if baselines and recording.shrinking != segment.shrinking:
        baselines, found.is_baseline_outdated = {}, True
    found.unguarded = [step.number for step in segment.recorded if step not in baselines]
    if found.unguarded:
        now = digests_now(project, recording.used)
        found.changed_files = changed_files(project, recording.used, now)
    if baselines:
        found.baselines = baselines
        runs = rehearsal_runs(jobs, results) if found.is_rehearsed else {}
        date = recording.accepted or recording.date
        _compare_cells(found, date, runs, rules(plan, settings), most_runs=2)
    if found.diverged:
        files = changed_files(project, recording.used, digests_now(project, recording.used))
        drift = sorted(version_drift(recording).items())
        found.causes = [*files, *(f"{name} {then} -> {now}" for name, (then, now) in drift)]
    return found


def audit_saved(
    plan: Plan, segment: Segment, project: Project, results: Mapping[JobKey, Result]
) -> Audit:
    """Like `audit`, for a segment that is only rehearsed."""
    settings, notebook = project.settings, plan.notebook
    jobs = rehearsals(plan, segment, settings)
    found = Audit(is_rehearsed=jobs[0].key in results)
    is_shrunk = any(each.shrinking for each in plan.segments)
    if plan.policy.mode != "saved" or is_shrunk or not found.is_rehearsed:
        return found
    is_lax = (plan.policy.diverged or settings.diverged) == "ignore"
    scrubber = Scrubber(project.root, [step.code for step in plan.steps])
    widgets = widget_state(notebook.metadata)
    cells = {cell.number: cell for cell in notebook.cells}
    for step in segment.rehearsal:
        cell = cells[step.number]
        if not cell.outputs and not cell.execution_count:  # The author never ran it.
            found.unguarded.append(step.number)
        elif step.markers.nbval_check or not is_lax:
            outputs = scrubber.value(with_widgets(settle(cell.outputs), widgets))
            found.baselines[step] = Baseline(outputs, None)
    if not widgets:  # Jupyter does not save them by default.
        known = (job.key for job in jobs if job.key in results)
        results = {key: dataclasses.replace(results[key], widgets=None) for key in known}
    if found.baselines:
        _compare_cells(found, "", rehearsal_runs(jobs, results), rules(plan, settings), MOST_RUNS)
    return found


def _baselines(recording: Recording, freshness: Freshness) -> dict[Step, Baseline]:
    baselines = {}
    for cell, step in paired_cells(recording, freshness.segment, freshness.is_edited):
        if step.is_recorded and step in freshness.segment.rehearsal:
            if cell.baseline:
                baselines[step] = cell.baseline
            elif recording.evidence == "stand-in" and cell.outputs is not None:
                baselines[step] = Baseline(cell.outputs, None)
    return baselines


def _runs_of(baseline: Baseline, date: str) -> list[Run]:
    return [Run(run, date) for run in (baseline.outputs, baseline.second) if run is not None]


def _compare_cells(
    found: Audit,
    date: str,
    rehearsed: dict[Step, list[Run]],
    cell_rules: Rules,
    most_runs: int,
) -> None:
    diverged = []
    for step, baseline in found.baselines.items():
        steadiness = baseline_steadiness(baseline, cell_rules)
        if step.markers.varies:
            found.not_compared.append(step.number)
            continue
        runs = rehearsed.get(step, [])
        now = _against_baseline(baseline, date, runs, cell_rules) if runs else Comparison()
        if steadiness == "not at all":
            # Even a picture that varies has a size and a colour.
            pictures = [each for each in now.differences if isinstance(each, PictureDifference)]
            if not pictures:
                found.not_compared.append(step.number)
                continue
            now.differences = [*pictures]
        found.excused += now.excused
        if now.wants_another_run and len(runs) < most_runs:
            found.next_rehearsal = len(runs)
        if now.steadiness == "not at all" and baseline.second is None:
            found.not_compared.append(step.number)
        elif steadiness != "steady" or now.steadiness != "steady":
            found.partly_compared.append(step.number)
        if now.differences:
            outputs = [run.outputs for run in runs]
            diverged.append(DivergedCell(step.number, now.differences, baseline, outputs))
    found.diverged = diverged if rehearsed else None


def _against_baseline(baseline: Baseline, date: str, runs: list[Run], rules: Rules) -> Comparison:
    """Saved outputs and 0.1.0's baselines do not show what repeats, so a guess stays untested."""
    then = _runs_of(baseline, date)
    if baseline.is_exact:
        return compare(then, runs, rules)
    found = compare(then, runs[:1], rules)
    # Such a baseline kept no second run for the sake of a log, and version 1 kept none at all.
    is_logged = (isinstance(d, TextDifference) and d.source == "stderr" for d in found.differences)
    is_in_doubt = bool(found.differences) and (baseline.second is None or all(is_logged))
    if is_in_doubt and len(runs) > 1:
        found = compare(then[:1], runs, rules)
        is_in_doubt = found.wants_another_run and bool(found.differences)
    return dataclasses.replace(found, wants_another_run=is_in_doubt)


def divergence_problems(
    plan: Plan, segment: Segment, found: Audit, project: Project
) -> list[Problem]:
    cure = _cure(plan, segment, project)
    causes = f" (changed since: {first_few(found.causes, 5)})" if found.causes else ""
    return [
        Problem(
            plan.source.name,
            f"the {segment.label} recording has diverged: a CPU rehearsal {cell.in_words}{causes}",
            cure,
            cell.number,
            excerpt(cell.differences).diff,
        )
        for cell in found.diverged or ()
    ]


def saved_problems(plan: Plan, found: Audit) -> list[Problem]:
    cause = "the saved output has diverged: a rehearsal gives another result"
    cure = f"if the new one is right, run {plan.command('run', '--save')}"
    return [
        Problem(plan.source.name, cause, cure, cell.number, excerpt(cell.differences).diff)
        for cell in found.diverged or ()
    ]


def changes_in_words(found: Audit) -> list[str]:
    """Say what changed that no rehearsal can judge."""
    changes = []
    if names := found.changed_files:
        changes.append(f"project code or data that it used has changed ({first_few(names)})")
    if names := found.changed_variables:
        changes.append(f'its environment variables ("env") have changed ({", ".join(names)})')
    return changes


def doubts(plan: Plan, segment: Segment, found: Audit, project: Project) -> list[Problem]:
    cure = _cure(plan, segment, project)
    number = (found.unguarded or [segment.recorded[0].number])[0]
    causes = [
        (f"since the {segment.label} recording was made, {c}", cure)
        for c in changes_in_words(found)
    ]
    if found.is_baseline_outdated:
        cause = 'its baseline was made with other "parameters" or "rehearse" variables'
        causes.append((cause, f"make a new one with {plan.command('record', '--accept')}"))
    return [Problem(plan.source.name, cause, cure, number) for cause, cure in causes]


def _cure(plan: Plan, segment: Segment, project: Project) -> str:
    accept = plan.command("record", "--accept")
    return f"{how_to_record(plan, segment, project)}; if the change is harmless, run {accept}"
