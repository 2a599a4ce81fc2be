"""`--on command:`, and all that is the same for every target."""

import base64
import json
import random
import shutil
import signal
import sys

import pytest

from hosted.interpreter import find_python
from nbpress._record.remote.command import split_command
from support import Folder, code, notebook
from support.hardware import mock_gpus
from support.machines import (
    PYTHON,
    RECORDING,
    TOKEN,
    press_ctrl_c,
    recording_forever,
    wait_until,
    write_cells,
    write_tracked,
)

PIXEL = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(30)).decode()


def record(project, machine, *flags, **options):
    return project.call("record", "docs", "--on", machine.command, *flags, **options)


def printed(project, name=RECORDING):
    cells = json.loads(project.read(name))["cells"]
    return "".join("".join(o.get("text", "")) for cell in cells for o in cell.get("outputs", []))


@pytest.mark.posix
def test_outputs_are_those_of_a_local_run(project, machine):
    cells = [
        "import os, sys, helper\nprint('é', os.getcwd(), helper.__file__)",
        "print('1%', end='\\r', flush=True); print('99%'); print('!', file=sys.stderr)",
        "shown = display('old', display_id=True)",
        f"shown.update('new'); display({{'image/png': {PIXEL!r}}}, raw=True); 6 * 7",
        "from IPython.display import clear_output\nprint(0); clear_output(True); print('kept')",
        "!echo from a shell",
    ]
    write_cells(project, *cells)
    project.call("record", "docs", **mock_gpus(project))
    here = json.loads(project.read(RECORDING))
    shutil.rmtree(project / "docs/recordings")
    record(project, machine)
    there = json.loads(project.read(RECORDING))
    assert (there["cells"], there["used"]) == (here["cells"], here["used"])
    assert printed(project).startswith("é docs docs/helper.py\n99%\n")


@pytest.mark.skipif(sys.executable != PYTHON, reason="it has no ipywidgets")
def test_widgets_keep_their_state(project, machine):
    source = "import ipywidgets\nbox = ipywidgets.Output()\nwith box:\n    print('inside')\nbox"
    write_cells(project, source)
    record(project, machine)
    assert printed(project) == ""
    assert "inside" in json.dumps(json.loads(project.read(RECORDING))["widgets"])


