"""Load nbsphinx or MyST-NB, stop them from executing, and pick the parser for each file."""

from __future__ import annotations

import importlib.util
import shutil
from typing import Any

from docutils import nodes
from docutils.parsers import rst
from sphinx.application import Sphinx
from sphinx.config import Config

from nbpress._base.errors import Problem, UsageError
from nbpress._settings import Located
from nbpress._settings.schema import Settings
from nbpress._sphinx.compat import parsers
from nbpress._sphinx.reading import get_reading
from nbpress._sphinx.reporting import say

FILETYPE = "nbpress"
_SUPERSEDED = {
    "nbsphinx_execute": "auto",
    "nbsphinx_allow_errors": False,
    "nbsphinx_timeout": None,
    "nbsphinx_execute_arguments": [],
    "nb_execution_mode": "auto",
    "nb_execution_excludepatterns": (),
    "nb_execution_allow_errors": False,
    "nb_execution_timeout": 30,
}


def load(app: Sphinx, located: Located) -> None:
    listed, is_myst = app.config.extensions, located.settings.renderer == "myst-nb"
    if is_myst and not importlib.util.find_spec("myst_nb"):
        cause = 'renderer = "myst-nb", but MyST-NB is not installed'
        raise UsageError(Problem(located.file, cause, 'install nbpress with its "myst-nb" extra'))
    if is_myst and "myst_parser" in listed:
        cause = '"myst_parser" cannot be loaded beside MyST-NB, which includes it'
        raise UsageError(Problem("conf.py", cause, 'remove "myst_parser" from extensions'))
    if not is_myst and "myst_nb" in listed:
        cause = '"myst_nb" is listed, but the renderer is nbsphinx'
        cure = f'remove "myst_nb" from extensions, or set renderer = "myst-nb" in {located.file}'
        raise UsageError(Problem("conf.py", cause, cure))
    if is_myst or located.settings.markdown_pages:
        app.setup_extension("myst_nb" if is_myst else "myst_parser")
    app.setup_extension("nbsphinx")  # Under MyST-NB too, for its galleries and prologs.
    if located.settings.copy_button:
        app.setup_extension("sphinx_copybutton")


def configure(config: Config, settings: Settings) -> dict[str, Any]:
    """Return the project's custom formats, which nbpress reads in the renderers' stead."""
    is_myst = settings.renderer == "myst-nb"
    in_conf = {name: usual for name, usual in _SUPERSEDED.items() if name not in config.overrides}
    if ignored := [
        name for name, usual in in_conf.items() if getattr(config, name, usual) != usual
    ]:
        say(f"{', '.join(ignored)} in conf.py: no effect; `nbpress init` turns it into a policy")
    formats = dict(config.nbsphinx_custom_formats)
    config.nbsphinx_execute, config.nbsphinx_custom_formats = "never", {}
    if is_myst:
        formats |= config.nb_custom_formats
        config.nb_execution_mode, config.nb_custom_formats = "off", {}
        if getattr(config, "jupyter_execute_notebooks", "--unset--") != "--unset--":
            config.jupyter_execute_notebooks = "off"  # The old name, which would win.
        if config.nb_render_markdown_format == "commonmark":
            config.nb_render_markdown_format = "myst"  # CommonMark has no tables.
        config.nbsphinx_requirejs_path = config.nbsphinx_requirejs_path or ""
    # A prompt is no code, and an output is not meant to be pasted.
    if settings.copy_button and config.copybutton_selector == "div.highlight pre":
        config.copybutton_selector += ":not(.prompt pre, .nboutput pre, .cell_output pre)"
    return formats


def require_pandoc() -> None:
    if not shutil.which("pandoc"):
        cure = 'install it from pandoc.org or your package manager, or set renderer = "myst-nb"'
        raise UsageError(Problem("", "nbsphinx needs pandoc, and there is none on PATH", cure))


class Parser(rst.Parser):
    """Sphinx picks a parser by suffix, but one `.md` file is a notebook and the next is not."""

    supported = (FILETYPE,)

    def get_transforms(self) -> list[Any]:
        return []

    def parse(self, inputstring: str, document: nodes.document) -> None:
        if reading := get_reading(document.settings.env):
            parsers.parse(inputstring, document, reading)
