"""A disposable copy of the project, in which a rehearsal or stand-in can write what it likes.

The copy of /home/me/lib lies at BASE/home/me/lib, among links to its neighbours, so relative paths
lead where they always do, and a path in the copy is a real one once BASE is taken off.
"""

from __future__ import annotations

import collections
import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from nbpress._agent.ledger import link_target, listing, signature
from nbpress._base import git
from nbpress._base.files import digest, file_digest, make_private_folder, write_atomically
from nbpress._base.limits import MEGABYTE
from nbpress._run.observations import Observations, Signature

# These bound the cost on a big repository. Files nearest to the notebook are copied first, and
# the rest are linked; the agent's safeguard undoes a write through such a link.
_COPIED_FILES = 1000
_COPIED_BYTES = 64 * MEGABYTE
_LARGEST_COPY = 8 * MEGABYTE
_ENTRIES = 20_000
# Folders that tools keep are linked whole: those with such a name, or with such an entry.
_TOOL_FOLDERS = {".git", ".hg", ".nbpress-cache", "_build", "node_modules", "site-packages"}
_TOOL_ENTRIES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


class WorkingCopy:
    def __init__(
        self, root: Path, folder: Path, base: Path, cache_folder: Path, untraced_code: str = ""
    ) -> None:
        """Copy the repository around `root`, for a notebook that lies in `folder`.

        Without tracing, nothing sees native code write through a link. So a file that
        `untraced_code` names is copied, whatever its size.
        """
        self._named = set(re.findall(r"[\w.+-]+", untraced_code))
        self.base, self._cache_folder = str(base), cache_folder
        self._top = (git.top_level(root) or root).resolve()
        self._folder = folder.resolve()
        self.originals = (self._top, self._folder)
        """The folders whose files are copied. A link can put the notebook's outside the other."""
        self._files_left, self._bytes_left = _COPIED_FILES, _COPIED_BYTES
        self._copied: dict[str, tuple[Signature, Signature]] = {}
        """The signatures of each original and of its copy."""
        self._fill()

    @property
    def folder(self) -> Path:
        return self._place(self._folder)

    def correct(self, seen: Observations) -> None:
        """Replace what is true only of the copy with what was true of the originals."""
        for states in (seen.read, seen.sized):
            states.update({path: self._copied[path][0] for path in states.keys() & self._copied})
        seen.links = {path: target for path in seen.links if (target := link_target(path))}

    def hand_back(self, may_replace_committed: bool) -> list[str]:
        """Move what the run made to the real tree, for later notebooks. Return what must not go.

        A file replaces another only if nobody's work is lost: the other came from an earlier copy,
        or, with `may_replace_committed`, git has it.
        """
        withheld = []
        committed = self._committed() if may_replace_committed else set()
        for made, real in self._changes():
            note = self._cache_folder / "made" / digest(str(real))
            if os.path.lexists(real):
                content = file_digest(real)
                if content == file_digest(made):
                    continue
                is_untouched = self._copied.get(str(real), [None])[0] == signature(str(real))
                is_ours = note.is_file() and note.read_text(encoding="utf-8") == content
                if not is_ours and not (real in committed and is_untouched):
                    withheld.append(str(real))
                    continue
            draft = real.with_name(f".nbpress-{digest(str(made))}.tmp")
            with contextlib.suppress(OSError):  # A read-only checkout.
                real.parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.move(made, draft)).replace(real)
                make_private_folder(self._cache_folder)
                write_atomically(note, str(file_digest(real)).encode())
        return withheld

    def _place(self, real: Path) -> Path:
        return Path(self.base, *real.parts[1:])

    def _is_original(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.originals)

    def _git_files(self, *options: str) -> list[str]:
        return git.listed_files(self._top, *options)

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
                if len(names) > entries_left or self._is_of_a_tool(folder, names):
                    _link(str(folder), str(place))
                    continue
                place.mkdir()
            entries_left -= len(names) if is_original else 0
            for name in names:
                path, copy = folder / name, os.path.join(place, name)  # noqa: PTH118 - quicker.
                if path in required or name == "__pycache__":
                    continue
                if not is_original:
                    _link(str(path), copy)
                elif target := link_target(str(path)):
                    is_inward = self._is_original(Path(target))
                    _link(str(self._place(Path(target))) if is_inward else target, copy)
                elif path.is_dir():
                    queue.append(path)
                else:
                    self._add_file(str(path), copy, path in unsaved)

    def _is_of_a_tool(self, folder: Path, names: list[str]) -> bool:
        # TMPDIR may lie in the project.
        is_ours = Path(self.base).is_relative_to(folder) or folder == self._cache_folder
        return is_ours or folder.name in _TOOL_FOLDERS or not _TOOL_ENTRIES.isdisjoint(names)

    def _add_file(self, path: str, copy: str, is_unsaved: bool) -> None:
        if state := signature(path):
            size = state[0]
            has_room = self._files_left > 0 and size <= min(_LARGEST_COPY, self._bytes_left)
            is_named = Path(path).name in self._named
            if has_room or is_named or (is_unsaved and size <= self._bytes_left + _LARGEST_COPY):
                with contextlib.suppress(PermissionError, FileNotFoundError):
                    shutil.copy2(path, copy)
                    self._copied[path] = state, signature(copy)
                    self._files_left -= 1
                    self._bytes_left = max(0, self._bytes_left - size)
                    return
        _link(path, copy)

    def _changes(self) -> Iterator[tuple[Path, Path]]:
        """Yield each file that is new or changed in the copy, with its real place."""
        for original in dict.fromkeys(self.originals):
            if original != self._top and original.is_relative_to(self._top):
                continue
            for parent, folders, names in os.walk(self._place(original)):
                folders[:] = [name for name in folders if name != "__pycache__"]
                real_folder = original / Path(parent).relative_to(self._place(original))
                with contextlib.suppress(OSError):
                    real_folder.mkdir(exist_ok=True)
                for made in (Path(parent, name) for name in names):
                    state = None if made.is_symlink() else signature(str(made))
                    real = real_folder / made.name
                    if state and state != self._copied.get(str(real), (None, None))[1]:
                        yield made, real


def _link(target: str, place: str) -> None:
    try:
        os.symlink(target, place)  # noqa: PTH211
    except OSError:  # Windows allows links only in developer mode.
        with contextlib.suppress(OSError):
            shutil.copy2(target, place)
