"""Where the project's folders lie in its copy.

The copy of /home/me/lib lies at BASE/home/me/lib, among links to its neighbours. So a relative
path leads where it always does, and a path in the copy is a real one once BASE is taken off.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterable
from typing import Any

from .ledger import BYTECODE, link_target


def in_folder(folder: str, path: str) -> str:
    """Return where `path`, which is absolute, lies in a folder that mirrors the file system."""
    return folder + os.path.splitdrive(path)[1]


def as_prefix(path: str) -> str:
    """On Windows, PYTHONPATH or an editable install may spell a folder in another case."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep


def prefixes(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(as_prefix, paths))


class Places:
    def __init__(self, request: dict[str, Any]) -> None:
        self.base: str = request["base"]
        self.folders: list[str] = request["folders"]
        """The real folders that are copied. Their paths hold no link."""
        self.checkout: str = request["checkout"]
        """If the copy is of another commit: the BASE under which that is checked out."""
        self.exempt: list[str] = request["exempt"]
        """Folders that are used where they are, even if they lie in the project."""
        self._real = prefixes(self.folders)
        self._copied = prefixes(map(self.place, self.folders))
        self._exempt = prefixes(self.exempt)
        self._installed = prefixes(request["installed"])
        self._linked = prefixes(request["linked"])
        self._drive: str = os.path.splitdrive(self.folders[0])[0]
        self._resolved = functools.lru_cache(maxsize=4096)(os.path.realpath)

    def place(self, real: str) -> str:
        return in_folder(self.base, real)

    def real(self, place: str) -> str:
        return self._drive + place.removeprefix(self.base)

    def source(self, place: str) -> str:
        """Return what a path in the copy is a copy of."""
        real = self.real(place)
        if not self.checkout:
            return real
        checked_out = in_folder(self.checkout, real)
        # A checkout links to the files that git ignores, since they are in no commit.
        return real if link_target(checked_out) == real else checked_out

    def in_copy(self, path: str) -> str | None:
        """Return the counterpart of a real path, or None if the path needs none."""
        if not self.is_real(path):
            if as_prefix(path).startswith(self._exempt):
                return None
            folder, name = os.path.split(path)  # It may still lead there, through a link.
            path = os.path.join(self._resolved(folder), name)
        if not self.is_real(path):
            return None
        top = next(f for f in self.folders if as_prefix(path).startswith(as_prefix(f)))
        return self.place(top) + path[len(top) :]

    def is_real(self, path: str) -> bool:
        """Return True if the path is spelt as one of the real project's."""
        inside = as_prefix(path)
        return inside.startswith(self._real) and not inside.startswith(self._exempt)

    def is_in_copy(self, path: str) -> bool:
        return as_prefix(path).startswith(self._copied)

    def is_installed(self, path: str) -> bool:
        """Return True for a file of an installed library that this run must not change."""
        return as_prefix(path).startswith(self._installed)

    def is_linked(self, path: str) -> bool:
        """Return True for what the project links to, if that is not copied."""
        return as_prefix(path).startswith(self._linked) and BYTECODE not in path + os.sep


def make_link(target: str, place: str) -> bool:
    """Return True if it worked. Most users of Windows may link only folders, as junctions."""
    reached = os.path.join(os.path.dirname(place), target)
    is_folder = sys.platform == "win32" and os.path.isdir(reached)  # Only Windows asks which.
    with contextlib.suppress(OSError):
        os.symlink(target, place, is_folder)
        return True
    if sys.platform == "win32" and is_folder and not os.path.lexists(place):
        import _winapi

        try:
            _winapi.CreateJunction(reached, place)
            return True
        except OSError:
            with contextlib.suppress(OSError):
                os.rmdir(place)  # A junction starts as an empty folder, which a failure leaves.
    return False
