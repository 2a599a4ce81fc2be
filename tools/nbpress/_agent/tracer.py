"""Enter in a ledger every path that a kernel, its native code or its children pass to Linux."""

from __future__ import annotations

import collections
import ctypes
import errno
import os
import socket
import sys
from typing import Any

from . import seccomp
from .ledger import Access, Ledger, access_of_open

END_OF_RUN = "/nbpress/end-of-run"
"""A kernel asks for this path to say that what follows is not the notebook's doing."""

_PathArgument = tuple[Access, int | None, int]
"""The access, the argument that holds a folder's descriptor if any, and the one with the path."""

_PATHS: dict[str, list[_PathArgument]] = {
    "stat": [("stat", None, 0)],
    "fstatat": [("stat", 0, 1)],
    "statx": [("stat", 0, 1)],
    "access": [("probe", None, 0)],
    "faccessat": [("probe", 0, 1)],
    "readlink": [("probe", None, 0)],
    "readlinkat": [("probe", 0, 1)],
    "chdir": [("probe", None, 0)],
    "execve": [("read", None, 0)],
    "creat": [("replace", None, 0)],
    "truncate": [("update", None, 0)],
    "mkdir": [("mkdir", None, 0)],
    "mkdirat": [("mkdir", 0, 1)],
    "unlink": [("remove", None, 0)],
    "unlinkat": [("remove", 0, 1)],
    "rename": [("read", None, 0), ("remove", None, 0), ("remove", None, 1)],
    "renameat": [("read", 0, 1), ("remove", 0, 1), ("remove", 2, 3)],
    "link": [("read", None, 0), ("replace", None, 1)],
    "linkat": [("read", 0, 1), ("replace", 2, 3)],
    "symlink": [("replace", None, 1)],
    "symlinkat": [("replace", 1, 2)],
}
_AT_FDCWD = -100
_USUAL_PATH, _LONGEST_PATH = 256, 4096


def ask_to_be_traced(keeper: socket.socket) -> bool:
    """In the kernel: hand the keeper the means to trace this process, if it can."""
    keeper.send(str(os.getpid()).encode())
    if keeper.recv(1) != b"y" or (listener := seccomp.install()) is None:
        return False
    socket.send_fds(keeper, [b"."], [listener])
    os.close(listener)
    return True


