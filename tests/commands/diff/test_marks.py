"""The order of the report, and that each change in it is marked and in view."""

import base64
import io
import json
import random

import matplotlib.figure
import pytest
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright

from support import Folder, code, notebook, stream, words
from support.browser import CHROMIUM, launch


def display(data):
    return {"output_type": "display_data", "data": data, "metadata": {}}


def plot(dot):
    image, file = Image.new("RGB", (400, 300), "white"), io.BytesIO()
    ImageDraw.Draw(image).ellipse((dot, 200, dot + 10, 210), "blue")
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def table(value, colour="red"):
    head = "".join(f"<th>column{n}</th>" for n in range(16))
    cells = [[f"{row}.{n}5" for n in range(16)] for row in range(30)]
    cells[20][13] = value
    rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in cells)
    rows = rows.replace("<td>", '<td id="T_a_row0_col0">', 1)
    style = f"<style>#T_a_row0_col0 {{ background-color: {colour}; }}</style>"
    return display({"text/html": f"{style}<table><tr>{head}</tr>{rows}</table>"})


def cells(is_new):
    def either(old, new):
        return new if is_new else old

    metrics = (f"metric{n} {n + 0.5 + 100 * (is_new and n % 2)}\n" for n in range(20))
    long = [f"line {n} value 1.5\n" for n in range(80)]
    long[55] = f"line 55 {'padding ' * 60}value {either(1.5, 2.5)}\n"
    beside = f'<img src="data:image/png;base64,{plot(1)}"> {either("cat", "dog")}'
    outputs = {
        "dtype_a": [stream(f"a: {either('object', 'str')}\n")],
        "plots": [display({"image/png": plot(300 + 10 * (is_new and n == 3))}) for n in range(6)],
        "checks": [stream(f"ok\nok\n{either('ok', 'FAIL')}\nok\n")],
        "metrics": [stream("".join(metrics))],
        "long": [stream("".join(long))],
        "table": [table(either("1.5", "2.5"))],
        "styled": [table("1.5", either("red", "blue"))],
        "logged": [stream(f"INFO:root:loss {either(0.25, 0.75)}\n", "stderr")],
        "math": [display({"text/latex": f"$x + {either('y', 'z')}$", "text/plain": "<Math>"})],
        "beside": [display({"text/html": beside})],
        "dtype_b": [stream(f"b: {either('object', 'str')}\n")],
        "error": [
            {"output_type": "error", "ename": either("KeyError", "OSError")}
            | {"evalue": "x", "traceback": []}
        ],
    }
    return [code(name, outputs=shown) for name, shown in outputs.items()]


def entry(files, libraries):
    inputs = {"files": files, "libraries": libraries}
    stated = {"sources": ["docs/a.ipynb"], "address": "a/", "is_complete": True}
    return stated | {"run": inputs, "recorded": {"files": {}, "libraries": {}}}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("marks"))
    for name, version in (("old", "2.3"), ("new", "3.1")):
        folder.write(f"{name}/a.ipynb", notebook("# Title\n## Part", *cells(name == "new")))
        entries = {"a": entry({"same.py": "1", "lib.py": version}, {"pandas": version, "six": "1"})}
        pages = {"a": name} | ({"fresh": name} if name == "new" else {})
        folder.write(
            f"{name}/nbpress-pages.json", {"version": 1, "pages": pages, "entries": entries}
        )
    folder.write("new/fresh.ipynb", notebook("# A fresh page", code("f()", outputs=[stream("42")])))
    outcome = folder.call("diff", "old", "new", "--json", "--html", "out/report.html", expect=1)
    folder.changes = json.loads(outcome.stdout)["changes"]
    folder.report = BeautifulSoup(folder.read("out/report.html"), "html.parser")
    return folder


def card(sites, source):
    return sites.report.find("pre", string=lambda text: text and text.strip() == source).parent


def marks(shown):
    found = (shown.select(f".nbpress-{side} mark:not(details mark)") for side in ("old", "new"))
    return [[mark.text for mark in side] for side in found]


def test_errors_and_numbers_come_first_and_like_changes_fold(sites):
    names = [None, None, *(cell["source"] for cell in cells(True))]
    assert [names[change["cell"] or 0] for change in sites.changes] == [
        *("error", "metrics", "logged", "long", "table"),
        *("dtype_a", "checks", "styled", "math", "beside", "dtype_b", "plots", None),
    ]
    assert [change["cell"] for change in sites.changes if change["group"]] == [2, 12]
    (group,) = sites.report.select(".nbpress-group")
    assert "The same change in 2 cells: object -> str" in words(group)
    printed = sites.call("diff", "old", "new", expect=1).stdout
    assert "change: object -> str\n  where: a, cell 2; a, cell 12" in printed


