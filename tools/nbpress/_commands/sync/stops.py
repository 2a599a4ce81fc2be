"""The messages with which sync stops, leaving every file as it is."""

from __future__ import annotations

from typing import Literal

from nbpress._base.errors import Problem
from nbpress._base.files import Json
from nbpress._commands.sync.merge import CellConflict, Side
from nbpress._notebook.agreement import Content, number_at
from nbpress._notebook.file import Pairing

_PREFER = "make them equal, or run again with `--prefer ipynb` or `--prefer text`"
_DELETE_ONE = "make them equal, or delete the outdated twin to have it made again"

WhyNoBase = Literal["unknown", "ambiguous", "undone"]
_REASONS: dict[WhyNoBase, str] = {
    "unknown": "no earlier state is known in which they agreed",
    "ambiguous": "either could hold the edit, as git and the last sync tell different stories",
    "undone": "their last sync was undone",
}


def no_base(pairing: Pairing, why: WhyNoBase) -> Problem:
    main, twin = pairing.main, pairing.twin
    effect = "for the cells in doubt" if why == "ambiguous" else "to keep all of that file"
    return Problem(
        main.name,
        f"it differs from {twin.name}, and {_REASONS[why]}",
        f"{_PREFER} {effect}" if main.is_ipynb else _DELETE_ONE,
        number_at(main.cells, pairing.first_difference or 0),
        pairing.options.diff(main.cells, twin.cells, main.name, twin.name),
    )


def stale_save(pairing: Pairing, side: Side) -> Problem:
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


def cell_conflict(pairing: Pairing, conflict: CellConflict) -> Problem:
    main, twin = pairing.main.name, pairing.twin.name
    cause, detail = _describe(pairing, conflict, main)
    file, cell = (main, conflict.ours) if conflict.ours else (twin, _any_cell(conflict))
    return Problem(file, cause, _cure(pairing), cell.number, detail)


def conflict_between_twins(pairing: Pairing, conflict: CellConflict) -> Problem:
    """`--prefer text` cannot choose between two text files, so it is not offered."""
    cause, detail = _describe(pairing, conflict, "another twin")
    cell = conflict.theirs or _any_cell(conflict)
    return Problem(pairing.twin.name, cause, _DELETE_ONE, cell.number, detail)


def header_conflict(pairing: Pairing, key: str, ours: Json, theirs: Json) -> Problem:
    main, twin = pairing.main.name, pairing.twin.name
    cause = f'the metadata "{key}" was changed both here and in {twin}'
    detail = f"{main}: {ours[key]}\n{twin}: {theirs[key]}"
    return Problem(main, cause, _cure(pairing), detail=detail)


def header_conflict_between_twins(pairing: Pairing, key: str) -> Problem:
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


def _any_cell(conflict: CellConflict) -> Content:
    cell = conflict.ours or conflict.theirs
    assert cell, "a cell that both files deleted is no conflict"
    return cell


def _cure(pairing: Pairing) -> str:
    return _PREFER if pairing.main.is_ipynb else _DELETE_ONE
