"""Start each job as soon as it may start, the longest first, unless the cache has it."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

from nbpress._base.errors import Problem, counted, first_few
from nbpress._base.files import make_private_folder, relative
from nbpress._base.limits import MEGABYTE
from nbpress._base.scratch import remove_abandoned_folders
from nbpress._base.signals import as_interrupts
from nbpress._project.project import Project
from nbpress._run.cache.store import Cache
from nbpress._run.changed_files import TrackedFiles
from nbpress._run.checkout import Checkout
from nbpress._run.errors import Skip
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.network import failed_twice
from nbpress._run.order import Prerequisites, prerequisites
from nbpress._run.progress import Progress
from nbpress._run.races import Races
from nbpress._run.worker import LocalWorkers, Outcome, Task, Workers

_TICK_SECONDS = 0.25
_SECONDS_PER_CHARACTER = 0.001
"""For a job that has never run. Only the order of the forecasts matters."""


class _Queue:
    """Holds each job back until the notebooks that it comes after, and its rehearsal, are done."""

    def __init__(self, jobs: list[Job], earlier_notebooks: Prerequisites) -> None:
        self.waiting = list(jobs)
        self._earlier_notebooks = earlier_notebooks
        self._rehearsal_of = _rehearsals_first(jobs)
        self._unfinished = {job.key for job in jobs}
        self._failures: dict[str, Problem] = {}

    def take_free_jobs(self) -> list[Job]:
        """Remove and return the jobs that have nothing left to wait for."""
        busy_notebooks = {notebook for notebook, _, _ in self._unfinished}
        free, held = [], []
        for job in self.waiting:
            awaits_notebook = busy_notebooks & self._earlier_notebooks[job.notebook]
            awaits_rehearsal = self._rehearsal_of.get(job.key) in self._unfinished
            if awaits_notebook or awaits_rehearsal:
                held.append(job)
            else:
                free.append(job)
        self.waiting = held
        return free

    def waiting_for(self, job: Job) -> Iterator[Job]:
        """Yield the held jobs that wait for this one."""
        for other in self.waiting:
            comes_after = job.notebook in self._earlier_notebooks[other.notebook]
            if comes_after or self._rehearsal_of.get(other.key) == job.key:
                yield other

    def failure_before(self, job: Job) -> Problem | None:
        """Return the failure of a notebook that the job comes after, if there is one."""
        failed = self._failures.keys() & self._earlier_notebooks[job.notebook]
        return self._failures[min(failed)] if failed else None

    def finish(self, job: Job, failure: Problem | None = None) -> None:
        self._unfinished.remove(job.key)
        if failure:
            self._failures[job.notebook] = failure


class Scheduler:
    why_forced = "--force"
    outlasts_outages = False
    """Whether an earlier run may stand in for one that fails twice on the network."""

    def __init__(
        self,
        project: Project,
        progress: Progress,
        cluster: str | None = None,
        force: bool = False,
        most_kernels: int | None = None,
        checkout: Checkout | None = None,
    ) -> None:
        """`most_kernels` caps the kernels on this machine, unless NBPRESS_JOBS is set.

        A `checkout` says that the project lies there, and is given to each job.
        """
        self._most_kernels, self._checkout = most_kernels, checkout
        self.cache = Cache(project)
        self._project, self._progress = project, progress
        self._cluster, self._force = cluster, force
        self._is_seeded = bool(checkout)  # In a diff, the new side has already tried `cache_from`.
        self._races = Races()
        self._forecasts: dict[JobKey, float] = {}

    def run(
        self, jobs: list[Job], meanwhile: Callable[[], object] | None = None
    ) -> Iterator[tuple[Job, Result]]:
        """Yield each job with its result, failures included, in the order in which they end.

        `meanwhile` is called once, as soon as kernels are at work, and not at all if none is.
        """
        jobs = [dataclasses.replace(job, checkout=self._checkout) for job in jobs]
        queue = _Queue(jobs, prerequisites(self._project))
        ready: list[Task] = []
        running: dict[concurrent.futures.Future[Outcome], Task] = {}
        recalled = 0
        with contextlib.ExitStack() as cleanup:
            workers: Workers | None = None
            while queue.waiting or ready or running:
                ended: list[tuple[Job, Result]] = []
                free = queue.take_free_jobs()
                for job in free:
                    failure = queue.failure_before(job)
                    if failure:
                        ended.append((job, Result(failure=_held_up(job, failure))))
                        continue
                    found = self._recall(job)
                    if isinstance(found, Task):
                        ready.append(found)
                    else:
                        queue.finish(job)
                        recalled += 1
                        yield job, found
                if free and len(ready) > 1:
                    ready.sort(key=lambda task: self._urgency(task.job, queue), reverse=True)
                if ready and not workers:
                    workers = cleanup.enter_context(self._workers(jobs))
                if workers:
                    ended += self._advance(workers, ready, running)
                if meanwhile and running:
                    self._progress.close()  # It may show bars of its own.
                    meanwhile()
                    meanwhile = None
                for job, result in ended:
                    queue.finish(job, result.failure)
                    yield job, result
        if recalled:
            self._progress.say(f"{counted(recalled, 'run')} taken from the cache")
        self.cache.prune()

    def run_again(
        self, jobs: list[Job], number: int = 2, meanwhile: Callable[[], object] | None = None
    ) -> Iterator[tuple[Job, Result]]:
        """Like `run`, but yield an independent result. Each `number` is cached by itself."""
        originals = {job.key: job for job in jobs}
        for job, result in self.run([job.as_run(number) for job in jobs], meanwhile):
            yield originals[job.key], result

    def recall(self, jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
        """Yield the jobs that the cache can answer, and start no kernel for the others."""
        if any(job.policy.after for job in jobs):  # Earlier notebooks first, for `%store`.
            waits_for = prerequisites(self._project)
            jobs = sorted(jobs, key=lambda job: len(waits_for[job.notebook]))
        for job in jobs:
            found = self._recall(job)
            if isinstance(found, Result):
                yield job, found
            elif found.lookup.fallback:
                yield job, self._take(job, *found.lookup.fallback)

    def _recall(self, job: Job) -> Result | Task:
        """Return the job's result from the cache, or else the task of running it."""
        lookup = self.cache.look_up(job)
        if self._force:
            return Task(job, self.why_forced, lookup)
        if job.is_repeat and not lookup.hit:
            return Task(job, "again, to learn what varies", lookup)
        if not lookup.hit and job.is_cacheable and self._seed():
            lookup = self.cache.look_up(job)
        if lookup.hit and lookup.result:
            return self._take(job, lookup.hit, lookup.result)
        return Task(job, lookup.reason, lookup)

    def _take(self, job: Job, entry: Path, result: Result) -> Result:
        self.cache.keep(job, entry)
        self.cache.inheritance.note(job, result)
        return result

    def _urgency(self, job: Job, queue: _Queue) -> tuple[bool, float]:
        """Return a sort key: the job's time, plus that of the longest job that waits for it."""
        longest_waiting = max(map(self._seconds, queue.waiting_for(job)), default=0)
        return job.policy.exclusive, self._seconds(job) + longest_waiting

    def _seconds(self, job: Job) -> float:
        """Return how long the job is expected to take."""
        if job.key not in self._forecasts:
            unmeasured = len(job.code) * _SECONDS_PER_CHARACTER
            self._forecasts[job.key] = self.cache.last_seconds(job) or unmeasured
        return self._forecasts[job.key]

    def _seed(self) -> bool:
        """Download the published cache, once, at the first miss."""
        settings = self._project.settings
        if self._is_seeded or not settings.cache_from:
            return False
        from nbpress._base import http
        from nbpress._run.cache import archive

        self._is_seeded = True
        try:
            make_private_folder(self._project.cache_folder)
            room = settings.cache_megabytes * MEGABYTE
            contact = http.contact_address(self._project.checkout, settings.repository)
            added = archive.seed(settings.cache_from, self.cache.folder, room, contact)
        except (archive.SeedFailed, OSError) as error:
            self._progress.say(f"cache_from is unusable ({error}); going on without it")
            return False
        self._progress.say(f"cache_from added {counted(added, 'run')} to the cache")
        return True

    def _advance(
        self,
        workers: Workers,
        ready: list[Task],
        running: dict[concurrent.futures.Future[Outcome], Task],
    ) -> list[tuple[Job, Result]]:
        """Start the ready tasks that have room, wait a moment, and return the jobs that ended."""
        for task in list(ready):
            others = list(running.values())
            must_wait = others and any(each.is_alone for each in (task, *others))
            if not must_wait and workers.has_room(task, others):
                ready.remove(task)
                self._progress.started(task.job, task.reason)
                self._races.started(task)
                running[workers.submit(self.cache.inheritance.given_to(task.job))] = task
        done, _ = concurrent.futures.wait(running, _TICK_SECONDS, "FIRST_COMPLETED")
        for future in done:
            self._races.ended(running.pop(future), future.result())
        ended = []
        for task, outcome, contested in self._races.decided():
            again = self._second_try(task, outcome.result, contested)
            if again:
                self._progress.finished(task.job, f"set aside a run of {task.job}")
                ready.insert(0, again)
            else:
                ended.append(self._conclude(task, outcome))
        self._progress.advanced([(t.job, workers.steps_done(t.job)) for t in running.values()])
        return ended

    def _second_try(self, task: Task, result: Result, contested: str | None) -> Task | None:
        """Return the task again if its result may be the fault of a server or of another run."""
        if contested:
            name = relative(Path(contested), self._project.root)
            reason = f"again, since it read {name} while another notebook was writing it"
            return dataclasses.replace(task, reason=reason, is_alone=True)
        if task.first_failure or task.job.is_measured or isinstance(result.failure, Skip):
            return None
        if result.failure and (result.servers or task.lookup.fallback):
            place = first_few(result.servers) or "the network"
            reason = f"again, since it failed and reads from {place}"
            return dataclasses.replace(task, reason=reason, first_failure=result)
        return None

    def _conclude(self, task: Task, outcome: Outcome) -> tuple[Job, Result]:
        """Cache an ended run, tell the user of it, and return its final result."""
        job, result, caveat = task.job, outcome.result, outcome.caveat
        if task.first_failure:
            result.failure = _after_two_tries(task, task.first_failure, result)
            if result.failure and task.lookup.fallback and self.outlasts_outages:
                self._progress.finished(job, f"failed {job} in {result.seconds:.1f} s")
                earlier = self._take(job, *task.lookup.fallback)
                return job, dataclasses.replace(earlier, outage=result.failure)
        last = task.lookup.result
        if last:
            _note_reused_files(result, last, task.lookup.is_same_code)
        self._tracked.note(job, outcome.written)
        if not result.failure:
            self.cache.inheritance.note(job, result)
        try:
            if self._force:
                self.cache.forget(job)
            if outcome.proof and not result.failure:
                self.cache.store(job, result, outcome.proof)
        except OSError as error:
            caveat = error.strerror or str(error)
        ending = "skipped" if isinstance(result.failure, Skip) else "failed"
        line = f"{ending if result.failure else 'finished'} {job} in {result.seconds:.1f} s"
        self._progress.finished(job, f"{line}; not cached: {caveat}" if caveat else line)
        if job.runs_in_copy and not job.is_repeat:
            self._tell_of_files(job, outcome)
        return job, result

    def _tell_of_files(self, job: Job, outcome: Outcome) -> None:
        """Tell the user which files a run in a copy has handed back, and which it has not."""
        if job.purpose == "stand-in":
            for name in outcome.withheld:
                kept = "yours is kept, since git could not give it back"
                self._progress.say(f"{job} wrote {name}; {kept}")
            return
        if outcome.handed_back:
            named = first_few(outcome.handed_back, most=1)
            self._progress.say(f"{job} left {named} for later notebooks, made on this CPU")
        if outcome.withheld:
            named = first_few(outcome.withheld, most=1)
            self._progress.say(f"{job} wrote {named} in its copy of the project; yours is kept")

    @contextlib.contextmanager
    def _workers(self, jobs: list[Job]) -> Iterator[Workers]:
        remove_abandoned_folders()
        workers: Workers
        if self._cluster:
            from nbpress._run.cluster import ClusterWorkers

            workers = ClusterWorkers(self._cluster, self._project, jobs, self.cache.libraries)
        else:
            workers = LocalWorkers(self._project, self.cache.libraries, self._most_kernels)
        self._tracked = TrackedFiles(self._project.root, jobs, self._progress)
        with as_interrupts(), contextlib.closing(self._progress), contextlib.closing(workers):
            yield workers
        self._tracked.report()


