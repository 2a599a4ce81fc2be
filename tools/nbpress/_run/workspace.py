"""A job's temporary folder: what the agent is asked there, and what it leaves there."""

from __future__ import annotations

import base64
import contextlib
import functools
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal, TypeVar

from nbpress import _agent as agent
from nbpress._agent import ptrace, supervisor
from nbpress._agent.ipython_internals import STORE
from nbpress._agent.notes import expect_notes
from nbpress._base.files import Json
from nbpress._run.cache.versions import names_a_version
from nbpress._run.code import imported_libraries
from nbpress._run.full_copy import FullCopy
from nbpress._run.job import Job
from nbpress._run.libraries import Libraries, environments_apart_from
from nbpress._run.observations import Observations, gather, read_ledger
from nbpress._run.products import Products, Replaceable, kept_file
from nbpress._run.working_copy import WorkingCopy

Value = TypeVar("Value")
Way = Literal["lending", "traced", "untraced"]
"""How a job is run, the cheapest first. `_agent/copy_on_write.py` explains lending."""
_TRIAL_SECONDS = 30


class Workspace:
    def __init__(
        self, path: Path, job: Job, root: Path, libraries: Libraries, cache_folder: Path, way: Way
    ) -> None:
        """Write the agent's request into `path`, and make the copy of the project if one is needed.

        Raises `Fault` if the project is too large for that copy.
        """
        self.path, self._job, self._root = path, job, root
        self._cache_folder = cache_folder
        self._resolved_root = str(root.resolve())
        self._resolved = functools.cache(os.path.realpath)
        self.folder = root / job.folder
        """Where the kernel starts."""
        self.variables: dict[str, str | None] = {}
        """Corrections to the kernel's environment."""
        request: Json = agent_request(job) | {"libraries": libraries.folders}
        request["trace"] = request["trace"] and way != "untraced" and _can_trace()
        self._copy = None
        if job.needs_copy:
            self._copy = self._make_copy(libraries, is_full=not request["trace"])
            request["copy"] = self._copy.request() | {"lends": way == "lending"}
            self.folder = self._copy.folder
            self.variables = self._copy.variables()
        self.is_traced = bool(request["trace"])
        expect_notes(str(path))
        (path / "request.json").write_text(json.dumps(request), encoding="utf-8")
        for name, value in job.inherited.items():
            (path / STORE).mkdir(parents=True, exist_ok=True)
            (path / STORE / name).write_bytes(base64.b64decode(value))

    def next_way(self) -> Way | None:
        """Return how the job must be run again, if the supervisor ended it for that."""
        if (self.path / supervisor.UNTRACEABLE).exists():
            return "untraced"
        if (self.path / supervisor.CANNOT_LEND).exists():
            return "traced"
        return None

    def stored(self) -> dict[str, str]:
        """Return the values that the run gave to `%store`."""
        if not self._job.shares_files:
            return {}
        values = {}
        for file in sorted((self.path / STORE).glob("*")):
            if not file.is_file():
                continue
            value = base64.b64encode(file.read_bytes()).decode()
            if value != self._job.inherited.get(file.name):
                values[file.name] = value
        return values

    def as_if_in_place(self, value: Value) -> Value:
        """Take the copy's location out of the paths in a JSON value."""
        drives = {self._copy.places.base: self._root.drive} if self._copy else {}
        checkout = self._job.checkout
        if checkout:
            drives[str(checkout.base)] = checkout.top.drive
        for base, drive in drives.items():
            # Windows paths are also shown with slashes, and by `repr` with doubled backslashes.
            for spelling in {base, base.replace("\\", "/"), base.replace("\\", "\\\\")}:
                old, new = (json.dumps(text)[1:-1] for text in (spelling, drive))
                value = json.loads(json.dumps(value).replace(old, new))
        return value

    def conclude(self, report: Json, has_failed: bool) -> Observations | None:
        """Hand back the run's files, and return what it was seen to do, if it was watched.

        Call this once the run's processes are gone.
        """
        ledger = read_ledger(self.path, report) if _is_watched(self._job) else {}
        if ledger is None:
            return None
        moved: list[str] = []
        withheld: list[str] = []
        kept: dict[str, str] = {}
        if self._copy:
            self._copy.take_over(ledger)
            if not has_failed:
                products = Products(self._copy, self._cache_folder)
                moved, withheld = self._hand_back(products)
                kept = self._keep_for_later_notebooks(products)
        if not ledger:
            return None
        seen = gather(self.path, ledger, report["modules"], self._to_real)
        if self._copy:
            self._copy.correct(seen, self._to_real)
        seen.handed_back = [self._to_real(path) for path in moved]
        seen.withheld = [self._to_real(path) for path in withheld]
        seen.kept = {self._to_real(path): digest for path, digest in kept.items()}
        return seen

    def _hand_back(self, products: Products) -> tuple[list[str], list[str]]:
        if not self._job.shares_files or self._job.is_repeat:
            return [], []
        return products.hand_back(_replaceable(self._job))

    def _keep_for_later_notebooks(self, products: Products) -> dict[str, str]:
        if not self._job.runs_in_copy or not self._job.is_awaited:
            return {}
        return dict(products.remaining(self._job.keeps_files))

    def _make_copy(self, libraries: Libraries, is_full: bool) -> WorkingCopy:
        job, root = self._job, self._root
        real_root = job.real_root(root)
        # An environment may lie in the project, and so may nbpress itself.
        environments = environments_apart_from(real_root)
        copy = WorkingCopy(
            root,
            self.folder,
            self.path,
            job.checkout,
            environment=[*libraries.folders, *environments, agent.__path__[0]],
            installed=list(map(str, libraries.sites)) if job.checkout else [],
            is_full=is_full,
            cache_folder=self._cache_folder,
        )
        for name, content in job.inherited_files.items():
            copy.put(root / name, kept_file(self._cache_folder, content))
        if is_full:
            FullCopy(copy, real_root).make(job.leave_behind)
        return copy

    def _to_real(self, path: str) -> str:
        """Return a path that the run used as it is spelt outside the copy, from the job's root."""
        if self._copy and (path + os.sep).startswith(self._copy.places.base + os.sep):
            path = self._copy.origin(path)
        elif not (path + os.sep).startswith(str(self._root) + os.sep):
            path = self._past_links_to_project(path)
        # The system reports the current folder with its links resolved.
        if (path + os.sep).startswith(self._resolved_root + os.sep):
            path = str(self._root) + path.removeprefix(self._resolved_root)
        return path

    def _past_links_to_project(self, path: str) -> str:
        """Resolve a file's folder if links lead from it into the project."""
        folder, name = os.path.split(path)
        resolved = self._resolved(folder)
        is_in_project = (resolved + os.sep).startswith(self._resolved_root + os.sep)
        return resolved + os.sep + name if is_in_project else path


