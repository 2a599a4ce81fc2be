"""A notebook's page: its outputs, and the notes that say where those come from."""

from __future__ import annotations

import dataclasses
import functools
import json
from dataclasses import dataclass, field
from typing import Any

from nbpress._base.files import Json, digest
from nbpress._notebook.model import Cell
from nbpress._page.page_outputs import PageOutputs, write_download
from nbpress._page.survey import Survey
from nbpress._page.verdict import Verdict, verdict_of
from nbpress._project.schema import ProvenancePlace
from nbpress._project.source import Source
from nbpress._run.plan import Plan


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False
    detail: str = ""
    """A diff, to be shown as it is."""
    pictures: tuple[str, ...] = ()
    """As `data:` addresses."""


@dataclass
class Page:
    survey: Survey
    outputs: PageOutputs
    provenance: str = ""
    notes: dict[int, list[Note]] = field(default_factory=dict)
    """The notes above each cell, by its number."""
    provenance_place: ProvenancePlace = "top"
    marks: dict[int, str] = field(default_factory=dict)
    """The line below each recorded output, by its cell's number."""
    folds_code: bool = False

    @property
    def source(self) -> Source:
        return self.survey.source

    @property
    def plan(self) -> Plan:
        assert self.survey.plan, "a notebook that cannot be read has no page"
        return self.survey.plan

    @property
    def language(self) -> str:
        return self.outputs.language

    @property
    def metadata(self) -> Json:
        return self.outputs.metadata

    @functools.cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.survey)

    @property
    def cells(self) -> list[Cell]:
        return [each.cell for each in self.outputs.cells]

    @functools.cached_property
    def evaluated(self) -> dict[int, list[Json]]:
        """The values of `{eval}` expressions, by the number of their Markdown cell."""
        return {cell.number: cell.evaluated for cell in self.outputs.cells if cell.evaluated}

    def add_note(self, number: int, note: Note) -> None:
        self.notes.setdefault(number, []).append(note)

    def download(self) -> Json:
        """Return the notebook that the page offers. It says where its outputs come from too."""
        has_origin = self.survey.freshness or self.survey.runs
        notes = {number: [note.text for note in notes] for number, notes in self.notes.items()}
        return write_download(self.outputs, self.provenance if has_origin else "", notes)

    def fingerprint(self) -> str:
        """Hash all that the page and its download are made from, without cleaning any output."""
        parts = {part.name: getattr(self, part.name) for part in dataclasses.fields(self)}
        parts["survey"] = [self.source.name, self.source.policy.mode]
        cells = [[cell.raw, cell.removal, cell.stated()] for cell in self.outputs.cells]
        parts["outputs"] = [self.language, self.metadata, self.outputs.stated(), cells]
        return digest(json.dumps(parts, default=_as_json))


def _as_json(value: Any) -> Any:
    return vars(value) if dataclasses.is_dataclass(value) else str(value)
