"""Notice when notebooks change tracked files, and undo what a rehearsal did to them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from pathlib import Path

from nbpress._base import git, limits
from nbpress._base.files import file_digest, write_atomically
from nbpress._execution.progress import Progress
from nbpress._kernel.job import Job

_CURE = "write to a temporary or ignored file instead"


class TrackedFiles:
    def __init__(self, root: Path, jobs: list[Job], progress: Progress) -> None:
        self._root, self._jobs, self._progress = root, jobs, progress
        self._before = self._modified()
        self._writers: dict[str, str] = {}
        # Git cannot give these back, since they were never staged.
        self._unstaged: dict[str, bytes] = {}
        for name in self._before if any(job.purpose == "rehearsal" for job in jobs) else ():
            with contextlib.suppress(OSError):
                if (root / name).stat().st_size < limits.CELL_OUTPUT_BYTES:
                    self._unstaged[name] = (root / name).read_bytes()

    def note(self, job: Job, written: Iterable[str]) -> None:
        if job.purpose != "rehearsal":
            self._writers |= dict.fromkeys(written, job.notebook)
            return
        # A figure that the real hardware saved must not be published as the CPU drew it.
        names = set(written) - self._writers.keys()
        for name in sorted(names.intersection(self._changed())) if names else ():
            original = self._unstaged.get(name)
            if name not in self._before:
                original = git.ask_bytes(self._root, "cat-file", "--filters", f":./{name}")
            if original is not None:
                write_atomically(self._root / name, original)
                self._progress.warn(
                    f"{job} changed the tracked file {name}, which was put back; {_CURE}"
                )

    def report(self) -> None:
        if any(job.is_measured for job in self._jobs):
            return  # Making files is what a recording is for.
        for name in self._changed():
            # A subprocess or native code writes unseen, but then a cell tends to name the file.
            base = name.rpartition("/")[2]
            suspects = (
                j.notebook for j in self._jobs if any(base in step.code for step in j.steps)
            )
            if writer := self._writers.get(name) or next(suspects, None):
                self._progress.warn(f"{writer} changed the tracked file {name}; {_CURE}")
            else:
                self._progress.say(f"the tracked file {name} changed while notebooks ran")

    def _changed(self) -> list[str]:
        return sorted({name for name, _ in self._before.items() ^ self._modified().items()})

    def _modified(self) -> dict[str, str | None]:
        names = git.ask(self._root, "ls-files", "--modified", "-z") or ""
        return {name: file_digest(self._root / name) for name in names.split("\0") if name}
