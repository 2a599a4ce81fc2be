"""Report the hardware that this process computed on, and the versions of its libraries.

Being imported proves nothing: TensorFlow imports JAX, and many libraries import PyTorch. So each
framework is asked two things: which devices it would use, and whether it has used them.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

UNCLEAR = "unclear"
"""Starts `measured_by` when the hardware is there, but the code may not have used it."""

Activity = Literal["accelerator", "cpu", "idle", "unknown"]


class Devices(NamedTuple):
    platform: str
    kind: str
    number: int


class Framework(NamedTuple):
    devices: Callable[[], Devices]
    """The devices that it would use. Asking may start the framework."""
    activity: Callable[[], Activity]
    """Where it has computed so far. Asking never starts the framework."""


_CPU = Devices("cpu", "cpu", 1)
_GPU_PLATFORMS = ("cuda", "rocm", "metal")


def measure(needs: str, imported: Sequence[str] = ()) -> dict[str, Any]:
    """Return the hardware that this process has computed on, and how that was found.

    Call this last, since asking JAX for its devices fixes their number.
    `imported` names the libraries that the notebook's own cells import.
    """
    activities = {name: _activity(name) for name in _FRAMEWORKS if sys.modules.get(name)}

    def that_are(activity: Activity) -> list[str]:
        """Return the frameworks in that state, first those that the notebook imports."""
        names = [name for name in activities if activities[name] == activity]
        return sorted(names, key=lambda name: name not in imported)

    # A framework that loads data on the CPU does not outweigh one that trains on an accelerator.
    for name in that_are("accelerator"):
        devices = _devices(name)
        if devices:
            return _answer(devices, name)
    on_cpu, unknown = that_are("cpu"), that_are("unknown")
    # Once the notebook imports any of them, leave out the unknown ones that only a library imports.
    if any(name in imported for name in on_cpu + unknown):
        unknown = [name for name in unknown if name in imported]
    candidates = on_cpu + unknown
    if candidates:
        return _judge(candidates, on_cpu)
    if needs == "cpu" and "jax" not in imported:
        return _answer(_CPU, "python")
    idle = [name for name in activities if name in imported]
    # An idle PyTorch may have computed on the CPU and freed its tensors, so it is asked first.
    return _look_around(["torch"] if "torch" in idle else idle, bool(activities))


def versions(modules: list[str]) -> dict[str, str]:
    """Return the version of Python, and of the distribution of each module that is loaded."""
    found = {"python": platform.python_version()}
    named_otherwise = set()
    for module in modules:
        if module not in sys.modules:
            continue
        try:
            found[module.lower()] = importlib.metadata.version(module)
        except importlib.metadata.PackageNotFoundError:
            named_otherwise.add(module)
    for distribution in _providers(named_otherwise):
        if distribution.name:
            found[distribution.name.lower()] = distribution.version
    # Metadata may lack the version, and an entry that held None would read as damaged.
    return {name: version for name, version in found.items() if version}


def _providers(modules: set[str]) -> Iterator[importlib.metadata.Distribution]:
    """Yield the first distribution that has each module, such as scikit-learn for sklearn.

    `packages_distributions` parses all metadata, which takes nearly as long as starting the kernel.
    """
    if not modules:
        return
    for distribution in importlib.metadata.distributions():
        declared = (distribution.read_text("top_level.txt") or "").split()
        if declared:
            provided = modules.intersection(declared)
        else:
            files = "\n" + (distribution.read_text("RECORD") or "")
            provided = {m for m in modules if f"\n{m}/" in files or f"\n{m}.py," in files}
        if provided:
            modules = modules - provided
            yield distribution


def _judge(candidates: list[str], on_cpu: list[str]) -> dict[str, Any]:
    """Choose among frameworks of which none was seen to use an accelerator."""
    answers = {name: _devices(name) for name in candidates}
    for name in on_cpu:
        devices = answers[name]
        if devices is None or devices.platform != "cpu":
            answers[name] = _CPU
    platforms = {devices and devices.platform for devices in answers.values()}
    name = max(answers, key=lambda name: (answers[name] or _CPU).platform != "cpu")
    devices = answers[name] or _CPU
    return _answer(devices, name, is_clear=len(platforms) == 1 or devices.platform == "cpu")


def _look_around(idle: list[str], has_framework: bool) -> dict[str, Any]:
    """Report what the machine has, when no known framework has computed in this process."""
    cards = None if idle else _nvidia_smi()
    if cards:
        return _answer(cards, "nvidia-smi", is_clear=not has_framework)
    installed = [name for name in _FRAMEWORKS if sys.modules.get(name) or _is_installed(name)]
    for name in idle or installed:
        devices = _devices(name)
        if devices and devices != _CPU:
            return _answer(devices, name, is_clear=devices.platform == "cpu")
    return _answer(_CPU, idle[0] if idle else "python")


def _is_installed(name: str) -> bool:
    return name not in sys.modules and importlib.util.find_spec(name) is not None


def _answer(devices: Devices, source: str, is_clear: bool = True) -> dict[str, Any]:
    if not is_clear:
        source = f"{UNCLEAR} ({source} finds it; its use was not seen)"
    return {
        "platform": devices.platform,
        "device_kind": devices.kind,
        "device_count": devices.number,
        "measured_by": source,
    }


def _activity(name: str) -> Activity:
    try:
        return _FRAMEWORKS[name].activity()
    except Exception:  # Another version of the framework may lack what is asked.
        return "unknown"


def _devices(name: str) -> Devices | None:
    try:
        return _FRAMEWORKS[name].devices()
    except Exception:  # A framework without its driver raises anything.
        return None


def _jax_devices() -> Devices:
    devices = importlib.import_module("jax").devices()
    family = devices[0].platform.lower()
    family = "gpu" if family in _GPU_PLATFORMS else family
    return Devices(family, devices[0].device_kind, len(devices))


def _jax_activity() -> Activity:
    backends = sys.modules["jax._src.xla_bridge"]._backends  # Empty until JAX starts.
    busy = set()
    for name, backend in backends.items():
        if backend.live_arrays() or backend.live_executables():
            busy.add(name)
    if busy - {"cpu"}:
        return "accelerator"
    return "cpu" if busy else "idle"


def _torch_devices() -> Devices:
    torch = importlib.import_module("torch")
    if "torch_xla" in sys.modules and not _has_used_cuda(torch):
        runtime = importlib.import_module("torch_xla.runtime")
        kind = runtime.device_type()
        family = "gpu" if kind.lower() in _GPU_PLATFORMS else kind.lower()
        return Devices(family, kind, runtime.global_runtime_device_count())
    if torch.cuda.is_available():
        return Devices("gpu", torch.cuda.get_device_name(0), torch.cuda.device_count())
    return Devices("gpu", "Apple MPS", 1) if torch.backends.mps.is_available() else _CPU


def _has_used_cuda(torch: Any) -> bool:
    with contextlib.suppress(AttributeError):
        cuda = torch.cuda
        if cuda.is_initialized():
            return any(cuda.max_memory_allocated(card) for card in range(cuda.device_count()))
    return False


def _torch_activity() -> Activity:
    torch = sys.modules["torch"]
    if _has_used_cuda(torch):
        return "accelerator"
    tensor = torch.Tensor
    places = {item.device.type for item in gc.get_objects() if issubclass(type(item), tensor)}
    if "torch_xla" in sys.modules:
        metrics = importlib.import_module("torch_xla.debug.metrics")
        if metrics.metric_data("ExecuteTime"):
            places.add("xla")
    if places - {"cpu", "meta"}:
        return "accelerator"
    # MPS has no peak counter, but its allocator keeps the memory of freed tensors.
    if torch.backends.mps.is_available() and torch.mps.driver_allocated_memory() > 2**20:
        return "accelerator"
    return "cpu" if "cpu" in places else "idle"


def _tensorflow_devices() -> Devices:
    config = importlib.import_module("tensorflow").config
    chips = config.list_logical_devices("TPU")
    if chips:
        return Devices("tpu", "TPU", len(chips))
    cards = config.get_visible_devices("GPU")
    if cards:
        details = config.experimental.get_device_details(cards[0])
        return Devices("gpu", details.get("device_name", "GPU"), len(cards))
    return _CPU


def _tensorflow_activity() -> Activity:
    context = sys.modules["tensorflow.python.eager.context"].context_safe()
    # TensorFlow sets up its context on its first operation.
    if not (context and context._initialized):
        return "idle"
    config = sys.modules["tensorflow"].config
    accelerators = config.list_logical_devices("GPU") + config.list_logical_devices("TPU")
    peaks = (config.experimental.get_memory_info(device.name)["peak"] for device in accelerators)
    return "accelerator" if any(peaks) else "cpu"


def _cupy_devices() -> Devices:
    runtime = importlib.import_module("cupy").cuda.runtime
    name = os.fsdecode(runtime.getDeviceProperties(0)["name"])
    return Devices("gpu", name, runtime.getDeviceCount())


def _cupy_activity() -> Activity:
    # The pool keeps its memory when the arrays are gone.
    return "accelerator" if sys.modules["cupy"].get_default_memory_pool().total_bytes() else "idle"


_FRAMEWORKS = {
    "jax": Framework(_jax_devices, _jax_activity),
    "torch": Framework(_torch_devices, _torch_activity),
    "tensorflow": Framework(_tensorflow_devices, _tensorflow_activity),
    "cupy": Framework(_cupy_devices, _cupy_activity),
}


def _nvidia_smi() -> Devices | None:
    names = _ask_nvidia_smi("--query-gpu=name", "--format=csv,noheader")
    # nvidia-smi lists every card, whatever this variable hides.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if names and visible is not None:
        names = _visible_cards(names, [entry.strip() for entry in visible.split(",")])
    return Devices("gpu", names[0], len(names)) if names else None


def _visible_cards(names: list[str], entries: list[str]) -> list[str]:
    """Return the names of the cards that the entries of CUDA_VISIBLE_DEVICES select.

    An entry is an index or the start of a UUID. CUDA stops at the first that names no card.
    """
    by_uuid = {}
    if any(entry.startswith(("GPU-", "MIG-")) for entry in entries):
        listing = "\n".join(_ask_nvidia_smi("-L"))
        pairs = re.findall(r"^(?:GPU \d+: )?(.*?)(?: +Device +\d+:)? \(UUID: (.*)\)", listing, re.M)
        by_uuid = {uuid: name for name, uuid in pairs}
    found = []
    for entry in dict.fromkeys(entries):
        if entry.isdigit():
            matches = names[int(entry) : int(entry) + 1]
        else:
            matches = [name for uuid, name in by_uuid.items() if entry and uuid.startswith(entry)]
        if len(matches) != 1:
            break
        found += matches
    return found


def _ask_nvidia_smi(*options: str) -> list[str]:
    try:
        answer = subprocess.check_output(
            ["nvidia-smi", *options], stderr=subprocess.DEVNULL, text=True, timeout=60
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in answer.splitlines() if line.strip()]


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
