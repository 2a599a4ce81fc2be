"""Find math before Markdown is parsed, as Jupyter does, so that TeX is never read as markup."""

from __future__ import annotations

import re
from collections.abc import Iterator

ENVIRONMENTS = "align|alignat|displaymath|eqnarray|equation|flalign|gather|multline"
_INNER_ENVIRONMENTS = "aligned|array|cases|gathered|split|[pbBvV]?matrix"
_EVENT = re.compile(
    rf"""
    (?P<environment> \\begin\{{(?P<name>(?:{ENVIRONMENTS}|{_INNER_ENVIRONMENTS})\*?)\}} )
    | \\.
    | (?P<ticks> `+ )
    | (?P<opaque> <!-- | <(?:code|pre|script|style)\b )
    | </?[a-z][^<>\n]{{0,2000}}>
    | \]\([^()\s]{{0,2000}}
    | https?://[^\s`<]*
    | (?P<dollars> \$\$? )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_INLINE_REST = re.compile(r"((?:\\.|[^$\\`]|`[^`$]{1,200}`){1,5000})\$", re.DOTALL)
_BLANK_LINE = re.compile(r"\n[ \t>]*\n")
_LONGEST_PREFIX = 1000


def find_math(source: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the extent of each formula, delimiters included, in a stretch free of code blocks."""
    unclosed: set[str] = set()  # Searched for once, which keeps this linear.
    position = start
    while event := _EVENT.search(source, position, end):
        opening, position = event.start(), event.end()
        if event["dollars"] == "$":
            rest = _INLINE_REST.match(source, position, end)
            if rest and _is_math(source[max(0, opening - 2) : opening], rest):
                position = rest.end()
                yield opening, position
            continue
        closer = _closer(event)
        if not closer or closer in unclosed:
            continue
        closing = re.compile(closer, re.IGNORECASE).search(source, position, end)
        if not closing:
            unclosed.add(closer)
            continue
        is_math = bool(event["environment"] or event["dollars"])
        starts_line = not _line_before(source, opening).strip(" >")
        may_span_paragraphs = event["opaque"] or (is_math and starts_line)
        if may_span_paragraphs or not _BLANK_LINE.search(source, position, closing.start()):
            has_content = bool(source[position : closing.start()].strip())
            position = closing.end()
            if is_math and has_content:
                yield opening, position


def _line_before(source: str, position: int) -> str:
    """Return the line up to the position, or as much of a long one as any prefix could take."""
    return source[max(0, position - _LONGEST_PREFIX) : position].rpartition("\n")[2]


def _closer(event: re.Match[str]) -> str | None:
    """Return a pattern for what closes the construct that `event` opens, if it opens one."""
    if event["environment"]:
        return re.escape(f"\\end{{{event['name']}}}")
    if event["ticks"]:
        return f"(?<!`){event['ticks']}(?!`)"
    if event["opaque"]:
        return "-->" if event["opaque"] == "<!--" else f"</{event['opaque'][1:]}"
    return r"(?<!\\)\$\$" if event["dollars"] else None


def _is_math(before: str, rest: re.Match[str]) -> bool:
    """Return True for `$x$` and `$ x $`, and False for prices and shell variables."""
    tex, after = rest[1], rest.string[rest.end() : rest.end() + 1]
    if after.isdigit() or not tex.strip() or _BLANK_LINE.search(tex) or re.search(r"\n\s*\|", tex):
        return False
    starts_with_space, ends_with_space = tex[0].isspace(), tex[-1].isspace()
    if not starts_with_space and not ends_with_space:
        return not (before[-1:].isdigit() and tex[-1].isdigit())  # 5$/10$
    if after.isalnum() or (re.search(r"\d ?$", before) and re.search(r"\d ?$", tex)):
        return False
    if re.search(r"[\\^_=]", tex):
        return True
    reads_as_prose_or_table = re.search(r"[A-Za-z]{2,}\s+[A-Za-z]{2,}|^\s*\d.*\|", tex)
    return starts_with_space and ends_with_space and not reads_as_prose_or_table
