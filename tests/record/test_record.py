import json

import pytest

from support import code, notebook
from support.hardware import mock_gpus

RECORDING = "docs/recordings/a/gpu.json"
TPU = '[hardware.tpu]\nmin_devices = 2\nrehearse = { JAX_NUM_CPU_DEVICES = "8" }\n'


def files(site):
    return {path.name: path.stat().st_mtime_ns for path in site.root.glob("docs/recordings/a/*")}


def test_what_a_recording_holds(recorded):
    document = json.loads(recorded.read(RECORDING))
    assert (document["format"], document["version"], document["evidence"]) == (
        "nbpress-recording",
        2,
        "measured",
    )
    assert document["hardware"] == {
        "platform": "gpu",
        "device_kind": "Mock card",
        "device_count": 1,
        "measured_by": "nvidia-smi",
    }
    assert set(document["versions"]) == {"python", "tqdm"}
    setup, printing, image, raising = document["cells"]
    assert setup == {"source": ["import os, tqdm\n", "size = 2"]}
    assert printing["outputs"][0]["text"] == ["42 docs\n"]
    assert image["outputs"][0]["data"]["image/svg+xml"]["file"] in files(recorded)
    assert raising["outputs"][0]["ename"] == "ZeroDivisionError"


@pytest.mark.slow
def test_recording_again_rewrites_only_what_changed(recorded):
    before = files(recorded)
    assert "unchanged" in recorded.call("record", "docs/a.ipynb", **mock_gpus(recorded)).stdout
    assert files(recorded) == before
    recorded.edit("docs/a.ipynb", "size = 2", "size = 3")
    recorded.call("record", "--stale", **mock_gpus(recorded))
    assert len(files(recorded)) == 2
    assert files(recorded).keys() & before.keys() == {"gpu.json"}


def test_jax_is_measured_after_the_notebooks_own_set_up(site):
    site.write("nbpress.toml", '[hardware.four]\nplatform = "cpu"\nmin_devices = 4')
    source = "import jax\njax.config.update('jax_num_cpu_devices', 4)"
    site.write("docs/a.ipynb", notebook(code(source, ["needs-four"])))
    # JAX knows that it ran on the CPU, whatever else the machine has.
    assert (
        "4 simulated CPU devices" in site.call("record", "docs/a.ipynb", **mock_gpus(site)).stdout
    )


def test_pytorch_is_asked_when_the_notebook_used_it(site):
    site.write(
        "docs/torch.py",
        """
        class cuda:
            is_available = staticmethod(lambda: True)
            device_count = staticmethod(lambda: 2)
            get_device_name = staticmethod(lambda index: "Mock card")
    """,
    )
    site.write("docs/a.ipynb", notebook(code("import torch", ["needs-gpu"])))
    assert "2 GPU devices (Mock card)" in site.call("record", "docs/a.ipynb").stdout


def test_wrong_hardware_is_refused_and_a_stand_in_says_what_it_is(site):
    site.write("nbpress.toml", TPU)
    site.write(
        "docs/a.ipynb", notebook(code("import jax\nassert jax.device_count() == 8", ["needs-tpu"]))
    )
    site.write("docs/slow.ipynb", notebook(code("1", ["needs-cpu"])))
    outcome = site.call("record", "--stale", expect=1, JAX_PLATFORMS="cpu")
    assert "need 2 or more TPU devices but ran on a CPU" in outcome.stderr
    assert "cannot be made on this machine:\n  docs/recordings/a/tpu.json" in outcome.stdout
    assert [path.parent.name for path in site.root.glob("docs/recordings/*/*")] == ["slow"]

    site.call("record", "--stale", "--stand-in")
    assert "8 simulated CPU devices, standing in for a TPU" in site.call("status").stdout
    assert json.loads(site.read("docs/recordings/a/tpu.json"))["hardware"]["platform"] == "cpu"

    site.write("nbpress.toml", f'allow_stand_ins = false\nstale = "warn"\n{TPU}')
    for command in (["check"], ["record", "docs/a.ipynb", "--stand-in", "--force"]):
        assert "allow_stand_ins = false" in site.call(*command, expect=1).stderr


def test_a_stand_in_replaces_a_measurement_only_by_force(recorded):
    before = recorded.read(RECORDING)
    assert "--force" in recorded.call("record", "docs/a.ipynb", "--stand-in", expect=1).stderr
    assert recorded.read(RECORDING) == before
    recorded.call("record", "docs/a.ipynb", "--stand-in", "--force")
    assert recorded.status("docs/a.ipynb")["recordings"][0]["evidence"] == "stand-in"


def test_a_failed_recording_leaves_the_old_one(recorded):
    before = recorded.read(RECORDING)
    recorded.edit("docs/a.ipynb", "size * 21", "undefined")
    assert (
        "cell 5: NameError"
        in recorded.call("record", "docs/a.ipynb", expect=1, **mock_gpus(recorded)).stderr
    )
    assert recorded.read(RECORDING) == before


def test_keeping_outputs_needs_a_passing_rehearsal_and_is_disclosed(recorded):
    original = recorded.read("docs/a.ipynb")
    recorded.edit("docs/a.ipynb", "size = 2", "width = 2")
    keep = ("record", "docs/a.ipynb", "--keep-outputs")
    assert "NameError was raised in a test run" in recorded.call(*keep, expect=1).stderr
    recorded.edit("docs/a.ipynb", "size", "width")
    recorded.call(*keep)
    (status,) = recorded.status("docs/a.ipynb")["recordings"]
    assert (status["state"], status["evidence"], status["code_changed"]) == (
        "current",
        "measured",
        True,
    )
    recorded.build()
    assert "The code changed after the outputs were made." in recorded.body("a").get_text()
    assert "42 docs" in recorded.body("a").get_text()

    recorded.edit("docs/a.ipynb", "width = 2", "width = 3")
    recorded.call("check", expect=1)
    recorded.write("docs/a.ipynb", original)
    assert not recorded.status("docs/a.ipynb")["recordings"][0]["code_changed"]


def test_each_segment_is_recorded_and_goes_stale_by_itself(site):
    site.write(
        "docs/a.ipynb", notebook(code("one = 1", ["switch-gpu"]), code("two = 2", ["switch-gpu"]))
    )
    stdout = site.call("record", "docs", NBPRESS_JOBS="2", **mock_gpus(site)).stdout
    assert [line.split()[0] for line in stdout.splitlines()] == ["running", "finished", "wrote"] * 2
    assert "--segment gpu-2" in site.call("record", "docs", "--export", "x.ipynb", expect=2).stderr
    site.edit("docs/a.ipynb", "two = 2", "two = 3")
    assert [r["state"] for r in site.status("docs/a.ipynb")["recordings"]] == ["current", "stale"]


def test_usage_errors(site):
    site.write("docs/a.ipynb", notebook(code("1")))
    assert "no cell is recorded" in site.call("record", "docs/a.ipynb", expect=2).stderr
    assert 'did you mean "docs/a.ipynb"' in site.call("record", "docs/aa.ipynb", expect=2).stderr
    assert "give a PATH" in site.call("record", expect=2).stderr
