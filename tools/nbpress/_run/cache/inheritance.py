"""What a notebook hands to those that come `after` it, other than files in the project.

That is the values of IPython's `%store`, and the files that it wrote only in a copy of the project.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import re
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.decoding import decode
from nbpress._base.files import digest, make_private_folder, write_atomically
from nbpress._project.project import Project
from nbpress._project.source import Source
from nbpress._run.job import Job, Result

_USES_STORE = re.compile(r"""[%"']store\b""")


@dataclass(frozen=True)
class _Handover:
    """What one job hands over."""

    purpose: str
    run_number: int
    part: str
    values: dict[str, str]
    """As in `Result.stored`."""
    files: dict[str, str]
    """As in `Result.kept`."""
    seconds: float
    """It tells one run from another that hands over the same."""

    def is_of(self, job: Job) -> bool:
        same_job = (self.purpose, self.part) == (job.purpose, job.part)
        return same_job and self.run_number == job.run_number


class Inheritance:
    """The handovers of each notebook.

    They are also kept on disk, for commands that look at a notebook without the earlier ones.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._handovers: dict[str, list[_Handover]] = {}
        self._private: set[str] = set()
        """The notebooks whose values hold a secret, and so stay off the disk."""

    def note(self, job: Job, result: Result) -> None:
        """Remember what a job hands over. Call it for each result, also one from the cache."""
        known = self._of(job.notebook)
        seconds = result.seconds if job.is_awaited else 0
        new = _Handover(job.purpose, job.run_number, job.part, result.stored, result.kept, seconds)
        others = [handover for handover in known if not handover.is_of(job)]
        has_something = bool(new.values or new.files or job.is_awaited)
        changes_nothing = others == known and not has_something
        if new in known or changes_nothing:
            return
        if not job.is_repeat:  # The repeats of another run say nothing about this one.
            others = [handover for handover in others if handover.run_number == 1]
        self._handovers[job.notebook] = [*others, new]

        if job.checkout:
            return  # The disk holds the handovers of the working tree.
        if result.is_private:
            self._private.add(job.notebook)
        with contextlib.suppress(OSError):
            self._save(job.notebook)

    def given_to(self, job: Job) -> Job:
        """Return the job with earlier notebooks' files, and those values that its code mentions.

        A repeat takes what the same repeat of an earlier notebook gave, if there was one.
        """
        if not job.policy.after:
            return job
        values: dict[str, str] = {}
        files: dict[str, str] = {}
        for source in self._earlier(job.policy.after, seen={job.notebook}):
            if source.policy.is_idle:
                continue
            # Only a rehearsal inherits from one, since what it made must never reach a page.
            for purpose in ("run", job.purpose):
                first_values, first_files = self._given(source, purpose, 1)
                own_values, own_files = self._given(source, purpose, job.run_number)
                values |= first_values | own_values
                if source.policy.shows_no_run and job.policy.shows_no_run:
                    files |= first_files | own_files
                    continue
                # The first run kept a file in its copy because the author has one of that name.
                # The author's stands, since the real hardware may have made it.
                for name in own_files.keys() - first_files.keys():
                    files[name] = own_files[name]
        mentioned = _mentioned(values, job.code)
        return dataclasses.replace(job, inherited=mentioned, inherited_files=files)

    def _given(
        self, source: Source, purpose: str, run_number: int
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Return the values and the files that all parts of a notebook handed over in one run."""
        values: dict[str, str] = {}
        files: dict[str, str] = {}
        for handover in sorted(self._of(source.name), key=lambda handover: handover.part):
            if handover.purpose == purpose and handover.run_number == run_number:
                values |= handover.values
                files |= handover.files
        return values, files

    def _earlier(self, after: tuple[str, ...], seen: set[str]) -> list[Source]:
        """Return the notebooks that `after` names, directly or not, the earliest first."""
        found = []
        for source in self._project.matching(after, self._project.sources):
            if source.name not in seen:
                seen.add(source.name)
                found += self._earlier(source.policy.after, seen)
                found.append(source)
        return found

    def _of(self, notebook: str) -> list[_Handover]:
        """Return a notebook's handovers, which are read from the disk the first time."""
        if notebook not in self._handovers:
            try:
                saved = json.loads(self._file(notebook).read_bytes())
                self._handovers[notebook] = decode(list[_Handover], saved)
            except (OSError, ValueError):
                self._handovers[notebook] = []
        return self._handovers[notebook]

    def _save(self, notebook: str) -> None:
        """Write a notebook's handovers to the disk, or delete them there if they hold a secret."""
        if notebook in self._private:
            self._file(notebook).unlink(missing_ok=True)
            return
        saved = [dataclasses.asdict(handover) for handover in self._handovers[notebook]]
        make_private_folder(self._project.cache_folder)
        write_atomically(self._file(notebook), json.dumps(saved).encode())

    def _file(self, notebook: str) -> Path:
        return self._project.cache_folder / "stored" / f"{digest(notebook)}.json"


def _mentioned(values: dict[str, str], code: str) -> dict[str, str]:
    """Return the stored values that the code can ask for. The others must not enter its key."""
    if not _USES_STORE.search(code):
        return {}
    words = set(re.findall(r"\w+", code))
    return {name: value for name, value in sorted(values.items()) if name in words}
