"""What sync remembers of the times that it saw a pair agree.

The notes lie in the cache folder. A second copy in the git folder outlives `git clean`.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git
from nbpress._base.files import Json, digest, dump_json, relative, write_atomically, write_to_cache
from nbpress._commands.sync.history import GitPosition, History
from nbpress._commands.sync.merge import SIDES, Side
from nbpress._notebook import header
from nbpress._notebook.agreement import Content
from nbpress._notebook.file import Pairing

_FORMAT = 2
_SNAPSHOTS_PER_FILE = 8
_NOTES_PER_PAIRING = 12


@dataclass(frozen=True)
class Snapshot:
    """What one file of a pairing holds, or held, of the things that sync carries over."""

    side: Side
    cells: list[Content]
    header: Json
    runs: list[str]
    """See `NotebookFile.run_fingerprints`."""

    @classmethod
    def of(cls, pairing: Pairing, side: Side) -> Snapshot:
        main_header, twin_header = header.shared(pairing)
        if side == "ipynb":
            version, own_header = pairing.main, main_header
        else:
            version, own_header = pairing.twin, twin_header
        cells = [pairing.options.as_in_twin(cell) for cell in version.cells]
        return cls(side, cells, own_header, version.run_fingerprints)

    def says_the_same(self, other: Snapshot) -> bool:
        return self.cells == other.cells and self.header == other.header


@dataclass(frozen=True)
class MergeBase:
    """A state in which a pair agreed. What differs from it in either file is an edit."""

    cells: list[Content]
    """With only the options that the twin holds."""
    runs: list[str]
    """See `NotebookFile.run_fingerprints`."""
    main_header: Json
    twin_header: Json

    @classmethod
    def of(cls, pairing: Pairing) -> MergeBase:
        return cls(pairing.twin.cells, pairing.main.run_fingerprints, *header.shared(pairing))

    def snapshot(self, pairing: Pairing, side: Side) -> Snapshot:
        """Return what one of the two files held in this state."""
        cells = [pairing.options.as_in_twin(cell) for cell in self.cells]
        if side == "ipynb":
            return Snapshot(side, cells, self.main_header, self.runs)
        return Snapshot(side, cells, self.twin_header, [""] * len(cells))


@dataclass(frozen=True)
class SyncNote:
    base: MergeBase
    position: GitPosition
    """Where git stood when the note was taken."""
    overwritten: list[Snapshot]
    """The versions that sync has replaced and that an editor may still hold, oldest first."""


@dataclass(frozen=True)
class Memory:
    """All that is known of a pairing's past."""

    history: History
    notes: list[SyncNote]
    """Newest first. An older one is kept if git touched the files while it was the newest, since
    git may have put them aside then, and may bring them back."""
    is_undisturbed: bool
    """Whether only authors and their editors have been at the files since the newest note."""


