"""What nbpress needs of markdown-it-py beyond its plugin interface.

Its inline tokens do not know their positions, and versions 2, 3 and 4 differ in small ways.
tests/markdown/test_scan.py checks the behaviour.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

Rule = Callable[[StateInline, bool], bool]
BlockRule = Callable[[StateBlock, int, int, bool], bool]

_LINK_TAG = re.compile(r"<(/?)a[>\s]", re.IGNORECASE)
_NO_SPACES = re.compile(r"<[^ <>]*>")
# A line such as ">>>>>>>> Results" or "+ + + + + + +" is decoration, and nobody's seventh quote.
_BANNER = re.compile(r">{7}|(?:[>+] ?){7,}\s*$")
_MOST_DEFINITION_LINES = 20
# MyST's optional rules that work on finished text.
_TEXT_RULES = ("linkify", "replacements", "smartquotes")


def keep_positions(markdown: MarkdownIt) -> None:
    """Make `parse` stop after the blocks, and `parse_inline` note where each token stands.

    Call this last: a rule that is added later gives no positions.
    """
    # Links keep their spelling, instead of being percent-encoded.
    markdown.normalizeLink = lambda url: url  # type: ignore[method-assign]
    markdown.normalizeLinkText = lambda link: link  # type: ignore[method-assign]
    # The rules that are left out would join or move tokens, and so lose their positions.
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
    for name, rule in list(zip(ruler.get_active_rules(), ruler.getRules(""), strict=True)):
        if name != "text":
            ruler.at(name, _positioned(rule))


def parse_inline(markdown: MarkdownIt, text: str, env: dict[str, Any]) -> list[Token]:
    tokens = markdown.inline.parse(text, markdown, env, [])
    holder = Token("inline", "", 0, content=text, children=tokens)
    ruler = markdown.core.ruler
    for name, rule in zip(ruler.get_active_rules(), ruler.getRules(""), strict=True):
        if name in _TEXT_RULES:
            rule(StateCore("", markdown, env, [holder]))
    return holder.children or []


def refuse_targets(markdown: MarkdownIt, pattern: re.Pattern[str]) -> None:
    """Make no link or definition whose target matches the pattern."""
    is_safe = markdown.validateLink
    markdown.validateLink = lambda url: is_safe(url) and not pattern.match(url)  # type: ignore[method-assign]


def read_banners_as_text(markdown: MarkdownIt) -> None:
    def unless_banner(rule: BlockRule) -> BlockRule:
        def run(state: StateBlock, first: int, last: int, silent: bool) -> bool:
            start, end = state.bMarks[first] + state.tShift[first], state.eMarks[first]
            return not _BANNER.match(state.src, start, end) and rule(state, first, last, silent)

        return run

    ruler, ends = markdown.block.ruler, ["paragraph", "reference", "blockquote"]
    ruler.at("blockquote", unless_banner(rules_block.blockquote), {"alt": [*ends, "list"]})
    ruler.at("list", unless_banner(rules_block.list_block), {"alt": ends})


def is_inside_link(state: StateInline) -> bool:
    return bool(vars(state).get("open_links", 0) > 0)


def _positioned(rule: Rule) -> Rule:
    """Wrap a rule, so that each token that it makes has its start and end in meta["extent"]."""

    def run(state: StateInline, silent: bool) -> bool:
        start = state.pos
        first = len(state.tokens)  # The index of the first token that the rule makes.
        if state.pending:  # Text that came before the rule becomes a token ahead of it.
            first += 1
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
                end = start + len(token.content)
                token.meta["extent"] = (start, end)
                start = end
        return True

    return run


def _text_inside(state: StateInline, start: int) -> tuple[int, int]:
    """Return the extent of the text of `[text](target)`, `<address>` or a bare address."""
    if state.src[start] == "[":
        return start + 1, state.md.helpers.parseLinkLabel(state, start)
    return (start + 1, state.pos - 1) if state.src[start] == "<" else (start, state.pos)


def _as_token(rule: Rule) -> Rule:
    """Give an escape or entity a token of its own. markdown-it-py does so only from version 3."""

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
    """Count the links that are open. markdown-it-py does so only from version 3."""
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
    """Apply markdown-it's autolink rule, but only where an autolink can be.

    markdown-it-py would step through all of an `<img src="data:...">`, a character at a time.
    """
    return bool(_NO_SPACES.match(state.src, state.pos)) and rules_inline.autolink(state, silent)


def _html_tag(state: StateInline, silent: bool) -> bool:
    """Count `<a>` as an open link too."""
    start = state.pos
    if not rules_inline.html_inline(state, silent):
        return False
    tag = _LINK_TAG.match(state.src, start)
    if tag and not silent:
        is_closing = bool(tag[1])
        change = -1 if is_closing else 1
        vars(state)["open_links"] = vars(state).get("open_links", 0) + change
    return True
