"""HTML and SVG as the text that matters to a reader: a line for each row, block or shape."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from nbpress._compare import decoders
from nbpress._compare.model import Picture

LEVELS_APART = " / "
"""Joins the levels of a column heading, as in "loss / mean"."""

_BLOCKS = {"br", "caption", "dd", "details", "div", "dt", "li", "p", "pre", "section"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}
# A <title> in Graphviz's SVG is the node's name, which is often an object's id.
_UNSEEN = {"metadata", "title"}
_UNSEEN_ATTRIBUTES = re.compile(
    r"id|class|for|form|list|headers|name|version|srcdoc|colspan|rowspan|data-.*|aria-.*|xmlns.*"
)
# These have no attribute to show, and the lines and tabs of the text already tell of them.
_TABLE_PARTS = {"table", "thead", "tbody", "tr", "td"}
_PREFORMATTED_STYLE = re.compile(r"white-space: *pre(?!-line)")
_KEPT_SPACE = "\N{NO-BREAK SPACE}"
_GEOMETRY = re.compile(r"d|points|transform|viewbox|width|height|[cdr]?[xy][12]?|r")
_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_EMBEDDED_PICTURE = re.compile(
    r"data:(image/(?:png|jpeg|gif|webp));base64,((?:[\w+/=\s]++|\\\n|%0A)++)"
)
_STYLER_CELL = re.compile(r"#(T_[\w-]{1,64}_(?:row|col)\d+)")
_STYLER_TABLE = re.compile(r"#T_[\w-]{0,64}")
_ID = re.compile(r"""\sid=["']?([A-Za-z_][\w-]*|\d+[A-Za-z_-][\w-]*)""")
_NAME = re.compile(r"[\w-]+")
_LOCAL_REFERENCE = re.compile(r"(?:^|(?<=url\())#[^\s)]+")
_MOST_FRAMES_DEEP = 2
_MOST_SPANNED_COLUMNS = 64
_MOST_HEADING_ROWS = 8
_LONGEST_LABEL = 200


@dataclass(frozen=True)
class Markup:
    text: str
    """What a reader sees. A table has one row of headings, and tabs between its cells."""
    styled_text: str
    """The same with the attributes of its elements, or "" if none has any."""
    scripts: str
    pictures: list[Picture]

    @property
    def is_table(self) -> bool:
        rows = ["\t" in line for line in self.text.split("\n") if line]
        return any(rows) and 2 * sum(rows) >= len(rows)


def read(source: str, depth: int = 0, is_exact: bool = False) -> Markup:
    """Return the text, the scripts and the pictures of HTML or SVG.

    With `is_exact`, keep indentation, and put every tag, class and style sheet in the style.
    """
    source, pictures = take_out_pictures(source)
    reader = _Reader(_ID.findall(source), depth, is_exact)
    feed(reader, source)
    reader.end_table()
    text = _lines(reader.pieces, is_styled=False)
    styled = _lines(reader.pieces, is_styled=True)
    script_lines = "\n".join(reader.scripts).split("\n")
    scripts = "\n".join(line.strip() for line in script_lines if line.strip())
    return Markup(text, "" if styled == text else styled, scripts, pictures)


def take_out_pictures(source: str) -> tuple[str, list[Picture]]:
    """Return the source with the word "picture" for each embedded picture, and the pictures."""
    pictures: list[Picture] = []

    def take_out(found: re.Match[str]) -> str:
        pictures.append(Picture(found[1], found[2].replace("%0A", "")))
        return "picture"

    return _EMBEDDED_PICTURE.sub(take_out, source), pictures


def feed(parser: HTMLParser, source: str) -> None:
    """Give the whole source to the parser, with any broken tags escaped.

    Python 3.11's parser raises on a stray "<![", and is very slow on tags that never end.
    """
    tags, last_bracket, rest = source.replace("<![", "&lt;![").rpartition(">")
    parser.feed(tags + last_bracket + rest.replace("<", "&lt;"))
    parser.close()


def column_headings(lines: list[str]) -> list[list[str]]:
    """Return for each line of a `Markup`'s text the headings of its table, or [] outside one."""
    headings: list[list[str]] = []
    for is_row, group in itertools.groupby(lines, lambda line: "\t" in line):
        rows = list(group)
        cells = rows[0].split("\t") if is_row else []
        without_tags = [re.sub(r"<[^<>]*>", "", cell).strip() for cell in cells]
        headings += [without_tags] * len(rows)
    return headings


class _Attributes(str):
    """A piece of text that tells how an element looks, and that a reader does not see as text."""


