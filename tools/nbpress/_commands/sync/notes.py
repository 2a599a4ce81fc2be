"""What sync remembers, in the cache folder, of the last time that it saw a pair agree."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from nbpress._base.files import Json, digest, dump_json, relative, write_to_cache
from nbpress._commands.sync import history
from nbpress._commands.sync.merge import Side
from nbpress._commands.sync.stale_saves import Snapshot
from nbpress._notebook import header
from nbpress._notebook.agreement import Content
from nbpress._notebook.file import Pairing

_FORMAT = 1
_SNAPSHOTS_PER_FILE = 8
_BASES_SET_ASIDE = 8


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
class SetAside:
    """The base of an older note. Git took the files away from it, and a stash may bring it back."""

    base: MergeBase
    head: str | None


@dataclass(frozen=True)
class SyncNote:
    base: MergeBase
    position: history.GitPosition
    """Where git stood when the note was taken."""
    started_from: str
    """The `fingerprint` of the disagreement that the last sync settled."""
    overwritten: list[Snapshot]
    """The versions that sync has replaced and that an editor may still hold, oldest first."""
    set_aside: list[SetAside]
    """Newest first."""


def fingerprint(pairing: Pairing) -> str:
    sides = (pairing.main, pairing.twin)
    return digest(json.dumps([[str(cell) for cell in side.cells] for side in sides]))


class Notes:
    """One note for each pairing. A damaged note counts as absent, and sync then relies on git."""

    def __init__(self, cache_folder: Path) -> None:
        self.cache_folder = cache_folder

    def recall(self, pairing: Pairing) -> SyncNote | None:
        try:
            saved = json.loads(self._path(pairing).read_bytes())
            fields = saved["note"]
            if saved["check"] != _checksum(fields):
                return None
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return None
        return SyncNote(
            MergeBase(**_with_cells(fields["base"])),
            history.GitPosition(**fields["position"]),
            fields["started_from"],
            [Snapshot(**_with_cells(snapshot)) for snapshot in fields.get("overwritten", [])],
            [
                SetAside(MergeBase(**_with_cells(earlier["base"])), earlier["head"])
                for earlier in fields.get("set_aside", [])
            ],
        )

    def take(self, pairing: Pairing, before: Pairing | None) -> None:
        """Remember that `pairing` agrees. `before` is how this sync found it."""
        base, old = MergeBase.of(pairing), self.recall(pairing)
        if before and not before.agrees():
            started_from = fingerprint(before)
        else:
            started_from = old.started_from if old and old.base.cells == base.cells else ""
        overwritten = list(_overwritten(before, pairing, old)) if before else []
        position, set_aside = history.GitPosition.of(pairing), old.set_aside if old else []
        if old and history.activity_since(old.position, pairing) not in ("none", "staging"):
            set_aside = [SetAside(old.base, old.position.head), *set_aside][:_BASES_SET_ASIDE]
        note = SyncNote(base, position, started_from, overwritten, set_aside)
        fields = dataclasses.asdict(note)
        data = dump_json({"check": _checksum(fields), "note": fields})
        if not write_to_cache(self.cache_folder, self._path(pairing), data):
            with contextlib.suppress(OSError):  # An outdated note is worse than none.
                self._path(pairing).unlink()

    def _path(self, pairing: Pairing) -> Path:
        # Relative paths keep a note valid when the project is moved along with its cache.
        names = [relative(path.resolve(), self.cache_folder.resolve()) for path in pairing.paths]
        return self.cache_folder / "pairs" / f"{digest(json.dumps(names))}.json"


def _overwritten(before: Pairing, after: Pairing, old: SyncNote | None) -> Iterator[Snapshot]:
    for side in get_args(Side):
        found = Snapshot.of(before, side)
        snapshots = []
        # Once the author has edited the file, their editor holds nothing older than that.
        if old and found.cells == old.base.snapshot(before, side).cells:
            snapshots = [snapshot for snapshot in old.overwritten if snapshot.side == side]
        if not found.says_the_same(Snapshot.of(after, side)):
            snapshots.append(found)
        # Always keep the oldest: the author saved it last, so their editor most likely holds it.
        yield from snapshots[:1] + snapshots[1:][1 - _SNAPSHOTS_PER_FILE :]


def _with_cells(fields: Json) -> Json:
    return fields | {"cells": [Content(**cell) for cell in fields["cells"]]}


def _checksum(fields: Json) -> str:
    return digest(json.dumps([_FORMAT, fields]))
