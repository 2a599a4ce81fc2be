"""Turn the rules' repairs into edits, and keep only those that a second parse confirms."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from nbpress._commands.lint import rules, spelling
from nbpress._commands.lint.findings import LinkFault, LinkRepair, shown
from nbpress._commands.lint.page import LintedPage, MarkdownLink
from nbpress._markdown.inline import Span
from nbpress._markdown.scan import Document
from nbpress._notebook.edit import TextEdit, apply

_ATTEMPTS = 12
"""After this many rounds of dropping one failed rewrite, drop all those of its cell."""


@dataclass(frozen=True)
class LinkRewrite:
    edits: tuple[TextEdit, ...]
    href: str
    """Where the link leads afterwards."""


def rewrite(link: MarkdownLink, repairs: list[LinkRepair]) -> LinkRewrite | None:
    """Combine the repairs of one link into edits of its cell. None if they cannot be made."""
    span = link.span
    edits: list[TextEdit] = []
    for repair in repairs:
        edits += repair.edits
    is_inline = any(repair.inline for repair in repairs)
    href = _target(link.href, repairs)
    alts = [repair.alt for repair in repairs if repair.alt is not None]
    if alts:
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
        pass  # The rule for bare addresses has replaced the whole link.
    elif is_inline or href != link.href:
        edits.append(TextEdit(span.inner[1], span.end, target))
    elif _text_is_label(link) and any(span.start < edit.start < span.end for edit in edits):
        # The text of `[text]` is also its label. Editing the text must not change the label.
        label = link.source[span.inner[0] : span.inner[1]]
        if "\n" not in label:
            target = f"][{label}]"
        edits.append(TextEdit(span.inner[1], span.end, target))
    return LinkRewrite(tuple(edits), href)


def preview(link: MarkdownLink, edits: tuple[TextEdit, ...]) -> str:
    """Return the link as it will be written, without the emphasis around it."""
    start, end = link.span.start, link.span.end
    within_link = []
    for edit in edits:
        if start < edit.end and edit.start < end:
            within_link.append(TextEdit(edit.start - start, edit.end - start, edit.text))
    return apply(link.written(link.span), within_link)


def _target(href: str, repairs: list[LinkRepair]) -> str:
    """Return `href` with the path and the fragment that the repairs give it."""
    path, sign, fragment = href.partition("#")
    for repair in repairs:
        if repair.path is not None:
            path = repair.path
        if repair.fragment is not None:
            fragment = repair.fragment
            sign = "#" if fragment or not path else ""
    return path + sign + fragment


def _text_is_label(link: MarkdownLink) -> bool:
    """Return True for a reference link of the form `[text]` or `[text][]`."""
    tail = link.source[link.span.inner[1] : link.span.end]
    return link.span.form == "reference" and tail in ("]", "][]")


def _text_without_padding(link: MarkdownLink) -> tuple[int, int]:
    """Return the extent of the text in `<a>`, without padding unless it separates two words."""
    span, source = link.span, link.source
    start, end = span.inner
    text = source[start:end]
    if not source[span.start - 1 : span.start].isalnum():
        start += len(text) - len(text.lstrip())
    if not source[span.end : span.end + 1].isalnum():
        end -= len(text) - len(text.rstrip())
    return start, max(start, end)


class _Rendered(NamedTuple):
    """A character, image or block as a reader sees it, in a form that can be compared."""

    links_so_far: int
    """How many links of the cell come before it, to find the one whose rewrite changed it."""
    value: object


@dataclass
class FaultyLink:
    link: MarkdownLink
    faults: list[tuple[str, LinkFault]]
    rewrite: LinkRewrite | None

    def cure(self, fault: LinkFault) -> str:
        """Return what to tell the user to do about one of the link's faults."""
        if not fault.repair:
            return fault.cure
        if self.rewrite:
            return fault.cure or f"write {shown(preview(self.link, self.rewrite.edits), 300)}"
        if all(other.repair for _, other in self.faults):
            return "reword it by hand, since no rewrite works here without changing more"
        return "--fix can rewrite it once the link's other finding is cured"


