"""Refuse a policy that does not fit the project's notebooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError, nearest

if TYPE_CHECKING:
    from nbpress._project.project import Project


def check_globs_match(project: Project) -> None:
    """Raise if a policy entry's `match`, or a glob in its `after`, matches no notebook."""
    problems = []
    for number, policy in enumerate(project.settings.policy, 1):
        each_after = [(pattern,) for pattern in policy.after]
        for patterns in (policy.match, *each_after):
            if policy.generated or any(map(project.is_matched, patterns)):
                continue
            match = nearest(patterns[0], [source.name for source in project.all_sources], 0.5)
            cure = f'did you mean "{match}"?' if match else "write it from the project root"
            if any(globs.files(project.root, patterns[0])) and policy.rehearse is True:
                cure = "to test what lies outside the site, add `rehearse = {}` to the entry"
            cause = f'"{", ".join(patterns)}" in policy[{number}] matches no notebook'
            problems.append(Problem(project.settings_file, cause, cure))
    if problems:
        raise UsageError(*problems)


def check_pages_wait_for_pages(project: Project) -> None:
    """Raise if a page comes `after` a notebook that is no page, which no build would run."""
    pages = [source for source in project.all_sources if source.is_page]
    for source in pages:
        policy = source.policy
        is_only_tested = policy.shows_no_run and policy.rehearse_in == "tests"
        if is_only_tested or policy.is_idle:
            continue
        for pattern in policy.after:
            matches_outside = project.matching([pattern], project.outside_sources)
            if matches_outside and not project.matching([pattern], pages):
                cause = f'it comes after "{pattern}", which is no page, so no build runs that'
                cure = "move that notebook into the site"
                raise UsageError(Problem(source.name, cause, cure))
