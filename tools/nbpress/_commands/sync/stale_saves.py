"""Notice a file that has gone back to an older copy of itself.

An editor that had not reloaded the file may have saved it, or `git restore` may have put it back.
Such a file lacks edits that were synced. Compared with the merge base, that looks as if the author
had taken them back, and a plain merge would erase them from the other file as well.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from nbpress._commands.sync import git_index
from nbpress._commands.sync.bases import Candidate
from nbpress._commands.sync.history import History
from nbpress._commands.sync.merge import SIDES, Side, other_side
from nbpress._commands.sync.notes import Memory, MergeBase, Snapshot, SyncNote
from nbpress._notebook.agreement import Content
from nbpress._notebook.align import EDITED, align, likeness
from nbpress._notebook.file import NotebookFile, Pairing

_Fate = Literal["kept", "missing", "unclear"]
"""What has become of one change that was synced."""


def find_older_copy(pairing: Pairing, memory: Memory, chosen: list[Candidate]) -> Snapshot | None:
    """Return the older copy from which one of the files seems to have been made, if any."""
    suspects = list(_from_before_a_checkout(pairing, memory.history, chosen[0].base))
    for candidate in chosen:
        note = candidate.note
        if note is None or (candidate.is_in_git and note is not memory.notes[0]):
            continue  # The newest note knows all that editors hold, and git the rest.
        for side in SIDES:
            copies = [copy for copy in reversed(note.overwritten) if copy.side == side]
            if not candidate.is_in_git:
                copies += _restorable(pairing, side, memory, note)
            suspects += [copy for copy in copies if _has_gone_back_to(copy, pairing, memory, note)]

    def distance(copy: Snapshot) -> int:
        return len(set(copy.cells) ^ set(Snapshot.of(pairing, copy.side).cells))

    return min(suspects, key=distance, default=None)


def as_merge_base(copy: Snapshot, pairing: Pairing) -> MergeBase:
    """Return the base from which a merge keeps both the synced edits and those made since."""
    # A snapshot lacks the options that a twin may hold but need not, such as Colab's `cellView`.
    in_full = {pairing.options.as_in_twin(cell): cell for cell in pairing.twin.cells}
    cells = [in_full.get(cell, cell) for cell in copy.cells]
    return MergeBase(cells, copy.runs, copy.header, copy.header)


def _from_before_a_checkout(
    pairing: Pairing, history: History, base: MergeBase
) -> Iterator[Snapshot]:
    """Yield each version that a pull or a switch replaced, if just one file has gone back to it."""
    head = history.position.head
    for commit in history.commits_left:
        if head is None or history.common_ancestor(commit, head) == head:
            continue  # A step back in history brings nothing that an old copy could erase.
        before, after = history.at(commit), history.at(head)
        if not (before and after):
            continue
        for side in SIDES:
            copy, now = Snapshot.of(before, side), Snapshot.of(pairing, side)
            other = Snapshot.of(pairing, other_side(side))
            agreed = base.snapshot(pairing, side)
            if not _lacks_the_changes(now, copy, Snapshot.of(after, side)):
                continue
            # After `git reset`, or once the author has taken them back, the base lacks them too.
            if not _lacks_the_changes(now, copy, agreed):
                continue
            if not _lacks_the_changes(other, copy, agreed):
                yield copy


def _restorable(pairing: Pairing, side: Side, memory: Memory, note: SyncNote) -> list[Snapshot]:
    """Return the versions to which `git restore` may have put the file back since the note."""
    history = memory.history
    if memory.is_undisturbed or not history.tracks_both_files:
        return []
    versions = [history.staged(_file(pairing, side), note.position)]
    if note.position.head:
        committed = history.at(note.position.head)
        if committed:
            versions.append(_file(committed, side))
    return [_snapshot(pairing, side, version) for version in versions if version]


def _has_gone_back_to(copy: Snapshot, pairing: Pairing, memory: Memory, note: SyncNote) -> bool:
    """Return True if the file lacks what was synced since `copy`, while the other file has it."""
    synced = note.base.snapshot(pairing, copy.side)
    now = Snapshot.of(pairing, copy.side)
    other = Snapshot.of(pairing, other_side(copy.side))
    staged = _staged_since(note, pairing, copy.side, memory)
    is_as_git_has_it = staged is not None and staged.cells == now.cells
    is_tracked_alone = is_as_git_has_it and not memory.history.tracks_both_files
    has_moved = memory.history.position.moves != note.position.moves
    if is_tracked_alone and has_moved and memory.history.commits_left:
        return False  # A switch of branches changes only the file that git tracks.

    fates = _fates(copy, synced, now)
    if "kept" in fates:
        return False  # A file is reloaded whole or not at all, so one kept change proves it.
    if "missing" not in fates:
        # As when "a = 1" was synced to "a = 2", and is now "a = 3". Git may have seen
        # the step in between.
        if not (staged and _lacks_the_changes(staged, copy, synced)):
            return False
        other = _staged_since(note, pairing, other.side, memory) or other
    # If the other file lacks them too, git has taken both files back, and nothing can be erased.
    return not _lacks_the_changes(other, copy, synced)


def _staged_since(note: SyncNote, pairing: Pairing, side: Side, memory: Memory) -> Snapshot | None:
    """Return the file as git has staged or written it since the note, if git has."""
    position = memory.history.position
    entry = position.entries[SIDES.index(side)]
    if entry == note.position.entries[SIDES.index(side)] or git_index.has_blank_times(entry):
        return None
    version = memory.history.staged(_file(pairing, side), position)
    return _snapshot(pairing, side, version) if version else None


def _file(pairing: Pairing, side: Side) -> NotebookFile:
    return pairing.main if side == "ipynb" else pairing.twin


def _snapshot(pairing: Pairing, side: Side, version: NotebookFile) -> Snapshot:
    """Return a snapshot of `version`, as if it were the pairing's file on that side."""
    if side == "ipynb":
        return Snapshot.of(Pairing(version, pairing.twin), side)
    return Snapshot.of(Pairing(pairing.main, version), side)


