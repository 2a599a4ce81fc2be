"""Put cells or outputs into an .ipynb, leaving all else as its editor saved it."""

from __future__ import annotations

import itertools
import json
import re
import urllib.parse
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, TextFile, digest, dump_json, without_keys
from nbpress._notebook import header
from nbpress._notebook.agreement import Content
from nbpress._notebook.file import RUN_STAMPS, CellSlot, NotebookFile, slots
from nbpress._notebook.model import to_json, widget_metadata, widget_state
from nbpress._notebook.outputs import normalise_output
from nbpress._notebook.privacy import PERSONAL_COLAB_KEYS
from nbpress._notebook.source_offsets import cell_texts

_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_SAVED_AS_LINES = ("image/svg+xml", "application/javascript")
_COLAB_KEYS_TO_REMOVE = PERSONAL_COLAB_KEYS - {"last_runtime"}  # It names no person.


def create_ipynb(path: Path, name: str, twin: NotebookFile) -> NotebookFile:
    """Return, in memory, a new .ipynb with the cells and the metadata of a text notebook."""
    metadata = header.for_new_file(twin)
    settings = twin.notebook.metadata.get("jupytext", {})
    kept = without_keys(settings, {"text_representation", "default_lexer"})
    if kept:
        metadata["jupytext"] = kept
    data = dump_json(to_json([], dict(sorted(metadata.items()))))
    blank = NotebookFile.parse(TextFile(path, name, data), "ipynb")
    return update_ipynb(blank, twin.cells, {})[0]


def update_ipynb(
    version: NotebookFile,
    cells: Sequence[Content],
    header_changes: Json,
    outdated_outputs: Collection[int] = (),
) -> tuple[NotebookFile, list[Problem]]:
    """Return the file with these cells, and what its author should be told.

    An edited cell loses its outputs, and so does each whose number is in `outdated_outputs`.
    """
    saved = version.document["cells"]
    remarks, entries = [], []
    plan = slots(version, cells)
    for number, slot in enumerate(plan, 1):
        old: Json = {}
        if slot.index is not None:
            old = saved[slot.index]
        entry = old
        if slot.new != slot.old:
            entry = _edited(version, slot, old)
        if _loses_outputs(slot, outdated_outputs):
            entry = _without_outputs(entry)
            if old.get("outputs"):
                cause = "cleared its output, which came from the code before the edit"
                remarks.append(Problem(version.name, cause, cell=number))
        entries.append(entry)
    if int(version.document.get("nbformat_minor") or 0) >= 5:
        entries = _with_ids(entries, plan)

    document: Json = version.document | {"cells": entries}
    if header_changes:
        metadata = dict(document.get("metadata") or {})
        for key, value in header_changes.items():
            metadata[key] = header.ordered_like(metadata.get(key), value)
        removed = {key for key, value in header_changes.items() if value is None}
        document["metadata"] = without_keys(metadata, removed)
    public = _without_personal_metadata(document)
    if public != document:
        remarks.append(Problem(version.name, "removed Colab's personal metadata"))
    if public == version.document:
        return version, remarks
    draft = _with_untouched_cells(version, public)
    result = version.rewritten([draft], lambda new: new.cells == list(cells))
    if result:
        return result, remarks
    held = set(version.with_saved_text(draft).cells)
    wrong = next((cell for cell in cells if cell not in held), cells[0])
    cause = "cannot hold this cell: it would read back differently"
    raise ProjectError(Problem(version.name, cause, "reword or move it", detail=str(wrong)))


def _loses_outputs(slot: CellSlot, outdated_outputs: Collection[int]) -> bool:
    if not slot.old or not slot.new:
        return False
    return slot.old.body != slot.new.body or slot.old.number in outdated_outputs


def replace_outputs(
    version: NotebookFile, outputs: Mapping[int, list[Json]], widgets: Json
) -> NotebookFile:
    """Give the cells with these numbers new outputs, and add the states of their `widgets`."""
    cells = list(version.document["cells"])
    counts = [entry.get("execution_count") for entry in cells]
    highest_count = max((count for count in counts if type(count) is int), default=0)
    unused_counts = itertools.count(highest_count + 1)
    for number, new in outputs.items():
        entry = cells[number - 1]
        count = entry.get("execution_count") or next(unused_counts)
        old = entry.get("outputs") or []
        written = [_as_saved(output, count, old) for output in new]
        cells[number - 1] = entry | {"execution_count": count, "outputs": written}
    document: Json = version.document | {"cells": cells}
    if widgets:
        saved = widget_state(version.notebook.metadata) or {}
        merged = widget_metadata(saved.get("state", {}) | widgets)
        document["metadata"] = (document.get("metadata") or {}) | {"widgets": merged}
    draft = _with_untouched_cells(version, document)
    result = version.rewritten([draft], lambda new: new.cells == version.cells)
    if result:
        return result
    cause = "cannot hold the new outputs: it would read back differently"
    raise ProjectError(Problem(version.name, cause, "run and save it in Jupyter"))


def _as_saved(output: Json, count: int, old_outputs: list[Json]) -> Json:
    """Spell an output as Jupyter does, so that its next save changes no line.

    An output that the cell already has, in `old_outputs`, keeps its present spelling.
    """
    for old in old_outputs:
        if normalise_output(old) == output:
            return old
    saved = dict(output)
    if "text" in output:
        saved["text"] = output["text"].splitlines(keepends=True)
    if "data" in output:
        saved["data"] = {mime: _data_as_saved(mime, data) for mime, data in output["data"].items()}
    if output["output_type"] == "execute_result":
        saved["execution_count"] = count
    return dict(sorted(saved.items()))


