"""Each tutorial runs top to bottom in one kernel that knows no markers.

That is what a reader gets from "Run all" in Colab. This file also runs in an
environment with Colab's library versions, so it must not import nbpress. Run
it there with `pytest --noconftest -m slow`.
"""

import os
import sys
import time
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).resolve().parents[2] / "notebooks"
TUTORIALS = ["quickstart", "jit", "grad", "vmap", "pmap"]

pytestmark = pytest.mark.slow


class ThisPython(KernelSpecManager):
    """Starts this interpreter, whatever kernels the machine has installed."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[sys.executable, *launch], language="python")


def run_all(name: str, devices: int, scratch: Path) -> nbformat.NotebookNode:
    """Run every cell, going on after errors so that all are reported."""
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    env = {
        **os.environ,
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "IPYTHONDIR": str(scratch),
    }
    # A backend chosen for the test run would keep plots out of the notebook.
    env.pop("MPLBACKEND", None)
    # ipykernel stops capturing native libraries' stderr if it sees this.
    env.pop("PYTEST_CURRENT_TEST", None)
    client = NotebookClient(
        notebook,
        km=AsyncKernelManager(kernel_spec_manager=ThisPython()),
        allow_errors=True,
        timeout=120,
    )
    return client.execute(cwd=str(scratch), env=env, cleanup_kc=True)


@pytest.mark.parametrize("devices", [1, 8])
@pytest.mark.parametrize("name", TUTORIALS)
def test_runs_top_to_bottom(
    name: str,
    devices: int,
    tmp_path: Path,
    capsys: pytest.CaptureFixture[str],
) -> None:
    start = time.perf_counter()
    notebook = run_all(name, devices, tmp_path)
    seconds = time.perf_counter() - start
    with capsys.disabled():
        print(f"\n{name}, {devices} device(s): {seconds:.1f} s")

    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [(cell.id, out) for cell in cells for out in cell.outputs]

    def stream(which: str) -> str:
        texts = [out.text for _, out in outputs if out.get("name") == which]
        return "".join(texts)

    raised = [(at, out) for at, out in outputs if out.output_type == "error"]
    errors = {at: f"{out.ename}: {out.evalue}" for at, out in raised}
    if name == "grad":
        last = notebook.cells[-1]
        assert "# nbpress: raises" in last.source.splitlines()
        assert list(errors) == [last.id]
        assert errors[last.id].startswith("TypeError")
        assert "scalar-output" in errors[last.id]
    else:
        assert errors == {}
    assert stream("stderr") == ""
    assert any("image/png" in out.get("data", {}) for _, out in outputs)

    # The tutorials print their own checks, where an assert would stop a reader.
    printed = stream("stdout")
    assert ": False" not in printed
    if name in ("quickstart", "pmap"):
        assert f"devices:  {devices}\n" in printed
    if name == "jit":
        assert "100%" in printed.rpartition("\r")[2]
