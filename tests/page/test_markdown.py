"""Everyday notebook Markdown and titles, on both renderers, from one build each."""

import base64

import pytest

from support import code, markdown, notebook, words

CASES = {
    "images": '<img src="a.png" width="120">\n\n'
    '<div align="center">\n<img src="b.png" style="width: 50%" alt="B">\n</div>',
    "display math": "Before\n$$\na_1 * b_2 * c\n$$\nafter $$d$$ end.\n"
    "\\begin{align}e &= f\\end{align}",
    "table": "Intro\n| a | b |\n|:--|--:|\n| $x_1$ | $\\|y\\|$ |\n| `p\\|q` | $P(a|b)$ |",
    "prices": "From $5 to $10, or \\$20, but $x$ is math.",
    "details": "<details>\n<summary><b>here</b></summary>\n\n- *hidden*\n\n</details>\n\nShown.",
    "tasks": "- [x] done\n- [ ] open\n- [plain]",
    "strike": "~~old *text*~~ and ~5 to ~6",
    "alerts": "> [!NOTE]\n> Read `this`.\n\n> [!WARNING]\n>\n> - careful\n\n> [!OTHER] quote",
    "lookalikes": "Split on \\n or \\t, a^2+b^2, name__ and --verbose. For example::\n\n"
    "A. Smith wrote this.\n\n### Using C#\n\nHalf \\ud83d an emoji.",
    "inside": "> outer\n> > inner\n\nText\n\n- item\n  > quoted\n"
    "- table\n  | a | b |\n  |---|---|\n  | 1 | 2 |",
    "fences": '```python title="a.py"\n!pip install x\nf?\n```\n\n```{r}\nx <- 1\n```\n\n'
    "```mermaid\na --> b\n```\n\n```math\nx^2\n```",
    "media": '<video src="clip.mp4" controls></video>',
    "nesting": "***both*** and **bold `code`**\n- tight\n  1. inner\n\n---\nLine  \nbreak",
}
# The cells, the entry in the navigation, and the page's further headings.
TITLES = {
    "no_title": (["Text."], "No title", []),
    "only-sections": (["## One", "## Two"], "One", ["h2 Two"]),
    "rivals": (["# First", "## Sub", "# Second"], "First", ["h2 Sub", "h2 Second"]),
    "skips": (["# Top", "#### Deep", "## Back"], "Top", ["h2 Deep", "h2 Back"]),
    "low": (["### Low", "#### Lower"], "Low", ["h2 Lower"]),
    "late": (["##### Copyright", "# Late `code`"], "Late code", []),
    "html": (["<h1>Tagged</h1>", "Setext\n------"], "Tagged", ["h2 Setext"]),
}


@pytest.fixture(scope="module")
def site(blank):
    def pasted(mark):
        bundle = {"image/png": base64.b64encode(blank.picture(mark)).decode()}
        return markdown("![](attachment:image.png)", attachments={"image.png": bundle})

    blank.configure()
    cells = [f"## {name}\n\n{source}" for name, source in CASES.items()]
    blank.write("docs/all.ipynb", notebook("# All", pasted("first"), pasted("second"), *cells))
    blank.edit("docs/all.ipynb", "\\\\ud83d", "\\ud83d")
    shown = [
        {"text/markdown": "[`a`](https://example.org) $x$\n\n| h |\n|---|\n| cell |"},
        {"text/latex": "Sum $a$ and $b$"},
        {"text/html": '<img src="drawn.png">'},
        {"text/plain": "one\u2028two"},
    ]
    outputs = [{"output_type": "display_data", "data": data, "metadata": {}} for data in shown]
    blank.write("docs/shown.ipynb", notebook("# Shown", code("show()", outputs=outputs)))
    for name in ("clip.mp4", "drawn.png"):
        blank.write(f"docs/{name}", name)
    for name in "ab":
        blank.write(f"docs/{name}.png", blank.picture(name))
    for name, (cells, _, _) in TITLES.items():
        blank.write(f"docs/{name}.ipynb", notebook(*cells))
    blank.write("docs/prose.md", "# Prose\n\n```{tip}\nPlain MyST.\n```\n")
    blank.build()
    return blank


def section(site, name):
    return next(h.parent for h in site.content("all").select("h2") if words(h) == name)


