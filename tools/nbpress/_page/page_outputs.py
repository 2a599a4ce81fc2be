"""The record of a page's outputs, from which the page, its download and a diff are all made.

`assemble` makes one from a survey. The download states it in its metadata, under "nbpress", so that
`read_download` can get it back from a site that was built elsewhere.
"""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbpress._base.decoding import decode
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import Json
from nbpress._compare import Rules, Run, with_widgets
from nbpress._markdown.outline import Outline
from nbpress._markdown.scan import Block, scan_cells
from nbpress._notebook.model import Cell, to_json, widget_state
from nbpress._notebook.outputs import normalise_output
from nbpress._notebook.privacy import public_cell_metadata
from nbpress._notebook.read import parse_notebook
from nbpress._notebook.removal import Removal, is_removed, is_removed_text, removal_of
from nbpress._run.job import Job, Result
from nbpress._run.myst import EXPRESSION_KEY

_NOTE_ID = "nbpress-note"
_SAME = "outputs"
"""Stands for a run that equals the cell's outputs, so that a picture is stored only once."""


@dataclass(eq=False)
class PageCell:
    """One cell of a page: what it shows, and what else is known of its results."""

    raw: Cell
    """Saved outputs are as the file has them, and removed ones are placeholders. Show `cell`."""
    number: int
    """Its place in the source file, from 1. In a download, `raw.number` also counts the notes."""
    date: str = ""
    """When the page's code ran."""
    widgets: Json | None = None
    clean: Callable[[list[Json]], list[Json]] = list
    evaluated: list[Json] = field(default_factory=list)
    """Of a Markdown cell: the values of its `{eval}` expressions."""
    is_live: bool = False
    """Its outputs come from a run here or in the cache. False for every cell of a built site."""
    varies: bool = False
    removal: Removal = field(default_factory=Removal)
    """Which of the outputs in `raw` the download leaves out."""
    removes: list[str] = field(default_factory=list)
    """What the published page leaves out, as in `Removal.words`."""
    repeats: list[Run] = field(default_factory=list)
    """What further runs gave. A diff adds them to confirm a difference."""

    # The rest is about recorded and rehearsed cells.
    recorded: str = ""
    """The day of its recording."""
    unusable: str = ""
    """The state of its recording, such as "stale", if that is not of today's code."""
    baseline: list[Run] = field(default_factory=list)
    rehearsals: list[Run] = field(default_factory=list)
    """What the code gives on a CPU now. A published page tells that only of a diverged cell."""
    shrinking: str = ""
    """The `Segment.shrinking` of `rehearsals`. Two can be compared only if this is equal."""
    has_diverged: bool = False
    is_in_doubt: bool = False
    """No rehearsal can judge it, and code or data that it used has changed since its recording."""
    is_unsteady: bool = False
    """The two runs of its baseline have nothing in common."""
    has_installer_text: bool = False
    """Its baseline holds the text of an install line, which a rehearsal passes over."""

    @functools.cached_property
    def cell(self) -> Cell:
        """The cell with tidy outputs. Tidying a long output is slow, so it waits until needed."""
        return dataclasses.replace(self.raw, outputs=self.clean(self.raw.outputs))

    @property
    def has_code(self) -> bool:
        return self.raw.kind == "code" or bool(self.evaluated)

    @property
    def has_anchor(self) -> bool:
        return self.raw.kind == "code" and not is_removed(self.raw)

    @functools.cached_property
    def source(self) -> str:
        """The cell's code, or the `{eval}` expressions of a Markdown cell."""
        expressions = [str(value["metadata"][EXPRESSION_KEY]) for value in self.evaluated]
        return "\n".join(dict.fromkeys(expressions)) or self.raw.source

    @functools.cached_property
    def outputs(self) -> list[Json]:
        """What a reader gets of it, with the state of its widgets."""
        shown = self.removal.remaining(self.cell.outputs) or self.evaluated
        return with_widgets(shown, self.widgets)

    @property
    def runs(self) -> list[Run]:
        return [Run(self.outputs, self.recorded or self.date), *self.repeats]

    def without(self, words: Sequence[str]) -> PageCell:
        """Return a copy that lacks these kinds of output in every run, except for glued values."""
        if not words:
            return self
        removal = Removal(is_whole="all" in words, streams=tuple(words), keeps_glue=True)

        def remaining(runs: list[Run]) -> list[Run]:
            return [Run(removal.remaining(run.outputs), run.date) for run in runs]

        copy = dataclasses.replace(
            self,
            repeats=remaining(self.repeats),
            baseline=remaining(self.baseline),
            rehearsals=remaining(self.rehearsals),
        )
        copy.outputs = removal.remaining(self.outputs)
        return copy

    def stated(self) -> Json:
        """Return what the download says of the cell, besides its outputs."""
        stated: Json = {"cell": self.number}
        facts = {
            "varies": self.varies,
            "removes": self.removes,
            "recorded": self.recorded,
            "unusable": self.unusable,
            "in_doubt": self.is_in_doubt,
            "unsteady": self.is_unsteady,
            "evaluated": self.evaluated,
        }
        stated |= {name: value for name, value in facts.items() if value}
        if self.recorded and self.baseline:
            shown = self.removal.remaining(self.raw.outputs)
            runs = [run.outputs for run in self.baseline]
            stated["baseline"] = [_SAME if run == shown else run for run in runs]
        if self.recorded and self.has_diverged:
            stated["diverged"] = {"new": self.rehearsals[0].outputs}
        return stated


