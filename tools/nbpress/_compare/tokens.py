"""Text as words, numbers and marks. White space is left to `layout`."""

from __future__ import annotations

import datetime
import functools
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from nbpress._compare import noise, readings
from nbpress._compare.readings import Guess

# A "reading" may come from a clock or a stopwatch, as a date or "0.5 s" may, or is a random id.
TokenKind = Literal["word", "mark", "integer", "float", "reading"]

_SURROUNDING_CHARACTERS = 48
_RECORD_HEAD_CHARACTERS = 200
_PLAIN = (
    r"(?P<address>0x[0-9a-fA-F]{1,16}\b)"
    r"|(?P<version>\d++(?:\.\d++){2,}+)"
    r"|(?P<float>[-+]?(?:(?:\d++\.(?!\.)\d*+|(?<![\w.])\.\d++)(?:[eE][-+]?\d++)?"
    r"|\d++[eE][-+]?\d{1,3}\b))"
    r"|(?P<integer>[-+]?\d++(?!\w))"
    r"|(?P<word>\w++)"
    # The length of a table's rule follows the padding.
    r"|(?P<rule>-{2,}+|={2,}+|[─═]++)"
    r"|(?P<mark>\S)"
)
# Each form of reading, and what guesses whether one is a result.
_READINGS: dict[str, tuple[str, readings.Guesser]] = {
    "uuid": (r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", lambda *_: "a clock"),
    "speedup": (
        rf"{readings.AMOUNT}(?: ?[x\u00d7]| times)(?= (?:faster|slower|speed-?up))",
        lambda *_: "a clock",
    ),
    "moment": (readings.MOMENT, readings.of_moment),
    "duration": (readings.DURATION, readings.of_duration),
}
_FORMS = noise.FORMS | {name: pattern for name, (pattern, _) in _READINGS.items()}
_PLAIN_TOKEN = re.compile(_PLAIN)
_ANY_TOKEN = re.compile(
    rf"(?=\S)(?:{'|'.join(f'(?P<{name}>{form})' for name, form in _FORMS.items())}|{_PLAIN})"
)
_KINDS: dict[str, TokenKind] = {
    "float": "float",
    "integer": "integer",
    "rule": "mark",
    "mark": "mark",
}
# In an address, a date, a time and a host, it matters which digits stand there.
_DIGITS_MATTER = re.compile(r"0x|0[-_T:/]0|0\.0+\.0|datetime")
_LONGEST_REMEMBERED_LINE = 500
_NAMES_AN_ERROR = re.compile(r"(?i)(?:err|resid|diff|deviat|norm|loss|drift|gap)[^\d,;]*$")


@dataclass(slots=True, eq=False)
class Token:
    kind: TokenKind
    text: str
    line: int
    start: int
    end: int
    array: int = 0
    """The number of the outermost square brackets around it, from 1. 0 if there are none."""
    scale: float = 0.0
    """The largest magnitude in this number's array."""
    is_error: bool = False
    """Its label calls it an error, a residual or the like."""
    line_number: noise.LineNumber = "no"
    """Whether this whole number tells where in the code a log record was made."""
    heading: str = ""
    """In a table, that of its column."""
    form: str = ""
    """For a reading, its name in `_FORMS`, or "number"."""
    guess: Guess | Literal["noise"] = "data"
    day: datetime.date | None = None
    """When the run was made."""

    # The rest is set by `learning`, from the other runs of the same code.
    runs: int = 1
    slack: float = 0.0
    """How far this value may move. It is infinite if the value varies freely."""
    wobbles: bool = False
    """It, or a value from the same source, moved in its last digits."""
    others: tuple[str, ...] = ()
    """What the other runs have in its place, where that differs."""
    gap: Literal["", "words", "lines"] = ""
    """The wording varies here, so that the token stands for any words or lines, or for none."""

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "float")

    @property
    def is_free(self) -> bool:
        return self.slack == math.inf

    @property
    def shape(self) -> str:
        """What remains of the token when only values change."""
        if self.is_number:
            return "<number>"
        if self.form:
            return f"<{self.form}>"
        return self.text