def test_another_language_runs_in_its_own_kernel_and_a_failed_start_is_retried(project, machine):
    spec = {"name": "other", "display_name": "Other", "language": "other"}
    project.write("docs/a.ipynb", notebook(code("print(7)", ["needs-gpu"]), kernelspec=spec))
    assert 'kernel "other" is not installed there' in record(project, machine, expect=1).stderr
    tried = machine / "tried"
    machine.program("flaky", f'[ -e "{tried}" ] || {{ touch "{tried}"; exit 1; }}; exec "$@"')
    argv = ["flaky", PYTHON, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    machine.write("jupyter/kernels/other/kernel.json", spec | {"argv": argv})
    machine.variables["JUPYTER_PATH"] = str(machine / "jupyter")
    record(project, machine)
    assert (printed(project), tried.exists()) == ("7\n", True)


def test_what_travels(project, machine):
    project.write("nbpress.toml", 'leave_behind = ["big/**"]\n')
    project.write(".gitignore", "*.secret\n*.npy\n__pycache__/\n")
    for name in ("tracked.txt", "deleted.txt", "big/video.mp4"):
        project.write(name, "old")
    project.commit()
    (project / "deleted.txt").unlink()
    for name in ("tracked.txt", "new file.txt", "key.secret", "data/a.npy", "other.npy"):
        project.write(name, "new")
    write_tracked(project, "notes.txt", f"my token is {TOKEN}")
    project.write("nbpress.toml", project.read("nbpress.toml") + policy('watch = ["data/*"]'))
    listing = "sorted(str(p)[3:] for p in pathlib.Path('..').rglob('*') if p.is_file())"
    write_cells(
        project,
        f"import os, pathlib\nprint({listing})",
        "print(open('../tracked.txt').read(), os.environ.get('JUPYTER_TOKEN'))",
    )
    machine.program("enter-as-srun", f'exec env {machine.assignments} "$@"')
    target = f"command:{machine / 'bin/enter-as-srun'}"
    outcome = project.call("record", "docs", "--on", target, JUPYTER_TOKEN=TOKEN)
    assert "notes.txt holds your token, so it stays here" in outcome.stderr
    docs = [f"docs/{name}" for name in ("a.ipynb", "conf.py", "helper.py", "index.rst")]
    names = [".gitignore", "data/a.npy", *docs, "nbpress.toml", "tracked.txt"]
    assert "not sent, because untracked: new file.txt; to send" in outcome.stdout
    assert printed(project) == f"{names}\nnew None\n"
    assert list(json.loads(project.read(RECORDING))["watch"]) == ["data/a.npy"]


@pytest.mark.posix
def test_a_project_inside_a_repository_with_links_and_a_submodule(folder, machine):
    inner = Folder(folder / "vendor")
    inner.write("table.txt", "from a submodule")
    inner.commit()
    folder.write("mylib/__init__.py", "")
    site = Folder(folder / "website").site()
    (site / "docs/linked.txt").symlink_to(folder / "vendor/table.txt")
    folder.commit()
    source = "import os, mylib\nprint(open('linked.txt').read(), mylib.__file__.split('/')[-2])"
    write_cells(site, source, "print('tmp-nbpress' in os.path.realpath('linked.txt'))")
    record(site, machine)
    assert printed(site) == "from a submodule mylib\nTrue\n"


def test_outside_git_only_the_notebook_and_watched_files_travel(site, machine):
    site.write("nbpress.toml", policy('watch = ["docs/table.csv"]'))
    for name in ("docs/table.csv", "docs/patients.csv", "docs/.env"):
        site.write(name, "")
    write_cells(site, "import os\nprint(sorted(os.listdir()))")
    stdout = record(site, machine).stdout
    assert printed(site) == "['a.ipynb', 'table.csv']\n"
    assert "nothing is tracked outside a git repository: " in stdout
    assert "docs/patients.csv" in stdout


def policy(lines):
    return f'[[policy]]\nmatch = "docs/a.*"\n{lines}\n'


def test_the_projects_library_wins_over_a_release(project, machine):
    write_tracked(project, "src/mylib/__init__.py", "VERSION = 'working tree'")
    machine.write("old/mylib/__init__.py", "VERSION = 'release'")
    machine.variables["PYTHONPATH"] = str(machine / "old")
    write_cells(project, "import mylib\nprint(mylib.VERSION)")
    record(project, machine)
    assert printed(project) == "working tree\n"

    write_cells(project, f"import sys\nsys.path.insert(0, {str(machine / 'old')!r})\nimport mylib")
    stderr = record(project, machine, expect=1).stderr
    assert "another version of src/mylib/__init__.py was imported there" in stderr


@pytest.mark.parametrize(
    ("there", "used"),
    [
        ({"table.txt": "new", "fast.c": "", "fast.so": ""}, "installed"),
        ({"table.txt": "old", "fast.c": "", "fast.so": ""}, "copy"),
        ({"table.txt": "new", "fast.so": ""}, "copy"),
        ({"table.txt": "new", "fast.c": ""}, "copy"),
    ],
)
def test_an_installation_is_used_only_if_it_was_built_from_the_same_files(
    project, machine, there, used
):
    for name, text in {"__init__.py": "", "table.txt": "new", "fast.c": ""}.items():
        write_tracked(project, f"mylib/{name}", text)
    for name, text in ({"__init__.py": ""} | there).items():
        machine.write(f"installed/mylib/{name}", text)
    machine.variables["PYTHONPATH"] = str(machine / "installed")
    write_cells(project, "import mylib\nprint('/installed/' in mylib.__file__)")
    record(project, machine)
    assert printed(project) == f"{used == 'installed'}\n"


def test_settings_choose_the_target_and_set_it_up(project, machine):
    setup = ["echo built > docs/built.txt", "export WHERE='set up'"]
    project.write(
        "nbpress.toml", f'[hardware.gpu]\non = "{machine.command}"\nsetup = {json.dumps(setup)}'
    )
    write_cells(project, "import os\nprint(os.path.exists('built.txt'), os.environ.get('WHERE'))")
    assert "run `nbpress record docs/a.ipynb`\n" in project.call("check", expect=1).stderr
    assert "setting up: echo built" in project.call("record", "--stale").stdout
    assert printed(project) == "True set up\n"
    project.call("record", "docs", "--on", "here", **mock_gpus(project))
    assert printed(project) == "False None\n"

    project.edit("nbpress.toml", "echo built", "echo no compiler; (exit 3); #")
    stderr = project.call("record", "docs", expect=1).stderr
    assert "ended with status 3" in stderr
    assert "\n    no compiler" in stderr
    assert not machine.leftovers()


def test_one_visit_makes_many_and_a_failure_spares_the_rest(project, machine):
    project.write("nbpress.toml", policy('after = ["docs/z.*"]'))
    write_cells(project, "value = 7\n%store value", name="docs/z.ipynb")
    write_cells(project, "%store -r value\nprint(value)")
    write_cells(project, "x = 1", "print(open('table.csv').read())", name="docs/b.ipynb")
    project.write("docs/table.csv", "1")
    project.write(".gitignore", "*.csv")
    outcome = record(project, machine, expect=1)
    assert outcome.stdout.count("sending the project") == 1
    assert printed(project) == "7\n"
    assert "docs/b.ipynb, cell 3: FileNotFoundError was raised" in outcome.stderr
    assert 'docs/table.csv did not travel: name it in "watch"' in outcome.stderr
    assert "tmp-nbpress" not in outcome.text


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("1 / 0", "ZeroDivisionError was raised; fix the cell"),
        ("import time; time.sleep(600)", "timed out after 3 s"),
        ("import os; os._exit(1)", "the kernel died"),
        ("open('helper.py', 'a').write('#')", "a watched file changed: docs/helper.py is not"),
        ("import os; os.environ['CUDA_VISIBLE_DEVICES'] = ''", "wrong hardware"),
    ],
)
def test_a_failed_run_replaces_nothing(project, machine, source, said):
    project.write("nbpress.toml", policy('watch = ["docs/*.py"]\ntimeout = 3'))
    project.write(RECORDING, "precious")
    write_cells(project, source)
    stderr = record(project, machine, expect=1).stderr
    assert f"docs/a.ipynb, cell 2: {said}" in stderr
    assert (project.read(RECORDING), project.read("docs/helper.py")) == (
        "precious",
        "ANSWER = 42\n",
    )
    assert not machine.leftovers()


