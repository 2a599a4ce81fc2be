"""Put cells or outputs into an .ipynb, leaving all else as its editor saved it."""

from __future__ import annotations

import itertools
import json
import re
import urllib.parse
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, TextFile, digest, dump_json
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
    metadata = header.for_new_file(twin)
    settings = twin.notebook.metadata.get("jupytext", {})
    if kept := _without(settings, {"text_representation", "default_lexer"}):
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
        old: Json = {} if slot.index is None else saved[slot.index]
        entry = _edited(version, slot, old) if slot.new != slot.old else old
        if (
            slot.old
            and slot.new
            and (slot.old.body != slot.new.body or slot.old.number in outdated_outputs)
        ):
            entry = _without_outputs(entry)
            if old.get("outputs"):
                cause = "cleared its output, which came from the code before the edit"
                remarks.append(Problem(version.name, cause, cell=number))
        entries.append(entry)
    if int(version.document.get("nbformat_minor") or 0) >= 5:
        entries = _with_ids(entries, plan)

    document: Json = version.document | {"cells": entries}
    if header_changes:
        metadata = (document.get("metadata") or {}) | header_changes
        removed = {key for key, value in header_changes.items() if value is None}
        document["metadata"] = _without(metadata, removed)
    if (public := _without_personal_metadata(document)) != document:
        remarks.append(Problem(version.name, "removed Colab's personal metadata"))
    if public == version.document:
        return version, remarks
    draft = _with_untouched_cells(version, public)
    if result := version.rewritten([draft], lambda new: new.cells == list(cells)):
        return result, remarks
    held = set(version.with_saved_text(draft).cells)
    wrong = next((cell for cell in cells if cell not in held), cells[0])
    cause = "cannot hold this cell: it would read back differently"
    raise ProjectError(Problem(version.name, cause, "reword or move it", detail=str(wrong)))


def replace_outputs(
    version: NotebookFile, outputs: Mapping[int, list[Json]], widgets: Json
) -> NotebookFile:
    """Give the cells with these numbers new outputs, and add the states of their `widgets`."""
    cells = list(version.document["cells"])
    counts = [entry.get("execution_count") for entry in cells]
    unused = itertools.count(1 + max((n for n in counts if type(n) is int), default=0))
    for number, new in outputs.items():
        entry = cells[number - 1]
        count, old = entry.get("execution_count") or next(unused), entry.get("outputs") or []
        written = [
            next((o for o in old if normalise_output(o) == output), _as_saved(output, count))
            for output in new
        ]
        cells[number - 1] = entry | {"execution_count": count, "outputs": written}
    document: Json = version.document | {"cells": cells}
    if widgets:
        saved = widget_state(version.notebook.metadata) or {}
        merged = widget_metadata(saved.get("state", {}) | widgets)
        document["metadata"] = (document.get("metadata") or {}) | {"widgets": merged}
    draft = _with_untouched_cells(version, document)
    if result := version.rewritten([draft], lambda new: new.cells == version.cells):
        return result
    cause = "cannot hold the new outputs: it would read back differently"
    raise ProjectError(Problem(version.name, cause, "run and save it in Jupyter"))


def _as_saved(output: Json, count: int) -> Json:
    """Spell an output as Jupyter does, so that its next save changes no line."""
    saved = dict(output)
    if "text" in output:
        saved["text"] = output["text"].splitlines(keepends=True)
    if "data" in output:
        saved["data"] = {
            mime: value.splitlines(keepends=True)
            if isinstance(value, str) and (mime.startswith("text/") or mime in _SAVED_AS_LINES)
            else value
            for mime, value in output["data"].items()
        }
    if output["output_type"] == "execute_result":
        saved["execution_count"] = count
    return dict(sorted(saved.items()))


