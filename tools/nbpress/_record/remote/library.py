"""Find the project's own library, which the other machine must import instead of a release."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from nbpress._base.files import relative
from nbpress._record.remote.tree import Tree


def import_folders(tree: Tree, imported: list[str]) -> dict[str, list[str]]:
    """Map each folder that holds a part of it to its top-level names there.

    `imported` are the libraries that the notebooks import.
    """
    modules = [path for path in tree.files if path.suffix == ".py"]
    homes = dict.fromkeys([tree.root, tree.top])
    sources = [*_used_here(imported), *(home / "src" for home in homes)]
    found = {}
    for folder in dict.fromkeys([*sources, *homes]):
        if not folder.is_relative_to(tree.top):
            continue
        inside = [path.relative_to(folder).parts for path in modules if path.is_relative_to(folder)]
        names = {parts[0].removesuffix(".py") for parts in inside}
        if folder in homes:  # Beside the library lie scripts, and folders of them.
            packages = {parts[0] for parts in inside if parts[1:] == ("__init__.py",)}
            singles = {parts[0].removesuffix(".py") for parts in inside if len(parts) == 1}
            if folder not in sources:
                singles &= set(imported)
            names = packages | singles
        if names := {name for name in names - sys.stdlib_module_names if name.isidentifier()}:
            found[relative(folder, tree.root)] = sorted(names)
    return found


def _used_here(imported: list[str]) -> Iterator[Path]:
    """Yield the folders that an editable install or PYTHONPATH makes this Python import from."""
    yield from (Path(folder).resolve() for folder in sys.path[1:])
    for name in imported:
        spec = importlib.util.find_spec(name) if name not in sys.modules else None
        if spec and spec.origin and spec.has_location:
            is_package = spec.submodule_search_locations is not None
            yield Path(spec.origin).resolve().parents[1 if is_package else 0]
