"""The files of a pair, as they are on disk or were in git."""

from __future__ import annotations

import codecs
import functools
import re
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, decode, encode, read_text
from nbpress._notebooks.agreement import Content, OptionFilter, contents
from nbpress._notebooks.model import Notebook
from nbpress._notebooks.pairing import Twin
from nbpress._notebooks.read import from_json, parse_document, text_reader

_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class Version:
    """One state of one file. An .ipynb is described as a twin whose format is "ipynb"."""

    file: Twin
    data: bytes
    document: Json
    notebook: Notebook

    @classmethod
    def read(cls, file: Twin, name: str) -> Version:
        if not read_text(file.path, name).strip():
            cure = "restore it from git, or delete it to have it made again from its twin"
            raise ProjectError(Problem(name, "the file is empty", cure))
        return cls.parse(file, name, file.path.read_bytes())

    @classmethod
    def parse(cls, file: Twin, name: str, data: bytes) -> Version:
        document = parse_document(decode(data, name), file.path, name, text_reader(file))
        return cls(file, data, document, from_json(document, file.path, name))

    def holding(self, data: bytes) -> Version:
        return self if data == self.data else Version.parse(self.file, self.name, data)

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def name(self) -> str:
        return self.notebook.name

    @property
    def is_ipynb(self) -> bool:
        return self.path.suffix == ".ipynb"

    @functools.cached_property
    def cells(self) -> list[Content]:
        return contents(self.notebook)

    @functools.cached_property
    def text(self) -> str:
        """With the line endings that it was saved with."""
        return self.data.removeprefix(self._bom).decode(_ENCODINGS.get(self._bom, "utf-8"))

    @property
    def newline(self) -> str:
        return found[0] if (found := re.search(r"\r\n?|\n", self.text)) else "\n"

    def encode(self, text: str) -> bytes:
        return self._bom + encode(text).decode().encode(_ENCODINGS.get(self._bom, "utf-8"))

    @property
    def _bom(self) -> bytes:
        return next((bom for bom in _ENCODINGS if self.data.startswith(bom)), b"")


@dataclass(frozen=True)
class Link:
    """A notebook and one of its twins. Where there is no .ipynb, the first twin stands in."""

    main: Version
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
