"""A project that can be run is run again before a difference is believed. With real kernels."""

import json
import shutil

import pytest

from nbpress._commands.diff import report, text
from nbpress._commands.diff.changes import NotCompared
from nbpress._commands.diff.compare_sides import compare_sides
from nbpress._commands.diff.sides import RunnableProject
from nbpress._compare.model import BY_SETTING
from nbpress._project.project import Project
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler
from support import Folder, code, notebook, stream

SETTINGS = """
[[policy]]
match = "docs/fit.ipynb"
after = ["docs/first.ipynb"]

[[policy]]
match = "docs/saved.ipynb"
mode = "saved"
"""
FIT = [
    "# Fitting",
    code("import random, mylib, unchanged"),
    "## The *loss*",
    code("print('loss', mylib.LOSS, 'noise', random.random())"),
    code("print('sample', random.random())"),
    code("print('steps', mylib.STEPS)", ["remove-cell"]),
]


def project(root, library):
    site = Folder(root).site(settings=SETTINGS)
    site.write("docs/mylib.py", library)
    site.write("docs/unchanged.py", "")
    site.write("docs/first.ipynb", notebook("# First", code("import mylib\nmylib.LOSS")))
    site.write("docs/fit.ipynb", notebook(*FIT))
    site.write("docs/saved.ipynb", notebook("# Saved", code("1", outputs=[stream("1\n")])))
    return site


def between(old, new, **options):
    """Return the diff, and a line for each kernel that was started."""
    said = []
    projects = [Project.find(folder.root) for folder in (old, new)]
    progress = Progress(said.append, said.append)
    sides = [RunnableProject(each, Scheduler(each, progress), "a side") for each in projects]
    return compare_sides(*sides, **options), [line for line in said if line.startswith("running")]


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    root = tmp_path_factory.mktemp("sides")
    old = project(root / "old", "LOSS, STEPS = 1.198, 10")
    new = project(root / "new", "from helper import LOSS, STEPS")
    new.write("docs/helper.py", "LOSS, STEPS = 1.392, 11")
    return old, new


@pytest.fixture(scope="module")
def confirmed(sides):
    return between(*sides, only=["docs/fit.ipynb", "saved"])


def test_what_repeats_is_reported_with_its_cause_and_link(confirmed):
    found = json.loads(text.as_json(confirmed[0]))["changes"]
    causes = ["docs/helper.py", "docs/mylib.py"]
    assert [(c["page"], c["cell"], c["link"], c["causes"], c["confirmed"]) for c in found] == [
        ("fit", 4, "fit.html#nbpress-cell-4", causes, True),
        ("fit", 6, None, causes, True),
    ]
    assert "where: Fitting > The loss, fit.html#nbpress-cell-4" in text.as_plain_text(confirmed[0])


def test_what_varies_or_never_ran_is_named_in_every_format(confirmed):
    diff, _ = confirmed
    skipped = json.loads(text.as_json(diff))["not_compared"]
    assert [(each["page"], each["cell"], each["reason"]) for each in skipped] == [
        ("fit", 4, "varies"),
        ("fit", 5, "varies"),
        ("saved", None, "not run"),
    ]
    for shown in (text.as_plain_text(diff), text.as_markdown(diff), report.as_document(diff, "")):
        assert "fit, cell 5 (varies from run to run" in shown
        assert "saved (not run)" in shown


def test_what_the_setting_leaves_out_is_not_said_to_vary_by_itself():
    assert "run to run" not in str(NotCompared("fit", 1, "varies", (BY_SETTING,)))
    both = str(NotCompared("fit", 1, "varies", (BY_SETTING, "the picture")))
    assert both == f"fit, cell 1 (varies from run to run: the picture; {BY_SETTING})"


def test_an_earlier_notebook_runs_once_a_side_and_is_not_reported(confirmed):
    diff, started = confirmed
    assert sum("first.ipynb" in line for line in started) == 2
    assert diff.notebooks == 2


def test_a_second_diff_starts_no_kernel(sides, confirmed):
    diff, started = between(*sides, only=["docs/fit.ipynb", "saved"])
    assert (text.as_json(diff), started) == (text.as_json(confirmed[0]), [])


def test_without_confirming_noise_is_a_change(sides, confirmed):
    diff, _ = between(*sides, only=["docs/fit.*"], confirm=False)
    found = [(change.place.cell, change.is_confirmed) for change in diff.changes]
    assert sorted(found) == [(4, False), (5, False), (6, False)]  # The largest comes first.


def test_nothing_is_said_of_a_notebook_that_never_ran(sides):
    assert between(*sides, only=["saved"])[0].summary == "Nothing was compared."


def test_a_glob_that_matches_nothing_is_refused(sides):
    sides[1].write("site/nbpress-pages.json", {"version": 1, "pages": {}})
    refusal = sides[1].call("diff", "site", "--only", "docs/fitt.ipynb", expect=2).stderr
    assert 'matches no notebook; did you mean "docs/fit.ipynb"?' in refusal


def test_a_failure_on_either_side_is_named_in_every_format(sides, confirmed, tmp_path):
    broken = Folder(shutil.copytree(sides[0].root, tmp_path / "broken"))
    broken.write("docs/mylib.py", "")
    for old, new, side in ((sides[0], broken, "new"), (broken, sides[0], "old")):
        diff, started = between(old, new, only=["first"])
        assert len(started) == 1
        assert diff.summary == "1 notebook failed. Nothing was compared."
        (failure,) = json.loads(text.as_json(diff))["failures"]
        assert (failure["page"], failure["side"]) == ("first", side)
        assert failure["causes"] == ["docs/mylib.py"] * (side == "new")
        formats = text.as_plain_text(diff), text.as_markdown(diff), report.as_document(diff, "")
        assert all("docs/first.ipynb, cell 2: AttributeError" in shown for shown in formats)


def test_a_failure_that_the_old_side_had_too_is_set_apart_and_comes_later(tmp_path):
    old, new = (Folder(tmp_path / name).site() for name in ("old", "new"))
    deep = "def fall(n):\n    return fall(n - 1) if n else {}['key']\nfall(3)"
    for side, second in ((old, "1 / 0"), (new, "int('x')")):
        side.write("docs/a.ipynb", notebook(code(deep)))
        side.write("docs/b.ipynb", notebook(code(second)))
    diff, _ = between(old, new)
    failures = json.loads(text.as_json(diff))["failures"]
    assert [(each["page"], each["side"]) for each in failures] == [("b", "new"), ("a", "both")]
    assert "a: failed alike on both sides" in text.as_plain_text(diff)
    assert "invalid literal" in text.as_markdown(diff)
    assert "def fall" not in text.as_markdown(diff)

    last = report.as_document(diff, {}).partition(">failed alike on both sides<")[2]
    in_view, _, folded = last.partition("<details>")
    assert "KeyError: &#x27;key&#x27;" in in_view
    assert "Traceback" in folded
    assert "Traceback" not in in_view


def test_a_difference_stands_if_the_further_run_fails(folder, built):
    folder.site().write("docs/a.ipynb", notebook(code("import os\nos.mkdir('out')\nprint(2)")))
    built(
        "old", {"a": notebook(code("import os\nos.mkdir('out')\nprint(2)", outputs=[stream("1")]))}
    )
    printed = folder.call("diff", "old", expect=1).stdout
    assert "1 change in 1 of 1 notebook. Not confirmed, since a further run failed: a." in printed
