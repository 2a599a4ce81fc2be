"""A build that passed before `init` passes after it, and looks the same."""

import json
import sys
import tomllib

import pytest
import sphinx

from support import INDEX, code, notebook, stream, words

SAVED = code("print(1)", outputs=[stream("1\n")], execution_count=1)
MYST = "---\nfile_format: mystnb\nkernelspec:\n  name: python3\n---\n# T\n\n{}\n"


def settings(folder):
    return tomllib.loads(folder.read("docs/nbpress.toml"))


def test_nbsphinx_beside_sphinx_gallery(folder, init):
    folder.write(
        "docs/conf.py",
        """\
        extensions = ["nbsphinx", "sphinx_gallery.gen_gallery"]
        sphinx_gallery_conf = {
            "examples_dirs": "../examples", "gallery_dirs": "gallery", "image_scrapers": (),
        }
        """,
    )
    folder.write("docs/index.rst", "Home\n====\n\n.. toctree::\n\n   a\n   gallery/index\n")
    folder.write("docs/README.md", "How to build.")
    folder.write("docs/a.ipynb", notebook("# A", SAVED, "[gone](gone.ipynb)"))
    folder.write("docs/Makefile", "SPHINXOPTS = -W --keep-going\n")
    folder.write("examples/README.txt", "Gallery\n=======\n")
    folder.write("examples/plot_a.py", '"""\nPlot\n====\n"""\nprint(1)\n')
    folder.write("examples/data/README.md", "# Where the data come from\n")
    assert "the warnings of 1 broken link" in init("--write", twice=True)
    assert not (folder / "docs/gallery").exists()
    folder.build()
    assert not (folder / "_build/html/README.html").exists()
    assert "copybutton" not in folder.read("_build/html/index.html")


@pytest.mark.skipif(sphinx.version_info < (7, 2), reason="It may read the excluded file of a pair.")
def test_what_myst_nb_let_pass(folder, init):
    folder.write(
        "docs/conf.py", "extensions = ['myst_nb']\nexclude_patterns = ['text.ipynb', 'json.md']\n"
    )
    folder.write("docs/index.rst", INDEX)
    folder.write("docs/fails.ipynb", notebook("# Fails", code("1 / 0")))
    for name in ("text", "json", "rival"):
        folder.write(f"docs/{name}.ipynb", notebook("# T", "From the JSON.", SAVED))
        folder.write(f"docs/{name}.md", MYST.format("From the text."))
    folder.write("docs/rival.md", "# Another page of that name\n")
    assert "a timeout now fails the build" in init("--write", twice=True)
    assert settings(folder)["unpaired"] == ["docs/json.md", "docs/text.ipynb"]
    folder.build()
    assert "ZeroDivisionError" in words(folder.body("fails"))
    assert "From the text." in words(folder.body("text"))
    assert "From the JSON." in words(folder.body("json"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("docs/conf.py", "extensions = ['myst_nb']\nnb_execution_raise_on_error = True"),
        (".readthedocs.yaml", "sphinx:\n  fail_on_warning: true\n"),
        (".github/workflows/docs.yml", "steps:\n- run: sphinx-build -nW docs out\n"),
    ],
)
def test_errors_stay_fatal_where_they_were(folder, init, policies, name, text):
    folder.write("docs/conf.py", "extensions = ['myst_nb']")
    folder.write(name, text)
    folder.write("docs/a.ipynb", notebook(code("1")))
    init("--write")
    assert not policies()["a"].allow_errors


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"docs/a.ipynb": notebook(code("1", ["skip-executon"]))}, "unknown marker tag"),
        ({"docs/a.ipynb": notebook(code("1", ["needs-gpu"]))}, "nbpress record"),
        ({"docs/a.ipynb": "{"}, "the JSON is invalid"),
        ({"docs/search.ipynb": notebook("# S")}, "rename the notebook"),
        ({"docs/a.nblink": {"path": "../a.ipynb"}, "a.ipynb": notebook(code("1"))}, ".nblink"),
        ({"docs/a.ipynb": notebook(code("1"), kernelspec={"name": "py-ml"})}, "/opt/ml/bin/python"),
    ],
)
def test_the_old_build_stays_while_the_new_one_would_fail(folder, init, monkeypatch, files, told):
    kernel = {"argv": ["/opt/ml/bin/python"], "display_name": "ML", "language": "python"}
    folder.write("jupyter/kernels/py-ml/kernel.json", json.dumps(kernel))
    folder.write("docs/conf.py", "extensions = ['nbsphinx']")
    for name, content in files.items():
        folder.write(name, content)
    monkeypatch.setenv("JUPYTER_PATH", str(folder / "jupyter"))
    printed = init("--write")
    assert told in printed.partition("To fix before the switch")[2]
    assert folder.read("docs/conf.py") == "extensions = ['nbsphinx']"
    assert not (folder / "docs/nbpress.toml").exists()


