"""Each notebook as the old build saw it."""

from __future__ import annotations

import dataclasses
import importlib.metadata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.errors import ProjectError
from nbpress._commands.init.old_build import OldBuild, Treatment
from nbpress._notebook.agreement import disagreements
from nbpress._notebook.model import Notebook
from nbpress._notebook.read import read_notebook
from nbpress._project.project import MARKDOWN_PARSERS, Project, Source
from nbpress._project.sphinx_conf import Conf


@dataclass(frozen=True)
class OldPage:
    source: Source
    treatment: Treatment | None
    """None for a file that made no page."""
    patterns: tuple[str, ...] = ()
    """MyST-NB's exclude patterns that matched it."""
    notebook: Notebook | None = None

    @property
    def has_code(self) -> bool:
        """Without code, every mode gives the same page."""
        return not self.notebook or any(cell.kind == "code" for cell in self.notebook.cells)


def notebooks_that_ran(pages: list[OldPage]) -> list[Notebook]:
    """Return them in the order in which Sphinx read them, under their names in the new build."""
    return [
        dataclasses.replace(page.notebook, name=page.source.name)
        for page in sorted(pages, key=lambda page: page.source.docname)
        if page.notebook and page.has_code and page.treatment and page.treatment.mode == "run"
    ]


class OldSite:
    def __init__(self, project: Project, old: OldBuild, conf: Conf) -> None:
        self._project, self._old, self._conf = project, old, conf

    def pages(self) -> Iterator[OldPage]:
        for source in self._project.all_sources:
            if files := self._visible_files(source):
                try:
                    yield self._page(source, files)
                except ProjectError:  # The survey of the new project reports it.
                    patterns = tuple(self._old.excluding_patterns(files[0]))
                    is_notebook = any(map(self._old.reads_as_notebook, files))
                    has_no_outputs = files[0].suffix != ".ipynb" and not patterns
                    treatment = self._old.usual if has_no_outputs else self._old.unread
                    if patterns:
                        treatment = dataclasses.replace(treatment, mode="saved")
                    yield OldPage(source, treatment if is_notebook else None, patterns)

    def unread_twins(self) -> Iterator[Path]:
        """Of each pair that disagrees, yield the files that the old build did not read."""
        for source in self._project.all_sources:
            existing = [path for path in source.pair.paths if path.is_file()]
            read = next(filter(self._old.reads_as_notebook, self._visible_files(source)), None)
            if read and len(existing) > 1 and not self._agrees(source):
                yield from (path for path in existing if path != read)

    def unread_rivals(self) -> Iterator[Path]:
        """Where a notebook and a plain page share a name, yield the one that was not read."""
        project = self._project
        had_renderer = self._old.extension in self._conf.extensions
        # Since 7.2, Sphinx prefers "a.ipynb" to "a.rst". nbpress does the opposite.
        preferred_notebooks = had_renderer and _sphinx_version() >= (7, 2)
        for source in project.all_sources:
            page = source.path.with_suffix(".md")
            if not project.is_excluded(source) and project.rival_page(source) and page.is_file():
                is_read = self._reads_markdown
                yield self._in_order_of_preference([source.path, page])[1] if is_read else page
            if preferred_notebooks and (rest := project.displacing_page(source)):
                is_read = self._old.reads_as_notebook(source.path) and source.path < rest
                yield from [rest] if is_read else []

    def _agrees(self, source: Source) -> bool:
        try:
            return not disagreements(source.read(), source.pair, self._project.root)
        except ProjectError:
            return False

    def _visible_files(self, source: Source) -> list[Path]:
        """Return the files that Sphinx may have found, the one that it preferred first."""
        project, conf = self._project, self._conf
        existing = [path for path in source.pair.paths if path.is_file()]
        visible = [path for path in existing if not project.is_hidden_from_sphinx(path)]
        if not visible and any(map(conf.is_computed, ("exclude_patterns", "include_patterns"))):
            visible = [path for path in existing if project.site_path(path)]
        return self._in_order_of_preference(visible)

    def _in_order_of_preference(self, files: list[Path]) -> list[Path]:
        """Of several files for one page, Sphinx reads the first by name."""
        if self._old.renderer != "myst-nb" or _sphinx_version() >= (7, 2):
            return sorted(files, key=lambda path: path.name)
        # Old Sphinx tries the suffixes in order, and MyST-NB adds ".md" before ".ipynb".
        listed = self._conf.values.get("source_suffix")
        suffixes = [*(listed if isinstance(listed, list | dict) else ()), ".md", ".ipynb"]
        return sorted(files, key=lambda path: [*suffixes, path.suffix].index(path.suffix))

    def _page(self, source: Source, files: list[Path]) -> OldPage:
        old = self._old
        path = next(filter(old.reads_as_notebook, files), None)
        if path is None:
            was_prose = self._reads_markdown and any(path.suffix == ".md" for path in files)
            return OldPage(
                source, dataclasses.replace(old.usual, mode="none") if was_prose else None
            )
        is_twin = path != source.path
        notebook = read_notebook(path, self._project.name(path)) if is_twin else source.read()
        treatment, patterns = old.treatment(notebook), tuple(old.excluding_patterns(path))
        if patterns:
            treatment = dataclasses.replace(treatment, mode="saved")
        # The page came from the text twin, which has no outputs; now it comes from the .ipynb.
        if treatment.mode == "saved" and is_twin and any(c.outputs for c in source.read().cells):
            treatment = dataclasses.replace(treatment, mode="none")
        return OldPage(source, treatment, patterns, notebook)

    @property
    def _reads_markdown(self) -> bool:
        conf = self._conf
        return (
            self._old.renderer == "myst-nb"
            or not MARKDOWN_PARSERS.isdisjoint(conf.extensions)
            or ".md" in conf.strings_in("source_suffix") | conf.strings_in("source_parsers")
        )


def _sphinx_version() -> tuple[int, ...]:
    return tuple(map(int, importlib.metadata.version("sphinx").split(".")[:2]))
