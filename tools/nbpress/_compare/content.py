"""Sort a cell's outputs into the texts and pictures that are compared."""

from __future__ import annotations

import base64
import collections
import itertools
import re
from dataclasses import dataclass, field
from typing import Any

from nbpress._base.files import Json, encode
from nbpress._compare import decoders, markup
from nbpress._compare.decoders import WIDGET_MODELS, WIDGET_VIEW
from nbpress._compare.logs import LOG_LEVEL
from nbpress._compare.model import Picture, TextOrigin
from nbpress._notebook.outputs import ANSI, is_json_type, is_stderr, settle

# These hold an id or the date of their making, and the same output has a better form beside them.
_SKIPPED_TYPES = (
    "application/pdf",
    "application/vnd.bokehjs",
    "application/vnd.google.colaboratory",
    "application/vnd.holoviews",
    "application/vnd.jupyter.widget",
)
CHART_TYPES = ("application/vnd.plotly", "application/vnd.vega")
_TEXT_SOURCES: dict[str, TextOrigin] = {"text/latex": "LaTeX", "text/markdown": "Markdown"}
_WITH_FORMULAS: set[TextOrigin] = {"LaTeX", "Markdown", "HTML"}
_STAND_IN_TEXT = re.compile(r"<[^\n]*>")  # As in "<Figure size 640x480 with 1 Axes>".

# A warning's place, its category and message, and the line of code that it points at.
_PYTHON_WARNING = re.compile(
    r"^(?>.*?:\d+: (?=\w+: ))(?P<message>.*\n(?:(?:\S.*)?\n){0,20}?)  \S.*$", re.MULTILINE
)
# Python gives these only while it has no bytecode of a module, as in a fresh checkout.
_COMPILER_WARNING = re.compile(r"SyntaxWarning: |DeprecationWarning: invalid (?:octal )?escape")
# Warnings, and whatever a C++ library logs: both tell of the machine.
_LOGGED_WARNING = re.compile(r"(?i:warn|deprecat)|^[IWEF]\d{4} |: [IWEF] ")


@dataclass
class CellOutput:
    printed: list[str] = field(default_factory=list)
    """Standard output, and the results that have only a plain form."""
    errors: list[str] = field(default_factory=list)
    displays: list[dict[TextOrigin, str]] = field(default_factory=list)
    """Each rich output in all its forms, the most readable first."""
    logged: list[str] = field(default_factory=list)
    """The lines of standard error. Warnings are among them only in an exact reading."""
    pictures: list[Picture] = field(default_factory=list)

    # Only an exact reading has the rest.
    coloured: list[str] = field(default_factory=list)
    """What was printed in colour, with a tag for each change of colour."""
    order: list[str] = field(default_factory=list)
    """A word for each output in turn, such as "text" or "picture"."""

    def displays_as_one(self) -> dict[TextOrigin, str]:
        """Join the texts of all the displays, form by form."""
        texts: dict[TextOrigin, list[str]] = collections.defaultdict(list)
        for forms in self.displays:
            for source, text in forms.items():
                texts[source].append(text)
        return {source: "\n\n".join(found) for source, found in texts.items()}


def read_runs(runs: list[list[Json]], is_exact: bool = False) -> list[CellOutput]:
    """Return the content of each run. With `is_exact`, keep what may differ between machines."""
    views = [output.get("data", {}).get(WIDGET_VIEW) for output in itertools.chain(*runs)]
    # An older baseline has no widget state, and the lack of it is no difference.
    reads_widgets = all(WIDGET_MODELS in view for view in views if isinstance(view, dict))
    contents: list[CellOutput] = []
    for outputs in runs:
        first_equal = runs.index(outputs)
        if first_equal < len(contents):
            contents.append(contents[first_equal])
        else:
            contents.append(CellOutput())
            _read_outputs(outputs, contents[-1], reads_widgets, is_exact)
    return contents


def _read_outputs(
    outputs: list[Json], content: CellOutput, reads_widgets: bool, is_exact: bool
) -> None:
    """Add each output to the part of `content` where it is compared."""
    for output in decoders.join_streamed_displays(settle(outputs)):
        if is_stderr(output):
            content.logged += _logged_lines(output["text"], is_exact)
            continue
        if output["output_type"] == "stream":
            _read_printed(output["text"].removesuffix("\n"), content, is_exact)
        elif output["output_type"] == "error":
            # Not the traceback, whose files and line numbers move when code is only rearranged.
            message = f"{output['ename']}: {output['evalue']}"
            content.errors.append(decoders.decode_text(message))
        else:
            _read_bundle(output["data"], content, reads_widgets, is_exact)
        name = _name_of(output)
        if is_exact and content.order[-1:] != [name]:
            content.order.append(name)


