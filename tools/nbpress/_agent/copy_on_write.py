"""Lead a traced run's paths into the copy of the project, and fill the copy as the run goes.

A folder gets its entries when a path first reaches it. A file gets its content just before its
first change. Until then it is *lent*: a call that only looks at it is given the real file's path.
So a run costs what it touches, however large the project is.
"""

from __future__ import annotations

import collections
import contextlib
import errno
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from .ledger import BYTECODE, LOOKS, MOST_LINKS, Access, link_target, listing
from .mirror import MAKE_ROOM, Mirror, is_placeholder

_NEED_NO_CONTENT = ("remove", "create", "mkdir")
_OWN_PROCESS = ("/proc/self", "/proc/thread-self")


class WriteRefused(OSError):
    """The change cannot be made safely. The message ends with the cure."""


class CannotLend(Exception):
    """The run changes a file that it holds open. It must start again, and be lent nothing."""


class _Loop(Exception):
    """The path's links lead in a circle."""


class _Reached(NamedTuple):
    path: str
    """Where a path leads, without any link or "..". The root is ""."""
    is_diverted: bool
    """Whether the system would end up elsewhere, so that the call must be given this path."""


class CopyOnWrite:
    def __init__(self, request: dict[str, Any]) -> None:
        self.mirror = Mirror(request)
        self.places = self.mirror.places
        self._lends = request["lends"]
        self._read_in_place = tuple(request["read in place"])
        self._folders: dict[str, _Reached] = {}
        """Where each folder's path has led since the last change."""
        self._borrowers: dict[str, set[int]] = collections.defaultdict(set)
        """The processes that may have opened each real file."""
        self._process = 0

    def route(
        self, access: Access, path: str, process: int, follows: bool, may_lend: bool = True
    ) -> str | None:
        """Get the copy ready for an access. Return the path to use, unless it is `path`.

        `follows` says whether the call follows a link at the end of the path.
        """
        self._process = process
        if access not in LOOKS:
            self._folders.clear()
            self._refuse_if_installed(access, path)
        elif f"{path}/".startswith(self._read_in_place):
            return None
        ending = "/" if path.endswith("/") else ""
        with _stopping_if_no_room(self.places.real(path)):
            try:
                place, is_diverted = self._reach(path, follows)
            except _Loop:
                return self.places.in_copy(path)
            if access not in LOOKS and self.places.is_protected(place):
                reason = f"this run may not change {place}, which the project links to"
                raise WriteRefused(errno.EROFS, f"{reason}; link to its folder instead")
            if access == "move":
                self._fetch_all(place)
            elif access not in _NEED_NO_CONTENT and self._is_placeholder(place):
                if access in LOOKS and may_lend and self._lends:
                    return self._lend(access, place) + ending
                self._fetch(place, is_emptied=access == "replace")
        return place + ending if is_diverted else None

    def before_change_through(self, descriptor_path: str) -> None:
        """Raise `CannotLend` if a call such as `fchmod` would change a lent file, a real one."""
        if descriptor_path in self._borrowers:
            raise CannotLend

    def true_status(self, path: str, status: os.stat_result) -> os.stat_result:
        """Return the real file's status if `status` is a placeholder's, and else `status`."""
        if is_placeholder(status):
            place = os.path.realpath(path)
            if self.places.is_in_copy(place):
                return os.stat(self.places.source(place))
        return status

    def _refuse_if_installed(self, access: Access, path: str) -> None:
        # Not "update": a library may open its own database for writing, only to read it.
        is_change = access in ("replace", "append", "remove", "move")
        if is_change and self.places.is_installed(path) and BYTECODE not in f"{path}/":
            reason = f"the old side of a diff may not change the installed {path}"
            raise WriteRefused(errno.EROFS, f"{reason}; mark the cell `# nbpress: skip`")

    def _reach(self, path: str, follows: bool, links: int = 0) -> _Reached:
        """Follow a path as the system would, but step into the copy where it enters the project."""
        if not path or path in self.places.exempt:
            return _Reached(path, False)
        folder, _, name = path.rpartition("/")
        parent, is_diverted = self._reach_folder(folder, links)
        if name in ("", "."):
            return _Reached(parent, is_diverted)
        place = f"{parent}/{name}"
        if place in _OWN_PROCESS:  # Here it would mean the tracer.
            place = f"/proc/{self._process}"
        elif self.places.folders.get(place):
            place, is_diverted = self.places.place(place), True

        # The links beside the copy stand for the project's neighbours, and must not show as links.
        is_beside = place.startswith(self.places.base) and not self.places.is_in_copy(place)
        if name == ".." and os.path.isdir(parent or "/"):
            onward = self._reach(parent.rpartition("/")[0], follows, links)
        elif (follows or is_beside) and (target := link_target(place)):
            if links > MOST_LINKS:
                raise _Loop
            onward = self._reach(os.path.join(parent or "/", target), follows, links + 1)
            is_diverted |= is_beside
        else:
            self._fill(place)
            return _Reached(place, is_diverted)
        return _Reached(onward.path, is_diverted or onward.is_diverted)

    def _reach_folder(self, folder: str, links: int) -> _Reached:
        if folder in self._folders:
            return self._folders[folder]
        reached = self._reach(folder, True, links)
        if not folder.startswith(("/proc/", "/dev/")):  # Descriptors come and go.
            self._folders[folder] = reached
        return reached

    def _fill(self, place: str) -> None:
        known_links = len(self.mirror.folder_links)
        self.mirror.fill(place)
        if len(self.mirror.folder_links) > known_links:  # Their targets now lie in the copy.
            self._folders.clear()

    def _is_placeholder(self, place: str) -> bool:
        try:
            return self.places.is_in_copy(place) and is_placeholder(os.lstat(place))
        except OSError:
            return False

    def _lend(self, access: Access, place: str) -> str:
        """Return the real file behind a placeholder, and note that the process may open it."""
        source = self.places.source(place)
        if access != "stat":
            self._borrowers[self._without_links(source)].add(self._process)
        return source

    def _without_links(self, source: str) -> str:
        """Return a source's path as /proc shows it. Only in a checkout can it hold links."""
        return os.path.realpath(source) if self.places.checkout else source

    def _fetch(self, place: str, is_emptied: bool = False) -> None:
        """Give a placeholder its content. Raises `CannotLend` if the real file is held open."""
        source = self._without_links(self.places.source(place))
        if any(_holds_open(process, source) for process in self._borrowers.get(source, ())):
            raise CannotLend  # That reader would not see the change.
        with _stopping_if_no_room(source):
            self.mirror.fetch(place, is_emptied)

    def _fetch_all(self, place: str) -> None:
        """Fetch a file or a whole folder before it moves, as a moved placeholder has no source."""
        if self._is_placeholder(place):
            self._fetch(place)
        elif self.places.is_in_copy(place) and not os.path.islink(place):
            self._fill(place)
            for name in listing(place) or []:
                self._fetch_all(f"{place}/{name}")


def _holds_open(process: int, file: str) -> bool:
    """Return True if the process has the file open, or mapped into its memory."""
    descriptors = f"/proc/{process}/fd"
    if any(link_target(f"{descriptors}/{name}") == file for name in listing(descriptors) or []):
        return True
    with contextlib.suppress(OSError), open(f"/proc/{process}/maps", "rb") as mappings:
        return os.fsencode(f" {file}\n") in mappings.read()
    return False


@contextlib.contextmanager
def _stopping_if_no_room(real: str) -> Iterator[None]:
    """Turn an error in copying a real file into `WriteRefused`."""
    try:
        yield
    except WriteRefused:
        raise
    except OSError as error:
        reason = f"nbpress could not copy {real} ({error.strerror})"
        raise WriteRefused(error.errno, f"{reason}; {MAKE_ROOM}") from None
