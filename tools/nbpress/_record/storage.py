"""Recordings on disk: `recordings/NOTEBOOK/LABEL.json`, with images as files beside it."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import datetime
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbpress._base.decoding import decode
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import (
    Json,
    digest,
    dump_json,
    encode,
    is_inside,
    parse_json,
    read_text,
    unix_newlines,
    write_atomically,
)
from nbpress._notebook.outputs import is_json_type, joined, normalise_output
from nbpress._project.project import Project
from nbpress._project.source import Source
from nbpress._record.model import Baseline, RecordedCell, Recording
from nbpress._run.plan import Plan, Segment

FORMAT, VERSION = "nbpress-recording", 2
_SAME = "same as outputs"
_SVG = "image/svg+xml"
_SUFFIXES = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "application/pdf": "pdf",
    _SVG: "svg",
}
_IMAGE_NAME = re.compile(r"(?P<label>[a-z0-9_-]+)\.(?P<digest>[0-9a-f]{12})\.[a-z]{3,4}")


class NewerFormat(ProjectError):
    """The recording was written by a later version of nbpress."""


def recordings_folder(source: Source) -> Path:
    path = source.original or source.path
    return path.parent / "recordings" / path.stem


def recording_path(plan: Plan, segment: Segment) -> Path:
    return recordings_folder(plan.source) / f"{segment.label}.json"


def load(path: Path, name: str) -> Recording:
    document = parse_json(read_text(path, name), name)
    try:
        if document["format"] != FORMAT or decode(int, document["version"]) < 1:
            raise ValueError("it is not an nbpress recording")
        if document["version"] > VERSION:
            cause = (
                f"it has format version {document['version']}, from a newer nbpress, "
                f"and this one reads up to version {VERSION}"
            )
            raise NewerFormat(Problem(name, cause, "upgrade nbpress"))
        if document["version"] == 1:
            document = _from_version_1(document)
        return _from_json(document, path.parent)
    except KeyError as error:
        raise ProjectError(Problem(name, f"it lacks the field {error}")) from None
    except (AttributeError, TypeError, ValueError) as error:
        raise ProjectError(Problem(name, str(error))) from None


def _from_version_1(document: Json) -> Json:
    """Return a document of version 1 as version 2. It did not note its variables or its files."""
    return document | {"version": 2, "env": None, "used": {}, "accepted": None}


def save(recording: Recording, path: Path) -> bool:
    """Write the recording and its images, and return whether a file changed.

    Old images are removed last, so that a kill loses none.
    """
    images: dict[str, bytes] = {}
    document = _to_json(recording, path.stem, images)
    changed = [write_atomically(path.with_name(name), data) for name, data in images.items()]
    changed.append(write_atomically(path, dump_json(document)))
    for file in path.parent.iterdir():
        image = _IMAGE_NAME.fullmatch(file.name)
        if image and image["label"] == path.stem and file.name not in images:
            file.unlink()
    return any(changed)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _to_json(recording: Recording, label: str, images: dict[str, bytes]) -> Json:
    """Return the recording's document. Its image files are added to `images`, by name."""
    cells = [_cell_to_json(cell, label, images) for cell in recording.cells]
    document: Json = {
        "format": FORMAT,
        "version": VERSION,
        "needs": recording.needs,
        "evidence": recording.evidence,
        "hardware": dataclasses.asdict(recording.machine) if recording.machine else None,
        "date": recording.date,
        "seconds": recording.seconds,
        "versions": dict(sorted(recording.versions.items())),
        "watch": recording.watch,
        "env": recording.env,
        "used": dict(sorted(recording.used.items())),
        "accepted": recording.accepted,
    }
    if recording.shrinking:
        document["baseline_parameters"] = recording.shrinking
    document["cells"] = cells
    kept = recording.kept_for
    if kept:
        sources = [_lines(source) for source in kept.sources]
        document["kept_for"] = {"date": kept.date, "watch": kept.watch, "sources": sources}
    if recording.widgets:
        document["widgets"] = recording.widgets
    if recording.reached or recording.baseline_reached:
        document["reached"] = {
            "recording": recording.reached,
            "baseline": recording.baseline_reached,
        }
    return document


def _cell_to_json(cell: RecordedCell, label: str, images: dict[str, bytes]) -> Json:
    """Return a cell's entry. A baseline that repeats the outputs is not written out again."""

    def written(outputs: list[Json]) -> list[Json]:
        return [_output_to_json(output, label, images) for output in outputs]

    entry: Json = {"source": _lines(cell.source)}
    if cell.outputs is not None:
        entry["outputs"] = written(cell.outputs)
    baseline = cell.baseline
    if baseline:
        if baseline.outputs == cell.outputs:
            entry["baseline"] = _SAME
        else:
            entry["baseline"] = written(baseline.outputs)
        if baseline.second == baseline.outputs:
            entry["baseline_repeats"] = True
        elif baseline.second is not None:
            entry["baseline_again"] = written(baseline.second)
    return entry


