"""Notice a run that read a file while a run beside it was still writing that file.

The writer may be stalled in a download, so the reader's result waits until the writer has ended.
"""

from __future__ import annotations

import contextlib
import os
import time
from dataclasses import dataclass, field

from nbpress._agent.ledger import Signature, last_change, listing, signature
from nbpress._run.cache.usage import BY_PRODUCTS
from nbpress._run.job import JobKey
from nbpress._run.worker import Footprint, Outcome, Task


@dataclass(eq=False)
class _Attempt:
    task: Task
    started_ns: int
    rivals: list[_Attempt] = field(default_factory=list)
    """The attempts that ran at the same time."""
    outcome: Outcome | None = None
    may_have_raced: bool = False


class Races:
    def __init__(self) -> None:
        self._running: dict[JobKey, _Attempt] = {}
        self._waiting: list[_Attempt] = []
        self._complete: dict[str, Signature] = {}
        """Each file that an ended run wrote, as it left it."""

    def started(self, task: Task) -> None:
        attempt = _Attempt(task, time.time_ns(), list(self._running.values()))
        for rival in attempt.rivals:
            rival.rivals.append(attempt)
        self._running[task.job.key] = attempt

    def ended(self, task: Task, outcome: Outcome) -> None:
        attempt = self._running.pop(task.job.key)
        attempt.outcome = outcome
        attempt.may_have_raced = bool(attempt.rivals) and self._saw_fresh_files(attempt, outcome)
        self._complete |= {path: signature(path) for path in outcome.footprint.written}
        self._waiting.append(attempt)

    def decided(self) -> list[tuple[Task, Outcome, str | None]]:
        """Return the ended runs that need wait no longer, each with a file that it raced for."""
        found = []
        for attempt in list(self._waiting):
            assert attempt.outcome
            if attempt.may_have_raced and not all(rival.outcome for rival in attempt.rivals):
                continue
            self._waiting.remove(attempt)
            contested = _contested(attempt, attempt.outcome) if attempt.may_have_raced else None
            found.append((attempt.task, attempt.outcome, contested))
        return found

    def _saw_fresh_files(self, attempt: _Attempt, outcome: Outcome) -> bool:
        """Return True if the run read what has been written since its first rival started."""
        footprint = outcome.footprint
        if footprint.read_back:
            return True
        since = min(rival.started_ns for rival in attempt.rivals)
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


def _contested(attempt: _Attempt, outcome: Outcome) -> str | None:
    """Return a file or folder that was not yet complete when the run read it."""
    written_by_rivals: set[str] = set()
    for rival in attempt.rivals:
        if rival.outcome:
            written_by_rivals |= rival.outcome.footprint.written
    ours = outcome.footprint
    return _contested_file(ours, written_by_rivals) or _contested_folder(ours, written_by_rivals)


def _contested_file(ours: Footprint, written_by_rivals: set[str]) -> str | None:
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
    for folder, names in ours.listed.items():
        for name in {*(listing(folder) or ())} - {*names} - BY_PRODUCTS:
            entry = f"{folder}{os.sep}{name}{os.sep}"
            if any(f"{path}{os.sep}".startswith(entry) for path in written_by_rivals):
                return folder
    return None