def tokenise(lines: list[str], first_line: int = 0, find_readings: bool = True) -> list[Token]:
    """Split lines into tokens, and note which array each token lies in."""
    tokens: list[Token] = []
    depth = arrays = 0
    for number, line in enumerate(lines, first_line):
        # An array goes on in indented lines. Otherwise the bracket was never to be closed.
        if line[:1].strip():
            depth = 0
        for like in _tokens_like(line, find_readings):
            piece = line[like.start : like.end]
            if piece == "[":
                if depth == 0:
                    arrays += 1
                depth += 1
            text = like.text if like.kind == "mark" else piece
            token = Token(like.kind, text, number, like.start, like.end, arrays if depth else 0)
            if like.kind not in ("word", "mark"):
                token.form, token.guess = like.form, like.guess
                token.is_error, token.line_number = like.is_error, like.line_number
            if piece == "]":
                depth = max(0, depth - 1)
            tokens.append(token)
    _note_scales([token for token in tokens if token.array and token.kind == "float"])
    return tokens


def _tokens_like(line: str, find_readings: bool) -> list[Token]:
    """Return the tokens of this line, or of one that differs from it only in its digits.

    Most lines of a log differ in no more, and finding their tokens is the slow step.
    """
    like = None
    if len(line) <= _LONGEST_REMEMBERED_LINE:
        like = _tokens_of_zeros(line.translate(readings.ZEROS), find_readings)
    return like or _tokens_of(line, find_readings)


@functools.lru_cache(maxsize=256)
def _tokens_of_zeros(line: str, find_readings: bool) -> list[Token] | None:
    """Tokenise a line whose digits are all 0. Return None if other digits could change that."""
    if _DIGITS_MATTER.search(line):
        return None
    tokens = _tokens_of(line, find_readings)
    may_have_an_id = any(len(token.text) > 9 and token.text.isdigit() for token in tokens)
    return None if may_have_an_id else tokens


def _tokens_of(line: str, find_readings: bool) -> list[Token]:
    tokens = []
    for found in (_ANY_TOKEN if find_readings else _PLAIN_TOKEN).finditer(line):
        name, piece = found.lastgroup or "", found[0]
        text = piece[0] if name == "rule" else piece
        token = Token(_KINDS.get(name, "word"), text, 0, *found.span())
        if find_readings and (name in _FORMS or name == "address" or token.is_number):
            _recognise(token, name, line)
        tokens.append(token)
    return tokens


def _recognise(token: Token, name: str, line: str) -> None:
    """Make the token a reading if its form, or the text around a number, says that it is one."""
    before = line[max(0, token.start - _SURROUNDING_CHARACTERS) : token.start]
    after = line[token.end : token.end + _SURROUNDING_CHARACTERS]
    if name in _READINGS:
        token.guess = _READINGS[name][1](before, token.text, after)
    elif name in noise.FORMS or noise.is_id(before, token.text, after):
        token.guess = "noise"
    elif token.is_number:
        token.guess = readings.of_number(before, token.text, after)
        token.is_error = "e-" in token.text and bool(_NAMES_AN_ERROR.search(before))
        if token.kind == "integer" and token.start < _RECORD_HEAD_CHARACTERS:
            token.line_number = noise.as_line_number(line, token.start, token.end)
    if name in _FORMS or token.guess != "data":
        token.kind = "reading"
        token.form = name if name in _FORMS else "number"


def _note_scales(floats: list[Token]) -> None:
    """Give each float the largest magnitude in its array, as its `scale`."""
    largest: dict[int, float] = {}
    for token in floats:
        largest[token.array] = max(largest.get(token.array, 0.0), abs(float(token.text)))
    for token in floats:
        token.scale = largest[token.array]


def parts(reading: Token) -> list[Token]:
    """Return the numbers and words that a reading is made of."""
    return tokenise([re.sub(r"(?<=\d)(?=[^\W\deE_])", " ", reading.text)], find_readings=False)


def by_line(tokens: list[Token]) -> Iterator[list[Token]]:
    return (list(line) for _, line in itertools.groupby(tokens, lambda token: token.line))
