"""Find words that stand elsewhere than they did: another indentation, spacing or line break.

Padding follows the values, so a timing with one more digit can shift a whole table. White space is
therefore left out wherever a value of another width could explain it.
"""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from nbpress._compare.model import Edit, Mark, Stretch, TextDifference, TextOrigin
from nbpress._compare.readings import ZEROS
from nbpress._compare.tokens import Token

_MOST_TO_ALIGN = 1500  # Tokens. difflib takes more than linear time.
_HAS_COLUMNS = re.compile(r"\S\s{2,}+\S|[|│┃┆]|[-=─━═]{3}")
# The old side runs in a longer folder, whose name is cut from its paths after they were padded.
_HAS_A_PATH = re.compile(
    r"[A-Za-z_.\]][/\\][\w.]{2}|[A-Za-z_]{3}[/\\]\w|\w\.[a-z]{2,7}\b(?![(.])|\[(?:tmp|cell)\]"
)


class LaidOut(NamedTuple):
    """One run's text."""

    lines: list[str]
    tokens: list[Token]
    blanked: set[int]
    """The lines of which a part is not compared, and so has no tokens."""


class _Spacing(NamedTuple):
    """How a token is set apart from the one before it."""

    line_breaks: int
    white_space: str
    rule_length: int
    """A rule such as "-----" is one token, whatever its length. 0 for words and numbers."""


class _TokenPair(NamedTuple):
    """A token and its counterpart in another run."""

    old: Token
    new: Token
    old_spacing: _Spacing
    new_spacing: _Spacing

    @property
    def is_resized(self) -> bool:
        return len(self.old.text) != len(self.new.text)


_Passage = list[_TokenPair]
"""The tokens from one line break that both runs have to the next. Mostly that is one line."""


def compare_layouts(
    source: TextOrigin, old: list[LaidOut], new: list[LaidOut]
) -> TextDifference | None:
    """Return what has moved between the first runs, and stays so in all the other runs."""
    if "\n".join(old[0].lines).translate(ZEROS) == "\n".join(new[0].lines).translate(ZEROS):
        return None  # Only digits differ, as is usual in a log.
    moved = _moved_pairs(old[0], new[0])
    if not moved:
        return None
    for other in new[1:]:
        again = {pair.old for pair in _moved_pairs(old[0], other)}
        moved = {pair: lines for pair, lines in moved.items() if pair.old in again}
    if not moved:
        return None
    for other in old[1:]:
        again = {pair.new for pair in _moved_pairs(other, new[0])}
        moved = {pair: lines for pair, lines in moved.items() if pair.new in again}
    if not moved:
        return None
    edits = []
    for pair in moved:
        old_mark = Mark(pair.old.line, pair.old.start, pair.old.end)
        new_mark = Mark(pair.new.line, pair.new.start, pair.new.end)
        edits.append(Edit(pair.old.text, pair.new.text, [old_mark], [new_mark], "", "layout"))
    hunks = _joined(list(dict.fromkeys(moved.values())))
    return TextDifference(source, old[0].lines, new[0].lines, hunks, edits)


def _moved_pairs(old: LaidOut, new: LaidOut) -> dict[_TokenPair, Stretch]:
    """Return each token that has moved for no other reason, with the lines of its passage."""
    pairs = _pairs(old, new)
    if all(pair.old_spacing == pair.new_spacing for pair in pairs):
        return {}
    old_widths = _Widths(old, [pair.old for pair in pairs if not pair.is_resized])
    new_widths = _Widths(new, [pair.new for pair in pairs if not pair.is_resized])
    moved = {}
    for passage in _passages(pairs):
        first, last = passage[0], passage[-1]
        old_lines = range(first.old.line, last.old.line + 1)
        new_lines = range(first.new.line, last.new.line + 1)
        if old_widths.shift_columns(old_lines) or new_widths.shift_columns(new_lines):
            continue
        checked = passage
        if old_widths.are_unsure(old_lines) or new_widths.are_unsure(new_lines):
            # Only the indentation is certain, and not even that of a value aligned to the right.
            starts_a_line = first.old_spacing.line_breaks and first.new_spacing.line_breaks
            checked = [first] if starts_a_line and not first.is_resized else []
        if first.old_spacing.line_breaks != first.new_spacing.line_breaks:
            old_lines = _with_blank_lines(old_lines, first.old_spacing)
            new_lines = _with_blank_lines(new_lines, first.new_spacing)
        for pair in checked:
            if pair.old_spacing != pair.new_spacing:
                moved[pair] = Stretch(old_lines, new_lines)
    return moved


