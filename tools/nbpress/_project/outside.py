"""Notebooks and sphinx-gallery scripts that are tested where they lie, and are no pages.

A policy entry names them, and has a table in `rehearse`. Only the commands take them.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nbpress._base import globs
from nbpress._notebook.gallery import read_script
from nbpress._notebook.pairing import Pair, Twin, find_pairs
from nbpress._project.schema import Mode, Policy
from nbpress._project.source import Source

if TYPE_CHECKING:
    from nbpress._project.project import Project

_GALLERY_HEADERS = ("GALLERY_HEADER.*", "README.*", "readme.*")


def find_outside(project: Project) -> list[Source]:
    """Return the notebooks outside the site, and the scripts, that an entry asks to have tested."""
    files: set[Path] = set()
    scripts: set[Path] = set()
    for pattern in _patterns(project):
        for path in globs.files(project.root, pattern):
            files.add(path)
            if _is_script(path, pattern, project):
                scripts.add(path)

    # A script with a Jupytext header is a notebook like any other.
    scripts -= {path for pair in find_pairs(scripts) for path in pair.paths}
    sources = []
    for pair in find_pairs(path for path in files if not project.site_path(path)):
        if not any(map(project.site_path, pair.paths)):
            sources.append(_source(project.without_unpaired(pair), project))
    for path in sorted(scripts):
        script = _source(Pair(None, (Twin(path, "py"),)), project)
        reader = functools.partial(read_script, path.name)
        sources.append(dataclasses.replace(script, converter=reader))
    return sources


def with_outside(pages: list[Source], outside: list[Source], project: Project) -> list[Source]:
    """Join the pages and the `outside` sources, merging a symlinked page with its target."""
    others = {source.path.resolve(): source for source in outside}
    joined = []
    for page in pages:
        if not project.is_excluded(page):
            for path in page.files:
                if path.resolve() in others:
                    page = _with_real_file(page, others.pop(path.resolve()))
        joined.append(page)
    return [*joined, *others.values()]


def how_to_test(pattern: str) -> str:
    return (
        "to test it where it lies, run `nbpress init --test --write`, or add a [[policy]] entry "
        f'with match = "{pattern}" and rehearse = {{}}'
    )


def _with_real_file(page: Source, real: Source) -> Source:
    """Return a page that is a symlink, with its target `real` among its files.

    If the page's own policy runs nothing, the target's policy says how it is tested.
    """
    policy = page.policy
    if policy.is_idle:
        policy = dataclasses.replace(real.policy, match=policy.match, mode=policy.mode)
    copies = tuple(path for path in real.files if path not in page.files)
    return dataclasses.replace(page, policy=policy, copies=(*page.copies, *copies))


def _patterns(project: Project) -> Iterator[str]:
    """Yield the globs of each policy entry that has a table in `rehearse`."""
    for policy in project.settings.policy:
        if isinstance(policy.rehearse, dict):
            # "**" stands for the rest of the site, and not for every fixture in the repository.
            yield from (pattern for pattern in policy.match if pattern != "**")


def _is_script(path: Path, pattern: str, project: Project) -> bool:
    """Return True if a file that the glob matched is a script to test.

    A glob that ends in ".py" names scripts. A folder gives those that sphinx-gallery runs.
    """
    if path.suffix != ".py" or path.name in ("__init__.py", "conftest.py"):
        return False
    if pattern.endswith(".py"):
        return True
    if not path.name.startswith("plot"):
        return False
    return not project.site_path(path) or has_gallery_header(path.parent)


def has_gallery_header(folder: Path) -> bool:
    return any(any(folder.glob(header)) for header in _GALLERY_HEADERS)


def _source(pair: Pair, project: Project) -> Source:
    name = project.name(pair.source)
    policy = _without_a_page(project.policy_of(pair.paths), pair)
    # With its suffix, the name cannot be that of a page.
    return Source(pair, name, docname=name, policy=policy, is_page=False)


def _without_a_page(policy: Policy, pair: Pair) -> Policy:
    """Return the policy for a notebook that is only tested, and is no page.

    No page shows a run of it, so it is tested against the outputs that its file can hold.
    """
    if policy.mode in ("run", "saved"):
        mode: Mode = "saved" if pair.source == pair.ipynb else "none"
        policy = dataclasses.replace(policy, mode=mode)
    return dataclasses.replace(policy, rehearse_in="tests")
