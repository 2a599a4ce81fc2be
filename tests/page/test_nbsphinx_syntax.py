"""What authors write for stock nbsphinx, which reads Markdown with pandoc. None is on PATH here."""

import pytest

from support import code, notebook, words

# Markdown, a CSS selector, and the text of what it must find.
CASES = {
    "footnote": ("Text[^a].\n\n[^a]: The *note*.", "a.footnote-reference", ["[1]"]),
    "inline note": ("Text^[In place].", "a.footnote-reference", ["[2]"]),
    "no footnote": ("Match [^abc] here.", "p", ["Match [^abc] here."]),
    "definitions": ("Term\n: Its *meaning*.", "dt, dd em", ["Term", "meaning"]),
    "alert": (
        '<div class="alert alert-warning">\n\nMind\n\nThe *gap*.\n\n</div>',
        ".admonition.warning > .admonition-title, .admonition em",
        ["Mind", "gap"],
    ),
    "citation": ('<cite data-cite="knuth">Knuth</cite>', "strong", ["cited knuth"]),
    "fenced div": ("::: warning\nCareful.\n:::", ".admonition.warning p + p", ["Careful."]),
    "span": ("[small *caps*]{.smallcaps}", ".smallcaps em", ["caps"]),
    "grid table": ("+---+---+\n| a | b |\n+===+===+\n| 1 | 2 |\n+---+---+", "td", ["1", "2"]),
    "caption": ("| a |\n|---|\n| 1 |\n\nTable: Sizes", "caption", ["Sizes"]),
    "line block": ("| One\n| Two", ".line", ["One", "Two"]),
    "letters": ("a) One\nb) Two", "ol.loweralpha > li", ["One", "Two"]),
    "examples": ("(@) One\n(@) Two", "ol.arabic > li", ["One", "Two"]),
    "environment": (r"\begin{center}a\end{center}", "pre", [r"\begin{center}a\end{center}"]),
    "macro": (r"\newcommand{\R}{\mathbb{R}}", ".math", [r"\(\newcommand{\R}{\mathbb{R}}\)"]),
    "equation": (r"See \eqref{euler}.", ".math", [r"\eqref{euler}"]),
    "raw reST": ("```{=rst}\n.. tip:: Inside\n```", ".admonition.tip p + p", ["Inside"]),
    "space in a target": ("[a *b*](https://example.org/a b)", "a[href$='/a%20b'] em", ["b"]),
    "space in an image": ("![a](my plot.png) b", "p:has(img[alt=a])", ["b"]),
    "uneven table": ("| a | b |\n|---|\n| 1 | 2 |\n\na|b\n-|-|-\n3|4", "td", ["1", "2", "3", "4"]),
    "named heading": ("[Named heading], [it][named heading], [x]", "p a", ["Named heading", "it"]),
    "after a comment": ("<!-- *a* --> Read *b*.\n\n<style>p {}</style> *c*", "em", ["b", "c"]),
    "quoted heading": ("> ### Quoted", "[id=quoted]", ["Quoted"]),
    "object": ("[the function](api.rst#lib.f)", "a[href='api.html#lib.f']", ["the function"]),
}
CONF = """
from docutils import nodes
from docutils.parsers.rst import roles
import jupytext

def cite(name, written, key, *context):
    return [nodes.strong("", f"cited {key}")], []

roles.register_local_role("cite", cite)
nbsphinx_custom_formats = {".Rmd": lambda text: jupytext.reads(text, "Rmd")}
"""

pytestmark = pytest.mark.parametrize("blank", ["nbsphinx"], indirect=True)


def raw(mime, source):
    return {"cell_type": "raw", "metadata": {"raw_mimetype": mime}, "source": source}


@pytest.fixture(scope="module")
def site(blank):
    blank.configure(CONF)
    cells = [f"## {name}\n\n{source}" for name, (source, _, _) in CASES.items()]
    blank.write("docs/all.ipynb", notebook("# All", *cells, "## End", "Two\nlines\n---"))
    shown = {"output_type": "display_data", "data": {"text/markdown": "*output*"}, "metadata": {}}
    raws = notebook(
        "# Raw",
        raw("text/markdown", "*markdown*"),
        raw("text/html", "<em>html</em>"),
        raw("text/latex", r"\emph{latex}"),
        raw("text/restructuredtext", "Part\n----\n\n*rest*"),
        code("show()", outputs=[shown]),
    )
    blank.write("docs/raw.ipynb", raws)
    blank.write("docs/my plot.png", blank.picture("plot"))
    blank.write("docs/custom.Rmd", "# Custom\n\n*prose*\n\n```{python}\n1\n```\n")
    blank.write("docs/api.rst", "API\n===\n\n.. py:function:: lib.f()\n")
    blank.build(PATH="")
    return blank


@pytest.mark.parametrize("name", CASES)
def test_syntax(site, name):
    _, selector, expected = CASES[name]
    section = site.content("all").find(id=name.replace(" ", "-"))
    assert [words(tag) for tag in section.select(selector)] == expected


def test_a_heading_of_two_lines_has_an_id_of_one(site):
    assert site.content("all").select("section")[-1]["id"] == "Two-lines"


def test_footnotes_keep_their_text(site):
    notes = site.content("all").select("aside.footnote > p")
    assert [words(note) for note in notes] == ["The note.", "In place"]


def test_raw_cells_and_custom_formats(site):
    page = site.content("raw")
    assert [words(tag) for tag in page.select("em")] == ["markdown", "html", "rest", "output"]
    assert words(page.h2) == "Part"
    assert words(site.content("custom").em) == "prose"


@pytest.mark.slow
def test_latex_gets_what_is_meant_for_it(site):
    site.build(builder="latex", PATH="")
    (tex,) = (path.read_text() for path in site.root.glob("_build/latex/*.tex"))
    for expected in (r"\emph{latex}", r"\newcommand{\R}", r"\eqref{euler}", r"\begin{footnote}"):
        assert expected in tex
    assert "<em>" not in tex
