"""JSON and scripts as text, with the binary arrays of Plotly spelt out."""

from __future__ import annotations

import base64
import json
import re
import struct
from collections.abc import Iterator
from typing import Any

_STRUCT_CODES = {"f4": "f", "f8": "d", "i1": "b", "i2": "h", "i4": "i"}
_STRUCT_CODES |= {"u1": "B", "u1c": "B", "u2": "H", "u4": "I"}
_BINARY_ARRAY = re.compile(r'"dtype": ?"(\w+)", ?"bdata": ?("[^"]*")')
# UUIDs and digests, then the counters of Bokeh and Altair, which depend on the cells before.
_GENERATED_NAME = re.compile(
    r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32,}"
    r"|\bp\d{4,}\b|\b(?:param|view|selector)_?[0-9a-f]+(?:_\d+)?\b"
)


def is_chart_type(mime: str) -> bool:
    return mime.startswith(("application/vnd.plotly", "application/vnd.vega"))


def as_text(value: Any, is_chart: bool) -> str:
    """Return a line for each value or list of values, such as `data.0.y:  1.0  2.5`."""
    text = "\n".join(_lines(value, ""))
    return _GENERATED_NAME.sub("id", text) if is_chart else text


def script_as_text(script: str) -> str:
    def spell_out(found: re.Match[str]) -> str:
        return str(_unpacked(found[1], found[2].strip('"').replace("\\u002f", "/")) or found[0])

    return _GENERATED_NAME.sub("id", _BINARY_ARRAY.sub(spell_out, script))


def _lines(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict) and (numbers := _unpacked(value.get("dtype"), value.get("bdata"))):
        value = value | {"bdata": numbers}
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from _lines(value[key], f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from _lines(item, f"{path}.{index}")
    else:
        # Two spaces make a column, in which a date is taken for data.
        yield f"{path}: {json.dumps(value, ensure_ascii=False, separators=(',  ', ': '))}"


def _unpacked(dtype: Any, encoded: Any) -> list[float] | None:
    try:
        records = struct.iter_unpack(f"<{_STRUCT_CODES[dtype]}", base64.b64decode(encoded))
        return [number for (number,) in records]
    except (KeyError, TypeError, ValueError, struct.error):
        return None
