"""Run one of this package's programs by path: `python start.py supervisor|launcher ARGUMENTS`."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any

PACKAGE = "_nbpress_agent"


def load(name: str) -> Any:
    """Import a module of this package without putting its folder, or nbpress, on `sys.path`."""
    if PACKAGE not in sys.modules:
        file = os.path.join(os.path.dirname(__file__), "__init__.py")
        spec = importlib.util.spec_from_file_location(PACKAGE, file)
        assert spec
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{PACKAGE}.{name}")


if __name__ == "__main__":
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        del sys.path[0]  # IPython adds the notebook's folder once its own imports are done.
    load(sys.argv.pop(1)).main()
