"""Note which of the project's functions each cell enters. It takes Python 3.12 or later.

The cache can then pass over an edit to any other function of a module, but only if the run did
nothing with that module's file other than import it.
"""

from __future__ import annotations

import importlib.util
import inspect
import linecache
import os
import sys
import threading
from collections.abc import Sequence
from types import CodeType, FrameType, FunctionType
from typing import Any

from .docstrings import use_of_docstrings
from .ledger import BYTECODE
from .notes import Notes

# Debuggers, coverage and profilers have the tool ids 0 to 2.
_FIRST_CALLS = 4
"""Reports the first call of every function."""
_LATER_CALLS = 3
"""Reports the first call in each later cell, of the project's functions only."""
_SHOW_DOCSTRINGS = {"IPython.core.oinspect", "doctest", "inspect", "pydoc"}
_COPY_DOCSTRINGS = {
    *("IPython", "decorator", "ipykernel", "jax", "matplotlib", "numpy", "pandas", "scipy"),
    "traitlets",
}
_LINE_NUMBERS = {"co_firstlineno", "f_lineno", "lineno", "tb_lineno"}
# The innermost functions on the stack, when importlib opens a module and when a warning does.
_IMPORT_OPENS = ("get_data", "get_code")
_WARNING_OPENS = ("open", "updatecache", "getlines", "getline", "_formatwarnmsg_impl")
_GET_LINES = linecache.getlines.__code__
_AGENT = os.path.dirname(__file__)


