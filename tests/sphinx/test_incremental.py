"""Sphinx's own incremental build never keeps an old output or skips a check."""

import shutil

import pytest

from support import code, notebook, stream, words
from support.hardware import GPU_SETTINGS, mock_gpus


def test_outputs_follow_the_library_and_failures_need_no_strict_mode(both):
    both.write("docs/lib.py", "VALUE = 'first'")
    both.write("docs/a.ipynb", notebook("# Title", code("import lib; print(lib.VALUE)")))
    both.write("docs/b.ipynb", notebook("# Other", code("1")))
    assert "badges" not in both.build().stdout
    assert not both.body("a").select(".nbpress-colab, .nbpress-kaggle")

    both.edit("docs/b.ipynb", "# Other", "# Prose")
    stdout = both.build().stdout
    assert "running docs" not in stdout
    assert "0 added, 1 changed" in stdout

    both.write("docs/lib.py", "VALUE = 'second'")
    stdout = both.build().stdout
    assert "running docs/a.ipynb: docs/lib.py changed" in stdout
    assert "running docs/b" not in stdout
    assert "second" in words(both.body("a"))

    both.write("docs/lib.py", "")
    both.write("docs/c.ipynb", '{"cells": [')
    stderr = both.build(strict=False, expect=1).stderr
    assert "docs/a.ipynb, cell 2: AttributeError" in stderr
    assert "docs/c.ipynb: the JSON is invalid or truncated" in stderr
    assert "bug report" not in stderr


def test_staleness_and_rehearsal_are_checked_in_every_build(both):
    settings = GPU_SETTINGS + '[[policy]]\nmatch = "docs/a.*"\nwatch = "data"'
    both.write("nbpress.toml", settings)
    both.write("data/x", "1")
    both.write("docs/lib.py", "VALUE = 'recorded value'")
    both.write(
        "docs/a.ipynb", notebook("# Title", code("import lib; print(lib.VALUE)", ["needs-gpu"]))
    )
    both.call("record", "docs", **mock_gpus(both))
    both.build()

    both.write("data/x", "2")
    both.write("docs/lib.py", "")
    stderr = both.build(strict=False, expect=1).stderr
    assert "cell 2: the recording docs/recordings/a/gpu.json is stale" in stderr
    assert "cell 2: AttributeError was raised in a test run" in stderr

    both.write("docs/lib.py", "VALUE = 'rehearsed value'")
    both.write("nbpress.toml", f'stale = "warn"\n{settings}')
    assert "is stale" in both.call("check").stderr
    both.build()
    assert "may not come from the code shown" in words(both.body("a").select_one(".nbpress-stale"))
    assert "recorded value" in words(both.body("a"))

    shutil.rmtree(both / "docs/recordings")
    both.build()
    assert "is missing" in words(both.body("a").select_one(".nbpress-stale"))
    assert "recorded value" not in words(both.body("a"))


@pytest.mark.slow
def test_a_link_is_checked_again_when_its_target_changes(site):
    site.write("docs/a.ipynb", notebook("# A", "[there](b.ipynb#Part)"))
    site.write("docs/b.ipynb", notebook("# B", "## Part"))
    site.write("docs/c.ipynb", notebook("# C"))
    site.write("docs/d.ipynb", notebook("# D", "[page](c.ipynb)"))
    site.build()
    site.edit("docs/b.ipynb", "Part", "Parts")
    (site / "docs/c.ipynb").unlink()
    assert 'docs/d.ipynb, cell 2: "c.ipynb" not found' in site.build(expect=1).stderr
    assert 'docs/a.ipynb, cell 2: "#Part" is no heading' in site.build(expect=1).stderr
    site.edit("docs/b.ipynb", "Parts", "Part")
    site.write("docs/c.ipynb", notebook("# C"))
    site.build()
    assert site.body("d").find("a", string="page")["href"] == "c.html"


def test_an_unchanged_notebook_s_outputs_are_not_worked_on_again(site):
    spy = """
        from nbpress._page import assemble
        settle = assemble.settle
        assemble.settle = lambda outputs: print("WORKING") or settle(outputs)
    """
    site.site(spy, '[[policy]]\nmatch = "**"\nmode = "saved"')
    site.write("docs/a.ipynb", notebook("# A", code("f()", outputs=[stream("first")])))
    assert "WORKING" in site.build().stdout
    (site / "_build/html/a.ipynb").unlink()
    assert "WORKING" not in site.build().stdout
    assert "first" in site.read("_build/html/a.ipynb")

    site.edit("docs/a.ipynb", "first", "second")
    site.build()
    assert "second" in words(site.body("a"))
    assert "second" in site.read("_build/html/a.ipynb")


@pytest.mark.slow
def test_building_into_the_docs_folder_twice(site):
    site.write("docs/a.ipynb", notebook("# A", code("1")))
    for folder in ("docs/site", "docs/site", "docs/_build/html"):
        stdout = site.run("sphinx-build", "-W", "docs", folder).stdout
    assert "2 added" in stdout


def test_a_page_follows_the_outputs_that_it_shows_of_another(site):
    def gluing(**values):
        outputs = [
            {"output_type": "display_data", "data": data, "metadata": {"scrapbook": {"name": name}}}
            for name, data in values.items()
        ]
        site.write("docs/a.ipynb", notebook("# A", code("glue()", outputs=outputs)))

    def thumbnail():
        image = site.body("gallery").select_one(".nbsphinx-gallery img")
        return site.read(f"_build/html/{image['src']}")

    site.site(settings='renderer = "myst-nb"\n[[policy]]\nmatch = "**"\nmode = "saved"')
    site.write("docs/b.md", "# B\n\nIt is {glue:text}`a.ipynb::size:d`.")
    site.write("docs/c.ipynb", notebook("# C", "It is {glue}`a.ipynb::size`."))
    site.write("docs/gallery.rst", "Gallery\n=======\n\n.. nblinkgallery::\n\n   a\n")
    for size in ("1", "2"):
        gluing(size={"text/plain": size}, plot={"image/svg+xml": f"<svg>{size}</svg>"})
        site.build()
        assert f"It is {size}." in words(site.body("b"))
        assert f"It is {size}." in words(site.body("c"))
        assert thumbnail() == f"<svg>{size}</svg>"

    gluing()
    assert site.build(expect=1).stderr.count("Glue reference 'size' not found") == 2
    assert "It is ." in words(site.body("b"))

    (site / "docs/a.ipynb").unlink()
    site.edit("docs/b.md", "# B", "# B again")
    site.build(expect=1)
    gluing(size={"text/plain": "3"})
    site.build()
    assert "It is 3." in words(site.body("b"))
