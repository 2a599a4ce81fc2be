"""What the parser and the transforms need to know of the document being read."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from sphinx.environment import BuildEnvironment

from nbpress._page.links import Linker
from nbpress._page.pieces import Pieces
from nbpress._site.assemble import Assembled


@dataclass
class Reading:
    linker: Linker
    files: dict[str, Path]
    """Linked files to copy, by their path in the site."""
    filetype: str
    """The parser for an ordinary page that shares its suffix with notebooks."""
    is_myst: bool
    is_fast: bool = False
    notebook: Assembled | None = None
    pieces: Pieces = field(default_factory=Pieces)


def set_reading(env: BuildEnvironment, reading: Reading) -> None:
    env.temp_data["nbpress"] = reading


def get_reading(env: BuildEnvironment) -> Reading | None:
    reading: Reading | None = env.temp_data.get("nbpress")
    return reading
