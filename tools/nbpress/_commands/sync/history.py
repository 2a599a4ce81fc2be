"""What git knows about a pair: when its files last agreed, and what git has done to them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nbpress._base import git
from nbpress._base.errors import ProjectError
from nbpress._base.files import digest, relative
from nbpress._commands.sync import git_index
from nbpress._notebook.file import NotebookFile, Pairing

MAX_COMMITS = 200
INDEX = ""
"""Stands for git's index where a commit is expected."""

GitActivity = Literal["none", "staging", "unstaging", "rewriting"]
"""What git may have done to a pair.

- "staging": `git add` or a commit, which leave the working files alone.
- "unstaging": its last step left both files modified, as `git reset` and `git stash pop` do.
- "rewriting": anything else, such as a checkout, stash or pull.
"""


@dataclass(frozen=True)
class GitPosition:
    """Where git stands, in enough detail to tell later what it has done to a pair."""

    head: str | None
    entries: list[str]
    """The index entry of each of the two files."""
    moves: int
    """The length of HEAD's reflog."""
    moves_digest: str
    """A hash of that reflog, to notice when git has pruned it."""
    stash: str | None = None
    """The newest stash. Popping it adds nothing to HEAD's reflog."""

    @classmethod
    def of(cls, pairing: Pairing) -> GitPosition:
        moves = _reflog(pairing)
        moves_digest = digest("\n".join(moves))
        return cls(head(pairing), _entries(pairing), len(moves), moves_digest, _stash(pairing))


def head(pairing: Pairing) -> str | None:
    return git.ask(_folder(pairing), "rev-parse", "--verify", "--quiet", "HEAD")


def common_ancestor(pairing: Pairing, commit: str | None) -> str | None:
    return commit and git.ask(_folder(pairing), "merge-base", commit, "HEAD")


def activity_since(then: GitPosition, pairing: Pairing) -> GitActivity:
    entries = _entries(pairing)
    if entries == then.entries and not any(map(git_index.has_blank_times, entries)):
        return "none"
    moves = _reflog(pairing)
    is_same_reflog = digest("\n".join(moves[: then.moves])) == then.moves_digest
    has_only_committed = (
        is_same_reflog
        and (moves or head(pairing) == then.head)
        and all(move.startswith("commit") for move in moves[then.moves :])
        and _stash(pairing) == then.stash
    )
    if entries == then.entries and has_only_committed:
        return "none"
    if all(map(git_index.has_blank_times, entries)):
        return "unstaging"
    was_restored = any(map(_was_restored, then.entries, entries))
    return "staging" if has_only_committed and not was_restored else "rewriting"


def restored_since(then: GitPosition, pairing: Pairing) -> list[NotebookFile]:
    """Return the staged content of each file that git has since written back, as `restore` does."""
    entries = zip(then.entries, _entries(pairing), strict=True)
    return _staged(pairing, [new if _was_restored(old, new) else "" for old, new in entries])


def _was_restored(old_entry: str, new_entry: str) -> bool:
    """Tell whether the entry has new times for the same content."""
    is_same_content = git_index.blob_of(old_entry) == git_index.blob_of(new_entry)
    return is_same_content and old_entry != new_entry and not git_index.has_blank_times(new_entry)


def staged_at(then: GitPosition, pairing: Pairing) -> list[NotebookFile]:
    """Return each file as the index held it at that time."""
    return _staged(pairing, then.entries)


def _staged(pairing: Pairing, entries: list[str]) -> list[NotebookFile]:
    sides = zip((pairing.main, pairing.twin), entries, strict=True)
    found = (_read(pairing, side, git_index.blob_of(entry)) for side, entry in sides if entry)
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
    ancestors_of_found: set[str] = set()
    for child, *parents in map(str.split, listed.splitlines()):
        if child in ancestors_of_found:
            ancestors_of_found.update(parents)
        elif (state := at(pairing, child)) and agrees(state):
            found.append(state)
            ancestors_of_found.update(parents)
    return found


def _entries(pairing: Pairing) -> list[str]:
    return [git_index.entry(_folder(pairing), name) for name in _names(pairing)]


def _stash(pairing: Pairing) -> str | None:
    return git.ask(_folder(pairing), "rev-parse", "--verify", "--quiet", "refs/stash")


def _reflog(pairing: Pairing) -> list[str]:
    """Return what moved HEAD each time, oldest first: "commit: ...", "checkout: ..."."""
    moves = git.ask(_folder(pairing), "log", "--walk-reflogs", "--format=%gs", "HEAD", "--")
    return moves.split("\n")[::-1] if moves else []


def _read(pairing: Pairing, version: NotebookFile, blob: str) -> NotebookFile | None:
    data = git.ask_bytes(_folder(pairing), "cat-file", "blob", blob)
    try:
        return version.with_data(data) if data else None
    except ProjectError:
        return None


def _folder(pairing: Pairing) -> Path:
    return pairing.main.path.resolve().parent


def _names(pairing: Pairing) -> list[str]:
    return [relative(path.resolve(), _folder(pairing)) for path in pairing.paths]
