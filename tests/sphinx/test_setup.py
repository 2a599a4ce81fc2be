import pytest

from support import code, notebook, stream, words


@pytest.mark.parametrize(
    ("renderer", "listed", "message"),
    [
        ("nbsphinx", ["nbsphinx", "myst_parser", "nbpress"], None),
        ("myst-nb", ["myst_nb", "nbpress", "nbsphinx"], None),
        ("nbsphinx", ["nbpress", "myst_nb"], 'remove "myst_nb"'),
        ("myst-nb", ["myst_parser", "nbpress"], 'remove "myst_parser"'),
    ],
)
def test_extensions_that_are_still_listed(site, renderer, listed, message):
    site.write(
        "docs/conf.py",
        f"extensions = {listed}\nnbsphinx_execute = 'always'\nnb_execution_mode = 'force'",
    )
    site.write("nbpress.toml", f'renderer = "{renderer}"\n[[policy]]\nmatch = "**"\nmode = "saved"')
    site.write("docs/a.ipynb", notebook("# A", code("1 / 0", outputs=[stream("saved")])))
    site.write("docs/page.md", "# Page\n\n[below](#label)\n\n(label)=\n## Part\n")
    outcome = site.build(expect=2 if message else 0)
    if message:
        assert message in outcome.stderr
    else:
        assert "`nbpress init`" in outcome.stdout
        assert "saved" in words(site.body("a"))
        assert site.body("page").select_one("p a")["href"] == "#label"


def test_wrong_settings_and_a_missing_pandoc_are_explained(site):
    site.write("docs/a.ipynb", notebook("# A"))
    assert "needs pandoc" in site.build(expect=2, PATH="").stderr
    site.write("nbpress.toml", "stale = 'ignore'")
    assert 'use one of "error", "warn"' in site.build(expect=2).stderr


def test_markdown_past_the_limit_stops_the_build(site):
    site.write("docs/a.ipynb", notebook("# A", ">" * 200 + " deep"))
    assert (
        "docs/a.ipynb, cell 2: Markdown is nested deeper"
        in site.build(strict=False, expect=1).stderr
    )


def test_notebooks_that_other_extensions_generate(site):
    conf = """
        import shutil
        def setup(app):
            copy = lambda app: shutil.copy(app.srcdir / "../late.ipynb", app.srcdir) and None
            app.connect("builder-inited", copy)
    """
    site.site(conf, '[[policy]]\nmatch = "docs/late.*"\nmode = "none"')
    site.write("late.ipynb", notebook("# Late"))
    site.write("docs/example.rst", "From reST\n=========\n")
    site.write("docs/example.ipynb", notebook("# Only for download", code("1 / 0")))
    site.build()
    assert (site.body("late").h1.text, site.body("example").h1.text) == ("Late", "From reST")
