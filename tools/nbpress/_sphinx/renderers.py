"""nbsphinx and MyST-NB: how each is loaded, kept from executing, and made to render a page."""

from __future__ import annotations

import abc
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from nbpress._base.errors import Problem, UsageError
from nbpress._page.page import Page
from nbpress._page.resolve import Resolver
from nbpress._project.schema import Settings
from nbpress._sphinx.compat import nbsphinx_internals
from nbpress._sphinx.reading import records
from nbpress._sphinx.reporting import say

if TYPE_CHECKING:  # A build that reads no notebook need not import it.
    from nbpress._sphinx.render.page import PageRenderer

FILETYPE = "nbpress"
# The settings that a policy replaces, with their defaults.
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


def load(app: Sphinx, settings: Settings) -> Renderer:
    renderer = {"nbsphinx": Nbsphinx, "myst-nb": MystNb}[settings.renderer](app, settings)
    renderer.load_extensions()
    if settings.copy_button:
        app.setup_extension("sphinx_copybutton")
    return renderer


class Renderer(abc.ABC):
    def __init__(self, app: Sphinx, settings: Settings) -> None:
        self._app, self._settings = app, settings

    @abc.abstractmethod
    def load_extensions(self) -> None: ...

    @abc.abstractmethod
    def page(self, document: nodes.document, notebook: Page, links: Resolver) -> PageRenderer:
        """Return the object that writes this notebook into the document."""

    @abc.abstractmethod
    def transforms(self) -> list[Any]:
        """Return the transforms that the library applies to the notebooks that it parses itself."""

    @abc.abstractmethod
    def load_widgets(self, docnames: list[str]) -> None:
        """See that these pages get the script that draws widgets."""

    @abc.abstractmethod
    def leave_markdown(self, config: Config) -> None:
        """Undo any claim on `.md` files that loading the renderer made."""

    @abc.abstractmethod
    def forget(self, app: Sphinx, env: BuildEnvironment, docname: str) -> None:
        """Delete what other pages could still show of a page that is changed or gone."""

    def output_folders(self) -> list[Path]:
        """Return where the pictures of outputs are written."""
        return [Path(self._app.doctreedir)]

    def pages_shown_on(self, doctree: nodes.document) -> set[str]:
        """Return the other pages from which this one takes an output, such as a thumbnail."""
        return nbsphinx_internals.linked_in_galleries(doctree)

    def configure(self, config: Config) -> dict[str, Any]:
        """Turn the renderer's execution off. Return its custom formats, for nbpress to read."""
        ignored = []
        for name, usual in _SUPERSEDED.items():
            if name not in config.overrides and getattr(config, name, usual) != usual:
                ignored.append(name)
        if ignored:
            cure = "remove it once `nbpress init` has made a policy of it"
            say(f"{', '.join(ignored)} in conf.py: no effect; {cure}")
        formats = dict(config.nbsphinx_custom_formats)
        config.nbsphinx_execute = "never"
        config.nbsphinx_custom_formats = {}
        if self._settings.copy_button:
            _copy_only_code(config)
        return formats


def _copy_only_code(config: Config) -> None:
    """Keep the copy button off prompts and outputs, unless conf.py has settings of its own."""
    if config.copybutton_selector == "div.highlight pre":
        config.copybutton_selector += ":not(.prompt pre, .nboutput pre, .cell_output pre)"
    # Pygments marks the prompts and outputs of a console session with "gp" and "go".
    is_default = getattr(config, "copybutton_exclude", ".linenos") == ".linenos"
    if is_default and not config.copybutton_prompt_text:
        config.copybutton_exclude = ".linenos, .gp, .gp ~ .go"


