"""Whether two tokens, or two passages with gaps in them, say the same.

A gap is a token that stands for any text, because the wording there varies from run to run.
A reading is a token that may come from a clock, such as "0.5 s" or a date. A step is one unit of
a number's last digit: 3.14 and 3.17 are three steps apart.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable

from nbpress._compare.model import DEFAULT_TOLERANCE, LAST_DIGITS, MOST_RUNS, READINGS, Rules
from nbpress._compare.readings import UNIX_TIME, days_before
from nbpress._compare.tokens import Token, parts

# Numbers that differ by fewer steps of their last digit than this can also agree by chance.
FEW_STEPS = 1000
# A value that looks like a timing is a result if it repeats on each side, and the sides differ by
# enough steps. Repeating alone is not enough: "took 1 s" repeats, and may be "took 2 s" tomorrow.
_STEPS_AFTER_TWO_RUNS = {"maybe a clock": 10, "a clock": 100}
_STEPS_AFTER_MOST_RUNS = {"maybe a clock": 1, "a clock": 10}
# A timing is not expected to come out twice with this many equal digits.
_PROVING_DIGITS = 5
# The search for the text between two gaps may look at each token this often. That keeps it linear.
_EFFORT = 20

# In double precision, a difference of numbers near 1 that should be zero comes out in this range.
_LEAST_ROUND_OFF = 1e-18
_DOUBLE_ROUND_OFF = 1e-14
# After a long computation it can be this large, and is known by its label or its many digits.
_PILED_UP_ROUND_OFF = 1e-12
_UNFORMATTED_DIGITS = 7
# Round-off in single precision, relative to the largest value of an array.
_SINGLE_ROUND_OFF = 1e-6
# Whatever stands beside it, a larger value is a result.
_MOST_ROUND_OFF = 1e-5

# The ages, in days, of a date that is the day of its run. Time zones make a day's difference.
_TODAY = (-1, 0, 1)
_YEAR = re.compile(r"(?<![.,\d])\d{4}")

_TokenTest = Callable[[Token, Token], bool]


class Matcher:
    """Compares tokens by one set of rules, and notes each difference that it lets pass."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.runs_needed = 1
        """Above 1 once a difference has been excused by a guess that more runs could refute."""
        self.excused: set[tuple[int, int]] = set()
        """The line and column of each old value that differs only within the tolerance."""
        self.passed_over: set[str] = set()
        """What differed and was taken for noise, in the words of `Comparison.varied`."""

    def is_same(self, old: Token, new: Token) -> bool:
        """Return True if the tokens are equal, or differ in a way that does not count."""
        if old.text == new.text or old.gap or new.gap:
            return True
        if _both_show_today(old, new):
            return True
        if old.is_number and new.is_number:
            return self._is_same_number(old, new)
        if old.shape == new.shape and (old.form or new.form):
            return self._is_same_reading(old, new)
        return False

    def matches(self, old: list[Token], new: list[Token]) -> bool:
        """Return True if the passages are the same, but for what one side's gaps stand for."""
        if not any(token.gap for token in itertools.chain(old, new)):
            return _pairwise(old, new, self.is_same)

        def is_same_with_new_first(new_token: Token, old_token: Token) -> bool:
            return self.is_same(old_token, new_token)

        return _fits(old, new, self.is_same) or _fits(new, old, is_same_with_new_first)

    def _is_same_reading(self, old: Token, new: Token) -> bool:
        """Compare two tokens of one shape, of which at least one is a reading."""
        if old.is_free or new.is_free:
            return True
        guesses = {old.guess, new.guess}
        if old.form != new.form:
            # "time 0.5", which is taken for data, is what a rounded "time 0.52" can come to.
            may_be_rounded = "float" in (old.kind, new.kind) and "maybe a clock" in guesses
            if not may_be_rounded:
                return False
        elif old.form == "bar" and self._rules.is_exact:
            # How far a progress bar got is a result, as when training stops early.
            return re.findall(r"\d+", old.text) == re.findall(r"\d+", new.text)
        elif "noise" in guesses:
            return True

        are_data = guesses == {"data"}
        if _have_same_parts(old, new, self._rules):
            if are_data:
                self.excused.add((old.line, old.start))
            return True
        if are_data:
            return False

        # The readings differ. They count as timings, unless both have repeated often enough.
        runs_to_prove = _runs_to_prove_a_result(old, new)
        if runs_to_prove is not None:
            if min(old.runs, new.runs) >= runs_to_prove:
                return False
            self.runs_needed = max(self.runs_needed, runs_to_prove)
        self.passed_over.add(READINGS)
        return True

    def _is_same_number(self, old: Token, new: Token) -> bool:
        if old.is_free or new.is_free:
            return not has_become_random(old, new)
        if self._is_moved_line(old, new):
            return True
        distance = abs(float(old.text) - float(new.text))
        if 0 < distance <= max(old.slack, new.slack):
            self.passed_over.add(LAST_DIGITS)
            return True
        if not old.kind == new.kind == "float":
            return False
        if _are_close(old, new, self._rules):
            self.excused.add((old.line, old.start))
            return True
        # Where threads add up an array in any order, some of its values repeat only by chance.
        wobbles = self._rules.is_exact and (old.wobbles or new.wobbles)
        if wobbles and _are_close(old, new, self._rules.across_machines):
            self.passed_over.add(LAST_DIGITS)
            return True
        return False

    def _is_moved_line(self, old: Token, new: Token) -> bool:
        """Return True if both numbers are the line number of one logging call.

        Where the code of both sides is known, that decides. Otherwise the form of the record does.
        """
        if "no" in (old.line_number, new.line_number):
            return False
        if self._rules.moved_lines is None:
            return old.line_number == new.line_number == "probably"
        # The dash of "lib-7" is read as a minus sign.
        old_line, new_line = abs(float(old.text)), abs(float(new.text))
        return (old_line, new_line) in self._rules.moved_lines


