"""Enter in a ledger every path that a kernel, its native code or its children pass to Linux."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import mmap
import os
import socket
import stat
import sys
from typing import Any

from .copy_on_write import CopyOnWrite, WriteRefused
from .ledger import LOOKS, Access, Ledger, access_of_open
from .ptrace import Ptrace
from .shortcuts import unread_paths

END_OF_RUN = "/nbpress/end-of-run"
"""A kernel asks for this path to say that what follows is not the notebook's doing."""

_PathArgument = tuple[Access, int | None, int]
"""The access, the argument that holds a folder's descriptor if any, and the one with the path."""

_PATHS: dict[str, list[_PathArgument]] = {
    "stat": [("stat", None, 0)],
    "fstatat": [("stat", 0, 1)],
    "statx": [("stat", 0, 1)],
    "access": [("probe", None, 0)],
    "accessat": [("probe", 0, 1)],
    "chdir": [("probe", None, 0)],
    "execve": [("read", None, 0)],
    "creat": [("replace", None, 0)],
    "truncate": [("update", None, 0)],
    "chmod": [("touch", None, 0)],
    "chmodat": [("touch", 0, 1)],
    "mkdir": [("mkdir", None, 0)],
    "mkdirat": [("mkdir", 0, 1)],
    "mknodat": [("create", 0, 1)],
    "unlink": [("remove", None, 0)],
    "unlinkat": [("remove", 0, 1)],
    "rename": [("move", None, 0), ("remove", None, 1)],
    "renameat": [("move", 0, 1), ("remove", 2, 3)],
    "link": [("update", None, 0), ("create", None, 1)],
    "linkat": [("update", 0, 1), ("create", 2, 3)],
    "symlink": [("create", None, 1)],
    "symlinkat": [("create", 1, 2)],
}
_MOVE_CURRENT_FOLDERS = {"chdir", "fchdir", "rename", "renameat"}
_AT_FDCWD = -100
_SOCKET_ADDRESS_BYTES = 110


class Untraceable(Exception):
    """The run is about to do what a traced process cannot."""


