"""Turn what libraries really emit into text that can be compared and read.

To support another library, add a line to one of the tables at the end. Outputs are not trusted,
so every pattern takes linear time and nothing is unpacked without a limit.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import html
import itertools
import json
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from nbpress._base.files import Json, encode
from nbpress._notebook.outputs import ANSI, normalise_output

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
WIDGET_MODELS = "nbpress_models"
"""The key under which `with_widgets` puts a widget's state into its view."""

# Elements that a reader does not see at first, and that repeat what is shown or hold documentation.
HIDDEN_CLASSES = {
    "copybutton",  # treescope, as are the next three.
    "deferred_placeholder",
    "loading_message",
    "when_abbr",
    "param-doc-description",  # scikit-learn
}
LINE_CLASSES = {"indented_child"}  # Spans that treescope shows as lines.
PREFORMATTED_CLASSES = {"treescope_root"}

_MOST_UNPACKED_BYTES = 16_000_000
_MOST_COMPRESSION = 200  # zlib can reach 1,000, and HTML seldom passes 20.
_GZIP_START = b"\x1f\x8b\x08\x00"
_MOST_WIDGET_MODELS = 2_000
_MOST_NESTING = 50
_STRUCT_CODES = {"f4": "f", "f8": "d", "i1": "b", "i2": "h", "i4": "i", "u1": "B", "u1c": "B"}
_STRUCT_CODES |= {"u2": "H", "u4": "I", "float32": "f", "float64": "d", "int32": "i"}
# A widget's class and program, and ipympl's copy of the picture that its view has too.
_UNSEEN_STATE = ("_model", "_view", "msg_id", "_esm", "_css", "_data_url")
_MODEL_REFERENCE = re.compile(r"IPY_MODEL_([\w-]+)")
_TREESCOPE_DISPLAY = re.compile(r"treescope_out_\w+")
_TREESCOPE_DEFERRED = re.compile(r'<div style="display: none" id="for_(deferred_\w+)">')
# UUIDs and digests, then the counters of Bokeh and Altair, which depend on the cells before.
_GENERATED_NAME = re.compile(
    r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32,}"
    r"|\bp\d{4,}\b|\b(?:param|view|selector)_?[0-9a-f]+(?:_\d+)?\b"
)

Decoder = tuple[str, str | Callable[[re.Match[str]], str]]
"""A regular expression, and what takes the place of each match."""


def decode_text(text: str) -> str:
    """Return printed text without colours, traceback frames and the like. See `_TEXT`."""
    return _apply(_TEXT, text)


def spell_out_colours(text: str) -> str:
    """Turn each of a terminal's codes for colour or weight into a tag, such as `<ansi 31>`."""
    return re.sub(r"\x1b\[([0-9;:]*+)m", r"<ansi \1>", text)


def decode_script(script: str) -> str:
    """Return JavaScript with its binary arrays as numbers and its random names masked."""
    return mask_generated_names(_apply(_SCRIPT, script))


def decode_html(source: str) -> str:
    """Return HTML with its packed and deferred parts in place, as a browser would have it."""
    return _apply(_HTML, _put_deferred_parts_in_place(_unpack(source)))


def decode_matrices(text: str) -> tuple[str, str]:
    """Return the text with a line for each row of a LaTeX matrix, and the spacing that it lost."""
    if not _MATRIX.search(text):
        return text, ""
    spacing = " ".join(f"<{command}>" for command in re.findall(_LATEX_SPACING, text))
    return _apply(_LATEX, text), spacing


def mask_generated_names(text: str) -> str:
    return _GENERATED_NAME.sub("id", text)


def _apply(decoders: list[Decoder], text: str) -> str:
    for pattern, replacement in decoders:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


def json_as_text(value: Any) -> str:
    """Return a line for each value or list of values, such as `data.0.y: [1.0,  2.5]`."""
    return "\n".join(_json_lines(value, ()))


def _json_lines(value: Any, path: tuple[str, ...]) -> Iterator[str]:
    children: list[tuple[Any, Any]] = []
    if isinstance(value, dict):
        numbers = _numbers(value.get("dtype"), value.get("bdata"))  # One of Plotly's arrays.
        if numbers:
            value = value | {"bdata": numbers}
        children = sorted(value.items())
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        children = list(enumerate(value))
    if children and len(path) < _MOST_NESTING:
        for key, child in children:
            yield from _json_lines(child, (*path, str(key)))
    else:
        # Two spaces make a column, in which a date is taken for data.
        yield f"{'.'.join(path)}: {json.dumps(value, ensure_ascii=False, separators=(',  ', ': '))}"


def _numbers(dtype: Any, encoded: Any) -> list[float] | None:
    """Return the values of a binary array in base 64, or None if it is not one."""
    try:
        data = base64.b64decode(encoded)
        if data.startswith(_GZIP_START):
            data = _inflated(data, min(_MOST_UNPACKED_BYTES, _MOST_COMPRESSION * len(data)))
        return [number for (number,) in struct.iter_unpack(f"<{_STRUCT_CODES[dtype]}", data)]
    except (KeyError, TypeError, ValueError, struct.error):
        return None