def _output_to_json(output: Json, label: str, images: dict[str, bytes]) -> Json:
    """Return the output with its text as lines, and with each image moved to `images`."""
    if "text" in output:
        return output | {"text": _lines(output["text"])}
    if "data" not in output:
        return output
    data = {}
    for mime, value in output["data"].items():
        if not isinstance(value, str) or is_json_type(mime):
            data[mime] = value
            continue
        content = _image_bytes(mime, value)
        if content:
            name = f"{label}.{digest(content)[:12]}.{_SUFFIXES[mime]}"
            images[name] = content
            data[mime] = {"file": name}
        else:
            data[mime] = _lines(value)
    return output | {"data": data}


def _image_bytes(mime: str, value: str) -> bytes | None:
    """Return the content of an image's file, or None if the value is no valid image."""
    if mime not in _SUFFIXES:
        return None
    if mime == _SVG:
        return encode(unix_newlines(value))
    try:
        return base64.b64decode(value)
    except ValueError:
        return None


def _from_json(document: Json, folder: Path) -> Recording:
    # Some fields have another name or form in the file than in a `Recording`.
    fields: Json = document | {"machine": None, "cells": [], "date": _day(document["date"])}
    fields["shrinking"] = document.get("baseline_parameters", "")
    reached = decode(dict[str, Any], document.get("reached", {}))
    fields["reached"] = reached.get("recording", {})
    fields["baseline_reached"] = reached.get("baseline", {})
    if document["evidence"] in ("measured", "stand-in"):
        fields["machine"] = decode(dict[str, Any], document["hardware"])
    kept = document.get("kept_for")
    if kept is not None:
        sources = [joined(source) for source in kept["sources"]]
        fields["kept_for"] = kept | {"date": _day(kept["date"]), "sources": sources}
    if document.get("accepted"):
        fields["accepted"] = _day(document["accepted"])
    widgets = document.get("widgets")
    if widgets is not None:
        fields["widgets"] = widgets | {"state": decode(dict[str, Any], widgets["state"])}
    cells = [_cell(entry, folder) for entry in decode(list[Json], document["cells"])]
    return dataclasses.replace(decode(Recording, fields), cells=tuple(cells))


def _cell(entry: Json, folder: Path) -> RecordedCell:
    if "outputs" not in entry:
        return RecordedCell(joined(entry["source"]), None)
    outputs = _outputs(entry["outputs"], folder)
    if "baseline" not in entry:
        return RecordedCell(joined(entry["source"]), outputs)
    first = outputs if entry["baseline"] == _SAME else _outputs(entry["baseline"], folder)
    second = None
    if "baseline_again" in entry:
        second = _outputs(entry["baseline_again"], folder)
    elif entry.get("baseline_repeats") is True:
        second = first
    return RecordedCell(joined(entry["source"]), outputs, Baseline(first, second))


def _outputs(written: Any, folder: Path) -> list[Json]:
    outputs = [normalise_output(output) for output in decode(list[Json], written)]
    for output in outputs:
        data = output.get("data", {})
        for mime in _SUFFIXES.keys() & data.keys():
            if isinstance(data[mime], dict):
                data[mime] = _read_image(mime, data[mime]["file"], folder)
    return outputs


def _read_image(mime: str, name: str, folder: Path) -> str:
    """Return an image file as an output holds it. Raises unless it has the hash in its name."""
    image = _IMAGE_NAME.fullmatch(name)
    if not image or not is_inside(folder / name, folder):
        raise ValueError(f"{name!r:.80} is not an image of this recording")
    try:
        content = (folder / name).read_bytes()
    except OSError:
        raise ValueError(f"its image {name} is missing") from None
    if content.startswith(b"version https://git-lfs"):
        raise ValueError(f"its image {name} is a Git LFS pointer, which `git lfs pull` replaces")
    if mime == _SVG:
        content = content.replace(b"\r\n", b"\n")
    if not digest(content).startswith(image["digest"]):
        raise ValueError(f"its image {name} was changed")
    return content.decode() if mime == _SVG else base64.b64encode(content).decode()


def _day(text: str) -> str:
    return datetime.date.fromisoformat(text).isoformat()


def how_to_move(wanted: Path, fits: Callable[[Recording], bool], project: Project) -> str | None:
    """Return the shell command that moves a renamed notebook's recording to the `wanted` path.

    Return None unless a recording that `fits` lies in a folder that belongs to no notebook.
    """
    candidates = [
        path.parent
        for path in project.files
        if path.name == wanted.name and path.parent.parent.name == "recordings"
    ]
    if not candidates:
        return None
    owned = {recordings_folder(source) for source in project.all_sources}
    for folder in candidates:
        if folder in owned:
            continue
        with contextlib.suppress(ProjectError):
            if fits(load(folder / wanted.name, wanted.name)):
                return _move_command(folder, wanted, project)
    return None


def _move_command(old_folder: Path, wanted: Path, project: Project) -> str:
    new_folder = wanted.parent
    old = shlex.quote(project.name(old_folder))
    new = shlex.quote(project.name(new_folder))
    if new_folder.exists():
        return f"mv {old}/{wanted.stem}.* {new}/"
    if new_folder.parent.exists():
        return f"mv {old} {new}"
    return f"mkdir -p {shlex.quote(project.name(new_folder.parent))} && mv {old} {new}"
