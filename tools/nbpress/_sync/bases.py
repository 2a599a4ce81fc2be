"""Which earlier state a pair is merged from. A wrong one makes old text look like an edit."""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._notebooks.agreement import Content
from nbpress._sync import header, history
from nbpress._sync.align import REWRITTEN
from nbpress._sync.merge import MergedCells, merge
from nbpress._sync.notes import MergeBase, SyncNote, fingerprint
from nbpress._sync.versions import Pairing


@dataclass(frozen=True)
class BaseCandidates:
    bases: list[MergeBase]
    """Each state that may be the last in which the pair agreed, the likeliest first."""
    doubts: list[list[Content]] = field(default_factory=list)
    """States too unlikely to merge from, with which a merge must still be consistent."""


def gather(pairing: Pairing, note: SyncNote | None) -> BaseCandidates:
    activity = note and history.activity_since(note.position, pairing)
    if note and activity == "none":  # Every change since the note is an author's.
        return BaseCandidates([note.base])
    committed = history.last_agreed(pairing, history.head(pairing))
    staged = history.at(pairing, history.INDEX)
    from_git = [
        MergeBase.of(state) for state in ([staged] if staged and staged.agrees() else committed)
    ]
    # A commit, pull or checkout that brings another agreed state overtakes the note.
    if not note or (committed and _cells(committed) != _cells(_agreed_at(note, pairing))):
        return BaseCandidates(from_git)
    if not staged and not from_git:  # Git holds one file at most, so a checkout is an edit.
        return BaseCandidates([note.base])
    if activity == "rewriting" or (staged and staged.agrees()):
        is_undone = staged and _is_sync_undone(note, pairing, staged)
        return BaseCandidates(from_git, [] if is_undone else [note.base.cells])
    # Before it was staged, a file may have been put back to what git held at the time.
    restorable = [
        [pairing.options.as_in_twin(cell) for cell in old.cells] if old.is_ipynb else old.cells
        for old in history.staged_at(note.position, pairing)
    ]
    return BaseCandidates([note.base], [base.cells for base in from_git] + restorable)


def _agreed_at(note: SyncNote, pairing: Pairing) -> list[Pairing]:
    return history.last_agreed(pairing, note.position.head)


def _cells(states: list[Pairing]) -> list[list[Content]]:
    return [state.twin.cells for state in states]


def _is_sync_undone(note: SyncNote, pairing: Pairing, staged: Pairing) -> bool:
    """pre-commit undoes a sync each time that only one file of the pair is staged."""
    noted_commit = history.at(pairing, note.position.head) if note.position.head else None
    earlier = (note.started_from, noted_commit and fingerprint(noted_commit))
    return fingerprint(pairing) == fingerprint(staged) and fingerprint(pairing) in earlier


def merge_from(evidence: BaseCandidates, pairing: Pairing) -> MergedCells | None:
    """Merge from the base that leaves the fewest conflicts. None if another contradicts it."""
    if not evidence.bases:
        return None
    sides = pairing.main.cells, pairing.twin.cells, pairing.options
    stories = [base.cells for base in evidence.bases] + evidence.doubts
    if all(cells == stories[0] for cells in stories):
        return merge(stories[0], *sides)
    # To an older base, a cell that was added, synced and then rewritten looks like two.
    wary = [merge(cells, *sides, same_addition=REWRITTEN) for cells in stories]
    best = min(range(len(evidence.bases)), key=lambda index: len(wary[index].conflicts))
    result = merge(stories[best], *sides)
    others = (other for cells, other in zip(stories, wary, strict=True) if cells != stories[best])
    is_sure = all(other.allows(cells) for other in others for cells in result.settled.values())
    return result if is_sure else None


def for_header(pairing: Pairing, note: SyncNote | None) -> MergeBase | None:
    """Headers have a base of their own, as a pair whose cells agree may differ in them."""
    if note and history.activity_since(note.position, pairing) == "none":
        return note.base
    states = history.last_agreed(pairing, history.head(pairing), header.agrees)
    return MergeBase.of(states[0]) if states else note.base if note else None
