import contextlib
import json
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

from support import Folder, code, notebook
from support.hardware import mock_gpus

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and three workers on loopback, each a process; one has a mock GPU."""
    home = Folder(tmp_path_factory.mktemp("cluster"))
    with contextlib.ExitStack() as cleanup:

        def start(*arguments, **env):
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host=127.0.0.1",
                "--no-dashboard",
            ]
            command += ["--dashboard-address=127.0.0.1:0", "--scheduler-file=scheduler.json"]
            process = subprocess.Popen(
                command, cwd=home.root, env=home.environment(**env), stderr=subprocess.DEVNULL
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)

        start("scheduler", "--port=0")
        worker = ["worker", "--nthreads=1", "--no-nanny"]
        # The seed is the one that a nanny sets, as for the third worker.
        start(*worker, WORKER="plain", PYTHONHASHSEED="6640")
        start(*worker, WORKER="plain", PYTHONHASHSEED="6640")
        own = {"WORKER": "gpu", "MKL_NUM_THREADS": "3"}
        start("worker", "--nthreads=1", "--resources=gpu=1", **own, **mock_gpus(home))
        client = cleanup.enter_context(
            distributed.Client(scheduler_file=home / "scheduler.json", timeout=120)
        )
        client.wait_for_workers(3, timeout=120)
        yield client


def test_a_run_comes_back_as_a_cache_entry(site, cluster):
    site.write("docs/lib.py", "VALUE = 1")
    site.write("docs/a.ipynb", notebook(code("import lib, os; os.environ['WORKER']")))
    site.nbpress("run", "--scheduler", cluster.scheduler.address, XLA_EXAMPLE="1")
    assert site.status("docs/a.ipynb", XLA_EXAMPLE="1")["jobs"][0]["cached"]
    site.write("docs/lib.py", "VALUE = 2")
    assert (
        site.status("docs/a.ipynb", XLA_EXAMPLE="1")["jobs"][0]["reason"] == "docs/lib.py changed"
    )


@pytest.mark.posix
@pytest.mark.slow
def test_a_recording_goes_to_the_worker_with_the_hardware(site, cluster):
    site.write(
        "docs/a.ipynb",
        notebook(code("!echo $WORKER $MKL_NUM_THREADS $OMP_NUM_THREADS", ["needs-gpu"])),
    )
    site.write("docs/b.ipynb", notebook(code("1", ["needs-tpu"])))
    site.nbpress("record", "docs/a.ipynb", "--scheduler", cluster.scheduler.address)
    recording = json.loads(site.read("docs/recordings/a/gpu.json"))
    assert recording["cells"][0]["outputs"][0]["text"][0].split() == [
        "gpu",
        "3",
        *os.environ.get("OMP_NUM_THREADS", "").split(),
    ]
    assert recording["hardware"]["device_kind"] == "Mock card"
    refused = site.nbpress(
        "record", "docs/b.ipynb", "--scheduler", cluster.scheduler.address, expect=2
    )
    assert 'no worker offers "tpu"' in refused.stderr


@pytest.mark.slow
def test_a_worker_with_another_checkout_is_refused(site, cluster, tmp_path):
    site.write(
        "nbpress.toml", '[[policy]]\nmatch = "docs/b.*"\nmode = "recorded"\nwatch = "docs/lib.py"'
    )
    site.write("docs/b.ipynb", notebook(code("1")))
    site.write("docs/a.ipynb", notebook(code("import lib")))
    site.write("docs/lib.py", "VALUE = 1")
    other = Folder(shutil.copytree(site.root, tmp_path / "other"))
    other.write("docs/lib.py", "VALUE = 2")
    command = ("run", "docs/a.ipynb", "--scheduler", cluster.scheduler.address)
    cluster.run(exec, f"import os; os.environ['NBPRESS_ROOT'] = {str(other.root)!r}")
    try:
        assert (
            "other files or libraries (docs/lib.py changed)"
            in site.nbpress(*command, expect=1).stderr
        )
        refused = site.nbpress("record", "docs/b.ipynb", *command[2:], expect=1)
        assert "the watched file docs/lib.py is missing or different" in refused.stderr
        (other / "docs/a.ipynb").unlink()
        assert "docs/a.ipynb is missing or different" in site.nbpress(*command, expect=2).stderr
    finally:
        cluster.run(exec, "import os; del os.environ['NBPRESS_ROOT']")


@pytest.mark.slow
def test_a_lost_worker_costs_a_retry(site, cluster):
    source = """import os, pathlib, psutil, time
if not os.path.exists("worker"):
    pathlib.Path("draft").write_text(str(psutil.Process(os.getppid()).ppid()))
    os.rename("draft", "worker")
    time.sleep(100)"""
    site.write("docs/a.ipynb", notebook(code(source)))
    command = [sys.executable, "-m", "nbpress", "run", "--scheduler", cluster.scheduler.address]
    with subprocess.Popen(command, cwd=site.root, env=site.environment()) as process:
        while not (site / "docs/worker").exists():
            assert process.poll() is None
            time.sleep(0.05)
        worker = psutil.Process(int(site.read("docs/worker")))
        assert worker in psutil.Process().children(recursive=True)
        worker.kill()
        assert process.wait(timeout=90) == 0
