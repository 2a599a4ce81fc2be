"""What an author has removed from a page, and so must be in no file of the site."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from nbpress._base.files import Json
from nbpress._notebook import source_offsets
from nbpress._notebook.model import Cell
from nbpress._notebook.outputs import is_stderr, settle

THUMBNAIL = "nbsphinx-thumbnail"
MYST_SETTINGS = ("nb_remove_code_outputs", "nb_output_stderr")
"""The settings of conf.py by which MyST-NB removes outputs."""

_PLACEHOLDER = "[removed from the page]"
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/svg+xml")
# How a view names its widget, also inside HTML, and how one widget names another.
_WIDGET_ID = re.compile(r'(?:model_id\\*": ?\\*"|IPY_MODEL_)([\w-]+)')


@dataclass(frozen=True)
class Removal:
    """Which outputs of one cell its page leaves out."""

    is_whole: bool = False
    """All of them, except for the thumbnail and for glued values."""
    streams: tuple[str, ...] = ()
    """Holds "stdout" or "stderr" if the cell removes that."""
    hides_stderr: bool = False
    """By the setting `stderr = "hide"`, under which standard error is no output at all."""
    keeps_glue: bool = False
    is_thumbnail: bool = False
    thumbnail_index: int | None = None

    def __bool__(self) -> bool:
        return self.is_whole or bool(self.streams) or self.hides_stderr

    @property
    def words(self) -> list[str]:
        """How a download states it: "all", or the names of streams."""
        if self.is_whole:
            return ["all"]
        names = set(self.streams)
        if self.hides_stderr:
            names.add("stderr")
        return sorted(names)

    def without_hidden_stderr(self, outputs: list[Json]) -> list[Json]:
        if not self.hides_stderr:
            return outputs
        return [output for output in outputs if not is_stderr(output)]

    def remaining(self, outputs: list[Json]) -> list[Json]:
        """Return the outputs that are not removed."""
        outputs = self.without_hidden_stderr(outputs)
        return [output for output in outputs if not self._removes(output)]

    def blanked(self, outputs: list[Json]) -> list[Json]:
        """Return the outputs with a placeholder for each removed one, and with the thumbnail.

        The placeholders keep the positions by which an author names a picture. They also still
        tell that the cell raised an error, or wrote to standard error.
        """
        outputs = self.without_hidden_stderr(outputs)
        if self.thumbnail_index is not None:
            outputs = settle(outputs)  # The index counts outputs as the page would show them.
        thumbnail = self._thumbnail(outputs)
        blanked = []
        for index, output in enumerate(outputs):
            if not self._removes(output):
                blanked.append(output)
            elif index == thumbnail:
                blanked.append(output | {"data": _pictures_in(output)})
            else:
                blanked.append(_placeholder(output))
        return blanked

    def _removes(self, output: Json) -> bool:
        if self.keeps_glue and "scrapbook" in output.get("metadata", {}):
            return False
        return self.is_whole or output.get("name") in self.streams

    def _thumbnail(self, outputs: list[Json]) -> int | None:
        """Return the index of the output that stands for the notebook in a gallery."""
        pictures = [index for index, output in enumerate(outputs) if _pictures_in(output)]
        if not self.is_thumbnail or not pictures:
            return None
        if self.thumbnail_index in pictures:
            return self.thumbnail_index
        return pictures[-1]


def is_removed(cell: Cell) -> bool:
    return "remove-cell" in _tags(cell) or cell.metadata.get("nbsphinx") == "hidden"


def is_removed_text(cell: Cell) -> bool:
    """Return True for a removed Markdown or raw cell.

    Removed code does not count, since it stays in the download so that the notebook runs.
    """
    return cell.kind != "code" and is_removed(cell)


def is_thumbnail(cell: Cell) -> bool:
    return THUMBNAIL in cell.metadata or THUMBNAIL in cell.tags


def myst_defaults(conf: Mapping[str, Any], notebook_metadata: Json) -> Json:
    """Return MyST-NB's options for removing outputs, as conf.py and then the notebook set them."""
    from_conf = {name.removeprefix("nb_"): conf.get(name) for name in MYST_SETTINGS}
    return from_conf | _table(notebook_metadata, "mystnb")