def test_a_module_edited_here_during_the_run(project, machine):
    write_cells(project, f"import helper\nopen({str(project / 'docs/helper.py')!r}, 'w').close()")
    assert "docs/helper.py is not as it was" in record(project, machine, expect=1).stderr


def test_files_that_the_run_writes(project, machine):
    for name in ("committed.txt", "edited.txt"):
        project.write(f"docs/{name}", "old")
    project.commit()
    for name in ("edited.txt", "plot.svg"):
        project.write(f"docs/{name}", "mine")
    names = ["committed.txt", "edited.txt", "plot.svg", "new.svg", "weights.bin"]
    cell = code(f"for name in {names}:\n    open(name, 'w').write('run')", ["needs-gpu"])
    project.write("docs/a.ipynb", notebook(cell, "![](plot.svg) ![](new.svg)"))
    stdout = record(project, machine).stdout
    assert [project.read(f"docs/{name}") for name in names[:4]] == ["run", "mine", "run", "run"]
    assert "the run wrote docs/edited.txt; yours is kept" in stdout
    assert project.read(stdout.partition("that was there is now ")[2].split()[0]) == "mine"
    assert "not brought back: 1 file that the run wrote (docs/weights.bin)" in stdout


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('exec "$@" </dev/null', "must pass its standard input on"),
        ("echo 'srun: error: QOSMaxGRESPerUser' >&2; exit 1", "QOSMaxGRESPerUser"),
        ('PATH=/absent; exec "$@"', "python3 is not found there; install Python 3.10"),
        ('ulimit -f 1; exec "$@"', "File too large"),
    ],
)
def test_what_goes_wrong_there_is_named(project, machine, script, said):
    machine.program("faulty", script)
    target = f"{machine.command} faulty"
    assert said in project.call("record", "docs", "--on", target, expect=1).stderr


