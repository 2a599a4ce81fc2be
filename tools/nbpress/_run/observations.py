"""What a run was seen to do, gathered from the files that the agent left in its workspace."""

from __future__ import annotations

import collections
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbpress._agent.ledger import Signature
from nbpress._agent.notes import is_any_lost, read_notes
from nbpress._base.files import Json

_NOTE_LOST = "the temporary folder had no room for all that it was seen to do"


@dataclass
class Observations:
    """All paths are absolute, and name real files even if the run was in a copy."""

    workspace: Path
    read: dict[str, Signature]
    """Each file, as the run first found it."""
    written: set[str]
    read_back: set[str]
    """What it read after it had written it."""
    made_folders: set[str]
    """Also those that were there already."""
    listed: dict[str, list[str] | None]
    probed: dict[str, str]
    sized: dict[str, Signature]
    links: dict[str, str]
    modules: dict[str, str]
    """The file of each module in the kernel."""
    searched: dict[str, set[str]]
    """The modules that were looked for in each folder."""
    imported: set[str]
    """Top-level modules that were asked for, found or not."""
    imported_files: set[str]
    """The project's modules that were imported by a process which notes the functions it enters."""
    read_as_text: set[str]
    """The Python files that count as a whole, such as one that was opened for its text."""
    entered: list[list[tuple[str, int]]]
    """For each cell, the file and first line of each function that it entered."""
    shown_docstrings: set[str | None]
    """The files whose docstrings it may have read. None stands for all."""
    variables: set[str]
    library_variables: set[str]
    variable_prefixes: set[str]
    """Prefixes by which code may have picked variables from the whole environment."""
    looked_up: set[str]
    """The hosts whose address Python asked for."""
    blind_spot: str
    """What the run did that could not be watched, or ""."""
    names: list[str] | None
    """Strings that the notebook held, if native code could not be traced. Otherwise None."""
    handed_back: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    """Files of which the run's version was thrown away with its copy of the project."""
    kept: dict[str, str] = field(default_factory=dict)
    """The digest of each file that stayed in that copy, if a later notebook might want it."""


def read_ledger(workspace: Path, report: Json) -> Json | None:
    """Return the ledger from the kernel's `report`, or else from the tracer's file.

    Return None if the supervisor ended without writing that file.
    """
    try:
        ledger: Json = report["audited"] or json.loads((workspace / "trace.json").read_bytes())
    except (OSError, ValueError):
        return None
    return ledger


def gather(
    workspace: Path, ledger: Json, modules: dict[str, str], to_real: Callable[[str], str]
) -> Observations:
    """Combine the ledger with the notes. `to_real` maps a path in a copy to the real one."""
    notes = read_notes(str(workspace))
    is_traced = "names" not in ledger

    def real_keys(found: dict[str, Any]) -> dict[str, Any]:
        return {to_real(path): value for path, value in found.items()}

    def without_noted(states: Json, counts: dict[str, int], noted: list[str]) -> Json:
        """Drop each path for which the notes explain every call."""
        unexplained = collections.Counter[str]()
        for path, count in counts.items():
            unexplained[to_real(path)] += count
        unexplained.subtract(map(to_real, noted))
        return {path: state for path, state in real_keys(states).items() if unexplained[path] > 0}

    listed = without_noted(ledger["listed"], ledger["listings"], notes["import listing"])
    # A trace shows an existence test as a stat like any other.
    existence_tests = notes["existence test"] if is_traced else []
    sized = without_noted(ledger["sized"], ledger["stats"], existence_tests)
    source_reads = ledger["source reads"]
    read_as_text = set(without_noted(source_reads, source_reads, notes["import read"]))
    whole_files = notes["import read"] if None in notes["whole file"] else notes["whole file"]
    read_as_text.update(map(to_real, whole_files))
    searched = collections.defaultdict(set)
    for name, folders in notes["import"]:
        for folder in folders:
            searched[to_real(folder)].add(name.rpartition(".")[2])
    return Observations(
        workspace=workspace,
        read=real_keys(ledger["read"]),
        written=set(map(to_real, ledger["written"])),
        read_back=set(map(to_real, ledger["read back"])),
        made_folders=set(map(to_real, ledger["made folders"])),
        listed=listed,
        probed=real_keys(ledger["probed"]),
        sized=sized,
        links=real_keys(ledger["links"]),
        modules={name: to_real(file) for name, file in modules.items()},
        searched=dict(searched),
        imported={name for name, _ in notes["import"] if "." not in name},
        imported_files=set(map(to_real, notes["import read"])),
        read_as_text=read_as_text,
        entered=_entered_by_cell(notes["entered"], to_real),
        shown_docstrings={path and to_real(path) for path in notes["docstrings"]},
        variables=set(notes["variable"]),
        library_variables=set(notes["library variable"]),
        variable_prefixes=set(notes["variable prefix"]),
        looked_up={host for host, _ in notes["look-up"]},
        blind_spot=_NOTE_LOST if is_any_lost(str(workspace)) else ledger["blind spot"],
        names=None if is_traced else [to_real(name) for name in ledger["names"]],
    )


def _entered_by_cell(
    places: list[Any], to_real: Callable[[str], str]
) -> list[list[tuple[str, int]]]:
    """Split the noted functions into one list for each cell. None marks the start of a cell."""
    cells: list[list[tuple[str, int]]] = []
    for place in places:
        if place is None:
            cells.append([])
        elif cells:
            file, line = place
            cells[-1].append((to_real(file), line))
    return cells
