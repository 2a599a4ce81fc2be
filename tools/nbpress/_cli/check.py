"""`nbpress check`."""

from __future__ import annotations

import argparse
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, counted
from nbpress._cli import console
from nbpress._execution.order import prerequisites
from nbpress._page.links import Linker
from nbpress._page.repair import repair
from nbpress._project import Project
from nbpress._site.survey import survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_paths(parser)


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    sources = project.select(options.paths)
    prerequisites(project)  # Raises on a cycle.
    linker = Linker(project)
    problems: list[Problem] = []
    for source in sources:
        found = survey(source, project)
        problems += found.errors
        for problem in found.warnings:
            console.warn(str(problem))
        try:
            if found.plan:
                repaired = repair(found.plan.notebook, linker)
                problems += repaired.problems + repaired.doubts
        except ProjectError as error:
            problems += error.problems
    if problems:
        raise ProjectError(*problems)
    print(f"{counted(len(sources), 'notebook')} checked, no problems")
    return 0
