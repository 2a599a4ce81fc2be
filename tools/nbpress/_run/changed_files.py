"""Tell the author when notebooks change files that are the author's."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from nbpress._base import git
from nbpress._base.files import file_digest
from nbpress._run.job import Job
from nbpress._run.progress import Progress

_CURE = "write to a temporary or ignored file instead"


class TrackedFiles:
    def __init__(self, root: Path, jobs: list[Job], progress: Progress) -> None:
        self._root, self._jobs, self._progress = root, jobs, progress
        self._before = self._modified()
        self._writers: dict[str, str] = {}

    def note(self, job: Job, written: Iterable[str]) -> None:
        if not job.runs_in_copy:
            self._writers |= dict.fromkeys(written, job.notebook)

    def report(self) -> None:
        if any(job.is_measured for job in self._jobs):
            return  # Making files is what a recording is for.
        for name in sorted({name for name, _ in self._before.items() ^ self._modified().items()}):
            # A run that fails or is not traced writes unseen, but a cell tends to name the file.
            base = name.rpartition("/")[2]
            suspects = (j.notebook for j in self._jobs if base in j.code and not j.runs_in_copy)
            if writer := self._writers.get(name) or next(suspects, None):
                self._progress.warn(f"{writer} changed the tracked file {name}; {_CURE}")
            else:
                self._progress.say(f"the tracked file {name} changed while notebooks ran")

    def _modified(self) -> dict[str, str | None]:
        names = git.listed_files(self._root, "--modified")
        return {name: file_digest(self._root / name) for name in names}
