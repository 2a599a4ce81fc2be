"""Outputs as HTML that is safe in any page: text is escaped, and no markup of theirs is kept."""

from __future__ import annotations

import base64
import html
import re
from collections.abc import Container
from html.parser import HTMLParser

from nbpress._base.files import Json, encode
from nbpress._compare import markup
from nbpress._compare.content import CHART_TYPES
from nbpress._notebook.outputs import ANSI, is_stderr, settle

_RASTER_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp")
_MOST_LINES = 200
_MOST_CHARACTERS = 20_000
_MOST_EMBEDDED_PICTURES = 4


def preview(outputs: list[Json], changed_lines: Container[str], side: str) -> str:
    """`side` is "old" or "new"."""
    shown = []
    for output in settle(outputs):
        if output["output_type"] == "error":
            shown.append(_text(f"{output['ename']}: {output['evalue']}", changed_lines))
        elif output["output_type"] != "stream":
            shown.append(_bundle(output["data"], changed_lines, side))
        elif not is_stderr(output):
            shown.append(_text(output["text"], changed_lines))
    return "".join(shown) or _remark("No output")


def _bundle(bundle: Json, changed_lines: Container[str], side: str) -> str:
    texts = {mime: value for mime, value in bundle.items() if isinstance(value, str)}
    for mime in _RASTER_TYPES:
        if mime in texts:
            return _picture(mime, texts[mime], side)
    if svg := texts.get("image/svg+xml"):
        # A browser runs no script of an SVG that it shows as an image.
        return _picture("image/svg+xml", base64.b64encode(encode(svg)).decode(), side)
    source = texts.get("text/html", "")
    embedded = [picture.encoded for picture in markup.take_out_pictures(source)[1]]
    if embedded and "<script" not in source:
        # Browsers go by a picture's content, and not by the type that is stated.
        return "".join(_picture("image/png", e, side) for e in embedded[:_MOST_EMBEDDED_PICTURES])
    if re.match(
        r"\s*(?:<div[^>]*>\s*|<style.*?</style>\s*|<small>[^<]*</small>)*+<table", source, re.S
    ):
        return _tables(source)
    plain = texts.get("text/markdown") or texts.get("text/plain", "")
    if any(mime.startswith(CHART_TYPES) for mime in bundle) or (
        "<script" in source and "\n" not in plain
    ):
        return _remark("Interactive output, which only its page can show")
    if source and re.fullmatch(r"(<.*>)?", plain):
        plain = markup.read(source).text
    return _text(plain, changed_lines)


def _remark(text: str) -> str:
    return f'<p class="nbpress-remark">{text}</p>'


def _text(text: str, changed_lines: Container[str]) -> str:
    whole = ANSI.sub("", text).rstrip("\n")
    lines = whole[:_MOST_CHARACTERS].split("\n")[:_MOST_LINES]
    shown = "\n".join(
        f"<mark>{html.escape(line)}</mark>" if line.rstrip() in changed_lines else html.escape(line)
        for line in lines
    )
    is_cut = len("\n".join(lines)) < len(whole)
    return f'<pre tabindex="0">\n{shown}</pre>' + _remark("The rest is left out") * is_cut


def _picture(mime: str, encoded: str, side: str) -> str:
    address = f"data:{mime};base64,{re.sub(r'[^A-Za-z0-9+/=]', '', encoded)}"
    return f'<img src="{address}" alt="The {side} picture"/>'


def _tables(source: str) -> str:
    reader = _TableReader()
    markup.feed(reader, source)
    rows = "".join(
        "<tr>" + "".join(f"<{start}>{text}</{start[:2]}>" for start, text in row) + "</tr>"
        for row in reader.rows[:_MOST_LINES]
    )
    cut = _remark("The rest is left out") * (len(reader.rows) > _MOST_LINES)
    return f'<div class="nbpress-table" tabindex="0"><table>{rows}</table></div>{cut}'


class _TableReader(HTMLParser):
    """Keeps only the text and the extent of each table cell."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[list[str]]] = []
        self._cell: list[str] | None = None
        """What goes into the start tag, and the escaped text."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th") and self.rows:
            spans = [
                f' {name}="{value}"'
                for name, value in attrs
                if name in ("colspan", "rowspan") and re.fullmatch("[0-9]{1,3}", value or "")
            ]
            self._cell = [tag + "".join(spans), ""]
            self.rows[-1].append(self._cell)
        elif tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None and len(self._cell[1]) < _MOST_CHARACTERS:
            self._cell[1] += html.escape(data[:_MOST_CHARACTERS])
