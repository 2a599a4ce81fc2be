"""Note why Python looks at a path, and which variables it reads."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import pathlib
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

from .functions import FunctionWatcher
from .ledger import BYTECODE, last_change, signature
from .messages import STARTED_BY_IMPORT, STARTED_BY_RUN, tell_tracer
from .notes import NoteKind, Notes
from .places import Places

EXISTENCE_TESTS: list[tuple[Any, str]] = [
    *((os.path, name) for name in ("exists", "lexists", "isfile", "isdir", "islink")),
    *((pathlib.Path, name) for name in ("exists", "is_file", "is_dir", "is_symlink")),
]

_MANY_READS = 1000
SPAWNS = {
    *("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"),
    "_winapi.CreateProcess",
}
_TRACING = {"sys.settrace", "sys.setprofile", "sys.monitoring.register_callback"}
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "object.__getattr__", *SPAWNS, *_TRACING})
_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "pkg_resources")
_MAPPING_MACHINERY = ("os", "collections.abc", "_collections_abc")
_PREFIX = re.compile(r"\^?([A-Z][A-Z\d_]+|[a-z][a-z\d_]*_)(?:[.(*].*)?")
"""As in "MYLIB", "mylib_", "MYLIB_*" and "^MYLIB_(.+)"."""
_MOST_CONSTANTS = 1000


class Watcher:
    def __init__(self, notes: Notes, request: dict[str, Any]) -> None:
        self._libraries = tuple(os.path.join(folder, "") for folder in request["libraries"])
        self._places = Places(request["copy"]) if request["copy"] else None
        self._notes, self._is_traced = notes, request["trace"]
        self.functions = FunctionWatcher(notes, request["libraries"])
        self._variables: set[tuple[NoteKind, str]] = set()
        self._iterating: tuple[int, int] | None = None
        """The frame and instruction that last iterated over `os.environ`, as `dict(...)` does."""
        self._reads = 0
        self.after_many_reads: Callable[[], None] = lambda: None

    def start(self) -> None:
        on_event = self._on_event

        # Python calls this very often, and calls a plain function quicker than a method.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS:
                on_event(event, arguments)

        sys.addaudithook(hook)
        sys.meta_path.insert(0, self)
        inside = threading.local()
        for test in EXISTENCE_TESTS:
            wrap(test, lambda path: self.note_path("existence test", path), inside)
        self._watch_variables()
        self.functions.start()

    def stop(self) -> dict[str, str]:
        """Stop taking notes, and return the file of each module that is loaded."""
        self._notes.is_stopped = True
        return loaded_modules()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Find nothing, but note where a new file would change what is imported."""
        searched = [absolute_path(folder) for folder in (sys.path if path is None else path)]
        folders = [os.path.normpath(f) for f in searched if f and not self._is_library(f)]
        if folders or path is None:
            self._notes.add("import", [name, folders])

    def note_path(self, kind: NoteKind, path: str) -> None:
        if not self._is_library(path):
            self._notes.add(kind, os.path.normpath(path))

    def _is_library(self, path: str) -> bool:
        return (path + os.sep).startswith(self._libraries)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "object.__getattr__":
            self.functions.on_attribute(*arguments)
        elif event == "open":
            path, mode, _ = arguments
            if mode != "r" or not isinstance(path, str) or path.startswith(self._libraries):
                return
            if path.endswith(".pyc") and BYTECODE in path:
                self._refuse_outdated_bytecode(path)
                self.functions.on_open(path, sys._getframe(2))
            elif path.endswith(".py"):
                self.functions.on_open(path, sys._getframe(2))
            else:
                self._reads += 1
                if self._reads == _MANY_READS:
                    self.after_many_reads()
        elif event in _TRACING:
            self.functions.on_tracing()
        elif event in SPAWNS:
            if self._is_traced:
                tell_tracer(STARTED_BY_IMPORT if is_importing() else STARTED_BY_RUN)
        else:
            caller = sys._getframe(2).f_globals.get("__name__", "")
            is_import = caller.startswith(_IMPORT_MACHINERY) and ".resources" not in caller
            if not is_import:
                return
            folder = absolute_path(arguments[0])
            if folder:
                self.note_path("import listing", folder)

    def _refuse_outdated_bytecode(self, path: str) -> None:
        """Raise OSError for bytecode that is older than its source, so that Python recompiles.

        Python itself goes by size and whole seconds, and so can miss a quick edit.
        """
        with contextlib.suppress(ValueError):
            if self._places and self._places.is_in_copy(path):
                path = self._places.source(path)  # A copied file looks as if it was just edited.
            source = importlib.util.source_from_cache(path)
            edited, compiled = signature(source), signature(path)
            if edited and compiled and last_change(edited) > compiled[1]:
                raise OSError("the source changed after it was compiled")

    def _watch_variables(self) -> None:
        """Wrap `os.environ`, to note each variable that is read and each pass over all of them."""
        environ: Any = type(os.environ)
        get_one, iterate = environ.__getitem__, environ.__iter__

        def get_and_note(mapping: Any, name: str) -> Any:
            if isinstance(name, str) and ("variable", name) not in self._variables:
                self._on_variable(name, _reader(sys._getframe(1)))
            try:
                return get_one(mapping, name)
            except BaseException as error:
                _drop_our_frame(error)
                raise

        def iterate_and_note(mapping: Any) -> Iterator[Any]:
            reader = _reader(sys._getframe(1))
            self._iterating = id(reader), reader.f_lasti
            for prefix in self._prefixes_wanted_by(reader):
                self._note_once("variable prefix", prefix)
            names: Iterator[Any] = iterate(mapping)
            return names

        environ.__getitem__, environ.__iter__ = get_and_note, iterate_and_note

    def _prefixes_wanted_by(self, reader: FrameType) -> Iterator[str]:
        """Yield the prefixes, such as "MYLIB_", by which code may pick from all the variables."""
        package = str(reader.f_globals.get("__name__")).partition(".")[0]
        yield f"{package.upper()}_"
        frame: FrameType | None = reader
        while frame and not self._is_of_library(frame):  # A caller may have passed the prefix.
            named = [frame.f_globals.get(name) for name in frame.f_code.co_names]
            for text in _strings_in((frame.f_code, *named)):
                found = _PREFIX.fullmatch(text)
                if found:
                    yield from (found[1], found[1].upper())
            frame = frame.f_back

    def _is_of_library(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        return file.startswith("<frozen") or self._is_library(file)

    def _on_variable(self, name: str, reader: FrameType) -> None:
        if self._iterating == (id(reader), reader.f_lasti):
            return  # A copy of the environment reads everything.
        self._note_once("library variable" if self._is_of_library(reader) else "variable", name)

    def _note_once(self, kind: NoteKind, name: str) -> None:
        if (kind, name) not in self._variables:
            self._variables.add((kind, name))
            self._notes.add(kind, name)


def is_importing() -> bool:
    """Return True if the caller runs as part of an import."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def loaded_modules() -> dict[str, str]:
    modules = list(sys.modules.items())
    files = {name: _attributes(module).get("__file__") for name, module in modules}
    return {name: os.path.abspath(f) for name, f in files.items() if isinstance(f, str)}


def _reader(frame: FrameType) -> FrameType:
    """Skip `os.getenv`, `Mapping.get` and the like, to the code that wants the value."""
    while frame.f_back and frame.f_globals.get("__name__") in _MAPPING_MACHINERY:
        frame = frame.f_back
    return frame


def _strings_in(value: object) -> Iterator[str]:
    """Yield a string, or those among the constants of a piece of code or in a tuple."""
    if type(value) is str:
        yield value
    elif type(value) is CodeType:
        yield from _strings_in(value.co_consts)
    elif type(value) is tuple:
        for item in value[:_MOST_CONSTANTS]:
            yield from _strings_in(item)


def _attributes(module: object) -> dict[str, Any]:
    """Return a module's attributes without `getattr`, which would wake a lazy module."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return attributes


def absolute_path(argument: Any) -> str | None:
    """Return a call's argument as an absolute path, or None for a descriptor or the like."""
    try:
        if isinstance(argument, int):
            return None
        path = os.fsdecode(argument or ".")
        if not path:
            return path
        if os.name == "nt":
            path = os.path.abspath(path)
            return None if path.startswith("\\\\.\\") else path  # A device, such as "nul".
        return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
    except Exception:  # The function that was given it raises that again.
        return None


def wrap(
    function: tuple[Any, str], on_path: Callable[[str], None], inside: threading.local
) -> None:
    """Make a function that raises no audit event call `on_path` first.

    `function` is a module or class, and a name in it. Calls that come from another function
    wrapped with the same `inside` are not reported.
    """
    holder, name = function
    original = getattr(holder, name)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        was_busy = getattr(inside, "is_busy", False)
        inside.is_busy = True
        try:
            if not was_busy and options.get("dir_fd") is None:
                first = next(iter(arguments or options.values()), None)
                path = absolute_path(first)
                if path:
                    on_path(path)
            return original(*arguments, **options)
        except BaseException as error:
            _drop_our_frame(error)
            raise
        finally:
            inside.is_busy = was_busy

    # Pickle sends a function by name, and must find this very one there.
    is_method = holder is pathlib.Path
    wrapper.__module__ = "pathlib" if is_method else holder.__name__
    wrapper.__qualname__ = f"Path.{name}" if is_method else name
    # shutil chooses its safer ways by looking functions up in these sets.
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(wrapper)
    setattr(holder, name, wrapper)


def _drop_our_frame(error: BaseException) -> None:
    """Keep the caller out of the traceback. A bare `raise` does not put it back."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
