"""Rules about links to headings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbpress._lint import spelling
from nbpress._lint.model import Fault, Repair, shown
from nbpress._lint.page import Link, Page
from nbpress._lint.rules.files import linked_file
from nbpress._markdown.outline import Heading
from nbpress._markdown.targets import is_remote, split_target

_PYTHON_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+")


def anchor_spelling(link: Link) -> Iterator[Fault]:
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
    page, fragment = _destination(link)
    if not page or not (page is link.page or page.site.pair(page.path)):
        return
    if (anchor := page.outline.find(fragment)) is None or link.href == "#":
        return
    reached = page.sections.by_label.get(spelling.as_pandoc_writes(fragment).lower())
    if (reached and not fragment.endswith("_")) or (link.page.is_myst and _is_label(link, page)):
        return
    cause = f'nbsphinx does not know the anchor "#{shown(fragment)}"'
    heading = page.sections.heading_at(anchor)
    if fragment.startswith("scrollTo="):
        yield Fault(cause, _by_hand(heading, "which loses the jump in Colab"))
    elif not anchor:
        yield Fault(cause, repair=Repair(fragment=""))
    elif not heading:
        yield Fault(cause, "put a heading there, and link to that")
    elif obstacle := page.sections.obstacle(heading):
        yield Fault(cause, obstacle)
    elif anchor in page.sections.named:
        yield Fault(cause, _by_hand(heading, "which may lose the jump in Colab"))
    else:
        yield Fault(cause, repair=Repair(fragment=heading.anchor))


def _by_hand(heading: Heading | None, price: str) -> str:
    return f'link to "#{shown(heading.anchor) if heading else ""}", {price}'


def missing_heading(link: Link) -> Iterator[Fault]:
    """A link leads to a heading that does not exist, in this notebook or on another page.

    The finding gives the nearest match. In a MyST notebook, a label that any page of the project
    defines and a dotted Python name are not reported.

    ```markdown
    wrong: [the results](#Reslts)
    right: [the results](#Results)
    ```
    """
    page, fragment = _destination(link)
    if not page or page.outline.find(fragment) is not None:
        return
    is_other_kind_of_page = page is not link.page and not page.site.pair(page.path)
    if (link.page.is_myst or is_other_kind_of_page) and _is_label(link, page):
        return
    where = "this notebook" if page is link.page else f'"{shown(page.path.name)}"'
    if fragment.startswith("scrollTo="):
        yield Fault(f'{where} has no cell for "#{shown(fragment)}"', "link to a heading")
        return
    match = page.outline.nearest(fragment)
    cure = f'did you mean "#{shown(match)}"?' if match else "link to one that exists"
    yield Fault(f'{where} has no heading "#{shown(fragment)}"', cure)


def _destination(link: Link) -> tuple[Page | None, str]:
    if is_remote(link.href) or "#" not in link.href:
        return None, ""
    path, fragment = split_target(link.href)
    file = linked_file(link)
    if not path or file == link.page.path:
        return link.page, fragment
    return link.page.site.page(file) if file and file.is_file() else None, fragment


def _is_label(link: Link, page: Page) -> bool:
    fragment = split_target(link.href)[1]
    if fragment.lower() in {label.lower() for label in page.outline.labels}:
        return True
    if page.outline.find(fragment) is not None or not link.href.startswith("#"):
        return False
    return bool(_PYTHON_NAME.fullmatch(fragment)) or fragment.lower() in page.site.labels
