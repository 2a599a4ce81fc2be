"""What a recording depends on besides its code: the project's files and installed libraries."""

from __future__ import annotations

import functools
import importlib.metadata
import os
import platform
import posixpath
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from nbpress._base import git, globs
from nbpress._base.files import file_digest, is_inside
from nbpress._project.project import Project

# Ignored code is made by a build, such as _version.py, and differs from machine to machine.
BUILD_PRODUCT = re.compile(r"\.(py[cdi]?|so|dll|dylib|[oa]|c|cpp|h)$|\.(egg|dist)-info/")
_NAMES_PER_COMMAND = 500


def watched_files(project: Project, patterns: tuple[str, ...]) -> dict[str, str]:
    return without_build_products(project, globs.digests(project.root, patterns), patterns)


def without_build_products(
    project: Project, digests: dict[str, str], patterns: tuple[str, ...] = ()
) -> dict[str, str]:
    """A file that one of the `patterns` names in full is always kept."""
    suspects = [name for name in digests if BUILD_PRODUCT.search(name) and name not in patterns]
    products = _ignored(project, suspects)
    return {name: digest for name, digest in digests.items() if name not in products}


def changed_files(project: Project, then: dict[str, str], now: dict[str, str]) -> list[str]:
    """A file that git ignores counts only where it exists, since a fresh clone lacks it."""
    differing = {name for name, _ in then.items() ^ now.items()}
    ignored = _ignored(project, differing - (then.keys() & now.keys()))
    # A new ignored file does count in a folder whose other ignored files the recording lists.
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
    """Return the names that `.gitignore` matches. The files need not exist."""
    wanted = sorted(name for name in names if not name.startswith(("../", "/")))
    command = ("--no-literal-pathspecs", "-c", "core.quotePath=false", "check-ignore", "--")
    answers = (
        git.ask(project.checkout, *command, *wanted[start : start + _NAMES_PER_COMMAND]) or ""
        for start in range(0, len(wanted), _NAMES_PER_COMMAND)
    )
    return {name for answer in answers for name in answer.split("\n") if name}


def is_in_hook_environment() -> bool:
    """pre-commit and prek install a hook by itself, without the project's libraries."""
    prefix = Path(sys.prefix)
    return "PRE_COMMIT" in os.environ and (
        prefix.name.startswith("py_env-") or prefix.parent.name == "hooks"
    )


def library_path(root: Path) -> tuple[str, ...] | None:
    """Return the folders that hold the project's libraries, or None if they cannot be found."""
    if not is_in_hook_environment():
        return tuple(sys.path)
    activated = [Path(folder).parent for folder in os.get_exec_path()]
    beside = [folder / name for folder in (root, Path.cwd()) for name in (".venv", "venv")]
    for prefix in (*activated, *beside):
        # The environment in which the docs are built is one that has nbpress.
        found = prefix.glob("[Ll]ib/site-packages"), prefix.glob("lib/python*/site-packages")
        folders = tuple(str(folder) for group in found for folder in group)
        if prefix != Path(sys.prefix) and installed_version("nbpress", folders):
            return folders
    return None


@functools.cache
def installed_version(name: str, folders: tuple[str, ...]) -> str | None:
    if name == "python":
        return None if is_in_hook_environment() else platform.python_version()
    found = importlib.metadata.distributions(name=name, path=list(folders)) if name else []
    return next((distribution.version for distribution in found), None)
