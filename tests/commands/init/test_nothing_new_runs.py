"""No notebook runs after `init` that did not run before. `init` asks Sphinx which did."""

import json

import pytest

from support import INDEX, code, notebook, stream, words

RUNS = "open('ran', 'w').close(); print('new')"
SAVED = notebook("# Saved", code(RUNS, outputs=[stream("old\n")], execution_count=1))
CLEAN = notebook("# Clean", code("print(6 * 7)"))
COPY = """
import glob, shutil
for path in glob.glob("../tutorials/*.ipynb"):
    shutil.copy(path, ".")
"""


def running(policies):
    return {name for name, policy in policies().items() if policy.mode == "run"}


@pytest.mark.parametrize(("mode", "is_clean_run"), [("never", False), ("auto", True)])
def test_notebooks_that_conf_py_copies_in(folder, init, mode, is_clean_run):
    folder.write("docs/conf.py", f"extensions = ['nbsphinx']\nnbsphinx_execute = {mode!r}{COPY}")
    folder.write("docs/index.rst", INDEX)
    folder.write("tutorials/saved.ipynb", SAVED)
    folder.write("tutorials/clean.ipynb", CLEAN)
    assert "docs/conf.py runs, and no notebook" in init()
    init("--write", twice=True)
    assert not (folder / "docs/saved.ipynb").exists()
    assert "2 notebooks checked" in folder.call("check").stdout
    folder.build()
    assert not list(folder.root.rglob("ran"))
    assert "old" in words(folder.body("saved"))
    assert ("42" in words(folder.body("clean"))) == is_clean_run


def test_a_notebook_that_an_extension_generates(folder, init):
    extension = f"""
        import json, pathlib
        def make(app):
            pathlib.Path(app.srcdir, "made.ipynb").write_text({json.dumps(SAVED)!r})
        def setup(app):
            app.connect("builder-inited", make)
    """
    folder.write("docs/maker.py", extension)
    conf = "import sys\nsys.path.append(__file__[:-7])\nextensions = ['nbsphinx', 'maker']"
    folder.write("docs/conf.py", conf)
    folder.write("docs/index.rst", INDEX)
    folder.write("docs/clean.ipynb", CLEAN)
    assert "2 notebooks: 1 run in the build, 1 with saved outputs" in init("--write")
    folder.call("check")
    folder.build()
    assert "old" in words(folder.body("made"))
    assert not list(folder.root.rglob("ran"))


@pytest.mark.parametrize(
    ("conf", "run"),
    [
        ("nbsphinx_execute = 'never' if len('') else 'always'", {"clean", "saved"}),
        ("try:\n    import no_torch\nexcept ImportError:\n    nbsphinx_execute = 'never'", set()),
        ("import sys\nsys.path.append('.')\nexec(open('off.py').read())", set()),
        ("def setup(app):\n    app.config.nbsphinx_execute = 'never'", set()),
        ("extensions = ['myst_nb']\nnb_execution_excludepatterns = 'clean.*'.split()", set()),
        ("extensions = 'sphinx.ext.mathjax nbsphinx'.split()", {"clean"}),
        ("extensions = []", set()),
    ],
)
def test_a_computed_setting_has_the_value_that_sphinx_finds(folder, init, policies, conf, run):
    folder.write("docs/conf.py", f"extensions = ['nbsphinx']\n{conf}\n")
    folder.write("docs/off.py", "nbsphinx_execute = 'never'")
    folder.write("docs/saved.ipynb", SAVED)
    folder.write("docs/clean.ipynb", CLEAN)
    assert "wrote docs/conf.py" in init("--write")
    assert running(policies) == run


