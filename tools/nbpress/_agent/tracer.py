"""Enter in a ledger every path that a kernel, its native code or its children pass to Linux."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import mmap
import os
import socket
import stat
import sys
from typing import Any, NamedTuple

from .copy_on_write import CannotLend, CopyOnWrite, WriteRefused
from .ledger import LOOKS, Access, Ledger, access_of_open
from .messages import END_OF_RUN, START_OF_RUN, STARTED_BY_IMPORT, STARTED_BY_RUN, TRIAL
from .notes import Notes
from .path_arguments import SYSTEM_CALLS, PathArgument, entry
from .ptrace import FOREIGN_CALL, Ptrace
from .shortcuts import unread_paths
from .sockets import TracedSockets

_MESSAGES = (TRIAL, START_OF_RUN, END_OF_RUN, STARTED_BY_IMPORT, STARTED_BY_RUN)


class _Thread(NamedTuple):
    folder: str
    program: str
    process: int
    asks_for_a_version: bool
    """Whether it is a git that an import started, as libraries do to learn their version.

    Git looks at every file, so following it would make each edit and commit rerun all notebooks.
    """


_MOVE_CURRENT_FOLDERS = {"chdir", "fchdir", "rename", "renameat", "renameat2"}
_RUN_PROGRAMS = {"execve", "execveat"}
# These would show the path of a lent file, refuse it, or miss a change to the copy.
_NEED_OWN_FILE = {*_RUN_PROGRAMS, "openat2", "inotify"}
# Their daemons read the current folder, and no tracer fills the copy for those.
_CONTAINER_CLIENTS = ("/docker", "/podman", "/nerdctl")
_BUILD_TOOLS = ("make", "gmake", "ninja", "samu")
_AT_FDCWD = -100
_FOLLOW_FLAGS = 0x100 | 0x400  # AT_SYMLINK_NOFOLLOW, and for linkat AT_SYMLINK_FOLLOW.
_RENAME_EXCHANGE = 2
_SOCKET_ADDRESS_BYTES = 110


class Untraceable(Exception):
    """The run is about to do what a traced process cannot."""


class Tracer:
    def __init__(
        self,
        ptrace: Ptrace,
        ledger: Ledger,
        notes: Notes,
        request: dict[str, Any],
        bulk_reads: mmap.mmap,
    ) -> None:
        self._ptrace, self._ledger, self._bulk_reads = ptrace, ledger, bulk_reads
        self._is_importing: dict[int, bool] = {}
        """Whether each Python process was importing a module when it last started a program."""
        self._follows_all_git: bool = request.get("may show a version", False)
        self._sockets = TracedSockets(notes)
        self.copy = CopyOnWrite(request["copy"]) if request["copy"] else None
        if self.copy:
            ledger.true_status = self.copy.true_status
        self._threads: dict[int, _Thread] = {}
        """Good for one epoch of `ptrace`."""
        self._epoch = 0
        self._opened_unread: dict[int, tuple[str, str]] = {}
        """The file that each thread last opened for update, and how much it had read by then."""
        self._listings = collections.Counter[str]()
        self.has_started = False
        self.report: dict[str, Any] | None = None

    def trace(self) -> None:
        """Handle each call until the kernel ends. On an exception, the last call is not made."""
        for call in self._ptrace.calls():
            try:
                # They came before this call, and order tells an input from the run's own work.
                self._ledger.note_past_reads(unread_paths(self._bulk_reads))
                self._on_call(call)
            except (FileNotFoundError, ProcessLookupError):
                continue  # The caller is gone, or gave a descriptor that is not open.
            except (WriteRefused, CannotLend, Untraceable):
                raise
            except Exception as error:
                self._on_unseen(f"a process could not be watched ({error})")

    def _on_unseen(self, reason: str) -> None:
        """Record a call that cannot be watched. In a copy it might harm a real file, so raise."""
        if self.copy:
            raise Untraceable(reason)
        self._ledger.blind_spot = reason

    def _on_call(self, call: str) -> None:
        if call in _MOVE_CURRENT_FOLDERS:
            self._ptrace.follow_to_its_end()
        if call == "getdents":
            self._count_listing()
        elif call in ("bind", "connect"):
            self._on_socket(call)
        elif call in ("fchmod", "ioctl"):
            self._on_change_through(0)
        elif call in ("ptrace", "clone"):
            raise Untraceable("it uses a debugger")
        elif call == FOREIGN_CALL:
            self._on_unseen("it runs a 32-bit program")
        elif call == "mount" and self.copy:
            raise Untraceable("it makes a sandbox of its own")
        for argument in self._path_arguments(call):
            self._on_path(call, argument)

    def _path_arguments(self, call: str) -> list[PathArgument]:
        ptrace = self._ptrace
        if call == "openat":
            return [_opened(ptrace.argument(2), 0, 1)]
        if call == "open":
            return [_opened(ptrace.argument(1), None, 0)]
        if call == "openat2":
            flags = int.from_bytes(ptrace.read(ptrace.argument(2), 8), sys.byteorder)
            return [_opened(flags, 0, 1)]
        if call == "renameat2" and ptrace.argument(4) & _RENAME_EXCHANGE:
            return [entry("move", 0, 1), entry("move", 2, 3)]
        return SYSTEM_CALLS.get("renameat" if call == "renameat2" else call, [])

    def _on_path(self, call: str, argument: PathArgument) -> None:
        """Handle one path of a call: lead it into the copy, and enter it in the ledger."""
        access, path = argument.access, self._ptrace.path(argument.position)
        if not path:  # The call acts on the descriptor itself.
            if access not in LOOKS and argument.folder is not None:
                self._on_change_through(argument.folder)
            return
        is_of_a_library = "/../" not in path and self._ledger.is_library(path)
        if is_of_a_library and (access == "stat" or not self.has_started):
            return  # Most calls are these, from imports.
        if is_of_a_library and access in LOOKS and self.report:
            return  # The cells are over, and the kernel is looking up versions.
        if path in _MESSAGES:
            self._on_message(path, argument.position)
            return
        thread = self._thread()
        if path[0] != "/":
            path = f"{self._opened_folder(argument.folder) or thread.folder}/{path}"
        if call in _RUN_PROGRAMS:
            self._check_program(path)
        if self.copy and not (is_of_a_library and access in LOOKS):
            self._lead_into_copy(self.copy, call, argument, path)
            path = self.copy.places.in_copy(path) or path
        if self.has_started and not thread.asks_for_a_version:
            if access == "stat" and thread.program in _BUILD_TOOLS and os.path.isfile(path):
                access = "read"  # It goes by the time, which tells of any change to the content.
            if access not in LOOKS:
                self._forget_trial_read(access, path)
            self._ledger.note(access, path)

    def _on_message(self, path: str, position: int) -> None:
        if path == TRIAL:
            self._ptrace.replace_path(position, "/")
        elif path == START_OF_RUN:
            self.has_started = True
            self._sockets.adopt_all(self._ptrace.thread)
        elif path == END_OF_RUN:
            self.report = self._report()
        else:
            self._is_importing[_status_of(self._ptrace.thread, "Tgid")] = path == STARTED_BY_IMPORT

    def _check_program(self, path: str) -> None:
        """Raise `Untraceable` for a program that would not work under the tracer."""
        if _gains_privileges(path):
            raise Untraceable(f"it runs {path}, which gains privileges")
        if self.copy and path.endswith(_CONTAINER_CLIENTS) and os.path.exists(path):
            raise Untraceable(f"it runs {path}")

    def _lead_into_copy(
        self, copy: CopyOnWrite, call: str, argument: PathArgument, path: str
    ) -> None:
        follows = argument.follows
        if argument.flags and self._ptrace.argument(argument.flags) & _FOLLOW_FLAGS:
            follows = not follows
        may_lend = call not in _NEED_OWN_FILE
        instead = copy.route(argument.access, path, self._thread().process, follows, may_lend)
        if instead and not self._ptrace.replace_path(argument.position, instead):
            raise Untraceable("a call could not be given another path")

    def _on_change_through(self, position: int) -> None:
        """Handle a call that changes a file through the descriptor in that argument."""
        if not self.copy:
            return
        file = self._opened_folder(position)
        if file:
            self.copy.before_change_through(file)

    def _thread(self) -> _Thread:
        """Describe the thread that makes the call."""
        number = self._ptrace.thread
        if self._epoch != self._ptrace.epoch:
            self._epoch, self._threads = self._ptrace.epoch, {}
        if number not in self._threads:
            folder, program = (os.readlink(f"/proc/{number}/{name}") for name in ("cwd", "exe"))
            name = os.path.basename(program)
            process = _status_of(number, "Tgid") if self.copy else number
            may_pass_over = name == "git" and not self._follows_all_git
            is_for_import = may_pass_over and self._was_started_by_import(number)
            self._threads[number] = _Thread(folder.rstrip("/"), name, process, is_for_import)
        return self._threads[number]

    def _was_started_by_import(self, process: int) -> bool:
        while process > 1 and process not in self._is_importing:
            process = _status_of(process, "PPid")
        return self._is_importing.get(process, False)

    def _opened_folder(self, position: int | None) -> str | None:
        """Return the folder whose descriptor is that argument. None means the current one."""
        if position is None:
            return None
        descriptor = ctypes.c_int(self._ptrace.argument(position)).value
        if descriptor == _AT_FDCWD:
            return None
        return os.readlink(f"/proc/{self._ptrace.thread}/fd/{descriptor}")

    def _count_listing(self) -> None:
        """Count a `getdents` call, if it starts the listing of a folder outside the libraries."""
        folder, ptrace = self._opened_folder(0), self._ptrace
        if folder and not self._ledger.is_library(folder):
            state = f"/proc/{ptrace.thread}/fdinfo/{ptrace.argument(0) & 0xFFFFFFFF}"
            with open(state, "rb") as lines:
                is_at_start = lines.readline().split() == [b"pos:", b"0"]
            if is_at_start:  # One listing takes several calls, and only the first counts.
                self._listings[folder] += 1

    def _on_socket(self, call: str) -> None:
        size = min(self._ptrace.argument(2) & 0xFFFFFFFF, _SOCKET_ADDRESS_BYTES)
        address = self._ptrace.read(self._ptrace.argument(1), size)
        descriptor = f"/proc/{self._ptrace.thread}/fd/{self._ptrace.argument(0) & 0xFFFFFFFF}"
        path = self._socket_file("create" if call == "bind" else "probe", address)
        if call == "bind":
            self._sockets.on_bind(descriptor, path)
        elif self.has_started and not self.report:
            self._sockets.on_connect(descriptor, address, path)

    def _socket_file(self, access: Access, address: bytes) -> str | None:
        """Return the file of a Unix socket's address, or None. Lead the call into the copy."""
        family = int.from_bytes(address[:2], sys.byteorder)
        if family != socket.AF_UNIX:
            return None
        name = os.fsdecode(address[2:].partition(b"\0")[0])
        if not name:
            return None
        thread = self._thread()
        path = os.path.normpath(os.path.join(thread.folder, name))
        instead = self.copy.route(access, path, thread.process, False) if self.copy else None
        if instead:
            self._replace_socket_path(address[:2], instead)
        if access == "create":
            self._ledger.note("create", instead or path)
        return path

    def _replace_socket_path(self, family: bytes, path: str) -> None:
        """Give the call another socket path. To keep it short, a descriptor names its folder."""
        folder, name = os.path.split(path)
        with contextlib.suppress(OSError):
            path = f"/proc/{os.getpid()}/fd/{_descriptor_of(folder)}/{name}"
        address = family + os.fsencode(path) + b"\0"
        if not self._ptrace.replace_data(1, address):
            raise Untraceable("a call could not be given another path")
        self._ptrace.replace_argument(2, len(address))

    def _report(self) -> dict[str, Any]:
        """Return the ledger's report, counting only the listings that read a folder's entries.

        The ledger takes each opening of a folder for a listing. But `find` opens the current
        folder only to come back to it, and SQLite to flush it.
        """
        report = self._ledger.report()
        report["listings"] = {
            path: min(count, self._listings[os.path.realpath(path)])
            for path, count in report["listings"].items()
        }
        return report

    def _forget_trial_read(self, access: Access, path: str) -> None:
        """Take back the read of a file that was opened for update and then emptied, as HDF5 does.

        That holds only if the thread has read nothing in between.
        """
        thread = self._ptrace.thread
        opened, count = self._opened_unread.get(thread, ("", ""))
        if access == "update" and not self._ledger.has_read(path):
            self._opened_unread[thread] = path, _bytes_read(thread)
        elif access == "replace" and opened == path and count and count == _bytes_read(thread):
            self._ledger.forget_read(path)


