"""The driver of the pipeline: run or recall the jobs of surveyed notebooks, and audit them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from nbpress._base.errors import Problem
from nbpress._page.survey import Survey
from nbpress._project.project import Project
from nbpress._record import divergence
from nbpress._run.cache.store import Cache
from nbpress._run.errors import Skip
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.order import prerequisites

RunJobs = Callable[[list[Job]], Iterable[tuple[Job, Result]]]
"""Such as `Scheduler.run`. It may leave jobs out, as `Scheduler.recall` does."""


def execute(
    project: Project, surveys: list[Survey], run: RunJobs, confirm_saved: bool = True
) -> list[Survey]:
    """Return copies of the surveys that also hold what their runs and rehearsals showed.

    Without `confirm_saved`, a difference from saved outputs may be mere chance.
    """
    results: dict[str, dict[JobKey, Result]] = {found.source.name: {} for found in surveys}
    executed = {found.source.name: found for found in surveys}
    jobs = [job for found in surveys for job in found.jobs(project.settings)]
    waiting, asked = surveys, set[JobKey]()
    while waiting:
        asked.update(job.key for job in jobs)
        for job, result in run(jobs):
            results[job.notebook][job.key] = result
        done = [_with_results(found, project, results[found.source.name]) for found in waiting]
        executed |= {found.source.name: found for found in done}
        repeats = {
            job.key: job
            for found in done
            for job in _repeats(found, project, executed.values(), confirm_saved)
        }
        jobs = [job for key, job in repeats.items() if key not in asked]
        waiting = [executed[name] for name in dict.fromkeys(job.notebook for job in jobs)]
    return list(executed.values())


def as_in_build(run: RunJobs) -> RunJobs:
    return lambda jobs: run([job for job in jobs if job.is_in_build])


def recall(found: Survey, cache: Cache) -> Survey:
    """Like `execute` in a build, but only look into the cache, and leave it as it is."""

    def look_up(jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
        for job in jobs:
            seen = cache.look_up(job)
            if seen.hit and seen.result:
                yield job, seen.result

    return execute(found.project, [found], as_in_build(look_up))[0]


def _with_results(found: Survey, project: Project, results: dict[JobKey, Result]) -> Survey:
    if not (plan := found.plan):
        return found
    passed = {key: result for key, result in results.items() if not result.failure}
    recordings = [(v, divergence.audit(plan, v, project, passed)) for v in found.freshness]
    segments = plan.segments if plan.is_only_rehearsed else ()
    rehearsed = [(s, divergence.audit_saved(plan, s, project, passed)) for s in segments]
    ended = [(key, result.failure) for key, result in results.items() if result.failure]
    skips: list[Problem] = [
        p for (_, purpose, _), p in ended if isinstance(p, Skip) and purpose == "rehearsal"
    ]
    jobs = found.jobs(project.settings)
    return dataclasses.replace(
        found,
        results=[(job, passed[job.key]) for job in jobs if job.key in passed],
        failures=[problem for _, problem in ended if problem not in skips],
        skips=skips,
        recordings=recordings,
        rehearsed=rehearsed,
    )


def _repeats(
    found: Survey, project: Project, others: Iterable[Survey], confirm_saved: bool
) -> Iterator[Job]:
    for segment, audit in found.audits:
        if found.plan and audit.next_rehearsal and (confirm_saved or segment.recorded):
            job = divergence.rehearsals(found.plan, segment, project.settings)[audit.next_rehearsal]
            yield job
            if not segment.recorded:
                feeding = feeding_jobs(found, project, others)
                yield from (earlier.repeated(job.run_number) for earlier in feeding)


def earlier_surveys(found: Survey, project: Project, others: Iterable[Survey]) -> list[Survey]:
    """Return those of the `others` that it comes after, directly or not."""
    names = prerequisites(project)[found.source.name] if found.source.policy.after else set()
    return [other for other in others if other.source.name in names]


def feeding_jobs(found: Survey, project: Project, others: Iterable[Survey]) -> list[Job]:
    """Return the jobs of earlier notebooks whose files or `%store` values it may have read.

    To learn what varies, they must be repeated too: one may train a model without a seed.
    """
    return [
        job
        for other in earlier_surveys(found, project, others)
        for job, result in other.results
        if result.stored or (result.made and job.repeated(2).keeps_files)
    ]
