"""Edits reach the other file, merge, or stop."""

import os
import random

import pytest

from nbpress._commands.sync.merge import merge
from nbpress._notebook.agreement import EVERY_OPTION, Content
from support import code, markdown, stream

EITHER_SIDE = pytest.mark.parametrize("side", ["ipynb", "text"])


def move(old, new):
    return lambda cells: cells.insert(new, cells.pop(old))


def add(index, cell):
    return lambda cells: cells.insert(index, cell)


@EITHER_SIDE
@pytest.mark.parametrize("style", ["md:myst", "py:percent", "py:light", "md"])
def test_an_edit_reaches_the_other_file_however_old_it_looks(work, side, style):
    work.pair(style=style).commit()
    work.edit(work.file(side), "a = 1", "a = 10")
    os.utime(work / work.file(side), (1, 1))
    assert "updated (1 cell edited)" in work.sync().stdout
    assert work.sources()[1] == "a = 10"
    assert "nothing to change" in work.sync("--check").stdout


def test_edits_to_different_cells_merge(repo):
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    repo.change("ipynb", lambda cells: cells.pop())
    repo.change("text", add(1, markdown("New.")))
    repo.edit("nb.md", "Some prose.", "Quite other words.")
    repo.sync()
    assert repo.sources() == ["# Title", "New.", "a = 10", "Quite other words.", "b = 2"]


@pytest.mark.parametrize(("side", "winner"), [("ipynb", "a = 10"), ("text", "a = 20")])
def test_edits_to_one_cell_stop_and_prefer_settles_only_that_cell(repo, side, winner):
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    repo.edit("nb.ipynb", "b = 2", "b = 3")
    repo.edit("nb.md", "a = 1", "a = 20")
    repo.edit("nb.md", "Title", "Heading")
    message = repo.sync(expect=1).stderr
    assert "nb.ipynb, cell 2: edited in both nb.ipynb and nb.md" in message
    assert "-a = 10\n" in message and "+a = 20\n" in message and "--prefer" in message
    repo.sync("--prefer", side)
    assert repo.sources() == ["# Heading", winner, "Some prose.", "b = 3", "print(a + b)"]


LINES = "one = 1\ntwo = 2\nthree = 3\nfour = 4\nfive = 'é'"


@pytest.mark.parametrize("style", ["md:myst", "py:percent"])
@pytest.mark.parametrize("has_git", [True, False])
def test_edits_to_different_lines_of_one_cell_merge(work, style, has_git):
    work.pair(code(LINES, outputs=[stream("old")]), style=style)
    work.commit() if has_git else work.sync()
    work.edit("nb.ipynb", "one = 1", "one = 10")
    work.edit(work.twin, "five", "fifty")
    assert "cleared its output" in work.sync().stdout
    assert work.sources() == ["one = 10\ntwo = 2\nthree = 3\nfour = 4\nfifty = 'é'"]


def test_edits_to_neighbouring_lines_stop(work):
    work.pair(code(LINES)).commit()
    work.edit("nb.ipynb", "one = 1", "one = 10")
    work.edit("nb.md", "two = 2", "two = 20")
    assert "edited in both" in work.sync(expect=1).stderr


@pytest.mark.parametrize(("side", "other"), [("ipynb", "text"), ("text", "ipynb")])
def test_a_tag_merges_with_an_edit_of_the_same_cell_but_not_with_another_tag(repo, side, other):
    repo.change(side, lambda cells: cells[1]["metadata"].update(tags=["slow"]))
    repo.edit(repo.file(other), "a = 1", "a = 10")
    repo.sync()
    assert repo.sources()[1] == "a = 10"
    assert repo.document()["cells"][1]["metadata"] == {"tags": ["slow"]}
    repo.change(side, lambda cells: cells[1]["metadata"].update(tags=["fast"]))
    repo.change(other, lambda cells: cells[1]["metadata"].update(tags=["slower"]))
    assert "edited in both" in repo.sync(expect=1).stderr


@pytest.mark.parametrize("seed", range(10))
def test_random_edits_to_lines_that_are_apart_all_merge(seed):
    chance = random.Random(seed)
    base, ours, theirs, expected = [], [], [], []
    for number in range(12):
        line = f"x{number} = " + chance.choice(["1", "'é'", "'\ud800'", "'\u2028'", "'<<<<<<< a'"])
        edit = chance.choice([[], [f"{line} + 1"], [line, f"y{number} = 2"]])
        is_ours = chance.random() < 0.5
        apart = f"print({number})"
        base += [line, apart]
        ours += [*edit, apart] if is_ours else [line, apart]
        theirs += [line, apart] if is_ours else [*edit, apart]
        expected += [*edit, apart]
    versions = ([Content("code", "\n".join(lines))] for lines in (base, ours, theirs))
    result = merge(*versions, EVERY_OPTION)
    assert not result.conflicts
    assert result.settled["ipynb"] == [Content("code", "\n".join(expected))]


def test_an_edit_to_a_deleted_cell_stops(repo):
    repo.change("ipynb", lambda cells: cells.pop(3))
    repo.edit("nb.md", "b = 2", "b = 3")
    assert "nb.md, cell 4: edited in nb.md but deleted in nb.ipynb" in repo.sync(expect=1).stderr
    repo.sync("--prefer", "text")
    assert repo.sources()[3] == "b = 3"


@EITHER_SIDE
def test_a_difference_with_no_base_stops(work, side):
    work.pair().edit("nb.md", "a = 1", "a = 20")
    message = work.sync(expect=1).stderr
    assert "cell 2" in message and "no earlier state" in message and "+a = 20" in message
    work.sync("--prefer", side)
    assert work.sources()[1] == {"ipynb": "a = 1", "text": "a = 20"}[side]


