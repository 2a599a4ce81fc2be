"""Make recordings from results, and decide whether they may replace what is there."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, get_args

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._kernel.job import Job, Result
from nbpress._plan import Plan, Segment
from nbpress._project import Project
from nbpress._recordings import storage
from nbpress._recordings.freshness import Verdict, how_to_record, today
from nbpress._recordings.model import (
    Evidence,
    KeptFor,
    Machine,
    RecordedCell,
    Recording,
    wanted_text,
)
from nbpress._recordings.watched import watched_files


class WrongHardware(ProjectError):
    pass


@dataclass(frozen=True)
class Target:
    """A segment to be recorded, and what is on disk for it now."""

    project: Project
    plan: Plan
    verdict: Verdict
    force: bool = False

    @property
    def segment(self) -> Segment:
        return self.verdict.segment

    @property
    def name(self) -> str:
        return self.project.name(storage.recording_path(self.plan, self.segment))

    @property
    def watched(self) -> dict[str, str]:
        return watched_files(self.project.root, self.plan.policy.watch)

    def refuse(self, cause: str, cure: str, cell: int | None = None, detail: str = "") -> NoReturn:
        number = cell or self.segment.recorded[0].number
        raise ProjectError(Problem(self.plan.source.name, cause, cure, number, detail))

    def check_hardware(self, machine: Machine | str) -> None:
        """A string names hardware that is known to be wrong."""
        hardware = self.segment.hardware
        if isinstance(machine, str) or not machine.satisfies(hardware):
            cause = f"wrong hardware: these cells need {wanted_text(hardware)} but ran on {machine}"
            cure = how_to_record(self.plan, self.segment, self.project)
            number = self.segment.recorded[0].number
            raise WrongHardware(Problem(self.plan.source.name, cause, cure, number))

    def check_may_write(self, evidence: Evidence) -> None:
        if evidence == "stand-in" and not self.project.settings.allow_stand_ins:
            self.refuse("allow_stand_ins = false forbids stand-ins", "record on the real hardware")
        if evidence == "stand-in" and self.segment.hardware.rehearse is None:
            cure = f'give [hardware.{self.segment.needs}] a "rehearse" table in the settings'
            self.refuse(f'nothing is declared to stand in for "{self.segment.needs}"', cure)
        if self.force:
            return
        old, strength = self.verdict.recording, get_args(Evidence).index
        if old and strength(evidence) < strength(old.evidence):
            cause = f"{self.name} is {old.evidence} ({old.hardware_text}), and {evidence} is weaker"
            self.refuse(cause, "add --force to replace it, or see --keep-outputs")
        if self.verdict.state == "damaged" and evidence != "measured":
            cause = f"{self.name} cannot be read, so it may be a measured recording"
            self.refuse(cause, "restore it or upgrade nbpress, or add --force to replace it")

    def draft(self, evidence: Evidence, outputs: Sequence[list[Json]]) -> Recording:
        """`outputs` has one list for each replayed cell."""
        cells = tuple(
            RecordedCell(step.code, shown if step.is_recorded else None)
            for step, shown in zip(self.segment.replay, outputs, strict=True)
        )
        date, platform = today().isoformat(), self.segment.hardware.platform
        return Recording(platform, evidence, None, date, cells, watch=self.watched)

    def from_result(self, job: Job, result: Result) -> Recording:
        machine = Machine(**result.hardware) if result.hardware else None
        if machine and job.purpose == "recording":
            self.check_hardware(machine)
        if result.failure:
            raise ProjectError(result.failure)
        return dataclasses.replace(
            self.draft("stand-in" if job.purpose == "stand-in" else "measured", result.outputs),
            machine=machine,
            seconds=result.seconds,
            versions=result.versions,
            widgets=result.widgets,
        )

    def with_outputs_kept(self) -> Recording:
        old = self.verdict.recording
        if not old:
            cure = how_to_record(self.plan, self.segment, self.project)
            self.refuse(f"there are no outputs to keep: {self.name} is {self.verdict.state}", cure)
        steps = self.segment.replay
        with_outputs = [cell for cell in old.cells if cell.outputs is not None]
        if len(with_outputs) != len(self.segment.recorded):
            cause = "recorded cells were added or removed, so the outputs cannot be matched to them"
            self.refuse(cause, how_to_record(self.plan, self.segment, self.project))
        kept = KeptFor(today().isoformat(), tuple(step.code for step in steps), self.watched)
        return dataclasses.replace(old, kept_for=kept)

    def write(self, recording: Recording) -> str:
        """Return a line that says what was done."""
        self.check_may_write(recording.evidence)
        old = self.verdict.recording
        if old and (old.cells, old.machine) == (recording.cells, recording.machine):
            recording = dataclasses.replace(recording, seconds=old.seconds)  # It always differs.
        changed = storage.save(recording, storage.recording_path(self.plan, self.segment))
        return f"{'wrote' if changed else 'unchanged:'} {self.name} ({recording.hardware_text})"