@dataclass
class _Table:
    rows: list[list[list[str]]] = field(default_factory=list)
    """The pieces of text of each cell."""
    heading_rows: int = 0
    spanned_until: dict[int, int] = field(default_factory=dict)
    """For a column, the number of the last row that a cell from above reaches into."""
    spanning_labels: dict[int, list[str]] = field(default_factory=dict)
    """For such a column, that cell if it names the rows, as the outer level of an index does."""

    def add_cell(self, is_heading: bool, columns: int, rows: int) -> list[str]:
        """Add a cell that spans so many columns and rows. Return the list that takes its text."""
        row, number = self.rows[-1], len(self.rows)
        while self.spanned_until.get(len(row), 0) >= number:
            label = self.spanning_labels.get(len(row), [])
            is_short = len(label) <= _LONGEST_LABEL and sum(map(len, label)) <= _LONGEST_LABEL
            row.append(label if is_short else [])
        if not is_heading:
            self.heading_rows = min(self.heading_rows, number - 1)
        cell: list[str] = []
        for index in range(min(columns, _MOST_SPANNED_COLUMNS)):
            if len(row) < _MOST_SPANNED_COLUMNS:
                self.spanned_until[len(row)] = number + rows - 1
                self.spanning_labels[len(row)] = cell if is_heading and index == 0 else []
            row.append(cell if index == 0 or self.heading_rows == number else [])
        return cell

    def add_row(self) -> None:
        """Start a row, which counts as headings until its first <td>."""
        has_only_headings = self.heading_rows == len(self.rows)
        if has_only_headings and self.heading_rows < _MOST_HEADING_ROWS:
            self.heading_rows += 1
        self.rows.append([])

    def as_text(self, is_styled: bool) -> str:
        rows = [[_cell_text(cell, is_styled) for cell in row] for row in self.rows]
        levels = itertools.zip_longest(*rows[: self.heading_rows], fillvalue="")
        headings = [_heading(column) for column in levels]
        lines = []
        for row in (headings, *rows[self.heading_rows :]):
            line = "\t".join(row)
            if len(row) < 2:
                line += "\t"  # Even a row of one cell has a tab, by which it is known as a row.
            lines.append(line)
        return "\n".join(lines)


def _span(attribute: str) -> int:
    """Return the value of a colspan or a rowspan, or 1 if it is missing or invalid."""
    return int(attribute) if re.fullmatch(r"[1-9][0-9]{0,4}", attribute) else 1


def _heading(levels: tuple[str, ...]) -> str:
    """Join a column's rows of headings, naming once a cell that spans several of them."""
    return LEVELS_APART.join(text for text, _ in itertools.groupby(levels) if text)


def _cell_text(pieces: list[str], is_styled: bool) -> str:
    return re.sub(rf"[^\S{_KEPT_SPACE}]+", " ", _lines(pieces, is_styled))


def _lines(pieces: list[str] | list[str | _Table], is_styled: bool) -> str:
    """Join pieces of text and tables into lines. Attributes are kept only if `is_styled`."""
    blocks = []
    for is_table, group in itertools.groupby(pieces, lambda piece: isinstance(piece, _Table)):
        if is_table:
            blocks.append("\n\n".join(t.as_text(is_styled) for t in group if isinstance(t, _Table)))
            continue
        text = "".join(str(p) for p in group if is_styled or not isinstance(p, _Attributes))
        lines = (line.replace("\t", " ").lstrip(" \r\f").rstrip() for line in text.split("\n"))
        blocks.append("\n".join(filter(None, lines)))
    return "\n".join(blocks).strip("\n")


