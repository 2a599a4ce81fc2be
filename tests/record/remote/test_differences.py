"""What `record` says about the ways in which the other machine differs from this one."""

import importlib.metadata
import json
import random

import pytest

from support import Folder
from support.hardware import GPU_SETTINGS
from support.machines import RECORDING, recording_forever, wait_until, write_cells, write_tracked

COUNT_ROWS = "import glob\nprint(sum(len(open(f).readlines()) for f in glob.glob('../data/*')))"


def record(project, machine, *flags, **options):
    return project.call("record", "docs", "--on", machine.command, *flags, **options)


def test_files_that_did_not_travel_and_other_versions_are_named(project, machine):
    project.write("nbpress.toml", GPU_SETTINGS + 'setup = ["echo 1 > data/fetched.csv"]')
    project.write(".gitignore", "ignored.csv\nfetched.csv\n__pycache__/\n")
    for name in ("tracked", "ignored", "fetched"):
        project.write(f"data/{name}.csv", "1\n")
    project.git("add", "data")
    machine.write("old/tqdm/__init__.py", "")
    machine.write("old/tqdm-1.26.dist-info/METADATA", "Name: tqdm\nVersion: 1.26\n")
    machine.variables["PYTHONPATH"] = str(machine / "old")
    write_cells(project, "import helper, tqdm", COUNT_ROWS)
    stderr = record(project, machine).stderr
    assert "read data/ignored.csv, which did not travel" in stderr
    assert 'name it in "watch"' in stderr
    assert f"tqdm 1.26 there, {importlib.metadata.version('tqdm')} here" in stderr


def test_files_that_were_only_listed_or_tested_and_did_not_travel_are_named(project, machine):
    project.write("nbpress.toml", GPU_SETTINGS)
    project.write(".gitignore", "ignored.csv\nlocal/\n__pycache__/\n")
    for name in ("data/tracked.csv", "data/ignored.csv", "local/settings.ini"):
        project.write(name, "1\n")
    project.git("add", "data")
    source = "import glob, os\nglob.glob('../data/*'), os.path.exists('../local'), os.listdir()"
    write_cells(project, source, "os.path.exists('too long' * 99)")
    assert "saw data/ignored.csv, local, which did not travel" in record(project, machine).stderr


@pytest.mark.slow
def test_a_file_above_the_project_root_did_not_travel(folder, machine):
    folder.write(".gitignore", "ignored.csv\n")
    for name in ("tracked", "ignored"):
        folder.write(f"data/{name}.csv", "1\n")
    site = Folder(folder / "website").site(settings=GPU_SETTINGS)
    write_cells(site, COUNT_ROWS.replace("../", "../../"))
    folder.commit()
    assert "read ../data/ignored.csv, which did not travel" in record(site, machine).stderr


def test_a_missing_library_is_not_taken_for_wrong_hardware(project, machine):
    project.write("nbpress.toml", "[hardware.gpu]\nmin_devices = 8")
    write_cells(project, "import absent_library")
    write_cells(project, "raise RuntimeError('no driver')", name="docs/b.ipynb")
    missing, wrong = record(project, machine, expect=1).stderr.split("docs/b.ipynb, cell")
    assert "No module named 'absent_library'" in missing
    assert '"setup"' in missing
    assert '"python"' in missing
    assert "wrong hardware" not in missing
    assert "`# nbpress: raises`" not in missing
    assert "wrong hardware" in wrong
    assert "or change --on" in wrong
    assert "RuntimeError: no driver" in wrong


@pytest.mark.slow
def test_a_kill_keeps_what_has_arrived_and_stale_adds_its_baseline(project, machine):
    first = "docs/recordings/first/gpu.json"
    policy = '[[policy]]\nmatch = "docs/a.*"\nafter = ["docs/first.*"]\n'
    project.write("nbpress.toml", GPU_SETTINGS + policy)
    write_cells(project, "import os, helper\nprint(os.environ['WHERE'])", name="docs/first.ipynb")
    with recording_forever(project, machine.command):
        wait_until((project / first).exists, seconds=20)
    (project / "docs/a.ipynb").unlink()
    project.write("nbpress.toml", GPU_SETTINGS)
    saved = project.read(first)

    # A baseline of today's helper would say nothing about outputs of yesterday's.
    project.write("docs/helper.py", "ANSWER = 43\n")
    assert "starting" in project.call("record", "--stale", "--on", "command:false", expect=1).stdout
    assert project.read(first) == saved

    project.write("docs/helper.py", "ANSWER = 42\n")
    assert f"wrote {first}" in project.call("record", "--stale", "--on", "command:false").stdout
    document = json.loads(project.read(first))
    (cell,) = document["cells"]
    assert (cell["outputs"][0]["text"], cell["baseline"][0]["text"]) == (
        ["there\n"],
        ["rehearsal\n"],
    )
    assert document["accepted"] is None
    assert "every recording is current" in project.call("record", "--stale").stdout


@pytest.mark.slow
def test_a_large_project_is_not_sent_in_silence(project, machine, monkeypatch):
    monkeypatch.setattr("nbpress._record.remote.bundle.LARGE_BYTES", 2**20)
    for name in ("a.mp4", "b.mp4"):
        write_tracked(project, f"docs/videos/{name}", random.randbytes(2**20))
    stdout = record(project, machine).stdout
    assert "files, 2.0 MB" in stdout
    assert 'leave_behind = ["docs/videos/**"]' in stdout
    assert "sent 100%" in stdout
    assert "42 there" in project.read(RECORDING)
