"""Start each job as soon as it may start, the longest first, unless the cache has it."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
from collections.abc import Iterator

from nbpress._base.errors import Problem, counted, first_few
from nbpress._base.files import make_private_folder
from nbpress._base.limits import MEGABYTE
from nbpress._base.scratch import remove_abandoned_folders
from nbpress._base.signals import as_interrupts
from nbpress._project.project import Project
from nbpress._run.cache.store import Cache
from nbpress._run.changed_files import TrackedFiles
from nbpress._run.checkout import Checkout
from nbpress._run.errors import Skip
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.order import Prerequisites, prerequisites
from nbpress._run.progress import Progress
from nbpress._run.worker import LocalWorkers, Outcome, Task, Workers

_TICK_SECONDS = 0.25
_SECONDS_PER_CHARACTER = 0.001
"""For a job that has never run. Only the order of the forecasts matters."""


class Scheduler:
    why_forced = "--force"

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
        self._is_seeded = bool(checkout)  # The new side has tried.
        self._forecasts: dict[JobKey, float] = {}

    def run(self, jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
        """Yield each job with its result, failures included, in the order in which they end."""
        jobs = [dataclasses.replace(job, checkout=self._checkout) for job in jobs]
        waits_for = prerequisites(self._project)
        follows = _rehearsals_first(jobs)
        unfinished = {job.key for job in jobs}
        failed: dict[str, Problem] = {}
        waiting, ready = list(jobs), list[Task]()
        running: dict[concurrent.futures.Future[Outcome], Task] = {}
        recalled = 0
        with contextlib.ExitStack() as cleanup:
            workers: Workers | None = None
            while waiting or ready or running:
                ended: list[tuple[Job, Result]] = []
                busy = {notebook for notebook, _, _ in unfinished}
                free = [
                    job
                    for job in waiting
                    if not busy & waits_for[job.notebook] and follows.get(job.key) not in unfinished
                ]
                keys = {job.key for job in free}
                waiting = [job for job in waiting if job.key not in keys]
                for job in free:
                    if broken := sorted(failed.keys() & waits_for[job.notebook]):
                        ended.append((job, Result(failure=_held_up(job, failed[broken[0]]))))
                    elif isinstance(found := self._recall(job), Task):
                        ready.append(found)
                    else:
                        unfinished.remove(job.key)
                        recalled += 1
                        yield job, found
                if free and len(ready) > 1:
                    ready.sort(
                        key=lambda t: self._urgency(t.job, waiting, waits_for, follows),
                        reverse=True,
                    )
                if ready and not workers:
                    workers = cleanup.enter_context(self._workers(jobs))
                if workers:
                    ended += self._advance(workers, ready, running)
                for job, result in ended:
                    unfinished.remove(job.key)
                    if result.failure:
                        failed[job.notebook] = result.failure
                    yield job, result
        if recalled:
            self._progress.say(f"{counted(recalled, 'run')} taken from the cache")
        self.cache.prune()

    def run_again(self, jobs: list[Job], number: int = 2) -> Iterator[tuple[Job, Result]]:
        """Like `run`, but yield an independent result. Each `number` is cached by itself."""
        originals = {job.key: job for job in jobs}
        for job, result in self.run([dataclasses.replace(job, run_number=number) for job in jobs]):
            yield originals[job.key], result

    def recall(self, jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
        """Yield the jobs that the cache can answer, and start no kernel for the others."""
        if any(job.policy.after for job in jobs):  # Earlier notebooks first, for `%store`.
            waits_for = prerequisites(self._project)
            jobs = sorted(jobs, key=lambda job: len(waits_for[job.notebook]))
        for job in jobs:
            if isinstance(found := self._recall(job), Result):
                yield job, found

    def _recall(self, job: Job) -> Result | Task:
        lookup = self.cache.look_up(job)
        if self._force:
            return Task(job, self.why_forced, lookup.result)
        if job.is_repeat and not lookup.hit:
            return Task(job, "again, to learn what varies", lookup.result)
        if not lookup.hit and job.is_cacheable and self._seed():
            lookup = self.cache.look_up(job)
        if lookup.hit and lookup.result:
            self.cache.keep(job, lookup.hit)
            self.cache.inheritance.note(job, lookup.result)
            return lookup.result
        return Task(job, lookup.reason, lookup.result)

    def _urgency(
        self, job: Job, waiting: list[Job], waits_for: Prerequisites, follows: dict[JobKey, JobKey]
    ) -> tuple[bool, float]:
        """A job is as urgent as it is long, together with the longest one that waits for it."""
        held_up = [
            other
            for other in waiting
            if job.notebook in waits_for[other.notebook] or follows.get(other.key) == job.key
        ]
        return job.policy.exclusive, self._seconds(job) + max(
            map(self._seconds, held_up), default=0
        )

    def _seconds(self, job: Job) -> float:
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
        for task in list(ready):
            if workers.has_room(task, list(running.values())):
                ready.remove(task)
                self._progress.started(task.job, task.reason)
                running[workers.submit(self.cache.inheritance.given_to(task.job))] = task
        done, _ = concurrent.futures.wait(running, _TICK_SECONDS, "FIRST_COMPLETED")
        ended = [self._conclude(running.pop(future), future.result()) for future in done]
        self._progress.advanced([(t.job, workers.steps_done(t.job)) for t in running.values()])
        return ended

    def _conclude(self, task: Task, outcome: Outcome) -> tuple[Job, Result]:
        job, result, caveat = task.job, outcome.result, outcome.caveat
        if task.last:
            result.reused = sorted(result.used.keys() & {*task.last.made, *task.last.reused})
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

            workers = ClusterWorkers(self._cluster, self._project.root, jobs, self.cache.libraries)
        else:
            workers = LocalWorkers(self._project, self.cache.libraries, self._most_kernels)
        self._tracked = TrackedFiles(self._project.root, jobs, self._progress)
        with as_interrupts(), contextlib.closing(self._progress), contextlib.closing(workers):
            yield workers
        self._tracked.report()


def _held_up(job: Job, earlier: Problem) -> Problem:
    cause = f"not run, because it comes after {earlier.file}"
    if isinstance(earlier, Skip):
        return Skip(job.notebook, f"{cause}, which was skipped")
    return Problem(job.notebook, f"{cause}, which failed", "fix that")


def _rehearsals_first(jobs: list[Job]) -> dict[JobKey, JobKey]:
    """Map a run to the rehearsal that repeats its cells. They would fight over the same files."""
    rehearsals = {
        (job.notebook, step.number): job.key
        for job in jobs
        if job.purpose == "rehearsal"
        for step in job.steps
    }
    return {
        job.key: rehearsals[job.notebook, step.number]
        for job in jobs
        if job.purpose == "run"
        for step in job.steps
        if (job.notebook, step.number) in rehearsals
    }
