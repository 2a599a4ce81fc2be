"""Compare one text of a cell, such as what it printed, across the runs of both sides."""

from __future__ import annotations

import datetime
import itertools
import re

from nbpress._compare import layout, learning, markup, noise, pieces, text_charts
from nbpress._compare.alignment import Alignment
from nbpress._compare.chance import runs_to_rule_out_chance
from nbpress._compare.edits import CELL_RULE, TokenisedText, difference_of, is_about_style
from nbpress._compare.lining_up import lined_up
from nbpress._compare.matching import Matcher
from nbpress._compare.model import (
    BY_SETTING,
    MOST_RUNS,
    Comparison,
    Rules,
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
_PRINTED = ("output", "style")


def compare_texts(
    source: TextOrigin,
    texts: list[str],
    days: list[datetime.date | None],
    old_runs: int,
    rules: Rules,
) -> Comparison:
    """Compare the first text of each side. The others show what varies by itself.

    `texts` and `days` have an item for each run, with the old side's runs first.
    """
    if len(set(texts)) == 1:
        return Comparison(is_compared=bool(re.search(r"\w", texts[0])))
    sides = slice(old_runs), slice(old_runs, None)
    varied = []
    is_markup = source in _MARKUP

    # 1. Take out what the project excludes, and any order or text chart that varies.
    if source in _PRINTED and text_charts.has_varying_bars(texts[:old_runs], texts[old_runs:]):
        varied.append(text_charts.VARYING_BARS)
        texts = list(map(text_charts.without_bars, texts))
    shuffled = shuffled_lists(texts, sides)
    if shuffled:
        varied.append("the order within a list")
        texts = [with_sorted_lists(text, shuffled) for text in texts]
    lines = [_lines(text, source, is_markup, rules.varies) for text in texts]
    if rules.varies and len({_blanked_part(each) for each in lines}) > 1:
        varied.append(BY_SETTING)
    # Where the runs of a side print the same lines in another order, as threads do, sort them.
    neighbours = [*itertools.pairwise(lines[:old_runs]), *itertools.pairwise(lines[old_runs:])]
    if any(is_shuffled(one, other) for one, other in neighbours):
        varied.append("the order of the rows" if source == "table" else "the order of the lines")
        lines = [sorted_lines(each, is_markup) for each in lines]

    # 2. Compare the rest. A table stays whole, since each row is read under its heading.
    def compare_lines(some: list[list[MaskedLine]]) -> Comparison:
        return _compare_lines(source, some, days, old_runs, rules)

    if source == "table":
        found = compare_lines(lined_up(lines, old_runs))
    elif is_markup:
        found = compare_lines(lines)
    else:
        found = pieces.compare_in_pieces(lines, old_runs, compare_lines)
    found.varied = [*varied, *found.varied]
    if found.differences and (
        is_shuffled(lines[0], lines[old_runs]) or reordered_lists(texts[0], texts[old_runs])
    ):
        found.runs_needed = MOST_RUNS
    return found


def _compare_lines(
    source: TextOrigin,
    lines: list[list[MaskedLine]],
    days: list[datetime.date | None],
    old_runs: int,
    rules: Rules,
) -> Comparison:
    """Compare a text or a piece of one, given its lines in each run. The old runs are first."""
    found = Comparison()
    is_markup = source in _MARKUP

    # 1. Learn which tokens vary between the runs of one side.
    head, tail = _shared_ends(lines)
    tokens = [
        _tokens(each, head, tail, day, is_markup) for each, day in zip(lines, days, strict=True)
    ]
    old_tokens = _learned(tokens[:old_runs], rules)
    new_tokens = _learned(tokens[old_runs:], rules)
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
    matcher = Matcher(rules)
    is_repeated = min(old_runs, len(lines) - old_runs) > 1
    changes = list(Alignment(old_tokens, new_tokens, matcher, is_repeated).changes())
    if source == "style":
        changes = [change for change in changes if is_about_style(change, *shown)]
    found.runs_needed, found.excused = matcher.runs_needed, len(matcher.excused)
    if rules.is_exact:
        found.varied += sorted(matcher.passed_over)
    if changes:
        found.differences.append(difference_of(source, *shown, changes, rules))
        found.runs_needed = runs_to_rule_out_chance(old_tokens, new_tokens, changes)

    # 3. Where the words are the same, see whether they stand in the same places.
    has_same_words = all(each.kind == "digits" for each in found.differences)
    if rules.is_exact and source != "style" and has_same_words:
        pages = list(map(_for_layout, lines, tokens))
        moved = layout.compare_layouts(source, pages[:old_runs], pages[old_runs:])
        if moved:
            found.differences.append(moved)
            found.runs_needed = MOST_RUNS
    return found


def _lines(
    text: str, source: TextOrigin, is_markup: bool, varies: tuple[str, ...]
) -> list[MaskedLine]:
    """Split a text into lines, with spaces over what `varies` matches and over known timings."""
    patterns = varies + (noise.TIMING_LABELS if "_time" in text else ())
    compared = noise.blank_out(text, patterns, is_markup, source in ("chart", "widget", "data"))
    shown = text.split("\n")
    return list(map(MaskedLine, shown if compared == text else compared.split("\n"), shown))


def _blanked_part(lines: list[MaskedLine]) -> str:
    """Return the characters that were blanked out of these lines."""
    blanked = []
    for line in lines:
        if line.compared != line.shown:
            characters = zip(line.compared, line.shown, strict=True)
            blanked += [shown for compared, shown in characters if compared != shown]
    return "".join(blanked)


def _shared_ends(runs: list[list[MaskedLine]]) -> tuple[int, int]:
    """Return how many lines to skip at each end, to spare the work on a long log or a library."""
    head = _skipped_at_start(runs)
    rest_backwards = [lines[head:][::-1] for lines in runs]
    return head, _skipped_at_start(rest_backwards)


def _skipped_at_start(runs: list[list[MaskedLine]]) -> int:
    """Count the first lines that all runs share, less some context before the first difference."""
    shared = 0
    for versions in zip(*runs, strict=False):
        if len({line.compared for line in versions}) > 1:
            break
        shared += 1

    # The nearest lines stay, since they may belong to the same array or column.
    context = 0
    while shared:
        context += len(runs[0][shared - 1].shown) + 1
        if context > _CONTEXT_CHARACTERS:
            break
        shared -= 1
    return shared


def _tokens(
    lines: list[MaskedLine], head: int, tail: int, day: datetime.date | None, is_markup: bool
) -> list[Token]:
    """Return the tokens of one run, without its first `head` and last `tail` lines."""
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
    """Give each token in the body of a table the heading of its column."""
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


def _learned(runs: list[list[Token]], rules: Rules) -> list[Token]:
    """Return the tokens of a side's first run, loosened where its other runs differ."""
    first, *others = runs
    # A number that moves only in its last digits must not be given up whole.
    tokens = learning.learn(first, others, rules.across_machines) if others else first
    for token in tokens:
        token.runs = len(runs)
    return tokens


def _for_layout(lines: list[MaskedLine], tokens: list[Token]) -> layout.LaidOut:
    blanked = {number for number, line in enumerate(lines) if line.compared != line.shown}
    return layout.LaidOut([line.shown for line in lines], tokens, blanked)
