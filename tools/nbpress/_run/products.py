"""What becomes of the files that a run made in its copy of the project."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from nbpress._agent.ledger import Signature, link_target, signature, signature_of
from nbpress._agent.mirror import is_placeholder
from nbpress._agent.places import make_link
from nbpress._base import git
from nbpress._base.files import digest, file_digest, make_private_folder, write_atomically
from nbpress._run.working_copy import WorkingCopy

Replaceable = Literal["made by a copy", "committed", "any"]
"""The files that a product may replace. Each kind includes those before it."""


class Products:
    def __init__(self, copy: WorkingCopy, cache_folder: Path) -> None:
        self._copy, self._cache_folder = copy, cache_folder
        self._checkout = copy.checkout

    def hand_back(self, replaceable: Replaceable) -> tuple[list[str], list[str]]:
        """Move the files that the run made from its copy to where the copy came from.

        Return the real paths of those that were moved, and of those that were not.
        """
        moved, withheld = list[str](), list[str]()
        self._make_new_folders()
        changes = list(self._changes(with_bytecode=replaceable == "any"))
        asks_git = changes and replaceable != "any"
        tracked = self._git_files("--with-tree=HEAD") if asks_git else set()
        committed = self._committed() if asks_git and replaceable == "committed" else set()
        for made, real in changes:
            # A database replays its log, so the rehearsal's log would change the author's data.
            database = re.sub(r"(-wal|-shm|-journal|\.wal)$", "", str(real))
            if database != str(real) and os.path.lexists(database) and database not in moved:
                continue
            before = signature(str(real))
            if before and file_digest(real) == file_digest(made):
                continue
            if replaceable == "any":
                may_move = True
            elif os.path.lexists(real):
                state_when_copied, _ = self._copy.mirror.copied.get(str(made), (None, None))
                is_untouched = state_when_copied == before
                may_move = self._was_made_by_a_copy(real) or (real in committed and is_untouched)
            else:
                may_move = real not in tracked  # Or the author has deleted it.
            if may_move and self._move(made, real, before):
                moved.append(str(real))
            else:
                withheld.append(str(real))
        if replaceable == "any":
            self._make_new_links()
        return moved, withheld

    def remaining(self, are_moved_to_cache: bool) -> Iterator[tuple[str, str]]:
        """Yield the path and digest of each file that the run wrote and did not hand back."""
        for made, real in self._changes():
            content = str(file_digest(made))
            kept = kept_file(self._cache_folder, content)
            with contextlib.suppress(OSError):
                make_private_folder(self._cache_folder)
            if not are_moved_to_cache or kept.is_file() or _move_unless_changed(made, kept, None):
                yield str(real), content

    def _move(self, made: Path, real: Path, before: Signature) -> bool:
        """Move a product into place, and note its digest so that a later one may replace it."""
        self._unshare_folders_above(real)
        if not _move_unless_changed(made, real, before):
            return False
        if not self._checkout:  # That is gone when the command ends.
            with contextlib.suppress(OSError):  # Without a note, the file counts as the author's.
                make_private_folder(self._cache_folder)
                write_atomically(self._note_of(real), str(file_digest(real)).encode())
        return True

    def _note_of(self, real: Path) -> Path:
        return self._cache_folder / "made" / digest(str(real))

    def _was_made_by_a_copy(self, real: Path) -> bool:
        """Return True if an earlier run handed the file back, and nobody has changed it since."""
        note = self._note_of(real)
        return note.is_file() and note.read_text(encoding="utf-8") == file_digest(real)

    def _git_files(self, *options: str) -> set[Path]:
        top = self._origin(self._copy.place(self._copy.top))
        return {top / name for name in git.listed_files(top, *options)}

    def _committed(self) -> set[Path]:
        """Return the files that git could give back, since they have no change in the work tree."""
        top = self._copy.top
        # Another letter than H means that git has been told not to look for changes.
        watched = {top / line[2:] for line in git.listed_files(top, "-v") if line.startswith("H ")}
        return watched - self._git_files("--modified")

    def _origin(self, place: Path) -> Path:
        return Path(self._copy.origin(str(place)))

    def _unshare_folders_above(self, path: Path) -> None:
        """In a checkout, make sure that writing the path goes through no link to real files."""
        if self._checkout:
            self._checkout.unfold_links_to(path)

    def _make_new_folders(self) -> None:
        for folder, _ in self._folders():
            real = self._origin(folder)
            if not os.path.lexists(real):
                with contextlib.suppress(OSError):
                    self._unshare_folders_above(real)
                    real.mkdir()

    def _make_new_links(self) -> None:
        for folder, entries in self._folders():
            for link in (folder / entry.name for entry in entries if entry.is_symlink()):
                real = self._origin(link)
                if not os.path.lexists(real):
                    self._unshare_folders_above(real)
                    make_link(str(link.readlink()).removeprefix(self._copy.places.base), str(real))

    def _folders(
        self, with_bytecode: bool = False
    ) -> Iterator[tuple[Path, list[os.DirEntry[str]]]]:
        """Yield each folder of the copy before those in it, with its entries."""
        passed_over = {".git"} if with_bytecode else {".git", "__pycache__"}
        waiting = [self._copy.place(folder) for folder in self._copy.originals()]
        while waiting:
            folder, entries = waiting.pop(), []
            with contextlib.suppress(OSError), os.scandir(folder) as found:
                entries = [entry for entry in found if entry.name not in passed_over]
            yield folder, sorted(entries, key=lambda entry: entry.name)
            for entry in entries:
                if entry.is_dir() and not link_target(entry.path):
                    waiting.append(Path(entry.path))

    def _changes(self, with_bytecode: bool = False) -> Iterator[tuple[Path, Path]]:
        """Yield each file that is new or changed in the copy, with its real place."""
        copied = self._copy.mirror.copied
        for _, entries in self._folders(with_bytecode):
            for entry in entries:
                status = os.lstat(entry.path)
                if is_placeholder(status):
                    continue
                state = signature_of(status)
                _, state_when_copied = copied.get(entry.path, (None, None))
                if state and state != state_when_copied:
                    yield Path(entry.path), self._origin(Path(entry.path))


def kept_file(cache_folder: Path, content: str) -> Path:
    """Return where the cache holds the file with that digest, which a notebook wrote."""
    return cache_folder / "runs" / f"{content}.product"


def _move_unless_changed(made: Path, real: Path, expected: Signature) -> bool:
    """Move `made` to `real`, if that still has the `expected` signature. Return True if it moved.

    Moving to another disk takes time, in which the author may save the file. So the check is last.
    """
    draft = real.with_name(f".nbpress-{digest(str(made))}.tmp")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(made, draft)
        is_unchanged = signature(str(real)) == expected
        if is_unchanged:
            draft.replace(real)
    except OSError:  # A full disk, or a read-only checkout.
        return False
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    return is_unchanged
