"""Make recordings from results, and decide whether they may replace what is there."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, get_args

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._project.project import Project
from nbpress._record import storage
from nbpress._record.freshness import (
    Freshness,
    changed_code,
    changed_files,
    digests_now,
    how_to_record,
    parts_of_files,
    today,
    watched_files,
    without_build_products,
)
from nbpress._record.model import (
    Evidence,
    KeptFor,
    Machine,
    RecordedCell,
    Recording,
    variable_digests,
    wanted_text,
)
from nbpress._run.job import Job, Purpose, Result, make_job
from nbpress._run.plan import Plan, Segment

IMPORT_ERRORS = ("ModuleNotFoundError", "ImportError")


class WrongHardware(ProjectError):
    pass


def is_failed_import(failure: Problem | None) -> bool:
    return failure is not None and failure.cause.startswith(IMPORT_ERRORS)


@dataclass(frozen=True)
class Recordable:
    """A segment to be recorded, and what is on disk for it now."""

    project: Project
    plan: Plan
    freshness: Freshness
    force: bool = False

    @property
    def segment(self) -> Segment:
        return self.freshness.segment

    @property
    def name(self) -> str:
        return self.project.name(storage.recording_path(self.plan, self.segment))

    @property
    def watched(self) -> dict[str, str]:
        return watched_files(self.project, self.plan.policy.watch)

    @property
    def how_to_record(self) -> str:
        return how_to_record(self.plan, self.segment, self.project)

    def job(self, purpose: Purpose) -> Job:
        return make_job(self.plan, self.segment, purpose, self.project.settings)

    def refuse(self, cause: str, cure: str, cell: int | None = None, detail: str = "") -> NoReturn:
        number = cell or self.segment.recorded[0].number
        raise ProjectError(Problem(self.plan.source.name, cause, cure, number, detail))

    def check_hardware(
        self, machine: Machine | str, is_remote: bool = False, failure: Problem | None = None
    ) -> None:
        """Raise unless the machine has the hardware that the cells need.

        Pass a string, such as "a GPU runtime", for a machine that is already known to be wrong.
        `failure` is the error that ended the run, if one did.
        """
        hardware = self.segment.hardware
        if isinstance(machine, str) or not machine.satisfies(hardware):
            cause = f"wrong hardware: these cells need {wanted_text(hardware)} but ran on {machine}"
            cure = self.how_to_record
            if is_remote:
                cure = "check that the code uses that machine's accelerator, or change --on"
            # A driver that does not start also looks like a CPU, and only its error says why.
            detail = ""
            if failure:
                detail = f"cell {failure.cell}: {failure.cause}\n{failure.detail}"
            number = self.segment.recorded[0].number
            raise WrongHardware(Problem(self.plan.source.name, cause, cure, number, detail))

    def check_may_write(self, evidence: Evidence) -> None:
        """Raise if the settings forbid this kind of recording, or it would replace a better one."""
        if evidence == "stand-in" and not self.project.settings.allow_stand_ins:
            self.refuse("allow_stand_ins = false forbids stand-ins", "record on the real hardware")
        if evidence == "stand-in" and self.segment.hardware.rehearse is None:
            cure = f'give [hardware.{self.segment.needs}] a "rehearse" table in the settings'
            self.refuse(f'nothing is declared to stand in for "{self.segment.needs}"', cure)
        if self.force:
            return
        old = self.freshness.recording
        weakest_first = get_args(Evidence)
        if old and weakest_first.index(evidence) < weakest_first.index(old.evidence):
            cause = f"{self.name} is {old.evidence} ({old.hardware_text}), and {evidence} is weaker"
            self.refuse(cause, "add --force to replace it, or see --keep-outputs")
        if self.freshness.state == "damaged" and evidence != "measured":
            cause = f"{self.name} cannot be read, so it may be a measured recording"
            self.refuse(cause, "restore it or upgrade nbpress, or add --force to replace it")

    def draft(self, evidence: Evidence, outputs: Sequence[list[Json]]) -> Recording:
        """Return a recording of today's code with these outputs, a list for each replayed cell."""
        cells = []
        for step, shown in zip(self.segment.replay, outputs, strict=True):
            cells.append(RecordedCell(step.code, shown if step.is_recorded else None))
        date, platform = today().isoformat(), self.segment.hardware.platform
        env = variable_digests(self.plan.policy, self.segment.hardware)
        return Recording(platform, evidence, None, date, tuple(cells), watch=self.watched, env=env)

    def from_result(self, job: Job, result: Result, is_remote: bool) -> Recording:
        """Return the recording of a run. Raises if it failed, or had the wrong hardware."""
        machine = Machine(**result.hardware) if result.hardware else None
        # Without its library, a notebook cannot find the hardware, whatever the machine has.
        if machine and job.purpose == "recording" and not is_failed_import(result.failure):
            self.check_hardware(machine, is_remote, result.failure)
        if result.failure:
            raise ProjectError(result.failure)
        self.check_files_were_these(result.watched, result.used)
        used = without_build_products(self.project, result.used)
        return dataclasses.replace(
            self.draft("stand-in" if job.purpose == "stand-in" else "measured", result.outputs),
            machine=machine,
            seconds=result.seconds,
            versions=result.versions,
            widgets=result.widgets,
            used=used,
            reached=parts_of_files(result, used),
        )

    def check_files_were_these(self, watched: dict[str, str], used: dict[str, str]) -> None:
        """Refuse a run that saw other files than this checkout has: it cannot vouch for them."""
        project, patterns = self.project, self.plan.policy.watch
        then, now = without_build_products(project, watched, patterns), self.watched
        used = without_build_products(project, used)
        differing = {name for name, _ in then.items() ^ now.items()}
        for name, digest in digests_now(project, used).items():
            if digest != used[name]:
                differing.add(name)
        if differing:
            name = min(differing)
            cause = f"{name} is not as it was where and when the code ran"
            if name in then.keys() | now.keys():
                cause = f"a watched file changed: {cause}"
            self.refuse(cause, "record again, from these files")

    def check_library_was_this(self, used: dict[str, str], imported_from: dict[str, str]) -> None:
        """Refuse a run that imported an installed copy of the project's library with other code.

        `imported_from` maps a module of the project to the installed copy that was loaded.
        """
        here = digests_now(self.project, imported_from)
        differing = [name for name in imported_from if here.get(name) != used.get(name)]
        if differing:
            name = min(differing)
            cause = f"another version of {name} was imported there, from {imported_from[name]}"
            self.refuse(cause, 'start a fresh session, or have "setup" install the project')

    def accepted(self) -> Recording:
        """Return the recording, vouched for under today's files and variables."""
        old, state = self.freshness.recording, self.freshness.state
        if not old or self.freshness.problem:
            self.refuse(
                f"only a current recording can be accepted, and {self.name} is {state}",
                f"{self.how_to_record}; for a harmless edit to the code, see --keep-outputs",
            )
        env = variable_digests(self.plan.policy, self.segment.hardware)
        used = digests_now(self.project, old.used)
        files = changed_files(self.project, old.used, used)
        reached = old.reached
        # Changed code may call functions that the recording never entered. Then whole files count.
        if env != old.env or changed_code(self.project, files, reached):
            reached = {}
        return dataclasses.replace(
            old,
            env=env,
            used=used,
            accepted=today().isoformat(),
            reached=reached,
            baseline_reached={},
        )

    def with_outputs_kept(self) -> Recording:
        """Return the old recording, marked as kept for today's code, as by `--keep-outputs`."""
        old = self.freshness.recording
        if not old:
            cause = f"there are no outputs to keep: {self.name} is {self.freshness.state}"
            self.refuse(cause, self.how_to_record)
        steps = self.segment.replay
        with_outputs = [cell for cell in old.cells if cell.outputs is not None]
        if len(with_outputs) != len(self.segment.recorded):
            cause = "recorded cells were added or removed, so the outputs cannot be matched to them"
            self.refuse(cause, self.how_to_record)
        kept = KeptFor(today().isoformat(), tuple(step.code for step in steps), self.watched)
        return dataclasses.replace(old, kept_for=kept)

    def already_holds(self, recording: Recording) -> bool:
        """Return True if the file differs from this recording only in baselines and run time."""
        old = self.freshness.recording
        if not old or _outputs(old) != _outputs(recording):
            return False
        like_old = dataclasses.replace(
            recording,
            cells=old.cells,
            shrinking=old.shrinking,
            baseline_reached=old.baseline_reached,
            seconds=old.seconds,
        )
        return like_old == old

    def write(self, recording: Recording) -> str:
        """Save the recording, and return a line that says what was done."""
        self.check_may_write(recording.evidence)
        old = self.freshness.recording
        if old and old.machine == recording.machine and _outputs(old) == _outputs(recording):
            # A new run time alone would show as a change in git.
            recording = dataclasses.replace(recording, seconds=old.seconds)
        changed = storage.save(recording, storage.recording_path(self.plan, self.segment))
        return f"{'wrote' if changed else 'unchanged:'} {self.name} ({recording.hardware_text})"


def _outputs(recording: Recording) -> list[tuple[str, list[Json] | None]]:
    return [(cell.source, cell.outputs) for cell in recording.cells]
