"""Style sheets and scripts."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from nbpress._base.files import write_atomically
from nbpress._sphinx.references import serves_files

_STATIC = Path(__file__).with_name("static")
_PLOTLY_ONLINE = "https://cdn.plot.ly/plotly-3.0.1.min.js"
_BEFORE_REQUIRE_JS, _AFTER_RENDERERS = 300, 700


def register(app: Sphinx) -> None:
    if app.builder.format != "html":
        return
    for file in _STATIC.iterdir():
        write_atomically(Path(app.outdir, "_static", file.name), file.read_bytes())
    app.add_css_file("nbpress.css", priority=_AFTER_RENDERERS)
    if serves_files(app):
        app.add_js_file("nbpress.js", loading_method="defer")


def add_to_page(
    app: Sphinx, _name: str, _template: str, _context: Any, doctree: nodes.document | None
) -> None:
    blocks = doctree.findall(nodes.raw) if doctree and serves_files(app) else ()
    if not any('class="nbpress-plotly"' in block.astext()[:40] for block in blocks):
        return
    # The installed copy matches the figures' schema, and needs no network.
    package = importlib.util.find_spec("plotly")
    script = (
        Path(package.origin).parent / "package_data/plotly.min.js"
        if package and package.origin
        else None
    )
    if script and script.is_file():
        write_atomically(Path(app.outdir, "_static", script.name), script.read_bytes())
    # With require.js already there, it would register as a module and define no global.
    app.add_js_file(
        script.name if script and script.is_file() else _PLOTLY_ONLINE, _BEFORE_REQUIRE_JS
    )
