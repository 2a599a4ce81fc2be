"""Compare two sides page by page, and run again whatever differs before believing it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError, nearest
from nbpress._commands.diff.causes import (
    blind_spot,
    causes_of,
    handing_over_the_same,
    ignored_inputs,
    other_causes,
)
from nbpress._commands.diff.changes import (
    FAILURE_WORDINGS,
    Change,
    ChangeKind,
    Failure,
    NotCompared,
    Place,
    SiteDiff,
)
from nbpress._commands.diff.sides import CodeCell, Download, RunnableProject, Side
from nbpress._compare import Comparison, Rules, Run, compare
from nbpress._compare.model import MOST_RUNS
from nbpress._compare.noise import moved_logging_calls
from nbpress._notebook.align import align_with_outputs
from nbpress._notebook.outputs import is_stderr
from nbpress._record.divergence import INSTALLS
from nbpress._run.code import meaning
from nbpress._run.job import Purpose


def compare_sides(old: Side, new: Side, only: Sequence[str] = (), confirm: bool = True) -> SiteDiff:
    docnames = _chosen(old, new, only)
    runnable = [side for side in (new, old) if isinstance(side, RunnableProject)]
    for side in runnable:
        side.run(docnames)
    diff = SiteDiff(old.name, new.name)
    _note_failures(diff, old, new)
    findings: dict[str, _Findings] = {}
    pairs = []  # Only those that may run again, since a page can be large.
    for docname in sorted(docnames - {failure.page for failure in diff.failures}):
        if _is_same_download(docname, old, new) and len(runnable) < 2:
            diff.notebooks += 1
        elif any(downloads := (old.download(docname), new.download(docname))):
            diff.notebooks += 1
            pair = _PagePair(docname, old, new, *downloads)
            findings[docname] = pair.compare()
            if runnable and findings[docname].to_repeat:
                pairs.append(pair)
        elif docname in old.failures:  # It failed there, and is gone here.
            diff.notebooks += 1
            diff.changes.append(Change(Place(docname), "removed"))

    steady = handing_over_the_same(*runnable) if len(runnable) == 2 else set()
    for number in range(2, MOST_RUNS + 1) if confirm else ():
        settled = diff.unconfirmed | {name for name, each in findings.items() if not each.to_repeat}
        pairs = [pair for pair in pairs if pair.docname not in settled]
        unsettled = {pair.docname: findings[pair.docname].to_repeat for pair in pairs}
        for side in runnable if unsettled else ():
            diff.unconfirmed |= side.run_again(unsettled, number, steady)
        findings |= {pair.docname: pair.compare() for pair in pairs}

    for found in findings.values():
        diff.changes += found.changes
        diff.accepted += found.accepted
        diff.not_compared += found.not_compared
        diff.excused += found.excused
        diff.ignored_inputs |= found.ignored_inputs
        diff.without_code += not found.has_code
    diff.changes.sort(key=lambda change: change.rank)
    return diff


def _chosen(old: Side, new: Side, only: Sequence[str]) -> set[str]:
    """A glob may name a notebook's file, or its page with or without ".ipynb"."""
    names = [
        (docname, name)
        for side in (old, new)
        for docname, files in side.source_files().items()
        for name in (*files, docname, f"{docname}.ipynb")
    ]
    for pattern in only:
        if not any(globs.matches(name, [pattern]) for _, name in names):
            match = nearest(pattern, (name for _, name in names), 0.5)
            cure = f'did you mean "{match}"?' if match else "write it from the project root"
            raise UsageError(Problem("--only", f'"{pattern}" matches no notebook', cure))
    return {docname for docname, name in names if not only or globs.matches(name, only)}