def review(page: LintedPage, ignored: Container[str]) -> list[FaultyLink]:
    """Return the faulty links. One is rewritten only if that cures all of its faults."""
    faulty_links = []
    for link in page.links:
        faults = rules.faults(link, ignored)
        if faults:
            repairs = [fault.repair for _, fault in faults if fault.repair]
            draft = None
            if len(repairs) == len(faults):
                draft = rewrite(link, repairs)
            faulty_links.append(FaultyLink(link, faults, draft))
    for attempt in itertools.count(1):
        failed = list(_failures(page, faulty_links, ignored))
        if not failed:
            break
        if attempt >= _ATTEMPTS:  # Give up on every link of the cells that still fail.
            cells = {faulty.link.cell.number for faulty in failed}
            failed = [faulty for faulty in faulty_links if faulty.link.cell.number in cells]
        for faulty in failed:
            faulty.rewrite = None
    return faulty_links


def edits_by_cell(faulty_links: list[FaultyLink]) -> dict[int, list[TextEdit]]:
    edits: dict[int, list[TextEdit]] = collections.defaultdict(list)
    for faulty in faulty_links:
        if faulty.rewrite:
            edits[faulty.link.cell.number] += faulty.rewrite.edits
    return dict(edits)


def _failures(
    page: LintedPage, faulty_links: list[FaultyLink], ignored: Container[str]
) -> Iterator[FaultyLink]:
    """Yield the rewrites that leave a fault, or change what a reader sees."""
    edits = edits_by_cell(faulty_links)
    if not edits:
        return
    after = page.with_sources(
        {number: apply(page.documents[number].source, edits[number]) for number in edits}
    )
    planned = {faulty.link: faulty for faulty in faulty_links if faulty.rewrite}
    were_faulty = {faulty.link for faulty in faulty_links}
    old_links, new_links = _by_cell(page), _by_cell(after)
    for number in edits:
        old, new = old_links[number], new_links[number]
        candidates = {index: planned[link] for index, link in enumerate(old) if link in planned}
        # `suspect` is the index of the link nearest to some damage that a rewrite has done.
        suspect = _first_difference(page.documents[number], after.documents[number])
        if suspect is None and len(old) != len(new):
            suspect = 0
        if suspect is None:
            wrong = []
            for index, (before, now) in enumerate(zip(old, new, strict=True)):
                stays_faulty = before in were_faulty and before not in planned
                if not stays_faulty and not _is_cured(now, planned.get(before), before, ignored):
                    wrong.append(index)
            yield from (candidates[index] for index in wrong if index in candidates)
            if wrong and not candidates.keys() & set(wrong):
                suspect = wrong[0]
        if suspect is not None:
            yield candidates[min(candidates, key=lambda index: abs(index - suspect))]


def _is_cured(
    now: MarkdownLink, faulty: FaultyLink | None, before: MarkdownLink, ignored: Container[str]
) -> bool:
    """Return True if the link leads where it should after the edits, and has no fault."""
    href = before.href
    if faulty and faulty.rewrite:
        href = faulty.rewrite.href
    # Jupyter would show a Markdown link that stays in a block of HTML as it is typed.
    was_html, is_html = before.span.form == "html", now.span.form == "html"
    is_stranded = was_html and not is_html and now.block.is_html
    return unquote(now.href) == unquote(href) and not is_stranded and not rules.faults(now, ignored)


def _by_cell(page: LintedPage) -> dict[int, list[MarkdownLink]]:
    links = collections.defaultdict(list)
    for link in page.links:
        links[link.cell.number].append(link)
    return links


def _first_difference(old: Document, new: Document) -> int | None:
    """Return the index of the link at or before the first visible change, if there is one."""
    for before, after in itertools.zip_longest(_rendered(old), _rendered(new)):
        if before != after:
            return max(0, (before or after).links_so_far - 1)
    return None


def _rendered(document: Document) -> Iterator[_Rendered]:
    """Yield what a reader sees of a cell, leaving out white space and the targets of links."""
    links = 0

    def inline(spans: list[Span], styles: frozenset[str]) -> Iterator[_Rendered]:
        nonlocal links
        for span in spans:
            is_inside_link = "link" in styles
            if span.kind in ("link", "image") and not is_inside_link:
                links += 1
            if span.kind in ("text", "literal"):
                for character in span.text:
                    if not character.isspace():
                        yield _Rendered(links, (character, styles))
            elif span.kind == "image":
                source = unquote("".join(span.attrs["src"].split())).replace(" ", "")
                yield _Rendered(links, (source, styles))
            elif span.children:
                yield from inline(span.children, styles | {span.kind})
            elif span.kind != "softbreak":
                yield _Rendered(links, (span.kind, span.text.split(), styles))

    for block in document.blocks:
        kind = "paragraph" if block.kind == "html" else block.kind  # `<a>` may become Markdown.
        yield _Rendered(links, (kind, block.level, block.containers))
        yield from inline(block.spans, frozenset())
