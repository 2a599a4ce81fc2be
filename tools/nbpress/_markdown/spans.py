"""A block's inline tokens as a tree with offsets into the cell, for `lint` to report and edit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from markdown_it.token import Token

SpanForm = Literal["", "inline", "reference", "autolink", "bare", "html"]

_KINDS = {"code_inline": "code", "math_inline": "math", "jupyter_break": "hardbreak"}
_FORMS: dict[str, SpanForm] = {"autolink": "autolink", "bare": "bare", "html": "html"}


@dataclass
class Span:
    """An inline piece of a cell.

    Its kind is the type of its token, without "jupyter_", "_inline" or "_open":

    - text, literal, code, math, display_math, html: `text`
    - em, strong, strike: `children`
    - link, anchor: `children`, `form`, `attrs`
    - image: `form`, `attrs`
    - softbreak, hardbreak, and the tokens of a renderer's own syntax
    """

    kind: str
    start: int
    end: int
    text: str = ""
    form: SpanForm = ""
    """How a link or image is written. A `<code>` element has "html" too."""
    attrs: dict[str, str] = field(default_factory=dict)
    """A reference link also has the key of its definition here, as "label"."""
    children: list[Span] = field(default_factory=list)
    inner: tuple[int, int] = (0, 0)
    """Where the children stand, without the brackets or tags around them."""

    def walk(self) -> Iterator[Span]:
        yield self
        for child in self.children:
            yield from child.walk()


def plain_text(spans: list[Span]) -> str:
    """Return what a reader sees, without styles, images or tags."""
    pieces = []
    for span in spans:
        if span.kind in ("softbreak", "hardbreak"):
            pieces.append(" ")
        elif span.kind not in ("html", "image", "footnote_ref", "note"):
            pieces.append(span.text or plain_text(span.children))
    return "".join(pieces)


def build_spans(tokens: list[Token], locate: Callable[[int], int], length: int) -> list[Span]:
    """`locate` maps an offset in the block's text, which has this `length`, to one in the cell."""
    root = Span("root", 0, 0, inner=(locate(0), locate(length - 1) + 1))
    enclosing = [root]
    for token in tokens:
        first, last = token.meta.get("extent", (0, 0))
        start, end = locate(first), locate(last - 1) + 1
        if first == last:  # A bare address and an unclosed anchor have no signs around them.
            start = end = start if token.nesting > 0 else end
        if token.nesting < 0:
            span = enclosing.pop()
            # Of the two signs that make strong emphasis, the token is the inner one.
            span.end, span.inner = end + (span.kind == "strong"), (span.inner[0], start)
            _place_text(span)
        else:
            enclosing[-1].children.append(span := _span(token, start, end))
            enclosing += [span] if token.nesting else []
    _place_text(root)
    return root.children


def _span(token: Token, start: int, end: int) -> Span:
    kind = _KINDS.get(token.type) or token.type.removeprefix("jupyter_").removesuffix("_open")
    span = Span(kind, start - (kind == "strong"), end, form=_FORMS.get(token.markup, ""))
    span.attrs = {key: str(value) for key, value in token.attrs.items()}
    if token.nesting:
        span.inner = (end, end)
    elif kind != "image":
        span.text = token.content
    if kind in ("link", "image") and not span.form:
        label = token.meta.get("label")
        span.form = "reference" if label else "inline"
        span.attrs |= {"label": label} if label else {}
    return span


def _place_text(parent: Span) -> None:
    """Text has no extent of its own: it fills the gaps between its siblings."""
    spans = parent.children
    for index, span in enumerate(spans):
        if span.kind == "text":
            span.start = spans[index - 1].end if index else parent.inner[0]
            following = spans[index + 1].start if index + 1 < len(spans) else parent.inner[1]
            span.end = max(span.start, following)
