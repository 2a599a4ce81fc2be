"""Cell outputs in one canonical form, whatever their timing or origin."""

from __future__ import annotations

import itertools
import re
from typing import Any

from nbpress._base.files import Json

ANSI = re.compile(r"\x1b\[[0-9;:?]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_CONTROL = re.compile(r"(\r|\n|\x08|\x1b\[[0-9;?]*[A-HJKfhl])")


def joined(text: Any) -> str:
    return text if isinstance(text, str) else "".join(text)


def is_json_type(mime: str) -> bool:
    return mime.endswith(("/json", "+json"))


def normalise_output(output: Json) -> Json:
    """Join split text and drop what varies from run to run. Raises on a malformed output."""
    match kind := output["output_type"]:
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
            data = {
                mime: value if is_json_type(mime) or isinstance(value, dict) else joined(value)
                for mime, value in sorted((output.get("data") or {}).items())
                if value is not None
            }
            return {
                "output_type": kind,
                "data": data,
                "metadata": dict(output.get("metadata") or {}),
            }
    raise ValueError(f"unknown output type {kind!r}")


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
    """Play carriage returns, backspaces and cursor movements; keep colours."""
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
                steps = piece[2:-1]
                row = max(0, row - (int(steps[:6]) if steps.isdigit() else 1))
                is_rewound = True
            elif piece == "\x1b[2K" or (piece[-1] == "K" and is_rewound):  # Erase the whole line.
                lines[row] = ""
        elif piece:
            lines[row] = _overwrite(lines[row], piece) if is_rewound else lines[row] + piece
            is_rewound = False
    kept = "\n".join(lines).rstrip(" \n")
    trailing_space = text[len(text.rstrip()) :]
    return kept + "\n" if "\n" in trailing_space else kept


def _overwrite(old: str, new: str) -> str:
    has_colour = "\x1b" in old or "\x1b" in new
    return new if has_colour else new + old[len(new) :]


def first_error(outputs: list[Json]) -> Json | None:
    return next((output for output in outputs if output["output_type"] == "error"), None)


def is_stderr(output: Json) -> bool:
    return output.get("name") == "stderr"


def traceback_text(error: Json) -> str:
    return ANSI.sub("", "\n".join(error["traceback"])) or f"{error['ename']}: {error['evalue']}"
