"""Turn the repairs that rules ask for into edits of a link's source."""

from __future__ import annotations

from dataclasses import dataclass

from nbpress._commands.lint import spelling
from nbpress._commands.lint.model import LinkRepair
from nbpress._commands.lint.page import MarkdownLink
from nbpress._notebook.edit import TextEdit, apply


@dataclass(frozen=True)
class LinkRewrite:
    edits: tuple[TextEdit, ...]
    href: str
    """Where the link leads afterwards."""


def rewrite(link: MarkdownLink, repairs: list[LinkRepair]) -> LinkRewrite | None:
    span = link.span
    edits = [edit for repair in repairs for edit in repair.edits]
    is_inline = any(repair.inline for repair in repairs)
    href = _target(link.href, repairs)
    if alts := [repair.alt for repair in repairs if repair.alt is not None]:
        image = link.images[0]
        spelt = spelling.image(alts[-1], image.attrs["src"], image.attrs.get("title", ""))
        edits.append(TextEdit(image.start, image.end, spelt))
    target = "]" + spelling.target(href, span.attrs.get("title", ""))
    if span.form == "html":
        if not is_inline:
            return None  # The rule that would make Markdown of it is silenced.
        start, end = _text_without_padding(link)
        edits += [TextEdit(span.start, start, "["), TextEdit(end, span.end, target)]
    elif any(edit.start == span.start and edit.end == span.end for edit in edits):
        pass  # An address, which its rule has written anew.
    elif is_inline or href != link.href:
        edits.append(TextEdit(span.inner[1], span.end, target))
    elif _text_is_label(link) and any(span.start < edit.start < span.end for edit in edits):
        label = link.source[span.inner[0] : span.inner[1]]
        edits.append(TextEdit(span.inner[1], span.end, target if "\n" in label else f"][{label}]"))
    return LinkRewrite(tuple(edits), href)


def preview(link: MarkdownLink, edits: tuple[TextEdit, ...]) -> str:
    """Return the link as it will be written, without the emphasis around it."""
    start, end = link.span.start, link.span.end
    inside = (edit for edit in edits if start < edit.end and edit.start < end)
    moved = (TextEdit(edit.start - start, edit.end - start, edit.text) for edit in inside)
    return apply(link.written(link.span), moved)


def _target(href: str, repairs: list[LinkRepair]) -> str:
    path, sign, fragment = href.partition("#")
    for repair in repairs:
        path = path if repair.path is None else repair.path
        if repair.fragment is not None:
            fragment = repair.fragment
            sign = "#" if fragment or not path else ""
    return path + sign + fragment


def _text_is_label(link: MarkdownLink) -> bool:
    tail = link.source[link.span.inner[1] : link.span.end]
    return link.span.form == "reference" and tail in ("]", "][]")


def _text_without_padding(link: MarkdownLink) -> tuple[int, int]:
    """Keep space inside an element only where it is all that parts two words."""
    span, source = link.span, link.source
    start, end = span.inner
    text = source[start:end]
    if not source[span.start - 1 : span.start].isalnum():
        start += len(text) - len(text.lstrip())
    if not source[span.end : span.end + 1].isalnum():
        end -= len(text) - len(text.rstrip())
    return start, max(start, end)
