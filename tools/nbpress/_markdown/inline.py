"""Turn markdown-it's flat inline tokens, HTML tags among them, into a tree of spans."""

from __future__ import annotations

import html
import re
from collections.abc import Callable

from markdown_it.token import Token

from nbpress._base import limits
from nbpress._markdown.math import line_before
from nbpress._markdown.tree import Span, SpanForm, SpanKind, plain_text

_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)")
_ATTRIBUTE = re.compile(r"""\s([\w:.-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+)))?""")
_DELIMITED: dict[str, SpanKind] = {"em": "em", "strong": "strong", "s": "strike"}
_BRACKETED: dict[str, SpanKind] = {"link": "link", "styled": "styled"}
_LEAVES: dict[str, SpanKind] = {
    "text": "text",
    "text_special": "text",
    "literal": "literal",
    "code_inline": "code",
    "html_inline": "html",
    "softbreak": "softbreak",
    "hardbreak": "hardbreak",
    "footnote": "footnote",
    "note": "note",
    "tex": "tex",
}
_LINK_FORMS: dict[str, SpanForm] = {"autolink": "autolink", "bare": "bare", "linkify": "bare"}
_ELEMENTS = {"a": "link", "code": "code", "tt": "code"}


class TooDeep(Exception):
    """Markup is nested past the limit."""


def tag_name(tag: str) -> str:
    """Return "div" for an opening tag, "/div" for a closing one and "" for a comment."""
    found = _TAG.match(tag)
    return (found[1] + found[2]).lower() if found else ""


def tag_attributes(tag: str) -> dict[str, str]:
    return {name.lower(): html.unescape("".join(v)) for name, *v in _ATTRIBUTE.findall(tag)}


def build_spans(
    tokens: list[Token], source: str, locate: Callable[[int], int], length: int
) -> list[Span]:
    """`locate` maps an offset in the parsed content, of this `length`, to one in `source`."""
    root = Span("styled", inner=(locate(0), locate(length - 1) + 1) if length else (0, 0))
    stack = [root]
    for token in tokens:
        start, end = token.meta.get("extent", (0, 0))
        start, end = (locate(start), locate(end - 1) + 1) if end > start else (0, 0)
        name = token.type.rpartition("_")[0]
        if token.nesting > 0:
            # Of the two signs that make strong emphasis, the token is the inner one.
            kind = _DELIMITED.get(name) or _BRACKETED.get(name, "extension")
            stack.append(_opened(token, kind, start - (name == "strong"), end))
            stack[-2].children.append(stack[-1])
            if len(stack) > limits.MARKDOWN_DEPTH:
                raise TooDeep
        elif token.nesting < 0:
            span = stack.pop()
            if name in _DELIMITED:
                span.end, span.inner = end + (name == "strong"), (span.inner[0], start)
            else:
                span.inner = _link_text_extent(span, source)
            span.children = _finish(span.children, span.inner)
        elif token.content or token.type != "text":
            stack[-1].children.append(_leaf(token, source, start, end))
    return _finish(root.children, root.inner)


def _opened(token: Token, kind: SpanKind, start: int, end: int) -> Span:
    span = Span(kind, start, end, attrs=_attrs(token), inner=(end, end), token=token)
    if kind == "link":
        span.form = _LINK_FORMS.get(token.markup, "inline")
        if label := token.meta.get("label"):
            span.form, span.attrs["label"] = "reference", label
    return span


def _attrs(token: Token) -> dict[str, str]:
    return {key: str(value) for key, value in token.attrs.items()}


def _link_text_extent(link: Span, source: str) -> tuple[int, int]:
    if link.form == "bare":
        return link.start, link.end
    if link.form == "autolink":
        return link.start + 1, link.end - 1
    # Only plain text has no position yet, and its brackets are balanced.
    taken = {child.start: child.end for child in link.children if child.end}
    position, depth = link.start + 1, 1
    while position < link.end:
        depth += 0 if position in taken else {"[": 1, "]": -1}.get(source[position], 0)
        if depth == 0:
            break
        position = taken.get(position, position + 1)
    return link.start + 1, position


