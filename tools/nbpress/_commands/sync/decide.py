"""Work out what a notebook and its twins should hold, or stop if that cannot be told."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._commands.sync import bases, stale_saves
from nbpress._commands.sync.bases import BaseChoice, Candidates
from nbpress._commands.sync.merge import CellConflict, Side, merge
from nbpress._commands.sync.notes import MergeBase, Notes, SyncNote
from nbpress._commands.sync.stale_saves import Snapshot
from nbpress._notebook import header
from nbpress._notebook.agreement import EVERY_OPTION, Content, number_at, prose_joined
from nbpress._notebook.align import align
from nbpress._notebook.file import NotebookFile, Pairing
from nbpress._notebook.pairing import Twin

_PREFER = "make them equal, or run again with `--prefer ipynb` or `--prefer text`"
_DELETE_ONE = "make them equal, or delete the outdated twin to have it made again"

WhyNoBase = Literal["unknown", "ambiguous", "undone"]
_REASONS: dict[WhyNoBase, str] = {
    "unknown": "no earlier state is known in which they agreed",
    "ambiguous": "either could hold the edit, as git and the last sync tell different stories",
    "undone": "their last sync was undone",
}


@dataclass
class MergedNotebook:
    cells: list[Content]
    header: Json = field(default_factory=dict)
    """The metadata that an author changed, in whichever file. None marks a removal."""
    outdated_outputs: set[int] = field(default_factory=set)
    """The numbers of cells that were edited in the .ipynb, and have not run since."""
    remarks: list[Problem] = field(default_factory=list)


def decide(
    main: NotebookFile,
    twins: list[NotebookFile],
    notes: Notes,
    prefer: Side | None,
    was_undone: bool,
) -> MergedNotebook:
    merged = MergedNotebook(main.cells)
    prefer = prefer if main.is_ipynb else None  # It cannot choose between two text files.
    for twin in twins:
        pairing = Pairing(main, twin)
        if pairing.agrees() and header.agrees(pairing):
            continue
        note = notes.recall(pairing)
        older_base = None
        if not pairing.agrees():
            if was_undone:  # A merge from any base would drop what the undo brought back.
                cells = _without_base(pairing, prefer, "undone")
            else:
                cells, older_base = _merged_cells(pairing, note, prefer, merged)
            merged.cells = _with_other_twins(pairing, cells, merged.cells)
        # Headers with no base are left to differ: that changes no cell and fails no build.
        if not header.agrees(pairing) and (base := older_base or bases.for_header(pairing, note)):
            for key, value in _merged_header(pairing, base, prefer).items():
                if merged.header.setdefault(key, value) != value:
                    raise ProjectError(_header_conflict_between_twins(pairing, key))
    return merged


def _merged_cells(
    pairing: Pairing, note: SyncNote | None, prefer: Side | None, merged: MergedNotebook
) -> tuple[list[Content], MergeBase | None]:
    """Return the cells, and the base of a stale save if there was one. Adds to `merged`."""
    candidates, older_base = bases.gather(pairing, note), None
    if not candidates.likely:
        return _without_base(pairing, prefer, "unknown"), None
    choice = bases.choose(candidates, pairing)
    if note and choice.base.cells == note.base.cells:
        older_base = _base_of_stale_save(pairing, note, prefer, merged.remarks)
    if older_base:
        candidates = Candidates([older_base])
        choice = bases.choose(candidates, pairing)
    for base in (choice.base, *candidates.likely):
        merged.outdated_outputs.update(_edited_but_not_run(pairing.main, base))
    return _settle(pairing, choice, prefer), older_base


def _edited_but_not_run(main: NotebookFile, base: MergeBase) -> Iterator[int]:
    """Yield the number of each edited cell that still has the outputs that it had in the base."""
    for index, origin in align(base.cells, main.cells).items():
        cell, run = main.cells[index], main.run_fingerprints[index]
        if cell.body != base.cells[origin].body and run and run == base.runs[origin]:
            yield cell.number


def _base_of_stale_save(
    pairing: Pairing, note: SyncNote, prefer: Side | None, remarks: list[Problem]
) -> MergeBase | None:
    """If a file was saved from a version that sync has overwritten, return that as the base.

    The author may instead have taken the synced edit back on purpose, so only `prefer` can tell.
    """
    suspects = []
    for old in reversed(note.overwritten):
        synced, now = note.base.snapshot(pairing, old.side), Snapshot.of(pairing, old.side)
        other = Snapshot.of(pairing, "text" if old.side == "ipynb" else "ipynb")
        # If the other file lacks the synced edit too, git took it back, and nothing can be erased.
        if now.cells == synced.cells or stale_saves.cells_descend_from(old, synced, other):
            continue
        if stale_saves.is_plain_undo(old, now):
            file = pairing.main if old.side == "ipynb" else pairing.twin
            cause = "it is back to what it held before an earlier sync, so that edit is undone"
            remarks.append(Problem(file.name, cause))
            return None
        if stale_saves.descends_from(old, synced, now):
            suspects.append((len(set(old.cells) ^ set(now.cells)), old))
    if not suspects:
        return None
    _, nearest = min(suspects, key=lambda suspect: suspect[0])
    if prefer is None:
        raise ProjectError(_stale_save(pairing, nearest.side))
    if prefer == nearest.side:
        return None
    # A snapshot lacks the options that a twin may hold but need not, such as Colab's `cellView`.
    in_full = {pairing.options.as_in_twin(cell): cell for cell in note.base.cells}
    cells = [in_full.get(cell, cell) for cell in nearest.cells]
    return MergeBase(cells, nearest.runs, nearest.header, nearest.header)


def _settle(pairing: Pairing, choice: BaseChoice, prefer: Side | None) -> list[Content]:
    if choice.dissent and prefer is None:
        return _without_base(pairing, prefer, "ambiguous")
    if choice.merged.conflicts and prefer is None:
        conflicts = choice.merged.conflicts
        raise ProjectError(*(_cell_conflict(pairing, found) for found in conflicts))
    side = prefer or "ipynb"
    cells, loser = choice.merged.settled[side], pairing.twin if side == "ipynb" else pairing.main
    # The preferred file wins each cell that it wins from any base. The other's edits stay.
    for other in choice.dissent:
        cells = merge(loser.cells, cells, other.settled[side], pairing.options).settled["ipynb"]
    return cells


def _without_base(pairing: Pairing, prefer: Side | None, why: WhyNoBase) -> list[Content]:
    ours, theirs, options = pairing.main.cells, pairing.twin.cells, pairing.options
    if prefer == "ipynb":
        return ours
    if prefer == "text":
        origins = align(ours, theirs)
        return [
            options.with_hidden_options(cell, ours[origins[index]]) if index in origins else cell
            for index, cell in enumerate(theirs)
        ]
    twin = Twin(pairing.twin.path, pairing.twin.format)
    if options.first_difference(prose_joined(ours, twin), prose_joined(theirs, twin)) is None:
        return ours  # They differ only in where prose cells end, so no text can be lost.
    raise ProjectError(_no_base(pairing, why))


def _with_other_twins(
    pairing: Pairing, cells: list[Content], so_far: list[Content]
) -> list[Content]:
    """Add one twin's edits, `cells`, to those of the twins before it."""
    if so_far == pairing.main.cells:
        return cells
    result = merge(pairing.main.cells, so_far, cells, EVERY_OPTION)
    if result.conflicts:
        raise ProjectError(*(_conflict_between_twins(pairing, c) for c in result.conflicts))
    return result.settled["ipynb"]


