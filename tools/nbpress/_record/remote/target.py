"""The seam: what every way of reaching another machine offers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from nbpress._record.remote.bundle import Bundle
    from nbpress._record.remote.transcript import Transcript

HERE = "here"
"""The address that names no target."""

SILENCE_SECONDS = 30
"""The agent speaks every few seconds, so a longer silence is a lost connection."""


class Target(Protocol):
    """Making one checks its address and settings, and reaches nothing."""

    name: str
    """For messages. It holds no secret."""
    starts_bare: bool
    """Each session is a new machine, so a notebook's install cells run there too."""

    def run(self, bundle: Bundle, transcript: Transcript) -> None:
        """Give the transcript each line that the agent writes, or raise a ProjectError.

        However this ends, whatever it started there is stopped, or else named.
        """
