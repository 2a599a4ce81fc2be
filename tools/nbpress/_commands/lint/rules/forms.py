"""Rules about the way a link is written."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbpress._commands.lint.findings import LinkFault, LinkRepair
from nbpress._commands.lint.page import MarkdownLink
from nbpress._commands.lint.stock_nbsphinx import alt_text
from nbpress._markdown.inline import Span, plain_text
from nbpress._notebook.edit import TextEdit

_ATTRIBUTES_WITHOUT_LOOKS = {"href", "title", "target", "rel"}
_SAME_IN_HTML = ("link", "image", "text", "softbreak", "html")
_SPACE_AFTER = re.compile(r"[ \t]*\n[ \t>]*|[ \t]+")
_SPACE_BEFORE = re.compile(rf"(?:{_SPACE_AFTER.pattern})\Z")
_LONGEST_GAP = 200


def link_in_emphasis(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link stands between other words in bold or italics.

    pandoc 2 drops the spaces around it, so that the words run together. `--fix` splits the
    emphasis at those spaces, which looks the same. In bold italics, every pandoc breaks a link
    that has no space before it, and `--fix` leaves that one.

    ```markdown
    wrong: *Adapted from [a lesson](https://example.org/old) by Ada.*
    right: *Adapted from* *[a lesson](https://example.org/old)* *by Ada.*
    ```
    """
    edits = []
    for step in (-1, 1):  # Before the link, then after it.
        edge, around = _edge_in_emphasis(link, step)
        gap = _gap(link, edge, step) if around else None
        if not gap and step < 0 and len(around) > 1:
            cause = "pandoc breaks a link that touches the text before it in bold italics"
            yield LinkFault(cause, "use either bold or italics")
            return
        if gap:
            gap_start, gap_end = gap
            signs = [link.source[span.start : span.inner[0]] for span in around]
            closing, opening = "".join(reversed(signs)), "".join(signs)
            edits.append(TextEdit(gap_start, gap_start, closing))
            edits.append(TextEdit(gap_end, gap_end, opening))
    if edits:
        cause = "pandoc 2 drops the spaces around a link inside emphasis"
        yield LinkFault(cause, "split the emphasis around the link", LinkRepair(tuple(edits)))


def _edge_in_emphasis(link: MarkdownLink, step: int) -> tuple[int, list[Span]]:
    """Return the link's start (-1) or end (1), and the emphasis that goes on beyond that edge.

    Emphasis that starts or ends with the link needs no split, so the edge moves past its signs.
    """
    around = [span for span in link.ancestors if span.kind in ("em", "strong")]
    if step < 0:
        edge = link.span.start
        while around and around[-1].inner[0] == edge:
            edge = around.pop().start
    else:
        edge = link.span.end
        while around and around[-1].inner[1] == edge:
            edge = around.pop().end
    return edge, around


def _gap(link: MarkdownLink, edge: int, step: int) -> tuple[int, int] | None:
    """Return the white space beside an edge, with the signs of a quote that it may cross."""
    if step > 0:
        found = _SPACE_AFTER.match(link.source, edge)
    else:
        found = _SPACE_BEFORE.search(link.source, max(0, edge - _LONGEST_GAP), edge)
    return found.span() if found else None


def html_link(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link is written as an `<a>` element.

    nbsphinx drops the tags and keeps the text. `--fix` writes the link in Markdown, without
    `target` and `rel`. It leaves a link that has a style or other attributes, and one in a block
    of HTML, where Jupyter does not read Markdown.

    ```markdown
    wrong: <a href="https://example.org/data">the data</a>
    right: [the data](https://example.org/data)
    ```
    """
    if link.span.form != "html":
        return
    cause = "nbsphinx drops a link that is written in HTML"
    extra = sorted(link.span.attrs.keys() - _ATTRIBUTES_WITHOUT_LOOKS)
    if extra:
        yield LinkFault(cause, f'write it in Markdown, which has no "{extra[0]}" attribute')
    elif link.block.is_html and not _reads_the_same_as_markdown(link):
        yield LinkFault(
            cause, "write it in Markdown, with blank lines between it and the tags around"
        )
    else:
        yield LinkFault(cause, repair=LinkRepair(tuple(_escaped_brackets(link)), inline=True))


def _reads_the_same_as_markdown(link: MarkdownLink) -> bool:
    """Return True if the link's block counts as HTML only because it starts with an `<a>` tag."""
    if link.block.kind != "html" or link.block.spans[0].kind != "link":
        return False
    beside = [*link.neighbours(-1), *link.neighbours(1)]
    if any(span.kind == "html" for span in beside):
        return False
    for outer in (link.span, *beside):
        for span in outer.walk():
            if span.kind not in _SAME_IN_HTML and span.form != "html":
                return False
    return True


def _escaped_brackets(link: MarkdownLink) -> Iterator[TextEdit]:
    """Yield an edit that puts a backslash before each square bracket in the link's text."""
    for span in link.span.walk():
        if span.kind == "text" or (span.kind, span.form) == ("code", "html"):
            # The pattern's first branch passes over what is escaped already.
            for sign in re.finditer(r"\\.|(?P<bracket>[\[\]])", link.written(span)):
                if sign["bracket"]:
                    position = span.start + sign.start()
                    yield TextEdit(position, position, "\\")


def distant_reference(link: MarkdownLink) -> Iterator[LinkFault]:
    """A reference link is defined in another cell.

    Jupyter and nbsphinx read each cell alone, so both show the brackets. `--fix` copies the target
    into the link, from the nearest earlier definition or else the first later one.

    ```markdown
    wrong: [the tracker][issues]
    right: [the tracker](https://example.org/issues)
    ```
    """
    cell = _other_cell(link, link.span)
    if cell:
        yield LinkFault(
            f"the link is defined in another cell ({cell})", repair=LinkRepair(inline=True)
        )
    for image in link.images:
        cell = _other_cell(link, image)
        if cell:
            cause = f"the link's image is defined in another cell ({cell})"
            yield LinkFault(cause, repair=LinkRepair(alt=alt_text(image)))


def _other_cell(link: MarkdownLink, span: Span) -> int | None:
    """Return the number of the cell that defines a reference, unless it is the link's own cell."""
    if span.form != "reference":
        return None
    cell = link.document.definitions[span.attrs["label"]].cell
    return None if cell == link.cell.number else cell


def link_title(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link's title is in parentheses, or on a line of its own.

    pandoc then takes the title for part of the address.

    ```markdown
    wrong: [the guide](https://example.org/guide (Start here))
    right: [the guide](https://example.org/guide "Start here")
    ```
    """
    if link.span.form == "inline" and link.span.attrs.get("title"):
        target = link.source[link.span.inner[1] + 2 : link.span.end - 1].strip()
        if target.endswith(")") or re.match(r"""\S+ *\n""", target):
            yield LinkFault(
                "pandoc takes the title for part of the target", repair=LinkRepair(inline=True)
            )


def empty_link(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link has no text, or no target.

    nbsphinx shows raw reST in its place. In a MyST notebook a link may lack text, which MyST takes
    from the target.

    ```markdown
    wrong: [the guide]()
    right: [the guide](https://example.org/guide)
    ```
    """
    if not link.href:
        yield LinkFault("the link has no target", "add one, or remove the link")
        return
    has_text = plain_text(link.span.children).strip() or link.images
    if not has_text and link.page.site.is_stock_checked and not link.page.is_myst:
        yield LinkFault("the link has no text", "add some, or remove the link")
