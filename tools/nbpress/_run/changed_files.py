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
    """Finds the files under git that change while jobs run, and the notebook to blame."""

    def __init__(self, root: Path, jobs: list[Job], progress: Progress) -> None:
        self._root, self._jobs, self._progress = root, jobs, progress
        self._before = self._modified()
        self._writers: dict[str, str] = {}

    def note(self, job: Job, written: Iterable[str]) -> None:
        """Remember that the job wrote these files, unless it did so in a copy."""
        if not job.runs_in_copy:
            self._writers |= dict.fromkeys(written, job.notebook)

    def report(self) -> None:
        """Tell the user of each tracked file that has changed since the jobs started."""
        if any(job.is_measured for job in self._jobs):
            return  # Making files is what a recording is for.
        differing = self._before.items() ^ self._modified().items()
        for name in sorted({name for name, _ in differing}):
            writer = self._writers.get(name) or self._notebook_that_names(name)
            if writer:
                self._progress.warn(f"{writer} changed the tracked file {name}; {_CURE}")
            else:
                self._progress.say(f"the tracked file {name} changed while notebooks ran")

    def _notebook_that_names(self, file: str) -> str | None:
        """Return a notebook whose code has the file's name, for a write that was not traced."""
        base_name = file.rpartition("/")[2]
        for job in self._jobs:
            if base_name in job.code and not job.runs_in_copy:
                return job.notebook
        return None

    def _modified(self) -> dict[str, str | None]:
        """Return the digest of each file that git reports as modified."""
        names = git.listed_files(self._root, "--modified")
        return {name: file_digest(self._root / name) for name in names}
