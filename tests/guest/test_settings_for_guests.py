"""The settings and switches with which a project keeps its look and its habits."""

import json
import shutil

import pytest

from support import code, markdown, notebook, stream, words
from support.hardware import GPU_SETTINGS

MYST = "---\nfile_format: mystnb\nkernelspec: {name: python3}\n---\n"


@pytest.mark.parametrize("renderer", ["nbsphinx", "myst-nb"])
def test_pages_that_are_no_notebooks_stay_as_they_were(site, renderer):
    site.write("docs/plain.rst", "Plain\n=====\n\n.. code:: python\n\n   x = 1\n\n`A <b.txt>`_\n")
    site.write("docs/README.md", "# Not a page\n")
    site.write("docs/index.rst", "Home\n====\n\n.. toctree::\n\n   plain\n")
    site.write("docs/a.ipynb", notebook("# A", code("6 * 7"), orphan=True))
    stock = {"nbsphinx": "nbsphinx", "myst-nb": "myst_nb"}[renderer]
    site.write("docs/conf.py", f'extensions = ["{stock}"]\nexclude_patterns = ["a.*", "*.md"]')
    site.commit()
    site.git("remote", "add", "origin", "https://github.com/o/n")
    site.build(strict=False)
    before = site.page("plain")

    site.write("docs/conf.py", 'extensions = ["nbpress"]')
    quiet = 'markdown_pages = false\ncopy_button = false\nbadges = []\nprovenance = "none"'
    site.write("nbpress.toml", f'renderer = "{renderer}"\n{quiet}')
    shutil.rmtree(site / "_build")
    site.build(strict=False)
    assert site.page("plain").prettify() == before.prettify()
    assert not (site / "_build/html/README.html").exists()
    assert "42" in words(site.body("a"))
    assert not site.page("a").select(".nbpress-provenance, .nbpress-colab, [src*=copybutton]")


@pytest.mark.slow
def test_one_switch_runs_nothing_and_serves_what_is_known(site):
    site.write("nbpress.toml", f'provenance = "bottom"\n{GPU_SETTINGS}')
    site.write("docs/cached.ipynb", notebook("# Cached", code("6 * 7")))
    site.write("docs/recorded.ipynb", notebook("# Recorded", code("7 * 8", ["needs-gpu"])))
    site.call("record", "--stale", "--stand-in", NBPRESS_CACHE=str(site / "elsewhere"))
    site.call("run", "docs/cached.ipynb")
    site.write("docs/new.ipynb", notebook("# New", code("1 / 0", outputs=[stream("saved")])))
    for flags, env in (
        ([], {"NBPRESS_EXECUTE": "never"}),
        (["-D", "nbsphinx_execute=never"], {}),
        (["-D", "nb_execution_mode=off"], {}),
    ):
        assert "nbpress: running" not in site.build(*flags, **env).stdout
    assert words(site.body("cached")).index("42") < words(site.body("cached")).index("come from")
    assert "56" in words(site.body("recorded"))
    assert "not rehearsed" in words(site.body("recorded"))
    assert "was not run" in words(site.body("new"))
    assert "saved" not in words(site.body("new"))
    assert "NBPRESS_EXECUTE" in site.build(expect=2, NBPRESS_EXECUTE="no").stderr
    assert "ZeroDivisionError" in site.build(expect=1).stderr


