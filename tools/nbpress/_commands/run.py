"""`nbpress run`."""

from __future__ import annotations

import argparse
import dataclasses
import re
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError, counted
from nbpress._commands import console, save
from nbpress._page.pipeline import execute
from nbpress._page.survey import HOW_TO_TEST, Survey, not_run, raise_any, survey
from nbpress._project.project import Project
from nbpress._run import order
from nbpress._run.scheduler import Scheduler

_START_UP_WEIGHT = 2000  # A kernel's start, in characters of code.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_paths(parser)
    parser.add_argument("--force", action="store_true", help="Run even what the cache holds.")
    parser.add_argument(
        "--shard", type=_shard, metavar="N/TOTAL", help="Run one share of the notebooks, as in 2/4."
    )
    parser.add_argument(
        "--save",
        action="store_true",
        help="Run these `saved` notebooks in full, and write the outputs that differ into them.",
    )
    console.add_scheduler(parser)


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    console.warn_if_empty(project)
    if options.save:
        return _save(options, project)
    sources = order.with_prerequisites(project, project.select(options.paths))
    surveys = [survey(source, project) for source in sources]
    if options.shard:
        weights = {found.source.name: _weight(found, project) for found in surveys}
        mine = order.shard(weights, order.prerequisites(project), *options.shard)
        surveys = [found for found in surveys if found.source.name in mine]
    for found in surveys:
        for problem in (freshness.problem for freshness in found.freshness if freshness.problem):
            console.warn(str(problem))
    # Recordings are for `check` and the build to insist on; a rehearsal comes before making one.
    surveys = [
        dataclasses.replace(found, freshness=[v for v in found.freshness if not v.problem])
        for found in surveys
    ]
    scheduler = Scheduler(project, console.progress(), options.scheduler, options.force)
    surveys = execute(project, surveys, scheduler.run)
    failed = [found for found in surveys if _errors(found)]
    for found in surveys:
        tolerated = found.fatal_divergences if found.recordings else []
        for problem in (*tolerated, *found.notices, *found.skips, *found.secrets):
            console.warn(str(problem))
    print(_summary([found for found in surveys if not _errors(found)], len(failed)), flush=True)
    raise_any(problem for found in failed for problem in _errors(found))
    return 0


def _errors(found: Survey) -> list[Problem]:
    diverged = found.fatal_divergences if found.rehearsed else []
    return [*found.errors, *found.failures, *found.errors_for_tests, *diverged]


def _summary(surveys: list[Survey], failed: int) -> str:
    idle = [found.why_untested for found in surveys if found.why_untested]
    if len(idle) == len(surveys) and not failed:
        summary = f"no notebook ran: {not_run(idle) or 'there are none to run'}"
    else:
        summary = f"{counted(len(surveys) - len(idle), 'notebook')} passed"
        if partly := sum(found.is_partly_tested for found in surveys):
            summary += f", {partly} of them with cells that are not rehearsed"
        if diverged := sum(any(audit.diverged for _, audit in s.audits) for s in surveys):
            summary += f", {diverged} of them with outputs that have diverged"
        if excused := sum(audit.excused for found in surveys for _, audit in found.audits):
            summary += f"; the tolerance excused {counted(excused, 'small difference')}"
        summary += f"; {failed} failed" if failed else ""
        summary += f"; {len(idle)} not run ({not_run(idle)})" if idle else ""
    has_cure = any(found.lacks_rehearsal for found in surveys)
    return f"To test a notebook that is not run, {HOW_TO_TEST}.\n" * has_cure + summary


def _save(options: argparse.Namespace, project: Project) -> int:
    if not options.paths or options.shard:
        cure = "name the notebooks or folders to rewrite, and leave out --shard"
        raise UsageError(Problem("run", "--save rewrites only what you name", cure))
    named = project.select(options.paths)
    files = save.read_saved(named, project)
    sources = order.with_prerequisites(project, (s for s in named if s.name in files))
    surveys = [survey(source, project, in_full=True) for source in sources]
    for found in (found for found in surveys if found.source.name in files):
        save.check_needs_only_a_cpu(found)
    scheduler = Scheduler(project, console.progress(), options.scheduler, options.force)
    problems: list[Problem] = []
    for found in execute(project, surveys, scheduler.run):
        for problem in found.secrets:
            console.warn(str(problem))
        try:
            raise_any([*found.errors, *found.failures])
            if before := files.get(found.source.name):
                print(save.save(found, before, project))
        except ProjectError as error:
            problems += error.problems
    if others := len(named) - len(files):
        print(f'left alone: {counted(others, "notebook")} in another mode than "saved"')
    raise_any(problems)
    return 0


def _weight(found: Survey, project: Project) -> int:
    """Not from past timings, which differ between the machines that must agree on the split."""
    jobs = found.jobs(project.settings)
    return sum(_START_UP_WEIGHT + sum(len(step.code) for step in job.steps) for job in jobs)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f'"{text}" is not N/TOTAL with N from 1 to TOTAL')
    return int(found[1]), int(found[2])
