"""Three dialects of Markdown: Jupyter's, and on top of it those of nbsphinx and of MyST."""

from __future__ import annotations

import functools
import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.colon_fence import colon_fence_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.field_list import fieldlist_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.myst_blocks import myst_block_plugin
from mdit_py_plugins.myst_role import myst_role_plugin

from nbpress._base import limits
from nbpress._markdown.markdown_it_internals import (
    is_inside_link,
    keep_positions,
    read_banners_as_text,
    refuse_targets,
)

MATH_START, MATH_FILL = "\U000f0000", "\U000f0001"
"""Stand in for a formula, character for character, while Markdown is parsed."""
MASKED_MATH = re.compile(f"{MATH_START}{MATH_FILL}*")

_ADDRESS = (
    r"(?<![A-Za-z0-9/.@+=-])(?:(?P<url>(?:(?:https?|ftp)://|www\.)[\w\[])"
    r"|(?P<mail>[A-Za-z0-9][A-Za-z0-9._+-]{0,63}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[a-z]{2,}\b))"
)
_ADDRESS_START = re.compile(_ADDRESS)
# Any character at which a rule, or a MyST extension, may begin.
_TEXT_END = re.compile(rf"[\n!#$%&*<@\[\\\]^_`{{~§{MATH_START}]|{_ADDRESS}")
# CJK punctuation ends an address, since no space follows it.
_URL = re.compile(rf"[^\s<`\"{MATH_START}\u3001\u3002\uff08\uff09\uff0c]+")
# Attributes in braces, as pandoc and MyST write them: `{#id .class key=value}`.
_ATTRIBUTE = r"""[#.][\w:.-]+|[\w-]+=(?:"[^"\n]*"|[^\s"{}]+)|=\w+|-"""
ATTRIBUTES = re.compile(rf"\{{ *((?:{_ATTRIBUTE})(?: +(?:{_ATTRIBUTE}))*) *\}}")
_FOOTNOTE = re.compile(r"\[\^([^\]\s]{1,200})\]")
_TEX_REFERENCE = re.compile(r"\\(?:(?:eq)?ref|cite[a-z]*|label)(?:\[[^\]\n]{0,200}\])?\{[^{}\n]*\}")
_SPACED_TARGET = re.compile(
    r"""\((https?://[^()\n"<]{1,500}|[^()\n"<]{1,200}\.[A-Za-z]{1,5}(?:#[^()\n"]{1,200})?)\)"""
)
_LINK = re.compile(r"\[.*\]\(.*\)")


@functools.cache
def jupyter_parser() -> MarkdownIt:
    return _as_in_jupyter(MarkdownIt("commonmark"))


@functools.cache
def nbsphinx_parser() -> MarkdownIt:
    """Return a parser with pandoc's extensions, which users of stock nbsphinx write."""
    markdown = MarkdownIt("commonmark").use(footnote_plugin).use(deflist_plugin)
    markdown.use(colon_fence_plugin)
    markdown.inline.ruler.before("escape", "tex_reference", _tex_reference)
    markdown.inline.ruler.before("link", "styled", _styled)
    markdown.inline.ruler.after("image", "spaced_link", _spaced_link)
    markdown.options["heading_references"] = True
    markdown.inline.ruler.push("attributes", _attributes)
    markdown.inline.ruler.push("note", _note)
    return for_pages(markdown)


@functools.cache
def myst_parser() -> MarkdownIt:
    """Return a parser for the syntax that MyST always has, without its optional extensions."""
    markdown = MarkdownIt("commonmark").use(footnote_plugin)
    return for_pages(markdown.use(myst_block_plugin).use(myst_role_plugin))


@functools.cache
def full_myst_parser() -> MarkdownIt:
    """Return a MyST parser with each optional block that can hold text, enabled or not."""
    markdown = MarkdownIt("commonmark").use(footnote_plugin).use(myst_block_plugin)
    markdown.use(colon_fence_plugin).use(deflist_plugin).use(fieldlist_plugin)
    return for_pages(markdown.use(myst_role_plugin))


