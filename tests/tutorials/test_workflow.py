"""The GitHub Actions workflows that the manual offers."""

import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from support import REPOSITORY, Folder, code, notebook
from support.hardware import GPU_SETTINGS, mock_gpus

WORKFLOWS = sorted((REPOSITORY / "docs/manual/workflows").glob("*.yml"))
SCHEMA = [sys.executable, "-m", "check_jsonschema", "--builtin-schema=vendor.github-workflows"]
NO_ACTIONLINT = pytest.mark.skipif(not shutil.which("actionlint"), reason="It is not installed.")


@pytest.mark.parametrize("check", [SCHEMA, pytest.param(["actionlint"], marks=NO_ACTIONLINT)])
def test_they_pass_the_checks_and_a_typo_does_not(folder, check):
    assert len(WORKFLOWS) == 3
    folder.run(*check, *WORKFLOWS)
    typo = folder.write("typo.yml", WORKFLOWS[0].read_text("utf-8").replace("runs-on", "run-on"))
    folder.run(*check, typo, expect=1)


def steps_of(workflow):
    text = (REPOSITORY / f"docs/manual/workflows/{workflow}.yml").read_text("utf-8")
    (job,) = yaml.safe_load(text)["jobs"].values()
    return job["steps"]


def step_of(workflow, name):
    """Find a step by its name, or else by its action."""
    (step,) = (s for s in steps_of(workflow) if s.get("name", s.get("uses")).split("@")[0] == name)
    return step


@pytest.mark.parametrize(
    ("action", "label", "is_approved"),
    [
        ("labeled", "outputs approved", True),
        ("labeled", "bug", False),
        ("unlabeled", "outputs approved", False),
        ("synchronize", None, False),
        ("reopened", None, False),
    ],
)
def test_the_label_approves_only_the_run_that_it_starts(action, label, is_approved):
    expression = step_of("pull-request", "Compare the outputs")["env"]["APPROVED"]
    as_python = expression.strip("${ }").replace("&&", "and")
    event = SimpleNamespace(action=action, label=SimpleNamespace(name=label))
    assert eval(as_python, {"github": SimpleNamespace(event=event)}) == is_approved


def test_the_cache_is_saved_last_and_also_after_a_failure():
    restore = step_of("pull-request", "actions/cache/restore")
    save = step_of("pull-request", "actions/cache/save")
    assert save == steps_of("pull-request")[-1]
    assert save["if"].startswith("always()")
    assert save["with"]["path"] == restore["with"]["path"]


@pytest.fixture
def runner(site, tmp_path):
    """Runs a workflow's step by its name. Scripts in `runner.programs` stand in for pip and gh."""

    def run(workflow, name, **options):
        step = step_of(workflow, name)
        run.programs.write("summary.md", "")
        site.run("bash", "-ec", step["run"], **options)
        return run.programs.read("summary.md")

    run.programs = Folder(tmp_path / "programs")
    folders = [run.programs.root / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    site.env["PATH"] = os.pathsep.join(map(str, folders))
    site.env["GITHUB_STEP_SUMMARY"] = str(run.programs / "summary.md")
    site.write("docs/a.ipynb", notebook("# A", code("import mylib\nmylib.loss")))
    return run


@pytest.mark.slow
def test_a_changed_output_fails_a_pull_request_until_a_label_approves_it(site, runner):
    site.write("docs/mylib.py", "loss = 1.198")
    site.commit()
    site.write("docs/mylib.py", "loss = 1.3921")
    compare = "pull-request", "Compare the outputs"
    assert "+ 1.3921" in runner(*compare, BASE="main", APPROVED="false", expect=1)
    assert "+ 1.3921" in runner(*compare, BASE="main", APPROVED="true")
    runner(*compare, BASE="absent", APPROVED="true", expect=2)

    site.write("docs/mylib.py", "")
    assert "AttributeError" in runner(*compare, BASE="main", APPROVED="true")
    assert "AttributeError" in site.read("changes.html")
    runner("pull-request", "Test the notebooks", expect=1)


@pytest.mark.posix
@pytest.mark.slow
def test_the_nightly_run_names_the_upgrade(site, runner):
    installed = runner.programs / "site-packages"
    runner.programs.write("site-packages/mylib.py", "loss = 1.198")
    runner.programs.write("site-packages/mylib-1.0.dist-info/RECORD", "mylib.py,,")
    upgrade = f"cd {installed}; echo loss = 1.3921 > mylib.py; mv mylib-1.0* mylib-2.0rc1.dist-info"
    runner.programs.write("bin/pip", f"#!/bin/sh\n{upgrade}").chmod(0o755)
    site.env["PYTHONPATH"] = str(installed)
    runner("nightly", "Build the site as it is")
    runner("nightly", "Upgrade")
    summary = runner("nightly", "Compare the outputs", expect=1)
    assert "+ 1.3921" in summary and "mylib 1.0 -> 2.0rc1" in summary


@pytest.mark.posix
@pytest.mark.slow
def test_the_accelerator_run_opens_a_pull_request_only_for_new_recordings(site, runner, tmp_path):
    site.write("nbpress.toml", GPU_SETTINGS)
    site.commit()
    runner("accelerator", "Record")  # There is nothing to record, and no recording yet.
    runner("accelerator", "Open a pull request", GITHUB_RUN_ID="0")
    site.write("docs/a.ipynb", notebook(code("1", ["needs-gpu"])))
    site.commit()
    site.git("clone", "--bare", ".", tmp_path / "origin.git")
    site.git("remote", "add", "origin", tmp_path / "origin.git")
    opened = runner.programs / "opened"
    runner.programs.write("bin/gh", f'#!/bin/sh\necho "$@" >> {opened}').chmod(0o755)
    site.env["CUDA_VISIBLE_DEVICES"] = mock_gpus(runner.programs)["CUDA_VISIBLE_DEVICES"]
    for number in "12":
        runner("accelerator", "Record")
        runner("accelerator", "Open a pull request", GITHUB_RUN_ID=number)
    assert opened.read_text() == "pr create --fill\n"
    assert "docs/recordings/a/gpu.json" in site.git("show", "--stat", "origin/recordings-1")
