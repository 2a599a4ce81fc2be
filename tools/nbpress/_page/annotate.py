"""Decide which sentence about the outputs stands where on a page."""

from __future__ import annotations

import itertools
from collections.abc import Container
from dataclasses import dataclass, field

from nbpress._page import provenance
from nbpress._page.review import Review
from nbpress._project.schema import ProvenancePlace
from nbpress._record.freshness import Verdict
from nbpress._run.plan import Plan


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False
    detail: str = ""
    """A diff, to be shown as it is."""


@dataclass
class Annotations:
    provenance: str
    place: ProvenancePlace
    notes: dict[int, list[Note]] = field(default_factory=dict)
    """To stand above the cell of that number."""

    def add(self, number: int, note: Note) -> None:
        self.notes.setdefault(number, []).append(note)


def is_not_run(plan: Plan, reviewed: Review) -> bool:
    return len(reviewed.runs) < sum(bool(segment.live) for segment in plan.segments)


def annotate(
    plan: Plan, reviewed: Review, place: ProvenancePlace, with_outputs: Container[int]
) -> Annotations:
    recordings, is_whole = reviewed.recordings, not is_not_run(plan, reviewed)
    has_parts = bool(recordings) and (len(recordings) > 1 or bool(reviewed.runs) or not is_whole)
    if not is_whole:
        line = provenance.NOT_RUN
    elif reviewed.runs:
        line = _of_runs(reviewed, "Except where marked as recorded, outputs" if recordings else "")
    elif has_parts:
        line = "Outputs were recorded in several parts, each marked where it begins."
    elif recordings:
        line = provenance.of_recording(plan, *recordings[0])
    else:
        line = provenance.without_execution(plan)
    is_caveat = not is_whole or (not has_parts and any(_needs_caveat(v) for v, _ in recordings))
    page = Annotations(line, "top" if place == "none" and is_caveat else place)
    if has_parts and (place != "none" or any(_needs_caveat(v) for v, _ in recordings)):
        _mark_parts(page, plan, reviewed)
    _warn(page, reviewed, with_outputs)
    return page


def _needs_caveat(verdict: Verdict) -> bool:
    """Without its line, a reader would take these outputs for what they are not."""
    recording = verdict.recording
    is_stand_in = bool(recording and recording.evidence == "stand-in")
    return is_stand_in or verdict.is_edited or bool(recording and recording.accepted)


def _of_runs(reviewed: Review, scope: str) -> str:
    results = [result for _, result in reviewed.runs]
    return provenance.of_runs(results, scope or "Outputs")


def _mark_parts(page: Annotations, plan: Plan, reviewed: Review) -> None:
    origin = {
        step.number: index
        for index, (verdict, _) in enumerate(reviewed.recordings)
        for step in verdict.segment.recorded
    }
    numbers = [step.number for segment in plan.segments for step in segment.steps]
    for position, (index, group) in enumerate(itertools.groupby(numbers, origin.get)):
        first, *rest = group
        if index is not None:
            scope = "From here on, outputs" if rest else "The outputs of the next cell"
            page.add(first, Note(provenance.of_recording(plan, *reviewed.recordings[index], scope)))
        elif position and reviewed.runs:
            page.add(first, Note(_of_runs(reviewed, "From here on, outputs again")))


def _warn(page: Annotations, reviewed: Review, with_outputs: Container[int]) -> None:
    for verdict, audit in reviewed.recordings:
        missing = provenance.MISSING_NOTICE.format(state=verdict.state)
        for step in verdict.segment.recorded if verdict.problem else ():
            text = provenance.STALE_NOTICE if step.number in with_outputs else missing
            page.add(step.number, Note(text, is_warning=True))
        for cell in audit.diverged or ():
            page.add(cell.number, Note(provenance.of_divergence(cell), True, cell.difference.diff))
        if text := provenance.of_changes(audit):
            is_partial = not audit.changed_variables
            first = audit.unguarded[0] if is_partial else verdict.segment.recorded[0].number
            page.add(first, Note(text, is_warning=True))
