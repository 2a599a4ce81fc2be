"""What surrounds a page: badges, the download, its date, and links to its source."""

from __future__ import annotations

import datetime
import html
import itertools
import posixpath
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.i18n import format_date

from nbpress._base import git
from nbpress._base.files import absolute, digest, relative, write_atomically
from nbpress._page.assemble import public_copy
from nbpress._page.page import Page
from nbpress._page.repository import Repository, last_commit_dates, wanted_badges
from nbpress._page.resolve import with_targets
from nbpress._page.site_index import PAGES_INDEX, dump_index
from nbpress._sphinx.build import Build
from nbpress._sphinx.compat import sphinx_internals
from nbpress._sphinx.reading import records, stored_download
from nbpress._sphinx.references import serves_files, site_uri
from nbpress._sphinx.render.elements import Toolbar, raw


class Pages:
    def __init__(self, build: Build) -> None:
        self._build = build

    @property
    def _repository(self) -> Repository:
        return self._build.linker.repository

    def _is_ours(self, env: BuildEnvironment, docname: str) -> bool:
        """Return True for a notebook, or for any page of a mounted folder."""
        return docname in self._build.published or sphinx_internals.is_mounted(env, docname)

    def date_pages(self, app: Sphinx, env: BuildEnvironment) -> list[str]:
        """Note the date of the last commit of each of our pages.

        Return the pages whose date changed, which a commit does without touching the file.
        """
        state, root = vars(env), self._build.project.root
        ours = sorted(docname for docname in env.found_docs if self._is_ours(env, docname))
        basis = git.ask(root, "rev-parse", "HEAD", "--is-shallow-repository"), ours
        if state.get("nbpress_dated_for") == basis:
            return []
        files = {docname: self._files(env, docname) for docname in ours}
        dated = last_commit_dates(root, itertools.chain.from_iterable(files.values()))
        dates = {}
        for docname, paths in files.items():  # A pair is as new as the newer of its files.
            dates[docname] = max(dated.get(path, "") for path in paths)
        old = state.get("nbpress_dates", {})
        state["nbpress_dated_for"], state["nbpress_dates"] = basis, dates
        return [docname for docname, date in dates.items() if old.get(docname, "") != date]

    def _files(self, env: BuildEnvironment, docname: str) -> list[Path]:
        page = self._build.published.get(docname)
        return page.source.pair.paths if page else [absolute(env.doc2path(docname))]

    def add_toolbar(self, app: Sphinx, doctree: nodes.document, docname: str) -> None:
        for toolbar in list(doctree.findall(Toolbar)):
            if serves_files(app):
                toolbar.replace_self(raw(self._toolbar(app, toolbar["docname"])))
            else:
                toolbar.parent.remove(toolbar)

    def _toolbar(self, app: Sphinx, docname: str) -> str:
        path, repository = self._build.published[docname].source.path, self._repository
        launchers = repository.launchers(path, wanted_badges(self._build.project))
        links = [(str(badge), f"Open in {badge.title()}", url) for badge, url in launchers.items()]
        links.append(("download", "Download notebook", site_uri(app, docname, f"{docname}.ipynb")))
        if repository.holds(path):
            links.append(("source", "View source", repository.url(path)))
            if repository.owner_of(path).is_branch:
                links.append(("edit", "Edit", repository.url(path, "edit")))
        anchors = []
        for kind, text, url in links:
            attributes = f'class="nbpress-{kind}" href="{html.escape(url)}"'
            if kind == "download":
                attributes += " download"
            anchors.append(f"<a {attributes}>{text}</a>")
        return f'<p class="nbpress-toolbar">{" ".join(anchors)}</p>'

    def point_at_files(self, app: Sphinx, doctree: nodes.document, docname: str) -> None:
        """Correct the paths in raw HTML for `dirhtml` and `singlehtml`, which move each page."""
        if app.builder.name not in ("dirhtml", "singlehtml"):
            return
        for page, node in _raw_nodes(doctree, docname):
            record = records(app.env).get(page)
            if record and record.files:
                folder = posixpath.dirname(page)
                moved = {
                    posixpath.relpath(f"/{file}", f"/{folder}"): site_uri(app, page, file)
                    for file in record.files
                }
                node[:] = [nodes.Text(with_targets(node.astext(), moved.get))]

    def correct_context(
        self, app: Sphinx, docname: str, _: str, context: dict[str, Any], doctree: Any
    ) -> None:
        """Correct what a theme shows of one of our pages: its source links and its date."""
        is_document = doctree is not None and docname in app.env.found_docs
        if not is_document or not self._is_ours(app.env, docname):
            return
        if sphinx_internals.is_mounted(app.env, docname):
            # Sphinx takes the suffix to be whatever follows the docname in the file's path.
            suffix = context["page_source_suffix"] = Path(app.env.doc2path(docname)).suffix
            context["sourcename"] = _source_name(app, docname, suffix)
            self._correct_theme_links(app, docname, context)
        if "sphinx_last_updated_by_git" not in app.extensions:
            _set_last_updated(app, docname, context)

    def _correct_theme_links(self, app: Sphinx, docname: str, context: dict[str, Any]) -> None:
        path, repository = absolute(app.env.doc2path(docname)), self._repository
        if repository.holds(path):
            # Furo's two settings, and the Read the Docs theme's.
            for action, key in (
                ("edit", "theme_source_edit_link"),
                ("blob", "theme_source_view_link"),
            ):
                if context.get(key) or context.get("theme_source_repository"):
                    context[key] = repository.url(path, action)
            if context.get("display_github"):
                context["meta"] = (context.get("meta") or {}) | {"github_url": repository.url(path)}

    def correct_edit_button(
        self, app: Sphinx, docname: str, _: str, context: dict[str, Any], doctree: Any
    ) -> None:
        """Point the edit button of the PyData and book themes at a mounted page's real file."""
        plain = context.get("get_edit_provider_and_url")
        if not plain or doctree is None or not sphinx_internals.is_mounted(app.env, docname):
            return
        root = self._build.project.root
        real = relative(absolute(app.env.doc2path(docname)), git.top_level(root) or root)

        def corrected() -> tuple[str, str]:
            context["doc_path"] = ""
            provider, url = plain()
            start, _, end = url.rpartition(docname + context["page_source_suffix"])
            return provider, start + quote(real) + end

        context["get_edit_provider_and_url"] = corrected

    def write_files(self, app: Sphinx, exception: Exception | None) -> None:
        """Add to a finished site the linked files, the downloads, the index and the cache."""
        if exception or not serves_files(app):
            return
        build, site = self._build, Path(app.outdir)
        self._copy_linked_files(app)
        digests = self._write_downloads(app)
        index = dump_index(build.published, digests, build.project, app.builder.get_target_uri)
        write_atomically(site / PAGES_INDEX, index)
        if build.project.settings.publish_cache:
            from nbpress._run.cache import archive

            archive.publish(build.cache_entries, site / archive.ARCHIVE_NAME)

    def _copy_linked_files(self, app: Sphinx) -> None:
        site = Path(app.outdir)
        for record in records(app.env).values():
            for published, file in record.files.items():
                if file.is_file() and file.resolve() != (site / published).resolve():
                    (site / published).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, site / published)

    def _write_downloads(self, app: Sphinx) -> dict[str, str]:
        """Write each page's download, also over copies of its source. Return their digests."""
        site = Path(app.outdir)
        # The site may lie above the sources, and then a file's place in it can be the file itself.
        sources = {path.resolve() for path in self._build.project.source_by_path}
        digests = {}
        for docname, page in self._build.published.items():
            download = stored_download(app.env, docname).read_bytes()
            digests[docname] = digest(download)
            if (site / f"{docname}.ipynb").resolve() not in sources:
                write_atomically(site / f"{docname}.ipynb", download)
            # Sphinx's copy of the file has no outputs, and may name the last person to run it.
            copy = site / "_sources" / _source_name(app, docname, ".ipynb")
            if copy.is_file():
                write_atomically(copy, download)
            for original, copy in self._verbatim_copies(app, page):
                if copy.resolve() in sources:
                    continue
                public = public_copy(page, original, download)
                if public:
                    write_atomically(copy, public)
        return digests

    def _verbatim_copies(self, app: Sphinx, page: Page) -> Iterator[tuple[Path, Path]]:
        """Yield each file of a notebook with each copy that Sphinx or nbsphinx put in the site."""
        site = Path(app.outdir)
        downloads = {
            absolute(Path(app.srcdir, path)): site / "_downloads" / name
            for path, (_, name) in app.env.dlfiles.items()
        }
        for file in page.source.files:
            places = [
                site / "_sources" / _source_name(app, page.source.docname, file.suffix),
                downloads.get(file),  # By the `download` role.
                site / self._build.linker.place_in_site(file),  # By nbsphinx, for a link.
            ]
            for copy in filter(None, places):
                if copy.is_file() and file.is_file() and copy.read_bytes() == file.read_bytes():
                    yield file, copy


