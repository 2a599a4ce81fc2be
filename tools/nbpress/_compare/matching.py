"""Whether the tokens of a new run are those that are expected."""

from __future__ import annotations

import math
import re

from nbpress._compare.numbers import are_close
from nbpress._compare.tokens import Token, tokenise

# The search for the text between two gaps may look at each token this often. That keeps it linear.
_EFFORT = 20
_UNIX_TIME = re.compile(r"\d{10}\.\d+")


def is_same(old: Token, new: Token, tolerance: float) -> bool:
    if old.text == new.text:
        return True
    if old.is_number and new.is_number:
        if old.slack == math.inf or 0 < abs(float(old.text) - float(new.text)) <= old.slack:
            return True
        return old.kind == new.kind == "float" and are_close(old, new, tolerance)
    if old.rule != new.rule and "number" in (old.rule, new.rule):
        # Of two Unix times, only the later is recent enough to be known for one.
        are_unix_times = _UNIX_TIME.fullmatch(old.text) and _UNIX_TIME.fullmatch(new.text)
        # "time 0.5" is what a rounded "time 0.52" can come to.
        has_float = "float" in (old.kind, new.kind)
        is_rounded = has_float and "likely" in (old.noisiness, new.noisiness)
        return old.slack == math.inf or bool(are_unix_times) or is_rounded
    if not old.rule or old.rule != new.rule:
        return False
    if old.noisiness == "proved":
        # A file's date agrees between two runs, and is today's in a fresh clone.
        if old.rule == "moment" and new.noisiness == "noise":
            return True
    elif {old.noisiness, new.noisiness} != {"data"}:
        return True
    old_parts, new_parts = (tokenise(token.text, find_noise=False) for token in (old, new))
    return _are_same(old_parts, new_parts, tolerance)


def _are_same(old: list[Token], new: list[Token], tolerance: float) -> bool:
    pairs = zip(old, new, strict=False)
    return len(old) == len(new) and all(is_same(one, other, tolerance) for one, other in pairs)


def matches(expected: list[Token], actual: list[Token], tolerance: float) -> bool:
    """Match as a glob does: the runs of tokens between gaps must all be there, in order."""
    runs: list[list[Token]] = [[]]
    for token in expected:
        if token.kind == "gap":
            runs.append([])
        else:
            runs[-1].append(token)
    if len(runs) == 1:
        return _are_same(expected, actual, tolerance)
    head, *middle, tail = runs
    position, end = len(head), len(actual) - len(tail)
    if position > end or not _are_same(head + tail, actual[:position] + actual[end:], tolerance):
        return False
    effort = _EFFORT * len(actual)
    for run in middle:
        agreed = 0
        while agreed < len(run):
            effort -= 1
            if position + len(run) > end or effort < 0:
                return False
            if is_same(run[agreed], actual[position + agreed], tolerance):
                agreed += 1
            else:
                position, agreed = position + 1, 0
        position += len(run)
    return True
