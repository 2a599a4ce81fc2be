"""The links in notebooks that a build with nbpress would warn of."""

from __future__ import annotations

import contextlib

from nbpress._base.errors import Problem, ProjectError
from nbpress._page.links import Linker
from nbpress._page.resolve import link_problems
from nbpress._project.project import Project


def broken_links(project: Project) -> list[Problem]:
    linker = Linker(project)
    problems = []
    for source in project.all_sources:
        with contextlib.suppress(ProjectError):  # The survey of the new project reports it.
            if source.path in project.source_by_path:
                problems += link_problems(source.read(), linker, with_doubts=False)
    return problems
