"""The old side of `nbpress diff REF`: the merge base, checked out in a scratch folder.

Each of its runs gets a copy of the checkout, imports the project's modules from there, and hands
what it writes back to the checkout. Git is given an index of its own, so nothing in the repository
changes. What the runs read is checked afterwards, to see that they used the old code.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from nbpress._agent.ledger import listing
from nbpress._agent.places import make_link
from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import absolute, file_digest, relative
from nbpress._commands.diff.sides import RunnableProject
from nbpress._project import settings
from nbpress._project.project import Project
from nbpress._project.source import Source
from nbpress._run.checkout import Checkout, share
from nbpress._run.job import Result

_SUBMODULE_MODE = "160000"
# Each of these would make git write to the real repository, or leave files out.
_PLAIN_CHECKOUT = [
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
]
_LFS_POINTER = re.compile(rb"version https://git-lfs.*\noid sha256:([0-9a-f]{64})\n", re.DOTALL)
_LFS_POINTER_BYTES = range(100, 1024)


def find_commit(ref: str, folder: Path) -> str | None:
    """Return the hash of the commit that `ref` or `origin/ref` names, or None.

    A clone made for CI often has `origin/main` and no `main`.
    """
    for name in (ref, f"origin/{ref}"):
        question = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        commit = git.ask(folder, *question)
        if commit:
            return commit
    return None


def merge_base(ref: str, commit: str, top: Path) -> str:
    base = git.ask(top, "merge-base", commit, "HEAD")
    if base:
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
        self.checkout = Checkout(scratch, top)
        self.changed: set[Path] = set()
        """The real path of each file in which the working tree differs from the commit."""
        self.computed_elsewhere: set[Path] = set()
        """What the new side made from those outside the repository, other than by a download."""
        self._links: list[Path] = []
        """The links that git names. Any other is relinked once a run is seen to use it."""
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
        for link in self._links:
            self.checkout.relink(link)

    def place(self, real: Path) -> Path:
        """Return where a path of the working tree lies in the checkout."""
        return self.checkout.place(real)

    def project(self, current: Project) -> Project:
        """Return the commit's project, which shares the cache of the `current` one."""
        root = self.place(current.root)
        root.mkdir(parents=True, exist_ok=True)
        try:
            own = settings.load(root)
        except UsageError as error:
            raise UsageError(*map(self.dated, error.problems)) from None
        if own.root != root or not own.has_file:
            own = current.settings.lent_to(root)
        old = Project(dataclasses.replace(own, checkout=current.checkout))
        # What the commit only lacked an entry for is compared, and not called new.
        names = {source.name for source in old.all_sources}
        for source in Project(current.settings.lent_to(root)).all_sources:
            if not source.is_page and source.name not in names:
                old.all_sources.append(source)
        # An original's page is named after its copy, which only the working tree may have.
        pages = {source.name: source.docname for source in current.all_sources if source.copies}
        pages |= _moved(old.all_sources, current.all_sources)
        old.all_sources = [
            dataclasses.replace(source, docname=pages.get(source.name, source.docname))
            for source in old.all_sources
        ]
        return old

    def dated(self, problem: Problem) -> Problem:
        """Return the problem with the commit named after its file."""
        return dataclasses.replace(problem, file=f"{problem.file} at {self.commit[:7]}")

    def _check_out(self, repository: Path, commit: str) -> None:
        """Check out a repository and its submodules, and share the files that git ignores."""
        folder = self.place(repository)
        folder.mkdir(parents=True, exist_ok=True)
        objects = repository / str(git.ask(repository, "rev-parse", "--git-path", "objects"))
        _make_repository(folder / ".git", repository, objects, commit)
        # The real repository fills the folder, since it has the filters, such as Git LFS.
        command = f"--work-tree={folder}", "read-tree", "--reset", "-u", "--no-recurse-submodules"
        index = folder / ".git/index"
        if git.ask_bytes(repository, *_PLAIN_CHECKOUT, *command, commit, index=index) is None:
            cause = f"git cannot check out {commit[:7]}"
            cure = "run `git fetch` there, and see that the temporary folder has room"
            raise UsageError(Problem(relative(repository, Path.cwd()), cause, cure))
        self._thin_out(repository)
        tree = git.ask(repository, "ls-tree", "-r", "-l", "-z", "--full-tree", commit) or ""
        for entry in tree.split("\0")[:-1]:
            facts, _, name = entry.partition("\t")
            mode, _, pinned, size = facts.split()
            if mode == git.LINK_MODE:
                self._links.append(repository / name)
            elif mode != _SUBMODULE_MODE:
                if int(size) in _LFS_POINTER_BYTES:
                    self._replace_lfs_pointer(repository / name, objects.with_name("lfs"))
            elif (repository / name / ".git").exists():
                self._check_out(repository / name, pinned)
        self._link_ignored(repository)
        self._note_changes(repository, commit)

    def _thin_out(self, repository: Path) -> None:
        """Leave out what a sparse working tree leaves out, or it would count as removed."""
        for line in git.listed_files(repository, "-t"):
            real = repository / line[2:]
            if line.startswith("S ") and not os.path.lexists(real):
                with contextlib.suppress(OSError):
                    self.place(real).unlink()
                    os.removedirs(self.place(real).parent)  # As far up as they are empty.

    def _replace_lfs_pointer(self, working_file: Path, store: Path) -> None:
        """Replace a checked-out Git LFS pointer by its content, if the working tree has content.

        With `--skip-smudge`, git checks out a pointer even for a file that has been pulled.
        """
        checked_out = self.place(working_file)
        wanted = _digest_in_pointer(checked_out)
        if not wanted:
            return  # It is no pointer.
        if not working_file.is_file() or _digest_in_pointer(working_file):
            return  # The working tree has no content for it either.
        stored = store / "objects" / wanted[:2] / wanted[2:4] / wanted
        with working_file.open("rb") as file:
            is_unchanged = hashlib.file_digest(file, "sha256").hexdigest() == wanted
        if not is_unchanged and not stored.is_file():
            cause = f"Git LFS has not downloaded its version of {self.commit[:7]}"
            cure = f"run `git lfs fetch origin {self.commit}`"
            raise UsageError(Problem(relative(working_file, self.top), cause, cure))
        checked_out.unlink()
        if is_unchanged:
            share(working_file, checked_out)
        else:
            shutil.copyfile(stored, checked_out)

    def _link_ignored(self, repository: Path) -> None:
        """Link the files that git ignores into the checkout, and copy the empty folders.

        Data, built modules and generated files are in no commit, so both sides share them.
        """
        options = "--others", "--ignored", "--exclude-standard", "--directory"
        for name in git.listed_files(repository, *options):
            real = repository / name
            place = self.place(real)
            if "__pycache__" in real.parts or os.path.lexists(place):
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            share(real, place)
            if real.is_symlink():
                self._links.append(real)
        # Nor can a commit hold an empty folder, such as one that awaits a notebook's results.
        for name in git.listed_files(repository, "--others", "--exclude-standard", "--directory"):
            for folder, folders, files in os.walk(repository / name):
                if not folders and not files:
                    with contextlib.suppress(OSError):  # The commit may have a file there.
                        self.place(Path(folder)).mkdir(parents=True, exist_ok=True)

    def hide_new_products(self, new: RunnableProject) -> None:
        """Take out of the checkout each shared file that the new side made from a changed one.

        Otherwise the old side might load that file, and not compute its own.
        """
        self._relink_paths_of(new)
        products, downloaded = self._products_of_changes(new)
        for real in products:
            place = self.place(real)
            if real.name.endswith(EXTENSION_SUFFIXES[0]):
                continue  # An editable install rebuilt it. The check of the old side says so.
            if place.exists() and place.samefile(real):
                self.checkout.unfold_links_to(place)
                place.unlink()
            if not real.is_relative_to(self.top):
                place.parent.mkdir(parents=True, exist_ok=True)
                self.checkout.other_folders.add(real.parent)
                if real not in downloaded:
                    self.computed_elsewhere.add(real)

    def _products_of_changes(self, new: RunnableProject) -> tuple[set[Path], set[Path]]:
        """Return the files made from changed ones, and those of them that may be downloads."""
        root = new.project.root
        changed = set(self.changed)
        downloaded: set[Path] = set()
        known = 0
        while len(changed) > known:  # A notebook may read what another made, and so on.
            known = len(changed)
            for found in new.surveys.values():
                for _, result in found.results:
                    if not result.made:
                        continue
                    names = [*result.used, *result.used_outside]
                    used = [(root / name).resolve() for name in names]
                    if changed.isdisjoint([*found.source.files, *used]):
                        continue
                    made = {path.resolve() for path in _left_in_place(result, root)}
                    changed |= made
                    if result.servers:
                        downloaded |= made
        return changed - self.changed, downloaded

    def _relink_paths_of(self, new: RunnableProject) -> None:
        """Point at the checkout each symlink on the way to a file that the new side used or made.

        Otherwise the old side would follow the link, and get the new side's cached results.
        """
        names: set[str] = set()
        for found in new.surveys.values():
            for _, result in found.results:
                names.update(result.used, result.used_outside, result.made)
        for name in names:
            self.checkout.relink(absolute(new.project.root / name))

    def _note_changes(self, repository: Path, commit: str) -> None:
        """Add to `changed` each file in which the working tree differs from the commit."""
        # Unlike `git diff`, this never refreshes the index, and so also lists touched files.
        touched = git.ask(repository, "diff-index", "--name-only", "-z", commit) or ""
        new = git.listed_files(repository, "--others", "--exclude-standard")
        paths = (repository / name for name in (*touched.split("\0")[:-1], *new))
        self.changed |= {p for p in paths if file_digest(p) != file_digest(self.place(p))}


