"""Rehearse twice, here, and put the outputs into a recording as its baseline."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbpress._agent.ledger import kind, listing
from nbpress._base.errors import Problem
from nbpress._compare import repeats_exactly, with_widgets
from nbpress._record.divergence import against_itself, rehearsal_runs, rehearsals, rules
from nbpress._record.freshness import paired_cells, parts_of_files, without_build_products
from nbpress._record.model import Baseline, RecordedCell, Recording
from nbpress._record.recordable import Recordable
from nbpress._run.cache.usage import BY_PRODUCTS
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.rounds import RunJobs, run_until_settled
from nbpress._run.step import Step


class Baselines:
    """The rehearsals from which some recordings get their baselines. Making this runs them."""

    def __init__(self, wanted: Sequence[tuple[Recordable, Recording]], run: RunJobs) -> None:
        self._wanted = wanted
        self._results = run_until_settled(run, self._next_jobs)

    def _next_jobs(self, results: dict[JobKey, Result]) -> Iterator[Job]:
        """Yield each first rehearsal, and the second once the first has passed."""
        for recordable, recording in self._wanted:
            if not recordable.segment.rehearsal:
                continue
            first, second, *_ = self._jobs(recordable)
            if first.key not in results:
                yield first
            elif not results[first.key].failure and not _is_own_baseline(recordable, recording):
                yield second

    def failure(self, recordable: Recordable) -> Problem | None:
        return next((result.failure for result in self._of(recordable) if result.failure), None)

    def files_read(self, recordable: Recordable) -> set[str]:
        names: set[str] = set()
        for result in self._of(recordable):
            names.update(result.used, result.used_outside)
        return names

    def paths_seen(self, recordable: Recordable) -> set[str]:
        """Return what the rehearsals found by asking whether it exists, or by listing a folder."""
        root, results = recordable.project.root, self._of(recordable)
        probed: set[str] = set()
        listed: set[str] = set()
        made: set[str] = set()
        for result in results:
            probed.update(result.probed)
            listed.update(result.listed)
            made.update(result.made)

        paths = {name for name in probed if kind(str(root / name)) != "absent"}
        for folder in listed:
            for name in listing(str(root / folder)) or ():
                paths.add(Path(folder, name).as_posix())
        return {path for path in paths - made if not _is_clutter(Path(path).name)}

    def added_to(self, recordable: Recordable, recording: Recording) -> Recording:
        """Return the recording with its new baseline, or unchanged if no rehearsal passed."""
        if not recordable.segment.rehearsal or self.failure(recordable):
            return recording
        runs = rehearsal_runs(self._jobs(recordable), self._results)
        made = {}
        for cell, step in _cells_and_steps(recordable, recording):
            if step.is_recorded and step in runs:
                recorded = with_widgets(cell.outputs or [], recording.widgets)
                rehearsed = [run.outputs for run in runs[step]]
                # A new stand-in is rehearsed only once, since it counts as the first rehearsal.
                first, second = [recorded, *rehearsed][-2:]
                if repeats_exactly(first, second):
                    second = first
                made[id(cell)] = Baseline(first, second)
        cells = (dataclasses.replace(c, baseline=made.get(id(c))) for c in recording.cells)
        rehearsal = self._of(recordable)[0]
        if recording.evidence in ("stated", "unverified"):
            # Nothing watched the run that made these outputs, so the rehearsal speaks for it.
            used = without_build_products(recordable.project, rehearsal.used)
            recording = dataclasses.replace(recording, used=used)
        parts = parts_of_files(rehearsal, recording.used)
        return dataclasses.replace(
            recording,
            cells=tuple(cells),
            shrinking=recordable.segment.shrinking,
            baseline_reached=parts,
        )

    def _jobs(self, recordable: Recordable) -> list[Job]:
        return rehearsals(recordable.plan, recordable.segment, recordable.project.settings)

    def _of(self, recordable: Recordable) -> list[Result]:
        """Return the results of the rehearsals that were run for this recording."""
        keys = [job.key for job in self._jobs(recordable)]
        return [self._results[key] for key in keys if key in self._results]


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in BY_PRODUCTS


def _is_own_baseline(recordable: Recordable, recording: Recording) -> bool:
    """Return True for a stand-in that was just made, and so serves as the first rehearsal."""
    is_same_run = not recordable.segment.shrinking
    return recording.evidence == "stand-in" and not recording.accepted and is_same_run


def _cells_and_steps(
    recordable: Recordable, recording: Recording
) -> list[tuple[RecordedCell, Step]]:
    is_edited = bool(recording.kept_for) and recordable.freshness.is_edited
    return paired_cells(recording, recordable.segment, is_edited)


def unsteady_cells(recordable: Recordable, recording: Recording) -> str:
    """Return a line that says which cells will not be compared in full, or "" if none."""
    cell_rules = rules(recordable.plan, recordable.project.settings)
    not_compared, partly_compared = [], []
    for cell, step in _cells_and_steps(recordable, recording):
        if not cell.baseline or cell.baseline.second is None:
            continue
        steadiness = against_itself(cell.baseline, cell_rules).steadiness
        if steadiness == "partly" and not step.varies:
            partly_compared.append(f"cell {step.number}")
        elif steadiness != "steady" or step.varies:
            not_compared.append(f"cell {step.number}")

    parts = []
    if not_compared:
        parts.append(f"not compared: {', '.join(not_compared)}")
    if partly_compared:
        parts.append(f"compared only in part: {', '.join(partly_compared)}")
    if not parts:
        return ""
    return f"  outputs that vary from run to run are {'; '.join(parts)}"
