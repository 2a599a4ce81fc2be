"""Rewrite Markdown cells in memory so that they read on the site as they do in Jupyter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from nbpress._base.files import Json, unix_newlines
from nbpress._markdown.outline import Heading
from nbpress._markdown.scan import scan_cells
from nbpress._markdown.tree import Block, Document, Span, plain_text
from nbpress._notebooks.model import Cell, Notebook
from nbpress._page import headings, tags
from nbpress._page.blocks import Edit, fence_languages, line_at, separations
from nbpress._page.links import Linker
from nbpress._page.pieces import Pieces
from nbpress._page.spans import RENDERER_SYNTAX, Resolver, misread_prose, untrusted

_ALERT = re.compile(r"\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\][ \t]*(?:\n[ >]*|$)", re.I)
_TASK = re.compile(r"\[([ xX])\](?= )")
_LABEL = re.compile(r"\(([\w:.-]+)\)=[ \t]*(?=\n|$)")
_MYST_LINE = re.compile(r"[ >]*(?::{3,}|:[\w-]+:(?:\s|$)|%)")


@dataclass
class Repaired:
    resolver: Resolver
    """Holds the problems found, and the files to copy."""
    title: str | None
    markdown: dict[int, str] = field(default_factory=dict)
    """The new source of each visible Markdown cell."""
    rest: dict[int, str] = field(default_factory=dict)
    """Gallery and toctree cells, as reST."""
    pieces: Pieces = field(default_factory=Pieces)

    def output(self, markdown: str, number: int) -> str:
        """Repair Markdown that the code cell of this number displayed."""
        cell = Cell("markdown", without_surrogates(unix_newlines(markdown)), number)
        document = scan_cells([cell], self.resolver.notebook.name)[number]
        return _CellEditor(cell, document, self.resolver, self.pieces).rewrite({}, {}, set())


def without_surrogates(text: str) -> str:
    """JSON can hold half of an emoji, which cannot be written to a page."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def repair(notebook: Notebook, linker: Linker) -> Repaired:
    cells = (replace(cell, source=without_surrogates(cell.source)) for cell in notebook.cells)
    notebook = replace(notebook, cells=tuple(cells))
    scanned = linker.scan(notebook)
    resolver = Resolver(notebook, linker, linker.project.settings.renderer == "myst-nb")
    levels, title = headings.arrange(notebook, scanned.outline.headings)
    repaired = Repaired(resolver, title)
    by_block = {id(heading.block): heading for heading in scanned.outline.headings}
    defined: set[str] = set()
    for cell in notebook.cells:
        if document := scanned.documents.get(cell.number):
            editor = _CellEditor(cell, document, resolver, repaired.pieces)
            if listing := tags.listing(cell):
                repaired.rest[cell.number] = editor.as_listing(*listing)
            else:
                repaired.markdown[cell.number] = editor.rewrite(by_block, levels, defined)
    return repaired


