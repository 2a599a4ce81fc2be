"""Rules about links to headings."""

from __future__ import annotations

from collections.abc import Iterator

from nbpress._commands.lint import spelling
from nbpress._commands.lint.model import LinkFault, LinkRepair, shown
from nbpress._commands.lint.page import MarkdownLink
from nbpress._markdown.outline import Heading
from nbpress._markdown.targets import split_target


def anchor_spelling(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link reaches a heading by a name that nbsphinx does not know.

    nbsphinx knows Jupyter's spelling, in any case and not percent-encoded: the heading's text with
    `-` for each space. `--fix` rewrites GitHub's spelling, percent-encoding, and the `id` of an
    `<a>` element at a heading. It leaves Colab's `#scrollTo=` and `<a name>`, whose jump would be
    lost in Colab, and links to headings that have no one name in Jupyter and nbsphinx.

    ```markdown
    wrong: [set up](#1-set-up)
    right: [set up](#1.-Set-up)
    ```
    """
    page, destination = link.page, link.destination
    path, fragment = split_target(link.href)
    if not fragment or not destination.file or destination.kind == "no heading":
        return
    is_own = not path or destination.file == page.path
    if not (headings := page.headings if is_own else page.site.headings(destination.file)):
        return
    is_reached = spelling.as_pandoc_writes(fragment).lower() in headings.by_label
    is_label = destination.kind == "label" or fragment in headings.outline.labels
    if (is_reached and not fragment.endswith("_")) or (is_label and page.is_myst):
        return
    cause = f'nbsphinx does not know the anchor "#{shown(fragment)}"'
    if (anchor := headings.outline.find(fragment)) is None:
        if is_label and not page.site.accepts_labels:
            yield LinkFault(cause, "link to a heading by its text, not to a label")
        return
    heading = headings.heading_at(anchor)
    if fragment.startswith("scrollTo="):
        yield LinkFault(cause, _by_hand(heading, "which loses the jump in Colab"))
    elif not anchor:
        yield LinkFault(cause, repair=LinkRepair(fragment=""))
    elif not heading:
        yield LinkFault(cause, "put a heading there, and link to that")
    elif obstacle := headings.obstacle(heading):
        yield LinkFault(cause, obstacle)
    elif anchor in headings.named:
        yield LinkFault(cause, _by_hand(heading, "which may lose the jump in Colab"))
    else:
        yield LinkFault(cause, repair=LinkRepair(fragment=heading.anchor))


def _by_hand(heading: Heading | None, price: str) -> str:
    return f'link to "#{shown(heading.anchor) if heading else ""}", {price}'


def missing_heading(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link leads to a heading that does not exist, in this notebook or on another page.

    The finding gives the nearest match. A label that any page of the project defines is not
    reported, nor under MyST-NB a dotted Python name.

    ```markdown
    wrong: [the results](#Reslts)
    right: [the results](#Results)
    ```
    """
    destination = link.destination
    if destination.kind != "no heading" or not destination.file:
        return
    path, fragment = split_target(link.href)
    where = f'"{shown(destination.file.name)}"' if path else "this notebook"
    if fragment.startswith("scrollTo="):
        yield LinkFault(f'{where} has no cell for "#{shown(fragment)}"', "link to a heading")
    else:
        yield LinkFault(f'{where} has no heading "#{shown(fragment)}"', destination.cure)
