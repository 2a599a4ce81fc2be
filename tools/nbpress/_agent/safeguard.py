"""Undo what a rehearsal does to the real working tree.

A rehearsal runs in a copy, but an absolute path or a link still leads to the real files. Each is
saved just before its first change, and put back when the rehearsal ends. The saved files lie in
the cache folder, under the keeper's process id, so that they outlast even a killed keeper.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import Any

from .ledger import Access, listing


def is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return True


def saved_files(folder: str) -> Iterator[tuple[str, str]]:
    """Yield each file that one keeper saved, with the place that it came from."""
    for parent, _, names in os.walk(folder):
        for name in names:
            saved = os.path.join(parent, name)
            yield saved, saved[len(folder) :]


class Safeguard:
    def __init__(self, request: dict[str, Any], keeper: int) -> None:
        self._guarded = tuple(os.path.join(folder, "") for folder in request["guarded"])
        self._exempt = tuple(os.path.join(folder, "") for folder in request["exempt"])
        self._shelf = request["shelf"]
        self._folder = os.path.join(self._shelf, str(keeper))
        self._seen: set[str] = set()

    def before_change(self, access: Access, path: str) -> None:
        parent, name = os.path.split(path)
        # Removing a link leaves its target alone.
        is_entry = access == "remove"
        path = os.path.join(os.path.realpath(parent), name) if is_entry else os.path.realpath(path)
        if not path.startswith(self._guarded) or path.startswith(self._exempt):
            return
        if is_entry and os.path.isdir(path) and not os.path.islink(path):
            for child in listing(path) or []:  # The folder is being moved.
                self.before_change(access, os.path.join(path, child))
        elif path not in self._seen:
            self._seen.add(path)
            if os.path.isfile(path):
                self._save(path)

    def restore(self) -> None:
        for saved, path in saved_files(self._folder):
            if _state(saved) == _state(path):
                os.remove(saved)
                continue
            with contextlib.suppress(OSError):  # It stays saved, and the next build says where.
                _copy(saved, path)
                os.remove(saved)
        for parent, _, _ in os.walk(self._folder, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(parent)

    def _save(self, path: str) -> None:
        # If another rehearsal has changed the file already, the original is the one it saved.
        keepers = [name for name in listing(self._shelf) or [] if name.isdigit()]
        earlier = [os.path.join(self._shelf, k) + path for k in keepers if is_running(int(k))]
        _copy(next(filter(os.path.lexists, earlier), path), self._folder + path)


def _copy(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    draft = os.path.join(os.path.dirname(target), f".nbpress-{os.getpid()}.tmp")
    shutil.copy2(source, draft, follow_symlinks=False)
    os.replace(draft, target)


def _state(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
