"""A markdown-it parser for Jupyter's Markdown whose inline tokens know their positions."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from nbpress._base import limits

MATH_START, MATH_FILL = "\U000f0000", "\U000f0001"
"""Stand in for a formula, character for character, while Markdown is parsed."""

Rule = Callable[[StateInline, bool], bool]

_ADDRESS = (
    r"(?<![A-Za-z0-9/.@+=-])(?:(?P<url>(?:(?:https?|ftp)://|www\.)[\w\[])"
    r"|(?P<mail>[A-Za-z0-9][A-Za-z0-9._+-]{0,63}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[a-z]{2,}\b))"
)
_ADDRESS_START = re.compile(_ADDRESS)
# Any character at which a rule, or a MyST extension, may begin.
_TEXT_END = re.compile(rf"[\n!#$%&*<@\[\\\]^_`{{~§{MATH_START}]|{_ADDRESS}")
# CJK punctuation ends an address, since no space follows it.
_URL = re.compile(rf"[^\s<`\"{MATH_START}\u3001\u3002\uff08\uff09\uff0c]+")
_LINK_TAG = re.compile(r"<(/?)a[>\s]", re.IGNORECASE)
_NO_SPACES = re.compile(r"<[^ <>]*>")
_MOST_DEFINITION_LINES = 20
MASKED_MATH = re.compile(f"{MATH_START}{MATH_FILL}*")


@functools.cache
def jupyter_parser() -> MarkdownIt:
    return adapt(MarkdownIt("commonmark"))


def adapt(markdown: MarkdownIt) -> MarkdownIt:
    """Teach a parser Jupyter's math and bare addresses, and to note where each token stands."""
    depth = 2 * limits.MARKDOWN_DEPTH + 4
    markdown.options.update({"store_labels": True, "inline_definitions": True, "maxNesting": depth})
    markdown.enable(["table", "strikethrough"])
    markdown.normalizeLink = lambda url: url  # type: ignore[method-assign]
    markdown.normalizeLinkText = lambda link: link  # type: ignore[method-assign]
    # Only these keep their tokens where the inline rules put them.
    markdown.inline.ruler2.enableOnly(["balance_pairs", "strikethrough", "emphasis"])
    unwanted = ["normalize", "inline", "text_join", "footnote_tail", "github-tasklists"]
    markdown.core.ruler.disable([*unwanted, "wordcount"], ignoreInvalid=True)

    markdown.block.ruler.at("reference", _reference)
    ruler = markdown.inline.ruler
    ruler.at("autolink", _autolink)
    ruler.at("link", _link)
    ruler.at("html_inline", _html_tag)
    ruler.at("escape", _as_token(rules_inline.escape))
    ruler.at("entity", _as_token(rules_inline.entity))
    ruler.before("text", "bare_address", _bare_address)
    ruler.before("escape", "tex", _tex)
    for name, rule in list(zip(ruler.get_active_rules(), ruler.getRules(""), strict=True)):
        ruler.at(name, _text if name == "text" else _positioned(rule))
    return markdown


def _positioned(rule: Rule) -> Rule:
    """Wrap a rule, so that each token that it makes has its start and end in meta["extent"]."""

    def run(state: StateInline, silent: bool) -> bool:
        start, first = state.pos, len(state.tokens) + bool(state.pending)
        if not rule(state, silent):
            return False
        if rule is rules_inline.newline:  # It may drop the pending text, if that is only spaces.
            first = len(state.tokens) - 1
        made = [] if silent else state.tokens[first:]
        if made and made[0].nesting > 0:  # A link, or other text in brackets.
            text_start, text_end = _text_inside(state, start)
            made[0].meta["extent"] = (start, text_start)
            made[-1].meta["extent"] = (text_end, state.pos)
        elif len(made) == 1:
            made[0].meta["extent"] = (start, state.pos)
        else:  # A run of delimiters.
            for token in made:
                token.meta["extent"] = (start, start := start + len(token.content))
        return True

    return run


def _text_inside(state: StateInline, start: int) -> tuple[int, int]:
    """Return the extent of the text of `[text](target)`, `<address>` or a bare address."""
    if state.src[start] == "[":
        return start + 1, state.md.helpers.parseLinkLabel(state, start)
    return (start + 1, state.pos - 1) if state.src[start] == "<" else (start, state.pos)


def _as_token(rule: Rule) -> Rule:
    """Give an escape or entity a token of its own, as markdown-it-py does only from version 3."""

    def run(state: StateInline, silent: bool) -> bool:
        text_before, tokens_before = state.pending, len(state.tokens)
        if not rule(state, silent):
            return False
        if not silent and len(state.tokens) == tokens_before:
            added, state.pending = state.pending[len(text_before) :], text_before
            state.push("text_special", "", 0).content = added
        return True

    return run


def _link(state: StateInline, silent: bool) -> bool:
    """Count the links that are open, as markdown-it-py does only from version 3."""
    if state.src[state.pos] != "[":
        return False
    outside = vars(state).get("open_links", 0)
    vars(state)["open_links"] = outside + 1
    is_link = rules_inline.link(state, silent)
    vars(state)["open_links"] = outside
    return is_link


def _reference(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """Before version 4, markdown-it-py reads the whole rest of a paragraph for each definition."""
    limit, state.lineMax = state.lineMax, min(state.lineMax, first + _MOST_DEFINITION_LINES)
    is_definition = rules_block.reference(state, first, last, silent)
    state.lineMax = limit
    return is_definition


def _autolink(state: StateInline, silent: bool) -> bool:
    """markdown-it-py would step through all of an `<img src="data:...">`, a character at a time."""
    return bool(_NO_SPACES.match(state.src, state.pos)) and rules_inline.autolink(state, silent)


def _html_tag(state: StateInline, silent: bool) -> bool:
    start = state.pos
    if not rules_inline.html_inline(state, silent):
        return False
    if not silent and (tag := _LINK_TAG.match(state.src, start)):
        vars(state)["open_links"] = vars(state).get("open_links", 0) + (-1 if tag[1] else 1)
    return True


def _text(state: StateInline, silent: bool) -> bool:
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
    if formula := MASKED_MATH.match(source, position, state.posMax):
        kind, end = "math", formula.end()
    elif (
        source[position] == "$"
        or (
            source[position] == "\\"
            and source[position + 1 : position + 2].isalpha()
            and re.fullmatch(r"[\w:%.]", source[position - 1 : position])  # As in C:\Users.
            and not re.match(r"(eq)?ref\b|cite", source[position + 1 : position + 7])
        )
    ):
        kind, end = "literal", position + 1
    else:
        return False
    if not silent:
        state.push(kind, "", 0).content = source[position:end]
    state.pos = end
    return True


def _bare_address(state: StateInline, silent: bool) -> bool:
    # In silent mode a link's label is being measured, and its "]" must not be swallowed.
    if silent or vars(state).get("open_links", 0) > 0:
        return False
    if not (found := _ADDRESS_START.match(state.src, state.pos, state.posMax)):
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
