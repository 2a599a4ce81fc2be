"""What the first and last cells of an export do, in a kernel that somebody runs by hand."""

from __future__ import annotations

import atexit
import os
import shutil
import sys
from typing import Any

from .. import probe
from ..audit import Auditor
from ..cell_log import CellLog
from ..masking import fingerprints
from ..secret_values import secrets_of, watch_for_secrets
from ..watcher import loaded_modules
from .arrival import unpack
from .events import CannotRun
from .project import Manifest, Receipt, import_path, library_folders, run_setup


class ExportSession:
    def __init__(self, folder: str, project: str, shell: Any) -> None:
        """Unpack the project into `folder`, set it up, and start to watch the cells that follow."""
        self._folder, self._shell = folder, shell
        self._came_from = os.getcwd()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        unpack(project, folder)
        self._manifest = manifest = Manifest.read(folder)
        (self._job,) = manifest.jobs
        try:
            os.environ.update(run_setup(manifest, folder, print) | self._job["env"])
        except CannotRun as fault:
            raise RuntimeError("\n".join(fault.args)) from None

        # Work in the notebook's folder, and let this process and its children import the project.
        start = manifest.path(self._job["folder"])
        os.makedirs(start, exist_ok=True)
        os.chdir(start)
        folders = import_path(manifest)
        sys.path[:0] = [start, *folders]
        for_children = filter(None, [*folders, os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join(for_children)

        self._variables = list(os.environ.items())
        watch_for_secrets(lambda name, value: self._variables.append((name, value)))
        self._receipt = Receipt(manifest, self._job)
        self._cell_log = CellLog(shell)
        self._auditor = Auditor(self._job["request"] | {"libraries": library_folders()})
        self._auditor.start()

    def finish(self, ticket: dict[str, Any]) -> None:
        """Print the report that `nbpress record --from` reads, and remove the unpacked project."""
        request = self._job["request"]
        ledger = self._auditor.stop(self._shell.user_ns)
        code = "\n".join(step["code"] for step in self._job["steps"])
        self._cell_log.report(
            ticket
            | {
                "receipt": self._receipt.close(ledger, loaded_modules()),
                "secrets": fingerprints(secrets_of(self._variables, code)),
                "origin": self._manifest.origin(),
                "versions": probe.versions(request["modules"]),
                "hardware": probe.measure(request["measure"], request["modules"]),
            }
        )
        os.chdir(self._came_from)
        shutil.rmtree(self._folder, ignore_errors=True)
