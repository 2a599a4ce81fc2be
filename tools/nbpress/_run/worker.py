"""Where jobs run: the interface, and kernels on this machine."""

from __future__ import annotations

import concurrent.futures
import contextlib
import os
import re
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from nbpress._agent.ledger import NOT_TAKEN, Signature, kind, signature
from nbpress._base import globs, limits
from nbpress._base.errors import Problem
from nbpress._base.files import Json
from nbpress._project.project import Project
from nbpress._run import resources
from nbpress._run.cache.conditions import conditions
from nbpress._run.cache.inputs.kinds import inputs_of
from nbpress._run.cache.inputs.present import Unsound
from nbpress._run.cache.store import Lookup
from nbpress._run.cache.usage import Usage
from nbpress._run.installs import replaced_library
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.libraries import Libraries

if TYPE_CHECKING:
    from nbpress._run.session import Session

_USUAL_MEMORY = 512 * limits.MEGABYTE
# As `tempfile` makes them. It tries the folder out with a file that has no prefix.
_RANDOM_NAME = re.compile(r"tmp[a-z\d_]{8}(?:\.\w+)?|[a-z\d_]{8}")


@dataclass
class Footprint:
    """The absolute paths that a run used, by which `Races` finds a clash with another run."""

    read: dict[str, Signature] = field(default_factory=dict)
    listed: dict[str, list[str]] = field(default_factory=dict)
    probed: dict[str, Signature] = field(default_factory=dict)
    """Those that it only asked about: whether they exist, or how large they are."""
    written: set[str] = field(default_factory=set)
    read_back: set[str] = field(default_factory=set)


@dataclass
class Outcome:
    result: Result
    proof: Json | None = None
    """The conditions and inputs that the cache stores with the result."""
    caveat: str = ""
    """Why there is no proof."""
    written: tuple[str, ...] = ()
    handed_back: tuple[str, ...] = ()
    """Files that the job made in its copy of the project, and that now lie in the real one."""
    withheld: tuple[str, ...] = ()
    """Files that the job changed only in its copy of the project."""
    footprint: Footprint = field(default_factory=Footprint)


@dataclass(eq=False)
class Task:
    """One try at a job that the cache could not answer."""

    job: Job
    reason: str = ""
    lookup: Lookup = field(default_factory=lambda: Lookup(""))
    """What the cache has instead of this run."""
    first_failure: Result | None = None
    """Set for the second try of a run that used the network."""
    is_alone: bool = False
    """It raced with another run, so nothing may run beside it now."""
    # `Races` fills these in. A second try, made by `dataclasses.replace`, starts without them.
    started_ns: int = field(default=0, init=False)
    rivals: list[Task] = field(default_factory=list, init=False)
    """The tasks that ran at the same time."""
    outcome: Outcome | None = field(default=None, init=False)

    @property
    def memory(self) -> int:
        return self.lookup.result.peak_memory if self.lookup.result else _USUAL_MEMORY


class Workers(Protocol):
    def has_room(self, task: Task, running: list[Task]) -> bool: ...
    def submit(self, job: Job) -> concurrent.futures.Future[Outcome]: ...
    def steps_done(self, job: Job) -> int: ...
    def close(self) -> None: ...


def perform(session: Session) -> Outcome:
    """Run a job and gather its proof on the same machine."""
    job, root, libraries = session.job, session.root, session.libraries
    before = conditions(job, root, libraries) if job.is_cacheable else {}
    origins = dict(libraries.origins)
    with _accelerator_lock(job):
        watched = globs.digests(root, job.policy.watch) if job.is_measured else {}
        started_ns = time.time_ns()
        result = session.execute()
    result.cpu = resources.describe_cpu()
    result.failure = replaced_library(job.notebook, job.real_root(root), origins) or result.failure
    if job.is_measured:
        result.watched = watched
        result.failure = result.failure or _watched_file_changed(job, root, watched)
    seen, result.observed = result.observed, None
    if not seen:
        result.is_self_contained = False
        return Outcome(result)
    usage = Usage(job, result, seen, root, libraries, started_ns, session.cache_folder)
    return _outcome_of_watched_run(result, usage, before)


def _outcome_of_watched_run(result: Result, usage: Usage, conditions_before: Json) -> Outcome:
    """Work out from what a run was seen to do which files it used, and whether it can be cached."""
    job, seen = usage.job, usage.seen
    outcome = Outcome(result, footprint=_footprint(usage, has_failed=bool(result.failure)))
    if result.failure:
        result.entered = usage.entered()
        return outcome
    usage.describe_in(result)
    if seen.blind_spot or _has_written_outside(usage):
        result.is_self_contained = False
    outcome.written = tuple(map(usage.name, filter(usage.is_in_root, seen.written)))
    outcome.handed_back = tuple(map(usage.name, sorted(seen.handed_back)))
    outcome.withheld = tuple(map(usage.name, sorted(seen.withheld)))
    if job.is_cacheable:
        try:
            outcome.proof = {"conditions": conditions_before, "inputs": inputs_of(usage)}
        except Unsound as error:
            outcome.caveat = str(error)
    return outcome


