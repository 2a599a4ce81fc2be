"""The files that a run touched, each with the state in which the run first found it."""

from __future__ import annotations

import collections
import contextlib
import importlib.util
import os
import stat
from collections.abc import Callable, Sequence
from typing import Any, Literal

Access = Literal["read", "update", "append", "replace", "remove", "mkdir", "stat", "probe"]
"""`read` of a folder lists it. `stat` may learn a size, `probe` only whether the path exists."""

BYTECODE = f"{os.sep}__pycache__{os.sep}"
_MOST_LINKS = 40  # Where Linux gives up too.


def signature(path: str) -> list[int] | None:
    """Return what changes whenever the file does, or None if there is no file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns] if is_file else None


def kind(path: str) -> str:
    try:
        return "folder" if stat.S_ISDIR(os.stat(path).st_mode) else "file"
    except (OSError, ValueError):
        return "absent"


def listing(path: str) -> list[str] | None:
    try:
        return sorted(os.listdir(path))
    except (OSError, ValueError):
        return None


def link_target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except (OSError, ValueError):
        return None


def access_of_open(flags: int) -> Access:
    if flags & (os.O_TRUNC | os.O_EXCL):
        return "replace"
    if flags & os.O_RDWR:
        return "update"
    if flags & os.O_WRONLY:
        return "append"
    return "probe" if flags & getattr(os, "O_PATH", 0) else "read"


class Ledger:
    def __init__(
        self, libraries: Sequence[str], before_change: Callable[[Access, str], None] | None
    ) -> None:
        """Files under `libraries` are taken not to change during the run."""
        self._libraries = tuple(os.path.join(folder, "") for folder in libraries)
        self._before_change = before_change
        self._before: dict[str, list[int] | None] = {}
        self._read: set[str] = set()
        self._replaced: set[str] = set()
        self._created: set[str] = set()
        self._opened_to_write: set[str] = set()
        self._made_folders: set[str] = set()
        self._listed: dict[str, list[str] | None] = {}
        self._probed: dict[str, str] = {}
        self._sized: dict[str, list[int] | None] = {}
        self._links: dict[str, str | None] = {}
        self._listings = collections.Counter[str]()
        self._stats = collections.Counter[str]()
        self.blind_spot = ""
        """What the run did that could not be watched."""

    def note(self, access: Access, path: str) -> None:
        """Call this before the access happens, with an absolute path."""
        if BYTECODE in path or path.endswith("__pycache__"):
            if access == "read" and path.endswith(".pyc"):
                with contextlib.suppress(ValueError):
                    self.note("read", importlib.util.source_from_cache(path))
            return
        path = self._normalise(path)
        if access in ("read", "update", "stat", "probe"):
            path = self._past_own_links(path)
        if self.is_library(path):
            if access == "read":
                self._read.add(path)
            return
        self._note_link(path)
        if access == "mkdir":
            self._made_folders.add(path)
        elif access in ("stat", "probe"):
            self._on_probe(access, path)
        elif access == "read":
            self._on_read(path)
        else:
            self._on_change(access, path)

    def report(self) -> dict[str, Any]:
        """Return what has been seen so far."""
        return {
            "before": dict(self._before),
            "read": sorted(self._read),
            "replaced": sorted(self._replaced),
            "created": sorted(self._created),
            "made folders": sorted(self._made_folders),
            "listed": dict(self._listed),
            "probed": dict(self._probed),
            "sized": {path: state for path, state in self._sized.items() if state},
            "links": {path: target for path, target in self._links.items() if target},
            "listings": dict(self._listings),
            "stats": dict(self._stats),
            "blind spot": self.blind_spot,
        }

    def with_changes(self, report: dict[str, Any]) -> dict[str, Any]:
        """Add the files that were written. Call this late: buffers are flushed at exit."""
        # Databases are opened for writing even by those who only read them.
        opened = self._opened_to_write & report["before"].keys()
        changed = {path for path in opened if signature(path) != self._before[path]}
        return report | {"written": sorted(changed.union(report["replaced"]))}

    def has_read(self, path: str) -> bool:
        return self._normalise(path) in self._read

    def forget_read(self, path: str) -> None:
        self._read.discard(self._normalise(path))

    def is_library(self, path: str) -> bool:
        return (path + os.sep).startswith(self._libraries)

    def warn_of_change(self, access: Access, path: str) -> None:
        if self._before_change:
            self._before_change(access, path)

    def _normalise(self, path: str) -> str:
        """Remove ".." as the system does: after a link, it leads out of the link's target."""
        head, parent, tail = (path + os.sep).partition(f"{os.sep}..{os.sep}")
        if not parent:
            return os.path.normpath(path)
        head = os.path.normpath(head or os.sep)
        if self._note_link(head):
            head = os.path.realpath(head)
        return self._normalise(os.path.join(os.path.dirname(head), tail.lstrip(os.sep)))

    def _past_own_links(self, path: str) -> str:
        """A link that the run made is no input of the run, but what it leads to is."""
        head, hops = path, 0
        while self._replaced and hops < _MOST_LINKS and head != (parent := os.path.dirname(head)):
            if head in self._replaced and (target := link_target(head)):
                head = path = self._normalise(os.path.join(parent, target) + path[len(head) :])
                hops += 1
            else:
                head = parent
        return path

    def _note_link(self, path: str) -> str | None:
        if path not in self._links:
            self._links[path] = link_target(path)
        return self._links[path]

    def _on_probe(self, access: Access, path: str) -> None:
        if path not in self._probed:
            self._probed[path] = kind(path)
        if access == "stat" and self._probed[path] == "file":
            self._stats[path] += 1
            if path not in self._sized:
                self._sized[path] = signature(path)

    def _on_read(self, path: str) -> None:
        if path in self._listed or kind(path) == "folder":
            self._listings[path] += 1
            if path not in self._listed:
                self._probed.setdefault(path, "folder")
                self._listed[path] = listing(path)
        elif path not in self._replaced:
            self._read.add(path)
            if path not in self._before:
                self._before[path] = signature(path)

    def _on_change(self, access: Access, path: str) -> None:
        self.warn_of_change(access, path)
        if path not in self._replaced and kind(path) == "absent":
            self._created.add(path)
        if access in ("replace", "remove"):
            self._replaced.add(path)
            return
        self._before.setdefault(path, signature(path))
        self._opened_to_write.add(path)
        if access == "update" and path not in self._replaced:
            self._read.add(path)
