"""Note the files, folders and modules that a kernel looks at."""

# Paths stay strings here: this runs on every `open`, and pathlib itself is being watched.
# ruff: noqa: PTH100, PTH116, PTH118, PTH208

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import pathlib
import stat
import sys
import threading
import urllib.parse
from collections.abc import Callable, Sequence
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR
_REPLACING = os.O_TRUNC | os.O_EXCL
# They list every folder on sys.path; `find_spec` below notes the part that matters.
_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "pkgutil", "pkg_resources")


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


class Watcher:
    def __init__(self, libraries: Sequence[str]) -> None:
        """Files under `libraries` are taken not to change during the run."""
        self._libraries = tuple(os.path.join(folder, "") for folder in libraries)
        self._inside = threading.local()
        self._before: dict[str, list[int] | None] = {}
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._replaced: set[str] = set()
        self._listed: dict[str, list[str] | None] = {}
        self._probed: dict[str, str] = {}
        self._searched: dict[str, set[str]] = {}
        self._wanted: set[str] = set()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.listdir": self._on_list,
            "os.scandir": self._on_list,
            "os.mkdir": self._on_replace,
            "os.remove": self._on_replace,
            "os.rename": self._on_rename,
            "sqlite3.connect": self._on_database,
            "ctypes.dlopen": self._on_read,
        }

    def start(self) -> None:
        handlers, note = self._handlers, self._note

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                note(handlers[event], arguments)

        sys.addaudithook(hook)
        sys.meta_path.insert(0, self)
        # No audit event tells of these.
        for name in ("exists", "lexists", "isfile", "isdir"):
            self._wrap(os.path, name, os.path.__name__, name)
        for name in ("exists", "is_file", "is_dir"):
            self._wrap(pathlib.Path, name, "pathlib", f"Path.{name}")
        self._wrap(os, "access", "os", "access")

    def stop(self) -> dict[str, Any]:
        self._handlers.clear()
        self._inside.busy = True
        modules = list(sys.modules.items())
        # `vars` and not `getattr`, which would wake lazy modules.
        files = {name: _attributes(module).get("__file__") for name, module in modules}
        return {
            "before": dict(self._before),
            "read": sorted(self._read),
            "written": sorted(self._written),
            "replaced": sorted(self._replaced),
            "listed": dict(self._listed),
            "probed": dict(self._probed),
            "searched": {folder: sorted(names) for folder, names in self._searched.items()},
            "missing": sorted(self._wanted.difference(files)),
            "modules": {k: os.path.abspath(v) for k, v in files.items() if isinstance(v, str)},
        }

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Find nothing, but note where a new file would change what is imported."""
        if path is None:
            self._wanted.add(name)
        for folder in sys.path if path is None else path:
            if isinstance(folder, str) and not (folder + os.sep).startswith(self._libraries):
                with contextlib.suppress(OSError):
                    names = self._searched.setdefault(os.path.abspath(folder), set())
                    names.add(name.rpartition(".")[2])

    def _wrap(self, holder: object, name: str, module: str, qualified_name: str) -> None:
        test = getattr(holder, name)

        @functools.wraps(test)
        def noted(*arguments: Any, **options: Any) -> Any:
            self._note(self._on_probe, arguments[:1] or tuple(options.values()))
            return test(*arguments, **options)

        # Pickle sends a function by name, and must find this very one there.
        noted.__module__, noted.__qualname__ = module, qualified_name
        setattr(holder, name, noted)

    def _note(self, handler: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        if not arguments or isinstance(arguments[0], int) or getattr(self._inside, "busy", False):
            return
        self._inside.busy = True
        try:
            handler(os.path.abspath(os.fsdecode(arguments[0] or ".")), *arguments[1:])
        except (TypeError, ValueError, FileNotFoundError):
            pass  # Not a path. The call itself is about to say so.
        finally:
            self._inside.busy = False

    def _on_open(self, path: str, _mode: object, flags: int) -> None:
        if f"{os.sep}__pycache__{os.sep}" in path:
            if not flags & _WRITING:
                self._on_bytecode(path)
            return
        if flags & _REPLACING:
            self._on_replace(path)
        elif flags & _WRITING:
            self._touch(path)
            self._written.add(path)
        if not flags & os.O_WRONLY:
            self._on_read(path)

    def _on_bytecode(self, path: str) -> None:
        source = importlib.util.source_from_cache(path)
        self._on_read(source)
        edited, compiled = self._before.get(source), None
        if edited and (compiled := signature(path)) and edited[2] > compiled[1]:
            # Python trusts bytecode by size and whole seconds, and so can miss a quick edit.
            raise OSError("the source changed after it was compiled")

    def _touch(self, path: str) -> None:
        if path not in self._before and not path.startswith(self._libraries):
            self._before[path] = signature(path)

    def _on_read(self, path: str, *_: object) -> None:
        if path not in self._replaced:
            self._touch(path)
            self._read.add(path)

    def _on_database(self, path: str) -> None:
        _, is_uri, uri = path.partition(f"{os.sep}file:")
        path = os.path.abspath(urllib.parse.unquote(uri.partition("?")[0])) if is_uri else path
        self._on_read(path)

    def _on_replace(self, path: str, *_: object) -> None:
        self._written.add(path)
        self._replaced.add(path)

    def _on_rename(self, path: str, target: str, *_: object) -> None:
        if "__pycache__" not in path:
            self._on_read(path)
            self._on_replace(path)
            self._on_replace(os.path.abspath(os.fsdecode(target)))

    def _on_list(self, path: str) -> None:
        if path in self._listed or path.startswith(self._libraries):
            return
        caller = sys._getframe(3).f_globals.get("__name__", "")
        if not caller.startswith(_IMPORT_MACHINERY) or caller.startswith("importlib.resources"):
            self._listed[path] = listing(path)

    def _on_probe(self, path: str, *_: object) -> None:
        if path not in self._probed and not path.startswith(self._libraries):
            self._probed[path] = kind(path)


def _attributes(module: object) -> dict[str, Any]:
    try:
        attributes: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return attributes