class Tracer:
    def __init__(
        self, ptrace: Ptrace, ledger: Ledger, request: dict[str, Any], bulk_reads: mmap.mmap
    ) -> None:
        self._ptrace, self._ledger, self._bulk_reads = ptrace, ledger, bulk_reads
        self._follows_git = request["follows git"]
        self._copy = CopyOnWrite(request["copy"]) if request["copy"] else None
        self._threads: dict[int, tuple[str, bool]] = {}
        """Each thread's current folder, and whether it is git. Good for one epoch of `ptrace`."""
        self._epoch = 0
        self._opened_unread = "", ""
        self._listings = collections.Counter[str]()
        self.report: dict[str, Any] | None = None

    def trace(self) -> None:
        """Return when the kernel has ended. On an exception, the call in hand has not been made."""
        for call in self._ptrace.calls():
            try:
                # They came before this call, and order tells an input from the run's own work.
                self._ledger.note_past_reads(unread_paths(self._bulk_reads))
                for access, folder, position in self._path_arguments(call):
                    self._on_path(call, access, folder, position)
            except (FileNotFoundError, ProcessLookupError):
                continue  # The caller is gone, or gave a descriptor that is not open.
            except (WriteRefused, Untraceable):
                raise
            except Exception as error:  # Whatever it is, the notebook must go on.
                self._ledger.blind_spot = f"a process could not be watched ({error})"

    def _path_arguments(self, call: str) -> list[_PathArgument]:
        ptrace = self._ptrace
        if call == "openat":
            return [(access_of_open(ptrace.argument(2)), 0, 1)]
        if call == "open":
            return [(access_of_open(ptrace.argument(1)), None, 0)]
        if call == "openat2":
            flags = int.from_bytes(ptrace.read(ptrace.argument(2), 8), sys.byteorder)
            return [(access_of_open(flags), 0, 1)]
        if call in _MOVE_CURRENT_FOLDERS:
            ptrace.follow_to_its_end()
        elif call == "getdents":
            self._count_listing()
        elif call == "bind":
            self._note_socket()
        elif call in ("ptrace", "clone"):
            raise Untraceable("it uses a debugger")
        return _PATHS.get(call, [])

    def _on_path(self, call: str, access: Access, folder: int | None, position: int) -> None:
        if not (path := self._ptrace.path(position)):
            return
        if access == "stat" and "/../" not in path and self._ledger.is_library(path):
            return  # Most calls are these, from imports.
        if path == END_OF_RUN:
            self.report = self._report()
            return
        current, is_git = self._thread()
        if path[0] != "/":
            path = f"{self._opened_folder(folder) or current}/{path}"
        if call == "execve" and _gains_privileges(path):
            raise Untraceable(f"it runs {path}, which gains privileges")
        if self._copy and (instead := self._copy.instead_of(access, path)):
            if self._ptrace.replace_path(position, instead):
                path = instead
            elif access not in LOOKS:
                self._copy.save(access, path)
        elif self._copy and access in LOOKS and call != "execve":
            self._look_through_link(self._copy, path, position)
        # Libraries ask git for their version as they load, and git looks at every file.
        # Following it would make each edit and each commit rerun all their notebooks.
        if self._follows_git or not is_git:
            if access not in LOOKS:
                self._forget_trial_read(access, path)
            self._ledger.note(access, path)

    def _look_through_link(self, copy: CopyOnWrite, path: str, position: int) -> None:
        """Make tar, and whatever else asks for the kind of a file, see a file and not our link."""
        if real := copy.linked_file(path):
            self._ptrace.replace_path(position, real)

    def _thread(self) -> tuple[str, bool]:
        thread = self._ptrace.thread
        if self._epoch != self._ptrace.epoch:
            self._epoch, self._threads = self._ptrace.epoch, {}
        if thread not in self._threads:
            folder, program = (os.readlink(f"/proc/{thread}/{name}") for name in ("cwd", "exe"))
            self._threads[thread] = folder.rstrip("/"), program.endswith("/git")
        return self._threads[thread]

    def _opened_folder(self, position: int | None) -> str | None:
        """Return the folder whose descriptor is that argument. None means the current one."""
        if position is None:
            return None
        descriptor = ctypes.c_int(self._ptrace.argument(position)).value
        if descriptor == _AT_FDCWD:
            return None
        return os.readlink(f"/proc/{self._ptrace.thread}/fd/{descriptor}")

    def _count_listing(self) -> None:
        folder, ptrace = self._opened_folder(0), self._ptrace
        if folder and not self._ledger.is_library(folder):
            state = f"/proc/{ptrace.thread}/fdinfo/{ptrace.argument(0) & 0xFFFFFFFF}"
            with open(state, "rb") as lines:
                self._listings[folder] += lines.readline().split() == [b"pos:", b"0"]

    def _note_socket(self) -> None:
        """A Unix socket is a file that the run makes, as multiprocessing's forkserver does."""
        size = min(self._ptrace.argument(2) & 0xFFFFFFFF, _SOCKET_ADDRESS_BYTES)
        address = self._ptrace.read(self._ptrace.argument(1), size)
        is_file = int.from_bytes(address[:2], sys.byteorder) == socket.AF_UNIX
        if is_file and (path := os.fsdecode(address[2:].partition(b"\0")[0])):
            self._ledger.note("create", os.path.join(self._thread()[0], path))

    def _report(self) -> dict[str, Any]:
        """The ledger takes each opening of a folder for a listing, so correct its counts.

        `find` opens the current folder only to come back to it, and SQLite to flush it.
        """
        report = self._ledger.report()
        report["listings"] = {
            path: min(count, self._listings[os.path.realpath(path)])
            for path, count in report["listings"].items()
        }
        return report

    def _forget_trial_read(self, access: Access, path: str) -> None:
        """HDF5 opens a file for update just before it truncates it, and reads nothing between."""
        if access == "update" and not self._ledger.has_read(path):
            self._opened_unread = path, _bytes_read(self._ptrace.thread)
        elif access == "replace" and self._opened_unread[0] == path:
            count = _bytes_read(self._ptrace.thread)
            if count and count == self._opened_unread[1]:
                self._ledger.forget_read(path)


def _bytes_read(thread: int) -> str:
    try:
        with open(f"/proc/{thread}/task/{thread}/io", encoding="ascii") as counters:
            return f"{thread} {counters.readline()}"
    except OSError:
        return ""


def _gains_privileges(program: str) -> bool:
    """Tell a program such as sudo, which would run without its privileges under a filter."""
    with contextlib.suppress(OSError):
        status = os.stat(program)
        return bool(status.st_mode & stat.S_ISUID) and status.st_uid != os.geteuid()
    return False
