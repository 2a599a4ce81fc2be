"""Tell, from what its runs loaded, whether the old side got new code or something made from it."""

from __future__ import annotations

import difflib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import Fault, Problem
from nbpress._base.files import absolute, relative
from nbpress._commands.diff.commit import OldTree
from nbpress._page.survey import Survey
from nbpress._run.cache.versions import is_version_module
from nbpress._run.job import Job, Result
from nbpress._run.libraries import Libraries

_COMPILED_SOURCES = {
    *(".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".f", ".f90", ".go", ".h", ".hh", ".hpp"),
    *(".pxd", ".pxi", ".pyx", ".rs", ".zig", "CMakeLists.txt", "Cargo.toml", "meson.build"),
}
_OTHER_SOURCES = {".jl", ".r"}
_BUILT_MODULES = (".so", ".pyd", ".dylib", ".dll", ".exe")
# No module is generated from these.
_PROSE = {".ipynb", ".md", ".rst", ".png", ".jpg", ".svg", ".css"}
_NO_SOURCE_FOLDERS = {"benchmarks", "doc", "docs", "examples", "test", "tests"}
_ALIKE = 0.6
"""From this similarity on, one file is taken for a version of another."""
_INSTALL = "install the library with `pip install -e`, or set PYTHONPATH"
_TWO_SITES = "build the site at each commit, and compare those: `nbpress diff OLD_SITE NEW_SITE`"


class OldLibraryCheck:
    def __init__(self, tree: OldTree, root: Path, libraries: Libraries) -> None:
        """Make the check for the old side, whose project lies at `root`."""
        self._tree, self._root, self._libraries = tree, root, libraries
        self._changed = sorted(tree.changed)
        self.has_objected = False

    def __call__(self, found: Survey) -> list[Problem]:
        """Return the first reason why a notebook's old side cannot be trusted, or no problem."""
        for job, result in found.results:
            for fault in self._objections(job, result):
                self.has_objected = True
                return [Problem(job.notebook, f"cannot be compared: {fault.cause}", fault.cure)]
        return []

    def _objections(self, job: Job, result: Result) -> Iterator[Fault]:
        """Yield each way in which this run of the old side may have used new code."""
        if not self._changed:
            return
        names = [*result.used, *result.used_outside]
        read = {self._resolved(name) for name in names}
        shared = sorted(path for path in read if not path.is_relative_to(self._tree.checkout.base))
        for path in shared:
            if path in self._tree.changed:
                cause = f"the old side read the working tree's {self._name(path)}"
                yield Fault(cause, "reach that file by an import, or by a path from the notebook")
            # An earlier notebook of the old side may have made it again.
            if path in self._tree.computed_elsewhere and not job.policy.after:
                cause = f"the old side read {path}, which the new side made from changed code"
                yield Fault(cause, "keep such results in a folder of the project that git ignores")
        yield from self._copies_of_the_library(result, read, shared)

        # A file that the run read itself was compiled on the spot, or is only data.
        unread = [path for path in self._changed if self._tree.place(path) not in read]
        ignored = [path for path in shared if path.is_relative_to(self._tree.top)]
        yield from self._shared_builds(job, result, unread, ignored)
        yield from self._generated_files(unread, ignored)
        modules = [path for path in self._changed if path.suffix == ".py"]
        if modules and result.has_unwatched_python:
            cause = (
                f"{self._name(modules[0])} changed, and the notebook starts a process with "
                "another PYTHONPATH, which may import the working tree's"
            )
            yield Fault(cause, f"pass the environment on, or {_TWO_SITES}")

    def _resolved(self, name: str) -> Path:
        """Return the file behind a name. Beyond the repository, both sides have the same one."""
        path, checkout = absolute(self._root / name), self._tree.checkout
        if path.is_relative_to(checkout.base) and not path.is_relative_to(checkout.folder):
            path = Path(self._tree.top.anchor, path.relative_to(checkout.base))
        return path.resolve()

    def _name(self, path: Path) -> str:
        return relative(path, self._tree.top)

    def _copies_of_the_library(
        self, result: Result, read: set[Path], shared: list[Path]
    ) -> Iterator[Fault]:
        """Object to each package that is no part of the checkout, but a copy of a changed one."""
        sites = self._libraries.sites
        installed = [site / name for name in result.installed_packages for site in sites]
        elsewhere = [_top_package(path) for path in shared if path.suffix == ".py"]
        for package in dict.fromkeys([*installed, *elsewhere]):
            found = self._original_of(package)
            if not found:
                continue
            original, changed = found
            if any(path.is_relative_to(self._tree.place(original)) for path in read):
                continue  # It loaded its own too, as with a vendored library.
            clone = next((up for up in package.parents if (up / ".git").exists()), None)
            if package in installed or not clone or clone == self._tree.top:
                cause = f"{self._name(changed)} changed, but both sides load the installed"
                yield Fault(f"{cause} {package.name}", _INSTALL)
            else:
                cause = f"both sides load {self._name(changed)} from the checkout at {clone}"
                yield Fault(cause, "install this checkout with `pip install -e`, or set PYTHONPATH")

    @functools.cache  # noqa: B019 - there is one of these for each command.
    def _original_of(self, package: Path) -> tuple[Path, Path] | None:
        """Return the repository's original of a package, and a changed file in that original."""
        if not package.exists():
            return None
        for candidate, changed in self._changed_holders.items():
            is_importable = not (candidate.parent / "__init__.py").exists()
            if is_importable and candidate != package and self._is_copy(package, candidate):
                return candidate, changed
        return None

    def _is_copy(self, package: Path, original: Path) -> bool:
        """Return True if an installed package or module is a copy of `original`.

        A name proves little: JAX has a `numpy` folder, and `src` may be installed as `mylib`.
        """
        if package.is_file():
            return package.name == original.name and self._is_version_of(package, original)
        if package.name != original.name and not (original / "__init__.py").exists():
            return False
        modules = [m for m in self._modules_in(original) if "tests" not in m.parts]
        present = [module for module in modules if (package / module).exists()]
        if 2 * len(present) <= len(modules):
            return False
        if package.name == original.name:
            return True
        return any(self._is_version_of(package / module, original / module) for module in present)

    def _is_version_of(self, file: Path, original: Path) -> bool:
        """Return True if the file is much like the new or the old version of `original`."""
        words = _words(file)
        if not words:
            return False
        for version in (original, self._tree.place(original)):
            if difflib.SequenceMatcher(None, words, _words(version)).ratio() > _ALIKE:
                return True
        return False

    @functools.cached_property
    def _changed_holders(self) -> dict[Path, Path]:
        """Each changed file and each folder above it, with one changed file that it holds."""
        holders = {}
        for path in reversed(self._changed):
            for holder in (path, *path.parents):
                if holder.is_relative_to(self._tree.top):
                    holders[holder] = path
        return holders

    @functools.cache  # noqa: B019
    def _modules_in(self, folder: Path) -> list[Path]:
        names = git.listed_files(folder, "--cached", "--recurse-submodules")
        return [Path(name) for name in names if name.endswith(".py")]

    def _shared_builds(
        self, job: Job, result: Result, unread: list[Path], ignored: list[Path]
    ) -> Iterator[Fault]:
        """Object to a program or compiled module that was built once, if its source has changed."""
        programs = [path for path in ignored if _is_program(path)]
        compiled = {absolute(re.sub(r"\.[^/\\]*$", "", str(path))) for path in programs}
        built = [self._name(path) for path in programs]
        built += [name for name in result.installed_packages if self._is_built_here(name)]
        for path in unread:
            kinds = {path.name, *(suffix.lower() for suffix in path.suffixes)}
            # Cython and mypyc also compile plain Python.
            if built and (kinds & _COMPILED_SOURCES or path.with_suffix("") in compiled):
                cause = f"{self._name(path)} changed, but both sides load one build of {built[0]}"
                yield Fault(cause, _TWO_SITES)
            if job.language != "python" and kinds & (_COMPILED_SOURCES | _OTHER_SOURCES):
                cause = f"{self._name(path)} changed, and what a {job.language} kernel loads"
                yield Fault(f"{cause} cannot be seen", _TWO_SITES)

    def _is_built_here(self, package: str) -> bool:
        """Return True for an installed package that is built from this repository."""
        if "editable" in package:  # An install's own hook is loaded whether or not the library is.
            return False
        owners = self._libraries.owners.get(package, ())
        origins = filter(None, map(self._libraries.origins.get, owners))
        is_from_here = any(origin.is_relative_to(self._tree.top) for origin in origins)
        return is_from_here or (self._tree.top / package / "__init__.py").exists()

    def _generated_files(self, unread: list[Path], ignored: list[Path]) -> Iterator[Fault]:
        """Object to a file that git ignores, if a changed one may be what it is generated from."""
        for generated in ignored:
            is_module = generated.suffix == ".py" and not is_version_module(generated)
            for path in unread:
                is_namesake = _stem(generated) == _stem(path) and path.suffix not in _PROSE
                if path.suffix == ".py" and (_is_in_package(path) or not is_module):
                    # A module that the run never imported generates only what it names.
                    is_source = (is_module or is_namesake) and _names(path, generated)
                else:
                    is_source = is_namesake or (is_module and self._may_be_a_source(path))
                if is_source:
                    cause = (
                        f"both sides load one {self._name(generated)}, which git ignores, "
                        f"and it may be made from {self._name(path)}, which changed"
                    )
                    yield Fault(cause, f"commit the generated file, or {_TWO_SITES}")

    def _may_be_a_source(self, path: Path) -> bool:
        """Return True if a module could be generated from this file, as from a template."""
        parts = path.relative_to(self._tree.top).parts
        is_aside = parts[0].startswith(".") or parts[0] in _NO_SOURCE_FOLDERS
        return not (is_aside or path.suffix in _PROSE or path.name == "nbpress.toml")


def _is_in_package(module: Path) -> bool:
    return module.with_name("__init__.py").exists()


def _names(module: Path, file: Path) -> bool:
    """Return True if one of the module's strings ends in the file's name, or is its stem."""
    try:
        text = module.read_text("utf-8", "replace")
    except OSError:
        return False
    name, stem = re.escape(file.name), re.escape(file.stem)
    pattern = rf"{name}['\"]|['\"]{stem}['\"]" if file.suffix == ".py" else rf"{name}['\"]"
    return bool(re.search(pattern, text))


def _top_package(module: Path) -> Path:
    """Return the outermost package that holds a module, or the module if none does."""
    while _is_in_package(module) and module.parent.name:
        module = module.parent
    return module


def _stem(path: Path) -> str:
    """Return "table" for "table.py.in", and for "_table.py"."""
    return path.name.partition(".")[0].strip("_") or path.name


def _is_program(path: Path) -> bool:
    return path.name.endswith(_BUILT_MODULES) or (os.name == "posix" and os.access(path, os.X_OK))


def _words(file: Path) -> list[str]:
    try:
        return re.findall(r"\w+|\S", file.read_text("utf-8", "replace"))[:2000]
    except OSError:
        return []
