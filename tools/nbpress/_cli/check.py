"""`nbpress check`."""

from __future__ import annotations

import argparse
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, counted
from nbpress._cli import console
from nbpress._execution.forking import forked_map
from nbpress._execution.order import prerequisites
from nbpress._page.links import Linker
from nbpress._page.resolve import link_problems
from nbpress._project import Project, Source
from nbpress._site.survey import survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_paths(parser)


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    sources = project.select(options.paths)
    prerequisites(project)  # Raises on a cycle.
    linker = Linker(project)
    found = forked_map(lambda source: _errors(source, linker), sources)
    problems = [problem for errors in found for problem in errors]
    if problems:
        raise ProjectError(*problems)
    print(f"{counted(len(sources), 'notebook')} checked, no problems")
    return 0


def _errors(source: Source, linker: Linker) -> list[Problem]:
    found = survey(source, linker.project)
    found.faults += filter(None, [linker.project.rival_page(source)])
    for problem in found.warnings:
        console.warn(str(problem))
    if not found.plan:
        return found.errors
    try:
        links = link_problems(found.plan.notebook, linker)
    except ProjectError as error:
        return [*found.errors, *error.problems]
    return list(dict.fromkeys(found.errors + links))
