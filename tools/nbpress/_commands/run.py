"""`nbpress run`."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError, counted
from nbpress._commands import console, into, save
from nbpress._page.pipeline import execute
from nbpress._page.survey import Survey, raise_any, survey
from nbpress._page.verdict import (
    HOW_TO_TEST,
    NOTHING_TESTED,
    PARTLY_TESTED,
    Verdict,
    count_untested,
    name_not_compared,
    verdict_of,
)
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
    parser.add_argument(
        "--into",
        type=Path,
        metavar="DIR",
        help="Also write each notebook there with its outputs, for another site generator.",
    )
    console.add_scheduler(parser)


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    console.warn_if_empty(project)
    if options.save:
        return _save(options, project)
    if options.into:
        into.check_folder(options.into, project)
    sources = order.with_prerequisites(project, project.select(options.paths))
    surveys = [survey(source, project) for source in sources]
    if options.shard:
        weights = {found.source.name: _weight(found, project) for found in surveys}
        mine = order.shard(weights, order.prerequisites(project), *options.shard)
        surveys = [found for found in surveys if found.source.name in mine]
    scheduler = Scheduler(project, console.progress(), options.scheduler, options.force)
    surveys = execute(project, surveys, scheduler.run)
    verdicts = [verdict_of(found) for found in surveys]

    for found, verdict in zip(surveys, verdicts, strict=True):
        for problem in (*verdict.test_notices, *found.secrets):
            console.warn(str(problem))
        if _lacks_only_a_recording(found, verdict):
            print(f"{verdict.name}: its code runs here without an error, so it can be recorded")
    passing = [verdict for verdict in verdicts if not verdict.test_errors]
    for line in name_not_compared(verdict.not_compared for verdict in passing):
        print(line)
    if any(found.lacks_rehearsal for found in surveys):
        print(f"To test a notebook that is not run, {HOW_TO_TEST}.")
    if options.into:
        print(into.write_into(options.into, project, surveys))
    print(_summary(passing, failed=len(verdicts) - len(passing)), flush=True)

    raise_any(problem for verdict in verdicts for problem in verdict.test_errors)
    is_nothing_tested = all(verdict.state == "not checked" for verdict in verdicts)
    if verdicts and is_nothing_tested and not options.shard:  # A share may hold only such ones.
        raise ProjectError(NOTHING_TESTED)
    return 0


def _lacks_only_a_recording(found: Survey, verdict: Verdict) -> bool:
    """Return True if its recorded cells were rehearsed, and it fails only for their recordings."""
    unusable = [freshness for freshness in found.freshness if freshness.problem]
    if not unusable or set(verdict.test_errors) != {freshness.problem for freshness in unusable}:
        return False
    return all(found.rehearsal_of(freshness.segment) for freshness in unusable)


def _summary(passing: list[Verdict], failed: int) -> str:
    tested = [verdict for verdict in passing if verdict.state != "not checked"]
    untested = count_untested(verdict.why_untested for verdict in passing)
    if not tested and not failed:
        return f"no notebook ran: {untested or 'there are none to run'}"
    summary = f"{counted(len(tested), 'notebook')} passed"
    if partly := sum(verdict.is_partly_tested for verdict in tested):
        summary += f", {partly} of them {PARTLY_TESTED}"
    if diverged := sum(verdict.state == "changed" for verdict in tested):
        summary += f", {diverged} of them with outputs that have diverged"
    if excused := sum(verdict.excused for verdict in tested):
        summary += f"; the tolerance excused {counted(excused, 'small difference')}"
    if failed:
        summary += f"; {failed} failed"
    if untested:
        summary += f"; {len(passing) - len(tested)} not run ({untested})"
    return summary


def _save(options: argparse.Namespace, project: Project) -> int:
    if not options.paths or options.shard or options.into:
        cure = "name the notebooks or folders to rewrite, and leave out --shard and --into"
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
            raise_any(verdict_of(found).failures)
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