def _bytes_read(thread: int) -> str:
    """Return a text that changes whenever the thread reads, or "" if Linux does not count that."""
    try:
        with open(f"/proc/{thread}/task/{thread}/io", encoding="ascii") as counters:
            return f"{thread} {counters.readline()}"
    except OSError:
        return ""


def _opened(flags: int, folder: int | None, position: int) -> PathArgument:
    follows = not flags & (os.O_NOFOLLOW | os.O_EXCL)
    return PathArgument(access_of_open(flags), folder, position, follows)


def _status_of(thread: int, field: str) -> int:
    """Return a number from the thread's status in /proc, such as "Tgid", its process id."""
    with open(f"/proc/{thread}/status", "rb") as status:
        return int(status.read().partition(f"\n{field}:".encode())[2].split()[0])


@functools.cache
def _descriptor_of(folder: str) -> int:
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)


def _gains_privileges(program: str) -> bool:
    """Return True for a program such as sudo, which would lose its privileges under a filter."""
    with contextlib.suppress(OSError):
        status = os.stat(program)
        if status.st_mode & stat.S_ISUID and status.st_uid != os.geteuid():
            return True
        if status.st_mode & stat.S_ISGID and status.st_gid != os.getegid():
            return True
        if sys.platform == "linux" and os.geteuid() != 0:
            return "security.capability" in os.listxattr(program)
    return False
