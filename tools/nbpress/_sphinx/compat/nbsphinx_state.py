"""What nbsphinx keeps in the environment: downloads, thumbnails and widget pages."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any

import jinja2
from docutils import nodes
from sphinx.application import Sphinx

_WIDGET_SCRIPT = (
    "https://cdn.jsdelivr.net/npm/@jupyter-widgets/html-manager@^1.0.1/dist/embed-amd.js"
)


def after_reading(env: Any, doctree: nodes.document, is_myst: bool) -> None:
    # Its copy of the notebook holds placeholders; ours is published under the same name.
    env.nbsphinx_notebooks.pop(env.docname, None)
    if is_myst:
        env.nbsphinx_thumbnails[env.docname] = _myst_thumbnail(doctree)


def _myst_thumbnail(doctree: nodes.document) -> dict[str, str | None]:
    thumbnail: dict[str, str | None] = {}
    for cell in doctree.findall(nodes.container):
        if cell.get("nb_element") != "cell_code":
            continue
        images = [
            Path(i["uri"]) for i in cell.findall(nodes.image) if not i["uri"].endswith(".pdf")
        ]
        metadata: dict[str, Any] = cell.get("cell_metadata", {})
        if images and (
            "nbsphinx-thumbnail" in metadata or "nbsphinx-thumbnail" in metadata.get("tags", [])
        ):
            tooltip = metadata.get("nbsphinx-thumbnail", {}).get("tooltip", "")
            return {"filename": images[-1].name, "tooltip": tooltip}
        if images:
            thumbnail = {
                "filename": images[-1].name,
                "tooltip": None,
            }  # None: not the author's pick.
    return thumbnail


def note_widgets(app: Sphinx, docnames: list[str]) -> None:
    """nbsphinx forgets the pages that it did not read in this build."""
    env: Any = app.env
    env.nbsphinx_widgets.update(docnames)
    if (
        docnames
        and app.config.nbsphinx_widgets_path is None
        and not importlib.util.find_spec("ipywidgets")
    ):
        app.add_js_file(_WIDGET_SCRIPT)
        env.nbsphinx_widgets.clear()


def prolog_and_epilog(env: Any) -> tuple[str, str]:
    templates = env.config.nbsphinx_prolog, env.config.nbsphinx_epilog
    prolog, epilog = (jinja2.Template(text).render(env=env) if text else "" for text in templates)
    return prolog, epilog
