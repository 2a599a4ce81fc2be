"""Run jobs on a Dask cluster."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import os
import platform
import sys
import threading
import time
import uuid
from pathlib import Path
from typing import Any

from nbpress import __version__
from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import Json, file_digest
from nbpress._project.project import Project
from nbpress._run.cache.inputs.kinds import KINDS, changes
from nbpress._run.cache.inputs.present import Present
from nbpress._run.cache.variables import watched_variables
from nbpress._run.job import Job, Result
from nbpress._run.libraries import Libraries
from nbpress._run.session import Session
from nbpress._run.worker import Outcome, Task, perform

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 15
"""How long a job waits for a lost worker to be replaced."""

_sessions: dict[str, Session] = {}
"""On a worker: its running jobs, so that a client can stop them."""


class ClusterWorkers:
    def __init__(
        self, address: str, project: Project, jobs: list[Job], libraries: Libraries
    ) -> None:
        root, self._cache_folder = project.root, project.cache_folder
        try:
            import distributed
        except ImportError:
            cure = 'install nbpress with its "dask" extra'
            raise UsageError(Problem("--scheduler", "Dask is not installed", cure)) from None
        try:
            self._client: Any = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            cure = "start `dask scheduler` and give its address"
            raise UsageError(Problem(address, f"no scheduler answers ({error})", cure)) from None
        self._address, self._root, self._libraries = address, root, libraries
        self._name = f"nbpress-{uuid.uuid4().hex}"
        self._closing = threading.Event()
        self._threads = concurrent.futures.ThreadPoolExecutor(max(1, min(len(jobs), 256)))
        self._offers: list[Json] = []
        try:
            self._check(jobs)
        except BaseException:
            self.close()
            raise

    def has_room(self, task: Task, running: list[Task]) -> bool:
        if not running:
            return True
        tasks = [task, *running]
        if any(other.job.policy.exclusive for other in tasks):
            return False
        slots = sum(worker["nthreads"] for worker in self._offers)
        return len(tasks) <= slots

    def submit(self, job: Job) -> concurrent.futures.Future[Outcome]:
        return self._threads.submit(self._run_on_cluster, job)

    def steps_done(self, job: Job) -> int:
        return -1  # Not known from here.

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)
        with contextlib.suppress(Exception):  # The cluster may be gone, or lack nbpress.
            self._client.run(_stop, self._name, on_error="ignore")
        self._client.close()

    def _workers(self) -> dict[str, Json]:
        workers: dict[str, Json] = self._client.scheduler_info(n_workers=-1)["workers"]
        return workers

    def _check(self, jobs: list[Job]) -> None:
        """Raise `UsageError` unless the workers can run all jobs, and match this machine."""
        self._offers = list(self._workers().values())
        problems = []
        for job in jobs:
            problem = self._missing_worker(job, self._offers)
            if problem:
                problems.append(problem)
        notebooks = sorted({job.notebook for job in jobs})
        wanted = _describe(str(self._root), notebooks)
        answers = self._client.run(_describe, str(self._root), notebooks, on_error="return")
        for worker, answer in answers.items():
            if not isinstance(answer, dict):
                cause = f"this worker cannot load nbpress ({answer})"
                problems.append(Problem(worker, cause, "install the docs environment there"))
                continue
            differing = [key for key in wanted if answer.get(key) != wanted[key]]
            if differing:
                cause = f"{differing[0]} is missing or different on this worker"
                cure = "give it this environment and checkout, at this path or at $NBPRESS_ROOT"
                problems.append(Problem(worker, cause, cure))
        if problems:
            raise UsageError(*problems)

    def _missing_worker(self, job: Job, workers: list[Json]) -> Problem | None:
        """Return a problem if no worker offers the hardware that the job needs."""
        if any(set(_resources(job)) <= set(worker["resources"]) for worker in workers):
            return None
        flag = "".join(f" --resources {name}=1" for name in _resources(job))
        cause = f'no worker offers "{job.needs}"' if flag else "the cluster has no worker"
        return Problem(job.notebook, cause, f"start one: `dask worker {self._address}{flag}`")

    def _run_on_cluster(self, job: Job) -> Outcome:
        """Submit a job and wait for it. If its worker is lost, Dask retries on another."""
        sent = dataclasses.replace(job, env=watched_variables(job) | job.env)
        key = f"{self._name}-{uuid.uuid4().hex[:8]}"
        future = self._client.submit(
            _perform, sent, str(self._root), key, key=key, resources=_resources(job)
        )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        try:
            while not self._closing.is_set():
                with contextlib.suppress(TimeoutError):
                    return self._verified(job, future.result(timeout=1))
                problem = self._missing_worker(job, list(self._workers().values()))
                if not problem:
                    deadline = time.monotonic() + _PATIENCE_SECONDS
                elif time.monotonic() > deadline:
                    return Outcome(Result(failure=problem))
            return Outcome(Result(failure=Problem(job.notebook, "interrupted")))
        except (Exception, concurrent.futures.CancelledError) as error:  # Anything, from afar.
            cause = f"the cluster could not run it ({type(error).__name__}: {error})"
            return Outcome(Result(failure=Problem(job.notebook, cause, "see the workers' logs")))

    def _verified(self, job: Job, outcome: Outcome) -> Outcome:
        """Fail a run for which the worker had other files than this machine."""
        result = outcome.result
        if job.is_measured and not result.failure:
            result.failure = self._other_watched_file(job, result)
        if outcome.proof:
            _drop_workers_variables(job, outcome.proof)
            result.failure = self._other_input(job, outcome.proof["inputs"]) or result.failure
        return outcome

    def _other_watched_file(self, job: Job, result: Result) -> Problem | None:
        """Return a problem if a `watch` file on the worker differed from this machine's."""
        watched = globs.digests(self._root, job.policy.watch)
        differing = [name for name, _ in watched.items() ^ result.watched.items()]
        if not differing:
            return None
        cause = f"the watched file {min(differing)} is missing or different on the worker"
        return Problem(job.notebook, cause, "give the workers this checkout, and record it again")

    def _other_input(self, job: Job, inputs: Json) -> Problem | None:
        """Return a problem if the run used a file or library that differs on this machine."""
        shared_kinds = [name for name, kind in KINDS.items() if kind.is_shared]
        shared: Json = {"outside": {}, "hidden": {}}
        for kind in shared_kinds:
            # Whatever lies outside the project is the worker's own.
            names = inputs[kind].keys() - inputs["outside"]
            shared[kind] = {name: inputs[kind][name] for name in names}
        here = Present(self._root, self._root, self._libraries, shared, self._cache_folder)
        change = next(changes(here, shared_kinds), None)
        if not change:
            return None
        cause = f"the worker ran it against other files or libraries ({change})"
        return Problem(job.notebook, cause, "give the workers this environment and checkout")


