"""What earlier diffs showed of a cell: whether it gave the same each time that it was repeated.

A changed word could be a coin that fell the same way on each side, which takes four runs of each
to rule out. A cell that has often repeated its output is no coin, and needs fewer.
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from nbpress._compare import Rules, Run, compare, with_widgets
from nbpress._compare.model import MOST_RUNS, READINGS
from nbpress._run.cache.store import Cache
from nbpress._run.job import Job, Result

_REPEATS_FOR_TWO_RUNS = 5
_REPEATS_FOR_THREE_RUNS = 3


def runs_needed(usual: int, earlier: list[list[Run]], rules: Rules) -> int:
    """Return how many runs of each side confirm a difference that takes the `usual` number.

    Each list in `earlier` holds runs of the cell from one state of the project.

    A coin can have a clean record too, and passes in this way once in 256 comparisons. To make up
    for that, a cell that did vary gets one run more, so that in all a coin passes less often.
    """
    repeats = sum(len(runs) - 1 for runs in earlier)
    if usual <= 2 or repeats < _REPEATS_FOR_THREE_RUNS:
        return usual
    for runs in earlier:
        varied = compare(runs, runs, rules, same_machine=True).varied
        if set(varied) - {READINGS}:
            return usual + 1
    return 2 if repeats >= _REPEATS_FOR_TWO_RUNS else 3


def earlier_runs(cache: Cache, job: Job, in_use: Collection[Path]) -> dict[int, list[list[Run]]]:
    """Return the cached runs of each cell by its number, in a list for each state of the project.

    The entries `in_use` are runs of the two sides themselves, and must not count twice.
    """
    states: list[list[Result]] = []
    for number in range(1, MOST_RUNS + 1):
        for result in cache.results_of_same_code(job.as_run(number), in_use):
            if number == 1:
                states.append([result])
                continue
            for results in states:
                if _read_the_same(result, first=results[0]):
                    results.append(result)
                    break

    by_cell: dict[int, list[list[Run]]] = {}
    for results in states:
        for position, step in enumerate(job.steps):
            runs = [
                Run(with_widgets(result.outputs[position], result.widgets), result.date)
                for result in results
                if position < len(result.outputs)
            ]
            if len(runs) > 1:
                by_cell.setdefault(step.number, []).append(runs)
    return by_cell


def _read_the_same(repeat: Result, first: Result) -> bool:
    """Return True if a repeat read the same files and libraries as the first run.

    A repeat that stopped early may have read only some of what the first run did.
    """
    return (
        repeat.used.items() <= first.used.items()
        and repeat.used_outside.items() <= first.used_outside.items()
        and repeat.libraries.items() <= first.libraries.items()
    )
