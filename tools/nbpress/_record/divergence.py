"""Whether the library under a current recording has moved.

Output from a TPU cannot be compared with output from a CPU. But a rehearsal can be compared with
the baseline, the rehearsal of the day of recording: what moved one has very likely moved the other.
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
from nbpress._compare.model import Steadiness
from nbpress._project.project import Project
from nbpress._project.schema import Settings
from nbpress._record.freshness import (
    Verdict,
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
    rehearsal: list[Json]

    @property
    def in_words(self) -> str:
        """Return what follows "a CPU rehearsal"."""
        worst, found = self.differences[0], excerpt(self.differences[:1])
        if isinstance(worst, PictureDifference) and worst.old and worst.new:
            return "draws another picture now than it did then"
        return f"gave {found.old} then, and gives {found.new} now"


@dataclass
class Audit:
    """What is known of a recording beyond whether its code still matches."""

    is_rehearsed: bool = False
    """This build, or the cache, has a rehearsal of today's code and library."""
    baselines: dict[Step, Baseline] = field(default_factory=dict)
    diverged: list[DivergedCell] | None = None
    """None if that is not known."""
    not_compared: list[int] = field(default_factory=list)
    """Cells that are marked `varies`, or in which two rehearsals had nothing in common."""
    partly_compared: list[int] = field(default_factory=list)
    unguarded: list[int] = field(default_factory=list)
    """Recorded cells that have no rehearsal, or no baseline to hold it against."""
    changed_files: list[str] = field(default_factory=list)
    """Project code and data that the recording used, if any cell is unguarded."""
    changed_variables: list[str] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    """If it has diverged: the files that it used and that differ now, and then the libraries."""
    wants_second_rehearsal: bool = False
    """A difference may be chance, or what looks like a timing may be a result."""

    @property
    def has_baseline(self) -> bool:
        return bool(self.baselines)


def rehearsals(plan: Plan, segment: Segment, settings: Settings) -> tuple[Job, Job]:
    """Return the rehearsal, and a second one that shows what varies by itself."""
    job = make_job(plan, segment, "rehearsal", settings)
    return job, dataclasses.replace(job, part=f"{job.part}, second")


def tolerance(plan: Plan, settings: Settings) -> float:
    return settings.tolerance if plan.policy.tolerance is None else plan.policy.tolerance


def rules(plan: Plan, settings: Settings) -> Rules:
    return Rules(tolerance(plan, settings), (*settings.varies, *plan.policy.varies))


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
    plan: Plan, verdict: Verdict, project: Project, results: Mapping[JobKey, Result]
) -> Audit:
    """`results` holds the rehearsals that are known. Nothing is run."""
    segment, recording, settings = verdict.segment, verdict.recording, project.settings
    jobs = rehearsals(plan, segment, settings)
    found = Audit(is_rehearsed=jobs[0].key in results)
    if not recording or verdict.state != "current":
        return found
    if recording.env is not None:
        differing = recording.env.items() ^ variable_digests(plan.policy, segment.hardware).items()
        found.changed_variables = sorted({name for name, _ in differing})
    if (plan.policy.diverged or settings.diverged) == "ignore":
        return found
    baselines = _baselines(recording, verdict)
    found.unguarded = [step.number for step in segment.recorded if step not in baselines]
    if found.unguarded:
        now = digests_now(project, recording.used)
        found.changed_files = changed_files(project, recording.used, now)
    if baselines:
        found.baselines = baselines
        runs = rehearsal_runs(jobs, results) if found.is_rehearsed else {}
        date = recording.accepted or recording.date
        _compare_cells(found, baselines, date, runs, rules(plan, settings))
    if found.diverged:
        files = changed_files(project, recording.used, digests_now(project, recording.used))
        drift = sorted(version_drift(recording).items())
        found.causes = [*files, *(f"{name} {then} -> {now}" for name, (then, now) in drift)]
    return found


def _baselines(recording: Recording, verdict: Verdict) -> dict[Step, Baseline]:
    baselines = {}
    for cell, step in paired_cells(recording, verdict.segment, verdict.is_edited):
        if step.is_recorded and step in verdict.segment.rehearsal:
            if cell.baseline:
                baselines[step] = cell.baseline
            elif recording.evidence == "stand-in" and cell.outputs is not None:
                baselines[step] = Baseline(cell.outputs, None)
    return baselines


def _runs_of(baseline: Baseline, date: str) -> list[Run]:
    return [Run(run, date) for run in (baseline.outputs, baseline.second) if run is not None]


def _compare_cells(
    found: Audit,
    baselines: dict[Step, Baseline],
    date: str,
    rehearsed: dict[Step, list[Run]],
    cell_rules: Rules,
) -> None:
    diverged = []
    for step, baseline in baselines.items():
        steadiness = baseline_steadiness(baseline, cell_rules)
        if step.markers.varies or steadiness == "not at all":
            found.not_compared.append(step.number)
            continue
        runs = rehearsed.get(step, [])
        now = _against_baseline(baseline, date, runs, cell_rules) if runs else Comparison()
        found.wants_second_rehearsal |= now.wants_another_run and len(runs) == 1
        if steadiness == "partly" or now.steadiness != "steady":
            found.partly_compared.append(step.number)
        if now.differences:
            diverged.append(DivergedCell(step.number, now.differences, baseline, runs[0].outputs))
    found.diverged = diverged if rehearsed else None


def _against_baseline(baseline: Baseline, date: str, runs: list[Run], rules: Rules) -> Comparison:
    """A baseline of nbpress 0.1.0 may not show what repeats, so a guess is not put to the test."""
    then = _runs_of(baseline, date)
    if baseline.is_exact:
        return compare(then, runs, rules)
    found = compare(then, runs[:1], rules)
    # Such a baseline kept no second run for the sake of a log, and version 1 kept none at all.
    is_logged = (isinstance(d, TextDifference) and d.source == "stderr" for d in found.differences)
    is_in_doubt = bool(found.differences) and (baseline.second is None or all(is_logged))
    if is_in_doubt and len(runs) > 1:
        return compare(then[:1], runs, rules)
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
    return [
        Problem(
            plan.source.name, f"since the {segment.label} recording was made, {c}", cure, number
        )
        for c in changes_in_words(found)
    ]


def _cure(plan: Plan, segment: Segment, project: Project) -> str:
    accept = plan.command("record", "--accept")
    return f"{how_to_record(plan, segment, project)}; if the change is harmless, run {accept}"
