"""Add the lines that kernels run to the coverage that this process is measuring."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbpress._agent.launcher import COVERAGE_VARIABLE
from nbpress._base.files import Json, relative


@contextlib.contextmanager
def counted_in_coverage(started_in: Path) -> Iterator[bool]:
    """Yield whether coverage is being measured. Paths in its settings begin at `started_in`."""
    module = sys.modules.get("coverage")
    if not (current := module and module.Coverage.current()):
        yield False
        return
    with tempfile.TemporaryDirectory(prefix="nbpress-coverage-") as folder:
        os.environ[COVERAGE_VARIABLE] = json.dumps(_request(current, started_in) | {"to": folder})
        try:
            yield True
        finally:
            del os.environ[COVERAGE_VARIABLE]
            for file in Path(folder).iterdir():
                _add(current, json.loads(file.read_bytes()), started_in)


def _request(current: Any, started_in: Path) -> Json:
    """A kernel starts in another folder, so no path may stay relative."""

    def option(name: str) -> list[str]:
        return list(current.get_option(f"run:{name}") or [])

    def anchored(patterns: list[str]) -> list[str]:
        return [p if p.startswith("*") else str(started_in / p) for p in patterns]

    folders = [name for name in option("source") if (started_in / name).is_dir()]
    packages = [name for name in option("source") if name not in folders] + option("source_pkgs")
    return {
        "branch": bool(current.get_option("run:branch")),
        "folders": [str((started_in / name).resolve()) for name in folders],
        "packages": packages,
        "include": anchored(option("include")),
        "omit": anchored(option("omit")),
    }


def _add(current: Any, measured: Json, started_in: Path) -> None:
    if current.get_option("run:relative_files"):
        inside = {name for name in measured if Path(name).is_relative_to(started_in)}
        names = {name: relative(Path(name), started_in) for name in inside}
        measured = {names.get(name, name): ran for name, ran in measured.items()}
    with warnings.catch_warnings(action="ignore"):  # That this process has collected nothing yet.
        data = current.get_data()
    if current.get_option("run:branch"):
        data.add_arcs({name: set(map(tuple, ran)) for name, ran in measured.items()})
    else:
        data.add_lines(measured)