def test_a_kernel_that_is_missing_here_is_named(folder, init):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']")
    folder.write("docs/a.ipynb", notebook(code("1"), kernelspec={"name": "julia-0.1"}))
    assert 'its kernel "julia-0.1" is not installed here' in init("--write")


@pytest.mark.parametrize(
    ("conf", "cell", "look"),
    [
        ("extensions = ['nbsphinx']", "", {"markdown_pages": False}),
        ("extensions = ['nbsphinx', 'myst_parser']", "", {}),
        ("extensions = ['myst_nb']", "![](https://mybinder.org/badge_logo.svg)", {"badges": []}),
        (
            "extensions = ['myst_nb']\nhtml_theme_options = {'launch_buttons': {'colab_url': 1}}",
            "",
            {"badges": []},
        ),
        (
            "extensions = ['nbsphinx']\nnbsphinx_prolog = f'https://mybinder.org/v2/gh/{6 * 7}'",
            "",
            {"badges": [], "markdown_pages": False},
        ),
    ],
)
def test_settings_that_keep_the_look(folder, init, conf, cell, look):
    folder.write("docs/conf.py", conf)
    folder.write("docs/a.ipynb", notebook(f"# A\n{cell}"))
    init("--write")
    keys = ("markdown_pages", "badges", "copy_button")
    assert {k: v for k, v in settings(folder).items() if k in keys} == look | {"copy_button": False}


def test_a_warning_names_the_notebook_when_sphinx_runs_in_the_docs_folder(folder, init):
    folder.write("docs/conf.py", "extensions = ['myst_nb']")
    folder.write("docs/index.rst", INDEX)
    folder.write("docs/a.ipynb", notebook("# A", "[gone](#gone)"))
    init("--write")
    printed = folder.run(sys.executable, "-m", "sphinx", ".", "_build", cwd="docs").stderr
    assert f"{folder / 'docs/a.ipynb'}, cell 2" in printed


def test_notebooks_that_pass_files_on_keep_their_order(folder, init, policies):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']")
    folder.write("docs/index.rst", INDEX)
    folder.write("docs/Makefile", "SPHINXOPTS = -W\n")
    folder.write("docs/n.csv", "0")
    sources = {
        "a": "import time; time.sleep(1)\npath = 'n.csv'\nopen(path, 'w').write('42')",
        "b": "n = open('./n.csv').read()\n%store n",
        "c": "%store -r n\nprint(n * 2)",
        "d": "print('https://example.org/n.csv')",
    }
    for name, source in sources.items():
        folder.write(f"docs/{name}.ipynb", notebook(f"# {name}", code(source)))
    folder.commit()
    assert "changes the tracked file docs/n.csv" in init("--write")
    after = {name: policy.after for name, policy in policies().items()}
    assert after == {"a": (), "b": ("docs/a.ipynb",), "c": ("docs/b.ipynb",), "d": ()}
    folder.build()
    assert "4242" in words(folder.body("c"))


def test_a_notebook_beside_an_rst_file_of_its_name_stays_the_page(folder, init):
    pytest.importorskip("sphinx", "7.2")  # Before, the .rst file won.
    folder.write("docs/conf.py", "extensions = ['nbsphinx']")
    for name, text in (("a", "Old"), ("gallery", ".. _sphx_glr_gallery:")):
        folder.write(f"docs/{name}.ipynb", notebook("# A", SAVED))
        folder.write(f"docs/{name}.rst", text)
    init("--write")
    assert folder.status("docs/a.ipynb")["mode"] == "saved"
    assert "gallery" not in folder.read("docs/conf.py")
    folder.write("docs/index.rst", INDEX)
    assert "do not read conf.py" not in folder.build(strict=False).text
    assert "print(1)" in words(folder.body("a"))
    folder.edit("docs/nbpress.toml", "a.rst", "other.rst")
    assert "docs/a.ipynb: left out, since an .rst file" in folder.call("status").text
    assert "the commands would pass over it" in folder.build(expect=2).stderr
