"""The syntax that each renderer's users write beyond Jupyter's Markdown."""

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

from nbpress._markdown.markdown_it_internals import adapt

_FOOTNOTE = re.compile(r"\[\^([^\]\s]{1,200})\]")
_TEX_REFERENCE = re.compile(r"\\(?:(?:eq)?ref|cite[a-z]*|label)(?:\[[^\]\n]{0,200}\])?\{[^{}\n]*\}")
_SPACED_TARGET = re.compile(
    r"""\((https?://[^()\n"<]{1,500}|[^()\n"<]{1,200}\.[A-Za-z]{1,5}(?:#[^()\n"]{1,200})?)\)"""
)
_LINK = re.compile(r"\[.*\]\(.*\)")


@functools.cache
def nbsphinx_parser() -> MarkdownIt:
    """Stock nbsphinx reads Markdown with pandoc, so its users write pandoc's extensions."""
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
    """The syntax that MyST always has. A build also knows the project's MyST extensions."""
    markdown = MarkdownIt("commonmark").use(footnote_plugin)
    return for_pages(markdown.use(myst_block_plugin).use(myst_role_plugin))


@functools.cache
def full_myst_parser() -> MarkdownIt:
    """Also each of MyST's optional blocks that can hold text, enabled in the project or not."""
    markdown = MarkdownIt("commonmark").use(footnote_plugin).use(myst_block_plugin)
    markdown.use(colon_fence_plugin).use(deflist_plugin).use(fieldlist_plugin)
    return for_pages(markdown.use(myst_role_plugin))


def for_pages(markdown: MarkdownIt) -> MarkdownIt:
    """Put a parser with extensions of its own on top of Jupyter's Markdown."""
    replaced = ["front_matter", "footnote_inline", "footnote_ref", "math_inline", "math_block"]
    markdown.disable([*replaced, "amsmath"], ignoreInvalid=True)
    markdown.inline.ruler.after("image", "footnote", _footnote)
    markdown.options.update({"alerts": False, "tasklists": False})
    # Otherwise `[2]: [Paper](url)`, a line of a bibliography, defines a target and vanishes.
    is_safe = markdown.validateLink
    markdown.validateLink = lambda url: is_safe(url) and not _LINK.match(url)  # type: ignore[method-assign]
    return adapt(markdown)


def _take(state: StateInline, silent: bool, kind: str, content: str, end: int) -> bool:
    if not silent:
        state.push(kind, "", 0).content = content
    state.pos = end
    return True


def _footnote(state: StateInline, silent: bool) -> bool:
    """`[^label]`, if some cell defines it. Otherwise it may be a regular expression."""
    found = _FOOTNOTE.match(state.src, state.pos, state.posMax)
    if silent or not found or found[1] not in state.env.get("footnote_labels", ()):
        return False
    state.push("footnote_ref", "", 0).meta["label"] = found[1]
    state.pos = found.end()
    return True


def _note(state: StateInline, silent: bool) -> bool:
    """`^[A footnote, written in place.]`"""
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
    """`[text]{.class}`"""
    if silent or state.src[state.pos] != "[" or "]{" not in state.src:
        return False
    close = state.md.helpers.parseLinkLabel(state, state.pos)
    if close < 0 or not (found := ATTRIBUTES.match(state.src, close + 1, state.posMax)):
        return False
    return _bracketed(state, "styled", parse_attributes(found[1]), close, found.end())


def _spaced_link(state: StateInline, silent: bool) -> bool:
    """`[text](my notes.ipynb)` or `![text](my plot.png)`, which CommonMark takes for text."""
    start = state.pos + state.src.startswith("![", state.pos)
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
    """Braces right after a link, an image or code."""
    last = state.tokens[-1] if state.tokens and not state.pending and not silent else None
    if not last or last.type not in ("link_close", "image", "code_inline"):
        return False
    if not (found := ATTRIBUTES.match(state.src, state.pos, state.posMax)):
        return False
    if last.type == "link_close":
        last = next(token for token in reversed(state.tokens) if token.type == "link_open")
    last.attrs = {**parse_attributes(found[1]), **last.attrs}
    state.pos = found.end()
    return True


_ONE = r"""[#.][\w:.-]+|[\w-]+=(?:"[^"\n]*"|[^\s"{}]+)|=\w+|-"""
ATTRIBUTES = re.compile(rf"\{{ *((?:{_ONE})(?: +(?:{_ONE}))*) *\}}")


def parse_attributes(text: str) -> dict[str, str]:
    """Classes are joined under "class". `{=html}`, which marks raw text, gives "format"."""
    attributes: dict[str, str] = {}
    for item in re.findall(_ONE, text):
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
