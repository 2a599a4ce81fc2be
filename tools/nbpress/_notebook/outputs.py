"""Cell outputs in one canonical form, whatever their timing or origin."""

from __future__ import annotations

import itertools
import re
from typing import Any

from nbpress._base.files import Json

ANSI = re.compile(r"\x1b\[[0-9;:?]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_CONTROL = re.compile(r"(\r|\n|\x08|\x1b\[[0-9;?]*[A-HJKfhl])")


def joined(text: Any) -> str:
    """Return nbformat's multi-line text, which is a string or a list of lines, as one string."""
    return text if isinstance(text, str) else "".join(text)


def is_json_type(mime: str) -> bool:
    return mime.endswith(("/json", "+json"))


def normalise_output(output: Json) -> Json:
    """Join split text and drop what varies from run to run. Raises on a malformed output."""
    kind = output["output_type"]
    match kind:
        case "stream":
            name = "stderr" if output.get("name") == "stderr" else "stdout"
            return {"output_type": kind, "name": name, "text": joined(output.get("text", ""))}
        case "error":
            return {
                "output_type": kind,
                "ename": str(output.get("ename", "")),
                "evalue": str(output.get("evalue", "")),
                "traceback": [str(line) for line in output.get("traceback") or []],
            }
        case "display_data" | "execute_result":
            return {
                "output_type": kind,
                "data": _normalise_data(output.get("data") or {}),
                "metadata": dict(output.get("metadata") or {}),
            }
    raise ValueError(f"unknown output type {kind!r}")


def _normalise_data(bundle: Json) -> Json:
    """Sort a MIME bundle by type, join its split text, and drop the types that are null."""
    data = {}
    for mime, value in sorted(bundle.items()):
        if value is None:
            continue
        if is_json_type(mime) or isinstance(value, dict):
            data[mime] = value
        else:
            data[mime] = joined(value)
    return data


def settle(outputs: list[Json]) -> list[Json]:
    """Make each run of stream outputs one block per stream, as a terminal would leave it."""
    settled: list[Json] = []
    for is_stream, group in itertools.groupby(outputs, lambda o: o["output_type"] == "stream"):
        run = list(group)
        if not is_stream:
            settled += run
            continue
        # The streams are flushed separately, so their interleaving differs from run to run.
        for name in ("stdout", "stderr"):
            text = last_state("".join(output["text"] for output in run if output["name"] == name))
            if text.strip():
                settled.append({"output_type": "stream", "name": name, "text": text})
    return settled


def last_state(text: str) -> str:
    """Return the text as a terminal would finally show it, such as a progress bar at 100%.

    Carriage returns, backspaces and cursor movements take effect. Colour codes stay.
    """
    if not re.search(r"[\r\x08\x1b]", text):
        return text
    lines, row = [""], 0
    is_rewound = False  # The cursor is back at the start of the line, so new text overwrites.
    for piece in _CONTROL.split(text):
        if piece == "\n":
            row, is_rewound = row + 1, False
            if row == len(lines):
                lines.append("")
        elif piece == "\r":
            is_rewound = True
        elif piece == "\x08":
            lines[row] = lines[row][:-1]
        elif _CONTROL.fullmatch(piece):
            if piece[-1] in "AF":  # Move the cursor up, as by "\x1b[3A".
                row = max(0, row - _steps_up(piece))
                is_rewound = True
            elif piece == "\x1b[2K" or (piece[-1] == "K" and is_rewound):  # Erase the whole line.
                lines[row] = ""
        elif piece:
            if is_rewound:
                lines[row] = _overwrite(lines[row], piece)
            else:
                lines[row] += piece
            is_rewound = False
    kept = "\n".join(lines).rstrip(" \n")
    trailing_space = text[len(text.rstrip()) :]
    if "\n" in trailing_space:
        kept += "\n"
    return kept


def _steps_up(escape: str) -> int:
    """Return the number in an escape that moves the cursor up. Without a number, it moves by 1."""
    digits = escape[2:-1]
    return int(digits[:6]) if digits.isdigit() else 1


def _overwrite(old: str, new: str) -> str:
    """Return the line `old` after `new` is written over its start."""
    if "\x1b" in old or "\x1b" in new:  # With colour codes, a length is no count of columns.
        return new
    return new + old[len(new) :]


def first_error(outputs: list[Json]) -> Json | None:
    return next((output for output in outputs if output["output_type"] == "error"), None)


def is_stderr(output: Json) -> bool:
    return output.get("name") == "stderr"


def traceback_text(error: Json) -> str:
    return ANSI.sub("", "\n".join(error["traceback"])) or f"{error['ename']}: {error['evalue']}"
