"""The work of `nbpress record`: run and save recordings, add baselines, accept or keep outputs."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nbpress._base.errors import Problem, ProjectError, UsageError, first_few
from nbpress._commands import console
from nbpress._project.project import Project
from nbpress._record.audit_messages import changes_in_words, problem_of
from nbpress._record.baseline import Baselines, unsteady_cells
from nbpress._record.divergence import Audit, audit, rehearsals
from nbpress._record.freshness import examine, version_drift
from nbpress._record.model import Recording
from nbpress._record.recordable import Recordable, WrongHardware
from nbpress._record.remote.project_files import HOW_TO_SEND, left_here
from nbpress._record.remote.target import HERE
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.masked_outputs import shown_secrets
from nbpress._run.rounds import run_until_settled
from nbpress._run.scheduler import Scheduler

if TYPE_CHECKING:
    from nbpress._record.remote.batch import Batch
    from nbpress._record.remote.transcript import Delivery


class Recorder:
    """Runs the recorded cells, here or on other machines, and gives each result to the saver."""

    def __init__(
        self,
        scheduler: Scheduler,
        on: str | None,
        stand_in: bool,
        saver: Saver,
        problems: list[Problem],
    ) -> None:
        """Without `on`, each kind of hardware goes where its settings say."""
        self._scheduler, self._on, self._stand_in = scheduler, on, stand_in
        self._saver, self._problems = saver, problems
        self._recordables: dict[JobKey, Recordable] = {}
        self._on_wrong_hardware: dict[str, list[str]] = {}

    def record(self, recordables: list[Recordable]) -> None:
        """Run the jobs for this machine, then each batch for another, and save the results."""
        # Imported late: --export and --help need neither the kernel nor the network libraries.
        from nbpress._record.remote.batch import plan_batches

        here, elsewhere = [], []
        for recordable in recordables:
            with collecting(self._problems):
                job = self._job(recordable)
                address = self._on
                if address is None:
                    address = job.hardware.on or HERE
                if address == HERE:
                    here.append(job)
                else:
                    elsewhere.append((address, recordable, job))
        batches = plan_batches(elsewhere)
        for job, result in self._scheduler.run(here):
            self._save(job, result, "this machine")
        for batch in batches:
            with collecting(self._problems):
                self._run_batch(batch)
        if len(recordables) > 1:
            for machine, names in self._on_wrong_hardware.items():
                print(f"cannot be made on {machine}:", *sorted(names), sep="\n  ")

    def _job(self, recordable: Recordable) -> Job:
        # Cells that need only a CPU get a real recording, even under --stand-in.
        is_imitated = self._stand_in and recordable.segment.needs != "cpu"
        recordable.check_may_write("stand-in" if is_imitated else "measured")
        job = recordable.job("stand-in" if is_imitated else "recording")
        self._recordables[job.key] = recordable
        return job

    def _run_batch(self, batch: Batch) -> None:
        from nbpress._record.remote.batch import write_products

        stored, sent_at = self._scheduler.cache.inheritance, time.time()

        def receive(delivery: Delivery) -> None:
            remote_job, result = delivery.remote_job, delivery.result
            if self._save(remote_job.job, result, batch.target.name, delivery.read_there):
                stored.note(remote_job.job, result)
                for line in write_products(remote_job.recordable.project, delivery.files, sent_at):
                    print(line)

        batch.run(console.progress(), stored.given_to, receive)

    def _save(
        self, job: Job, result: Result, machine: str, read_there: list[str] | None = None
    ) -> bool:
        """Return whether the result made a recording. `read_there` is None for this machine."""
        recordable = self._recordables[job.key]
        try:
            recording = recordable.from_result(job, result, is_remote=read_there is not None)
        except ProjectError as error:
            self._problems += error.problems
            if isinstance(error, WrongHardware):
                self._on_wrong_hardware.setdefault(machine, []).append(recordable.name)
            return False
        self._saver.save(recordable, recording, read_there)
        return True


def outdated_and_unfinished(
    project: Project, recordables: list[Recordable]
) -> tuple[list[Recordable], list[Recordable]]:
    """Return the segments that must be recorded again, and those that only lack a baseline."""
    current = [recordable for recordable in recordables if not recordable.freshness.problem]
    audits = _audits(current, Scheduler(project, console.progress()))
    outdated, unfinished = list[Recordable](), list[Recordable]()
    for recordable in recordables:
        if recordable.freshness.problem or audits[recordable.name].diverged:
            outdated.append(recordable)
            continue
        found = audits[recordable.name]
        if not _awaits_baseline(recordable, found):
            continue
        # A baseline made after the library changed would hide that change for good.
        if changes_in_words(found):
            outdated.append(recordable)
        else:
            unfinished.append(recordable)
    return outdated, unfinished


def _awaits_baseline(recordable: Recordable, found: Audit) -> bool:
    """Return True if a measured recording lacks a baseline that can safely be added now.

    A recording of version 1 (with no `env`) does not list its files, so a change could hide.
    """
    freshness, recording = recordable.freshness, recordable.freshness.recording
    if not recording or recording.evidence != "measured" or recording.env is None:
        return False
    return found.lacks_baseline and not found.has_baseline and not freshness.is_edited


def _audits(recordables: list[Recordable], scheduler: Scheduler) -> dict[str, Audit]:
    """Compare each recording that has a baseline with a rehearsal, from the cache if possible."""
    audits: dict[str, Audit] = {}

    def wanted(results: dict[JobKey, Result]) -> Iterator[Job]:
        passed = {key: result for key, result in results.items() if not result.failure}
        for recordable in recordables:
            plan, project = recordable.plan, recordable.project
            found = audits[recordable.name] = audit(plan, recordable.freshness, project, passed)
            if found.has_baseline:
                yield rehearsals(plan, recordable.segment, project.settings)[found.next_rehearsal]

    for result in run_until_settled(scheduler.run, wanted).values():
        if result.failure:
            console.warn(str(result.failure))
    return audits


def _baselines(project: Project, wanted: list[tuple[Recordable, Recording]]) -> Baselines:
    scheduler = Scheduler(project, console.progress(), force=True)
    scheduler.why_forced = "to make the baseline"
    return Baselines(wanted, scheduler.run)


class Saver:
    """Writes recordings, however they were made, and then adds their baselines.

    The baselines come last, so that new outputs reach the disk before a rehearsal can fail.
    """

    def __init__(self, project: Project, problems: list[Problem]) -> None:
        self._project, self._problems = project, problems
        self._without_baseline: list[tuple[Recordable, Recording]] = []
        self._announced: set[str] = set()
        self._read_there: dict[str, set[str]] = {}

    def save(
        self, recordable: Recordable, recording: Recording, read_there: Iterable[str] | None = None
    ) -> None:
        """Write a recording. `read_there` names the files that a run on another machine read."""
        with collecting(self._problems):
            recordable.check_may_write(recording.evidence)
            # Writing what is there already would only remove its baseline for a while.
            if not recordable.segment.rehearsal or not recordable.already_holds(recording):
                print(recordable.write(recording), flush=True)
                self._announced.add(recordable.name)
            _warn_of_secrets(recordable, recording)
            if recordable.segment.rehearsal:
                self._without_baseline.append((recordable, recording))
            if read_there is not None:
                self._read_there[recordable.name] = {*read_there, *recording.used}
                _warn_of_other_versions(recordable, recording)

    def add_baselines(self) -> None:
        """Rehearse each saved recording that can be rehearsed, and write its baseline into it."""
        if not self._without_baseline:
            return
        baselines = _baselines(self._project, self._without_baseline)
        for recordable, recording in self._without_baseline:
            complete = baselines.added_to(recordable, recording)
            line = recordable.write(complete)
            if recordable.name not in self._announced:
                print(line)
            failure = baselines.failure(recordable)
            if failure:
                accept = recordable.plan.command("record", "--accept")
                console.warn(
                    f"{recordable.name} has no baseline, since its rehearsal failed; "
                    f"once it passes, add one with {accept}"
                )
                console.warn(str(failure))
            else:
                _print_unsteady_cells(recordable, complete)
            if recordable.name in self._read_there:
                self._compare_files(recordable, baselines)

    def _compare_files(self, recordable: Recordable, baselines: Baselines) -> None:
        """Warn of files that the rehearsal used here, and the run on the other machine did not."""
        read_here = baselines.files_read(recordable)
        read_there = self._read_there[recordable.name]
        _warn_of_files_left_here(recordable, "read", read_here - read_there)

        only_seen = baselines.paths_seen(recordable)
        for name in read_here | read_there:
            for path in (Path(name), *Path(name).parents):
                only_seen.discard(path.as_posix())
        _warn_of_files_left_here(recordable, "saw", only_seen)


def _print_unsteady_cells(recordable: Recordable, recording: Recording) -> None:
    remark = unsteady_cells(recordable, recording)
    if remark:
        print(remark)


def _warn_of_secrets(recordable: Recordable, recording: Recording) -> None:
    by_step = zip(recordable.segment.replay, recording.cells, strict=False)
    outputs = {step.number: cell.outputs or [] for step, cell in by_step}
    for problem in shown_secrets(recordable.plan.notebook, outputs, recording.widgets):
        console.warn(str(problem))


def _warn_of_other_versions(recordable: Recordable, recording: Recording) -> None:
    differences = []
    for name, (there, here) in sorted(version_drift(recording).items()):
        is_same_minor_python = name == "python" and there.split(".")[:2] == here.split(".")[:2]
        if not is_same_minor_python:
            differences.append(f"{name} {there} there, {here} here")
    if differences:
        console.warn(
            f"{recordable.name} was made with other versions: {'; '.join(differences)}. "
            'If that matters, install yours there with "setup"'
        )


def _warn_of_files_left_here(recordable: Recordable, verb: str, only_here: set[str]) -> None:
    names = left_here(recordable, only_here)
    if names:
        console.warn(
            f"{recordable.name} may be wrong: its rehearsal {verb} {first_few(names, most=10)}, "
            f"which did not travel; {HOW_TO_SEND}, and record again"
        )


def accept(project: Project, recordables: list[Recordable], problems: list[Problem]) -> None:
    """Do `--accept`: keep each recording's outputs, and take a new rehearsal as its baseline."""
    audits = _audits(recordables, Scheduler(project, console.progress()))
    wanted = []
    for recordable in recordables:
        with collecting(problems):
            recording, found = recordable.accepted(), audits[recordable.name]
            is_in_order = not (found.diverged or found.lacks_baseline or changes_in_words(found))
            if is_in_order and (found.diverged == [] or not recordable.segment.rehearsal):
                print(f"unchanged: {recordable.name} has nothing to accept")
            else:
                wanted.append((recordable, recording))
    baselines = _baselines(project, wanted)
    for recordable, recording in wanted:
        with collecting(problems):
            failure = baselines.failure(recordable)
            if failure:
                raise ProjectError(failure)
            complete = baselines.added_to(recordable, recording)
            print(f"{recordable.write(complete)}; the page will say that its outputs were accepted")
            _print_unsteady_cells(recordable, complete)


