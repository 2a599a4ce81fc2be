"""Stop a process and its descendants at the system calls that take a path. See ptrace(2).

A seccomp filter chooses the calls, so all others run at full speed. It needs no privileges, and
every child inherits it, whatever its language. A thread that ptrace has stopped takes no signal
until it goes on, so unlike a seccomp notification, a stop never makes a call fail with EINTR.
"""

from __future__ import annotations

import ctypes
import errno
import os
import signal
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

ANY_CHILD_OR_THREAD = 0x40000000 if sys.platform == "linux" else 0
"""The option of `waitpid` that Linux calls __WALL."""
UNTRACED_FOLDER = -0x6E62
"""`openat` and `fstatat` do not stop for this descriptor, and ignore it with an absolute path."""


class _Machine(NamedTuple):
    architecture: int
    seccomp_call: int
    calls: dict[int, str]
    """Calls that take their paths alike share a name. The numbers are from <asm/unistd.h>."""
    # Positions among the registers.
    number: int
    arguments: tuple[int, ...]
    result: int
    stack: int


_X86_64 = {
    2: "open", 4: "stat", 6: "lstat", 16: "ioctl", 21: "access", 42: "connect", 49: "bind",
    56: "clone", 59: "execve", 76: "truncate", 78: "getdents", 80: "chdir", 81: "fchdir",
    82: "rename", 83: "mkdir", 84: "unlink", 85: "creat", 86: "link", 87: "unlink",
    88: "symlink", 89: "readlink", 90: "chmod", 91: "fchmod", 92: "chmod", 93: "fchmod",
    94: "lchown", 101: "ptrace", 132: "chmod", 133: "mknod", 137: "access", 161: "mount",
    165: "mount", 188: "chmod", 189: "lchown", 190: "fchmod", 191: "access", 192: "readlink",
    194: "access", 195: "readlink", 197: "chmod", 198: "lchown", 199: "fchmod",
    217: "getdents", 235: "chmod", 254: "inotify", 257: "openat", 258: "mkdirat",
    259: "mknodat", 260: "fchownat", 261: "fchmodat", 262: "fstatat", 263: "unlinkat",
    264: "renameat", 265: "linkat", 266: "symlinkat", 267: "readlinkat", 268: "fchmodat",
    269: "faccessat", 280: "utimensat", 316: "renameat2", 322: "execveat", 332: "statx",
}  # fmt: skip
_AARCH64 = {
    5: "chmod", 6: "lchown", 7: "fchmod", 8: "access", 9: "readlink", 11: "access",
    12: "readlink", 14: "chmod", 15: "lchown", 16: "fchmod", 27: "inotify", 29: "ioctl",
    33: "mknodat", 34: "mkdirat", 35: "unlinkat", 36: "symlinkat", 37: "linkat",
    38: "renameat", 40: "mount", 43: "access", 45: "truncate", 48: "faccessat", 49: "chdir",
    50: "fchdir", 51: "mount", 52: "fchmod", 53: "fchmodat", 54: "fchownat", 55: "fchmod",
    56: "openat", 61: "getdents", 78: "readlinkat", 79: "fstatat", 88: "utimensat",
    117: "ptrace", 200: "bind", 203: "connect", 220: "clone", 221: "execve",
    276: "renameat2", 281: "execveat", 291: "statx",
}  # fmt: skip
_EVERYWHERE = {
    425: "io_uring", 428: "mount", 437: "openat2", 439: "faccessat2", 452: "utimensat",
    463: "setxattrat", 464: "getxattrat", 465: "getxattrat", 466: "setxattrat", 469: "fchownat",
}  # fmt: skip
_MACHINES = {
    "x86_64": _Machine(0xC000003E, 317, _X86_64 | _EVERYWHERE, 15, (14, 13, 12, 7, 9), 10, 19),
    "aarch64": _Machine(0xC00000B7, 277, _AARCH64 | _EVERYWHERE, 8, (0, 1, 2, 3, 4), 0, 31),
}
FOREIGN_CALL = "foreign"
"""The name of every call that a 32-bit program makes. Its numbers and registers are others."""

# seccomp(2) and its BPF programs.
_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_SET, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_ALLOW, _TRACE, _FAIL = 0x7FFF0000, 0x7FF00000, 0x50000
_PR_SET_NO_NEW_PRIVS, _SET_MODE_FILTER, _SPEC_ALLOW = 38, 1, 4
_AT_EMPTY_PATH, _CLONE_UNTRACED = 0x1000, 0x800000
_SET_FLAGS, _SET_ATTRIBUTES = 0x40086602, 0x401C5820  # The requests of `chattr`.
# ptrace(2). The options follow every fork, thread and exec, and kill them all if we are killed.
_CONTINUE, _UNTIL_CALL_RETURNS, _SEIZE, _LISTEN = 7, 24, 0x4206, 0x4208
_GET_REGISTERS, _SET_REGISTERS, _GENERAL_REGISTERS = 0x4204, 0x4205, 1
_OPTIONS = 0x10009F
_EXEC_EVENT, _SECCOMP_EVENT, _STOP_EVENT, _CALL_RETURNED = 4, 7, 128, 0x85
_RESTART_UNLESS_HANDLED = 514
_LEAST_REGISTER_BYTES = 200  # A 32-bit program has under half of that.
_RED_ZONE = 128  # A function may keep data this far below its stack pointer.
_USUAL_PATH, _LONGEST_PATH = 256, 4096


