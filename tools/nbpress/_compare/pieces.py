"""Cut the runs of a long text at lines that correspond, to compare it a piece at a time.

Tokens take a hundred times the memory of their text, and a change in every line of a training log
is plain from its first thousand.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

LONG_TEXT = 200_000
"""A text of up to this many characters is compared whole."""
_PIECE_CHARACTERS = 50_000
_FEWEST_LINES, _MOST_LINES = 20, 1000
_LINES_IN_A_LANDMARK = 3
_DECIMAL = re.compile(r"\d++\.\d++")


def cut(runs: list[list[str]], old_runs: int) -> Iterator[list[range]]:
    """Yield each piece, as the lines that it takes from each run. The old side's runs are first."""
    longest = max(runs, key=_characters)
    characters = _characters(longest)
    starts = [0] * len(runs)
    if characters > LONG_TEXT:
        size = len(longest) * _PIECE_CHARACTERS // characters
        size = min(max(size, _FEWEST_LINES), _MOST_LINES)
        while stops := _next_cut(runs, starts, size, old_runs):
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
