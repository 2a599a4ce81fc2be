"""Whatever sync overwrites can be brought back, and a sync with nothing to do writes nothing."""

import re
import shlex
import shutil

import pytest

from nbpress._commands.sync import backups
from support import code, notebook, stream


def printed_command(outcome):
    (command,) = re.findall(r"`nbpress (sync --undo .*)`", outcome.stdout)
    return shlex.split(command)


def test_cells_lost_to_a_failed_save_come_back_with_their_outputs(work):
    work.pair("# Title", code("a = 1"), code("print(a)", outputs=[stream("1")])).sync()
    whole = work.read("nb.ipynb")
    work.write("nb.md", work.read("nb.md").rpartition("```{code-cell}")[0])
    outcome = work.sync()
    assert "1 cell deleted" in outcome.stdout
    assert "nb.ipynb: restored" in work.call(*printed_command(outcome)).stdout
    assert work.read("nb.ipynb") == whole
    assert "was undone" in work.sync(expect=1).stderr  # As a file watcher would run it.
    work.sync("--prefer", "ipynb")
    assert work.read("nb.ipynb") == whole and "print(a)" in work.read("nb.md")


def test_undoing_loses_neither_the_merge_nor_a_later_edit(repo):
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    repo.edit("nb.md", "b = 2", "b = 20")
    before = repo.snapshot()
    undo = printed_command(repo.sync())
    repo.edit("nb.md", "Title", "Heading")
    repo.sync()
    later = repo.snapshot()
    redo = printed_command(repo.call(*undo))
    assert repo.snapshot() == before
    assert "differ now" not in repo.call(*redo).stdout
    assert repo.snapshot() == later
    repo.edit("nb.md", "Heading", "Name")
    repo.sync()


@pytest.mark.parametrize("name", ["-a 'b' $c", "größe"])
def test_the_command_works_for_any_name_and_a_deleted_file(work, name):
    work.write("jupytext.toml", 'formats = "ipynb,md:myst"')
    work.write(f"{name}.ipynb", notebook("# Title"))
    assert "--undo" not in work.sync().stdout  # A new file overwrites nothing.
    old = work.read(f"{name}.md")
    work.edit(f"{name}.ipynb", "Title", "Heading")
    command = printed_command(work.sync())
    (work / f"{name}.md").unlink()
    work.call(*command)
    assert work.read(f"{name}.md") == old


def test_backups_are_listed_and_the_oldest_go(repo, monkeypatch):
    monkeypatch.setattr(backups, "ALWAYS_KEPT", 2)
    monkeypatch.setattr(backups, "KEPT_BYTES", 0)
    ids = []
    for value in range(1, 4):
        repo.edit("nb.md", f"a = {value}", f"a = {value + 1}")
        ids.append(printed_command(repo.sync())[2])
    listed = repo.call("sync", "--undo", "list", "nb.md").stdout
    assert re.findall(r"--undo (\w+)", listed) == [ids[2], ids[1]]
    assert "has no backup" in repo.call("sync", "--undo", ids[0], "nb.md", expect=2).stderr
    next(repo.root.rglob(f"{ids[1]}.zip")).write_bytes(b"PK")
    assert "is damaged" in repo.call("sync", "--undo", ids[1], "nb.md", expect=1).stderr


def test_nothing_is_overwritten_without_a_backup(repo):
    repo.edit("nb.md", "a = 1", "a = 10")
    repo.write(".nbpress-cache", "a file where the folder should be")
    assert "no backup can be written" in repo.sync(expect=1).stderr
    (repo / ".nbpress-cache").unlink()
    repo.env["NBPRESS_CACHE"] = str(repo / "nb.md/cannot-be-made")
    repo.call(*printed_command(repo.call("sync", "nb.md")))
    assert repo.sources()[1] == "a = 1"


@pytest.mark.parametrize(("edited", "locked"), [("nb.ipynb", "nb.md"), ("nb.md", "nb.ipynb")])
def test_a_read_only_file_is_refused(repo, edited, locked):
    repo.edit(edited, "a = 1", "a = 10")
    (repo / locked).chmod(0o444)
    assert f"{locked}: the file is read-only" in repo.sync(expect=1).stderr
    (repo / locked).chmod(0o644)
    (repo / edited).chmod(0o444)  # Sync only reads this one.
    repo.sync()


def test_a_sync_with_nothing_to_do_writes_nothing(repo):
    def assert_idle():
        paths = [repo.root, *(p for p in repo.root.rglob("*") if ".git" not in p.parts)]
        before = [path.stat().st_mtime_ns for path in paths]
        assert "nothing to change" in repo.sync().stdout
        assert [path.stat().st_mtime_ns for path in paths] == before

    assert_idle()
    repo.edit("nb.md", "a = 1", "a = 10")
    repo.sync()
    assert_idle()
    repo.commit()
    assert_idle()
    shutil.rmtree(repo / ".git")
    assert_idle()
