"""Make Sphinx find documents outside its source folder, and each notebook only once."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import sphinx.project
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.project import Project

from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import absolute, relative
from nbpress._sphinx.reporting import reported


class MountingProject(Project):
    documents: dict[str, Path]
    aliases: dict[Path, str]
    taken: set[Path]
    ordinary_suffixes: tuple[str, ...]

    def discover(
        self, exclude_paths: Iterable[str] = (), include_paths: Iterable[str] = ("**",)
    ) -> set[str]:
        plain = _OrdinaryPages(self.srcdir, self.ordinary_suffixes)
        plain.taken = self.taken
        plain.discover(exclude_paths, include_paths)
        paths = dict(plain._docname_to_path)
        for docname, path in self.documents.items():
            inside = Path(relative(path, Path(self.srcdir)))
            with reported():
                if paths.setdefault(docname, inside) != inside:
                    cause = f'it and {paths[docname]} would both be the page "{docname}"'
                    raise UsageError(Problem(inside.as_posix(), cause, "rename or exclude one"))
        # In place, since the environment holds this very set.
        self.docnames.clear()
        self.docnames.update(paths)
        self._docname_to_path = paths
        self._path_to_docname = {path: docname for docname, path in paths.items()}
        return self.docnames

    def path2doc(self, filename: str | os.PathLike[str]) -> str | None:
        path = absolute(self.srcdir / filename)
        known = self.aliases.get(path) or self._path_to_docname.get(
            Path(relative(path, Path(self.srcdir)))
        )
        if known or not path.name.endswith(self.ordinary_suffixes) or path in self.taken:
            return known
        return super().path2doc(filename)


class _OrdinaryPages(Project):
    taken: set[Path]

    def path2doc(self, filename: str | os.PathLike[str]) -> str | None:
        return (
            None if absolute(self.srcdir / filename) in self.taken else super().path2doc(filename)
        )


def silence_first_discovery() -> None:
    """Sphinx looks for documents once before `install` can run, and sees each pair twice."""
    sphinx.project.logger.logger.addFilter(_reject)


def _reject(_record: logging.LogRecord) -> bool:
    return False


def install(
    app: Sphinx,
    documents: dict[str, Path],
    aliases: dict[Path, str],
    taken: set[Path],
    ordinary_suffixes: tuple[str, ...],
) -> None:
    """`aliases` maps either file of a pair to its page; `taken` are all files of notebooks."""
    sphinx.project.logger.logger.removeFilter(_reject)
    project = MountingProject(app.srcdir, app.config.source_suffix)
    project.restore(app.project)
    project.documents, project.aliases, project.taken = documents, aliases, taken
    project.ordinary_suffixes = ordinary_suffixes
    app.project = app.env.project = project
    # Extensions such as autosummary ask for the documents before reading starts.
    app.env.find_files(app.config, app.builder)


def is_mounted(env: BuildEnvironment, docname: str) -> bool:
    return not Path(env.doc2path(docname, base=False)).as_posix().startswith(f"{docname}.")
