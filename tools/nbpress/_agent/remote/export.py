"""What the first and last cells of an export do, in a kernel that somebody runs by hand."""

from __future__ import annotations

import atexit
import os
import shutil
import sys
from typing import Any

from .. import probe
from ..audit import Auditor
from ..cell_log import Witness
from ..watcher import loaded_modules
from .arrival import unpack
from .events import Stopped
from .project import Order, Receipt, import_path, library_folders, run_setup


class Tab:
    def __init__(self, folder: str, project: str, shell: Any) -> None:
        self._folder, self._shell, self._came_from = folder, shell, os.getcwd()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        unpack(project, folder)
        self._order = order = Order.read(folder)
        (self._job,) = order.jobs
        try:
            os.environ.update(run_setup(order, folder, print) | self._job["env"])
        except Stopped as fault:
            raise RuntimeError("\n".join(fault.args)) from None
        os.makedirs(start := order.path(self._job["folder"]), exist_ok=True)
        os.chdir(start)
        folders = import_path(order)
        sys.path[:0] = [start, *folders]
        for_children = filter(None, [*folders, os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join(for_children)
        self._receipt = Receipt(order, self._job)
        self._witness = Witness(shell)
        self._auditor = Auditor(self._job["request"] | {"libraries": library_folders()})
        self._auditor.start()

    def finish(self, ticket: dict[str, Any]) -> None:
        request = self._job["request"]
        ledger = self._auditor.stop(self._shell.user_ns)
        self._witness.report(
            ticket
            | {
                "receipt": self._receipt.close(ledger, loaded_modules()),
                "origin": self._order.origin(),
                "versions": probe.versions(request["modules"]),
                "hardware": probe.measure(request["measure"], request["modules"]),
            }
        )
        os.chdir(self._came_from)
        shutil.rmtree(self._folder, ignore_errors=True)
