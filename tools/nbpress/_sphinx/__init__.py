"""The Sphinx adapter: it registers hooks, which hand plain values to the core."""

from __future__ import annotations

from pathlib import Path

from sphinx.application import Sphinx

from nbpress._project.settings import load_for_build
from nbpress._sphinx import (
    assets,
    autolink,
    books,
    changes,
    highlighting,
    parsing,
    references,
    renderers,
    running,
    serving,
)
from nbpress._sphinx.build import Build
from nbpress._sphinx.discovery import Discovery
from nbpress._sphinx.pages import Pages
from nbpress._sphinx.render.elements import NameSections
from nbpress._sphinx.reporting import reported
from nbpress._sphinx.status_table import StatusDirective, fill_tables

_EARLY, _LATE = 100, 900


def register(app: Sphinx) -> None:
    with reported():
        settings = load_for_build(Path(app.confdir), Path(app.srcdir))
        renderer = renderers.load(app, settings)
    running.accept_off_switches(app)
    discovery = Discovery(settings, renderer)
    build = Build(discovery, renderer)
    pages = Pages(build)
    changes.register(app, build)
    assets.register(app, build)
    autolink.register(app)
    books.register(app)
    serving.register(app)

    app.add_source_parser(parsing.Parser)
    highlighting.register(app)
    app.add_directive("nbpress-status", StatusDirective)
    for transform in (NameSections, *references.TRANSFORMS):
        app.add_transform(transform)

    # Before nbsphinx and MyST-NB read their settings, and after Sphinx has merged suffixes.
    app.connect("config-inited", discovery.take_over, priority=_EARLY)
    app.connect("config-inited", discovery.claim_suffixes, priority=_LATE)
    app.connect("builder-inited", discovery.mount, priority=_LATE)
    app.connect("env-get-outdated", build.execute)
    app.connect("env-purge-doc", renderer.forget)
    app.connect("source-read", build.read, priority=_EARLY)
    app.connect("doctree-read", build.note_metadata, priority=_LATE)
    app.connect("env-merge-info", build.merge)
    app.connect("env-updated", build.finish_reading, priority=_EARLY)
    app.connect("env-updated", pages.date_pages)
    app.connect("missing-reference", references.resolve, priority=_EARLY)
    app.connect("doctree-resolved", pages.point_at_files)
    app.connect("doctree-resolved", pages.add_toolbar)
    app.connect("doctree-resolved", lambda *arguments: fill_tables(build, *arguments))
    # Before themes, which build their buttons from the context; then once more after pydata's.
    app.connect("html-page-context", pages.correct_context, priority=_EARLY)
    app.connect("html-page-context", pages.correct_edit_button, priority=500.5)  # type: ignore[call-overload]
    app.connect("build-finished", pages.write_files)
