"""What an author removes from a page is in no file of the site.

Whatever must not be published says "zzgone" and a word. Code builds that text from two halves.
"""

import base64
import json
import shutil
import sys

import pytest

from support import Folder, code, markdown, notebook, stream, words
from support.hardware import GPU_SETTINGS, mock_gpus
from support.searching import found_in

GONE = r"zzgone[a-z]*"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
LIBRARY = f"""
import base64, sys
from IPython.display import display

STEPS = 10

def gone(word):
    return "zz" + "gone" + word

def both(out, err):
    print(out)
    print(err, file=sys.stderr)

def draw(mark):
    display({{"image/png": base64.b64encode({PIXEL!r} + mark.encode()).decode()}}, raw=True)
"""
PUBLISH = "publish_cache = true\n"
SETTINGS = f"""
{PUBLISH}
[[policy]]
match = "docs/saved.ipynb"
mode = "saved"
[[policy]]
match = "docs/quiet.ipynb"
stderr = "hide"
"""
CONF = 'html_theme = "sphinx_book_theme"\n'
TEXT = """\
---
jupytext:
  text_representation:
    format_name: myst
kernelspec:
  name: python3
  display_name: Python 3
---

# Text

+++ {"tags": ["remove-cell"]}

A note,

zzgonemyst

```{raw-cell}
:tags: [remove-cell]

zzgonemystraw
```

The end.
"""
PERCENT = """\
# ---
# jupyter:
#   jupytext:
#     formats: py:percent
# ---

# %% [markdown]
# # Percent

# %% [markdown] tags=["remove-cell"]
# zzgonepercent

# %% [markdown]
# The end.
"""
FILES = """\
Files
=====

:download:`saved.ipynb` and :download:`text.md`

.. nblinkgallery::

   run

.. nbpress-changes::
"""
IMPORT = "from mylib import *"


def write_project(site):
    site.site(CONF, SETTINGS)
    site.write("docs/mylib.py", LIBRARY)
    thumbnail = {"tags": ["remove-cell"], "nbsphinx-thumbnail": {"output-index": 1}}
    widgets = "import ipywidgets as w\nlabel = w.Label('shown widget')\n"
    run = notebook(
        "# Run",
        code(f"{IMPORT}\nprint(gone('cell'), STEPS)", ["remove-cell"]),
        code("draw(gone('picture'))\ngone('output')", ["remove_output"]),
        code("both(gone('stdout'), 'shown ' + 'stderr')", ["remove-stdout"]),
        code("both(f'shown {STEPS}', gone('stderr'))", ["remove-stderr"]),
        code("gone('hidden')", metadata={"nbsphinx": "hidden"}),
        code("raise KeyError(gone('error'))", ["remove-output", "raises-exception"]),
        code("print(gone('log'))\ndraw('thumb')\ndraw(gone('draft'))", metadata=thumbnail),
        code(widgets + "w.HBox([label, w.Label(gone('widget'))])", ["remove-output"]),
        code("label"),
        markdown("zzgoneprose", metadata={"tags": ["remove-cell"]}),
        {"cell_type": "raw", "metadata": {"nbsphinx": "hidden"}, "source": "zzgoneraw"},
    )
    site.write("docs/run.ipynb", run)
    site.write("docs/quiet.ipynb", notebook("# Quiet", code(f"{IMPORT}\nboth(1, gone('hide'))")))
    saved = code("1", ["remove-output"], [stream("zzgonesaved")])
    site.write("docs/saved.ipynb", notebook("# Saved", saved))
    site.write("docs/text.md", TEXT)
    site.write("docs/percent.py", PERCENT)
    site.write("docs/files.rst", FILES)


def build(site, **env):
    """Without `-d`, Sphinx keeps its doctrees inside the site."""
    return site.run(sys.executable, "-m", "sphinx", "-W", "docs", "_build/html", **env)


MYST_NB_IS_SLOW = pytest.mark.parametrize(
    "renderer", ["nbsphinx", pytest.param("myst-nb", marks=pytest.mark.slow)], indirect=True
)


@pytest.fixture(scope="module")
def built(tmp_path_factory, renderer):
    site = Folder(tmp_path_factory.mktemp("removed") / "project")
    site.env["NBPRESS_RENDERER"] = renderer
    write_project(site)
    if renderer == "myst-nb":
        glue = "from myst_nb import glue\nglue('answer', 6 * 7, display=False)\nprint(gone('glue'))"
        own_way = {"mystnb": {"remove_code_outputs": True}}
        cells = [
            code(f"{IMPORT}\n{glue}", ["remove-cell"]),
            code("gone('option')", metadata=own_way),
            code("both(1, gone('notebook'))"),
        ]
        prose = "# Glue\n\nIt is {glue}`answer`."
        site.write("docs/glue.ipynb", notebook(prose, *cells, mystnb={"output_stderr": "remove"}))
    build(site)
    return site


@pytest.fixture
def clone(built, tmp_path):
    """The same project with no cache of its own, which starts from the published one."""
    ignored = shutil.ignore_patterns("_build", ".nbpress-cache")
    fresh = Folder(shutil.copytree(built.root, tmp_path / "clone", ignore=ignored))
    fresh.env = built.env
    archive = built / "_build/html/nbpress-cache.zip"
    fresh.write("nbpress.toml", f'cache_from = "{archive.as_uri()}"\n{SETTINGS}')
    return fresh


