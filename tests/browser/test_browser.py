"""The kitchen-sink notebook in real Chromium. No request leaves this machine."""

import json
import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect

from support import Folder, code, notebook
from support.browser import serving, violations, visit

DEBIAN_SCRIPTS = Path("/usr/share/javascript")
MATHJAX = "mathjax/MathJax.js"
CONF = f"""
html_theme = "sphinx_book_theme"
mathjax_path = "/debian/{MATHJAX}?config=TeX-AMS_SVG"
mathjax2_config = {{}}
nbsphinx_requirejs_path = "/debian/requirejs/require.js"
nbsphinx_requirejs_options = {{}}
"""
SETTINGS = 'repository = "owner/name"\n[[policy]]\nmatch = "docs/folded.*"\nfold_code = true'
BRINGS_MATHJAX = """
import plotly.graph_objects as go
go.Figure(go.Bar(y=[1, 3])).show(renderer="notebook")
"""
OUTPUT = ":is(.output_area, .cell_output > .output)"


@pytest.fixture(
    scope="module", params=["nbsphinx", pytest.param("myst-nb", marks=pytest.mark.slow)]
)
def address(request, tmp_path_factory):
    site = Folder(tmp_path_factory.mktemp("browser")).site(CONF, SETTINGS)
    site.write("docs/sink.md", Path(__file__).with_name("kitchen-sink.md").read_bytes())
    site.write("docs/plotly.ipynb", notebook("# Plotly", "$x^2$", code(BRINGS_MATHJAX)))
    cells = [code(f"{name} = 1\nprint('result {n}')") for n, name in enumerate(["alpha", "omega"])]
    hidden = code("hidden = 1", ["hide-cell"])
    folded = notebook("# Folded", cells[0], "Prose.\n\n" * 60, cells[1], hidden)
    site.write("docs/folded.ipynb", folded)
    for number in range(5):  # Enough for a parallel build.
        site.write(f"docs/filler{number}.ipynb", notebook(f"# Filler {number}"))
    site.build(NBPRESS_RENDERER=request.param, NBPRESS_JOBS="2")
    (site / "_build/html/debian").symlink_to(DEBIAN_SCRIPTS)
    with serving(site / "_build/html") as address:
        yield address


@pytest.fixture(scope="module")
def page(browser, address):
    return visit(browser, address)


def output(page, text):
    return page.locator(OUTPUT, has_text=text).first


def test_a_stream_is_one_block_and_a_bar_shows_its_last_state(page):
    assert output(page, "step 0").inner_text().split() == "step 0 step 1 step 2".split()  # noqa: SIM905
    assert output(page, "bar ").inner_text().strip() == "bar 3 of 3"


def test_the_browser_reaches_no_host_by_name(browser, address):
    page = browser.new_page()
    with pytest.raises(Error, match="ERR_NAME_NOT_RESOLVED"):
        page.goto(address.replace("127.0.0.1", "localhost"))
    page.close()


def test_colours(page):
    def colour(word):
        span = output(page, "indexed").get_by_text(word, exact=True)
        return span.evaluate("element => getComputedStyle(element).color")

    assert (colour("indexed"), colour("true")) == ("rgb(255, 135, 0)", "rgb(10, 160, 90)")
    assert colour("basic") != output(page, "indexed").evaluate("e => getComputedStyle(e).color")


def test_no_local_path_and_no_complaint_about_an_unknown_type(page):
    text = page.locator("article").inner_text()
    assert "[cell]:2: UserWarning: mind this" in text
    assert ".../json/decoder.py" in text
    assert not re.search(r"/tmp|/home|/root|site-packages|cannot be displayed", text)
    expect(output(page, "the fallback")).to_be_visible()


