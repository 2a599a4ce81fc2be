"""The files of a pair, as they are on disk or were in git."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, TextFile
from nbpress._notebook.agreement import Content, OptionFilter, contents
from nbpress._notebook.model import Notebook
from nbpress._notebook.pairing import Twin
from nbpress._notebook.read import from_json, parse_document, text_reader


@dataclass(frozen=True)
class Version:
    """One state of one file, parsed."""

    file: TextFile
    format: str
    """As Jupytext spells it: "ipynb", "md:myst", "py:percent"."""
    document: Json
    """As nbformat 4 JSON, with everything that the file holds."""
    notebook: Notebook

    @classmethod
    def read(cls, path: Path, name: str, format: str) -> Version:
        file = TextFile.read(path, name)
        if not file.text.strip():
            cure = "restore it from git, or delete it to have it made again from its twin"
            raise ProjectError(Problem(name, "the file is empty", cure))
        return cls.parse(file, format)

    @classmethod
    def parse(cls, file: TextFile, format: str) -> Version:
        reader = text_reader(Twin(file.path, format))
        document = parse_document(file.text, file.path, file.name, reader)
        return cls(file, format, document, from_json(document, file.path, file.name))

    def with_data(self, data: bytes) -> Version:
        """Return the same file with other content."""
        if data == self.file.data:
            return self
        return Version.parse(replace(self.file, data=data), self.format)

    def with_saved_text(self, text: str) -> Version:
        return self.with_data(self.file.with_saved_text(text).data)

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
        return contents(self.notebook)


@dataclass(frozen=True)
class Pairing:
    """A notebook and one of its twins. A pair of three files has two pairings."""

    main: Version
    """The .ipynb, or the first twin where there is none."""
    twin: Version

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