def _make_repository(dot_git: Path, repository: Path, objects: Path, commit: str) -> None:
    """Write a .git folder that borrows the real one's objects, so that `git describe` works.

    `git init` would choose the hash and the format of the refs by the user's settings.
    """
    files = {
        "HEAD": f"{commit}\n".encode(),
        "objects/info/alternates": os.fsencode(objects) + b"\n",
        "packed-refs": git.ask_bytes(repository, "show-ref", "--tags") or b"",
    }
    if len(commit) == 64:
        files["config"] = b"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n"
    shallow = objects.with_name("shallow")
    if shallow.is_file():
        files["shallow"] = shallow.read_bytes()
    for name in ("refs", "objects/info"):
        (dot_git / name).mkdir(parents=True)
    for name, content in files.items():
        (dot_git / name).write_bytes(content)


def _digest_in_pointer(file: Path) -> str | None:
    """Return the digest of the content that a Git LFS pointer stands for."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size not in _LFS_POINTER_BYTES:
        return None
    found = _LFS_POINTER.match(file.read_bytes())
    return found[1].decode() if found else None


def _left_in_place(result: Result, root: Path) -> Iterator[Path]:
    """Yield what the run made, except where a rehearsal found a file of the author's."""
    for name in result.made:
        if name not in result.kept or result.kept[name] == file_digest(root / name):
            yield absolute(root / name)


