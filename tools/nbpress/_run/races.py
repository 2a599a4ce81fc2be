"""Notice a run that read a file while a run beside it was still writing that file.

The writer may be stalled in a download, so the reader's result waits until the writer has ended.
"""

from __future__ import annotations

import contextlib
import os
import time

from nbpress._agent.ledger import Signature, last_change, listing, signature
from nbpress._run.cache.usage import BY_PRODUCTS
from nbpress._run.worker import Footprint, Outcome, Task


class Races:
    def __init__(self) -> None:
        self._running: list[Task] = []
        self._waiting: dict[Task, bool] = {}
        """Each ended task that has not been decided, and whether it may have raced."""
        self._complete: dict[str, Signature] = {}
        """Each file that an ended run wrote, as it left it."""

    def started(self, task: Task) -> None:
        task.started_ns = time.time_ns()
        for rival in self._running:
            task.rivals.append(rival)
            rival.rivals.append(task)
        self._running.append(task)

    def ended(self, task: Task, outcome: Outcome) -> None:
        self._running.remove(task)
        task.outcome = outcome
        self._waiting[task] = bool(task.rivals) and self._saw_fresh_files(task, outcome)
        self._complete |= {path: signature(path) for path in outcome.footprint.written}

    def decided(self) -> list[tuple[Task, Outcome, str | None]]:
        """Return the ended runs that need wait no longer, each with a file that it raced for."""
        found = []
        for task, may_have_raced in list(self._waiting.items()):
            assert task.outcome
            if may_have_raced and not all(rival.outcome for rival in task.rivals):
                continue
            del self._waiting[task]
            contested = _contested(task, task.outcome) if may_have_raced else None
            found.append((task, task.outcome, contested))
        return found

    def _saw_fresh_files(self, task: Task, outcome: Outcome) -> bool:
        """Return True if the run read a file that has been written since its first rival began."""
        footprint = outcome.footprint
        if footprint.read_back:
            return True
        since = min(rival.started_ns for rival in task.rivals)
        for path, state in (footprint.probed | footprint.read).items():
            if path in footprint.written and path not in footprint.read:
                continue
            now = signature(path)
            if now != state:
                return True
            if now and last_change(now) >= since and self._complete.get(path) != now:
                return True
        for folder in footprint.listed:
            with contextlib.suppress(OSError):
                if os.stat(folder).st_mtime_ns >= since:  # noqa: PTH116
                    return True
        return False


def _contested(task: Task, outcome: Outcome) -> str | None:
    """Return a file or folder that was not yet complete when the run read it."""
    written_by_rivals: set[str] = set()
    for rival in task.rivals:
        if rival.outcome:
            written_by_rivals |= rival.outcome.footprint.written
    ours = outcome.footprint
    return _contested_file(ours, written_by_rivals) or _contested_folder(ours, written_by_rivals)


def _contested_file(ours: Footprint, written_by_rivals: set[str]) -> str | None:
    """Return a file that a rival wrote too, or that changed after this run looked at it."""
    for path in sorted(ours.read_back | ours.read.keys()):
        if path in ours.written:
            if path in written_by_rivals:
                return path
        elif path in ours.read and signature(path) != ours.read[path]:
            return path
    only_theirs = written_by_rivals - ours.written
    for path in sorted(only_theirs & ours.probed.keys()):
        if signature(path) != ours.probed[path]:
            return path
    return None


def _contested_folder(ours: Footprint, written_by_rivals: set[str]) -> str | None:
    """Return a folder to which a rival added an entry after this run listed it."""
    for folder, names in ours.listed.items():
        for name in {*(listing(folder) or ())} - {*names} - BY_PRODUCTS:
            entry = f"{folder}{os.sep}{name}{os.sep}"
            if any(f"{path}{os.sep}".startswith(entry) for path in written_by_rivals):
                return folder
    return None
