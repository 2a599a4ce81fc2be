"""What became of each cell of a notebook. Every summary and exit status is derived from this."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from nbpress._base.errors import Problem
from nbpress._page.survey import SKIPPED, Survey
from nbpress._record import audit_messages, divergence
from nbpress._record.divergence import Audit
from nbpress._run.errors import error_for_tests
from nbpress._run.job import Result
from nbpress._run.plan import Plan, Segment

State = Literal["failed", "changed", "passed", "not checked"]
"""
- "failed": it raised an error, or something that it needs is missing or out of date.
- "changed": it ran, and no longer gives its saved output or its baseline.
- "passed": it ran, and gave the same wherever there is something to compare with.
- "not checked": it did not run, or its output could not be compared.
"""
Stops = Literal["everything", "tests", "nothing"]
"""Which commands a problem fails. The "tests" are `nbpress run` and pytest."""

HOW_TO_TEST = (
    "add `rehearse = {}` to its [[policy]] entry in the settings, or run "
    '`nbpress init --test --write`, which sets up tests for all "saved" and "none" notebooks'
)
NOT_REHEARSED = "not rehearsed"
PARTLY_TESTED = "with cells that no test runs"
NO_OUTPUTS = "no saved outputs, so only an error fails; `nbpress diff main` compares results"
NOT_RUN_HERE = "not run by this command"
SERVER_FAILED = "a server failed, so an earlier run stands in"
NOTHING_TESTED = Problem(
    "",
    "no notebook was tested",
    f'to test one in the mode "saved", "none" or "recorded", {HOW_TO_TEST}',
)
_MOST_NAMED = 20
_MOST_WITHOUT_OUTPUTS = 3
"""Fewer, since a whole gallery has this reason in every run."""


@dataclass(frozen=True)
class CellVerdict:
    cell: int | None
    """None for the notebook as a whole."""
    state: State
    reason: str = ""
    """Why it was not checked, or why it passed on only a part of its output."""
    has_run: bool = False
    """Its code ran to its end on today's library, even if its output was not compared."""
    problem: Problem | None = None
    stops: Stops = "nothing"


@dataclass(frozen=True)
class Verdict:
    """The verdict on one notebook."""

    name: str
    cells: list[CellVerdict]
    """One for each cell that does something, and one for each further problem."""
    why_untested: str
    """Words that follow a count of notebooks, or "" if `run` and pytest run some of it."""
    excused: int
    """How many numbers and pictures differ from their baselines, but by too little to count."""

    @property
    def state(self) -> State:
        states = {cell.state for cell in self.cells}
        if "failed" in states:
            return "failed"
        if "changed" in states:
            return "changed"
        if self.why_untested or not any(cell.has_run for cell in self.cells):
            return "not checked"
        return "passed"

    @property
    def build_errors(self) -> list[Problem]:
        return self._problems("everything")

    @property
    def build_notices(self) -> list[Problem]:
        """What the build tells of and publishes. A traceback that it allows needs no notice."""
        problems = self._problems("tests", "nothing")
        return [problem for problem in problems if problem not in self._problems_of("failed")]

    @property
    def failures(self) -> list[Problem]:
        """Why no page can be made, whatever is decided about changed outputs."""
        return [p for p in self._problems("everything") if p in self._problems_of("failed")]

    @property
    def test_errors(self) -> list[Problem]:
        return self._problems("everything", "tests")

    @property
    def test_notices(self) -> list[Problem]:
        return self._problems("nothing")

    @property
    def is_partly_tested(self) -> bool:
        """Some of its cells are neither run nor rehearsed, though no `skip` marker says so."""
        return not self.why_untested and any(cell.reason == NOT_REHEARSED for cell in self.cells)

    @property
    def not_compared(self) -> dict[str, str]:
        """Name the cells that ran but were not compared in full, by the reason."""
        ran = [cell for cell in self.cells if cell.has_run]
        numbers = collections.defaultdict(list)
        for cell in ran:
            if cell.reason and cell.cell:
                numbers[cell.reason].append(cell.cell)
        places = {}
        for reason, cells in numbers.items():
            if len(cells) == len(ran) > 1:
                places[reason] = self.name
            else:
                places[reason] = f"{self.name}, {cells_in_words(cells)}"
        return places

    def _problems_of(self, state: State) -> list[Problem]:
        return [cell.problem for cell in self.cells if cell.problem and cell.state == state]

    def _problems(self, *stops: Stops) -> list[Problem]:
        problems = [cell.problem for cell in self.cells if cell.problem and cell.stops in stops]
        return list(dict.fromkeys(problems))


