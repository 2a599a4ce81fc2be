"""Choose the merge base, from git and sync's own notes.

The choice matters: against a wrong base, old text looks like an edit and replaces the new text.
Git does not record what it did to uncommitted files. A stash that was popped, for one, leaves the
same reflog as a hard reset. So git only proposes bases, and the files' content decides among them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from nbpress._commands.sync import history
from nbpress._commands.sync.merge import MergedCells, merge
from nbpress._commands.sync.notes import MergeBase, SyncNote, fingerprint
from nbpress._notebook import header
from nbpress._notebook.agreement import EVERY_OPTION, Content
from nbpress._notebook.file import NotebookFile, Pairing


@dataclass(frozen=True)
class Candidates:
    likely: list[MergeBase]
    """The states that git's records point to, the likeliest first."""
    unlikely: list[list[Content]] = field(default_factory=list)
    """Never merged from, but sync stops if one of them would give another result."""
    others: Callable[[], list[MergeBase]] = list
    """Finds further states in which the pair agreed, which takes many questions to git. One of
    them is chosen only if it fits the files better."""
    others_settle_conflicts: bool = False
    """Whether fewer conflicts make a better fit. They do not if git may have left the two files
    different, by restoring one or checking out an unsynced commit: such a conflict is real."""
    has_kept_edits: bool = False
    """Git's last step kept the uncommitted edits. A state that fits worse is then ruled out."""


@dataclass(frozen=True)
class BaseChoice:
    base: MergeBase
    merged: MergedCells
    dissent: list[MergedCells] = field(default_factory=list)
    """The merges from other possible bases that give another result."""


def gather(pairing: Pairing, note: SyncNote | None) -> Candidates:
    activity = history.activity_since(note.position, pairing) if note else None
    if note and activity == "none":  # Every change since the note is an author's.
        return Candidates([note.base])
    committed = history.last_agreed(pairing, history.head(pairing))
    staged = history.at(pairing, history.INDEX)
    agreed_in_index = [staged] if staged and staged.agrees() else []
    from_git = [MergeBase.of(state) for state in agreed_in_index or committed]
    if not note:
        return Candidates(from_git)
    if not staged and not from_git:  # Git holds one file at most, so a checkout is an edit.
        return Candidates([note.base])

    rebased, is_overtaken = _rebased(note.base, note.position.head, pairing, committed)

    @functools.cache
    def others() -> list[MergeBase]:
        return [rebased, note.base, *from_git, *_earlier_bases(note, pairing, committed)]

    in_head = history.at(pairing, "HEAD")
    is_head_synced = not in_head or in_head.agrees()
    if activity == "unstaging":  # Git left uncommitted edits in both files.
        likely = [rebased, note.base]
        if staged and _was_taken_back_by_hand(note, pairing, staged):
            return Candidates([base for base in likely if base.cells != staged.twin.cells])
        unlikely = [base.cells for base in from_git]
        return Candidates(likely, unlikely, others, is_head_synced, has_kept_edits=True)
    if activity == "staging" and not (is_overtaken or agreed_in_index):
        # Before a file was staged, `git restore` may have put it back to what was staged then.
        restorable = [
            _as_in_twin(old, pairing) for old in history.staged_at(note.position, pairing)
        ]
        return Candidates([note.base], [base.cells for base in from_git] + restorable, others)
    if staged and _git_took_back_the_sync(note, pairing, staged):
        return Candidates(from_git)
    restored = [
        _as_in_twin(version, pairing)
        for version in history.restored_since(note.position, pairing)
        if pairing.options.first_difference(version.cells, note.base.cells) is not None
    ]
    unlikely = [rebased.cells, *restored]
    were_left_equal = activity == "rewriting" and is_head_synced and not restored
    return Candidates(from_git, unlikely, others, others_settle_conflicts=were_left_equal)


def is_known(pairing: Pairing, note: SyncNote | None) -> bool:
    """Tell whether the next sync would take the present state for its base, with no new note."""
    candidates, now = gather(pairing, note), MergeBase.of(pairing)
    rest = [base.cells for base in candidates.likely] + candidates.unlikely
    return candidates.likely[:1] == [now] and all(cells == now.cells for cells in rest)


def _rebased(
    base: MergeBase, head_then: str | None, pairing: Pairing, committed: list[Pairing]
) -> tuple[MergeBase, bool]:
    """Add to a noted base what commits have changed since, and tell whether they have.

    That is what the files hold after `git stash; git pull; git stash pop`.
    """
    then = history.last_agreed(pairing, head_then) if committed else []
    if [state.twin.cells for state in committed] == [state.twin.cells for state in then]:
        return base, False
    now = MergeBase.of(committed[0])
    if not then:
        return now, True
    cells = merge(then[0].twin.cells, now.cells, base.cells, EVERY_OPTION).settled["ipynb"]
    runs = dict(zip(base.cells + now.cells, base.runs + now.runs, strict=True))
    return replace(now, cells=cells, runs=[runs.get(cell, "") for cell in cells]), True


