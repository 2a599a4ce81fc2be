"""One Sphinx build: get the notebooks' outputs, and hand them to the renderer."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from nbpress import __version__
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import absolute, digest, dump_json, write_atomically
from nbpress._page.callouts import with_callouts
from nbpress._page.links import Linker
from nbpress._page.page import Page
from nbpress._page.resolve import any_has_changed
from nbpress._project.project import Project
from nbpress._run.job import Job
from nbpress._sphinx import running
from nbpress._sphinx.compat import sphinx_internals
from nbpress._sphinx.discovery import Discovery
from nbpress._sphinx.parsing import NotebookParse
from nbpress._sphinx.reading import (
    PageRecord,
    Reading,
    records,
    set_reading,
    stored_download,
)
from nbpress._sphinx.renderers import Renderer
from nbpress._sphinx.reporting import reported, warn


class Build:
    linker: Linker

    def __init__(self, discovery: Discovery, renderer: Renderer) -> None:
        self._discovery, self._renderer = discovery, renderer
        self.published: dict[str, Page] = {}
        self.cache_entries: dict[Path, Job] = {}
        self._fingerprints: dict[str, str] = {}
        self._earlier_pictures: dict[Path, str] = {}

    @property
    def project(self) -> Project:
        return self._discovery.project

    def execute(self, app: Sphinx, env: BuildEnvironment, *edited: set[str]) -> list[str]:
        """Check and run on every build, and return the pages that came out differently.

        `edited` are the pages that Sphinx found added, changed and removed.
        """
        project = self.project
        self._earlier_pictures = self._pictures(env)
        self.linker = Linker(project, env.found_docs)
        with reported():
            self.published, self.cache_entries = running.get_ready(app, project)
        repository = self.linker.repository
        shared = [
            __version__,
            project.settings.renderer,
            repr(repository),
            project.settings.badges,
            project.settings.mount,
            project.settings.exclude,
        ]
        for docname, page in self.published.items():
            path = page.source.path
            address = repository.holds(path) and repository.url(path)
            self._fingerprints[docname] = digest(repr([shared, address, page.fingerprint()]))
        known = records(env)
        for docname in known.keys() - env.found_docs:
            del known[docname]
        outdated = {docname for docname in env.found_docs if self._is_outdated(env, docname)}
        changed = outdated.union(*edited)
        showing_them = {name for name, record in known.items() if record.shows_outputs_of & changed}
        return sorted(outdated | showing_them)

    def _is_outdated(self, env: BuildEnvironment, docname: str) -> bool:
        """Return True if a page must be read again, though its own file may not have changed."""
        record = records(env).get(docname, PageRecord())
        if record.fingerprint != self._fingerprints.get(docname, ""):
            return True
        if record.is_notebook and not stored_download(env, docname).is_file():
            return True
        page = self.published.get(docname)
        if page and any_has_changed(record.broken, page.source.path, self.linker):
            return True
        return not all(path.exists() for path in record.link_targets)

    def read(self, app: Sphinx, docname: str, content: list[str]) -> None:
        """Choose the parser for a page that Sphinx is about to read, and store its download."""
        env, path = app.env, Path(app.env.doc2path(docname))
        # Sphinx also reports the files that a page includes.
        if docname != env.docname:
            return
        record = records(env)[docname] = PageRecord(self._fingerprints.get(docname, ""))
        self.linker.consulted, self.linker.found = set(), record.link_targets
        parse: Callable[[str, nodes.document], None]
        page = self.published.get(docname)
        if page:
            download = dump_json(with_callouts(page.download()))
            write_atomically(stored_download(env, docname), download)
            parse = NotebookParse(self._renderer, page, page.plan.notebook)
            content[0] = parse.text
        else:
            filetype = self._discovery.filetypes.get(path.suffix, "")
            parse = functools.partial(sphinx_internals.parse_as, filetype)
        set_reading(env, Reading(self.linker, record, parse, self._renderer.output_folders()))

    def note_metadata(self, app: Sphinx, doctree: nodes.document) -> None:
        """Tell Sphinx what a page depends on, and pass on its `orphan` and `tocdepth`."""
        env = app.env
        record = records(env).get(env.docname)
        if record:
            record.shows_outputs_of = self._renderer.pages_shown_on(doctree)
        for path in self.linker.consulted:
            if path.is_file():
                env.note_dependency(str(path))
        page = self.published.get(env.docname)
        is_readme = Path(env.docname).name.upper() == "README"
        if page:
            metadata = page.metadata
            if "orphan" in metadata or metadata.get("nbsphinx", {}).get("orphan"):
                env.metadata[env.docname]["orphan"] = ""
            if isinstance(metadata.get("tocdepth"), int):
                env.metadata[env.docname]["tocdepth"] = metadata["tocdepth"]
        elif is_readme and sphinx_internals.is_mounted(env, env.docname):
            env.metadata[env.docname]["orphan"] = ""  # Written for the repository's visitors.

    def merge(
        self, app: Sphinx, env: BuildEnvironment, docnames: list[str], other: BuildEnvironment
    ) -> None:
        """Take over the records of the pages that a parallel process has read."""
        for name in docnames:
            if name in records(other):
                records(env)[name] = records(other)[name]

    def finish_reading(self, app: Sphinx, env: BuildEnvironment) -> None:
        """Report every page's broken links and errors, and tidy up after the pages are read."""
        # Also for pages that were not read again, or a second build would pass in silence.
        for _, record in sorted(records(env).items()):
            for problem in dict.fromkeys(record.link_problems):
                warn(str(problem), "link")
        errors: list[Problem] = []
        for record in records(env).values():
            errors += record.errors
        if errors:
            with reported():
                raise ProjectError(*errors)
        self._delete_unused_pictures(app)
        with_widgets = [name for name, page in self.published.items() if "widgets" in page.metadata]
        self._renderer.load_widgets(with_widgets)

    def _pictures(self, env: BuildEnvironment) -> dict[Path, str]:
        """Return the file of each output that a page shows as a picture, and its name in a site."""
        folders = self._renderer.output_folders()
        pictures = {}
        for path, (_, name) in env.images.items():
            file = absolute(Path(env.srcdir, path))
            if any(file.is_relative_to(folder) for folder in folders):
                pictures[file] = name
        return pictures

    def _delete_unused_pictures(self, app: Sphinx) -> None:
        """Delete the pictures of outputs that no page shows any more. Sphinx would keep them."""
        in_use = self._pictures(app.env)
        for file, name in self._earlier_pictures.items():
            if file not in in_use:
                file.unlink(missing_ok=True)
                Path(app.outdir, "_images", name).unlink(missing_ok=True)
