"""What `init` makes of tests, of notebooks that are copied in, and of a build from a copy."""

import importlib.metadata
import json
import shutil
import sys

import pytest

from support import INDEX, code, notebook, stream, words

NEVER = 'extensions = ["nbsphinx"]\nnbsphinx_execute = "never"\n'
COPYING = """
import pathlib, shutil
source = pathlib.Path(__file__).parents[1] / "nb"
shutil.rmtree("copied", ignore_errors=True)
shutil.copytree(source, "copied", ignore=shutil.ignore_patterns("recordings"))
"""


def saved(source="print(1 / 0)"):
    return notebook("# Title", code(source, outputs=[stream("from the author\n")]))


@pytest.fixture
def old(folder):
    folder.write("docs/conf.py", NEVER)
    folder.write("docs/index.rst", INDEX)
    return folder


@pytest.mark.parametrize("is_later", [False, True])
def test_one_switch_tests_the_saved_outputs_and_the_build_runs_nothing(old, init, is_later):
    old.write("docs/wrong.ipynb", saved("print('from the library')"))
    old.write("docs/blank.ipynb", notebook("# Blank", code("1 / 0")))
    if is_later:
        assert "`nbpress init --test --write`" in init("--write")
    assert '+diverged = "error"' in init("--test")
    init("--test", "--write", twice=True)
    old.build()
    assert "from the author" in words(old.body("wrong"))
    said = old.call("run", expect=1).text
    assert "docs/blank.ipynb, cell 2: ZeroDivisionError" in said
    assert "2 failed" in said


def test_diff_finds_the_settings_beside_conf_py_on_both_sides(old, init):
    old.write("mylib.py", "VALUE = 1")
    old.write("docs/a.ipynb", saved("exec(open('../mylib.py').read())\nprint(VALUE)"))
    old.commit()
    init("--test", "--write")
    old.commit()
    old.write("mylib.py", "VALUE = 2")
    for ref in ("HEAD", "HEAD~1"):  # The second is from before the switch, and has no settings.
        [change] = json.loads(old.call("diff", "--json", ref, expect=1).stdout)["changes"]
        assert (change["old"], change["new"], change["causes"]) == ("1", "2", ["mylib.py"])


def test_the_switch_for_tests_leaves_what_the_author_chose(site, init):
    entries = (
        '[[policy]]\nmatch = "docs/a.*"\nmode = "saved"\nrehearse = false\n'
        '[[policy]]\nmatch = "docs/b.*"\nmode = "saved"\nrehearse = {}\ndiverged = "ignore"\n'
    )
    site.write("nbpress.toml", entries)
    for name in "ab":
        site.write(f"docs/{name}.ipynb", saved())
    init("--test", "--write")
    assert site.read("nbpress.toml") == entries


def test_only_what_a_flat_glob_copies_is_named_and_a_blank_copy_is_not_saved(old, init, policies):
    copying = 'import glob, shutil\nfor f in glob.glob("../examples/*.ipynb"): shutil.copy(f, ".")'
    old.write("docs/conf.py", NEVER + copying)
    old.write("examples/full.ipynb", saved())
    for name in ("blank", "drafts/broken"):
        old.write(f"examples/{name}.ipynb", notebook(code("1 / 0")))
    old.commit()
    init("--write")
    assert {name: policy.mode for name, policy in policies().items()} == {
        "examples/blank": "none",
        "examples/full": "saved",
    }