def _runs_to_prove_a_result(old: Token, new: Token) -> int | None:
    """Return in how many runs two unequal readings must each repeat, to be results and no timings.

    Return 1 if the runs so far are proof enough, and None if no number of runs would be.
    """
    is_labelled_a_clock = "a clock" in (old.guess, new.guess)
    is_date = old.form == "moment" and bool(_YEAR.search(old.text))
    # A file's date repeats in every run, and is the day's own in a fresh clone.
    if is_date and (_age(old) in _TODAY or _age(new) in _TODAY):
        return None
    for token in (old, new):
        has_repeated = token.runs > 1 and token.guess == "maybe a clock"
        if has_repeated and (is_date or _has_many_digits(token)):
            return 1
    are_days_known = bool(old.day and new.day)
    if is_date and is_labelled_a_clock and not are_days_known:
        return None
    if is_date or old.form == "uuid":
        return 2

    # A timing of one digit repeats easily, so it needs as much proof as a labelled one.
    digits = max(significant_digits(old.text), significant_digits(new.text))
    guess = "a clock" if is_labelled_a_clock or digits < 2 else "maybe a clock"
    steps = _steps_between_parts(old, new)
    if steps >= _STEPS_AFTER_TWO_RUNS[guess]:
        return 2
    if steps >= _STEPS_AFTER_MOST_RUNS[guess]:
        return MOST_RUNS
    return None


def has_become_random(old: Token, new: Token) -> bool:
    """Return True if a number that repeated now differs in every run, as when a seed is lost."""
    was_steady = old.runs > 1 and not old.slack
    differs_in_every_run = len(new.others) >= max(1, new.runs - 1)
    if not (was_steady and differs_in_every_run):
        return False
    pairs = itertools.combinations([old.text, new.text, *new.others], 2)
    return all(steps_between(*pair) >= FEW_STEPS for pair in pairs)