def removal_of(cell: Cell, hides_stderr: bool = False, myst: Json | None = None) -> Removal:
    """Read a cell's tags and metadata. `myst` is `myst_defaults`, if MyST-NB is the renderer."""
    if cell.kind != "code":  # Its outputs are the values of its `{eval}` expressions.
        return Removal(is_whole=is_removed(cell), hides_stderr=hides_stderr)
    tags = _tags(cell)
    if myst is not None:
        # "render" is the key's old name, which MyST-NB still reads.
        key = "mystnb" if "mystnb" in cell.metadata else "render"
        options = myst | _table(cell.metadata, key)
        if options["remove_code_outputs"] is True:
            tags.add("remove-output")
        if options["output_stderr"] in ("remove", "remove-warn"):
            tags.add("remove-stderr")
    if "remove-output" not in tags and not is_removed(cell):
        streams = tuple(name for name in ("stdout", "stderr") if f"remove-{name}" in tags)
        return Removal(streams=streams, hides_stderr=hides_stderr)
    index = _table(cell.metadata, THUMBNAIL).get("output-index")
    return Removal(
        is_whole=True,
        hides_stderr=hides_stderr,
        keeps_glue=myst is not None,
        is_thumbnail=is_thumbnail(cell),
        thumbnail_index=index if isinstance(index, int) else None,
    )


def widgets_shown(models: Json, outputs: Iterable[list[Json]]) -> Json:
    """Return the widgets that these outputs show, those inside them, and links between them."""
    shown: set[str] = set()
    waiting = _widgets_named_in(list(outputs))
    while waiting:
        name = waiting.pop()
        if name in models and name not in shown:
            shown.add(name)
            waiting += _widgets_named_in(models[name])
    kept = {}
    for name, model in models.items():
        is_link = isinstance(model, dict) and str(model.get("model_name")).endswith("LinkModel")
        links_shown_widgets = is_link and shown.issuperset(_widgets_named_in(model))
        if name in shown or links_shown_widgets:
            kept[name] = model
    return kept


def _widgets_named_in(value: Any) -> list[str]:
    return _WIDGET_ID.findall(json.dumps(value))


def without_removed_text(text: str, cells: Iterable[Cell]) -> str | None:
    """Return a text notebook without the lines of its removed Markdown and raw cells.

    Return None if one of those lines is not found, as can happen in a custom format.
    """
    # As prose, a raw cell's line is looked for only where it fills a line of the file.
    sought = []
    for cell in cells:
        kind = "code" if cell.kind == "code" else "markdown"
        sought.append(Cell(kind, cell.source, cell.number, metadata=cell.metadata))
    places = source_offsets.in_text(text, tuple(sought))
    kept, position = [], 0
    for cell in filter(is_removed_text, sought):
        lines = list(source_offsets.lines(cell.source))
        starts = places[cell.number].in_file
        if len(starts) != len(lines):
            return None
        if lines:
            kept.append(text[position : starts[0]])
            _, last_line = lines[-1]
            position = starts[-1] + len(last_line)
    return "".join(kept) + text[position:]


def _tags(cell: Cell) -> set[str]:
    return {tag.replace("_", "-") for tag in cell.tags}


def _table(metadata: Json, key: str) -> Json:
    value = metadata.get(key)
    return value if isinstance(value, dict) else {}


def _pictures_in(output: Json) -> Json:
    return {mime: data for mime, data in output.get("data", {}).items() if mime in _PICTURE_TYPES}


def _placeholder(output: Json) -> Json:
    if output["output_type"] == "stream":
        return output | {"text": _PLACEHOLDER}
    if output["output_type"] == "error":
        return {"output_type": "error", "ename": "Error", "evalue": _PLACEHOLDER, "traceback": []}
    return {"output_type": "display_data", "data": {"text/plain": _PLACEHOLDER}, "metadata": {}}
