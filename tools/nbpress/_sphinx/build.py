"""One Sphinx build: get the notebooks' outputs, and hand them to the renderer."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from nbpress import __version__
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import digest
from nbpress._notebooks.model import to_json
from nbpress._page.compose import compose
from nbpress._page.links import Linker
from nbpress._page.repair import repair
from nbpress._plan import Plan
from nbpress._project import Project
from nbpress._site.pipeline import Published
from nbpress._sphinx import renderers, running
from nbpress._sphinx.compat import fast_nbsphinx, mounts, nbsphinx_state
from nbpress._sphinx.discovery import Discovery
from nbpress._sphinx.reading import Reading, set_reading
from nbpress._sphinx.reporting import reported, warn


@dataclass
class PageRecord:
    """What the environment remembers of a page between builds."""

    fingerprint: str = ""
    files: dict[str, Path] = field(default_factory=dict)
    link_targets: set[Path] = field(default_factory=set)
    errors: tuple[Problem, ...] = ()


def records(env: BuildEnvironment) -> dict[str, PageRecord]:
    found: dict[str, PageRecord] = vars(env).setdefault("nbpress_pages", {})
    return found


class Build:
    linker: Linker

    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery
        self.published: dict[str, Published] = {}
        self.cache_entries: set[Path] = set()
        self._plans: dict[str, Plan] = {}
        self._fingerprints: dict[str, str] = {}

    @property
    def project(self) -> Project:
        return self._discovery.project

    @property
    def is_myst(self) -> bool:
        return self.project.settings.renderer == "myst-nb"

    def execute(self, app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
        """Check and run on every build, and return the pages that came out differently."""
        project = self.project
        self.linker = Linker(project, env.found_docs)
        with reported():
            if project.sources and not self.is_myst:
                renderers.require_pandoc()
            ready = running.get_ready(app, project)
        self.published, self._plans = ready.published, ready.plans
        self.cache_entries = ready.cache_entries
        repository = self.linker.repository
        shared = [
            __version__,
            self.is_myst,
            project.settings.fast_render,
            repr(repository),
            project.settings.badges,
            project.settings.mount,
            project.settings.exclude,
        ]
        for docname, page in self.published.items():
            path = page.notebook.source.path
            address = repository and repository.holds(path) and repository.url(path)
            self._fingerprints[docname] = digest(repr([shared, address, _content(page)]))
        known = records(env)
        for docname in known.keys() - env.found_docs:
            del known[docname]
        return [
            docname
            for docname in env.found_docs
            if (record := known.get(docname, PageRecord())).fingerprint
            != self._fingerprints.get(docname, "")
            or not all(path.exists() for path in record.link_targets)
        ]

    def prepare_reading(self, app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
        has_notebooks = bool(self.published.keys() & docnames)
        if self.project.settings.fast_render and has_notebooks and not self.is_myst:
            fast_nbsphinx.prepare(env)

    def read(self, app: Sphinx, docname: str, content: list[str]) -> None:
        env, path = app.env, Path(app.env.doc2path(docname))
        # Sphinx also reports the files that a page includes.
        if docname != env.docname:
            return
        record = records(env)[docname] = PageRecord(self._fingerprints.get(docname, ""))
        reading = Reading(
            self.linker, record.files, self._discovery.filetypes.get(path.suffix, ""), self.is_myst
        )
        self.linker.consulted, self.linker.found = set(), record.link_targets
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
        extra_types = [entry[1] for entry in getattr(app.config, "nb_mime_priority_overrides", ())]
        frame = nbsphinx_state.prolog_and_epilog(env) if self.is_myst else ("", "")
        text = compose(notebook, repaired, self.is_myst, extra_types, frame)
        resolver = repaired.resolver
        for problem in resolver.problems:
            warn(str(problem), "link")
        if resolver.problems or resolver.doubts:
            env.note_reread()  # Or the next build would pass in silence.
        reading.notebook, reading.pieces = notebook, repaired.pieces
        reading.files.update(resolver.files)
        reading.is_fast = self.project.settings.fast_render
        return text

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
    around = [notebook.provenance, notebook.provenance_place, repr(notebook.notes)]
    return json.dumps([cells, notebook.evaluated, around, notebook.source.name])
