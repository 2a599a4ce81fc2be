"""In a site that nbpress builds, lint and the build agree on what exists."""

import re

import pytest

from support import markdown, notebook

MYST_NB = 'renderer = "myst-nb"\n'
STOCK_BREAKS = "[`f`](https://e.org) [a](#set-up-1) [b](../lib.py) [](page.rst)"
REST = {"cell_type": "raw", "metadata": {"raw_mimetype": "text/restructuredtext"}}
LINKS = [
    *("#id", "#Title", "#near", "#far", "far", "#jax.jit", "jax.jit", "#unknown", "unknown"),
    *("#Hidden", "b.ipynb#Part", "b.ipynb#gone", "b", "b.html#part", "gone.ipynb", "/b.ipynb"),
    *("page.ipynb", "page.rst#far", "genindex.html", "../lib.py", "../../outside.txt", "empty"),
]


@pytest.fixture
def project(folder, monkeypatch):
    folder.write("outside.txt", "")
    folder.root = folder / "project"
    folder.site()
    folder.write("lib.py", "")
    folder.write("docs/empty/data.csv", "")
    folder.write("docs/page.rst", ".. _far:\n\nPage\n====\n")
    folder.write("docs/b.ipynb", notebook("# B\n\n## Part"))
    monkeypatch.chdir(folder.root)
    return folder


def rules(findings):
    return [finding["rule"] for finding in findings]


@pytest.mark.parametrize("settings", ["", MYST_NB])
def test_lint_reports_the_same_links_as_check(project, findings, settings):
    project.write("nbpress.toml", settings)
    hidden = markdown("## Hidden\n\n[x](gone.md)", metadata={"tags": ["remove-cell"]})
    links = [f"[x]({link})" for link in LINKS] + ["![x](gone.png)", "![x](../../outside.txt)"]
    project.write(
        "docs/a.ipynb", notebook("# A\n\n## Title {#id}\n\n(near)=\n## N", hidden, *links)
    )
    checked = re.findall(r"a\.ipynb, cell (\d+)", project.call("check", expect=1).stderr)
    linted = {finding["cell"] for finding in findings("--no-stock-nbsphinx")}
    assert linted == set(map(int, checked))
    assert 5 < len(linted) < 12


def test_stock_nbsphinx_is_on_request_under_myst_nb(project, lint, findings):
    project.write("docs/a.ipynb", notebook("# A\n\n## Set up (1)", STOCK_BREAKS))
    expected = ["code-in-link", "anchor-spelling", "unpublished-file", "empty-link"]
    assert rules(findings()) == expected
    project.write("nbpress.toml", MYST_NB)
    lint("--fix", "docs", expect=0)
    assert STOCK_BREAKS in project.read("docs/a.ipynb")
    assert rules(findings("--stock-nbsphinx")) == expected
    project.write("nbpress.toml", MYST_NB + "[lint]\nstock_nbsphinx = true")
    assert rules(findings()) == expected
    assert findings("--no-stock-nbsphinx") == []


def test_a_link_to_a_label_is_a_finding_only_for_stock_nbsphinx(project, findings):
    project.write(
        "docs/a.ipynb", notebook("# A\n\n## Title {#id}", "[a](#id) [b](#Title) [c](far)")
    )
    assert findings() == []
    expected = ["anchor-spelling", "file-spelling"]
    assert rules(findings("--stock-nbsphinx")) == expected
    project.write("docs/conf.py", 'extensions = ["nbsphinx"]')
    (project / "nbpress.toml").unlink()
    assert rules(findings()) == expected


def test_anchors_in_raw_rest_cells_count(project, findings):
    rest = REST | {"source": ".. _mark:\n\nIn reST\n-------\n"}
    project.write("docs/a.ipynb", notebook("# A", rest, "[a](#In-reST) [b](#mark)", "[c](#gone)"))
    assert [(f["cell"], f["rule"]) for f in findings()] == [(4, "missing-heading")]


@pytest.mark.parametrize("address", ["o/r", "https://www.github.com/o/r.git"])
def test_the_repository_setting_is_read_as_the_build_reads_it(project, lint, address):
    project.write("nbpress.toml", f'repository = "{address}"')
    project.write("docs/a.ipynb", notebook("# A", "[a](../lib.py) [b](..)"))
    project.commit()
    lint("--fix", expect=0)
    fixed = "[a](https://github.com/o/r/blob/HEAD/lib.py) [b](https://github.com/o/r/tree/HEAD)"
    assert fixed in project.read("docs/a.ipynb")


def test_a_wrong_policy_does_not_keep_a_named_file_from_being_linted(project, findings):
    project.write("nbpress.toml", '[[policy]]\nmatch = "nothing.ipynb"')
    project.write("docs/a.ipynb", notebook("# A", "[a](b.ipynb#gone) [b](#A)"))
    assert rules(findings("docs/a.ipynb")) == ["missing-heading"]


def test_a_file_that_the_settings_call_unpaired_is_neither_read_nor_fixed(project, lint):
    project.write("nbpress.toml", 'unpaired = ["docs/a.md"]')
    paired = {"formats": "ipynb,md:myst"}
    project.write("docs/a.ipynb", notebook("# A", "[`f`](https://e.org)", jupytext=paired))
    twin = "---\njupytext:\n  formats: ipynb,md:myst\n---\n\n# Old\n\n[x](gone.md)\n"
    project.write("docs/a.md", twin)
    assert 'skipped, since the setting "unpaired"' in lint("--fix", "docs/a.md", expect=0).stderr
    assert "[`f`]" not in project.read("docs/a.ipynb")
    assert project.read("docs/a.md") == twin
