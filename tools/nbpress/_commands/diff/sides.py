"""What is compared on each side of a diff, and the side that is a project which can be run.

The other kind of side, a finished site, is in `sites`. Both give a page as the notebook that it
offers for download, so one reader serves both.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import Json, digest, dump_json, file_digest
from nbpress._compare import Run, with_widgets
from nbpress._markdown.outline import Heading, Outline
from nbpress._markdown.scan import scan_cells
from nbpress._notebook.model import Cell, Notebook, widget_state
from nbpress._notebook.outputs import normalise_output
from nbpress._notebook.read import parse_notebook
from nbpress._notebook.removal import Removal, is_removed, is_removed_text, removal_of
from nbpress._page.assemble import Page, assemble
from nbpress._page.pipeline import execute, feeding_jobs
from nbpress._page.site_index import IndexEntry, index_entry
from nbpress._page.survey import Survey, survey
from nbpress._page.verdict import verdict_of
from nbpress._project.project import Project
from nbpress._record.divergence import INSTALLS
from nbpress._run.job import Job, Purpose, Result
from nbpress._run.markers import MarkerReader, WrongMarker
from nbpress._run.myst import EXPRESSION_KEY
from nbpress._run.order import with_prerequisites
from nbpress._run.scheduler import Scheduler

# Read from the page's note, since that is all that the sites of nbpress 0.1.0 have.
_ACCEPTED = re.compile(r"On (\d{4}-\d\d-\d\d) the author accepted")


@dataclass(eq=False)
class CodeCell:
    number: int
    """Its place in the source file, from 1."""
    source: str
    runs: list[Run]
    """The outputs that the page shows, then those of each further run."""
    execution_count: int | None
    position: int
    """Its place in the download, which lacks empty cells and has notes."""
    is_text: bool
    """It is a Markdown cell, and its outputs are the values of its `{eval}` expressions."""
    has_anchor: bool
    varies: bool
    removes: list[str]
    """What its page leaves out, as in `Removal.words`."""

    # The rest is about recorded and rehearsed cells.
    is_recorded: bool = False
    baseline: list[Run] = field(default_factory=list)
    rehearsals: list[Run] = field(default_factory=list)
    """What the code gives on a CPU now. A finished site tells that only of a diverged cell."""
    shrinking: str = ""
    """Of those rehearsals. Only rehearsals that are shrunk alike can be compared."""
    is_suspect: bool = False
    """Its rehearsal has diverged from the baseline, or has no baseline to be checked against."""
    is_in_doubt: bool = False
    """It has no baseline, and code or data that it used has changed since it was recorded."""
    is_unsteady: bool = False
    """The two runs of its baseline have nothing in common, so no rehearsal can be judged."""
    unusable: str = ""
    """The state of its recording, such as "stale", if that is not of today's code."""
    has_installer_text: bool = False
    """Its baseline holds the text of an install line, which a rehearsal passes over."""

    @property
    def outputs(self) -> list[Json]:
        return self.runs[0].outputs

    def leave_out(self, words: list[str]) -> None:
        """Drop these kinds of output from all that is compared, except for glued values."""
        removal = Removal(is_whole="all" in words, streams=tuple(words), keeps_glue=True)
        for runs in (self.runs, self.baseline, self.rehearsals):
            runs[:] = [replace(run, outputs=removal.remaining(run.outputs)) for run in runs]


@dataclass(frozen=True)
class Download:
    notebook: Notebook
    """Without nbpress's notes."""
    cells: list[CodeCell]
    tolerance: float | None
    varies: tuple[str, ...]
    date: str
    """When it ran. Empty if it did not, and in the sites of nbpress 0.1.0."""
    is_not_run: bool
    accepted: set[str]
    """The days on which `record --accept` was used on its recordings."""

    def title_and_section(self, cell: CodeCell | None) -> tuple[str, str]:
        headings = self._headings
        title = headings[0].text if headings else ""
        if cell is None:
            return title, ""
        above = [heading.text for heading in headings[1:] if heading.cell <= cell.position]
        return title, above[-1] if above else ""

    @functools.cached_property
    def _headings(self) -> list[Heading]:
        cells = self.notebook.cells
        with contextlib.suppress(ProjectError):  # Reporting broken Markdown is the build's job.
            return Outline(cells, scan_cells(cells, self.notebook.name)).headings
        return []


