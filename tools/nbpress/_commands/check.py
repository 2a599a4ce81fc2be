"""`nbpress check`."""

from __future__ import annotations

import argparse
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, counted
from nbpress._commands import console
from nbpress._page.links import Linker
from nbpress._page.resolve import link_problems
from nbpress._page.survey import findings, survey
from nbpress._project.project import Project, Source
from nbpress._run.cache.store import Cache
from nbpress._run.order import prerequisites


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_paths(parser)


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    sources = project.select(options.paths)
    prerequisites(project)  # Raises on a cycle.
    linker, cache = Linker(project), Cache(project)
    problems = [problem for source in sources for problem in _errors(source, linker, cache)]
    if problems:
        raise ProjectError(*problems)
    print(f"{counted(len(sources), 'notebook')} checked, no problems")
    return 0


def _errors(source: Source, linker: Linker, cache: Cache) -> list[Problem]:
    found = survey(source, linker.project)
    errors, warnings = findings(found, linker.project, cache)
    for problem in warnings:
        console.warn(str(problem))
    try:
        errors += link_problems(found.plan.notebook, linker) if found.plan else []
    except ProjectError as error:
        errors += error.problems
    return list(dict.fromkeys(errors))