def differ_in_last_digits(old: Token, new: Token) -> bool:
    """Return True if two values are so close that their difference ranks low.

    Two tiny values, such as 8.4e-16 and 5.2e-15, count only if they seem to stand for zero.
    """
    if old.form and old.form == new.form:
        return _have_same_parts(old, new, Rules())
    if not old.kind == new.kind == "float":
        return False
    usual_tolerance = Rules(DEFAULT_TOLERANCE, is_exact=True)
    if _are_close(old, new, usual_tolerance) or _is_one_fine_step(old, new, Rules()):
        return True
    stands_for_zero = old.array or old.is_error or 0 in (float(old.text), float(new.text))
    return bool(stands_for_zero) and _is_round_off(old) and _is_round_off(new)


def _both_show_today(old: Token, new: Token) -> bool:
    """Return True if each token is the date of its own run, or as many days before that."""
    for token in (old, new):
        if token.form != "moment" and not UNIX_TIME.fullmatch(token.text):
            return False
    old_age, new_age = _age(old), _age(new)
    if not (old.day and new.day):
        return old_age in _TODAY or new_age in _TODAY
    if old_age is None or new_age is None:
        return False
    # A baseline may have been made some days after the recording whose date it bears.
    if new_age in _TODAY and old_age <= 1:
        return True
    return old_age == new_age and old.day != new.day


def _age(token: Token) -> int | None:
    """Return how many days before its run the token's date is, or None if either is unknown."""
    return days_before(token.text, token.day) if token.day else None


def _has_many_digits(reading: Token) -> bool:
    """Return True if the reading has too many digits for a timing that came out twice.

    A pause of 0.1 s does take 0.10008 s twice, so the digits must not be mostly zeros.
    """
    is_round = len(re.findall("[1-9]", reading.text)) <= 2
    has_digits = significant_digits(reading.text) >= _PROVING_DIGITS
    return reading.form != "moment" and has_digits and not is_round


def _have_same_parts(old: Token, new: Token, rules: Rules) -> bool:
    """Return True if two readings are made of the same numbers and words, by the rules."""
    return _pairwise(parts(old), parts(new), Matcher(rules).is_same)


def _steps_between_parts(old: Token, new: Token) -> float:
    """Return the fewest steps by which any number in two readings differs, or 0 if none does.

    Readings in different units, such as "998 µs" and "1.2 ms", count as one step apart.
    """
    old_parts, new_parts = parts(old), parts(new)
    if [part.shape for part in old_parts] != [part.shape for part in new_parts]:
        return 1
    steps = []
    for old_part, new_part in zip(old_parts, new_parts, strict=True):
        if old_part.is_number and old_part.text != new_part.text:
            steps.append(steps_between(old_part.text, new_part.text))
    return min(steps, default=0)


def _pairwise(old: list[Token], new: list[Token], is_same: _TokenTest) -> bool:
    return len(old) == len(new) and all(map(is_same, old, new))


def _fits(pattern: list[Token], text: list[Token], is_same: _TokenTest) -> bool:
    """Return True if `text` has all the passages between the gaps of `pattern`, in order.

    This is how a glob matches, with a gap for each star.
    """
    text = [token for token in text if not token.gap]
    passages = _split_at_gaps(pattern)
    if len(passages) == 1:
        return _pairwise(pattern, text, is_same)
    head, *middle, tail = passages
    start = len(head)
    end = len(text) - len(tail)
    if start > end:
        return False
    if not _pairwise(head + tail, text[:start] + text[end:], is_same):
        return False
    return _has_in_order(text[start:end], middle, is_same, _EFFORT * len(text))


def _split_at_gaps(tokens: list[Token]) -> list[list[Token]]:
    passages: list[list[Token]] = [[]]
    for token in tokens:
        if token.gap:
            passages.append([])
        else:
            passages[-1].append(token)
    return passages


