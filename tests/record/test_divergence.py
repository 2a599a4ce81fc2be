import json
import shutil
import sys

import pytest

from support import Folder, code, notebook, stream, words
from support.hardware import GPU_SETTINGS, mock_gpus

RECORDING = "docs/recordings/a/gpu.json"
CELLS = [
    "# A",
    code("import os, random, time, mylib"),
    code(
        "# nbpress: needs gpu\nprint('loss', mylib.loss(), 'on', os.environ.get('WHERE', 'card'))"
    ),
    code("print(f'noise {random.random()} steps {mylib.STEPS} at {object()}')"),
    code("# nbpress: varies\nprint(mylib.loss())"),
    code("# nbpress: no-rehearse\nprint('only on the card')"),
]


def library(site, loss=1.198, steps=10):
    site.write("docs/mylib.py", f"STEPS = {steps}\n\ndef loss():\n    return {loss}\n")


def recording_status(site):
    return site.status("docs/a.ipynb")["recordings"][0]


@pytest.fixture(scope="module")
def _project(tmp_path_factory):
    site = Folder(tmp_path_factory.mktemp("diverging")).site(settings=GPU_SETTINGS)
    library(site)
    site.write("docs/a.ipynb", notebook(*CELLS))
    site.commit()
    outcome = site.call("record", "docs/a.ipynb", **mock_gpus(site))
    assert "not compared: cell 5; compared only in part: cell 4" in outcome.stdout
    return site


@pytest.fixture
def project(_project, tmp_path):
    return Folder(shutil.copytree(_project.root, tmp_path / "project"))


def test_the_baseline_is_stored_beside_the_outputs(project):
    document = json.loads(project.read(RECORDING))
    _, loss, noisy, varying, unrehearsed = document["cells"]
    assert loss["outputs"][0]["text"] == ["loss 1.198 on card\n"]
    assert loss["baseline"][0]["text"] == ["loss 1.198 on rehearsal\n"]
    assert "baseline_again" in noisy
    assert "baseline_again" not in loss
    assert varying["baseline"] == "same as outputs"
    assert "baseline" not in unrehearsed
    assert list(document["used"]) == ["docs/mylib.py"]
    status = recording_status(project)
    assert (status["diverged"], status["not_compared"]) == ([], [5])


def test_a_changed_result_shows_everywhere_and_fails_no_build(project):
    library(project, loss=1.392)
    assert recording_status(project)["diverged"] is None
    log = project.build().stdout
    assert "cell 3: the gpu recording has diverged" in log
    assert "`nbpress record docs/a.ipynb --accept`" in log
    notice, unrehearsed = project.body("a").select(".nbpress-stale")
    for text in (log, words(notice), project.call("check").stderr, project.call("status").stdout):
        assert "1.198" in text
        assert "1.392" in text
    assert "mylib.loss()" in notice.find_next("div", class_="input_area").text
    assert "docs/mylib.py" in words(unrehearsed)
    assert "loss 1.198 on card" in words(project.body("a"))
    assert "diverged at cell 3" in project.call("status", "--markdown").stdout
    status = recording_status(project)
    assert (status["state"], status["diverged"]) == ("current", [3])

    settings = project.read("nbpress.toml")
    project.write("nbpress.toml", f'diverged = "error"\n{settings}')
    assert "has diverged" in project.call("check", expect=1).stderr
    assert "has diverged" in project.build(strict=False, expect=1).stderr
    for setting, diverged in (('diverged = "ignore"', None), ("tolerance = 0.2", [])):
        policy = f'[[policy]]\nmatch = "docs/a.*"\n{setting}'
        project.write("nbpress.toml", f'diverged = "error"\n{settings}\n{policy}')
        project.call("check")
        assert recording_status(project)["diverged"] == diverged


@pytest.mark.slow
def test_a_refactoring_is_no_divergence_but_a_number_beside_noise_is(project):
    project.write("docs/mylib.py", "STEPS = 5 * 2\nloss = lambda: 1 + 0.198\n")
    assert "every recording is current" in project.call("record", "--stale").stdout
    assert recording_status(project)["diverged"] == []
    library(project, steps=11)
    project.call("record", "--stale", **mock_gpus(project))
    assert "steps 11" in project.read(RECORDING)
    assert recording_status(project)["diverged"] == []


