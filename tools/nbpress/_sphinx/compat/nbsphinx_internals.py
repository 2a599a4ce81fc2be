"""nbsphinx's nodes, what it keeps in the environment, and what it changes in the whole build."""

from __future__ import annotations

import copy
import functools
import importlib.util
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import nbsphinx
from docutils import nodes
from docutils.parsers.rst import directives
from docutils.transforms.universal import SmartQuotes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.directives.patches import Code

from nbpress._page.tags import Thumbnail
from nbpress._sphinx.compat.docutils_internals import will_apply

_WIDGET_SCRIPT = (
    "https://cdn.jsdelivr.net/npm/@jupyter-widgets/html-manager@^1.0.1/dist/embed-amd.js"
)
_MATHJAX_SETTINGS = ("mathjax2_config", "mathjax3_config", "mathjax4_config")
# nbsphinx's and MathJax's hooks have the default priority of 500.
_JUST_BEFORE, _JUST_AFTER = 499, 501


def transforms() -> list[Any]:
    # docutils' SmartQuotes, unlike Sphinx's, puts dashes in addresses.
    return [kind for kind in nbsphinx.NotebookParser().get_transforms() if kind is not SmartQuotes]


def preferred_types(data: Collection[str]) -> tuple[str, str]:
    """Return which of an output's MIME types nbsphinx shows in HTML, and which in LaTeX."""
    in_html = (mime for mime in nbsphinx.DISPLAY_DATA_PRIORITY_HTML if mime in data)
    in_latex = (mime for mime in nbsphinx.DISPLAY_DATA_PRIORITY_LATEX if mime in data)
    return next(in_html, "text/plain"), next(in_latex, "text/plain")


def input_area(block: nodes.literal_block, prompt: str, source: str) -> nodes.Element:
    """Return nbsphinx's node for a cell's code.

    `source` is the cell's code with its empty first and last lines, which Pygments drops.
    """
    area = text_area(block, prompt, is_stderr=False)
    area["empty-lines-before"] = len(source) - len(source.lstrip("\n"))
    area["empty-lines-after"] = len(source) - len(source.rstrip("\n"))
    return area


def text_area(content: nodes.Node, prompt: str, is_stderr: bool) -> nodes.Element:
    area: nodes.Element = nbsphinx.CodeAreaNode("", content, prompt=prompt, stderr=is_stderr)
    return area


def rich_area(content: nodes.Node, prompt: str) -> nodes.Element:
    area: nodes.Element = nbsphinx.FancyOutputNode("", content, prompt=prompt)
    return area


def load_cell_styles(document: nodes.document) -> None:
    document["nbsphinx_code_css"] = True


def picture_folder(env: Any) -> Path:
    return Path(env.nbsphinx_auxdir)


def linked_in_galleries(doctree: nodes.document) -> set[str]:
    """Return the pages of each `nblinkgallery`. Unlike a toctree's, Sphinx does not track them."""
    galleries = doctree.findall(nbsphinx.DummyTocTree)
    return {docname for gallery in galleries for docname in gallery["includefiles"]}


def galleries_as_lists(doctree: nodes.document) -> None:
    """Leave only the toctree of each `nbgallery`, so that an EPUB's contents have its pages."""
    for gallery in list(doctree.findall(nbsphinx.GalleryToc)):
        if gallery.next_node(nbsphinx.DummyTocTree) is None:
            gallery.parent.replace(gallery, list(gallery.children))


def note_thumbnail(env: Any, thumbnail: Thumbnail | None) -> None:
    env.nbsphinx_thumbnails[env.docname] = dict(vars(thumbnail)) if thumbnail else {}


def note_broken_thumbnail(env: Any) -> None:
    env.nbsphinx_thumbnails[env.docname] = {"filename": None}


def note_widgets(app: Sphinx, docnames: list[str]) -> None:
    """See that these pages load the widget manager, through nbsphinx where it can."""
    if app.config.nbsphinx_widgets_path is not None or importlib.util.find_spec("ipywidgets"):
        vars(app.env)["nbsphinx_widgets"].update(docnames)
    elif docnames:
        app.add_js_file(_WIDGET_SCRIPT)


def rewrites_links(document: Any) -> bool:
    """Return True if nbsphinx makes this page's links to source files lead to their pages."""
    return will_apply(document, nbsphinx.RewriteLocalLinks)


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
        """Exchange the project's MathJax settings and nbsphinx's, which find `$x$` in outputs."""
        for name in put_aside:
            put_aside[name], app.config[name] = app.config[name], put_aside[name]

    def swap_for_notebook(_: Sphinx, docname: str, *__: object) -> None:
        if is_notebook(docname):
            swap()

    app.connect("config-inited", remember, priority=_JUST_BEFORE)
    app.connect("config-inited", swap, priority=_JUST_AFTER)
    # A notebook's page gets nbsphinx's settings, for as long as MathJax's hook runs.
    app.connect("html-page-context", swap_for_notebook, priority=_JUST_BEFORE)
    app.connect("html-page-context", swap_for_notebook, priority=_JUST_AFTER)