class Tracer:
    def __init__(self, ledger: Ledger, follows_git: bool) -> None:
        self._ledger, self._follows_git = ledger, follows_git
        self._tried = "", ""
        self._listings = collections.Counter[str]()
        self.report: dict[str, Any] | None = None

    def serve(self, kernel: socket.socket) -> None:
        """In the keeper: answer `ask_to_be_traced`, then trace for as long as anything runs."""
        if not (process := kernel.recv(32)):
            return
        kernel.send(b"y" if self._can_trace(int(process)) else b"n")
        for listener in socket.recv_fds(kernel, 1, 1)[1]:
            for thread, call, arguments in seccomp.waiting_calls(listener):
                try:
                    self._on_call(thread, call, arguments)
                except (FileNotFoundError, ProcessLookupError):
                    continue  # The caller is gone, or gave a descriptor that is not open.
                except Exception as error:  # Whatever it is, the caller must not wait for ever.
                    self._ledger.blind_spot = f"a process could not be watched ({error})"

    def _can_trace(self, process: int) -> bool:
        if not seccomp.is_supported():
            return False
        try:  # A container or a security policy may forbid either.
            self._memory = _Memory()
            self._memory.read(process, 0, 1)
            os.readlink(f"/proc/{process}/cwd")
        except OSError:
            return False
        return True

    def _on_call(self, thread: int, call: str, arguments: list[int]) -> None:
        paths: list[_PathArgument]
        if call == "getdents":
            self._count_listing(thread, arguments)
            return
        if call == "openat":
            paths = [(access_of_open(arguments[2]), 0, 1)]
        elif call == "open":
            paths = [(access_of_open(arguments[1]), None, 0)]
        elif call == "openat2":
            flags = int.from_bytes(self._memory.read(thread, arguments[2], 8), sys.byteorder)
            paths = [(access_of_open(flags), 0, 1)]
        else:
            paths = _PATHS[call]
        for access, folder, name in paths:
            path = self._memory.string(thread, arguments[name])
            if not path:
                continue
            if access == "stat" and "/../" not in path and self._ledger.is_library(path):
                continue  # Most calls are these, from imports.
            if path == END_OF_RUN:
                self.report = self._report()
                return
            if not path.startswith("/"):
                path = os.path.join(_folder(thread, arguments, folder), path)
            # Libraries ask git for their version as they load, and git looks at every file.
            # Following it would make each edit and each commit rerun all their notebooks.
            if self._follows_git or self._ledger.is_library(path) or not _is_git(thread):
                self._allow_for_trial(thread, access, path)
                self._ledger.note(access, path)
            elif access not in ("read", "stat", "probe", "mkdir"):
                self._ledger.warn_of_change(access, path)

    def _count_listing(self, thread: int, arguments: list[int]) -> None:
        folder = _folder(thread, arguments, 0)
        if not self._ledger.is_library(folder):
            with open(f"/proc/{thread}/fdinfo/{arguments[0] & 0xFFFFFFFF}", "rb") as state:
                self._listings[folder] += state.readline().split() == [b"pos:", b"0"]

    def _report(self) -> dict[str, Any]:
        """The ledger takes each opening of a folder for a listing.

        But `find` opens the current folder only to come back to it, and SQLite to flush it.
        """
        report = self._ledger.report()
        report["listings"] = {
            path: min(count, self._listings[os.path.realpath(path)])
            for path, count in report["listings"].items()
        }
        return report

    def _allow_for_trial(self, thread: int, access: Access, path: str) -> None:
        """HDF5 opens a file for update just before it truncates it, and reads nothing between."""
        if access == "update" and not self._ledger.has_read(path):
            self._tried = path, _bytes_read(thread)
        elif access == "replace" and self._tried[0] == path:
            count = _bytes_read(thread)
            if count and count == self._tried[1]:
                self._ledger.forget_read(path)


def _bytes_read(thread: int) -> str:
    try:
        with open(f"/proc/{thread}/task/{thread}/io", encoding="ascii") as counters:
            return f"{thread} {counters.readline()}"
    except OSError:
        return ""


class _Memory:
    """Reads other processes' memory, with process_vm_readv(2)."""

    def __init__(self) -> None:
        self._read = ctypes.CDLL(None, use_errno=True).process_vm_readv
        self._read.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 5]
        self._buffer = ctypes.create_string_buffer(_LONGEST_PATH)
        self._ours = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), _LONGEST_PATH)
        self._theirs = (ctypes.c_size_t * 2)()

    def read(self, thread: int, address: int, size: int) -> bytes:
        """Return fewer bytes where the memory ends, and none for a bad address."""
        self._theirs[0], self._theirs[1] = address, size
        count = self._read(thread, self._ours, 1, self._theirs, 1, 0)
        if count < 0 and (number := ctypes.get_errno()) != errno.EFAULT:
            raise OSError(number, os.strerror(number))
        return ctypes.string_at(self._buffer, max(count, 0))

    def string(self, thread: int, address: int) -> str:
        text, end, _ = self.read(thread, address, _USUAL_PATH).partition(b"\0")
        if not end:
            text = self.read(thread, address, _LONGEST_PATH).partition(b"\0")[0]
        return os.fsdecode(text)


def _folder(thread: int, arguments: list[int], index: int | None) -> str:
    descriptor = _AT_FDCWD if index is None else ctypes.c_int(arguments[index]).value
    entry = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
    return os.readlink(f"/proc/{thread}/{entry}")


def _is_git(thread: int) -> bool:
    return os.readlink(f"/proc/{thread}/exe").endswith("/git")