def test_a_notebook_that_conf_py_hides_only_here_keeps_its_page_and_its_mode(
    folder, init, policies
):
    conf = "extensions = ['nbsphinx']\nif not tags.has('full'):\n    exclude_patterns = ['saved.*']"
    folder.write("docs/conf.py", conf)
    folder.write("docs/saved.ipynb", SAVED)
    folder.write("docs/clean.ipynb", CLEAN)
    assert "docs/saved.ipynb: conf.py leaves it out only under a condition" in init("--write")
    assert {name: p.mode for name, p in policies().items()} == {"clean": "run", "saved": "saved"}


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("docs/Makefile", "html:\n\tsphinx-build \\\n\t -Dnbsphinx_execute='never' . b", "line 2"),
        ("docs/Makefile", "SPHINXOPTS = -D nbsphinx_execute=$(MODE)\n", "line 1"),
        (
            "docs/conf.py",
            "import os\nextensions = ['nbsphinx']\n"
            "nbsphinx_execute = 'never' if 'READTHEDOCS' in os.environ else 'always'",
            "line 3",
        ),
    ],
)
def test_a_mode_that_may_differ_elsewhere_must_be_given(folder, init, policies, name, text, place):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']\nnbsphinx_execute = 'always'")
    folder.write(name, text)
    folder.write("docs/a.ipynb", SAVED)
    told = init("--write")
    assert f"{name}, {place}" in told.partition("To fix before the switch")[2]
    assert "Nothing was changed" in told
    init("--write", "-D", "nbsphinx_execute=never")
    assert policies()["a"].mode == "saved"


def test_read_the_docs_builds_without_the_flags_of_other_scripts(folder, init, policies):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']\nnbsphinx_execute = 'always'")
    folder.write(".readthedocs.yaml", "version: 2")
    folder.write("docs/Makefile", "quick:\n\tsphinx-build -D nbsphinx_execute=never . b")
    folder.write("docs/a.ipynb", SAVED)
    assert "docs/Makefile, line 2" in init("--write")
    assert running(policies) == {"a"}


def test_no_kernel_starts_even_if_conf_py_asks_for_one(folder, init, tmp_path):
    mark = tmp_path / "ran"
    folder.write("docs/a.ipynb", notebook(code(f"open({str(mark)!r}, 'w')")))
    conf = """
        import nbclient, nbformat
        nbclient.execute(nbformat.read("a.ipynb", 4))
        extensions = ["nbsphinx"]
    """
    folder.write("docs/conf.py", conf)
    assert "it executes notebooks by itself" in init("--write", expect=2)
    assert not mark.exists()


@pytest.mark.posix
def test_conf_py_changes_only_the_copy(folder, init):
    folder.write("notes/a.txt", "mine")
    folder.write("docs/conf.py", "import os\nopen('link/a.txt', 'w')\nos.system('git tag made')")
    (folder / "docs/link").symlink_to(folder / "notes")
    folder.commit()
    assert "add --write" in init()
    folder.write("docs/conf.py", f"open({str(folder / 'notes/a.txt')!r}, 'w')")
    assert "init may not change" in init(expect=2)


def test_a_secret_in_sphinx_s_error_is_masked(folder, init, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "sk-4f9a81c2d7")
    folder.write("docs/conf.py", "import os\nraise OSError(os.environ['SERVICE_API_KEY'])")
    told = init(expect=2)
    assert "OSError: [SERVICE_API_KEY]" in told
    assert "4f9a81c2d7" not in told


def test_nothing_is_written_if_sphinx_would_not_start_afterwards(folder, init):
    conf = "extensions = ['nbsphinx']\nassert extensions[0].endswith('sphinx'), 'wrong renderer'"
    folder.write("docs/conf.py", conf)
    told = init("--write")
    assert "would not with nbpress" in told
    assert "wrong renderer" in told
    assert "Nothing was changed" in told


def test_a_twin_in_another_folder_does_not_take_that_folder_s_mode(folder, init, policies):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']")
    formats = {"formats": "kept//ipynb,live//py:percent"}
    folder.write("docs/kept/a.ipynb", notebook(*SAVED["cells"], jupytext=formats))
    for name in ("b", "c", "d"):
        folder.write(f"docs/live/{name}.ipynb", CLEAN)
        folder.write(f"docs/{name}.ipynb", SAVED)
        folder.write(f"docs/more/{name}.ipynb", SAVED)
    init("--write")
    assert running(policies) == {"live/b", "live/c", "live/d"}


def test_a_cell_that_loads_its_code_counts_as_code(folder, init, policies):
    folder.write("docs/conf.py", "extensions = ['myst_nb']")
    folder.write("docs/script.py", RUNS)
    loads = code("", outputs=[stream("old\n")], metadata={"load": "script.py"})
    folder.write("docs/a.ipynb", notebook(loads))
    init("--write")
    assert running(policies) == set()
