"""What sync remembers of the last time that it saw a pair agree."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.files import (
    Json,
    digest,
    dump_json,
    make_private_folder,
    relative,
    write_atomically,
)
from nbpress._notebooks.agreement import Content
from nbpress._sync import header, history, runs
from nbpress._sync.versions import Pairing

_FORMAT = 1


@dataclass(frozen=True)
class MergeBase:
    """A state in which a pair agreed."""

    cells: list[Content]
    """As the twin showed them."""
    runs: list[str]
    main_header: Json
    twin_header: Json

    @classmethod
    def of(cls, pairing: Pairing) -> MergeBase:
        return cls(pairing.twin.cells, runs.fingerprints(pairing.main), *header.shared(pairing))


@dataclass(frozen=True)
class SyncNote:
    base: MergeBase
    position: history.GitPosition
    started_from: str
    """The `fingerprint` of the disagreement that the last sync settled."""


def fingerprint(pairing: Pairing) -> str:
    return digest(json.dumps([list(map(str, side.cells)) for side in (pairing.main, pairing.twin)]))


class Notes:
    """Notes only ever add to what git knows, so one that cannot be used counts as absent."""

    def __init__(self, cache_folder: Path) -> None:
        self._cache_folder = cache_folder

    def recall(self, pairing: Pairing) -> SyncNote | None:
        try:
            saved = json.loads(self._path(pairing).read_bytes())
            fields = saved["note"]
            if saved["check"] != _check(fields):
                return None
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return None
        cells = [Content(**cell) for cell in fields["base"]["cells"]]
        base = MergeBase(**fields["base"] | {"cells": cells})
        return SyncNote(base, history.GitPosition(**fields["position"]), fields["started_from"])

    def take(self, pairing: Pairing, before: Pairing | None) -> None:
        """Remember that `pairing` agrees."""
        base = MergeBase.of(pairing)
        if before and not before.agrees():
            started_from = fingerprint(before)
        else:
            old = self.recall(pairing)
            started_from = old.started_from if old and old.base.cells == base.cells else ""
        fields = dataclasses.asdict(SyncNote(base, history.GitPosition.of(pairing), started_from))
        try:
            make_private_folder(self._cache_folder)
            write_atomically(
                self._path(pairing), dump_json({"check": _check(fields), "note": fields})
            )
        except OSError:
            with contextlib.suppress(OSError):
                self._path(pairing).unlink()

    def _path(self, pairing: Pairing) -> Path:
        # From the cache, so that projects can share one, and can be moved along with theirs.
        names = (relative(path.resolve(), self._cache_folder.resolve()) for path in pairing.paths)
        return self._cache_folder / "pairs" / f"{digest(json.dumps(list(names)))}.json"


def _check(fields: Json) -> str:
    return digest(json.dumps([_FORMAT, fields]))
