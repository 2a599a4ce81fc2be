"""What a notebook and its twins should hold, or why that cannot be told."""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._notebooks.agreement import EVERY_OPTION, Content, number_at, prose_joined
from nbpress._sync import bases, header, runs
from nbpress._sync.align import align
from nbpress._sync.merge import Conflict, Side, merge
from nbpress._sync.notes import Note, Notes
from nbpress._sync.versions import Link, Version

_PREFER = "make them equal, or run again with `--prefer ipynb` or `--prefer text`"
_NO_PREFERENCE = "make them equal, or delete the outdated twin to have it made again"


@dataclass
class Decision:
    cells: list[Content]
    header: Json = field(default_factory=dict)
    """The metadata that an author changed, in whichever file. None marks a removal."""
    old_outputs: set[int] = field(default_factory=set)
    """See `runs.older_than_code`."""


def decide(main: Version, twins: list[Version], notes: Notes, prefer: Side | None) -> Decision:
    decision = Decision(main.cells)
    for twin in twins:
        link = Link(main, twin)
        if link.agrees() and header.agrees(link):
            continue
        note = notes.recall(link)
        side = prefer if main.is_ipynb else None
        if not link.agrees():
            cells = _merged_cells(link, note, side, decision)
            decision.cells = _with_other_twins(link, cells, decision.cells)
        for key, value in _merged_header(link, note, side).items():
            if decision.header.setdefault(key, value) != value:
                cause = f'"{key}" was changed differently here and in another twin'
                raise ProjectError(Problem(twin.name, cause, _NO_PREFERENCE))
    return decision


def _merged_cells(
    link: Link, note: Note | None, prefer: Side | None, decision: Decision
) -> list[Content]:
    evidence = bases.gather(link, note)
    result = bases.merge_from(evidence, link)
    if result is None:
        joined = (prose_joined(side.cells, link.twin.file) for side in (link.main, link.twin))
        if prefer is None and link.options.first_difference(*joined) is None:
            return link.main.cells  # Only the ends of prose cells differ, so no text can be lost.
        if prefer is None:
            raise ProjectError(_no_base(link, is_ambiguous=bool(evidence.doubts or evidence.bases)))
        return link.main.cells if prefer == "ipynb" else _twin_as_it_is(link)
    if result.conflicts and prefer is None:
        raise ProjectError(
            *(_conflict(link, conflict, _cure(link)) for conflict in result.conflicts)
        )
    for base in evidence.bases:
        decision.old_outputs.update(runs.older_than_code(link.main, base.cells, base.runs))
    return result.settled[prefer or "ipynb"]


def _twin_as_it_is(link: Link) -> list[Content]:
    ours, theirs = link.main.cells, link.twin.cells
    origins = align(ours, theirs)
    return [
        link.options.widen(cell, ours[origins[index]]) if index in origins else cell
        for index, cell in enumerate(theirs)
    ]


def _with_other_twins(link: Link, cells: list[Content], so_far: list[Content]) -> list[Content]:
    """`--prefer text` cannot choose between two texts, so a conflict here always stops."""
    if so_far == link.main.cells:
        return cells
    result = merge(link.main.cells, so_far, cells, EVERY_OPTION)
    if result.conflicts:
        rival = "another twin"
        raise ProjectError(*(_conflict(link, c, _NO_PREFERENCE, rival) for c in result.conflicts))
    return result.settled["ipynb"]


def _merged_header(link: Link, note: Note | None, prefer: Side | None) -> Json:
    """With no base, headers are left to differ: that changes no cell and fails no build."""
    if header.agrees(link) or not (base := bases.for_header(link, note)):
        return {}
    ours, theirs = header.changes(link, base.main_header, base.twin_header)
    if prefer is None and (disputed := sorted(ours.keys() & theirs.keys())):
        key = disputed[0]
        cause = f'the metadata "{key}" was changed both here and in {link.twin.name}'
        detail = f"{link.main.name}: {ours[key]}\n{link.twin.name}: {theirs[key]}"
        raise ProjectError(Problem(link.main.name, cause, _cure(link), detail=detail))
    return ours | theirs if prefer == "text" else theirs | ours


def _cure(link: Link) -> str:
    return _PREFER if link.main.is_ipynb else _NO_PREFERENCE


def _no_base(link: Link, is_ambiguous: bool) -> Problem:
    main, twin = link.main, link.twin
    reason = (
        "either could hold the edit, as git and the last sync tell different stories"
        if is_ambiguous
        else "no earlier state is known in which they agreed"
    )
    return Problem(
        main.name,
        f"it differs from {twin.name}, and {reason}",
        _cure(link) + (" to keep all of that file" if main.is_ipynb else ""),
        number_at(main.cells, link.first_difference or 0),
        link.options.diff(main.cells, twin.cells, main.name, twin.name),
    )


def _conflict(link: Link, conflict: Conflict, cure: str, rival: str = "") -> Problem:
    ours, theirs = conflict.ours, conflict.theirs
    main, twin = rival or link.main.name, link.twin.name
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
    detail = link.options.diff([ours], [theirs], main, twin)
    return Problem(file, f"edited in both {main} and {twin}", cure, number, detail)
