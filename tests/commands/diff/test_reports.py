"""Outputs are users' text: it stays text in the terminal, in Markdown and in a browser."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from nbpress._commands.diff import report
from nbpress._commands.diff.compare_sides import compare_sides
from nbpress._commands.diff.sites import open_site
from support import code, notebook, stream
from support.browser import CHROMIUM, launch

SCRIPT = "top.document.title='ran'"
MARKUP = f'"\'></pre></style><script>{SCRIPT}</script><img src=x onerror="{SCRIPT}">'
PAGE = "a`<b onclick=x>@everyone"


def unruly(value):
    bundles = [
        {"text/html": f"{MARKUP}{value}"},
        {"text/html": f'<table><tr><td colspan="2 onclick=x">{MARKUP}{value}</td></tr></table>'},
        {"text/markdown": f"{MARKUP}{value}"},
        {"application/javascript": f"{SCRIPT};{value}"},
        {"image/png": f"{value}{MARKUP}"},
        {
            "image/svg+xml": '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40">'
            f'<script>{SCRIPT}</script><circle r="{value}"/></svg>'
        },
    ]
    outputs = [{"output_type": "display_data", "data": data, "metadata": {}} for data in bundles]
    outputs.append(stream(f"```\n{value} ````\n# Heading\x1b]0;title\x07\x07 {value}\n{MARKUP}"))
    outputs.append({"output_type": "error", "ename": MARKUP, "evalue": f"{value}", "traceback": []})
    return notebook(*(code(f"f{n}()  # ``` {MARKUP}", outputs=[o]) for n, o in enumerate(outputs)))


@pytest.fixture
def sites(built):
    return built("old", {PAGE: unruly(10)}), built("new", {PAGE: unruly(20)})


def test_nothing_steers_the_terminal(folder, sites):
    printed = folder.call("diff", *sites, expect=1).stdout
    assert printed.replace("\n", "").isprintable()
    assert printed.endswith("8 changes in 1 of 1 notebook.\n")


def test_a_cell_is_named_by_its_last_statement(folder, built):
    def site(value):
        return {"a": notebook(code("x = 1\nshow(\n    x,\n)\n# Done", outputs=[stream(value)]))}

    printed = folder.call("diff", built("old", site("1")), built("new", site("2")), expect=1).stdout
    assert "  >>> ... show( ...\n  - 1\n  + 2\n" in printed


def test_nothing_breaks_out_of_the_markdown(folder, sites):
    tokens = MarkdownIt().parse(folder.call("diff", *sites, "--markdown", expect=1).stdout)
    blocks = [token.tag for token in tokens if token.nesting >= 0 and token.type != "inline"]
    overview_end = blocks.index("hr")
    assert set(blocks[:overview_end]) == {"p", "ul", "li"}
    entries = [tag for tag in blocks[overview_end + 1 :] if tag not in ("ul", "li", "p")]
    assert entries == ["h4", "code"] * 8
    inline = [child for token in tokens for child in token.children or ()]
    assert all(child.type == "code_inline" for child in inline if "everyone" in child.content)


def test_markdown_fits_a_comment_on_github(folder, built):
    def site(value):
        printed = [stream(f"{'é' * 100} {value}\n" * 20)]
        return {"a": notebook(*(code(f"f({n})", outputs=printed) for n in range(60)))}

    sites = built("old", site(1)), built("new", site(2))
    printed = folder.call("diff", *sites, "--markdown", expect=1).stdout
    assert 50_000 < len(printed.encode()) < 65_536
    assert "more changes did not fit" in printed


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_in_a_browser_no_script_runs_and_all_is_legible(folder, sites):
    folder.call("diff", *sites, "--html", "report.html", expect=1)
    # In a site, the same view has no content security policy to fall back on.
    diff = compare_sides(*(open_site(str(site), folder.root) for site in sites))
    folder.write("bare.html", f"<title>Changed outputs</title>{report.as_fragment(diff, {})}")
    folder.write("control.html", f"<title>Changed outputs</title>{MARKUP}")
    with sync_playwright() as playwright:
        browser = launch(playwright)
        page = browser.new_page(viewport={"width": 375, "height": 800})
        page.goto((folder / "control.html").as_uri())
        assert page.title() == "ran"
        for name in ("bare.html", "report.html"):
            page.goto((folder / name).as_uri())
            assert page.title() == "Changed outputs"
            assert page.locator("script, [onerror], [onclick]").count() == 0
            assert page.locator(".nbpress-change").count() == 8
        assert page.locator("img").last.evaluate("picture => picture.naturalWidth") == 40
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            found = Axe().run(page)
            assert found.violations_count == 0, found.generate_report()
