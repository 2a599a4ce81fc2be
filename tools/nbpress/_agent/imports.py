"""Import the project's modules from its copy, however the environment leads to the real ones."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .editable_internals import build_folders, editable_finders, stop_rebuilds
from .places import Places


def import_from_copy(request: dict[str, Any]) -> None:
    """Make this process import the project's modules from the copy, if the run has one."""
    if not request["copy"]:
        return
    if not request["trace"] and not request["copy"]["checkout"]:
        request["copy"]["exempt"] += build_folders()  # Any import rebuilds there.
    places = Places(request["copy"])
    if places.checkout:
        stop_rebuilds(places)
    # PYTHONPATH and most editable installs put a folder on sys.path. The finder is for the rest.
    sys.path[:] = [folder and (_in_copy(places, folder) or folder) for folder in sys.path]
    sys.meta_path.insert(0, _CopyFinder(places, request["copy"]["gone packages"]))


def _in_copy(places: Places, folder: str) -> str | None:
    # The second spelling is for a link to the project itself.
    return places.in_copy(os.path.abspath(folder)) or places.in_copy(os.path.realpath(folder))


class _CopyFinder:
    def __init__(self, places: Places, gone_packages: dict[str, str]) -> None:
        """`gone_packages` maps each package that only the copy has to its real `__init__.py`."""
        self._places, self._gone_packages = places, gone_packages
        # The finders of editable installs name real files. From now on only we ask them.
        self._editable = editable_finders()
        first = sys.meta_path[: sys.meta_path.index(PathFinder)]
        self._early = [finder for finder in self._editable if finder in first]
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in self._editable]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        """Ask the other finders, and move an answer that lies among the real files."""
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        for finder in (*self._early, *later, *self._editable):
            if not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if not spec:
                continue
            moved = self._moved(spec)
            if moved or finder in self._editable:
                return moved
            # Returning None would let that finder answer after all.
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if path:
            return None
        return self._since_renamed(name)

    def _since_renamed(self, name: str) -> ModuleSpec | None:
        """Find a package that only the copy has, and of which no editable install knows."""
        if name not in self._gone_packages:
            return None
        file = self._places.place(self._gone_packages[name])
        return importlib.util.spec_from_file_location(name, file)

    def _moved(self, spec: ModuleSpec) -> ModuleSpec | None:
        """Return the spec of the same module in the copy, or None if the copy lacks it."""
        name = spec.name
        folders = list(spec.submodule_search_locations or [])
        moved = [self._places.in_copy(folder) or folder for folder in folders]
        file = self._places.in_copy(spec.origin or "") if spec.has_location else None
        if not file:
            if moved != folders:  # A namespace package.
                spec.submodule_search_locations = moved
            return spec
        if os.path.exists(file):
            locations = moved if folders else None
            found = importlib.util.spec_from_file_location(
                name, file, submodule_search_locations=locations
            )
            if found and type(found.loader) is not type(spec.loader):
                _keep_resources(spec, found)
            return found
        # In a copy of another commit it may be a package instead of a module, or the reverse.
        holder = os.path.dirname(os.path.dirname(file) if folders else file)
        return PathFinder.find_spec(name, [holder])


def _keep_resources(original: ModuleSpec, moved: ModuleSpec) -> None:
    """Give `moved` the original loader's resource reader, which knows of built data files."""
    reader = getattr(original.loader, "get_resource_reader", None)
    if reader:
        vars(moved.loader)["get_resource_reader"] = reader
