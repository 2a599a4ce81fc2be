"""The driver of the pipeline: run or recall the jobs of surveyed notebooks, and audit them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator

from nbpress._base.errors import Problem
from nbpress._page.survey import Survey
from nbpress._project.project import Project
from nbpress._record import divergence
from nbpress._run.cache.store import Cache
from nbpress._run.errors import Skip
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.order import prerequisites
from nbpress._run.rounds import RunJobs, until_settled


def execute(
    project: Project, surveys: list[Survey], run: RunJobs, confirm_saved: bool = True
) -> list[Survey]:
    """Return copies of the surveys that also hold what their runs and rehearsals showed.

    Without `confirm_saved`, a difference from saved outputs may be mere chance.
    """
    audited = {found.source.name: found for found in surveys}
    results: dict[str, dict[JobKey, Result]] = {name: {} for name in audited}
    unaudited = set(audited)  # The first round also audits the notebooks that have no jobs.

    def do_round(jobs: list[Job]) -> list[Job]:
        """Run the jobs, audit their notebooks, and return the repeats that the audits ask for."""
        for job, result in run(jobs):
            results[job.notebook][job.key] = result

        unaudited.update(job.notebook for job in jobs)
        names = [name for name in audited if name in unaudited]
        unaudited.clear()
        for name in names:
            audited[name] = _with_results(audited[name], results[name])

        repeats: list[Job] = []
        for name in names:
            repeats += _repeats(audited[name], audited.values(), confirm_saved)
        return repeats

    first = [job for found in surveys for job in found.jobs(project.settings)]
    until_settled(first, do_round, key=lambda job: job.key)
    return list(audited.values())


def as_in_build(run: RunJobs) -> RunJobs:
    """Return a `run` that leaves out the jobs that a build does not run."""
    return lambda jobs: run([job for job in jobs if job.is_in_build])


def without_tests(found: Survey) -> Survey:
    """Return an executed survey as a build would have it, without what only the commands run."""
    if found.source.policy.rehearse_in == "build":
        return found
    results = (*found.results, *found.failed_runs)
    return _with_results(found, {job.key: result for job, result in results if job.is_in_build})


def recall(found: Survey, cache: Cache) -> Survey:
    """Like `execute` in a build, but only look into the cache, and leave it as it is."""

    def look_up(jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
        for job in jobs:
            seen = cache.look_up(job)
            if seen.hit and seen.result:
                yield job, seen.result

    return execute(found.project, [found], as_in_build(look_up))[0]


def _with_results(found: Survey, results: dict[JobKey, Result]) -> Survey:
    """Return a copy of the survey with the results sorted by outcome, and with new audits."""
    plan, project = found.plan, found.project
    if not plan:
        return found
    passed: dict[JobKey, Result] = {}
    failures: list[Problem] = []
    skips: list[Problem] = []
    for key, result in results.items():
        _, purpose, _ = key
        if not result.failure:
            passed[key] = result
        elif isinstance(result.failure, Skip) and purpose == "rehearsal":
            skips.append(result.failure)
        else:
            failures.append(result.failure)

    recordings, rehearsed = [], []
    for freshness in found.freshness:
        recordings.append((freshness, divergence.audit(plan, freshness, project, passed)))
    if plan.is_only_rehearsed:
        for segment in plan.segments:
            rehearsed.append((segment, divergence.audit_saved(plan, segment, project, passed)))
    jobs = found.jobs(project.settings)
    failed = results.keys() - passed.keys()
    return dataclasses.replace(
        found,
        results=[(job, passed[job.key]) for job in jobs if job.key in passed],
        failures=failures,
        failed_runs=[(job, results[job.key]) for job in jobs if job.key in failed],
        skips=skips,
        recordings=recordings,
        rehearsed=rehearsed,
    )


def _repeats(found: Survey, others: Iterable[Survey], confirm_saved: bool) -> Iterator[Job]:
    """Yield the further rehearsals that could show a difference to be chance."""
    for segment, audit in found.audits:
        is_saved = not segment.recorded
        if not audit.next_rehearsal or (is_saved and not confirm_saved):
            continue
        assert found.plan
        rehearsals = divergence.rehearsals(found.plan, segment, found.project.settings)
        job = rehearsals[audit.next_rehearsal]
        yield job
        if is_saved:
            for earlier in feeding_jobs(found, others):
                yield earlier.repeated(job.run_number)


def earlier_surveys(found: Survey, others: Iterable[Survey]) -> list[Survey]:
    """Return the surveys of the notebooks that `found` comes after, directly or not."""
    if not found.source.policy.after:
        return []
    names = prerequisites(found.project)[found.source.name]
    return [other for other in others if other.source.name in names]


def feeding_jobs(found: Survey, others: Iterable[Survey]) -> list[Job]:
    """Return the jobs of earlier notebooks whose files or `%store` values `found` may read.

    To learn what varies, they must be repeated too: one may train a model without a seed.
    """
    jobs = []
    for other in earlier_surveys(found, others):
        for job, result in other.results:
            if result.stored or (result.made and job.repeated(2).keeps_files):
                jobs.append(job)
    return jobs
