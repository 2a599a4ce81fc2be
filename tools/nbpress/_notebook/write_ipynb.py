"""Put cells into an .ipynb, leaving all else as its editor saved it."""

from __future__ import annotations

import json
import re
import urllib.parse
from collections.abc import Collection, Sequence
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, TextFile, digest, dump_json
from nbpress._commands.sync.places import CellSlot, places
from nbpress._commands.sync.runs import RUN_STAMPS
from nbpress._notebook import header
from nbpress._notebook.agreement import Content
from nbpress._notebook.file import Version
from nbpress._notebook.model import to_json
from nbpress._notebook.privacy import PERSONAL_COLAB_KEYS

_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_COLAB_KEYS_TO_REMOVE = PERSONAL_COLAB_KEYS - {"last_runtime"}  # That names a kind of machine.


def create_ipynb(path: Path, name: str, twin: Version) -> Version:
    metadata = header.for_new_file(twin)
    settings = twin.notebook.metadata.get("jupytext", {})
    if kept := _without(settings, {"text_representation", "default_lexer"}):
        metadata["jupytext"] = kept
    data = dump_json(to_json([], dict(sorted(metadata.items()))))
    blank = Version.parse(TextFile(path, name, data), "ipynb")
    return update_ipynb(blank, twin.cells, {})[0]


def update_ipynb(
    version: Version,
    cells: Sequence[Content],
    header_changes: Json,
    outdated_outputs: Collection[int] = (),
) -> tuple[Version, list[Problem]]:
    """Return the file with these cells, and what its author should be told.

    An edited cell loses its outputs, and so does each whose number is in `outdated_outputs`.
    """
    saved = version.document["cells"]
    remarks, entries = [], []
    plan = places(version, cells)
    for number, place in enumerate(plan, 1):
        old: Json = {} if place.index is None else saved[place.index]
        entry = _edited(version, place, old) if place.new != place.old else old
        if (
            place.old
            and place.new
            and (place.old.body != place.new.body or place.old.number in outdated_outputs)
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
    result = version.with_saved_text(_dump_like(version, public))
    if result.cells != list(cells):
        held = set(result.cells)
        wrong = next((cell for cell in cells if cell not in held), cells[0])
        cause = "cannot hold this cell: it would read back differently"
        raise ProjectError(Problem(version.name, cause, "reword or move it", detail=str(wrong)))
    return result, remarks


def _edited(version: Version, place: CellSlot, old: Json) -> Json:
    assert place.new
    cell = place.new
    gone = place.old.options.keys() - cell.options.keys() if place.old else set()
    metadata = cell.metadata_over(_without(old.get("metadata") or {}, gone))
    if place.old and place.old.body == cell.body:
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


def _attachments_used(version: Version, cell: Content) -> Json:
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
    for entry, place in zip(entries, plan, strict=True):
        if place.index is None:
            name = digest(str(place.new))[:8]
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
    if isinstance(metadata, dict) and isinstance(colab := metadata.get("colab"), dict):
        personal = {key for key in _COLAB_KEYS_TO_REMOVE if colab.get(key)}
        public["metadata"] = metadata | {"colab": _without(colab, personal)}
    return public


def _without(table: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in table.items() if key not in keys}


def _dump_like(version: Version, document: Json) -> str:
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
