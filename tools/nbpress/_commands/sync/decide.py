"""Work out what a notebook and its twins should hold, or stop if that cannot be told."""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._commands.sync import bases, runs, stale_saves, stops
from nbpress._commands.sync.bases import BaseChoice, Candidates
from nbpress._commands.sync.merge import Side, merge
from nbpress._commands.sync.notes import MergeBase, Notes, SyncNote
from nbpress._commands.sync.stale_saves import Snapshot
from nbpress._notebook import header
from nbpress._notebook.agreement import EVERY_OPTION, Content, prose_joined
from nbpress._notebook.align import align
from nbpress._notebook.file import Pairing, Version
from nbpress._notebook.pairing import Twin


@dataclass
class MergedNotebook:
    cells: list[Content]
    header: Json = field(default_factory=dict)
    """The metadata that an author changed, in whichever file. None marks a removal."""
    outdated_outputs: set[int] = field(default_factory=set)
    """The numbers of cells that were edited in the .ipynb, and have not run since."""
    remarks: list[Problem] = field(default_factory=list)


def decide(
    main: Version, twins: list[Version], notes: Notes, prefer: Side | None, was_undone: bool
) -> MergedNotebook:
    """After `sync --undo` there is no base: from any, a merge would lose what was brought back."""
    merged = MergedNotebook(main.cells)
    prefer = prefer if main.is_ipynb else None  # It cannot choose between two text files.
    for twin in twins:
        pairing = Pairing(main, twin)
        if pairing.agrees() and header.agrees(pairing):
            continue
        note = notes.recall(pairing)
        older_base = None
        if not pairing.agrees():
            if was_undone:
                cells = _without_base(pairing, prefer, "undone")
            else:
                candidates = bases.gather(pairing, note)
                choice = bases.choose(candidates, pairing)
                if note and choice and choice.base.cells == note.base.cells:
                    older_base = _base_of_stale_save(pairing, note, prefer, merged.remarks)
                if older_base:
                    candidates = Candidates([older_base])
                    choice = bases.choose(candidates, pairing)
                if choice:
                    cells = _settle(pairing, choice, prefer)
                    for base in (choice.base, *candidates.likely):
                        outdated = runs.older_than_code(main, base.cells, base.runs)
                        merged.outdated_outputs.update(outdated)
                else:
                    cells = _without_base(pairing, prefer, "unknown")
            merged.cells = _with_other_twins(pairing, cells, merged.cells)
        # Headers with no base are left to differ: that changes no cell and fails no build.
        if not header.agrees(pairing) and (base := older_base or bases.for_header(pairing, note)):
            for key, value in _merged_header(pairing, base, prefer).items():
                if merged.header.setdefault(key, value) != value:
                    raise ProjectError(stops.header_conflict_between_twins(pairing, key))
    return merged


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
        raise ProjectError(stops.stale_save(pairing, nearest.side))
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
        raise ProjectError(*(stops.cell_conflict(pairing, found) for found in conflicts))
    side = prefer or "ipynb"
    cells, loser = choice.merged.settled[side], pairing.twin if side == "ipynb" else pairing.main
    # The preferred file wins each cell that it wins from any base. The other's edits stay.
    for other in choice.dissent:
        cells = merge(loser.cells, cells, other.settled[side], pairing.options).settled["ipynb"]
    return cells


def _without_base(pairing: Pairing, prefer: Side | None, why: stops.WhyNoBase) -> list[Content]:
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
    raise ProjectError(stops.no_base(pairing, why))


def _with_other_twins(
    pairing: Pairing, cells: list[Content], so_far: list[Content]
) -> list[Content]:
    """Add one twin's edits, `cells`, to those of the twins before it."""
    if so_far == pairing.main.cells:
        return cells
    result = merge(pairing.main.cells, so_far, cells, EVERY_OPTION)
    if result.conflicts:
        raise ProjectError(*(stops.conflict_between_twins(pairing, c) for c in result.conflicts))
    return result.settled["ipynb"]


def _merged_header(pairing: Pairing, base: MergeBase, prefer: Side | None) -> Json:
    ours, theirs = header.changes(pairing, base.main_header, base.twin_header)
    if prefer is None and (disputed := sorted(ours.keys() & theirs.keys())):
        raise ProjectError(stops.header_conflict(pairing, disputed[0], ours, theirs))
    return ours | theirs if prefer == "text" else theirs | ours
