"""Linux's seccomp notifications: a process waits at chosen system calls until another has looked.

See seccomp_unotify(2). It needs no privileges, and is inherited by every child, whatever its
language. It is used here to observe: each call goes ahead unchanged.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import re
import select
import struct
import sys
from collections.abc import Iterator

# From <asm/unistd.h>. ARM has only the newer calls, which take a folder's descriptor.
_X86_64 = {
    2: "open", 4: "stat", 6: "stat", 21: "access", 59: "execve", 76: "truncate", 80: "chdir",
    82: "rename", 83: "mkdir", 84: "unlink", 85: "creat", 86: "link", 87: "unlink", 88: "symlink",
    89: "readlink", 257: "openat", 258: "mkdirat", 262: "fstatat", 263: "unlinkat",
    264: "renameat", 265: "linkat", 266: "symlinkat", 267: "readlinkat", 269: "faccessat",
    316: "renameat", 332: "statx", 437: "openat2", 439: "faccessat",
    78: "getdents", 217: "getdents",
}  # fmt: skip
_AARCH64 = {
    34: "mkdirat", 35: "unlinkat", 36: "symlinkat", 37: "linkat", 38: "renameat", 45: "truncate",
    48: "faccessat", 49: "chdir", 56: "openat", 78: "readlinkat", 79: "fstatat", 221: "execve",
    276: "renameat", 291: "statx", 437: "openat2", 439: "faccessat", 61: "getdents",
}  # fmt: skip
_MACHINES = {"x86_64": (0xC000003E, 317, _X86_64), "aarch64": (0xC00000B7, 277, _AARCH64)}
_ARCHITECTURE, _SECCOMP_CALL, _CALLS = _MACHINES.get(os.uname().machine, (0, 0, {}))

_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_SET, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _FOURTH_ARGUMENT_OFFSET = 0, 4, 40
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_AT_EMPTY_PATH = 0x1000
_PR_SET_NO_NEW_PRIVS, _SET_MODE_FILTER = 38, 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _WAKE_ON_SAME_CORE = 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")


def is_supported() -> bool:
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return sys.platform == "linux" and bool(_CALLS) and sys.maxsize > 2**32 and release >= (5, 5)


def install() -> int | None:
    """Make this thread and its future children wait. Return the descriptor that frees them."""
    libc, word = ctypes.CDLL(None), ctypes.c_ulong
    instructions = _filter()
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    libc.prctl(_PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    # Without _SPEC_ALLOW older kernels slow down all computing. _WAIT_KILLABLE came in 5.19.
    for flags in (_NEW_LISTENER | _SPEC_ALLOW | _WAIT_KILLABLE, _NEW_LISTENER | _SPEC_ALLOW):
        listener: int = libc.syscall(
            word(_SECCOMP_CALL), word(_SET_MODE_FILTER), word(flags), program
        )
        if listener >= 0:
            return listener
    return None


def _filter() -> list[tuple[int, int, int, int]]:
    """Return a BPF program: (operation, steps skipped if true, steps skipped if false, value)."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    program = [(_LOAD, 0, 0, _ARCHITECTURE_OFFSET), (_JUMP_IF_EQUAL, 1, 0, _ARCHITECTURE), allow]
    program.append((_LOAD, 0, 0, _NUMBER_OFFSET))
    for number, name in _CALLS.items():
        answer = [notify]
        if name == "fstatat":  # glibc also uses it for files that are open already.
            flags = (_LOAD, 0, 0, _FOURTH_ARGUMENT_OFFSET)
            answer = [flags, (_JUMP_IF_SET, 0, 1, _AT_EMPTY_PATH), allow, notify]
        program += [(_JUMP_IF_EQUAL, 0, len(answer), number), *answer]
    return [*program, allow]


def waiting_calls(listener: int) -> Iterator[tuple[int, str, list[int]]]:
    """Yield (thread, call, arguments). The call goes ahead when the next one is asked for."""
    with contextlib.suppress(OSError):  # Much quicker, from Linux 6.6 on.
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)
    while True:
        buffer = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, buffer)
        except (FileNotFoundError, InterruptedError):
            if _has_no_callers(listener):
                return
            continue
        ticket, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(buffer)
        yield thread, _CALLS[number], arguments
        try:  # noqa: SIM105 - this runs thousands of times a second.
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(ticket, 0, 0, _CONTINUE))
        except FileNotFoundError:
            pass  # The caller was killed meanwhile.


def _has_no_callers(listener: int) -> bool:
    poll = select.poll()
    poll.register(listener)
    return any(events & select.POLLHUP for _, events in poll.poll(0))
