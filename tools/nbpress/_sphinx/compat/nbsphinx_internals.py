"""What nbsphinx keeps in the environment, and what it changes in the rest of a build."""

from __future__ import annotations

import copy
import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import nbsphinx
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.directives.patches import Code

from nbpress._page.tags import Thumbnail

_WIDGET_SCRIPT = (
    "https://cdn.jsdelivr.net/npm/@jupyter-widgets/html-manager@^1.0.1/dist/embed-amd.js"
)
_MATHJAX_SETTINGS = ("mathjax2_config", "mathjax3_config", "mathjax4_config")
# nbsphinx's and MathJax's hooks have the default priority of 500.
_JUST_BEFORE, _JUST_AFTER = 499, 501


def note_thumbnail(env: Any, thumbnail: Thumbnail | None) -> None:
    env.nbsphinx_thumbnails[env.docname] = dict(vars(thumbnail)) if thumbnail else {}


def note_broken_thumbnail(env: Any) -> None:
    env.nbsphinx_thumbnails[env.docname] = {"filename": None}


def note_widgets(app: Sphinx, docnames: list[str]) -> None:
    """nbsphinx loads the widget manager if it knows of a page that needs it."""
    if app.config.nbsphinx_widgets_path is not None or importlib.util.find_spec("ipywidgets"):
        vars(app.env)["nbsphinx_widgets"].update(docnames)
    elif docnames:
        app.add_js_file(_WIDGET_SCRIPT)


def rewrites_links(document: Any) -> bool:
    """Tell whether nbsphinx turns this page's links to source files into links to their pages."""
    return any(entry[1] is nbsphinx.RewriteLocalLinks for entry in document.transformer.transforms)


def filled_template(env: Any, setting: str) -> str:
    """Return `nbsphinx_prolog` or `nbsphinx_epilog` as reST."""
    text = getattr(env.config, setting)
    return str(_template(text).render(env=env)) if text else ""


@functools.cache
def _template(text: str) -> Any:
    return nbsphinx.Exporter().environment.from_string(text)  # It has nbconvert's filters.


def load_for_notebooks_only(app: Sphinx, is_notebook: Callable[[str], bool]) -> None:
    """Load nbsphinx for its galleries and prologs, and undo what it does to other pages."""
    app.setup_extension("nbsphinx")
    app.registry.transforms.remove(nbsphinx.RewriteLocalLinks)
    app.registry.transforms.remove(nbsphinx.CreateDomainObjectLabels)
    app.registry.post_transforms.remove(nbsphinx.GetSizeFromImages)
    directives.register_directive("code", Code)
    put_aside: dict[str, Any] = {}

    def remember(_: Sphinx, config: Config) -> None:
        names = (name for name in _MATHJAX_SETTINGS if name in config)
        put_aside.update({name: copy.deepcopy(config[name]) for name in names})
        if not (config.nbsphinx_prolog or config.nbsphinx_epilog):  # These may use its macros.
            app.registry.latex_packages.remove(("nbsphinx", None))

    def swap(*_: object) -> None:
        """nbsphinx tells MathJax to find `$x$` in outputs."""
        for name in put_aside:
            put_aside[name], app.config[name] = app.config[name], put_aside[name]

    app.connect("config-inited", remember, priority=_JUST_BEFORE)
    app.connect("config-inited", swap, priority=_JUST_AFTER)
    for priority in (_JUST_BEFORE, _JUST_AFTER):
        app.connect(
            "html-page-context",
            lambda _, docname, *__: swap() if is_notebook(docname) else None,
            priority=priority,
        )