def _name_of(output: Json) -> str:
    if output["output_type"] == "error":
        return "error"
    types = output.get("data", {}).keys() - {"text/plain"}
    if any(mime.startswith("image/") for mime in types):
        return "picture"
    return "rich output" if types else "text"


def _read_printed(text: str, content: CellOutput, is_exact: bool) -> None:
    content.printed.append(decoders.decode_text(text))
    if not is_exact:
        return
    coloured = decoders.spell_out_colours(text)
    if coloured != text:
        content.coloured.append(decoders.decode_text(coloured))


def _logged_lines(text: str, is_exact: bool) -> list[str]:
    """Return the lines of standard error that count.

    Warnings depend on the machine, so they count only if `is_exact`. Even then their place and
    their line of code do not, as those of a traceback do not.
    """

    def message(warning: re.Match[str]) -> str:
        if not is_exact or _COMPILER_WARNING.match(warning["message"]):
            return ""
        return warning["message"]

    text = decoders.decode_text(_PYTHON_WARNING.sub(message, ANSI.sub("", text)))
    lines = filter(str.strip, text.split("\n"))
    return [line for line in lines if is_exact or not _is_warning(line)]


def _is_warning(line: str) -> bool:
    """Return True if a line of standard error is a warning, and no DEBUG or INFO record.

    A record's level comes before its message, which may have any word in it.
    """
    found = _LOGGED_WARNING.search(line)
    return bool(found and not LOG_LEVEL.search(line, 0, found.start()))


def _read_bundle(bundle: Json, content: CellOutput, reads_widgets: bool, is_exact: bool) -> None:
    """Add a display's MIME bundle to `content`, without the forms that only repeat another."""
    rich: dict[str, Any] = {
        mime: value for mime, value in sorted(bundle.items()) if not mime.startswith(_SKIPPED_TYPES)
    }
    if any(mime.startswith(CHART_TYPES) for mime in rich):
        rich.pop("text/html", None)  # The same chart again, inside a script.
    if "image/png" in rich:
        rich.pop("image/jpeg", None)  # Pillow gives the same picture in both.
    raw_plain = str(rich.pop("text/plain", ""))
    plain = decoders.decode_text(raw_plain)
    if rich and _STAND_IN_TEXT.fullmatch(plain):
        plain = ""
    forms: dict[TextOrigin, str] = {}
    view = bundle.get(WIDGET_VIEW)
    if reads_widgets and isinstance(view, dict):
        forms["widget"], captured = decoders.widget_as_text(view[WIDGET_MODELS])
        _read_outputs(captured, content, reads_widgets=False, is_exact=is_exact)
    for mime, value in rich.items():
        for source, text in _read_form(mime, value, content.pictures, is_exact).items():
            if source in forms:
                forms[source] += f"\n{text}"
            else:
                forms[source] = text
    forms = {source: decoders.decode_text(text) for source, text in forms.items() if text}
    for source in sorted(forms.keys() & _WITH_FORMULAS):
        forms[source], spacing = decoders.decode_matrices(forms[source])
        if is_exact and spacing:
            forms["style"] = f"{forms.get('style', '')}\n{spacing}"
    if "table" in forms and "chart" not in forms:
        # A data frame's plain form and its LaTeX only repeat the table, wrapped and cut otherwise.
        content.displays.append({name: text for name, text in forms.items() if name != "LaTeX"})
    elif forms:
        content.displays.append({"output": plain, **forms})
    elif plain:
        _read_printed(raw_plain, content, is_exact)


def _read_form(
    mime: str, value: Any, pictures: list[Picture], is_exact: bool
) -> dict[TextOrigin, str]:
    """Return the texts in one form of a display, and add its pictures to `pictures`."""
    if mime.startswith(CHART_TYPES):
        return {"chart": decoders.mask_generated_names(decoders.json_as_text(value))}
    if is_json_type(mime) or not isinstance(value, str):
        return {"data": decoders.json_as_text(value)}
    if mime == "text/html":
        html = markup.read(decoders.decode_html(value), is_exact=is_exact)
        pictures += html.pictures
        text_source: TextOrigin = "table" if html.is_table else "HTML"
        return {text_source: html.text, "chart": html.scripts, "style": html.styled_text}
    if mime == "image/svg+xml":
        pictures.append(Picture(mime, base64.b64encode(encode(value)).decode()))
        pictures += markup.take_out_pictures(value)[1]
    elif mime.startswith("image/"):
        pictures.append(Picture(mime, value))
    elif mime.endswith("javascript"):
        return {"chart": decoders.decode_script(value)}
    else:
        return {_TEXT_SOURCES.get(mime, "data"): value}
    return {}
