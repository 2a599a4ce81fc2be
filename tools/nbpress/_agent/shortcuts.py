"""Spare a kernel the tracer's stop at the two calls that Python makes by the thousand.

A stop costs several times as much as reading a small file. These replacements for `stat` and `open`
mark a system call as one to let through. Any other way of making it is traced as before.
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
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal

from .ipython_internals import replace_open
from .ledger import folders_above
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


class _Replacement:
    """A wrapper that, like a built-in, never binds as a method and never shows in a traceback."""

    def __init__(self, original: Callable[..., Any], name: str) -> None:
        """`name` says where it will be found, as in "io:open"."""
        functools.update_wrapper(self, original)
        self._original, self._name = original, name

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        try:
            self._amend(arguments, options)
            return self._original(*arguments, **options)
        except BaseException as error:
            while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
                error.__traceback__ = error.__traceback__.tb_next
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._name,)

    def _amend(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        """Change the call's `options` in place, before the original gets them."""
        raise NotImplementedError


class QuickStat(_Replacement):
    """A `stat` that is not traced for library files, which imports look at all the time."""

    def __init__(self, name: Literal["stat", "lstat"], libraries: Sequence[str]) -> None:
        super().__init__(getattr(os, name), f"os:{name}")
        self._libraries = tuple(os.path.join(folder, "") for folder in libraries)
        self._folders = set(libraries)
        if name == "lstat":  # `realpath` asks of each folder on the way whether it is a link.
            for folder in libraries:
                self._folders.update(folders_above(folder))

    def install(self) -> None:
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if self._original in supported:  # shutil chooses its safer ways by these sets.
                supported.add(self)
        for module in (os, sys.modules["posix"]):  # Imports use the second.
            setattr(module, self._original.__name__, self)

    def _amend(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        path = arguments[0] if len(arguments) == 1 and not options else None
        if type(path) is str and (
            path in self._folders or (path.startswith(self._libraries) and "/.." not in path)
        ):
            options["dir_fd"] = UNTRACED_FOLDER


class QuickOpen(_Replacement):
    """An `open` whose reads are not traced, but logged in memory that the tracer shares."""

    def __init__(self, log: mmap.mmap) -> None:
        super().__init__(io.open, "io:open")
        self._log = log
        self._lock, self._is_forked = threading.RLock(), False
        # A child would write over what its parent logs.
        os.register_at_fork(after_in_child=lambda: setattr(self, "_is_forked", True))

    def install(self) -> None:
        replace_open(self._original, self)
        for module in (builtins, io):
            if module.open is self._original:  # The notebook may have put its own there.
                vars(module)["open"] = self

    def _amend(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        if len(arguments) < 8 and options.get("opener") is None:
            options["opener"] = self._opener

    def _opener(self, path: Any, flags: int) -> int:
        is_plain_read = flags == os.O_RDONLY | os.O_CLOEXEC and isinstance(path, str)
        if is_plain_read and not self._is_forked and self._log.tell() < _LOG_BYTES // 2:
            absolute = path if path.startswith("/") else f"{os.getcwd()}/{path}"
            descriptor = self._open_untraced(absolute, flags)
            if descriptor is not None:
                with self._lock:  # The length comes last, since the tracer may look at any time.
                    self._log.write(os.fsencode(absolute) + b"\0")
                    _LENGTH.pack_into(self._log, 0, self._log.tell())
                return descriptor
        return os.open(path, flags, 0o666)

    def _open_untraced(self, absolute: str, flags: int) -> int | None:
        try:
            return os.open(absolute, flags, dir_fd=UNTRACED_FOLDER)
        except OSError as error:
            if error.filename != absolute:  # A signal handler raised it.
                raise
            return None
