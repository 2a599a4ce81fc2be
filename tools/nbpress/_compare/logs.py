"""Choose what to compare of standard error, whose lines come and go with the machine."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Callable, Hashable

from nbpress._compare.tokens import tokenise

LOG_LEVEL = re.compile(r"\b(?:DEBUG|INFO)\b")
_NO_NUMBERS = ("nan", "inf", "none")
_MOST_WORDS_AFTER_A_VALUE = 8


def split_logs(old: list[list[str]], new: list[list[str]], is_exact: bool) -> list[list[str]]:
    """Return the parts of standard error to compare, each as the text that every run has of it.

    The first part is the steady lines, in the order of the first run. A line is steady if every run
    has its words equally often, or for a log record all its words but one. With `is_exact`, so is a
    line that one side always has and the other has nothing like, and the rest is a second part.
    """
    logs = [*old, *new]
    if all(log == logs[0] for log in logs):
        return [["\n".join(log) for log in logs]]
    wording = functools.cache(_wording)

    def all_but_one_word(position: int, line: str) -> Hashable:
        """Return a log record's words but the one at `position` from its end, or else None."""
        words = wording(line)[::-1]
        is_record = len(words) > max(2, position + 1) and LOG_LEVEL.search(line)
        return (words[:position], words[position + 1 :]) if is_record else None

    left = [dict(enumerate(log)) for log in logs]
    shared = _take_shared_lines(left, wording)
    for position in range(_MOST_WORDS_AFTER_A_VALUE):
        shared |= _take_shared_lines(left, functools.partial(all_but_one_word, position))
    steady_lines = [shared[index] for index in sorted(shared)]
    kept = []
    for run in range(len(logs)):
        kept.append([versions[run] for versions in steady_lines])
    if not is_exact:
        return [["\n".join(log) for log in kept]]

    sides = slice(len(old)), slice(len(old), None)
    unsteady = [_unsteady_words(left[side], wording) for side in sides]
    for side, words in zip(sides, reversed(unsteady), strict=True):
        unlike = functools.partial(_wording_unless_like, words)
        for _, lines in sorted(_take_shared_lines(left[side], unlike).items()):
            for log, line in zip(kept[side], lines, strict=True):
                log.append(line)
    return [["\n".join(log) for log in kept], ["\n".join(log.values()) for log in left]]


def _unsteady_words(
    logs: list[dict[int, str]], wording: Callable[[str], tuple[str, ...]]
) -> set[str]:
    """Return the words of the lines that not all of these logs have."""
    rest = [dict(log) for log in logs]
    _take_shared_lines(rest, wording)
    words: set[str] = set()
    for log in rest:
        for line in log.values():
            words.update(wording(line))
    return words


def _wording_unless_like(words: set[str], line: str) -> tuple[str, ...] | None:
    """Return the line's wording, or None if most of it is among the `words`."""
    wording = _wording(line)
    known = sum(word in words for word in wording)
    return None if 2 * known > len(wording) else wording


def is_logged_in_another_order(old: list[list[str]], new: list[list[str]]) -> bool:
    """Return True if both sides log the same messages, each side always in an order of its own."""
    if all(log == old[0] for log in (*old, *new)):
        return False
    wording = functools.cache(_wording)
    before = {tuple(map(wording, log)) for log in old}
    after = {tuple(map(wording, log)) for log in new}
    if len(before) > 1 or len(after) > 1 or before == after:
        return False
    return sorted(before.pop()) == sorted(after.pop())


def _take_shared_lines(
    logs: list[dict[int, str]], key: Callable[[str], Hashable]
) -> dict[int, list[str]]:
    """Remove the lines whose key is in every log equally often.

    Return each as all the logs have it, by its index in the first.
    """
    by_key: list[dict[Hashable, list[int]]] = [collections.defaultdict(list) for _ in logs]
    for log, indices in zip(logs, by_key, strict=True):
        for index, line in log.items():
            indices[key(line)].append(index)
    shared = {}
    for found in by_key[0].keys() - {None}:
        groups = [indices[found] for indices in by_key]
        if len(set(map(len, groups))) == 1:
            for row in zip(*groups, strict=True):
                shared[row[0]] = [log.pop(index) for log, index in zip(logs, row, strict=True)]
    return shared


def _wording(line: str) -> tuple[str, ...]:
    """Return what stays the same when the line's values change, in size or in number."""
    words = (token for token in tokenise([line]) if token.kind in ("word", "reading"))
    return tuple(token.shape for token in words if token.text.lower() not in _NO_NUMBERS)