def keep_outputs(
    recordables: list[Recordable], scheduler: Scheduler, problems: list[Problem]
) -> None:
    """Do `--keep-outputs`: keep each stale recording under the new code, if that rehearses."""
    for recordable in recordables:
        with collecting(problems):
            if not recordable.freshness.problem:
                print(f"unchanged: {recordable.name} is current")
                _warn_of_divergence(recordable, scheduler)
                continue
            kept = recordable.with_outputs_kept()
            if recordable.segment.rehearsal:
                results = scheduler.run([recordable.job("rehearsal")])
                failures = [result.failure for _, result in results if result.failure]
                if failures:
                    raise ProjectError(*failures)
            else:
                console.warn(
                    f"{recordable.plan.source.name} has no rehearsal, so nothing tests the change"
                )
            line = recordable.write(kept)
            freshness = examine(recordable.plan, recordable.segment, recordable.project)
            if freshness.problem:  # It is stale for another reason than its code.
                raise ProjectError(freshness.problem)
            print(f"{line}; the page will say that the code changed")
            _warn_of_divergence(dataclasses.replace(recordable, freshness=freshness), scheduler)


def _warn_of_divergence(recordable: Recordable, scheduler: Scheduler) -> None:
    """Warn of each cell whose rehearsal differs from the baseline, which `--keep-outputs` keeps."""
    found = _audits([recordable], scheduler)[recordable.name]
    for cell in found.diverged or ():
        problem = problem_of(cell, found, recordable.plan, recordable.segment, recordable.project)
        console.warn(str(problem))


@contextlib.contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Add a `ProjectError` of the block to `problems`, so that other notebooks still get done."""
    try:
        yield
    except UsageError:
        raise
    except ProjectError as error:
        problems += error.problems
