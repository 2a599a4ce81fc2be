"""A parsed notebook, and each of its links in context."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbpress._commands.lint.destinations import Destination
from nbpress._commands.lint.site import Site
from nbpress._commands.lint.stock_nbsphinx import StockHeadings, substitute_alts
from nbpress._markdown.inline import Span
from nbpress._markdown.scan import Block, Document, scan_cells
from nbpress._notebook.model import Cell
from nbpress._page.links import Linker
from nbpress._page.tags import is_removed

COLAB_ADDRESS = re.compile(
    r"https?://colab\.(?:research|sandbox)\.google\.com/github/"
    r"[^/]+/(?P<repository>[^/]+)/blob/(?P<place>[^?#]+)"
)
_SILENCER = re.compile(r"<!--\s*nbpress:\s*ignore\b([^<>]*?)-->")
_SAVES = re.compile(r"""save|write|dump|export|\.to_|%%file|["'][wx]b?["']""")
_FILE_NAME = re.compile(r"[\w.-]+")
_NEIGHBOURS = 50  # Keeps the work on a paragraph of many links linear.


@dataclass(eq=False)
class MarkdownLink:
    """A link, or an image outside any link."""

    page: LintedPage
    cell: Cell
    block: Block
    span: Span
    ancestors: tuple[Span, ...]
    """Enclosing emphasis spans, outermost first."""
    siblings: list[Span]
    position: int
    """Its index in `siblings`."""

    @property
    def href(self) -> str:
        return self.span.attrs.get("href", "").strip()

    @property
    def destination(self) -> Destination:
        return self.page.destination(self.href)

    @property
    def source(self) -> str:
        return self.cell.source

    @property
    def document(self) -> Document:
        return self.page.documents[self.cell.number]

    @property
    def images(self) -> list[Span]:
        return [span for span in self.span.walk() if span.kind == "image"]

    def written(self, span: Span) -> str:
        """Return a span of the link's cell as the author typed it."""
        return self.source[span.start : span.end]

    def neighbours(self, step: int) -> list[Span]:
        """Return the siblings before (-1) or after (1) it, nearest first."""
        if step > 0:
            return self.siblings[self.position + 1 : self.position + 1 + _NEIGHBOURS]
        return self.siblings[max(0, self.position - _NEIGHBOURS) : self.position][::-1]


@dataclass(eq=False)
class LintedPage:
    path: Path
    name: str
    cells: tuple[Cell, ...]
    site: Site
    is_myst: bool = False
    """Whether it is a MyST notebook, or is paired with one."""
    documents: dict[int, Document] = field(init=False)
    _destinations: dict[str, Destination] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.site.is_stock_checked:
            self.documents = scan_cells(self.cells, self.name)
        else:  # Check only the cells that the site shows, with its renderer's syntax.
            shown = tuple(cell for cell in self.cells if not is_removed(cell))
            self.documents = scan_cells(shown, self.name, self.linker.parser)

    @functools.cached_property
    def linker(self) -> Linker:
        return self.site.destinations.linker(self.path, self.is_myst)

    def destination(self, href: str) -> Destination:
        if href not in self._destinations:
            self._destinations[href] = self.site.destinations.of_link(href, self.path, self.linker)
        return self._destinations[href]

    def with_sources(self, sources: dict[int, str]) -> LintedPage:
        """Return a copy of the page in which the cells with these numbers have new sources."""
        cells = (replace(cell, source=sources.get(cell.number, cell.source)) for cell in self.cells)
        return replace(self, cells=tuple(cells))

    @functools.cached_property
    def headings(self) -> StockHeadings:
        return StockHeadings(self.cells, self.documents)

    @functools.cached_property
    def links(self) -> list[MarkdownLink]:
        links: list[MarkdownLink] = []
        for cell in self.cells:
            if cell.number not in self.documents or cell.metadata.get("nbsphinx") == "hidden":
                continue
            for block in self.documents[cell.number].blocks:
                links += self._links(cell, block, block.spans, ())
        return links

    def _links(
        self, cell: Cell, block: Block, spans: list[Span], ancestors: tuple[Span, ...]
    ) -> Iterator[MarkdownLink]:
        for position, span in enumerate(spans):
            if span.kind not in ("link", "image"):
                yield from self._links(cell, block, span.children, (*ancestors, span))
            elif not (span.form == "bare" and block.is_html):  # No viewer links those.
                yield MarkdownLink(self, cell, block, span, ancestors, spans, position)

    @functools.cached_property
    def substitute_alts(self) -> dict[tuple[int, int], str]:
        """A new alt text for each linked image that needs one, by cell and offset."""
        images = []
        for link in self.links:
            for image in link.images:
                if image.form != "html" or link.href:  # nbsphinx names lone <img> tags at random.
                    images.append((link.cell.number, image, link.href))
        return substitute_alts(images)

    @functools.cached_property
    def colab_badges(self) -> list[MarkdownLink]:
        return [link for link in self.links if link.images and COLAB_ADDRESS.match(link.href)]

    def saves(self, name: str) -> bool:
        """Return True if a code cell seems to write a file of this name."""
        words = _FILE_NAME.findall(name)
        return bool(words) and self._words_where_code_saves.issuperset(words)

    @functools.cached_property
    def _words_where_code_saves(self) -> set[str]:
        """The words and file names in each line of code that seems to write a file."""
        words: set[str] = set()
        for cell in self.cells:
            if cell.kind != "code":
                continue
            for line in cell.source.split("\n"):
                if _SAVES.search(line):
                    words.update(_FILE_NAME.findall(line))
        return words

    @functools.cached_property
    def silenced(self) -> dict[int, list[str]]:
        """The rules that each cell's comments name. "*" stands for all."""
        found: dict[int, list[str]] = collections.defaultdict(list)
        for number, document in self.documents.items():
            blocks = [block for block in document.blocks if block.is_html and not block.spans]
            markup = [document.source[block.start : block.end] for block in blocks]
            markup += [span.text for span in document.walk() if span.kind == "html"]
            for names in _SILENCER.findall("\n".join(markup)):
                found[number] += names.replace(",", " ").split() or ["*"]
        return dict(found)