class _Widths:
    """Which lines of a run may be padded or wrapped to fit a value whose width is not steady."""

    def __init__(self, text: LaidOut, steady: list[Token]) -> None:
        """Sort the lines, given the `steady` tokens: those that are as wide in the other run."""
        self._unsure = text.blanked | {token.line for token in {*text.tokens} - {*steady}}
        self._shifted: set[int] = set()
        numbered = enumerate(text.lines)
        for _, group in itertools.groupby(numbered, lambda line: bool(line[1].strip())):
            paragraph = dict(group)
            self._unsure.update(n for n, line in paragraph.items() if _HAS_A_PATH.search(line))
            unsure = self._unsure & paragraph.keys()
            in_columns = {n for n, line in paragraph.items() if _HAS_COLUMNS.search(line)}
            if unsure & in_columns:
                self._shifted.update(paragraph)  # A table, whose heading may be a single word.
            elif unsure:
                self._shifted.update(in_columns)  # The widest row of a table has no padding.

    def are_unsure(self, lines: range) -> bool:
        """Return True if these lines hold a value whose width may vary."""
        return not self._unsure.isdisjoint(lines)

    def shift_columns(self, lines: range) -> bool:
        """Return True if these lines may be part of a table with a value whose width may vary."""
        return not self._shifted.isdisjoint(lines)


def _pairs(old: LaidOut, new: LaidOut) -> list[_TokenPair]:
    """Return each token that both runs have, with the white space before it in each."""
    old_spacings, new_spacings = _spacings(old), _spacings(new)
    pairs = []
    previous = (-1, -1)
    for one, other in _counterparts(old.tokens, new.tokens):
        # After words that come and go, the distance to the token before says nothing.
        is_in_step = (one - 1, other - 1) == previous
        new_spacing = new_spacings[other] if is_in_step else old_spacings[one]
        pairs.append(_TokenPair(old.tokens[one], new.tokens[other], old_spacings[one], new_spacing))
        previous = (one, other)
    return pairs


def _counterparts(old: list[Token], new: list[Token]) -> Iterator[tuple[int, int]]:
    """Yield the indices of the tokens that correspond, in order."""
    old_shapes, new_shapes = [t.shape for t in old], [t.shape for t in new]
    head = _shared_start(old_shapes, new_shapes)
    tail = _shared_start(old_shapes[head:][::-1], new_shapes[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    blocks = [(0, 0, head)]
    if max(old_end, new_end) - head <= _MOST_TO_ALIGN:
        middle = difflib.SequenceMatcher(None, old_shapes[head:old_end], new_shapes[head:new_end])
        blocks += [(head + a, head + b, size) for a, b, size in middle.get_matching_blocks()]
    blocks.append((old_end, new_end, tail))
    for one, other, size in blocks:
        for offset in range(size):
            yield one + offset, other + offset


def _shared_start(one: list[str], other: list[str]) -> int:
    for index, (first, second) in enumerate(zip(one, other, strict=False)):
        if first != second:
            return index
    return min(len(one), len(other))


def _spacings(text: LaidOut) -> list[_Spacing]:
    """Return how each token is set apart from the token before it."""
    spacings = []
    line, column = -1, 0
    for token in text.tokens:
        if token.line != line:
            column = 0
        # Blank lines at the start do not count, nor do lines of which nothing is compared.
        skipped = text.lines[line + 1 : token.line] if line >= 0 else []
        blank_lines = sum(not each.strip() for each in skipped)
        line_breaks = blank_lines + 1 if token.line != line else 0
        white_space = text.lines[token.line][column : token.start]
        if white_space.strip():  # It follows text that is not compared.
            white_space = " "
        rule_length = token.end - token.start if token.kind == "mark" else 0
        spacings.append(_Spacing(line_breaks, white_space, rule_length))
        line, column = token.line, token.end
    return spacings


def _passages(pairs: list[_TokenPair]) -> list[_Passage]:
    """Group the pairs, with a new group wherever both runs start a new line."""
    passages: list[_Passage] = []
    for pair in pairs:
        last = passages[-1][-1] if passages else None
        if not last or (pair.old.line > last.old.line and pair.new.line > last.new.line):
            passages.append([])
        passages[-1].append(pair)
    return passages


def _with_blank_lines(lines: range, spacing: _Spacing) -> range:
    """Extend the lines upwards, over the blank lines that `spacing` counts before them."""
    return range(lines.start - max(0, spacing.line_breaks - 1), lines.stop)


def _joined(hunks: list[Stretch]) -> list[Stretch]:
    """Make one hunk of those that follow each other."""
    joined: list[Stretch] = []
    for hunk in hunks:
        last = joined[-1] if joined else None
        if last and last.old.stop == hunk.old.start and last.new.stop == hunk.new.start:
            old_lines = range(last.old.start, hunk.old.stop)
            new_lines = range(last.new.start, hunk.new.stop)
            joined[-1] = Stretch(old_lines, new_lines)
        else:
            joined.append(hunk)
    return joined