def test_accepting_keeps_the_outputs_and_is_disclosed(project):
    assert "nothing to accept" in project.call("record", "docs", "--accept").stdout
    library(project, loss=1.392)
    project.call("record", "docs", "--accept")
    status = recording_status(project)
    assert (status["diverged"], status["changed_files"], status["evidence"]) == ([], [], "measured")
    project.write("nbpress.toml", f'provenance = "none"\n{GPU_SETTINGS}')
    project.write("docs/status.rst", "Status\n======\n\n.. nbpress-status::\n")
    project.build()
    assert "loss 1.198 on card" in words(project.body("a"))
    assert "accepted them as still right" in words(project.body("a"))
    assert "the same results as when the outputs were accepted" in words(project.body("a"))
    assert "the author accepted them, without recording again" in words(project.body("status"))
    project.edit("docs/a.ipynb", "'loss'", "'cost'")
    assert "is stale" in project.call("record", "docs", "--accept", expect=1).stderr


def test_keeping_outputs_does_not_hide_a_divergence(project):
    library(project, loss=1.392)
    project.edit("docs/a.ipynb", "time, mylib", "mylib")
    assert "has diverged" in project.call("record", "docs", "--keep-outputs").stderr
    status = recording_status(project)
    assert (status["code_changed"], status["diverged"]) == (True, [3])


def test_a_recording_is_kept_when_no_baseline_can_be_made(site):
    site.write("nbpress.toml", GPU_SETTINGS)
    cell = code("import missing_here", ["needs-gpu"], [stream("fine\n")], execution_count=1)
    site.write("docs/a.ipynb", notebook(cell))
    taking = ("record", "docs/a.ipynb", "--from", "docs/a.ipynb", "--trust")
    assert "has no baseline" in site.call(*taking).stderr
    assert "`nbpress record --accept docs/a.ipynb`" in site.call("status").stdout
    site.write("docs/missing_here.py", "")
    site.call(*taking)
    assert recording_status(site)["diverged"] == []


def test_a_divergence_from_stated_outputs_names_the_file(site):
    site.write("nbpress.toml", GPU_SETTINGS)
    library(site)
    source = "# nbpress: needs gpu\nimport mylib\nprint(mylib.loss())"
    site.write("docs/a.ipynb", notebook(code(source, outputs=[stream("1.2\n")], execution_count=1)))
    site.call("record", "docs/a.ipynb", "--from", "docs/a.ipynb", "--trust")
    assert recording_status(site)["evidence"] == "stated"
    library(site, loss=1.392)
    assert "(changed since: docs/mylib.py" in site.call("run", expect=1).text


def test_a_version_1_stand_in_is_a_baseline_and_is_not_rewritten(project):
    project.call("record", "docs", "--stand-in", "--force")
    document = json.loads(project.read(RECORDING))
    old = {key: document[key] for key in document.keys() - {"env", "used", "accepted"}}
    cells = [{k: v for k, v in cell.items() if "baseline" not in k} for cell in document["cells"]]
    before = project.write(RECORDING, old | {"version": 1, "cells": cells}).read_bytes()
    for loss, diverged in ((1.198, []), (1.392, [3])):
        library(project, loss)
        project.call("run", expect=1 if diverged else 0)
        assert recording_status(project)["diverged"] == diverged
    assert (project / RECORDING).read_bytes() == before


def test_without_a_rehearsal_changed_code_and_variables_are_a_notice(site):
    settings = 'diverged = "error"\n[[policy]]\nmatch = "docs/a.*"\nenv = { SIZE = "secret" }'
    site.write("nbpress.toml", settings)
    library(site)
    site.write("docs/other.py", "")
    site.write("docs/a.ipynb", notebook("# A", code("import mylib\nmylib.loss()", ["needs-cpu"])))
    site.call("record", "docs")
    assert "secret" not in site.read("docs/recordings/a/cpu.json")
    site.write("docs/other.py", "changed = True")
    assert site.status("docs/a.ipynb")["notices"] == []
    library(site, loss=1.392)
    site.edit("nbpress.toml", "secret", "other")
    site.build()
    for text in (words(site.body("a")), site.call("status").stdout):
        function = "::loss" if hasattr(sys, "monitoring") else ""
        assert f"used has changed (docs/mylib.py{function})" in text
        assert "have changed (SIZE)" in text
    assert recording_status(site)["state"] == "current"
    site.call("record", "docs", "--accept")
    assert site.status("docs/a.ipynb")["notices"] == []


