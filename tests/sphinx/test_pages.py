"""One site with every mode, built by each renderer as Read the Docs builds a branch."""

import json
import re
import zipfile

import nbformat
import pytest

from support import Folder, code, markdown, notebook, stream, words
from support.hardware import GPU_SETTINGS, mock_gpus

MARKUP = "<script>alert(1)</script> *not bold* `x` |y| :ref:`z` $1$"
SETTINGS = f"""
pin = ["my-lib"]
[sphinx.custom_formats]
".nb.py" = ["jupytext.reads", {{fmt = "py:percent"}}]
[mount]
tutorials = "examples/notebooks"
{GPU_SETTINGS}
[[policy]]
match = "docs/saved*"
mode = "saved"
[[policy]]
match = "docs/tested.*"
mode = "saved"
rehearse = {{}}
rehearse_in = "tests"
[[policy]]
match = "docs/none.*"
mode = "none"
reason = "{MARKUP}"
[[policy]]
match = "docs/slow.*"
mode = "recorded"
reason = "Takes an hour."
stderr = "hide"
"""
CONF = """
import jupytext
html_theme = "sphinx_book_theme"
html_theme_options = {
    "repository_url": "https://github.com/owner/name",
    "path_to_docs": "docs",
    "use_edit_page_button": True,
}
nbsphinx_prolog = "Prolog of {{ env.docname }}."
nbsphinx_custom_formats = {".nb.py": lambda text: jupytext.reads(text, "py:percent")}
"""
HOSTED = {
    "READTHEDOCS_GIT_CLONE_URL": "git@github.com:owner/name.git",
    "READTHEDOCS_VERSION_TYPE": "branch",
    "READTHEDOCS_GIT_IDENTIFIER": "topic/x",
}
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
MIXED = "tutorials/mixed é"


def shown(text, *tags):
    return code(f"source_{text}", tags, [stream(f"output_{text}")])


@pytest.fixture(scope="module")
def built(tmp_path_factory, renderer):
    site = Folder(tmp_path_factory.mktemp("pages")).site(CONF, SETTINGS)
    site.env["NBPRESS_RENDERER"] = renderer
    personal = {"executionInfo": {"user": {"displayName": "PERSONAL"}}}
    mixed = notebook(
        "# Mixed with [`code`](https://example.org)",
        code("# nbpress: skip\n%pip install my_lib[x] other", outputs=[stream("OLD")]),
        code("import os\nprint('live', 1 + 1)", outputs=[stream("OLD")], metadata=personal),
        code(
            "# nbpress: needs gpu only\nprint('made in', os.environ.get('WHERE', 'the recording'))"
        ),
        code(f"display({{'image/png': '{PIXEL}', 'x/unknown': '?'}}, raw=True)"),
        code("# nbpress: raises\n1 / 0"),
        colab={"authorship_tag": "PERSONAL"},
    )
    site.write("examples/notebooks/mixed é.ipynb", mixed)
    rest = {"cell_type": "raw", "metadata": {"raw_mimetype": "text/restructuredtext"}}
    saved = notebook(
        "# Saved",
        code("# nbpress: skip\nundefined", outputs=[stream("as saved")]),
        *(shown(tag, tag) for tag in ("remove-cell", "remove-input", "remove-output")),
        *(shown(tag, tag) for tag in ("hide-cell", "hide-input", "hide-output")),
        shown("hidden") | {"metadata": {"nbsphinx": "hidden"}},
        rest | {"source": ".. note:: From reST"},
        markdown("[Listed](slow.ipynb)", metadata={"tags": ["nbsphinx-link-gallery"]}),
        nbsphinx={"execute": "always"},
    )
    site.write("docs/saved.ipynb", saved)
    site.write("docs/tested.ipynb", notebook("# Tested", code("8 * 8", outputs=[stream("64")])))
    site.write(
        "docs/none.ipynb",
        notebook("# A \\<b\\> title", code("undefined", outputs=[stream("OLD")])),
    )
    site.write(
        "docs/slow.ipynb",
        notebook("# Slow", code("import sys; print(6 * 7); print('a' * 3, file=sys.stderr)")),
    )
    header = "---\njupytext:\n  text_representation:\n    format_name: myst\n---\n"
    site.write("docs/text.md", header + "\n# Text\n\n```{code-cell}\nprint(5 * 5)\n```\n")
    site.write(
        "docs/percent.py",
        "# ---\n# jupyter:\n#   jupytext:\n#     formats: py:percent\n# ---\n"
        "\n# %%\nprint(6 * 6)\n",
    )
    site.write("docs/custom.nb.py", "# %%\nprint(7 * 7)\n")
    site.write("docs/script.py", "raise SystemExit")
    site.write(
        "docs/page.md",
        "# Page\n\n```{nbpress-status}\n```\n\n```{nblinkgallery}\ntutorials/mixed é\n```\n",
    )
    site.call("record", "--stale", **mock_gpus(site))
    site.commit(GIT_COMMITTER_DATE="2021-02-03T12:00:00Z")
    site.build(**HOSTED)
    return site