class FunctionWatcher:
    def __init__(self, notes: Notes, libraries: Sequence[str]) -> None:
        self._notes = notes
        self._not_ours = tuple(os.path.join(folder, "") for folder in (*libraries, _AGENT))
        self._monitoring: Any = getattr(sys, "monitoring", None)
        self._is_on = False
        self._imported: set[str] = set()
        self._noted: set[tuple[str, int]] = set()
        """The functions of this cell, by their file and first line."""
        self._started: dict[int, CodeType] = {}
        """The project's functions that will not be reported again, until that is asked for."""
        self._shown_docstrings: set[str | None] = set()
        self._whole_files: set[str | None] = set()
        self._inside = threading.local()

    def start(self) -> None:
        monitoring = self._monitoring
        if not monitoring or monitoring.get_tool(_FIRST_CALLS) or monitoring.get_tool(_LATER_CALLS):
            return
        for tool, callback in ((_FIRST_CALLS, self._on_start), (_LATER_CALLS, self._on_call)):
            monitoring.use_tool_id(tool, "nbpress")
            monitoring.register_callback(tool, monitoring.events.PY_START, callback)
        monitoring.set_events(_FIRST_CALLS, monitoring.events.PY_START)
        self._is_on = True

    def on_new_cell(self, cell: Any) -> None:
        """Note the start of a cell, and ask to hear again of the functions entered so far."""
        if not self._is_on or not cell.store_history:  # A magic runs it, inside another cell.
            return
        self._notes.add("entered", None)
        self._noted.clear()
        started, self._started = self._started, {}
        for code in list(started.values()):  # Another thread may still add to it.
            # Turning the event off and on undoes a DISABLE for this one function.
            self._monitoring.set_local_events(_LATER_CALLS, code, 0)
            self._monitoring.set_local_events(_LATER_CALLS, code, self._monitoring.events.PY_START)

    def on_open(self, path: str, opener: FrameType) -> None:
        """Note the opening of a module's source or bytecode, if it is for an import or warning."""
        if not self._is_on:
            return
        callers = _callers(opener, len(_WARNING_OPENS))
        if callers[: len(_IMPORT_OPENS)] == _IMPORT_OPENS:
            is_bytecode = BYTECODE in path and path.endswith(".pyc")
            source = importlib.util.source_from_cache(path) if is_bytecode else path
            self._imported.add(source)
            self._notes.add("import read", os.path.normpath(source))
        elif callers == _WARNING_OPENS and path in self._imported:
            # The warning names the one line that it takes, and the cache goes by that.
            self._notes.add("import read", os.path.normpath(path))

    def on_attribute(self, holder: object, name: str) -> None:
        """Count a function as entered when its `__code__` is read, as by `dis` or numba."""
        if name != "__code__" or not self._is_on or getattr(self._inside, "is_busy", False):
            return
        self._inside.is_busy = True  # Reading it here raises the same event.
        try:
            if isinstance(holder, FunctionType):
                self._note(holder.__code__)
        finally:
            self._inside.is_busy = False

    def on_tracing(self) -> None:
        """Count every file as a whole. What a trace or profile function enters raises no event."""
        if self._is_on:
            self._note_whole_file(None)

    def _on_call(self, code: CodeType, _offset: int) -> object:
        """Note a call of one of the project's functions, and ignore it until the next cell."""
        self._note(code)
        self._started[id(code)] = code
        return self._monitoring.DISABLE

    def _on_start(self, code: CodeType, _offset: int) -> object:
        """Look at any code that starts to run. Returning DISABLE ends the reports for that code."""
        is_ours = self._is_ours(code)
        is_function = code.co_flags & inspect.CO_OPTIMIZED
        if not is_ours and not is_function:  # The body of an installed module or class.
            return self._monitoring.DISABLE
        if is_ours and is_function:
            self._on_call(code, 0)
        frame = sys._getframe(1)
        if code.co_qualname == "Formatter.formatMessage":
            self._on_log_message(frame)
            return None
        if code is _GET_LINES:
            self._on_source_lines(frame)
            return None
        if is_ours and not _LINE_NUMBERS.isdisjoint(code.co_names):
            self._note_whole_file(None)
        is_all_shown = None in self._shown_docstrings
        if is_all_shown or _only_copies_docstrings(frame) or use_of_docstrings(code) == "none":
            return self._monitoring.DISABLE
        self._on_docstring_use(frame)
        return None  # Its next call may be for another docstring.

    def _is_ours(self, code: CodeType) -> bool:
        return code.co_filename.endswith(".py") and not code.co_filename.startswith(self._not_ours)

    def _note(self, code: CodeType) -> None:
        file, line = code.co_filename, code.co_firstlineno
        if self._is_ours(code) and (file, line) not in self._noted:
            self._noted.add((file, line))
            self._notes.add("entered", [os.path.normpath(file), line])

    def _note_whole_file(self, file: str | None) -> None:
        """Note that any edit to the file counts. None stands for every file."""
        if file not in self._whole_files:
            self._whole_files.add(file)
            self._notes.add("whole file", file and os.path.normpath(file))

    def _on_log_message(self, frame: FrameType) -> None:
        """Count the module that logs as a whole, if the log's format has `%(lineno)d`."""
        formatter, record = frame.f_locals.get("self"), frame.f_locals.get("record")
        if "lineno" in str(getattr(formatter, "_fmt", "")):
            self._note_whole_file(getattr(record, "pathname", None))

    def _on_source_lines(self, frame: FrameType) -> None:
        """Count a module as a whole if `linecache` gives out its text for more than a warning."""
        file = frame.f_locals.get("filename")
        is_for_warning = _callers(frame, 3) == _WARNING_OPENS[-3:]
        if isinstance(file, str) and file in self._imported and not is_for_warning:
            self._note_whole_file(file)

    def _on_docstring_use(self, user: FrameType) -> None:
        """Note whose docstrings the code in this frame may have used.

        No event says whose docstring it is, so a read counts for those of every module. Passing
        one on during an import counts only for that module, whose import it could break.
        """
        module = _module_being_imported(user)
        if module and module not in self._imported:
            if not self._is_ours(user.f_code):
                return  # An installed library is at work on its own docstrings.
            module = None
        if use_of_docstrings(user.f_code) == "reads":
            module = None
        if module not in self._shown_docstrings:
            self._shown_docstrings.add(module)
            self._notes.add("docstrings", module and os.path.normpath(module))


def _callers(innermost: FrameType, count: int) -> tuple[str, ...]:
    """Return the names of that many functions on the stack, from the innermost one outwards."""
    names: list[str] = []
    frame: FrameType | None = innermost
    while frame and len(names) < count:
        names.append(frame.f_code.co_name)
        frame = frame.f_back
    return tuple(names)


def _module_being_imported(frame: FrameType) -> str | None:
    """Return the file of the innermost module that is being imported, if there is one."""
    while caller := frame.f_back:
        is_imported = caller.f_code.co_filename.startswith("<frozen importlib")
        if is_imported and not frame.f_code.co_filename.startswith("<frozen importlib"):
            return frame.f_code.co_filename
        frame = caller
    return None


def _only_copies_docstrings(frame: FrameType) -> bool:
    """Return True for an installed package that is known to pass a docstring on and no more."""
    module = str(frame.f_globals.get("__name__"))
    is_installed = "-packages" in frame.f_code.co_filename
    package = module.partition(".")[0]
    is_known = package in sys.stdlib_module_names or (is_installed and package in _COPY_DOCSTRINGS)
    return is_known and module not in _SHOW_DOCSTRINGS
