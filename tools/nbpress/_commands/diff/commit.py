"""The old side of `nbpress diff REF`: the merge base, checked out in a scratch folder.

The checkout is laid out like a rehearsal's copy, so its runs import the project's modules from
there, and what they write stays there. Git is given an index of its own, so nothing in the
repository changes.
"""

from __future__ import annotations

import dataclasses
import os
import shutil
from pathlib import Path

from nbpress._agent.ledger import listing
from nbpress._base import git
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import file_digest, relative
from nbpress._project import settings
from nbpress._project.project import Project
from nbpress._run.job import Checkout
from nbpress._run.working_copy import link

_SUBMODULE_MODE = "160000"
# Each of these would make git write to the real repository, or leave files out.
_PLAIN_CHECKOUT = [
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
]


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
        self._check_out(top, commit)
        for folder in top.parents:  # So that "../data" leads where it always does.
            for name in listing(str(folder)) or []:
                if not top.is_relative_to(folder / name):
                    link(str(folder / name), str(self.place(folder / name)))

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
        if located.root != root or not _has_settings(located):
            mount = {
                site: at for site, at in current.settings.mount.items() if (root / at).is_dir()
            }
            borrowed = dataclasses.replace(current.settings, mount=mount)
            located = settings.Located(root, borrowed, current.settings_file, is_borrowed=True)
        return Project(dataclasses.replace(located, checkout=current.checkout))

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
            if not link(str(real), str(place)) and real.is_file():
                shutil.copy2(real, place)

    def _note_changes(self, repository: Path, commit: str) -> None:
        # Unlike `git diff`, this never refreshes the index, and so also lists touched files.
        touched = git.ask(repository, "diff-index", "--name-only", "-z", commit) or ""
        new = git.listed_files(repository, "--others", "--exclude-standard")
        paths = (repository / name for name in (*touched.split("\0")[:-1], *new))
        self.changed |= {p for p in paths if file_digest(p) != file_digest(self.place(p))}


def _has_settings(located: settings.Located) -> bool:
    return (located.root / located.file).is_file()
