"""One notebook of a project: its files, its page and its policy."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from nbpress._notebook.model import Notebook
from nbpress._notebook.pairing import Pair
from nbpress._notebook.read import Converter, read_notebook
from nbpress._project.schema import Policy


@dataclass(frozen=True)
class Source:
    pair: Pair
    name: str
    """The page's source file, from the project root."""
    docname: str
    policy: Policy
    converter: Converter | None = None
    unpaired: tuple[Path, ...] = ()
    """Files that Jupytext pairs with it, and that the settings leave out."""
    copies: tuple[Path, ...] = ()
    """For a notebook that the build copies in: the files at its other place, which also name it."""
    original: Path | None = None
    """Set where this is the copy. Recordings lie beside the original."""

    @property
    def files(self) -> list[Path]:
        return [*self.pair.paths, *self.unpaired, *self.copies]

    @property
    def path(self) -> Path:
        return self.pair.source

    def read(self) -> Notebook:
        return read_notebook(self.path, self.name, self.converter)
