"""Find a project's conf.py and read its plain values without running it."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import read_text

DOCS_FOLDERS = ("docs", "doc", "docs/source", "doc/source", "source")


def find_docs(root: Path) -> Path | None:
    folders = (root / name for name in (*DOCS_FOLDERS, "."))
    return next((folder for folder in folders if (folder / "conf.py").is_file()), None)


def parse(conf: Path) -> ast.Module:
    try:
        return ast.parse(read_text(conf, str(conf)))
    except (SyntaxError, ValueError) as error:
        raise UsageError(Problem(str(conf), f"not valid Python ({error})", "correct it")) from None


def literal_values(conf: Path) -> dict[str, Any]:
    """Return the top-level names that are given literals, following `+=` on lists."""
    values: dict[str, Any] = {}
    for statement in parse(conf).body if conf.is_file() else []:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=expression)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as expression)
                | ast.AugAssign(target=ast.Name(id=name), value=expression)
            ):
                try:
                    value = ast.literal_eval(expression)
                    is_addition = isinstance(statement, ast.AugAssign)
                    values[name] = values[name] + value if is_addition else value
                except (ValueError, TypeError, KeyError):
                    continue
    return values


def patterns(conf: Mapping[str, Any], name: str, default: Sequence[str] = ()) -> list[str]:
    value = conf.get(name)
    return [str(item) for item in (value if isinstance(value, list | tuple | set) else default)]
