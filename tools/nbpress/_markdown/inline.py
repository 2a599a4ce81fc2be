"""Finish markdown-it's inline tokens, so that they say what Jupyter shows.

A token that MyST would render differently has a type of its own:

- jupyter_text, jupyter_break, and jupyter_html (one tag or comment): `content`
- jupyter_strike_open and _close
- jupyter_link_open and _close, also of `<a href>`: attrs href and title
- jupyter_image, also of `<img>`: attrs src and alt, and from HTML also width, height and others
- anchor_open and _close, of an `<a>` without href: attrs id
- literal (a "$" or backslash that other dialects take for TeX) and display_math: `content`

A token that was made from HTML has the markup "html". `<code>` becomes code_inline. Each token but
text has its start and end within the block's text in meta["extent"].

Pages are rendered from the tokens. For `lint`, which reports and edits, `build_spans` makes them a
tree with offsets into the cell.
"""

from __future__ import annotations

import html
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from markdown_it.token import Token

from nbpress._base import limits

SpanForm = Literal["", "inline", "reference", "autolink", "bare", "html"]
BREAKS = ("softbreak", "jupyter_break")

_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)")
_ATTRIBUTE = re.compile(r"""\s([\w:.-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+)))?""")
_OWN_TYPES = {
    "text": "jupyter_text",
    "text_special": "jupyter_text",
    "hardbreak": "jupyter_break",
    "html_inline": "jupyter_html",
    "image": "jupyter_image",
    "link_open": "jupyter_link_open",
    "link_close": "jupyter_link_close",
    "s_open": "jupyter_strike_open",
    "s_close": "jupyter_strike_close",
}
_WITHOUT_TEXT = ("jupyter_html", "jupyter_image", "footnote_ref", "note")
_PAIRED_TAGS = ("a", "code", "tt")
_KINDS = {"code_inline": "code", "math_inline": "math", "jupyter_break": "hardbreak"}
_FORMS: dict[str, SpanForm] = {"autolink": "autolink", "bare": "bare", "html": "html"}


class TooDeep(Exception):
    """Markup is nested past the limit."""


def tag_name(tag: str) -> str:
    """Return "div" for an opening tag, "/div" for a closing one and "" for a comment."""
    found = _TAG.match(tag)
    return (found[1] + found[2]).lower() if found else ""


def tag_attributes(tag: str) -> dict[str, str]:
    """Return the attributes of an HTML tag, with their names in lower case."""
    attributes = {}
    for name, double_quoted, single_quoted, unquoted in _ATTRIBUTE.findall(tag):
        attributes[name.lower()] = html.unescape(double_quoted or single_quoted or unquoted)
    return attributes


def plain(text: str) -> Token:
    return Token("jupyter_text", "", 0, content=text)


def text_of(tokens: Iterable[Token]) -> str:
    """Return what a reader sees, without styles, images or tags."""
    shown = (token for token in tokens if token.type not in _WITHOUT_TEXT)
    return "".join(" " if token.type in BREAKS else token.content for token in shown)


def finish(tokens: list[Token], text: str, quote_depth: int) -> list[Token]:
    """Turn markdown-it's inline tokens of one block into those that this module describes.

    `text` is the block's Markdown, with the formulas that the parser saw only as masks.
    """
    for token in tokens:
        _complete(token, text, quote_depth)
    finished = []
    for token in _pair_tags(_join_text(tokens)):
        finished += _lone_anchor(token) or [token]
    return finished


def _complete(token: Token, text: str, quote_depth: int) -> None:
    """Give a token its own type, and fill in the content of a formula or an image."""
    token.type = _OWN_TYPES.get(token.type, token.type)
    if token.type == "jupyter_text" and token.content == "$":
        token.type = "literal"
    elif token.type == "math":
        _unmask(token, text[slice(*token.meta["extent"])], quote_depth)
    elif token.type == "jupyter_image":
        token.attrs["alt"] = _alternative_text(token, text[slice(*token.meta["extent"])])
        token.children = None
    elif token.type == "jupyter_html" and tag_name(token.content) == "img":
        attrs = tag_attributes(token.content)
        if attrs.get("src"):
            token.type, token.markup, token.attrs = "jupyter_image", "html", dict(attrs)


def _unmask(formula: Token, written: str, quote_depth: int) -> None:
    """Give a masked formula its TeX, from the text as `written`, without the dollar signs."""
    if quote_depth:  # The mask hid the formula's later lines, and so their ">", from the parser.
        written = re.sub(rf"\n(?: *>){{1,{quote_depth}}}", "\n", written)
    if written.startswith("$$"):
        signs = 2
    elif written.startswith("$"):
        signs = 1
    else:  # An environment, such as \begin{align}.
        signs = 0
    formula.type = "math_inline" if signs == 1 else "display_math"
    formula.content = written[signs : len(written) - signs].strip()


def _alternative_text(image: Token, written: str) -> str:
    pieces = []
    for child in image.children or []:
        if child.type == "math":
            pieces.append(written.removeprefix("![")[slice(*child.meta["extent"])])
        else:
            pieces.append(" " if "break" in child.type else child.content)
    return "".join(pieces)


