"""Run the rules over a page, and keep only the rewrites that a second parse confirms."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Container, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from nbpress._lint import rules
from nbpress._lint.model import Edit, Fault, apply, shown
from nbpress._lint.page import Link, Page
from nbpress._lint.rewrite import Rewrite, preview, rewrite
from nbpress._markdown.tree import Document, Span

_ATTEMPTS = 12
"""After this many, a cell whose rewrites still fail is left as a whole."""

_Mark = tuple[int, object]
"""One thing that a reader sees, after how many links of its cell."""


@dataclass
class Verdict:
    link: Link
    faults: list[tuple[str, Fault]]
    rewrite: Rewrite | None

    def cure(self, fault: Fault) -> str:
        if not fault.repair:
            return fault.cure
        if self.rewrite:
            return fault.cure or f"write {shown(preview(self.link, self.rewrite.edits), 300)}"
        if all(other.repair for _, other in self.faults):
            return "reword it by hand, since no rewrite works here without changing more"
        return "--fix can rewrite it once the link's other finding is cured"


def review(page: Page, ignored: Container[str]) -> list[Verdict]:
    """Return the faulty links. One is rewritten only if that cures all of its faults."""
    verdicts = []
    for link in page.links:
        if faults := rules.faults(link, ignored):
            repairs = [fault.repair for _, fault in faults if fault.repair]
            draft = rewrite(link, repairs) if len(repairs) == len(faults) else None
            verdicts.append(Verdict(link, faults, draft))
    for attempt in itertools.count(1):
        if not (failed := list(_failures(page, verdicts, ignored))):
            break
        cells = {verdict.link.cell.number for verdict in failed} if attempt >= _ATTEMPTS else set()
        for verdict in [*failed, *(v for v in verdicts if v.link.cell.number in cells)]:
            verdict.rewrite = None
    return verdicts


def edits_by_cell(verdicts: list[Verdict]) -> dict[int, list[Edit]]:
    edits: dict[int, list[Edit]] = collections.defaultdict(list)
    for verdict in verdicts:
        if verdict.rewrite:
            edits[verdict.link.cell.number] += verdict.rewrite.edits
    return dict(edits)


def _failures(page: Page, verdicts: list[Verdict], ignored: Container[str]) -> Iterator[Verdict]:
    """Yield the rewrites that leave a fault, or change what a reader sees."""
    if not (edits := edits_by_cell(verdicts)):
        return
    after = page.with_sources({n: apply(page.documents[n].source, edits[n]) for n in edits})
    planned = {verdict.link: verdict for verdict in verdicts if verdict.rewrite}
    faulty = {verdict.link for verdict in verdicts}
    old_links, new_links = _by_cell(page), _by_cell(after)
    for number in edits:
        old, new = old_links[number], new_links[number]
        candidates = {index: planned[link] for index, link in enumerate(old) if link in planned}
        suspect = _first_difference(page.documents[number], after.documents[number])
        if suspect is None and len(old) != len(new):
            suspect = 0
        if suspect is None:
            pairs = list(enumerate(zip(old, new, strict=True)))
            wrong = [
                index
                for index, (before, now) in pairs
                if (before in planned or before not in faulty)
                and not _is_cured(now, planned.get(before), before, ignored)
            ]
            yield from (candidates[index] for index in wrong if index in candidates)
            if wrong and not candidates.keys() & set(wrong):
                suspect = wrong[0]
        if suspect is not None:
            yield candidates[min(candidates, key=lambda index: abs(index - suspect))]


def _is_cured(now: Link, verdict: Verdict | None, before: Link, ignored: Container[str]) -> bool:
    href = verdict.rewrite.href if verdict and verdict.rewrite else before.href
    # Jupyter would show a Markdown link that stays in a block of HTML as it is typed.
    is_stranded = before.span.form == "html" != now.span.form and now.block.is_html
    return unquote(now.href) == unquote(href) and not is_stranded and not rules.faults(now, ignored)


def _by_cell(page: Page) -> dict[int, list[Link]]:
    links = collections.defaultdict(list)
    for link in page.links:
        links[link.cell.number].append(link)
    return links


def _first_difference(old: Document, new: Document) -> int | None:
    """Return the index of the link at or before the first change in looks, if there is one."""
    for before, after in itertools.zip_longest(_looks(old), _looks(new)):
        if before != after:
            return max(0, (before or after)[0] - 1)
    return None


def _looks(document: Document) -> Iterator[_Mark]:
    links = 0

    def marks(spans: list[Span], styles: frozenset[str]) -> Iterator[_Mark]:
        nonlocal links
        for span in spans:
            links += span.kind in ("link", "image") and "link" not in styles
            if span.kind in ("text", "literal"):
                yield from ((links, (char, styles)) for char in span.text if not char.isspace())
            elif span.kind == "image":
                yield links, (unquote("".join(span.attrs["src"].split())).replace(" ", ""), styles)
            elif span.children:
                yield from marks(span.children, styles | {span.kind})
            elif span.kind != "softbreak":
                yield links, (span.kind, span.text.split(), styles)

    for block in document.blocks:
        yield links, (block.kind.replace("html", "paragraph"), block.level, block.containers)
        yield from marks(block.spans, frozenset())
