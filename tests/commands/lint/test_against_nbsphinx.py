"""Generated links in generated contexts, held against a stock nbsphinx build with real pandoc.

NBPRESS_TEST_SEEDS="1 2 3" tries other seeds.
"""

import functools
import json
import os
import random
import re
from dataclasses import dataclass
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from support import Folder, notebook, words

SEEDS = os.environ.get("NBPRESS_TEST_SEEDS", "0").split()
NOTEBOOKS, SAMPLES_EACH = 10, 40
JUPYTER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
JUPYTER.normalizeLinkText = str

CODE = ["f", "a_b", "__x__", "*a", "a*b*c", "T<U>", "x[0]", "f(a, b=1)", "a&b", "$HOME", "@dec"]
CODE += ["a~b~", "x^2^", "_p", "p_", "#if", "{k: v}", "%time", "a.b", "&amp;", "é", "-x", "--y"]
PROSE = [("plain", "plain"), ("two words", "two words"), ("**bold**", "bold"), ("*it*", "it")]
PROSE += [("[7]", "[7]"), ("a\\_b", "a_b"), ("1 &lt; 2", "1 < 2"), ("v~1~2", "v~1~2")]
PROSE += [("2^n^", "2^n^"), ("naïve", "naïve"), ("a@b", "a@b"), ("C++", "C++"), ("$x$", "x")]
PATHS = ["a", "a/b.html", "a_b", "_a/b", "a_(b)", "a?x=1&y=2", "a#b", "é", "a%20b", "~a", "a-b"]
PATHS += ["__a__.py", "a/", "a,b", "a:b", "@a", "a?b?c", "a_(b)_c", "a+b", "a#b_c", "a/_b_/c"]
HEADINGS = {
    "Plain Words": ["Plain-Words", "plain-words"],
    "2. Go on!": ["2.-Go-on!", "2-go-on"],
    "Über (old)": ["Über-(old)", "%C3%9Cber-%28old%29", "über-old"],
    "Use f.g": ["Use-f.g", "use-fg"],
    "a) First": ["a%29-First", "a-first"],
}
CONTEXTS = [
    *["Before LINK after."] * 4,
    *("LINK", "LINK opens it", "It ends with LINK.", "See (LINK), then", "Is it LINK?"),
    *("One: LINK; two", "中文 LINK 中文", "见\uff1aLINK\u3002好", "A line\nLINK\nand a third"),
    *("`code` LINK `more`", "**Bold** LINK *it*", "In std::map see LINK too", "For $y$ LINK $z$"),
    *("**Do LINK now**", "*Do LINK*", "_LINK now_", "**LINK**", "***Do LINK now***"),
    *("**Do *see LINK* now**", "*Do (LINK) now*", "> **Quoted\n> LINK\n> on**", "***(LINK)***"),
    *("LINK<br>Next line", "Line<br>LINK", "<b>LINK</b> too", "**A (*b* LINK), c**"),
    *("- item LINK\n- next", "1. one\n   LINK two", "> quoted LINK\n> on", "### Title LINK"),
    *("| h | i |\n|---|---|\n| LINK | x |", '<div class="alert">\n\nNote LINK here\n\n</div>'),
]


@dataclass
class Sample:
    source: str
    text: str
    href: str
    is_bare: bool


def make_text(rng):
    pieces = [
        (f"`{(code := rng.choice(CODE))}`", code) if rng.random() < 0.4 else rng.choice(PROSE)
        for _ in range(rng.choice([1, 1, 2, 3]))
    ]
    return (" ".join(side) for side in zip(*pieces, strict=True))


def make_sample(rng, number):
    form = rng.choice(["inline"] * 3 + ["html", "full", "bare", "bare", "www", "angle", "local"])
    href = f"https://example.org/{number}/{rng.choice(PATHS)}"
    written, text = make_text(rng)
    definition = ""
    if form == "local":
        heading = rng.choice(list(HEADINGS))
        file = rng.choice(["other.ipynb", "./other.ipynb", "other"])
        link = f"[{written}]({file}#{rng.choice(HEADINGS[heading])})"
        href = f"other.html#{heading.replace(' ', '-')}"
    elif form == "inline":
        link = f"[{written}]({href}{rng.choice(['', '', ''' 'T' ''', ' (T)'])})"
    elif form == "html":
        link = f'<a href="{href.replace("&", "&amp;")}" target="_blank">{written}</a>'
    elif form == "full":
        link, definition = f"[{written}][r{number}]", f"\n\n[r{number}]: {href}"
    elif form == "www":
        link = text = href.replace("https://", "www.")
        href = f"http://{link}"
    else:
        link, text = f"<{href}>" if form == "angle" else href, href
    source = rng.choice(CONTEXTS).replace("LINK", link) + definition
    return Sample(source, text, href, form in ("bare", "www"))


def cell_of(samples):
    return "# Title" + "".join(f"\n\n## S{n}\n\n{s.source}" for n, s in enumerate(samples))


def sources_in(cell):
    return re.split(r"\n\n## S\d+\n\n", cell)[1:]


