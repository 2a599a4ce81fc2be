"""Choose the merge base, from git and sync's own notes.

The choice matters: against a wrong base, old text looks like an edit and replaces the new text.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._commands.sync import header, history
from nbpress._commands.sync.merge import MergedCells, merge
from nbpress._commands.sync.notes import MergeBase, SyncNote, fingerprint
from nbpress._commands.sync.versions import Pairing
from nbpress._notebook.agreement import Content
from nbpress._notebook.align import REWRITTEN


@dataclass(frozen=True)
class BaseCandidates:
    likely: list[MergeBase]
    """Each state that may be the last in which the pair agreed, the likeliest first."""
    unlikely: list[list[Content]] = field(default_factory=list)
    """Never merged from, but sync stops if one of them would give another result."""

    @property
    def cell_lists(self) -> list[list[Content]]:
        return [base.cells for base in self.likely] + self.unlikely

    @property
    def is_unanimous(self) -> bool:
        return all(cells == self.cell_lists[0] for cells in self.cell_lists)


def gather(pairing: Pairing, note: SyncNote | None) -> BaseCandidates:
    activity = history.activity_since(note.position, pairing) if note else None
    if note and activity == "none":  # Every change since the note is an author's.
        return BaseCandidates([note.base])
    committed = history.last_agreed(pairing, history.head(pairing))
    staged = history.at(pairing, history.INDEX)
    agreed_in_index = [staged] if staged and staged.agrees() else []
    from_git = [MergeBase.of(state) for state in agreed_in_index or committed]
    if not note or _is_overtaken(note, pairing, committed):
        return BaseCandidates(from_git)
    if not staged and not from_git:  # Git holds one file at most, so a checkout is an edit.
        return BaseCandidates([note.base])
    if activity == "rewriting" or agreed_in_index:
        is_note_void = staged and _git_took_back_the_sync(note, pairing, staged)
        return BaseCandidates(from_git, [] if is_note_void else [note.base.cells])
    # Staging hides whether `git restore` had put a file back first, to what was staged before.
    restorable = [
        [pairing.options.as_in_twin(cell) for cell in old.cells] if old.is_ipynb else old.cells
        for old in history.staged_at(note.position, pairing)
    ]
    return BaseCandidates([note.base], [base.cells for base in from_git] + restorable)


def is_known(pairing: Pairing, note: SyncNote | None) -> bool:
    """Tell whether the next sync would take the present state for its base, with no new note."""
    candidates = gather(pairing, note)
    return candidates.likely[:1] == [MergeBase.of(pairing)] and candidates.is_unanimous


def _is_overtaken(note: SyncNote, pairing: Pairing, committed: list[Pairing]) -> bool:
    """Tell whether a commit, pull or checkout has brought another agreed state since the note."""
    if not committed:
        return False
    then = history.last_agreed(pairing, note.position.head)
    return [state.twin.cells for state in committed] != [state.twin.cells for state in then]


def _git_took_back_the_sync(note: SyncNote, pairing: Pairing, staged: Pairing) -> bool:
    """pre-commit does that each time that only one file of the pair is staged."""
    noted_commit = history.at(pairing, note.position.head) if note.position.head else None
    before_the_sync = (note.started_from, noted_commit and fingerprint(noted_commit))
    now = fingerprint(pairing)
    return now == fingerprint(staged) and now in before_the_sync


def merge_from(candidates: BaseCandidates, pairing: Pairing) -> MergedCells | None:
    """Merge from the base that leaves the fewest conflicts. None if another contradicts it."""
    if not candidates.likely:
        return None
    sides = pairing.main.cells, pairing.twin.cells, pairing.options
    bases = candidates.cell_lists
    if candidates.is_unanimous:
        return merge(bases[0], *sides)
    # A cell that was added, synced and then rewritten in one file looks like two new cells from
    # an older base. These trial merges take any two cells added in one place for one.
    trials = [merge(base, *sides, same_addition=REWRITTEN) for base in bases]
    best = min(range(len(candidates.likely)), key=lambda index: len(trials[index].conflicts))
    result = merge(bases[best], *sides)
    others = (trial for base, trial in zip(bases, trials, strict=True) if base != bases[best])
    is_sure = all(other.allows(cells) for other in others for cells in result.settled.values())
    return result if is_sure else None


def for_header(pairing: Pairing, note: SyncNote | None) -> MergeBase | None:
    """Headers have a base of their own, as a pair whose cells agree may differ in them."""
    if note and history.activity_since(note.position, pairing) == "none":
        return note.base
    if states := history.last_agreed(pairing, history.head(pairing), header.agrees):
        return MergeBase.of(states[0])
    if note:
        return note.base
    staged = history.at(pairing, history.INDEX)
    return MergeBase.of(staged) if staged else None
