"""Carry the values of IPython's `%store` from a notebook to those that come `after` it."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import re
from pathlib import Path

from nbpress._base.files import digest, make_private_folder, write_atomically
from nbpress._project.project import Project
from nbpress._run.job import Job, Result

_Values = dict[str, dict[str, str]]
"""By the job that stored them, as in "run 1", and then by name."""


class StoredValues:
    """They are also kept on disk, for commands that look at a notebook without the earlier ones."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._noted: dict[str, _Values] = {}

    def note(self, job: Job, result: Result) -> None:
        """Call this with each job's result, whether it ran or came from the cache."""
        if job.is_repeat:
            return
        values = self._of(job.notebook)
        key = f"{job.purpose} {job.part}"
        if result.stored != values.get(key, {}):
            values[key] = result.stored
            if job.checkout:
                return  # The disk holds the values of the working tree.
            with contextlib.suppress(OSError):
                make_private_folder(self._project.cache_folder)
                write_atomically(self._file(job.notebook), json.dumps(values).encode())

    def given_to(self, job: Job) -> Job:
        """Return the job with those values of earlier notebooks that its code mentions."""
        if not job.policy.after or not re.search(r"""[%"']store\b""", job.code):
            return job
        # What a rehearsal made on a CPU must never reach a page.
        purposes = ("run", job.purpose)
        values: dict[str, str] = {}
        for notebook in self._earlier(job.policy.after, {job.notebook}):
            for purpose in purposes:
                for key, stored in sorted(self._of(notebook).items()):
                    values |= stored if key.startswith(f"{purpose} ") else {}
        words = set(re.findall(r"\w+", job.code))
        return dataclasses.replace(job, inherited={n: v for n, v in values.items() if n in words})

    def _earlier(self, after: tuple[str, ...], seen: set[str]) -> list[str]:
        """Return the notebooks that `after` names, directly or not, the earliest first."""
        found = []
        for source in self._project.matching(after, self._project.sources):
            if source.name not in seen:
                seen.add(source.name)
                found += [*self._earlier(source.policy.after, seen), source.name]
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
