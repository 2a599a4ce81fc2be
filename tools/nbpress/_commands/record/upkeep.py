"""The steps of `nbpress record` that rehearse: saving, accepting and keeping outputs."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._commands import console
from nbpress._project.project import Project
from nbpress._record.baseline import Baselines, unsteady_cells
from nbpress._record.divergence import (
    Audit,
    audit,
    changes_in_words,
    divergence_problems,
    rehearsals,
)
from nbpress._record.freshness import examine
from nbpress._record.model import Recording
from nbpress._record.record import Recordable
from nbpress._run.job import JobKey, Result, make_job
from nbpress._run.scheduler import Scheduler


def outdated(project: Project, recordables: list[Recordable]) -> list[Recordable]:
    current = [recordable for recordable in recordables if not recordable.verdict.problem]
    audits = _audits(current, Scheduler(project, console.progress()))
    return [r for r in recordables if r.verdict.problem or audits[r.name].diverged]


def _audits(recordables: list[Recordable], scheduler: Scheduler) -> dict[str, Audit]:
    """Rehearse, or ask the cache, wherever there is a baseline to compare with."""
    results: dict[JobKey, Result] = {}

    def audits() -> dict[str, Audit]:
        return {r.name: audit(r.plan, r.verdict, r.project, results) for r in recordables}

    for round_ in (0, 1):
        known = audits()
        jobs = [
            rehearsals(r.plan, r.segment, r.project.settings)[round_]
            for r in recordables
            if (known[r.name].wants_second_rehearsal if round_ else known[r.name].has_baseline)
        ]
        for job, result in scheduler.run(jobs):
            if result.failure:
                console.warn(str(result.failure))
            else:
                results[job.key] = result
    return audits()


def _baselines(project: Project, wanted: list[tuple[Recordable, Recording]]) -> Baselines:
    scheduler = Scheduler(project, console.progress(), force=True)
    scheduler.why_forced = "to make the baseline"
    return Baselines(wanted, scheduler.run)


class Saver:
    """Every way of recording ends here. New outputs reach the disk before anything can fail."""

    def __init__(self, project: Project, problems: list[Problem]) -> None:
        self._project, self._problems = project, problems
        self._without_baseline: list[tuple[Recordable, Recording]] = []
        self._announced: set[str] = set()

    def save(self, recordable: Recordable, recording: Recording) -> None:
        with collecting(self._problems):
            recordable.check_may_write(recording.evidence)
            # Writing what is there already would only remove its baseline for a while.
            if not recordable.segment.rehearsal or not recordable.already_holds(recording):
                print(recordable.write(recording), flush=True)
                self._announced.add(recordable.name)
            if recordable.segment.rehearsal:
                self._without_baseline.append((recordable, recording))

    def add_baselines(self) -> None:
        baselines = _baselines(self._project, self._without_baseline)
        for recordable, recording in self._without_baseline:
            complete = baselines.added_to(recordable, recording)
            line = recordable.write(complete)
            if recordable.name not in self._announced:
                print(line)
            if failure := baselines.failure(recordable):
                accept = recordable.plan.command("record", "--accept")
                console.warn(
                    f"{recordable.name} has no baseline, since its rehearsal failed; "
                    f"once it passes, add one with {accept}"
                )
                console.warn(str(failure))
            elif remark := unsteady_cells(recordable, complete):
                print(remark)


def accept(project: Project, recordables: list[Recordable], problems: list[Problem]) -> None:
    audits = _audits(recordables, Scheduler(project, console.progress()))
    wanted = []
    for recordable in recordables:
        with collecting(problems):
            recording, found = recordable.accepted(), audits[recordable.name]
            lacks_baseline = any(s.number in found.unguarded for s in recordable.segment.rehearsal)
            is_in_order = not (found.diverged or lacks_baseline or changes_in_words(found))
            if is_in_order and (found.diverged == [] or not recordable.segment.rehearsal):
                print(f"unchanged: {recordable.name} has nothing to accept")
            else:
                wanted.append((recordable, recording))
    baselines = _baselines(project, wanted)
    for recordable, recording in wanted:
        with collecting(problems):
            if failure := baselines.failure(recordable):
                raise ProjectError(failure)
            complete = baselines.added_to(recordable, recording)
            print(f"{recordable.write(complete)}; the page will say that its outputs were accepted")
            if line := unsteady_cells(recordable, complete):
                print(line)


def keep_outputs(
    recordables: list[Recordable], scheduler: Scheduler, problems: list[Problem]
) -> None:
    for recordable in recordables:
        with collecting(problems):
            if not recordable.verdict.problem:
                print(f"unchanged: {recordable.name} is current")
                _warn_of_divergence(recordable, scheduler)
                continue
            kept = recordable.with_outputs_kept()
            if recordable.segment.rehearsal:
                job = make_job(
                    recordable.plan, recordable.segment, "rehearsal", recordable.project.settings
                )
                if failures := [r.failure for _, r in scheduler.run([job]) if r.failure]:
                    raise ProjectError(*failures)
            else:
                console.warn(
                    f"{recordable.plan.source.name} has no rehearsal, so nothing tests the change"
                )
            line = recordable.write(kept)
            verdict = examine(recordable.plan, recordable.segment, recordable.project)
            if verdict.problem:
                raise ProjectError(verdict.problem)  # It is stale for another reason than its code.
            print(f"{line}; the page will say that the code changed")
            _warn_of_divergence(dataclasses.replace(recordable, verdict=verdict), scheduler)


def _warn_of_divergence(recordable: Recordable, scheduler: Scheduler) -> None:
    """The baseline stays as it is, so an edit that changes a result goes on showing."""
    found = _audits([recordable], scheduler)[recordable.name]
    for problem in divergence_problems(
        recordable.plan, recordable.segment, found, recordable.project
    ):
        console.warn(str(problem))


@contextlib.contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Let one notebook's failure leave the others to be recorded."""
    try:
        yield
    except UsageError:
        raise
    except ProjectError as error:
        problems += error.problems
