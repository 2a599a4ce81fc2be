"""A side of a diff, and the sides that are a project. A built site is the other kind."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Callable, Collection, Mapping

from nbpress._base.errors import Problem
from nbpress._base.files import digest, dump_json, file_digest
from nbpress._page.assemble import assemble
from nbpress._page.page import Page
from nbpress._page.page_outputs import PageOutputs
from nbpress._page.pipeline import execute, feeding_jobs
from nbpress._page.site_index import IndexEntry, index_entry
from nbpress._page.survey import Survey, survey
from nbpress._page.verdict import verdict_of
from nbpress._project.project import Project
from nbpress._run.job import Job, JobKey, Purpose, Result
from nbpress._run.order import with_prerequisites
from nbpress._run.scheduler import Scheduler

LastCells = dict[Purpose, int]
"""The number of the last cell that another run, or another rehearsal, must reach."""


class DiffSide(abc.ABC):
    name: str
    entries: Mapping[str, IndexEntry]
    failures: Mapping[str, list[Problem]]
    """Why a page could not be made, by its docname."""

    @abc.abstractmethod
    def has_page(self, docname: str) -> bool: ...

    @abc.abstractmethod
    def outputs(self, docname: str) -> PageOutputs | None: ...

    @abc.abstractmethod
    def digest(self, docname: str) -> str | None:
        """Return the digest of the page's download, if that is known without fetching it."""

    @abc.abstractmethod
    def source_files(self) -> dict[str, list[str]]:
        """Return each page, with the paths from the project root by which `--only` can name it."""


class AssembledPages(DiffSide):
    """The pages that a build has just made."""

    def __init__(self, pages: Mapping[str, Page], project: Project, name: str) -> None:
        self.project = project
        self.name = name
        self.failures = {}
        self._take(pages)

    def _take(self, pages: Mapping[str, Page]) -> None:
        self._pages = pages
        self.entries = {name: index_entry(page, self.project) for name, page in pages.items()}

    def has_page(self, docname: str) -> bool:
        return docname in self._pages

    def outputs(self, docname: str) -> PageOutputs | None:
        page = self._pages.get(docname)
        return page.outputs if page else None

    def digest(self, docname: str) -> str | None:
        page = self._pages.get(docname)
        return digest(dump_json(page.download())) if page else None

    def source_files(self) -> dict[str, list[str]]:
        return {docname: entry.sources for docname, entry in self.entries.items()}


class RunnableProject(AssembledPages):
    """A side whose notebooks run on this machine. It has no pages until `run` is called."""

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
        self.cache = scheduler.cache
        self._scheduler = scheduler
        self._vet = vet
        scheduler.cache.wants_removed_outputs = True

    def source_files(self) -> dict[str, list[str]]:
        project = self.project
        return {source.docname: [*map(project.name, source.files)] for source in project.sources}

    def run(self, docnames: Collection[str]) -> None:
        """Run or recall these notebooks, and those that they come after."""
        self.before_running()
        project = self.project
        wanted = [source for source in project.sources if source.docname in docnames]
        surveys = [survey(source, project) for source in with_prerequisites(project, wanted)]
        surveys = execute(project, surveys, self._scheduler.run, confirm_saved=False)
        self.surveys |= {found.source.docname: found for found in surveys}

        failures = dict(self.failures)
        pages = dict(self._pages)
        passed = []
        for found in surveys:
            docname = found.source.docname
            failures.pop(docname, None)  # It may have run before.
            pages.pop(docname, None)
            problems = verdict_of(found).failures or self._vet(found)
            if problems:
                failures[docname] = problems
            else:
                passed.append(found)
        self.failures = failures
        self._take(pages | assemble(project, passed, for_comparison=True))

    def pages_of_other_builds(self) -> set[str]:
        """Return the pages that show a run under another development version."""
        pages = set()
        for docname, found in self.surveys.items():
            if any(result.is_of_other_build for _, result in found.results):
                pages.add(docname)
        return pages

    def handed_over(self, docname: str) -> list[dict[str, str | None]]:
        """Return the digests of the files that a notebook made, and what it gave to `%store`."""
        if docname not in self.surveys:
            return []
        by_job: list[dict[str, str | None]] = []
        for _, result in self.surveys[docname].results:
            made = {name: file_digest(self.project.root / name) for name in result.made}
            by_job.append({**made, **result.kept, **result.stored})
        return by_job

    def repeats(self, in_doubt: Mapping[str, LastCells], steady: Collection[str]) -> list[Job]:
        """Return the jobs that run each page again, as far as its last cell in doubt.

        Earlier notebooks run again too, unless what they hand over is known to be `steady`.
        """
        jobs: dict[JobKey, Job] = {}
        for docname, last_cells in in_doubt.items():
            for job, result in self.surveys[docname].results:
                if job.purpose not in last_cells:
                    continue
                shortened = dataclasses.replace(job, last_cell=last_cells[job.purpose])
                # Its later cells may clean up, or make files that other notebooks need.
                if job.is_awaited or not result.is_self_contained:
                    jobs[job.key] = job
                elif shortened.steps_to_run:
                    jobs[job.key] = shortened
        unsteady = [found for docname, found in self.surveys.items() if docname not in steady]
        for docname in in_doubt:
            jobs |= {job.key: job for job in feeding_jobs(self.surveys[docname], unsteady)}
        return list(jobs.values())

    def first_result(self, job: Job) -> Result:
        """Return the result of the first run of a job that is being repeated."""
        for found in self.surveys.values():
            for first, result in found.results:
                if first.key == job.key:
                    return result
        raise AssertionError("only a job that has run is repeated")

    def run_again(
        self,
        jobs: list[Job],
        number: int,
        in_doubt: Mapping[str, LastCells],
        meanwhile: Callable[[], object] | None = None,
    ) -> set[str]:
        """Add a run or a rehearsal to the cells of each page. Return the pages that failed."""
        page_of = {self.surveys[docname].source.name: docname for docname in in_doubt}
        failed = set()
        for job, result in self._scheduler.run_again(jobs, number, meanwhile):
            docname = page_of.get(job.notebook)
            if not docname or job.purpose not in in_doubt[docname]:  # It only feeds others.
                continue
            if result.failure:
                failed.add(docname)
            else:
                self._pages[docname].outputs.add_run(job, result)
        return failed