def _inflated(packed: bytes, most_bytes: int) -> bytes:
    """Undo zlib or gzip. Raises ValueError if the data are damaged, or more than `most_bytes`."""
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # 32 accepts either header.
    with contextlib.suppress(zlib.error):
        data = inflater.decompress(packed, most_bytes + 1)
        if inflater.eof and len(data) <= most_bytes:
            return data
    raise ValueError("damaged, or too large")


def _spell_out_array(found: re.Match[str]) -> str:
    """Return the numbers of a matched binary array as text, or the match if it is no array."""
    numbers = _numbers(found["dtype"], found["data"].replace("\\u002f", "/"))
    if not numbers:
        return found[0]
    if found["dtype"] == "float32":  # Its further digits in double precision would only distract.
        numbers = [float(f"{number:.7g}") for number in numbers]
    return f"\nvalues: {numbers}\n{found.groupdict().get('shape', '')}"


def join_streamed_displays(outputs: list[Json]) -> Iterator[Json]:
    """Yield the outputs, joining those that treescope sends as the parts of one display."""

    def container(output: Json) -> str:
        found = _TREESCOPE_DISPLAY.search(str(output.get("data", {}).get("text/html", "")))
        return found[0] if found else ""

    for name, parts in itertools.groupby(outputs, container):
        if name:
            source = "".join(str(part["data"]["text/html"]) for part in parts)
            yield {"output_type": "display_data", "data": {"text/html": source}}
        else:
            yield from parts


def _unpack(source: str) -> str:
    """Inflate the HTML that is packed with zlib and base 64. Past the limit it stays packed."""
    room = min(_MOST_UNPACKED_BYTES, _MOST_COMPRESSION * len(source))

    def inflate(found: re.Match[str]) -> str:
        nonlocal room
        try:
            data = _inflated(base64.b64decode(found[1]), room)
        except ValueError:
            room = 0  # It may have cost that much before it failed.
            return found[0]
        room -= len(data)
        return data.decode(errors="replace")

    packed = r'<script type="application/octet-stream"\s*+>(e[A-Za-z0-9+/=]++)</script>'
    return re.sub(packed, inflate, source)


def _put_deferred_parts_in_place(source: str) -> str:
    """Move each array that treescope sends after its tree to its placeholder in the tree."""
    tree, *pieces = _TREESCOPE_DEFERRED.split(source)
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True))

    def filled(placeholder: re.Match[str]) -> str:
        return placeholder[0] + parts.pop(placeholder[1], "")

    tree = re.sub(r'<span id="(deferred_\w+)">', filled, tree)
    return tree + "".join(parts.values())


def with_widgets(outputs: list[Json], state: Json | None) -> list[Json]:
    """Put into each widget's view what it shows, which a notebook keeps apart from its outputs."""
    models = state.get("state") if isinstance(state, dict) else None
    if not isinstance(models, dict):
        return outputs

    def completed(output: Json) -> Json:
        view = output.get("data", {}).get(WIDGET_VIEW)
        if not isinstance(view, dict):
            return output
        view = view | {WIDGET_MODELS: _models_under(str(view.get("model_id")), models)}
        return output | {"data": output["data"] | {WIDGET_VIEW: view}}

    return [completed(output) for output in outputs]


def _models_under(root: str, models: Json) -> list[Json]:
    """Return a widget and those inside it, in the order of the page, without their random ids."""
    found: list[Json] = []
    waiting, seen = [root], set()
    while waiting and len(found) < _MOST_WIDGET_MODELS:
        name = waiting.pop()
        model = models.get(name)
        if name in seen or not isinstance(model, dict) or not isinstance(model.get("state"), dict):
            continue
        seen.add(name)
        state = {
            key: value
            for key, value in model["state"].items()
            if value not in (None, "", [], {}) and not key.startswith(_UNSEEN_STATE)
        }
        buffers = model.get("buffers")
        if buffers:
            state["buffers"] = hashlib.sha256(encode(json.dumps(buffers))).hexdigest()[:12]
        text = json.dumps(state, sort_keys=True)
        waiting += reversed(_MODEL_REFERENCE.findall(text))
        kind = str(model.get("model_name")).removesuffix("Model")
        found.append({kind: json.loads(_MODEL_REFERENCE.sub("widget", text))})
    return found


def widget_as_text(models: Any) -> tuple[str, list[Json]]:
    """Return a line for each value of the widgets, and the outputs that they have captured."""
    if not isinstance(models, list):
        return "", []
    lines, captured = [], []
    for model in models:
        try:
            captured += [normalise_output(output) for output in model["Output"]["outputs"]]
        except (AttributeError, KeyError, TypeError, ValueError):
            lines.append(html.unescape(json_as_text(model)))
    return mask_generated_names("\n".join(lines)), captured


