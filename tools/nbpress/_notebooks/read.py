"""The one place where notebook files are read and their dialects are made equal."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, parse_json, read_text, unix_newlines
from nbpress._notebooks.model import WIDGET_STATE, Cell, Notebook
from nbpress._notebooks.outputs import joined, normalise_output

Converter = Callable[[str], Any]

COLAB_BADGE_ID = "view-in-github"
_TABLES = ("kernelspec", "language_info", "jupytext", "colab", "nbsphinx", "mystnb", "widgets")


def read_notebook(path: Path, name: str, converter: Converter | None = None) -> Notebook:
    return parse_notebook(read_text(path, name), path, name, converter)


def parse_notebook(
    text: str, path: Path, name: str, converter: Converter | None = None
) -> Notebook:
    return from_json(parse_document(text, path, name, converter), path, name)


def parse_document(text: str, path: Path, name: str, converter: Converter | None = None) -> Json:
    """Return the file as nbformat 4 JSON, otherwise just as it was saved."""
    if path.suffix == ".ipynb":
        document = parse_json(text, name)
    else:
        document = _convert(text, name, converter or (lambda text: _jupytext(text, path)))
    version = document.get("nbformat", 4) if isinstance(document, dict) else None
    if version == 3:
        document = _convert(text, name, _upgrade)
    elif isinstance(version, int) and version != 4:
        cause = f"nbformat {version} is not supported"
        raise ProjectError(Problem(name, cause, "save it as version 4 from Jupyter"))
    if not isinstance(document, dict) or not isinstance(document.get("cells"), list):
        cause = "this is JSON but not a notebook: it has no list of cells"
        raise ProjectError(Problem(name, cause, "save it again from Jupyter"))
    return document


def _jupytext(text: str, path: Path) -> Any:
    import jupytext

    return jupytext.reads(text, {"extension": path.suffix})


def _upgrade(text: str) -> Any:
    import nbformat

    document = nbformat.convert(nbformat.reader.reads(text), 4)
    for key in ("orig_nbformat", "orig_nbformat_minor"):
        document.metadata.pop(key, None)
    return document


def _convert(text: str, name: str, converter: Converter) -> Json:
    try:
        with warnings.catch_warnings(action="ignore"):
            document: Json = json.loads(json.dumps(converter(text), default=str))
    except Exception as error:  # A converter may raise anything.
        cause = f"cannot be read as a notebook ({type(error).__name__})"
        raise ProjectError(Problem(name, cause, "correct it", detail=str(error)[:2000])) from None
    for cell in document.get("cells", []):
        cell.pop("id", None)  # Made up at random by the reader.
    return document


def from_json(document: Json, path: Path, name: str) -> Notebook:
    cells = []
    for number, entry in enumerate(document["cells"], 1):
        try:
            cell = _cell(entry, number)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"the cell is malformed ({type(error).__name__}: {error})"
            raise ProjectError(Problem(name, cause, "save it again from Jupyter", number)) from None
        # Colab adds its own badge when it saves to GitHub; the build makes a better one.
        if cell.metadata.get("id") != COLAB_BADGE_ID:
            cells.append(cell)
    return Notebook(path, name, tuple(cells), _metadata(document.get("metadata")))


def _cell(entry: Json, number: int) -> Cell:
    if (kind := entry["cell_type"]) not in ("code", "markdown", "raw"):
        raise ValueError(f"unknown cell type {kind!r}")
    metadata = dict(entry.get("metadata") or {})
    if "tags" in metadata:
        tags = metadata["tags"] or []
        tags = [tags] if isinstance(tags, str) else tags
        metadata["tags"] = list(dict.fromkeys(str(tag).strip() for tag in tags))
    name = str(entry.get("id") or metadata.get("id") or "")
    count = entry.get("execution_count")
    return Cell(
        kind=kind,
        source=unix_newlines(joined(entry.get("source") or "")),
        number=number,
        id=name if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) else "",
        metadata=metadata,
        attachments={
            file: {mime: joined(data) for mime, data in bundle.items()}
            for file, bundle in (entry.get("attachments") or {}).items()
        },
        outputs=[normalise_output(output) for output in entry.get("outputs") or []],
        execution_count=count if type(count) is int and count > 0 else None,
    )


def _metadata(saved: Any) -> Json:
    metadata = {
        key: value
        for key, value in (saved.items() if isinstance(saved, dict) else [])
        if key not in _TABLES or isinstance(value, dict)
    }
    if "kernelspec" in metadata:
        metadata["kernelspec"] = {k: str(v) for k, v in metadata["kernelspec"].items() if v}
    state = metadata.get("widgets", {}).get(WIDGET_STATE)
    if isinstance(state, dict) and "state" not in state:  # Colab leaves out this level.
        state = {"state": state, "version_major": 2, "version_minor": 0}
        metadata["widgets"] = {WIDGET_STATE: state}
    return metadata