def verdict_of(found: Survey) -> Verdict:
    cells = []
    for problem in (*found.errors, *found.failures):
        cells.append(CellVerdict(problem.cell, "failed", problem=problem, stops="everything"))
    for problem in found.skips:
        cells.append(CellVerdict(problem.cell, "not checked", SKIPPED, problem=problem))
    if plan := found.plan:
        cells += _doubts_about_recordings(found, plan)
        cells += _of_runs(found, plan)
        for segment, audit in found.audits:
            cells += of_rehearsal(found, segment, audit)
        for step in plan.untested_steps:
            cells.append(CellVerdict(step.number, "not checked", NOT_REHEARSED))
        cells += _published_failures(found)
    excused = sum(audit.excused for _, audit in found.audits)
    return Verdict(found.source.name, cells, found.why_untested, excused)


def _doubts_about_recordings(found: Survey, plan: Plan) -> Iterator[CellVerdict]:
    """Yield what may have put a recording out of date, though it fails no command."""
    doubts = []
    for freshness in found.freshness:
        if freshness.problem and freshness.problem not in found.errors:
            doubts.append(freshness.problem)
        if freshness.caveat:
            doubts.append(freshness.caveat)
    for freshness, audit in found.recordings:
        doubts += audit_messages.doubts(plan, freshness.segment, audit, found.project)
    for problem in doubts:
        yield CellVerdict(problem.cell, "not checked", problem=problem)


def _of_runs(found: Survey, plan: Plan) -> Iterator[CellVerdict]:
    """Judge the cells that the page shows a run of. There is nothing to compare those with."""
    results = {step.number: result for job, result in found.runs for step in job.steps}
    for segment in plan.segments:
        for step in segment.live:
            if reason := _why_not_run(results.get(step.number)):
                yield CellVerdict(step.number, "not checked", reason)
            else:
                yield CellVerdict(step.number, "passed", has_run=True)


def of_rehearsal(found: Survey, segment: Segment, audit: Audit) -> Iterator[CellVerdict]:
    """Judge the rehearsed cells of one segment, whose outputs are recorded, saved or left out."""
    assert found.plan
    why_not_run = _why_not_run(found.rehearsal_of(segment))
    has_run = not why_not_run
    diverged = {cell.number: cell for cell in audit.diverged or ()}
    for number in (step.number for step in segment.rehearsal if step.is_recorded):
        if cell := diverged.get(number):
            problem = audit_messages.problem_of(cell, found.plan, segment, found.project)
            stops = _what_divergence_stops(found, found.plan)
            yield CellVerdict(number, "changed", "", has_run, problem, stops)
        elif has_run and found.plan.policy.mode == "none":
            yield CellVerdict(number, "passed", NO_OUTPUTS, has_run)
        elif reason := why_not_run or audit.not_compared.get(number):
            yield CellVerdict(number, "not checked", reason, has_run)
        else:
            yield CellVerdict(number, "passed", audit.partly_compared.get(number, ""), has_run)


def _published_failures(found: Survey) -> Iterator[CellVerdict]:
    """Yield what fails a test, though the build publishes the page."""
    for job, result in found.results:
        if outage := result.outage:
            yield CellVerdict(outage.cell, "not checked", SERVER_FAILED, False, outage, "tests")
        if traceback := error_for_tests(job, result):
            yield CellVerdict(traceback.cell, "failed", problem=traceback, stops="tests")


def _why_not_run(result: Result | None) -> str:
    if result is None:
        return NOT_RUN_HERE
    if result.outage:
        return SERVER_FAILED
    return ""


def _what_divergence_stops(found: Survey, plan: Plan) -> Stops:
    match divergence.setting(plan, found.project.settings):
        case None:
            return "tests"
        case "notice":
            return "nothing"
    # Under "ignore", only a cell that is marked NBVAL_CHECK_OUTPUT is compared at all.
    return "everything"


def cells_in_words(numbers: Iterable[int]) -> str:
    """Return "cell 2" or "cells 2, 5"."""
    names = [str(number) for number in numbers]
    noun = "cell" if len(names) == 1 else "cells"
    return f"{noun} {', '.join(names)}"


def count_untested(reasons: Iterable[str]) -> str:
    """Count the `why_untested` of some notebooks, as in "2 with no code, 1 ended by ..."."""
    counts = collections.Counter(reason for reason in reasons if reason)
    return ", ".join(f"{count} {reason}" for reason, count in counts.items())


def name_not_compared(notebooks: Iterable[Mapping[str, str]]) -> list[str]:
    """Return one line for each reason in the `not_compared` of some notebooks."""
    by_reason = collections.defaultdict(list)
    for places in notebooks:
        for reason, place in places.items():
            by_reason[reason].append(place)
    lines = []
    for reason, named in by_reason.items():
        most = _MOST_WITHOUT_OUTPUTS if reason == NO_OUTPUTS else _MOST_NAMED
        line = f"not compared ({reason}): {'; '.join(named[:most])}"
        if len(named) > most:
            line += f"; and {len(named) - most} more, which `nbpress status --all` names"
        lines.append(line)
    return lines
