"""A notebook in one shape, whichever program saved it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from nbpress._base.errors import Problem
from nbpress._base.files import Json

WIDGET_STATE = "application/vnd.jupyter.widget-state+json"
# The language of a kernel that names none, by how the kernel's name starts.
_KERNELS = {"ir": "r", "julia": "julia", "bash": "bash"}


@dataclass(frozen=True)
class Cell:
    kind: str
    """"code", "markdown" or "raw"."""
    source: str
    number: int = 0
    """Its place in the file, from 1. Cells that nbpress adds have 0."""
    id: str = ""
    metadata: Json = field(default_factory=dict)
    attachments: Json = field(default_factory=dict)
    outputs: list[Json] = field(default_factory=list)
    execution_count: int | None = None

    @property
    def tags(self) -> list[str]:
        return list(self.metadata.get("tags", []))


@dataclass(frozen=True)
class Notebook:
    path: Path
    name: str
    """The path as messages show it."""
    cells: tuple[Cell, ...]
    metadata: Json

    @property
    def language(self) -> str:
        """The language of the code cells, in lower case: "python", unless the metadata differs."""
        kernel = self.metadata.get("kernelspec", {})
        language = kernel.get("language") or self.metadata.get("language_info", {}).get("name")
        if not language:
            language = _language_of_kernel(kernel.get("name") or "")
        language = str(language or "python").lower()
        return "python" if "python" in language else language

    @property
    def code(self) -> str:
        return "\n".join(cell.source for cell in self.cells if cell.kind == "code")

    def problem(self, cause: str, cure: str, cell: Cell | None = None) -> Problem:
        return Problem(self.name, cause, cure, cell.number if cell else None)


def _language_of_kernel(name: str) -> str | None:
    """Guess a language other than Python from a kernel's name, such as "julia-1.10"."""
    if "py" in name.lower():
        return None
    for prefix, language in _KERNELS.items():
        if name.startswith(prefix):
            return language
    return None


def widget_state(metadata: Json) -> Json | None:
    """Return what a notebook's metadata holds of its widgets. Its "state" has one entry each."""
    state: Json | None = metadata.get("widgets", {}).get(WIDGET_STATE)
    return state


def widget_metadata(models: Json) -> Json:
    """Return the value of a notebook's "widgets" key that holds these entries."""
    return {WIDGET_STATE: {"state": models, "version_major": 2, "version_minor": 0}}


def to_json(cells: list[Cell] | tuple[Cell, ...], metadata: Json) -> Json:
    """Return valid nbformat 4.5, giving an id to each cell that lacks one of its own."""
    used: set[str] = set()
    written = []
    for index, cell in enumerate(cells):
        name = cell.id
        while not name or name in used:
            name = f"{name[:40] or 'cell'}-{index}"
        used.add(name)
        entry: Json = {"cell_type": cell.kind, "id": name, "metadata": cell.metadata}
        if cell.kind == "code":
            entry["execution_count"] = cell.execution_count
            entry["outputs"] = [_with_count(output, cell) for output in cell.outputs]
        elif cell.attachments:
            entry["attachments"] = cell.attachments
        written.append(entry | {"source": cell.source})
    return {"cells": written, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def _with_count(output: Json, cell: Cell) -> Json:
    """Add the cell's execution count to an `execute_result`, as nbformat demands."""
    if output["output_type"] == "execute_result":
        return output | {"execution_count": cell.execution_count}
    return output