def _lacks_the_changes(version: Snapshot, old: Snapshot, synced: Snapshot) -> bool:
    """Return True if `version` lacks a change made between `old` and `synced`, and keeps none."""
    fates = _fates(old, synced, version)
    return "missing" in fates and "kept" not in fates


def _fates(old: Snapshot, synced: Snapshot, now: Snapshot) -> set[_Fate]:
    """Return what has become, in `now`, of each change from `old` to `synced`."""
    fates = set(_cell_fates(old.cells, synced.cells, now.cells))
    for key in old.header.keys() | synced.header.keys():
        fates.add(_fate(old.header.get(key), synced.header.get(key), now.header.get(key)))
    return fates


def _fate(overwritten: object, synced: object, now: object) -> _Fate:
    """Return what has become of one value, which sync changed from `overwritten` to `synced`."""
    if overwritten == synced or now not in (overwritten, synced):
        return "unclear"
    return "kept" if now == synced else "missing"


def _cell_fates(old: list[Content], synced: list[Content], now: list[Content]) -> Iterator[_Fate]:
    """Yield the fate of each cell that sync edited, added or deleted, and of their order.

    A deletion or a move is never "kept", since an author can easily make it again in an old copy.
    """
    origins = align(old, synced)
    old_to_now = {origin: index for index, origin in align(old, now).items()}
    synced_to_now = {origin: index for index, origin in align(synced, now).items()}
    for index, cell in enumerate(synced):
        successor = None
        if index in synced_to_now:
            successor = now[synced_to_now[index]]
        origin = origins.get(index)
        if origin is None:  # Sync added the cell.
            if successor and likeness(cell, successor) >= EDITED:
                yield "kept"
            else:
                yield "missing"
        elif old[origin] != cell:  # Sync edited the cell.
            if successor != cell and origin in old_to_now:
                successor = now[old_to_now[origin]]
            if successor:
                yield _fate_of_edit(old[origin], cell, successor)
            else:
                yield "unclear"

    unchanged = {index for origin, index in synced_to_now.items() if now[index] == synced[origin]}
    for origin in set(range(len(old))) - set(origins.values()):  # Sync deleted it.
        place = old_to_now.get(origin)
        is_back = (
            place is not None
            and place not in unchanged
            and likeness(old[origin], now[place]) >= EDITED
        )
        if is_back:
            yield "missing"

    synced_order = [origins[index] for index in sorted(origins) if origins[index] in old_to_now]
    for upper, lower in itertools.pairwise(synced_order):
        if upper > lower and old_to_now[upper] > old_to_now[lower]:  # Sync's swap is undone.
            yield "missing"


def _fate_of_edit(old: Content, synced: Content, now: Content) -> _Fate:
    """Return whether the cell `now` still has the edit that turned `old` into `synced`.

    If the cell was edited again, the version that it is nearer to decides.
    """
    if now in (old, synced):
        return _fate(old, synced, now)
    to_old, to_synced = _distance(now, old), _distance(now, synced)
    if to_old == to_synced:  # As when "a = 1" was synced to "a = 2", and is now "a = 3".
        return "unclear"
    return "missing" if to_old < to_synced else "kept"


def _distance(one: Content, other: Content) -> int:
    """Count the pairs of neighbouring words and signs that only one of the cells has."""
    ours, theirs = _token_pairs(one), _token_pairs(other)
    return (ours - theirs).total() + (theirs - ours).total()


def _token_pairs(cell: Content) -> Counter[tuple[str, str]]:
    tokens = re.findall(r"\w+|\S", str(cell))
    return Counter(itertools.pairwise([*tokens, ""]))
