"""Sort a cell's outputs into the texts and pictures that are compared."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from nbpress._base.files import Json
from nbpress._compare import charts, markup, noise
from nbpress._compare.pictures import Drawing, Picture, Raster
from nbpress._compare.tokens import tokenise
from nbpress._notebook.outputs import ANSI, is_json_type, is_stderr, settle

# These hold an id or the date of their making, and the same output has a better form beside them.
_SKIPPED_TYPES = (
    "application/pdf",
    "application/vnd.bokehjs",
    "application/vnd.google.colaboratory",
    "application/vnd.holoviews",
    "application/vnd.jupyter.widget",
)
_STAND_IN_TEXT = re.compile(r"<[^\n]*>")  # As in "<Figure size 640x480 with 1 Axes>".
_PYTHON_WARNING = re.compile(r"^(?>.*?:\d+: \w+: ).*\n(?:(?:\S.*)?\n){0,20}?  \S.*$", re.MULTILINE)
_NO_NUMBERS = ("nan", "inf", "none")
_LOGGED_WARNING = re.compile(r"(?i:warn|deprecat)|^[IWEF]\d{4} |: [IWEF] ")


@dataclass
class Comparable:
    plain: list[str] = field(default_factory=list)
    """Standard output, exceptions and the plain form of each result."""
    rich: list[str] = field(default_factory=list)
    """The text of HTML, JSON, LaTeX and the like."""
    logged: list[str] = field(default_factory=list)
    """The lines of standard error that are no warnings."""
    pictures: list[Picture] = field(default_factory=list)


def read_outputs(outputs: list[Json]) -> Comparable:
    content = Comparable()
    for output in settle(outputs):
        if is_stderr(output):
            lines = _PYTHON_WARNING.sub("", ANSI.sub("", output["text"])).split("\n")
            content.logged += [line for line in lines if not _LOGGED_WARNING.search(line)]
        elif output["output_type"] == "stream":
            content.plain.append(output["text"].removesuffix("\n"))
        elif output["output_type"] == "error":
            # Not the traceback, whose files and line numbers move when code is only rearranged.
            content.plain.append(f"{output['ename']}: {output['evalue']}")
        else:
            _read_bundle(output["data"], content)
    return content


def _read_bundle(bundle: Json, content: Comparable) -> None:
    forms: dict[str, Any] = {
        mime: value for mime, value in sorted(bundle.items()) if not mime.startswith(_SKIPPED_TYPES)
    }
    if any(map(charts.is_chart_type, forms)):
        forms.pop("text/html", None)  # The same chart again, inside a script.
    plain = str(forms.pop("text/plain", ""))
    if plain and not (forms and _STAND_IN_TEXT.fullmatch(plain)):
        content.plain.append(plain)
    for mime, value in forms.items():
        if is_json_type(mime) or not isinstance(value, str):
            content.rich.append(charts.as_text(value, charts.is_chart_type(mime)))
        elif mime in ("text/html", "image/svg+xml"):
            text, embedded = markup.read(value)
            if mime == "text/html":
                content.rich.append(text)
            else:
                content.pictures.append(Drawing(text))
            content.pictures += map(Raster, embedded)
        elif mime.startswith("image/"):
            content.pictures.append(Raster(value))
        elif mime.endswith("javascript"):
            content.rich.append(charts.script_as_text(value))
        else:
            content.rich.append(value)


def paired_texts(runs: list[Comparable]) -> Iterator[list[str]]:
    """Yield each kind of text as all the runs have it, the most readable kind first."""
    yield [noise.tidy("\n".join(run.plain)) for run in runs]
    yield [noise.tidy("\n".join(run.rich)) for run in runs]
    if any(run.logged != runs[0].logged for run in runs):
        yield _lines_in_every_log([run.logged for run in runs])


def _lines_in_every_log(logs: list[list[str]]) -> list[str]:
    """Messages on standard error come and go with the machine, but a logged result counts.

    So a line is compared only if each run has its words, and equally often.
    """
    by_wording: list[dict[tuple[str, ...], list[str]]] = []
    for log in logs:
        by_wording.append(collections.defaultdict(list))
        for line in log:
            by_wording[-1][_wording(line)].append(line)
    shared = [
        wording
        for wording, lines in by_wording[0].items()
        if all(len(other.get(wording, ())) == len(lines) for other in by_wording)
    ]
    return ["\n".join(line for wording in shared for line in log[wording]) for log in by_wording]


def _wording(line: str) -> tuple[str, ...]:
    """Return what stays the same when the line's values change, in size or in number."""
    words = (token for token in tokenise(line) if token.kind in ("word", "reading"))
    return tuple(token.shape for token in words if token.text.lower() not in _NO_NUMBERS)
