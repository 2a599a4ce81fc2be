"""The kinds of difference that migrating real projects brought to light."""

import pytest

from support import code, notebook, stream, words

PERCENT = "# %% [markdown]\n# # Script\n#\n# ## Part\n"


@pytest.fixture(scope="module")
def site(blank):
    blank.configure(
        """\
        nbsphinx_custom_formats = {".pct.py": ["jupytext.reads", {"fmt": "py:percent"}]}
        """
    )
    blank.write("docs/script.pct.py", PERCENT)
    blank.write(
        "docs/suffix.ipynb", notebook("# Suffix\n\n[a](script.ipynb) [b](script.ipynb#Part)")
    )
    blank.write(
        "docs/guide.rst", "Guide\n=====\n\n.. _in-rest:\n\nUsage\n-----\n\n:ref:`Far_away`\n"
    )
    blank.write(
        "docs/target.ipynb", notebook("(top)=\n\n# Target", "Text.", "(Far_away)=\n## Far", "Text.")
    )
    blank.write(
        "docs/labels.ipynb",
        notebook(
            "# Labels\n\n[a](Far_away) [b](in-rest) [c](#below) [d](target.ipynb#Far_away) [](top)",
            "(below)=\n## Below",
        ),
    )
    blank.write(
        "docs/settings.ipynb",
        notebook(
            "# Settings",
            code("f()", outputs=[stream("kept\n"), stream("noise\n", "stderr")]),
            mystnb={"output_stderr": "remove"},
        ),
    )
    blank.write(
        "docs/quotes.ipynb",
        notebook(
            "# Quotes\n\n- item\n\n> one\n\n> two", "- item", "> three", code("f()"), "> four"
        ),
    )
    blank.write("docs/dashes.ipynb", notebook("# Dashes\n\nhttps://example.org/a--b...c -- text"))
    blank.build()
    return blank


def test_a_link_may_name_a_custom_format_as_ipynb(site):
    assert site.links("suffix") == [("a", "script"), ("b", "script > Part")]


def test_labels_are_targets_and_not_text(site):
    assert site.links("labels") == [
        ("a", "target > Far"),
        ("b", "guide > Usage"),
        ("c", "labels > Below"),
        ("d", "target > Far"),
        ("Target", "target > Target"),
    ]
    assert site.links("guide") == [("Far", "target > Far")]
    assert ")=" not in words(site.content("target"))


def test_a_notebook_s_own_myst_nb_settings_apply(site):
    shown = words(site.content("settings"))
    assert "kept" in shown
    assert ("noise" in shown) == (site.renderer == "nbsphinx")


def test_a_quote_joins_nothing_above_it(site):
    quotes = site.content("quotes").select("section > blockquote")
    assert [words(quote) for quote in quotes] == ["one", "two", "three", "four"]


def test_smart_punctuation_spares_addresses(site):
    assert words(site.content("dashes").p) == "https://example.org/a--b...c \N{EN DASH} text"


def test_links_to_what_sphinx_adds_to_the_site(folder):
    conf = "html_extra_path = ['extra']\nhtml_static_path = ['assets']"
    site = folder.site(conf, f'[[policy]]\nmatch = "**"\nmode = "saved"\n[sphinx]\n{conf}')
    site.write("docs/extra/api/index.html", "API")
    site.write("docs/assets/paper.pdf", "PDF")
    targets = ["../api/index.html#top", "../_static/paper.pdf", "../search.html?q=a"]
    site.write("docs/sub/a.ipynb", notebook("# A", " ".join(f"[x]({t})" for t in targets)))
    site.call("check")
    site.build()
    assert [link["href"] for link in site.body("sub/a").find_all("a", string="x")] == targets


def test_the_project_s_myst_settings_hold_in_notebooks(folder):
    conf = "myst_all_links_external = True\nmyst_enable_extensions = ['html_admonition']"
    site = folder.site(conf, 'renderer = "myst-nb"\n[[policy]]\nmatch = "**"\nmode = "saved"')
    box = '<div class="admonition tip">\n<p class="title">Mind</p>\nThe gap.\n</div>'
    site.write("docs/a.ipynb", notebook("# A", "[x](../v2/page.html#part)", box))
    assert "if the build passes, `nbpress init --write`" in site.call("check", expect=1).stderr
    site.call("init", "--write")
    site.call("check")
    site.build()
    assert site.body("a").find("a", string="x")["href"] == "../v2/page.html#part"
    assert site.body("a").select_one(".tip > .admonition-title").text == "Mind"
