"""The base comes from notes or git, and neither being out of date loses an edit."""

import shutil
import signal
import sys

import pytest

from support import code

EITHER_SIDE = pytest.mark.parametrize("side", ["ipynb", "text"])


def edit_and_sync(work, name, old, new):
    work.edit(name, old, new)
    work.sync()


@EITHER_SIDE
def test_a_fresh_clone_carries_over_edits_that_were_committed_unsynced(repo, side, monkeypatch):
    for old, new in (("a = 1", "a = 10"), ("b = 2", "b = 20")):
        repo.edit(repo.file(side), old, new)
        repo.commit()
    repo.git("clone", "-q", ".", "../clone")
    repo.root = repo.root.parent / "clone"
    monkeypatch.chdir(repo.root)
    repo.sync()
    assert repo.sources()[1::2] == ["a = 10", "b = 20"]
    assert repo.git("status", "--short").count("\n") == 0


def test_notes_serve_without_git(work):
    work.pair().sync()
    edit_and_sync(work, "nb.md", "a = 1", "a = 2")
    edit_and_sync(work, "nb.ipynb", "a = 2", "a = 3")
    assert "a = 3" in work.read("nb.md")


def test_notes_serve_where_git_ignores_the_ipynb(work):
    work.write(".gitignore", "*.ipynb")
    work.pair().commit()
    edit = work.read("nb.md").replace("a = 1", "a = 2")
    work.sync()
    work.write("nb.md", edit)
    work.commit()
    work.sync()
    assert work.sources()[1] == "a = 2"


@EITHER_SIDE
def test_undoing_a_synced_edit_is_an_edit(repo, side):
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    edit_and_sync(repo, repo.file(side), "a = 2", "a = 1")
    assert repo.git("status", "--short") == ""


def test_a_cell_can_be_edited_again_and_committed_before_the_next_sync(repo):
    repo.change("text", lambda cells: cells.append(code("draft")))
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    repo.edit("nb.md", "a = 2", "a = 3")
    repo.edit("nb.md", "draft", "final()")
    repo.commit()
    repo.sync()
    assert (repo.sources()[1], repo.sources()[5:]) == ("a = 3", ["final()"])


def test_a_note_from_a_later_commit_does_not_revert_an_edit(repo):
    repo.edit("nb.ipynb", "a = 1", "a = 2")
    repo.commit()
    repo.sync()
    repo.commit()
    repo.sync()
    repo.git("checkout", "-q", "HEAD~")
    repo.sync()
    assert repo.sources()[1] == "a = 2"


def test_a_note_from_before_a_stash_causes_no_conflict(repo):
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    repo.git("stash")
    edit_and_sync(repo, "nb.ipynb", "a = 1", "a = 3")
    assert repo.sources()[1] == "a = 3"


@pytest.mark.parametrize("command", ["stash", "checkout -- nb.ipynb"])
def test_sync_stops_where_notes_and_git_point_opposite_ways(repo, command):
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    repo.git(*command.split())
    if command == "stash":
        repo.edit("nb.ipynb", "a = 1", "a = 2")
    assert "either could hold the edit" in repo.sync(expect=1).stderr


def test_a_sync_that_git_undid_is_made_again(repo):
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    repo.git("add", "nb.md")
    repo.git("checkout", "--", ".")
    repo.sync()
    assert repo.sources()[1] == "a = 2"


def test_each_branch_of_a_merge_is_a_base(repo):
    repo.git("checkout", "-qb", "side")
    edit_and_sync(repo, "nb.md", "b = 2", "b = 3")
    repo.commit()
    repo.edit("nb.ipynb", "b = 3", "b = 4")
    repo.commit()
    repo.git("checkout", "-q", "main")
    edit_and_sync(repo, "nb.md", "Title", "Heading")
    repo.commit()
    repo.git("merge", "-q", "--no-edit", "side")
    repo.sync()
    assert repo.sources()[::3] == ["# Heading", "b = 4"]


@pytest.mark.parametrize("damage", [None, "", "[]", '{"note": {}, "check": ""}'])
def test_lost_or_damaged_notes_count_as_absent(repo, damage):
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    (note,) = (repo / ".nbpress-cache/pairs").iterdir()
    if damage is None:
        shutil.rmtree(repo / ".nbpress-cache")
    else:
        note.write_text(damage)
    edit_and_sync(repo, "nb.ipynb", "b = 2", "b = 3")
    assert repo.sources()[1::2] == ["a = 2", "b = 3"]


KILL_AFTER_ONE_WRITE = """
import os, signal, sys
from nbpress._cli import main

def kill(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("nb.md"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
main(["sync", "."])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("base", ["git", "notes"])
def test_a_kill_between_the_two_writes_loses_nothing(work, base):
    work.pair()
    work.commit() if base == "git" else work.sync()
    work.edit("nb.ipynb", "a = 1", "a = 10")
    work.change("ipynb", lambda cells: cells.append(code("ours()", id="new")))
    work.edit("nb.md", "b = 2", "b = 20")
    work.change("text", lambda cells: cells.append(code("theirs()")))
    work.run(sys.executable, "-c", KILL_AFTER_ONE_WRITE, expect=-signal.SIGKILL)
    assert "b = 20" in work.sources() and "a = 10" not in work.read("nb.md")
    edit_and_sync(work, "nb.md", "Title", "Heading")
    expected = [
        "# Heading",
        "a = 10",
        "Some prose.",
        "b = 20",
        "print(a + b)",
        "ours()",
        "theirs()",
    ]
    assert work.sources() == expected
