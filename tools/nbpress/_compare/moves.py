"""How far a number moved, and what it is called, so that the largest moves can be shown first."""

from __future__ import annotations

import math
import re

from nbpress._compare import tables
from nbpress._compare.matching import last_digit
from nbpress._compare.model import Edit, TextDifference

_VALUE = re.compile(
    r"(?i)(?P<number>[-+]?(?:(?:\d[\d,]*+\.?\d*+|\.\d++)(?:e[-+]?\d{1,3})?|nan|inf))(?P<unit>\D*+)"
)
_FEWEST_STEPS = 10
_DECIMAL = re.compile(r"[-+]?\d*+\.\d++(?:e[-+]?\d++)?")
_LETTER = re.compile(r"[^\W\d_]")
_PUNCTUATION = " \t:=,;|-([{'\""
_MOST_CHARACTERS = 12
_LABEL_WIDTH = 60
_SEARCHED_CHARACTERS = 200


def size_of(old: str, new: str) -> float | None:
    """Return the distance between two numbers as a share of the larger, or None for other text.

    A value with one digit counts as ten steps of that digit. Otherwise 0.000 -> 0.001, which may be
    rounding, would come before a halved accuracy.
    """
    before, after = _VALUE.fullmatch(old), _VALUE.fullmatch(new)
    if not before or not after or before["unit"] != after["unit"]:
        return None
    one, other = _number(old), _number(new)
    if not (math.isfinite(one) and math.isfinite(other)):
        return math.inf
    if one == other:
        return 0
    step = min(last_digit(before["number"]), last_digit(after["number"]))
    return abs(one - other) / max(abs(one), abs(other), _FEWEST_STEPS * step)


def _number(value: str) -> float:
    found = _VALUE.fullmatch(value)
    assert found
    return float(found["number"].replace(",", ""))


def size_in_words(move: Edit) -> str:
    """Return the change of the value's magnitude, such as "-46%" or "x12"."""
    old, new = _number(move.old), _number(move.new)
    if not math.isfinite(new):
        return f"now {new}"
    if not math.isfinite(old):
        return f"was {old}"
    if old == new:
        return "0%"
    if old == 0:
        return "was zero"
    ratio = new / old
    if ratio < 0:
        return "other sign"
    if ratio >= 3 or 0 < ratio < 0.01:
        rounded = float(f"{ratio:.2g}")
        return f"x{rounded:g}"
    percent = 100 * (ratio - 1)
    return f"{percent:+.0f}%" if abs(percent) >= 10 else f"{percent:+.2g}%"


def label_of(move: Edit, found: TextDifference) -> str:
    """Return the names of a value's row and column, or else the words before it. It may be ""."""
    mark = move.new_marks[0]
    lines = tables.rows_of(found)[1]
    is_row = "\t" in lines[mark.line] and (found.has_rows or "\t" not in found.new[mark.line])
    if is_row:
        label = tables.name_of_cell(lines, mark.line, mark.start)
    else:
        label = _words_before(lines[mark.line][: mark.start])
    label = " ".join(label.split())
    return label if len(label) <= _LABEL_WIDTH else f"...{label[3 - _LABEL_WIDTH :]}"


def _words_before(text: str) -> str:
    """Return "acc" for "loss 0.5, acc ", and "weights" for "weights: [0.5, 1.5, "."""
    start = _DECIMAL.split(text[:_SEARCHED_CHARACTERS])[0]
    end = _DECIMAL.split(text[-_SEARCHED_CHARACTERS:])[-1]
    for words in (end, start):
        if _LETTER.search(words):
            return words.strip(_PUNCTUATION)
    return ""


def in_words(found: TextDifference, section: str = "") -> str:
    """Describe the largest move, as in "accuracy: 0.953 -> 0.512". There must be one.

    The page's `section` is named if the number has no label.
    """
    move = found.moves[0]
    old, new = _rounded(move.old), _rounded(move.new)
    values = f"{move.old:.40} -> {move.new:.40}" if old == new else f"{old} -> {new}"
    label = label_of(move, found)
    if label:
        return f"{label}: {values}"
    return f'{values}, under "{section}"' if section else values


def _rounded(value: str) -> str:
    """Shorten a float that was printed with all its digits."""
    if len(value) > _MOST_CHARACTERS and _DECIMAL.fullmatch(value):
        return f"{float(value):.6g}"
    return value[:40]


def with_size(found: TextDifference) -> str:
    return f"{in_words(found)} ({size_in_words(found.moves[0])})"
