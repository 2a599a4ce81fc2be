"""The hooks, run by pre-commit itself."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from support import REPOSITORY, Folder, notebook

HOOKS = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())


def install(work, **hook_settings):
    """Publish this working tree as a hook repository, and use it in `work`."""
    source = Folder(work.root.parent / "hooks")
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source.root)
    shutil.copytree(REPOSITORY / "tools", source / "tools", ignore=lambda *_: ["__pycache__"])
    source.commit()
    hooks = [{"id": hook["id"]} | hook_settings for hook in HOOKS]
    entry = {"repo": str(source.root), "rev": source.git("rev-parse", "HEAD"), "hooks": hooks}
    work.write(".pre-commit-config.yaml", {"repos": [entry]})
    work.write("conf.py", 'extensions = ["nbpress"]')
    work.write("nbpress.toml", 'docs = "."')
    work.pair().commit()
    work.env["PRE_COMMIT_HOME"] = str(work.root.parent / "home")
    work.run(sys.executable, "-m", "pre_commit", "install")


def try_commit(work, expect):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return work.run("git", *identity, "commit", "-m", "Edit", expect=expect).text


@pytest.mark.slow
def test_a_commit_of_one_file_is_refused_until_its_twin_is_staged(work):
    work.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    work.env["SKIP"] = "nbpress-lint,nbpress-check"
    install(work, language="system")
    work.edit("nb.md", "a = 1", "a = 2")
    work.git("add", "nb.md")
    # The second time, pre-commit puts the unstaged .ipynb back to its old text for the hook.
    for said in ("nb.ipynb: updated", "if you have synced, stage both files"):
        assert said in try_commit(work, expect=1)
        assert work.sources()[1] == "a = 2" and "a = 2" in work.read("nb.md")
    work.git("add", "nb.ipynb")
    work.env["SKIP"] = ""
    assert try_commit(work, expect=0).count("Passed") == 3


def test_a_new_twin_fails_the_hook_although_git_does_not_track_it(repo, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT", "1")
    repo.write("new.ipynb", notebook("# New", jupytext={"formats": "ipynb,md:myst"}))
    assert "new.md: created" in repo.sync(expect=1).stdout


@pytest.mark.slow
def test_the_hooks_install_and_each_finds_its_fault(work):
    install(work)
    work.edit("nb.ipynb", "Some prose.", "See [`f`](https://example.org).")
    work.git("add", "-A")
    for hook, finding in (("check", "disagrees"), ("lint", "cell 3"), ("sync", "nb.md: updated")):
        command = [sys.executable, "-m", "pre_commit", "run", f"nbpress-{hook}"]
        assert finding in work.run(*command, expect=1).stdout
    work.nbpress("lint", "--fix")
    work.git("add", "-A")
    assert try_commit(work, expect=0).count("Passed") == 3


def test_this_repository_uses_every_hook():
    (local,) = yaml.safe_load((REPOSITORY / ".pre-commit-config.yaml").read_text())["repos"]
    for offered, used in zip(HOOKS, local["hooks"], strict=True):
        assert used["id"] == offered["id"] and used["entry"].endswith(offered["entry"])