def _log_level(found: re.Match[str]) -> str:
    return {"I": "INFO ", "W": "WARNING ", "E": "ERROR ", "F": "FATAL "}[found[1]]


def _sorted_set(found: re.Match[str]) -> str:
    return f"{{{', '.join(sorted(found[1].split(', ')))}}}"


_TAGS = r"(?:<[^<>\n]*+>)*+"
_TEXT: list[Decoder] = [
    (ANSI.pattern, ""),
    ("\N{MINUS SIGN}", "-"),
    ("[\N{NO-BREAK SPACE}\N{FIGURE SPACE}]", " "),
    # absl starts a record with the time, the thread and the place in the code.
    (r"^([IWEF])\d{4} [\d:.]++ ++\d++ [^\s:]+\.py:\d++\] ", _log_level),
    (r"^([IWEF])\d{4} [\d:.]++ ++\d++ ([^\s:]+\.(?:cc|cpp|cu|h)):\d++\] ", r"\g<1>0000 \2] "),
    # loguru ends the place with a line number.
    (r"(\| [\w.<>]++:[\w<>]++):\d++(?= - )", r"\1"),
    # The order of a set of strings or of names is random. LaTeX's x_{i, j} is no set.
    (r"\{('[^'\n]*+'(?:, '[^'\n]*+')++)\}", _sorted_set),
    (r"(?<![\w^}\\])\{([^\W\d]\w*+(?:, [^\W\d]\w*+)++)\}", _sorted_set),
    # Remarks that %timeit and %time make only now and then.
    (r"^(?:The slowest run took .*|(?:Compiler|Parser)(?: time)? *: [\d.]+ .?s)$\n?", ""),
    # The frames of a printed traceback.
    (r'^  File "[^"\n]*", line \d+.*(?:\n    .*)*+$\n?', ""),
    # The box in which Rich draws them, with the numbered lines of code around each.
    (
        rf"^{_TAGS}[╭┌](?=.{{0,999}}most recent call last).*+"
        rf"(?:\n{_TAGS}│.*+)*+(?:\n{_TAGS}[╰└].*+)?",
        "",
    ),
    # treescope says where a function is defined. That moves with a comment, and with the checkout.
    (r"\bline \d++ of (?:(?:[/~\[]|[A-Z]:)[^\n]{0,500}?|\S{1,500}?)\.py\b", "a line of its file"),
    # A profile: its rows are chosen and sorted by time, and count the kernel's own calls too.
    (r"^ *+\d++ function calls (?:\(\d++ primitive calls\) )?in [\d.]++ seconds$", "(a profile)"),
    (r"^   List reduced from \d++ to .*\n", ""),
    (r"^(   ncalls  tottime  percall .*)(?:\n *+[\d/]++ ++\d++\.\d{3} .*)++", r"\1"),
    # A time stamp in a name is set apart, to be a token of its own.
    (r"_(?=20\d{6}[-_T]\d{6})", "_ "),
]
_SCRIPT: list[Decoder] = [
    # The binary arrays of Plotly, treescope and Bokeh.
    (r'"dtype": ?"(?P<dtype>\w++)", ?"bdata": ?"(?P<data>[^"]*+)"', _spell_out_array),
    (r'"arrayBase64": "(?P<data>[^"]*+)", "arrayDtype": "(?P<dtype>\w++)"', _spell_out_array),
    (
        r'"data":"(?P<data>[^"]*+)"\},"shape":(?P<shape>\[[\d,]*+\]),"dtype":"(?P<dtype>\w++)"',
        _spell_out_array,
    ),
]
_MATRIX = re.compile(r"\\begin\{(?:array|[a-zA-Z]{0,5}matrix)\}")
_LATEX_SPACING = r"\\(?:hspace|[hv]?phantom)\{[^{}]{0,40}\}"
_LATEX: list[Decoder] = [
    # python-control splits a number over columns, to line up the decimal points.
    (r"&(?=\\hspace\{-)", ""),
    (_LATEX_SPACING, ""),
    (r"(?<=[\d.]) ?\\(?:cdot|times) ?10\^\{([-+]?\d{1,3})\}", r"e\1"),
    (r"(\\begin\{\w{1,12}\}(?:\{[^{}]{0,200}\})?)\s*+", r"\1\n"),
    (r"\\\\\s*+", r"\n"),
    (r"(?<=[^\n])(?=\\end\{)", r"\n"),
    (r" ?(?<!\\)& ?", " & "),
]
_HTML: list[Decoder] = [
    # treescope's own program, which is the same in every display.
    (r"(?s)<treescope-run-here>.*?(?:</treescope-run-here>|\Z)", ""),
    (r"(?s)<script>[^<']{0,60}+'treescope-container'.*?(?:</script>|\Z)", ""),
]
