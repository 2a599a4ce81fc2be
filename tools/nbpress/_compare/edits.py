"""Turn the tokens that differ into edits: what was replaced, and where in the text that stands."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import re

from nbpress._compare.lining_up import ABSENT
from nbpress._compare.matching import differ_in_last_digits
from nbpress._compare.model import (
    DifferenceKind,
    Edit,
    Mark,
    Rules,
    Stretch,
    TextDifference,
    TextOrigin,
)
from nbpress._compare.moves import size_of
from nbpress._compare.noise import MaskedLine
from nbpress._compare.tokens import Token, by_line

CELL_RULE = "│"
"""A tab between table cells is tokenised as this mark, since white space does not count."""
_WORD = re.compile(r"\b[^\W\d]")
_WITH_THOUSANDS = re.compile(r"(?<![\d.,\[])-?\d{1,3}(?:,\d{3})++(?:\.\d++)?(?!,?\d)")
_LONGEST_NUMBER = 30
_TAG = re.compile(r"<[^<>]*+>")


class TokenisedText:
    """One side's text, in which passages of tokens are looked up."""

    def __init__(self, lines: list[MaskedLine], tokens: list[Token], first_line: int) -> None:
        self.lines = [line.shown for line in lines]
        self.tokens, self._first_line = tokens, first_line
        self._tags: dict[int, list[tuple[int, int]]] = {}

    def has_a_varying_tag(self) -> bool:
        """Return True if something inside an HTML tag varies from run to run."""
        for index, token in enumerate(self.tokens):
            varies = token.gap or (token.is_free and token.guess == "data")
            if varies and self.touches_a_tag(range(index, index + 1)):
                return True
        return False

    def touches_a_tag(self, passage: range) -> bool:
        """Return True if any token of the passage lies between "<" and ">"."""
        for index in passage:
            token = self.tokens[index]
            if token.line not in self._tags:
                tags = _TAG.finditer(self.lines[token.line])
                self._tags[token.line] = [tag.span() for tag in tags]
            spans = self._tags[token.line]
            earlier = bisect.bisect_left(spans, (token.end, 0))
            if earlier and spans[earlier - 1][1] > token.start:
                return True
        return False

    def marks(self, passage: range) -> list[Mark]:
        """Return a mark for each line of the passage, from its first token to its last."""
        tokens = [self.tokens[index] for index in passage if not self.tokens[index].gap]
        return [Mark(line[0].line, line[0].start, line[-1].end) for line in by_line(tokens)]

    def whole_number(self, mark: Mark) -> Mark:
        """Widen a mark on "234" to the whole of "1,234"."""
        near = max(0, mark.start - _LONGEST_NUMBER), mark.end + _LONGEST_NUMBER
        for number in _WITH_THOUSANDS.finditer(self.lines[mark.line], *near):
            if number.start() <= mark.start and mark.end <= number.end():
                return Mark(mark.line, *number.span())
        return mark

    def text(self, marks: list[Mark]) -> str:
        return "\n".join(self.lines[line][start:end] for line, start, end in marks)

    def starts_a_line(self, index: int) -> bool:
        tokens = self.tokens
        return index in (0, len(tokens)) or tokens[index - 1].line != tokens[index].line

    def lines_of(self, passage: range, other: TokenisedText, counterpart: range) -> range:
        """Return the lines that a passage of tokens lies in.

        A passage is empty where the `other` side has the extra tokens `counterpart`. If those
        share a line with unchanged words, return that line. Otherwise return no lines.
        """
        tokens, at = self.tokens, passage.start
        if passage:
            return range(tokens[at].line, tokens[passage[-1]].line + 1)
        if at and not other.starts_a_line(counterpart.start):
            return range(tokens[at - 1].line, tokens[at - 1].line + 1)
        if at < len(tokens):
            is_whole = self.starts_a_line(at) and other.starts_a_line(counterpart.stop)
            line = tokens[at].line
            return range(line, line) if is_whole else range(line, line + 1)
        end = tokens[-1].line + 1 if tokens else self._first_line
        return range(end, end)