def check_site(site):
    assert found_in(site / "_build", GONE) == {}
    page = site.read("_build/html/run.html")
    for shown in ("shown stderr", "shown 10", "shown widget"):
        assert shown in page
    assert "removed from the page" not in page
    thumbnail = site.body("files").select_one(".nbsphinx-gallery img")["src"]
    assert (site / "_build/html" / thumbnail).read_bytes() == PIXEL + b"thumb"
    if site.env["NBPRESS_RENDERER"] == "myst-nb":
        assert "It is 42." in words(site.body("glue"))


def test_no_file_of_the_site_holds_what_was_removed(built):
    assert len(found_in(built / ".nbpress-cache", GONE)) >= 11
    check_site(built)


def test_removed_code_stays_in_the_download_and_other_text_in_the_sources(built):
    assert IMPORT in built.read("_build/html/run.ipynb")
    for name in ("text.md", "percent.py"):
        copy = built.read(f"_build/html/_sources/{name}")
        assert copy.startswith(("---\njupytext", "# ---\n"))
        assert copy.endswith("The end.\n")


def test_a_seeded_clone_starts_no_kernel_and_builds_the_same(built, clone):
    assert "running docs" not in build(clone).stdout
    check_site(clone)
    assert clone.read("_build/html/run.ipynb") == built.read("_build/html/run.ipynb")
    assert "running docs" not in clone.call("run").stdout


@MYST_NB_IS_SLOW
def test_a_seeded_clone_runs_a_cell_that_no_longer_removes_its_output(clone):
    clone.edit("docs/run.ipynb", '"remove_output"', '"other"')
    assert "running docs/run.ipynb: the published entry lacks" in build(clone).stdout
    assert "zzgoneoutput" in words(clone.body("run"))


@MYST_NB_IS_SLOW
def test_diff_compares_removed_outputs_between_commits_and_not_with_a_site(built, clone):
    clone.commit()
    assert "varies" not in clone.call("diff", built / "_build/html", "--only", "run").stdout
    clone.edit("docs/mylib.py", "STEPS = 10", "STEPS = 11")
    report = clone.call("diff", built / "_build/html", "--only", "run", "--json", expect=1).stdout
    assert [change["cell"] for change in json.loads(report)["changes"]] == [5]
    report = clone.call("diff", "HEAD", "--only", "run", "--json", expect=1).stdout
    assert [change["cell"] for change in json.loads(report)["changes"]] == [2, 5]


def test_a_site_that_still_holds_removed_outputs_is_no_change_and_is_not_quoted(site):
    kept = code("print(1)", ["remove-output"], [stream("zzgoneold")])
    deleted = code("print(2)", ["remove-cell"], [stream("zzgonedeleted")])
    newly = code("print(3)", outputs=[stream("zzgonenewly")])
    site.write("old/a.ipynb", notebook("# A", kept, deleted, newly))
    site.write("old/nbpress-pages.json", {"version": 1, "pages": {"a": "0"}})
    site.write("docs/a.ipynb", notebook("# A", kept, code("print(3)", ["remove-output"])))
    site.write("docs/changes.rst", "Changes\n=======\n\n.. nbpress-changes::\n")
    site.write("nbpress.toml", 'compare_with = "old"')
    site.build()
    assert "No output differs" in words(site.body("changes"))
    assert found_in(site / "_build", GONE) == {}
    site.call("diff", "old", "_build/html")


def test_a_baseline_and_a_divergence_are_published_without_removed_outputs(site):
    site.write("nbpress.toml", PUBLISH + GPU_SETTINGS)
    site.write("docs/mylib.py", LIBRARY)
    cells = [
        code(f"{IMPORT}\nprint(gone('whole'), STEPS)", ["needs-gpu", "remove-output"]),
        code("print(gone('stdout'), STEPS)\n{'steps': STEPS}", ["remove-stdout"]),
    ]
    site.write("docs/a.ipynb", notebook("# A", *cells))
    site.call("record", "--stale", **mock_gpus(site))
    site.edit("docs/mylib.py", "STEPS = 10", "STEPS = 11")
    site.build()
    assert found_in(site / "_build", GONE) == {}
    assert "{'steps': 11}" in words(site.body("a"))
    assert "a step whose output is not shown now gives another result" in words(site.body("a"))


@MYST_NB_IS_SLOW
def test_a_rebuild_deletes_a_picture_that_has_been_removed(site, renderer):
    site.write("docs/mylib.py", LIBRARY)
    site.write("docs/a.ipynb", notebook("# A", code(f"{IMPORT}\ndraw(gone('plot'))", ["mark"])))
    build(site, NBPRESS_RENDERER=renderer)
    assert any("_images" in name for name in found_in(site / "_build", GONE)["zzgoneplot"])
    site.edit("docs/a.ipynb", '"mark"', '"remove-output"')
    build(site, NBPRESS_RENDERER=renderer)
    assert found_in(site / "_build", GONE) == {}


def test_myst_nb_removes_by_its_setting_in_conf_py(folder):
    site = folder.site('nb_output_stderr = "remove"', f'renderer = "myst-nb"\n{PUBLISH}')
    site.write("docs/mylib.py", LIBRARY)
    site.write("docs/a.ipynb", notebook("# A", code(f"{IMPORT}\nboth(6 * 7, gone('conf'))")))
    site.build()
    assert "42" in words(site.body("a"))
    assert found_in(site / "_build", GONE) == {}
