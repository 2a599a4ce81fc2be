"""The files that a recording depends on, and which of them have changed since it was made."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from nbpress._base import git, globs
from nbpress._base.files import file_digest, is_inside
from nbpress._project.project import Project

# Ignored code is made by a build, such as _version.py, and differs from machine to machine.
_BUILD_PRODUCT = re.compile(r"\.(py[cdi]?|so|dll|dylib|[oa]|c|cpp|h)$|\.(egg|dist)-info/")
_NAMES_PER_COMMAND = 500


def watched_files(project: Project, patterns: tuple[str, ...]) -> dict[str, str]:
    return without_build_products(project, globs.digests(project.root, patterns), patterns)


def without_build_products(
    project: Project, digests: dict[str, str], patterns: tuple[str, ...] = ()
) -> dict[str, str]:
    """A file that one of the `patterns` names in full is always kept."""
    suspects = [name for name in digests if _BUILD_PRODUCT.search(name) and name not in patterns]
    products = _ignored(project, suspects)
    return {name: digest for name, digest in digests.items() if name not in products}


def changed_files(project: Project, then: dict[str, str], now: dict[str, str]) -> list[str]:
    """A file that git ignores counts only where it exists, since a fresh clone lacks it."""
    differing = {name for name, _ in then.items() ^ now.items()}
    ignored = _ignored(project, differing - (then.keys() & now.keys()))
    # A new one counts if it joins ignored files that the recording knew of.
    known = _ignored(project, then) if ignored - then.keys() else set()
    folders = set(map(posixpath.dirname, known))
    joined = {name for name in ignored - then.keys() if posixpath.dirname(name) in folders}
    return sorted(differing - ignored | joined)


def digests_now(project: Project, names: Iterable[str]) -> dict[str, str]:
    paths = {name: project.root / name for name in names}
    found = {
        name: is_inside(path, project.root) and file_digest(path) for name, path in paths.items()
    }
    return {name: digest for name, digest in found.items() if digest}


def _ignored(project: Project, names: Iterable[str]) -> set[str]:
    """Git answers by its rules, so the files need not exist."""
    wanted = sorted(name for name in names if not name.startswith(("../", "/")))
    command = ("--no-literal-pathspecs", "-c", "core.quotePath=false", "check-ignore", "--")
    answers = (
        git.ask(project.checkout, *command, *wanted[start : start + _NAMES_PER_COMMAND]) or ""
        for start in range(0, len(wanted), _NAMES_PER_COMMAND)
    )
    return {name for answer in answers for name in answer.split("\n") if name}
