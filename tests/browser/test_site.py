"""This repository's own site in Chromium, as a reader meets it. No tutorial is run for it."""

import json
import sys

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from support import REPOSITORY, Folder
from support.browser import serving, violations, visit

PHONE = 375
SCHEMES = ["light", pytest.param("dark", marks=pytest.mark.slow)]
# Anything that sticks out to the right, other than inside a table's or a code block's own box.
STICKING_OUT = """(selector) => [...document.querySelectorAll(`${selector} *`)]
    .filter((e) => e.checkVisibility({ visibilityProperty: true }))
    .filter((e) => e.getBoundingClientRect().right > innerWidth + 1)
    .filter((e) => !e.closest("table, pre, .math"))
    .map((e) => e.outerHTML.slice(0, 100))"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    pytest.importorskip("pydata_sphinx_theme", "0.16")  # This site does not use the oldest Sphinx.
    output = Folder(tmp_path_factory.mktemp("site"))
    command = [sys.executable, "-m", "sphinx", "-W", "-d", "doctrees", REPOSITORY / "docs", "html"]
    output.run(*command, NBPRESS_EXECUTE="never", NBPRESS_CACHE=str(output / "cache"))
    return output / "html"


@pytest.fixture(scope="module")
def address(built):
    with serving(built) as address:
        yield address


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    ("word", "title", "is_typed"),
    [
        ("shard_map", "Using several devices with pmap", True),
        ("stale", "Everyday tasks", True),
        ("block_until_ready", "JAX quickstart", False),
    ],
)
def test_search_shows_the_word_and_opens_at_it(browser, address, scheme, word, title, is_typed):
    page = visit(browser, address, scheme, name="manual/glossary" if is_typed else "search")
    if is_typed:
        page.keyboard.press("Control+k")
        page.keyboard.type(word)
    else:
        page.goto(f"{address}/search.html?q={word}")
    link = page.locator("#search-results").get_by_role("link", name=title, exact=True)
    excerpt = page.locator("#search-results li", has=page.get_by_text(title, exact=True))
    expect(excerpt.locator(".context .highlighted").first).to_have_text(word, timeout=30_000)
    for text in page.locator("#search-results .context").all_inner_texts():
        assert word in text.lower()
        assert "Download notebook" not in text
    assert violations(page, "#search-results .context", ["color-contrast"]) == []
    link.click()
    expect(page.locator("h1").last).to_contain_text(title)
    expect(page.locator("article .highlighted").first).to_be_in_viewport(timeout=30_000)
    assert violations(page, "article .highlighted", ["color-contrast"]) == []
    page.close()


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("jax.shard_map", "Using several devices with pmap"),
        ("lax.scan", "Compiling with jit"),
        ("keep-outputs", "Publish a notebook that needs a TPU or GPU"),
    ],
)
def test_search_opens_at_a_name_of_several_words(browser, address, name, title):
    page = visit(browser, address, name="search")
    page.goto(f"{address}/search.html?q={name}")
    result = page.locator("#search-results li", has=page.get_by_role("link", name=title)).first
    expect(result.locator(".context")).to_contain_text(name, timeout=30_000)
    result.get_by_role("link").click()
    passage = page.locator("article :is(code, pre)", has_text=name).first
    expect(passage.locator(".highlighted").first).to_be_in_viewport(timeout=30_000)
    page.close()


def test_the_only_result_of_a_search_from_a_subfolder_leads_to_its_page(browser, address):
    page = visit(browser, address, name="manual/glossary")
    page.keyboard.press("Control+k")
    page.keyboard.type("psum")
    expect(page.locator("#search-results .context")).to_have_count(1, timeout=30_000)
    page.locator("#search-results li a").click()
    expect(page.locator("h1").last).to_contain_text("Using several devices with pmap")
    page.close()


def test_pages_with_the_query_as_it_was_typed_come_first(browser, address):
    page = visit(browser, address, name="search")
    page.goto(f"{address}/search.html?q=keep-outputs")
    expect(page.locator(".search-summary")).to_contain_text("finished", timeout=30_000)
    expect(page.locator("#search-results li:not(:has(.context))")).to_have_count(0, timeout=30_000)
    excerpts = page.locator("#search-results .context").all_inner_texts()
    has_it = ["keep-outputs" in excerpt for excerpt in excerpts]
    assert has_it == sorted(has_it, reverse=True)
    assert has_it[0] and not has_it[-1]
    page.close()


@pytest.mark.slow
def test_results_for_half_a_word_do_not_stay(browser, address):
    page = visit(browser, address, name="manual/glossary")
    # As on a slow machine, Sphinx is still listing results when the next search starts.
    page.evaluate("""() => {
        const wait = window.setTimeout;
        window.setTimeout = (then, delay) => wait(then, delay === 5 ? 100 : delay);
    }""")
    page.keyboard.press("Control+k")
    page.keyboard.type("notebo")
    expect(page.locator("#search-results li").first).to_be_visible(timeout=30_000)
    page.keyboard.press("Control+a")
    page.keyboard.type("psum")
    expect(page.locator(".search-summary")).to_contain_text("finished", timeout=30_000)
    page.evaluate("new Promise((done) => setTimeout(done, 300))")
    expect(page.locator("#search-results li a")).to_have_text(["Using several devices with pmap"])
    page.close()


def test_a_search_that_was_left_marks_no_later_page(browser, address):
    page = visit(browser, address, name="manual/glossary")
    page.keyboard.press("Control+k")
    page.keyboard.type("devices")
    expect(page.locator("#search-results .context").first).to_be_visible(timeout=30_000)
    page.mouse.click(5, 5)
    page.goto(f"{address}/manual/recordings.html#format")
    page.evaluate("new Promise((done) => setTimeout(done, 100))")  # Sphinx marks after 10 ms.
    expect(page.locator("article .highlighted")).to_have_count(0)
    expect(page.locator("#format > h2")).to_be_in_viewport()
    page.close()


def test_each_recorded_output_has_a_mark(built):
    page = BeautifulSoup((built / "notebooks/quickstart.html").read_bytes(), "html.parser")
    outputs = page.select(".nboutput.nblast")  # Nothing was run, so all are recorded.
    assert outputs
    for output in outputs:
        assert "standing in for a TPU" in output.find_next_sibling().text
    assert len(page.select(".nbpress-recorded")) == len(outputs)


def test_copying_a_session_gives_its_commands_alone(browser, address):
    page = visit(browser, address, name="manual/testing")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    session = page.locator(".highlight-console", has_text="$ pytest --nbpress").first
    lines = session.locator("pre").inner_text().splitlines()
    commands = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    assert 0 < len(commands) < len(lines)
    session.locator("button.copybtn").click()
    assert page.evaluate("navigator.clipboard.readText()").splitlines() == commands
    page.close()


def test_on_a_phone_the_contents_close_and_table_rows_stack(browser, address):
    page = visit(browser, address, width=PHONE, name="manual/reference")
    page.locator("button.secondary-toggle:visible").click()
    page.locator("dialog[open]").get_by_role("link", name="Variables").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#variables > h2")).to_be_in_viewport()
    page.goto(f"{address}/manual/policy.html")
    named = "cells => cells.map((e) => getComputedStyle(e, '::before').content)"
    assert '"Its page shows"' in page.locator("#modes td").evaluate_all(named)
    page.close()


def test_no_page_is_wider_than_a_phone(browser, address, built):
    page = visit(browser, address, width=PHONE, name="index")
    names = [
        path.relative_to(built) for path in built.rglob("*.html") if "_static" not in path.parts
    ]
    assert len(names) > 20
    for name in names:
        page.goto(f"{address}/{name.as_posix()}")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE, name
        assert page.evaluate(STICKING_OUT, "main") == [], name
        edges = "cells => cells.map((e) => e.getBoundingClientRect().left + e.scrollWidth)"
        cells = page.locator("article table.table td").evaluate_all(edges)
        assert max(cells, default=0) <= PHONE, name
    page.goto(f"{address}/manual/reference.html")
    page.locator("button.primary-toggle:visible").click()
    drawer = page.locator("dialog[open]")
    expect(drawer.get_by_role("link", name="Reference", exact=True)).to_be_visible()
    expect(drawer).to_be_in_viewport(ratio=1)
    assert page.evaluate(STICKING_OUT, "dialog[open]") == []
    assert drawer.evaluate("e => e.scrollWidth <= e.clientWidth")
    page.close()


@pytest.mark.parametrize("name", ["notebooks/jit", "manual/start"])
def test_copying_with_the_keyboard_keeps_the_focus(browser, address, name):
    page = visit(browser, address, name=name)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button = page.locator("button.copybtn").first
    button.focus()
    page.keyboard.press("Enter")
    assert page.evaluate("navigator.clipboard.readText()")
    expect(button).to_be_focused()
    page.close()


@pytest.mark.parametrize("width", [PHONE, 720, 1280])
def test_the_landing_page_leaves_no_card_alone_in_a_row(browser, address, width):
    page = visit(browser, address, width=width, name="index")
    gallery = page.locator(".nbsphinx-gallery").bounding_box()
    cards = [card.bounding_box() for card in page.locator(".nbsphinx-gallery > a").all()]
    assert len(cards) == 5
    for card in cards:
        row = sum(other["width"] for other in cards if other["y"] == card["y"])
        assert row > 0.85 * gallery["width"]
    for way_in in ("Start with the quickstart", "Set it up in five minutes"):
        expect(page.get_by_role("link", name=way_in)).to_be_in_viewport()
    page.close()


def test_a_rehearsal_is_explained_where_it_is_named(browser, address):
    page = visit(browser, address, name="notebooks/pmap")
    page.get_by_text("What is a rehearsal?").click()
    page.get_by_role("link", name="Learn more").click()
    expect(page.get_by_role("heading", name="How to read it")).to_be_in_viewport()
    titles = page.locator(".nbpress-status tbody td:first-child").all_inner_texts()
    assert titles == page.locator(".bd-sidenav a[href^='notebooks/']").all_inner_texts()
    page.close()


def test_the_index_lists_settings_markers_commands_and_terms(built):
    index = (built / "genindex.html").read_text(encoding="utf-8")
    for entry in ("timeout (setting)", "varies (marker)", "record (command)", "rehearsal"):
        assert entry in index


def test_each_plot_has_an_alternative_text(built):
    cells = [
        cell
        for path in REPOSITORY.glob("notebooks/*.ipynb")
        for cell in json.loads(path.read_bytes())["cells"]
        if "plt.show()" in "".join(cell["source"])
    ]
    assert cells
    texts = [cell["metadata"]["mystnb"]["image"]["alt"] for cell in cells]
    (recorded,) = (text for text in texts if "shared loss" in text)
    assert recorded[:40] in (built / "notebooks/pmap.html").read_text(encoding="utf-8")
