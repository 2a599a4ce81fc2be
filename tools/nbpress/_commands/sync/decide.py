"""Work out what a notebook and its twins should hold, or stop if that cannot be told."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._commands.sync import bases, stale_saves
from nbpress._commands.sync.bases import BaseChoice, Candidate
from nbpress._commands.sync.merge import CellConflict, Side, merge, other_side
from nbpress._commands.sync.notes import Memory, MergeBase, SyncNotes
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


def is_in_pre_commit() -> bool:
    return bool(os.environ.get("PRE_COMMIT"))


def decide(
    main: NotebookFile,
    twins: list[NotebookFile],
    notes: SyncNotes,
    prefer: Side | None,
    was_undone: bool,
) -> MergedNotebook:
    """Merge each twin into `main`, and return what all the files should hold.

    Raises on a conflict, unless `prefer` names the side that wins.
    """
    merged = MergedNotebook(main.cells)
    if not main.is_ipynb:
        prefer = None  # `--prefer` cannot choose between two text files.
    for twin in twins:
        pairing = Pairing(main, twin)
        if pairing.agrees() and header.agrees(pairing):
            continue
        memory = notes.recall(pairing)
        if was_undone and not pairing.agrees():
            # A merge from any base would drop what the undo brought back.
            cells = _without_base(pairing, prefer, "undone")
            header_bases = bases.for_header(memory)
        else:
            cells, header_bases = _merged_cells(pairing, memory, prefer, merged.outdated_outputs)
        if not pairing.agrees():
            merged.cells = _with_other_twins(pairing, cells, merged.cells)
        # Headers with no base are left to differ: that changes no cell and fails no build.
        if not header.agrees(pairing):
            for key, value in _merged_header(pairing, header_bases, prefer).items():
                if merged.header.setdefault(key, value) != value:
                    raise ProjectError(_header_conflict_between_twins(pairing, key))
    return merged


def _merged_cells(
    pairing: Pairing, memory: Memory, prefer: Side | None, outdated_outputs: set[int]
) -> tuple[list[Content], list[MergeBase]]:
    """Return the cells, and the bases by which to merge the headers. Adds to `outdated_outputs`."""
    header_bases = []
    if not header.agrees(pairing):
        header_bases = bases.for_header(memory)
    if pairing.agrees() and not any(_header_changes(pairing, header_bases)):
        return pairing.main.cells, header_bases  # An editor has renamed the kernel, at most.
    candidates = bases.candidates(memory)
    if not candidates:
        return _without_base(pairing, prefer, "unknown"), header_bases
    choice = bases.choose(candidates, pairing)
    if choice.dissent and prefer is None:
        return _without_base(pairing, prefer, "ambiguous"), header_bases

    # The author may have taken a synced edit back on purpose, so only `prefer` can tell.
    older_copy = stale_saves.find_older_copy(pairing, memory, choice.chosen)
    if older_copy and prefer != older_copy.side:
        base = stale_saves.as_merge_base(older_copy, pairing)
        choice = bases.choose([Candidate(base)], pairing)
        header_bases = [base]
        if prefer is None:
            conflicts = _conflicts(pairing, choice)
            raise ProjectError(_stale_save(pairing, older_copy.side), *conflicts)
    if choice.merged.conflicts and prefer is None:
        raise ProjectError(*_conflicts(pairing, choice))

    for candidate in choice.chosen:
        outdated_outputs.update(_edited_but_not_run(pairing.main, candidate.base))
    return _settle(pairing, choice, prefer or "ipynb"), header_bases


def _edited_but_not_run(main: NotebookFile, base: MergeBase) -> Iterator[int]:
    """Yield the number of each edited cell that still has the outputs that it had in the base."""
    for index, origin in align(base.cells, main.cells).items():
        cell, run = main.cells[index], main.run_fingerprints[index]
        if cell.body != base.cells[origin].body and run and run == base.runs[origin]:
            yield cell.number


def _settle(pairing: Pairing, choice: BaseChoice, side: Side) -> list[Content]:
    """Return the merged cells, with the version of `side` for each that is in doubt."""
    cells = choice.merged.settled[side]
    loser = pairing.twin if side == "ipynb" else pairing.main
    # The preferred file wins each cell that it wins from any base. The other's edits stay.
    for other in choice.dissent:
        cells = merge(loser.cells, cells, other.settled[side], pairing.options).settled["ipynb"]
    return cells


def _without_base(pairing: Pairing, prefer: Side | None, why: WhyNoBase) -> list[Content]:
    """Return the cells of the preferred file, since no merge is possible. Raises if none is."""
    ours, theirs, options = pairing.main.cells, pairing.twin.cells, pairing.options
    if prefer == "ipynb":
        return ours
    if prefer == "text":
        cells = list(theirs)
        for index, origin in align(ours, theirs).items():
            cells[index] = options.with_hidden_options(theirs[index], ours[origin])
        return cells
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


def _merged_header(pairing: Pairing, possible: list[MergeBase], prefer: Side | None) -> Json:
    """Return the metadata changes of both files. Raises on a conflict, unless `prefer` is set."""
    ours, theirs = _header_changes(pairing, possible)
    disputed = sorted(ours.keys() & theirs.keys())
    if disputed and prefer is None:
        raise ProjectError(_header_conflict(pairing, disputed[0], ours, theirs))
    if prefer == "text":
        return ours | theirs
    return theirs | ours


def _header_changes(pairing: Pairing, possible: list[MergeBase]) -> tuple[Json, Json]:
    """Return the metadata that an author may have changed in the notebook, and in the twin.

    If one of the `possible` bases says that both files changed a key, and another that only one
    file did, the latter counts. Cells are treated in the same way.
    """
    ours: Json = {}
    theirs: Json = {}
    only_ours: set[str] = set()
    only_theirs: set[str] = set()
    for base in possible:
        in_notebook, in_twin = header.changes(pairing, base.main_header, base.twin_header)
        ours |= in_notebook
        theirs |= in_twin
        only_ours |= in_notebook.keys() - in_twin.keys()
        only_theirs |= in_twin.keys() - in_notebook.keys()
    for key in only_ours - only_theirs:
        theirs.pop(key, None)
    for key in only_theirs - only_ours:
        ours.pop(key, None)
    return ours, theirs


# The messages with which sync stops, leaving every file as it is.


def _no_base(pairing: Pairing, why: WhyNoBase) -> Problem:
    main, twin = pairing.main, pairing.twin
    effect = "for the cells in doubt" if why == "ambiguous" else "to keep all of that file"
    return Problem(
        main.name,
        f"it differs from {twin.name}, and {_REASONS[why]}",
        _cure_for_pair(main, f"{_PREFER} {effect}"),
        number_at(main.cells, pairing.first_difference or 0),
        pairing.options.diff(main.cells, twin.cells, main.name, twin.name),
    )


def _stale_save(pairing: Pairing, side: Side) -> Problem:
    main, twin = pairing.main, pairing.twin
    stale, other = (main, twin) if side == "ipynb" else (twin, main)
    cause = (
        f"it lacks an edit that was synced with {other.name}, "
        "as if an editor or git had put back an older copy"
    )
    cure = (
        f"run again with `--prefer {other_side(side)}` to keep the edits of both files, "
        f"or with `--prefer {side}` if you took that edit back on purpose"
    )
    cell = None
    if pairing.first_difference is not None:
        cell = number_at(stale.cells, pairing.first_difference)
    detail = pairing.options.diff(main.cells, twin.cells, main.name, twin.name)
    return Problem(stale.name, cause, _cure_for_pair(main, cure), cell, detail)


def _cure_for_pair(main: NotebookFile, cure: str) -> str:
    """Adapt a cure that names `--prefer` to a pair of two text files, or to the pre-commit hook."""
    if not main.is_ipynb:
        return _DELETE_ONE
    # pre-commit hides unstaged changes, so a pair that is in sync may not look so to the hook.
    if is_in_pre_commit():
        return f"if you have synced, stage both files; otherwise {cure}"
    return cure


def _conflicts(pairing: Pairing, choice: BaseChoice) -> list[Problem]:
    return [_cell_conflict(pairing, conflict) for conflict in choice.merged.conflicts]


def _cell_conflict(pairing: Pairing, conflict: CellConflict) -> Problem:
    main, twin = pairing.main.name, pairing.twin.name
    cause, detail = _describe(pairing, conflict, main)
    if conflict.ours:
        file, cell = main, conflict.ours
    else:
        assert conflict.theirs
        file, cell = twin, conflict.theirs
    return Problem(file, cause, _cure(pairing), cell.number, detail)


def _conflict_between_twins(pairing: Pairing, conflict: CellConflict) -> Problem:
    """Report a conflict between two text files, where `--prefer text` would not help."""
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
    if ours is None:
        return f"edited in {their_name} but deleted in {our_name}", str(theirs)
    if theirs is None:
        return f"edited in {our_name} but deleted in {their_name}", str(ours)
    if conflict.is_about_order:
        return f"placed differently in {our_name} and {their_name}", str(ours)
    diff = pairing.options.diff([ours], [theirs], our_name, their_name)
    return f"edited in both {our_name} and {their_name}", diff


def _cure(pairing: Pairing) -> str:
    return _PREFER if pairing.main.is_ipynb else _DELETE_ONE
