import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from nbpress._base import limits
from support import code, notebook

NOTE_PIDS = """
import os, pathlib, subprocess
child = subprocess.Popen(["sleep", "300"], start_new_session=True)
daemon = subprocess.getoutput("env -i setsid sleep 300 > /dev/null 2>&1 & echo $!")
pathlib.Path("pids.tmp").write_text(f"{os.getpid()} {os.getppid()} {child.pid} {daemon}")
os.rename("pids.tmp", "pids")
"""


def assert_gone(site):
    for pid in map(int, site.read("docs/pids").split()):
        deadline = time.monotonic() + 20
        while psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, f"process {pid} lives on"
            time.sleep(0.05)


@pytest.mark.posix
def test_kernel_has_our_python_the_notebooks_folder_and_no_accelerators(site):
    site.write("nbpress.toml", '[[policy]]\nmatch = "**"\nenv = { GREETING = "hi" }')
    check = f"""
import os, sys
assert sys.prefix == {sys.prefix!r}
assert os.path.basename(os.getcwd()) == "sub dir é"
assert (os.environ["JAX_PLATFORMS"], os.environ["CUDA_VISIBLE_DEVICES"]) == ("cpu", "")
assert os.environ["GREETING"] == "hi"
"""
    kernel = {"name": "conda-env-gone-py", "display_name": "Gone", "language": "python"}
    cells = [code(check), code("# nbpress: raises\n1 / 0"), code("1 / 0", ["raises-exception"])]
    cells += [code("fine = 1", ["raises-exception"]), code("# nbpress: skip\nraise SystemExit")]
    cells.append(code("try:\n    1 / 0\nexcept Exception:\n    get_ipython().showtraceback()"))
    cells += [code(NOTE_PIDS.replace('"pids"', '"../pids"')), code("exit()")]
    site.write("docs/sub dir é/a.ipynb", notebook(*cells, kernelspec=kernel))
    assert "1 notebook passed" in site.nbpress("run", JAX_PLATFORMS="cuda").stdout
    assert_gone(site)


def test_no_kernel_starts_with_nothing_to_run(site):
    site.write(
        "docs/a.ipynb", notebook("# Prose", code("# a comment"), code("x", ["skip-execution"]))
    )
    assert "running" not in site.call("run", expect=1).stdout


@pytest.mark.posix
def test_every_failure_is_reported_at_once_with_its_cell(site):
    site.write(
        "nbpress.toml",
        '[[policy]]\nmatch = "docs/slow.*"\ntimeout = 1\n'
        '[[policy]]\nmatch = "docs/noisy.*"\nstderr = "fail"',
    )
    failing = {
        "error": [code(NOTE_PIDS), code("total = {}['key']")],
        "healed": ["# Title", code("# nbpress: raises\nfine = 1")],
        "magic": ["# Title", code("%no_such_magic")],
        "slow": ["# Title", code("import time; time.sleep(300)")],
        "dead": ["# Title", code("import os; os._exit(1)")],
        "exits": ["# Title", code("exit()"), code("import time; time.sleep(300)")],
        "noisy": ["# Title", code("import warnings; warnings.warn('mind this')")],
    }
    for name, cells in failing.items():
        site.write(f"docs/{name}.ipynb", notebook(*cells))
    julia = {"name": "julia-0.1", "display_name": "Julia", "language": "julia"}
    site.write("docs/other.ipynb", notebook(code("1"), kernelspec=julia))
    stderr = site.nbpress("run", expect=1).stderr
    for expected in (
        "docs/error.ipynb, cell 2: KeyError was raised",
        "total = {}['key']",
        "Traceback (most recent call last)",
        "docs/healed.ipynb, cell 2: the cell must raise",
        'docs/slow.ipynb, cell 2: timed out after 1 s; raise "timeout"',
        "docs/magic.ipynb, cell 2: UsageError was raised",
        "docs/dead.ipynb, cell 2: the kernel died",
        "docs/exits.ipynb, cell 2: the cell exits the kernel",
        "docs/noisy.ipynb, cell 2: the cell wrote to stderr",
        'docs/other.ipynb: the julia kernel "julia-0.1" is not installed',
    ):
        assert expected in stderr
    assert "\x1b" not in stderr
    assert "Task " not in stderr
    assert_gone(site)
    assert not list((site / ".nbpress-cache").glob("runs/*"))


