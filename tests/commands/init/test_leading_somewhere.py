"""What `init` makes of tests, of notebooks that are copied in, and of a build from a copy."""

import importlib.metadata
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


@pytest.mark.parametrize(
    ("script", "command", "tested", "expected"),
    [
        (
            ".github/workflows/ci.yml",
            "run: pytest --nbmake docs/a",
            "a",
            ({"CI": "true"}, "ignore", 300),
        ),
        (
            "ci/run.sh",
            "N=2 API_KEY=x pytest --nbval-lax docs/*/n.ipynb",
            "ab",
            ({"N": "2"}, "ignore", 2000),
        ),
        ("tox.ini", "pytest --nbmake --nbmake-timeout=9 --ignore=docs/a", "b", ({}, "ignore", 9)),
        (
            "dev/release.py",
            'pytest.main(["--glob=\'docs/*.py\'", "--nbval"])',
            "ab",
            ({}, "error", 2000),
        ),
        ("pytest.ini", "[pytest]\naddopts = --nbval\ntestpaths = docs/b", "b", ({}, "error", 2000)),
        (
            "tox.ini",
            "[pytest]\ntestpaths = tests\n[a]\npytest --nbmake $DIR",
            "ab",
            ({}, "ignore", 300),
        ),
        ("Makefile", "test:\n\tpytest --nbmake elsewhere/", "", None),
        (
            "pytest.ini",
            "[pytest]\naddopts = --nbval --nbval-sanitize-with docs/conf.py\ntestpaths = docs/b",
            "b",
            ({}, "error", 2000),
        ),
        ("tox.ini", "pytest --nbmake {posargs:docs/a}", "a", ({}, "ignore", 300)),
        ("ci.sh", "cd docs && pytest --nbmake --ignore=a", "b", ({}, "ignore", 300)),
        (
            "ci.yml",
            "- run: ls\n  working-directory: docs/a\n"
            "- run: pytest --nbmake\n  working-directory: docs/b",
            "b",
            ({}, "ignore", 300),
        ),
    ],
)
def test_the_old_tester_becomes_a_rehearsal(old, init, policies, script, command, tested, expected):
    for name in ("docs/a", "docs/b", "elsewhere"):
        old.write(f"{name}/n.ipynb", saved("import os\nos.environ.get('CI')"))
    old.write(script, f"{command}\n")
    old.commit()
    said = init("--write")
    for name, policy in policies().items():
        assert policy.mode == "saved"
        assert policy.is_idle == (name[0] not in tested)
        if not policy.is_idle:
            assert (policy.rehearse, policy.diverged, policy.timeout) == expected
            assert policy.rehearse_in == "tests"
    assert ("can now test" if tested else "tests no notebook of the site") in said


@pytest.mark.parametrize(("paths", "is_named"), [("docs ex", True), ("", True), ("docs", False)])
def test_tested_notebooks_outside_the_site_are_named(old, init, paths, is_named):
    for name in ("docs/a", "ex/b"):
        old.write(f"{name}.ipynb", saved())
    old.write("ci.sh", f"pytest --nbmake {paths}\n")
    old.commit()
    assert ("outside the site (ex/b.ipynb); keep it" in init("--write")) == is_named


def test_only_what_a_flat_glob_copies_is_named_and_a_blank_copy_is_not_saved(old, init, policies):
    copying = 'for f in glob.glob("../examples/*.ipynb"):\n    shutil.copy(f, "nb")\n'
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


@pytest.mark.parametrize(
    ("extensions", "mode"), [('"sphinx.ext.mathjax nbsphinx".split()', "run"), ("ours()", "none")]
)
def test_computed_extensions_are_read_or_said_to_be_unknown(old, init, policies, extensions, mode):
    old.write("docs/conf.py", f"extensions = {extensions}\n")
    old.write("docs/a.ipynb", notebook(code("1")))
    assert ("its extensions are computed" in init("--write")) == (mode == "none")
    assert policies()["a"].mode == mode
    if mode == "run":
        old.build()


