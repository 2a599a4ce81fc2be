"""What `init` would change, and what it has to tell."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from nbpress._base.errors import Problem
from nbpress._recordings.model import Recording
from nbpress._recordings.record import Target


@dataclass
class Proposal:
    root: Path
    docs: Path
    files: dict[Path, bytes] = field(default_factory=dict)
    """New contents, in an order in which an interrupted `init` can be run again."""
    recordings: list[tuple[Target, Recording]] = field(default_factory=list)
    losses: list[Problem] = field(default_factory=list)
    """What the old build did and the new one will not."""
    chores: list[Problem] = field(default_factory=list)
    """What the build needs and `init` leaves to the author."""

    def change(self, path: Path, content: bytes) -> None:
        if not path.is_file() or path.read_bytes() != content:
            self.files[path] = content
