"""Which hardware a run is said to have used. Accelerators are mocks; only CPU builds are real."""

import json
import os
import sys
from types import SimpleNamespace as Mock

import pytest

from nbpress._agent import probe
from nbpress._record.model import Machine
from support.hardware import mock_gpus

FRAMEWORKS_PYTHON = os.environ.get("NBPRESS_TEST_FRAMEWORKS_PYTHON")


def jax(platform, busy=None):
    backends = {busy: Mock(live_arrays=lambda: [1])} if busy else {}
    return {
        "jax": Mock(devices=lambda: [Mock(platform=platform, device_kind="Mock chip")] * 4),
        "jax._src.xla_bridge": Mock(_backends=backends),
    }


def torch(has=None, busy=None):
    class Tensor:
        device = Mock(type=busy)

    cuda = Mock(
        is_available=lambda: has == "cuda",
        is_initialized=lambda: busy == "cuda",
        max_memory_allocated=lambda card: 1,
        device_count=lambda: 2,
        get_device_name=lambda card: "Mock card",
    )
    module = Mock(Tensor=Tensor, cuda=cuda, alive=Tensor() if busy else None)
    module.backends = Mock(mps=Mock(is_available=lambda: has == "mps"))
    module.mps = Mock(driver_allocated_memory=lambda: 0)
    xla = {
        "torch_xla": Mock(),
        "torch_xla.runtime": Mock(device_type=lambda: "TPU", global_runtime_device_count=lambda: 8),
        "torch_xla.debug.metrics": Mock(metric_data=lambda name: None),
    }
    return {"torch": module} | (xla if has == "xla" else {})


def tensorflow(has_gpu, peak):
    def devices(kind):
        return [Mock(name="GPU:0")] * (has_gpu and kind == "GPU")

    experimental = Mock(
        get_memory_info=lambda name: {"peak": peak},
        get_device_details=lambda card: {"device_name": "Mock card"},
    )
    config = Mock(list_logical_devices=devices, get_visible_devices=devices)
    config.experimental = experimental
    context = Mock(context_safe=lambda: Mock(_initialized=True))
    return {"tensorflow": Mock(config=config), "tensorflow.python.eager.context": context}


def cupy():
    runtime = Mock(getDeviceProperties=lambda card: {"name": b"Mock"}, getDeviceCount=lambda: 1)
    pool = Mock(total_bytes=lambda: 512)
    return {"cupy": Mock(cuda=Mock(runtime=runtime), get_default_memory_pool=lambda: pool)}


@pytest.fixture
def measure(monkeypatch, folder):
    def with_modules(modules, imported=(), **env):
        for name in ("jax", "torch", "torch_xla", "tensorflow", "cupy"):
            monkeypatch.setitem(sys.modules, name, None)
        monkeypatch.delitem(sys.modules, "torch_xla")
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        for name, value in ({"PATH": str(folder.root)} | env).items():
            monkeypatch.setenv(name, value)
        return Machine(**probe.measure("gpu", imported))

    return with_modules


@pytest.mark.parametrize(
    ("modules", "expected"),
    [
        (jax("tpu", busy="tpu"), ("tpu", 4, "jax")),
        (jax("tpu", busy="cpu"), ("cpu", 1, "jax")),
        (jax("tpu") | tensorflow(False, 0), ("cpu", 1, "tensorflow")),
        (jax("tpu") | torch(busy="cpu"), ("cpu", 1, "torch")),
        (jax("tpu") | torch(), ("cpu", 1, "torch")),
        (jax("cpu") | tensorflow(True, 9), ("gpu", 1, "tensorflow")),
        (tensorflow(True, 0), ("cpu", 1, "tensorflow")),
        (jax("cpu") | torch() | cupy(), ("gpu", 1, "cupy")),
        (jax("cuda", busy="cuda") | torch(busy="cpu"), ("gpu", 4, "jax")),
        (jax("cpu", busy="cpu") | torch("cuda", busy="cuda"), ("gpu", 2, "torch")),
        (torch("cuda", busy="cpu"), ("cpu", 1, "torch")),
        (torch("mps", busy="mps"), ("gpu", 1, "torch")),
        (torch("xla", busy="xla"), ("tpu", 8, "torch")),
    ],
)
def test_the_framework_that_did_the_work_answers(measure, modules, expected):
    found = measure(modules, ["jax", "torch"])
    assert (found.platform, found.device_count, found.measured_by) == expected


