"""The outputs and options of `nbpress lint`, and what it takes from a project."""

import json
import sys

import pytest

from support import markdown, notebook

TYPED = "[`f`](https://e.org)"
MYST = "---\nfile_format: mystnb\nkernelspec:\n  name: python3\n  display_name: Python\n---\n\n"


def test_text_and_json(folder, lint):
    folder.write("a.ipynb", notebook("# A", markdown(["One\n", TYPED])))
    message, cure = (
        "nbsphinx breaks a link with code in its text",
        "write [<code>f</code>](https://e.org)",
    )
    assert lint("a.ipynb", expect=1).stdout.splitlines() == [
        f"a.ipynb, cell 2, line 2: {message}; {cure} [code-in-link]",
        "1 notebook: 1 finding, 1 fixable with --fix",
    ]
    line = folder.read("a.ipynb").partition("`f`")[0].count("\n") + 1
    place = {"file": "a.ipynb", "cell": 2, "line": 2, "file_line": line}
    finding = place | {"rule": "code-in-link", "message": message, "cure": cure, "fixable": True}
    report = json.loads(lint("--json", "a.ipynb", expect=1).stdout)
    assert report == {"findings": [finding], "errors": [], "fixed": 0}
    report = json.loads(lint("--json", "--fix", "a.ipynb", expect=0).stdout)
    assert report == {"findings": [], "errors": [], "fixed": 1}


def test_annotations_give_the_line_in_the_file_and_escape_the_users_text(folder, lint, monkeypatch):
    folder.write("sub/a,b%.ipynb", notebook(markdown(["One\n", "[a](x%0A::warning::%1B%25.md)"])))
    folder.commit()
    line = folder.read("sub/a,b%.ipynb").partition("[a]")[0].count("\n") + 1
    monkeypatch.chdir(folder / "sub")
    annotation, _summary = lint("--format", "github", ".", expect=1).stdout.splitlines()
    assert annotation.startswith(
        f"::error file=sub/a%2Cb%25.ipynb,line={line},title=missing-file::"
    )
    assert '"x ::warning::\\x1b%25.md"' in annotation


def test_the_diff_is_a_patch_for_the_fix(folder, lint):
    before = json.dumps(notebook(TYPED, "[a](gone.md)")).encode()
    for name in ("a b.ipynb", "c.ipynb"):
        folder.write(name, before)
    outcome = lint("--diff", "a b.ipynb", expect=1)
    assert "gone.md" in outcome.stderr
    assert (folder / "a b.ipynb").read_bytes() == before
    folder.git("apply", folder.write("fix.patch", outcome.stdout.encode()))
    lint("--fix", "c.ipynb", expect=1)
    assert folder.read("a b.ipynb") == folder.read("c.ipynb") != before.decode()


def test_silencing(folder, lint, findings):
    both = f"{TYPED} [a](gone.md)"
    one, everything = "<!-- nbpress: ignore code-in-link -->", "<!--nbpress: ignore-->"
    cells = f"{one}\n\n{both}", f"{both} {everything}", f"`{everything}` {both}"
    folder.write("a.ipynb", notebook(*cells))
    found = [(finding["cell"], finding["rule"]) for finding in findings(".")]
    assert found == [(1, "missing-file"), (3, "code-in-link"), (3, "missing-file")]
    lint("--ignore", "code-in-link,missing-file", ".", expect=0)
    folder.write("nbpress.toml", '[lint]\nignore = ["missing-file"]')
    assert "1 fixed" in lint("--fix", ".", expect=0).stdout
    assert folder.read("a.ipynb").count(TYPED) == 2


def test_a_misspelt_rule_gets_the_right_name(folder, lint):
    folder.write("a.ipynb", notebook("<!-- nbpress: ignore bare-urls -->"))
    for arguments, status in (
        (["--ignore", "bare-urls"], 2),
        (["--explain", "bareurl"], 2),
        ([], 1),
    ):
        assert 'did you mean "bare-url"?' in lint(*arguments, expect=status).stderr
    folder.write("nbpress.toml", '[lint]\nignore = ["html-links"]')
    assert 'nbpress.toml: there is no rule "html-links"' in lint(expect=2).stderr


def test_wrong_paths(folder, lint):
    folder.write("intro.ipynb", notebook())
    folder.write("README.md", TYPED)
    assert 'did you mean "intro.ipynb"?' in lint("itnro.ipynb", expect=2).stderr
    assert "README.md: skipped" in lint("README.md", expect=0).stderr


