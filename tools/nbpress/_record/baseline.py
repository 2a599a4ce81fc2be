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
from nbpress._record.model import Baseline, Recording
from nbpress._record.recordable import Recordable
from nbpress._run.cache.usage import BY_PRODUCTS
from nbpress._run.job import Job, JobKey, Result
from nbpress._run.rounds import RunJobs, run_until_settled


class Baselines:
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
        results = self._of(recordable)
        return {name for result in results for name in (*result.used, *result.used_outside)}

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
        if not recordable.segment.rehearsal or self.failure(recordable):
            return recording
        runs = rehearsal_runs(self._jobs(recordable), self._results)
        made = {}
        for cell, step in paired_cells(
            recording, recordable.segment, _is_edited(recordable, recording)
        ):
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
        return [
            self._results[job.key] for job in self._jobs(recordable) if job.key in self._results
        ]


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in BY_PRODUCTS


def _is_own_baseline(recordable: Recordable, recording: Recording) -> bool:
    """A stand-in that was just made is itself the first of the two rehearsals."""
    is_same_run = not recordable.segment.shrinking
    return recording.evidence == "stand-in" and not recording.accepted and is_same_run


def _is_edited(recordable: Recordable, recording: Recording) -> bool:
    return bool(recording.kept_for) and recordable.freshness.is_edited


def unsteady_cells(recordable: Recordable, recording: Recording) -> str:
    """Return a line that says which cells will not be compared in full, or "" if none."""
    cell_rules = rules(recordable.plan, recordable.project.settings)
    by_degree: dict[str, list[str]] = {"not compared": [], "compared only in part": []}
    for cell, step in paired_cells(
        recording, recordable.segment, _is_edited(recordable, recording)
    ):
        if cell.baseline and cell.baseline.second is not None:
            steady = against_itself(cell.baseline, cell_rules).steadiness
            if step.varies or steady != "steady":
                is_partly = steady == "partly" and not step.varies
                by_degree["compared only in part" if is_partly else "not compared"].append(
                    f"cell {step.number}"
                )
    parts = [f"{degree}: {', '.join(cells)}" for degree, cells in by_degree.items() if cells]
    return f"  outputs that vary from run to run are {'; '.join(parts)}" if parts else ""
