"""`nbpress check`."""

from __future__ import annotations

import argparse
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, counted
from nbpress._commands import console
from nbpress._page.links import Linker
from nbpress._page.pipeline import recall
from nbpress._page.resolve import link_problems
from nbpress._page.survey import Survey, survey
from nbpress._page.verdict import HOW_TO_TEST, count_untested, verdict_of
from nbpress._project.disagreements import hints_after_failure
from nbpress._project.project import Project
from nbpress._run.cache.store import Cache
from nbpress._run.myst import include_problems, nested_code_cells
from nbpress._run.order import prerequisites


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_paths(parser)


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    sources = project.select(options.paths)
    prerequisites(project)  # Raises on a cycle.
    linker, cache = Linker(project), Cache(project)
    console.warn_if_empty(project)
    surveys = [survey(source, project) for source in sources]
    problems = [problem for found in surveys for problem in _errors(found, linker, cache)]
    if problems:
        for hint in hints_after_failure(project):
            console.warn(str(hint))
        raise ProjectError(*problems)
    if sources:
        tested = counted(sum(not found.why_untested for found in surveys), "notebook")
        print(f"`check` runs no code; `nbpress run` would test {tested}.")
        if idle := count_untested(found.why_untested for found in surveys if found.lacks_rehearsal):
            print(f"Nothing tests the code of {idle}. To test one, {HOW_TO_TEST}.")
        print(f"{counted(len(sources), 'notebook')} checked, no problems")
    return 0


def _errors(found: Survey, linker: Linker, cache: Cache) -> list[Problem]:
    if found.freshness or found.source.policy.mode == "saved":
        found = recall(found, cache)  # A cached rehearsal may show a divergence.
    verdict = verdict_of(found)
    errors = verdict.build_errors
    for problem in (*verdict.build_notices, *found.secrets):
        console.warn(str(problem))
    if not found.source.is_page:
        return errors
    if rival := linker.project.rival_page(found.source):
        errors.append(rival)
    try:
        # The links of an original lead on from its copy, so they are left to the build.
        if found.plan and any(map(linker.project.site_path, found.source.pair.paths)):
            errors += link_problems(found.plan.notebook, linker)
            errors += include_problems(found.plan.notebook, linker.project)
        if found.plan:
            errors += nested_code_cells(found.plan.notebook)
    except ProjectError as error:
        errors += error.problems
    return list(dict.fromkeys(errors))
