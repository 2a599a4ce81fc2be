"""Tell the user what runs and why: live bars on a terminal, plain lines elsewhere."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from nbpress._run.job import Job, JobKey

if TYPE_CHECKING:
    import rich.progress

_HEARTBEAT_SECONDS = 20


class Progress:
    def __init__(self, say: Callable[[str], None], warn: Callable[[str], None]) -> None:
        self._say, self.warn = say, warn
        self._last_line = time.monotonic()
        self._bars: rich.progress.Progress | None = None
        self._tasks: dict[JobKey, rich.progress.TaskID] = {}
        self.is_terminal = sys.stdout.isatty()

    def say(self, line: str) -> None:
        self._last_line = time.monotonic()
        if self._bars:
            self._bars.console.print(line, markup=False, highlight=False, emoji=False)
        else:
            self._say(line)

    def started(self, job: Job, reason: str) -> None:
        self.say(f"running {job}" + (f": {reason}" if reason else ""))
        if self.is_terminal:
            self._bars = self._bars or _start_bars()
            self._tasks[job.key] = self._bars.add_task(str(job), total=len(job.steps_to_run))

    def advanced(self, running: list[tuple[Job, int]]) -> None:
        """Show how far the jobs have come. Each comes with the number of its finished steps."""
        is_due = time.monotonic() - self._last_line > _HEARTBEAT_SECONDS
        for job, done in running:
            if self._bars and job.key in self._tasks:
                self._bars.update(self._tasks[job.key], completed=done)
            elif is_due:
                at = f", at cell {job.steps[done].number}" if 0 <= done < len(job.steps) else ""
                self.say(f"still running {job}{at}")

    def finished(self, job: Job, line: str) -> None:
        if self._bars and job.key in self._tasks:
            self._bars.remove_task(self._tasks.pop(job.key))
        self.say(line)

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars = None
            self._tasks.clear()


def _start_bars() -> rich.progress.Progress:
    from rich import progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    name = progress.TextColumn("{task.description}", markup=False)
    bars = progress.Progress(name, *columns, transient=True, redirect_stdout=False)
    bars.start()
    return bars
