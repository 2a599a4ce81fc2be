"""The old side of `nbpress diff REF`: the merge base, checked out in a scratch folder.

Each of its runs gets a copy of the checkout, imports the project's modules from there, and hands
what it writes back to the checkout. Git is given an index of its own, so nothing in the repository
changes. What the runs read is checked afterwards, to see that they used the old code.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbpress._agent.ledger import listing
from nbpress._agent.places import make_link
from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import absolute, file_digest, relative
from nbpress._commands.diff.sides import RunnableProject
from nbpress._page.survey import Survey
from nbpress._project import settings
from nbpress._project.project import Project, Source
from nbpress._run.checkout import Checkout, share, unfold_links_to
from nbpress._run.job import Job, Result
from nbpress._run.libraries import Libraries

_SUBMODULE_MODE = "160000"
# Each of these would make git write to the real repository, or leave files out.
_PLAIN_CHECKOUT = [
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
]
_COMPILED_SOURCES = {
    *(".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".f", ".f90", ".go", ".h", ".hh", ".hpp"),
    *(".pxd", ".pxi", ".pyx", ".rs", ".zig", "CMakeLists.txt", "Cargo.toml", "meson.build"),
}
_OTHER_SOURCES = {".jl", ".r"}
_BUILT_MODULES = (".so", ".pyd", ".dylib", ".dll", ".exe")
_TWO_SITES = "build the site at each commit, and compare those: `nbpress diff OLD_SITE NEW_SITE`"


def find_commit(ref: str, folder: Path) -> str | None:
    """A clone made for CI often has `origin/main` and no `main`."""
    for name in (ref, f"origin/{ref}"):
        question = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        if commit := git.ask(folder, *question):
            return commit
    return None


def merge_base(ref: str, commit: str, top: Path) -> str:
    if base := git.ask(top, "merge-base", commit, "HEAD"):
        return base
    if git.ask(top, "rev-parse", "--is-shallow-repository") == "true":
        cause = "this clone is too shallow to hold its merge base with HEAD"
        cure = "run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`"
    else:
        cause, cure = "it shares no history with HEAD", "name the branch that yours started from"
    raise UsageError(Problem(ref, cause, cure))


class OldTree:
    def __init__(self, top: Path, commit: str, scratch: Path) -> None:
        self.top, self.commit = top, commit
        self.checkout = Checkout(str(scratch), str(top))
        self.changed: set[Path] = set()
        """The real path of each file in which the working tree differs from the commit."""
        try:
            self._check_out(top, commit)
        except OSError as error:  # Exit status 1 would say that outputs differ.
            cause = f"cannot be checked out ({error.strerror})"
            cure = "make room in the temporary folder, or set TMPDIR"
            raise UsageError(Problem(commit[:7], cause, cure)) from None
        for folder in top.parents:  # So that "../data" leads where it always does.
            for name in listing(str(folder)) or []:
                if not top.is_relative_to(folder / name):
                    make_link(str(folder / name), str(self.place(folder / name)))

    def place(self, real: Path) -> Path:
        return Path(self.checkout.base, *real.parts[1:])

    def project(self, current: Project) -> Project:
        """Return the commit's project, which shares the cache of the `current` one."""
        root = self.place(current.root)
        root.mkdir(parents=True, exist_ok=True)
        try:
            located = settings.load(root)
        except UsageError as error:
            raise UsageError(*map(self.dated, error.problems)) from None
        if located.root != root or not (root / located.file).is_file():
            mount = {
                site: at for site, at in current.settings.mount.items() if (root / at).is_dir()
            }
            borrowed = dataclasses.replace(current.settings, mount=mount)
            located = settings.Located(root, borrowed, current.settings_file, is_borrowed=True)
        old = Project(dataclasses.replace(located, checkout=current.checkout))
        # An original's page is named after its copy, which only the working tree may have.
        pages = {source.name: source.docname for source in current.all_sources if source.copies}
        pages |= _moved(old.all_sources, current.all_sources)
        old.all_sources = [
            dataclasses.replace(source, docname=pages.get(source.name, source.docname))
            for source in old.all_sources
        ]
        return old

    def dated(self, problem: Problem) -> Problem:
        return dataclasses.replace(problem, file=f"{problem.file} at {self.commit[:7]}")

    def _check_out(self, repository: Path, commit: str) -> None:
        folder = self.place(repository)
        folder.mkdir(parents=True, exist_ok=True)
        # A repository of its own, on the real one's objects, for libraries that ask for their
        # version. The real one fills it, since it has the filters, such as Git LFS.
        objects = repository / str(git.ask(repository, "rev-parse", "--git-path", "objects"))
        git.ask(folder, "init", *(["--object-format=sha256"] if len(commit) == 64 else []))
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        (folder / ".git/HEAD").write_text(f"{commit}\n", encoding="ascii")
        tags = git.ask_bytes(repository, "show-ref", "--tags") or b""
        (folder / ".git/packed-refs").write_bytes(tags)
        if (shallow := objects.with_name("shallow")).is_file():
            shutil.copy(shallow, folder / ".git")
        command = f"--work-tree={folder}", "read-tree", "--reset", "-u", "--no-recurse-submodules"
        index = folder / ".git/index"
        if git.ask_bytes(repository, *_PLAIN_CHECKOUT, *command, commit, index=index) is None:
            cause = f"git cannot check out {commit[:7]}"
            cure = "run `git fetch` there, and see that the temporary folder has room"
            raise UsageError(Problem(relative(repository, Path.cwd()), cause, cure))
        for entry in git.listed_files(folder, "--stage"):
            facts, _, name = entry.partition("\t")
            mode, pinned, _ = facts.split()
            if mode == _SUBMODULE_MODE and (repository / name / ".git").exists():
                self._check_out(repository / name, pinned)
        self._link_ignored(repository)
        self._note_changes(repository, commit)

    def _link_ignored(self, repository: Path) -> None:
        """Data, built modules and generated files are in no commit, so both sides share them."""
        options = "--others", "--ignored", "--exclude-standard", "--directory"
        for real in (repository / name for name in git.listed_files(repository, *options)):
            place = self.place(real)
            if "__pycache__" in real.parts or os.path.lexists(place):
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            share(real, place)
        # Nor can a commit hold an empty folder, such as one that awaits a notebook's results.
        for name in git.listed_files(repository, "--others", "--exclude-standard", "--directory"):
            for folder, folders, files in os.walk(repository / name):
                if not folders and not files:
                    with contextlib.suppress(OSError):  # The commit may have a file there.
                        self.place(Path(folder)).mkdir(parents=True, exist_ok=True)

    def hide_new_products(self, new: RunnableProject) -> None:
        """Unshare what the new side made from a changed file: the old side might just load it."""
        root, changed, known = new.project.root, set(self.changed), 0
        while len(changed) > known:  # A notebook may read what another made, and so on.
            known = len(changed)
            for found in new.surveys.values():
                for _, result in found.results:
                    used = ((root / n).resolve() for n in (*result.used, *result.used_outside))
                    if result.made and not changed.isdisjoint([*found.source.files, *used]):
                        changed.update(_left_in_place(result, root))
        for real in changed - self.changed:
            place = self.place(real)
            if real.is_relative_to(self.top) and place.exists() and place.samefile(real):
                unfold_links_to(place, str(self.checkout.folder))
                place.unlink()

    def _note_changes(self, repository: Path, commit: str) -> None:
        # Unlike `git diff`, this never refreshes the index, and so also lists touched files.
        touched = git.ask(repository, "diff-index", "--name-only", "-z", commit) or ""
        new = git.listed_files(repository, "--others", "--exclude-standard")
        paths = (repository / name for name in (*touched.split("\0")[:-1], *new))
        self.changed |= {p for p in paths if file_digest(p) != file_digest(self.place(p))}


