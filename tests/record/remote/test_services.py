"""`--on kaggle` and `--on colab`, against mocks of their programs. No live service is tried."""

import json
import os
import random
import signal
import sys
import sysconfig
from pathlib import Path

import nbformat
import pytest

from nbpress._record.foreign import without_tpu_start_up
from support import code, notebook, stream
from support.machines import (
    RECORDING,
    TOKEN,
    press_ctrl_c,
    recording_forever,
    wait_until,
    write_cells,
    write_tracked,
)

HERE = Path(__file__).parent
CLIENTS_PYTHON = os.environ.get("NBPRESS_TEST_CLIENTS_PYTHON")
TPU_LOG = """\
WARNING: Logging before InitGoogle() is written to STDERR
E0000 00:00:1.5 7 common_lib.cc:648] Could not set metric server port: INVALID_ARGUMENT: ...
=== Source Location Trace: ===\x20
learning/45eac/tfrc/runtime/common_lib.cc:238
"""


@pytest.fixture(autouse=True)
def _mock_clients(project, machine):
    for name in ("kaggle", "colab"):
        script = f'#!/bin/sh\nexec "{sys.executable}" "{HERE}/mock_clients/{name}.py" "$@"\n'
        machine.write(f"clients/{name}", script).chmod(0o755)
    machine.write("variables.json", machine.variables)
    path = f"{machine / 'clients'}:/usr/bin:/bin"
    project.env = {"PATH": path, "MOCK_SERVICE": str(machine.root), "KAGGLE_API_TOKEN": TOKEN}
    project.env["HOME"] = str(machine / "laptop")


def record(project, service, **options):
    return project.call("record", "docs", "--on", service, **options)


def outputs(project):
    return json.loads(project.read(RECORDING))["cells"][0]["outputs"]


def colab_histories(machine):
    return [path.name for path in (machine / "laptop/.config/colab-cli/history").iterdir()]


def calls(machine):
    return [json.loads(line)[1:] for line in machine.read("calls.jsonl").splitlines()]


@pytest.mark.posix
def test_kaggle_runs_a_private_notebook_and_removes_it(project, machine):
    install = code("!echo installed > marker", ["skip-execution"])
    cell = code("import helper\nprint(helper.ANSWER, open('marker').read())", ["needs-gpu"])
    project.write("docs/a.ipynb", notebook(install, cell))
    outcome = record(project, "kaggle")
    assert "kaggle: queued" in outcome.stdout
    assert "42 installed" in project.read(RECORDING)
    metadata = json.loads(machine.read("pushed/kernel-metadata.json"))
    assert metadata["id"] == f"ada/{metadata['title']}"
    assert (metadata["is_private"], metadata["enable_internet"]) == (True, True)
    assert metadata["machine_shape"] == "NvidiaTeslaT4"
    nbformat.validate(json.loads(machine.read("pushed/run.ipynb")))
    assert calls(machine)[-1] == ["kernels", "delete", metadata["id"], "-y"]
    assert TOKEN not in outcome.text + machine.read("calls.jsonl")


@pytest.mark.slow
def test_a_large_project_goes_to_kaggle_as_a_private_data_set(project, machine):
    write_tracked(project, "data.bin", random.randbytes(2**20))
    record(project, "kaggle")
    assert "42 there" in project.read(RECORDING)
    made, _, removed = (call for call in calls(machine) if call[0] == "datasets")
    assert (made[:3], len(made), removed[1]) == (["datasets", "create", "-p"], 4, "delete")


@pytest.mark.parametrize(
    ("service", "fault", "said"),
    [
        ("kaggle", "login", ["you are not signed in", "Authentication required"]),
        ("kaggle", "quota", ["Kaggle refused the run", "weekly GPU quota"]),
        ("kaggle", "dataset", ["did not attach the project", "cancel it at https://"]),
        ("kaggle", "error", ["the run ended early", "Out of memory"]),
        ("kaggle", "offline", ["cannot be read", "cancel it at https://www.kaggle.com/code/ada/"]),
        ("colab", "quota", ["Colab gave no session", "Backend rejected accelerator"]),
        ("colab", "lost", ["the session was lost", "404/401). token=[token]"]),
    ],
)
def test_a_services_failure_is_named(project, machine, service, fault, said):
    stderr = record(project, service, expect=1, MOCK_FAULT=fault).stderr
    assert all(words in stderr for words in said), stderr
    assert not (project / RECORDING).exists()
    assert not (machine / "billed").exists()


@pytest.mark.slow
@pytest.mark.parametrize("service", ["kaggle", "colab"])
def test_a_service_that_silently_gives_a_cpu(project, machine, service):
    project.write("docs/a.ipynb", notebook(code("1", ["needs-gpu"])))
    machine.program("nvidia-smi", "exit 9")
    assert "need a GPU but ran on a CPU" in record(project, service, expect=1).stderr


def test_ctrl_c_names_the_kaggle_run_that_cannot_be_stopped(project, machine):
    has_started = (machine / "statuses").exists
    with recording_forever(project, "kaggle", has_started, MOCK_FAULT="slow") as process:
        assert "cancel it at https://www.kaggle.com/code/ada/nbpress-" in press_ctrl_c(process)


def test_colab_is_stopped_afterwards(project, machine):
    project.write("nbpress.toml", '[hardware.gpu]\naccelerator = "l4"')
    machine.write("laptop/.config/colab-cli/history/mine.jsonl", "")
    assert "colab: running docs/a.ipynb (gpu recording), cell 2" in record(project, "colab").stdout
    assert "42 there" in project.read(RECORDING)
    new, _, stop = calls(machine)
    assert (new[3:], stop) == (["--gpu", "L4"], ["stop", "-s", new[2]])
    assert colab_histories(machine) == ["mine.jsonl"]