def _earlier_bases(
    note: SyncNote, pairing: Pairing, committed: list[Pairing]
) -> Iterator[MergeBase]:
    """Yield further guesses from the note's time, and the bases of older notes."""
    # `git reset HEAD~` takes a commit back, and leaves its changes in the files.
    fork = history.common_ancestor(pairing, note.position.head)
    yield _rebased(note.base, fork, pairing, committed)[0]
    yield from map(MergeBase.of, history.last_agreed(pairing, note.position.head))
    for earlier in note.set_aside:
        yield _rebased(earlier.base, earlier.head, pairing, committed)[0]
        yield earlier.base


def _as_in_twin(version: NotebookFile, pairing: Pairing) -> list[Content]:
    cells = version.cells
    return [pairing.options.as_in_twin(cell) for cell in cells] if version.is_ipynb else cells


def _was_taken_back_by_hand(note: SyncNote, pairing: Pairing, staged: Pairing) -> bool:
    """Tell whether a file that git left modified is now as the index holds it, unlike the note."""
    is_back = pairing.main.cells == staged.main.cells or pairing.twin.cells == staged.twin.cells
    return is_back and staged.agrees() and staged.twin.cells != note.base.cells


def _git_took_back_the_sync(note: SyncNote, pairing: Pairing, staged: Pairing) -> bool:
    """Tell whether git has put both files back to where the last sync started.

    pre-commit does so whenever only one file of the pair is staged.
    """
    noted_commit = history.at(pairing, note.position.head) if note.position.head else None
    before_the_sync = (note.started_from, noted_commit and fingerprint(noted_commit))
    now = fingerprint(pairing)
    return now == fingerprint(staged) and now in before_the_sync


def choose(candidates: Candidates, pairing: Pairing) -> BaseChoice:
    """Merge from the base that fits the two files best.

    An author edits one file at a time. So the more changes both files share, seen from some base,
    the surer it is that they agreed again after it.
    """
    sides = pairing.main.cells, pairing.twin.cells, pairing.options
    trials: dict[tuple[Content, ...], MergedCells] = {}

    def trial(cells: list[Content]) -> MergedCells:
        # A cell that was added, synced and then rewritten in one file looks like two new cells
        # from an older base. So a trial takes any two cells added in one place for one.
        if (key := tuple(cells)) not in trials:
            trials[key] = merge(cells, *sides, is_lenient=True)
        return trials[key]

    def misfit(base: MergeBase) -> tuple[int, bool, int]:
        is_barred = base not in candidates.likely and not candidates.others_settle_conflicts
        return trial(base.cells).shared_changes, is_barred, len(trial(base.cells).conflicts)

    # After a git merge each branch lacks the other's edits, so among these, conflicts count first.
    best = min(candidates.likely, key=lambda base: (len(trial(base.cells).conflicts), misfit(base)))
    if any(misfit(best)):
        likely = [base.cells for base in candidates.likely]
        best = min([best, *(b for b in candidates.others() if b.cells not in likely)], key=misfit)
    rest = [base.cells for base in candidates.likely] + candidates.unlikely
    # Fit alone proves little: the result of an earlier sync of these very edits fits perfectly, and
    # a merge from it would reverse them. So all other stories must allow the result.
    if candidates.has_kept_edits and best in candidates.likely:
        rest += [base.cells for base in candidates.others()]
        rest = [cells for cells in rest if trial(cells).shared_changes <= misfit(best)[0]]
    merged = merge(best.cells, *sides)
    doubts = (trial(cells) for cells in rest if cells != best.cells)
    dissent = [other for other in doubts if not all(map(other.allows, merged.settled.values()))]
    return BaseChoice(best, merged, dissent)


def for_header(pairing: Pairing, note: SyncNote | None) -> MergeBase | None:
    """Headers have a base of their own, as a pair whose cells agree may differ in them."""
    if note and history.activity_since(note.position, pairing) == "none":
        return note.base
    committed = history.last_agreed(pairing, history.head(pairing), header.agrees)
    known = [*map(MergeBase.of, committed[:1]), *([note.base] if note else [])]
    if not known:
        staged = history.at(pairing, history.INDEX)
        return MergeBase.of(staged) if staged else None

    def conflicts(base: MergeBase) -> int:
        ours, theirs = header.changes(pairing, base.main_header, base.twin_header)
        return len(ours.keys() & theirs.keys())

    return min(known, key=conflicts)
