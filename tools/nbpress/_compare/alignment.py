"""Find exactly the tokens that differ: first which lines correspond, then which tokens."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

from nbpress._compare.matching import Matcher
from nbpress._compare.model import Stretch
from nbpress._compare.tokens import Token

MOST_TO_ALIGN = 1500  # Lines, or tokens. difflib takes more than linear time.


class Alignment:
    def __init__(self, old: list[Token], new: list[Token], matcher: Matcher, is_strict: bool):
        """Take the tokens of both sides.

        With `is_strict`, a gap for varying words cannot stand for an added or removed line.
        """
        self._old, self._new, self._matcher, self._is_strict = old, new, matcher, is_strict

    def changes(self) -> Iterator[Stretch]:
        """Yield each passage of tokens that differs, in order."""
        whole = Stretch(range(len(self._old)), range(len(self._new)))
        if self._has_same_shape(whole):  # The usual case: only values have moved.
            yield from self._changed_pairs(whole)
        elif not self._is_same(whole):
            for lines in self._corresponding_lines():
                with_gaps = self._with_gaps_beside(lines, whole, "lines")
                if not self._is_same(lines) and not self._is_same(with_gaps):
                    yield from self._changed_tokens(lines, with_gaps)

    def _tokens(self, block: Stretch) -> tuple[list[Token], list[Token]]:
        old, new = block
        return self._old[old.start : old.stop], self._new[new.start : new.stop]

    def _has_same_shape(self, block: Stretch) -> bool:
        """Return True if the tokens pair up one to one, and differ at most in their values."""
        if not block.is_square:
            return False
        for old, new in zip(*self._tokens(block), strict=True):
            if old.gap and new.gap:
                continue
            if old.gap or new.gap or old.shape != new.shape:
                return False
        return True

    def _is_same(self, block: Stretch) -> bool:
        old, new = self._tokens(block)
        gaps = {token.gap for token in itertools.chain(old, new)} - {""}
        if self._is_strict and gaps == {"words"}:
            old_lines = max(1, len({token.line for token in old}))
            new_lines = max(1, len({token.line for token in new}))
            if old_lines != new_lines:
                return False
        return self._matcher.matches(old, new)

    def _changed_pairs(self, block: Stretch) -> Iterator[Stretch]:
        for one, other in zip(block.old, block.new, strict=True):
            if not self._matcher.is_same(self._old[one], self._new[other]):
                yield Stretch(range(one, one + 1), range(other, other + 1))

    def _with_gaps_beside(self, block: Stretch, within: Stretch, *kinds: str) -> Stretch:
        """Widen the block by a token at each end where that is a gap of one of these kinds."""

        def widened(tokens: list[Token], inner: range, outer: range) -> range:
            start, stop = inner.start, inner.stop
            if start > outer.start and tokens[start - 1].gap in kinds:
                start -= 1
            if stop < outer.stop and tokens[stop].gap in kinds:
                stop += 1
            return range(start, stop)

        old = widened(self._old, block.old, within.old)
        new = widened(self._new, block.new, within.new)
        return Stretch(old, new)

    def _corresponding_lines(self) -> Iterator[Stretch]:
        """Yield the tokens of each pair of lines, or of groups of lines that have no pairs."""
        old_lines, new_lines = _lines(self._old), _lines(self._new)

        def tokens_of(lines: Stretch) -> Stretch:
            return Stretch(_extent(old_lines, lines.old), _extent(new_lines, lines.new))

        def is_same(lines: Stretch) -> bool:
            return self._is_same(tokens_of(lines))

        def aligned(lines: Stretch, key: Callable[[Token], str]) -> list[Stretch]:
            """Split lines into blocks that correspond, going by the `key` of each token."""

            def keys(tokens: list[Token], each_line: list[range]) -> list[Hashable]:
                line_keys: list[Hashable] = []
                for line in each_line:
                    in_line = tokens[line.start : line.stop]
                    line_keys.append(tuple(key(token) for token in in_line if not token.gap))
                return line_keys

            old = keys(self._old, old_lines[lines.old.start : lines.old.stop])
            new = keys(self._new, new_lines[lines.new.start : lines.new.stop])
            return _aligned(lines, old, new)

        def changed_lines(blocks: list[Stretch]) -> int:
            count = 0
            for block in blocks:
                if block.is_square:
                    count += sum(not is_same(pair) for pair in block.pairs())
                else:
                    count += max(len(block.old), len(block.new))
            return count

        whole = Stretch(range(len(old_lines) - 1), range(len(new_lines) - 1))
        middle = _without_same_ends(whole, is_same)
        blocks = []
        for block in aligned(middle, _value):
            if block.is_square:
                blocks.append(block)
            else:
                blocks += aligned(block, _wording)
        # Lines that repeat, such as "ok", can mislead difflib into shifting them all.
        if middle.is_square and changed_lines([middle]) <= changed_lines(blocks):
            blocks = [middle]
        for block in blocks:
            # An array may be wrapped at other places, in as many lines.
            is_rewrapped = self._has_same_shape(tokens_of(block))
            if block.is_square and not is_rewrapped:
                yield from map(tokens_of, block.pairs())
            else:
                yield tokens_of(block)

    def _changed_tokens(self, lines: Stretch, with_gaps: Stretch) -> Iterator[Stretch]:
        """Yield the passages that differ within lines that correspond."""

        def is_same(pair: Stretch) -> bool:
            (one,), (other,) = self._tokens(pair)
            return not (one.gap or other.gap) and self._matcher.is_same(one, other)

        if self._has_same_shape(lines):
            yield from self._changed_pairs(lines)
            return
        middle = _without_same_ends(lines, is_same)
        old_tokens, new_tokens = self._tokens(middle)
        old = [token.gap or token.shape for token in old_tokens]
        new = [token.gap or token.shape for token in new_tokens]
        unlike = sum(one != other for one, other in zip(old, new, strict=False))
        is_in_step = middle.is_square and 2 * unlike <= len(old)
        blocks = [middle] if is_in_step else _aligned(middle, old, new)
        for block in blocks:
            if self._is_same(self._with_gaps_beside(block, with_gaps, "words", "lines")):
                continue
            if block.is_square:
                yield from self._changed_pairs(block)
            else:
                yield block


def _lines(tokens: list[Token]) -> list[range]:
    """Return the tokens of each line that does not come and go, and an empty line at the end."""
    steady = (index for index, token in enumerate(tokens) if token.gap != "lines")
    lines = []
    for _, group in itertools.groupby(steady, lambda index: tokens[index].line):
        indices = list(group)
        lines.append(range(indices[0], indices[-1] + 1))
    lines.append(range(len(tokens), len(tokens)))
    return lines


def _extent(lines: list[range], chosen: range) -> range:
    """Return the indices of the tokens in the chosen lines."""
    start = lines[chosen.start].start
    return range(start, lines[chosen[-1]].stop if chosen else start)


def _value(token: Token) -> str:
    """Return the token's text if that is steady, or else its shape, such as "<number>"."""
    return token.text if token.guess == "data" and not token.slack else token.shape


