"""The files that a run touched, each with the state in which the run first found it."""

from __future__ import annotations

import collections
import contextlib
import importlib.util
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

Access = Literal[
    "read",  # Of a folder: list it.
    "stat",  # May learn a size.
    "probe",  # Learns only whether the path exists.
    "update",  # Read and write.
    "append",
    "replace",
    "create",  # Fails if there is a file.
    "remove",  # Also the target of a rename.
    "move",  # The source of a rename.
    "mkdir",
    "touch",  # Changes the permissions, the owner or the times.
]
LOOKS = frozenset({"read", "stat", "probe"})
"""The accesses that change nothing."""

Signature = list[int] | None
NOT_TAKEN = [-1]
"""In place of a signature: the file was there, and must date from before the run."""
BYTECODE = f"{os.sep}__pycache__{os.sep}"
MOST_LINKS = 40  # Where Linux gives up too.
_O_PATH = getattr(os, "O_PATH", 0)


def signature(path: str) -> Signature:
    """Return the size, the time of change and the ctime of a file, or None if there is no file."""
    try:
        return signature_of(os.stat(path))
    except (OSError, ValueError):
        return None


def signature_of(status: os.stat_result) -> Signature:
    is_file = stat.S_ISREG(status.st_mode)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns] if is_file else None


def last_change(state: list[int]) -> int:
    """Return when a file last changed, from its signature.

    That is its ctime, which no program can set back. On Windows, ctime is the time of creation.
    """
    return state[1] if os.name == "nt" else state[2]


def kind(path: str) -> str:
    """Return what is at the path: "folder", "file" or "absent"."""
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
        return os.readlink(path).removeprefix("\\\\?\\")  # Windows adds that.
    except (OSError, ValueError):
        return None


def folders_above(path: str) -> Iterator[str]:
    """Yield the path's parent, then that folder's parent, and so on up to the root."""
    parent = os.path.dirname(path)
    while parent != path:
        yield parent
        path = parent
        parent = os.path.dirname(path)


def access_of_open(flags: int) -> Access:
    if flags & os.O_EXCL:
        return "create"
    if flags & os.O_TRUNC:
        return "replace"
    if flags & os.O_WRONLY:
        return "append"
    if flags & (os.O_RDWR | os.O_CREAT):
        return "update"
    return "probe" if flags & _O_PATH else "read"


