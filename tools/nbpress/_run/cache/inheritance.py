"""What a notebook hands to those that come `after` it, other than files in the project.

That is the values of IPython's `%store`, and the files that it wrote only in a copy of the project.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import re
from pathlib import Path

from nbpress._base.files import digest, make_private_folder, write_atomically
from nbpress._project.project import Project, Source
from nbpress._run.job import Job, Result

_Values = dict[str, dict[str, str]]
"""By kind, run number and part, as in "run 1 1" or "rehearsal-files 2 cpu", and then by name."""


class Inheritance:
    """It is also kept on disk, for commands that look at a notebook without the earlier ones."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._noted: dict[str, _Values] = {}
        self._private: set[str] = set()
        """The notebooks whose values hold a secret, and so stay off the disk."""

    def note(self, job: Job, result: Result) -> None:
        """Call this with each job's result, whether it ran or came from the cache."""
        values = self._of(job.notebook)
        run = f"{job.run_number} {job.part}"
        new = {f"{job.purpose} {run}": result.stored, f"{job.purpose}-files {run}": result.kept}
        if job.is_awaited:  # This tells one run from another that hands over the same.
            new[f"{job.purpose}-time {run}"] = {"seconds": repr(result.seconds)}
        if any(each != values.get(key, {}) for key, each in new.items()):
            if not job.is_repeat:  # The repeats of another run say nothing about this one.
                values = {key: each for key, each in values.items() if " 1 " in key}
            values = self._noted[job.notebook] = values | new
            if job.checkout:
                return  # The disk holds the values of the working tree.
            if result.is_private:
                self._private.add(job.notebook)
            with contextlib.suppress(OSError):
                if job.notebook in self._private:
                    self._file(job.notebook).unlink(missing_ok=True)
                    return
                make_private_folder(self._project.cache_folder)
                write_atomically(self._file(job.notebook), json.dumps(values).encode())

    def given_to(self, job: Job) -> Job:
        """Return the job with earlier notebooks' files, and those values that its code mentions.

        A repeat takes what the same repeat of an earlier notebook gave, if there was one.
        """
        if not job.policy.after:
            return job
        values, files = dict[str, str](), dict[str, str]()
        for source in self._earlier(job.policy.after, {job.notebook}):
            # What a rehearsal made on a CPU must never reach a page.
            for purpose in () if source.policy.is_idle else ("run", job.purpose):
                for number in (1, job.run_number):
                    values |= self._given(source, purpose, number)
                files |= self._files(source, purpose, job)
        words = re.findall(r"\w+", job.code) if re.search(r"""[%"']store\b""", job.code) else []
        mentioned = {name: values[name] for name in sorted(values.keys() & words)}
        return dataclasses.replace(job, inherited=mentioned, inherited_files=files)

    def _files(self, source: Source, purpose: str, job: Job) -> dict[str, str]:
        first, again = (self._given(source, f"{purpose}-files", n) for n in (1, job.run_number))
        if source.policy.shows_no_run and job.policy.shows_no_run:
            return first | again
        # Elsewhere a file of the author's stands, since the real hardware may have made it.
        return {name: content for name, content in again.items() if name not in first}

    def _given(self, source: Source, kind: str, run_number: int) -> dict[str, str]:
        parts = sorted(self._of(source.name).items())
        given = (values for key, values in parts if key.startswith(f"{kind} {run_number} "))
        return {name: value for values in given for name, value in values.items()}

    def _earlier(self, after: tuple[str, ...], seen: set[str]) -> list[Source]:
        """Return the notebooks that `after` names, directly or not, the earliest first."""
        found = []
        for source in self._project.matching(after, self._project.sources):
            if source.name not in seen:
                seen.add(source.name)
                found += [*self._earlier(source.policy.after, seen), source]
        return found

    def _of(self, notebook: str) -> _Values:
        if notebook not in self._noted:
            try:
                saved = json.loads(self._file(notebook).read_bytes())
                self._noted[notebook] = {key: dict(values) for key, values in saved.items()}
            except (OSError, ValueError, TypeError, AttributeError):
                self._noted[notebook] = {}
        return self._noted[notebook]

    def _file(self, notebook: str) -> Path:
        return self._project.cache_folder / "stored" / f"{digest(notebook)}.json"
