"""A library with a tutorial that runs and one that is recorded, through real builds."""

import base64
import json
import shutil

import pytest

from support import Folder, code, notebook, stream, words
from support.hardware import GPU_SETTINGS, mock_gpus

LIBRARY = "def loss():\n    return 1.198\n"
REFACTORED = "def _half():\n    return 0.599\n\n\ndef loss():\n    return 2 * _half()\n"
# The last timing has no label, so only a second run shows that it is one.
NOISY = """import random, time
print(object(), f'took {time.process_time():.6f} s')
print(f'jit {random.uniform(1, 9):.9f} ms')"""
SETTINGS = 'compare_with = "published"\ndiverged = "error"\n' + GPU_SETTINGS


@pytest.fixture(scope="module")
def _published(tmp_path_factory):
    site = Folder(tmp_path_factory.mktemp("library")).site(settings=SETTINGS)
    site.write("docs/mylib.py", LIBRARY)
    site.write("docs/changes.rst", "Changes\n=======\n\n.. nbpress-changes::\n")
    random = code("# nbpress: varies\nimport random\nrandom.random()")
    cells = ["# Run", code(""), code("import mylib\nprint(mylib.loss())"), code(NOISY), random]
    site.write("docs/run.ipynb", notebook(*cells))
    on_a_card = code("# nbpress: needs gpu\nimport mylib\nprint('on a card', mylib.loss())")
    like_a_timing = code("print(f'swing {mylib.loss() * 2.0123:.5f} s')")
    site.write("docs/recorded.ipynb", notebook("# Recorded", on_a_card, code(NOISY), like_a_timing))
    site.call("record", "docs/recorded.ipynb", **mock_gpus(site))
    site.commit()
    site.build()
    shutil.copytree(site / "_build/html", site / "published")
    return site


@pytest.fixture
def library(_published, tmp_path):
    return Folder(shutil.copytree(_published.root, tmp_path / "project"))


@pytest.mark.slow
def test_a_site_that_is_not_there_costs_a_line(_published):
    assert "could not be compared. published: there is no such folder" in words(
        _published.body("changes")
    )


def test_a_site_names_only_the_files_that_git_tracks(library):
    def named(site):
        index = json.loads(library.read(f"{site}/nbpress-pages.json"))
        return list(index["entries"]["run"]["run"]["files"])

    assert named("published") == ["docs/mylib.py"]
    library.git("rm", "--cached", "docs/mylib.py")
    library.build()
    assert named("_build/html") == []


def test_a_refactoring_changes_nothing(library):
    library.write("docs/mylib.py", REFACTORED)
    library.git("commit", "-am", "Refactor")
    outcome = library.call("diff", "published")
    assert outcome.stdout == (
        "No output differs in 2 notebooks. Not compared: run, cell 5 (marked varies).\n"
    )
    assert "running" in outcome.stderr
    library.build()
    assert not library.body("recorded").select(".warning")
    assert "No output differs in 2 notebooks." in words(library.body("changes"))


def test_a_failing_notebook_hides_no_change_in_another(library):
    library.edit("docs/mylib.py", "1.198", "1.392")
    library.edit("docs/run.ipynb", "mylib.loss()", "mylib.gone()")
    outcome = library.call("diff", "published", "--json", expect=1)
    found = json.loads(outcome.stdout)
    assert {change["page"] for change in found["changes"]} == {"recorded"}
    assert found["not_compared"] == [{"page": "run", "cell": None, "reason": "failed"}]
    assert "docs/run.ipynb, cell 3: AttributeError" in outcome.stderr