def _after_two_tries(task: Task, first: Result, second: Result) -> Problem | None:
    """Return the failure of a run that was tried again since it used the network, if it failed."""
    failure = second.failure
    if not failure and first.servers and not second.servers:
        failure = first.failure  # It may have read what the first try left half downloaded.
    if not failure or isinstance(failure, Skip):
        return failure
    return failed_twice(failure, second.servers or first.servers, bool(task.lookup.fallback))


def _note_reused_files(result: Result, last: Result, is_same_code: bool) -> None:
    """Note what the run read of the files that the job's earlier runs made, such as a saved fit."""
    used, used_before = result.used | result.used_outside, last.used | last.used_outside
    made = () if last.servers else last.made  # A download does not come from the code.
    reused = used.keys() & {*made, *last.reused}
    result.reused = sorted(reused)
    sources = (used.keys() & used_before.keys()) - reused
    has_changed = not is_same_code or any(used[name] != used_before[name] for name in sources)
    result.outdated = sorted(reused if has_changed else reused & {*last.outdated})


def _held_up(job: Job, earlier: Problem) -> Problem:
    """Return the failure of a job that cannot run, since an earlier notebook did not finish."""
    cause = f"not run, because it comes after {earlier.file}"
    if isinstance(earlier, Skip):
        return Skip(job.notebook, f"{cause}, which was skipped")
    return Problem(job.notebook, f"{cause}, which failed", "fix that")


def _rehearsals_first(jobs: list[Job]) -> dict[JobKey, JobKey]:
    """Map a run to the rehearsal that repeats its cells. They would fight over the same files."""
    rehearsal_of_cell = {}
    for job in jobs:
        if job.purpose == "rehearsal":
            for step in job.steps:
                rehearsal_of_cell[job.notebook, step.number] = job.key
    rehearsal_of_run = {}
    for job in jobs:
        if job.purpose != "run":
            continue
        for step in job.steps:
            if (job.notebook, step.number) in rehearsal_of_cell:
                rehearsal_of_run[job.key] = rehearsal_of_cell[job.notebook, step.number]
    return rehearsal_of_run
