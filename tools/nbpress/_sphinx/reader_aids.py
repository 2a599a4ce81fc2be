"""Help for readers: search that finds the place, a copy button that keeps the focus, and words
on what a rehearsal is.
"""

from __future__ import annotations

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from nbpress._page import provenance
from nbpress._sphinx.build import Build
from nbpress._sphinx.references import serves_files
from nbpress._sphinx.render.elements import raw

_FURTHER_READING = "nbpress-outputs"
"""A label that a site may put on a page of its own about its outputs."""


def register(app: Sphinx, build: Build) -> None:
    def add_scripts(app: Sphinx, docname: str, _: str, context: dict[str, Any], tree: Any) -> None:
        if not serves_files(app):
            return
        is_notebook = docname in build.published
        if is_notebook or (docname == "search" and build.published):
            app.add_js_file("nbpress-search.js", loading_method="defer")
        if is_notebook or build.project.settings.copy_button:
            app.add_js_file("nbpress-copy.js", loading_method="defer")

    app.connect("html-page-context", add_scripts)
    app.connect("doctree-resolved", _explain_rehearsals)


def _explain_rehearsals(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    if not serves_files(app):
        return
    for line in list(doctree.findall(nodes.paragraph)):
        if "nbpress-provenance" in line["classes"] and "rehearsed" in line.astext():
            explanation = nodes.paragraph("", provenance.ABOUT_REHEARSALS)
            explanation.extend(_further_reading(app, docname))
            opening = '<details class="nbpress-explanation"><summary>What is a rehearsal?</summary>'
            line.parent.insert(
                line.parent.index(line) + 1, [raw(opening), explanation, raw("</details>")]
            )


def _further_reading(app: Sphinx, docname: str) -> list[nodes.Node]:
    if not (label := app.env.domaindata["std"]["anonlabels"].get(_FURTHER_READING)):
        return []
    page, anchor = label
    address = f"{app.builder.get_relative_uri(docname, page)}#{anchor}"
    return [nodes.Text(" "), nodes.reference("", "Learn more.", internal=True, refuri=address)]
