"""Which of the changed functions stand behind a cell's result."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from nbpress._run.job import Job, Result

CellRun = tuple[Job, Result, int]
"""A run, and the number that the cell has in it."""


def functions_behind(runs: Iterable[CellRun], has_changed: Callable[[str], bool]) -> list[str]:
    """Return the changed functions that the cell entered, or else those that earlier cells did.

    A function is named as in "mylib/fit.py::Model.step".
    """
    own: set[str] = set()
    earlier: set[str] = set()
    for job, result, number in runs:
        for step, functions in zip(job.steps, result.entered, strict=False):
            if step.number == number:
                own.update(functions)
            elif step.number < number:
                earlier.update(functions)
    return sorted(filter(has_changed, own)) or sorted(filter(has_changed, earlier))


def file_and_name(function: str) -> tuple[str, str]:
    file, _, name = function.rpartition("::")
    return file, name


def led_by(functions: list[str], causes: list[str]) -> list[str]:
    """Return `functions`, followed by `causes` without the files that hold those functions."""
    files = {file_and_name(function)[0] for function in functions}
    return [*functions, *(cause for cause in causes if cause not in files)]