def _left_in_place(result: Result, root: Path) -> Iterator[Path]:
    """Yield what the run made, except where a rehearsal found a file of the author's."""
    for name in result.made:
        if name not in result.kept or result.kept[name] == file_digest(root / name):
            yield absolute(root / name)


def _moved(old: Sequence[Source], new: Sequence[Source]) -> dict[str, str]:
    """Map each notebook that is gone to the new page, if any, that has most of its code."""

    def code_of(sources: Sequence[Source], others: Sequence[Source]) -> dict[str, set[str]]:
        taken, found = {name for s in others for name in (s.name, s.docname)}, {}
        for source in (s for s in sources if taken.isdisjoint((s.name, s.docname))):
            with contextlib.suppress(ProjectError):  # Its survey reports that.
                cells = source.read().cells
                found[source.name] = {cell.source for cell in cells if cell.kind == "code"} - {""}
        return found

    gone, added = code_of(old, new), code_of(new, old)
    likeness = {
        (before, after): len(one & other) / max(len(one), len(other), 1)
        for (before, one), (after, other) in itertools.product(gone.items(), added.items())
    }
    docnames, pages = {source.name: source.docname for source in new}, {}
    for before, after in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if likeness[before, after] > 0.5 and before not in pages and after in docnames:
            pages[before] = docnames.pop(after)
    return pages