def provenance(site, docname):
    return [words(line) for line in site.body(docname).select(".nbpress-provenance")]


def toolbar(site, docname):
    return {words(link): link["href"] for link in site.body(docname).select(".nbpress-toolbar a")}


def test_a_mixed_page_has_fresh_and_recorded_outputs_and_no_markers(built):
    text = words(built.body(MIXED))
    for expected in ("live 2", "made in the recording", "ZeroDivisionError", f"Prolog of {MIXED}."):
        assert expected in text
    for unwanted in ("OLD", "nbpress:", "made in rehearsal", "cannot be displayed"):
        assert unwanted not in text
    top, begins, ends = provenance(built, MIXED)
    assert top.startswith(
        "Except where marked as recorded, outputs come from a run of this code on"
    )
    assert "recorded on 1 GPU device (Mock card)" in begins
    assert "is rehearsed" in begins
    (mark,) = built.body(MIXED).select(".nbpress-recorded")
    assert re.fullmatch(r"Recorded on 1 GPU device \(Mock card\), on \d{4}-\d\d-\d\d", words(mark))
    assert text.index("live 2") < text.index(begins) < text.index("made in the") < text.index(ends)


@pytest.mark.parametrize(
    ("docname", "line", "output"),
    [
        ("saved", "Outputs were saved by the author and are not checked.", "as saved"),
        ("tested", "tests are set up to run the code and compare the outputs.", "64"),
        ("none", f"This notebook is not run, so it shows no outputs. {MARKUP}", "undefined"),
        ("slow", "did not try it on a CPU. Takes an hour.", "42"),
        ("text", "with Python 3.", "25"),
        ("percent", "with Python 3.", "36"),
        ("custom", "with Python 3.", "49"),
    ],
)
def test_each_page_says_where_its_outputs_come_from(built, docname, line, output):
    (said,) = provenance(built, docname)
    text = words(built.body(docname)).replace(said, "")
    assert line in said
    assert output in text
    assert "OLD" not in text
    assert "aaa" not in text


def test_a_build_changes_no_file_and_takes_no_script_for_a_page(built):
    assert built.git("status", "--porcelain") == ""
    assert not (built / "_build/html/script.html").exists()


def test_badges_and_buttons_reach_the_real_file(built):
    path = "topic/x/examples/notebooks/mixed%20%C3%A9.ipynb"
    links = toolbar(built, MIXED)
    assert (
        links["Open in Colab"] == f"https://colab.research.google.com/github/owner/name/blob/{path}"
    )
    assert links["Open in Kaggle"].startswith(
        "https://kaggle.com/kernels/welcome?src=https://github.com/owner/name/blob/topic/x/examples/"
    )
    assert links["View source"] == f"https://github.com/owner/name/blob/{path}"
    assert links["Edit"] == f"https://github.com/owner/name/edit/{path}"
    assert built.page(MIXED).select_one("a.btn-source-edit-button")["href"] == links[
        "Edit"
    ].replace("topic/x", "main")


def test_a_text_notebook_has_a_download_and_no_dead_badge(built):
    assert list(toolbar(built, "text")) == ["Download notebook", "View source", "Edit"]
    assert json.loads(built.read("_build/html/text.ipynb"))["cells"][-1]["outputs"] == [
        stream("25\n")
    ]
    assert re.search(
        r"a run of this code on [\d-]{10}, on a CPU", built.read("_build/html/text.ipynb")
    )


@pytest.mark.parametrize("folder", ["", "_sources/"])
def test_the_download_has_outputs_and_nothing_private(built, folder):
    text = built.read(f"_build/html/{folder}{MIXED}.ipynb")
    nbformat.validate(json.loads(text))
    for expected in (
        "live 2",
        "made in the recording",
        "Mock card",
        "[`code`](https://example.org)",
    ):
        assert expected in text
    for unwanted in ("PERSONAL", "\uf8f0", "OLD", str(built.root)):
        assert unwanted not in text


