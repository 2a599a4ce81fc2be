"""Start ipykernel with the watcher in place. Run as a script, with a job's folder as argument."""

from __future__ import annotations

import importlib.util
import json
import sys
import types
from pathlib import Path
from typing import Any


def _sibling(name: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, Path(__file__).with_name(f"{name}.py"))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    if not sys.flags.safe_path:
        del sys.path[0]  # IPython adds the notebook's folder once its own imports are done.
    workspace = Path(sys.argv.pop(1))
    request = json.loads((workspace / "request.json").read_text(encoding="utf-8"))
    probe, watcher = _sibling("probe"), _sibling("watcher").Watcher(request["libraries"])

    def report() -> None:
        answer = {
            "observed": watcher.stop() if request["watch"] else None,
            "versions": probe.versions(request["modules"]),
            "hardware": probe.measure(request["measure"]) if request["measure"] else None,
        }
        (workspace / "report.json").write_text(json.dumps(answer), encoding="utf-8")

    sys.modules["_nbpress_agent"] = agent = types.ModuleType("_nbpress_agent")
    agent.__dict__["report"] = report

    # No debugger will attach, and importing one is a good part of a kernel's start-up.
    modules: dict[str, Any] = sys.modules
    modules["debugpy"] = None
    kernel = importlib.import_module("ipykernel.kernelapp").IPKernelApp.instance()
    kernel.initialize()
    del modules["debugpy"]
    if request["watch"]:
        watcher.start()
    kernel.start()


if __name__ == "__main__":
    main()
