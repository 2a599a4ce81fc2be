"""MyST text notebooks: the lines in warnings, and code cells in tabs and in included files."""

import random
import re

import pytest

from nbpress._notebook.model import Cell
from nbpress._page.enclosed import MARKER, with_whole_directives
from support import code, notebook, stream, words

CONF = """
extensions.append("sphinx_design")
myst_enable_extensions = ["colon_fence"]
"""
HEADER = "---\njupytext:\n  text_representation: {format_name: myst}\n---\n\n"
# Each label that does not exist stands on a line of its own.
WARNINGS = """\
# Warnings

```{code-cell}
:load: loaded.py
```

Text.

{ref}`in-prose`

+++

````{note}
{ref}`in-note`
````

```{raw-cell}
:format: text/restructuredtext

Text.

:ref:`in-rest`
```

::::{tab-set}
:::{tab-item} One
```{code-cell}
:tags: [hide-output]
1
```

{ref}`in-tab`
:::
::::

{ref}`after-tab`
"""
PERCENT = """\
# ---
# jupyter:
#   jupytext: {formats: "py:percent"}
# ---

# %%
1

# %% [markdown]
# # Percent
#
# {ref}`in-script`
"""
TABS = (
    "# Tabs\n\n::::{tab-set}\n:::{tab-item} One",
    code("first", outputs=[stream("first output")]),
    ":::\n:::{tab-item} Two\nBefore.",
    code("second", outputs=[stream("second output")]),
    "[After](#Later).\n:::\n::::\n\n## Later",
    code("outside"),
)


@pytest.fixture(scope="module")
def site(blank):
    blank.configure(CONF)
    blank.write("docs/warnings.md", HEADER + WARNINGS)
    blank.write("docs/loaded.py", "1\n")
    blank.write("docs/percent.py", PERCENT)
    blank.write("docs/tabs.ipynb", notebook(*TABS))
    blank.write("docs/link.ipynb", notebook("# Link", "[Later](tabs.ipynb#Later)"))
    rest = {"cell_type": "raw", "metadata": {"raw_mimetype": "text/restructuredtext"}}
    blank.write("docs/rest.ipynb", notebook("# Rest", rest | {"source": "A\n\n:ref:`in-json`"}))
    blank.write("docs/includes.md", HEADER + "# Includes\n\n```{include} part.txt\n```\n")
    blank.write("docs/part.txt", "```{code-cell}\nincluded\n```\n")
    blank.warnings = blank.build(strict=False).stderr
    return blank


def test_a_warning_has_the_line_in_the_text_file(site):
    said = re.findall(r"(\w+\.(?:md|py)):(\d+): WARNING: undefined label: '(.+?)'", site.warnings)
    expected = {"in-rest"}
    if site.renderer == "myst-nb":
        expected |= {"in-prose", "in-note", "in-tab", "after-tab", "in-script"}
    assert {label for _, _, label in said} == expected
    for file, line, label in said:
        assert label in site.read(f"docs/{file}").split("\n")[int(line) - 1]


def test_a_warning_in_a_rest_cell_of_an_ipynb_names_the_cell(site):
    assert "rest.ipynb, cell 2:3: WARNING: undefined label: 'in-json'" in site.warnings


def test_a_tab_keeps_its_code_cell_and_its_output(site):
    page = site.content("tabs")
    for prompt in page.select(".prompt"):
        prompt.extract()
    tabs = page.select_one(".sd-tab-set, .tab-set")
    assert words(tabs) == "One first first output Two Before. second second output After."
    assert len(tabs.select(".sd-tab-content, .tab-item")) == 2
    assert words(page).endswith("After. Later outside")
    assert site.links("link") == [("Later", "tabs > Later")]
    assert "tabs" not in site.warnings


def test_code_in_an_included_file_is_said_not_to_run(site):
    (said,) = [line for line in site.warnings.splitlines() if "includes.md, cell 1" in line]
    assert "does not run" in said
    assert site.renderer == "nbsphinx" or "docs/part.txt" in said
    checked = site.call("check", "docs/includes.md", expect=1).stderr
    assert checked.split("cell 1: ")[1].splitlines()[0] in said


def cells_of(*sources):
    """None stands for a code cell."""
    return [
        Cell("code", "1", number) if source is None else Cell("markdown", source, number)
        for number, source in enumerate(sources, 1)
    ]


@pytest.mark.parametrize(
    "sources",
    [
        (":::{note}\nNever closed.", None, "Text."),
        (":::{note}\nNever closed.", None, ":::{tip}\nClosed.\n:::"),
        (":::{note}\nNever closed.", None, "```\n:::\n```"),
        ("```\n:::{note}\n```", None, ":::"),
        ("::: {.panel-tabset}", "## A section", None, ":::"),
        (":::{code-block} markdown", None, ":::"),
    ],
)
def test_other_fences_join_no_cells(sources):
    assert with_whole_directives(cells_of(*sources), {}) == cells_of(*sources)


def test_joining_keeps_every_line_once_in_its_order_and_on_its_line():
    chance = random.Random(0)
    kinds = [":::{note}", "::::{tab-set}", ":::", "::::", "```", "text", "more"]
    joins = 0
    for _ in range(500):
        texts = ["\n".join(chance.choices(kinds, k=chance.randint(1, 4))) for _ in range(5)]
        cells = cells_of(*(text if chance.random() < 0.7 else None for text in texts))
        above = {cell.number: 10 * cell.number for cell in cells}

        def placed(cells, above=above):
            return [
                (above[cell.number] + index, line)
                for cell in cells
                if cell.kind == "markdown"
                for index, line in enumerate(cell.source.split("\n"))
                if line and not MARKER.fullmatch(line)
            ]

        joined = with_whole_directives(cells, above)
        assert placed(joined) == placed(cells)
        joins += joined != cells
    assert joins > 50