def _moved(old: Sequence[Source], new: Sequence[Source]) -> dict[str, str]:
    """Map each notebook that is gone to the new page, if any, that has most of its code."""

    gone = _code_of_unmatched(old, new)
    added = _code_of_unmatched(new, old)
    likeness = {}
    for old_name, old_code in gone.items():
        for new_name, new_code in added.items():
            most_cells = max(len(old_code), len(new_code), 1)
            likeness[old_name, new_name] = len(old_code & new_code) / most_cells

    unclaimed = {source.name: source.docname for source in new}
    pages = {}
    for old_name, new_name in sorted(likeness, key=lambda names: likeness[names], reverse=True):
        if likeness[old_name, new_name] > 0.5 and old_name not in pages and new_name in unclaimed:
            pages[old_name] = unclaimed.pop(new_name)
    return pages


def _code_of_unmatched(sources: Sequence[Source], others: Sequence[Source]) -> dict[str, set[str]]:
    """Return the code cells of each notebook whose file and page the `others` both lack."""
    taken = {other.name for other in others} | {other.docname for other in others}
    code = {}
    for source in sources:
        if source.name in taken or source.docname in taken:
            continue
        with contextlib.suppress(ProjectError):  # Its survey reports that.
            cells = source.read().cells
            code[source.name] = {cell.source for cell in cells if cell.kind == "code"} - {""}
    return code
