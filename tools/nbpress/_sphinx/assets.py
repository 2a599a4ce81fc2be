"""Style sheets and scripts."""

from __future__ import annotations

import importlib.util
import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from nbpress._base.files import write_atomically
from nbpress._sphinx.reading import records
from nbpress._sphinx.references import serves_files

_STATIC = Path(__file__).with_name("static")
_PLOTLY_ONLINE = "https://cdn.plot.ly/plotly-3.0.1.min.js"
_OUR_CLASS = re.compile(r'class="[^"<>]*\bnbpress-')
_BEFORE_REQUIRE_JS, _AFTER_RENDERERS = 300, 700


def register(app: Sphinx) -> None:
    if app.builder.format != "html":
        return
    for file in _STATIC.iterdir():
        write_atomically(Path(app.outdir, "_static", file.name), file.read_bytes())


def add_to_page(app: Sphinx, docname: str, _: str, context: dict[str, Any], doctree: Any) -> None:
    """Other pages get nothing, unless they show something of ours, such as the status table."""
    body, record = context.get("body", ""), records(app.env).get(docname)
    if not (record and record.is_notebook) and not _OUR_CLASS.search(body):
        return
    app.add_css_file("nbpress.css", priority=_AFTER_RENDERERS)
    if serves_files(app):
        app.add_js_file("nbpress.js", loading_method="defer")
        if '<div class="nbpress-plotly"' in body:
            _add_plotly(app)


def _add_plotly(app: Sphinx) -> None:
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
