"""What each module of `nbpress._sphinx.compat` needs of its library, as seen in one built site.

When a library changes, the name of the failing test says which module to adapt.
"""

import base64
import json

import pytest

from support import Folder, code, markdown, notebook, stream, words

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJg"
    "gg=="
)
PICTURE = {"output_type": "display_data", "data": {"image/png": PIXEL}, "metadata": {}}
GLUED = {
    "output_type": "display_data",
    "data": {"application/papermill.record/text/plain": "42"},
    "metadata": {"scrapbook": {"name": "answer", "mime_prefix": "application/papermill.record/"}},
}
CONF = 'myst_heading_anchors = 2\nmyst_enable_extensions = ["dollarmath"]'
SETTINGS = '[mount]\nnb = "notebooks"\n[[policy]]\nmatch = "**"\nmode = "saved"\n'
TWIN = "---\njupytext:\n  formats: ipynb,md:myst\n---\n\n# Pair\n"
REST = ".. _from-rest:\n\nIn reST\n-------\n\nBack to :ref:`from-rest`."
GRID = "+---+---+\n| a | b |\n+===+===+\n| *c*   |\n+-------+"
MYST = "```{note}\n[nested](other.ipynb)\n```\n\n$$x$$ (sum)\n\n{eq}`sum` [label](#from-rest)"
VARIABLES = "## Variables\n\n{glue:text}`answer`, {eval}`1 + 1`, {sub-ref}`wordcount-minutes`"


@pytest.fixture(scope="module")
def built(renderer, tmp_path_factory):
    site = Folder(tmp_path_factory.mktemp("internals")).site(CONF, SETTINGS)
    site.env["NBPRESS_RENDERER"] = site.renderer = renderer
    rest = markdown(REST, cell_type="raw", metadata={"raw_mimetype": "text/x-rst"})
    cells = ["# Main\n\n#### Deep", code("x = 1", outputs=[stream("text"), PICTURE]), rest]
    if renderer == "nbsphinx":
        cells += [GRID, "`sqrt`{role=sub}"]
    else:
        cells += [MYST, code("glue()", ["remove-cell"], [GLUED]), VARIABLES]
    site.write("notebooks/main.ipynb", notebook(*cells))
    site.write("notebooks/other.ipynb", notebook("# Other", "Connections"))
    site.write("docs/pair.ipynb", notebook("# Pair"))
    site.write("docs/pair.md", TWIN)
    site.write("docs/text.md", "# Text\n\n[a](../notebooks/main.ipynb#deep) [b](pair.md#pair)")
    gallery = ".. nblinkgallery::\n\n   nb/main"
    site.write("docs/plain.rst", f"Plain\n=====\n\n:ref:`/nb/main.ipynb#deep`\n\n{gallery}\n")
    site.build()
    return site


def targets(tag):
    return [link["href"] for link in tag.select("p a")]


def test_sphinx_internals_find_mounted_pages_and_each_pair_once(built):
    pages = {link["href"] for link in built.body("index").select(".toctree-l1 > a")}
    assert pages == {"nb/main.html", "nb/other.html", "pair.html", "plain.html", "text.html"}


def test_sphinx_internals_keep_the_parser_of_ordinary_markdown(built):
    assert words(built.body("text").h1) == "Text"


def test_sphinx_internals_define_labels_and_know_lexers(built):
    assert targets(built.body("plain"))[0].lower() == "nb/main.html#deep"
    assert built.body("nb/main").select_one(".highlight-ipython3 .mi").text == "1"


def test_sphinx_internals_index_the_stems_of_words(built):
    index = json.loads(built.read("_build/html/searchindex.js").partition("(")[2].rstrip(")"))
    assert "connect" in index["terms"] and "connections" not in index["terms"]


def test_docutils_internals_parse_rest_into_the_page(built):
    page = built.body("nb/main")
    assert words(page.find(id="from-rest").find_next("p")) == "Back to In reST."
    if built.renderer == "nbsphinx":
        assert page.select_one("td[colspan='2'] em").text == "c"


def test_myst_parser_internals_make_sections_roles_and_links(built):
    page = built.body("nb/main")
    assert page.h2.text == "Deep"
    assert targets(built.body("text")) == ["nb/main.html#Deep", "pair.html#Pair"]
    if built.renderer == "nbsphinx":
        assert page.sub.text == "sqrt"
    else:
        assert targets(page.select_one(".note")) == ["other.html"]
        assert {"#equation-sum", "#from-rest"} <= set(targets(page))


def test_nbsphinx_internals_show_thumbnails_and_cells(built):
    thumbnail = built.body("plain").select_one(".nbsphinx-gallery img")["src"]
    assert (built / "_build/html" / thumbnail).read_bytes() == base64.b64decode(PIXEL)
    if built.renderer == "nbsphinx":
        assert words(built.body("nb/main").select_one(".nboutput .output_area")) == "text"
        assert built.page("nb/main").select("link[href*=nbsphinx-code-cells]")


def test_myst_nb_internals_show_cells_and_variables(built):
    if built.renderer != "myst-nb":
        pytest.skip("for the other renderer")
    page = built.body("nb/main")
    assert words(page.select_one(".cell_output .stream")) == "text"
    assert page.select_one(".cell_output img")["alt"] == "Output of cell 2"
    assert words(page.find(id="variables").p) == "42, 1 + 1, 0"


def test_a_code_cell_has_the_id_that_reports_link_to(built):
    assert "x = 1" in words(built.body("nb/main").find(id="nbpress-cell-2"))
