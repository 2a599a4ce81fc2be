"""Compare a long text a piece at a time, cut at lines that correspond in all its runs.

Tokens take a hundred times the memory of their text, and a change in every line of a training log
is plain from its first thousand.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator

from nbpress._compare.alignment import MOST_TO_ALIGN
from nbpress._compare.model import Comparison, Mark, Stretch, TextDifference
from nbpress._compare.moves import size_of
from nbpress._compare.noise import MaskedLine

LONG_TEXT = 200_000
"""A text of up to this many characters is compared whole, unless it has too many lines to align."""
_PIECE_CHARACTERS = 50_000
_FEWEST_LINES = 20
_MOST_LINES = MOST_TO_ALIGN // 2  # A piece can be twice as long as was planned.
_LINES_IN_A_LANDMARK = 3
_DECIMAL = re.compile(r"\d++\.\d++")
_VALUE = re.compile(r"(?i)-?(?:\d++(?:\.\d*+)?(?:e[-+]?\d{1,3})?|\b(?:nan|inf)\b)")
_MOST_SAMPLED_LINES = 10
_ENOUGH_LINES = 1000
"""No report shows more changed lines than this."""

CompareLines = Callable[[list[list[MaskedLine]]], Comparison]
"""Compares some lines, given as each run has them."""


def compare_in_pieces(
    runs: list[list[MaskedLine]], old_runs: int, compare: CompareLines
) -> Comparison:
    """Compare piece after piece, until so many lines differ that the rest would add nothing."""
    compared = [[line.compared for line in lines] for lines in runs]
    parts = []
    differences = []
    changed_lines = 0
    for extents in cut(compared, old_runs):
        piece = [lines[at.start : at.stop] for lines, at in zip(runs, extents, strict=True)]
        if piece != runs and all(lines == piece[0] for lines in piece):
            parts.append(Comparison())
            continue
        parts.append(compare(piece))
        for difference in parts[-1].differences:
            assert isinstance(difference, TextDifference)
            differences.append(_moved(difference, extents[0].start, extents[old_runs].start))
            if difference.kind not in ("layout", "digits"):
                changed_lines += sum(len(hunk.old) + len(hunk.new) for hunk in difference.hunks)
        if changed_lines >= _ENOUGH_LINES:
            break

    found = Comparison.of_parts(parts)
    if differences:
        old = [line.shown for line in runs[0][: extents[0].stop]]
        new = [line.shown for line in runs[old_runs][: extents[old_runs].stop]]
        unread = max(len(runs[0]) - len(old), len(runs[old_runs]) - len(new))
        found.differences = [*_joined(differences, old, new, unread)]
        if unread:
            rest = [lines[at.stop :] for lines, at in zip(runs, extents, strict=True)]
            found.differences += _largest_moves(rest, old_runs, compare)
        # One piece that is proven to differ is proof for the whole text.
        found.runs_needed = min(part.runs_needed for part in parts if part.differences)
    return found


def _largest_moves(
    rest: list[list[MaskedLine]], old_runs: int, compare: CompareLines
) -> Iterator[TextDifference]:
    """Compare a few of the lines that were left: the last, and those that seem to move most."""
    if not all(rest):
        return
    chosen = [-1]
    if len(set(map(len, rest))) == 1:
        chosen = _lines_that_move_most(rest[0], rest[old_runs])
    for difference in compare([[lines[index] for index in chosen] for lines in rest]).differences:
        if isinstance(difference, TextDifference) and difference.kind in ("number", "text"):
            yield dataclasses.replace(difference, source="rest")


def _lines_that_move_most(old: list[MaskedLine], new: list[MaskedLine]) -> list[int]:
    """Choose one line for each column of numbers, so that timings cannot crowd out a result."""
    furthest: dict[tuple[int, int], tuple[float, int]] = {}
    for index, (before, after) in enumerate(zip(old, new, strict=True)):
        old_values, new_values = _VALUE.findall(before.compared), _VALUE.findall(after.compared)
        for position, (one, other) in enumerate(zip(old_values, new_values, strict=False)):
            column = len(new_values), position
            if one == other:
                continue
            size = size_of(one, other) or 0
            if size > furthest.get(column, (0, 0))[0]:
                furthest[column] = size, index
    largest = sorted(furthest.values(), reverse=True)[:_MOST_SAMPLED_LINES]
    return sorted({len(new) - 1, *(index for _, index in largest)})


def _joined(
    differences: list[TextDifference], old: list[str], new: list[str], unread: int
) -> Iterator[TextDifference]:
    """Join the differences of the pieces into differences of the whole text.

    Yield one difference in words, and one in layout unless the words differ much.
    """
    in_words = [each for each in differences if each.edits[0].kind != "layout"]
    in_layout = [each for each in differences if each.edits[0].kind == "layout"]
    if any(difference.kind != "digits" for difference in in_words):
        in_layout = []
    for group in (in_words, in_layout):
        if group:
            hunks, edits = [], []
            for difference in group:
                hunks += difference.hunks
                edits += difference.edits
            yield TextDifference(group[0].source, old, new, hunks, edits, unread)


def _moved(difference: TextDifference, old_start: int, new_start: int) -> TextDifference:
    """Number the lines of a piece's hunks and edits as in the whole text."""

    def moved_lines(lines: range, start: int) -> range:
        return range(start + lines.start, start + lines.stop)

    def moved_marks(marks: list[Mark], start: int) -> list[Mark]:
        return [mark._replace(line=start + mark.line) for mark in marks]

    if old_start == new_start == 0:
        return difference
    hunks = [
        Stretch(moved_lines(hunk.old, old_start), moved_lines(hunk.new, new_start))
        for hunk in difference.hunks
    ]
    edits = []
    for edit in difference.edits:
        old_marks = moved_marks(edit.old_marks, old_start)
        new_marks = moved_marks(edit.new_marks, new_start)
        edits.append(dataclasses.replace(edit, old_marks=old_marks, new_marks=new_marks))
    return dataclasses.replace(difference, hunks=hunks, edits=edits)