def _replaceable(job: Job) -> Replaceable:
    """Return which existing files the job's products may replace."""
    if job.purpose == "run":  # It is on the old side of a diff, whose files are nobody's.
        return "any"
    return "committed" if job.purpose == "stand-in" else "made by a copy"


@functools.cache
def _can_trace() -> bool:
    """Return True if tracing works on this machine, as a short trial shows."""
    if not ptrace.knows_this_machine():
        return False
    command = [sys.executable, "-I", "-S", str(Path(agent.__path__[0], "start.py")), "trial"]
    with contextlib.suppress(subprocess.SubprocessError):
        subprocess.run(command, capture_output=True, timeout=_TRIAL_SECONDS, check=True)
        return True
    return False


def agent_request(job: Job) -> Json:
    """Return what the agent is asked to do. The caller adds the "libraries" of its machine."""
    return {
        "watch": _is_watched(job),
        "trace": _is_watched(job) and _may_trace(job),
        "copy": None,
        "passes over installs": job.passes_over_installs,
        "may show a version": names_a_version(job.code),
        "measure": job.hardware.platform if job.is_measured else None,
        "modules": imported_libraries(step.code for step in job.steps),
    }


def _is_watched(job: Job) -> bool:
    is_needed = job.is_cacheable or job.is_measured or job.needs_copy
    return job.language == "python" and is_needed


def _may_trace(job: Job) -> bool:
    """Return False if the user has turned tracing off, or a recording would have to start again."""
    if (os.environ | job.env).get("NBPRESS_TRACE") == "0":
        return False
    # The tracer notices these programs, and the run starts again. A recording's time is too dear.
    return not (job.is_measured and re.search(r"\b(sudo|gdb|lldb|strace|py-spy)\b", job.code))
