"""The states in which git saw a pair agree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nbpress._base import git
from nbpress._base.errors import ProjectError
from nbpress._base.files import digest, relative
from nbpress._sync.versions import Pairing, Version

MAX_COMMITS = 200
INDEX = ""


@dataclass(frozen=True)
class GitPosition:
    """Where git stands, in enough detail to tell later what it has done to a pair."""

    head: str | None
    entries: list[str]
    """For each file, its index entry, which changes whenever git stages or rewrites it."""
    moves: int
    moves_digest: str

    @classmethod
    def of(cls, pairing: Pairing) -> GitPosition:
        moves = _reflog(pairing)
        return cls(head(pairing), _entries(pairing), len(moves), digest("\n".join(moves)))


def head(pairing: Pairing) -> str | None:
    return git.ask(_folder(pairing), "rev-parse", "--verify", "--quiet", "HEAD")


def activity_since(then: GitPosition, pairing: Pairing) -> Literal["none", "staging", "rewriting"]:
    """Return the most that git may have done to the files."""
    changed = [
        (old, new) for old, new in zip(then.entries, _entries(pairing), strict=True) if old != new
    ]
    # Unstaging, which `git stash pop` includes, leaves the same blank entry every time.
    if not changed and not any("mtime: 0:0" in entry for entry in then.entries):
        return "none"
    moves = _reflog(pairing)
    is_same_log = digest("\n".join(moves[: then.moves])) == then.moves_digest
    has_only_committed = all(move.startswith("commit") for move in moves[then.moves :])
    is_logged = is_same_log and (moves or head(pairing) == then.head)
    is_put_back = any(_blob(old) == _blob(new) for old, new in changed)
    if is_put_back or not (is_logged and has_only_committed):
        return "rewriting"
    return "staging" if changed else "none"


def staged_at(then: GitPosition, pairing: Pairing) -> list[Version]:
    sides = zip((pairing.main, pairing.twin), then.entries, strict=True)
    found = (_read(pairing, side, _blob(entry)) for side, entry in sides if entry)
    return [version for version in found if version]


def at(pairing: Pairing, revision: str) -> Pairing | None:
    """Return the pair as a commit or the `INDEX` holds it, if both files are there and readable."""
    main_name, twin_name = _names(pairing)
    main = _read(pairing, pairing.main, f"{revision}:./{main_name}")
    twin = main and _read(pairing, pairing.twin, f"{revision}:./{twin_name}")
    return Pairing(main, twin) if main and twin else None


def last_agreed(
    pairing: Pairing, commit: str | None, agrees: Callable[[Pairing], bool] = Pairing.agrees
) -> list[Pairing]:
    """Return the newest agreeing states up to `commit`: after a merge, one from each branch."""
    if not commit:
        return []
    if (state := at(pairing, commit)) and agrees(state):
        return [state]
    arguments = ["--topo-order", "--parents", f"--max-count={MAX_COMMITS}", commit]
    listed = git.ask(_folder(pairing), "rev-list", *arguments, "--", *_names(pairing)) or ""
    found = []
    outdated: set[str] = set()
    for child, *parents in map(str.split, listed.splitlines()):
        if child not in outdated:
            if not ((state := at(pairing, child)) and agrees(state)):
                continue
            found.append(state)
        outdated.update(parents)
    return found


def _entries(pairing: Pairing) -> list[str]:
    return [
        git.ask(_folder(pairing), "ls-files", "--stage", "--debug", "--", name) or ""
        for name in _names(pairing)
    ]


def _blob(entry: str) -> str:
    return entry and entry.split()[1]


def _reflog(pairing: Pairing) -> list[str]:
    moves = git.ask(_folder(pairing), "log", "--walk-reflogs", "--format=%gs", "HEAD", "--")
    return moves.split("\n")[::-1] if moves else []


def _read(pairing: Pairing, file: Version, blob: str) -> Version | None:
    data = git.ask_bytes(_folder(pairing), "cat-file", "blob", blob)
    try:
        return file.with_data(data) if data else None
    except ProjectError:
        return None


def _folder(pairing: Pairing) -> Path:
    return pairing.main.path.resolve().parent


def _names(pairing: Pairing) -> list[str]:
    return [relative(path.resolve(), _folder(pairing)) for path in pairing.paths]
