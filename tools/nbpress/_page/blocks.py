"""Edits that make a renderer see the blocks that Jupyter sees."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbpress._markdown.tree import Document, Span
from nbpress._page.pieces import Pieces

Edit = tuple[int, int, str]

_QUOTE = re.compile(r" {0,3}>")
_PREFIX = re.compile(r"[ >]*")
_JOINS_NEXT_BLOCK = re.compile(r"\(\S+\)=|\{[^}]*\}|:{3,}.*|:[\w-]+:.*")
_FENCE_INFO = re.compile(
    r"[^`~\n]*(?:`{3,}|~{3,})[ \t]*(?P<info>(?P<brace>\{)?(?P<name>[\w+#.=-]*).*)"
)
# R Markdown's spelling, which MyST would take for a directive.
_BRACED_LANGUAGES = ("bash", "julia", "python", "r", "sh", "sql")


def line_at(source: str, offset: int) -> str:
    end = source.find("\n", offset)
    return source[source.rfind("\n", 0, offset) + 1 : end if end >= 0 else None]


def separations(document: Document, pieces: Pieces, is_myst: bool) -> Iterator[Edit]:
    """pandoc wants a blank line before a heading, quote or table; Jupyter does not."""
    source = document.source
    for start in document.top_level_starts:
        previous = line_at(source, start - 1).strip() if start else ""
        if previous and not (is_myst and _JOINS_NEXT_BLOCK.fullmatch(previous)):
            yield start, start, "\n"
        # In reST a quote is only indented, and would join a list or a quote above it.
        if not is_myst and _QUOTE.match(source, start):
            yield start, start, pieces.add(Span("html_block")) + "\n\n"
    for start, quotes in () if is_myst else document.nested_starts:
        prefix = _PREFIX.match(source, start)
        signs = prefix[0].split(">") if prefix else []
        is_continued = start and line_at(source, start - 1).strip(" >")
        opens_item = re.match(
            r"([-+*]|\d+[.)])\s", source[prefix.end() if prefix else start :][:12]
        )
        if is_continued and not opens_item:
            yield start, start, "".join(f"{gap}>" for gap in signs[:quotes]) + "\n"


def fence_languages(document: Document, is_myst: bool) -> Iterator[Edit]:
    """Keep only the language: pandoc takes a fence with more for inline code."""
    for start in document.fence_starts:
        found = _FENCE_INFO.match(document.source, start)
        if not found or found["name"].startswith((".", "=")):  # pandoc's own attributes.
            continue
        if found["brace"] and found["name"] not in _BRACED_LANGUAGES:
            if not is_myst:
                yield *found.span("info"), ""
        elif found["brace"] or (not is_myst and found["info"].strip() != found["name"]):
            yield *found.span("info"), found["name"]
