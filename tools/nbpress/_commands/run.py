"""`nbpress run`."""

from __future__ import annotations

import argparse
import collections
import dataclasses
import re
from pathlib import Path

from nbpress._base.errors import counted
from nbpress._commands import console
from nbpress._page.survey import Survey, execute, raise_any, survey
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
    console.add_scheduler(parser)


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    sources = order.with_prerequisites(project, project.select(options.paths))
    surveys = [survey(source, project) for source in sources]
    if options.shard:
        weights = {found.source.name: _weight(found, project) for found in surveys}
        mine = order.shard(weights, order.prerequisites(project), *options.shard)
        surveys = [found for found in surveys if found.source.name in mine]
    for found in surveys:
        for problem in (verdict.problem for verdict in found.verdicts if verdict.problem):
            console.warn(str(problem))
    # Recordings are for `check` and the build to insist on; a rehearsal comes before making one.
    surveys = [
        dataclasses.replace(found, verdicts=[v for v in found.verdicts if not v.problem])
        for found in surveys
    ]
    scheduler = Scheduler(project, console.progress(), options.scheduler, options.force)
    surveys = execute(project, surveys, scheduler.run)
    raise_any(problem for found in surveys for problem in (*found.errors, *found.failures))
    for found in surveys:
        for problem in (*found.fatal_divergences, *found.notices):
            console.warn(str(problem))
    print(_summary(surveys, project))
    return 0


def _summary(surveys: list[Survey], project: Project) -> str:
    idle = collections.Counter(_why_idle(s) for s in surveys if not s.jobs(project.settings))
    reasons = ", ".join(f"{count} {reason}" for reason, count in idle.items())
    if passed := len(surveys) - idle.total():
        rest = f"; {idle.total()} not run ({reasons})" if idle else ""
        return f"{counted(passed, 'notebook')} passed{rest}"
    return f"no notebook ran: {reasons}" if idle else "no notebook ran: there are none to run"


def _why_idle(found: Survey) -> str:
    mode = found.source.policy.mode
    if mode in ("saved", "none"):
        return f'with mode = "{mode}"'
    return "recorded, with no rehearsal" if found.plan and found.plan.segments else "with no code"


def _weight(found: Survey, project: Project) -> int:
    """Not from past timings, which differ between the machines that must agree on the split."""
    jobs = found.jobs(project.settings)
    return sum(_START_UP_WEIGHT + sum(len(step.code) for step in job.steps) for job in jobs)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f'"{text}" is not N/TOTAL with N from 1 to TOTAL')
    return int(found[1]), int(found[2])
