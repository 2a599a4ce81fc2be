"""The commands go by the settings alone, and the build says where conf.py differs."""

import sys

import pytest

from support import code, notebook

BROKEN = notebook("# Broken", code("1 / 0"))
PERCENT = '{".pct.py": ["jupytext.reads", {"fmt": "py:percent"}]}'


def test_a_notebook_that_conf_py_may_exclude_is_tested(site):
    conf = """
        import os
        if not os.environ.get("FAST"):
            exclude_patterns = []
        else:
            exclude_patterns = ["slow*"]
    """
    site.site(conf)
    site.write("docs/slow.ipynb", BROKEN)
    site.write("docs/quick.ipynb", notebook("# Quick"))
    assert "docs/slow.ipynb: conf.py leaves it out" in site.build(FAST="1").stdout
    assert "docs/slow.ipynb, cell 2: ZeroDivisionError" in site.call("run", expect=1).stderr


def test_the_commands_need_nothing_of_what_conf_py_imports_and_do_not_run_it(site):
    site.site("open('ran', 'w')\nimport not_installed")
    site.write("docs/a.ipynb", notebook("# A"))
    for command in ("check", "lint", "sync", "status"):
        assert not site.call(command).stderr
    assert not list(site.root.rglob("ran"))


def test_init_repeats_what_the_build_asks_for(site):
    conf = f"""
        exclude_patterns = ["drafts", "old.ipynb", "a.md"]
        html_extra_path = ["../extra"]
        nbsphinx_custom_formats = {PERCENT}
        smartquotes = False
    """
    site.site(conf)
    site.write("extra/data.csv", "")
    site.write("docs/a.ipynb", notebook("# A", "[data](data.csv)"))
    site.write("docs/a.md", "# Another page of that name")
    site.write("docs/b.pct.py", "# %% [markdown]\n# # B\n")
    for name in ("drafts/x", "old"):
        site.write(f"docs/{name}.ipynb", "{")
    said = site.build().stdout
    assert "docs/drafts/x.ipynb, docs/old.ipynb: conf.py leaves it out" in said
    assert 'add html_extra_path = ["../extra"] under [sphinx]' in said
    assert 'add exclude_patterns = ["a.md"] under [sphinx]' in said
    assert "add smartquotes = false under [sphinx]" in said
    assert "docs/b.pct.py: the build has this notebook, but the commands would pass" in said
    assert "run `nbpress init --write`" in site.call("check", expect=2).stderr

    site.call("init", "--write")
    assert 'exclude = ["docs/drafts/**", "docs/old.ipynb"]' in site.read("nbpress.toml")
    assert "2 notebooks checked, no problems" in site.call("check").stdout
    assert "the commands" not in site.build().stdout


@pytest.mark.parametrize(
    ("conf", "table", "name"),
    [
        ("", "exclude_patterns = ['a.*']", "a.ipynb"),
        (f"nbsphinx_custom_formats = {PERCENT}", "custom_formats = {}", "a.pct.py"),
    ],
)
def test_the_build_stops_if_the_commands_would_pass_over_a_notebook(site, conf, table, name):
    site.site(conf, f"[sphinx]\n{table}")
    site.write(f"docs/{name}", BROKEN)
    assert f"docs/{name}: the build has this notebook" in site.build(expect=2).stderr


def test_the_build_names_the_docs_folder_that_the_commands_miss(site):
    site.write("guide/conf.py", 'extensions = ["nbpress"]')
    site.write("guide/index.ipynb", notebook("# Guide"))
    said = site.run(sys.executable, "-m", "sphinx", "-W", "guide", "_build/guide").stdout
    assert 'set docs = "guide"' in said