class _CellEditor:
    def __init__(self, cell: Cell, document: Document, resolver: Resolver, pieces: Pieces) -> None:
        self._cell, self._document, self._source = cell, document, document.source
        self._resolver, self._pieces = resolver, pieces
        self._place = resolver.notebook.problem("", "", cell).place

    def rewrite(
        self, headings: dict[int, Heading], levels: dict[str, int], defined: set[str]
    ) -> str:
        is_myst = self._resolver.is_myst
        edits = list(separations(self._document, self._pieces, is_myst))
        edits += fence_languages(self._document, is_myst)
        for block in self._document.blocks:
            if block.kind == "html":
                edits += self._html(block)
            elif block.kind == "rule" and not block.containers:
                edits.append(self._take(Span("rule", block.start, block.end)))
            elif block.kind == "definition":
                edits += self._definition(block, defined)
            elif block.spans and not self._source.startswith(("+--", "+=="), block.spans[0].start):
                edits += (lead := list(self._lead(block)))
                edits += self._inline(block, has_lead=bool(lead))
                if heading := headings.get(id(block)):
                    edits += self._heading(heading, levels.get(heading.anchor))
        pieces, position = [], 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            if start >= position:
                pieces += [self._source[position:start], text]
                position = end
        return "".join(pieces) + self._source[position:]

    def as_listing(self, directive: str, options: Json) -> str:
        captions = (plain_text(b.spans) for b in self._document.blocks if b.kind == "heading")
        options = {"caption": next(captions, False)} | options
        lines = [f":{k}:" + f" {v}" * (v is not True) for k, v in options.items() if v is not False]
        lines.append("")
        for span in (span for span in self._document.walk() if span.kind == "link"):
            link = self._resolver.resolve(span, self._cell)
            if link.kind in ("page_link", "link"):
                target = (
                    f"/{link.attrs['docname']}" if link.kind == "page_link" else link.attrs["href"]
                )
                lines.append(f"{plain_text(span.children)} <{target}>" if span.children else target)
        return "\n   ".join([f".. {directive}::", *lines])

    def _take(self, span: Span) -> Edit:
        resolved = self._resolver.resolve(span, self._cell)
        source = self._source[span.start : span.end]
        return span.start, span.end, self._pieces.add(resolved, source, self._place)

    def _html(self, block: Block) -> Iterator[Edit]:
        if block.spans and not RENDERER_SYNTAX.search(self._source, block.start, block.end):
            start = block.spans[0].start if block.containers else block.start
            yield self._take(Span("html_block", start, block.spans[-1].end, children=block.spans))

    def _definition(self, block: Block, defined: set[str]) -> Iterator[Edit]:
        """Each cell may define a label anew, which MyST would call a duplicate."""
        for label, definition in self._document.definitions.items():
            if (definition.cell, definition.start) == (self._cell.number, block.start):
                if label in defined and not block.containers:
                    yield block.start, block.end, ""
                defined.add(label)

    def _lead(self, block: Block) -> Iterator[Edit]:
        """Alerts, task lists and MyST's labels are told by how a paragraph begins."""
        start = block.spans[0].start
        container = block.containers[-1] if block.opens_container and block.containers else ""
        if block.kind != "paragraph" or block.spans[0].kind != "text":
            return
        if container == "blockquote" and (alert := _ALERT.match(self._source, start, block.end)):
            yield self._take(Span("alert", start, start + len(alert[1]) + 3, text=alert[1].lower()))
        elif container == "list_item" and (task := _TASK.match(self._source, start)):
            yield self._take(Span("task", start, task.end(), text=task[1].strip()))
        elif not self._resolver.is_myst and (label := _LABEL.match(self._source, start)):
            yield self._take(Span("label", start, label.end(), text=label[1]))

    def _inline(self, block: Block, has_lead: bool) -> Iterator[Edit]:
        is_myst = self._resolver.is_myst
        whole = [] if has_lead else misread_prose(block.spans, self._source, is_myst)
        for span in whole or untrusted(block.spans, self._source, is_myst):
            if not (is_myst and _MYST_LINE.match(line_at(self._source, span.start))):
                yield self._take(span)

    def _heading(self, heading: Heading, level: int | None) -> Iterator[Edit]:
        block = heading.block
        start, end = block.spans[0].start, block.spans[-1].end
        anchor = self._pieces.add(
            Span("section" if level else "anchor", attrs={"id": heading.anchor})
        )
        if level is None:  # In a list or a quote, where it makes no section.
            yield end, end, anchor
            return
        strong = [self._pieces.add(Span("html", text=tag)) for tag in ("<strong>", "</strong>")]
        yield block.start, start, "#" * level + " " if level else anchor + strong[0]
        for span in block.spans:
            if span.kind in ("softbreak", "hardbreak"):
                yield span.start, span.end, " "
        yield end, block.end, f"\n\n{anchor}\n" if level else f"{strong[1]}\n"
