"""What a notebook and its twins should hold, or why that cannot be told."""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._notebooks.agreement import EVERY_OPTION, Content, number_at, prose_joined
from nbpress._notebooks.pairing import Twin
from nbpress._sync import bases, header, runs
from nbpress._sync.align import align
from nbpress._sync.merge import CellConflict, Side, merge
from nbpress._sync.notes import Notes, SyncNote
from nbpress._sync.versions import Pairing, Version

_PREFER = "make them equal, or run again with `--prefer ipynb` or `--prefer text`"
_NO_PREFERENCE = "make them equal, or delete the outdated twin to have it made again"


@dataclass
class MergedNotebook:
    cells: list[Content]
    header: Json = field(default_factory=dict)
    """The metadata that an author changed, in whichever file. None marks a removal."""
    old_outputs: set[int] = field(default_factory=set)
    """See `runs.older_than_code`."""


def decide(
    main: Version, twins: list[Version], notes: Notes, prefer: Side | None
) -> MergedNotebook:
    decision = MergedNotebook(main.cells)
    for twin in twins:
        pairing = Pairing(main, twin)
        if pairing.agrees() and header.agrees(pairing):
            continue
        note = notes.recall(pairing)
        side = prefer if main.is_ipynb else None
        if not pairing.agrees():
            cells = _merged_cells(pairing, note, side, decision)
            decision.cells = _with_other_twins(pairing, cells, decision.cells)
        for key, value in _merged_header(pairing, note, side).items():
            if decision.header.setdefault(key, value) != value:
                cause = f'"{key}" was changed differently here and in another twin'
                raise ProjectError(Problem(twin.name, cause, _NO_PREFERENCE))
    return decision


def _merged_cells(
    pairing: Pairing, note: SyncNote | None, prefer: Side | None, decision: MergedNotebook
) -> list[Content]:
    evidence = bases.gather(pairing, note)
    result = bases.merge_from(evidence, pairing)
    if result is None:
        joined = (
            prose_joined(side.cells, Twin(pairing.twin.path, pairing.twin.format))
            for side in (pairing.main, pairing.twin)
        )
        if prefer is None and pairing.options.first_difference(*joined) is None:
            return (
                pairing.main.cells
            )  # Only the ends of prose cells differ, so no text can be lost.
        if prefer is None:
            raise ProjectError(
                _no_base(pairing, is_ambiguous=bool(evidence.doubts or evidence.bases))
            )
        return pairing.main.cells if prefer == "ipynb" else _twin_as_it_is(pairing)
    if result.conflicts and prefer is None:
        raise ProjectError(
            *(_conflict(pairing, conflict, _cure(pairing)) for conflict in result.conflicts)
        )
    for base in evidence.bases:
        decision.old_outputs.update(runs.older_than_code(pairing.main, base.cells, base.runs))
    return result.settled[prefer or "ipynb"]


def _twin_as_it_is(pairing: Pairing) -> list[Content]:
    ours, theirs = pairing.main.cells, pairing.twin.cells
    origins = align(ours, theirs)
    return [
        pairing.options.with_hidden_options(cell, ours[origins[index]])
        if index in origins
        else cell
        for index, cell in enumerate(theirs)
    ]


def _with_other_twins(
    pairing: Pairing, cells: list[Content], so_far: list[Content]
) -> list[Content]:
    """`--prefer text` cannot choose between two texts, so a conflict here always stops."""
    if so_far == pairing.main.cells:
        return cells
    result = merge(pairing.main.cells, so_far, cells, EVERY_OPTION)
    if result.conflicts:
        rival = "another twin"
        raise ProjectError(
            *(_conflict(pairing, c, _NO_PREFERENCE, rival) for c in result.conflicts)
        )
    return result.settled["ipynb"]


def _merged_header(pairing: Pairing, note: SyncNote | None, prefer: Side | None) -> Json:
    """With no base, headers are left to differ: that changes no cell and fails no build."""
    if header.agrees(pairing) or not (base := bases.for_header(pairing, note)):
        return {}
    ours, theirs = header.changes(pairing, base.main_header, base.twin_header)
    if prefer is None and (disputed := sorted(ours.keys() & theirs.keys())):
        key = disputed[0]
        cause = f'the metadata "{key}" was changed both here and in {pairing.twin.name}'
        detail = f"{pairing.main.name}: {ours[key]}\n{pairing.twin.name}: {theirs[key]}"
        raise ProjectError(Problem(pairing.main.name, cause, _cure(pairing), detail=detail))
    return ours | theirs if prefer == "text" else theirs | ours


def _cure(pairing: Pairing) -> str:
    return _PREFER if pairing.main.is_ipynb else _NO_PREFERENCE


def _no_base(pairing: Pairing, is_ambiguous: bool) -> Problem:
    main, twin = pairing.main, pairing.twin
    reason = (
        "either could hold the edit, as git and the last sync tell different stories"
        if is_ambiguous
        else "no earlier state is known in which they agreed"
    )
    return Problem(
        main.name,
        f"it differs from {twin.name}, and {reason}",
        _cure(pairing) + (" to keep all of that file" if main.is_ipynb else ""),
        number_at(main.cells, pairing.first_difference or 0),
        pairing.options.diff(main.cells, twin.cells, main.name, twin.name),
    )


def _conflict(pairing: Pairing, conflict: CellConflict, cure: str, rival: str = "") -> Problem:
    ours, theirs = conflict.ours, conflict.theirs
    main, twin = rival or pairing.main.name, pairing.twin.name
    if not (ours and theirs):
        cell = ours or theirs
        assert cell
        edited, deleted = (main, twin) if ours else (twin, main)
        cause = f"edited in {edited} but deleted in {deleted}"
        file = twin if rival else edited
        return Problem(file, cause, cure, cell.number, str(cell))
    file, number = (twin, theirs.number) if rival else (main, ours.number)
    if conflict.is_about_order:
        return Problem(file, f"placed differently in {main} and {twin}", cure, number, str(ours))
    detail = pairing.options.diff([ours], [theirs], main, twin)
    return Problem(file, f"edited in both {main} and {twin}", cure, number, detail)