def _wording(token: Token) -> str:
    """Return the token's shape, but an integer's value, which tends to tell log lines apart."""
    return _value(token) if token.kind == "integer" else token.shape


def _without_same_ends(block: Stretch, is_same: Callable[[Stretch], bool]) -> Stretch:
    """Return the block without the lines or tokens at its start and end that are the same."""

    def shared(old: range, new: range) -> int:
        count = 0
        for one, other in zip(old, new, strict=False):
            if not is_same(Stretch(range(one, one + 1), range(other, other + 1))):
                break
            count += 1
        return count

    old, new = block
    head = shared(old, new)
    tail = shared(old[head:][::-1], new[head:][::-1])
    return Stretch(
        range(old.start + head, old.stop - tail), range(new.start + head, new.stop - tail)
    )


def _aligned(block: Stretch, old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Stretch]:
    """Split a block where the keys of its lines or tokens start or stop to agree."""
    if max(len(old), len(new)) <= MOST_TO_ALIGN:
        cuts = [opcode[1:] for opcode in difflib.SequenceMatcher(None, old, new).get_opcodes()]
    else:
        shorter = min(len(old), len(new))
        cuts = [(0, shorter, 0, shorter), (shorter, len(old), shorter, len(new))]
    blocks = []
    for old_start, old_stop, new_start, new_stop in cuts:
        old_part = range(block.old.start + old_start, block.old.start + old_stop)
        new_part = range(block.new.start + new_start, block.new.start + new_stop)
        blocks.append(Stretch(old_part, new_part))
    return blocks
