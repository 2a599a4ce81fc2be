"""Record on other machines, with one login, queue and setup for all that can share them."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nbpress._base.errors import Problem, ProjectError
from nbpress._record.record import Recordable
from nbpress._record.remote.bundle import Errand, make_bundle
from nbpress._record.remote.choice import choose_target
from nbpress._record.remote.display import Display
from nbpress._record.remote.signals import LeftRunning, as_interrupts
from nbpress._record.remote.target import Target
from nbpress._record.remote.tokens import hide_credentials
from nbpress._record.remote.transcript import Delivery, Transcript
from nbpress._run.job import Job
from nbpress._run.order import prerequisites
from nbpress._run.progress import Progress


@dataclass(frozen=True)
class Trip:
    target: Target
    errands: list[Errand]

    def make(
        self, progress: Progress, inherit: Callable[[Job], Job], deliver: Callable[[Delivery], None]
    ) -> None:
        """Call `deliver` with each result as it arrives. Raise if the trip itself fails.

        `inherit` gives a job what earlier notebooks gave to `%store`.
        """
        errands = [dataclasses.replace(errand, job=inherit(errand.job)) for errand in self.errands]
        display = Display(self.target.name, progress)
        transcript = Transcript(errands, display, deliver)
        try:
            bundle = make_bundle(errands, display.say, display.warn)
            with as_interrupts(), contextlib.closing(display):
                self.target.run(bundle, transcript)
            transcript.check_complete()
        except ProjectError as error:
            problems = error.problems
            # The agent's own words explain more than the way in which the connection ended.
            if transcript.fault:
                problems = (transcript.fault, *(problems if isinstance(error, LeftRunning) else ()))
            raise ProjectError(*map(_without_tokens, problems)) from None


def plan_trips(wanted: Sequence[tuple[str, Recordable, Job]]) -> list[Trip]:
    """Each item starts with a target's address. Raises for a wrong one, before anything runs."""
    waits_for = prerequisites(wanted[0][1].project) if wanted else {}
    trips: dict[object, Trip] = {}
    for address, recordable, job in sorted(wanted, key=lambda w: len(waits_for[w[2].notebook])):
        hardware = job.hardware
        target = choose_target(address, hardware)
        machine = (hardware.platform, hardware.accelerator) if target.starts_bare else None
        key = address, machine, hardware.python, hardware.setup
        trip = trips.setdefault(key, Trip(target, []))
        trip.errands.append(Errand(recordable, job, installs=target.starts_bare))
    return list(trips.values())


def _without_tokens(problem: Problem) -> Problem:
    cause, detail = hide_credentials(problem.cause), hide_credentials(problem.detail)
    return dataclasses.replace(problem, cause=cause, detail=detail)
