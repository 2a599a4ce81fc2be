"""Record on other machines, with one login, queue and setup for all that can share them."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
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

    def make(self, progress: Progress, inherit: Callable[[Job], Job]) -> Iterator[Delivery]:
        """Yield each result once the machine is given back. Then raise if the trip failed.

        `inherit` gives a job what earlier notebooks gave to `%store`.
        """
        errands = [dataclasses.replace(errand, job=inherit(errand.job)) for errand in self.errands]
        display = Display(self.target.name, progress)
        transcript = Transcript(self.target.name, errands)
        problems: Sequence[Problem] = []
        try:
            bundle = make_bundle(errands, display.warn)
            with as_interrupts(), contextlib.closing(self.target.run(bundle, display)) as lines:
                for line in lines:
                    transcript.add(line)
            transcript.check_complete()
        except KeyboardInterrupt:
            yield from transcript.deliveries  # What has finished is paid for.
            raise
        except LeftRunning as error:
            problems = [*filter(None, [transcript.fault]), *error.problems]
        except ProjectError as error:
            # The agent's own words explain more than the way in which the connection ended.
            problems = [transcript.fault] if transcript.fault else error.problems
        yield from transcript.deliveries
        if problems:
            raise ProjectError(*map(_without_tokens, problems))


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
