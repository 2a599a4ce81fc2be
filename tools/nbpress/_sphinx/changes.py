"""The `nbpress-changes` directive: the outputs in which this build differs from `compare_with`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from nbpress._base.errors import ProjectError
from nbpress._sphinx.build import Build
from nbpress._sphinx.references import serves_files
from nbpress._sphinx.reporting import say

if TYPE_CHECKING:
    from nbpress._commands.diff.changes import SiteDiff


class ChangesView(nodes.General, nodes.Element):
    """Stands for the report until the page is written, which is never in a forked process."""


class ChangesDirective(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()  # The other site may have changed, and so may any notebook.
        return [ChangesView()]


def register(app: Sphinx, build: Build) -> None:
    compare_once = functools.cache(lambda: _compare(build))

    def fill(app: Sphinx, doctree: nodes.document, docname: str) -> None:
        for view in list(doctree.findall(ChangesView)):
            view.replace_self(_render(compare_once(), app, build, docname))

    app.add_directive("nbpress-changes", ChangesDirective)
    app.connect("doctree-resolved", fill)


def _compare(build: Build) -> SiteDiff | str:
    """Return the changes, or a sentence that says why they are not known."""
    # Imported here, since most builds have no such page.
    from nbpress._commands.diff.compare_sides import compare_sides
    from nbpress._commands.diff.sides import AssembledPages
    from nbpress._commands.diff.sites import open_site

    location = build.project.settings.compare_with
    if not location:
        return "This build was not compared with another, since compare_with is not set."
    try:
        old = open_site(location, build.project.root)
        diff = compare_sides(old, AssembledPages(build.published, build.project, "this build"))
    except ProjectError as error:
        # Not a warning: a site that is down must not fail a build under -W.
        say(f"outputs were not compared: {error}")
        return f"Outputs could not be compared. {error}."
    say(f"compared with {diff.old}: {diff.summary}")
    return diff


def _render(diff: SiteDiff | str, app: Sphinx, build: Build, docname: str) -> nodes.Element:
    from nbpress._commands.diff import report, text

    if isinstance(diff, str):
        return nodes.paragraph("", diff, classes=["nbpress-changes"])
    if not serves_files(app):
        plain = text.as_plain_text(diff)
        return nodes.literal_block(plain, plain, language="text")
    addresses = {page: app.builder.get_relative_uri(docname, page) for page in build.published}
    return nodes.raw("", report.as_fragment(diff, addresses), format="html")
