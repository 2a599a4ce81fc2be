"""Check, from what its runs read, that the old side of a diff really used the old code."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import Problem
from nbpress._base.files import relative
from nbpress._commands.diff.commit import OldTree
from nbpress._page.survey import Survey
from nbpress._run.job import Job, Result
from nbpress._run.libraries import Libraries

_COMPILED_SOURCES = {
    *(".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".f", ".f90", ".go", ".h", ".hh", ".hpp"),
    *(".pxd", ".pxi", ".pyx", ".rs", ".zig"),
}
_OTHER_SOURCES = {".jl", ".r"}
_BUILT_MODULES = (".so", ".pyd", ".dylib", ".dll")
_TWO_SITES = "build the site at each commit, and compare those: `nbpress diff OLD_SITE NEW_SITE`"


class OldLibraryCheck:
    def __init__(self, tree: OldTree, root: Path, libraries: Libraries) -> None:
        """`root` is that of the old side's project."""
        self._tree, self._root, self._libraries = tree, root, libraries
        self._changed = sorted(tree.changed)
        self.has_objected = False

    def __call__(self, found: Survey) -> list[Problem]:
        for job, result in found.results:
            for cause, cure in self._objections(job, result):
                self.has_objected = True
                return [Problem(job.notebook, f"cannot be compared: {cause}", cure)]
        return []

    def _objections(self, job: Job, result: Result) -> Iterator[tuple[str, str]]:
        used = [*result.used, *result.used_outside]
        changed_names = {path.name for path in self._changed}
        suspects = (name for name in used if name.rpartition("/")[2] in changed_names)
        read = {Path(os.path.realpath(self._root / name)) for name in suspects}
        for path in sorted(read & self._tree.changed):
            cause = f"the old side read the working tree's {self._name(path)}"
            yield cause, "reach that file by an import, or by a path from the notebook"

        own = [name for name in result.installed_packages if self._sources_of(name)]
        for name in own:
            for path in self._changed:
                if any(map(path.is_relative_to, self._sources_of(name))) and path.suffix == ".py":
                    cause = f"{self._name(path)} changed, but both sides load the installed {name}"
                    yield cause, "install the library with `pip install -e`, or set PYTHONPATH"

        # A file that the run read itself was compiled on the spot, or is only data.
        unread = [path for path in self._changed if self._tree.place(path) not in read]
        built = [name for name in used if name.endswith(_BUILT_MODULES) and self._is_shared(name)]
        built += own + [name for name in result.installed_packages if self._is_built_here(name)]
        for path in unread:
            suffix = path.suffix.lower()
            if built and suffix in _COMPILED_SOURCES:
                cause = f"{self._name(path)} changed, but both sides load one build of {built[0]}"
                yield cause, _TWO_SITES
            if job.language != "python" and suffix in _COMPILED_SOURCES | _OTHER_SOURCES:
                cause = f"{self._name(path)} changed, and what a {job.language} kernel loads"
                yield f"{cause} cannot be seen", _TWO_SITES

    def _name(self, path: Path) -> str:
        return relative(path, self._tree.top)

    def _is_shared(self, name: str) -> bool:
        """Tell whether the old side got this file through a link into the working tree."""
        return Path(os.path.realpath(self._root / name)).is_relative_to(self._tree.top)

    def _is_built_here(self, package: str) -> bool:
        owners = self._libraries.owners.get(package, ())
        origins = filter(None, map(self._libraries.source_folder, owners))
        # An editable install's own hook is loaded whether or not the library is.
        return "editable" not in package and any(o.is_relative_to(self._tree.top) for o in origins)

    @functools.cache  # noqa: B019 - there is one of these for each command.
    def _sources_of(self, package: str) -> list[Path]:
        """Return the folders or modules of the repository of which an installed one is a copy.

        A name alone proves little: JAX has a `numpy` folder. Most of its files must be there too.
        """
        found = []
        for source, files in self._python_files.get(package, {}).items():
            names = [relative(file, source.parent) for file in files]
            installed = [n for n in names if any((s / n).exists() for s in self._libraries.sites)]
            if 2 * len(installed) > len(names) and not (source.parent / "__init__.py").exists():
                found.append(source)
        return found

    @functools.cached_property
    def _python_files(self) -> dict[str, dict[Path, list[Path]]]:
        """By name: each folder and module of the repository, with the Python files in it."""
        top = self._tree.top
        found: dict[str, dict[Path, list[Path]]] = {}
        for name in git.listed_files(top, "--cached", "--recurse-submodules"):
            file = Path(name)
            for holder in (file, *file.parents[:-1]) if file.suffix == ".py" else ():
                found.setdefault(holder.name, {}).setdefault(top / holder, []).append(top / file)
        return found
