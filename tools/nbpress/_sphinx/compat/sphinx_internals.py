"""Sphinx's tables of documents, parsers, labels and lexers."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sphinx.project
from docutils import nodes
from docutils.transforms.universal import SmartQuotes
from sphinx import highlighting
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.project import Project

from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import absolute, relative
from nbpress._sphinx.reporting import reported


class MountingProject(Project):
    """Makes Sphinx find documents outside its source folder, and each notebook only once.

    It overrides only public methods, since the tables behind them differ between versions.
    """

    def __init__(self, app: Sphinx, ordinary_suffixes: dict[str, str]) -> None:
        super().__init__(app.srcdir, ordinary_suffixes)
        self.files: dict[str, Path] = {}
        """Each notebook and each mounted page, by docname."""
        self.docname_of: dict[Path, str] = {}
        """The reverse, in which either file of a pair leads to its page."""
        self.hidden: set[Path] = set()
        """The files of all notebooks, which Sphinx must not take for ordinary pages."""
        self.skipped: list[str] = []
        """Folders in which Sphinx need not look, from the source folder."""
        self._is_discovering = False

    def add(self, docname: str, file: Path) -> None:
        self.files[docname] = file
        self.docname_of[file] = docname

    def discover(
        self, exclude_paths: Iterable[str] = (), include_paths: Iterable[str] = ("**",)
    ) -> set[str]:
        self._is_discovering = True
        try:
            super().discover([*exclude_paths, *self.skipped], include_paths)
        finally:
            self._is_discovering = False
        with reported():
            for docname in sorted(self.docnames & self.files.keys()):
                ours = relative(self.files[docname], Path(self.srcdir))
                theirs = Path(super().doc2path(docname, False)).as_posix()
                if theirs != ours:
                    cause = f'it and {theirs} would both be the page "{docname}"'
                    raise UsageError(Problem(ours, cause, "rename or exclude one"))
        self.docnames.update(self.files)
        return self.docnames

    def path2doc(self, filename: str | os.PathLike[str]) -> str | None:
        path = absolute(Path(self.srcdir, filename))
        if not self._is_discovering and path in self.docname_of:
            return self.docname_of[path]
        if path.suffix == ".ipynb" and not path.exists():
            # So a page that pastes from a missing notebook is written again when that appears.
            return relative(path.with_suffix(""), Path(self.srcdir))
        return None if path in self.hidden else super().path2doc(os.fspath(filename))

    def doc2path(self, docname: str, absolute: bool = True) -> Any:
        usual = super().doc2path(docname, absolute)
        if docname not in self.files:
            return usual
        inside = relative(self.files[docname], Path(self.srcdir))
        # A string up to Sphinx 7, and a path from 8 on.
        return type(usual)(Path(self.srcdir, inside) if absolute else inside)


def silence_first_discovery() -> None:
    """Hide Sphinx's warnings about documents, until `mount` runs.

    Sphinx looks for documents once before `mount` can run, and sees each pair twice.
    """
    sphinx.project.logger.logger.addFilter(_reject)


def _reject(_record: logging.LogRecord) -> bool:
    return False


def mount(app: Sphinx, project: MountingProject) -> None:
    sphinx.project.logger.logger.removeFilter(_reject)
    project.restore(app.project)
    app.project = app.env.project = project
    # Extensions such as autosummary ask for the documents before reading starts.
    app.env.find_files(app.config, app.builder)


def is_mounted(env: BuildEnvironment, docname: str) -> bool:
    """Return True if the page's file does not lie where its docname says."""
    return not Path(env.doc2path(docname, base=False)).as_posix().startswith(f"{docname}.")


def parse_as(filetype: str, text: str, document: nodes.document) -> None:
    """Parse a page with the parser that it would have had without nbpress."""
    env = document.settings.env
    registry = getattr(env, "_registry", None) or env.app.registry
    parser = registry.get_source_parser(filetype)()
    vars(parser).update(config=env.config, env=env, _config=env.config, _env=env)
    # Sphinx has a SmartQuotes of its own.
    transforms = [kind for kind in parser.get_transforms() if kind is not SmartQuotes]
    document.transformer.add_transforms(transforms)
    parser.parse(text, document)


def find_label(env: BuildEnvironment, name: str) -> tuple[str, str, str] | None:
    """Return a label's docname, its anchor, and its title or else its name."""
    tables = env.domaindata["std"]
    if name not in tables["anonlabels"]:
        return None
    docname, anchor = tables["anonlabels"][name]
    title = tables["labels"][name][2] if name in tables["labels"] else name
    return docname, anchor, title


def add_label(env: BuildEnvironment, name: str, anchor: str, title: str) -> None:
    """Define a label for `:ref:` on the page that is being read."""
    tables = env.domaindata["std"]
    tables["labels"][name] = env.docname, anchor, title
    tables["anonlabels"][name] = env.docname, anchor


def knows_language(name: str) -> bool:
    """Return True if Sphinx or an extension has a lexer of this name. Pygments is not asked."""
    return name in ("default", "guess", *highlighting.lexers, *highlighting.lexer_classes)