def _merged_header(pairing: Pairing, base: MergeBase, prefer: Side | None) -> Json:
    ours, theirs = header.changes(pairing, base.main_header, base.twin_header)
    if prefer is None and (disputed := sorted(ours.keys() & theirs.keys())):
        raise ProjectError(_header_conflict(pairing, disputed[0], ours, theirs))
    return ours | theirs if prefer == "text" else theirs | ours


# The messages with which sync stops, leaving every file as it is.


def _no_base(pairing: Pairing, why: WhyNoBase) -> Problem:
    main, twin = pairing.main, pairing.twin
    effect = "for the cells in doubt" if why == "ambiguous" else "to keep all of that file"
    return Problem(
        main.name,
        f"it differs from {twin.name}, and {_REASONS[why]}",
        f"{_PREFER} {effect}" if main.is_ipynb else _DELETE_ONE,
        number_at(main.cells, pairing.first_difference or 0),
        pairing.options.diff(main.cells, twin.cells, main.name, twin.name),
    )


def _stale_save(pairing: Pairing, side: Side) -> Problem:
    main, twin = pairing.main, pairing.twin
    stale, other = (main, twin) if side == "ipynb" else (twin, main)
    other_side = "text" if side == "ipynb" else "ipynb"
    cause = (
        f"it lacks what sync brought over from {other.name}, "
        "as if an editor had saved an older copy"
    )
    cure = (
        f"run again with `--prefer {other_side}` to keep the edits of both files, "
        f"or with `--prefer {side}` if you took that edit back on purpose"
    )
    return Problem(
        stale.name,
        cause,
        cure if main.is_ipynb else _DELETE_ONE,
        number_at(stale.cells, pairing.first_difference or 0),
        pairing.options.diff(main.cells, twin.cells, main.name, twin.name),
    )


def _cell_conflict(pairing: Pairing, conflict: CellConflict) -> Problem:
    main, twin = pairing.main.name, pairing.twin.name
    cause, detail = _describe(pairing, conflict, main)
    file, cell = (main, conflict.ours) if conflict.ours else (twin, conflict.theirs)
    return Problem(file, cause, _cure(pairing), cell.number if cell else None, detail)


def _conflict_between_twins(pairing: Pairing, conflict: CellConflict) -> Problem:
    """`--prefer text` cannot choose between two text files, so it is not offered."""
    cause, detail = _describe(pairing, conflict, "another twin")
    cell = conflict.theirs or conflict.ours
    return Problem(pairing.twin.name, cause, _DELETE_ONE, cell.number if cell else None, detail)


def _header_conflict(pairing: Pairing, key: str, ours: Json, theirs: Json) -> Problem:
    main, twin = pairing.main.name, pairing.twin.name
    cause = f'the metadata "{key}" was changed both here and in {twin}'
    detail = f"{main}: {ours[key]}\n{twin}: {theirs[key]}"
    return Problem(main, cause, _cure(pairing), detail=detail)


def _header_conflict_between_twins(pairing: Pairing, key: str) -> Problem:
    cause = f'"{key}" was changed differently here and in another twin'
    return Problem(pairing.twin.name, cause, _DELETE_ONE)


def _describe(pairing: Pairing, conflict: CellConflict, our_name: str) -> tuple[str, str]:
    """Return the cause, and the cell or diff to show below it."""
    ours, theirs, their_name = conflict.ours, conflict.theirs, pairing.twin.name
    if not (ours and theirs):
        edited, deleted = (our_name, their_name) if ours else (their_name, our_name)
        return f"edited in {edited} but deleted in {deleted}", str(ours or theirs)
    if conflict.is_about_order:
        return f"placed differently in {our_name} and {their_name}", str(ours)
    diff = pairing.options.diff([ours], [theirs], our_name, their_name)
    return f"edited in both {our_name} and {their_name}", diff


def _cure(pairing: Pairing) -> str:
    return _PREFER if pairing.main.is_ipynb else _DELETE_ONE
