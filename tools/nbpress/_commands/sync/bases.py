"""Choose the merge base: the last state in which the two files agreed.

Against a wrong base, old text looks like an edit and replaces the new text. If git has not touched
the files since the last sync, that sync is the base. Otherwise nobody knows, since git does not
record what it did to uncommitted files. So sync does not ask what happened:

1. It lists every state that could be the base: git's, and each note's.
2. It keeps those that fit the files best, and the newest note.
3. It merges from each, and goes on only if none of them contradicts the result.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from nbpress._commands.sync.history import INDEX, History
from nbpress._commands.sync.merge import MergedCells, merge
from nbpress._commands.sync.notes import Memory, MergeBase, SyncNote
from nbpress._notebook import header
from nbpress._notebook.agreement import EVERY_OPTION, Content
from nbpress._notebook.file import Pairing


@dataclass(frozen=True)
class Candidate:
    """A state that could be the merge base."""

    base: MergeBase
    note: SyncNote | None = None
    """The note whose cells it has, if any."""
    is_in_git: bool = False
    """Whether all that the note has is also staged or committed."""


@dataclass(frozen=True)
class BaseChoice:
    merged: MergedCells
    chosen: list[Candidate]
    """The candidates that give this result."""
    dissent: list[MergedCells]
    """The merges from other candidates that contradict it."""


def candidates(memory: Memory) -> list[Candidate]:
    """Return the states that could be the base, the newest note's first."""
    history = memory.history
    if memory.is_undisturbed:
        return [Candidate(memory.notes[0].base, memory.notes[0])]
    in_git = _base_in_git(history)
    if in_git is None and not history.tracks_both_files:  # Then a checkout is just an edit.
        return [Candidate(note.base, note) for note in memory.notes[:1]]
    if in_git is None:
        return [Candidate(note.base, note) for note in memory.notes]

    found = []
    for note in memory.notes:
        # After `git stash; git pull; git stash pop`, the files agree on the note plus the pull.
        fork = history.common_ancestor(note.position.head, history.position.head)
        git_wins, note_wins = _combined(_base_at(history, fork), in_git, note.base)
        found.append(Candidate(note_wins, note, is_in_git=note_wins.cells == in_git.cells))
        if git_wins != note_wins:
            found.append(Candidate(git_wins))
    return [*found, Candidate(in_git)]


def choose(possible: list[Candidate], pairing: Pairing) -> BaseChoice:
    """Merge from the candidates that fit the two files best.

    An author edits one file at a time. So if both files show the same change from some state, they
    must have agreed again after it, and that state is not the base.
    """
    ours, theirs, options = pairing.main.cells, pairing.twin.cells, pairing.options
    trials: list[tuple[Candidate, MergedCells]] = []
    for candidate in possible:
        # A cell that was added, synced and then rewritten in one file looks like two new cells
        # from an older base. So a trial takes any two cells added in one place for one.
        trial = merge(candidate.base.cells, ours, theirs, options, is_lenient=True)
        trials.append((candidate, trial))
    fewest = min(trial.shared_changes for _, trial in trials)
    fitting = [(candidate, trial) for candidate, trial in trials if trial.shared_changes == fewest]

    # Of the candidates that fit, the one with the fewest conflicts gives the result.
    best, best_trial = min(fitting, key=lambda each: len(each[1].conflicts))
    merged = merge(best.base.cells, ours, theirs, options)
    new_lines = _lines([*ours, *theirs]) - _lines(best.base.cells)

    # Each of the others that fit either gives the same result, or may contradict it.
    chosen, dissent = [], []
    for candidate, trial in trials:
        fits = trial.shared_changes == fewest
        # The newest note counts even if it fits worse, since two files can change alike by chance.
        is_newest = candidate is possible[0]
        if not fits and not is_newest:
            continue
        if trial.settled == best_trial.settled:
            if fits:
                chosen.append(candidate)
            continue
        # A cell that is edited again after each sync conflicts from all but the newest base. So a
        # conflict in this trial still allows a result that takes the cell from either file.
        allows_result = all(map(trial.allows, merged.settled.values()))
        # But if a file has a line of this candidate that the best one lacks, it may be the base.
        may_be_the_base = fits and not new_lines.isdisjoint(_lines(candidate.base.cells))
        if not allows_result or (may_be_the_base and not merged.conflicts):
            dissent.append(trial)
    return BaseChoice(merged, chosen, dissent)


def _lines(cells: list[Content]) -> set[str]:
    """Return the lines of all the cells, except blank ones."""
    lines: set[str] = set()
    for cell in cells:
        lines.update(line for line in cell.source.split("\n") if line.strip())
    return lines


def for_header(memory: Memory) -> list[MergeBase]:
    """Return the possible bases of the headers, which may differ while the cells agree."""
    if memory.is_undisturbed:
        return [memory.notes[0].base]
    found = [note.base for note in memory.notes]
    history = memory.history
    committed = history.last_agreed(history.position.head, header.agrees)
    found += map(MergeBase.of, committed.values())
    if not found:
        staged = history.at(INDEX)
        if staged:
            found.append(MergeBase.of(staged))
    return found


def _base_in_git(history: History) -> MergeBase | None:
    """Return the staged pair if its files agree, and otherwise the last committed agreement."""
    staged = history.at(INDEX)
    if staged and staged.agrees():
        return MergeBase.of(staged)
    return _base_at(history, history.position.head)


def _base_at(history: History, commit: str | None) -> MergeBase | None:
    """Return the last committed agreement. After a merge, it has the changes of each branch."""
    agreed = history.last_agreed(commit)
    if not agreed:
        return None
    first, *others = agreed
    base = MergeBase.of(agreed[first])
    for other in others:
        fork = history.common_ancestor(first, other)
        base, _ = _combined(_base_at(history, fork), base, MergeBase.of(agreed[other]))
    return base


def _combined(
    fork: MergeBase | None, one: MergeBase, other: MergeBase
) -> tuple[MergeBase, MergeBase]:
    """Return a state with the changes that each of two states has made since their `fork`.

    It comes twice: first as `one` wins any conflicts, and then as `other` does.
    """
    if fork is None or one.cells in (fork.cells, other.cells):
        return other, other
    merged = merge(fork.cells, one.cells, other.cells, EVERY_OPTION, is_lenient=True)
    runs = dict(zip(other.cells + one.cells, other.runs + one.runs, strict=True))

    def as_base(cells: list[Content]) -> MergeBase:
        return replace(one, cells=cells, runs=[runs.get(cell, "") for cell in cells])

    return as_base(merged.settled["ipynb"]), as_base(merged.settled["text"])
