"""Whether two tokens, or two passages with gaps in them, say the same."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable

from nbpress._compare.model import LAST_DIGITS, MOST_RUNS, READINGS, Standard
from nbpress._compare.readings import UNIX_TIME, days_before
from nbpress._compare.tokens import Token, parts

# Numbers that differ by fewer steps of their last digit than this can also agree by chance.
FEW_STEPS = 1000
# A value that looks like a timing is a result if it repeats on each side, and the sides differ by
# this many steps of its last digit: the first figure after two runs, the second after `MOST_RUNS`.
# Repeating alone is not enough: "took 1 s" repeats, and may be "took 2 s" tomorrow.
_PROVING_STEPS = {"maybe a clock": (10, 1), "a clock": (100, 10)}
# A timing is not expected to come out twice with this many equal digits.
_PROVING_DIGITS = 5
# The search for the text between two gaps may look at each token this often. That keeps it linear.
_EFFORT = 20

# In double precision, a difference of numbers near 1 that should be zero comes out in this range.
_DOUBLE_ROUND_OFF = (1e-18, 1e-14)
# After a long computation it can be this large, and is known by its label or its many digits.
_PILED_UP_ROUND_OFF = 1e-12
_UNFORMATTED_DIGITS = 7
# Round-off in single precision, relative to the largest value of an array.
_SINGLE_ROUND_OFF = 1e-6
# Whatever stands beside it, a larger value is a result.
_MOST_ROUND_OFF = 1e-5


class Matcher:
    def __init__(self, standard: Standard) -> None:
        self._standard = standard
        self.runs_needed = 1
        """Above 1 once a difference has been excused by a guess that more runs could refute."""
        self.excused: set[tuple[int, int]] = set()
        """The line and column of each old value that differs only within the tolerance."""
        self.passed_over: set[str] = set()
        """What differed and was taken for noise, in the words of `Comparison.varied`."""

    def is_same(self, old: Token, new: Token) -> bool:
        if old.text == new.text or old.gap or new.gap or _both_show_today(old, new):
            return True
        if old.is_number and new.is_number:
            return self._is_same_number(old, new)
        if old.shape != new.shape or not (old.form or new.form):
            return False
        if old.is_free or new.is_free:
            return True
        guesses = {old.guess, new.guess}
        if old.form != new.form:
            # "time 0.5", which is taken for data, is what a rounded "time 0.52" can come to.
            if "float" not in (old.kind, new.kind) or "maybe a clock" not in guesses:
                return False
        elif old.form == "bar" and self._standard.is_exact:
            # How far a progress bar got is a result, as when training stops early.
            return re.findall(r"\d+", old.text) == re.findall(r"\d+", new.text)
        elif "noise" in guesses:
            return True
        if _pairwise(parts(old), parts(new), Matcher(self._standard).is_same):
            if guesses == {"data"}:
                self.excused.add((old.line, old.start))
            return True
        if guesses == {"data"} or self._is_proved_a_result(old, new):
            return False
        self.passed_over.add(READINGS)
        return True

    def matches(self, old: list[Token], new: list[Token]) -> bool:
        """Tell whether the gaps of either side can take up all in which the two differ."""
        if not any(token.gap for token in itertools.chain(old, new)):
            return _pairwise(old, new, self.is_same)
        return _fits(old, new, self.is_same) or _fits(new, old, lambda a, b: self.is_same(b, a))

    def _is_same_number(self, old: Token, new: Token) -> bool:
        if old.is_free or new.is_free:
            return not has_become_random(old, new)
        if self._is_moved_line(old, new):
            return True
        if 0 < abs(float(old.text) - float(new.text)) <= max(old.slack, new.slack):
            self.passed_over.add(LAST_DIGITS)
            return True
        if not old.kind == new.kind == "float":
            return False
        if _are_close(old, new, self._standard):
            self.excused.add((old.line, old.start))
            return True
        # Where threads add up an array in any order, some of its values repeat only by chance.
        wobbles = self._standard.is_exact and (old.wobbles or new.wobbles)
        if wobbles and _are_close(old, new, self._standard.across_machines):
            self.passed_over.add(LAST_DIGITS)
            return True
        return False

    def _is_moved_line(self, old: Token, new: Token) -> bool:
        """Tell whether both are the line number of one logging call.

        Where the code of both sides is known, that decides. Otherwise the form of the record does.
        """
        if "no" in (old.line_number, new.line_number):
            return False
        if self._standard.moved_lines is None:
            return old.line_number == new.line_number == "probably"
        return (abs(float(old.text)), abs(float(new.text))) in self._standard.moved_lines

    def _is_proved_a_result(self, old: Token, new: Token) -> bool:
        """Tell whether two unequal readings have each repeated too well to come from a clock."""
        runs = min(old.runs, new.runs)
        is_labelled = "a clock" in (old.guess, new.guess)
        is_dated = old.form == "moment" and bool(re.search(r"(?<![.,\d])\d{4}", old.text))
        # A file's date repeats in every run, and is the day's own in a fresh clone.
        if is_dated and any(_age(token) in (-1, 0, 1) for token in (old, new)):
            return False
        repeated = [t for t in (old, new) if t.runs > 1 and t.guess == "maybe a clock"]
        if any(is_dated or _is_fine(token) for token in repeated):
            return True
        if is_dated and is_labelled and not (old.day and new.day):
            return False
        steps = math.inf if is_dated or old.form == "uuid" else _steps_between_parts(old, new)
        is_one_digit = max(significant_digits(old.text), significant_digits(new.text)) < 2
        after_two, after_most = _PROVING_STEPS[
            "a clock" if is_labelled or is_one_digit else "maybe a clock"
        ]
        needed = 2 if steps >= after_two else MOST_RUNS if steps >= after_most else None
        if needed and runs < needed:
            self.runs_needed = max(self.runs_needed, needed)
        return needed is not None and runs >= needed


def has_become_random(old: Token, new: Token) -> bool:
    """Tell whether a number that repeated now differs in every run, as when a seed is lost."""
    if old.runs < 2 or old.slack or len(new.others) < max(1, new.runs - 1):
        return False
    pairs = itertools.combinations([old.text, new.text, *new.others], 2)
    return all(steps_between(*pair) >= FEW_STEPS for pair in pairs)


def differ_in_last_digits(old: Token, new: Token) -> bool:
    """Tell whether two values are so close that their difference ranks low.

    Two tiny values, such as 8.4e-16 and 5.2e-15, are that only if they seem to stand for zero.
    """
    if old.form and old.form == new.form:
        return _pairwise(parts(old), parts(new), Matcher(Standard()).is_same)
    if not old.kind == new.kind == "float":
        return False
    if _are_close(old, new, Standard(is_exact=True)) or _is_one_fine_step(old, new, Standard()):
        return True
    stands_for_zero = old.array or old.is_error or 0 in (float(old.text), float(new.text))
    return bool(stands_for_zero) and _is_round_off(old) and _is_round_off(new)


def _both_show_today(old: Token, new: Token) -> bool:
    """Tell whether each is the date of its own run, or as many days before it."""
    if not all(t.form == "moment" or UNIX_TIME.fullmatch(t.text) for t in (old, new)):
        return False
    ages = _age(old), _age(new)
    is_today = [age in (-1, 0, 1) for age in ages]  # Time zones make a day's difference.
    if not (old.day and new.day):
        return any(is_today)
    if ages[0] is None or ages[1] is None:
        return False
    # A baseline may have been made some days after the recording whose date it bears.
    return (is_today[1] and ages[0] <= 1) or (ages[0] == ages[1] and old.day != new.day)


def _age(token: Token) -> int | None:
    return days_before(token.text, token.day) if token.day else None


def _is_fine(reading: Token) -> bool:
    """A pause of 0.1 s does take 0.10008 s twice, so the digits must not be mostly zeros."""
    is_round = len(re.findall("[1-9]", reading.text)) <= 2
    has_digits = significant_digits(reading.text) >= _PROVING_DIGITS
    return reading.form != "moment" and has_digits and not is_round


def _steps_between_parts(old: Token, new: Token) -> float:
    """Return 1 where the units differ, as in "998 µs" and "1.2 ms"."""
    one, other = parts(old), parts(new)
    if [part.shape for part in one] != [part.shape for part in other]:
        return 1
    numbers = [(a.text, b.text) for a, b in zip(one, other, strict=True) if a.is_number]
    return min((steps_between(*pair) for pair in numbers if pair[0] != pair[1]), default=0)


def _pairwise(old: list[Token], new: list[Token], is_same: Callable[[Token, Token], bool]) -> bool:
    return len(old) == len(new) and all(map(is_same, old, new))


def _fits(pattern: list[Token], text: list[Token], is_same: Callable[[Token, Token], bool]) -> bool:
    """Match as a glob does: the passages between the pattern's gaps must all be there, in order."""
    text = [token for token in text if not token.gap]
    passages: list[list[Token]] = [[]]
    for token in pattern:
        if token.gap:
            passages.append([])
        else:
            passages[-1].append(token)
    if len(passages) == 1:
        return _pairwise(pattern, text, is_same)
    head, *middle, tail = passages
    position, end = len(head), len(text) - len(tail)
    if position > end or not _pairwise(head + tail, text[:position] + text[end:], is_same):
        return False
    effort = _EFFORT * len(text)
    for passage in middle:
        agreed = 0
        while agreed < len(passage):
            effort -= 1
            if position + len(passage) > end or effort < 0:
                return False
            if is_same(passage[agreed], text[position + agreed]):
                agreed += 1
            else:
                position, agreed = position + 1, 0
        position += len(passage)
    return True