def test_the_few_notebooks_that_a_tester_left_out_are_the_ones_named(old, init, policies):
    for name in "abc":
        old.write(f"docs/{name}.ipynb", saved())
    old.write("ci.sh", "pytest --nbmake docs --ignore=docs/c.ipynb\n")
    old.commit()
    init("--write")
    old.write("docs/later.ipynb", saved())
    assert [name for name, policy in policies().items() if policy.is_idle] == ["c"]


def test_errors_that_only_the_build_allowed_still_fail_the_tests(old, init, policies):
    old.write("docs/conf.py", 'extensions = ["nbsphinx"]\nnbsphinx_allow_errors = True\n')
    old.write("docs/broken.ipynb", notebook("# Broken", code("1 / 0"), code("print('goes on')")))
    old.write("docs/marked.ipynb", notebook("# Marked", code("1 / 0", ["raises-exception"])))
    allowed = notebook("# Allowed", code("1 / 0"), execution={"allow_errors": True})
    old.write("docs/allowed.ipynb", allowed)
    old.write("docs/untested.ipynb", notebook("# Untested", code("1 / 0")))
    old.write("ci.sh", "pytest --nbmake docs --ignore=docs/untested.ipynb\n")
    old.commit()
    init("--write")
    assert {name: policy.allow_errors for name, policy in policies().items()} == {
        "allowed": True,
        "broken": "build",
        "marked": "build",
        "untested": True,
    }
    old.build()
    assert "ZeroDivisionError" in words(old.body("broken"))
    assert "goes on" in old.body("broken").select(".nboutput")[-1].text

    said = old.call("run", expect=1).text
    assert "docs/broken.ipynb, cell 2: ZeroDivisionError was raised" in said
    assert "3 notebooks passed; 1 failed" in said
    assert "running" not in said
    said = old.run(sys.executable, "-m", "pytest", "--nbpress", expect=1).text
    assert "FAILED docs/broken.ipynb::notebook" in said
    assert "1 failed, 3 passed" in said


def test_it_ends_with_the_build_command_and_the_way_to_tests(old, init, policies):
    old.write("docs/Makefile", "%: Makefile\n\tsphinx-build -M $@ . _build\n")
    old.write("docs/full.ipynb", saved())
    old.write("docs/blank.ipynb", notebook("# Blank", code("1")))
    old.write(
        "docs/requirements.txt", "-e .\nsphinx<2  # For the theme.\ndocutils>0.1\nabsent==1\n"
    )
    said = init("--write")
    assert "and run `make -C docs html`" in said
    assert "To test the 2 notebooks that nothing runs, add `rehearse = {}`" in said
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
        old.edit("nbpress.toml", 'mode = "recorded"', 'mode = "recorded"\nrehearse = {}')
        assert "nb/a.ipynb, cell 2: ZeroDivisionError" in old.call("run", expect=1).stderr


def test_no_recording_goes_into_a_folder_that_git_ignores(old, init, policies):
    old.write(".gitignore", "docs/made/\n")
    old.commit()
    old.write("docs/made/a.ipynb", saved())
    assert "git ignores it, so" in init("--record-saved", "--write")
    assert policies()["made/a"].mode == "saved"


@pytest.mark.parametrize("has_script", [True, False])
def test_a_copy_of_the_docs_builds_as_before(old, init, tmp_path, has_script):
    header = "# ---\n# jupyter:\n#   jupytext:\n#     formats: py:percent\n# ---\n\n"
    old.write("docs/x.pct.py", header + "# %%\n1 / 0\n")
    old.write("docs/x.ipynb", saved())
    if has_script:
        old.write("tools/docs.sh", 'cp -r docs "$TMP"\ncd "$TMP" && sphinx-build docs html\n')
    old.commit()
    assert ("build them with tools/docs.sh" in init("--write")) == has_script
    shutil.copytree(old / "docs", tmp_path / "copy")
    build = sys.executable, "-m", "sphinx", "-W", tmp_path / "copy", old / "_build/html"
    old.run(*build, cwd=tmp_path if has_script else ".")
    assert "from the author" in words(old.body("x"))
    assert not (old / "_build/html/x.pct.html").exists()
