"""The pieces of a Markdown cell. Offsets index the cell's source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class Span:
    """An inline piece.

    Kinds, and what they carry:

    - text, code, math, display_math, html (one tag or comment): `text`
    - literal (a "$" or backslash that other dialects take for TeX): `text`
    - em, strong, strike: `children`
    - link: `children`, `form`, attrs href and title
    - image: `form`, attrs src, alt, and from HTML also width, height and others
    - anchor (an <a> without href): `children`, attrs id
    - softbreak, hardbreak
    """

    kind: str
    start: int = 0
    end: int = 0
    text: str = ""
    form: str = ""
    """"inline", "reference", "autolink", "bare" or "html". A `<code>` element has "html"."""
    attrs: dict[str, str] = field(default_factory=dict)
    children: list[Span] = field(default_factory=list)
    inner: tuple[int, int] = (0, 0)
    """Where the children stand, without the brackets or tags around them."""

    def walk(self) -> Iterator[Span]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass
class Block:
    """A leaf block: "paragraph", "heading", "table_cell", "html", "rule" or "definition"."""

    kind: str
    start: int
    end: int
    spans: list[Span] = field(default_factory=list)
    level: int = 0
    """Of a heading."""
    containers: tuple[str, ...] = ()
    """What it stands in, from the outside: "blockquote", "bullet_list", "list_item", ..."""
    opens_container: bool = False
    is_html: bool = False
    """Jupyter passes it on as it is, without reading the Markdown in it."""

    def walk(self) -> Iterator[Span]:
        for span in self.spans:
            yield from span.walk()


@dataclass(frozen=True)
class Definition:
    """The `[label]: target` of a reference link."""

    label: str
    href: str
    title: str
    cell: int
    start: int
    end: int


@dataclass
class Document:
    """One Markdown cell."""

    source: str
    blocks: list[Block]
    definitions: dict[str, Definition]
    """Those in scope, from this cell or another. A reference link's attrs["label"] is the key."""
    top_level_starts: list[int]
    """The offset of each outermost block, code blocks included."""
    nested_starts: list[tuple[int, int]] = field(default_factory=list)
    """For each quote or table inside another block: its line's offset, and the quotes around it."""
    fence_starts: list[int] = field(default_factory=list)

    def walk(self) -> Iterator[Span]:
        for block in self.blocks:
            yield from block.walk()


def plain_text(spans: list[Span]) -> str:
    """Return what a reader sees, without styles, images or tags."""
    pieces = []
    for span in spans:
        if span.kind in ("softbreak", "hardbreak"):
            pieces.append(" ")
        elif span.kind not in ("html", "image"):
            pieces.append(span.text or plain_text(span.children))
    return "".join(pieces)
