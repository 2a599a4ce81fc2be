"""Rules about where a link leads: to a local file, or to a heading."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from nbpress._base.files import absolute, relative
from nbpress._commands.lint import spelling
from nbpress._commands.lint.findings import LinkFault, LinkRepair, shown
from nbpress._commands.lint.page import MarkdownLink
from nbpress._markdown.scan import Block
from nbpress._markdown.targets import split_target

_HOST = re.compile(r"www\.|[\w.-]+\.(com|org|net|edu|gov|io|dev|ai)(/|$)")


def file_spelling(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link names an existing file in a way that nbsphinx does not follow.

    nbsphinx needs the relative path of the page's source, with its suffix and no query. So a link
    may not name the text file of a Jupytext pair, the built `.html`, or a path from the root.

    ```markdown
    wrong: [the next lesson](other)
    right: [the next lesson](other.ipynb)
    ```
    """
    page, file = link.page, link.destination.file
    path, fragment = split_target(link.href)
    if not path or link.destination.kind == "remote":
        return
    if not file:
        if link.destination.kind == "label" and not (page.is_myst or page.site.accepts_labels):
            yield LinkFault(f'nbsphinx takes "{shown(path)}" for a file', "link to a page's file")
        return
    if not file.is_file():
        return
    typed, folder = unquote(link.href.partition("#")[0]), page.path.parent
    named = None if typed.startswith("/") else absolute(folder / typed)
    # MyST takes the title of a page for a link without text, and prefers a label to a page.
    if page.is_myst and (
        not link.span.children or (named != file and page.linker.is_known_label(typed))
    ):
        return
    source = page.site.page_source(file)
    if named == file == source and not link.href.endswith("_"):
        return
    # nbsphinx takes "x.ipynb" for the page "x" in any format, but knows only a notebook's anchors.
    is_named_as_notebook = (
        named and named.suffix == ".ipynb" and str(file).startswith(f"{named.with_suffix('')}.")
    )
    is_followed = is_named_as_notebook and (not fragment or page.site.pair(file))
    if is_followed and not link.href.endswith("_"):
        return
    spelt = relative(source, folder)
    cause = f'nbsphinx does not take "{shown(typed)}" for "{shown(spelt)}"'
    yield LinkFault(cause, repair=LinkRepair(path=spelling.path(spelt)))


def unpublished_file(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link leads to something that exists, but that the site cannot show.

    For nbpress, that is a file outside the project, or a folder with no page in the site or the
    repository. For stock nbsphinx it is any folder, a file outside Sphinx's source folder and
    nbpress's mounts, or a file other than a page with a `#fragment` after it. If the `repository`
    setting names a project on GitHub or GitLab, `--fix` links to the committed file there.

    ```markdown
    wrong: [the helpers](../lib.py)
    right: [the helpers](https://github.com/OWNER/NAME/blob/HEAD/lib.py)
    ```
    """
    site, destination = link.page.site, link.destination
    cause = None
    if site.is_stock_checked:
        cause = _why_nbsphinx_leaves_it_out(link)
    if not cause:
        if destination.kind == "unpublished":
            yield LinkFault(destination.cause, destination.cure)
        return
    assert destination.file
    address = site.repository_page(destination.file)
    if address:
        yield LinkFault(cause, repair=LinkRepair(path=address))
    else:
        cure = 'link to its page in the repository, as --fix does given the "repository" setting'
        yield LinkFault(cause, cure)


def _why_nbsphinx_leaves_it_out(link: MarkdownLink) -> str | None:
    site, file = link.page.site, link.destination.file
    path, fragment = split_target(link.href)
    if not (path and file):
        return None
    if file.is_dir():
        if link.page.is_myst:  # In MyST, the same name may be a label.
            return None
        return f'"{shown(path)}" is a folder, which the site cannot show'
    if site.publishes(link.page.path) and not site.publishes(site.page_source(file)):
        return f'"{shown(path)}" lies outside the folders that the site is built from'
    if fragment and not site.is_page(file) and file.suffix != ".md":
        return f'nbsphinx does not copy "{shown(path)}" when a fragment follows it'
    return None


def missing_file(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link leads to a local file that does not exist.

    The finding gives the nearest match. Not reported are a file that a code cell saves, `x.ipynb`
    for a page `x` in another format, and a label that a page of the project defines.

    ```markdown
    wrong: [the next lesson](othr.ipynb)
    right: [the next lesson](other.ipynb)
    ```
    """
    path = split_target(link.href)[0]
    if link.destination.kind != "no file" or link.page.saves(posixpath.basename(path)):
        return
    cause = f'"{shown(path)}" is not found'
    if _HOST.match(path):
        yield LinkFault(cause, f'did you mean "https://{shown(link.href)}"?')
    elif re.fullmatch(r"[\w.+-]+@[\w-]+(\.[a-z]+)+", path):
        yield LinkFault(cause, f'did you mean "mailto:{shown(path)}"?')
    else:
        yield LinkFault(cause, link.destination.cure)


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
    headings = page.headings if is_own else page.site.headings(destination.file)
    if not headings:
        return
    is_reached = spelling.as_pandoc_writes(fragment).lower() in headings.by_label
    is_label = destination.kind == "label" or fragment in headings.outline.labels
    if (is_reached and not fragment.endswith("_")) or (is_label and page.is_myst):
        return
    cause = f'nbsphinx does not know the anchor "#{shown(fragment)}"'
    anchor = headings.outline.find(fragment)
    if anchor is None:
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


def _by_hand(heading: Block | None, price: str) -> str:
    """Return a cure that names the heading to link to, and what the author loses by that."""
    anchor = shown(heading.anchor) if heading else ""
    return f'link to "#{anchor}", {price}'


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
