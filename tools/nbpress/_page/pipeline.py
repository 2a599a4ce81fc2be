"""The whole way from sources to assembled notebooks, for the build and for the commands."""

from __future__ import annotations

from dataclasses import dataclass

from nbpress._base.errors import Problem, ProjectError
from nbpress._page.assemble import Assembled, assemble
from nbpress._page.repository import release
from nbpress._page.review import Review, review, second_rehearsals
from nbpress._page.status import Status, status_of
from nbpress._page.survey import Survey
from nbpress._project.project import Project
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.scheduler import Scheduler


@dataclass(frozen=True)
class Published:
    notebook: Assembled
    status: Status
    tolerated: list[Problem]
    """What the page gives notice of, and the settings let pass."""


def execute(
    project: Project, surveys: list[Survey], scheduler: Scheduler, may_execute: bool = True
) -> list[Review]:
    """Run or recall every job. Raises after all have ended, with every problem at once."""
    problems = [problem for found in surveys for problem in found.errors]
    results: dict[JobKey, Result] = {}

    def run(jobs: list[Job]) -> None:
        for job, result in scheduler.run(jobs) if may_execute else scheduler.recall(jobs):
            if result.failure:
                problems.append(result.failure)
            else:
                results[job.key] = result

    run([job for found in surveys for job in found.jobs(project.settings)])
    reviews = [review(found, project, results) for found in surveys]
    if seconds := [job for reviewed in reviews for job in second_rehearsals(reviewed, project)]:
        run(seconds)
        reviews = [review(found, project, results) for found in surveys]
    _raise_any(problems)
    return reviews


def publish(
    project: Project,
    surveys: list[Survey],
    scheduler: Scheduler,
    may_execute: bool = True,
    tolerates_divergence: bool = False,
) -> dict[str, Published]:
    """Return every notebook by its docname."""
    reviews = execute(project, surveys, scheduler, may_execute)
    if not tolerates_divergence:
        _raise_any([problem for reviewed in reviews for problem in reviewed.errors])
    version = release(project) if project.settings.pin else None
    return {
        reviewed.survey.source.docname: Published(
            assemble(reviewed, project, version),
            status_of(reviewed, project),
            reviewed.survey.warnings + reviewed.notices,
        )
        for reviewed in reviews
    }


def _raise_any(problems: list[Problem]) -> None:
    if problems:
        raise ProjectError(*sorted(dict.fromkeys(problems), key=lambda p: (p.file, p.cell or 0)))