def test_hardware_that_nothing_was_seen_to_use_is_called_unclear(measure, folder):
    assert str(measure(jax("tpu"), ["jax"])) == (
        "4 TPU devices (Mock chip; unclear whether the code used it)"
    )
    assert "unclear" in str(measure(torch("cuda"), ["mylib"], **mock_gpus(folder)))


@pytest.mark.posix
@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("1", "1 GPU device (Second)"),
        ("2, 0", "2 GPU devices (Third)"),
        ("1,7,0", "1 GPU device (Second)"),
        ("GPU-cc", "1 GPU device (Third)"),
        ("-1", "a CPU"),
        ("", "a CPU"),
    ],
)
def test_only_visible_cards_count(measure, folder, visible, expected):
    script = """\
        #!/bin/sh
        [ "$1" = -L ] || { printf 'First\\nSecond\\nThird\\n'; exit; }
        echo 'GPU 0: First (UUID: GPU-aa11)'
        echo 'GPU 1: Second (UUID: GPU-bb22)'
        echo 'GPU 2: Third (UUID: GPU-cc33)'
    """
    folder.write("nvidia-smi", script).chmod(0o755)
    assert str(measure({}, CUDA_VISIBLE_DEVICES=visible)) == expected


@pytest.mark.slow
@pytest.mark.skipif(not FRAMEWORKS_PYTHON, reason="`nox -s frameworks` installs them")
@pytest.mark.parametrize(
    ("name", "work"),
    [
        ("jax", "float(jax.numpy.ones(3).sum())"),
        ("torch", "kept = torch.ones(3).sum()"),
        ("torch", "torch.ones(3).sum().item()"),
        ("tensorflow", "float(tensorflow.reduce_sum(tensorflow.ones(3)))"),
    ],
)
def test_real_work_on_a_cpu_is_not_taken_for_an_accelerator(folder, name, work):
    """The machine has a mock GPU, and an idle JAX would report a TPU."""
    program = f"""
import json, runpy, types
import jax, tensorflow, torch
probe = types.SimpleNamespace(**runpy.run_path({probe.__file__!r}))
frameworks = ["jax", "torch", "tensorflow"]
before = [probe._activity(name) for name in frameworks]
{work}
if {name != "jax"}:
    jax.devices = lambda: [types.SimpleNamespace(platform="tpu", device_kind="Mock")]
print(json.dumps([before, probe.measure("tpu", frameworks)]))
"""
    stdout = folder.run(FRAMEWORKS_PYTHON, "-c", program, **mock_gpus(folder)).stdout
    before, found = json.loads(stdout)
    assert before == ["idle"] * 3
    assert (found["platform"], found["measured_by"]) == ("cpu", name)


def test_a_version_is_found_under_the_name_of_the_distribution(folder, monkeypatch):
    lists = {
        "Declared": ("top_level.txt", "other\nfirst\n"),
        "package": ("RECORD", "second/__init__.py,,\n"),
        "module": ("RECORD", "other.py,,\nthird.py,,\n"),
        "unrelated": ("RECORD", "local_too/a.py,,\nother/local/a.py,,\nlocal.pth,,\n"),
    }
    for name, (file, text) in lists.items():
        folder.write(f"{name}-1.2.dist-info/METADATA", f"Name: {name}\nVersion: 1.2\n")
        folder.write(f"{name}-1.2.dist-info/{file}", text)
    monkeypatch.syspath_prepend(folder.root)
    modules = ["first", "second", "third", "local"]
    for name in modules:
        monkeypatch.setitem(sys.modules, name, object())
    found = probe.versions(modules)
    del found["python"]
    assert found == {"declared": "1.2", "package": "1.2", "module": "1.2"}
