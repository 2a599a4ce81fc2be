"""A notebook's headings and anchors, and every spelling by which a link may name one."""

from __future__ import annotations

import collections
import functools
import re
import unicodedata
from urllib.parse import unquote

from nbpress._base.errors import Spellings
from nbpress._markdown.inline import tag_attributes
from nbpress._markdown.scan import Block, Document
from nbpress._notebook.model import Cell

_MYST_LABEL = re.compile(r"^\((\S+)\)=\s*$|\{#([\w:.-]+)[ }]", re.MULTILINE)


class Outline:
    """The headings and anchors of one notebook. Making it sets each heading's `anchor`."""

    def __init__(self, cells: tuple[Cell, ...], documents: dict[int, Document]) -> None:
        self.documents = documents
        self.headings: list[Block] = []
        self.explicit: set[str] = set()
        """Ids that the author wrote as HTML."""
        self.labels: set[str] = set()
        """MyST's `(label)=` targets."""
        self._by_cell_id: dict[str, str] = {}
        self._by_slug: dict[str, str] = {}
        self._uses: collections.Counter[tuple[str, str]] = collections.Counter()
        for cell in cells:
            earlier = len(self.headings)
            if cell.number in documents:
                self._add(documents[cell.number])
            # Colab's link to a cell leads to its first heading, or to the section that holds it.
            holder = self.headings[earlier:] or self.headings[-1:]
            for name in filter(None, (cell.id, cell.metadata.get("id"))):
                self._by_cell_id.setdefault(str(name), holder[0].anchor if holder else "")
        names = []
        for heading in self.headings:
            names += anchors_of(heading)
        names += sorted(self.explicit)
        self._known = dict.fromkeys(names)
        self._by_letters = {_letters(unquote(name)): name for name in reversed(names)}

    def _add(self, document: Document) -> None:
        self.labels.update(a or b for a, b in _MYST_LABEL.findall(document.source))
        for token in document.inline_tokens():
            attrs = tag_attributes(token.content) if token.type == "jupyter_html" else token.attrs
            if "id" in attrs:
                self.explicit.add(str(attrs["id"]))
        for block in document.blocks:
            if block.kind == "heading" and block.title:
                block.anchor = self._numbered("jupyter", jupyter_anchor(block.title))
                self.headings.append(block)
                slug = self._numbered("github", github_slug(block.title))
                self._by_slug.setdefault(slug, block.anchor)

    def _numbered(self, spelling: str, name: str) -> str:
        """Return the anchor for a heading's name: "Setup", and "Setup-1" for its second use."""
        earlier_uses = self._uses[spelling, name]
        self._uses[spelling, name] += 1
        return f"{name}-{earlier_uses}" if earlier_uses else name

    def find(self, fragment: str) -> str | None:
        """Return the anchor that a fragment means: "" for the top of the page, None if none."""
        colab = re.match(r"scrollTo=([^&]*)", fragment)
        if colab:
            return self._by_cell_id.get(unquote(colab[1]))
        decoded = unicodedata.normalize("NFC", unquote(fragment))
        for name in (fragment, decoded, jupyter_anchor(decoded)):
            if name in self._known:
                return name
        for name in (decoded.lower(), decoded.lower().removeprefix("user-content-")):
            if name in self._by_slug:
                return self._by_slug[name]
        # Sphinx's ids, and spellings that differ in case or punctuation alone.
        letters = _letters(decoded)
        if letters and letters in self._by_letters:
            return self._by_letters[letters]
        return "" if decoded.lower() in ("", "top") else None

    def nearest(self, fragment: str) -> str | None:
        return self._spellings.nearest(unquote(fragment), cutoff=0.5)

    @functools.cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._known)


def anchors_of(heading: Block) -> list[str]:
    """Return a heading's anchors. "Title {#id}" has a second, since to Jupyter that is all text."""
    if heading.braces:
        return [heading.anchor, jupyter_anchor(f"{heading.title} {heading.braces}")]
    return [heading.anchor]


def jupyter_anchor(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace(" ", "-").replace('"', "%22")


def github_slug(text: str) -> str:
    return re.sub(r"[^\w\- ]", "", unicodedata.normalize("NFC", text).lower()).replace(" ", "-")


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text.lower()))