@pytest.mark.parametrize("output", ["print('x' * 100_000)", "display(1)"])
def test_endless_output_is_refused(site, monkeypatch, output):
    # Without the pause, ipykernel would gather hundreds of megabytes for its first message.
    source = f"import time\nwhile True:\n    {output}\n    time.sleep(0.001)"
    monkeypatch.setattr(limits, "CELL_OUTPUT_BYTES", limits.MEGABYTE)
    monkeypatch.setattr(limits, "CELL_OUTPUTS", 100)
    site.write("docs/a.ipynb", notebook(code(source)))
    assert "cell 1: the output passed the limit" in site.call("run", expect=1).stderr


@pytest.mark.posix
@pytest.mark.parametrize(
    "name",
    [
        "SIGINT",
        pytest.param("SIGTERM", marks=pytest.mark.slow),
        pytest.param("SIGHUP", marks=pytest.mark.slow),
        "SIGKILL",
    ],
)
def test_kernels_are_gone_after_an_interrupt(site, name):
    number = signal.Signals[name]
    site.write("docs/a.ipynb", notebook(code(NOTE_PIDS), code("import time; time.sleep(300)")))
    with subprocess.Popen(
        [sys.executable, "-m", "nbpress", "run"],
        cwd=site.root,
        env=site.environment(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: [
            signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)
        ],
    ) as process:
        while not (site / "docs/pids").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        stderr = process.communicate(timeout=60)[1]
    if number in (signal.SIGINT, signal.SIGTERM):
        assert (stderr, process.returncode) == ("interrupted\n", 130)
    assert_gone(site)


@pytest.mark.posix
def test_another_languages_kernel_is_used_and_a_failed_start_is_retried(site):
    script = site.write(
        "start.sh",
        f"""\
        [ -e {site.root}/tried ] || {{ touch {site.root}/tried; exit 1; }}
        OWN_KERNEL=yes exec {sys.executable} -m ipykernel_launcher -f "$1"
    """,
    )
    spec = {
        "argv": ["sh", str(script), "{connection_file}"],
        "display_name": "Toy",
        "language": "toy",
    }
    site.write("jupyter/kernels/toy/kernel.json", json.dumps(spec))
    kernel = {"name": "toy", "display_name": "Toy", "language": "toy"}
    site.write(
        "docs/a.ipynb", notebook(code("import os; os.environ['OWN_KERNEL']"), kernelspec=kernel)
    )
    site.call("run", JUPYTER_PATH=os.fspath(site / "jupyter"))
    assert (site / "tried").exists()


@pytest.mark.posix
def test_changing_a_tracked_file_gets_a_warning(site):
    site.write("docs/data.txt", "old")
    site.write("docs/shell.txt", "old")
    site.write(
        "docs/a.ipynb",
        notebook(code("open('da' + 'ta.txt', 'w').write('new')\n!echo new > shell.txt")),
    )
    site.commit()
    stderr = site.call("run").stderr
    assert "docs/a.ipynb changed the tracked file docs/data.txt" in stderr
    assert "docs/a.ipynb changed the tracked file docs/shell.txt" in stderr


def test_output_widgets_do_not_stall_a_cell(site):
    source = "import ipywidgets\nout = ipywidgets.Output()\nwith out:\n    display(1)\nout"
    site.write("nbpress.toml", "timeout = 30")
    site.write("docs/a.ipynb", notebook(*[code(source)] * 60))
    assert "1 notebook passed" in site.call("run").stdout
