"""Whether a difference could have come out the same twice on each side by chance."""

from __future__ import annotations

import math

from nbpress._compare.matching import (
    differ_in_last_digits,
    last_digit,
    significant_digits,
    steps_between,
)
from nbpress._compare.model import MOST_RUNS, Stretch
from nbpress._compare.tokens import Token

_FEWEST_DIGITS = 3
# A random count that spreads over this many values repeats on both sides, and that far apart, in
# less than one comparison of 500.
_FAR_COUNTS = 8
# With few decimals, any two numbers are fractions with some large denominator.
_MOST_SAMPLES, _MOST_SAMPLES_WITH_MANY_DECIMALS = 200, 10_000
_MANY_DECIMALS = 1e-6
# Chance hardly repeats this many changed tokens, or this many numbers that have each moved far.
_MANY_TOKENS, _MANY_NUMBERS, _FAR_STEPS = 20, 3, 30


def are_beyond_chance(old: str, new: str) -> bool:
    """Return True if numbers with several digits leave room for many other values between them.

    Digits alone prove nothing: 0.9667 and 0.9333 are 29 and 28 right answers out of 30.
    """
    one, other = float(old), float(new)
    if not (math.isfinite(one) and math.isfinite(other)):
        return False
    if max(significant_digits(old), significant_digits(new)) < _FEWEST_DIGITS:
        return False
    distance = abs(one - other)
    if one.is_integer() and other.is_integer():
        return distance >= _FAR_COUNTS * max(1, math.gcd(int(one), int(other)))

    step = min(last_digit(old), last_digit(new))
    most = _MOST_SAMPLES_WITH_MANY_DECIMALS if step <= _MANY_DECIMALS else _MOST_SAMPLES
    for whole in (1, 100):  # A share may be written in per cent.
        for samples in range(1, most + 1):
            unit = whole / samples
            if distance >= _FAR_COUNTS * unit:
                break
            if _is_multiple(one, unit, step) and _is_multiple(other, unit, step):
                return False
    return True


def _is_multiple(number: float, unit: float, step: float) -> bool:
    """Allow for rounding to the printed `step`, and for a division in single precision."""
    leeway = 0.51 * step + 1e-7 * abs(number)
    return abs(math.remainder(number, unit)) <= leeway


def runs_to_rule_out_chance(old: list[Token], new: list[Token], changes: list[Stretch]) -> int:
    """A coin, or the accuracy on a small random split, can come out the same twice on each side."""
    pairs = [(old[a.start], new[b.start]) for a, b in changes if len(a) == len(b) == 1]
    if pairs and all(other.is_free for _, other in pairs):
        return MOST_RUNS
    numbers = [(a.text, b.text) for a, b in pairs if a.is_number and b.is_number]
    far = sum(steps_between(*pair) >= _FAR_STEPS for pair in set(numbers))
    if far >= _MANY_NUMBERS or sum(max(map(len, block)) for block in changes) >= _MANY_TOKENS:
        return 2
    for a, b in pairs:
        is_plain = a.is_number and b.is_number and not (b.is_free or differ_in_last_digits(a, b))
        is_far = is_plain and steps_between(a.text, b.text) >= _FAR_STEPS
        if is_far and are_beyond_chance(a.text, b.text):
            return 2
    has_float = any(
        a.kind == b.kind == "float" and not differ_in_last_digits(a, b) for a, b in pairs
    )
    return 3 if far or has_float else MOST_RUNS
