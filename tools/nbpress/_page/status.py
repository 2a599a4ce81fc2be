"""Each notebook's state, for `nbpress status` and the status directive.

The fields of these classes are the fields of `--json`: add to them, but never rename.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._page.survey import Survey
from nbpress._page.verdict import verdict_of
from nbpress._project.project import Project
from nbpress._record.divergence import Audit
from nbpress._record.freshness import Freshness, age_in_days, version_drift
from nbpress._record.storage import recording_path


@dataclass
class RecordingStatus:
    path: str
    needs: str
    state: str
    rehearsed: bool
    code_changed: bool
    evidence: str | None = None
    hardware: str | None = None
    date: str | None = None
    age_days: int | None = None
    seconds: float | None = None
    drift: dict[str, dict[str, str]] = field(default_factory=dict)
    diverged: list[int] | None = None
    has_baseline: bool = False
    accepted: str | None = None
    not_compared: list[int] = field(default_factory=list)
    partly_compared: list[int] = field(default_factory=list)
    changed_files: list[str] = field(default_factory=list)
    changed_env: list[str] = field(default_factory=list)
    excused: int = 0

    @property
    def lacks_baseline(self) -> bool:
        return self.state == "current" and self.rehearsed and not self.has_baseline


@dataclass
class JobStatus:
    purpose: str
    part: str
    cached: bool
    reason: str
    in_build: bool = True


@dataclass
class Status:
    path: str
    page: str
    mode: str
    why: str
    reason: str
    pair: str
    recordings: list[RecordingStatus]
    problems: list[str]
    date: str | None = None
    seconds: float | None = None
    jobs: list[JobStatus] = field(default_factory=list)
    cpu: str | None = None
    notices: list[str] = field(default_factory=list)
    """What fails no build: a divergence, by default, and changes that nothing can judge."""
    untested: str = ""
    """Why neither the build nor a test runs any of its code."""
    diverged: list[int] | None = None
    """The cells whose saved outputs a rehearsal no longer gives. None if none were compared."""
    excused: int = 0
    """How many numbers and pictures differ from the saved outputs, but within the tolerance."""
    not_compared: list[int] = field(default_factory=list)
    """The cells that were rehearsed, but not compared with their saved outputs."""
    partly_compared: list[int] = field(default_factory=list)

    @property
    def needs_attention(self) -> bool:
        lacks_baseline = any(recording.lacks_baseline for recording in self.recordings)
        return bool(self.problems or self.notices or lacks_baseline)


def status_of(found: Survey, project: Project) -> Status:
    results = [result for _, result in found.runs]
    source, policy = found.source, found.source.policy
    why = "default"
    for number, entry in enumerate(project.settings.policy, 1):
        if entry.match == policy.match:
            why = f"policy[{number}] ({', '.join(entry.match)})"
            break
    if policy.mode == "run" and found.freshness:
        why += f"; marker at cell {found.freshness[0].segment.recorded[0].number}"
    verdict = verdict_of(found)
    # A recording that cannot be used is a problem, even if the build tolerates that.
    problems = verdict.build_errors
    for freshness in found.freshness:
        for problem in (freshness.problem, freshness.caveat):
            if problem and problem not in problems:
                problems.append(problem)
    notices = [problem for problem in verdict.build_notices if problem not in problems]
    status = Status(
        path=source.name,
        page=source.docname,
        mode=policy.mode,
        why=why,
        reason=policy.reason,
        pair=_pair_state(found),
        recordings=[_recording_status(found, *pair, project) for pair in found.recordings],
        problems=[str(problem) for problem in problems],
        notices=[str(problem) for problem in (*notices, *found.secrets)],
        untested=verdict.why_untested,
        cpu=next((result.cpu for result in results if result.cpu), None),
        date=min((result.date[:10] for result in results), default=None),
        seconds=round(sum(result.seconds for result in results), 1) if results else None,
    )
    for _, audit in found.rehearsed:
        status.not_compared += sorted(audit.not_compared)
        status.partly_compared += audit.partly_compared
        if audit.is_compared:
            numbers = [cell.number for cell in audit.diverged or ()]
            status.diverged = (status.diverged or []) + numbers
            status.excused += audit.excused
    return status


def _pair_state(found: Survey) -> str:
    paths = found.source.pair.paths
    if len(paths) == 1:
        return "unpaired"
    if not all(path.is_file() for path in paths):
        return "missing"
    if not found.plan:
        return "unknown"
    return "disagrees" if found.faults else "current"


def _recording_status(
    found: Survey, freshness: Freshness, audit: Audit, project: Project
) -> RecordingStatus:
    assert found.plan
    status = RecordingStatus(
        path=project.name(recording_path(found.plan, freshness.segment)),
        needs=freshness.segment.needs,
        state=freshness.state,
        rehearsed=bool(freshness.segment.rehearsal),
        code_changed=freshness.is_edited,
        diverged=None if audit.diverged is None else [cell.number for cell in audit.diverged],
        not_compared=audit.unsteady,
        partly_compared=list(audit.partly_compared),
        changed_files=audit.changed_files,
        changed_env=audit.changed_variables,
        excused=audit.excused,
    )
    recording = freshness.recording
    if recording:
        status.evidence, status.hardware = recording.evidence, recording.hardware_text
        status.date, status.age_days = recording.date, age_in_days(recording)
        status.seconds, status.accepted = recording.seconds, recording.accepted
        status.has_baseline = not audit.is_baseline_outdated and (
            recording.evidence == "stand-in" or any(cell.baseline for cell in recording.cells)
        )
        status.drift = {
            name: {"recorded": then, "installed": now}
            for name, (then, now) in version_drift(recording).items()
        }
    return status
