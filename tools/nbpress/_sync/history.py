"""The states in which git saw a pair agree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nbpress._base import git
from nbpress._base.errors import ProjectError
from nbpress._base.files import digest, relative
from nbpress._sync.versions import Link, Version

MAX_COMMITS = 200
INDEX = ""


@dataclass(frozen=True)
class Position:
    """Where git stands, in enough detail to tell later what it has done to a pair."""

    head: str | None
    entries: list[str]
    """For each file, its index entry, which changes whenever git stages or rewrites it."""
    moves: int
    moves_digest: str

    @classmethod
    def of(cls, link: Link) -> Position:
        moves = _reflog(link)
        return cls(head(link), _entries(link), len(moves), digest("\n".join(moves)))


def head(link: Link) -> str | None:
    return git.ask(_folder(link), "rev-parse", "--verify", "--quiet", "HEAD")


def activity_since(then: Position, link: Link) -> Literal["none", "staging", "rewriting"]:
    """Return the most that git may have done to the files."""
    changed = [
        (old, new) for old, new in zip(then.entries, _entries(link), strict=True) if old != new
    ]
    # Unstaging, which `git stash pop` includes, leaves the same blank entry every time.
    if not changed and not any("mtime: 0:0" in entry for entry in then.entries):
        return "none"
    moves = _reflog(link)
    is_same_log = digest("\n".join(moves[: then.moves])) == then.moves_digest
    has_only_committed = all(move.startswith("commit") for move in moves[then.moves :])
    is_logged = is_same_log and (moves or head(link) == then.head)
    is_put_back = any(_blob(old) == _blob(new) for old, new in changed)
    if is_put_back or not (is_logged and has_only_committed):
        return "rewriting"
    return "staging" if changed else "none"


def staged_at(then: Position, link: Link) -> list[Version]:
    sides = zip((link.main, link.twin), then.entries, strict=True)
    found = (_read(link, side, _blob(entry)) for side, entry in sides if entry)
    return [version for version in found if version]


def at(link: Link, revision: str) -> Link | None:
    """Return the pair as a commit or the `INDEX` holds it, if both files are there and readable."""
    main_name, twin_name = _names(link)
    main = _read(link, link.main, f"{revision}:./{main_name}")
    twin = main and _read(link, link.twin, f"{revision}:./{twin_name}")
    return Link(main, twin) if main and twin else None


def last_agreed(
    link: Link, commit: str | None, agrees: Callable[[Link], bool] = Link.agrees
) -> list[Link]:
    """Return the newest agreeing states up to `commit`: after a merge, one from each branch."""
    if not commit:
        return []
    if (state := at(link, commit)) and agrees(state):
        return [state]
    arguments = ["--topo-order", "--parents", f"--max-count={MAX_COMMITS}", commit]
    listed = git.ask(_folder(link), "rev-list", *arguments, "--", *_names(link)) or ""
    found = []
    outdated: set[str] = set()
    for child, *parents in map(str.split, listed.splitlines()):
        if child not in outdated:
            if not ((state := at(link, child)) and agrees(state)):
                continue
            found.append(state)
        outdated.update(parents)
    return found


def _entries(link: Link) -> list[str]:
    return [
        git.ask(_folder(link), "ls-files", "--stage", "--debug", "--", name) or ""
        for name in _names(link)
    ]


def _blob(entry: str) -> str:
    return entry and entry.split()[1]


def _reflog(link: Link) -> list[str]:
    moves = git.ask(_folder(link), "log", "--walk-reflogs", "--format=%gs", "HEAD", "--")
    return moves.split("\n")[::-1] if moves else []


def _read(link: Link, file: Version, blob: str) -> Version | None:
    data = git.ask_bytes(_folder(link), "cat-file", "blob", blob)
    try:
        return file.holding(data) if data else None
    except ProjectError:
        return None


def _folder(link: Link) -> Path:
    return link.main.path.resolve().parent


def _names(link: Link) -> list[str]:
    return [relative(path.resolve(), _folder(link)) for path in link.paths]
