"""The pieces of a Markdown cell. Offsets index the cell's source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from markdown_it.token import Token

SpanKind = Literal[
    "text",
    "literal",
    "code",
    "math",
    "display_math",
    "html",
    "em",
    "strong",
    "strike",
    "link",
    "image",
    "anchor",
    "softbreak",
    "hardbreak",
    "footnote",
    "note",
    "tex",
    "styled",
    "extension",
]
SpanForm = Literal["", "inline", "reference", "autolink", "bare", "html"]
BlockKind = Literal["paragraph", "heading", "table_cell", "html", "rule", "definition"]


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

    Only the parsers of `extensions` give these:

    - footnote (its label), note (a footnote's Markdown, written in place), tex: `text`
    - styled (`[text]{.class}`): `children`, attrs
    - extension (MyST's syntax, such as a role): `token`, `children`
    """

    kind: SpanKind
    start: int = 0
    end: int = 0
    text: str = ""
    form: SpanForm = ""
    """How a link or image is written. A `<code>` element has "html" too."""
    attrs: dict[str, str] = field(default_factory=dict)
    children: list[Span] = field(default_factory=list)
    inner: tuple[int, int] = (0, 0)
    """Where the children stand, without the brackets or tags around them."""
    token: Token | None = field(default=None, repr=False, compare=False)

    def walk(self) -> Iterator[Span]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass
class Block:
    """A block that holds no other blocks."""

    kind: BlockKind
    start: int
    end: int
    spans: list[Span] = field(default_factory=list)
    level: int = 0
    """Of a heading."""
    containers: tuple[str, ...] = ()
    """What it stands in, from the outside: "blockquote", "bullet_list", "list_item", ..."""
    is_html: bool = False
    """Jupyter passes it on as it is, without reading the Markdown in it."""
    text: str = ""
    """Its Markdown, without the signs of the quotes and lists around it."""
    braces: str = ""
    """What ends a heading such as "Title {#id}"."""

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
    tokens: list[Token]
    """markdown-it's block tokens. One that holds text has its `Block` in meta["block"]."""
    footnote_labels: frozenset[str]
    """Of the whole notebook."""

    def walk(self) -> Iterator[Span]:
        for block in self.blocks:
            yield from block.walk()


def as_references(definitions: dict[str, Definition]) -> dict[str, dict[str, str]]:
    """Return definitions in the form in which markdown-it looks them up."""
    return {label: {"href": d.href, "title": d.title} for label, d in definitions.items()}


def plain_text(spans: list[Span]) -> str:
    """Return what a reader sees, without styles, images or tags."""
    pieces = []
    for span in spans:
        if span.kind in ("softbreak", "hardbreak"):
            pieces.append(" ")
        elif span.kind not in ("html", "image", "footnote", "note"):
            pieces.append(span.text or plain_text(span.children))
    return "".join(pieces)