def texts(tag, selector):
    return [words(found) for found in tag.select(selector)]


def test_images_keep_their_size_and_place(site):
    images = site.images("all")
    assert "120" in images["a"].get("style", "") + images["a"].get("width", "")
    assert "50%" in images["b"]["style"]
    assert images["b"].find_parent("div", align="center")


def test_attachments_of_one_name_stay_apart(site):
    assert list(site.images("all"))[:2] == ["first", "second"]


def test_display_math_may_touch_its_prose(site):
    found = section(site, "display math")
    formulas = texts(found, "div.math")
    assert formulas[:2] == [r"\[a_1 * b_2 * c\]", r"\[d\]"]
    assert r"\begin{align}e &= f\end{align}" in formulas[2]
    assert texts(found, "p") == ["Before", "after", "end."]


def test_math_in_tables(site):
    cells = texts(section(site, "table"), "td")
    assert cells == [r"\(x_1\)", r"\(\|y\|\)", "p|q", r"\(P(a|b)\)"]


def test_prices_are_not_math(site):
    found = section(site, "prices")
    assert texts(found, ".math") == [r"\(x\)"]
    assert "From $5 to $10, or $20, but" in words(found)


def test_details(site):
    details = section(site, "details").details
    assert texts(details, "summary b") == ["here"]
    assert texts(details, "li em") == ["hidden"]
    assert "Shown" not in words(details)


def test_task_lists(site):
    found = section(site, "tasks")
    assert [box.has_attr("checked") for box in found.select("li input")] == [True, False]
    assert texts(found, "li") == ["done", "open", "[plain]"]


def test_strikethrough(site):
    found = section(site, "strike")
    assert texts(found, "del") == ["old text"]
    assert "~5 to ~6" in words(found)


def test_alerts_are_admonitions(site):
    found = section(site, "alerts")
    assert texts(found, ".admonition.note") == ["Note Read this."]
    assert texts(found, ".admonition.warning li") == ["careful"]
    assert texts(found, "blockquote") == ["[!OTHER] quote"]


def test_nested_markup(site):
    found = section(site, "nesting")
    assert texts(found, "em strong, strong em") == ["both"]
    assert texts(found, "strong code") == ["code"]
    assert texts(found, "ul ol li") == ["inner"]
    assert found.hr
    assert found.select("br, .line-block")


@pytest.mark.parametrize("name", TITLES)
def test_one_entry_in_the_navigation(site, name):
    _, title, headings = TITLES[name]
    assert texts(site.body("index"), f'.toctree-l1 > a[href^="{name}.html"]') == [title]
    found = site.content(name).select("h1, h2, h3, h4, h5, h6")
    assert [f"{tag.name} {words(tag)}" for tag in found] == [f"h1 {title}", *headings]


def test_an_ordinary_myst_page_stands_beside_them(site):
    assert texts(site.body("prose"), ".admonition.tip") == ["Tip Plain MyST."]


def test_plain_text_that_looks_like_other_markup_stays_text(site):
    found = section(site, "lookalikes")
    assert texts(found, "p") == [
        r"Split on \n or \t, a^2+b^2, name__ and --verbose. For example::",
        "A. Smith wrote this.",
        "Half \ufffd an emoji.",
    ]
    assert texts(found, "h3, li") == ["Using C#"]


def test_quotes_and_tables_need_no_blank_line_inside_other_blocks(site):
    found = section(site, "inside")
    assert texts(found, "blockquote blockquote") == ["inner"]
    assert texts(found, "li blockquote") == ["quoted"]
    assert texts(found, "li td") == ["1", "2"]


def test_any_fence_is_shown(site):
    found = section(site, "fences")
    assert texts(found, "pre") == ["!pip install x f?", "x <- 1", "a --> b"]
    assert texts(found, "div.math") == [r"\[x^2\]"]


def test_outputs_are_repaired_too_and_embedded_files_are_copied(site):
    page = site.content("shown")
    assert texts(page, "a[href='https://example.org'] code") == ["a"]
    assert texts(page, "td") == ["cell"]
    assert texts(page, "span.math") == [r"\(x\)", r"\(a\)", r"\(b\)"]
    assert texts(page, "pre")[-1] == "one two"
    for name in ("clip.mp4", "drawn.png"):
        assert site.read(f"_build/html/{name}") == name