def test_errors_that_only_the_build_allows_still_fail_the_tests(site):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/**"\nallow_errors = "build"')
    site.write("docs/broken.ipynb", notebook("# Broken", code("1 / 0"), code("print('goes on')")))
    site.write("docs/marked.ipynb", notebook("# Marked", code("1 / 0", ["raises-exception"])))
    site.build()
    assert "ZeroDivisionError" in words(site.body("broken"))
    assert "goes on" in site.body("broken").select(".nboutput")[-1].text

    said = site.call("run", expect=1).text
    assert "docs/broken.ipynb, cell 2: ZeroDivisionError was raised" in said
    assert "1 notebook passed; 1 failed" in said
    assert "running" not in said
    said = site.run(sys.executable, "-m", "pytest", "--nbpress", expect=1).text
    assert "FAILED docs/broken.ipynb::notebook" in said
    assert "1 failed, 1 passed" in said


def test_it_ends_with_the_way_to_tests(old, init, policies):
    old.write("docs/full.ipynb", saved())
    old.write("docs/blank.ipynb", notebook("# Blank", code("1")))
    old.write(
        "docs/requirements.txt", "-e .\nsphinx<2  # For the theme.\ndocutils>0.1\nabsent==1\n"
    )
    said = init("--write")
    assert "To test the 2 notebooks that nothing runs: `nbpress init --test --write`" in said
    assert f"asks for sphinx<2, but {importlib.metadata.version('sphinx')} is installed" in said
    assert "docutils" not in said
    assert {name: p.mode for name, p in policies().items()} == {"full": "saved", "blank": "none"}

    old.write("docs/full.ipynb", notebook("# Title", "[`code`](https://example.org)"))
    old.call("lint")
    old.call("lint", "--stock-nbsphinx", expect=1)


def test_a_notebook_that_a_script_fills_stays_saved(old, init, policies):
    old.write("docs/blank.ipynb", notebook("# Blank", code("1")))
    old.write("ci/docs.sh", "jupyter nbconvert --execute --inplace docs/*.ipynb\n")
    old.commit()
    init("--write")
    assert policies()["blank"].mode == "saved"


@pytest.mark.parametrize("was_built", [False, True])
def test_copied_notebooks_are_known_by_their_originals(old, init, was_built):
    old.write("docs/conf.py", NEVER + COPYING)
    old.write(".gitignore", "docs/copied/\n_build/\n")
    old.write("nb/a.ipynb", saved())
    old.write("tests/fixture.ipynb", saved())
    old.commit()
    if was_built:
        shutil.copytree(old / "nb", old / "docs/copied")
    init("--record-saved", "--write")
    assert (old / "nb/recordings/a/cpu.json").is_file()
    assert "1 notebook checked" in old.call("check").stdout
    assert "1 notebook: no findings" in old.call("lint").stdout
    assert old.status("nb/a.ipynb")["recordings"][0]["state"] == "current"
    if was_built:
        assert old.status("docs/copied/a.ipynb")["page"] == "copied/a"
        old.build()
        assert "unverified" in words(old.body("copied/a"))
        old.edit("docs/nbpress.toml", 'mode = "recorded"', 'mode = "recorded"\nrehearse = {}')
        assert "nb/a.ipynb, cell 2: ZeroDivisionError" in old.call("run", expect=1).stderr


def test_no_recording_goes_into_a_folder_that_git_ignores(old, init, policies):
    old.write(".gitignore", "docs/made/\n")
    old.commit()
    old.write("docs/made/a.ipynb", saved())
    assert "git ignores it, so" in init("--record-saved", "--write")
    assert policies()["made/a"].mode == "saved"


PERCENT = "# ---\n# jupyter:\n#   jupytext:\n#     formats: py:percent\n# ---\n\n# %%\n1 / 0\n"


@pytest.mark.parametrize("name", ["docs", "another_name"])
def test_a_copy_of_the_docs_builds_as_before_from_any_folder(old, init, tmp_path, name):
    old.write("docs/x.pct.py", PERCENT)
    old.write("docs/x.ipynb", saved())
    old.commit()
    init("--write")
    copy = shutil.copytree(old / "docs", tmp_path / "elsewhere" / name)
    old.run(sys.executable, "-m", "sphinx", "-W", copy, old / "_build/html", cwd=tmp_path)
    assert "from the author" in words(old.body("x"))
    assert not (old / "_build/html/x.pct.html").exists()


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"docs/index.rst": INDEX + "   made/*\n", "nb/a.ipynb": saved()}, "found no notebook"),
        ({"docs/x.pct.py": PERCENT}, "Sphinx found no notebook"),
        ({"docs/x.pct.py": "# %%\n1 / 0\n"}, "Sphinx found no notebook"),
        (
            {
                "docs/index.rst": INDEX + "   Later <new/later>\n",
                "docs/a.ipynb": saved(),
                "tutorials/later.ipynb": saved(),
            },
            "Sphinx did not find (new/later)",
        ),
        (
            {
                "docs/index.rst": INDEX + "   tutorials/*\n",
                "docs/a.ipynb": saved(),
                "tutorials/later.ipynb": saved(),
            },
            "Sphinx did not find (tutorials/*)",
        ),
    ],
)
def test_nothing_changes_while_a_script_has_yet_to_make_the_notebooks(old, init, files, told):
    for name, content in files.items():
        old.write(name, content)
    said = init("--write")
    assert told in said
    assert "Nothing was changed" in said
