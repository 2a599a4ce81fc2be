"""Notebooks and sphinx-gallery scripts that are tested where they lie, and not published."""

import json
import os
import re
import sys

import pytest

from nbpress._notebook.gallery import LINE_KEY, read_script
from nbpress._project.project import Project
from support import code, notebook, results, stream

ENTRY = '[[policy]]\nmatch = "examples/**"\nrehearse = {}\n'
SCRIPT = '''"""
Doubling
========
"""
import lib

# %%
# The result
# ----------

print(2 * lib.VALUE)
'''
GALLERY = """
import pathlib, sys
sys.path.append(str(pathlib.Path(__file__).parents[1] / "examples"))
extensions.append("sphinx_gallery.gen_gallery")
sphinx_gallery_conf = {"gallery_dirs": "gallery", "image_scrapers": (), "reset_modules": ()}
"""


def modes(site):
    return {source.name: source.policy.mode for source in Project.find(site.root).sources}


def code_of(script):
    cells = read_script("plot.py", script)["cells"][1:]
    return [cell["source"] for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize(
    ("script", "blocks"),
    [
        ('"""Title"""\na = 1\n\nb = 2', ["a = 1\n\nb = 2"]),
        ('#!/bin/python\nr"""Title\n"""\na\n# %%\n# Text\nb\n#%% name\nc\n', ["a", "b", "c"]),
        (f'"""T"""\n{"#" * 20}\n# Text\n\n# Comment\na\n', ["# Comment\na"]),
        ('"""T"""\ntext = (\n"""\nno cell\n"""\n)\n', ['text = (\n"""\nno cell\n"""\n)']),
        ('"""T"""\na\n# %%\n# Text\n# nbpress: skip\nb\n# %%', ["a", "# nbpress: skip\nb"]),
        ("no = docstring\n", ["no = docstring"]),
        ("1 +\n", ["1 +"]),
        ('"""Only prose"""\n# %%\n# and more\n', []),
    ],
)
def test_a_script_has_the_code_blocks_of_sphinx_gallery(script, blocks):
    assert code_of(script) == blocks


@pytest.mark.parametrize(
    ("match", "names"),
    [
        ("examples/**", ["examples/a.ipynb", "examples/plot_a.py"]),
        ("examples/*.py", ["examples/lib.py", "examples/plot_a.py"]),
        ("**/a.ipynb", ["examples/a.ipynb"]),
        ("**", []),
        ("docs/**", ["docs/own/plot_c.py"]),
    ],
)
def test_which_files_an_entry_names(site, match, names):
    site.write("nbpress.toml", ENTRY.replace("examples/**", match))
    site.write("docs/page.ipynb", notebook(code("1")))
    site.write("examples/a.ipynb", notebook(code("1")))
    for name in ("examples/plot_a.py", "examples/lib.py", "examples/__init__.py"):
        site.write(name, SCRIPT)
    for name in ("_ext/plot_b.py", "own/plot_c.py", "own/README.txt"):
        site.write(f"docs/{name}", SCRIPT)
    for name in ("plot_a.py", "plot_a.rst", "README.txt"):  # As sphinx-gallery leaves them.
        site.write(f"docs/made/{name}", SCRIPT)
    assert sorted(modes(site).keys() - {"docs/page.ipynb"}) == names


def test_an_earlier_entry_or_exclude_leaves_one_out(site):
    earlier = '[[policy]]\nmatch = "examples/a.*"\nrehearse = false\n'
    site.write("nbpress.toml", f'exclude = ["examples/b.*"]\n{earlier}{ENTRY}')
    for name in "abc":
        site.write(f"examples/{name}.ipynb", notebook(code("1")))
    assert list(modes(site)) == ["examples/a.ipynb", "examples/c.ipynb"]
    assert "no notebook ran" in site.call("run", "examples/a.ipynb", expect=1).stdout


def test_messages_lead_to_the_entry(site):
    site.write("examples/plot_a.py", SCRIPT)
    said = site.call("run", "examples/plot_a.py", expect=2).stderr
    assert 'match = "examples/plot_a.py" and rehearse = {}' in said
    site.write("nbpress.toml", '[[policy]]\nmatch = "examples/*.py"\n')
    assert "add `rehearse = {}`" in site.call("check", expect=2).stderr
    site.write("docs/a.ipynb", notebook(code("1")))
    site.write("nbpress.toml", f'{ENTRY}[[policy]]\nmatch = "docs/a.*"\nafter = "examples/*.py"')
    assert "which is no page, so no build runs that" in site.call("check", expect=2).stderr


def test_a_script_runs_as_under_sphinx_gallery(site):
    site.write("nbpress.toml", ENTRY)
    script = '''\
    """Title"""
    import argparse, os, sys
    import matplotlib.pyplot as plt
    from IPython.core.pylabtools import backend2gui  # As Matplotlib 3.8 does.
    argparse.ArgumentParser().parse_args()
    print(__name__, repr(__doc__), "__file__" in globals(), os.path.relpath(sys.argv[0]))
    plt.figure(figsize=(1, 1))
    plt.show()
    print(plt.get_fignums(), os.path.basename(os.getcwd()))
    # %%
    figure = plt.figure(figsize=(1, 1))
    # sphinx_gallery_defer_figures
    # %%
    print(plt.get_fignums(), """
    >>> 1""".split())
    # %%
    title = plt.title(r"$\\nonsense$")
    '''
    site.write("examples/plot_a.py", script)
    (result,) = results(site)
    _, first, deferred, third, _ = result.outputs
    assert first[0] == stream("__main__ '' False plot_a.py\n[1] examples\n")
    assert [list(output["data"]) for output in first[1:]] == [["image/png", "text/plain"]]
    assert deferred == []
    assert third[0] == stream("[1] ['>>>', '1']\n")
    assert "image/png" in third[1]["data"]
    assert "ValueError was raised" in result.failure.cause  # It is drawn only after its block.


@pytest.mark.parametrize("docstring", ["", '"""\nTitle\n=====\n"""\n\n'])
def test_each_block_knows_its_line(docstring):
    script = f"{docstring}a = 1\n\n# %%\n# Text.\n\n\nb = 2\n{'#' * 30}\n# %%\nc = 3\n# %%\nd = 4"
    cells = read_script("plot.py", script)["cells"][1:]
    starts = [cell["metadata"][LINE_KEY] for cell in cells if cell["cell_type"] == "code"]
    lines = script.split("\n")
    assert [lines[start - 1] for start in starts] == ["a = 1", "b = 2", "c = 3", "d = 4"]


def test_tests_and_diff_cover_them_and_the_site_lacks_them(site):
    site.site(GALLERY)
    site.write(".gitignore", "_build/\n__pycache__/\ndocs/gallery/\ndocs/sg_*\n")
    site.write("examples/README.txt", "Examples\n========\n")
    site.write("examples/lib.py", '"""\nLibrary\n=======\n"""\nVALUE = 1\n')
    site.write("examples/plot_a.py", SCRIPT)
    cell = code("import lib\nprint(lib.VALUE)", outputs=[stream("1\n")])
    site.write("examples/b.ipynb", notebook(cell))
    site.commit()
    site.write("nbpress.toml", ENTRY)  # The old side has these files, but no entry for them.
    assert "running" not in site.build(strict=False).text
    assert "Doubling" in site.body("gallery/plot_a").text
    assert json.loads(site.read("_build/html/nbpress-pages.json"))["pages"] == {}
    assert modes(site) == {"examples/b.ipynb": "saved", "examples/plot_a.py": "none"}
    for command in ("check", "sync", "lint", "status"):
        site.call(command)
    assert "not in a built site" in site.call("diff", "_build/html", expect=None).stdout

    site.edit("examples/lib.py", "VALUE = 1", "VALUE = 21")
    said = site.run(sys.executable, "-m", "pytest", "--nbpress", expect=1).text
    assert "examples/b.ipynb, cell 1: the saved output has diverged" in said
    assert "only an error fails; `nbpress diff main` compares results): examples/plot_a.py" in said
    assert "nbpress tested 2 of 2" in said
    said = site.call("diff", "main", "--json", "--no-confirm", expect=1)
    assert "running examples" not in said.stderr  # pytest has filled the cache.
    changes = {each["page"]: each["new"] for each in json.loads(said.stdout)["changes"]}
    assert changes == {"examples/b.ipynb": "21", "examples/plot_a.py": "42"}
    printed = site.call("diff", "main", "--no-confirm", expect=1).stdout
    assert re.search(r"plot_a.py, cell \d \(from line \d+\): other output in a test run\n", printed)


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
@pytest.mark.parametrize("own", ["", "rehearse = {}"])
def test_a_linked_notebook_is_tested_once_and_beside_the_real_file(site, own):
    site.write("nbpress.toml", f'[[policy]]\nmatch = "docs/**"\nmode = "saved"\n{own}\n{ENTRY}')
    site.write("examples/lib.py", "VALUE = 1\n")
    site.write("examples/a.ipynb", notebook(code("import lib")))
    (site / "docs/a.ipynb").symlink_to("../examples/a.ipynb")
    assert modes(site) == {"docs/a.ipynb": "saved"}
    assert "1 notebook passed" in site.call("run", "examples").stdout
