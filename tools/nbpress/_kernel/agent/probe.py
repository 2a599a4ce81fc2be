"""Report the hardware and the library versions of this process."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import subprocess
import sys
from typing import Any


def measure(needs: str) -> dict[str, Any]:
    """Call this last: asking JAX for its devices fixes their number."""
    # A library that the notebook used knows what it ran on, whatever else is plugged in.
    used = [ask() for name, ask in (("jax", _jax), ("torch", _torch)) if name in sys.modules]
    if used:
        return max(used, key=lambda found: found["platform"] != "cpu")
    if needs == "cpu":
        return _hardware("cpu", "cpu", 1, "python")
    if found := _nvidia_smi():
        return found
    for name, ask in (("jax", _jax), ("torch", _torch)):
        if importlib.util.find_spec(name):
            try:
                return ask()
            except Exception:  # The notebook did without it, so its faults do not matter.
                continue
    return _hardware("cpu", "cpu", 1, "python")


def versions(modules: list[str]) -> dict[str, str]:
    found = {"python": platform.python_version()}
    providers: Any = None
    for module in (name for name in modules if name in sys.modules):
        try:
            found[module.lower()] = importlib.metadata.version(module)
        except importlib.metadata.PackageNotFoundError:
            providers = providers or importlib.metadata.packages_distributions()
            for name in providers.get(module, [])[:1]:
                found[name.lower()] = importlib.metadata.version(name)
    return found


def _hardware(family: str, kind: str, count: int, measured_by: str) -> dict[str, Any]:
    family = {"cuda": "gpu", "rocm": "gpu", "metal": "gpu"}.get(family.lower(), family.lower())
    return {
        "platform": family,
        "device_kind": kind,
        "device_count": count,
        "measured_by": measured_by,
    }


def _jax() -> dict[str, Any]:
    devices = importlib.import_module("jax").devices()
    return _hardware(devices[0].platform, devices[0].device_kind, len(devices), "jax")


def _torch() -> dict[str, Any]:
    cuda = importlib.import_module("torch").cuda
    if "torch_xla" in sys.modules:
        runtime = importlib.import_module("torch_xla.runtime")
        kind = runtime.device_type()
        return _hardware(kind, kind, runtime.global_runtime_device_count(), "torch")
    if cuda.is_available():
        return _hardware("gpu", cuda.get_device_name(0), cuda.device_count(), "torch")
    return _hardware("cpu", "cpu", 1, "torch")


def _nvidia_smi() -> dict[str, Any] | None:
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    names = [line.strip() for line in listing.stdout.splitlines() if line.strip()]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:  # nvidia-smi ignores it.
        names = names[
            : len([name for name in visible.split(",") if name.strip() not in ("", "-1")])
        ]
    return _hardware("gpu", names[0], len(names), "nvidia-smi") if names else None


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
