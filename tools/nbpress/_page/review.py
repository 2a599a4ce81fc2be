"""A notebook's survey, together with what its runs and rehearsals have shown."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from nbpress._base.errors import Problem
from nbpress._page.survey import Survey
from nbpress._project.project import Project
from nbpress._record import divergence
from nbpress._record.divergence import Audit
from nbpress._record.freshness import Verdict
from nbpress._run.cache.store import Cache, Lookup
from nbpress._run.job import Job, JobKey, Result


@dataclass
class Review:
    survey: Survey
    runs: list[tuple[Job, Result]] = field(default_factory=list)
    """Those whose outputs the page shows, in its order."""
    recordings: list[tuple[Verdict, Audit]] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    """Divergences under `diverged = "error"`."""
    notices: list[Problem] = field(default_factory=list)
    """Other divergences, and changes that nothing can judge."""


def review(found: Survey, project: Project, results: Mapping[JobKey, Result]) -> Review:
    jobs = (job for job in found.jobs(project.settings) if job.purpose == "run")
    reviewed = Review(found, [(job, results[job.key]) for job in jobs if job.key in results])
    for verdict in found.verdicts:
        plan, segment = found.plan, verdict.segment
        assert plan, "a notebook that cannot be read has no verdicts"
        audit = divergence.audit(plan, verdict, project, results)
        reviewed.recordings.append((verdict, audit))
        is_fatal = divergence.is_fatal(plan, project.settings)
        problems = divergence.divergence_problems(plan, segment, audit, project)
        (reviewed.errors if is_fatal else reviewed.notices).extend(problems)
        reviewed.notices += divergence.doubts(plan, segment, audit, project)
    return reviewed


def second_rehearsals(reviewed: Review, project: Project) -> list[Job]:
    plan = reviewed.survey.plan
    return [
        divergence.rehearsals(plan, verdict.segment, project.settings)[1]
        for verdict, audit in reviewed.recordings
        if plan and audit.wants_second_rehearsal
    ]


def review_from_cache(
    found: Survey, project: Project, cache: Cache
) -> tuple[Review, list[tuple[Job, Lookup]]]:
    """Run nothing. Also return what the cache said of each job that a build needs."""
    lookups = [(job, cache.look_up(job)) for job in found.jobs(project.settings)]
    results = {job.key: seen.result for job, seen in lookups if seen.hit and seen.result}
    reviewed = review(found, project, results)
    for job in (seconds := second_rehearsals(reviewed, project)):
        if (seen := cache.look_up(job)).hit and seen.result:
            results[job.key] = seen.result
    return review(found, project, results) if seconds else reviewed, lookups


def findings(found: Survey, project: Project, cache: Cache) -> tuple[list[Problem], list[Problem]]:
    """Return what would fail the build and what it would let pass. Nothing is run."""
    reviewed = review_from_cache(found, project, cache)[0] if found.verdicts else Review(found)
    rival = project.rival_page(found.source)
    errors = [*found.errors, *filter(None, [rival]), *reviewed.errors]
    return errors, found.warnings + reviewed.notices
