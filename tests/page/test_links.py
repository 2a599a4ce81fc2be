"""Every kind of link, on both renderers, from one build each."""

import os

import pytest

from support import Folder, markdown, notebook, words

URL = "https://example.org/a"
BLOB = "https://github.com/owner/name/blob/main"
TWIN = "---\njupytext:\n  formats: ipynb,md:myst\n---\n\n"
OTHER = "# Other\n\n## My Section\n\n## What is `jit`?\n\n## Café (beta)\n\n## Again\n\n## Again"
NOTE = "```{note}\nMind.\n```"

# Markdown, then the text and the target of each link that it must give.
CASES = {
    "code": (f"[`__init__` and `A<T> --x`]({URL})", [("__init__ and A<T> --x", URL)]),
    "code like other syntax": (
        f"[`{{{{ name }}}}`]({URL}) [`[^a-z]`]({URL}) [`{{% if %}}`]({URL}) [`a|b$`]({URL})",
        [(text, URL) for text in ("{{ name }}", "[^a-z]", "{% if %}", "a|b$")],
    ),
    "bibliography": (
        f"[2]: [A paper]({URL}). Two authors, 2020.\n\n[3]: [Another]({URL}2)",
        [("A paper", URL), ("Another", URL + "2")],
    ),
    "heading id": ("[a](#chosen)\n\n### Named {#chosen}", [("a", "nb/links > Named")]),
    "emphasis": (f"[*one* **two**]({URL}) *see [it]({URL}) now*", [("one two", URL), ("it", URL)]),
    "math": (f"[$x$ norm]({URL})", [(r"\(x\) norm", URL)]),
    "html": (f"<a href='{URL}?b&amp;c'><b>bold</b></a>", [("bold", f"{URL}?b&c")]),
    "html to a page": ('<a href="other.ipynb#Again">x</a>', [("x", "nb/other > Again")]),
    "image": (
        f"[![a](pixel.png)]({URL}) [![a](pixel.png) b]({URL}2)",
        [("", URL), ("b", URL + "2")],
    ),
    "reference": (f"[`a`][r] [r][] [R]\n\n[r]: {URL}", [("a", URL), ("r", URL), ("R", URL)]),
    "distant reference": ("[far away][far]", [("far away", f"{URL}/far")]),
    "bare": (f"({URL}_(b)). <{URL}--c>", [(f"{URL}_(b)",) * 2, (f"{URL}--c",) * 2]),
    "other schemes": (
        "[a](tel:123) [b](MAILTO:a@example.org)",
        [("a", "tel:123"), ("b", "MAILTO:a@example.org")],
    ),
    "same text": (f"[here]({URL}) [here]({URL}2)", [("here", URL), ("here", URL + "2")]),
    "in a table": (f"| a |\n|---|\n| [`b`]({URL}) |", [("b", URL)]),
    "in a list": (f"- one\n  - [`b`]({URL})\n\n> [`c`]({URL})", [("b", URL), ("c", URL)]),
    "not links": (f"`[a]({URL})` $[b](c)$ <!-- [d]({URL}) -->\n\n```\n[e]({URL})\n```", []),
    "either twin": ("[a](other.ipynb) [b](./other.md)", [("a", "nb/other"), ("b", "nb/other")]),
    "space": ("[a](my%20nb.ipynb) [b](<my nb.ipynb>)", [("a", "nb/my nb"), ("b", "nb/my nb")]),
    "anchor spellings": (
        "[a](other.ipynb#My-Section) [b](other.md#my-section) [c](other.ipynb#what-is-jit) "
        "[d](other.ipynb#What-is-jit?) [e](other.ipynb#Caf%C3%A9-(beta))",
        [
            ("a", "nb/other > My Section"),
            ("b", "nb/other > My Section"),
            ("c", "nb/other > What is jit?"),
            ("d", "nb/other > What is jit?"),
            ("e", "nb/other > Café (beta)"),
        ],
    ),
    "own anchors": (
        "[a](#the-end) [b](#scrollTo=last) [c](#spot)",
        [(text, "nb/links > The end") for text in "abc"],
    ),
    "out of a mount": (
        "[a](../docs/guide.rst#usage) [b](../docs/prose.md#Details) [c](../docs/inner.ipynb#Part)",
        [("a", "guide > Usage"), ("b", "prose > Details"), ("c", "inner > Part")],
    ),
    "no text": (
        "[](other.ipynb) [](other.ipynb#My-Section) [](../docs/guide.rst#usage)",
        [
            ("Other", "nb/other"),
            ("My Section", "nb/other > My Section"),
            ("Usage", "guide > Usage"),
        ],
    ),
    "published file": ("[a](data.csv)", [("a", "nb/data.csv")]),
    "repository file": (
        "[a](../lib/code.py#L2) [b](../lib)",
        [("a", f"{BLOB}/lib/code.py#L2"), ("b", f"{BLOB}/lib")],
    ),
    "uncommitted file": ("[a](../lib/new.txt)", [("a", "_files/lib/new.txt")]),
}
INTO_THE_MOUNT = [("a", "nb/other"), ("b", "nb/other > My Section"), ("c", "nb/other > Again")]
BROKEN = {
    2: ("[a](othr.ipynb)", '"othr.ipynb" not found; did you mean "other.ipynb"?'),
    3: ("[a](other.ipynb#My-Sektion)", 'did you mean "#My-Section"?'),
    4: ("![a](pixl.png)", '"pixl.png" not found'),
    5: ("[a](../../secret.txt)", "outside the project root"),
    6: ("[a](alias.txt)", "outside the project root"),
    7: ("![a](alias.png)", "outside the project root"),
    8: ('<img src="../../secret.png">', "outside the project root"),
}


