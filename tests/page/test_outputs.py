"""Code cells and their outputs, on both renderers, from one build each."""

import base64
import json

import pytest
import sphinx
from bs4 import BeautifulSoup

from nbpress._page.outputs import WIDGET_VIEW
from support import code, markdown, notebook, stream, words

SLOW = pytest.mark.slow
FILE_LINK = "<a href='./my%20results.csv' target='_blank'>results</a><br>"
FOLDS = {
    "source": {"jupyter": {"source_hidden": True}},
    "outputs": {"jupyter": {"outputs_hidden": True}},
    "form": {"cellView": "form"},
}


def display(data, **metadata):
    return {"output_type": "display_data", "data": data, "metadata": metadata}


@pytest.fixture(scope="module")
def site(blank):
    def plot(mark, mime="image/png", cell=None, **metadata):
        data = {mime: base64.b64encode(blank.picture(mark)).decode(), "text/plain": "<Figure>"}
        return code("plot()", outputs=[display(data, **metadata)], metadata=cell or {})

    blank.configure('extensions.append("sphinxcontrib.mermaid")')
    blank.write(
        "docs/plots.ipynb",
        notebook(
            "# Plots",
            plot("unnamed"),
            plot("by type", **{"image/png": {"alt": 'A "line" <b>'}}),
            plot("by output", alt="A bar"),
            plot("by cell", cell={"mystnb": {"image": {"alt": "A pie"}}}),
            plot("animated", "image/gif", alt="A wave"),
        ),
    )
    folded = [
        code(
            f"#@title Set <up>\ncode_{name}" if name == "form" else f"code_{name}",
            outputs=[stream(f"output_{name}")],
            metadata=metadata,
        )
        for name, metadata in FOLDS.items()
    ]
    option = code('# @title Options { display-mode: "form" }\ncode_option')
    titled = code("#@title Only a title\ncode_titled")
    prose = markdown("folded_prose", metadata=FOLDS["source"])
    blank.write("docs/folds.ipynb", notebook("# Folds", *folded, option, titled, prose))
    outputs = [
        display({"text/html": FILE_LINK, "text/plain": "results"}),
        display({"application/json": {"é": [1, "<b>"]}, "text/plain": "<JSON object>"}),
        display({"text/vnd.mermaid": "graph LR; c --> d", "text/plain": "<Diagram>"}),
    ]
    fence = "```mermaid\ngraph LR; a --> b\n```"
    blank.write("docs/in/rich.ipynb", notebook("# Rich", fence, code("show()", outputs=outputs)))
    blank.write("docs/in/my results.csv", "1,2\n")
    log = "".join(f"step {number} <b>\n" for number in range(100_000)) + "lastword\n"
    cells = code("f()", outputs=[stream(log)]), code("g()", outputs=[stream("shortword\n")])
    blank.write("docs/long.ipynb", notebook("# Long", *cells))
    chart = {"mark": "bar", "title": "</script>"}
    advice = "<VegaLite 5 object>\n\nIf you see this message, ..."
    drawn = base64.b64encode(blank.picture("chart")).decode()
    bundles = [
        {"application/vnd.vegalite.v5+json": chart, "text/plain": advice},
        {"application/vnd.vegalite.v6.json": chart},
        {"application/vnd.vega.v5+json": chart},
        {"application/vnd.vegalite.v4+json": chart, "image/png": drawn},
        {"application/geo+json": {}, "text/plain": "<GeoJSON object>"},
        {"application/x-other": "", "text/plain": "a useful text"},
        {WIDGET_VIEW: {"model_id": "lost"}, "text/plain": "IntSlider(value=7)"},
    ]
    cells = [code("show()", outputs=[display(bundle)]) for bundle in bundles]
    blank.write("docs/charts.ipynb", notebook("# Charts", *cells))
    blank.log = blank.build().stdout
    return blank


def test_a_picture_has_the_author_s_alternative_text_or_its_cell_s_number(site):
    assert {mark: image["alt"] for mark, image in site.images("plots").items()} == {
        "unnamed": "Output of cell 2",
        "by type": 'A "line" <b>',
        "by output": "A bar",
        "by cell": "A pie",
        "animated": "A wave",
    }


def test_what_jupyterlab_or_colab_folds_is_folded_under_its_title(site):
    page = site.content("folds")
    folds = page.select("details")
    folded = " ".join(map(words, folds))
    for name in ("code_source", "output_outputs", "code_form", "code_option", "folded_prose"):
        assert name in folded
    for name in ("output_source", "code_outputs", "output_form", "code_titled"):
        assert name in words(page)
        assert name not in folded
    assert "Set <up>" in words(folds[2].summary)
    assert "Options" in words(folds[3].summary)


def test_a_very_long_output_is_shown_whole_but_not_indexed(site):
    assert "step 99999 &lt;b&gt;\nlastword" in site.read("_build/html/long.html")
    index = site.read("_build/html/searchindex.js")
    assert "shortword" in index
    assert "lastword" not in index or (site.renderer == "myst-nb" and sphinx.version_info < (7, 3))


def test_a_vega_chart_is_drawn_unless_it_has_a_picture(site):
    holders = site.content("charts").select(".nbpress-vega, .nbpress-vegalite")
    assert [holder["class"] for holder in holders] == [
        *[["nbpress-vegalite"]] * 2,
        ["nbpress-vega"],
    ]
    assert json.loads(holders[0].script.string) == {"mark": "bar", "title": "</script>"}
    assert list(site.images("charts")) == ["chart"]
    assert "VegaLite 5 object" not in words(site.content("charts"))
    assert site.page("charts").select("script[src*='vega-embed']")
    assert not site.page("plots").select("script[src*='vega']")


def test_the_log_names_a_cell_of_which_only_a_repr_can_be_shown(site):
    (said,) = [line for line in site.log.splitlines() if "only a repr" in line]
    assert "docs/charts.ipynb, cell 6" in said
    assert "application/geo+json" in said


def test_a_widget_without_state_shows_nothing(site):
    assert "IntSlider" not in words(site.content("charts"))


def test_badges_that_nobody_asked_for_are_not_missed(site):
    assert "badges" not in site.log


def test_json_is_readable(site):
    assert json.loads(site.content("in/rich").select("pre:not(.mermaid)")[-1].text) == {
        "é": [1, "<b>"]
    }


def test_mermaid_fences_and_outputs_are_diagrams(site):
    diagrams = [words(tag) for tag in site.content("in/rich").select(".mermaid")]
    assert diagrams == ["graph LR; a --> b", "graph LR; c --> d"]


@pytest.mark.parametrize(
    ("builder", "page", "href"),
    [
        ("html", "in/rich.html", "my%20results.csv"),
        pytest.param("dirhtml", "in/rich/index.html", "../my%20results.csv", marks=SLOW),
        pytest.param("singlehtml", "index.html", "in/my%20results.csv", marks=SLOW),
    ],
)
def test_a_file_link_leads_to_a_copy(site, builder, page, href):
    if builder != "html":
        site.build(builder=builder)
    found = BeautifulSoup(site.read(f"_build/{builder}/{page}"), "html.parser")
    assert found.find("a", string="results")["href"] == href
    assert site.read(f"_build/{builder}/in/my results.csv") == "1,2\n"