def knows_this_machine() -> bool:
    """Return True if tracing is worth a try. Only trying shows whether it works."""
    return sys.platform == "linux" and sys.maxsize > 2**32 and os.uname().machine in _MACHINES


def install_filter() -> bool:
    """Make this thread and its future children stop for their tracer, which must be attached."""
    machine, libc, word = _MACHINES[os.uname().machine], ctypes.CDLL(None), ctypes.c_ulong
    instructions = _filter(machine)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    libc.prctl(_PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    # Without _SPEC_ALLOW, older kernels slow down all computing under a filter.
    options = word(machine.seccomp_call), word(_SET_MODE_FILTER), word(_SPEC_ALLOW)
    return bool(libc.syscall(*options, program) == 0)


def _filter(machine: _Machine) -> list[tuple[int, int, int, int]]:
    """Return a BPF program: (operation, steps skipped if true, steps skipped if false, value)."""
    allow, trace = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _TRACE)

    def if_flag(argument: int, flag: int) -> list[tuple[int, int, int, int]]:
        return [(_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * argument), (_JUMP_IF_SET, 0, 1, flag)]

    def if_equal(argument: int, value: int) -> list[tuple[int, int, int, int]]:
        return [(_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * argument), (_JUMP_IF_EQUAL, 0, 1, value)]

    unless_marked = [*if_equal(0, UNTRACED_FOLDER & 0xFFFFFFFF), allow, trace]
    answers = {
        "fstatat": [*if_flag(3, _AT_EMPTY_PATH), allow, *unless_marked],  # With it, it is fstat.
        "openat": unless_marked,
        "clone": [*if_flag(0, _CLONE_UNTRACED), trace, allow],
        "ioctl": [*if_equal(1, _SET_FLAGS), trace, *if_equal(1, _SET_ATTRIBUTES), trace, allow],
        # No filter sees the files that io_uring opens. Programs do without it, as under Docker.
        "io_uring": [(_RETURN, 0, 0, _FAIL | errno.ENOSYS)],
    }
    program = [(_LOAD, 0, 0, _ARCHITECTURE_OFFSET), (_JUMP_IF_EQUAL, 1, 0, machine.architecture)]
    program += [trace, (_LOAD, 0, 0, _NUMBER_OFFSET)]
    for number, name in machine.calls.items():
        answer = answers.get(name, [trace])
        program += [(_JUMP_IF_EQUAL, 0, len(answer), number), *answer]
    return [*program, allow]