@pytest.fixture(scope="module")
def site(blank):
    blank.configure(settings='repository = "owner/name"\n[mount]\nnb = "notebooks"')
    cells = [f"## Case {name}\n\n{source}" for name, (source, _) in CASES.items()]
    end = markdown(f'## The end\n\n<a id="spot"></a>Text.\n\n[far]: {URL}/far', id="last")
    blank.write("notebooks/links.ipynb", notebook("# Links", *cells, end))
    blank.write("notebooks/other.ipynb", notebook(OTHER))
    blank.write("notebooks/other.md", f"{TWIN}{OTHER}\n")
    blank.write("notebooks/my nb.ipynb", notebook("# Spaced"))
    blank.write("notebooks/broken.ipynb", notebook("# Broken", *(s for s, _ in BROKEN.values())))
    blank.write("notebooks/plain.md", "# Plain\n\n[a](../docs/guide.rst) [b](other.md#Again)\n")
    blank.write("notebooks/pixel.png", blank.picture("linked"))
    blank.write("notebooks/data.csv", "1,2\n")
    blank.write("lib/code.py", "\n\n")
    for suffix in ("txt", "png"):
        secret = blank.write(f"../secret.{suffix}", blank.picture("SECRET"))
        (blank / f"notebooks/alias.{suffix}").symlink_to(secret)

    targets = ["other.ipynb", "other.md#my-section", "other.ipynb#Again"]
    targets = dict(zip("abc", (f"../notebooks/{target}" for target in targets), strict=True))
    as_markdown = " ".join(f"[{text}]({target})" for text, target in targets.items())
    as_rest = " ".join(f"`{text} <{target}>`__" for text, target in targets.items())
    roles = ":doc:`a <nb/other>` :ref:`b </nb/other.ipynb#my-section>`"
    blank.write("docs/inner.ipynb", notebook(f"# Inner\n\n## Part\n\n{as_markdown}", NOTE))
    blank.write("docs/prose.md", f"# Prose\n\n## Details\n\n{as_markdown}\n")
    blank.write("docs/guide.rst", f"Guide\n=====\n\nUsage\n-----\n\n{as_rest}\n")
    blank.write("docs/roles.rst", f"Roles\n=====\n\n{roles}\n")
    blank.commit()
    blank.write("lib/new.txt", "new\n")
    blank.warnings = blank.build(strict=False).stderr
    return blank


def section(site, name):
    headings = site.content("nb/links").select("h2")
    return next(heading.parent for heading in headings if words(heading) == f"Case {name}")


@pytest.mark.parametrize("name", CASES)
def test_link(site, name):
    anchors = section(site, name).select("a[href]")
    assert [(words(a), site.landing("nb/links", a["href"])) for a in anchors] == CASES[name][1]


def test_link_text_keeps_its_style(site):
    assert [words(tag) for tag in section(site, "code").select("a code")] == [
        "__init__",
        "A<T> --x",
    ]
    assert section(site, "emphasis").select("a em, a strong, em a") != []
    assert len(section(site, "image").select("a img")) == 2


@pytest.mark.parametrize("docname", ["inner", "prose", "guide"])
def test_links_lead_into_a_mount(site, docname):
    assert site.links(docname) == INTO_THE_MOUNT


def test_roles_lead_into_a_mount(site):
    assert site.links("roles") == INTO_THE_MOUNT[:2]


def test_a_mounted_page_links_both_ways(site):
    assert site.links("nb/plain") == [("a", "guide"), ("b", "nb/other > Again")]


def test_nothing_outside_the_root_is_published(site):
    files = (path for path in (site / "_build/html").rglob("*") if path.is_file())
    assert [path for path in files if b"SECRET" in path.read_bytes()] == []


def test_the_download_is_the_author_s_text(site):
    assert CASES["code"][0] in site.read("_build/html/nb/links.ipynb")


def test_the_download_shows_an_admonition_as_a_quote(site):
    assert r"> **Note**\n>\n> Mind." in site.read("_build/html/inner.ipynb")


def test_only_what_cannot_be_repaired_is_reported_with_its_cell(site):
    for report in (site.warnings, site.nbpress("check", expect=1).stderr):
        lines = report.splitlines()
        assert len(lines) == len(BROKEN), report
        for line, (cell, (_, message)) in zip(lines, BROKEN.items(), strict=True):
            assert f"notebooks/broken.ipynb, cell {cell}: " in line
            assert message in line


def test_a_name_in_the_wrong_case_is_reported_where_the_disk_ignores_case(tmp_path, monkeypatch):
    project = Folder(tmp_path).site()
    project.write("docs/intro.ipynb", notebook("# Intro"))
    project.write("docs/data/plot.png", b"")
    wrong = ["Intro.ipynb", "Intro", "Data/plot.png", "data/Plot.png"]
    links = [f"[a]({target})" for target in (*wrong, "intro.ipynb", "data/plot.png")]
    project.write("docs/a.ipynb", notebook("# A", *links, "![a](data/plot.PNG)"))
    on_linux = project.call("check", expect=1).stderr
    assert on_linux.count("not found") == len(wrong) + 1
    assert 'did you mean "intro.ipynb"?' in on_linux

    docs, stat = str(project / "docs"), os.stat

    def ignoring_case(path, **options):  # Every name in the folder is in lower case.
        is_inside = str(path).startswith(docs)
        return stat(docs + str(path).removeprefix(docs).lower() if is_inside else path, **options)

    monkeypatch.setattr(os, "stat", ignoring_case)
    assert (project / "docs/Data/Plot.png").is_file()
    assert project.call("check", expect=1).stderr == on_linux