class OldLibraryCheck:
    """Tells, from what its runs read, why the old side cannot have used the old code."""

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

        for path in sorted(read):
            if other := self._other_checkout(path):
                cause = f"both sides load {relative(path, other)} from the checkout at {other}"
                yield cause, "install this checkout with `pip install -e`, or set PYTHONPATH"

        own = [name for name in result.installed_packages if self._sources_of(name)]
        for name in own:
            for path in self._changed:
                if any(map(path.is_relative_to, self._sources_of(name))):
                    cause = f"{self._name(path)} changed, but both sides load the installed {name}"
                    yield cause, "install the library with `pip install -e`, or set PYTHONPATH"

        # A file that the run read itself was compiled on the spot, or is only data.
        unread = [path for path in self._changed if self._tree.place(path) not in read]
        built = [name for name in used if self._is_shared_build(name)]
        compiled = {absolute(self._root / re.sub(r"\.[^/]*$", "", name)) for name in built}
        built += own + [name for name in result.installed_packages if self._is_built_here(name)]
        for path in unread:
            kinds = {path.name, *(suffix.lower() for suffix in path.suffixes)}
            # Cython and mypyc also compile plain Python.
            is_compiled = self._tree.place(path).with_suffix("") in compiled
            if built and (kinds & _COMPILED_SOURCES or is_compiled):
                cause = f"{self._name(path)} changed, but both sides load one build of {built[0]}"
                yield cause, _TWO_SITES
            if job.language != "python" and kinds & (_COMPILED_SOURCES | _OTHER_SOURCES):
                cause = f"{self._name(path)} changed, and what a {job.language} kernel loads"
                yield f"{cause} cannot be seen", _TWO_SITES

    def _name(self, path: Path) -> str:
        return relative(path, self._tree.top)

    def _other_checkout(self, module: Path) -> Path | None:
        """Return the other clone or work tree, if any, whose version of a changed module it is."""
        if module.suffix != ".py" or module.is_relative_to(self._tree.checkout.base):
            return None
        top = next((folder for folder in module.parents if (folder / ".git").exists()), None)
        return top if top and self._tree.top / module.relative_to(top) in self._changed else None

    def _is_shared_build(self, name: str) -> bool:
        """Tell a program or compiled module that the old side got from the working tree."""
        path = self._root / name
        is_built = name.endswith(_BUILT_MODULES) or (
            os.name == "posix" and os.access(path, os.X_OK)
        )
        return is_built and Path(os.path.realpath(path)).is_relative_to(self._tree.top)

    def _is_built_here(self, package: str) -> bool:
        owners = self._libraries.owners.get(package, ())
        origins = filter(None, map(self._libraries.origins.get, owners))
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
