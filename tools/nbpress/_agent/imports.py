"""Import the project's modules from its copy, however the environment leads to the real ones."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .copy_on_write import Places


def import_from_copy(request: dict[str, Any]) -> None:
    if not request["copy"]:
        return
    places = Places(request["copy"])
    # PYTHONPATH and most editable installs put a folder on sys.path. The finder is for the rest.
    sys.path[:] = [places.in_copy(os.path.abspath(f)) or f if f else f for f in sys.path]
    sys.meta_path.insert(0, _CopyFinder(places))


class _CopyFinder:
    def __init__(self, places: Places) -> None:
        self._places = places

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        """Ask the finders that come later, and move an answer that lies among the real files."""
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        finders = (finder for finder in later if hasattr(finder, "find_spec"))
        spec = next(
            filter(None, (finder.find_spec(name, path, target) for finder in finders)), None
        )
        if not spec:
            return None
        folders = list(spec.submodule_search_locations or [])
        moved = [self._places.in_copy(folder) or folder for folder in folders]
        if not (file := spec.has_location and self._places.in_copy(spec.origin or "")):
            if moved != folders:  # A namespace package.
                spec.submodule_search_locations = moved
            return spec
        if os.path.exists(file):
            locations = moved if folders else None
            return importlib.util.spec_from_file_location(
                name, file, submodule_search_locations=locations
            )
        # In a copy of another commit it may be a package instead of a module, or the reverse.
        holder = os.path.dirname(os.path.dirname(file) if folders else file)
        if found := PathFinder.find_spec(name, [holder]):
            return found
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