@pytest.mark.parametrize(
    "content",
    [b"", b'{"cells": [', b"\xff\x00\xfe", b"[]", {"cells": [1]}, notebook("> " * 99 + "deep")],
    ids=["empty", "truncated", "binary", "list", "cell", "deep"],
)
def test_a_damaged_file_does_not_stop_the_others(folder, lint, content):
    folder.write("a.ipynb", content)
    folder.write("b.ipynb", notebook(f"{TYPED} [a](a.ipynb#x)"))
    report = json.loads(lint("--json", "--fix", ".", expect=1).stdout)
    assert [error["file"] for error in report["errors"]] == ["a.ipynb"]
    assert report["fixed"] == 1


def test_without_a_path_it_lints_the_project_whose_mounts_may_be_crossed(folder, findings):
    folder.site(settings='exclude = "docs/draft*"\n[mount]\nlearn = "notebooks"\nmore = "extra"')
    folder.write("docs/a.ipynb", notebook("# A", "[b](../notebooks/b.ipynb#B)"))
    links = "[a](../docs/a.ipynb) [i](../docs/index.rst) [c](../extra/c.ipynb)"
    folder.write("notebooks/b.ipynb", notebook("# B", links))
    folder.write("extra/c.ipynb", notebook("[settings](../nbpress.toml)"))
    for name in ("docs/draft.ipynb", "elsewhere.ipynb"):
        folder.write(name, notebook(TYPED))
    assert [(f["file"], f["rule"]) for f in findings()] == [("extra/c.ipynb", "unpublished-file")]


def test_outside_a_sphinx_project_any_file_may_be_linked(folder, lint):
    folder.write("lib.py", "")
    folder.write("notebooks/a.ipynb", notebook("[a](../lib.py)"))
    lint("notebooks", expect=0)


def test_a_committed_file_outside_the_site_is_linked_in_the_repository(folder, lint):
    folder.site(settings='repository = "git@github.com:o/r.git"')
    folder.write("my lib.py", "")
    folder.write("docs/a.ipynb", notebook("[a](../my%20lib.py#L3) [b](../private.txt)"))
    folder.commit()
    folder.write("private.txt", "")
    lint("--fix", expect=1)
    fixed = "[a](https://github.com/o/r/blob/HEAD/my%20lib.py#L3) [b](../private.txt)"
    assert fixed in folder.read("docs/a.ipynb")


def test_the_values_of_conf_py_are_heeded(folder, lint):
    folder.site(settings='[sphinx]\nsmartquotes = false\nexclude_patterns = ["b.ipynb"]')
    folder.write("docs/b.md", MYST + "# B\n")
    folder.write("docs/b.ipynb", notebook("# B"))
    folder.write("docs/a.ipynb", notebook("[`--x`](b.md)"))
    lint("--fix", expect=0)
    assert "[<code>--x</code>](b.md)" in folder.read("docs/a.ipynb")


def test_myst_labels_and_schemes_are_no_findings(folder, findings):
    folder.site(settings='renderer = "myst-nb"')
    folder.write("docs/page.rst", ".. _far-label:\n\nPage\n====\n")
    fine = "[a](#far-label) [b](#near) [c](near) [](page) [d](project:x.md) [e](#jax.jit) [f](#b)"
    folder.write("docs/a.md", f"{MYST}(near)=\n# B\n\n{fine}\n\n[g](#gone) [h](gone.md)\n")
    assert [finding["rule"] for finding in findings()] == ["missing-heading", "missing-file"]


def test_without_a_site_any_plain_name_in_a_myst_notebook_may_be_a_label(folder, findings):
    folder.write("a.md", f"{MYST}# A\n\n[a](label) [b](#jax.jit) [c](gone.md)\n")
    assert [finding["rule"] for finding in findings("a.md")] == ["missing-file"]


def test_a_badge_is_held_against_the_path_in_the_repository(folder, findings):
    def badge(place):
        return f"[![Colab](https://e.org/b.svg)](https://colab.research.google.com/github/{place})"

    folder.write("docs/a.ipynb", notebook(badge("upstream/r/blob/main/a.ipynb")))
    folder.write("docs/b.ipynb", notebook(badge("o/another/blob/main/x.ipynb")))
    folder.commit()
    folder.git("remote", "add", "origin", "https://example.org/fork/r.git")
    assert [finding["cure"] for finding in findings(".")] == ['point it at "docs/a.ipynb"']


def test_it_needs_neither_sphinx_nor_pandoc(folder):
    folder.write("a.ipynb", notebook(TYPED))
    script = (
        "import sys; sys.modules.update(sphinx=None, docutils=None, nbsphinx=None);"
        "from nbpress._cli import main; sys.exit(main(['lint', '--fix', '.']))"
    )
    assert "1 fixed" in folder.run(sys.executable, "-c", script, PATH="").stdout