class _Reader(HTMLParser):
    def __init__(self, ids: list[str], depth: int, is_exact: bool) -> None:
        """Make a reader for a document with these element ids, inside `depth` frames.

        The ids are known beforehand, since a script may come before its element.
        """
        super().__init__()
        self.pieces: list[str | _Table] = []
        self.scripts: list[str] = []
        self._depth, self._is_exact = depth, is_exact
        self._ids = {name: f"id{number}" for number, name in enumerate(dict.fromkeys(ids))}
        self._inside: list[str] = []
        """The open element whose content is not ordinary text, and those of its name inside it."""
        self._open_tables = 0
        self._table: _Table | None = None
        self._cell: list[str] | None = None
        self._cell_styles: dict[str, str] = {}
        self._is_preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        classes = set(attributes.get("class", "").split())
        if self._inside:
            if tag == self._inside[0]:
                self._inside.append(tag)
            return
        if tag in _UNSEEN or (tag == "span" and classes & decoders.HIDDEN_CLASSES):
            self._inside = [tag]
            return
        if tag in ("script", "style"):
            self._inside = [tag]
        if tag == "pre" or classes & decoders.PREFORMATTED_CLASSES:
            self._is_preformatted = True
        if self._is_exact and _PREFORMATTED_STYLE.search(attributes.get("style", "")):
            self._is_preformatted = True
        self._start_table_part(tag, attributes)
        if tag in _BLOCKS or classes & decoders.LINE_CLASSES:
            self._add("\n")
        shown = [
            f"{name}={self._attribute(name, value)}"
            for name, value in sorted(attributes.items())
            if self._is_compared(name)
        ]
        style = self._cell_styles.get(attributes.get("id", ""))
        if style:
            self._add(_Attributes(f"<{style.strip()}> "))
        if shown:
            line_break = "" if tag in ("a", "span") else "\n"
            self._add(_Attributes(f"{line_break}<{tag} {' '.join(shown)}>"))
        elif self._is_exact and tag not in _TABLE_PARTS:
            self._add(_Attributes(f"<{tag}>"))
        if "srcdoc" in attributes:
            self._read_frame(attributes["srcdoc"])

    def handle_endtag(self, tag: str) -> None:
        if self._inside:
            if tag == self._inside[0]:
                self._inside.pop()
            return
        if tag == "pre":
            self._is_preformatted = False
        if self._is_exact and tag not in _TABLE_PARTS:
            self._add(_Attributes(f"</{tag}>"))
        if tag == "table" and self._open_tables:
            self._open_tables -= 1
            if not self._open_tables:
                self.end_table()
        elif tag in ("td", "th") and self._open_tables == 1:
            self._cell = None
        # Text in spans runs on, as in highlighted code. Other elements tend to be set apart.
        if tag in _BLOCKS:
            separator = "\n"
        elif tag in ("span", "label", "input"):
            separator = ""
        else:
            separator = " "
        self._add(separator)

    def handle_data(self, data: str) -> None:
        if not self._inside:
            self._add(self._as_shown(data))
        elif self._inside[0] == "script":
            self.scripts.append(self._script(data))
        elif self._inside[0] == "style":
            self._read_style_sheet(data)

    def end_table(self) -> None:
        if self._table:
            self.pieces.append(self._table)
        self._table = self._cell = None

    def _as_shown(self, text: str) -> str:
        """Return text with the white space that a browser shows."""
        if not self._is_exact:
            return text if self._is_preformatted else text.replace("\n", " ")
        if self._is_preformatted:
            return text.expandtabs().replace(" ", _KEPT_SPACE)
        return re.sub(r"[ \t\r\n]+", " ", text)

    def _is_compared(self, attribute: str) -> bool:
        if self._is_exact:
            return attribute not in ("id", "srcdoc")
        return not _UNSEEN_ATTRIBUTES.fullmatch(attribute)

    def _add(self, piece: str) -> None:
        if self._cell is None:
            self.pieces.append(piece)
        else:
            self._cell.append(piece)

    def _start_table_part(self, tag: str, attributes: dict[str, str]) -> None:
        """Start a table, a row or a cell. A table inside another is only text in a cell."""
        if tag == "table":
            self._open_tables += 1
        if self._open_tables != 1 or tag not in ("tr", "td", "th"):
            return
        self._table = self._table or _Table()
        if tag == "tr" or not self._table.rows:
            self._table.add_row()
            self._cell = None
        if tag != "tr":
            columns = _span(attributes.get("colspan", ""))
            rows = _span(attributes.get("rowspan", ""))
            self._cell = self._table.add_cell(tag == "th", columns, rows)

    def _read_frame(self, source: str) -> None:
        """Read the page inside an <iframe>, which is where folium puts its map."""
        if self._depth >= _MOST_FRAMES_DEEP:
            self.scripts.append(self._script(source))
            return
        page = read(source, self._depth + 1, self._is_exact)
        self._add(f"\n{page.text}\n")
        self._add(_Attributes(f"{page.styled_text}\n"))
        self.scripts.append(page.scripts)

    def _read_style_sheet(self, sheet: str) -> None:
        """Read the sheet of a pandas Styler, or in an exact reading any sheet."""
        if "#T_" in sheet:
            self._read_styler_sheet(sheet)
        elif self._is_exact:
            for rule in filter(str.strip, self._script(sheet).split("}")):
                in_one_line = " ".join(rule.split()).replace(">", "/")
                self._add(_Attributes(f"\n<style {in_one_line}}}>\n"))

    def _read_styler_sheet(self, sheet: str) -> None:
        """Note the colours that a pandas Styler gives to each cell, and add its other rules."""
        for rule in sheet.split("}"):
            selectors, _, declarations = " ".join(rule.split()).partition("{")
            cells = _STYLER_CELL.findall(selectors)
            if cells:
                for cell in cells:
                    # Bounded, since one rule may be copied to every cell of a large table.
                    style = self._cell_styles.get(cell, "") + declarations[:300]
                    self._cell_styles[cell] = style[-1000:]
            elif declarations:
                selectors = _STYLER_TABLE.sub("table", selectors)
                self._add(_Attributes(f"\n{selectors}{{{declarations}}}\n"))

    def _attribute(self, name: str, value: str) -> str:
        """Return an attribute's value, with its coordinates as floats and its ids numbered."""
        if _GEOMETRY.fullmatch(name):
            # A coordinate is no count, even where it is written as a whole number.
            return _NUMBER.sub(lambda number: f" {float(number[0]):.3f}", value)
        if name.endswith("href") or "url(" in value:
            return _LOCAL_REFERENCE.sub(lambda found: self._renamed(found[0][1:]), value)
        may_hold_an_id = name.startswith("on") or _UNSEEN_ATTRIBUTES.fullmatch(name)
        return self._script(value) if may_hold_an_id else value

    def _renamed(self, name: str) -> str:
        """Return "id0", "id1" and so on for a random id, in the order of appearance."""
        return self._ids.setdefault(name, f"id{len(self._ids)}")

    def _script(self, script: str) -> str:
        """Return the script decoded, with the ids of elements numbered."""
        renamed = _NAME.sub(lambda name: self._ids.get(name[0], name[0]), script)
        return decoders.decode_script(renamed)