def _has_written_outside(usage: Usage) -> bool:
    """Return True if the run wrote beyond the project, where another run would write too."""
    seen, kinds = usage.seen, usage.kinds
    paths = [path for path in seen.written if kinds.of(path) in ("outside", "hidden")]
    # Libraries make their hidden folders in every run, whether those are there or not.
    paths += [path for path in seen.made_folders if kinds.of(path) == "outside"]
    temporary = Path(tempfile.gettempdir())
    for path in map(Path, paths):
        if temporary not in path.parents:
            return True
        name = path.relative_to(temporary).parts[0]
        if not _RANDOM_NAME.fullmatch(name) or name in usage.job.code:
            return True
    return False


def _footprint(usage: Usage, has_failed: bool) -> Footprint:
    """Return the files that the run used and that another run could use at the same time."""
    seen = usage.seen

    def is_shared(path: str) -> bool:
        if usage.job.needs_copy and usage.kinds.of(path) == "project":
            return False  # No other run can see this run's copy of the project.
        return usage.counts(path)

    found = Footprint(written=set(filter(is_shared, seen.written)))
    found.read_back = {path for path in seen.read_back & found.written if kind(path) == "file"}
    found.written.update(seen.handed_back)
    for path in filter(usage.counts, usage.read):
        state = seen.read.get(path, NOT_TAKEN)
        # A file that was not there yet can only be to blame for a failure.
        if state or has_failed:
            found.read[path] = signature(path) if state == NOT_TAKEN else state
    found.probed = {path: state for path, state in seen.sized.items() if is_shared(path)}
    missing = (path for path, answer in seen.probed.items() if answer == "absent")
    found.probed |= dict.fromkeys(filter(is_shared, missing))
    for name, (_, state) in usage.named_contents.items():
        found.read.setdefault(str(usage.root / name), state)
    found.listed = {path: names or [] for path, names in seen.listed.items() if usage.counts(path)}
    return found


def _watched_file_changed(job: Job, root: Path, before: dict[str, str]) -> Problem | None:
    after = globs.digests(root, job.policy.watch)
    changed = sorted(name for name, _ in before.items() ^ after.items())
    if changed:
        cause = f"the watched file {changed[0]} changed while the notebook ran"
        cure = 'record it again, or if the notebook writes that file, take it out of "watch"'
        return Problem(job.notebook, cause, cure)
    return None


def _accelerator_lock(job: Job) -> contextlib.AbstractContextManager[object]:
    """Keep other nbpress processes of this user off the machine's accelerator."""
    if not job.uses_accelerator:
        return contextlib.nullcontext()
    import filelock
    from jupyter_core.paths import jupyter_runtime_dir

    return filelock.FileLock(Path(jupyter_runtime_dir(), f"nbpress-{job.hardware.platform}.lock"))


class LocalWorkers:
    def __init__(self, project: Project, libraries: Libraries, most_kernels: int | None) -> None:
        self._root, self._cache_folder = project.root, project.cache_folder
        self._libraries = libraries
        self._is_count_chosen = bool(os.environ.get("NBPRESS_JOBS"))
        self._count = resources.workers()
        if most_kernels and not self._is_count_chosen:
            self._count = min(self._count, most_kernels)
        self._memory: int | None = None
        self._threads = concurrent.futures.ThreadPoolExecutor(self._count)
        self._sessions: dict[JobKey, Session] = {}

    def has_room(self, task: Task, running: list[Task]) -> bool:
        """Return True if there are cores, memory and hardware for the task beside the others."""
        if not running:
            self._memory = resources.free_memory()
            return True
        tasks = [task, *running]
        if len(tasks) > self._count or any(other.job.policy.exclusive for other in tasks):
            return False
        if sum(other.job.uses_accelerator for other in tasks) > 1:
            return False
        if self._is_count_chosen:
            return True
        return sum(other.memory for other in tasks) <= (self._memory or 0)

    def submit(self, job: Job) -> concurrent.futures.Future[Outcome]:
        # Imported late: a build served from the cache never needs the kernel libraries.
        from nbpress._run.session import Session

        session = Session(job, self._root, self._libraries, self._cache_folder)
        self._sessions[job.key] = session
        return self._threads.submit(perform, session)

    def steps_done(self, job: Job) -> int:
        return self._sessions[job.key].steps_done

    def close(self) -> None:
        for session in self._sessions.values():
            session.stop()
        self._threads.shutdown(cancel_futures=True)
