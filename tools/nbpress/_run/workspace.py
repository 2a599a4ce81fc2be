"""A job's temporary folder: what the agent is asked there, and what it leaves there."""

from __future__ import annotations

import base64
import json
import os
import re
import sys
from pathlib import Path
from typing import TypeVar

from nbpress._agent import ptrace
from nbpress._agent.copy_on_write import in_folder
from nbpress._agent.ipython_internals import STORE
from nbpress._base.files import Json, absolute
from nbpress._run.changed_files import SHELF
from nbpress._run.code import imported_libraries
from nbpress._run.job import Job
from nbpress._run.libraries import Libraries
from nbpress._run.observations import Observations, gather
from nbpress._run.working_copy import WorkingCopy

Value = TypeVar("Value")


class Workspace:
    def __init__(
        self,
        path: Path,
        job: Job,
        root: Path,
        libraries: Libraries,
        cache_folder: Path,
        may_trace: bool,
    ) -> None:
        self.path, self._job, self._root = path, job, root
        self.folder = root / job.folder
        """Where the kernel starts."""
        self._resolved_root = str(root.resolve())
        self._journal = path / "copied.jsonl"
        request: Json = agent_request(job) | {"libraries": libraries.folders}
        request["trace"] &= may_trace
        self._copy = None
        if job.runs_in_copy:
            is_traced = request["trace"] and ptrace.is_supported()
            base = path / "copy"
            self._copy = WorkingCopy(root, self.folder, base, cache_folder, job.code, is_traced)
            self.folder = self._copy.folder
            for name, content in job.inherited_files.items():
                self._copy.put(absolute(root.resolve() / name), content)
        if folders := self._copied_folders():
            exempt = [str(path), str(cache_folder), *libraries.folders]
            if not job.real_root(root).is_relative_to(sys.base_prefix):
                exempt.append(sys.base_prefix)  # A conda environment may lie in the project.
            request["copy"] = {
                "base": self._copy.base if self._copy else "",
                "folders": folders,
                "exempt": [*exempt, *map(os.path.realpath, exempt)],
                "read-only": list(map(str, libraries.sites)) if job.checkout else [],
                "other commit": {c.top: folders[c.top]} if (c := job.checkout) else {},
                "journal": str(self._journal),
                "shelf": str(cache_folder / SHELF),
            }
        (path / "request.json").write_text(json.dumps(request), encoding="utf-8")
        for name, value in job.inherited.items():
            (path / STORE).mkdir(parents=True, exist_ok=True)
            (path / STORE / name).write_bytes(base64.b64decode(value))

    def stored(self) -> dict[str, str]:
        """Return the values that the run gave to `%store`."""
        files = sorted((self.path / STORE).glob("*")) if self._job.shares_files else []
        values = {f.name: base64.b64encode(f.read_bytes()).decode() for f in files if f.is_file()}
        return {name: v for name, v in values.items() if v != self._job.inherited.get(name)}

    def as_if_in_place(self, value: Value) -> Value:
        """Take the copy's location out of the paths in a JSON value."""
        drives = {self._copy.base: self._root.drive} if self._copy else {}
        if checkout := self._job.checkout:
            drives[checkout.base] = Path(checkout.top).drive
        for base, drive in drives.items():
            # Windows paths are also shown with slashes, and by `repr` with doubled backslashes.
            for spelling in {base, base.replace("\\", "/"), base.replace("\\", "\\\\")}:
                old, new = (json.dumps(text)[1:-1] for text in (spelling, drive))
                value = json.loads(json.dumps(value).replace(old, new))
        return value

    def conclude(self, report: Json) -> Observations | None:
        """Call this once a run has succeeded and its processes are gone."""
        is_stand_in = self._job.purpose == "stand-in"
        moved, withheld = list[str](), list[str]()
        if self._copy:
            self._copy.read_journal(self._journal)
            if self._job.shares_files and not self._job.is_repeat:
                moved, withheld = self._copy.hand_back(is_stand_in, bool(self._job.checkout))
        if not _is_watched(self._job) or not (seen := gather(self.path, report, self._to_real)):
            return None
        if self._copy:
            self._copy.correct(seen)
        seen.handed_back, seen.withheld = (list(map(self._to_real, f)) for f in (moved, withheld))
        if self._copy and self._job.is_awaited:
            remaining = self._copy.remaining_changes(self._job.keeps_files)
            seen.kept = {self._to_real(path): text for path, text in remaining}
        return seen

    def _copied_folders(self) -> dict[str, str]:
        """Map each folder that the run must leave alone to the copy that it gets instead."""
        folders: dict[str, str] = {}
        if self._copy:
            for folder in (*self._copy.originals, self._root):
                folders[str(folder)] = in_folder(self._copy.base, os.path.realpath(folder))
            folders |= self._copy.git_folders
        if checkout := self._job.checkout:
            folders[checkout.top] = folders.get(str(checkout.folder), str(checkout.folder))
        return folders

    def _to_real(self, path: str) -> str:
        if self._copy and (path + os.sep).startswith(self._copy.base + os.sep):
            path = self._root.drive + (path.removeprefix(self._copy.base) or os.sep)
        # The system reports the current folder with its links resolved.
        if (path + os.sep).startswith(self._resolved_root + os.sep):
            path = str(self._root) + path.removeprefix(self._resolved_root)
        return path


def agent_request(job: Job) -> Json:
    """Return what is asked of the agent on any machine. It also needs that one's "libraries"."""
    return {
        "watch": _is_watched(job),
        "trace": _is_watched(job) and _may_trace(job),
        "follows git": bool(re.search(r"\bgit\b", job.code)),
        "copy": None,
        "measure": job.hardware.platform if job.is_measured else None,
        "modules": imported_libraries(step.code for step in job.steps),
    }


def _is_watched(job: Job) -> bool:
    is_needed = job.is_cacheable or job.is_measured or job.runs_in_copy or bool(job.checkout)
    return job.language == "python" and is_needed


def _may_trace(job: Job) -> bool:
    """The tracer notices these programs anyway, but by then the run must start all over."""
    is_turned_off = (os.environ | job.env).get("NBPRESS_TRACE") == "0"
    return not is_turned_off and not re.search(r"\b(sudo|gdb|lldb|strace|py-spy)\b", job.code)
