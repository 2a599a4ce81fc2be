"""The whole way from sources to assembled notebooks, for the build and for `nbpress run`."""

from __future__ import annotations

import collections
from dataclasses import dataclass

from nbpress._base.errors import Problem, ProjectError
from nbpress._execution.scheduler import Scheduler
from nbpress._kernel.job import build_jobs
from nbpress._project import Project
from nbpress._site.assemble import Assembled, Runs, assemble
from nbpress._site.repository import release
from nbpress._site.status import Status, status_of
from nbpress._site.survey import Survey


@dataclass(frozen=True)
class Published:
    notebook: Assembled
    status: Status
    tolerated: list[Problem]
    """What the page gives notice of, and the settings let pass."""


def execute(
    project: Project, surveys: list[Survey], scheduler: Scheduler, may_execute: bool = True
) -> dict[str, Runs]:
    """Return each notebook's runs. Raises after all have ended, with every problem at once."""
    jobs = [
        job for found in surveys if found.plan for job in build_jobs(found.plan, project.settings)
    ]
    problems = [problem for found in surveys for problem in found.errors]
    runs: dict[str, Runs] = collections.defaultdict(list)
    for job, result in scheduler.run(jobs) if may_execute else scheduler.recall(jobs):
        if result.failure:
            problems.append(result.failure)
        elif job.purpose == "run":
            runs[job.notebook].append((job, result))
    if problems:
        raise ProjectError(*sorted(dict.fromkeys(problems), key=lambda p: (p.file, p.cell or 0)))
    return {
        name: sorted(found, key=lambda run: run[0].steps[0].number) for name, found in runs.items()
    }


def publish(
    project: Project, surveys: list[Survey], scheduler: Scheduler, may_execute: bool = True
) -> dict[str, Published]:
    """Return every notebook by its docname."""
    all_runs = execute(project, surveys, scheduler, may_execute)
    version = release(project) if project.settings.pin else None
    published = {}
    for found in surveys:
        assert found.plan, "an unreadable notebook has failed the build"
        runs = all_runs.get(found.source.name, [])
        notebook = assemble(found.plan, found.verdicts, runs, project, version)
        status = status_of(found, project, [result for _, result in runs])
        published[found.source.docname] = Published(notebook, status, found.warnings)
    return published