class SyncNotes:
    """The notes of each pairing. Damaged ones count as absent."""

    def __init__(self, cache_folder: Path) -> None:
        self.cache_folder = cache_folder
        self._git_folders: dict[Path, str | None] = {}

    def recall(self, pairing: Pairing) -> Memory:
        """Return the notes of the pairing, also those taken before its files were renamed."""
        history = History(pairing)
        for paths in history.paths_through_time():
            memory = self._recall(history, paths)
            if memory.notes:
                break
        return memory

    def take(self, pairing: Pairing, before: Pairing | None) -> None:
        """Remember that `pairing` agrees. `before` is how this sync found it."""
        paths = [path.resolve() for path in pairing.paths]
        memory = self._recall(History(pairing), paths)
        base = MergeBase.of(pairing)
        has_changed = before is not None and before != pairing
        if not has_changed and _is_known(base, memory):
            return  # A needless note would make a file watcher build again, and then sync again.

        newest = memory.notes[0] if memory.notes else None
        overwritten = list(_overwritten(before, pairing, newest)) if before else []
        earlier = memory.notes
        if newest and (memory.is_undisturbed or newest.base.cells == base.cells):
            earlier = earlier[1:]
        notes = [SyncNote(base, memory.history.position, overwritten), *earlier]
        self._save(notes[:_NOTES_PER_PAIRING], paths)

    def _recall(self, history: History, paths: Sequence[Path]) -> Memory:
        """Load the notes that are kept under these paths, from the cache and the git folder."""
        cached = _load(self._in_cache(paths))
        spare_path = self._in_git_folder(paths, history.folder)
        spare = _load(spare_path) if spare_path else []
        if spare and spare != cached:  # The cache was deleted, or another one has been in use.
            notes = spare + [note for note in cached if note not in spare]
            return Memory(history, notes, is_undisturbed=False)
        if not cached:
            return Memory(history, [], is_undisturbed=False)
        is_touched = history.has_touched_files_since(cached[0].position)
        return Memory(history, cached, is_undisturbed=not is_touched)

    def _save(self, notes: list[SyncNote], paths: Sequence[Path]) -> None:
        fields = [dataclasses.asdict(note) for note in notes]
        data = dump_json({"check": _checksum(fields), "notes": fields})
        if not write_to_cache(self.cache_folder, self._in_cache(paths), data):
            with contextlib.suppress(OSError):  # An outdated note is worse than none.
                self._in_cache(paths).unlink()
        spare_path = self._in_git_folder(paths, paths[0].parent)
        if spare_path:
            with contextlib.suppress(OSError):
                write_atomically(spare_path, data)

    def _in_cache(self, paths: Sequence[Path]) -> Path:
        return _file_in(self.cache_folder.resolve(), paths)

    def _in_git_folder(self, paths: Sequence[Path], folder: Path) -> Path | None:
        if folder not in self._git_folders:
            self._git_folders[folder] = git.ask(folder, "rev-parse", "--absolute-git-dir")
        git_folder = self._git_folders[folder]
        return _file_in(Path(git_folder, "nbpress"), paths) if git_folder else None


def _file_in(folder: Path, paths: Sequence[Path]) -> Path:
    # Relative paths keep a note valid when the project is moved along with the folder.
    names = [relative(path, folder) for path in paths]
    return folder / "pairs" / f"{digest(json.dumps(names))}.json"


def _is_known(base: MergeBase, memory: Memory) -> bool:
    """Return True if the next sync would find this base without a new note."""
    known = [note.base for note in memory.notes[:1]]
    if not memory.is_undisturbed:
        history = memory.history
        in_git = history.at("HEAD") if history.tracks_both_files else None
        if in_git:
            if not in_git.agrees():
                return False
            known.append(MergeBase.of(in_git))
        elif any(history.entries):  # Git tracks a file of the pair, but HEAD does not hold both.
            return False
    return bool(known) and all(other == base for other in known)


def _overwritten(before: Pairing, after: Pairing, old: SyncNote | None) -> Iterator[Snapshot]:
    """Yield the replaced versions of each file that an editor may still hold, oldest first.

    `before` and `after` are the pair around this sync, and `old` is the previous sync's note.
    """
    for side in SIDES:
        found = Snapshot.of(before, side)
        snapshots = []
        # Once the author has edited the file, their editor holds nothing older than that.
        if old and found.cells == old.base.snapshot(before, side).cells:
            snapshots = [snapshot for snapshot in old.overwritten if snapshot.side == side]
        if not found.says_the_same(Snapshot.of(after, side)):
            snapshots.append(found)
        # Always keep the oldest: the author saved it last, so their editor most likely holds it.
        while len(snapshots) > _SNAPSHOTS_PER_FILE:
            del snapshots[1]
        yield from snapshots


def _load(path: Path) -> list[SyncNote]:
    """Return the notes in a file, or none if it is missing or damaged."""
    try:
        saved = json.loads(path.read_bytes())
        if saved["check"] != _checksum(saved["notes"]):
            return []
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return []
    return [_note_from(fields) for fields in saved["notes"]]


def _note_from(fields: Json) -> SyncNote:
    return SyncNote(
        MergeBase(**_with_cells(fields["base"])),
        GitPosition(**fields["position"]),
        [Snapshot(**_with_cells(snapshot)) for snapshot in fields["overwritten"]],
    )


def _with_cells(fields: Json) -> Json:
    return fields | {"cells": [Content(**cell) for cell in fields["cells"]]}


def _checksum(notes: list[Json]) -> str:
    return digest(json.dumps([_FORMAT, notes]))
