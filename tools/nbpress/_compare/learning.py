"""Learn from two runs of the same code what a third is to be held to."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import math
import re
from collections.abc import Hashable, Iterable

from nbpress._compare.matching import is_same
from nbpress._compare.numbers import last_digit, significant_digits
from nbpress._compare.tokens import Token, by_line

# A number that moved within the tolerance may move this many times as far in a third run.
_MARGIN = 100
# Numbers that differ by fewer steps of their last digit than this can also agree by chance.
_FEW_STEPS = 1000
# A timing is not expected to come out twice with this many equal digits.
_PROVING_DIGITS = 5

# A token of the first run, and its counterpart in the second. A gap has none.
Counterparts = tuple[Token, Token | None]


def sorted_if_shuffled(old: str, twin: str, *others: str) -> list[str]:
    """Where two runs print the same lines in another order, as threads do, order is no result."""
    texts = [old, twin, *others]
    if old != twin and sorted(old.split("\n")) == sorted(twin.split("\n")):
        return ["\n".join(sorted(text.split("\n"))) for text in texts]
    return texts


def learn(old: list[Token], twin: list[Token], tolerance: float) -> list[Token]:
    """Loosen the tokens of `old` that vary, and return them with gaps where the wording does."""
    pairs = _pair_up(old, twin)
    varying: dict[Hashable, list[tuple[Token, Token]]] = collections.defaultdict(list)
    families = _families([token for token, _ in pairs])
    for (token, other), family in zip(pairs, families, strict=True):
        if other and _loosen(token, other, tolerance) and family:
            varying[family].append((token, other))
    by_chance = {family for family, members in varying.items() if _can_agree_by_chance(members)}
    for (token, other), family in zip(pairs, families, strict=True):
        if other and (family in by_chance or (token.slack and family in varying)):
            _set_free(token)
    return [token for token, _ in pairs]


def is_held(token: Token) -> bool:
    if token.kind == "reading":
        return token.noisiness in ("data", "proved")
    return token.kind not in ("gap", "mark") and token.slack != math.inf


def _pair_up(old: list[Token], twin: list[Token]) -> list[Counterparts]:
    if _shapes(old) == _shapes(twin):
        return list(zip(old, twin, strict=True))
    old_lines, twin_lines = by_line(old), by_line(twin)
    if len(old_lines) == len(twin_lines):
        return [
            pair for lines in zip(old_lines, twin_lines, strict=True) for pair in _in_line(*lines)
        ]
    # A line that is printed a varying number of times, or by one run only, is left out.
    counts = [collections.Counter(map(_shapes, lines)) for lines in (old_lines, twin_lines)]
    steady = {shape for shape, count in counts[0].items() if counts[1][shape] == count}
    counterparts = iter(line for line in twin_lines if _shapes(line) in steady)
    follows_gap = {
        id(line) for before, line in itertools.pairwise(twin_lines) if _shapes(before) not in steady
    }
    pairs: list[Counterparts] = []
    for line in old_lines:
        other = next(counterparts) if _shapes(line) in steady else None
        is_paired = other is not None and _shapes(other) == _shapes(line)
        if not is_paired or id(other) in follows_gap:
            pairs.append(_gap(line[0]))
        if other and is_paired:
            pairs += zip(line, other, strict=True)
    if not old or not twin or _shapes(twin_lines[-1]) not in steady:
        pairs.append(_gap(old[-1] if old else twin[0]))
    return pairs


def _in_line(old: list[Token], twin: list[Token]) -> list[Counterparts]:
    """Pair the tokens one to one if few words differ. Otherwise keep only the line's two ends."""
    if len(old) == len(twin):
        unlike = [one for one, other in zip(old, twin, strict=True) if one.shape != other.shape]
        words = sum(token.kind != "mark" for token in old)
        if len(unlike) <= max(1, words / 2) and all(token.kind != "mark" for token in unlike):
            return list(zip(old, twin, strict=True))
    head = _shared_length(zip(old, twin, strict=False))
    tail = _shared_length(zip(old[head:][::-1], twin[head:][::-1], strict=False))
    # A list whose length varies may be shorter still in a third run.
    arrays = {token.array for token in old[max(0, head - 1) : len(old) - tail + 1]} - {0}
    while head and old[head - 1].array in arrays:
        head -= 1
    while tail and old[-tail].array in arrays:
        tail -= 1
    return [
        *zip(old[:head], twin[:head], strict=True),
        _gap(old[min(head, len(old) - 1)]),
        *zip(old[len(old) - tail :], twin[len(twin) - tail :], strict=True),
    ]


def _shapes(tokens: list[Token]) -> tuple[str, ...]:
    return tuple(token.shape for token in tokens)


def _shared_length(pairs: Iterable[tuple[Token, Token]]) -> int:
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0].shape == pair[1].shape, pairs))


def _gap(place: Token) -> Counterparts:
    return dataclasses.replace(place, kind="gap", text="", rule=""), None


def _families(tokens: list[Token]) -> list[Hashable]:
    """Group the values that come from one source: an array, or a column under one label."""
    families: list[Hashable] = []
    for line in by_line(tokens):
        label, column = "", 0
        for token in line:
            if token.is_number:
                column += 1
                families.append((token.kind, label, token.array, 0 if token.array else column))
            elif token.kind == "word":
                label, column = token.text, 0
                families.append(("word", token.array) if token.array else None)
            else:
                families.append(None)
    return families


def _loosen(token: Token, other: Token, tolerance: float) -> bool:
    """Tell whether the token varies by more than the comparison allows anyway."""
    if token.text == other.text:
        if token.noisiness == "likely" and _is_beyond_chance(token):
            token.noisiness = "proved"
        return False
    if is_same(token, other, tolerance):
        if token.is_number:
            token.slack = _MARGIN * abs(float(token.text) - float(other.text))
        return False
    if token.shape != other.shape:
        token.kind, token.rule = "gap", ""
    _set_free(token)
    return True


def _is_beyond_chance(token: Token) -> bool:
    """Tell whether a clock or a stopwatch would hardly give this reading twice."""
    if token.rule == "moment":
        return bool(re.search(r"(?<![.,\d])\d{4}", token.text))  # It has a year.
    # A pause of 0.1 s does take 0.10008 s twice.
    is_round = len(re.findall("[1-9]", token.text)) <= 2
    return significant_digits(token.text) >= _PROVING_DIGITS and not is_round


def _set_free(token: Token) -> None:
    if token.is_number:
        token.slack = math.inf
    elif token.kind == "reading":
        token.noisiness = "noise"
    else:
        token.kind = "gap"


def _can_agree_by_chance(varying: list[tuple[Token, Token]]) -> bool:
    """Of ten dice, some show the same twice. Of ten floats with eight digits, none does."""

    def is_coarse(one: Token, other: Token) -> bool:
        if not (one.is_number and other.is_number):
            return True
        values = float(one.text), float(other.text)
        step = min(last_digit(one.text), last_digit(other.text))
        return 0 in values or abs(values[0] - values[1]) < _FEW_STEPS * step

    return len(varying) > 1 and any(itertools.starmap(is_coarse, varying))
