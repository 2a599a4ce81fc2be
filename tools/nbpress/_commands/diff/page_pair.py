"""Compare one page on both sides, cell by cell."""

from __future__ import annotations

import dataclasses
import functools

from nbpress._commands.diff import track_record
from nbpress._commands.diff.causes import (
    ChangedFunctions,
    blind_spot,
    causes_of,
    ignored_inputs,
    other_causes,
    with_files_first,
)
from nbpress._commands.diff.changes import NOT_RUN, Change, ChangeKind, NotCompared, Place, SiteDiff
from nbpress._commands.diff.sides import AssembledPages, DiffSide, LastCells, RunnableProject
from nbpress._compare import Comparison, Difference, Rules, Run, compare
from nbpress._compare.noise import moved_logging_calls
from nbpress._notebook.align import align_with_outputs
from nbpress._notebook.gallery import LINE_KEY
from nbpress._notebook.outputs import is_stderr
from nbpress._page.page_outputs import PageCell, PageOutputs
from nbpress._record.divergence import INSTALLS, MARKED
from nbpress._run.code import meaning
from nbpress._run.entered import file_and_name
from nbpress._run.job import Purpose


class PagePair:
    """One page on both sides. Its cells are matched once, and compared after each round of runs."""

    def __init__(
        self,
        docname: str,
        old: DiffSide,
        new: DiffSide,
        before: PageOutputs | None,
        after: PageOutputs | None,
        changed: ChangedFunctions,
    ) -> None:
        """Match the cells of the old page `before` with those of the new page `after`.

        One of `before` and `after` is None if the page was added or removed.
        """
        self.docname = docname
        self.in_doubt: dict[DiffSide, LastCells] = {}
        """For each side, what must run again to settle what `compare` last found."""
        self._earlier_runs: dict[Purpose, dict[int, list[list[Run]]]] = {}
        self._old, self._new = old, new
        self._before, self._after = before, after
        self._changed = changed
        self._projects: tuple[RunnableProject, RunnableProject] | None = None
        """Set if both sides run on this machine."""
        if isinstance(old, RunnableProject) and isinstance(new, RunnableProject):
            self._projects = old, new

        latest = after or before
        assert latest
        self._rules = latest.rules
        self._meaning = functools.cache(functools.partial(meaning, language=latest.language))
        self._causes = functools.cache(functools.partial(causes_of, docname, old, new))
        self._old_cells, self._new_cells = self._cells_of(before), self._cells_of(after)
        self._matches = align_with_outputs(
            self._old_cells,
            self._new_cells,
            lambda cell: self._meaning(cell.source),
            lambda one, other: not self._compare(one.runs, other.runs).differences,
        )
        self._found = SiteDiff(old.name, new.name)
        self._edited_cell: int | None = None
        """While cells are compared: the nearest one above whose code changed."""

    def _cells_of(self, page: PageOutputs | None) -> list[PageCell]:
        """Return the cells of one side's page that are compared."""
        if not page:
            return []
        if all(each.date for each in (self._before, self._after) if each):
            return page.code_cells
        # The values of `{eval}` are unknown on a page that did not run.
        return [cell for cell in page.code_cells if not cell.evaluated]

    def compare(self) -> SiteDiff:
        """Return the diff of this page alone, from all the runs so far."""
        self._found = SiteDiff(self._old.name, self._new.name, notebooks=1)
        self._edited_cell = None
        self.in_doubt = {}
        if self._before and self._after:
            self._compare_pages(self._before, self._after)
        else:
            kind: ChangeKind = "added" if self._after else "removed"
            cells = self._lone_cells(self._new_cells or self._old_cells, kind)
            place = self._place(None, is_new=kind == "added")
            self._found.changes.append(Change(place, kind, cells=cells))
        self._earlier_runs = {}  # They are large, and the next round may use some of them.
        return self._found

    def _compare_pages(self, before: PageOutputs, after: PageOutputs) -> None:
        why_not = self._why_not_compared(before, after)
        if why_not:
            self._name(None, why_not)
        elif not self._old_cells and not self._new_cells:
            self._found.without_code = 1

        for new in self._new_cells:
            old = self._matches.get(new)
            if not old:
                self._found.changes += self._lone_cells([new], "added")
            elif old.varies or new.varies:
                self._name(new, MARKED)
            elif not _is_missing(old, before) and not _is_missing(new, after):
                removed = [*old.removes, *new.removes]
                self._compare_cells(self._visible(old, removed), self._visible(new, removed))
            if not old or not self._is_same_code(old, new):
                self._edited_cell = new.number
        kept = set(self._matches.values())
        gone = [cell for cell in self._old_cells if cell not in kept]
        self._found.changes += self._lone_cells(gone, "removed")

        if not self._found.accepted and self._is_newly_accepted(before, after):
            causes = self._causes(is_recorded=True)
            self._found.accepted.append(
                Change(self._place(None), "output", causes, is_accepted=True)
            )
        if self._projects and not why_not:
            is_edited = self._edited_cell is not None
            names = ignored_inputs(self.docname, *self._projects, is_edited)
            if names:
                self._found.ignored_inputs[self.docname] = names

    def _why_not_compared(self, before: PageOutputs, after: PageOutputs) -> str:
        """Say why equal outputs on this page prove nothing, or return ""."""
        if before.is_not_run or after.is_not_run or self._is_never_run():
            is_old_rehearsed = any(cell.rehearsals for cell in self._old_cells)
            is_new_rehearsed = any(cell.rehearsals for cell in self._new_cells)
            if is_old_rehearsed and is_new_rehearsed:
                return "tested with other settings on each side"
            return NOT_RUN
        return self._blind_spot

    def _is_never_run(self) -> bool:
        """Return True if both sides could run, the page has code, and none of it ran on both."""
        if not self._projects:
            return False
        found = self._projects[1].surveys[self.docname]
        if found.runs or not found.plan or not found.plan.steps:
            return False
        return not any(new.rehearsals and _expected(old, new) for new, old in self._matches.items())

    def _is_newly_accepted(self, before: PageOutputs, after: PageOutputs) -> bool:
        """Return True if `record --accept` was used on the page since the old side."""
        if not after.accepted:
            return False
        if before.accepted is None:  # Accepting also notes the files as they are then.
            return bool(self._causes(is_recorded=True))
        return not set(after.accepted) <= set(before.accepted)

    def _visible(self, cell: PageCell, removed: list[str]) -> PageCell:
        """Return the cell without the `removed` kinds of output, unless both sides run here.

        A built site lacks removed outputs, so they can then be compared on neither side.
        """
        return cell if self._projects else cell.without(removed)

    def _compare_cells(self, old: PageCell, new: PageCell) -> None:
        """Compare what a cell shows on the two pages. If that is the same, compare rehearsals."""
        if self._compare_shown(old, new):
            return
        # The page shows the same. But if that is recorded or saved, the code may have moved on.
        expected = _expected(old, new)
        if self._is_accepted(old, new):
            self._compare_baselines(old, new)
            expected = new.baseline
        is_rehearsed_here = bool(self._projects) and expected is old.rehearsals
        if new.has_installer_text and not is_rehearsed_here:
            self._name(new, INSTALLS)
            return

        # The audit of a recording has already held its rehearsal against its baseline.
        is_cleared = bool(new.recorded and new.baseline) and not new.has_diverged
        # But two rehearsals on this machine show a change that is too small to be a divergence.
        is_closer_look = is_rehearsed_here and old.baseline == new.baseline
        if expected and new.rehearsals and (is_closer_look or not is_cleared):
            comparison = self._compare_rehearsals(old, new, expected, is_rehearsed_here)
            if comparison.differences or comparison.varied:
                return
            if not is_cleared and not new.unusable:
                return
        self._name_doubts(new, counts_excused=not is_closer_look)

    def _compare_shown(self, old: PageCell, new: PageCell) -> bool:
        """Compare what the two pages show, and return True if it differs."""
        same_machine = old.is_live and new.is_live
        comparison = self._compare(old.runs, new.runs, same_machine)
        self._found.excused += comparison.excused
        is_saved = self._is_saved(old, new)
        if not new.recorded and not is_saved:  # Running again changes neither.
            self._note_chance(comparison, old, new, "run", same_machine)
        if not comparison.differences:
            return False
        purpose: Purpose = "recording" if new.recorded else "run"
        change = self._change(old, new, comparison.differences, purpose)
        self._found.changes.append(
            dataclasses.replace(change, is_confirmed=bool(new.repeats), is_saved=is_saved)
        )
        return True

    def _is_saved(self, old: PageCell, new: PageCell) -> bool:
        """Return True if the outputs come from the notebook's file. A built site does not tell."""
        is_known = isinstance(self._new, AssembledPages)
        return is_known and not (old.is_live or new.is_live or old.recorded or new.recorded)

    def _compare_rehearsals(
        self, old: PageCell, new: PageCell, expected: list[Run], same_machine: bool
    ) -> Comparison:
        """Compare the new side's rehearsals with the `expected` runs, and note any change."""
        comparison = self._compare(expected, new.rehearsals, same_machine)
        self._found.excused += comparison.excused
        self._note_chance(comparison, old, new, "rehearsal", same_machine)
        if comparison.differences:
            change = self._change(old, new, comparison.differences, "rehearsal")
            is_confirmed = len(new.rehearsals) > 1
            change = dataclasses.replace(change, is_rehearsal=True, is_confirmed=is_confirmed)
            self._found.changes.append(change)
        return comparison

    def _is_accepted(self, old: PageCell, new: PageCell) -> bool:
        """Return True if `record --accept` gave the cell another baseline since the old side."""
        assert self._after
        if not old.baseline or _outputs_of(old.baseline) == _outputs_of(new.baseline):
            return False
        if self._after.accepted is None:  # Only accepting changes a baseline and keeps the date.
            return bool(new.recorded) and new.recorded == old.recorded
        return bool(self._after.accepted)

    def _compare_baselines(self, old: PageCell, new: PageCell) -> None:
        """Note as an accepted change whatever differs between the old baseline and the new."""
        if not new.baseline:
            return
        comparison = self._compare(old.baseline, new.baseline)
        self._found.excused += comparison.excused
        if comparison.differences:
            change = self._change(old, new, comparison.differences, "recording")
            is_confirmed = len(new.baseline) > 1
            self._found.accepted.append(
                dataclasses.replace(
                    change, is_rehearsal=True, is_accepted=True, is_confirmed=is_confirmed
                )
            )

    def _note_chance(
        self,
        comparison: Comparison,
        old: PageCell,
        new: PageCell,
        purpose: Purpose,
        same_machine: bool,
    ) -> None:
        """Name what varied by itself, and ask for the further run that could show more."""
        needed = comparison.runs_needed
        runs = len(new.runs if purpose == "run" else new.rehearsals)
        # The first repeat is needed whatever the cell's record is.
        if same_machine and comparison.differences and runs > 1 and needed > 2:
            earlier = self._track_record(purpose).get(new.number, [])
            needed = track_record.runs_needed(needed, earlier, self._rules)
        if needed > runs:
            for side, cell in ((self._old, old), (self._new, new)):
                last_cells = self.in_doubt.setdefault(side, {})
                last_cells[purpose] = max(cell.number, last_cells.get(purpose, 0))
        if comparison.varied:
            self._name(new, "varies", *comparison.varied)

    def _track_record(self, purpose: Purpose) -> dict[int, list[list[Run]]]:
        """Return what the cells gave in earlier diffs, by their number on the new side."""
        assert self._projects
        old, new = self._projects
        if purpose not in self._earlier_runs:
            in_use = {*old.cache.used, *new.cache.used}
            by_cell: dict[int, list[list[Run]]] = {}
            for job, _ in new.surveys[self.docname].results:
                if job.purpose == purpose:
                    by_cell |= track_record.earlier_runs(new.cache, job, in_use)
            self._earlier_runs[purpose] = by_cell
        return self._earlier_runs[purpose]

    def _name_doubts(self, cell: PageCell, counts_excused: bool) -> None:
        """Name a recorded cell whose result may have changed, though nothing showed that."""
        if cell.unusable:
            self._name(cell, f"its recording is {cell.unusable}")
        elif cell.is_in_doubt:
            self._name(cell, "recorded with code that has changed")
        elif cell.is_unsteady:
            self._name(cell, "varies", "all of its output in a test run")
        elif cell.baseline and cell.rehearsals:
            comparison = self._compare(cell.baseline, cell.rehearsals)
            if counts_excused:
                self._found.excused += comparison.excused
            if comparison.steadiness != "steady":
                self._name(cell, "varies", *comparison.varied)

    def _name(self, cell: PageCell | None, reason: str, *parts: str) -> None:
        """Name a cell, or the whole page, as not compared."""
        number = cell.number if cell else None
        self._found.not_compared.append(NotCompared(self.docname, number, reason, parts))

    def _change(
        self, old: PageCell, new: PageCell, differences: list[Difference], purpose: Purpose
    ) -> Change:
        """Describe a changed cell and its causes. `purpose` says where the outputs come from."""
        is_stored = purpose == "recording"
        # A recording does not say what each cell entered, so its rehearsal speaks for it.
        watched: Purpose = "rehearsal" if is_stored else purpose
        functions = self._changed.behind_change(self.docname, watched, (old.number, new.number))
        causes = self._causes(is_recorded=is_stored)
        if is_stored:  # The file may have changed only after both recordings were made.
            functions = [each for each in functions if file_and_name(each)[0] in causes]
        return Change(
            self._place(new),
            "output" if self._is_same_code(old, new) else "code",
            with_files_first(functions, causes),
            functions,
            old_code=old.source,
            new_code=new.source,
            differences=differences,
            edited_cell=self._edited_cell,
            other_causes=self._other_causes,
            is_recorded=bool(new.recorded),
        )

    def _lone_cells(self, cells: list[PageCell], kind: ChangeKind) -> list[Change]:
        """Return a change for each added or removed cell that shows more than standard error."""
        changes = []
        for whole in cells:
            cell = self._visible(whole, whole.removes)
            if all(map(is_stderr, cell.outputs)):
                continue
            # Comparing its outputs with none gives all of them in readable form.
            nothing, shown = [Run([])], cell.runs[:1]
            place = self._place(cell, is_new=kind == "added")
            if kind == "added":
                differences = self._compare(nothing, shown).differences
                changes.append(Change(place, kind, new_code=cell.source, differences=differences))
            else:
                differences = self._compare(shown, nothing).differences
                changes.append(Change(place, kind, old_code=cell.source, differences=differences))
        return changes

    def _is_same_code(self, old: PageCell, new: PageCell) -> bool:
        return self._meaning(old.source) == self._meaning(new.source)

    def _compare(self, old: list[Run], new: list[Run], same_machine: bool = False) -> Comparison:
        rules = self._rules_here if same_machine else self._rules
        return compare(old, new, rules, same_machine)

    @functools.cached_property
    def _rules_here(self) -> Rules:
        """The rules for two sides that both run here, and whose code is therefore known."""
        assert self._projects
        old, new = self._projects
        sources = [(earlier.source, cell.source) for cell, earlier in self._matches.items()]
        for name in self._causes():
            if name.endswith(".py"):
                sources.append((_source_on(old, name), _source_on(new, name)))
        return dataclasses.replace(self._rules, moved_lines=moved_logging_calls(sources))

    @functools.cached_property
    def _other_causes(self) -> list[str]:
        return list(other_causes(self.docname, *self._projects)) if self._projects else []

    @functools.cached_property
    def _blind_spot(self) -> str:
        return blind_spot(self.docname, *self._projects) if self._projects else ""

    def _place(self, cell: PageCell | None, is_new: bool = True) -> Place:
        """Return where a cell, or with None the page, is on the new side or else on the old."""
        page = self._after if is_new else self._before
        assert page
        entry = self._new.entries.get(self.docname)
        address = entry.address if entry and is_new else None
        title, section = page.title_and_section(cell)
        if not cell:
            return Place(self.docname, title=title, address=address)
        if not cell.has_anchor:
            address = None
        count, line = cell.raw.execution_count, cell.raw.metadata.get(LINE_KEY)
        if not isinstance(line, int):
            line = None
        return Place(self.docname, cell.number, count, title, section, address, line)


def _source_on(side: RunnableProject, name: str) -> str:
    """Return the text of a project file, or "" if this side lacks it."""
    try:
        return (side.project.root / name).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _is_missing(cell: PageCell, page: PageOutputs) -> bool:
    """Return True if the cell may lack outputs only because it was not run."""
    return page.is_not_run and not cell.outputs


def _expected(old: PageCell, new: PageCell) -> list[Run]:
    """Return what the new side's rehearsal should give.

    The old side's rehearsal comes first, so that a divergence that it had too is no news.
    """
    if old.rehearsals and old.shrinking == new.shrinking:
        return old.rehearsals
    return new.baseline


def _outputs_of(runs: list[Run]) -> list[object]:
    return [run.outputs for run in runs]