@functools.cache
def in_jupyter(source):
    return BeautifulSoup(JUPYTER.render(source), "html.parser")


def looks_in_jupyter(source):
    """Return each visible character with its styles."""
    return [
        (char, {tag.name for tag in text.parents} - {"a"})
        for text in in_jupyter(source).find_all(string=True)
        for char in text
        if not char.isspace()
    ]


def works(section, sample, source):
    """Tell whether the page has the link, and the words that Jupyter shows."""
    links = [(words(a), unquote(a["href"])) for a in section.select("a[href]")]
    shown = words(section).partition(" ")[2].replace("\\(", "$").replace("\\)", "$")
    expected = words(in_jupyter(source.replace(sample.text, "BARE") if sample.is_bare else source))
    return links == [(sample.text, unquote(sample.href))] and shown == expected.replace(
        "BARE", sample.text
    )


@dataclass
class Trial:
    sample: Sample
    fixed: str
    rules_before: list[str]
    rules_after: list[str]
    worked_before: bool
    works_after: bool


def rules_by_sample(folder, *arguments):
    found = {}
    report = json.loads(folder.nbpress("lint", "--json", *arguments, expect=None).stdout)
    assert not report["errors"]
    for finding in report["findings"]:
        lines = json.loads(folder.read(finding["file"]))["cells"][0]["source"].split("\n")
        number = sum(line.startswith("## S") for line in lines[: finding["line"]]) - 1
        found.setdefault((finding["file"], number), []).append(finding["rule"])
    return found


@pytest.fixture(scope="module", params=SEEDS)
def trials(request, tmp_path_factory):
    rng, folder = random.Random(request.param), Folder(tmp_path_factory.mktemp("stock"))
    folder.write("docs/conf.py", 'extensions = ["nbsphinx"]\nhtml_theme = "basic"\n')
    folder.write("docs/index.rst", "Home\n====\n")
    folder.write("docs/other.ipynb", notebook("# Other\n\n## " + "\n\n## ".join(HEADINGS)))
    books = [[make_sample(rng, n) for n in range(SAMPLES_EACH)] for _ in range(NOTEBOOKS)]
    for number, samples in enumerate(books):
        for state in ("typed", "fixed"):
            folder.write(f"docs/{state}{number}.ipynb", notebook(cell_of(samples)))
    folder.nbpress("lint", "--fix", *sorted(folder.root.glob("docs/fixed*")), expect=None)
    rules = rules_by_sample(folder, "docs")
    folder.build(strict=False)
    found = []
    for number, samples in enumerate(books):
        names = f"typed{number}", f"fixed{number}"
        pages = [folder.body(name) for name in names]
        fixed = sources_in(json.loads(folder.read(f"docs/{names[1]}.ipynb"))["cells"][0]["source"])
        for index, sample in enumerate(samples):
            reported = [rules.get((f"docs/{name}.ipynb", index), []) for name in names]
            worked = [works(page.find(id=f"S{index}"), sample, sample.source) for page in pages]
            found.append(Trial(sample, fixed[index], *reported, *worked))
    return folder, found


def test_what_it_leaves_alone_works(trials):
    assert [t.sample.source for t in trials[1] if not t.rules_before and not t.worked_before] == []


def rules_for_another_pandoc(sample):
    """Only pandoc 2 drops spaces in emphasis, and only pandoc 3 cuts a non-ASCII <address>."""
    is_angled = f"<{sample.href}>" in sample.source and not sample.href.isascii()
    return {"link-in-emphasis"} | ({"bare-url"} if is_angled else set())


def test_what_it_calls_broken_is_broken(trials):
    false_alarms = [
        (trial.sample.source, trial.rules_before)
        for trial in trials[1]
        if trial.worked_before and set(trial.rules_before) - rules_for_another_pandoc(trial.sample)
    ]
    assert false_alarms == []


def test_after_a_fix_each_link_works_or_is_reported_and_untouched(trials):
    assert [t.fixed for t in trials[1] if not t.rules_after and not t.works_after] == []
    assert [t.fixed for t in trials[1] if t.rules_after and t.fixed != t.sample.source] == []


def test_most_broken_links_are_cured(trials):
    broken = [trial for trial in trials[1] if not trial.worked_before]
    assert sum(trial.works_after for trial in broken) > 0.75 * len(broken) > 100


def test_a_fix_changes_nothing_that_jupyter_shows(trials):
    for trial in trials[1]:
        sample = trial.sample
        # markdown-it links no bare address, so it would read the underscores in one as emphasis.
        escaped = sample.text.replace("_", "\\_") if sample.is_bare else sample.text
        if trial.fixed != sample.source:
            before = sample.source.replace(sample.text, escaped)
            assert looks_in_jupyter(trial.fixed) == looks_in_jupyter(before), trial.fixed


def test_a_second_fix_changes_nothing(trials):
    folder = trials[0]
    fixed = sorted(folder.root.glob("docs/fixed*"))
    assert folder.nbpress("lint", "--diff", *fixed, expect=None).stdout == ""
