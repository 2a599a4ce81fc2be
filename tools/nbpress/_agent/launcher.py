"""Start ipykernel with the watcher in place. The first argument is the job's workspace."""

from __future__ import annotations

import importlib
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

from . import probe
from .audit import Auditor
from .counting import start_counting
from .watcher import Watcher


def main() -> None:
    workspace = Path(sys.argv.pop(1))
    request = json.loads((workspace / "request.json").read_text(encoding="utf-8"))
    kernel = _make_kernel()
    save_coverage = start_counting(request["copy"])
    is_traced = request["watch"] and _start_tracing(workspace)
    watcher = Watcher(str(workspace), request["libraries"])
    auditor = Auditor(request) if request["watch"] and not is_traced else None

    def report() -> None:
        if is_traced:
            from .tracer import END_OF_RUN

            os.access(END_OF_RUN, os.F_OK)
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

    vars(sys.modules["_nbpress_agent"])["report"] = report
    if request["watch"]:
        watcher.start()
    if auditor:
        auditor.start()
    kernel.start()


def _make_kernel() -> Any:
    # No debugger will attach, and importing one is a good part of a kernel's start-up.
    modules: dict[str, Any] = sys.modules
    modules["debugpy"] = None
    kernel = importlib.import_module("ipykernel.kernelapp").IPKernelApp.instance()
    kernel.initialize()
    del modules["debugpy"]
    shell = kernel.shell

    def tell_of_exit() -> None:
        """`exit()` would stop the kernel a moment later, in the middle of some other cell."""
        payload = {"source": "ask_exit", "keepkernel": bool(shell.keepkernel_on_exit)}
        shell.payload_manager.write_payload(payload)

    shell.ask_exit = tell_of_exit
    return kernel


def _start_tracing(workspace: Path) -> bool:
    if not (descriptor := os.environ.pop("NBPRESS_KEEPER", "")):
        return False
    from .tracer import ask_to_be_traced

    with socket.socket(fileno=int(descriptor)) as keeper:
        if not ask_to_be_traced(keeper):
            return False
    folders = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.environ["NBPRESS_WORKSPACE"] = str(workspace)
    return True
