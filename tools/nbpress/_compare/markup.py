"""HTML and SVG as the text that matters to a reader: a line for each row, block or shape."""

from __future__ import annotations

import re
from html.parser import HTMLParser

from nbpress._compare import charts

_BLOCKS = {"br", "dd", "details", "div", "dt", "li", "p", "pre", "section", "table", "tr"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}
# A <title> in Graphviz's SVG is the node's name, which is often an object's id.
_UNSEEN = {"metadata", "title"}
_UNSEEN_ATTRIBUTES = re.compile(
    r"id|class|for|form|list|headers|name|version|data-.*|aria-.*|xmlns.*"
)
_GEOMETRY = re.compile(r"d|points|transform|viewbox|width|height|[cdr]?[xy][12]?|r")
_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_EMBEDDED_PICTURE = re.compile(
    r"data:image/(?:png|jpeg|gif|webp);base64,((?:[\w+/=\s]++|\\\n|%0A)++)"
)
_STYLER_TABLE = re.compile(r"#T_[^\s,{]{0,64}?(?=_(?:row|col|level)\d|[\s,{])")
_ID = re.compile(r"""\sid=["']?([A-Za-z_][\w-]*|\d+[A-Za-z_-][\w-]*)""")
_NAME = re.compile(r"[\w-]+")
_LOCAL_REFERENCE = re.compile(r"(?:^|(?<=url\())#[^\s)]+")


def read(source: str) -> tuple[str, list[str]]:
    """Return the text, and the pictures that are embedded in it, in base 64."""
    embedded: list[str] = []

    def take_out(found: re.Match[str]) -> str:
        embedded.append(found[1].replace("%0A", ""))
        return "picture"

    source = _EMBEDDED_PICTURE.sub(take_out, source)
    reader = _Reader(_ID.findall(source))
    feed(reader, source)
    return "".join(reader.pieces), embedded


def feed(parser: HTMLParser, source: str) -> None:
    """Python 3.11's parser raises on a stray "<![", and is very slow on tags that never end."""
    tags, last_bracket, rest = source.replace("<![", "&lt;![").rpartition(">")
    parser.feed(tags + last_bracket + rest.replace("<", "&lt;"))
    parser.close()


class _Reader(HTMLParser):
    def __init__(self, ids: list[str]) -> None:
        """The ids are known beforehand, since a script may come before its element."""
        super().__init__()
        self.pieces: list[str] = []
        self._inside = ""
        """The open element whose content is not ordinary text."""
        self._ids = {name: f"id{number}" for number, name in enumerate(dict.fromkeys(ids))}

    def _renamed(self, name: str) -> str:
        """Ids are random, so number them in their order of appearance."""
        return self._ids.setdefault(name, f"id{len(self._ids)}")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._inside:
            return
        if tag in _UNSEEN or tag in ("script", "style"):
            self._inside = tag
        shown = []
        for name, value in sorted((name, value or "") for name, value in attrs):
            if not _UNSEEN_ATTRIBUTES.fullmatch(name):
                shown.append(f"{name}={self._attribute(name, value)}")
        if tag in ("td", "th"):
            self.pieces.append("  |  ")
        elif tag in _BLOCKS or shown:
            self.pieces.append("\n" if tag not in ("a", "span") else " ")
        if shown:
            self.pieces.append(f"<{tag} {' '.join(shown)}>")

    def _attribute(self, name: str, value: str) -> str:
        if _GEOMETRY.fullmatch(name):
            # A coordinate is no count, even where it is written as a whole number.
            return _NUMBER.sub(lambda number: f" {float(number[0]):.3f}", value)
        if name.endswith("href") or "url(" in value:
            return _LOCAL_REFERENCE.sub(lambda found: self._renamed(found[0][1:]), value)
        return self._script(value) if name.startswith("on") or name == "srcdoc" else value

    def _script(self, script: str) -> str:
        named = _NAME.sub(lambda name: self._ids.get(name[0], name[0]), script)
        return charts.script_as_text(named)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._inside:
            self._inside = ""
        self.pieces.append("\n" if tag in _BLOCKS else " ")

    def handle_data(self, data: str) -> None:
        if not self._inside:
            self.pieces.append(data.replace("\n", " ") if data.strip() else " ")
        elif self._inside == "script":
            self.pieces.append(f"\n{self._script(data)}\n")
        elif self._inside == "style" and _STYLER_TABLE.search(data):
            # Other style sheets are decoration. A pandas Styler's gives each cell its colour.
            self.pieces.append(_STYLER_TABLE.sub("table", data))
