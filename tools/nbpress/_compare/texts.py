"""Compare one text of a cell, such as what it printed, across the runs of both sides."""

from __future__ import annotations

import dataclasses
import datetime
import itertools
import re
from typing import NamedTuple

from nbpress._compare import layout, learning, markup, noise, pieces
from nbpress._compare.alignment import Alignment
from nbpress._compare.chance import runs_to_rule_out_chance
from nbpress._compare.edits import CELL_RULE, TokenisedText, difference_of, is_about_style
from nbpress._compare.matching import Matcher
from nbpress._compare.model import (
    BY_SETTING,
    MOST_RUNS,
    Hunk,
    Mark,
    PartComparison,
    Standard,
    TextDifference,
    TextOrigin,
)
from nbpress._compare.noise import MaskedLine
from nbpress._compare.shuffling import (
    is_shuffled,
    reordered_lists,
    shuffled_lists,
    sorted_lines,
    with_sorted_lists,
)
from nbpress._compare.tokens import Token, by_line, tokenise

_CONTEXT_CHARACTERS = 10_000
_MARKUP = ("table", "HTML", "style")
_ENOUGH_LINES = 1000
"""No report shows more changed lines than this."""


class Text(NamedTuple):
    text: str
    day: datetime.date | None = None
    """When its run was made."""


class _Finding(NamedTuple):
    """What one piece of a text showed, and its lines in the first run of each side."""

    found: PartComparison
    old: range
    new: range

    @property
    def differences(self) -> list[TextDifference]:
        return [each for each in self.found.differences if isinstance(each, TextDifference)]


def compare_texts(
    source: TextOrigin,
    old: list[Text],
    new: list[Text],
    varies: tuple[str, ...],
    standard: Standard,
) -> PartComparison:
    """Compare the first text of each side. The others show what varies by itself."""
    runs, sides = [*old, *new], (slice(len(old)), slice(len(old), None))
    if len({run.text for run in runs}) == 1:
        return PartComparison(is_compared=bool(re.search(r"\w", runs[0].text)))
    varied = []
    is_markup = source in _MARKUP

    # 1. Take out what the project excludes, and any order that varies.
    texts = [run.text for run in runs]
    if shuffled := shuffled_lists(texts, sides):
        varied.append("the order within a list")
        texts = [with_sorted_lists(text, shuffled) for text in texts]
    lines = [_lines(text, source, is_markup, varies) for text in texts]
    if varies and len({_blanked_part(each) for each in lines}) > 1:
        varied.append(BY_SETTING)
    # Where the runs of a side print the same lines in another order, as threads do, sort them.
    if any(is_shuffled(one, other) for s in sides for one, other in itertools.pairwise(lines[s])):
        varied.append("the order of the rows" if source == "table" else "the order of the lines")
        lines = [sorted_lines(each, is_markup) for each in lines]

    # 2. Compare the rest. A long text goes a piece at a time, until it has plainly changed.
    before, after = lines[0], lines[len(old)]
    days = [run.day for run in runs]
    compared = [[line.compared for line in each] for each in lines]
    whole = [range(len(each)) for each in lines]
    # A table stays whole, since each row is read under its heading.
    cuts = [whole] if is_markup else pieces.cut(compared, len(old))
    findings = []
    for cut in cuts:
        piece = [each[at.start : at.stop] for each, at in zip(lines, cut, strict=True)]
        if cut != whole and all(each == piece[0] for each in piece):
            in_piece = PartComparison()
        else:
            in_piece = _compare_lines(source, piece, days, len(old), standard)
        findings.append(_Finding(in_piece, cut[0], cut[len(old)]))
        if _has_plainly_changed(findings):
            break
    found = _joined(findings, before, after)
    found.varied = [*varied, *found.varied]
    if found.differences and (
        is_shuffled(before, after) or reordered_lists(texts[0], texts[len(old)])
    ):
        found.runs_needed = MOST_RUNS
    return found


