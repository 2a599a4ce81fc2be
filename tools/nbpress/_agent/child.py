"""Get a Python process that a notebook started ready, as the launcher does for the kernel."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys

from .imports import import_from_copy
from .notes import Notes
from .secret_values import note_secrets
from .sockets import watch_sockets
from .watcher import Watcher


def prepare(workspace: str) -> None:
    """Start watching this process as the job's request asks. A `pip install` may end here."""
    with contextlib.suppress(OSError):  # The job may be over.
        with open(os.path.join(workspace, "request.json"), encoding="utf-8") as file:
            request = json.load(file)
        notes = Notes(workspace)
        watcher = Watcher(notes, request)
        for folder in sys.path_importer_cache:  # Python's own start has listed these.
            watcher.note_path("import listing", os.path.abspath(folder))
        import_from_copy(request)
        if request["copy"] and not request["trace"]:
            from .guard import guard_real_files  # Only here, since it is slow to import.

            guard_real_files(request["copy"], notes)
        note_secrets(workspace)
        watch_sockets(notes)
        watcher.start()
        if request["passes over installs"] and _is_pip_installing():
            os._exit(0)


def _is_pip_installing() -> bool:
    """Return True if this process is `pip install` or `pip uninstall`, however it was started."""
    command = [os.path.basename(word) for word in sys.orig_argv]
    is_pip = re.match(r"\S+ (-\S+ )*(pip[\d.]*(\.exe)?|-mpip) ", " ".join(command))
    return bool(is_pip) and not {"install", "uninstall"}.isdisjoint(command)
