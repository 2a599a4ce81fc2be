"""Stand between a notebook and the standard library's functions that raise no audit event."""

from __future__ import annotations

import functools
import os
import pathlib
import threading
from collections.abc import Callable
from typing import Any

Function = tuple[Any, str]
"""A module or class, and the name of a function in it."""

EXISTENCE_TESTS: list[Function] = [
    *((os.path, name) for name in ("exists", "lexists", "isfile", "isdir", "islink")),
    *((pathlib.Path, name) for name in ("exists", "is_file", "is_dir", "is_symlink")),
]


def absolute_path(argument: Any) -> str | None:
    """Return None for what is no path, such as a descriptor."""
    try:
        path = os.fsdecode(argument or ".") if not isinstance(argument, int) else None
        return path and (path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
    except (TypeError, ValueError, OSError):
        return None


def wrap(function: Function, on_path: Callable[[str], None], inside: threading.local) -> None:
    """Call `on_path` first, unless the call comes from another function wrapped with `inside`."""
    holder, name = function
    original = getattr(holder, name)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        if getattr(inside, "is_busy", False):
            return original(*arguments, **options)
        inside.is_busy = True
        try:
            first = next(iter(arguments or options.values()), None)
            if options.get("dir_fd") is None and (path := absolute_path(first)):
                on_path(path)
            return original(*arguments, **options)
        finally:
            inside.is_busy = False

    # Pickle sends a function by name, and must find this very one there.
    is_method = holder is pathlib.Path
    wrapper.__module__ = "pathlib" if is_method else holder.__name__
    wrapper.__qualname__ = f"Path.{name}" if is_method else name
    # shutil chooses its safer ways by looking functions up in these sets.
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(wrapper)
    setattr(holder, name, wrapper)