def _compare_lines(
    source: TextOrigin,
    lines: list[list[MaskedLine]],
    days: list[datetime.date | None],
    old_runs: int,
    standard: Standard,
) -> PartComparison:
    """Compare a text or a piece of one, given its lines in each run. The old runs are first."""
    found = PartComparison()
    sides = slice(old_runs), slice(old_runs, None)
    is_markup = source in _MARKUP

    # 1. Learn which tokens vary between the runs of one side.
    head, tail = _shared_ends(lines)
    tokens = [
        _tokens(each, head, tail, day, is_markup) for each, day in zip(lines, days, strict=True)
    ]
    old_tokens, new_tokens = (_learned(tokens[side], standard) for side in sides)
    before, after = lines[0], lines[old_runs]
    shown = TokenisedText(before, old_tokens, head), TokenisedText(after, new_tokens, head)
    if source != "style":
        found.varied += [*learning.in_words(old_tokens), *learning.in_words(new_tokens)]
    elif any(side.has_a_varying_tag() for side in shown):
        found.varied.append("some markup")  # Words that vary were named with the plain text.
    found.is_compared = bool(head or tail) or all(
        any(map(learning.is_held, side)) for side in (old_tokens, new_tokens)
    )

    # 2. Find the tokens that differ between the sides.
    matcher = Matcher(standard)
    is_repeated = min(old_runs, len(lines) - old_runs) > 1
    changes = list(Alignment(old_tokens, new_tokens, matcher, is_repeated).changes())
    if source == "style":
        changes = [change for change in changes if is_about_style(change, *shown)]
    found.runs_needed, found.excused = matcher.runs_needed, len(matcher.excused)
    if standard.is_exact:
        found.varied += sorted(matcher.passed_over)
    if changes:
        found.differences.append(difference_of(source, *shown, changes, standard))
        found.runs_needed = runs_to_rule_out_chance(old_tokens, new_tokens, changes)

    # 3. Where the words are the same, see whether they stand in the same places.
    has_same_words = all(each.kind == "digits" for each in found.differences)
    if standard.is_exact and source != "style" and has_same_words:
        pages = list(map(_for_layout, lines, tokens))
        if moved := layout.compare_layouts(source, pages[sides[0]], pages[sides[1]]):
            found.differences.append(moved)
            found.runs_needed = MOST_RUNS
    return found


def _has_plainly_changed(findings: list[_Finding]) -> bool:
    """Return True if so many lines have other words or numbers that the rest would add nothing."""
    if not findings[-1].differences:
        return False
    changed_lines = 0
    for finding in findings:
        for difference in finding.differences:
            if difference.kind not in ("layout", "digits"):
                changed_lines += sum(len(hunk.old) + len(hunk.new) for hunk in difference.hunks)
    return changed_lines >= _ENOUGH_LINES


def _joined(
    findings: list[_Finding], before: list[MaskedLine], after: list[MaskedLine]
) -> PartComparison:
    """Make one comparison of those of the pieces. They may stop short of the text's end."""
    joined = PartComparison(
        varied=[phrase for each in findings for phrase in dict.fromkeys(each.found.varied)],
        is_compared=any(each.found.is_compared for each in findings),
        runs_needed=max(each.found.runs_needed for each in findings),
        excused=sum(each.found.excused for each in findings),
    )
    if not any(finding.differences for finding in findings):
        return joined

    old = [line.shown for line in before[: findings[-1].old.stop]]
    new = [line.shown for line in after[: findings[-1].new.stop]]
    unread = max(len(before) - len(old), len(after) - len(new))
    in_words, in_layout = [], []
    for finding in findings:
        for difference in finding.differences:
            moved = _moved(difference, finding.old.start, finding.new.start)
            if difference.edits[0].kind == "layout":
                in_layout.append(moved)
            else:
                in_words.append(moved)
    if any(difference.kind != "digits" for difference in in_words):
        in_layout = []
    for group in (in_words, in_layout):
        if group:
            hunks = [hunk for difference in group for hunk in difference.hunks]
            edits = [edit for difference in group for edit in difference.edits]
            difference = TextDifference(group[0].source, old, new, hunks, edits, unread)
            joined.differences.append(difference)
    # One piece that is proven to differ is proof for the whole text.
    joined.runs_needed = min(each.found.runs_needed for each in findings if each.differences)
    return joined


