"""Compare two sites page by page."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from nbpress._base.errors import counted
from nbpress._base.files import Json
from nbpress._commands.diff.pages import CodeCell, OfferedNotebook, read_page
from nbpress._commands.diff.sites import BuiltSite
from nbpress._compare import Rules, Run, compare
from nbpress._compare.excerpts import Excerpt, excerpt
from nbpress._notebook.align import align_with_outputs
from nbpress._notebook.outputs import is_stderr
from nbpress._project.schema import Settings
from nbpress._run.code import meaning

ChangeKind = Literal["output", "code", "added", "removed"]


@dataclass(frozen=True)
class OutputChange:
    page: str
    kind: ChangeKind
    cell: int | None = None
    """Its number in the new notebook, or in the old one if it was removed. None for a page."""
    old_code: str = ""
    new_code: str = ""
    old_outputs: list[Json] = field(default_factory=list)
    new_outputs: list[Json] = field(default_factory=list)
    difference: Excerpt | None = None
    is_rehearsal: bool = False
    """The outputs are those of CPU rehearsals, and the page still shows its recording."""

    @property
    def wording(self) -> str:
        if self.cell is None:
            return f"page {self.kind}"
        if self.is_rehearsal:
            return "CPU rehearsal changed; the page still shows the recording"
        wordings = {"output": "same code, other output", "code": "code and output changed"}
        return wordings.get(self.kind, f"cell {self.kind}")


@dataclass(frozen=True)
class NotCompared:
    page: str
    cell: int | None
    reason: Literal["marked varies", "not run", "failed", "recorded with code that has changed"]


@dataclass
class SiteDiff:
    old: str
    new: str
    notebooks: int = 0
    changes: list[OutputChange] = field(default_factory=list)
    not_compared: list[NotCompared] = field(default_factory=list)

    @property
    def summary(self) -> str:
        notebooks = counted(self.notebooks, "notebook")
        if not self.changes:
            return f"No output differs in {notebooks}."
        changed = len({change.page for change in self.changes})
        return f"{counted(len(self.changes), 'change')} in {changed} of {notebooks}."


def diff_sites(old: BuiltSite, new: BuiltSite, failed: Collection[str] = ()) -> SiteDiff:
    """`failed` are the pages that `new` lacks only because their notebooks failed."""
    diff = SiteDiff(old.name, new.name)
    diff.not_compared += [NotCompared(docname, None, "failed") for docname in failed]
    for docname in sorted({*old.digests, *new.digests}.difference(failed)):
        old_digest, new_digest = old.digests.get(docname), new.digests.get(docname)
        if old_digest and old_digest == new_digest:
            diff.notebooks += 1
            continue
        before, after = old.notebook(docname), new.notebook(docname)
        diff.notebooks += before is not None or after is not None
        if before is None or after is None:
            if before is not after:
                diff.changes.append(OutputChange(docname, "added" if before is None else "removed"))
        elif before != after:
            old_page = read_page(before, f"{old.name.rstrip('/')}/{docname}.ipynb")
            new_page = read_page(after, f"{new.name.rstrip('/')}/{docname}.ipynb")
            for found in _diff_page(docname, old_page, new_page):
                if isinstance(found, OutputChange):
                    diff.changes.append(found)
                else:
                    diff.not_compared.append(found)
    return diff


def _diff_page(
    docname: str, old: OfferedNotebook, new: OfferedNotebook
) -> Iterator[OutputChange | NotCompared]:
    stated = (new.tolerance, old.tolerance, Settings().tolerance)
    tolerance = next(value for value in stated if value is not None)

    @functools.cache
    def code_of(cell: CodeCell) -> str:
        return meaning(cell.source, new.language)

    @functools.cache
    def difference(before: CodeCell, after: CodeCell) -> Excerpt | None:
        return _changes(before.outputs, after.outputs, tolerance)

    if old.is_not_run or new.is_not_run:
        yield NotCompared(docname, None, "not run")
    matches = align_with_outputs(
        old.cells, new.cells, code_of, lambda *cells: not difference(*cells)
    )
    for after in new.cells:
        before = matches.get(after)
        if before is None:
            if _shows_something(after):
                added = _changes([], after.outputs, tolerance)
                yield OutputChange(
                    docname, "added", after.number, "", after.source, [], after.outputs, added
                )
        elif before.varies or after.varies:
            yield NotCompared(docname, after.number, "marked varies")
        elif (old.is_not_run and not before.outputs) or (new.is_not_run and not after.outputs):
            continue
        else:
            kind: ChangeKind = "output" if code_of(before) == code_of(after) else "code"
            change = functools.partial(
                OutputChange, docname, kind, after.number, before.source, after.source
            )
            if found := difference(before, after):
                yield change(before.outputs, after.outputs, found)
            elif runs := _changed_rehearsal(before, after, tolerance):
                yield change(*runs, is_rehearsal=True)
            elif after.is_in_doubt:
                yield NotCompared(docname, after.number, "recorded with code that has changed")
    kept = set(matches.values())
    for before in old.cells:
        if before not in kept and _shows_something(before):
            removed = _changes(before.outputs, [], tolerance)
            yield OutputChange(
                docname, "removed", before.number, before.source, "", before.outputs, [], removed
            )


def _changes(
    old: list[Json], new: list[Json], tolerance: float, twin: list[Json] | None = None
) -> Excerpt | None:
    before = [Run(outputs) for outputs in (old, twin) if outputs is not None]
    return excerpt(compare(before, [Run(new)], Rules(tolerance)).differences)


def _shows_something(cell: CodeCell) -> bool:
    return not all(map(is_stderr, cell.outputs))


def _changed_rehearsal(
    old: CodeCell, new: CodeCell, tolerance: float
) -> tuple[list[Json], list[Json], Excerpt] | None:
    """A divergence that the old site already had is no news, unless it has moved again."""
    if not new.divergence:
        return None
    before = old.divergence.new if old.divergence else new.divergence.old
    twin = None if old.divergence else new.divergence.twin
    found = _changes(before, new.divergence.new, tolerance, twin)
    return (before, new.divergence.new, found) if found else None