@dataclass
class PageOutputs:
    cells: list[PageCell]
    """Empty cells, and removed Markdown and raw cells, are absent."""
    metadata: Json
    language: str
    rules: Rules
    date: str
    """When its code ran. Empty if it did not."""
    is_not_run: bool
    """Some of its code should have run, and did not."""
    accepted: list[str] | None
    """The days on which `record --accept` was used on it. None if a site does not say."""

    @property
    def code_cells(self) -> list[PageCell]:
        return [cell for cell in self.cells if cell.has_code]

    @property
    def is_in_doubt(self) -> bool:
        """Some of its outputs are missing, or may not be those of today's code."""
        return self.is_not_run or any(cell.unusable or cell.is_in_doubt for cell in self.cells)

    def title_and_section(self, cell: PageCell | None) -> tuple[str, str]:
        """Return the page's title, and the nearest other heading above the cell."""
        if not self._headings:
            return "", ""
        first, *others = self._headings
        above = [heading.title for heading in others if cell and heading.cell <= cell.raw.number]
        return first.title, above[-1] if above else ""

    @functools.cached_property
    def _headings(self) -> list[Block]:
        cells = tuple(cell.raw for cell in self.cells)
        try:
            return Outline(cells, scan_cells(cells, "")).headings
        except ProjectError:  # Reporting broken Markdown is the build's job.
            return []

    def add_run(self, job: Job, result: Result) -> None:
        """Add what one more run or rehearsal gave to each of its cells."""
        cells = {cell.number: cell for cell in self.code_cells}
        # The cache may have a repeat that went on for longer than this job asks.
        for step, outputs in zip(job.steps_to_run, result.outputs, strict=False):
            cell = cells.get(step.number)
            if not cell:
                continue
            run = Run(
                with_widgets(cell.removal.remaining(outputs), result.widgets), result.date[:10]
            )
            if job.purpose == "run":
                cell.repeats.append(run)
            elif step.is_recorded:
                cell.rehearsals.append(run)

    def stated(self) -> Json:
        """Return what the download says of the page as a whole."""
        stated: Json = {}
        if self.rules.tolerance is not None:
            stated["tolerance"] = self.rules.tolerance
        if self.rules.varies:
            stated["varies"] = list(self.rules.varies)
        if self.date:
            stated["date"] = self.date
        if self.is_not_run:
            stated["not_run"] = True
        if any(cell.recorded for cell in self.cells):
            stated["accepted"] = self.accepted
        return stated


