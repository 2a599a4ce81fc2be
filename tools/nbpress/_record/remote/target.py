"""The seam: what every way of reaching another machine offers."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from nbpress._record.remote.bundle import Bundle
    from nbpress._record.remote.display import Display

HERE = "here"
"""The address that names no target."""

Lines = Generator[str, None, None]


class Target(Protocol):
    """Making one checks its address and settings, and reaches nothing."""

    name: str
    """For messages. It holds no secret."""
    starts_bare: bool
    """Each session is a new machine, so a notebook's install cells run there too."""

    def run(self, bundle: Bundle, display: Display) -> Lines:
        """Yield the lines that the agent writes, or raise a ProjectError that says why not.

        However the generator ends, whatever it started there is stopped, or else named.
        """
