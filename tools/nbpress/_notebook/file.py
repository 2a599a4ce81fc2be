"""A notebook's file with all its bytes, for the commands that rewrite one.

A writer only drafts text. `NotebookFile.rewritten` takes a draft once it reads back as intended.
"""

from __future__ import annotations

import contextlib
import functools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nbpress._base.errors import ProjectError
from nbpress._base.files import Json, TextFile, digest
from nbpress._notebook import source_offsets
from nbpress._notebook.agreement import Content, OptionFilter, contents
from nbpress._notebook.align import align
from nbpress._notebook.model import Cell, Notebook
from nbpress._notebook.pairing import Twin
from nbpress._notebook.read import Converter, from_json, parse_document, source_of, text_reader

RUN_STAMPS = ("outputId", "execution", "ExecuteTime")
"""Colab, JupyterLab and Kaggle renew one of these metadata keys each time that a cell runs."""


@dataclass(frozen=True)
class NotebookFile:
    """One state of one file: as it is on disk, as git holds it, or as it is about to be written."""

    file: TextFile
    format: str
    """As Jupytext spells it: "ipynb", "md:myst", "py:percent". "" leaves it to the header."""
    converter: Converter | None
    """The reader of a custom format."""
    document: Json
    """As nbformat 4 JSON, with everything that the file holds."""
    notebook: Notebook

    @classmethod
    def parse(
        cls, file: TextFile, format: str = "", converter: Converter | None = None
    ) -> NotebookFile:
        reader = converter or text_reader(Twin(file.path, format))
        document = parse_document(file.text, file.path, file.name, reader)
        return cls(file, format, converter, document, from_json(document, file.path, file.name))

    def with_data(self, data: bytes) -> NotebookFile:
        """Return the same file with other content."""
        if data == self.file.data:
            return self
        return NotebookFile.parse(replace(self.file, data=data), self.format, self.converter)

    def with_saved_text(self, text: str) -> NotebookFile:
        return self.with_data(self.file.with_saved_text(text).data)

    def rewritten(
        self, drafts: Iterable[str], is_right: Callable[[NotebookFile], bool]
    ) -> NotebookFile | None:
        """Return the file with the first draft that can be read back and is right, if any is."""
        for text in drafts:
            with contextlib.suppress(ProjectError):
                draft = self.with_saved_text(text)
                if is_right(draft):
                    return draft
        return None

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def is_ipynb(self) -> bool:
        return self.path.suffix == ".ipynb"

    @functools.cached_property
    def cells(self) -> list[Content]:
        """The cells that the files of a pair share."""
        return contents(self.notebook)

    @functools.cached_property
    def all_cells(self) -> tuple[Cell, ...]:
        """Also the empty cells, and Colab's badge, which only stock nbsphinx shows."""
        kept = {cell.number: cell for cell in self.notebook.cells}
        return tuple(
            kept.get(number) or Cell(entry["cell_type"], source_of(entry), number)
            for number, entry in enumerate(self.document["cells"], 1)
        )

    @functools.cached_property
    def run_fingerprints(self) -> list[str]:
        """For each of `cells`, a hash that changes when the cell runs; "" if it has no outputs."""

        return [_run_fingerprint(self.all_cells[cell.number - 1]) for cell in self.cells]

    @functools.cached_property
    def offsets(self) -> dict[int, source_offsets.OffsetMap]:
        """Where the source of each Markdown cell stands in the file's text, by cell number."""
        if self.is_ipynb:
            return source_offsets.in_json(self.file.saved_text, self.all_cells)
        return source_offsets.in_text(self.file.saved_text, self.all_cells)

    def line(self, cell: int, offset: int) -> int:
        """Return the line of the file for an offset in a Markdown cell."""
        return self.file.line_at(self.offsets[cell].start(offset))


def _run_fingerprint(cell: Cell) -> str:
    if not cell.outputs:
        return ""
    stamps = [cell.metadata.get(key) for key in RUN_STAMPS]
    return digest(json.dumps([cell.outputs, cell.execution_count, stamps], sort_keys=True))


@dataclass(frozen=True)
class Pairing:
    """A notebook and one of its twins. A pair of three files has two pairings."""

    main: NotebookFile
    """The .ipynb, or the first twin where there is none."""
    twin: NotebookFile

    @property
    def paths(self) -> tuple[Path, Path]:
        return self.main.path, self.twin.path

    @functools.cached_property
    def options(self) -> OptionFilter:
        return OptionFilter.of(self.twin.path, self.twin.notebook, self.main.notebook)

    @functools.cached_property
    def first_difference(self) -> int | None:
        return self.options.first_difference(self.main.cells, self.twin.cells)

    def agrees(self) -> bool:
        return self.first_difference is None


@dataclass(frozen=True)
class CellSlot:
    """One cell of the file that is being written."""

    index: int | None
    """Where the file has the cell now. None for a new cell."""
    old: Content | None
    new: Content | None
    """Both are None for a cell that only this file has: an empty one, or Colab's badge."""


def slots(version: NotebookFile, cells: Sequence[Content]) -> list[CellSlot]:
    """Return a slot for each cell that the file will have once `cells` are written to it.

    Each of `cells` is matched with the file's cell that it came from, if any. The file's empty
    cells and its Colab badge are not among `cells`; each stays below the kept cell above it.
    """
    origins = align(version.cells, cells)
    kept = {version.cells[origin].number - 1 for origin in origins.values()}
    shared = {cell.number - 1 for cell in version.cells}
    private: dict[int | None, list[CellSlot]] = defaultdict(list)
    above = None
    for index in range(len(version.document["cells"])):
        if index in kept:
            above = index
        elif index not in shared:
            private[above].append(CellSlot(index, None, None))
    found = private[None]
    for position, cell in enumerate(cells):
        if position in origins:
            old = version.cells[origins[position]]
            found += [CellSlot(old.number - 1, old, cell), *private[old.number - 1]]
        else:
            found.append(CellSlot(None, None, cell))
    return found
