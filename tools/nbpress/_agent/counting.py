"""Measure coverage in a kernel, for `pytest --nbpress --cov`."""

from __future__ import annotations

import importlib
import json
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

REQUEST_VARIABLE = "NBPRESS_COVERAGE"


def start_counting(copy_prefix: str) -> Callable[[], None]:
    """Return the function that saves the result. A rehearsal's paths begin with `copy_prefix`."""
    if not (request := json.loads(os.environ.pop(REQUEST_VARIABLE, "null"))):
        return lambda: None

    def in_both(paths: list[str]) -> list[str] | None:
        return sorted({*paths, *(copy_prefix + path for path in paths)}) or None

    counter = importlib.import_module("coverage").Coverage(
        config_file=False,
        data_file=None,
        branch=request["branch"],
        source=in_both(request["folders"]),
        source_pkgs=request["packages"] or None,
        include=in_both(request["include"]),
        omit=in_both([*request["omit"], str(Path(__file__).with_name("*"))]),
    )
    counter.start()

    def save() -> None:
        counter.stop()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Such as of a package that it never imported.
            data = counter.get_data()
        read = data.arcs if request["branch"] else data.lines
        measured: dict[str, list[object]] = {}
        for name in data.measured_files():
            if Path(real := name.removeprefix(copy_prefix)).is_file():
                measured.setdefault(real, []).extend(read(name) or [])
        Path(request["to"], f"{os.getpid()}.json").write_text(json.dumps(measured), "utf-8")
        # Or the cache would count coverage among the libraries that the notebook depends on.
        for name in [name for name in sys.modules if name.partition(".")[0] == "coverage"]:
            del sys.modules[name]

    return save