def is_about_style(change: Stretch, old: TokenisedText, new: TokenisedText) -> bool:
    """Return True if a change in styled text is more than other words between the same tags.

    Those words were judged in the plain text, where tags do not part a timing from its label.
    """
    if not (change.old and change.new):
        return True
    return old.touches_a_tag(change.old) or new.touches_a_tag(change.new)


def difference_of(
    source: TextOrigin,
    old: TokenisedText,
    new: TokenisedText,
    changes: list[Stretch],
    rules: Rules,
) -> TextDifference:
    """Turn the changed passages of tokens into edits, and into hunks of lines for a diff."""
    hunks: list[Stretch] = []
    edits: list[Edit] = []
    for change in changes:
        edit = _edit(old, new, change, rules)
        if edit not in edits[-1:]:  # Each group of digits in "1,999" is a token of its own.
            edits.append(edit)
        before, after = change
        hunk = Stretch(old.lines_of(before, new, after), new.lines_of(after, old, before))
        if hunks and _touch(hunks[-1], hunk):
            last = hunks.pop()
            hunk = Stretch(_spanning(last.old, hunk.old), _spanning(last.new, hunk.new))
        hunks.append(hunk)
    return TextDifference(source, old.lines, new.lines, hunks, _without_false_moves(edits, new))


def _edit(old: TokenisedText, new: TokenisedText, change: Stretch, rules: Rules) -> Edit:
    """Describe one changed passage: its old and new text, its kind, and how far a number moved."""
    before, after = change
    old_marks, new_marks = old.marks(before), new.marks(after)
    tokens = [*(new.tokens[i] for i in after), *(old.tokens[i] for i in before)]
    has_number = any(t.is_number or t.form in ("number", "duration") for t in tokens)
    is_value = len(old_marks) == len(new_marks) == 1 and all(t.text != ABSENT for t in tokens)
    kind: DifferenceKind = "number" if has_number and is_value else "text"
    is_one_value = rules.is_exact and len(before) == len(after) == 1
    if is_one_value and differ_in_last_digits(old.tokens[before[0]], new.tokens[after[0]]):
        kind = "digits"
    size = None
    if kind == "number":
        old_marks, new_marks = [old.whole_number(*old_marks)], [new.whole_number(*new_marks)]
        size = size_of(old.text(old_marks), new.text(new_marks))
    headings = {token.heading for token in tokens if token.text != CELL_RULE}
    heading = headings.pop() if len(headings) == 1 else ""
    return Edit(old.text(old_marks), new.text(new_marks), old_marks, new_marks, heading, kind, size)


def _without_false_moves(edits: list[Edit], new: TokenisedText) -> list[Edit]:
    """Return the edits, with no `size` for a number in a line whose first word was replaced.

    From "loss 0.5" to "accuracy 0.9" no number has moved, since the two measure different things.
    """
    first_word = functools.cache(lambda line: _WORD.search(new.lines[line]))
    renamed = set()
    for edit in edits:
        if edit.kind != "text" or not edit.old_marks:
            continue
        for line, start, end in edit.new_marks:
            word = first_word(line)
            if word and start <= word.start() < end:
                renamed.add(line)
    checked = []
    for edit in edits:
        if edit.size is not None and edit.new_marks[0].line in renamed:
            checked.append(dataclasses.replace(edit, size=None))
        else:
            checked.append(edit)
    return checked


def _touch(first: Stretch, second: Stretch) -> bool:
    """Return True if two hunks overlap on either side, or follow each other on both."""
    distances = second.old.start - first.old.stop, second.new.start - first.new.stop
    return min(distances) < 0 or max(distances) == 0


def _spanning(first: range, second: range) -> range:
    return range(min(first.start, second.start), max(first.stop, second.stop))
