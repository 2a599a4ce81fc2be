"""Positions of spans in generated Markdown, and the scanner's behaviour on damaged input."""

import itertools
import random
import sys

import pytest

from nbpress._base import limits
from nbpress._base.errors import ProjectError
from nbpress._markdown.outline import Outline
from nbpress._markdown.scan import scan_cells
from nbpress._notebook.model import Cell

PIECES = [
    ("code", "`a * b`"),
    ("code", "`` a`b ``"),
    ("code", "<code>a</code>"),
    ("em", "*a b*"),
    ("em", "_a_"),
    ("strong", "**a `b`**"),
    ("em", "***a***"),
    ("strike", "~~a~~"),
    ("math", "$a_1 * [b](c)$"),
    ("link", "[a](b)"),
    ("link", '[a [1] `]` \\] &amp;](<b c> "t")'),
    ("link", "[![a](b)](c)"),
    ("link", "[a][label]"),
    ("link", "[label]"),
    ("link", "<https://example.org/a_b_>"),
    ("link", "https://example.org/a_(b)"),
    ("link", "www.example.org"),
    ("link", "me@example.org"),
    ("link", '<a href="b">a *b*</a>'),
    ("image", "![a *b*](c)"),
    ("image", '<img src="a" width=3>'),
    ("anchor", '<a id="a"></a>'),
    ("html", "<!-- [a](b) -->"),
]
WORDS = ["word", "1", "é😀", "&lt;", "a\\*b", "a\\|b", "x.", "a#b"]
ONE_LINE = ["{}", "## {}", "## {} ##", "{}\n---", "| a | b |\n|---|---|\n| a | {} |", "<h2>{}</h2>"]
PREFIXES = [("", ""), ("> ", "> "), ("> ", ""), ("- ", "  "), ("1. ", "   "), ("-\t", "\t")]
PREFIXES += [("> 1. ", ">    "), ("> > ", "> > "), (">\t", ">\t"), ("  ", "     ")]
SHARDS = [
    *"[]()<>`*_~$\\!#|-&\"'=:@ \t\n\n\0\x0c\xa0\u2028é\ud800\U000f0000",
    *("a", "1. ", "> ", "    ", "```", "$$", "<a href=x>", "</a>", "<code>", "</code>", "<div>"),
    *("<!--", "-->", "http://a.b", "www.", "[a]: b", "](", "|-|-|", "\\begin{align}", "<h1>"),
    *("\\end{align}", "</h1>", "&amp;", "![", "<img src=a>", "\n\n", "[a](b)", "**"),
]
REPEATED = [
    *("[a](b) ", "[", "![", "[a](", "[a]", "`a` ", "$a$ ", "$", "$$a$$ ", "*a ", "<a href=b>"),
    *("<!--", "http://a.b ", "a@", "\\begin{align}", "a\n", "- a\n", "# a\n", "| a |\n|-|\n"),
    *("    a\n\n$b$\n\n", "[a]: b\n", "<code>a</code>", "</a>", "&", "<", "a_", "> $a$\n"),
]


def scan(source):
    return scan_cells([Cell("markdown", source, 1)], "a.ipynb")[1]


def make_block(rng):
    pieces = rng.choices(PIECES, k=rng.randint(1, 5))
    parts = [rng.choice(WORDS)]
    for _, written in pieces:
        parts += [written, rng.choice(WORDS)]
    if rng.random() < 0.4:
        return rng.choice(ONE_LINE).format(" ".join(parts)), pieces
    first, later = rng.choice(PREFIXES)
    # A line that starts with a comment would open a block of HTML.
    gaps = [" " if part[:2] == "<!" else rng.choice([" ", " ", f"\n{later}"]) for part in parts]
    return first + "".join(itertools.chain(*zip(["", *gaps[1:]], parts, strict=True))), pieces


def assert_nested(spans, start, end, source):
    for span in spans:
        assert start <= span.start <= span.end <= end, source
        if span.children:
            assert span.start <= span.inner[0] <= span.inner[1] <= span.end, source
            assert_nested(span.children, *span.inner, source)
        start = span.end


@pytest.mark.parametrize("seed", range(4))
def test_each_span_covers_exactly_what_was_written(seed):
    rng = random.Random(seed)
    for _ in range(150):
        blocks = [make_block(rng) for _ in range(rng.randint(1, 3))]
        source = "\n\nbreak\n\n".join(text for text, _ in blocks) + "\n\n[label]: target"
        found = [
            (span.kind, source[span.start : span.end])
            for block in scan(source).blocks
            for span in block.spans
            if span.kind not in ("text", "softbreak")
        ]
        assert found == [piece for _, pieces in blocks for piece in pieces], source


@pytest.mark.parametrize("seed", range(4))
def test_any_input_gives_spans_that_nest_in_order(seed):
    rng = random.Random(seed)
    for _ in range(1000):
        source = "".join(rng.choices(SHARDS, k=rng.randint(1, 25)))
        document = scan(source)
        Outline((Cell("markdown", source, 1),), {1: document}).find("a")
        for block in document.blocks:
            assert_nested(block.spans, block.start, block.end, source)
        for span in document.walk():
            written = source[span.start : span.end]
            if span.kind == "link" and span.form == "inline":
                assert written[0] + source[span.inner[1]] + written[-1] == "[])", source
            elif span.kind == "code" and span.form != "html":
                assert written[0] + written[-1] == "``", source


def steps(source):
    """Count the lines of Python that a scan runs, which unlike time does not vary."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        scan(source)
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize("piece", REPEATED)
def test_work_grows_no_faster_than_the_input(piece):
    scan(piece)
    assert steps(piece * 600) < 2.5 * steps(piece * 300)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("> " * 10_000 + "a", "nested deeper"),
        ("- " * 10_000 + "a", "nested deeper"),
        ("*a " * 200 + "b" + " a*" * 200, "nested deeper"),
        ("a" * (limits.MARKDOWN_CELL_BYTES + 1), "over the limit"),
    ],
    ids=["quotes", "lists", "emphasis", "size"],
)
def test_input_past_a_limit_is_refused_with_its_cell(source, cause):
    with pytest.raises(ProjectError, match=f"a.ipynb, cell 1: .*{cause}"):
        scan(source)


@pytest.mark.parametrize("banner", [">" * 60, ">" * 60 + " Results", "> " * 60, "+ " * 60])
def test_a_banner_is_text(banner):
    (document,) = scan_cells([Cell("markdown", f"Above\n{banner}\n\n{banner}")], "a").values()
    assert [block.containers for block in document.blocks] == [(), ()]
    assert document.blocks[1].plain_text == banner.strip()