def _set_last_updated(app: Sphinx, docname: str, context: dict[str, Any]) -> None:
    """Show the date that `date_pages` found, unless the project is in no git repository."""
    head, _ = vars(app.env)["nbpress_dated_for"]
    if not head:
        return
    date = vars(app.env)["nbpress_dates"].get(docname)
    if date:
        pattern = app.config.html_last_updated_fmt or "%Y-%m-%d"
        moment = datetime.datetime.fromisoformat(date)
        date = format_date(pattern, date=moment, language=app.config.language)
    context["last_updated"] = date


def _raw_nodes(parent: nodes.Element, docname: str) -> Iterator[tuple[str, nodes.raw]]:
    """Yield each raw node with its page's docname. `singlehtml` puts all pages into one tree."""
    for node in parent.children:
        if isinstance(node, nodes.raw):
            yield docname, node
        elif isinstance(node, nodes.Element):
            is_page = isinstance(node, addnodes.start_of_file)
            yield from _raw_nodes(node, node["docname"] if is_page else docname)


def _source_name(app: Sphinx, docname: str, suffix: str) -> str:
    """Return the name under which Sphinx publishes a page's source, or "" if it does not."""
    if not app.config.html_copy_source:
        return ""
    extra: str = app.config.html_sourcelink_suffix
    if extra == suffix:
        return docname + suffix
    return docname + suffix + extra
