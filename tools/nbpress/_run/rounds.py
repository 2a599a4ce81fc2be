"""The loop that runs notebooks again until nothing is left in doubt."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from nbpress._run.job import Job, JobKey, Result

RunJobs = Callable[[list[Job]], Iterable[tuple[Job, Result]]]
"""Such as `Scheduler.run`. It may leave jobs out, as `Scheduler.recall` does."""

_Work = TypeVar("_Work")


def until_settled(
    first: Iterable[_Work],
    do_round: Callable[[list[_Work]], Iterable[_Work]],
    key: Callable[[_Work], Hashable],
) -> None:
    """Call `do_round` with `first`, and then with what it returns, until it wants nothing new.

    Work with the same `key` is done only once, even if it failed or was left out. Rounds do not
    overlap, so a clock reads differently in each.
    """
    pending = {key(work): work for work in first}
    done: set[Hashable] = set()
    while True:
        done.update(pending)
        wanted = do_round(list(pending.values()))
        pending = {key(work): work for work in wanted if key(work) not in done}
        if not pending:
            return


def run_until_settled(
    run: RunJobs, wanted: Callable[[dict[JobKey, Result]], Iterable[Job]]
) -> dict[JobKey, Result]:
    """Run the jobs that are `wanted`, given the results so far. Return all, failures included."""
    results: dict[JobKey, Result] = {}

    def do_round(jobs: list[Job]) -> Iterable[Job]:
        results.update((job.key, result) for job, result in run(jobs))
        return wanted(results)

    until_settled(wanted(results), do_round, key=lambda job: job.key)
    return results