def test_a_change_names_its_causes_and_leads_to_its_cell(sites):
    first = sites.changes[0]
    assert first["causes"] == ["lib.py", "pandas 2.3 -> 3.1"]
    assert first["link"] == "a/#nbpress-cell-13"
    link = card(sites, "error").a
    assert link["href"] == "../new/a/#nbpress-cell-13"
    assert words(link) == "Title \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} Part"
    assert "pandas 2.3 -> 3.1" in sites.call("diff", "old", "new", "--markdown", expect=1).stdout


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        ("metrics", [f"{n}.5" for n in range(1, 20, 2)], [f"{n}.5" for n in range(101, 120, 2)]),
        ("checks", ["ok"], ["FAIL"]),
        ("long", ["1.5"], ["2.5"]),
        ("table", ["1.5"], ["2.5"]),
        ("styled", ["red"], ["blue"]),
        ("logged", ["0.25"], ["0.75"]),
        ("math", ["y"], ["z"]),
        ("beside", ["cat"], ["dog"]),
    ],
)
def test_exactly_what_changed_is_marked(sites, source, old, new):
    assert marks(card(sites, source)) == [old, new]


def test_the_rest_is_folded_and_a_table_keeps_its_heading(sites):
    folds = card(sites, "long").select("summary")
    assert list(map(words, folds)) == ["53 unchanged lines", "22 unchanged lines"]
    shown = card(sites, "table").table
    assert [words(heading) for heading in shown.select("th")] == ["column0", "column1", "column13"]
    assert len(card(sites, "plots").select("img")) == 2


def test_plain_text_points_at_the_change_too(sites):
    *_, line, carets = sites.changes[3]["diff"].split("\n")
    assert line[carets.index("^") : len(carets)] == "2.5"
    heading, *_, row = sites.changes[4]["diff"].split("\n")
    assert heading == "  column0 | column1 | ... | column13"
    assert row == "+   20.05 |   20.15 | ... |      2.5"


def test_plots_with_other_lettering_come_last_and_are_folded(folder, built):
    def site(is_smooth, word):
        with matplotlib.rc_context({"text.antialiased": is_smooth}):
            figure, file = matplotlib.figure.Figure(figsize=(4, 3)), io.BytesIO()
            figure.subplots().set(xlim=(0, 10), ylim=(0, 10), title="Three dots", xlabel="width")
            figure.savefig(file, format="png", bbox_inches="tight")
        shown = [display({"image/png": base64.b64encode(file.getvalue()).decode()})]
        plots = [code(f"plot({n})", outputs=shown) for n in range(2)]
        return {"a": notebook(*plots, code("f()", outputs=[stream(word)]))}

    sites = built("old", site(True, "cat")), built("new", site(False, "dog"))
    printed = folder.call("diff", *sites, "--html", "report.html", expect=1).stdout
    assert printed.startswith("a, cell 3: ")
    assert (
        "2 cells: only the lettering of a picture changed\n  where: a, cell 1; a, cell 2" in printed
    )
    report = BeautifulSoup(folder.read("report.html"), "html.parser")
    assert len(report.select("img")) == len(report.select("details img")) == 4


def test_an_added_page_shows_its_title_and_outputs(sites):
    shown = words(card(sites, "f()"))
    assert "A fresh page" in shown
    assert shown.endswith("42")


@pytest.mark.parametrize("seed", range(5))
def test_every_changed_number_is_marked_and_no_other(folder, built, seed):
    rng = random.Random(seed)
    old = [rng.randrange(1000) + 0.5 for _ in range(rng.randrange(1, 200))]
    changed = sorted(rng.sample(range(len(old)), rng.randint(1, len(old))))
    new = [value + 5000 * (index in changed) for index, value in enumerate(old)]
    for name, values in (("old", old), ("new", new)):
        printed = "".join(f"row {index} loss {value}\n" for index, value in enumerate(values))
        built(name, {"a": notebook(code("f()", outputs=[stream(printed)]))})
    folder.call("diff", "old", "new", "--html", "report.html", expect=1)
    report = BeautifulSoup(folder.read("report.html"), "html.parser")
    for side, values in (("old", old), ("new", new)):
        marked = [float(mark.text) for mark in report.select(f".nbpress-{side} mark")]
        assert marked == [values[index] for index in changed]


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_in_a_browser_each_mark_is_in_view(sites):
    beyond_the_edge = """() => [...document.querySelectorAll("mark")]
        .filter(mark => mark.checkVisibility() && mark.getBoundingClientRect().right > innerWidth)
        .map(mark => mark.textContent)"""
    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.goto((sites / "out/report.html").as_uri())
        for width, scheme in ((375, "dark"), (1280, "light")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(beyond_the_edge) == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            found = Axe().run(page)
            assert found.violations_count == 0, found.generate_report()
        picture = page.get_by_alt_text("The new picture")
        whole, outline = (
            picture.bounding_box(),
            page.locator(".nbpress-outline").last.bounding_box(),
        )
        assert outline["x"] - whole["x"] <= 315 <= outline["x"] + outline["width"] - whole["x"]
        assert outline["width"] < 60
        page.get_by_label("Enlarge").check()
        assert picture.bounding_box()["width"] > 2 * whole["width"]