class Side(abc.ABC):
    name: str
    digests: Mapping[str, str | None]
    """Every page that may offer a notebook, with the notebook's digest where that is known."""
    entries: Mapping[str, IndexEntry]
    failures: Mapping[str, list[Problem]]
    """Why a page could not be made, by its docname."""

    @abc.abstractmethod
    def download(self, docname: str) -> Download | None: ...

    def source_files(self) -> dict[str, list[str]]:
        """Return the paths, from the project root, by which `--only` can name each page."""
        return {
            docname: self.entries[docname].sources if docname in self.entries else []
            for docname in self.digests
        }


class AssembledPages(Side):
    """The pages that a build has just made."""

    def __init__(self, pages: Mapping[str, Page], project: Project, name: str) -> None:
        self.project, self.name, self.failures = project, name, {}
        self._take(pages)

    def _take(self, pages: Mapping[str, Page]) -> None:
        self._files = {docname: dump_json(page.download()) for docname, page in pages.items()}
        self.digests = {docname: digest(data) for docname, data in self._files.items()}
        self.entries = {name: index_entry(page, self.project) for name, page in pages.items()}

    def download(self, docname: str) -> Download | None:
        data = self._files.get(docname)
        if data is None:
            return None
        return read_download(data, f"{docname}.ipynb")


class RunnableProject(AssembledPages):
    """It has no pages until `run` is called."""

    def __init__(
        self,
        project: Project,
        scheduler: Scheduler,
        name: str,
        vet: Callable[[Survey], list[Problem]] = lambda _: [],
    ) -> None:
        """`vet` returns the reasons, if any, why a notebook's runs must not be compared."""
        super().__init__({}, project, name)
        self.surveys: dict[str, Survey] = {}
        self.before_running: Callable[[], None] = lambda: None
        self._scheduler, self._vet = scheduler, vet
        self._downloads: dict[str, Download] = {}
        scheduler.cache.wants_removed_outputs = True

    def source_files(self) -> dict[str, list[str]]:
        project = self.project
        return {source.docname: [*map(project.name, source.files)] for source in project.sources}

    def run(self, docnames: Collection[str]) -> None:
        """Run or recall these notebooks, and those that they come after."""
        self.before_running()
        project = self.project
        wanted = (source for source in project.sources if source.docname in docnames)
        surveys = [survey(source, project) for source in with_prerequisites(project, wanted)]
        surveys = execute(project, surveys, self._scheduler.run, confirm_saved=False)
        self.surveys = {found.source.docname: found for found in surveys}
        self.failures = {
            docname: problems
            for docname, found in self.surveys.items()
            if (problems := verdict_of(found).failures or self._vet(found))
        }
        passed = [found for found in surveys if found.source.docname not in self.failures]
        self._take(assemble(project, passed, with_removed=True))

    def download(self, docname: str) -> Download | None:
        if docname not in self._downloads and (download := super().download(docname)):
            self._downloads[docname], found = download, self.surveys[docname]
            unguarded = {
                s.number
                for f, audit in found.recordings
                for s in f.segment.recorded
                if s not in audit.baselines and s.number in audit.unguarded
            }
            saved = {s.number: b for _, a in found.rehearsed for s, b in a.baselines.items()}
            partly = {n: why for _, a in found.audits for n, why in a.partly_compared.items()}
            shrinking = {s.number: seg.shrinking for seg, _ in found.audits for s in seg.rehearsal}
            for cell in download.cells:
                cell.is_suspect |= cell.number in unguarded or bool(found.rehearsed)
                cell.is_suspect |= bool(cell.unusable)
                cell.has_installer_text = partly.get(cell.number) == INSTALLS
                cell.rehearsals.clear()
                cell.shrinking = shrinking.get(cell.number, "")
                if cell.number in saved:
                    cell.baseline = [Run(saved[cell.number].outputs)]
            for job, result in found.results:
                if job.purpose == "rehearsal":
                    self._add_run(docname, job, result)
        return self._downloads.get(docname)

    def handed_over(self, docname: str) -> list[dict[str, str | None]]:
        """Return the digests of the files that a notebook made, and what it gave to `%store`."""
        found = self.surveys.get(docname)
        return [
            {**{n: file_digest(self.project.root / n) for n in r.made}, **r.kept, **r.stored}
            for _, r in (found.results if found else ())
        ]

    def run_again(
        self, wanted: Mapping[str, set[Purpose]], number: int, steady: Collection[str]
    ) -> set[str]:
        """Add a run or a rehearsal to the cells of each page. Return the pages that failed.

        Earlier notebooks run again too, unless what they hand over is known to be `steady`.
        """
        docname_of = {self.surveys[docname].source.name: docname for docname in wanted}
        jobs = {
            job.key: job
            for docname, purposes in wanted.items()
            for job, _ in self.surveys[docname].results
            if job.purpose in purposes
        }
        asked = set(jobs)
        others = [found for docname, found in self.surveys.items() if docname not in steady]
        for docname in wanted:
            jobs |= {j.key: j for j in feeding_jobs(self.surveys[docname], others)}
        failed = set()
        for job, result in self._scheduler.run_again(list(jobs.values()), number):
            if job.key not in asked:
                continue
            if result.failure:
                failed.add(docname_of[job.notebook])
            else:
                self._add_run(docname_of[job.notebook], job, result)
        return failed

    def _add_run(self, docname: str, job: Job, result: Result) -> None:
        cells = {cell.number: cell for cell in self._downloads[docname].cells}
        for step, outputs in zip(job.steps, result.outputs, strict=True):
            shown = step.removal.without_hidden_stderr(outputs)
            run = Run(with_widgets(shown, result.widgets), result.date[:10])
            if (cell := cells.get(step.number)) and job.purpose == "run":
                cell.runs.append(run)
            elif cell and step.is_recorded:
                cell.rehearsals.append(run)