def _moved(difference: TextDifference, old_start: int, new_start: int) -> TextDifference:
    """Number the lines of a piece's hunks and edits as in the whole text."""

    def moved_lines(lines: range, start: int) -> range:
        return range(start + lines.start, start + lines.stop)

    def moved_marks(marks: list[Mark], start: int) -> list[Mark]:
        return [mark._replace(line=start + mark.line) for mark in marks]

    if old_start == new_start == 0:
        return difference
    hunks = [
        Hunk(moved_lines(hunk.old, old_start), moved_lines(hunk.new, new_start))
        for hunk in difference.hunks
    ]
    edits = []
    for edit in difference.edits:
        old_marks = moved_marks(edit.old_marks, old_start)
        new_marks = moved_marks(edit.new_marks, new_start)
        edits.append(dataclasses.replace(edit, old_marks=old_marks, new_marks=new_marks))
    return dataclasses.replace(difference, hunks=hunks, edits=edits)


def _for_layout(lines: list[MaskedLine], tokens: list[Token]) -> layout.LaidOut:
    blanked = {number for number, line in enumerate(lines) if line.compared != line.shown}
    return layout.LaidOut([line.shown for line in lines], tokens, blanked)


def _lines(
    text: str, source: TextOrigin, is_markup: bool, varies: tuple[str, ...]
) -> list[MaskedLine]:
    patterns = varies + (noise.TIMING_LABELS if "_time" in text else ())
    compared = noise.blank_out(text, patterns, is_markup, source in ("chart", "widget", "data"))
    shown = text.split("\n")
    return list(map(MaskedLine, shown if compared == text else compared.split("\n"), shown))


def _blanked_part(lines: list[MaskedLine]) -> str:
    differing = (zip(*line, strict=True) for line in lines if line.compared != line.shown)
    return "".join(shown for pairs in differing for compared, shown in pairs if compared != shown)


def _shared_ends(runs: list[list[MaskedLine]]) -> tuple[int, int]:
    """Return how many lines to skip at each end, to spare the work on a long log or a library."""
    skipped = []
    for _ in ("start", "end"):
        columns = ({line.compared for line in column} for column in zip(*runs, strict=False))
        shared = sum(1 for _ in itertools.takewhile(lambda texts: len(texts) == 1, columns))
        # The nearest lines stay, since they may belong to the same array or column.
        lengths = itertools.accumulate(len(line.shown) + 1 for line in runs[0][:shared][::-1])
        skipped.append(shared - sum(1 for length in lengths if length <= _CONTEXT_CHARACTERS))
        runs = [lines[skipped[-1] :][::-1] for lines in runs]
    return skipped[0], skipped[1]


def _tokens(
    lines: list[MaskedLine], head: int, tail: int, day: datetime.date | None, is_markup: bool
) -> list[Token]:
    compared = [line.compared for line in lines[head : len(lines) - tail]]
    if is_markup:
        compared = [line.replace("\t", CELL_RULE) for line in compared]
    tokens = tokenise(compared, head)
    for token in tokens:
        token.day = day
    if is_markup:
        _add_headings(tokens, [line.shown for line in lines])
    return tokens


def _add_headings(tokens: list[Token], lines: list[str]) -> None:
    headings = markup.column_headings(lines)
    for row in by_line(tokens):
        number = row[0].line
        is_first_row = number == 0 or not headings[number - 1]
        if is_first_row:
            continue
        column = position = 0
        for token in row:
            column += lines[number].count("\t", position, token.start)
            position = token.start
            token.heading = headings[number][column] if column < len(headings[number]) else ""


def _learned(runs: list[list[Token]], standard: Standard) -> list[Token]:
    first, *others = runs
    # A number that moves only in its last digits must not be given up whole.
    leeway = standard.across_machines if standard.is_exact else standard
    tokens = learning.learn(first, others, leeway) if others else first
    for token in tokens:
        token.runs = len(runs)
    return tokens
