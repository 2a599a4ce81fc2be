"""Placeholders, and the pieces that they stand for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbpress._markdown.tree import Span

# Private-use characters pass through pandoc, reST and MyST as one word, and leave no trace in ids.
_OPEN, _CLOSE, _ZERO = "\uf8f0", "\uf8f1", 0xF8E0
PLACEHOLDER = re.compile(f"{_OPEN}([\uf8e0-\uf8e9]{{1,9}}){_CLOSE}")


@dataclass(frozen=True)
class Piece:
    """A span whose targets are resolved.

    Beyond the parser's kinds there are: page_link, file_link, label_link, group, task, alert,
    and, standing as blocks, html_block, rule, section, note and fold.
    """

    span: Span
    source: str
    """What goes back in if the placeholder turns out to stand in literal text."""
    place: str


@dataclass
class Pieces:
    _pieces: list[Piece] = field(default_factory=list)

    def add(self, span: Span, source: str = "", place: str = "") -> str:
        digits = "".join(chr(_ZERO + int(digit)) for digit in str(len(self._pieces)))
        self._pieces.append(Piece(span, source, place))
        return f"{_OPEN}{digits}{_CLOSE}"

    def split(self, text: str) -> Iterator[str | Piece]:
        for index, part in enumerate(PLACEHOLDER.split(text)):
            if index % 2 == 0:
                yield from filter(None, [part])
                continue
            number = int("".join(str(ord(digit) - _ZERO) for digit in part))
            yield from self._pieces[number : number + 1]

    def restore(self, text: str) -> str:
        return "".join(p if isinstance(p, str) else p.source for p in self.split(text))
