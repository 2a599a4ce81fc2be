"""A parsed notebook, and each of its links in context."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from nbpress._lint.alts import substitutes
from nbpress._lint.sections import Sections
from nbpress._markdown.outline import Outline
from nbpress._markdown.scan import scan_cells
from nbpress._markdown.tree import Block, Document, Span
from nbpress._notebooks.model import Cell

if TYPE_CHECKING:
    from nbpress._lint.site import Site

COLAB_ADDRESS = re.compile(
    r"https?://colab\.(?:research|sandbox)\.google\.com/github/"
    r"[^/]+/(?P<repository>[^/]+)/blob/(?P<place>[^?#]+)"
)
_SILENCER = re.compile(r"<!--\s*nbpress:\s*ignore\b([^<>]*?)-->")
_SAVES = re.compile(r"""save|write|dump|export|\.to_|%%file|["'][wx]b?["']""")
_NEIGHBOURS = 50  # Keeps the work on a paragraph of many links linear.


@dataclass(eq=False)
class Link:
    """A link, or an image that stands in none."""

    page: Page
    cell: Cell
    block: Block
    span: Span
    ancestors: tuple[Span, ...]
    """The emphasis around it, from the outside."""
    siblings: list[Span]
    position: int
    """Among its siblings."""

    @property
    def href(self) -> str:
        return self.span.attrs.get("href", "").strip()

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
        return self.source[span.start : span.end]

    def neighbours(self, step: int) -> list[Span]:
        """Return the siblings before (-1) or after (1) it, nearest first."""
        if step > 0:
            return self.siblings[self.position + 1 : self.position + 1 + _NEIGHBOURS]
        return self.siblings[max(0, self.position - _NEIGHBOURS) : self.position][::-1]


@dataclass(eq=False)
class Page:
    path: Path
    name: str
    cells: tuple[Cell, ...]
    site: Site
    is_myst: bool = False
    """Its links may then name labels, which are neither files nor headings."""
    documents: dict[int, Document] = field(init=False)

    def __post_init__(self) -> None:
        self.documents = scan_cells(self.cells, self.name)

    def with_sources(self, sources: dict[int, str]) -> Page:
        cells = (replace(cell, source=sources.get(cell.number, cell.source)) for cell in self.cells)
        return replace(self, cells=tuple(cells))

    @functools.cached_property
    def outline(self) -> Outline:
        return Outline(self.cells, self.documents)

    @functools.cached_property
    def sections(self) -> Sections:
        return Sections(self.outline, self.documents)

    @functools.cached_property
    def links(self) -> list[Link]:
        return [
            link
            for cell in self.cells
            if cell.kind == "markdown" and cell.metadata.get("nbsphinx") != "hidden"
            for block in self.documents[cell.number].blocks
            for link in self._links(cell, block, block.spans, ())
        ]

    def _links(
        self, cell: Cell, block: Block, spans: list[Span], ancestors: tuple[Span, ...]
    ) -> Iterator[Link]:
        for position, span in enumerate(spans):
            if span.kind not in ("link", "image"):
                yield from self._links(cell, block, span.children, (*ancestors, span))
            elif not (span.form == "bare" and block.is_html):  # No viewer links those.
                yield Link(self, cell, block, span, ancestors, spans, position)

    @functools.cached_property
    def substitute_alts(self) -> dict[tuple[int, int], str]:
        """A new alt text for each linked image that needs one, by cell and offset."""
        images = [
            (link.cell.number, image, link.href)
            for link in self.links
            for image in link.images
            if image.form != "html" or link.href  # nbsphinx names lone <img> tags at random.
        ]
        return substitutes(images)

    @functools.cached_property
    def colab_badges(self) -> list[Link]:
        return [link for link in self.links if link.images and COLAB_ADDRESS.match(link.href)]

    @functools.cached_property
    def lines_that_save(self) -> list[str]:
        code = (cell.source for cell in self.cells if cell.kind == "code")
        return [line for source in code for line in source.split("\n") if _SAVES.search(line)]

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
