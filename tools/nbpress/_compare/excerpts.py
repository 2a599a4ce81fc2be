"""Show how two texts differ, briefly, and without marking noise as a change."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nbpress._base.errors import counted
from nbpress._compare.matching import is_same, matches
from nbpress._compare.tokens import Token, by_line

_EXCERPT_WIDTH = 60
_DIFF_WIDTH = 140
_LINES_PER_SIDE = 6
_DIFF_LINES = 20
_MOST_LINES_TO_ALIGN = 300  # difflib takes more than linear time.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)

Lines = list[list[Token]]


@dataclass(frozen=True)
class Difference:
    old: str
    """One short line around the first value that changed."""
    new: str
    diff: str
    """A few lines, each starting with "- ", "+ ", "! " for a picture, or two spaces."""


class Hunk(NamedTuple):
    """The indices of old lines, and of the new lines that took their place."""

    old: range
    new: range


def describe(
    old: str, expected: list[Token], new: str, actual: list[Token], tolerance: float
) -> Difference:
    old_lines, new_lines = by_line(expected), by_line(actual)
    hunks = _merged(_hunks(old_lines, new_lines, tolerance))
    hunks = hunks or [Hunk(range(len(old_lines)), range(len(new_lines)))]
    shown: list[str] = []
    excerpts: list[str] = []
    next_line = 0
    for index, hunk in enumerate(hunks):
        if len(shown) >= _DIFF_LINES:
            shown.append(f"  ... and {counted(len(hunks) - index, 'more change')}")
            break
        before, after = [old_lines[i] for i in hunk.old], [new_lines[i] for i in hunk.new]
        changed = _first_change(_flat(before), _flat(after), tolerance)
        if not excerpts:
            for text, token in zip((old, new), changed, strict=True):
                excerpt = _window(text, token, _EXCERPT_WIDTH) if token else "(nothing)"
                excerpts.append(" ".join(excerpt.split()))
        if hunk.new.start > next_line:
            shown += ["  ..."] * (bool(shown) and hunk.new.start > next_line + 1)
            shown.append(f"  {_window(new, new_lines[hunk.new.start - 1][0], _DIFF_WIDTH)}")
        shown += _side("-", old, before, changed[0]) + _side("+", new, after, changed[1])
        next_line = hunk.new.stop
    return Difference(excerpts[0], excerpts[1], "\n".join(shown))


def _hunks(old: Lines, new: Lines, tolerance: float) -> Iterator[Hunk]:
    def shared(pairs: Iterator[tuple[list[Token], list[Token]]]) -> int:
        return sum(1 for _ in itertools.takewhile(lambda pair: matches(*pair, tolerance), pairs))

    head = shared(zip(old, new, strict=False))
    tail = shared(zip(old[head:][::-1], new[head:][::-1], strict=False))
    whole = Hunk(range(head, len(old) - tail), range(head, len(new) - tail))
    for block in _aligned(old, new, whole):
        before, after = _flat([old[i] for i in block.old]), _flat([new[i] for i in block.new])
        if matches(before, after, tolerance):
            continue
        if len(block.old) != len(block.new):
            yield block
            continue
        for one, other in zip(block.old, block.new, strict=True):
            if not matches(old[one], new[other], tolerance):
                yield Hunk(range(one, one + 1), range(other, other + 1))


def _aligned(old: Lines, new: Lines, whole: Hunk) -> list[Hunk]:
    """Split into blocks of lines that correspond, going by their words and whole numbers."""
    if max(len(whole.old), len(whole.new)) > _MOST_LINES_TO_ALIGN:
        return [whole]

    def key(line: list[Token]) -> tuple[str, ...]:
        return tuple(token.text if token.kind == "integer" else token.shape for token in line)

    keys = [key(old[i]) for i in whole.old], [key(new[i]) for i in whole.new]
    if len(whole.old) == len(whole.new) and set(keys[0]) == set(keys[1]):
        return [whole]
    opcodes = difflib.SequenceMatcher(None, *keys).get_opcodes()
    return [Hunk(whole.old[a:b], whole.new[c:d]) for _, a, b, c, d in opcodes]


def _merged(hunks: Iterator[Hunk]) -> list[Hunk]:
    merged: list[Hunk] = []
    for hunk in hunks:
        if merged and merged[-1].old.stop == hunk.old.start:
            last = merged.pop()
            hunk = Hunk(range(last.old.start, hunk.old.stop), range(last.new.start, hunk.new.stop))
        merged.append(hunk)
    return merged


def _flat(lines: Lines) -> list[Token]:
    return list(itertools.chain.from_iterable(lines))


def _first_change(
    old: list[Token], new: list[Token], tolerance: float
) -> tuple[Token | None, Token | None]:
    for one, other in zip(old, new, strict=False):
        if one.kind != "gap" and not is_same(one, other, tolerance):
            return one, other
    # One side goes on where the other ends.
    shared = min(len(old), len(new))
    return (
        old[min(shared, len(old) - 1)] if old else None,
        new[min(shared, len(new) - 1)] if new else None,
    )


def _side(sign: str, text: str, lines: Lines, changed: Token | None) -> list[str]:
    shown = []
    for first, *_ in lines[:_LINES_PER_SIDE]:
        centre = changed if changed and changed.line == first.line else first
        shown.append(f"{sign} {_window(text, centre, _DIFF_WIDTH)}")
    if len(lines) > _LINES_PER_SIDE:
        shown.append(f"{sign} ... and {counted(len(lines) - _LINES_PER_SIDE, 'more line')}")
    return shown


def printable(text: str) -> str:
    """Blank out what would steer a terminal or start a new line."""
    return _UNPRINTABLE.sub(" ", text)


def _window(text: str, token: Token, width: int) -> str:
    """Return the token's line, cut to about `width` characters around the token."""
    line_start = text.rfind("\n", 0, token.start) + 1
    line_end = text.find("\n", token.start)
    line_end = len(text) if line_end < 0 else line_end
    start = max(line_start, min(token.start - width // 2, line_end - width))
    end = min(line_end, start + width)
    piece = printable(text[start:end]).rstrip()
    return "..." * (start > line_start) + piece + "..." * (end < line_end)
