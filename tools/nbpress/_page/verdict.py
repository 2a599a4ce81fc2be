"""What became of a notebook. Every summary and exit status is derived from this."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from nbpress._base.errors import Problem
from nbpress._page.survey import Survey
from nbpress._project.schema import OnDivergence
from nbpress._record import audit_messages, divergence
from nbpress._record.divergence import Audit
from nbpress._run.errors import error_for_tests
from nbpress._run.plan import Plan

State = Literal["failed", "changed", "passed", "not checked"]
"""
- "failed": a cell raised an error, or something that it needs is missing or out of date.
- "changed": it ran, and a cell no longer gives its saved output or its baseline.
- "passed": it ran, and gave the same wherever there is something to compare with.
- "not checked": none of it ran.
"""

HOW_TO_TEST = (
    "add `rehearse = {}` to its [[policy]] entry in the settings, or run "
    '`nbpress init --test --write`, which sets up tests for all "saved" and "none" notebooks'
)
PARTLY_TESTED = "with cells that no test runs"
NO_OUTPUTS = "no saved outputs, so only an error fails; `nbpress diff main` compares results"
NOTHING_TESTED = Problem(
    "",
    "no notebook was tested",
    f'to test one in the mode "saved", "none" or "recorded", {HOW_TO_TEST}',
)
_MOST_NAMED = 20
_MOST_WITHOUT_OUTPUTS = 3
"""Fewer, since a whole gallery has this reason in every run."""


@dataclass
class Verdict:
    """The verdict on one notebook. Its problems are sorted by which commands they fail."""

    name: str
    why_untested: str
    """Words that follow a count of notebooks, or "" if `run` and pytest run some of it."""
    failures: list[Problem]
    """Why no page can be made. These fail every command."""
    diverged: OnDivergence | None = None
    """The setting that says which commands the `divergences` fail."""
    divergences: list[Problem] = field(default_factory=list)
    tracebacks: list[Problem] = field(default_factory=list)
    """Errors that the build may publish. They fail the tests: `nbpress run` and pytest."""
    outages: list[Problem] = field(default_factory=list)
    """A server failed, so the build shows an earlier run. These fail the tests too."""
    skips: list[Problem] = field(default_factory=list)
    doubts: list[Problem] = field(default_factory=list)
    """What may have put a recording out of date. Like the skips, these fail nothing."""
    ran: dict[int, str] = field(default_factory=dict)
    """Each cell that ran on today's library, with the reason if it was not compared in full."""
    is_partly_tested: bool = False
    """Some of its cells are neither run nor rehearsed, though no `skip` marker says so."""
    excused: int = 0
    """How many numbers and pictures differ from their baselines, but by too little to count."""

    @property
    def state(self) -> State:
        if self.failures or self.tracebacks:
            return "failed"
        if self.divergences:
            return "changed"
        if self.why_untested or not self.ran:
            return "not checked"
        return "passed"

    @property
    def build_errors(self) -> list[Problem]:
        # Under "ignore", only a cell that is marked NBVAL_CHECK_OUTPUT is compared at all.
        if self.diverged in ("error", "ignore"):
            return [*self.failures, *self.divergences]
        return list(self.failures)

    @property
    def build_notices(self) -> list[Problem]:
        """What the build tells of and publishes. A traceback that it allows needs no notice."""
        problems = [*self.skips, *self.doubts, *self.divergences, *self.outages]
        errors = self.build_errors
        return [problem for problem in problems if problem not in errors]

    @property
    def test_errors(self) -> list[Problem]:
        divergences = [] if self.diverged == "notice" else self.divergences
        return [*self.failures, *divergences, *self.outages, *self.tracebacks]

    @property
    def test_notices(self) -> list[Problem]:
        divergences = self.divergences if self.diverged == "notice" else []
        return [*self.skips, *self.doubts, *divergences]

    @property
    def not_compared(self) -> dict[str, str]:
        """Name the cells that ran but were not compared in full, by the reason."""
        numbers = collections.defaultdict(list)
        for number, reason in self.ran.items():
            if reason:
                numbers[reason].append(number)
        places = {}
        for reason, cells in numbers.items():
            if len(cells) == len(self.ran) > 1 or reason == NO_OUTPUTS:
                places[reason] = self.name
            else:
                places[reason] = f"{self.name}, {cells_in_words(cells)}"
        return places


def verdict_of(found: Survey) -> Verdict:
    failures = _distinct([*found.errors, *found.failures])
    verdict = Verdict(found.source.name, found.why_untested, failures, skips=found.skips)
    plan = found.plan
    if not plan:
        return verdict
    verdict.diverged = divergence.setting(plan, found.project.settings)
    verdict.doubts = _distinct(_doubts_about_recordings(found, plan))
    verdict.is_partly_tested = bool(plan.untested_steps) and not found.why_untested

    for job, result in found.results:
        if result.outage:
            verdict.outages.append(result.outage)
        elif job.purpose == "run":  # There is nothing to compare a run with.
            verdict.ran |= {step.number: "" for step in job.steps}
        traceback = error_for_tests(job, result)
        if traceback:
            verdict.tracebacks.append(traceback)

    for segment, audit in found.audits:
        verdict.excused += audit.excused
        for cell in audit.diverged or ():
            verdict.divergences.append(
                audit_messages.problem_of(cell, audit, plan, segment, found.project)
            )
        rehearsal = found.rehearsal_of(segment)
        if rehearsal and not rehearsal.outage:
            for step in segment.rehearsal:
                if step.is_recorded:
                    verdict.ran[step.number] = _why_not_compared(step.number, audit, plan)
    return verdict


def _doubts_about_recordings(found: Survey, plan: Plan) -> Iterator[Problem]:
    for freshness in found.freshness:
        if freshness.problem and freshness.problem not in found.errors:
            yield freshness.problem
        if freshness.caveat:
            yield freshness.caveat
    for freshness, audit in found.recordings:
        yield from audit_messages.doubts(plan, freshness.segment, audit, found.project)


def _why_not_compared(number: int, audit: Audit, plan: Plan) -> str:
    """Say why a rehearsed cell was not compared in full. Return "" if it was, or has diverged."""
    if plan.policy.mode == "none":
        return NO_OUTPUTS
    if any(cell.number == number for cell in audit.diverged or ()):
        return ""
    return audit.not_compared.get(number) or audit.partly_compared.get(number, "")


def _distinct(problems: Iterable[Problem]) -> list[Problem]:
    return list(dict.fromkeys(problems))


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