class Nbsphinx(Renderer):
    def load_extensions(self) -> None:
        if "myst_nb" in self._app.config.extensions:
            cause = '"myst_nb" is listed, but the renderer is nbsphinx'
            setting = f'renderer = "myst-nb" in {self._settings.file}'
            cure = f'remove "myst_nb" from extensions, or set {setting}'
            raise UsageError(Problem("conf.py", cause, cure))
        if self._settings.markdown_pages:
            self._app.setup_extension("myst_parser")
        self._app.setup_extension("nbsphinx")

    def page(self, document: nodes.document, notebook: Page, links: Resolver) -> PageRenderer:
        from nbpress._sphinx.render.nbsphinx_page import NbsphinxPage

        return NbsphinxPage(document, notebook, links, frozenset(self._app.extensions))

    def transforms(self) -> list[Any]:
        return nbsphinx_internals.transforms()

    def load_widgets(self, docnames: list[str]) -> None:
        nbsphinx_internals.note_widgets(self._app, docnames)

    def leave_markdown(self, config: Config) -> None:
        """Do nothing, since nbsphinx does not claim `.md` files."""

    def forget(self, app: Sphinx, env: BuildEnvironment, docname: str) -> None:
        """Do nothing, since nbsphinx drops a page's thumbnail by itself."""


class MystNb(Renderer):
    """MyST-NB is optional, so the modules that need it are imported where they are used."""

    def load_extensions(self) -> None:
        app = self._app
        if not importlib.util.find_spec("myst_nb"):
            cause = 'renderer = "myst-nb", but MyST-NB is not installed'
            cure = 'install nbpress with its "myst-nb" extra'
            raise UsageError(Problem(self._settings.file, cause, cure))
        if "myst_parser" in app.config.extensions:
            cause = '"myst_parser" cannot be loaded beside MyST-NB, which includes it'
            raise UsageError(Problem("conf.py", cause, 'remove "myst_parser" from extensions'))
        app.setup_extension("myst_nb")
        if "nbsphinx" in (*app.config.extensions, *app.extensions):
            app.setup_extension("nbsphinx")
        else:
            nbsphinx_internals.load_for_notebooks_only(app, self._is_notebook)

    def _is_notebook(self, docname: str) -> bool:
        record = records(self._app.env).get(docname)
        return bool(record and record.is_notebook)

    def configure(self, config: Config) -> dict[str, Any]:
        formats = super().configure(config) | dict(config.nb_custom_formats)
        config.nb_execution_mode, config.nb_custom_formats = "off", {}
        if getattr(config, "jupyter_execute_notebooks", "--unset--") != "--unset--":
            config.jupyter_execute_notebooks = "off"  # The old name, which would win.
        if config.nb_render_markdown_format == "commonmark":
            config.nb_render_markdown_format = "myst"  # CommonMark has no tables.
        # MyST-NB would print an SVG's repr, even where an extension can convert the picture.
        svg = ("latex", "image/svg+xml", 35)
        config.nb_mime_priority_overrides = [svg, *config.nb_mime_priority_overrides]
        config.nbsphinx_requirejs_path = config.nbsphinx_requirejs_path or ""
        return formats

    def page(self, document: nodes.document, notebook: Page, links: Resolver) -> PageRenderer:
        from nbpress._sphinx.render.myst_nb_page import MystNbPage

        return MystNbPage(document, notebook, links, frozenset(self._app.extensions))

    def transforms(self) -> list[Any]:
        from nbpress._sphinx.compat.myst_nb_internals import transforms

        return transforms()

    def output_folders(self) -> list[Path]:
        from nbpress._sphinx.compat.myst_nb_internals import output_folder

        return [*super().output_folders(), output_folder(self._app.env)]

    def pages_shown_on(self, doctree: nodes.document) -> set[str]:
        from nbpress._sphinx.compat.myst_nb_internals import pasted_from

        return super().pages_shown_on(doctree) | pasted_from(doctree)

    def forget(self, app: Sphinx, env: BuildEnvironment, docname: str) -> None:
        from nbpress._sphinx.compat.myst_nb_internals import forget_glued_values

        forget_glued_values(env, docname)

    def load_widgets(self, docnames: list[str]) -> None:
        """Do nothing, since MyST-NB adds the script while it renders a page."""

    def leave_markdown(self, config: Config) -> None:
        config.source_suffix.pop(".md", None)