def test_a_changed_result_shows_in_the_command_and_in_the_site(library):
    library.edit("docs/mylib.py", "1.198", "1.392")
    library.git("commit", "-am", "Change the loss")
    found = json.loads(library.call("diff", "published", "--json", expect=1).stdout)["changes"]
    fields = ("page", "cell", "kind", "rehearsal", "old", "new")
    assert [tuple(change[field] for field in fields) for change in found] == [
        ("recorded", 2, "output", True, "on a card 1.198", "on a card 1.392"),
        ("run", 3, "output", False, "1.198", "1.392"),
        ("recorded", 4, "output", True, "swing 2.41074 s", "swing 2.80112 s"),
    ]

    library.edit("nbpress.toml", '"error"', '"notice"')
    library.build()
    notice, _ = library.body("recorded").select(".warning")
    assert "on a card 1.392" in words(notice)
    view = library.body("changes")
    assert "3 changes in 2 of 2 notebooks." in words(view)
    assert [words(mark) for mark in view.select(".nbpress-new mark")] == [
        "1.392",
        "1.392",
        "2.80112 s",
    ]
    assert [link["href"] for link in view.select(".nbpress-change a")] == [
        "recorded.html#nbpress-cell-2",
        "run.html#nbpress-cell-3",
        "recorded.html#nbpress-cell-4",
    ]
    assert "mylib.loss()" in words(library.body("run").find(id="nbpress-cell-3"))
    assert [words(line) for line in view.select(".nbpress-causes")] == 3 * [
        "What changed: docs/mylib.py"
    ]

    library.build(builder="text")
    assert "run, cell 3: same code, other output" in library.read("_build/text/changes.txt")

    library.edit("nbpress.toml", 'compare_with = "published"', "")
    library.build()
    assert "compare_with is not set" in words(library.body("changes"))


def test_an_accepted_change_is_shown_and_fails_nothing(library):
    library.edit("docs/mylib.py", "1.198", "1.392")
    library.call("record", "docs/recorded.ipynb", "--accept")
    arguments = ("diff", "published", "--only", "docs/recorded.ipynb")
    found = json.loads(library.call(*arguments, "--json").stdout)
    assert found["changes"] == []
    assert [(each["cell"], each["new"], each["causes"]) for each in found["accepted"]] == [
        (2, "on a card 1.392", ["docs/mylib.py"]),
        (4, "swing 2.80112 s", ["docs/mylib.py"]),
    ]

    # An older site does not tell its baseline.
    download = json.loads(library.read("published/recorded.ipynb"))
    for cell in download["cells"]:
        cell["metadata"].get("nbpress", {}).pop("baseline", None)
    library.write("published/recorded.ipynb", download)
    assert "recorded: recording kept; accepted by the author" in library.call(*arguments).stdout


def test_a_recording_that_cannot_be_rehearsed_is_named_when_its_library_changes(site, built):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/a.*"\nmode = "recorded"')
    site.write("docs/mylib.py", LIBRARY)
    cell = code("import mylib\nprint(mylib.loss())", outputs=[stream("1.198\n")])
    site.write("docs/a.ipynb", notebook(cell))
    site.call("record", "docs/a.ipynb")
    old = built("old", {"a": notebook(cell)})
    assert "Not compared" not in site.call("diff", old).stdout
    site.edit("docs/mylib.py", "1.198", "1.392")
    assert "a, cell 1 (recorded with code that has changed)" in site.call("diff", old).stdout


@pytest.mark.slow
def test_a_divergence_is_told_in_plain_words_on_its_page_and_the_status_page(site):
    site.site(settings='renderer = "myst-nb"\n' + GPU_SETTINGS)
    site.write("docs/status.rst", "Status\n======\n\n.. nbpress-status::\n")
    site.write("docs/mylib.py", "RADIUS = 5")
    drawing = """# nbpress: needs gpu
from IPython.display import SVG
SVG(f'<svg xmlns="http://www.w3.org/2000/svg"><circle r="{mylib.RADIUS}"/></svg>')"""
    site.write("docs/a.ipynb", notebook("# A", code("import mylib"), code(drawing)))
    site.call("record", "docs/a.ipynb", **mock_gpus(site))
    site.write("docs/mylib.py", "RADIUS = 50")
    site.build()

    page = site.body("a")
    (notice,) = page.select(".warning")
    assert "the same code now draws another picture" in words(notice)
    assert "docs/mylib.py" in words(notice)
    assert b'r="50"' in base64.b64decode(notice.img["src"].partition(",")[2])
    assert "may be out of date" in words(page.select_one(".nbpress-provenance"))
    assert "diverged" not in words(page)
    assert "Nothing that it depends on" not in words(page)

    row = site.body("status").select_one("tbody tr")
    assert "docs/mylib.py" in words(row)
    assert "nbpress record docs/a.ipynb --accept" in map(words, row.select("code"))
    address, anchor = row.find("a", string="Cell 3")["href"].split("#")
    assert address == "a.html"
    warning = page.find(id=anchor)
    assert "may be out of date" in words(warning)
    assert "mylib.RADIUS" in words(warning.find_next_sibling())
