"""Find a project's conf.py and read its values without running it."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import read_text
from nbpress._project.conf_values import ConfValues

DOCS_FOLDERS = ("docs", "doc", "docs/source", "doc/source", "source")


def find_docs(root: Path) -> Path | None:
    folders = (root / name for name in (*DOCS_FOLDERS, "."))
    return next((folder for folder in folders if (folder / "conf.py").is_file()), None)


def read(conf: Path, importers: tuple[Path, ...] = ()) -> ConfValues:
    """`importers` are the files whose imports led to this one."""

    def read_module(module: str) -> ConfValues | None:
        # Shared settings lie beside conf.py, or one folder up in a project with several sites.
        name = module.replace(".", "/") + ".py"
        places = (conf.parent / name, conf.parent.parent / name)
        path = next((p for p in places if p.is_file() and p not in (*importers, conf)), None)
        try:
            return read(path, (*importers, conf)) if path and len(importers) < 2 else None
        except ProjectError:
            return None

    try:
        return ConfValues(ast.parse(read_text(conf, str(conf))), read_module)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UsageError(Problem(str(conf), f"not valid Python ({error})", "correct it")) from None


def literal_values(conf: Path) -> dict[str, Any]:
    """Return the likeliest value of each top-level name."""
    return read(conf).values if conf.is_file() else {}


def patterns(conf: Mapping[str, Any], name: str, default: Sequence[str] = ()) -> list[str]:
    value = conf.get(name)
    return [str(item) for item in (value if isinstance(value, list | tuple | set) else default)]