def _note_failures(diff: SiteDiff, old: Side, new: Side) -> None:
    for docname in sorted({*new.failures, *(old.failures.keys() & new.digests.keys())}):
        before, after = (side.failures.get(docname, []) for side in (old, new))
        if not after:
            failure = Failure(docname, "old", before, [])
        elif [(p.cell, p.cause) for p in before] == [(p.cell, p.cause) for p in after]:
            failure = Failure(docname, "both", after, [])
        else:
            failure = Failure(docname, "new", after, causes_of(docname, old, new))
        diff.failures.append(failure)
        diff.not_compared.append(NotCompared(docname, None, failure.wording))
    diff.failures.sort(key=lambda failure: list(FAILURE_WORDINGS).index(failure.side))


def _is_same_download(docname: str, old: Side, new: Side) -> bool:
    """Tell from the sites' indexes alone, which spares fetching the page."""
    digest, entry = new.digests.get(docname), new.entries.get(docname)
    return bool(digest) and digest == old.digests.get(docname) and (not entry or entry.is_complete)


@dataclass
class _Findings:
    changes: list[Change] = field(default_factory=list)
    accepted: list[Change] = field(default_factory=list)
    not_compared: list[NotCompared] = field(default_factory=list)
    excused: int = 0
    ignored_inputs: dict[str, list[str]] = field(default_factory=dict)
    has_code: bool = True
    to_repeat: set[Purpose] = field(default_factory=set)
    """Holds "run" or "rehearsal" if one more of that could change what was found."""


