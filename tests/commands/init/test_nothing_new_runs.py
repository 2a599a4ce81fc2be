"""No notebook runs after `init` that did not run before, even one that `init` could not see."""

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
    init("--write")
    folder.call("check")
    folder.build()
    assert not list(folder.root.rglob("ran"))
    assert "old" in words(folder.body("saved"))
    assert ("42" in words(folder.body("clean"))) == is_clean_run


@pytest.mark.parametrize(
    "files",
    [
        {"docs/conf.py": "extensions = ['nbsphinx']\nshutil.copytree(SOURCE, 'new')"},
        {"docs/conf.py": "extensions = ['myst_nb']\nsubprocess.run(['./fetch'])"},
        {"docs/conf.py": "extensions = ['nbsphinx', 'sphinx_collections']"},
        {
            "docs/conf.py": "extensions = ['nbsphinx', 'maker']",
            "docs/_ext/maker.py": "import nbformat\ndef setup(app):\n    nbformat.write(a, b)",
        },
        {"docs/conf.py": "extensions = ['nbsphinx']\nmylib.docs.make_tutorials()"},
        {"docs/conf.py": "extensions = ['nbsphinx']\nfor name in names:\n    copy(name, '.')"},
        {"docs/conf.py": "extensions = ['nbsphinx']\nfor p in found:\n    q.write_bytes(p.read())"},
        {".gitignore": ".ipynb_checkpoints\n/docs/new/*.ipynb\n"},
        {"docs/new/index.rst": "New\n===\n\n.. nbgallery::\n   :glob:\n\n   *\n"},
        {"docs/Makefile": "html:\n\tcp -r ../tutorials new\n"},
        {"docs/index.rst": "Home\n====\n\n.. toctree::\n\n   a\n   Later <new/later>\n"},
        {"docs/index.md": "# Home\n```{toctree}\n:glob:\nnew/*\n```\n"},
    ],
)
def test_signs_of_notebooks_to_come(folder, init, policies, files):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']")
    for name, content in (files | {"docs/a.ipynb": CLEAN, "docs/b.ipynb": CLEAN}).items():
        folder.write(name, content)
    assert "the build may add notebooks" in init("--write")
    for name in ("new/later", "later"):
        folder.write(f"docs/{name}.ipynb", SAVED)
    assert running(policies) == {"a", "b"}


def test_what_adds_no_notebook_needs_no_policy(folder, init):
    folder.write(
        "docs/conf.py",
        """\
        extensions = ['nbsphinx']
        shutil.copy("../CHANGELOG.rst", ".")
        release = subprocess.check_output(["git", "describe"])
        exec(open("../version.py").read())
        """,
    )
    folder.write("docs/index.rst", INDEX + "   self\n   api/modules\n   Ours <https://a.org>\n")
    example = "\n\n   .. toctree::\n\n      your_page\n\n"
    folder.write("docs/how.rst", f".. code-block:: rest{example}Or write::{example}")
    folder.write("docs/how_else.md", "````md\n```{toctree}\nyour_page\n```\n````\n")
    folder.write("docs/a.ipynb", CLEAN)
    init("--write")
    assert "policy" not in folder.read("nbpress.toml")


def test_exceptions_for_notebooks_to_come_are_kept(folder, init, policies):
    settings = "nb_execution_mode = 'force'\nnb_execution_excludepatterns = ['slow.*']"
    folder.write("docs/conf.py", f"extensions = ['myst_nb']\n{settings}{COPY}")
    never = notebook(code(RUNS), mystnb={"execution_mode": "off"})
    folder.write("tutorials/never.ipynb", never)
    init("--write")
    folder.call("check")
    for name, content in {"slow": CLEAN, "fast": SAVED, "never": never}.items():
        folder.write(f"docs/{name}.ipynb", content)
    assert running(policies) == {"fast"}


@pytest.mark.parametrize(
    ("conf", "run"),
    [
        ("nbsphinx_execute = 'never' if on_rtd else 'always'", set()),
        ("nbsphinx_execute = 'auto' if on_rtd else 'always'", {"clean"}),
        ("if on_rtd:\n    nbsphinx_execute = 'never'", set()),
        ("if on_rtd:\n    nbsphinx_execute = 'always'", {"clean"}),
        ("try:\n    import torch\nexcept ImportError:\n    nbsphinx_execute = 'never'", set()),
        ("nbsphinx_execute = os.environ.get('MODE', 'always')", set()),
        ("nbsphinx_execute = mode()", set()),
        ("from installed import *", set()),
        ("from installed import *\nnbsphinx_execute = 'always'", {"clean", "saved"}),
        ("nbsphinx_execute = 'always'\nexec(open('local.py').read())", set()),
        ("from off import *", set()),
        ("from on import nbsphinx_execute", {"clean", "saved"}),
        ("def setup(app):\n    app.config.nbsphinx_execute = 'never'", set()),
        ("exclude_patterns = ['saved.ipynb']\nif full:\n    exclude_patterns = []", {"clean"}),
        ("extensions = ['myst_nb']\nnb_execution_excludepatterns = slow()", set()),
        ("extensions = ['myst_nb']\nif x:\n    nb_execution_excludepatterns = ['clean.*']", set()),
        ("extensions = []", set()),
    ],
)
def test_of_what_a_setting_may_be_the_least_runs(folder, init, policies, conf, run):
    folder.write("docs/conf.py", f"extensions = ['nbsphinx']\n{conf}\n")
    folder.write("docs/off.py", "nbsphinx_execute = 'never'")
    folder.write("docs/on.py", "nbsphinx_execute = 'always'")
    folder.write("docs/saved.ipynb", SAVED)
    folder.write("docs/clean.ipynb", CLEAN)
    init("--write")
    folder.write("docs/conf.py", "")
    assert running(policies) == run


@pytest.mark.parametrize(
    ("makefile", "run"),
    [
        ("SPHINXOPTS ?= -D nbsphinx_execute=never\n", set()),
        ("html:\n\tsphinx-build \\\n\t  -Dnbsphinx_execute='never' . _build\n", set()),
        ("html:\n\tsphinx-build -D nbsphinx_execute=$(MODE) . _build\n", set()),
        ("linkcheck:\n\tsphinx-build -D nbsphinx_execute=never . _build\n", {"a"}),
    ],
)
def test_a_flag_in_the_makefile(folder, init, policies, makefile, run):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']\nnbsphinx_execute = 'always'")
    folder.write("docs/Makefile", makefile)
    folder.write("docs/a.ipynb", SAVED)
    assert "docs/Makefile, line" in init("--write")
    assert running(policies) == run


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
