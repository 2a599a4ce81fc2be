"""MyST's admonitions in a page's download, which Jupyter and Colab must be able to show."""

import pytest

from nbpress._page.callouts import as_quotes


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("```{note}\nOne.\n\nTwo.\n```", "> **Note**\n>\n> One.\n>\n> Two."),
        (":::{tip} Short.\n:::\nAfter.", "> **Tip**\n>\n> Short.\n\nAfter."),
        ("```{admonition} Mine\n:class: tip\n\nText.\n```", "> **Mine**\n>\n> Text."),
        ("- ```{seealso}\n  Text.\n  ```", "- > **See also**\n  >\n  > Text."),
        (
            "````{note}\n```{tip}\nInner.\n```\n````",
            "> **Note**\n>\n> > **Tip**\n> >\n> > Inner.",
        ),
    ],
)
def test_an_admonition_becomes_a_quote(source, shown):
    assert as_quotes(source) == shown


@pytest.mark.parametrize(
    "source", ["````md\n```{note}\nAn example.\n```\n````", "`{note}`", "```{figure} a.png\n```"]
)
def test_anything_else_stays(source):
    assert as_quotes(source) == source
