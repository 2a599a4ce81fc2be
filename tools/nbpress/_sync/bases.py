"""Which earlier state a pair is merged from. A wrong one makes old text look like an edit."""

from __future__ import annotations

from nbpress._sync import header, history
from nbpress._sync.align import REWRITTEN
from nbpress._sync.merge import Merge, merge
from nbpress._sync.notes import Base, Note, fingerprint
from nbpress._sync.versions import Link


def candidates(link: Link, note: Note | None) -> list[Base]:
    """Return each state that may be the last in which the pair agreed, the likeliest first."""
    if note and _is_current(note, link):
        return [note.base]
    head = history.head(link)
    committed = history.last_agreed(link, head)
    staged = history.at(link, history.INDEX)
    from_git = [Base.of(state) for state in ([staged] if staged and staged.agrees() else committed)]
    if not note:
        return from_git
    if not from_git:
        # If git held both files when the note was taken, it may have put them back since.
        return [] if all(note.index_entries) else [note.base]

    # A commit, pull or checkout has brought another agreed state.
    if committed and _cells(committed) != _cells(history.last_agreed(link, note.head)):
        return from_git
    # Git has undone the sync, as pre-commit does when only one file of the pair is staged.
    if staged and (now := fingerprint(link)) == fingerprint(staged):
        noted_commit = history.at(link, note.head) if note.head else None
        if now == note.started_from or (noted_commit and now == fingerprint(noted_commit)):
            return from_git
    return [note.base, *from_git]


def merge_from(bases: list[Base], link: Link) -> Merge | None:
    """Merge from the base that leaves the fewest conflicts. None if another contradicts it."""
    sides = link.main.cells, link.twin.cells, link.options
    merges = [merge(base.cells, *sides) for base in bases]
    if not merges:
        return None
    best = min(merges, key=lambda result: len(result.conflicts))
    for base, result in zip(bases, merges, strict=True):
        if result is not best:
            # To an older base, a cell that was added, synced and rewritten looks like two.
            wary = merge(base.cells, *sides, same_addition=REWRITTEN)
            if not all(map(wary.allows, best.settled.values())):
                return None
    return best


def for_header(link: Link, note: Note | None) -> Base | None:
    """Headers have a base of their own, as a pair whose cells agree may differ in them."""
    if note and _is_current(note, link):
        return note.base
    states = history.last_agreed(link, history.head(link), header.agrees)
    return Base.of(states[0]) if states else note.base if note else None


def _is_current(note: Note, link: Link) -> bool:
    """While git has touched neither file, every change since the note is an author's."""
    return note.index_entries == history.index_entries(link)


def _cells(states: list[Link]) -> list[object]:
    return [state.twin.cells for state in states]