def steps_between(one: str, other: str) -> float:
    """Return how far apart two numbers are, in units of the finer last digit."""
    step = min(last_digit(one), last_digit(other))
    return round(abs(float(one) - float(other)) / step, 0) if 0 < step < math.inf else math.inf


def _are_close(old: Token, new: Token, standard: Standard) -> bool:
    """Tell whether two floats that are written differently are the same by the standard."""
    one, other = float(old.text), float(new.text)
    distance, size = abs(one - other), max(abs(one), abs(other))
    if not math.isfinite(size):
        return False
    is_within_tolerance = distance <= standard.tolerance * size
    if standard.is_exact:
        return standard.tolerance > 0 and is_within_tolerance
    if is_within_tolerance or _is_one_fine_step(old, new, standard):
        return True
    return standard.tolerance > 0 and _is_round_off(old) and _is_round_off(new)


def _is_one_fine_step(old: Token, new: Token, standard: Standard) -> bool:
    """Tell whether rounding explains the difference: 0.12349 and 0.12351 print as 0.123 and 0.124.

    With fewer digits, a step is a real change.
    """
    one, other = float(old.text), float(new.text)
    step, size = last_digit(old.text), max(abs(one), abs(other))
    is_fine = step == last_digit(new.text) and step <= min(1e-3, 10 * standard.tolerance * size)
    return is_fine and abs(one - other) < 1.5 * step


