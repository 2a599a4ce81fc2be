"""Copy all of the project before a run starts, where no tracer can do that as the run goes."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nbpress._agent.mirror import MAKE_ROOM, clone
from nbpress._agent.places import MARKS_OF_AN_ENVIRONMENT
from nbpress._base import globs, limits
from nbpress._base.errors import Fault
from nbpress._base.files import relative
from nbpress._run.working_copy import WorkingCopy

_MARKS_OF_A_GIT_FOLDER = {"HEAD", "objects", "refs"}
_GIT_STORES = {"objects", "lfs"}
"""Their files never change, and git can read them where they are."""
_GIT_POINTERS = {".git", "gitdir", "commondir", "config", "config.worktree"}
_LARGEST_NAMED = 3


class _Entry(NamedTuple):
    place: str
    source: str
    kind: int
    size: int


class FullCopy:
    def __init__(self, copy: WorkingCopy, root: Path) -> None:
        """`root` is the root of the real project."""
        self._copy, self._mirror, self._places = copy, copy.mirror, copy.places
        self._root = root.resolve()
        self._git_folders: set[str] = set()

    def make(self, leave_behind: tuple[str, ...]) -> None:
        """Copy the project, without the `leave_behind` patterns if it is too large with them.

        Raises `Fault`, before anything is copied, if it is still over the limit.
        """
        try:
            entries = self._within_limits(())
        except Fault:
            if not leave_behind:
                raise
            entries = self._within_limits(leave_behind)
        for place, source, kind, _ in entries:
            if kind == stat.S_IFDIR:
                Path(place).mkdir(exist_ok=True)
            elif os.path.lexists(place):
                continue  # An earlier notebook handed it over.
            elif kind == stat.S_IFREG:
                self._copy_file(place)
            else:
                self._mirror.add_special(place, source, kind)
        for folder in self._git_folders:
            self._borrow_objects(folder)
        for entry in reversed(entries):  # Last, since a folder may be read-only.
            if entry.kind == stat.S_IFDIR:
                self._mirror.copy_status(entry.place)

    def _copy_file(self, place: str) -> None:
        try:
            self._mirror.fetch(place)
        except OSError as error:
            cause = f"nbpress could not copy {self._name(place)} ({error.strerror})"
            raise Fault(cause, MAKE_ROOM) from None
        self._point_git_at_copy(place)

    def _within_limits(self, left_out: tuple[str, ...]) -> list[_Entry]:
        """Return all that is to be copied. Raises `Fault` if that is too much."""
        entries = []
        for entry in self._walk(left_out):
            entries.append(entry)
            if len(entries) > limits.COPY_FILES:
                raise self._refusal(f"{limits.COPY_FILES:,} files", entries, by_size=False)
        size = sum(entry.size for entry in entries)
        room = shutil.disk_usage(self._places.base).free
        if size <= min(limits.COPY_BYTES, room) or self._can_clone(entries):
            return entries
        if size > limits.COPY_BYTES:
            raise self._refusal(f"{limits.COPY_BYTES // limits.GIGABYTE} GB", entries, by_size=True)
        cause = f"a copy of the project takes {size // limits.MEGABYTE} MB, and there is no room"
        raise Fault(cause, MAKE_ROOM)

    def _walk(self, left_out: tuple[str, ...]) -> Iterator[_Entry]:
        """Yield each folder before what it holds. Follow the links to small folders."""
        self._git_folders.clear()
        waiting = collections.deque(map(self._places.place, self._places.folders))
        tops, walked = set(waiting), set[str]()
        while waiting:
            folder = waiting.popleft()
            if folder in walked:  # A link may lead to a folder above it.
                continue
            walked.add(folder)
            entries = []
            with contextlib.suppress(FileNotFoundError, PermissionError):
                entries = list(self._mirror.entries(folder))
            names = {Path(place).name for place, _, _ in entries}
            if names & MARKS_OF_AN_ENVIRONMENT and not self._copy.folder.is_relative_to(folder):
                continue
            yield _Entry(folder, self._places.source(folder), stat.S_IFDIR, 0)
            if names >= _MARKS_OF_A_GIT_FOLDER and (folder in tops or ".git" in Path(folder).parts):
                self._git_folders.add(folder)
                entries = [entry for entry in entries if Path(entry[0]).name not in _GIT_STORES]
            for place, source, kind in entries:
                if left_out and globs.matches(self._name(place), left_out):
                    continue
                if kind == stat.S_IFDIR:
                    waiting.append(place)
                    continue
                if kind == stat.S_IFLNK:
                    self._mirror.make_target_safe(place, self._can_copy)
                    target = self._places.target(place)
                    if target in self._places.folders:
                        tops.add(self._places.place(target))
                        waiting.append(self._places.place(target))
                with contextlib.suppress(FileNotFoundError):
                    yield _Entry(place, source, kind, os.lstat(source).st_size)

    def _can_copy(self, folder: str) -> bool:
        """Return True if a linked folder is small, and on Windows is on the project's drive."""
        return Path(folder).drive == self._places.drive and _is_small(folder)

    def _can_clone(self, entries: list[_Entry]) -> bool:
        """Return True if the file system clones files, so that a copy takes no room."""
        largest = max(entries, key=lambda entry: entry.size)
        trial = Path(self._places.base).with_name("trial")
        try:
            return clone(largest.source, str(trial))
        finally:
            trial.unlink(missing_ok=True)

    def _refusal(self, limit: str, entries: list[_Entry], by_size: bool) -> Fault:
        """Name the parts of the project that take most of the room, or hold most of the files."""
        weights = collections.Counter[str]()
        prefix = f"{self._copy.place(self._root)}{os.sep}"
        for entry in entries:
            name = entry.place.removeprefix(prefix)
            part = self._name(entry.place) if name == entry.place else name.partition(os.sep)[0]
            weights[part] += entry.size if by_size else 1
        largest = ", ".join(part for part, _ in weights.most_common(_LARGEST_NAMED))
        cause = (
            "it cannot be traced here, so it needs a full copy of the project, "
            f"which is over the limit of {limit} (the largest parts: {largest})"
        )
        cure = (
            'name what the notebooks do not need in "leave_behind", '
            "or move it out of the repository and link to it"
        )
        return Fault(cause, cure)

    def _name(self, place: str) -> str:
        return relative(Path(self._places.real(place)), self._root)

    def _point_git_at_copy(self, place: str) -> None:
        """If the copied file is one of git's that hold absolute paths, make those lead to the copy.

        A work tree and its repository name each other in that way.
        """
        file = Path(place)
        if file.name not in _GIT_POINTERS or not file.is_file():
            return
        if file.name != ".git" and self._git_folders.isdisjoint(map(str, file.parents)):
            return
        text = original = os.fsdecode(file.read_bytes())
        for folder in map(Path, self._places.folders):
            whole_path = rf"(?<![^\s=\"]){re.escape(folder.as_posix())}(?![^/\s\"])"
            in_copy = self._copy.place(folder).as_posix()
            text = in_copy.join(re.split(whole_path, text))
        if text != original:
            file.unlink()  # Windows does not let a hidden file be overwritten.
            file.write_bytes(os.fsencode(text))

    def _borrow_objects(self, git_folder: str) -> None:
        """Let a copied repository read the real one's objects, by git's "alternates" file."""
        objects = Path(self._places.source(git_folder), "objects").resolve()
        alternates = Path(git_folder, "objects", "info", "alternates")
        alternates.parent.mkdir(parents=True)
        alternates.write_bytes(os.fsencode(objects.as_posix()) + b"\n")


@functools.cache
def _is_small(top: str) -> bool:
    """Return True if a linked folder is cheap enough to be copied for every run."""
    count, size = 0, 0
    for folder, folders, files in os.walk(top):
        if not MARKS_OF_AN_ENVIRONMENT.isdisjoint([*folders, *files]):
            folders.clear()  # It is not copied.
            continue
        if ".git" in folders:
            folders.remove(".git")  # Nor is most of that.
        count += len(folders) + len(files)
        if count > limits.LINKED_FILES:
            return False
        for name in files:
            with contextlib.suppress(OSError):
                size += Path(folder, name).lstat().st_size
        if size > limits.LINKED_BYTES:
            return False
    return True
