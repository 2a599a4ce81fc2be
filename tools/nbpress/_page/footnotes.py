"""Footnotes as pandoc has them: a label belongs to its cell, and a note may stand in its place."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping

from markdown_it.token import Token

from nbpress._markdown.scan import Document

_OPEN, _CLOSE = "footnote_reference_open", "footnote_reference_close"


class Footnotes:
    def __init__(self, scan: Callable[[str, Document], Document]) -> None:
        self._scan = scan
        self._names = (f"footnote-{number}" for number in itertools.count(1))
        self._shown: dict[str, dict[int, str]] = {}
        """The name on the page of each label, by the cell that defines it."""

    def rename(self, documents: Mapping[int, Document]) -> None:
        """Give each footnote, and the references to it, a name that is unique on the page.

        A reference without a definition becomes text, and so does a definition that nothing
        refers to. Sphinx would warn of either.
        """
        defined = {label: dict(names) for label, names in self._shown.items()}
        for number, document in documents.items():
            for token in (token for token in document.tokens if token.type == _OPEN):
                written, name = token.meta["label"], next(self._names)
                defined.setdefault(written, {})[number] = token.meta["label"] = name
        used = set()
        for number, document in documents.items():
            for token in document.inline_tokens():
                label = token.meta.get("label", "")
                if token.type == "note":
                    name, body = next(self._names), self._scan(token.content, document).tokens
                    opening = Token(_OPEN, "", 1, meta={"label": name})
                    document.tokens += [opening, *body, Token(_CLOSE, "", -1)]
                    token.type, token.meta["label"] = "footnote_ref", name
                    used.add(name)
                elif token.type == "footnote_ref" and (names := defined.get(label)):
                    name = names.get(number) or next(iter(names.values()))
                    self._shown.setdefault(label, {})[number] = token.meta["label"] = name
                    used.add(name)
                elif token.type == "footnote_ref":
                    token.type, token.content = "jupyter_text", f"[^{label}]"
        for document in documents.values():
            document.tokens = list(_unwrap_unused(document.tokens, used))


def _unwrap_unused(tokens: list[Token], used: set[str]) -> Iterator[Token]:
    are_used = []
    for token in tokens:
        if token.type == _OPEN:
            are_used.append(token.meta["label"] in used)
        if token.type not in (_OPEN, _CLOSE) or are_used[-1]:
            yield token
        if token.type == _CLOSE:
            are_used.pop()
