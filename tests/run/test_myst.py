"""Which `{eval}` expressions run: those that the page shows, and no others."""

import re

import pytest

from nbpress._notebook.model import Cell
from nbpress._run.myst import evaluating_code

SHOWN = [
    "It is {eval}`x`.",
    "It is {eval}`` x ``, not ``{eval}`gone` ``.",
    "# {eval}`x`",
    "> - [**{eval}`x`**](https://example.org)",
    "| a |\n|---|\n| {eval}`x` |",
    "<!-- {eval}`gone` --> then {eval}`x`",
    "[^1]: {eval}`x`",
    "Term\n: one\n\n    {eval}`x`",
    "```{eval} x\n```",
    "````{note}\n```{eval} x\n```\n````",
    "```{eval:figure} x\nA caption.\n```",
    ":::{admonition} About {eval}`x`\nText.\n:::",
    ":::wide\n{eval}`x`\n:::",
    "- ```\n  {eval}`gone`\n\n{eval}`x`",  # The list item's end closes the fence.
]
NOT_SHOWN = [
    "<!-- was {eval}`gone` -->",
    "Text <!-- was {eval}`gone` --> text.",
    "<!--\n\n```{eval} gone\n```\n\n-->",
    "% was {eval}`gone`",
    "```{note}\n% was {eval}`gone`\n```",
    "    {eval}`gone`",
    "```\n{eval}`gone`\n```",
    "~~~{code-block} md\n{eval}`gone`\n~~~",
    "`` a\n{eval}`gone` ``",
    "\\{eval}`gone`",
    "$$\n{eval}`gone`\n$$",
    "<pre>\n{eval}`gone`\n</pre>",
    '<span title="{eval}`gone`">text</span>',
    "> " * 1000 + "{eval}`gone`",
    "```{note}\n" * 1000 + "{eval}`gone`",
]


def expressions(source, **metadata):
    code = evaluating_code(Cell("markdown", source, metadata=metadata))
    return re.findall(r"_display\(\((.*?)\), ", code)


@pytest.mark.parametrize("source", SHOWN)
def test_an_expression_on_the_page_runs(source):
    assert expressions(source) == ["x"]


@pytest.mark.parametrize("source", NOT_SHOWN, ids=lambda source: source[:40])
def test_a_comment_or_an_example_does_not_run(source):
    assert expressions(source) == []


def test_a_removed_cell_does_not_run():
    assert expressions("{eval}`gone`", tags=["remove-cell"]) == []