def _drop_workers_variables(job: Job, proof: Json) -> None:
    """Take the variables that only the worker has out of `proof`. They describe that machine."""
    variables = proof["inputs"]["variables"]
    for name in variables:
        if name not in os.environ:
            variables[name] = None
    ours = {f"${name}" for name in watched_variables(job) | job.env}
    for name in list(proof["conditions"]):
        if name.startswith("$") and name not in ours:
            del proof["conditions"][name]


def _resources(job: Job) -> dict[str, int]:
    """Return the Dask resources that a worker must offer for the job, such as {"gpu": 1}."""
    return {job.needs: 1} if job.purpose == "recording" and job.needs != "cpu" else {}


def _root_here(root: str) -> Path:
    return Path(os.environ.get("NBPRESS_ROOT") or root).resolve()


def _describe(root: str, notebooks: list[str]) -> dict[str, str | None]:
    """Return what a worker and this machine must agree on: versions, and notebooks' digests."""
    versions = {
        "the nbpress version": __version__,
        "the Python version": platform.python_version_tuple()[1],
        "the operating system": sys.platform,
    }
    return versions | {name: file_digest(_root_here(root) / name) for name in notebooks}


def _perform(job: Job, root: str, key: str) -> Outcome:
    """On a worker: run a job."""
    here = _root_here(root)
    env = {name: value.replace(root, str(here)) for name, value in job.env.items()}
    job = dataclasses.replace(job, env=env, machine_env=_before_the_nanny())
    session = Session(job, here, Libraries(), here / ".nbpress-cache")
    _sessions[key] = session
    try:
        return perform(session)
    finally:
        _sessions.pop(key, None)


def _before_the_nanny() -> dict[str, str | None]:
    """Return the machine's own values of the variables that Dask's nanny sets for its worker.

    It limits numerical libraries to one thread, which suits its tasks but not a timed notebook.
    """
    import dask.config
    import distributed
    import psutil

    if not distributed.get_worker().nanny:
        return {}
    # The system keeps the environment that a process started with, whatever it has set since.
    nanny = psutil.Process().parent()
    own = nanny.environ() if nanny else {}
    names = ["PYTHONHASHSEED", *dask.config.get("distributed.nanny.pre-spawn-environ")]
    return {name: own.get(name) for name in names}


def _stop(prefix: str) -> None:
    """On a worker: stop the jobs of the client whose name is `prefix`."""
    for key, session in list(_sessions.items()):
        if key.startswith(prefix):
            session.stop()
