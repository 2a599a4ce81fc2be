"""What the functions that note and check each kind of input have in common."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbpress._base.files import Json
from nbpress._run.cache.path_kinds import this_machine
from nbpress._run.libraries import Libraries

States = dict[str, Any]


class Unsound(Exception):
    """Says why the run cannot be reused."""


@dataclass
class Present:
    """The project as it is now, against which one entry's `inputs` are checked."""

    root: Path
    real_root: Path
    """Differs from `root` in the checkout of another commit."""
    libraries: Libraries
    inputs: Json
    cache_folder: Path

    @property
    def is_same_machine(self) -> bool:
        return bool(self.inputs["machine"] == this_machine())

    def path(self, name: str) -> str:
        """Return the path of an input, whose name starts from the root or from a Windows drive."""
        if name[1:2] == ":":
            return name
        return f"{self.root}{os.sep}{name}"

    def differs(self, name: str, state: Any, state_of: Callable[[str], Any]) -> bool:
        """Return True if `state_of`, given the input's path, no longer gives the noted `state`."""
        if name in self.inputs["hidden"]:
            path = Path(self.inputs["hidden"][name]).expanduser()
            # A build server starts with an empty home folder, which says nothing about the data.
            is_elsewhere = not self.is_same_machine and not os.path.lexists(path)
            return not is_elsewhere and bool(state_of(str(path)) != state)
        if name not in self.inputs["outside"]:
            return bool(state_of(self.path(name)) != state)
        # There is no telling if the code said "../data" or "/data", and in another clone the two
        # may part. Then one of them must be there, and neither may differ.
        paths = self.path(name), str(Path(self.inputs["outside"][name]).expanduser())
        found = [state_of(path) for path in paths]
        return state not in found or any(now not in (state, None) for now in found)