@pytest.mark.parametrize(
    ("width", "scheme"),
    [
        (375, "dark"),
        (1280, "light"),
        pytest.param(375, "light", marks=pytest.mark.slow),
        pytest.param(1280, "dark", marks=pytest.mark.slow),
    ],
)
def test_everything_is_readable_and_fits(browser, address, scheme, width, request):
    page = visit(browser, address, scheme, width)
    assert page.evaluate("document.documentElement.dataset.theme") == scheme
    if folder := os.environ.get("NBPRESS_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{request.node.callspec.id}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for text, side in (("wide wide", "Left"), ("column_17", "Left"), ("long", "Top")):
        assert output(page, text).evaluate(f"e => (e.scroll{side} = 50, e.scroll{side})") == 50
    assert violations(page, "table.dataframe, .stderr", ["color-contrast"]) == []
    assert violations(page, ".xr-wrap", ["color-contrast"]) == []
    plot = page.locator("article img[src*='_images'][src$='.png']")
    expect(plot).to_have_css("background-color", "rgb(255, 255, 255)")
    assert plot.bounding_box()["width"] <= width
    page.goto(f"{address}/filler0.html")
    expect(page.get_by_role("link", name="Open in Colab")).to_be_visible()
    assert violations(page, ".nbpress-toolbar, .nbpress-provenance") == []
    page.close()


def test_plotly_draws(page):
    expect(page.locator(".nbpress-plotly .barlayer .point")).to_have_count(3)


@pytest.mark.skipif(not (DEBIAN_SCRIPTS / MATHJAX).exists(), reason="needs Debian's libjs-mathjax")
def test_math_is_typeset_and_prices_are_not(page):
    expect(page.locator("article .MathJax_SVG")).to_have_count(4, timeout=30_000)
    assert "prices from $5 to $10" in page.locator("article").inner_text()


@pytest.mark.skipif(not (DEBIAN_SCRIPTS / MATHJAX).exists(), reason="needs Debian's libjs-mathjax")
def test_a_figure_brings_no_second_mathjax(browser, address):
    page = visit(browser, address, name="plotly")
    expect(page.locator(".barlayer .point")).to_have_count(2, timeout=30_000)
    expect(page.locator("article .MathJax_SVG")).to_have_count(1, timeout=30_000)
    # Counted, since the script that the figure asks for would be blocked here.
    expect(page.locator("article script[src*='mathjax' i]")).to_have_count(0)


def test_a_widget_has_its_view_its_state_and_one_manager(page):
    def embedded(kind):
        script = page.locator(f"script[type='application/vnd.jupyter.widget-{kind}+json']")
        return json.loads(script.text_content())

    assert embedded("state")["state"][embedded("view")["model_id"]]["state"]["value"] == 7
    expect(page.locator("script[src*='html-manager']")).to_have_count(1)


def test_the_copy_button_copies_code_alone(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator("div.highlight", has_text='print("wide').locator("button.copybtn").click()
    assert page.evaluate("navigator.clipboard.readText()") == 'print("wide " * 200)'
    expect(page.locator(f".prompt .copybtn, {OUTPUT} .copybtn")).to_have_count(0)


@pytest.mark.parametrize("has_scripts", [False, True])
def test_folded_code_opens_by_keyboard_and_in_print(browser, address, has_scripts):
    page = browser.new_page(java_script_enabled=has_scripts)
    page.goto(f"{address}/folded.html")

    def shown():
        return re.findall(
            r"alpha|omega|hidden|result \d$", page.locator("article").inner_text(), re.M
        )

    closed, opened = ["result 0", "result 1"], ["alpha", "result 0", "omega", "result 1", "hidden"]
    assert shown() == closed
    switch = page.get_by_label("Show all code")
    for expected in (opened, closed):
        switch.press("Space")
        assert shown() == expected
    page.get_by_text("Show code").first.press("Enter")
    assert shown() == ["alpha", *closed]
    page.emulate_media(media="print")
    assert shown() == opened
    page.close()


def test_search_opens_the_fold_that_holds_the_word(browser, address):
    page = visit(browser, address, name="search")
    page.goto(f"{address}/search.html?q=omega")
    expect(page.locator("#search-results .context")).to_contain_text("omega = 1", timeout=30_000)
    page.locator("#search-results a", has_text="Folded").click()
    expect(page.locator("details[open] .highlighted")).to_be_in_viewport(timeout=30_000)
    assert violations(page, ".nbpress-all-code, .nbpress-code > summary") == []
    page.close()
