"""Random Markdown comes out of a build as it does out of markdown-it, which follows CommonMark."""

import random
import re

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from support import notebook

PIECES = [
    *("word", "two words", " ", " ", "*", "**", "_", "__", "`", "``", "[", "]", "\\*", "&amp;"),
    *("](https://example.org/a)", "[text](https://example.org/b)", "<https://example.org/c> "),
    *("\n", "\n", "\n\n", "\n- ", "\n1. ", "\n> ", "\n  ", "\n\n    ", "\n```\n", "é", "{{", "!"),
]
STRUCTURE = ["a", "blockquote", "code", "em", "li", "ol", "pre", "strong", "ul"]


def outline(tag):
    """Return the text, and each element with its text. White space is left out."""
    for code in tag.select("pre > code"):
        code.unwrap()
    found = [tag, *tag.find_all(STRUCTURE)]
    return [(t.name in STRUCTURE and t.name, re.sub(r"\s", "", t.text)) for t in found]


def test_random_markdown(blank):
    rng, reference = random.Random(12), MarkdownIt("commonmark")
    sources = ("".join(rng.choices(PIECES, k=rng.randint(3, 14))) for _ in range(400))
    expected = {
        source: BeautifulSoup(reference.render(source), "html.parser") for source in sources
    }
    # Jupyter, unlike CommonMark, links a bare address. Headings and images have their own tests.
    cases = [
        source
        for source, html in expected.items()
        if "](http" not in html.text and not html.select("h1, h2, img")
    ]
    assert len(cases) > 200
    blank.configure("smartquotes = False")
    cells = [cell for n, source in enumerate(cases) for cell in (f"## Case {n}", source)]
    blank.write("docs/random.ipynb", notebook("# Random", *cells))
    blank.build()
    for source, section in zip(cases, blank.content("random").select("h2"), strict=True):
        shown = section.parent
        section.extract()
        assert outline(shown) == outline(expected[source]), source