def read_download(data: bytes, name: str) -> Download:
    cure = "build that site again"
    try:
        whole = parse_notebook(data.decode("utf-8-sig", "replace"), Path("page.ipynb"), name)
        notes = [cell.source for cell in whole.cells if cell.id.startswith("nbpress-note")]
        cells = [cell for cell in whole.cells if not cell.id.startswith("nbpress-note")]
        # A site of nbpress 0.2 still has removed text, whose headings must not be quoted.
        cells = [Cell(c.kind, "", c.number) if is_removed_text(c) else c for c in cells]
        stated = whole.metadata.get("nbpress", {})
        return Download(
            Notebook(whole.path, name, tuple(cells), whole.metadata),
            [_code_cell(cell, at, whole) for at, cell in enumerate(cells, 1) if _has_code(cell)],
            float(stated["tolerance"]) if "tolerance" in stated else None,
            tuple(re.compile(pattern).pattern for pattern in stated.get("varies", ())),
            str(stated.get("date", "")),
            bool(stated.get("not_run")),
            set(_ACCEPTED.findall(" ".join(notes))),
        )
    except ProjectError as error:
        raise UsageError(Problem(name, error.problems[0].cause, cure)) from None
    except (AttributeError, KeyError, TypeError, ValueError, re.error):
        raise UsageError(Problem(name, "the notebook's metadata is malformed", cure)) from None


def _has_code(cell: Cell) -> bool:
    return cell.kind == "code" or "evaluated" in cell.metadata.get("nbpress", {})


def _code_cell(cell: Cell, position: int, notebook: Notebook) -> CodeCell:
    """Sites of nbpress 0.1.0 state nothing about a cell, so its position and markers must do."""
    stated = cell.metadata.get("nbpress", {})
    varies = bool(stated.get("varies"))
    if not stated:
        with contextlib.suppress(WrongMarker):
            varies = MarkerReader(()).read(cell.source, cell.tags)[1].varies
    today = str(notebook.metadata.get("nbpress", {}).get("date", ""))
    date = str(stated.get("recorded", today))
    widgets = widget_state(notebook.metadata)

    def runs(date: str, *lists: list[Json] | None) -> list[Run]:
        return [Run([*map(normalise_output, each)], date) for each in lists if each is not None]

    values = [normalise_output(output) for output in stated.get("evaluated", ())]
    expressions = (str(value["metadata"][EXPRESSION_KEY]) for value in values)
    diverged = stated.get("diverged", {})
    baseline = stated.get("baseline") or [diverged.get("old"), diverged.get("twin")]
    return CodeCell(
        number=int(stated.get("cell", position)),
        source="\n".join(dict.fromkeys(expressions)) or cell.source,
        runs=[Run(with_widgets(cell.outputs or values, widgets), date)],
        execution_count=cell.execution_count,
        position=cell.number,
        is_text=cell.kind != "code",
        has_anchor=cell.kind == "code" and not is_removed(cell),
        varies=varies,
        removes=[str(word) for word in stated.get("removes", removal_of(cell).words)],
        is_recorded="recorded" in stated,
        baseline=runs(date, *(cell.outputs if each == "outputs" else each for each in baseline)),
        rehearsals=runs(today, diverged.get("new")),
        is_suspect=bool(diverged),
        is_in_doubt=bool(stated.get("in_doubt")),
        is_unsteady=bool(stated.get("unsteady")),
        unusable=str(stated.get("unusable", "")),
    )
