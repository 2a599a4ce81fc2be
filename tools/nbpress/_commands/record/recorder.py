"""The step of `nbpress record` that runs the recorded cells, here or on other machines."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from nbpress._base.errors import Problem, ProjectError
from nbpress._commands import console
from nbpress._commands.record.upkeep import Saver, collecting
from nbpress._record.record import Recordable, WrongHardware
from nbpress._record.remote.products import write_products
from nbpress._record.remote.target import HERE
from nbpress._run.job import Job, JobKey, Purpose, Result, make_job
from nbpress._run.scheduler import Scheduler

if TYPE_CHECKING:
    from nbpress._record.remote.transcript import Delivery
    from nbpress._record.remote.trips import Trip


class Recorder:
    def __init__(
        self,
        scheduler: Scheduler,
        on: str | None,
        stand_in: bool,
        saver: Saver,
        problems: list[Problem],
    ) -> None:
        """Without `on`, each kind of hardware goes where its settings say."""
        self._scheduler, self._on, self._stand_in = scheduler, on, stand_in
        self._saver, self._problems = saver, problems
        self._recordables: dict[JobKey, Recordable] = {}
        self._misplaced: dict[str, list[str]] = {}

    def record(self, recordables: list[Recordable]) -> None:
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
            self._save(job, result, "this machine")
        for trip in trips:
            with collecting(self._problems):
                self._travel(trip)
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

    def _travel(self, trip: Trip) -> None:
        stored, sent_at = self._scheduler.cache.stored_values, time.time()

        def receive(delivery: Delivery) -> None:
            errand, result = delivery.errand, delivery.result
            if self._save(errand.job, result, trip.target.name, delivery.read_there):
                stored.note(errand.job, result)
                for line in write_products(errand.recordable.project, delivery.files, sent_at):
                    print(line)

        trip.make(console.progress(), stored.given_to, receive)

    def _save(
        self, job: Job, result: Result, machine: str, read_there: list[str] | None = None
    ) -> bool:
        """Return whether the result made a recording. `read_there` is None for this machine."""
        recordable = self._recordables[job.key]
        try:
            recording = recordable.from_result(job, result, is_remote=read_there is not None)
        except ProjectError as error:
            self._problems += error.problems
            if isinstance(error, WrongHardware):
                self._misplaced.setdefault(machine, []).append(recordable.name)
            return False
        self._saver.save(recordable, recording, read_there)
        return True
