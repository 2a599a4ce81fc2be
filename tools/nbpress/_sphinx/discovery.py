"""Tell Sphinx which files are notebooks, and which documents lie in mounted folders."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

from nbpress._project import Project
from nbpress._settings import Located
from nbpress._sphinx import renderers
from nbpress._sphinx.compat import mounts
from nbpress._sphinx.reporting import reported


class Discovery:
    project: Project
    filetypes: dict[str, str]
    """The parser of each suffix, before nbpress claimed any."""

    def __init__(self, located: Located) -> None:
        self._located = located
        self._custom_formats: dict[str, Any] = {}

    def take_over(self, app: Sphinx, config: Config) -> None:
        is_myst = self._located.settings.renderer == "myst-nb"
        self._custom_formats = renderers.configure(config, is_myst)

    def claim_suffixes(self, app: Sphinx, config: Config) -> None:
        """Done this early because Sphinx reads everything again when a setting changes later."""
        self.filetypes = {k: v for k, v in config.source_suffix.items() if k != ".ipynb"}
        self._adopt(app, self._new_project(app))
        mounts.silence_first_discovery()

    def mount(self, app: Sphinx) -> None:
        # Other extensions may have generated notebooks in the meantime.
        if (latest := self._new_project(app)).files != self.project.files:
            self._adopt(app, latest)
        project = self.project
        taken = {path for source in project.all_sources for path in source.pair.paths}
        documents = {
            str(project.site_path(path)).removesuffix(path.suffix): path
            for path in project.files
            if path.suffix in self.filetypes
            and path not in taken
            and any(path.is_relative_to(folder) for folder in project.mounts.values())
            and not project.is_hidden_from_sphinx(path)
        }
        with reported():
            documents |= {source.docname: source.path for source in project.sources}
            aliases = {path: source.docname for path, source in project.source_by_path.items()}
            mounts.install(app, documents, aliases, taken, tuple(self.filetypes))

    def _new_project(self, app: Sphinx) -> Project:
        conf = {
            "exclude_patterns": app.config.exclude_patterns,
            "include_patterns": app.config.include_patterns,
            "source_suffix": app.config.source_suffix,
            "nbsphinx_custom_formats": self._custom_formats,
        }
        site = Path(app.outdir)
        generated = [site, Path(app.doctreedir), site.parent / "jupyter_execute"]
        return Project(self._located, Path(app.srcdir), conf, generated)

    def _adopt(self, app: Sphinx, project: Project) -> None:
        self.project = project
        with reported():
            suffixes = {".ipynb", *(source.path.suffix for source in project.all_sources)}
        app.config.source_suffix.update(dict.fromkeys(sorted(suffixes), renderers.FILETYPE))