class Ptrace:
    """A tracer's hold on a process tree. Its methods act on the call that `calls` yielded last."""

    def __init__(self, process: int) -> None:
        """Attach to the process. Raises OSError where a container or a policy forbids it."""
        self._process, self._machine = process, _MACHINES[os.uname().machine]
        libc, address = ctypes.CDLL(None, use_errno=True), ctypes.c_void_p
        self._ptrace = libc.ptrace
        self._ptrace.argtypes = [ctypes.c_int, ctypes.c_int, address, address]
        self._read, self._write = libc.process_vm_readv, libc.process_vm_writev
        self._read.argtypes = self._write.argtypes = [ctypes.c_int, *[address] * 5]
        self._registers = (ctypes.c_int64 * 34)()
        self._buffer = ctypes.create_string_buffer(2 * _LONGEST_PATH)
        self._for_registers, self._ours, self._theirs = (
            (ctypes.c_size_t * 2)(ctypes.addressof(memory), ctypes.sizeof(memory))
            for memory in (self._registers, self._buffer, self._buffer)
        )
        self._to_restore: dict[int, dict[int, int]] = {}
        """For each thread whose call we follow to its end: registers, with their own values."""
        self._moving: set[int] = set()
        """The threads whose call starts a new `epoch` when it returns."""
        self._stack_used = 0
        self.thread = process
        self.epoch = 0
        """Goes up whenever a thread may have another current folder or program than before."""
        self.read(0, 1)
        os.readlink(f"/proc/{process}/cwd")
        if self._ptrace(_SEIZE, process, 0, _OPTIONS) < 0:
            raise OSError(ctypes.get_errno(), "ptrace is not allowed")

    def calls(self) -> Iterator[str]:
        """Yield the name of each call that stops, until the process ends.

        The call goes on when the next one is asked for.
        """
        ptrace, registers, machine = self._ptrace, self._registers, self._machine
        while True:
            thread, status = os.waitpid(-1, ANY_CHILD_OR_THREAD)
            if not os.WIFSTOPPED(status):
                self.epoch += 1  # Its id may be given to another.
                self._to_restore.pop(thread, None)
                if thread == self._process:
                    return
                continue
            self.thread, self._stack_used = thread, _RED_ZONE
            # Linux shrinks this size to that of the thread's own registers.
            self._for_registers[1] = ctypes.sizeof(registers)
            if ptrace(_GET_REGISTERS, thread, _GENERAL_REGISTERS, self._for_registers) < 0:
                continue  # It was killed meanwhile.
            if status >> 16 != _SECCOMP_EVENT:
                self._pass_on(status >> 16, os.WSTOPSIG(status))
                continue
            if self._is_foreign():
                yield FOREIGN_CALL
            else:
                name = machine.calls.get(registers[machine.number])
                if name:
                    yield name
            ptrace(_UNTIL_CALL_RETURNS if thread in self._to_restore else _CONTINUE, thread, 0, 0)

    def argument(self, position: int) -> int:
        value: int = self._registers[self._machine.arguments[position]]
        return value

    def read(self, address: int, size: int) -> bytes:
        """Read the thread's memory. Its end or a bad address gives fewer bytes, or none."""
        self._theirs[0], self._theirs[1] = address, size
        count = self._read(self.thread, self._ours, 1, self._theirs, 1, 0)
        if count < 0:
            number = ctypes.get_errno()
            if number != errno.EFAULT:
                raise OSError(number, os.strerror(number))
        return self._buffer[:count] if count > 0 else b""  # type: ignore[return-value]

    def path(self, position: int) -> str:
        """Return the path to which that argument points."""
        address = self.argument(position)
        text, end, _ = self.read(address, _USUAL_PATH).partition(b"\0")
        if not end:
            text = self.read(address, _LONGEST_PATH).partition(b"\0")[0]
        return os.fsdecode(text)

    def replace_path(self, position: int, path: str) -> bool:
        return self.replace_data(position, os.fsencode(path) + b"\0")

    def replace_data(self, position: int, data: bytes) -> bool:
        """Point an argument at `data`, put below the thread's stack. False if there is no room."""
        self._stack_used += len(data)
        address = self._registers[self._machine.stack] - self._stack_used
        self._theirs[0], self._theirs[1] = address, len(data)
        self._buffer.raw = data[: len(self._buffer)]
        if self._write(self.thread, self._ours, 1, self._theirs, 1, 0) != len(data):
            return False
        self.replace_argument(position, address)
        return True

    def replace_argument(self, position: int, value: int) -> None:
        """Change an argument of the call. The thread gets its own value back afterwards."""
        register = self._machine.arguments[position]
        kept = self._to_restore.setdefault(self.thread, {})
        if register != self._machine.result:
            kept[register] = self._registers[register]
        self._set({register: value})

    def follow_to_its_end(self) -> None:
        """Stop once more when the call has taken effect, and start a new `epoch` then."""
        self._to_restore.setdefault(self.thread, {})
        self._moving.add(self.thread)

    def _is_foreign(self) -> bool:
        """Return True if the thread runs a 32-bit program."""
        return bool(self._for_registers[1] < _LEAST_REGISTER_BYTES)

    def _pass_on(self, event: int, number: int) -> None:
        """Let a thread that stopped for another reason than a call go on as if it were untraced."""
        request, delivered = _CONTINUE, 0
        if event == _STOP_EVENT and number != signal.SIGTRAP:
            request = _LISTEN  # SIGSTOP or the like: it stays stopped until SIGCONT.
        elif event == _EXEC_EVENT:
            self._to_restore.pop(self.thread, None)
            self.epoch += 1
        elif number == _CALL_RETURNED:
            self._set(self._to_restore.pop(self.thread, {}))
            if self.thread in self._moving:
                self._moving.remove(self.thread)
                self.epoch += 1
        elif not event:
            delivered = number
            self._restart_unless_handled()
        self._ptrace(request, self.thread, 0, delivered)

    def _restart_unless_handled(self) -> None:
        """Restart a call, such as epoll_wait, that even an ignored signal ends under ptrace."""
        machine, registers = self._machine, self._registers
        # ARM decides on a restart before it stops for the signal.
        if machine is not _MACHINES["x86_64"] or self._is_foreign():
            return
        if registers[machine.number] >= 0 and registers[machine.result] == -errno.EINTR:
            self._set({machine.result: -_RESTART_UNLESS_HANDLED})

    def _set(self, values: dict[int, int]) -> None:
        for register, value in values.items():
            self._registers[register] = value
        self._ptrace(_SET_REGISTERS, self.thread, _GENERAL_REGISTERS, self._for_registers)