def test_eval_and_load_work_from_runs_and_from_the_cache(site):
    site.write("nbpress.toml", 'renderer = "myst-nb"')
    site.write("docs/script.py", "size = 6\n")
    prose = "It is {eval}`size * 7`, not ``{eval}`nothing` ``.\n\n```\n{eval}`example`\n```\n"
    noted = "<!-- was {eval}`gone` -->\n\n````{note}\n```{eval} size+1\n```\n````\n"
    site.write(
        "docs/a.md", f"{MYST}# A\n\n```{{code-cell}}\n:load: script.py\n```\n\n{prose}\n{noted}"
    )
    for is_run in (True, False):
        assert ("nbpress: running" in site.build("-E").stdout) == is_run
        assert "It is 42, not" in words(site.body("a"))
    assert "size = 6" in words(site.body("a"))
    assert words(site.body("a").select_one(".note")).endswith("7")
    site.write("docs/script.py", "size = 10\n")
    shutil.copytree(site / "_build/html", site / "old")
    site.build()
    assert "It is 70, not" in words(site.body("a"))
    assert "- 42\n  - 7\n  + 70" in site.call("diff", "old", "_build/html", expect=1).stdout
    (site / "docs/script.py").unlink()
    assert 'cell 2: :load: names "script.py"' in site.call("check", expect=1).stderr


def test_what_used_to_pass_in_silence_is_said_once(site):
    site.write("pyproject.toml", '[project]\nname = "my-lib"')
    site.write(
        "nbpress.toml",
        """
        exclude = "docs/draft.ipynb"
        [[policy]]
        match = ["docs/blank*", "docs/blnak3.ipynb"]
        mode = "saved"
        watch = "dta.csv"
        """,
    )
    site.write("data.csv", "")
    for name in ("blank1", "blank2"):
        site.write(f"docs/{name}.ipynb", notebook("# Blank", code("1")))
    cells = markdown("No heading"), code("%pip install my_lib", ["skip-execution"]), code("1")
    site.write("docs/conda.ipynb", notebook(*cells, kernelspec={"name": "my-python"}))
    site.write("docs/text.md", MYST + "# Text\n")
    site.commit()
    site.git("tag", "v1.2.0")
    site.git("checkout", "-q", "v1.2.0")
    site.git("remote", "add", "origin", "https://github.com/o/n")
    for said in (site.call("status").stdout, site.build().stdout):
        for notice in (
            '"docs/blnak3.ipynb" in policy[1] matches no notebook; did you mean "docs/blank',
            '"docs/draft.ipynb" in exclude matches no notebook',
            '"dta.csv" in watch matches no file; did you mean "data.csv"?',
            'docs/blank1.ipynb, docs/blank2.ipynb: the mode is "saved", but no outputs',
            'takes the place of the kernel "my-python"',
            "docs/text.md: no badges",
            "docs/conda.ipynb: there is no heading",
            'set pin = ["my-lib"]',
        ):
            assert said.count(notice) == 1, said


def test_badges_without_github_are_mentioned_only_if_they_were_asked_for(site):
    site.write("docs/a.ipynb", notebook("# A"))
    assert "badges" not in site.call("status").stdout
    site.write("nbpress.toml", 'badges = ["colab", "kaggle"]')
    assert "no Colab or Kaggle badges, since no GitHub address" in site.call("status").stdout


def test_a_long_status_begins_with_what_needs_attention(site):
    site.write("nbpress.toml", 'badges = []\n[[policy]]\nmatch = "docs/n*"\nmode = "none"')
    for number in range(89):
        site.write(f"docs/n{number}.ipynb", notebook("# N", code("1")))
    assert 'no notebook ran: 89 with mode = "none"' in site.call("run", expect=1).stdout
    site.write("docs/z.ipynb", notebook("# Z", code("# nb_preds: a count\n1", ["needs-tpu"])))
    lines = site.call("status").stdout.splitlines()
    assert lines[0].startswith("docs/z.ipynb")
    assert len(lines) < 8
    assert lines[-1].startswith("90 notebooks (89 none, 1 run): 1 needs attention")
    assert site.call("status", "--all").stdout.count(".ipynb: none") == 89
    assert len(json.loads(site.call("status", "--json").stdout)["notebooks"]) == 90


def test_check_reports_two_files_for_one_page(site):
    site.write("docs/x.ipynb", notebook("# X"))
    site.write("docs/x.md", "# Another X\n")
    assert 'docs/x.md would both be the page "x"' in site.call("check", expect=1).stderr
    site.write("nbpress.toml", "markdown_pages = false")
    site.call("check")
