"""Reviewing a large change: the overview in each format, and where the report's links lead."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from support import Folder, code, notebook, stream, words
from support.browser import serving, violations, visit
from support.comparing import shown

SCREENS = [(1280, "light"), (1280, "dark"), (375, "light"), (375, "dark")]
CUT_OFF = """() => [...document.querySelectorAll("mark, .nbpress-overview span")]
    .filter((e) => e.checkVisibility())
    .filter((e) => e.getBoundingClientRect().right >
        (e.closest(".nbpress-table") ?? document.body).getBoundingClientRect().right)
    .map((e) => e.textContent)"""


def pages(is_new):
    def printing(text):
        return code("f()", outputs=[stream(text)])

    factor, accuracy = (1.004, 0.512) if is_new else (1, 0.953)
    log = "".join(f"epoch {n} loss {factor * (3 - n / 100):.4f}\n" for n in range(200))
    levels = [["california_housing", "wine"], ["small", "large"], ["adam", "stochastic"]]
    index = pd.MultiIndex.from_product(levels, names=["data", "size", "solver"])
    table = pd.DataFrame(0.25, index, [f"validation_{name}" for name in "abcdefghijkl"])
    table.iloc[3, 10] = 0.35 if is_new else 0.45
    cells = {f"guide{n}": [printing(f"{factor * k:.4f}") for k in range(2, 10)] for n in range(4)}
    cells["train"] = [printing(f"{log}score {accuracy + 1:.3f}"), printing(f"accuracy {accuracy}")]
    cells["tables"] = [code("t", outputs=shown(html=table.to_html())), printing(table.to_string())]
    cells["tables"] += [printing("str" if is_new else "object")] * 2
    cells["fresh" if is_new else "gone"] = [printing("42")]
    made = {name: notebook(f"# {name.title()}", *each) for name, each in cells.items()}
    return made | {"slow": notebook(code("f()"), nbpress={"not_run": True})}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("large"))
    for side in ("old", "new"):
        made = pages(side == "new")
        for name, content in made.items():
            folder.write(f"{side}/{name}.ipynb", content)
        folder.write(
            f"{side}/nbpress-pages.json", {"version": 1, "pages": dict.fromkeys(made, side)}
        )
    folder.printed = folder.call("diff", "old", "new", "--html", "report.html", expect=1).stdout
    return folder


def test_the_terminal_opens_with_the_overview(large):
    assert large.printed.startswith("""\
40 changes in 8 of 9 notebooks.

Largest moves:
  -46%  train, cell 3   accuracy: 0.953 -> 0.512
  -23%  train, cell 2   score: 1.953 -> 1.512
""")
    assert "california_housing / large / stochastic, validation_k" in large.printed
    overview = large.printed.partition("Each change follows.")[0]
    assert overview.endswith("""\
Other changes:
  2 cells  object -> str

Small changes:
  32 cells  only small moves of numbers, the largest by +0.4%

Pages added:
  fresh  Fresh

Pages removed:
  gone  Gone

Not compared:
  slow  not run

""")


def test_markdown_and_json_put_the_collapse_first(large):
    markdown = large.call("diff", "old", "new", "--markdown", expect=1).stdout
    first = "**Largest moves**\n\n- **-46%** `train, cell 3`: `accuracy: 0.953 -> 0.512`\n"
    assert first in markdown[:150]
    assert markdown.count("\n#### ") == 8
    changes = json.loads(large.call("diff", "old", "new", "--json", expect=1).stdout)["changes"]
    assert [change["new"] for change in changes[:2]] == ["accuracy 0.512", "score 1.512"]
    assert sum("small moves" in (change["group"] or "") for change in changes) == 32


def test_the_report_shows_the_worst_at_once_on_every_screen(browser, large):
    page = browser.new_page()
    for width, scheme in SCREENS:
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=scheme)
        page.goto((large / "report.html").as_uri())
        overview = page.locator(".nbpress-overview")
        expect(overview.locator("li").first).to_contain_text("46% accuracy: 0.953")
        expect(overview.locator("li").first).to_be_in_viewport(ratio=1)
        assert page.evaluate(CUT_OFF) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert violations(page, ".nbpress-overview") == []
        if folder := os.environ.get("NBPRESS_TEST_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"report-{width}-{scheme}.png"), full_page=True)

    assert page.locator(".nbpress-change:visible").count() == 7
    expect(page.locator("mark", has_text="1.512")).to_be_visible()
    for link in overview.get_by_role("link").all():
        link.click()
        expect(page.locator(":target")).to_be_in_viewport()
    page.close()


LIBRARY = """\
import json

