"""Find each old cell's counterpart among the new ones, by content and not by position."""

from __future__ import annotations

import collections
import difflib
import re
from collections.abc import Callable, Iterator

from nbpress._commands.diff.pages import CodeCell

# How many unmatched cells to either side are tried. That keeps the work linear.
_REACH = 20
_SIMILAR = 0.6
_MOST_WORDS = 400

Matches = dict[CodeCell, CodeCell]
"""The old cell of each new one."""


def align(
    old: list[CodeCell],
    new: list[CodeCell],
    code_of: Callable[[CodeCell], str],
    say_the_same: Callable[[CodeCell, CodeCell], bool],
) -> Matches:
    by_code: dict[str, tuple[list[CodeCell], list[CodeCell]]]
    by_code = collections.defaultdict(lambda: ([], []))
    for side, cells in enumerate((old, new)):
        for cell in cells:
            by_code[code_of(cell)][side].append(cell)
    matches: Matches = {}
    for old_copies, new_copies in by_code.values():
        matches |= _match_copies(old_copies, new_copies, say_the_same)
    matches |= _match_edited(*_unmatched(old, new, matches))
    # What is left alone between the same two cells was rewritten.
    places: dict[CodeCell | None, tuple[list[CodeCell], list[CodeCell]]]
    places = collections.defaultdict(lambda: ([], []))
    taken = {cell: cell for cell in matches.values()}
    for side, (cells, anchors) in enumerate(((old, taken), (new, matches))):
        for anchor, cell in _with_anchors(cells, anchors):
            places[anchor][side].append(cell)
    return matches | {
        after[0]: before[0] for before, after in places.values() if len(before) == len(after) == 1
    }


def _match_copies(
    old: list[CodeCell], new: list[CodeCell], say_the_same: Callable[[CodeCell, CodeCell], bool]
) -> Matches:
    """Match cells with equal code in order. If one copy came or went, the outputs tell which."""
    matches: Matches = {}
    if len(old) != len(new):
        waiting = list(old)
        for cell in new:
            if same := next((c for c in waiting[:_REACH] if say_the_same(c, cell)), None):
                matches[cell] = same
                waiting.remove(same)
        old, new = _unmatched(old, new, matches)
    return matches | dict(zip(new, old, strict=False))


def _match_edited(old: list[CodeCell], new: list[CodeCell]) -> Matches:
    scored = [
        (_similarity(before, after), before, after)
        for index, after in enumerate(new)
        for before in old[max(0, index - _REACH) : index + _REACH]
    ]
    matches: Matches = {}
    taken = set()
    for score, before, after in sorted(scored, key=lambda entry: -entry[0]):
        if score >= _SIMILAR and after not in matches and before not in taken:
            matches[after] = before
            taken.add(before)
    return matches


def _similarity(old: CodeCell, new: CodeCell) -> float:
    words = [re.findall(r"\w+", cell.source)[:_MOST_WORDS] for cell in (old, new)]
    has_same_outputs = bool(old.outputs) and old.outputs == new.outputs
    return difflib.SequenceMatcher(None, words[0], words[1]).quick_ratio() + has_same_outputs


def _unmatched(
    old: list[CodeCell], new: list[CodeCell], matches: Matches
) -> tuple[list[CodeCell], list[CodeCell]]:
    taken = set(matches.values())
    return [c for c in old if c not in taken], [c for c in new if c not in matches]


def _with_anchors(
    cells: list[CodeCell], anchors: Matches
) -> Iterator[tuple[CodeCell | None, CodeCell]]:
    """Yield each unmatched cell that has outputs, with the last matched old cell before it."""
    anchor = None
    for cell in cells:
        if cell in anchors:
            anchor = anchors[cell]
        elif cell.outputs:
            yield anchor, cell
