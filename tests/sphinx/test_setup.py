import copy
import json
import re

import pytest

from support import code, markdown, notebook, stream, words


@pytest.mark.parametrize(
    ("renderer", "listed", "message"),
    [
        ("nbsphinx", ["nbsphinx", "myst_parser", "nbpress"], None),
        ("myst-nb", ["myst_nb", "nbpress", "nbsphinx"], None),
        ("nbsphinx", ["nbpress", "myst_nb"], 'remove "myst_nb"'),
        ("myst-nb", ["myst_parser", "nbpress"], 'remove "myst_parser"'),
    ],
)
def test_extensions_that_are_still_listed(site, renderer, listed, message):
    site.write(
        "docs/conf.py",
        f"extensions = {listed}\nnbsphinx_execute = 'always'\nnb_execution_mode = 'force'",
    )
    site.write("nbpress.toml", f'renderer = "{renderer}"\n[[policy]]\nmatch = "**"\nmode = "saved"')
    site.write("docs/a.ipynb", notebook("# A", code("1 / 0", outputs=[stream("saved")])))
    site.write("docs/page.md", "# Page\n\n[below](#label)\n\n(label)=\n## Part\n")
    outcome = site.build(expect=2 if message else 0)
    if message:
        assert message in outcome.stderr
    else:
        assert "`nbpress init`" in outcome.stdout
        assert "saved" in words(site.body("a"))
        assert site.body("page").select_one("p a")["href"] == "#label"


def test_wrong_settings_are_explained_and_no_program_is_needed(site):
    site.write("docs/a.ipynb", notebook("# A"))
    site.build(PATH="")
    site.write("nbpress.toml", "stale = 'ignore'")
    assert 'use one of "error", "warn"' in site.build(expect=2).stderr


def test_markdown_past_the_limit_stops_the_build(site):
    site.write("docs/a.ipynb", notebook("# A", "> " * 200 + "deep"))
    assert (
        "docs/a.ipynb, cell 2: Markdown is nested deeper"
        in site.build(strict=False, expect=1).stderr
    )


def test_notebooks_that_other_extensions_generate(site):
    conf = """
        import shutil
        def setup(app):
            copy = lambda app: shutil.copy(f"{app.srcdir}/../late.ipynb", app.srcdir) and None
            app.connect("builder-inited", copy)
    """
    site.site(conf, '[[policy]]\nmatch = "docs/late.*"\nmode = "none"')
    site.write("late.ipynb", notebook("# Late"))
    site.write("docs/example.rst", "From reST\n=========\n")
    site.write("docs/example.ipynb", notebook("# Only for download", code("1 / 0")))
    site.build()
    assert (site.body("late").h1.text, site.body("example").h1.text) == ("Late", "From reST")


def test_files_as_people_save_them_give_the_same_page(both):
    clean = notebook("# Title\n\nText é.", code("# nbpress: raises\nprint(1)\n1 / 0"))
    colab = copy.deepcopy(clean) | {"nbformat_minor": 0}
    for cell in colab["cells"]:
        del cell["id"]
        cell.pop("outputs", None)
        cell["metadata"] = {"id": "same", "executionInfo": {"user_tz": 60}}
        cell["source"] = cell["source"].replace("# nbpress: raises", "#NBpress :  Raises")
        cell["source"] = cell["source"].replace("\n", "\r\n").splitlines(keepends=True)
    badge = '<a href="https://colab.research.google.com/x" target="_parent"><img src="b.svg"/></a>'
    colab["cells"].insert(0, markdown(badge, metadata={"id": "view-in-github"}))
    colab["metadata"]["colab"] = {"provenance": []}
    old = {"cell_type": "code", "input": clean["cells"][1]["source"], "language": "python"}
    old_cells = [markdown(clean["cells"][0]["source"]), old | {"metadata": {}, "outputs": []}]
    files = {
        "clean": clean,
        "colab": colab,
        "windows ü": json.dumps(clean, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        "v3": {
            "nbformat": 3,
            "nbformat_minor": 0,
            "metadata": {},
            "worksheets": [{"cells": old_cells}],
        },
    }
    for name, content in files.items():
        both.write(f"docs/{name}.ipynb", content)
    both.build()
    # A cell's id holds its number in the file, which Colab's badge shifts.
    pages = [re.sub(r"nbpress-cell-\d", "", str(both.body(name).section)) for name in files]
    assert "ZeroDivisionError" in pages[0]
    assert pages == pages[:1] * len(files)
