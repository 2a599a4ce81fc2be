"""An editor that has not reloaded a synced file cannot erase the synced edit."""

import random

import pytest

from support import code, stream

SIDES = pytest.mark.parametrize(("first", "stale"), [("ipynb", "text"), ("text", "ipynb")])
EDITS = {
    "edit": lambda cells: cells[1].update(source="a = 10"),
    "add": lambda cells: cells.append(code("plot(a)", id="added")),
    "delete": lambda cells: cells.pop(1),
    "move": lambda cells: cells.insert(2, cells.pop(1)),
    "tag": lambda cells: cells[1]["metadata"].update(tags=["slow"]),
}


def open_in_editor(work, side):
    """Return a function that writes the file back as it is now."""
    held = (work / work.file(side)).read_bytes()
    return lambda: work.write(work.file(side), held)


@SIDES
@pytest.mark.parametrize("edit", EDITS)
def test_sync_stops_and_then_keeps_both_edits(repo, first, stale, edit):
    save = open_in_editor(repo, stale)
    repo.change(first, EDITS[edit])
    repo.sync()
    expected = repo.read("nb.md").replace("b = 2", "b = 10")
    save()
    repo.edit(repo.file(stale), "b = 2", "b = 10")
    message = repo.sync(expect=1).stderr
    assert message.startswith(f"error: {repo.file(stale)}, cell ")
    assert f"`--prefer {first}` to keep the edits of both" in message
    repo.sync("--prefer", first)
    assert repo.read("nb.md") == expected


@SIDES
@pytest.mark.parametrize("edit", [*EDITS, "header"])
@pytest.mark.parametrize("has_git", [True, False])
def test_a_save_that_changes_nothing_else_stops_too(work, first, stale, edit, has_git):
    work.pair()
    work.commit() if has_git else work.sync()
    save = open_in_editor(work, stale)
    if edit == "header":
        work.edit(work.file(first), "python3", "science")
    else:
        work.change(first, EDITS[edit])
    work.sync()
    expected = work.read("nb.md")
    save()
    assert f"`--prefer {first}` to keep the edits of both" in work.sync(expect=1).stderr
    work.sync("--prefer", first)
    assert work.read("nb.md") == expected


@pytest.mark.parametrize("meanwhile", ["commit", "idle sync", "many syncs", "no git"])
def test_what_happens_meanwhile_does_not_hide_it(work, meanwhile):
    work.pair()
    work.sync() if meanwhile == "no git" else work.commit()
    save = open_in_editor(work, "text")
    last = 14 if meanwhile == "many syncs" else 2
    for value in range(2, last + 1):
        work.edit("nb.ipynb", f"a = {value - 1}", f"a = {value}")
        work.sync()
    if meanwhile == "commit":
        work.commit()
    if meanwhile == "idle sync":
        work.change("ipynb", lambda cells: cells[4].update(outputs=[stream("4")]))
        work.sync()
    save()
    work.edit("nb.md", "Title", "Heading")
    assert "older copy" in work.sync(expect=1).stderr
    work.sync("--prefer", "ipynb")
    assert work.sources()[:2] == ["# Heading", f"a = {last}"]


@SIDES
@pytest.mark.parametrize("command", ["checkout upstream", "merge upstream", "rebase upstream"])
@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("has_reloaded", [False, True])
def test_what_git_brought_is_kept_too(repo, first, stale, command, is_watched, has_reloaded):
    repo.git("checkout", "-qb", "upstream")
    for name in ("nb.ipynb", "nb.md"):
        repo.edit(name, "a = 1", "a = 10")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.commit()
    save = open_in_editor(repo, stale)
    repo.git(*command.split())
    if is_watched:
        repo.sync()
    if not has_reloaded:
        save()
    repo.edit(repo.file(stale), "b = 2", "b = 10")
    repo.sync(expect=0 if has_reloaded else 1)
    repo.sync("--prefer", first)
    assert repo.sources()[1::2] == ["a = 10", "b = 10"]


def test_both_edits_may_be_in_one_cell(repo):
    save = open_in_editor(repo, "text")
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    repo.sync()
    save()
    repo.edit("nb.md", "a = 1", "a = 1\nc = 3")
    message = repo.sync(expect=1).stderr
    assert "older copy" in message and "cell 2: edited in both" in message


def test_a_version_that_lost_by_prefer_does_not_return(repo):
    repo.edit("nb.md", "a = 1", "a = 10")
    repo.sync()
    repo.git("restore", "nb.ipynb")
    save = open_in_editor(repo, "text")
    repo.sync("--prefer", "ipynb")
    save()
    repo.sync(expect=1)


@pytest.mark.parametrize("edit", ["delete", "move"])
def test_making_one_of_the_synced_changes_again_does_not_hide_it(repo, edit):
    save = open_in_editor(repo, "text")
    repo.edit("nb.ipynb", "b = 2", "b = 10")
    repo.change("ipynb", EDITS[edit])
    repo.sync()
    save()
    repo.change("text", EDITS[edit])
    assert "older copy" in repo.sync(expect=1).stderr


def test_an_autosave_after_a_run_is_no_undo(repo):
    save = open_in_editor(repo, "ipynb")
    repo.edit("nb.md", "a = 1", "a = 10")
    repo.sync()
    save()
    repo.change("ipynb", lambda cells: cells[4].update(outputs=[stream("3")]))
    repo.sync(expect=1)


def test_a_synced_header_is_kept_too(repo):
    save = open_in_editor(repo, "text")
    repo.edit("nb.ipynb", "python3", "science")
    repo.sync()
    save()
    repo.edit("nb.md", "Title", "Heading")
    repo.sync(expect=1)
    repo.sync("--prefer", "ipynb")
    assert "science" in repo.read("nb.md") and repo.sources()[0] == "# Heading"


def test_the_edit_can_be_taken_back_on_purpose(repo):
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    repo.sync()
    repo.edit("nb.md", "a = 10", "a = 1")
    assert "`--prefer text` if you took that edit back" in repo.sync("--check", expect=1).stderr
    repo.edit("nb.md", "Title", "Heading")
    repo.sync("--prefer", "text")
    assert repo.sources()[:2] == ["# Heading", "a = 1"]


@pytest.mark.parametrize("seed", range(4))
def test_random_saves_stop_just_when_the_editor_has_not_reloaded(work, seed):
    chance = random.Random(seed)
    work.pair(*(code(f"start{n}()") for n in range(5)), style="py:percent").sync()
    words = []

    def edit(side):
        words.append(word := f"step{len(words)}_of_work")
        index = chance.randrange(5)
        if chance.random() < 0.5:
            work.change(side, lambda cells: cells.insert(index, code(word, id=word)))
        else:
            work.edit(work.file(side), f"start{index}()", f"start{index}() + {word}")
        return index

    for _ in range(6):
        first, second = chance.sample(["ipynb", "text"], 2)
        save = open_in_editor(work, second)
        for _ in range(chance.randint(1, 3)):
            edit(first)
            work.sync()
        if is_stale := chance.random() < 0.5:
            save()
        words.append(word := f"last{len(words)}")
        work.change(second, lambda cells, word=word: cells.append(code(word, id=word)))
        work.sync(expect=int(is_stale))
        work.sync("--prefer", first)
        assert all(word in work.read("nb.py") for word in words)
