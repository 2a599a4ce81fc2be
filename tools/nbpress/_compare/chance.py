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
    """Return True if a random number could take many other values between these two.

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
    """Return True if the number is a whole multiple of `unit`.

    Allow for rounding to the printed `step`, and for a division in single precision.
    """
    leeway = 0.51 * step + 1e-7 * abs(number)
    return abs(math.remainder(number, unit)) <= leeway


def runs_to_rule_out_chance(old: list[Token], new: list[Token], changes: list[Stretch]) -> int:
    """Return how many runs of each side must show these changes before they count.

    A coin, or the accuracy on a small random split, can come out the same twice on each side.
    """
    pairs = []
    for change in changes:
        if len(change.old) == len(change.new) == 1:
            pairs.append((old[change.old.start], new[change.new.start]))
    if pairs and all(after.is_free for _, after in pairs):
        return MOST_RUNS

    numbers = [(before, after) for before, after in pairs if before.is_number and after.is_number]
    distinct = {(before.text, after.text) for before, after in numbers}
    far_moves = sum(steps_between(*texts) >= _FAR_STEPS for texts in distinct)
    changed_tokens = sum(max(len(change.old), len(change.new)) for change in changes)
    if far_moves >= _MANY_NUMBERS or changed_tokens >= _MANY_TOKENS:
        return 2

    has_changed_float = False
    for before, after in numbers:
        if differ_in_last_digits(before, after):
            continue
        is_far = not after.is_free and steps_between(before.text, after.text) >= _FAR_STEPS
        if is_far and are_beyond_chance(before.text, after.text):
            return 2
        if before.kind == after.kind == "float":
            has_changed_float = True
    return 3 if far_moves or has_changed_float else MOST_RUNS
