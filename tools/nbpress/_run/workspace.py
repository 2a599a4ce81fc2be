"""A job's temporary folder: what the agent is asked there, and what it leaves there."""

from __future__ import annotations

import base64
import json
import os
import re
import sys
from pathlib import Path
from typing import TypeVar

from nbpress._base.files import Json
from nbpress._run.code import imported_libraries
from nbpress._run.job import Job
from nbpress._run.libraries import Libraries
from nbpress._run.observations import Observations, gather
from nbpress._run.working_copy import WorkingCopy

SHELF = "saved-from-rehearsals"
"""The part of the cache folder in which the safeguard keeps originals."""

Value = TypeVar("Value")
_STORE = "profile_default/db/autorestore"  # Where IPython's %store keeps its pickles.


class Workspace:
    def __init__(
        self, path: Path, job: Job, root: Path, libraries: Libraries, cache_folder: Path
    ) -> None:
        self.path, self._job, self._root = path, job, root
        self.folder = root / job.folder
        """Where the kernel starts."""
        self._real_root = str(root.resolve())
        self._copy, safeguard = None, None
        if job.runs_in_copy:
            untraced = "" if sys.platform == "linux" and _may_trace(job) else job.code
            self._copy = WorkingCopy(root, self.folder, path / "copy", cache_folder, untraced)
            self.folder = self._copy.folder
        if self._copy and os.name == "posix":
            exempt = [path, cache_folder, self._copy.originals[0] / ".git", *libraries.sites]
            safeguard = {
                "guarded": list(map(str, self._copy.originals)),
                "exempt": [os.path.realpath(folder) for folder in exempt],
                "shelf": str(cache_folder / SHELF),
            }
        request = agent_request(job) | {
            "libraries": libraries.folders,
            "safeguard": safeguard,
            "copy": self._copy.base if self._copy else "",
        }
        (path / "request.json").write_text(json.dumps(request), encoding="utf-8")
        for name, value in job.inherited.items():
            (path / _STORE).mkdir(parents=True, exist_ok=True)
            (path / _STORE / name).write_bytes(base64.b64decode(value))

    def stored(self) -> dict[str, str]:
        """Return the values that the run gave to `%store`."""
        files = sorted((self.path / _STORE).glob("*"))
        values = {f.name: base64.b64encode(f.read_bytes()).decode() for f in files if f.is_file()}
        return {name: v for name, v in values.items() if v != self._job.inherited.get(name)}

    def as_if_in_place(self, value: Value) -> Value:
        """Take the copy's location out of the paths in a JSON value."""
        if not self._copy:
            return value
        text = json.dumps(value).replace(json.dumps(self._copy.base)[1:-1], "")
        restored: Value = json.loads(text)
        return restored

    def conclude(self, report: Json) -> Observations | None:
        """Call this once a run has succeeded and its processes are gone."""
        is_stand_in = self._job.purpose == "stand-in"
        withheld = []
        if self._copy and not self._job.is_repeat:
            withheld = self._copy.hand_back(may_replace_committed=is_stand_in)
        if not _is_watched(self._job) or not (seen := gather(self.path, report, self._to_real)):
            return None
        if self._copy:
            self._copy.correct(seen)
        seen.withheld = withheld
        return seen

    def _to_real(self, path: str) -> str:
        if self._copy and path.startswith(self._copy.base):
            path = self._root.drive + (path.removeprefix(self._copy.base) or os.sep)
        # The system reports the current folder with its links resolved.
        if (path + os.sep).startswith(self._real_root + os.sep):
            path = str(self._root) + path.removeprefix(self._real_root)
        return path


def agent_request(job: Job) -> Json:
    """Return what is asked of the agent on any machine. It also needs that one's "libraries"."""
    return {
        "watch": _is_watched(job),
        "trace": _is_watched(job) and _may_trace(job),
        "follows git": bool(re.search(r"\bgit\b", job.code)),
        "safeguard": None,
        "copy": "",
        "measure": job.hardware.platform if job.is_measured else None,
        "modules": imported_libraries(step.code for step in job.steps),
    }


def _is_watched(job: Job) -> bool:
    return job.language == "python" and (job.is_cacheable or job.purpose != "run" or job.is_repeat)


def _may_trace(job: Job) -> bool:
    """A traced process cannot gain privileges, so `sudo` would fail in it."""
    is_turned_off = (os.environ | job.env).get("NBPRESS_TRACE") == "0"
    return not is_turned_off and not re.search(r"\bsudo\b", job.code)