def test_an_ignored_data_file_is_watched_where_it_exists(site):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/a.*"\nwatch = "data/**"')
    site.write(".gitignore", "*.csv\n_version.py\n__pycache__/\n")
    for name in ("README", "big.csv", "_version.py", "__pycache__/a.pyc"):
        site.write(f"data/{name}", "one")
    site.write("docs/a.ipynb", notebook(code("1", ["needs-cpu"])))
    site.commit()
    site.call("record", "docs")
    for name in ("_version.py", "__pycache__/a.pyc"):
        site.write(f"data/{name}", "two")
    site.call("check")
    for name in ("big.csv", "more.csv"):
        path = site.write(f"data/{name}", "two")
        assert f"the watched data/{name} changed" in site.call("check", expect=1).stderr
        path.unlink()
        site.call("check")


@pytest.mark.posix
@pytest.mark.parametrize("name", ["docs/b c.ipynb", "docs/guide/a.ipynb"])
def test_a_renamed_notebook_is_told_how_to_move_its_recording(project, name):
    project.write(name, project.read("docs/a.ipynb"))
    assert "old name" not in project.call("check", expect=1).stderr
    (project / "docs/a.ipynb").unlink()
    command = project.call("check", expect=1).stderr.split("`")[1]
    project.run("sh", "-c", command)
    project.call("check")


def test_an_export_that_has_been_run_is_not_overwritten(project):
    export = ("record", "docs", "--export", "up.ipynb")
    project.call(*export)
    project.call(*export)
    document = json.loads(project.read("up.ipynb"))
    document["cells"][-1]["outputs"] = [stream("an hour of work")]
    project.write("up.ipynb", document)
    assert "--force" in project.call(*export, expect=2).stderr
    assert "an hour of work" in project.read("up.ipynb")
    project.call(*export, "--force")


def test_a_baseline_knows_what_repeats_and_one_of_the_last_release_keeps_its_meaning(site):
    pytest.importorskip("ipywidgets")
    policy = '[[policy]]\nmatch = "docs/a.*"\nvaries = "host"'
    site.write("nbpress.toml", f"varies = ['node \\S+']\n{GPU_SETTINGS}\n{policy}")
    library(site, loss=2.5)
    cells = [
        "# nbpress: needs gpu\nimport datetime, random, sys, ipywidgets, mylib",
        "print(f'after {mylib.loss()} seconds')",
        "ipywidgets.HBox([label := ipywidgets.Label()])",
        "label.value = f'loss {mylib.loss()}'",
        "print('node', mylib.loss(), {'host': mylib.loss()})",
        "print('today is', datetime.datetime.now(datetime.UTC).date())",
        "print('INFO draw', random.random(), file=sys.stderr)",
    ]
    site.write("docs/a.ipynb", notebook(*map(code, cells)))
    site.call("record", "docs", "--stand-in")
    today = json.loads(site.read(RECORDING))["date"]
    site.write(RECORDING, site.read(RECORDING).replace(today, "2024-03-01"))
    library(site, loss=7.5)
    site.call("run", expect=1)
    assert recording_status(site)["diverged"] == [2, 3]

    # nbpress 0.1.0 kept no widget state, and no second rehearsal for a timing or for some logs.
    document = json.loads(site.read(RECORDING))
    for cell in document["cells"]:
        cell["baseline"] = "same as outputs"
        cell.pop("baseline_repeats", None)
        cell.pop("baseline_again", None)
    site.write(RECORDING, document)
    assert recording_status(site)["diverged"] == []


@pytest.mark.parametrize("table", ["", '[[policy]]\nmatch = "docs/a.*"\n'])
def test_a_bad_expression_in_varies_is_refused(project, table):
    project.write("nbpress.toml", f'{table}varies = ["ok", "loss ("]')
    error = project.call("check", expect=2).stderr
    assert 'varies[2]" cannot be "loss ("' in error
    assert "correct the regular expression (missing )" in error
