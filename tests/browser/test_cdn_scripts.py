"""Widgets and math, drawn by the scripts that a page loads from a CDN. npm provides copies."""

import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from support import code, notebook
from support.browser import serving

PACKAGES = [
    *("@jupyter-widgets/html-manager@1.0.14", "mathjax@3.2.2", "requirejs@2.3.4"),
    *("vega@6.4.0", "vega-lite@6.5.0", "vega-embed@7.5.0"),
]
CONF = 'mathjax_path = "https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js"'
# The end of a script's address, and where npm puts its package.
COPIES = {
    r"/html-manager@[^/]+/(.+)": "@jupyter-widgets/html-manager",
    r"/mathjax(?:@3|/3[\d.]+)/(.+)": "mathjax",  # The page's own, and the one that Plotly asks for.
    r"/require\.js/[^/]+/(.+)": "requirejs",
    r"/vega@6/(.+)": "vega",
    r"/vega-lite@6/(.+)": "vega-lite",
    r"/vega-embed@7/(.+)": "vega-embed",
}
WIDGETS = """
import ipywidgets
slider, box = ipywidgets.IntSlider(7), ipywidgets.IntText(7)
ipywidgets.jslink((slider, "value"), (box, "value"))
ipywidgets.HBox([slider, box])
"""
FIGURE = """
import plotly.graph_objects as go
go.Figure(go.Bar(y=[1, 3])).show(renderer="notebook")
"""
CHARTS = """
x, y = {"field": "a", "type": "nominal"}, {"field": "b", "type": "quantitative"}
values = [{"a": "p", "b": 1}, {"a": "q", "b": 3}, {"a": "r", "b": 2}]
lite = {"data": {"values": values}, "mark": "bar", "encoding": {"x": x, "y": y}}
text = {"type": "text", "encode": {"enter": {"text": {"value": "From Vega"}, "y": {"value": 20}}}}
display({"application/vnd.vegalite.v4+json": lite}, raw=True)
display({"application/vnd.vega.v5+json": {"width": 90, "height": 30, "marks": [text]}}, raw=True)
display({"application/vnd.vegalite.v5+json": {"mark": 7}}, raw=True)
"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    for package, name in zip(PACKAGES, COPIES.values(), strict=True):
        command = ["npm", "pack", "--silent", package]
        archive = subprocess.check_output(command, cwd=folder, text=True).strip()
        shutil.unpack_archive(folder / archive, folder / name, filter="data")
    return folder


@pytest.mark.parametrize("renderer", ["nbsphinx", "myst-nb"])
def test_a_widget_a_figure_and_an_equation_are_drawn_together(browser, folder, copies, renderer):
    def answer(route):
        for pattern, name in COPIES.items():
            if found := re.search(pattern, route.request.url):
                file = found[1].replace("require.min.js", "require.js")
                return route.fulfill(
                    path=copies / name / "package" / file,
                    headers={"Access-Control-Allow-Origin": "*"},
                )
        blocked.append(route.request.url)
        return route.abort()

    blocked = []
    site = folder.site(CONF, f'renderer = "{renderer}"')
    site.write("docs/a.ipynb", notebook("# A", "$x^2$", code(WIDGETS), code(FIGURE), code(CHARTS)))
    site.build()
    # npm has require.js only in full, which the checksum of the minified file would refuse.
    html = re.sub(r' integrity="[^"]*"', "", site.read("_build/html/a.html"))
    site.write("_build/html/a.html", html.encode())
    with serving(site / "_build/html") as address:
        page = browser.new_page()
        page.route(lambda url: not url.startswith(address), answer)
        page.goto(f"{address}/a.html")
        expect(page.locator(".widget-readout")).to_have_text("7", timeout=60_000)
        page.get_by_role("slider").press("ArrowRight")
        expect(page.locator(".widget-text input")).to_have_value("8")
        expect(page.locator(".barlayer .point")).to_have_count(2)
        expect(page.locator("mjx-container")).to_have_count(1)
        expect(page.locator(".nbpress-vegalite .mark-rect path")).to_have_count(3)
        expect(page.locator(".nbpress-vega svg")).to_have_text("From Vega")
        expect(page.get_by_text("This chart could not be drawn")).to_have_count(1)
        assert [url for url in blocked if ".js" in url] == []
