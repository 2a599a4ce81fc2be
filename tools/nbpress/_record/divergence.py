"""Whether the library under a current recording has moved.

Output from a TPU cannot be compared with output from a CPU. But a rehearsal can be compared with
the baseline, the rehearsal of the day of recording: what moved one has very likely moved the other.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field

from nbpress._base.errors import Problem, first_few
from nbpress._base.files import Json
from nbpress._compare import Difference, compare, steadiness
from nbpress._project.project import Project
from nbpress._project.schema import Settings
from nbpress._record.freshness import Verdict, how_to_record, paired_cells
from nbpress._record.model import Baseline, Recording, variable_digests
from nbpress._record.watched import changed_files, digests_now
from nbpress._run.job import Job, JobKey, Result, make_job
from nbpress._run.plan import Plan, Segment, Step


@dataclass(frozen=True)
class DivergedCell:
    number: int
    difference: Difference
    baseline: Baseline
    rehearsal: list[Json]


@dataclass
class Audit:
    """What is known of a recording beyond whether its code still matches."""

    is_rehearsed: bool = False
    """This build, or the cache, has a rehearsal of today's code and library."""
    has_baseline: bool = False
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
    wants_second_rehearsal: bool = False
    """The baseline is a single run, so a difference may be one that every run shows."""


def rehearsals(plan: Plan, segment: Segment, settings: Settings) -> tuple[Job, Job]:
    """Return the rehearsal, and a second one that shows what varies by itself."""
    job = make_job(plan, segment, "rehearsal", settings)
    return job, dataclasses.replace(job, part=f"{job.part}, second")


def tolerance(plan: Plan, settings: Settings) -> float:
    return settings.tolerance if plan.policy.tolerance is None else plan.policy.tolerance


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
        found.has_baseline = True
        first, second = (
            dict(zip(job.steps, results[job.key].outputs, strict=True))
            if job.key in results
            else {}
            for job in jobs
        )
        _compare_cells(found, baselines, first, second, tolerance(plan, settings))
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


def _compare_cells(
    found: Audit,
    baselines: dict[Step, Baseline],
    first: dict[Step, list[Json]],
    second: dict[Step, list[Json]],
    allowed: float,
) -> None:
    diverged = []
    for step, baseline in baselines.items():
        old, twin = baseline.outputs, baseline.second
        steady = steadiness(old, twin, allowed) if twin is not None else "steady"
        if step.markers.varies or steady == "not at all":
            found.not_compared.append(step.number)
            continue
        if steady == "partly":
            found.partly_compared.append(step.number)
        if not first or not (difference := compare(old, first[step], allowed, twin)):
            continue
        found.wants_second_rehearsal |= twin is None and not second
        # Today's two runs then tell what varies, in place of the two that were never made.
        if twin is None and second and not compare(first[step], old, allowed, second[step]):
            found.partly_compared.append(step.number)
        else:
            diverged.append(DivergedCell(step.number, difference, baseline, first[step]))
    found.diverged = diverged if first else None


def divergence_problems(
    plan: Plan, segment: Segment, found: Audit, project: Project
) -> list[Problem]:
    cure = _cure(plan, segment, project)
    return [
        Problem(
            plan.source.name,
            f"the {segment.label} recording has diverged: "
            f"a CPU rehearsal gave {cell.difference.old} then, and gives {cell.difference.new} now",
            cure,
            cell.number,
            cell.difference.diff,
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