def _join_text(tokens: list[Token]) -> Iterator[Token]:
    """Merge each run of text tokens into one, and drop it if it is empty."""
    for is_text, run in itertools.groupby(tokens, lambda token: token.type == "jupyter_text"):
        if not is_text:
            yield from run
            continue
        text = "".join(token.content for token in run)
        if text:
            yield plain(text)


def _pair_tags(tokens: Iterable[Token]) -> list[Token]:
    """Make Markdown's tokens of `<a>...</a>` and `<code>...</code>`, where they nest properly."""
    paired: list[Token] = []
    # For each level of Markdown's own nesting, the index of each tag that is still open.
    levels: list[dict[str, int]] = [{}]
    for token in tokens:
        if token.nesting > 0:
            levels.append({})
            if len(levels) > limits.MARKDOWN_DEPTH:
                raise TooDeep
        elif token.nesting < 0:
            levels.pop()
        name = tag_name(token.content) if token.type == "jupyter_html" else ""
        if name in _PAIRED_TAGS:
            levels[-1][name] = len(paired)
        elif name.startswith("/") and name[1:] in levels[-1]:
            index = levels[-1].pop(name[1:])
            make = _link_or_anchor if name == "/a" else _code
            element = make(paired[index], paired[index + 1 :], token)
            if element:
                levels[-1] = {tag: at for tag, at in levels[-1].items() if at < index}
                paired[index:] = element
                continue
        paired.append(token)
    return paired


def _code(opening: Token, inside: list[Token], closing: Token) -> list[Token]:
    """Return a code token for a `<code>` element, or [] if it has attributes or holds markup."""
    is_plain = all(token.type in ("jupyter_text", "literal", "softbreak") for token in inside)
    if not is_plain or tag_attributes(opening.content):
        return []
    meta = {"extent": (opening.meta["extent"][0], closing.meta["extent"][1])}
    return [Token("code_inline", "code", 0, content=text_of(inside), markup="html", meta=meta)]


def _link_or_anchor(opening: Token, inside: list[Token], closing: Token) -> list[Token]:
    """Return the tokens for an `<a>` element, or [] if it is a citation or has no target or id."""
    attrs = tag_attributes(opening.content)
    name = attrs.get("id") or attrs.get("name")
    if name:
        attrs["id"] = name
    if any(key.startswith("data-cite") for key in attrs) or not (name or "href" in attrs):
        return []
    kind = "jupyter_link" if "href" in attrs else "anchor"
    return [
        Token(f"{kind}_open", "a", 1, attrs=dict(attrs), markup="html", meta=opening.meta),
        *inside,
        Token(f"{kind}_close", "a", -1, meta=closing.meta),
    ]


def _lone_anchor(token: Token) -> list[Token]:
    """Return an empty anchor for an `<a name="x">` that has no closing tag, or else []."""
    if token.type != "jupyter_html" or tag_name(token.content) != "a":
        return []
    attrs = tag_attributes(token.content)
    name = attrs.get("id") or attrs.get("name")
    if not name or "href" in attrs:
        return []
    end = token.meta["extent"][1]
    return [
        Token("anchor_open", "a", 1, attrs={"id": name}, markup="html", meta=token.meta),
        Token("anchor_close", "a", -1, meta={"extent": (end, end)}),
    ]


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
    """Turn a block's flat list of tokens into a tree of spans.

    `locate` maps an offset in the block's text, which has this `length`, to one in the cell.
    """
    root = Span("root", 0, 0, inner=(locate(0), locate(length - 1) + 1))
    enclosing = [root]
    for token in tokens:
        first, last = token.meta.get("extent", (0, 0))
        start, end = locate(first), locate(last - 1) + 1
        if first == last:  # A bare address and an unclosed anchor have no signs around them.
            if token.nesting > 0:
                end = start
            else:
                start = end
        if token.nesting < 0:
            span = enclosing.pop()
            span.inner = (span.inner[0], start)
            span.end = end
            if span.kind == "strong":
                span.end += 1  # Of the two signs of strong emphasis, the token is the inner one.
            _place_text(span)
        else:
            span = _span(token, start, end)
            enclosing[-1].children.append(span)
            if token.nesting:
                enclosing.append(span)
    _place_text(root)
    return root.children


def _span(token: Token, start: int, end: int) -> Span:
    kind = _KINDS.get(token.type) or token.type.removeprefix("jupyter_").removesuffix("_open")
    if kind == "strong":
        start -= 1  # Of the two signs of strong emphasis, the token is the inner one.
    span = Span(kind, start, end, form=_FORMS.get(token.markup, ""))
    span.attrs = {key: str(value) for key, value in token.attrs.items()}
    if token.nesting:
        span.inner = (end, end)
    elif kind != "image":
        span.text = token.content
    if kind in ("link", "image") and not span.form:
        label = token.meta.get("label")
        span.form = "reference" if label else "inline"
        if label:
            span.attrs["label"] = label
    return span


def _place_text(parent: Span) -> None:
    """Set the start and end of each text span in `parent` to the gap between its siblings."""
    spans = parent.children
    for index, span in enumerate(spans):
        if span.kind == "text":
            span.start = spans[index - 1].end if index else parent.inner[0]
            following = spans[index + 1].start if index + 1 < len(spans) else parent.inner[1]
            span.end = max(span.start, following)
