"""A rehearsal or stand-in never costs an author's edit."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._run import working_copy
from nbpress._run.cache.store import Cache
from nbpress._run.job import build_jobs
from support import code, notebook
from support.hardware import GPU_SETTINGS

EDITED = ("docs/python.txt", "docs/shell.txt", "docs/moved.txt", "untracked.txt", "src/data.txt")
OVERWRITE = """
import os, lib
open("python.txt", "w").write("by a CPU")
!echo by a CPU > shell.txt; mv moved.txt away.txt; rm ../untracked.txt
open(os.path.dirname(lib.__file__) + "/data.txt", "w").write("by an absolute path")
"""


@pytest.fixture
def edited(site):
    site.write("nbpress.toml", GPU_SETTINGS)
    site.write("src/lib.py", "")
    site.env["PYTHONPATH"] = "src"
    for name in ("docs/figure.svg", *EDITED):
        site.write(name, "committed")
    (site / "untracked.txt").unlink()
    site.commit()
    for name in EDITED:
        site.write(name, "an edit")
    return site


def rehearse(site, *sources, name="a"):
    site.write(f"docs/{name}.ipynb", notebook(*(code(s, ["needs-gpu"]) for s in sources)))


def edits(site):
    return {site.read(name) for name in EDITED}


def rehearsal(site):
    project = Project.find(site.root)
    (job,) = build_jobs(survey(project.sources[0], project).plan, project.settings)
    return Cache(project).look_up(job)


@pytest.mark.parametrize("trace", ["1", "0"])
def test_edits_outlast_a_failure(edited, trace):
    rehearse(edited, OVERWRITE, "1 / 0")
    assert "ZeroDivisionError" in edited.call("run", expect=1, NBPRESS_TRACE=trace).stderr
    assert edits(edited) == {"an edit"}
    assert not (edited / "docs/away.txt").exists()


def test_without_tracing_native_code_spares_a_large_file_that_git_ignores(edited):
    edited.write(".gitignore", "*.bin")
    weights = edited.write("docs/weights.bin", bytes(20_000_000))
    rehearse(edited, "!echo by a CPU > weights.bin")
    edited.call("run", expect=None, NBPRESS_TRACE="0")
    assert weights.stat().st_size == 20_000_000


@pytest.mark.slow
@pytest.mark.parametrize("victims", ["the build", "every process"])
def test_edits_outlast_a_kill(edited, tmp_path, victims):
    rehearse(edited, OVERWRITE, f"!touch {tmp_path}/written; sleep 300")
    command = [sys.executable, "-m", "nbpress", "run"]
    env = edited.environment(TMPDIR=str(tmp_path))
    with subprocess.Popen(command, cwd=edited.root, env=env) as build:
        while not (tmp_path / "written").exists():
            assert build.poll() is None
            time.sleep(0.05)
        edited.write("docs/figure.svg", "saved meanwhile")
        family = psutil.Process(build.pid).children(recursive=True)
        build.send_signal(signal.SIGSTOP)
        for process in family if victims == "every process" else ():
            psutil.pid_exists(process.pid) and process.kill()
        build.kill()
    assert not psutil.wait_procs(family, timeout=60)[1]
    assert edited.read("docs/figure.svg") == "saved meanwhile"
    if victims == "the build":
        assert edits(edited) == {"an edit"}
        assert not list(tmp_path.glob("tmp-nb*"))
    else:
        assert {edited.read(name) for name in EDITED[:-1]} == {"an edit"}
        rehearse(edited, "1")
        saved = edited.call("run").stderr.partition("from before is ")[2].partition(": move")[0]
        assert edited.read(saved) == "an edit"


def test_a_copy_shows_neither_in_outputs_nor_in_the_cache(edited, monkeypatch):
    monkeypatch.setattr(working_copy, "_LARGEST_COPY", 100)
    del edited.env["PYTHONPATH"]
    edited.write("../beside.txt", "1")
    for name in ("read", "overwritten"):
        edited.write(f"large/{name}.bin", "0" * 200)
    edited.commit()
    source = """import os
print(os.path.abspath("figure.svg"), open("../../beside.txt").read(), len(os.listdir("../large")))
!cat figure.svg ../large/read.bin > /dev/null; echo > ../large/overwritten.bin"""
    rehearse(edited, source)
    edited.call("run")
    assert edited.git("status", "--porcelain") == "?? docs/a.ipynb"
    assert rehearsal(edited).result.outputs[0][0]["text"] == "docs/figure.svg 1 2\n"
    for name in ("docs/figure.svg", "large/read.bin", "../beside.txt"):
        before = edited.read(name)
        assert rehearsal(edited).hit
        edited.write(name, "changed")
        assert rehearsal(edited).reason == f"{name} changed"
        edited.write(name, before)


def test_later_notebooks_get_what_a_rehearsal_made(edited):
    edited.write(
        "nbpress.toml", GPU_SETTINGS + '[[policy]]\nmatch = "docs/b.*"\nafter = "docs/a.*"'
    )
    rehearse(edited, "!mkdir -p out; echo 1 > out/model; echo CPU > figure.svg")
    rehearse(edited, "assert int(open('out/model').read()) == 1", name="b")
    assert "left docs/out/model for later notebooks, made on this CPU" in edited.call("run").stdout
    assert edited.read("docs/figure.svg") == "committed"
    assert "running" not in edited.call("run").stdout
    edited.edit("docs/a.ipynb", "echo 1", "echo 2")
    assert "docs/b.ipynb, cell 1: AssertionError" in edited.call("run", expect=1).stderr


def test_the_run_has_the_last_word_on_a_file_that_its_rehearsal_writes_too(site):
    site.write("nbpress.toml", GPU_SETTINGS)
    setup = "import os\nopen('note.txt', 'w').write(os.environ.get('WHERE', 'run'))"
    site.write("docs/a.ipynb", notebook(code(setup), code("1", ["needs-gpu"])))
    site.call("run", NBPRESS_JOBS="2")
    assert site.read("docs/note.txt") == "run"
    assert "running" not in site.call("run").stdout


def test_a_stand_in_replaces_only_what_git_can_give_back(edited):
    rehearse(edited, OVERWRITE + "!echo drawn > figure.svg")
    stdout = edited.call("record", "--stand-in", "docs/a.ipynb").stdout
    assert edits(edited) == {"an edit"}
    assert edited.read("docs/figure.svg") == "drawn\n"
    assert "wrote docs/python.txt; yours is kept" in stdout
    assert json.loads(edited.read("docs/recordings/a/gpu.json"))["cells"]


def test_a_rehearsal_can_clear_a_hidden_folder_of_its_own(edited):
    edited.write("docs/.checkpoints/old", "from an earlier run")
    edited.commit()
    rehearse(edited, "import os, shutil\nshutil.rmtree('.checkpoints')\nos.mkdir('.checkpoints')")
    edited.call("record", "--stand-in", "docs/a.ipynb")
    assert edited.read("docs/.checkpoints/old") == "from an earlier run"
