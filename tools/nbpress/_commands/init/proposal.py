"""What `init` would change, and what it has to tell."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from nbpress._base.errors import Problem
from nbpress._base.files import FileChange, TextFile
from nbpress._project.schema import Mode
from nbpress._record.model import Recording
from nbpress._record.recordable import Recordable


@dataclass
class Proposal:
    root: Path
    docs: Path
    changes: list[FileChange] = field(default_factory=list)
    """In an order in which an interrupted `init` can be run again."""
    recordings: list[tuple[Recordable, Recording]] = field(default_factory=list)
    losses: list[Problem] = field(default_factory=list)
    """What the old build did and the new one will not."""
    chores: list[Problem] = field(default_factory=list)
    """What the author should check, because `init` cannot tell."""
    obstacles: list[Problem] = field(default_factory=list)
    """What would fail a build that passes now. While there are any, nothing is written."""
    modes: Counter[Mode] = field(default_factory=Counter)
    """How many notebooks will be in each mode."""

    def change(self, old: TextFile | None, new: TextFile) -> None:
        if new != old:
            self.changes.append(FileChange(old, new))
