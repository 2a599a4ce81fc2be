"""Which MIME type is shown how, and the outputs of a cell reduced to those types."""

from __future__ import annotations

import base64
import html
import io
import itertools
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

from nbpress._base.files import Json
from nbpress._compare import markup
from nbpress._notebook.model import Cell

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
LONG_TEXT = 1_000_000
"""Past this many characters, lexing or indexing an output for search takes too much memory."""

Form = Literal["text", "html", "markdown", "math", "picture", "script", "widget"]


@dataclass(frozen=True)
class Shown:
    """A type that renderers show as it is."""

    form: Form
    is_printable: bool
    suffix: str = ""


@dataclass(frozen=True)
class Converted:
    """A type that is shown as another."""

    into: str
    convert: Callable[[Any], str]
    replaces: bool = True
    """Whether the converted value is used even if the output has one of the type `into`."""


def _drawn_by(library: str) -> Converted:
    """Return the conversion of a chart's data into an element that nbpress.js draws in."""

    def convert(chart: Any) -> str:
        data = json.dumps(chart).replace("<", "\\u003c")
        return (
            f'<div class="nbpress-{library}"><script type="application/json">{data}</script></div>'
        )

    return Converted("text/html", convert)


def _inline_picture(mime: str) -> Converted:
    def convert(data: Any) -> str:
        address = html.escape(f"data:{mime};base64,{''.join(str(data).split())}")
        return f'<img {_NO_ALT} src="{address}">'

    return Converted("text/html", convert, replaces=False)


def _readable_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


MIME_TYPES: dict[str, Shown | Converted] = {
    "text/plain": Shown("text", is_printable=True),
    "text/markdown": Shown("markdown", is_printable=True),
    "text/latex": Shown("math", is_printable=True),
    "text/html": Shown("html", is_printable=False),
    "image/png": Shown("picture", is_printable=True, suffix=".png"),
    "image/jpeg": Shown("picture", is_printable=True, suffix=".jpg"),
    "image/svg+xml": Shown("picture", is_printable=True, suffix=".svg"),
    "application/pdf": Shown("picture", is_printable=True, suffix=".pdf"),
    "application/javascript": Shown("script", is_printable=False),
    WIDGET_VIEW: Shown("widget", is_printable=False),
    "image/gif": _inline_picture("image/gif"),
    "image/webp": _inline_picture("image/webp"),
    "application/json": Converted("text/plain", _readable_json),
    "application/vnd.plotly.v1+json": _drawn_by("plotly"),
    "text/vnd.mermaid": Converted("text/markdown", "~~~~mermaid\n{}\n~~~~".format, replaces=False),
}

# These have the library's version in their names, as in "application/vnd.vegalite.v5+json".
_VEGA_TYPE = re.compile(r"application/vnd\.(vega|vegalite)\.v\d+[+.]json")

_NO_ALT = 'alt="[nbpress]"'
_NOT_COLOUR = re.compile(
    r"\x1b\[[0-9;:?]*[A-Za-ln-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1a]"
)
_NEEDS_BROWSER = re.compile(r"<(?:audio|canvas|embed|iframe|input|object|script|video)\b", re.I)
# Such as "<Styler at 0x7f>" or "alt.Chart(...)", which say nothing of what is shown.
# Altair adds a paragraph of advice to its "<VegaLite 5 object>".
_REPR = re.compile(r"<.*>|[\w.]+\(\.\.\.\)|<Vega\w* \d+ object>(?s:.*)|")
_STYLES_AND_SCRIPTS = re.compile(r"<(script|style)\b[^<]*+(?:<(?!/\1)[^<]*+)*+(?:</\1>)?", re.I)
# HTML that takes its text colour from JupyterLab, as xarray's and Dask's do. See nbpress.css.
_FOLLOWS_THEME = re.compile(r"--jp-(?:content|ui)-font-color")


def shown_as(mime: str) -> Shown | None:
    kind = MIME_TYPES.get(mime)
    return kind if isinstance(kind, Shown) else None


def needs_browser(mime: str, value: Any) -> bool:
    """Return True if the output would be blank or dead in an EPUB."""
    kind = shown_as(mime)
    form = kind.form if kind else ""
    return form in ("script", "widget") or (form == "html" and bool(_NEEDS_BROWSER.search(value)))


def not_shown(cell: int) -> str:
    return f"[Cell {cell} shows something here that only the web page can.]"


def _for_print(data: Json, cell: Cell) -> Json:
    """Return text or a picture for a PDF, made from an output that has only HTML and a repr."""
    source = data.get("text/html", "")
    if len(source) <= 10 * LONG_TEXT and WIDGET_VIEW not in data:
        seen = markup.read(_STYLES_AND_SCRIPTS.sub("", source))
        words = seen.text.replace("picture", "") if seen.pictures else seen.text
        if seen.is_table:
            return {"text/plain": _in_columns(seen.text)}
        if seen.pictures and not words.strip():
            png = as_png(seen.pictures[0].encoded)
            if png:
                return {"image/png": png}
        if seen.text.strip() and not _NEEDS_BROWSER.search(source):
            return {"text/plain": re.sub(" +", " ", seen.text)}
    return {"text/plain": not_shown(cell.number)}


