"""Read any notebook file, whichever program saved it, into one `Notebook`."""

from __future__ import annotations

import functools
import json
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, parse_json, read_text, unix_newlines
from nbpress._notebook.jupytext_internals import (
    jupytext_config,
    without_schema_checks,
)
from nbpress._notebook.model import Cell, Notebook, widget_metadata, widget_state
from nbpress._notebook.outputs import joined, normalise_output
from nbpress._notebook.pairing import Twin, format_of

Converter = Callable[[str], Any]

COLAB_BADGE_ID = "view-in-github"
_TABLES = ("kernelspec", "language_info", "jupytext", "colab", "nbsphinx", "mystnb", "widgets")
# Jupytext takes these for line ends, and then cuts cells in the wrong places. So we replace
# them by Unicode noncharacters while it works.
_FALSE_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_STAND_INS = "".join(map(chr, range(0xFDD0, 0xFDD8)))
HIDE_FALSE_LINE_ENDS = str.maketrans(_FALSE_LINE_ENDS, _STAND_INS)
SHOW_FALSE_LINE_ENDS = str.maketrans(_STAND_INS, _FALSE_LINE_ENDS)
_CLOSING_FENCE = re.compile(r"^ *(```+|~~~+)\s*(\+\+\+.*\s*)*\Z", re.M)
_OPEN_HEADER = re.compile(
    r"\A(#? ?)---[ \t]*\n[# ]*(jupyter|jupytext|kernelspec)\b(?!.*\n\1---)", re.S
)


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
        document = _convert(text, name, converter or text_reader(Twin(path, path.suffix[1:])))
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


def text_reader(twin: Twin) -> Converter:
    """Return a reader that falls back on the pairing's format where the header names none."""
    return functools.partial(_jupytext, twin)


class _CutShort(Exception):
    """A text notebook ends in the middle of its header or of a cell."""


def _jupytext(twin: Twin, text: str) -> Any:
    """Read a text notebook with Jupytext. Raises `_CutShort` if the text looks truncated."""
    import jupytext

    shown = _translated(text.lstrip("\n"), HIDE_FALSE_LINE_ENDS)
    if _OPEN_HEADER.match(shown):
        raise _CutShort("its header is not closed")
    wanted = {"extension": twin.path.suffix}
    style = format_of(shown, twin.path.suffix, twin.style)
    if style:
        wanted["format_name"] = style
    with without_schema_checks():
        notebook = jupytext.reads(shown, wanted, config=jupytext_config(twin.path))
    is_myst = style_read(notebook.metadata) == "myst"
    ends_in_code = notebook.cells and notebook.cells[-1].cell_type == "code"
    if is_myst and ends_in_code and not _CLOSING_FENCE.search(shown):
        raise _CutShort("its last code cell is not closed")
    for cell in notebook.cells:
        cell.source = _translated(cell.source, SHOW_FALSE_LINE_ENDS)
    return notebook


def _translated(text: str, table: dict[int, int]) -> str:
    """Do what `str.translate` does, but many times faster on text that is not ASCII."""
    for old, new in table.items():
        text = text.replace(chr(old), chr(new))
    return text


def style_read(metadata: Json) -> str:
    """Return the format in which Jupytext read a text notebook, such as "myst"."""
    return str(metadata.get("jupytext", {}).get("text_representation", {}).get("format_name", ""))


def _upgrade(text: str) -> Any:
    """Read a notebook of nbformat 3 as nbformat 4."""
    import nbformat

    document = nbformat.reads(text, as_version=4)
    for key in ("orig_nbformat", "orig_nbformat_minor"):
        document.metadata.pop(key, None)
    document.nbformat_minor = 4  # The last that needs no cell ids.
    return document


def _convert(text: str, name: str, converter: Converter) -> Json:
    """Run a reader on the text and return plain JSON. Its errors become a `ProjectError`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            document: Json = json.loads(json.dumps(converter(text), default=str))
    except ProjectError:
        raise
    except _CutShort as error:
        cause = f"the file looks truncated: {error}"
        raise ProjectError(Problem(name, cause, "close it, or restore the file from git")) from None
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
        if not _is_colab_badge(cell):
            cells.append(cell)
    return Notebook(path, name, tuple(cells), _metadata(document.get("metadata")))


def _is_colab_badge(cell: Cell) -> bool:
    """Return True for the badge that Colab adds when it saves to GitHub.

    If the cell has more than one line, the author has written in it, and it does not count.
    """
    return COLAB_BADGE_ID in (cell.id, cell.metadata.get("id")) and "\n" not in cell.source.strip()


def _cell(entry: Json, number: int) -> Cell:
    """Make a `Cell` of one cell's JSON, dropping an id or a count that is not valid."""
    kind = entry["cell_type"]
    if kind not in ("code", "markdown", "raw"):
        raise ValueError(f"unknown cell type {kind!r}")
    metadata = dict(entry.get("metadata") or {})
    if "tags" in metadata:
        tags = metadata["tags"] or []
        if isinstance(tags, str):
            tags = [tags]
        metadata["tags"] = list(dict.fromkeys(str(tag).strip() for tag in tags))
    cell_id = str(entry.get("id") or metadata.get("id") or "")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", cell_id):
        cell_id = ""
    count = entry.get("execution_count")
    if type(count) is not int or count <= 0:
        count = None
    attachments = {}
    for file, bundle in (entry.get("attachments") or {}).items():
        attachments[file] = {mime: joined(data) for mime, data in bundle.items()}
    return Cell(
        kind=kind,
        source=source_of(entry),
        number=number,
        id=cell_id,
        metadata=metadata,
        attachments=attachments,
        outputs=[normalise_output(output) for output in entry.get("outputs") or []],
        execution_count=count,
    )


def source_of(entry: Json) -> str:
    return unix_newlines(joined(entry.get("source") or ""))


def _metadata(saved: Any) -> Json:
    """Return the notebook's metadata, without the tables that are malformed."""
    if not isinstance(saved, dict):
        return {}
    metadata = {
        key: value for key, value in saved.items() if key not in _TABLES or isinstance(value, dict)
    }
    if "kernelspec" in metadata:
        metadata["kernelspec"] = {k: str(v) for k, v in metadata["kernelspec"].items() if v}
    state = widget_state(metadata)
    if isinstance(state, dict) and "state" not in state:  # Colab leaves out this level.
        metadata["widgets"] = widget_metadata(state)
    return metadata