def write_download(page: PageOutputs, first_note: str, notes: Mapping[int, list[str]]) -> Json:
    """Return the notebook that a page offers. `notes` go above the cells with their numbers."""
    cells = [_note_cell(first_note)] if first_note else []
    for each in page.cells:
        cells += [_note_cell(text) for text in notes.get(each.number, [])]
        metadata = public_cell_metadata(each.cell.metadata)
        if each.has_code:
            metadata["nbpress"] = each.stated()
        outputs = each.removal.remaining(each.cell.outputs)
        cells.append(dataclasses.replace(each.cell, metadata=metadata, outputs=outputs))

    metadata = {key: value for key, value in page.metadata.items() if key != "jupytext"}
    kernel = metadata.get("kernelspec", {})
    name = kernel.get("name", "python3")
    metadata["kernelspec"] = {"name": name, "display_name": name} | kernel
    metadata["nbpress"] = page.stated()
    return to_json(cells, metadata)


def _note_cell(text: str) -> Cell:
    escaped = re.sub(r"([\\`*_\[\]<>$&~|#])", r"\\\1", " ".join(text.split()))
    return Cell("markdown", f"> {escaped}", id=_NOTE_ID)


def read_download(data: bytes, name: str) -> PageOutputs:
    """Read the notebook that a built site offers. Raises UsageError if it is damaged."""
    cure = "build that site again"
    try:
        notebook = parse_notebook(data.decode("utf-8-sig", "replace"), Path("page.ipynb"), name)
        stated = notebook.metadata.get("nbpress", {})
        date = decode(str, stated.get("date", ""))
        widgets = widget_state(notebook.metadata)
        rules = decode(
            Rules, {"tolerance": stated.get("tolerance"), "varies": stated.get("varies", [])}
        )
        for pattern in rules.varies:
            re.compile(pattern)
        accepted = decode(list[str], stated["accepted"]) if "accepted" in stated else None

        cells = []
        own = [cell for cell in notebook.cells if not cell.id.startswith(_NOTE_ID)]
        for position, cell in enumerate(own, 1):
            # A site of nbpress 0.2 still has removed text, whose headings must not be quoted.
            if not is_removed_text(cell):
                cells.append(_read_cell(cell, position, date, widgets))
    except ProjectError as error:
        raise UsageError(Problem(name, error.problems[0].cause, cure)) from None
    except (AttributeError, KeyError, TypeError, ValueError, re.error):
        raise UsageError(Problem(name, "the notebook's metadata is malformed", cure)) from None
    is_not_run = bool(stated.get("not_run"))
    return PageOutputs(
        cells, notebook.metadata, notebook.language, rules, date, is_not_run, accepted
    )


def _read_cell(cell: Cell, position: int, date: str, widgets: Json | None) -> PageCell:
    """Read a cell of a download, with the facts that `PageCell.stated` put in its metadata."""
    stated = cell.metadata.get("nbpress", {})
    found = PageCell(
        cell,
        decode(int, stated.get("cell", position)),
        date,
        widgets,
        evaluated=_read_outputs(stated.get("evaluated", [])),
        varies=bool(stated.get("varies")),
        removes=decode(list[str], stated.get("removes", removal_of(cell).words)),
        recorded=decode(str, stated.get("recorded", "")),
        unusable=decode(str, stated.get("unusable", "")),
        is_in_doubt=bool(stated.get("in_doubt")),
        is_unsteady=bool(stated.get("unsteady")),
    )
    for value in found.evaluated:
        decode(str, value["metadata"][EXPRESSION_KEY])
    diverged = stated.get("diverged", {})
    # A site may state a baseline only inside the divergence from it.
    for run in stated.get("baseline") or [diverged.get("old"), diverged.get("twin")]:
        if run is not None:
            outputs = cell.outputs if run == _SAME else _read_outputs(run)
            found.baseline.append(Run(outputs, found.recorded))
    if diverged:
        found.has_diverged = True
        found.rehearsals.append(Run(_read_outputs(diverged["new"]), date))
    return found


def _read_outputs(stated: object) -> list[Json]:
    return [normalise_output(output) for output in decode(list[Json], stated)]
