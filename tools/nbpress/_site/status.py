"""Each notebook's state, for `nbpress status` and the status directive.

The fields of these classes are the fields of `--json`: add to them, but never rename.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._base.errors import counted
from nbpress._kernel.job import Result
from nbpress._project import Project
from nbpress._recordings.freshness import Verdict, age_in_days, version_drift
from nbpress._recordings.storage import recording_path
from nbpress._site.survey import Survey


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


@dataclass
class JobStatus:
    purpose: str
    part: str
    cached: bool
    reason: str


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


def status_of(found: Survey, project: Project, results: list[Result]) -> Status:
    source, policy = found.source, found.source.policy
    entries = enumerate(project.settings.policy, 1)
    why = next(
        (f"policy[{n}] ({', '.join(p.match)})" for n, p in entries if p is policy), "default"
    )
    if policy.mode == "run" and found.verdicts:
        why += f"; marker at cell {found.verdicts[0].segment.recorded[0].number}"
    return Status(
        path=source.name,
        page=source.docname,
        mode=policy.mode,
        why=why,
        reason=policy.reason,
        pair=_pair_state(found),
        recordings=[_recording_status(found, verdict, project) for verdict in found.verdicts],
        problems=[str(problem) for problem in (*found.errors, *found.warnings)],
        date=min((result.date[:10] for result in results), default=None),
        seconds=round(sum(result.seconds for result in results), 1) if results else None,
    )


def _pair_state(found: Survey) -> str:
    paths = found.source.pair.paths
    if len(paths) == 1:
        return "unpaired"
    if not all(path.is_file() for path in paths):
        return "missing"
    return "unknown" if not found.plan else "disagrees" if found.faults else "current"


def _recording_status(found: Survey, verdict: Verdict, project: Project) -> RecordingStatus:
    assert found.plan
    status = RecordingStatus(
        path=project.name(recording_path(found.plan, verdict.segment)),
        needs=verdict.segment.needs,
        state=verdict.state,
        rehearsed=bool(verdict.segment.rehearsal),
        code_changed=verdict.is_edited,
    )
    if recording := verdict.recording:
        status.evidence, status.hardware = recording.evidence, recording.hardware_text
        status.date, status.age_days = recording.date, age_in_days(recording)
        status.seconds = recording.seconds
        status.drift = {
            name: {"recorded": then, "installed": now}
            for name, (then, now) in version_drift(recording).items()
        }
    return status


def describe_recording(status: RecordingStatus) -> str:
    facts = [f"{status.needs} recording is {status.state}"]
    if status.hardware and status.age_days is not None:
        facts += [
            f"made on {status.hardware}",
            f"{status.date}, {counted(status.age_days, 'day')} old",
        ]
    if status.code_changed:
        facts.append("the code changed after the outputs were made")
    facts.append("rehearsed" if status.rehearsed else "not rehearsed")
    facts += [
        f"{name} {v['recorded']} then, {v['installed']} now" for name, v in status.drift.items()
    ]
    return "; ".join(facts)


def describe_job(status: JobStatus) -> str:
    name = "run" if status.purpose == "run" else f"{status.part} rehearsal"
    name += f" of part {status.part}" if status.purpose == "run" and status.part != "1" else ""
    return f"{name} is cached" if status.cached else f"{name} is due: {status.reason}"
