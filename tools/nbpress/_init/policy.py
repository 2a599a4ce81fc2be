"""The shortest policy under which each page keeps the outputs that it had."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator

from nbpress._init.old_build import OldBuild, Treatment
from nbpress._init.pages import OldPage
from nbpress._project import Project, Source
from nbpress._settings.schema import Policy


def exceptions(pages: list[OldPage], usual: Treatment) -> Iterator[Policy]:
    """Yield entries for the notebooks that their own outputs or metadata set apart."""
    groups: dict[Treatment, list[Source]] = {}
    for page in pages:
        if page.treatment and not (page.patterns and page.treatment.mode == "saved"):
            groups.setdefault(_in_effect(page.treatment, usual), []).append(page.source)
    groups.pop(_in_effect(usual, usual), None)
    for treatment, sources in groups.items():
        timeout = None if treatment.timeout == usual.timeout else treatment.timeout
        match, mode, allow_errors = literal_globs(sources), treatment.mode, treatment.allow_errors
        yield Policy(match, mode, timeout=timeout, allow_errors=allow_errors)


def rule(usual: Treatment, project: Project) -> Policy | None:
    """Return the last entry, unless the other notebooks did what they do by default."""
    if usual.mode == "run" and not usual.allow_errors:
        return None
    return Policy((_in_docs("**", project),), usual.mode, allow_errors=usual.allow_errors)


def exclusions(pages: list[OldPage], project: Project, old: OldBuild) -> dict[str, tuple[str, ...]]:
    """Give each of MyST-NB's exclude patterns a glob that means the same, or else its files.

    MyST-NB matches from the right, and only the file that it reads; nbpress matches from the
    root, and either file of a pair.
    """
    sources, globs = [page.source for page in pages if page.treatment], {}
    for pattern in old.values.get("excluded", []):
        wanted = [page.source for page in pages if pattern in page.patterns]
        spellings = (_in_docs(pattern, project), _in_docs(f"**/{pattern}", project), pattern)
        same = [glob for glob in spellings if project.matching([glob], sources) == wanted]
        globs[pattern] = (same[0],) if wanted and same else literal_globs(wanted)
    return globs


def literal_globs(sources: list[Source]) -> tuple[str, ...]:
    return tuple(re.sub(r"[*?\[]", r"[\g<0>]", source.name) for source in sources)


def _in_effect(treatment: Treatment, usual: Treatment) -> Treatment:
    """Limits make no difference to a notebook that is not run."""
    if treatment.mode == "run":
        return treatment
    return dataclasses.replace(treatment, timeout=usual.timeout, allow_errors=False)


def _in_docs(pattern: str, project: Project) -> str:
    return f"{project.name(project.docs)}/{pattern}".removeprefix("./")