def for_pages(markdown: MarkdownIt) -> MarkdownIt:
    """Make a parser with extensions read math, addresses and footnotes as our pages do."""
    replaced = ["front_matter", "footnote_inline", "footnote_ref", "math_inline", "math_block"]
    markdown.disable([*replaced, "amsmath"], ignoreInvalid=True)
    markdown.inline.ruler.after("image", "footnote", _footnote)
    markdown.options.update({"alerts": False, "tasklists": False})
    # Otherwise `[2]: [Paper](url)`, a line of a bibliography, defines a target and vanishes.
    refuse_targets(markdown, _LINK)
    return _as_in_jupyter(markdown)


def _as_in_jupyter(markdown: MarkdownIt) -> MarkdownIt:
    depth = 2 * limits.MARKDOWN_DEPTH + 4
    markdown.options.update({"store_labels": True, "inline_definitions": True, "maxNesting": depth})
    markdown.enable(["table", "strikethrough"])
    markdown.inline.ruler.at("text", _text)
    markdown.inline.ruler.before("text", "bare_address", _bare_address)
    markdown.inline.ruler.before("escape", "tex", _tex)
    read_banners_as_text(markdown)
    keep_positions(markdown)
    return markdown


def _text(state: StateInline, silent: bool) -> bool:
    """Take plain text. Unlike markdown-it's own rule, stop before a bare address or a formula."""
    stop = _TEXT_END.search(state.src, state.pos, state.posMax)
    end = stop.start() if stop else state.posMax
    if end == state.pos:
        return False
    if not silent:
        state.pending += state.src[state.pos : end]
    state.pos = end
    return True


def _tex(state: StateInline, silent: bool) -> bool:
    """Take a masked formula, or a sign that looks like TeX and is not."""
    source, position = state.src, state.pos
    formula = MASKED_MATH.match(source, position, state.posMax)
    if formula:
        kind, end = "math", formula.end()
    elif source[position] == "$" or _is_backslash_of_path(source, position):
        kind, end = "literal", position + 1
    else:
        return False
    return _take(state, silent, kind, source[position:end], end)


def _is_backslash_of_path(source: str, position: int) -> bool:
    r"""Return True for the backslash of C:\Users, and False for one that starts a TeX command."""
    return (
        source[position] == "\\"
        and source[position + 1 : position + 2].isalpha()
        and bool(re.fullmatch(r"[\w:%.]", source[position - 1 : position]))
        and not re.match(r"(eq)?ref\b|cite", source[position + 1 : position + 7])
    )


def _bare_address(state: StateInline, silent: bool) -> bool:
    """Take a web or mail address that stands in the text without brackets, as a link."""
    # In silent mode a link's label is being measured, and its "]" must not be swallowed.
    if silent or is_inside_link(state):
        return False
    found = _ADDRESS_START.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if found["mail"]:
        text, href = found[0], f"mailto:{found[0]}"
        if re.match(r":\S", state.src[found.end() : found.end() + 2]):  # git@host:owner/name
            return False
    else:
        whole = _URL.match(state.src, state.pos, state.posMax)
        text = _without_trailing_punctuation(whole[0] if whole else found[0])
        href = f"http://{text}" if text.startswith("www.") else text
        href = re.sub(r"\\([_*~&#()])", r"\1", href).replace("&amp;", "&")
    opening = state.push("link_open", "a", 1)
    opening.attrs, opening.markup = {"href": href}, "bare"
    state.push("text", "", 0).content = href if "://" in text else text
    state.push("link_close", "a", -1)
    state.pos += len(text)
    return True


def _without_trailing_punctuation(url: str) -> str:
    unopened = {")": url.count(")") - url.count("("), "]": url.count("]") - url.count("[")}
    end = len(url)
    while url[end - 1] in "?!.,:;*_~'>\\" or unopened.get(url[end - 1], 0) > 0:
        if url[end - 1] in unopened:
            unopened[url[end - 1]] -= 1
        end -= 1
    return url[:end]


def _take(state: StateInline, silent: bool, kind: str, content: str, end: int) -> bool:
    """Add a token unless in silent mode, and go on from `end`. Returns True, as a rule must."""
    if not silent:
        state.push(kind, "", 0).content = content
    state.pos = end
    return True


def _footnote(state: StateInline, silent: bool) -> bool:
    """Take `[^label]` if some cell defines it. Otherwise it may be a regular expression."""
    found = _FOOTNOTE.match(state.src, state.pos, state.posMax)
    if silent or not found or found[1] not in state.env.get("footnote_labels", ()):
        return False
    state.push("footnote_ref", "", 0).meta["label"] = found[1]
    state.pos = found.end()
    return True


