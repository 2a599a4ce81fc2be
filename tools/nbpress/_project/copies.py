"""Notebooks that the build copies into the site, and the originals that they are copies of."""

from __future__ import annotations

import dataclasses
import functools
import posixpath
from pathlib import Path
from typing import TYPE_CHECKING

from nbpress._base import git, globs
from nbpress._notebook.pairing import Pair, find_pairs
from nbpress._project.source import Source

if TYPE_CHECKING:
    from nbpress._project.project import Project


def find_originals(project: Project) -> list[Pair]:
    """Return the notebooks that the build copies into the site from elsewhere.

    They are those outside the site that an entry with `generated` names by their folder.
    """
    files: set[Path] = set()
    for policy in project.settings.policy:
        for pattern in policy.match:
            if policy.generated and not pattern.startswith("**"):
                files.update(globs.files(project.root, pattern))
    pairs = find_pairs(path for path in files if not project.site_path(path))
    return [pair for pair in pairs if not any(map(project.site_path, pair.paths))]


def copies_with_their_originals(
    project: Project, sources: list[Source], originals: list[Pair]
) -> list[Source]:
    """Return the sources for a build: each copy gets its original's policy and recordings."""
    original_of = match_copies(project, sources, originals)
    known = []
    for source in sources:
        original = original_of.get(source.name)
        if original is None:
            known.append(source)
            continue
        policy = project.policy_of([*original.paths, *source.files])
        copies = tuple(original.paths)
        known.append(
            dataclasses.replace(source, policy=policy, copies=copies, original=original.source)
        )
    return known


def originals_in_place_of_copies(
    project: Project, sources: list[Source], originals: list[Pair]
) -> list[Source]:
    """Return the sources for a command, with each copy replaced by its original.

    A command reads each original, since its copy may be out of date or not made yet.
    """
    original_of = match_copies(project, sources, originals)
    not_copied_yet = list(originals)
    known = []
    for source in sources:
        original = original_of.get(source.name)
        if original is None:
            known.append(source)
        elif original in not_copied_yet:
            not_copied_yet.remove(original)
            name = project.name(original.source)
            policy = project.policy_of([*original.paths, *source.files])
            copies = tuple(source.files)
            known.append(Source(original, name, source.docname, policy, copies=copies))
    for original in not_copied_yet:
        name = project.name(original.source)
        docname = posixpath.splitext(name)[0]
        known.append(Source(original, name, docname, project.policy_of(original.paths)))
    return known


def match_copies(project: Project, sources: list[Source], originals: list[Pair]) -> dict[str, Pair]:
    """Return the original of each source that is a copy, by the source's name.

    A copy has the file name of its original, and git does not track it.
    """
    if not originals:
        return {}
    tracked = git.tracked_files(project.root) or set()
    by_file_name: dict[str, list[Pair]] = {}
    for pair in originals:
        for path in pair.paths:
            by_file_name.setdefault(path.name, []).append(pair)
    original_of = {}
    for source in sources:
        namesakes = by_file_name.get(source.path.name)
        if namesakes and source.path not in tracked:
            likeness = functools.partial(_folders_in_common, source.path)
            original_of[source.name] = max(namesakes, key=likeness)
    return original_of


def _folders_in_common(copied: Path, original: Pair) -> int:
    """Count the innermost folders that have the same names in both paths.

    So of "a/intro.ipynb" and "b/intro.ipynb", the first is the original of "docs/a/intro.ipynb".
    """
    count = 0
    for ours, theirs in zip(copied.parents, original.source.parents, strict=False):
        if ours.name != theirs.name:
            break
        count += 1
    return count
