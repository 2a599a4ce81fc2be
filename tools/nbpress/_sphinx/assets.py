"""What only an HTML site gets: style sheets, scripts, and a fold that explains rehearsals."""

from __future__ import annotations

import functools
import importlib.util
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from nbpress._base.files import write_atomically
from nbpress._page import provenance
from nbpress._sphinx.build import Build
from nbpress._sphinx.compat.sphinx_internals import find_label
from nbpress._sphinx.reading import PageRecord, records
from nbpress._sphinx.references import serves_files
from nbpress._sphinx.render.elements import raw

_STATIC = Path(__file__).with_name("static")
_PLOTLY_ONLINE = "https://cdn.plot.ly/plotly-3.0.1.min.js"
_VEGA_ONLINE = [
    f"https://cdn.jsdelivr.net/npm/{name}@{version}/build/{name}.min.js"
    for name, version in (("vega", 6), ("vega-lite", 6), ("vega-embed", 7))
]
_OUR_CLASS = re.compile(r'class="[^"<>]*\bnbpress-')
_MATHJAX_SCRIPT = re.compile(r"""<script[^<>]*\ssrc=["'][^"'<>]*(?i:mathjax)[^<>]*>\s*</script>""")
_BEFORE_REQUIRE_JS = 300
"""With require.js already there, a library would register as a module and define no global."""
_AFTER_RENDERERS = 700
_FURTHER_READING = "nbpress-outputs"
"""A label that a site may put on a page of its own about its outputs."""


def register(app: Sphinx, build: Build) -> None:
    app.connect("builder-inited", _copy_static_files)
    app.connect("html-page-context", functools.partial(_add_reader_aids, build))
    app.connect("html-page-context", _add_to_page)
    app.connect("html-page-context", _keep_one_mathjax, priority=_AFTER_RENDERERS)
    app.connect("doctree-resolved", _explain_rehearsals)


def _copy_static_files(app: Sphinx) -> None:
    if not serves_files(app):  # E-book readers know too little CSS for ours.
        return
    for file in _STATIC.iterdir():
        write_atomically(Path(app.outdir, "_static", file.name), file.read_bytes())


def _add_reader_aids(build: Build, app: Sphinx, docname: str, *_: object) -> None:
    """Add a search that opens a page at the match, and a copy button that keeps the focus."""
    if not serves_files(app):
        return
    is_notebook = docname in build.published
    if is_notebook or (docname == "search" and build.published):
        app.add_js_file("nbpress-search.js", loading_method="defer")
    if is_notebook or build.project.settings.copy_button:
        app.add_js_file("nbpress-copy.js", loading_method="defer")


def _add_to_page(app: Sphinx, docname: str, _: str, context: dict[str, Any], doctree: Any) -> None:
    """Add our styles and scripts to a notebook's page, or to one that shows the status table."""
    body, record = context.get("body", ""), records(app.env).get(docname)
    if not serves_files(app) or not ((record and record.is_notebook) or _OUR_CLASS.search(body)):
        return
    app.add_css_file("nbpress.css", priority=_AFTER_RENDERERS)
    app.add_js_file("nbpress.js", loading_method="defer")
    if '<div class="nbpress-plotly"' in body:
        _add_plotly(app)
    if '<div class="nbpress-vega' in body:
        for address in _VEGA_ONLINE:
            app.add_js_file(address, _BEFORE_REQUIRE_JS)


def _keep_one_mathjax(app: Sphinx, docname: str, _: str, context: dict[str, Any], __: Any) -> None:
    """Remove the MathJax scripts from a notebook's outputs, if the page loads its own.

    An output, such as Plotly's, may load a MathJax that stops the page's own from starting.
    """
    scripts = {getattr(file, "filename", file) for file in context.get("script_files", ())}
    own = getattr(app.config, "mathjax_path", "")
    has_own = own and scripts & {own, f"_static/{own}"}
    if has_own and any(record.is_notebook for record in _shown_on(app, docname)):
        context["body"] = _MATHJAX_SCRIPT.sub("", context.get("body", ""))


def _shown_on(app: Sphinx, docname: str) -> list[PageRecord]:
    """Return the record of each document that an HTML page shows. `singlehtml` shows all."""
    known = records(app.env)
    if app.builder.name == "singlehtml":
        return list(known.values())
    return [known.get(docname, PageRecord())]


def _add_plotly(app: Sphinx) -> None:
    """Load plotly.js, preferring the installed copy, which fits the figures and works offline."""
    address = _PLOTLY_ONLINE
    package = importlib.util.find_spec("plotly")
    if package and package.origin:
        script = Path(package.origin).parent / "package_data/plotly.min.js"
        if script.is_file():
            write_atomically(Path(app.outdir, "_static", script.name), script.read_bytes())
            address = script.name
    app.add_js_file(address, _BEFORE_REQUIRE_JS)


def _explain_rehearsals(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Add a fold that says what a rehearsal is, below each line that mentions one."""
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
    """Return a link to the site's own page about its outputs, if it has one."""
    label = find_label(app.env, _FURTHER_READING)
    if not label:
        return []
    page, anchor, _ = label
    address = f"{app.builder.get_relative_uri(docname, page)}#{anchor}"
    return [nodes.Text(" "), nodes.reference("", "Learn more.", internal=True, refuri=address)]