def _note(state: StateInline, silent: bool) -> bool:
    """Take pandoc's `^[A footnote, written in place.]`."""
    if silent or not state.src.startswith("^[", state.pos):
        return False
    close = state.md.helpers.parseLinkLabel(state, state.pos + 1)
    if close < 0 or state.src.startswith(("(", "["), close + 1):
        return False
    return _take(state, silent, "note", state.src[state.pos + 2 : close], close + 1)


def _tex_reference(state: StateInline, silent: bool) -> bool:
    found = _TEX_REFERENCE.match(state.src, state.pos, state.posMax)
    return found is not None and _take(state, silent, "tex", found[0], found.end())


def _styled(state: StateInline, silent: bool) -> bool:
    """Take pandoc's `[text]{.class}`."""
    if silent or state.src[state.pos] != "[" or "]{" not in state.src:
        return False
    close = state.md.helpers.parseLinkLabel(state, state.pos)
    if close < 0:
        return False
    found = ATTRIBUTES.match(state.src, close + 1, state.posMax)
    if not found:
        return False
    return _bracketed(state, "styled", parse_attributes(found[1]), close, found.end())


def _spaced_link(state: StateInline, silent: bool) -> bool:
    """Take `[text](my notes.ipynb)` or `![text](my plot.png)`, which is text to CommonMark."""
    start = state.pos
    if state.src.startswith("![", start):
        start += 1
    if silent or state.src[start] != "[" or "](" not in state.src:
        return False
    close = state.md.helpers.parseLinkLabel(state, start, True)
    found = _SPACED_TARGET.match(state.src, close + 1, state.posMax) if close >= 0 else None
    if not found or not state.md.validateLink(found[1]):
        return False
    target = found[1].strip().replace(" ", "%20")
    if start == state.pos:
        return _bracketed(state, "link", {"href": target}, close, found.end())
    image = state.push("image", "img", 0)
    image.attrs["src"] = target
    image.children = [Token("text", "", 0, content=state.src[start + 1 : close])]
    state.pos = found.end()
    return True


def _bracketed(state: StateInline, kind: str, attrs: dict[str, str], close: int, end: int) -> bool:
    """Take the text up to the bracket at `close` as Markdown, and go on from `end`."""
    state.push(f"{kind}_open", "", 1).attrs.update(attrs)
    limit, state.pos, state.posMax = state.posMax, state.pos + 1, close
    state.md.inline.tokenize(state)
    state.push(f"{kind}_close", "", -1)
    state.pos, state.posMax = end, limit
    return True


def _attributes(state: StateInline, silent: bool) -> bool:
    """Read attributes in braces right after a link, an image or code: `![](a.png){width=50%}`."""
    if silent or state.pending or not state.tokens:
        return False
    last = state.tokens[-1]
    if last.type not in ("link_close", "image", "code_inline"):
        return False
    found = ATTRIBUTES.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if last.type == "link_close":
        last = next(token for token in reversed(state.tokens) if token.type == "link_open")
    last.attrs = {**parse_attributes(found[1]), **last.attrs}
    state.pos = found.end()
    return True


def parse_attributes(text: str) -> dict[str, str]:
    """Read `{#id .class key=value}`. Classes are joined under "class"; `{=html}` gives "format"."""
    attributes: dict[str, str] = {}
    for item in re.findall(_ATTRIBUTE, text):
        if item.startswith("#"):
            attributes["id"] = item[1:]
        elif item.startswith("."):
            attributes["class"] = f"{attributes.get('class', '')} {item[1:]}".strip()
        elif "=" in item:
            key, _, value = item.partition("=")
            attributes[key or "format"] = value.strip('"')
    return attributes


def split_heading(content: str) -> tuple[str, str]:
    """Return "Title {#id}" as ("Title", "{#id}"). "The set {n=1}" has no attributes."""
    start = content.rfind("{")
    found = ATTRIBUTES.fullmatch(content, start) if start > 0 else None
    if not found or found[1][0] not in "#.-" or content[start - 1] in "]`)\\":
        return content, ""
    return content[:start].rstrip(), found[0]