def last_digit(text: str) -> float:
    """Return the worth of the last digit: 0.01 for "3.14", and 100 for "1.5e3"."""
    mantissa, _, exponent = text.lower().partition("e")
    decimals = len(mantissa.partition(".")[2])
    return float(f"1e{int(exponent[:5] or 0) - decimals}")


def significant_digits(text: str) -> int:
    return len(re.sub(r"\D", "", text.lower().partition("e")[0]).strip("0"))


def _is_round_off(token: Token) -> bool:
    """Tell whether this is how zero comes out of a computation.

    A small value is not enough: 6.6e-34 is a constant, and 1e-8 a setting.
    """
    value = abs(float(token.text))
    if value == 0 or _DOUBLE_ROUND_OFF[0] < value < _DOUBLE_ROUND_OFF[1]:
        return True
    digits = significant_digits(token.text)
    if _DOUBLE_ROUND_OFF[0] < value < _PILED_UP_ROUND_OFF and (
        token.is_error or digits >= _UNFORMATTED_DIGITS
    ):
        return True
    if value >= _MOST_ROUND_OFF or digits < 3:
        return False
    if value < _SINGLE_ROUND_OFF * token.scale:
        return True
    # The difference of two close numbers has few bits, as 1.1920929e-07 has, which is 2**-23.
    sixteenths = math.frexp(value)[0] * 16
    is_short = abs(sixteenths - round(sixteenths)) < 8 * last_digit(token.text) / value
    return value > 1e-10 and is_short
