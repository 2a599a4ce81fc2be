"""One Sphinx build: find the notebooks, get their outputs, and hand them to the renderer."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from nbpress import __version__
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import digest
from nbpress._execution.progress import Progress
from nbpress._execution.scheduler import Scheduler
from nbpress._notebooks.model import to_json
from nbpress._page.compose import compose
from nbpress._page.links import Linker
from nbpress._page.repair import repair
from nbpress._plan import Plan
from nbpress._project import Project
from nbpress._settings import Located
from nbpress._site.pipeline import Published, publish
from nbpress._site.repository import NO_ADDRESS
from nbpress._site.survey import survey
from nbpress._sphinx import renderers
from nbpress._sphinx.compat import fast_nbsphinx, mounts, nbsphinx_state, parallel
from nbpress._sphinx.reading import Reading, set_reading
from nbpress._sphinx.reporting import logger, reported, say, warn


@dataclass
class PageRecord:
    """What the environment remembers of a page between builds."""

    fingerprint: str = ""
    files: dict[str, Path] = field(default_factory=dict)
    errors: tuple[Problem, ...] = ()


def records(env: BuildEnvironment) -> dict[str, PageRecord]:
    found: dict[str, PageRecord] = vars(env).setdefault("nbpress_pages", {})
    return found


class Build:
    project: Project
    linker: Linker

    def __init__(self, located: Located) -> None:
        self._located = located
        self.published: dict[str, Published] = {}
        self.cache_entries: set[Path] = set()
        self._plans: dict[str, Plan] = {}
        self._fingerprints: dict[str, str] = {}
        self._filetypes: dict[str, str] = {}
        self._parallelism = parallel.Parallelism()

    @property
    def is_myst(self) -> bool:
        return self._located.settings.renderer == "myst-nb"

    def take_over(self, app: Sphinx, config: Config) -> None:
        self._custom_formats = renderers.configure(config, self.is_myst)

    def claim_suffixes(self, app: Sphinx, config: Config) -> None:
        conf: dict[str, Any] = {
            "exclude_patterns": config.exclude_patterns,
            "include_patterns": config.include_patterns,
            "source_suffix": config.source_suffix,
            "nbsphinx_custom_formats": self._custom_formats,
        }
        generated = [
            Path(app.outdir),
            Path(app.doctreedir),
            Path(app.outdir).parent / "jupyter_execute",
        ]
        with reported():
            self.project = Project(self._located, Path(app.srcdir), conf, generated)
            suffixes = {".ipynb", *(source.path.suffix for source in self.project.sources)}
        self._filetypes = {k: v for k, v in config.source_suffix.items() if k != ".ipynb"}
        config.source_suffix.update(dict.fromkeys(sorted(suffixes), renderers.FILETYPE))
        mounts.silence_first_discovery()

    def mount(self, app: Sphinx) -> None:
        project = self.project
        notebooks = {source.docname: source.path for source in project.sources}
        pages = {}
        for path in project.files:
            is_mounted = any(path.is_relative_to(folder) for folder in project.mounts.values())
            if (
                is_mounted
                and path.suffix in self._filetypes
                and not project.is_hidden_from_sphinx(path)
            ):
                pages[str(project.site_path(path)).removesuffix(path.suffix)] = path
        taken = {path for source in project.all_sources for path in source.pair.paths}
        pages = {docname: path for docname, path in pages.items() if path not in taken}
        aliases = {path: source.docname for path, source in project.source_by_path.items()}
        with reported():
            mounts.install(app, pages | notebooks, aliases, taken, tuple(self._filetypes))

    def execute(self, app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
        """Check and run on every build, and return the pages that came out differently."""
        project = self.project
        self.linker = Linker(project, env.found_docs)
        logger.info("")  # Sphinx has left its line open.
        scheduler = Scheduler(project, Progress(say, lambda message: warn(message, "tracked")))
        with reported():
            surveys = [survey(source, project) for source in project.sources]
            self.published = publish(project, surveys, scheduler)
        self.cache_entries = scheduler.cache.used
        self._plans = {found.source.docname: found.plan for found in surveys if found.plan}
        # Not a Sphinx warning: stale = "warn" means to publish, under -W too.
        for problem in (problem for found in surveys for problem in found.warnings):
            say(f"published with a notice: {problem}")
        repository = self.linker.repository
        if self.published and not (repository and repository.host == "github.com"):
            say(NO_ADDRESS.format(settings=project.settings_file))
        address = repository and (repository.host, repository.name, repository.ref)
        shared = [
            __version__,
            self.is_myst,
            project.settings.fast_render,
            address,
            project.settings.mount,
        ]
        for docname, page in self.published.items():
            is_committed = bool(repository and repository.holds(page.notebook.source.path))
            self._fingerprints[docname] = digest(repr([shared, is_committed, _content(page)]))
        known = records(env)
        for docname in known.keys() - env.found_docs:
            del known[docname]
        outdated = [
            docname
            for docname in env.found_docs
            if known.get(docname, PageRecord()).fingerprint != self._fingerprints.get(docname, "")
        ]
        with reported():
            if not self.is_myst and (outdated or self.published.keys() - env.all_docs.keys()):
                renderers.require_pandoc()
        return outdated

    def prepare_reading(self, app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
        notebooks = self.published.keys() & docnames
        if self.project.settings.fast_render and notebooks:
            if not self.is_myst:
                fast_nbsphinx.prepare(env)
            with reported():
                self._parallelism.begin(app, len(notebooks))

    def read(self, app: Sphinx, docname: str, content: list[str]) -> None:
        env, path = app.env, Path(app.env.doc2path(docname))
        # Sphinx also reports the files that a page includes.
        if docname != env.docname:
            return
        record = records(env)[docname] = PageRecord(self._fingerprints.get(docname, ""))
        reading = Reading(
            self.linker, record.files, self._filetypes.get(path.suffix, ""), self.is_myst
        )
        self.linker.consulted.clear()
        if page := self.published.get(docname):
            try:
                content[0] = self._render_input(app, page, reading)
            except ProjectError as error:
                # This may be a forked process, which must not exit: `finish_reading` does.
                record.fingerprint, record.errors = "failed", error.problems
                content[0], reading.filetype = "", "restructuredtext"
        set_reading(env, reading)

    def _render_input(self, app: Sphinx, page: Published, reading: Reading) -> str:
        env, notebook = app.env, page.notebook
        repaired = repair(self._plans[env.docname].notebook, self.linker)
        for problem in repaired.problems:
            warn(str(problem), "link")
        if repaired.problems or repaired.doubts:
            env.note_reread()  # Or the next build would pass in silence.
        reading.notebook, reading.pieces = notebook, repaired.pieces
        reading.files.update(repaired.files)
        reading.is_fast = self.project.settings.fast_render
        extra_types = [entry[1] for entry in getattr(app.config, "nb_mime_priority_overrides", ())]
        frame = nbsphinx_state.prolog_and_epilog(env) if self.is_myst else ("", "")
        return json.dumps(compose(notebook, repaired, self.is_myst, extra_types, frame))

    def note_metadata(self, app: Sphinx, doctree: nodes.document) -> None:
        env = app.env
        for path in self.linker.consulted:
            if path.is_file():
                env.note_dependency(str(path))
        if page := self.published.get(env.docname):
            metadata = page.notebook.metadata
            if "orphan" in metadata or metadata.get("nbsphinx", {}).get("orphan"):
                env.metadata[env.docname]["orphan"] = ""
            if isinstance(metadata.get("tocdepth"), int):
                env.metadata[env.docname]["tocdepth"] = metadata["tocdepth"]
            nbsphinx_state.after_reading(env, doctree, self.is_myst)
        elif Path(env.docname).name.upper() == "README" and mounts.is_mounted(env, env.docname):
            env.metadata[env.docname]["orphan"] = ""  # Written for the repository's visitors.

    def merge(
        self, app: Sphinx, env: BuildEnvironment, docnames: list[str], other: BuildEnvironment
    ) -> None:
        records(env).update(
            {name: records(other)[name] for name in docnames if name in records(other)}
        )

    def finish_reading(self, app: Sphinx, env: BuildEnvironment) -> None:
        self._parallelism.end_reading(app)
        fast_nbsphinx.stop()
        with reported():
            if errors := [error for record in records(env).values() for error in record.errors]:
                raise ProjectError(*errors)
        with_widgets = [
            name for name, page in self.published.items() if "widgets" in page.notebook.metadata
        ]
        nbsphinx_state.note_widgets(app, [] if self.is_myst else with_widgets)


def _content(page: Published) -> str:
    notebook = page.notebook
    cells = to_json(notebook.cells, notebook.metadata)
    return json.dumps([cells, notebook.provenance, repr(notebook.notes), notebook.source.name])
