"""The settings under which a site that gains nbpress looks as it did."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from nbpress._commands.init.settings_file import Setting
from nbpress._notebook.model import Notebook
from nbpress._project.project import Project
from nbpress._project.schema import Renderer
from nbpress._project.sphinx_conf import Conf

_LAUNCH_ADDRESS = re.compile(
    r"colab\.research\.google\.com/(github|assets)|mybinder\.org/(v2|badge)"
    r"|kaggle\.com/(kernels/welcome|static)|colab_url|binderhub_url"
)


def look_of_other_pages(conf: Conf, renderer: Renderer) -> Iterator[Setting]:
    listed = conf.extensions
    if "myst_parser" not in listed and renderer != "myst-nb":
        yield Setting("markdown_pages", False, "MyST did not read .md files before.")
    has_button = "sphinx_copybutton" in listed
    reason = "conf.py loads its own." if has_button else "It would be added to every page."
    yield Setting("copy_button", False, reason)


def has_launch_buttons(project: Project, conf: Conf, notebooks: Iterable[Notebook]) -> bool:
    return any(map(_LAUNCH_ADDRESS.search, _texts(project, conf, notebooks)))


def _texts(project: Project, conf: Conf, notebooks: Iterable[Notebook]) -> Iterator[str]:
    """Yield whatever may put a launch button on a notebook's page."""
    for name in ("nbsphinx_prolog", "nbsphinx_epilog", "html_theme_options"):
        yield from conf.strings_in(name)
    for notebook in notebooks:
        yield from (cell.source for cell in notebook.cells if cell.kind != "code")
    for path in project.files:
        if path.suffix == ".html" and "_templates" in path.parts:
            yield path.read_text("utf-8", "replace")
