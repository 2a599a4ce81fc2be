"""The versions of libraries that a build of this project would run with."""

from __future__ import annotations

import functools
import importlib.metadata
import os
import platform
import sys
from pathlib import Path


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