def test_a_python_without_ipykernel(project, machine):
    machine.run(PYTHON, "-m", "venv", "--without-pip", "bare")
    project.write("nbpress.toml", f'[hardware.gpu]\npython = "{machine / "bare/bin/python"}"')
    stderr = record(project, machine, expect=1).stderr
    assert "has no ipykernel there; run `" in stderr


def test_a_python_that_is_too_old(project, machine):
    if not (old := find_python("3.8") or find_python("3.9")):
        pytest.skip("there is no old Python")
    project.write("nbpress.toml", f'[hardware.gpu]\npython = "{old}"')
    assert "name one of 3.10 or later" in record(project, machine, expect=1).stderr


def test_ctrl_c_keeps_what_has_finished(project, machine):
    project.write("nbpress.toml", policy('after = ["docs/first.*"]'))
    write_cells(project, "print('done')", name="docs/first.ipynb")
    with recording_forever(project, machine.command) as process:
        press_ctrl_c(process)
    assert printed(project, "docs/recordings/first/gpu.json") == "done\n"
    assert not machine.leftovers()


@pytest.mark.posix
@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_nothing_outlives_a_killed_command(project, machine, name):
    with recording_forever(project, machine.command) as process:
        process.send_signal(signal.Signals[name])
        process.wait(60)
    wait_until(lambda: not machine.leftovers())


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--on", "gpubox"], '"gpubox" is no target; use ssh://HOST'),
        (["--on", ""], '"" is no target'),
        (["--on", "ssh://-oProxyCommand=x"], "the ssh address is not valid"),
        (["--on", "ssh://box;id"], "the ssh address is not valid"),
        (["--on", "command:"], "the command is empty"),
        (["--on", "command:'open"], "cannot be split into words"),
        (["--on", f"http://127.0.0.1:1/?token={TOKEN}"], "put the token in JUPYTER_TOKEN"),
        (["--on", "kaggle", "--stand-in"], "--on does not go with --stand-in"),
    ],
)
def test_usage_errors(project, flags, said):
    outcome = project.call("record", "docs", *flags, expect=2)
    assert said in outcome.stderr
    assert TOKEN not in outcome.text


def test_a_windows_command_keeps_its_backslashes():
    text = r'C:\tools\run.exe "C:\My Data\" \\host\share #1'
    words = [r"C:\tools\run.exe", "C:\\My Data\\", r"\\host\share", "#1"]
    assert split_command(text, is_windows=True) == words
    assert split_command(r"my\ run 'a b' #1", is_windows=False) == ["my run", "a b", "#1"]


@pytest.mark.parametrize(
    ("limit", "flags"),
    [("PROJECT_BYTES", ["--on", "command:false"]), ("EXPORT_BYTES", ["--export", "up.ipynb"])],
)
def test_a_large_project_is_refused(project, monkeypatch, limit, flags):
    monkeypatch.setattr(f"nbpress._base.limits.{limit}", 2**20)
    write_tracked(project, "data/large.bin", random.randbytes(2**21))
    stderr = project.call("record", "docs", *flags, expect=1).stderr
    assert "over the limit of 1 MB" in stderr
    assert stderr.split("\n")[1].split() == ["2.0", "MB", "data/large.bin"]
