"""A disposable copy of the project, in which a rehearsal or stand-in can write what it likes.

The copy of /home/me/lib lies at BASE/home/me/lib, among links to its neighbours, so relative paths
lead where they always do, and a path in the copy is a real one once BASE is taken off.
"""

from __future__ import annotations

import collections
import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from nbpress._agent.copy_on_write import make_link, unfold_links_to
from nbpress._agent.ledger import Signature, link_target, listing, signature
from nbpress._base import git
from nbpress._base.files import digest, file_digest, make_private_folder, write_atomically
from nbpress._base.limits import MEGABYTE
from nbpress._run.observations import Observations

# These bound the cost on a big repository. Files nearest to the notebook are copied first, and
# the rest are linked. The agent replaces such a link by a copy before anything is written to it.
_COPIED_FILES = 1000
_COPIED_BYTES = 64 * MEGABYTE
_LARGEST_COPY = 8 * MEGABYTE
_ENTRIES = 20_000
# Folders that tools keep are linked whole: those with such a name, or with such an entry.
_TOOL_FOLDERS = {
    *(".git", ".hg", ".nbpress-cache", "__pycache__", "_build", "node_modules", "site-packages")
}
_TOOL_ENTRIES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


class WorkingCopy:
    def __init__(
        self, root: Path, folder: Path, base: Path, cache_folder: Path, code: str, is_traced: bool
    ) -> None:
        """Copy the repository around `root`, for a notebook that lies in `folder`.

        Without tracing, nothing sees native code write through a link. So a file that the
        notebook's `code` names is copied then, whatever its size.
        """
        self._named = set() if is_traced else set(re.findall(r"[\w.+-]+", code))
        self._beside = set(re.findall(r"""\.\.["']?\s*[/\\,]+\s*["']?(\w[\w.+-]*)""", code))
        """The names that follow a "..", as in "../data" or `Path("..", "data")`."""
        self.base, self._cache_folder = str(base), cache_folder
        self._top = (git.top_level(root) or root).resolve()
        self._folder = folder.resolve()
        self.originals = (self._top, self._folder)
        """The folders whose files are copied. A link can put the notebook's outside the other."""
        self._files_left, self._bytes_left = _COPIED_FILES, _COPIED_BYTES
        self._copied: dict[str, tuple[Signature, Signature]] = {}
        """The signatures of each original and of its copy."""
        self._fill()
        self.git_folders = self._link_git_folder()
        """In a linked work tree: the repository's own folder, with its place in the copy."""

    @property
    def folder(self) -> Path:
        return self._place(self._folder)

    def put(self, real: Path, content: str) -> None:
        """Give a file of the copy the content that an earlier notebook's copy had."""
        source, place = kept_file(self._cache_folder, content), self._place(real)
        if self._is_original(real) and source.is_file():
            copy_past_links(source, place, self.base)
            self._copied[str(real)] = signature(str(real)), signature(str(place))

    def remaining_changes(self, are_moved_to_cache: bool) -> Iterator[tuple[str, str]]:
        """Yield the path and digest of each file that the run wrote and did not hand back."""
        for made, real in self._changes():
            content = str(file_digest(made))
            kept = kept_file(self._cache_folder, content)
            with contextlib.suppress(OSError):
                make_private_folder(self._cache_folder)
            if not are_moved_to_cache or kept.is_file() or _move_unless_changed(made, kept, None):
                yield str(real), content

    def read_journal(self, journal: Path) -> None:
        """Learn which links the agent replaced by copies."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            for copy, *states in map(json.loads, journal.read_text("utf-8").splitlines()):
                self._copied[self._top.drive + copy.removeprefix(self.base)] = tuple(states)

    def correct(self, seen: Observations) -> None:
        """Replace what is true only of the copy with what was true of the originals."""
        for states in (seen.read, seen.sized):
            states.update({path: self._copied[path][0] for path in states.keys() & self._copied})
        seen.links = {path: target for path in seen.links if (target := link_target(path))}

    def hand_back(
        self, may_replace_committed: bool, is_checkout: bool
    ) -> tuple[list[str], list[str]]:
        """Move what the run made to the real tree. Return what went there, and what must not.

        A file replaces another only if nobody's work is lost: the other came from an earlier copy,
        or, with `may_replace_committed`, git has it. If the tree `is_checkout` of another commit,
        its links into the working tree are not followed.
        """
        moved, withheld = list[str](), list[str]()
        committed = self._committed() if may_replace_committed else set()
        for _, real_folder, _ in self._folders():
            with contextlib.suppress(OSError):
                if is_checkout:
                    original = next(filter(real_folder.is_relative_to, self.originals))
                    unfold_links_to(str(real_folder / "file"), str(original))
                real_folder.mkdir(exist_ok=True)
        for made, real in self._changes():
            # A database replays its log, so the rehearsal's log would change the author's data.
            database = re.sub(r"(-wal|-shm|-journal|\.wal)$", "", str(real))
            if database != str(real) and os.path.lexists(database) and database not in moved:
                continue
            note = self._cache_folder / "made" / digest(str(real))
            before, content = signature(str(real)), file_digest(real)
            if os.path.lexists(real):
                if content == file_digest(made):
                    continue
                is_untouched = self._copied.get(str(real), [None])[0] == before
                is_ours = note.is_file() and note.read_text(encoding="utf-8") == content
                if not is_ours and not (real in committed and is_untouched):
                    withheld.append(str(real))
                    continue
            if not _move_unless_changed(made, real, before):
                withheld.append(str(real))
                continue
            moved.append(str(real))
            with contextlib.suppress(OSError):  # Without a note, the file counts as the author's.
                make_private_folder(self._cache_folder)
                write_atomically(note, str(file_digest(real)).encode())
        return moved, withheld

    def _place(self, real: Path) -> Path:
        return Path(self.base, *real.parts[1:])

    def _is_original(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.originals)

    def _git_files(self, *options: str) -> list[str]:
        return git.listed_files(self._top, *options)

    def _link_git_folder(self) -> dict[str, str]:
        if (self._top / ".git").is_file():
            real = os.path.realpath(
                self._top / str(git.ask(self._top, "rev-parse", "--git-common-dir"))
            )
            if make_link(real, place := f"{self.base}-git"):
                return {real: place}
        return {}

    def _committed(self) -> set[Path]:
        # Another letter than H means that git has been told not to look for changes.
        tracked = {line[2:] for line in self._git_files("-v") if line.startswith("H ")}
        return {self._top / name for name in tracked.difference(self._git_files("--modified"))}

    def _fill(self) -> None:
        # What git could not give back is copied wherever it lies.
        names = self._git_files("--modified") + self._git_files("--others", "--exclude-standard")
        unsaved = {self._top / name for name in names[:_COPIED_FILES]}
        spine = [self._folder, *self._folder.parents, self._top, *self._top.parents]
        required = dict.fromkeys([*spine, *(parent for p in unsaved for parent in p.parents)])
        for folder in required:
            self._place(folder).mkdir(parents=True, exist_ok=True)
        queue, entries_left = collections.deque(required), _ENTRIES
        while queue:
            folder = queue.popleft()
            names, place = listing(str(folder)) or [], self._place(folder)
            is_original = self._is_original(folder)
            if folder not in required:
                is_of_a_tool = self._is_of_a_tool(folder, names)
                is_linked = is_of_a_tool or len(names) > entries_left
                if (is_linked and make_link(str(folder), str(place))) or is_of_a_tool:
                    continue
                place.mkdir()
            entries_left -= len(names) if is_original else 0
            for name in names:
                path, copy = folder / name, os.path.join(place, name)  # noqa: PTH118 - quicker.
                if path in required:
                    continue
                if not is_original:
                    self._add_neighbour(path, copy)
                elif target := link_target(str(path)):
                    is_inward = self._is_original(Path(target))
                    if not make_link(str(self._place(Path(target))) if is_inward else target, copy):
                        self._add_neighbour(path, copy)
                elif path.is_dir():
                    queue.append(path)
                else:
                    self._add_file(str(path), copy, path in unsaved)

    def _add_neighbour(self, path: Path, copy: str) -> None:
        """Link what lies outside the project. Where that is refused, copy what a cell names."""
        if not make_link(str(path), copy) and path.name in self._beside:
            with contextlib.suppress(OSError):
                shutil.copytree(path, copy) if path.is_dir() else shutil.copy2(path, copy)

    def _is_of_a_tool(self, folder: Path, names: list[str]) -> bool:
        # TMPDIR may lie in the project.
        is_ours = Path(self.base).is_relative_to(folder) or folder == self._cache_folder
        return is_ours or is_tool_folder(folder, names)

    def _add_file(self, path: str, copy: str, is_unsaved: bool) -> None:
        state = signature(path)
        size = state[0] if state else 0
        has_room = self._files_left > 0 and size <= min(_LARGEST_COPY, self._bytes_left)
        is_named = Path(path).name in self._named
        is_wanted = (
            has_room or is_named or (is_unsaved and size <= self._bytes_left + _LARGEST_COPY)
        )
        if (not (state and is_wanted) and make_link(path, copy)) or not state:
            return
        try:
            shutil.copy2(path, copy)
        except (PermissionError, FileNotFoundError):
            make_link(path, copy)
            return
        self._copied[path] = state, signature(copy)
        self._files_left -= 1
        self._bytes_left = max(0, self._bytes_left - size)

    def _folders(self) -> Iterator[tuple[Path, Path, list[str]]]:
        """Yield each folder of the copy that is no link, with its real place and its files."""
        for original in dict.fromkeys(self.originals):
            if original != self._top and original.is_relative_to(self._top):
                continue
            for parent, folders, names in os.walk(self._place(original)):
                folders[:] = [
                    name
                    for name in folders
                    if name not in (".git", "__pycache__") and not link_target(f"{parent}/{name}")
                ]
                real_folder = original / Path(parent).relative_to(self._place(original))
                yield Path(parent), real_folder, sorted(names)

    def _changes(self) -> Iterator[tuple[Path, Path]]:
        """Yield each file that is new or changed in the copy, with its real place."""
        for folder, real_folder, names in self._folders():
            for made, real in ((folder / name, real_folder / name) for name in names):
                state = None if made.is_symlink() else signature(str(made))
                if state and state != self._copied.get(str(real), (None, None))[1]:
                    yield made, real


def copy_past_links(source: Path, place: Path, base: str) -> None:
    """Copy a file to a place under `base`, without writing through a link to the real one."""
    unfold_links_to(str(place), base)
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)
    shutil.copyfile(source, place)


def kept_file(cache_folder: Path, content: str) -> Path:
    """Return where the cache holds the file with that digest, which a notebook wrote."""
    return cache_folder / "runs" / f"{content}.product"


def is_tool_folder(folder: Path, names: list[str]) -> bool:
    """Tell whether a folder with these entries is an environment, a cache or the like."""
    return folder.name in _TOOL_FOLDERS or not _TOOL_ENTRIES.isdisjoint(names)


def _move_unless_changed(made: Path, real: Path, expected: Signature) -> bool:
    """Moving to another disk takes time, in which the author may save the file. So look last."""
    draft = real.with_name(f".nbpress-{digest(str(made))}.tmp")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(made, draft)
        if is_unchanged := signature(str(real)) == expected:
            draft.replace(real)
    except OSError:  # A full disk, or a read-only checkout.
        return False
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    return is_unchanged
