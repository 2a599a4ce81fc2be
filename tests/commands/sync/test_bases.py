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


def test_undoing_a_synced_edit_is_an_edit(repo):
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    edit_and_sync(repo, "nb.md", "a = 2", "a = 1")
    assert repo.git("status", "--short") == ""


@EITHER_SIDE
@pytest.mark.parametrize(("old", "new"), [("a = 1", "a = 2"), ("python3", "science")])
@pytest.mark.parametrize("meanwhile", ["clean", "another cache", "another branch", "rename"])
def test_an_edit_that_was_taken_back_does_not_return(repo, side, old, new, meanwhile):
    edit_and_sync(repo, repo.file(side), old, new)
    repo.edit(repo.file(side), new, old)
    if meanwhile == "clean":
        repo.git("clean", "-fdX")
    elif meanwhile == "another cache":
        repo.env["NBPRESS_CACHE"] = str(repo.root.parent / "cache")
    elif meanwhile == "another branch":
        repo.git("stash")
        repo.git("checkout", "-qb", "other")
        edit_and_sync(repo, "nb.md", "b = 2", "b = 3")
        repo.commit()
        repo.git("checkout", "-q", "main")
        repo.git("stash", "pop")
    else:
        repo.git("mv", "nb.ipynb", "moved.ipynb")
        repo.git("mv", "nb.md", "moved.md")
    before = repo.git("diff")
    assert f"`--prefer {side}`" in repo.call("sync", ".", expect=1).stderr
    assert repo.git("diff") == before
    repo.call("sync", ".", "--prefer", side)
    assert repo.git("diff") == ""


@EITHER_SIDE
@pytest.mark.parametrize("then", ["add", "commit"])
@pytest.mark.parametrize("was_staged", [False, True])
def test_a_restored_file_that_is_edited_and_staged_erases_nothing(repo, side, then, was_staged):
    if was_staged:  # The index holds a version in which the pair never agreed.
        repo.edit(repo.file(side), "Some prose.", "Other prose.")
        repo.git("add", "-A")
    edit_and_sync(repo, repo.file(side), "a = 1", "a = 2")
    repo.git("restore", repo.file(side))
    repo.edit(repo.file(side), "b = 2", "b = 3")
    repo.git("add", "-A") if then == "add" else repo.commit()
    repo.sync(expect=1)
    repo.sync("--prefer", "text" if side == "ipynb" else "ipynb")
    assert repo.sources()[1::2] == ["a = 2", "b = 3"]


@EITHER_SIDE
@pytest.mark.parametrize("commands", ["", "add -A", "commit -am Delete"])
def test_a_committed_cell_can_be_deleted(repo, side, commands):
    repo.change(side, lambda cells: cells.append(code("draft()", id="draft")))
    repo.sync()
    repo.commit()
    repo.change(side, lambda cells: cells.pop())
    if commands:
        repo.git(*commands.split())
    repo.sync()
    assert "draft()" not in repo.sources()


def test_switching_branches_is_an_edit_where_git_ignores_the_ipynb(work):
    work.write(".gitignore", "*.ipynb")
    work.pair().commit()
    work.sync()
    work.git("checkout", "-qb", "other")
    edit_and_sync(work, "nb.ipynb", "a = 1", "a = 2")
    work.commit()
    for branch, source in [("main", "a = 1"), ("other", "a = 2"), ("main", "a = 1")]:
        work.git("checkout", "-q", branch)
        work.sync()
        assert work.sources()[1] == source


@EITHER_SIDE
@pytest.mark.parametrize(
    "steps",
    [
        "edit move",
        "edit stage move",
        "edit commit move",
        "edit move commit",
        "move edit commit",
        "edit commit move commit move commit",
        "edit sync edit move",
        "edit sync move stage edit commit",
    ],
)
def test_the_base_is_found_after_both_files_were_renamed(repo, side, steps):
    stem, value = "nb", 1
    for step in steps.split():
        if step == "edit":
            name = f"{stem}.ipynb" if side == "ipynb" else f"{stem}.md"
            repo.edit(name, f"a = {value}", f"a = {value + 1}")
            value += 1
        elif step == "move":
            (repo / f"{stem}2").mkdir()
            for suffix in ("ipynb", "md"):
                repo.git("mv", f"{stem}.{suffix}", f"{stem}2/größe.{suffix}")
            stem = f"{stem}2/größe"
        elif step == "stage":
            repo.git("add", "-A")
        else:
            repo.commit() if step == "commit" else repo.sync()
    repo.sync()
    assert all(f"a = {value}" in repo.read(f"{stem}.{suffix}") for suffix in ("ipynb", "md"))


def test_a_cell_can_be_edited_again_and_committed_before_the_next_sync(repo):
    repo.change("text", lambda cells: cells.append(code("plot(a)")))
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    repo.edit("nb.md", "a = 2", "a = 3")
    repo.edit("nb.md", "plot(a)", "plot(a, b)")
    repo.commit()
    repo.sync()
    assert (repo.sources()[1], repo.sources()[5:]) == ("a = 3", ["plot(a, b)"])


def test_a_note_from_a_later_commit_does_not_revert_an_edit(repo):
    repo.edit("nb.ipynb", "a = 1", "a = 2")
    repo.commit()
    repo.sync()
    repo.commit()
    repo.sync()
    repo.git("checkout", "-q", "HEAD~")
    assert "either could hold the edit" in repo.sync(expect=1).stderr
    repo.sync("--prefer", "ipynb")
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


@pytest.mark.parametrize("by", ["git", "hand"])
def test_a_sync_that_was_undone_in_one_file_is_not_made_again(repo, by):
    """Both leave the same files and the same index, and only the second is meant."""
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    if by == "git":
        repo.git("add", "nb.md")
        repo.git("checkout", "--", ".")
    else:
        repo.edit("nb.ipynb", "a = 2", "a = 1")
        repo.git("add", "-A")
    repo.sync(expect=1)
    repo.sync("--prefer", "text")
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


@pytest.mark.parametrize("damage", [None, "", "[]", '{"notes": [{}], "check": ""}'])
@pytest.mark.parametrize("folders", [[".nbpress-cache"], [".nbpress-cache", ".git/nbpress"]])
def test_lost_or_damaged_notes_count_as_absent(repo, damage, folders):
    edit_and_sync(repo, "nb.md", "a = 1", "a = 2")
    for folder in folders:
        (note,) = (repo / folder / "pairs").iterdir()
        if damage is None:
            shutil.rmtree(repo / folder)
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
