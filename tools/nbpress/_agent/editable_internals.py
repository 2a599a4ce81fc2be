"""Every use of what the editable installs of meson-python and scikit-build-core do not document.

Their finders compile the package as it is imported. `tests/commands/diff/test_compiled.py` fails
when they move any of this.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from .places import Places


def editable_finders() -> list[Any]:
    return [finder for finder in sys.meta_path if "editable" in getattr(finder, "__module__", "")]


def build_folders() -> list[str]:
    """Return the folders in which the finders build, unless they hold the sources too."""
    folders = []
    for finder in editable_finders():
        path = getattr(finder, "_build_path", getattr(finder, "path", None))
        if not isinstance(path, str):
            continue
        folder = os.path.realpath(path)
        if not os.path.exists(os.path.join(folder, "pyproject.toml")):
            folders.append(folder)
    return folders


def stop_rebuilds(places: Places) -> None:
    """Keep the finders from compiling on import. In a checkout, every source would look new."""
    for finder in editable_finders():
        if hasattr(finder, "_build_cmd"):  # meson-python, which also writes a log there.
            finder._build_cmd = [sys.executable, "-c", ""]
            finder._build_path = places.in_copy(finder._build_path) or finder._build_path
        if hasattr(finder, "rebuild_flag"):  # scikit-build-core.
            finder.rebuild_flag = False