def cut(runs: list[list[str]], old_runs: int) -> Iterator[list[range]]:
    """Yield each piece, as the lines that it takes from each run. The old side's runs are first."""
    longest = max(runs, key=_characters)
    characters = _characters(longest)
    starts = [0] * len(runs)
    if characters > LONG_TEXT or len(longest) > MOST_TO_ALIGN:
        size = len(longest) * _PIECE_CHARACTERS // characters
        size = min(max(size, _FEWEST_LINES), _MOST_LINES)
        while True:
            stops = _next_cut(runs, starts, size, old_runs)
            if not stops:
                break
            yield list(map(range, starts, stops))
            starts = stops
    yield [range(start, len(lines)) for start, lines in zip(starts, runs, strict=True)]


def _characters(lines: list[str]) -> int:
    return sum(map(len, lines)) + len(lines)


def _next_cut(
    runs: list[list[str]], starts: list[int], size: int, old_runs: int
) -> list[int] | None:
    """Return where the next piece ends in each run, or None if it has to take all the rest."""
    left = [len(lines) - start for lines, start in zip(runs, starts, strict=True)]
    if max(left) < 2 * size:
        return None

    stops = _find_landmark(runs, starts, size)
    if stops is None:
        # To learn what varies, the runs of one side must stay in step.
        if len(set(left[:old_runs])) > 1 or len(set(left[old_runs:])) > 1:
            return None
        stops = [start + size for start in starts]

    # The numbers of an array are judged together, so a piece goes on to the end of one.
    extra = max(map(_lines_to_close_array, runs, starts, stops))
    return [min(stop + extra, len(lines)) for stop, lines in zip(stops, runs, strict=True)]


def _find_landmark(runs: list[list[str]], starts: list[int], size: int) -> list[int] | None:
    """Find lines, about `size` ahead, that each run has just once, whatever their decimals."""
    landmarks = [
        _landmarks(lines, range(start, start + 2 * size))
        for lines, start in zip(runs, starts, strict=True)
    ]
    for wording, number in landmarks[0].items():
        if number >= starts[0] + size and all(wording in each for each in landmarks):
            return [each[wording] for each in landmarks]
    return None


def _landmarks(lines: list[str], within: range) -> dict[tuple[str, ...], int]:
    """Return where each group of consecutive lines starts, if its wording does not repeat."""
    wordings = [_DECIMAL.sub("", line) for line in lines[within.start : within.stop]]
    places: dict[tuple[str, ...], list[int]] = {}
    for offset in range(len(wordings) - _LINES_IN_A_LANDMARK + 1):
        group = tuple(wordings[offset : offset + _LINES_IN_A_LANDMARK])
        places.setdefault(group, []).append(within.start + offset)
    return {group: numbers[0] for group, numbers in places.items() if len(numbers) == 1}


def _lines_to_close_array(lines: list[str], start: int, stop: int) -> int:
    """Count the lines from `stop` on that belong to an array which was opened before."""
    depth = 0
    for number in range(start, len(lines)):
        line = lines[number]
        if line[:1].strip():  # As in `tokenise`, an array goes on only in indented lines.
            depth = 0
        if number >= stop and depth == 0:
            return number - stop
        depth = max(0, depth + line.count("[") - line.count("]"))
    return max(0, len(lines) - stop)
