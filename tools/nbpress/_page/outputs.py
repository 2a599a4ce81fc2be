"""Reduce outputs to forms that the renderer shows well, in every builder."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Collection
from dataclasses import dataclass

from nbpress._base.files import Json
from nbpress._notebooks.outputs import ANSI, is_stderr

PLOTLY = "application/vnd.plotly.v1+json"
_WIDGET = "application/vnd.jupyter.widget-view+json"
_GLUE = "application/papermill.record/"
_FOR_PRINT = {
    "application/pdf",
    "image/jpeg",
    "image/png",
    "text/latex",
    "text/markdown",
    "text/plain",
}
_FOR_SCREEN = {_WIDGET, "application/javascript", "image/svg+xml", "text/html"}
_RICH_COLOUR = re.compile(r"\x1b\[(?:[0-9]+;)*[34]8;[25];")
_NOT_COLOUR = re.compile(
    r"\x1b\[[0-9;:?]*[A-Za-ln-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1a]"
)


@dataclass(frozen=True)
class OutputFilter:
    is_myst: bool
    widgets: Collection[str]
    """The models whose state the page has."""
    extra_types: Collection[str]
    """MIME types for which the project has a renderer of its own."""

    def apply(self, outputs: list[Json], tags: set[str]) -> list[Json]:
        """MyST-NB acts on the `remove-` tags itself, and may need the outputs for `glue`."""
        if not self.is_myst:
            outputs = [
                o for o in outputs if not tags & {"remove-output", f"remove-{o.get('name')}"}
            ]
        return [shown for output in outputs if (shown := self._one(output))]

    def _one(self, output: Json) -> Json | None:
        if output["output_type"] == "stream":
            output = output | {"text": _NOT_COLOUR.sub("", output["text"])}
            return self._coloured(output, output["text"])
        if output["output_type"] == "error":
            lines = output["traceback"] or [f"{output['ename']}: {output['evalue']}"]
            return self._coloured(output | {"traceback": lines}, "\n".join(lines))
        data = self._bundle(output["data"])
        if set(data) == {"text/plain"}:
            return self._coloured(output | {"data": data}, data["text/plain"])
        return output | {"data": data} if data else None

    def _bundle(self, bundle: Json) -> Json:
        known = _FOR_PRINT | _FOR_SCREEN
        data = {
            mime: value
            for mime, value in bundle.items()
            if (mime in known and isinstance(value, dict if mime == _WIDGET else str))
            or (self.is_myst and (mime in self.extra_types or mime.startswith(_GLUE)))
        }
        if _is_prose(data.get("text/latex", "")):
            data.setdefault("text/markdown", data.pop("text/latex"))
        if _WIDGET in data and data[_WIDGET].get("model_id") not in self.widgets:
            del data[_WIDGET]
        if PLOTLY in bundle and PLOTLY not in data:
            figure = json.dumps(bundle[PLOTLY]).replace("<", "\\u003c")
            script = f'<script type="application/json">{figure}</script>'
            data["text/html"] = f'<div class="nbpress-plotly">{script}</div>'
        for mime in ("image/gif", "image/webp"):
            if isinstance(bundle.get(mime), str) and "text/html" not in data:
                address = html.escape(f"data:{mime};base64,{''.join(bundle[mime].split())}")
                data["text/html"] = f'<img alt="" src="{address}">'
        if data.keys() & (_FOR_SCREEN | {"application/pdf"}):
            data.setdefault("text/plain", "[This output cannot be shown in this format.]")
        return data

    def _coloured(self, output: Json, text: str) -> Json:
        """MyST-NB knows only the 16 basic colours."""
        is_styled_result = "data" in output and "\x1b" in text
        if not self.is_myst or not (is_styled_result or _RICH_COLOUR.search(text)):
            return output
        from nbconvert.filters.ansi import ansi2html

        kind = "stderr" if is_stderr(output) else "traceback" if "traceback" in output else "stream"
        block = f'<div class="highlight"><pre>{ansi2html(text)}</pre></div>'
        block = f'<div class="nbpress-ansi output {kind}">{block}</div>'
        data = {"text/html": block, "text/plain": ANSI.sub("", text)}
        return {"output_type": "display_data", "data": data, "metadata": {}}


def _is_prose(latex: str) -> bool:
    """Tell "Sum $a$ and $b$", which Jupyter shows as a sentence, from one formula."""
    return "$" in latex.strip().strip("$") and "\\begin" not in latex and "\\text" not in latex
