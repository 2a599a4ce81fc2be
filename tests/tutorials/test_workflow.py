"""The GitHub Actions workflow that the manual offers."""

import os
import sys
from pathlib import Path

import pytest
import yaml

from support import REPOSITORY, code, notebook

WORKFLOW = (REPOSITORY / "docs/manual/github-actions.yml").read_text(encoding="utf-8")


@pytest.mark.parametrize(("key", "status"), [("runs-on", 0), ("run-on", 1)])
def test_passes_the_published_schema_and_a_typo_does_not(folder, key, status):
    file = folder.write("notebooks.yml", WORKFLOW.replace("runs-on", key))
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema=vendor.github-workflows"]
    folder.run(*check, file, expect=status)


def test_its_commands_put_a_changed_output_into_the_summary(site):
    steps = yaml.safe_load(WORKFLOW)["jobs"]["notebooks"]["steps"]
    test, build, compare = (["bash", "-ec", step["run"]] for step in steps[-3:])
    site.env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    site.write("docs/a.ipynb", notebook("# A", code("import mylib\nmylib.loss")))
    site.write("docs/mylib.py", "loss = 1.198")
    site.build()
    site.write("docs/mylib.py", "loss = 1.3921")

    assert "1 passed" in site.run(*test).stdout
    assert "running" not in site.run(*build).stdout
    site.run(*compare, PUBLISHED="_build/html", GITHUB_STEP_SUMMARY="summary.md")
    assert "+ 1.3921" in site.read("summary.md")
    site.run(*compare, PUBLISHED="nowhere", GITHUB_STEP_SUMMARY="summary.md", expect=1)
