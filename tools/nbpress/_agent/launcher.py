"""Start ipykernel with the watcher in place. The first argument is the job's workspace."""

from __future__ import annotations

import importlib
import json
import mmap
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import gallery, probe
from .audit import Auditor
from .guard import guard_real_files
from .imports import import_from_copy
from .ipython_internals import make_kernel, run_kernel
from .messages import END_OF_RUN, START_OF_RUN, tell_tracer
from .notes import Notes
from .places import in_folder
from .secret_values import note_secrets
from .shortcuts import QuickOpen, QuickStat
from .sockets import watch_sockets
from .supervisor import ask_to_be_traced
from .watcher import Watcher

COVERAGE_VARIABLE = "NBPRESS_COVERAGE"


def main() -> None:
    workspace = Path(sys.argv.pop(1))
    request = json.loads((workspace / "request.json").read_text(encoding="utf-8"))
    copy = request["copy"]
    # A traced run's copy is empty until the tracer fills it. Other kernels start quicker untraced.
    log = _start_tracing(request) if copy and request["trace"] else None
    if copy and request["trace"] and not log:
        return  # The supervisor notices, and the run starts again in a full copy.
    import_from_copy(request)
    kernel = make_kernel()
    log = log or _start_tracing(request)
    is_traced = log is not None
    save_coverage = _start_coverage(copy)
    _watch_children(workspace)
    notes = Notes(str(workspace))
    watcher = Watcher(notes, request)
    if log is not None:
        if not copy:  # In a copy, the tracer must lead each read to the right file.
            watcher.after_many_reads = QuickOpen(log).install
        tell_tracer(START_OF_RUN)
    elif copy:
        guard_real_files(copy, notes)
    auditor = Auditor(request) if request["watch"] and not is_traced else None

    def report() -> None:
        if is_traced:
            tell_tracer(END_OF_RUN)
        audited = auditor.stop(kernel.shell.user_ns) if auditor else None
        save_coverage()
        needs = request["measure"]
        answer = {
            "audited": audited,
            "modules": watcher.stop(),
            "versions": probe.versions(request["modules"]),
            "hardware": probe.measure(needs, request["modules"]) if needs else None,
        }
        (workspace / "report.json").write_text(json.dumps(answer), encoding="utf-8")

    vars(sys.modules["_nbpress_agent"]).update(report=report, gallery=gallery)
    note_secrets(str(workspace))
    watch_sockets(notes)
    if request["watch"]:
        watcher.start()
        kernel.shell.events.register("pre_run_cell", watcher.functions.on_new_cell)
    if auditor:
        auditor.start()
    run_kernel(kernel)


def _start_tracing(request: dict[str, Any]) -> mmap.mmap | None:
    """Return the log for `QuickOpen`, or None if this process cannot be traced."""
    log = ask_to_be_traced()
    if log:
        QuickStat("stat", request["libraries"]).install()
        QuickStat("lstat", request["libraries"]).install()
    return log


def _watch_children(workspace: Path) -> None:
    """Make each Python process that the notebook starts load `startup/sitecustomize.py`."""
    folders = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.environ["NBPRESS_WORKSPACE"] = str(workspace)


def _start_coverage(copy: dict[str, Any] | None) -> Callable[[], None]:
    """Measure for `pytest --nbpress --cov`, and return the function that saves the result.

    `copy` describes the copy of the project, if the run has one.
    """
    request = json.loads(os.environ.pop(COVERAGE_VARIABLE, "null"))
    if not request:
        return lambda: None
    base = copy["base"] if copy else ""
    drive = copy["drive"] if copy else ""

    def in_both(paths: list[str]) -> list[str] | None:
        """Return the paths together with their counterparts in the copy, or None for none."""
        found = set(paths)
        if base:
            found.update(in_folder(base, path) for path in paths)
        return sorted(found) or None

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
            real = name
            if base and name.startswith(base):
                real = drive + name.removeprefix(base)
            if Path(real).is_file():
                measured.setdefault(real, []).extend(read(name) or [])
        Path(request["to"], f"{os.getpid()}.json").write_text(json.dumps(measured), "utf-8")
        # Or the cache would count coverage among the libraries that the notebook depends on.
        for name in [name for name in sys.modules if name.partition(".")[0] == "coverage"]:
            del sys.modules[name]

    return save
