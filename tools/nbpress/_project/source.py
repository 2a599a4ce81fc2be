"""One notebook of a project: its files, its page and its policy."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.files import relative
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
    """If it is copied or linked into the site: the files at its other place, which also name it."""
    original: Path | None = None
    """Set where this is the copy. Recordings lie beside the original."""
    is_page: bool = True
    """False for a notebook or script that is only tested. Its `docname` is then its `name`."""

    @property
    def files(self) -> list[Path]:
        return [*self.pair.paths, *self.unpaired, *self.copies]

    @property
    def path(self) -> Path:
        return self.pair.source

    @property
    def is_script(self) -> bool:
        return not self.is_page and self.converter is not None

    @property
    def folder(self) -> str:
        """The kernel's working folder, from the project root. Usually it is the notebook's own.

        A symbolic link that runs only as a test starts beside its target, where its modules and
        data lie. One that the build runs starts beside the link, as under nbsphinx and MyST-NB.
        """
        beside_the_link = posixpath.dirname(self.name)
        is_tested_link = self.policy.shows_no_run and self.path.is_symlink()
        if not is_tested_link:
            return beside_the_link
        way = relative(self.path.resolve().parent, self.path.parent.resolve())
        real = posixpath.normpath(posixpath.join(beside_the_link, way))
        is_in_project = real.split("/")[0] != ".."
        return real if is_in_project else beside_the_link

    def read(self) -> Notebook:
        return read_notebook(self.path, self.name, self.converter)