def _has_in_order(
    text: list[Token], passages: list[list[Token]], is_same: _TokenTest, comparisons_left: int
) -> bool:
    """Return True if each passage is found after the last, before the comparisons run out."""
    position = 0
    for passage in passages:
        matched = 0
        while matched < len(passage):
            if position + len(passage) > len(text) or comparisons_left == 0:
                return False
            comparisons_left -= 1
            if is_same(passage[matched], text[position + matched]):
                matched += 1
            else:
                position += 1
                matched = 0
        position += len(passage)
    return True


def steps_between(one: str, other: str) -> float:
    """Return how far apart two numbers are, in units of the finer last digit."""
    step = min(last_digit(one), last_digit(other))
    if not 0 < step < math.inf:
        return math.inf
    distance = abs(float(one) - float(other))
    return round(distance / step, 0)


def _are_close(old: Token, new: Token, rules: Rules) -> bool:
    """Return True if two floats that are written differently are the same by the rules."""
    one, other = float(old.text), float(new.text)
    distance = abs(one - other)
    size = max(abs(one), abs(other))
    if not math.isfinite(size):
        return False
    is_within_tolerance = distance <= rules.leeway * size
    if rules.is_exact:
        return rules.leeway > 0 and is_within_tolerance
    if is_within_tolerance or _is_one_fine_step(old, new, rules):
        return True
    return rules.leeway > 0 and _is_round_off(old) and _is_round_off(new)


def _is_one_fine_step(old: Token, new: Token, rules: Rules) -> bool:
    """Return True if rounding explains the difference between two floats.

    For example, 0.12349 and 0.12351 print as 0.123 and 0.124.
    With fewer digits, a step is a real change.
    """
    one, other = float(old.text), float(new.text)
    step = last_digit(old.text)
    if step != last_digit(new.text):
        return False
    size = max(abs(one), abs(other))
    is_fine = step <= min(1e-3, 10 * rules.leeway * size)
    return is_fine and abs(one - other) < 1.5 * step


def last_digit(text: str) -> float:
    """Return the worth of the last digit: 0.01 for "3.14", and 100 for "1.5e3"."""
    mantissa, _, exponent = text.lower().partition("e")
    decimals = len(mantissa.partition(".")[2])
    return float(f"1e{int(exponent[:5] or 0) - decimals}")


def significant_digits(text: str) -> int:
    """Count the digits of a number, without the zeros at either end: 2 for "0.0120"."""
    mantissa = text.lower().partition("e")[0]
    digits = re.sub(r"\D", "", mantissa)
    return len(digits.strip("0"))


def _is_round_off(token: Token) -> bool:
    """Return True if the number looks like a zero that a computation missed by round-off.

    A small value is not enough: 6.6e-34 is a constant, and 1e-8 a setting.
    """
    value = abs(float(token.text))
    if value == 0 or _LEAST_ROUND_OFF < value < _DOUBLE_ROUND_OFF:
        return True
    digits = significant_digits(token.text)
    is_raw_or_labelled = token.is_error or digits >= _UNFORMATTED_DIGITS
    if is_raw_or_labelled and _LEAST_ROUND_OFF < value < _PILED_UP_ROUND_OFF:
        return True
    if value >= _MOST_ROUND_OFF or digits < 3:
        return False
    if value < _SINGLE_ROUND_OFF * token.scale:
        return True
    return value > 1e-10 and _has_few_bits(value, last_digit(token.text))


def _has_few_bits(value: float, step: float) -> bool:
    """Return True if a value that was printed to this step fits in four bits.

    The difference of two close floats often does: 1.1920929e-07 is 2**-23.
    """
    mantissa, _ = math.frexp(value)
    sixteenths = mantissa * 16
    printing_error = 8 * step / value  # About half a step, in sixteenths.
    return abs(sixteenths - round(sixteenths)) < printing_error
