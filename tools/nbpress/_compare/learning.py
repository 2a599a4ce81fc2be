"""Learn from the runs of one side which tokens of the first run vary by themselves."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Literal

from nbpress._compare.matching import FEW_STEPS, Matcher, steps_between
from nbpress._compare.model import READINGS, Rules
from nbpress._compare.tokens import Token, by_line

# A number that moved within the tolerance may move this many times as far in a third run.
_MARGIN = 100
_MOST_LABEL_CHARACTERS = 30

Pair = tuple[Token, Token]
"""A token of the first run, and its counterpart in another."""


def learn(first: list[Token], others: list[list[Token]], rules: Rules) -> list[Token]:
    """Loosen the tokens of `first` that vary. Return them with gaps where another run has more."""
    matcher, families = Matcher(rules), _families(first)
    varying: dict[Hashable, dict[Token, Token]] = collections.defaultdict(dict)
    gaps: list[Token] = []
    for other in others:
        for token, counterpart in _pair_up(first, other, gaps):
            if _loosen(token, counterpart, matcher) and token in families:
                varying[families[token]][token] = counterpart
    by_chance = {family for family, pairs in varying.items() if _can_agree_by_chance(pairs)}
    wobbling = {family for token, family in families.items() if token.slack}
    for token, family in families.items():
        token.wobbles = family in wobbling
        if family in by_chance or (token.slack and family in varying):
            _set_free(token)
    return sorted([*gaps, *first], key=lambda token: (token.line, token.start))


def is_held(token: Token) -> bool:
    """Return True if the token says something that is still compared."""
    return not (token.gap or token.is_free) and token.kind != "mark" and token.guess == "data"


def in_words(tokens: list[Token]) -> Iterator[str]:
    """Yield a phrase for each thing that varies, such as 'the number after "loss"'."""
    label = ""
    for line in by_line(tokens):
        continues_an_array = line[0].array and line[0].text != "["
        if not continues_an_array:
            label = ""
        for token in line:
            if token.gap == "lines":
                yield "lines that come and go"
            elif token.gap or (token.is_free and token.guess == "data"):
                yield _in_words(token, label)
            elif token.is_free and token.guess != "noise":
                yield READINGS
            elif token.kind == "word" and token.text not in ("array", "Array", "tensor"):
                label = token.text[:_MOST_LABEL_CHARACTERS]


def _in_words(token: Token, label: str) -> str:
    if token.heading:
        return f'column "{token.heading}"'
    if token.gap:
        what = "text"
    elif token.array:
        what = "numbers"
    else:
        what = "number"
    if label:
        return f'the {what} after "{label}"'
    return "a number" if what == "number" else f"some {what}"


def _pair_up(first: list[Token], other: list[Token], gaps: list[Token]) -> Iterable[Pair]:
    """Pair each token of the first run with its counterpart in another run.

    Tokens of `first` with no counterpart become gaps. Where `other` has more, `gaps` grows.
    """
    if _shapes(first) == _shapes(other):
        return zip(first, other, strict=True)
    lines, other_lines = list(by_line(first)), list(by_line(other))
    pairs: list[Pair] = []
    if len(lines) == len(other_lines):
        for line, twin in zip(lines, other_lines, strict=True):
            pairs += _in_line(line, twin, gaps)
        return pairs

    # A line that is printed a varying number of times, or by one run only, is left out.
    counts = collections.Counter(map(_shapes, lines))
    other_counts = collections.Counter(map(_shapes, other_lines))
    steady = {shape for shape, count in counts.items() if other_counts[shape] == count}
    counterparts = (line for line in other_lines if _shapes(line) in steady)
    follows_unsteady = {
        line[0] for before, line in itertools.pairwise(other_lines) if _shapes(before) not in steady
    }
    for line in lines:
        twin = next(counterparts) if _shapes(line) in steady else []
        if _shapes(twin) != _shapes(line):
            for token in line:
                token.gap = "lines"
            continue
        if twin[0] in follows_unsteady:
            gaps.append(_gap("lines", line[0].line, line[0].start))
        pairs += zip(line, twin, strict=True)
    if not first:
        gaps.append(_gap("lines", other[0].line, 0))
    elif other and _shapes(other_lines[-1]) not in steady:
        gaps.append(_gap("lines", first[-1].line, first[-1].end))
    return pairs


def _in_line(line: list[Token], twin: list[Token], gaps: list[Token]) -> list[Pair]:
    """Pair the tokens of a line with those of its `twin` in another run.

    If many words differ, only the two ends of the line are paired, and the middle becomes a gap.
    """
    if len(line) == len(twin):
        unlike = [one for one, other in zip(line, twin, strict=True) if one.shape != other.shape]
        words = sum(token.kind != "mark" for token in line)
        if len(unlike) <= max(1, words / 2) and all(token.kind != "mark" for token in unlike):
            return list(zip(line, twin, strict=True))
    head = _shared_length(line, twin)
    tail = _shared_length(line[head:][::-1], twin[head:][::-1])
    # A list whose length varies may be shorter still in a third run.
    arrays = {token.array for token in line[max(0, head - 1) : len(line) - tail + 1]} - {0}
    while head and line[head - 1].array in arrays:
        head -= 1
    while tail and line[-tail].array in arrays:
        tail -= 1
    middle = line[head : len(line) - tail]
    for token in middle:
        token.gap = token.gap or "words"
    if not middle:
        column = line[head - 1].end if head else line[0].start
        gaps.append(_gap("words", line[0].line, column))
    return [
        *zip(line[:head], twin[:head], strict=True),
        *zip(line[len(line) - tail :], twin[len(twin) - tail :], strict=True),
    ]


def _shapes(tokens: list[Token]) -> tuple[str, ...]:
    return tuple(token.shape for token in tokens)


def _shared_length(one: list[Token], other: list[Token]) -> int:
    """Count the tokens at the start of two lines that have the same shapes."""
    for index, (first, second) in enumerate(zip(one, other, strict=False)):
        if first.shape != second.shape:
            return index
    return min(len(one), len(other))


def _gap(extent: Literal["words", "lines"], line: int, column: int) -> Token:
    return Token("mark", "", line, column, column, gap=extent)


def _families(tokens: list[Token]) -> dict[Token, Hashable]:
    """Group the values that come from one source: an array, or a column under one label."""
    families: dict[Token, Hashable] = {}
    for line in by_line(tokens):
        label, column = "", 0
        for token in line:
            if token.heading and token.kind != "mark":
                families[token] = (token.kind, token.heading)
            elif token.is_number or token.form:
                column += 1
                place = (token.array, 0) if token.array else (0, column)
                families[token] = (token.kind, label, place)
            elif token.kind == "word":
                label, column = token.text, 0
                if token.array:
                    families[token] = ("word", token.array)
    return families


def _loosen(token: Token, other: Token, matcher: Matcher) -> bool:
    """Let the token vary as far as `other`, its counterpart in another run, shows that it does.

    Return True if that is further than the tolerance allows anyway.
    """
    if token.text == other.text:
        return False
    if token.shape != other.shape:
        token.gap = token.gap or "words"
        return True
    if token.is_number and other.is_number:
        token.others += (other.text,)
        if not token.is_free and matcher.is_same(token, other):
            distance = abs(float(token.text) - float(other.text))
            token.slack = max(token.slack, _MARGIN * distance)
            return False
    _set_free(token)
    return True


def _set_free(token: Token) -> None:
    """Let a number or a reading take any value, and turn any other token into a gap."""
    if token.is_number or token.form:
        token.slack = math.inf
    else:
        token.gap = token.gap or "words"


def _can_agree_by_chance(varying: dict[Token, Token]) -> bool:
    """Return True if a family's values are so coarse that those which repeated did so by chance.

    `varying` has those that did not repeat, each with its counterpart in another run.
    Of ten dice, some show the same twice. Of ten floats with eight digits, none does.
    """

    def is_coarse(one: Token, other: Token) -> bool:
        if not (one.is_number and other.is_number):
            return True
        has_zero = 0 in (float(one.text), float(other.text))
        return has_zero or steps_between(one.text, other.text) < FEW_STEPS

    return len(varying) > 1 and any(itertools.starmap(is_coarse, varying.items()))