def test_a_moved_cell_takes_the_other_sides_edit_and_keeps_its_id(repo):
    repo.change("text", move(1, 4))
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    assert "cells moved" in repo.sync().stdout
    assert (repo.sources()[-1], repo.document()["cells"][-1]["id"]) == ("a = 10", "c2")


def test_moves_on_both_sides_merge_unless_they_contradict(repo):
    repo.change("ipynb", move(0, 1))
    repo.change("text", move(3, 4))
    repo.sync()
    assert repo.sources() == ["a = 1", "# Title", "Some prose.", "print(a + b)", "b = 2"]
    repo.change("ipynb", move(0, 1))
    repo.change("text", move(1, 2))
    assert "placed differently" in repo.sync(expect=1).stderr


@pytest.mark.parametrize(
    ("theirs", "added"),
    [("import sys", ["plot(a, b)", "import sys"]), ("plot(a, b)", ["plot(a, b)"])],
)
def test_cells_added_in_one_place_are_each_kept_once(repo, theirs, added):
    repo.change("ipynb", add(5, code("plot(a, b)", id="new")))
    repo.change("text", add(5, code(theirs)))
    repo.edit("nb.md", "Title", "Heading")
    repo.sync()
    assert repo.sources()[5:] == added


def test_two_drafts_of_one_new_cell_stop(repo):
    repo.change("ipynb", add(5, code("plot(a, b)", id="new")))
    repo.change("text", add(5, code("plot(a, b, log=1)")))
    assert "cell 6: edited in both" in repo.sync(expect=1).stderr


def test_equal_cells_are_told_apart_by_place(work):
    work.pair(*(code("step()", outputs=[stream(str(n))]) for n in range(3))).commit()
    work.change("text", lambda cells: cells[0].update(source="step(1)"))
    work.change("ipynb", lambda cells: cells[2].update(source="step(3)", outputs=[]))
    work.sync()
    assert work.sources() == ["step(1)", "step()", "step(3)"]
    assert [cell["outputs"] for cell in work.document()["cells"]] == [[], [stream("1")], []]


@EITHER_SIDE
@pytest.mark.parametrize("option", [{"tags": ["skip-execution"]}, {"nbsphinx": "hidden"}])
def test_cell_options_are_edits(repo, side, option):
    repo.change(side, lambda cells: cells[1]["metadata"].update(option))
    assert repo.disagreements()
    repo.sync()
    assert repo.document()["cells"][1]["metadata"] == option
    repo.change(side, lambda cells: cells[1]["metadata"].clear())
    repo.sync()
    assert repo.document()["cells"][1]["metadata"] == {}
    assert next(iter(option)) not in repo.read("nb.md")


def test_tags_that_the_project_filters_out_stay_in_the_ipynb(work):
    work.write("jupytext.toml", 'cell_metadata_filter = "-all"')
    work.pair().change("ipynb", lambda cells: cells[1]["metadata"].update(tags=["slow"]))
    work.sync()
    work.edit("nb.md", "a = 1", "a = 10")
    work.sync()
    assert work.document()["cells"][1]["metadata"] == {"tags": ["slow"]}
    assert "slow" not in work.read("nb.md")


@EITHER_SIDE
@pytest.mark.parametrize("style", ["md:myst", "py:percent"])
def test_a_committed_change_of_kernel_is_carried_over(work, side, style):
    work.pair(style=style).commit()
    expected = work.read(work.twin).replace("python3", "science")
    work.edit(work.file(side), "python3", "science")
    work.commit()
    work.sync()
    assert work.document()["metadata"]["kernelspec"]["name"] == "science"
    assert work.read(work.twin) == expected


def test_header_keys_are_added_and_disputed_one_by_one(repo):
    repo.edit("nb.md", "kernelspec:", "# For the site.\ntocdepth: 1\nkernelspec:")
    repo.edit("nb.ipynb", '"kernelspec"', '"orphan": true, "kernelspec"')
    repo.sync()
    assert repo.document()["metadata"]["tocdepth"] == 1
    assert "# For the site.\n" in repo.read("nb.md") and "orphan: true\n---" in repo.read("nb.md")
    repo.edit("nb.md", "tocdepth: 1", "tocdepth: 2")
    repo.edit("nb.ipynb", '"tocdepth": 1', '"tocdepth": 3')
    assert '"tocdepth" was changed both' in repo.sync(expect=1).stderr
    repo.sync("--prefer", "ipynb")
    assert "tocdepth: 3" in repo.read("nb.md")


def test_three_files_merge(work):
    work.pair(style="md:myst,py:percent").commit()
    work.edit("nb.ipynb", "Title", "Heading")
    work.edit("nb.md", "a = 1", "a = 10")
    work.edit("nb.py", "b = 2", "b = 20")
    work.sync(paths=["nb.py"])
    assert work.sources() == ["# Heading", "a = 10", "Some prose.", "b = 20", "print(a + b)"]
    work.edit("nb.md", "a = 10", "a = 11")
    work.edit("nb.py", "a = 10", "a = 12")
    assert "another twin" in work.sync("--prefer", "text", expect=1).stderr


def test_two_twins_merge_before_their_ipynb_is_made(work):
    work.pair(style="md:myst,py:percent")
    (work / "nb.ipynb").unlink()
    work.commit()
    work.edit("nb.md", "a = 1", "a = 10")
    work.edit("nb.py", "b = 2", "b = 20")
    work.sync()
    assert work.sources() == ["# Title", "a = 10", "Some prose.", "b = 20", "print(a + b)"]
