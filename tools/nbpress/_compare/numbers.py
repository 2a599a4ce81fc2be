"""When two printed floating-point numbers are the same."""

from __future__ import annotations

import math
import re

from nbpress._compare.tokens import Token

# What is left of a sum near 1 that should be zero, in double precision, and of a long one.
_DOUBLE_ROUND_OFF = (1e-18, 1e-14)
_PILED_UP_ROUND_OFF = 1e-12
_UNFORMATTED_DIGITS = 7
# The same in single precision, relative to the largest value of an array.
_SINGLE_ROUND_OFF = 1e-6


def are_close(old: Token, new: Token, tolerance: float) -> bool:
    one, other = float(old.text), float(new.text)
    distance, size = abs(one - other), max(abs(one), abs(other))
    if not math.isfinite(size):
        return False
    if distance <= tolerance * size:
        return True
    if tolerance and _is_round_off(old) and _is_round_off(new):
        return True
    # 0.12349 and 0.12351 print as 0.123 and 0.124. With fewer digits, a step is a real change.
    step = last_digit(old.text)
    is_fine = step == last_digit(new.text) and step <= min(1e-3, 10 * tolerance * size)
    return is_fine and distance < 1.5 * step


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
    if value < _SINGLE_ROUND_OFF * token.scale and digits >= 3:
        return True
    # The difference of two close numbers has few bits, as 1.1920929e-07 has, which is 2**-23.
    sixteenths = math.frexp(value)[0] * 16
    is_short = abs(sixteenths - round(sixteenths)) < 8 * last_digit(token.text) / value
    return 1e-10 < value < 1e-5 and digits >= 3 and is_short
