"""Where system calls cannot be traced, fill the ledger from Python's audit events.

They tell nothing of native code, so the cache also goes by the names that the code holds, and
nothing of other processes, so a run that starts one is not cached.
"""

from __future__ import annotations

import functools
import multiprocessing.process
import os
import pathlib
import sys
import threading
import urllib.parse
from collections.abc import Callable
from types import FrameType
from typing import Any

from .ledger import Access, Ledger, access_of_open
from .path_arguments import AUDIT_EVENTS
from .watcher import EXISTENCE_TESTS, SPAWNS, absolute_path, is_importing, wrap

_SPAWNED = "it starts other processes, which cannot be watched here"
_LONGEST_NAME = 1000


class Auditor:
    def __init__(self, request: dict[str, Any]) -> None:
        self._ledger = Ledger(request["libraries"])
        self._inside = threading.local()
        self._is_stopped = False

    def start(self) -> None:
        """Install the audit hook, and wrap the functions that raise no audit event."""
        sys.addaudithook(self._on_event)
        for test in (*EXISTENCE_TESTS, (os, "access"), (os, "readlink")):
            wrap(test, self._noting("probe"), self._inside)
        wrap((os, "stat"), self._noting("stat"), self._inside)
        # Pools, joblib's too, can start their workers without an audit event.
        process: Any = multiprocessing.process.BaseProcess
        start = process.start

        def start_and_note(worker: object) -> None:
            self._ledger.blind_spot = _SPAWNED
            start(worker)

        process.start = start_and_note

    def stop(self, variables: dict[str, Any]) -> dict[str, Any]:
        """Return the ledger's report, and the notebook's `variables` that may be paths."""
        self._is_stopped = self._inside.is_busy = True
        names = []
        for name, value in list(variables.items()):
            if issubclass(type(value), (str, pathlib.PurePath)) and not name.startswith("_"):
                text = str(value)
                if len(text) < _LONGEST_NAME:
                    names.append(text)
        return self._ledger.with_changes(self._ledger.report()) | {"names": names}

    def _noting(self, access: Access) -> Callable[[str], None]:
        return functools.partial(self._ledger.note, access)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(access_of_open(arguments[2]), arguments[0])
        elif event in AUDIT_EVENTS:
            for path in AUDIT_EVENTS[event]:
                # A name in an open folder, which is how shutil.rmtree goes, has no known path.
                if path.folder is None or arguments[path.folder] in (-1, None):
                    self._note(path.access, arguments[path.position])
        elif event == "ctypes.dlopen" and arguments[0]:
            self._note("read", arguments[0])
        elif event == "sqlite3.connect":
            database = database_file(arguments[0])
            self._note("update", database)
            self._note("update", f"{database}-wal")
        elif event in SPAWNS and not self._is_asking_the_system():
            is_git = event == "subprocess.Popen" and os.path.basename(arguments[0] or "") == "git"
            if not (is_git and is_importing()):  # As in the tracer.
                self._ledger.blind_spot = _SPAWNED

    def _is_asking_the_system(self) -> bool:
        """Return True if a program is being started only to learn about the system.

        An installed library may run `uname` as it is imported. The module `platform` runs `ver`
        on Windows, even for `platform.system()`. Neither reads any of the project.
        """
        frame: FrameType | None = sys._getframe(2)
        while frame and self._ledger.is_library(frame.f_code.co_filename):
            if frame.f_globals.get("__name__") == "platform":
                return True
            if "editable" in frame.f_globals.get("__name__", ""):  # It compiles the project.
                return False
            frame = frame.f_back
        return bool(frame and frame.f_code.co_filename.startswith("<frozen importlib"))

    def _note(self, access: Access, argument: object) -> None:
        if self._is_stopped or getattr(self._inside, "is_busy", False):
            return
        self._inside.is_busy = True
        try:
            path = absolute_path(argument)
            if path:
                self._ledger.note(access, path)
        finally:
            self._inside.is_busy = False


def database_file(argument: Any) -> str:
    """Return the path in what was given to `sqlite3.connect`, which may be a "file:" address."""
    database = os.fsdecode(argument)
    if not database.startswith("file:"):
        return database
    path = urllib.parse.unquote(urllib.parse.urlsplit(database).path)
    has_drive = os.name == "nt" and path[2:3] == ":"  # As in "file:///C:/a.db".
    return path[1:] if has_drive else path
