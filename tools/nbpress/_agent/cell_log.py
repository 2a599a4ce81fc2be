"""Log the cells of an export as they run, for `nbpress record --from` to check."""

from __future__ import annotations

import datetime
import json
import time
from typing import Any

from .ipython_internals import run_catching

REPORT_PREFIX = "nbpress-report "
CAUGHT_TEXT = "This cell raised an error, as it may. The traceback is in the report."


class CellLog:
    """Logs each cell as it ran, since a downloaded notebook shows it only as it was last saved."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells: list[dict[str, Any]] = []
        self._is_nested = False
        self._is_rerun = hasattr(shell, "nbpress_cell_log")
        self._started = time.monotonic()
        shell.nbpress_cell_log = self  # A second run in this kernel will find it there.
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)
        shell.register_magic_function(self._may_raise, "cell", "nbpress_may_raise")

    def report(self, facts: dict[str, Any]) -> None:
        report = {
            **facts,
            "date": datetime.datetime.now(datetime.timezone.utc).date().isoformat(),
            "is_rerun": self._is_rerun,
            "cells": self._cells[:-1],  # The last is the cell that asks for this report.
        }
        print(REPORT_PREFIX + json.dumps(report))

    def _before(self, info: Any) -> None:
        if not self._is_nested:
            self._cells.append({"source": info.raw_cell, "seconds": 0})
            self._started = time.monotonic()

    def _after(self, _result: Any) -> None:
        if self._cells and not self._is_nested:
            self._cells[-1]["seconds"] = round(time.monotonic() - self._started, 2)

    def _may_raise(self, _line: str, cell: str) -> None:
        """Run a cell and keep its error out of sight, since "Run all" stops at one."""

        def on_error(error: dict[str, Any]) -> None:
            self._cells[-1]["error"] = error
            self._shell.display_pub.publish({"text/plain": CAUGHT_TEXT})

        self._is_nested = True
        try:
            run_catching(self._shell, cell, on_error)
        finally:
            self._is_nested = False
