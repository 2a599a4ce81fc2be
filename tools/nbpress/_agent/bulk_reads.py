"""Spare a kernel that reads very many files the tracer's stop at each one.

A stop costs several times as much as reading a small file. So after many reads, `open` is given
an opener that marks its system call as one to let through, and writes the path into memory that
the tracer shares. Any other way of reading is traced as before, and so is a read that fails.
"""

from __future__ import annotations

import builtins
import ctypes
import functools
import io
import mmap
import os
import pkgutil
import struct
import threading
from typing import Any

from .copy_on_write import Places
from .ipython_internals import replace_open
from .ptrace import UNTRACED_FOLDER

_MEMFD_CREATE = {"x86_64": 319, "aarch64": 279}
_LENGTH = struct.Struct("Q")
_LOG_BYTES = 1 << 28  # Only the part that is written takes memory.


def new_log() -> int:
    """Return the descriptor of an empty log: its length, and then paths that end with NUL."""
    # Not os.memfd_create, which builds of Python for an old glibc lack, as conda's are.
    descriptor: int = ctypes.CDLL(None).syscall(_MEMFD_CREATE[os.uname().machine], b"reads", 0)
    os.ftruncate(descriptor, _LOG_BYTES)
    return descriptor


def map_log(descriptor: int) -> mmap.mmap:
    log = mmap.mmap(descriptor, _LOG_BYTES)
    log.seek(_LENGTH.size)
    return log


def unread_paths(log: mmap.mmap) -> list[str]:
    """In the tracer: return what the kernel has added since the last call."""
    size = _LENGTH.unpack_from(log)[0] - log.tell()
    return os.fsdecode(log.read(size)).split("\0")[:-1] if size > 0 else []


class QuickOpen:
    """Stands in for `open`. Like a built-in and unlike a function, it never binds as a method."""

    def __init__(self, log: mmap.mmap, copy: dict[str, Any] | None) -> None:
        functools.update_wrapper(self, io.open)
        self._open, self._log = io.open, log
        self._places = Places(copy) if copy else None
        self._lock, self._is_forked = threading.RLock(), False
        # A child would write over what its parent logs.
        os.register_at_fork(after_in_child=lambda: setattr(self, "_is_forked", True))

    def install(self) -> None:
        replace_open(self._open, self)
        for module in (builtins, io):
            if module.open is self._open:  # The notebook may have put its own there.
                vars(module)["open"] = self

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        if len(arguments) < 8 and options.get("opener") is None:
            options["opener"] = self._opener
        try:
            return self._open(*arguments, **options)
        except BaseException as error:
            while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
                error.__traceback__ = error.__traceback__.tb_next
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, ("io:open",)

    def _opener(self, path: Any, flags: int) -> int:
        is_plain_read = flags == os.O_RDONLY | os.O_CLOEXEC and isinstance(path, str)
        if is_plain_read and not self._is_forked and self._log.tell() < _LOG_BYTES // 2:
            absolute = path if path.startswith("/") else f"{os.getcwd()}/{path}"
            if (descriptor := self._open_untraced(absolute, flags)) is not None:
                with self._lock:  # The length comes last, since the tracer may look at any time.
                    self._log.write(os.fsencode(absolute) + b"\0")
                    _LENGTH.pack_into(self._log, 0, self._log.tell())
                return descriptor
        return os.open(path, flags, 0o666)

    def _open_untraced(self, absolute: str, flags: int) -> int | None:
        if self._places and self._places.in_copy(absolute):
            return None  # The tracer may have to send it to the copy.
        try:
            return os.open(absolute, flags, dir_fd=UNTRACED_FOLDER)
        except OSError as error:
            if error.filename != absolute:  # A signal handler raised it.
                raise
            return None
