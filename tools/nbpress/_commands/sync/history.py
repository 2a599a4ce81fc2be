"""What git knows about a pair: the versions that it holds, and whether it has touched the files."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import ProjectError
from nbpress._base.files import absolute, relative
from nbpress._commands.sync import git_index
from nbpress._notebook.file import NotebookFile, Pairing

MAX_COMMITS = 200
_MAX_RENAMES = 5
_MAX_MOVES = 10
INDEX = ""
"""Stands for git's index where a commit is expected."""


@dataclass(frozen=True)
class GitPosition:
    """Where git stands, in enough detail to tell later whether it has touched a pair."""

    head: str | None
    entries: list[str]
    """The index entry of each of the two files."""
    moves: int
    """The length of HEAD's reflog."""
    stash: str | None
    """The newest stash. Popping it adds nothing to HEAD's reflog."""


class History:
    """Git's versions of one pairing. Outside a repository there are none."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self.folder = pairing.main.path.resolve().parent
        self._names = [relative(path.resolve(), self.folder) for path in pairing.paths]
        self._versions: dict[str, Pairing | None] = {}

    @functools.cached_property
    def entries(self) -> list[str]:
        """The index entry of each of the two files. A sync with nothing to do needs no more."""
        return [git_index.entry(self.folder, name) for name in self._names]

    @functools.cached_property
    def position(self) -> GitPosition:
        head = self._ask("rev-parse", "--verify", "--quiet", "HEAD")
        moves = self._ask("rev-list", "--walk-reflogs", "--count", "HEAD", "--")
        stash = self._ask("rev-parse", "--verify", "--quiet", "refs/stash")
        return GitPosition(head, self.entries, int(moves or 0), stash)

    @property
    def tracks_both_files(self) -> bool:
        return all(self.entries)

    def has_touched_files_since(self, then: GitPosition) -> bool:
        """Return False only if git has neither written nor staged either file."""
        if self.entries != then.entries:
            return True
        # Entries without times look the same after each `git stash; git stash pop`.
        if any(map(git_index.has_blank_times, self.entries)):
            return (self.position.moves, self.position.stash) != (then.moves, then.stash)
        return False

    @functools.cached_property
    def commits_left(self) -> list[str]:
        """The commits that a switch, pull or reset has moved HEAD from since the last commit."""
        options = ["--walk-reflogs", f"--max-count={_MAX_MOVES}", "--no-show-signature"]
        moves = (self._ask("log", *options, "--format=%H %gs", "HEAD", "--") or "").splitlines()
        found = []
        for move, previous in itertools.pairwise(moves):
            if move.partition(" ")[2].startswith("commit"):
                break
            found.append(previous.partition(" ")[0])
        return list(dict.fromkeys(found))

    def common_ancestor(self, one: str | None, other: str | None) -> str | None:
        if one is None or other is None:
            return None
        if one == other:
            return one
        return self._ask("merge-base", one, other)

    def at(self, revision: str) -> Pairing | None:
        """Return the pair as a commit or the `INDEX` holds it, if it holds both files readable."""
        if revision not in self._versions:
            self._versions[revision] = self._find(revision)
        return self._versions[revision]

    def staged(self, file: NotebookFile, position: GitPosition) -> NotebookFile | None:
        """Return one file of the pair as the index held it at that position."""
        entry = position.entries[self._pairing.paths.index(file.path)]
        return self._read(file, git_index.blob_of(entry)) if entry else None

    def last_agreed(
        self, commit: str | None, agrees: Callable[[Pairing], bool] = Pairing.agrees
    ) -> dict[str, Pairing]:
        """Return the newest agreeing commits up to `commit`: after a merge, one of each branch."""
        if not commit:
            return {}
        state = self.at(commit)
        if state and agrees(state):
            return {commit: state}
        names = [name for pair in self._names_through_time() for name in pair]
        options = ["--topo-order", "--parents", f"--max-count={MAX_COMMITS}"]
        listed = self._ask("rev-list", *options, commit, "--", *names) or ""
        found = {}
        ancestors_of_found: set[str] = set()
        for line in listed.splitlines():
            child, *parents = line.split()
            if child not in ancestors_of_found:
                state = self.at(child)
                if not (state and agrees(state)):
                    continue
                found[child] = state
            ancestors_of_found.update(parents)
        return found

    def paths_through_time(self) -> Iterator[list[Path]]:
        """Yield the paths of the two files, and then those that they had before each rename."""
        for names in self._names_through_time():
            yield [absolute(self.folder / name) for name in names]

    def _names_through_time(self) -> Iterator[list[str]]:
        yield self._names
        yield from self._former_names  # Finding these can take a walk through all of history.

    @functools.cached_property
    def _former_names(self) -> list[list[str]]:
        found = []
        names = self._before_renames(self._names, "--cached", "HEAD")
        if names != self._names:
            found.append(names)
        start = "HEAD"
        for _ in range(_MAX_RENAMES):
            options = ["--max-count=1", "--no-renames", "--diff-filter=A", "--format=%H"]
            added_in = self._ask("log", *options, "--no-show-signature", start, "--", *names)
            if not added_in:
                break
            start = f"{added_in}^"
            earlier = self._before_renames(names, start, added_in)
            if earlier == names:
                break
            names = earlier
            found.append(names)
        return found

    def _before_renames(self, names: list[str], *change: str) -> list[str]:
        """Return the names that the files had before a change, given as `git diff` takes it."""
        top = git.top_level(self.folder)
        if top is None:
            return names
        options = ["--find-renames", "--diff-filter=R", "--name-status", "-z"]
        fields = (git.ask(top, "diff", *options, *change, "--") or "").split("\0")[:-1]
        former = {}
        for old, new in zip(fields[1::3], fields[2::3], strict=True):
            former[relative(top / new, self.folder)] = relative(top / old, self.folder)
        return [former.get(name, name) for name in names]

    def _find(self, revision: str) -> Pairing | None:
        for main_name, twin_name in self._names_through_time():
            main = self._read(self._pairing.main, f"{revision}:./{main_name}")
            twin = self._read(self._pairing.twin, f"{revision}:./{twin_name}")
            if main and twin:
                return Pairing(main, twin)
        return None

    def _read(self, file: NotebookFile, blob: str) -> NotebookFile | None:
        data = git.ask_bytes(self.folder, "cat-file", "blob", blob)
        try:
            return file.with_data(data) if data else None
        except ProjectError:
            return None

    def _ask(self, *arguments: str) -> str | None:
        return git.ask(self.folder, *arguments)
