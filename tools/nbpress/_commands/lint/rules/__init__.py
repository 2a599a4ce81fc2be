"""A rule takes a link and yields its faults. Its docstring, in Markdown, is its explanation."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator

from nbpress._commands.lint.findings import LinkFault
from nbpress._commands.lint.page import MarkdownLink
from nbpress._commands.lint.rules import forms, images, targets, text

Rule = Callable[[MarkdownLink], Iterator[LinkFault]]

RULES: dict[str, Rule] = {
    "code-in-link": text.code_in_link,
    "math-in-link": text.math_in_link,
    "backslash-in-link": text.backslash_in_link,
    "smart-punctuation": text.smart_punctuation,
    "pandoc-markup": text.pandoc_markup,
    "link-in-emphasis": forms.link_in_emphasis,
    "html-link": forms.html_link,
    "distant-reference": forms.distant_reference,
    "link-title": forms.link_title,
    "empty-link": forms.empty_link,
    "bare-url": text.bare_url,
    "linked-image": images.linked_image,
    "duplicate-alt": images.duplicate_alt,  # After the others that respell an image: its alt wins.
    "file-spelling": targets.file_spelling,
    "unpublished-file": targets.unpublished_file,  # After file-spelling: its path wins.
    "missing-file": targets.missing_file,
    "missing-image": images.missing_image,
    "anchor-spelling": targets.anchor_spelling,
    "missing-heading": targets.missing_heading,
    "colab-badge": images.colab_badge,
}
FOR_EVERY_SITE = frozenset(
    {
        "empty-link",
        "unpublished-file",
        "missing-file",
        "missing-image",
        "missing-heading",
        "colab-badge",
    }
)
"""The other rules are about links that nbpress renders well and stock nbsphinx breaks."""
_FOR_IMAGES_ALONE = {"missing-image": images.missing_image}


def faults(link: MarkdownLink, ignored: Container[str]) -> list[tuple[str, LinkFault]]:
    """Return what each rule that applies finds wrong with the link, beside the rule's name."""
    silenced = link.page.silenced.get(link.cell.number, [])
    if "*" in silenced:
        return []
    rules = RULES if link.span.kind == "link" else _FOR_IMAGES_ALONE
    found = []
    for name, rule in rules.items():
        if name in ignored or name in silenced:
            continue
        if link.page.site.is_stock_checked or name in FOR_EVERY_SITE:
            found += [(name, fault) for fault in rule(link)]
    return found
