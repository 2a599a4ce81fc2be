"""The step of `nbpress record` that runs the recorded cells, here or on other machines."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from nbpress._base.errors import Problem
from nbpress._commands import console
from nbpress._commands.record.upkeep import collecting
from nbpress._record.model import Recording
from nbpress._record.record import Recordable, WrongHardware
from nbpress._record.remote.products import write_products
from nbpress._record.remote.target import HERE
from nbpress._run.job import Job, JobKey, Purpose, Result, make_job
from nbpress._run.scheduler import Scheduler

if TYPE_CHECKING:
    from nbpress._record.remote.trips import Trip

Made = Iterator[tuple[Recordable, Recording]]


class Recorder:
    def __init__(
        self, scheduler: Scheduler, on: str | None, stand_in: bool, problems: list[Problem]
    ) -> None:
        """Without `on`, each kind of hardware goes where its settings say."""
        self._scheduler, self._on, self._stand_in = scheduler, on, stand_in
        self._problems = problems
        self._recordables: dict[JobKey, Recordable] = {}
        self._misplaced: dict[str, list[str]] = {}

    def record(self, recordables: list[Recordable]) -> Made:
        # Imported late: --export and --help need neither the kernel nor the network libraries.
        from nbpress._record.remote.trips import plan_trips

        here, elsewhere = [], []
        for recordable in recordables:
            with collecting(self._problems):
                job = self._job(recordable)
                address = job.hardware.on or HERE if self._on is None else self._on
                if address == HERE:
                    here.append(job)
                else:
                    elsewhere.append((address, recordable, job))
        trips = plan_trips(elsewhere)
        for job, result in self._scheduler.run(here):
            yield from self._judged(job, result, "this machine")
        for trip in trips:
            with collecting(self._problems):
                yield from self._travel(trip)
        for machine, names in self._misplaced.items() if len(recordables) > 1 else ():
            print(f"cannot be made on {machine}:", *sorted(names), sep="\n  ")

    def _job(self, recordable: Recordable) -> Job:
        # A notebook that is only slow needs no stand-in: this is its hardware.
        is_imitated = self._stand_in and recordable.segment.needs != "cpu"
        recordable.check_may_write("stand-in" if is_imitated else "measured")
        purpose: Purpose = "stand-in" if is_imitated else "recording"
        job = make_job(recordable.plan, recordable.segment, purpose, recordable.project.settings)
        self._recordables[job.key] = recordable
        return job

    def _travel(self, trip: Trip) -> Made:
        stored, sent_at = self._scheduler.cache.stored_values, time.time()
        for delivery in trip.make(console.progress(), stored.given_to):
            job, result = delivery.errand.job, delivery.result
            for recordable, recording in self._judged(job, result, trip.target.name):
                yield recordable, recording
                stored.note(job, result)
                for line in write_products(recordable.project, delivery.files, sent_at):
                    print(line)

    def _judged(self, job: Job, result: Result, machine: str) -> Made:
        """Yield the recording, if the result makes one."""
        recordable = self._recordables[job.key]
        with collecting(self._problems):
            try:
                yield recordable, recordable.from_result(job, result)
            except WrongHardware:
                self._misplaced.setdefault(machine, []).append(recordable.name)
                raise