class _PagePair:
    """One page on both sides. Its cells are matched once, and compared after each round of runs."""

    def __init__(
        self, docname: str, old: Side, new: Side, before: Download | None, after: Download | None
    ) -> None:
        self.docname, self._sides, self._before, self._after = docname, (old, new), before, after
        self._both_run = False
        self._other_causes, self._blind_spot = list[str](), ""
        if isinstance(old, RunnableProject) and isinstance(new, RunnableProject):
            self._both_run = True
            if before and after:
                self._other_causes = list(other_causes(docname, old, new))
                self._blind_spot = blind_spot(docname, old, new)
        downloads = [download for download in (after, before) if download]
        self._latest = downloads[0]
        self._rules = Rules(self._latest.tolerance, self._latest.varies)
        language = self._latest.notebook.language
        meaning_of = functools.cache(lambda source: meaning(source, language))
        self._meaning: Callable[[CodeCell], str] = lambda cell: meaning_of(cell.source)
        self._causes = functools.cache(functools.partial(causes_of, docname, old, new))
        # The values of `{eval}` are unknown on a page that did not run, or is from nbpress 0.1.0.
        if not all(download.date for download in downloads):
            for download in downloads:
                download.cells[:] = [cell for cell in download.cells if not cell.is_text]
        self._matches = align_with_outputs(
            before.cells if before else [],
            after.cells if after else [],
            self._meaning,
            lambda one, other: not self._compare(one.runs, other.runs).differences,
        )

    def compare(self) -> _Findings:
        found, before, after = _Findings(), self._before, self._after
        if not self._both_run:
            self._leave_out_removed()
        if not before or not after:
            kind: ChangeKind = "added" if after else "removed"
            cells = [self._lone_cell(c, kind) for c in self._latest.cells if _shows_something(c)]
            found.changes.append(Change(self._place(None, bool(after)), kind, cells=cells))
            return found
        if before.is_not_run or after.is_not_run or self._is_never_run():
            is_rehearsed = all(any(c.rehearsals for c in side.cells) for side in (before, after))
            reason = "rehearsed with other settings on each side" if is_rehearsed else "not run"
            found.not_compared.append(NotCompared(self.docname, None, reason))
        elif self._blind_spot:
            found.not_compared.append(NotCompared(self.docname, None, self._blind_spot))
        found.has_code = bool(before.cells or after.cells)
        edited_cell = None
        for cell in after.cells:
            earlier = self._matches.get(cell)
            if not earlier:
                found.changes += [self._lone_cell(cell, "added")] if _shows_something(cell) else []
            elif earlier.varies or cell.varies:
                found.not_compared.append(NotCompared(self.docname, cell.number, "marked varies"))
            elif (earlier.outputs or not before.is_not_run) and (
                cell.outputs or not after.is_not_run
            ):
                self._compare_cells(earlier, cell, edited_cell, found)
            if not earlier or self._meaning(earlier) != self._meaning(cell):
                edited_cell = cell.number
        kept = set(self._matches.values())
        gone = (cell for cell in before.cells if cell not in kept and _shows_something(cell))
        found.changes += [self._lone_cell(cell, "removed") for cell in gone]
        old, new = self._sides
        if isinstance(old, RunnableProject) and isinstance(new, RunnableProject):
            is_edited = edited_cell is not None
            names = ignored_inputs(self.docname, old, new, is_edited)
            if names and not self._blind_spot:
                found.ignored_inputs[self.docname] = names
        if after.accepted - before.accepted and not found.accepted:
            causes = self._causes(is_recorded=True)
            found.accepted.append(Change(self._place(None), "output", causes, is_accepted=True))
        return found

    def _leave_out_removed(self) -> None:
        """A site lacks removed outputs, so what either side removes is compared on neither."""
        for download in filter(None, (self._before, self._after)):
            for cell in download.cells:
                cell.leave_out(cell.removes)
        for cell, earlier in self._matches.items():
            cell.leave_out(earlier.removes)
            earlier.leave_out(cell.removes)

    def _is_never_run(self) -> bool:
        """Tell whether no cell ran on both sides, so that equal outputs prove nothing."""
        new = self._sides[1]
        if not self._both_run or not isinstance(new, RunnableProject):
            return False
        found = new.surveys[self.docname]
        is_compared = bool(found.runs) or any(
            cell.rehearsals and _expected(earlier, cell) for cell, earlier in self._matches.items()
        )
        return bool(found.plan and found.plan.steps) and not is_compared

    def _compare_cells(
        self, old: CodeCell, new: CodeCell, edited_cell: int | None, found: _Findings
    ) -> None:
        def change(
            before: list[Run],
            after: list[Run],
            is_rehearsal: bool,
            is_accepted: bool = False,
            same_machine: bool = False,
        ) -> list[Change]:
            # Running again changes neither a recording nor a baseline.
            is_stored = is_accepted or (new.is_recorded and not is_rehearsal)
            comparison = self._compare(before, after, same_machine)
            found.excused += comparison.excused
            if comparison.wants_another_run and not is_stored:
                found.to_repeat.add("rehearsal" if is_rehearsal else "run")
            if comparison.varied and not is_stored:
                varied = tuple(comparison.varied)
                found.not_compared.append(NotCompared(self.docname, new.number, "varies", varied))
            if not comparison.differences:
                return []
            return [
                Change(
                    self._place(new),
                    "output" if self._meaning(old) == self._meaning(new) else "code",
                    self._causes(is_recorded=is_stored),
                    old_code=old.source,
                    new_code=new.source,
                    differences=comparison.differences,
                    edited_cell=edited_cell,
                    other_causes=self._other_causes,
                    is_confirmed=len(after) > 1,
                    is_rehearsal=is_rehearsal,
                    is_recorded=new.is_recorded,
                    is_accepted=is_accepted,
                )
            ]

        ran_here = self._ran_here(old, self._sides[0]) and self._ran_here(new, self._sides[1])
        if changed := change(old.runs, new.runs, is_rehearsal=False, same_machine=ran_here):
            found.changes += changed
            return
        # The page still shows the same recording, but the code may give something else by now.
        is_accepted = bool(self._latest.accepted and old.baseline) and (
            [run.outputs for run in old.baseline] != [run.outputs for run in new.baseline]
        )
        if is_accepted and new.baseline:
            found.accepted += change(old.baseline, new.baseline, True, is_accepted=True)
        # A divergence that the old side had too is no news, unless it has moved again.
        expected = new.baseline if is_accepted else _expected(old, new)
        rehearsed_here = self._both_run and expected is old.rehearsals
        # Two rehearsals on this machine show a change that is too small to be a divergence.
        is_closer_look = rehearsed_here and bool(new.baseline) and old.baseline == new.baseline
        if new.has_installer_text and not rehearsed_here:
            found.not_compared.append(NotCompared(self.docname, new.number, INSTALLS))
            return
        if (new.is_suspect or is_closer_look) and expected and new.rehearsals:
            named = len(found.not_compared)
            changed = change(expected, new.rehearsals, True, same_machine=rehearsed_here)
            found.changes += changed
            if changed or len(found.not_compared) > named or (new.is_suspect and not new.unusable):
                return
        if new.unusable:
            reason = f"its recording is {new.unusable}"
            found.not_compared.append(NotCompared(self.docname, new.number, reason))
        elif new.is_in_doubt:
            reason = "recorded with code that has changed"
            found.not_compared.append(NotCompared(self.docname, new.number, reason))
        elif new.is_unsteady:
            whole = ("all of its rehearsal's output",)
            found.not_compared.append(NotCompared(self.docname, new.number, "varies", whole))
        elif new.baseline and new.rehearsals:
            comparison = self._compare(new.baseline, new.rehearsals)
            if not is_closer_look:
                found.excused += comparison.excused
            if comparison.steadiness != "steady":
                varied = tuple(comparison.varied)
                found.not_compared.append(NotCompared(self.docname, new.number, "varies", varied))

    def _lone_cell(self, cell: CodeCell, kind: ChangeKind) -> Change:
        """Comparing its outputs with none gives all of them in readable form."""
        nothing, runs = [Run([])], cell.runs[:1]
        if kind == "added":
            differences = self._compare(nothing, runs).differences
            return Change(self._place(cell), kind, new_code=cell.source, differences=differences)
        differences = self._compare(runs, nothing).differences
        return Change(self._place(cell, False), kind, old_code=cell.source, differences=differences)

    def _compare(self, old: list[Run], new: list[Run], same_machine: bool = False) -> Comparison:
        return compare(old, new, self._rules_here if same_machine else self._rules, same_machine)

    def _ran_here(self, cell: CodeCell, side: Side) -> bool:
        """Tell whether the cell shows a run on this machine, and no recorded or saved outputs."""
        if not isinstance(side, RunnableProject) or cell.is_recorded:
            return False
        runs = side.surveys[self.docname].runs
        return any(step.number == cell.number for job, _ in runs for step in job.steps)

    @functools.cached_property
    def _rules_here(self) -> Rules:
        """Return the rules for two sides that both run here, and whose code is therefore known."""
        sources = [(earlier.source, cell.source) for cell, earlier in self._matches.items()]
        for name in self._causes():
            if name.endswith(".py"):
                sources.append((_source_on(self._sides[0], name), _source_on(self._sides[1], name)))
        return dataclasses.replace(self._rules, moved_lines=moved_logging_calls(sources))

    def _place(self, cell: CodeCell | None, is_new: bool = True) -> Place:
        download = self._after if is_new else self._before
        assert download
        entry = self._sides[1].entries.get(self.docname)
        has_link = is_new and entry and (not cell or cell.has_anchor)
        return Place(
            self.docname,
            cell.number if cell else None,
            cell.execution_count if cell else None,
            *download.title_and_section(cell),
            address=entry.address if entry and has_link else None,
        )


def _source_on(side: Side, name: str) -> str:
    """Return the text of a project file, or "" if this side lacks it."""
    assert isinstance(side, RunnableProject)
    try:
        return (side.project.root / name).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _expected(old: CodeCell, new: CodeCell) -> list[Run]:
    """Return what the new side's rehearsal should give."""
    return (old.rehearsals if old.shrinking == new.shrinking else []) or new.baseline


def _shows_something(cell: CodeCell) -> bool:
    return not all(map(is_stderr, cell.outputs))