class Ledger:
    def __init__(self, libraries: Sequence[str]) -> None:
        """Files under `libraries` are taken not to change during the run."""
        self._libraries = tuple(os.path.join(folder, "") for folder in libraries)
        self._read: dict[str, Signature] = {}
        self._replaced: set[str] = set()
        self._read_back: set[str] = set()
        """What the run read after it had written it."""
        self._opened_to_write: dict[str, Signature] = {}
        self._made_folders: set[str] = set()
        self._listed: dict[str, list[str] | None] = {}
        self._probed: dict[str, str] = {}
        self._sized: dict[str, Signature] = {}
        self._links: dict[str, str] = {}
        self._listings = collections.Counter[str]()
        self._source_reads = collections.Counter[str]()
        """How often each Python file, or its bytecode, was opened for reading."""
        self._stats = collections.Counter[str]()
        self._folders: dict[str, str | None] = {}
        """`_input_at` for folders, since a run may read very many files of one."""
        self.blind_spot = ""
        """What the run did that could not be watched."""
        self.true_status: Callable[[str, os.stat_result], os.stat_result] = lambda _, found: found
        """Turns the status of a placeholder in a copy into that of the file which it stands for."""

    def note(self, access: Access, path: str) -> None:
        """Enter an access to an absolute path. Call this before the access happens."""
        if BYTECODE in path or path.endswith("__pycache__"):
            if access == "read" and path.endswith(".pyc"):
                with contextlib.suppress(ValueError):
                    self.note("read", importlib.util.source_from_cache(path))
            return
        if access not in LOOKS:
            self._on_change(access, self._normalise(path))
            return
        found = self._input_at(path)
        if not found:
            if access == "read":
                self._read_back.add(os.path.normpath(path))
        elif self.is_library(found):
            if access == "read":
                self._read[found] = None
        elif access == "read":
            if found.endswith(".py"):
                self._source_reads[found] += 1
            self._on_read(found)
        else:
            self._on_probe(access, found)

    def note_past_reads(self, paths: Iterable[str]) -> None:
        """Enter files that were read a while ago, with no change by the run since."""
        for path in filter(None, map(self._input_at, paths)):
            is_code = BYTECODE in path or path.endswith(".py")
            if is_code or path in self._opened_to_write or self.is_library(path):
                self.note("read", path)
            else:
                self._read.setdefault(path, NOT_TAKEN)

    def report(self) -> dict[str, Any]:
        """Return what has been seen so far."""
        return {
            "read": dict(self._read),
            "read back": sorted(self._read_back),
            "replaced": sorted(self._replaced),
            "opened to write": dict(self._opened_to_write),
            "made folders": sorted(self._made_folders),
            "listed": dict(self._listed),
            "probed": dict(self._probed),
            "sized": dict(self._sized),
            "links": dict(self._links),
            "listings": dict(self._listings),
            "source reads": dict(self._source_reads),
            "stats": dict(self._stats),
            "blind spot": self.blind_spot,
        }

    def with_changes(self, report: dict[str, Any]) -> dict[str, Any]:
        """Return the report with the paths "written". Call this late: exit flushes buffers."""
        # Databases are opened for writing even by those who only read them.
        opened = report["opened to write"]
        written = {path for path in opened if signature(path) != opened[path]}
        for path in report["replaced"]:
            written.add(path)
            if os.path.islink(path):
                continue
            for folder, _, names in os.walk(path):  # A folder that was moved here has files.
                written.update(os.path.join(folder, name) for name in names)
        return report | {"written": sorted(written)}

    def has_read(self, path: str) -> bool:
        return self._normalise(path) in self._read

    def forget_read(self, path: str) -> None:
        self._read.pop(self._normalise(path), None)

    def is_library(self, path: str) -> bool:
        return (path + os.sep).startswith(self._libraries)

    def _input_at(self, path: str) -> str | None:
        """Return the path in its normal form, or None if what lies there is the run's own work."""
        folder, _, name = path.rpartition(os.sep)
        if name in ("", ".", "..") or "/" in name:
            return self._past_own_work(self._normalise(path))
        if folder not in self._folders:
            self._note_links_in(self._normalise(folder + os.sep))
            found = self._past_own_work(self._normalise(folder + os.sep))
            self._folders[folder] = found and os.path.join(found, "")
        normal = self._folders[folder]
        if not normal:
            return self._past_own_work(self._normalise(path))
        path = normal + name
        return self._past_own_work(path) if path in self._replaced else path

    def _normalise(self, path: str) -> str:
        """Remove ".." as the system does: after a link, it leads out of the link's target."""
        head, parent, tail = (path + os.sep).partition(f"{os.sep}..{os.sep}")
        if not parent:
            return os.path.normpath(path)
        head = os.path.normpath(head or os.sep)
        target = link_target(head)
        if target:
            self._links.setdefault(head, target)
            head = os.path.realpath(head)
        return self._normalise(os.path.join(os.path.dirname(head), tail.lstrip(os.sep)))

    def _note_links_in(self, folder: str) -> None:
        """Note each link on the way to a folder. After a `chdir`, later paths do not show them."""
        if self.is_library(folder):
            return
        for part in (folder, *folders_above(folder)):
            target = link_target(part)
            if target:
                self._links.setdefault(part, target)

    def _past_own_work(self, path: str, links: int = 0) -> str | None:
        """Return the path, or None if the run has itself put it or a folder above it in place.

        If the run put a link there, follow it, since the target may still be an input.
        """
        above = [path, *folders_above(path)] if self._replaced else []
        if self._replaced.isdisjoint(above):
            return path
        if links >= MOST_LINKS:
            return None
        for head in reversed(above):
            target = link_target(head) if head in self._replaced else None
            if target:
                onward = os.path.join(os.path.dirname(head), target) + path[len(head) :]
                return self._past_own_work(self._normalise(onward), links + 1)
        return None

    def _status(self, path: str) -> os.stat_result | None:
        """Return the status of what the path leads to, or None. If the path is a link, note it."""
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                self._links.setdefault(path, link_target(path) or "")
                status = os.stat(path)
            return self.true_status(path, status)
        except (OSError, ValueError):
            return None

    def _on_probe(self, access: Access, path: str) -> None:
        if path not in self._probed:
            status = self._status(path)
            if not status:
                self._probed[path] = "absent"
            elif stat.S_ISDIR(status.st_mode):
                self._probed[path] = "folder"
            else:
                self._probed[path] = "file"
            state = signature_of(status) if status else None
            if state:
                self._sized[path] = state
        if access == "stat" and path in self._sized:
            self._stats[path] += 1

    def _on_read(self, path: str) -> None:
        if self._read.get(path):
            return
        status = self._status(path)
        if status and stat.S_ISDIR(status.st_mode):
            self._listings[path] += 1
            if path not in self._listed:
                self._probed.setdefault(path, "folder")
                self._listed[path] = listing(path)
        else:
            # A file that the run made by appending to it was not there before.
            is_new = path in self._opened_to_write and not self._opened_to_write[path]
            state = signature_of(status) if status and not is_new else None
            self._read.setdefault(path, state)

    def _on_change(self, access: Access, path: str) -> None:
        if access == "touch" or self.is_library(path):
            return
        if access == "mkdir":
            self._made_folders.add(path)
        elif access in ("update", "append"):
            if access == "update":
                self.note("read", path)
            self._opened_to_write.setdefault(path, signature(path))
        elif access != "move" and _will_fail(access, path):
            self.note("probe", path)
        else:
            if access == "move":
                self._read_all(path)
            self._replaced.add(path)
            self._folders.clear()

    def _read_all(self, path: str) -> None:
        """Enter a file or a whole folder as read. After a move, it may be read by its new name."""
        self.note("read", path)
        if os.path.islink(path):
            return
        for name in listing(path) or []:
            self._read_all(os.path.join(path, name))


def _will_fail(access: Access, path: str) -> bool:
    """Return True if a call will fail to create a file that exists, or to remove a full folder.

    `os.removedirs` tries the second on purpose.
    """
    if access == "create":
        return os.path.lexists(path)
    return os.path.isdir(path) and not os.path.islink(path) and bool(listing(path))
