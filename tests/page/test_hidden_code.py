"""Code that a page folds or leaves out, on both renderers, from one build each."""

import base64
import re

import pytest

from support import code, notebook, stream, words

CONF = 'extensions.append("sphinx_codeautolink")'
SETTINGS = """fold_code = true
[mount]
nb = "notebooks"
[[policy]]
match = "docs/plain.*"
mode = "saved"
fold_code = false
"""
API = """API
===

.. py:module:: fractions

.. py:class:: Fraction

.. nblinkgallery::

   remove-cell
   remove-output
"""
NESTED = """\
---
jupytext: {text_representation: {format_name: myst}}
kernelspec: {name: python3, display_name: Python 3}
---
# Nested

````markdown
```{code-cell}
only_an_example
```
````

`````{note}
````{tip}
```{code-cell} ipython3
:tags: [hide-input]
never_runs = 1
```
````
`````
"""


@pytest.fixture(scope="module")
def site(blank):
    def plot(mark, *tags):
        data = {"image/png": base64.b64encode(blank.picture(mark)).decode()}
        return code("plot()", tags, [{"output_type": "display_data", "data": data, "metadata": {}}])

    blank.configure(CONF, SETTINGS)
    blank.write("docs/api.rst", API)
    tagged = ["usual", "show-input", "hide-input", "hide-output", "remove-input"]
    cells = [code(f"'code {tag}'", [tag], [stream(f"output {tag}")]) for tag in tagged]
    for name in ("folded", "plain"):
        blank.write(f"docs/{name}.ipynb", notebook("# Title", *cells))
    for tag in ("remove-cell", "remove-output"):
        chosen = plot(tag, "nbsphinx-thumbnail", tag)
        blank.write(f"docs/{tag}.ipynb", notebook(f"# {tag}", chosen, plot("other")))
    for name, tag in (("docs/linked", "remove-cell"), ("notebooks/linked", "remove-input")):
        hidden = code("%time 1\nimport fractions as secret", [tag], [stream("took 1 s")])
        broken, prose = code("def (", ["remove-cell"]), "```bash\nls\n```"
        cells = hidden, broken, prose, code("half = secret.Fraction(1, 2)")
        blank.write(f"{name}.ipynb", notebook("# Linked", *cells))
    blank.write("docs/nested.md", NESTED)
    blank.warnings = blank.build(strict=False).stderr
    return blank


def test_code_is_folded_and_outputs_are_not(site):
    page = site.content("folded")
    folded = [
        words(fold.pre.find_next("span", class_="s1")) for fold in page.select(".nbpress-code")
    ]
    assert folded == ["'code usual'", "'code hide-input'", "'code hide-output'"]
    assert not page.select("details details")
    assert len(page.select(".nbpress-all-code")) == 1
    for fold in page.select("details"):
        fold.extract()
    assert re.findall(r"(?:code|output) [a-z]+(?:-[a-z]+|al)", words(page)) == [
        *("output usual", "code show-input", "output show-input"),
        *("output hide-input", "output remove-input"),
    ]


def test_a_policy_entry_overrides_the_project(site):
    assert not site.content("plain").select(".nbpress-code, .nbpress-all-code")


@pytest.mark.parametrize("tag", ["remove-cell", "remove-output"])
def test_a_picture_that_is_left_out_can_be_the_thumbnail(site, tag):
    assert tag in site.images("api")
    assert list(site.images(tag)) == ["other"]


@pytest.mark.parametrize("name", ["linked", "nb/linked"])
def test_code_links_to_the_api_through_imports_that_are_left_out(site, name):
    links = site.content(name).select("a.sphinx-codeautolink-a[href$='#fractions.Fraction']")
    assert "secret.Fraction" in map(words, links)
    assert "as secret" not in words(site.content(name))


def test_a_nested_code_cell_is_shown_and_is_said_not_to_run(site):
    said = (
        "docs/nested.md, cell 1: the {code-cell} at line 15 is nested in prose, so it does not run"
    )
    assert [said in line for line in site.warnings.splitlines()] == [True]
    assert said in site.call("check", expect=1).stderr
    assert "never_runs = 1" in words(site.content("nested"))
    assert site.renderer == "nbsphinx" or ":tags:" not in words(site.content("nested"))