def _edited(version: NotebookFile, slot: CellSlot, old: Json) -> Json:
    assert slot.new
    cell = slot.new
    gone = slot.old.options.keys() - cell.options.keys() if slot.old else set()
    metadata = cell.metadata_over(_without(old.get("metadata") or {}, gone))
    if slot.old and slot.old.body == cell.body:
        return old | {"metadata": metadata}
    is_one_string = isinstance(old.get("source"), str)
    source = cell.source if is_one_string else re.findall(r"[^\n]*\n|[^\n]+", cell.source)
    entry = old | {"cell_type": cell.kind, "metadata": metadata, "source": source}
    if cell.kind == "code":
        entry = _without(entry, {"attachments"}) | {"execution_count": None, "outputs": []}
    else:
        entry = _without(entry, {"execution_count", "outputs"})
        if attachments := _attachments_used(version, cell) | (old.get("attachments") or {}):
            entry["attachments"] = attachments
    return entry if old else dict(sorted(entry.items()))


def _attachments_used(version: NotebookFile, cell: Content) -> Json:
    """An image follows its link, also into a cell that was split off or joined."""
    source = urllib.parse.unquote(cell.source)
    if "attachment:" not in source:
        return {}
    return {
        name: bundle
        for entry in version.document["cells"]
        for name, bundle in (entry.get("attachments") or {}).items()
        if f"attachment:{urllib.parse.unquote(name)}" in source
    }


def _without_outputs(entry: Json) -> Json:
    entry = entry | {"metadata": _without(entry.get("metadata") or {}, RUN_STAMPS)}
    is_code = entry["cell_type"] == "code"
    return entry | {"execution_count": None, "outputs": []} if is_code else entry


def _with_ids(entries: list[Json], plan: list[CellSlot]) -> list[Json]:
    """Name the new cells. The same edit gives the same id on every machine."""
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
    cells = [
        entry | {"metadata": _without(entry["metadata"], {"executionInfo"})}
        if "executionInfo" in (entry.get("metadata") or {})
        else entry
        for entry in document["cells"]
    ]
    public = document | {"cells": cells}
    metadata = document.get("metadata")
    if isinstance(metadata, dict) and isinstance(metadata.get("colab"), dict):
        colab = metadata["colab"]
        personal = {key for key in _COLAB_KEYS_TO_REMOVE if colab.get(key)}
        public["metadata"] = metadata | {"colab": _without(colab, personal)}
    return public


def _without(table: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in table.items() if key not in keys}


def _with_untouched_cells(version: NotebookFile, document: Json) -> str:
    """Serialise the document, taking the text of each unchanged cell from the file.

    Python would spell some numbers in outputs differently than the editor did.
    """
    old_texts = cell_texts(version.file.saved_text)
    text_of = dict(zip(map(id, version.document["cells"]), old_texts, strict=False))
    mark = digest(version.file.data)  # No text holds its own hash.
    cells = [f"{mark}{id(cell)}" if id(cell) in text_of else cell for cell in document["cells"]]
    text = _dump_like(version, document | {"cells": cells})
    return re.sub(rf'"{mark}(\d+)"', lambda found: text_of[int(found[1])], text)


def _dump_like(version: NotebookFile, document: Json) -> str:
    """Serialise with the indentation, escapes and line endings that the file has."""
    old = version.file.saved_text
    indent = re.match(r"\s*\{[ \t]*[\r\n]+([ \t]*)", old)
    colon = ": " if re.match(r'\s*\{\s*"\w+": ', old) else ":"
    comma = ", " if colon == ": " and not indent else ","
    text = json.dumps(
        document,
        indent=indent[1] if indent else None,
        separators=(comma, colon),
        ensure_ascii=False,
    )
    if "\\u" in old or "\\/" in old:
        spellings = {
            json.dumps(json.loads(literal), ensure_ascii=False): literal
            for literal in _STRING.findall(old)
            if "\\u" in literal or "\\/" in literal
        }
        text = _STRING.sub(lambda literal: spellings.get(literal[0], literal[0]), text)
    return text.replace("\n", version.file.newline) + old[len(old.rstrip()) :]
