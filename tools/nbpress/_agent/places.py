"""Where the project's folders lie in its copy.

The copy of /home/me/lib lies at BASE/home/me/lib, among links to its neighbours. So a relative
path leads where it always does, and a path in the copy is a real one once BASE is taken off.

To a notebook, what the project links to is part of the project. So the copy grows: a folder is
added to it when a link to that folder is put in.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterable
from typing import Any

from .ledger import BYTECODE, folders_above, link_target

MARKS_OF_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}


def in_folder(folder: str, path: str) -> str:
    """Return where `path`, which is absolute, lies in a folder that mirrors the file system."""
    return folder + os.path.splitdrive(path)[1]


def as_prefix(path: str) -> str:
    """Return a path with a final separator for `startswith`, and on Windows in lower case."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep


def prefixes(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(as_prefix, paths))


class Places:
    def __init__(self, request: dict[str, Any]) -> None:
        self.base: str = request["base"]
        self.folders: dict[str, bool] = {}
        """The real folders that are copied, and whether each is diverted. Their paths hold no link.

        Even the real path of a diverted folder is led into the copy. The home folder is never
        diverted, since libraries keep their downloads there. Only a link leads to its copy.
        """
        self.protected: set[str] = set()
        """What the project links to and is not copied, so the run must not change it.

        A link in the copy can be among these too. Then nothing may be changed through it.
        """
        self.checkout: str = request["checkout"]
        """If the copy is of another commit: the BASE under which that is checked out."""
        self.exempt: list[str] = request["exempt"]
        """Folders that are used where they are, even if they lie in the project."""
        self.drive: str = request["drive"]
        self._real: tuple[str, ...] = ()
        self._copied: tuple[str, ...] = ()
        self._exempt = prefixes(self.exempt)
        self._installed = prefixes(request["installed"])
        self._resolved = functools.lru_cache(maxsize=4096)(os.path.realpath)
        for folder, is_diverted in request["folders"].items():
            self.add_folder(folder, is_diverted)
        for path in request["protected"]:
            self.protect(path)

    def add_folder(self, folder: str, is_diverted: bool) -> None:
        if folder not in self.folders:
            self.folders[folder] = False
            self._copied += (as_prefix(self.place(folder)),)
        if is_diverted and not self.folders[folder]:
            self.folders[folder] = True
            self._real += (as_prefix(folder),)

    def protect(self, path: str) -> None:
        self.protected.add(os.path.normcase(path))

    def place(self, real: str) -> str:
        """Return where a real path lies in the copy."""
        return in_folder(self.base, real).rstrip(os.sep)

    def real(self, place: str) -> str:
        """Return the real path for which one in the copy stands."""
        return self.drive + (place.removeprefix(self.base) or os.sep)

    def source(self, place: str) -> str:
        """Return the file from which a path in the copy gets its content."""
        real = self.real(place)
        if not self.checkout:
            return real
        checked_out = in_folder(self.checkout, real)
        # A checkout links to the files that git ignores, since they are in no commit.
        return real if link_target(checked_out) == real else checked_out

    def target(self, link: str) -> str:
        """Return the real path to which a link in the copy led before it was copied."""
        target = os.path.realpath(self.source(link))
        if self.checkout and as_prefix(target).startswith(as_prefix(self.checkout)):
            return self.drive + (target.removeprefix(self.checkout) or os.sep)
        return target

    def in_copy(self, path: str) -> str | None:
        """Return the counterpart of a real path, or None if the path needs none."""
        if not self.is_real(path):
            if self.is_exempt(path):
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

    def is_exempt(self, path: str) -> bool:
        return as_prefix(path).startswith(self._exempt)

    def is_in_copy(self, path: str) -> bool:
        return as_prefix(path).startswith(self._copied)

    def is_installed(self, path: str) -> bool:
        """Return True for a file of an installed library that this run must not change."""
        return as_prefix(path).startswith(self._installed)

    def is_protected(self, path: str) -> bool:
        """Return True for a path that is `protected`, or lies in a folder that is."""
        if not self.protected or BYTECODE in path + os.sep:
            return False
        for nearest in (path, *folders_above(path)):
            if os.path.normcase(nearest) in self.protected:
                return True
            if nearest in self.exempt:
                return False
        return False


def holds(folder: str, paths: Iterable[str]) -> bool:
    """Return True if any of the paths is the folder, or lies in it."""
    return any(as_prefix(path).startswith(as_prefix(folder)) for path in paths)


def is_data(path: str) -> bool:
    """Return False for a device or a Python environment. A run uses those where they are."""
    if path.startswith(("/proc/", "/sys/")):
        return False
    if os.path.isdir(path):
        return not any(os.path.exists(os.path.join(path, mark)) for mark in MARKS_OF_AN_ENVIRONMENT)
    return os.path.isfile(path) or not os.path.lexists(path)


def make_link(target: str, place: str) -> bool:
    """Make a link at `place`, and return True if that worked.

    Most users of Windows may link only folders, as junctions.
    """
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
