"""Text as words, numbers and marks. White space is dropped, since padding follows the values."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from nbpress._compare import noise

# A "reading" has the form of noise, such as a date. A "gap" stands for any tokens, or none.
TokenKind = Literal["word", "mark", "integer", "float", "reading", "gap"]

_SURROUNDING_CHARACTERS = 48
_PLAIN = (
    r"(?P<newline>\n)"
    r"|(?P<address>0x[0-9a-fA-F]{1,16}\b)"
    r"|(?P<version>\d++(?:\.\d++){2,}+)"
    r"|(?P<float>[-+]?(?:(?:\d++\.(?!\.)\d*+|(?<![\w.])\.\d++)(?:[eE][-+]?\d++)?"
    r"|\d++[eE][-+]?\d{1,3}\b))"
    r"|(?P<integer>[-+]?\d++(?!\w))"
    r"|(?P<word>\w++)"
    # The length of a table's rule follows the padding.
    r"|(?P<rule>-{2,}+|={2,}+|[─═]++)"
    r"|(?P<mark>\S)"
)
_READINGS = "|".join(f"(?P<{name}>{rule.pattern})" for name, rule in noise.RULES.items())
_PLAIN_TOKEN = re.compile(_PLAIN)
_ANY_TOKEN = re.compile(rf"(?=[\S\n])(?:{_READINGS}|{_PLAIN})")
_KINDS: dict[str, TokenKind] = {
    "float": "float",
    "integer": "integer",
    "rule": "mark",
    "mark": "mark",
}


@dataclass(slots=True)
class Token:
    kind: TokenKind
    text: str
    start: int
    line: int
    array: int = 0
    """The number of the outermost square brackets around it, from 1. 0 if there are none."""
    rule: str = ""
    """For a reading, its name in `noise.RULES`, or "number"."""
    noisiness: noise.Noisiness = "data"
    slack: float = 0.0
    """How far this number may move, because a second run has shown that it varies."""
    scale: float = 0.0
    """The largest magnitude in this number's array."""
    is_error: bool = False
    """Its label calls it an error, a residual or the like."""

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "float")

    @property
    def shape(self) -> str:
        """What remains of the token when only values change."""
        return "<number>" if self.is_number else f"<{self.rule}>" if self.rule else self.text


def tokenise(text: str, find_noise: bool = True) -> list[Token]:
    tokens: list[Token] = []
    line = line_start = depth = arrays = 0
    for found in (_ANY_TOKEN if find_noise else _PLAIN_TOKEN).finditer(text):
        name, piece = found.lastgroup or "", found[0]
        if name == "newline":
            line, line_start = line + 1, found.end()
            # An array goes on in indented lines. Otherwise the bracket was never to be closed.
            if text[line_start : line_start + 1].strip():
                depth = 0
            continue
        if piece == "[":
            arrays, depth = arrays + (depth == 0), depth + 1
        kind = _KINDS.get(name, "word")
        token = Token(kind, piece[0] if name == "rule" else piece, found.start(), line)
        token.array = arrays if depth else 0
        if piece == "]":
            depth = max(0, depth - 1)
        if name in noise.RULES:
            token.kind, token.rule = "reading", name
            token.noisiness = noise.RULES[name].judge(_surroundings(found, line_start))
        elif find_noise and (token.is_number or name == "address"):
            surroundings = _surroundings(found, line_start)
            token.noisiness = noise.of_number(surroundings)
            token.is_error = noise.names_an_error(surroundings)
            if token.noisiness != "data":
                token.kind, token.rule = "reading", "number"
        tokens.append(token)
    _note_scales([token for token in tokens if token.array and token.kind == "float"])
    return tokens


def _surroundings(found: re.Match[str], line_start: int) -> noise.Surroundings:
    start, end = found.span()
    before = found.string[max(line_start, start - _SURROUNDING_CHARACTERS) : start]
    after = found.string[end : end + _SURROUNDING_CHARACTERS].partition("\n")[0]
    return noise.Surroundings(before, found[0], after)


def _note_scales(floats: list[Token]) -> None:
    largest: dict[int, float] = {}
    for token in floats:
        largest[token.array] = max(largest.get(token.array, 0.0), abs(float(token.text)))
    for token in floats:
        token.scale = largest[token.array]


def by_line(tokens: list[Token]) -> list[list[Token]]:
    lines: dict[int, list[Token]] = {}
    for token in tokens:
        lines.setdefault(token.line, []).append(token)
    return list(lines.values())
