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
from nbpress._sync.versions import Link

_FORMAT = 1


@dataclass(frozen=True)
class Base:
    """A state in which a pair agreed."""

    cells: list[Content]
    """As the twin showed them."""
    runs: list[str]
    main_header: Json
    twin_header: Json

    @classmethod
    def of(cls, link: Link) -> Base:
        return cls(link.twin.cells, runs.fingerprints(link.main), *header.shared(link))


@dataclass(frozen=True)
class Note:
    base: Base
    position: history.Position
    started_from: str
    """The `fingerprint` of the disagreement that the last sync settled."""


def fingerprint(link: Link) -> str:
    return digest(json.dumps([list(map(str, side.cells)) for side in (link.main, link.twin)]))


class Notes:
    """Notes only ever add to what git knows, so one that cannot be used counts as absent."""

    def __init__(self, cache_folder: Path) -> None:
        self._cache_folder = cache_folder

    def recall(self, link: Link) -> Note | None:
        try:
            saved = json.loads(self._path(link).read_bytes())
            fields = saved["note"]
            if saved["check"] != _check(fields):
                return None
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return None
        cells = [Content(**cell) for cell in fields["base"]["cells"]]
        base = Base(**fields["base"] | {"cells": cells})
        return Note(base, history.Position(**fields["position"]), fields["started_from"])

    def take(self, link: Link, before: Link | None) -> None:
        """Remember that `link` agrees."""
        base = Base.of(link)
        if before and not before.agrees():
            started_from = fingerprint(before)
        else:
            old = self.recall(link)
            started_from = old.started_from if old and old.base.cells == base.cells else ""
        fields = dataclasses.asdict(Note(base, history.Position.of(link), started_from))
        try:
            make_private_folder(self._cache_folder)
            write_atomically(self._path(link), dump_json({"check": _check(fields), "note": fields}))
        except OSError:
            with contextlib.suppress(OSError):
                self._path(link).unlink()

    def _path(self, link: Link) -> Path:
        # From the cache, so that projects can share one, and can be moved along with theirs.
        names = (relative(path.resolve(), self._cache_folder.resolve()) for path in link.paths)
        return self._cache_folder / "pairs" / f"{digest(json.dumps(list(names)))}.json"


def _check(fields: Json) -> str:
    return digest(json.dumps([_FORMAT, fields]))