def test_tags_hidden_cells_and_raw_rest(built):
    body = built.body("saved")
    text, folded = words(body), " ".join(map(words, body.select("details")))
    for gone in ("remove-cell", "source_remove-input", "output_remove-output", "hidden"):
        assert gone not in text
    for kept in (
        "output_remove-input",
        "source_remove-output",
        "output_hide-input",
        "source_hide-output",
    ):
        assert kept in text
        assert kept not in folded
    for name in ("source_hide-cell", "output_hide-cell", "source_hide-input", "output_hide-output"):
        assert name in folded
    assert "From reST" in words(body.select_one(".admonition.note"))
    assert body.select_one(".nbsphinx-gallery a")["href"] == "slow.html"


def test_gallery_thumbnail_and_status_table(built):
    body = built.body("page")
    thumbnail = body.select_one(".nbsphinx-gallery img")["src"]
    assert thumbnail.endswith(".png")
    assert (built / "_build/html" / thumbnail).is_file()
    rows = [[words(cell) for cell in row.select("td")] for row in body.select("tbody tr")]
    assert ["A <b> title", "not run", f"It shows no outputs. {MARKUP}", ""] in rows
    ((_, state, origin, seconds),) = (row for row in rows if row[0] == "Mixed with code")
    assert state == "current"
    assert origin.startswith("A run on a CPU (")
    assert "recorded on 1 GPU device (Mock card)" in origin
    assert seconds.endswith(" s")
    assert not body.select("script, b")


def test_only_a_notebook_shows_the_date_of_its_last_commit(built):
    assert "2021-02-03" in words(built.page(MIXED).select_one(".last-updated"))
    assert not built.page("page").select(".last-updated")


def test_the_other_formats_of_read_the_docs(built):
    for builder in ("latex", "epub", "singlehtml"):
        built.build(
            "-D",
            "version=1",
            "-D",
            "copyright=x",
            "-D",
            "html_theme=alabaster",
            "-D",
            "suppress_warnings=config.cache",
            builder=builder,
            strict=builder != "singlehtml",
            **HOSTED,
        )
    (tex,) = (path.read_text() for path in built.root.glob("_build/latex/*.tex"))
    assert "recorded on 1 GPU device (Mock card)" in tex
    assert r"\sphinxincludegraphics" in tex
    assert "Download notebook" not in tex
    with zipfile.ZipFile(next(built.root.glob("_build/epub/*.epub"))) as book:
        assert any(name.endswith(".png") and "_images" in name for name in book.namelist())
        assert b"Takes an hour." in book.read("slow.xhtml")
    single = built.read("_build/singlehtml/index.html")
    assert 'href="tutorials/mixed%20%C3%A9.ipynb"' in single
    assert (built / f"_build/singlehtml/{MIXED}.ipynb").is_file()


@pytest.mark.slow
def test_a_release_pins_its_install_cell(built):
    assert "install my_lib[x] other" in words(built.body(MIXED))
    tag = {"READTHEDOCS_VERSION_TYPE": "tag", "READTHEDOCS_GIT_IDENTIFIER": "v1.2.0"}
    built.build(builder="dirhtml", **HOSTED | tag)
    assert "install my_lib[x]==1.2.0 other" in built.read(f"_build/dirhtml/{MIXED}.ipynb")
    page = built.read(f"_build/dirhtml/{MIXED}/index.html")
    assert "/blob/v1.2.0/" in page
    assert 'href="../mixed%20%C3%A9.ipynb"' in page


def test_the_status_table_has_what_needs_attention_first_and_then_reading_order(site):
    site.write("nbpress.toml", 'stale = "warn"\n[[policy]]\nmatch = "docs/[abc].*"\nmode = "none"')
    site.write(
        "docs/index.rst", "Home\n====\n\n.. nbpress-status::\n\n.. toctree::\n\n   c\n   a\n   z"
    )
    site.write("docs/b.ipynb", notebook("# B", code("1"), orphan=True))
    for name in "acz":
        site.write(f"docs/{name}.ipynb", notebook(f"# {name.upper()}", code("1", ["needs-gpu"])))
    site.build(strict=False)
    rows = [[words(cell) for cell in row.select("td")] for row in site.body("index").select("tr")]
    assert [row[:2] for row in rows[1:]] == [["Z", "missing"], *([n, "not run"] for n in "CAB")]


def test_myst_nb_s_table_of_executions_lists_what_ran(site):
    site.site(settings='renderer = "myst-nb"\n[[policy]]\nmatch = "docs/idle.*"\nmode = "none"')
    site.write("docs/table.md", "# Table\n\n```{nb-exec-table}\n```\n")
    for name in ("ran", "idle"):
        site.write(f"docs/{name}.ipynb", notebook("# Title", code("1")))
    site.build()
    (row,) = site.body("table").select("tbody tr")
    name, _, method, seconds, status = map(words, row.select("td"))
    assert (name, method, status) == ("ran", "run", "✅")
    assert float(seconds) > 0