@pytest.mark.slow
def test_a_virtual_environment_starts_under_colabs_ipython_settings(project, machine):
    machine.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    (packages,) = (machine / "venv").glob("lib/*/site-packages")
    (packages / "outer.pth").write_text(sysconfig.get_path("purelib"))
    # IPython reads this folder just as it reads /etc/ipython.
    machine.write(
        "venv/etc/ipython/ipython_config.py",
        """
        c.IPKernelApp.kernel_class = "google.colab._kernel.Kernel"
        c.InteractiveShellApp.extensions = ["google.colab"]
        c.InteractiveShellApp.reraise_ipython_extension_failures = True
        c.InteractiveShellApp.exec_lines = ["import google.colab"]
        """,
    )
    project.write("nbpress.toml", f'[hardware.gpu]\npython = "{machine / "venv/bin/python"}"')
    record(project, "colab")
    assert outputs(project) == [stream(["42 there\n"])]


@pytest.mark.slow
def test_start_up_messages_are_left_out_and_a_busy_accelerator_is_waited_for(project, machine):
    """The mock GPU's driver repeats what public logs of Kaggle's TPU show."""
    project.write("nbpress.toml", 'stderr = "fail"')
    project.write(
        "docs/driver.py",
        f"""
        import os, sys, warnings
        if not os.path.exists(tried := {str(machine / "tried")!r}):
            open(tried, "w").close()
            raise RuntimeError("TPU initialization failed: /dev/vfio/0: Device or resource busy")
        warnings.warn(
            "Transparent hugepages are not enabled. TPU runtime startup and shutdown time..."
        )
        sys.stderr.write({TPU_LOG!r})
        """,
    )
    write_cells(project, "print('once')\nimport driver")
    project.commit()
    record(project, "kaggle")
    assert outputs(project) == [stream(["once\n"])]


def test_other_messages_stay_in_stderr():
    real = "E0000 00:00:2.5 7 driver.cc:1] Out of memory\n=== Source Location Trace: ===\n"
    shown = [stream(TPU_LOG), stream(TPU_LOG + real, "stderr")]
    assert without_tpu_start_up(shown) == [stream(TPU_LOG), stream(real, "stderr")]


def test_a_colab_session_that_cannot_be_stopped_is_named(project):
    stderr = record(project, "colab", expect=1, MOCK_FAULT="unstoppable").stderr
    assert "may still be billed; run `colab stop -s nbpress-" in stderr
    assert "42 there" in project.read(RECORDING)


@pytest.mark.posix
@pytest.mark.parametrize(
    "name", ["SIGKILL", *(pytest.param(n, marks=pytest.mark.slow) for n in ("SIGINT", "SIGHUP"))]
)
def test_colab_is_stopped_however_the_command_ends(project, machine, name):
    with recording_forever(project, "colab") as process:
        assert (machine / "billed").exists()
        os.killpg(process.pid, signal.Signals[name])
        process.wait(60)
    wait_until(lambda: not (machine / "billed").exists() and not machine.leftovers())
    wait_until(lambda: not colab_histories(machine))


@pytest.mark.parametrize(
    ("service", "settings", "said"),
    [
        ("colab", 'accelerator = "T5"', 'Colab has no GPU accelerator "T5"'),
        ("colab", "min_devices = 2", "need 2 or more GPU devices; use `--on kaggle`"),
        ("kaggle", "min_devices = 4", "Kaggle gives 2 GPU devices"),
        ("kaggle", 'accelerator = "TpuV5E8"', "Kaggle has no GPU accelerator"),
    ],
)
def test_nothing_is_rented_that_cannot_serve(project, machine, service, settings, said):
    project.write("nbpress.toml", f"[hardware.gpu]\n{settings}")
    assert said in record(project, service, expect=2).stderr
    assert not (machine / "calls.jsonl").exists()


def test_a_missing_client(project, machine):
    (machine / "clients/colab").unlink()
    assert "uv tool install google-colab-cli" in record(project, "colab", expect=2).stderr


@pytest.mark.slow
@pytest.mark.skipif(not CLIENTS_PYTHON, reason="`nox -s machines` installs the real clients")
def test_the_real_parsers_take_our_arguments(project, machine):
    write_tracked(project, "data.bin", random.randbytes(2**20))
    record(project, "kaggle")
    known = {"gpu": ["T4", "L4", "G4", "A100", "H100"], "tpu": ["v5e1", "v6e1"]}
    for platform, names in known.items():
        project.write("docs/a.ipynb", notebook(code("1", [f"needs-{platform}"])))
        for name in names:
            project.write("nbpress.toml", f'[hardware.{platform}]\naccelerator = "{name}"')
            record(project, "colab", expect=1, MOCK_FAULT="lost")
    command = [CLIENTS_PYTHON, HERE / "real_parsers.py", "calls.jsonl"]
    lines = machine.run(*command, HOME=str(machine / "home")).stdout.splitlines()
    parsed = [json.loads(line) for line in lines]
    assert len(parsed) == len(calls(machine))
    last = {options["call"]: options for options in parsed}
    assert last["kernels_push_cli"]["acc"] == "NvidiaTeslaT4"
    assert last["kernels_delete_cli"]["no_confirm"]
    assert not last["dataset_create_new_cli"]["public"]
    assert last["exec"]["timeout"] > 120
    rented = [options["machine"] for options in parsed if options["call"] == "new"]
    assert rented == [name.upper() for names in known.values() for name in names]
