"""--fix changes the bytes of links and no others, in every format and both files of a pair."""

import json
import os
import random

import jupytext
import nbformat
import pytest

from nbpress._base import files
from nbpress._commands.lint import command as command
from support import code, markdown, notebook, stream

TYPED, FIXED = "[`f`](https://e.org/f)", "[<code>f</code>](https://e.org/f)"
FORMATS = {"a.md": "md:myst", "a.py": "py:percent", "a.Rmd": "Rmd"}


def sample(link):
    return notebook(
        markdown(["# Tïtle 😀\n", "\n", 'A "quote"\tand \\ </b>\n', f"é😀 {link} é"]),
        code(f"# {TYPED}\n%time 1", outputs=[stream(TYPED)]),
        link,
        {"cell_type": "raw", "metadata": {}, "source": TYPED},
        f"> Two\r\n> lines {link}",
        size=1e22,
    )


def as_text(document, style):
    return jupytext.writes(nbformat.reads(json.dumps(document), 4), style)


SPELLINGS = {
    "jupyter": lambda d: json.dumps(d, indent=1, ensure_ascii=False).encode() + b"\n",
    "one line": lambda d: json.dumps(d, separators=(",", ":")).encode(),
    "sorted tabs": lambda d: json.dumps(d, indent="\t", sort_keys=True).encode(),
    "slashes": lambda d: json.dumps(d).replace("://", ":\\/\\/").encode(),
    "windows": lambda d: json.dumps(d, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_json_keeps_its_spelling(folder, lint, spelling):
    path = folder.write("a.ipynb", SPELLINGS[spelling](sample(TYPED)))
    for _ in range(2):
        lint("--fix", "a.ipynb", expect=0)
        assert path.read_bytes() == SPELLINGS[spelling](sample(FIXED))


def test_a_source_may_be_split_anywhere(folder, lint):
    rng = random.Random(0)
    typed = 'é <a href="https://e.org">\n `a\nb` </a> *x [y](#%C3%A9) z*\n\n# é'
    fixed = "é [<code>a b</code>](https://e.org) *x* *[y](#é)* *z*\n\n# é"
    for number in range(40):
        cuts = sorted(rng.choices(range(len(typed)), k=12))
        pieces = [typed[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        folder.write(f"{number}.ipynb", json.dumps(notebook(markdown(pieces))).encode())
    lint("--fix", ".", expect=0)
    for number in range(40):
        text = folder.read(f"{number}.ipynb")
        assert text.isascii()
        assert "".join(json.loads(text)["cells"][0]["source"]) == fixed


def test_nbformat_3_is_checked_but_not_rewritten(folder, lint):
    sheet = {"cells": [markdown([TYPED, " [gone](gone.ipynb)"])], "metadata": {}}
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [sheet]}
    folder.write("a.ipynb", old)
    assert "gone.ipynb" in lint("a.ipynb", expect=1).stdout
    assert "save it as version 4" in lint("--fix", "a.ipynb", expect=1).stderr
    assert json.loads(folder.read("a.ipynb")) == old


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_text_notebooks(folder, lint, findings, name, ending, encoding):
    def content(link):
        return as_text(sample(link), FORMATS[name]).replace("\n", ending).encode(encoding)

    path = folder.write(name, content(TYPED))
    lines = content(FIXED).splitlines()
    expected = [number for number, line in enumerate(lines, 1) if b"<code>" in line]
    assert [finding["file_line"] for finding in findings(name)] == expected
    lint("--fix", name, expect=0)
    assert path.read_bytes() == content(FIXED)


def test_a_percent_script_needs_no_header(folder, lint):
    script = '# %%\n# {0}\n\n# %% [markdown]\n# {1}\n\n# %% [markdown]\n"""{1}"""\n'
    folder.write("a.py", script.format(TYPED, TYPED))
    folder.write("README.md", TYPED)
    folder.write("b.ipynb", notebook("[nbsphinx finds the page](a.ipynb)"))
    lint("--fix", ".", expect=0)
    assert folder.read("a.py") == script.format(TYPED, FIXED)
    assert folder.read("README.md") == TYPED


def write_pair(folder, name, link, style=None):
    style = style or FORMATS[name]
    badge = "[![plot](https://e.org/a.png)](https://e.org)"
    again = badge if link == TYPED else badge.replace("plot", "plot (2)")
    document = notebook(badge, f"\n{link}\n", "", again, jupytext={"formats": f"ipynb,{style}"})
    folder.write("a.ipynb", document)
    folder.write(name, as_text(document, style).encode())
    return folder.read("a.ipynb"), folder.read(name)


@pytest.mark.parametrize(("name", "style"), [*FORMATS.items(), ("a.md", "md")])
@pytest.mark.parametrize("named", [".", "a.ipynb", "twin"])
def test_a_pair_is_reported_once_and_fixed_twice(folder, lint, findings, name, style, named):
    expected = write_pair(folder, name, FIXED, style)
    write_pair(folder, name, TYPED, style)
    argument = named.replace("twin", name)
    assert [(f["file"], f["cell"]) for f in findings(argument)] == [("a.ipynb", 2), ("a.ipynb", 4)]
    lint("--fix", argument, expect=0)
    assert (folder.read("a.ipynb"), folder.read(name)) == expected


def test_colabs_own_badge_is_fixed_though_the_twin_lacks_it(folder, lint):
    folder.write("a.md", as_text(notebook(TYPED), "md:myst"))
    badge = markdown('<a href="https://e.org">Open</a>', metadata={"id": "view-in-github"})
    folder.write("a.ipynb", notebook(badge, TYPED))
    lint("--fix", ".", expect=0)
    assert "[Open](https://e.org)" in folder.read("a.ipynb")
    assert FIXED in folder.read("a.md")


def test_a_pair_that_disagrees_is_linted_whole_and_not_written(folder, lint):
    write_pair(folder, "a.md", TYPED)
    folder.edit("a.md", TYPED, f"{TYPED} [new](gone.ipynb)")
    before = folder.read("a.ipynb"), folder.read("a.md")
    outcome = lint("--fix", ".", expect=1)
    assert "nbpress sync a.ipynb" in outcome.stderr
    assert outcome.stdout.count("[code-in-link]") == 1
    assert 'a.md, cell 2, line 1: "gone.ipynb" is not found' in outcome.stdout
    assert (folder.read("a.ipynb"), folder.read("a.md")) == before


def test_a_failed_write_leaves_both_files_as_they_were(folder, lint, monkeypatch):
    before, write = write_pair(folder, "a.md", TYPED), files.write_atomically

    def fail_for_text(path, data):
        if path.suffix == ".md":
            raise OSError(28, "No space left on device")
        write(path, data)

    monkeypatch.setattr(files, "write_atomically", fail_for_text)
    assert "a.md: cannot be written (No space" in lint("--fix", ".", expect=1).stderr
    assert (folder.read("a.ipynb"), folder.read("a.md")) == before


def test_an_edit_made_meanwhile_is_kept(folder, lint, monkeypatch):
    folder.write("a.ipynb", notebook(TYPED))

    def save_first(changes):
        folder.write("a.ipynb", notebook("Newer"))
        files.write_changes(changes)

    monkeypatch.setattr(command, "write_changes", save_first)
    assert "changed while nbpress worked on it" in lint("--fix", ".", expect=1).stderr
    assert "Newer" in folder.read("a.ipynb")


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks and modes")
def test_symlinks_and_modes_stay(folder, lint):
    folder.write("a.ipynb", notebook(TYPED)).chmod(0o640)
    (folder / "b.ipynb").symlink_to("a.ipynb")
    assert "1 notebook: 1 fixed" in lint("--fix", ".", expect=0).stdout
    assert (folder / "b.ipynb").is_symlink()
    assert (folder / "a.ipynb").stat().st_mode & 0o777 == 0o640


def test_any_markdown_is_fixed_once_and_for_all(folder, lint):
    shards = [
        *"[]()<>`*_~^$\\!#|&\"' \n\n\0é\ud800",
        *("a", "> ", "- ", "**", "\n\n", "[`a`](https://e.org)", "[a](#b-c)", "\n# B c!\n", "]("),
        *('<a href="https://e.org">', "</a>", "<code>", "www.e.org", "https://e.org/_a_", "[r]"),
        *("\n\n[r]: 0\n\n", "![](https://e.org/a.png)", "<img src=https://e.org/a.png>", "<div>"),
    ]
    rng = random.Random(os.environ.get("NBPRESS_TEST_SEEDS", "0"))
    for number in range(150):
        cells = ["".join(rng.choices(shards, k=rng.randint(1, 16))) for _ in range(4)]
        folder.write(f"{number}.ipynb", json.dumps(notebook(*cells)).encode())
    report = json.loads(lint("--fix", "--json", ".").stdout)
    assert report["fixed"] > 100
    assert not report["errors"]
    assert [finding for finding in report["findings"] if finding["fixable"]] == []
