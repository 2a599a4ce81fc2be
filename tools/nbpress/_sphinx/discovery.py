"""Tell Sphinx which files are notebooks, and which documents lie in mounted folders."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

from nbpress._base.errors import UsageError
from nbpress._project import disagreements
from nbpress._project.project import CONF_DEFAULTS, Project
from nbpress._project.schema import Settings
from nbpress._sphinx import renderers, serving
from nbpress._sphinx.compat import sphinx_internals
from nbpress._sphinx.reporting import reported, say


class Discovery:
    project: Project
    filetypes: dict[str, str]
    """The parser of each suffix, before nbpress claimed any."""

    def __init__(self, settings: Settings, renderer: renderers.Renderer) -> None:
        self._settings, self._renderer = settings, renderer
        self._custom_formats: dict[str, Any] = {}
        self._wants_markdown = settings.markdown_pages

    def take_over(self, app: Sphinx, config: Config) -> None:
        """Turn the renderer's own execution off, and take over its custom formats."""
        self._custom_formats = self._renderer.configure(config)
        self._wants_markdown |= ".md" in config.source_suffix or "myst_nb" in config.extensions

    def claim_suffixes(self, app: Sphinx, config: Config) -> None:
        """Register our parser for the suffix of every notebook.

        This is done early, because Sphinx reads everything again when a setting changes later.
        """
        if not self._wants_markdown:
            self._renderer.leave_markdown(config)
        self.filetypes = {k: v for k, v in config.source_suffix.items() if k != ".ipynb"}
        self._adopt(app, self._new_project(app))
        sphinx_internals.silence_first_discovery()

    def mount(self, app: Sphinx) -> None:
        """Give Sphinx its documents: each notebook once, and the pages of the mounted folders."""
        # Other extensions may have generated notebooks in the meantime.
        if self.project.list_files() != self.project.files:
            self._adopt(app, self._new_project(app))
        project = self.project
        documents = sphinx_internals.MountingProject(app, self.filetypes)
        documents.hidden = {path for source in project.all_sources for path in source.files}
        documents.skipped = serving.own_folders(app)
        for path in project.files:
            if path not in documents.hidden and self._is_mounted_page(path):
                documents.add(str(project.site_path(path)).removesuffix(path.suffix), path)
        with reported():
            for source in project.sources:
                documents.add(source.docname, source.path)
            for path, source in project.source_by_path.items():
                documents.docname_of[path] = source.docname
            sphinx_internals.mount(app, documents)
            self._compare_with_commands()

    def _is_mounted_page(self, path: Path) -> bool:
        return (
            path.suffix in self.filetypes
            and any(path.is_relative_to(folder) for folder in self.project.mounts.values())
            and not self.project.is_hidden_from_sphinx(path)
        )

    def _compare_with_commands(self) -> None:
        """Say where the commands, which do not read conf.py, see another project than this one."""
        if self._settings.checkout or self._settings.is_borrowed:
            return  # The commands never see this copy.
        errors, notices = disagreements.report(self.project)
        if errors:
            raise UsageError(*errors)
        for notice in notices:
            say(str(notice))

    def _new_project(self, app: Sphinx) -> Project:
        conf = {name: getattr(app.config, name, usual) for name, usual in CONF_DEFAULTS.items()}
        conf["source_suffix"] = self.filetypes
        conf["custom_formats"] = self._custom_formats
        site = Path(app.outdir)
        generated = [site, Path(app.doctreedir), site.parent / "jupyter_execute"]
        return Project(self._settings, Path(app.srcdir), conf, generated)

    def _adopt(self, app: Sphinx, project: Project) -> None:
        """Use this project from now on, and claim the suffixes of its notebooks."""
        self.project = project
        with reported():
            shown = (source for source in project.all_sources if not project.is_excluded(source))
            suffixes = {".ipynb", *(source.path.suffix for source in shown)}
        app.config.source_suffix.update(dict.fromkeys(sorted(suffixes), renderers.FILETYPE))