def load():
    return json.loads("1")

def score():
    return 0.953
"""
LONG_LOG = """\
for n in range(50):
    print("a step of the training " * 4, n, lib.score() if n == 49 else 1)
"""
SETTINGS = '[[policy]]\nmatch = "docs/saved.*"\nmode = "saved"\nrehearse = {}'


def links(site):
    options = "--no-confirm", "--only", "live", "--only", "saved", "--html", "report.html"
    site.call("diff", "HEAD", *options, expect=1)
    report = BeautifulSoup(site.read("report.html"), "html.parser")
    return [link["href"] for link in report.select(".nbpress-change a")]


@pytest.mark.slow
def test_a_link_leads_only_to_the_new_output_and_keeps_a_warning_in_view(browser, tmp_path):
    site = Folder(tmp_path).site('html_theme = "sphinx_book_theme"', SETTINGS)
    site.write("docs/lib.py", LIBRARY)
    site.write("docs/live.ipynb", notebook("# Live", code("import lib\nlib.score()")))
    prose = "Prose.\n\n" * 60
    site.write(
        "docs/saved.ipynb", notebook("# Saved", prose, code(f"import lib\n{LONG_LOG}"), prose)
    )
    site.call("run", "--save", "docs/saved.ipynb")
    site.commit()
    site.build()
    site.edit("docs/lib.py", "0.953", "0.512")
    assert links(site) == []

    site.build()
    assert links(site) == [
        f"_build/html/{p}.html#nbpress-cell-{n}" for p, n in (("live", 2), ("saved", 3))
    ]
    with serving(site.root) as address:
        page = visit(browser, address, width=375, name="report")
        page.locator(".nbpress-change a", has_text="Saved").click()
        warning = page.locator(".nbpress-stale")
        expect(warning.locator("p").last).to_be_in_viewport(ratio=1)
        expect(warning).to_contain_text("0.953 -> 0.512 (-46%)")
        assert warning.locator("pre").evaluate("e => e.scrollWidth <= e.clientWidth")
        page.close()

    (site / "_build/html/live.html").unlink()
    assert links(site) == ["_build/html/saved.html#nbpress-cell-3"]
    site.write("_build/html/nbpress-pages.json", "damaged")
    assert links(site) == []


def test_a_failure_shows_the_librarys_frame_and_an_edited_file_is_no_run(site):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/saved.*"\nmode = "saved"')
    site.write("docs/lib.py", LIBRARY)
    site.write("docs/own.ipynb", notebook(code("import lib\nlib.load()")))
    site.write("docs/other.ipynb", notebook(code("import lib, json\njson.loads(str(lib.score()))")))
    site.write("docs/saved.ipynb", notebook(code("f()", outputs=[stream("cat")])))
    site.commit()
    site.write("docs/lib.py", LIBRARY.replace('"1"', '"one"').replace("0.953", "None"))
    site.edit("docs/saved.ipynb", "cat", "dog")

    said = site.call("diff", "HEAD", "--html", "report.html", expect=1)
    assert "saved, cell 1: same code, but another output was saved in the file" in said.stdout
    assert "not yet confirmed" not in said.stderr
    assert "look at line 4 of lib.py, in load," in said.stdout
    assert "the cell itself has not changed" in said.stdout
    assert "nbpress: raises" not in said.text
    report = BeautifulSoup(site.read("report.html"), "html.parser")
    overview = words(report.select_one(".nbpress-overview"))
    assert "own, cell 1 JSONDecodeError: Expecting value" in overview
    for in_view in (said.stdout, report.select(".nbpress-failure > pre")[1].text):
        assert '4     return json.loads("one")' in in_view