def _data_as_saved(mime: str, data: Any) -> Any:
    """Split text into a list of lines, for the MIME types that Jupyter saves in that way."""
    if isinstance(data, str) and (mime.startswith("text/") or mime in _SAVED_AS_LINES):
        return data.splitlines(keepends=True)
    return data


def _edited(version: NotebookFile, slot: CellSlot, old: Json) -> Json:
    """Return the JSON of the cell `slot.new`. `old` is its JSON so far, or {} for a new cell."""
    assert slot.new
    cell = slot.new
    removed_options: set[str] = set()
    if slot.old:
        removed_options = slot.old.options.keys() - cell.options.keys()
    metadata = cell.metadata_over(without_keys(old.get("metadata") or {}, removed_options))
    if slot.old and slot.old.body == cell.body:
        return old | {"metadata": metadata}

    entry = old | {"cell_type": cell.kind, "metadata": metadata, "source": cell.source}
    if not isinstance(old.get("source"), str):  # Most editors save a list of lines.
        entry["source"] = re.findall(r"[^\n]*\n|[^\n]+", cell.source)
    if cell.kind == "code":
        entry = without_keys(entry, {"attachments"}) | {"execution_count": None, "outputs": []}
    else:
        entry = without_keys(entry, {"execution_count", "outputs"})
        attachments = _attachments_used(version, cell) | (old.get("attachments") or {})
        if attachments:
            entry["attachments"] = attachments
    if not old:
        return dict(sorted(entry.items()))
    return entry


def _attachments_used(version: NotebookFile, cell: Content) -> Json:
    """Return the attachments that the cell links to, from whichever cell of the file has them.

    So an image follows its link into a cell that was split off or joined.
    """
    source = urllib.parse.unquote(cell.source)
    if "attachment:" not in source:
        return {}
    used = {}
    for entry in version.document["cells"]:
        for name, bundle in (entry.get("attachments") or {}).items():
            if f"attachment:{urllib.parse.unquote(name)}" in source:
                used[name] = bundle
    return used


def _without_outputs(entry: Json) -> Json:
    entry = entry | {"metadata": without_keys(entry.get("metadata") or {}, RUN_STAMPS)}
    if entry["cell_type"] == "code":
        entry |= {"execution_count": None, "outputs": []}
    return entry


def _with_ids(entries: list[Json], plan: list[CellSlot]) -> list[Json]:
    """Give an id to each new cell. The same edit gives the same id on every machine."""
    used = {str(entry.get("id")) for entry in entries}
    named = []
    for entry, slot in zip(entries, plan, strict=True):
        if slot.index is None:
            name = digest(str(slot.new))[:8]
            while name in used:
                name = digest(name)[:8]
            used.add(name)
            entry = dict(sorted((entry | {"id": name}).items()))
        named.append(entry)
    return named


def _without_personal_metadata(document: Json) -> Json:
    """Return the document without what Colab saves about the person who ran it."""
    cells = []
    for entry in document["cells"]:
        if "executionInfo" in (entry.get("metadata") or {}):
            entry = entry | {"metadata": without_keys(entry["metadata"], {"executionInfo"})}
        cells.append(entry)
    public = document | {"cells": cells}
    metadata = document.get("metadata")
    if isinstance(metadata, dict) and isinstance(metadata.get("colab"), dict):
        colab = metadata["colab"]
        personal = {key for key in _COLAB_KEYS_TO_REMOVE if colab.get(key)}
        public["metadata"] = metadata | {"colab": without_keys(colab, personal)}
    return public


def _with_untouched_cells(version: NotebookFile, document: Json) -> str:
    """Serialise the document, taking the text of each unchanged cell from the file.

    Python would spell some numbers in outputs differently than the editor did.
    """
    old_texts = cell_texts(version.file.saved_text)
    text_of = dict(zip(map(id, version.document["cells"]), old_texts, strict=False))
    # An unchanged cell is serialised as a placeholder string, which its old text then replaces.
    mark = digest(version.file.data)  # No text holds its own hash.
    cells = []
    for cell in document["cells"]:
        if id(cell) in text_of:
            cells.append(f"{mark}{id(cell)}")
        else:
            cells.append(cell)
    text = _dump_like(version, document | {"cells": cells})
    return re.sub(rf'"{mark}(\d+)"', lambda found: text_of[int(found[1])], text)


def _dump_like(version: NotebookFile, document: Json) -> str:
    """Serialise with the indentation, escapes and line endings that the file has."""
    old = version.file.saved_text
    indent = None
    first_line_break = re.match(r"\s*\{[ \t]*[\r\n]+([ \t]*)", old)
    if first_line_break:
        indent = first_line_break[1]
    comma, colon = ",", ":"
    if re.match(r'\s*\{\s*"\w+": ', old):
        colon = ": "
        if indent is None:
            comma = ", "
    text = json.dumps(document, indent=indent, separators=(comma, colon), ensure_ascii=False)
    trailing_space = old[len(old.rstrip()) :]
    return _with_escapes_of(old, text).replace("\n", version.file.newline) + trailing_space


def _with_escapes_of(old: str, new: str) -> str:
    """Spell each string of the JSON text `new` with the optional escapes that it has in `old`."""
    if "\\u" not in old and "\\/" not in old:
        return new
    spellings = {}
    for literal in _STRING.findall(old):
        if "\\u" in literal or "\\/" in literal:
            unescaped = json.dumps(json.loads(literal), ensure_ascii=False)
            spellings[unescaped] = literal
    return _STRING.sub(lambda found: spellings.get(found[0], found[0]), new)