def _leaf(token: Token, source: str, start: int, end: int) -> Span:
    if token.type == "math":
        return _formula(source, start, end)
    if token.type == "image":
        attrs = _attrs(token) | {"alt": _alternative_text(token, source[start:end])}
        if label := token.meta.get("label"):
            attrs["label"] = label
        return Span("image", start, end, form="reference" if label else "inline", attrs=attrs)
    if token.type == "html_inline" and tag_name(token.content) == "img":
        attrs = tag_attributes(token.content)
        if attrs.get("src"):
            return Span("image", start, end, form="html", attrs=attrs)
    kind = _LEAVES.get(token.type, "extension")
    if kind == "text" and token.content == "$":
        kind = "literal"
    return Span(kind, start, end, text=token.content, attrs=_attrs(token), token=token)


def _alternative_text(image: Token, written: str) -> str:
    """`written` is the image's Markdown, which holds the formulas that the tokens only mask."""
    pieces = []
    for child in image.children or []:
        if child.type == "math":
            pieces.append(written.removeprefix("![")[slice(*child.meta["extent"])])
        else:
            pieces.append(" " if "break" in child.type else child.content)
    return "".join(pieces)


def _formula(source: str, start: int, end: int) -> Span:
    tex = source[start:end]
    quotes = re.match(r"[ >]*", line_before(source, start))
    if depth := quotes[0].count(">") if quotes else 0:
        tex = re.sub(rf"\n(?: *>){{1,{depth}}}", "\n", tex)
    signs = 2 if tex.startswith("$$") else int(tex.startswith("$"))
    text = tex[signs : len(tex) - signs].strip()
    return Span("math" if signs == 1 else "display_math", start, end, text=text)


def _finish(spans: list[Span], extent: tuple[int, int]) -> list[Span]:
    return _nest_elements(_place_text(spans, extent))


def _place_text(spans: list[Span], extent: tuple[int, int]) -> list[Span]:
    """Join neighbouring text, which fills the gaps between the other spans."""
    placed: list[Span] = []
    pending: list[str] = []
    position = extent[0]
    for span in [*spans, Span("softbreak", extent[1], extent[1])]:
        if span.kind == "text":
            pending.append(span.text)
            continue
        if pending:
            placed.append(Span("text", position, max(position, span.start), text="".join(pending)))
            pending.clear()
        placed.append(span)
        position = span.end
    return placed[:-1]


def _nest_elements(spans: list[Span]) -> list[Span]:
    """Make one span of `<a>...</a>` or `<code>...</code>`."""
    nested: list[Span] = []
    open_at: dict[str, int] = {}
    for span in spans:
        name = tag_name(span.text) if span.kind == "html" else ""
        if name in _ELEMENTS:
            open_at[name] = len(nested)
        elif name[:1] == "/" and name[1:] in open_at:
            index = open_at.pop(name[1:])
            if element := _element(nested[index], nested[index + 1 :], span):
                open_at = {tag: at for tag, at in open_at.items() if at < index}
                nested[index:] = [element]
                continue
        nested.append(span)
    return [_lone_anchor(span) for span in nested]


def _element(opening: Span, children: list[Span], closing: Span) -> Span | None:
    attrs = tag_attributes(opening.text)
    span = Span("link", opening.start, closing.end, form="html", inner=(opening.end, closing.start))
    if _ELEMENTS[tag_name(opening.text)] == "code":
        if attrs or any(c.kind not in ("text", "literal", "softbreak") for c in children):
            return None
        span.kind, span.text = "code", plain_text(children)
        return span
    if any(key.startswith("data-cite") for key in attrs):
        return None
    if name := attrs.get("id") or attrs.get("name"):
        attrs["id"] = name
    span.kind, span.attrs, span.children = "link" if "href" in attrs else "anchor", attrs, children
    return span if "href" in attrs or name else None


def _lone_anchor(span: Span) -> Span:
    """People often leave `<a name="x">` unclosed, or close it with a slash."""
    if span.kind != "html" or tag_name(span.text) != "a":
        return span
    attrs = tag_attributes(span.text)
    name = attrs.get("id") or attrs.get("name")
    if not name or "href" in attrs:
        return span
    return Span("anchor", span.start, span.end, form="html", attrs={"id": name})