def _in_columns(text: str) -> str:
    rows = [line.split("\t") for line in text.split("\n") if line]
    columns = itertools.zip_longest(*(row for row in rows if len(row) > 1), fillvalue="")
    widths = [max(map(len, column)) for column in columns]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_png(encoded: str) -> str:
    """Return a picture's first frame, or "" if it is damaged. Both are in base64."""
    from PIL import Image

    try:
        frame = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError):
        return ""
    file = io.BytesIO()
    frame.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def alternative_text(output: Json, mime: str, cell: Cell) -> str:
    """Take the author's text from the output, or else from MyST-NB's key in the cell."""
    text = described_as(output, mime) or _nested(cell.metadata, "mystnb", "image", "alt")
    return str(text or f"Output of cell {cell.number}")


def described_as(output: Json, mime: str) -> Any:
    """Return the alternative text in an output's metadata, if it has one."""
    return _nested(output, "metadata", mime, "alt") or _nested(output, "metadata", "alt")


def _nested(value: Any, *keys: str) -> Any:
    """Return `value[key][key]...`, or None if a level is missing or is no dict."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def without_surrogates(text: str) -> str:
    """Replace each half of an emoji, which JSON can hold and a page cannot, with U+FFFD."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def showable(
    outputs: list[Json], cell: Cell, widgets: Collection[str], own_types: tuple[str, ...] = ()
) -> list[Json]:
    """Reduce outputs to the MIME types that a renderer can show. Drop those that have none.

    `widgets` are the models whose state the page has. `own_types` are MIME types, or their
    beginnings, that the renderer or the project shows by itself.
    """
    shown = []
    for output in outputs:
        if output["output_type"] == "stream":
            text = _NOT_COLOUR.sub("", output["text"])
            shown.append(output | {"text": without_surrogates(text)})
        elif output["output_type"] == "error":
            lines = output["traceback"] or [f"{output['ename']}: {output['evalue']}"]
            shown.append(output | {"traceback": [without_surrogates(line) for line in lines]})
        else:
            data = _showable_data(output, cell, widgets, own_types)
            if data:
                shown.append(output | {"data": data})
    return shown


def _showable_data(
    output: Json, cell: Cell, widgets: Collection[str], own_types: tuple[str, ...]
) -> Json:
    """Return the MIME bundle of one display, with only the types that a page can show."""
    data = {}
    for mime, value in output["data"].items():
        if mime.startswith(own_types) or _is_usable(mime, value, widgets):
            data[mime] = value
    _add_conversions(data, output, cell)
    if WIDGET_VIEW in output["data"] and data.keys() == {"text/plain"}:
        return {}  # For a widget without its state, nbsphinx and MyST-NB show nothing either.
    if _is_prose(data.get("text/latex", "")):
        data.setdefault("text/markdown", data.pop("text/latex"))
    if _FOLLOWS_THEME.search(data.get("text/html", "")):
        data["text/html"] += '<span class="nbpress-themed" hidden="hidden"></span>'
    if WIDGET_VIEW in data or _is_repr(data.get("text/plain", "")):
        _replace_repr(data, cell)
    for mime, value in data.items():
        if isinstance(value, str):
            data[mime] = without_surrogates(value)
    return data


def unshown_types(output: Json, own_types: tuple[str, ...] = ()) -> list[str]:
    """Return an output's MIME types if a page can show none of them, other than a mere repr."""
    data = output.get("data", {})
    richer = [mime for mime in data if mime != "text/plain"]
    for mime in richer:
        if mime in MIME_TYPES or _VEGA_TYPE.fullmatch(mime) or mime.startswith(own_types):
            return []
    text = data.get("text/plain")
    return richer if isinstance(text, str) and text and _is_repr(text) else []


def _is_usable(mime: str, value: object, widgets: Collection[str]) -> bool:
    if mime == WIDGET_VIEW:
        return isinstance(value, dict) and value.get("model_id") in widgets
    return isinstance(value, str) and shown_as(mime) is not None


def _add_conversions(data: Json, output: Json, cell: Cell) -> None:
    """Add to `data` each value of the output that can be shown as another type."""
    for mime, value in output["data"].items():
        kind = MIME_TYPES.get(mime)
        vega = _VEGA_TYPE.fullmatch(mime)
        # A picture or HTML that was saved with a chart needs no script from a CDN.
        if vega and data.keys() <= {"text/plain"}:
            kind = _drawn_by(vega[1])
        if mime in data or not isinstance(kind, Converted):
            continue
        if kind.replaces or kind.into not in data:
            alt = f'alt="{html.escape(alternative_text(output, mime, cell))}"'
            data[kind.into] = kind.convert(value).replace(_NO_ALT, alt, 1)


def _is_repr(text: str) -> bool:
    return bool(_REPR.fullmatch(text.strip()))


def _replace_repr(data: Json, cell: Cell) -> None:
    """Replace a repr such as "<Styler at 0x7f>", for builders that lack the richer types."""
    kinds = filter(None, map(shown_as, data))
    richer = [kind for kind in kinds if kind.form != "text"]
    if richer and not any(kind.is_printable for kind in richer):
        data.update(_for_print(data, cell))
    elif "application/pdf" in data:
        data["text/plain"] = f"[Cell {cell.number} shows a PDF here.]"


def _is_prose(latex: str) -> bool:
    """Return True for "Sum $a$ and $b$", which Jupyter shows as a sentence and not a formula."""
    return "$" in latex.strip().strip("$") and "\\begin" not in latex and "\\text" not in latex
