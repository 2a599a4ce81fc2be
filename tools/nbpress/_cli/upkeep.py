"""The steps of `nbpress record` that rehearse: saving, accepting and keeping outputs."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._cli import console
from nbpress._execution.scheduler import Scheduler
from nbpress._kernel.job import JobKey, Result, make_job
from nbpress._project import Project
from nbpress._recordings.baseline import Baselines, unsteady_cells
from nbpress._recordings.divergence import (
    Audit,
    audit,
    changes_in_words,
    divergence_problems,
    rehearsals,
)
from nbpress._recordings.freshness import examine
from nbpress._recordings.model import Recording
from nbpress._recordings.record import Target


def outdated(project: Project, targets: list[Target]) -> list[Target]:
    current = [target for target in targets if not target.verdict.problem]
    audits = _audits(current, Scheduler(project, console.progress()))
    return [t for t in targets if t.verdict.problem or audits[t.name].diverged]


def _audits(targets: list[Target], scheduler: Scheduler) -> dict[str, Audit]:
    """Rehearse, or ask the cache, wherever there is a baseline to compare with."""
    results: dict[JobKey, Result] = {}

    def audits() -> dict[str, Audit]:
        return {t.name: audit(t.plan, t.verdict, t.project, results) for t in targets}

    for round_ in (0, 1):
        known = audits()
        jobs = [
            rehearsals(t.plan, t.segment, t.project.settings)[round_]
            for t in targets
            if (known[t.name].wants_second_rehearsal if round_ else known[t.name].has_baseline)
        ]
        for job, result in scheduler.run(jobs):
            if result.failure:
                console.warn(str(result.failure))
            else:
                results[job.key] = result
    return audits()


def save(
    project: Project, made: Iterable[tuple[Target, Recording]], problems: list[Problem]
) -> None:
    """Every way of recording ends here. New outputs reach the disk before anything can fail."""
    wanted, announced = [], set()
    for target, recording in made:
        with collecting(problems):
            target.check_may_write(recording.evidence)
            if not target.segment.rehearsal or not target.has_outputs_of(recording):
                print(target.write(recording), flush=True)
                announced.add(target.name)
            if target.segment.rehearsal:
                wanted.append((target, recording))
    baselines = Baselines(wanted, Scheduler(project, console.progress(), force=True).run)
    for target, recording in wanted:
        complete = baselines.added_to(target, recording)
        line = target.write(complete)
        if target.name not in announced:
            print(line)
        if failure := baselines.failure(target):
            cure = f"once it passes, add one with {target.plan.command('record', '--accept')}"
            console.warn(f"{target.name} has no baseline, since its rehearsal failed; {cure}")
            console.warn(str(failure))
        elif remark := unsteady_cells(target, complete):
            print(remark)


def accept(project: Project, targets: list[Target], problems: list[Problem]) -> None:
    audits = _audits(targets, Scheduler(project, console.progress()))
    wanted = []
    for target in targets:
        with collecting(problems):
            recording, found = target.accepted(), audits[target.name]
            lacks_baseline = any(s.number in found.unguarded for s in target.segment.rehearsal)
            is_in_order = not (found.diverged or lacks_baseline or changes_in_words(found))
            if is_in_order and (found.diverged == [] or not target.segment.rehearsal):
                print(f"unchanged: {target.name} has nothing to accept")
            else:
                wanted.append((target, recording))
    baselines = Baselines(wanted, Scheduler(project, console.progress(), force=True).run)
    for target, recording in wanted:
        with collecting(problems):
            if failure := baselines.failure(target):
                raise ProjectError(failure)
            complete = baselines.added_to(target, recording)
            print(f"{target.write(complete)}; the page will say that its outputs were accepted")
            if line := unsteady_cells(target, complete):
                print(line)


def keep_outputs(targets: list[Target], scheduler: Scheduler, problems: list[Problem]) -> None:
    for target in targets:
        with collecting(problems):
            if not target.verdict.problem:
                print(f"unchanged: {target.name} is current")
                _warn_of_divergence(target, scheduler)
                continue
            kept = target.with_outputs_kept()
            if target.segment.rehearsal:
                job = make_job(target.plan, target.segment, "rehearsal", target.project.settings)
                if failures := [r.failure for _, r in scheduler.run([job]) if r.failure]:
                    raise ProjectError(*failures)
            else:
                console.warn(
                    f"{target.plan.source.name} has no rehearsal, so nothing tests the change"
                )
            line = target.write(kept)
            verdict = examine(target.plan, target.segment, target.project)
            if verdict.problem:
                raise ProjectError(verdict.problem)  # It is stale for another reason than its code.
            print(f"{line}; the page will say that the code changed")
            _warn_of_divergence(dataclasses.replace(target, verdict=verdict), scheduler)


def _warn_of_divergence(target: Target, scheduler: Scheduler) -> None:
    """The baseline stays as it is, so an edit that changes a result goes on showing."""
    found = _audits([target], scheduler)[target.name]
    for problem in divergence_problems(target.plan, target.segment, found, target.project):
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
