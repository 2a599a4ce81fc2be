"""Notebook metadata that a twin shows in its header, such as the kernel."""

from __future__ import annotations

import re
import textwrap
from typing import Any

from nbpress._base.files import Json
from nbpress._notebook.agreement import filter_names
from nbpress._notebook.file import NotebookFile, Pairing
from nbpress._notebook.jupytext_internals import notebook_metadata_filter
from nbpress._notebook.pairing import header_of

_SHOWN_BY_DEFAULT = frozenset({"kernelspec", "orphan", "tocdepth"})
# Editors rewrite these on every save, and some of them name people or their folders.
_NEVER_SHARED = frozenset(
    {
        "jupytext",
        "language_info",
        "colab",
        "kaggle",
        "widgets",
        "vscode",
        "interpreter",
        "papermill",
    }
)
_KNOWN_KEY = re.compile(r"([# ]*)(?:jupytext|kernelspec|file_format):")


def shareable(version: NotebookFile) -> Json:
    metadata = version.notebook.metadata
    return {k: v for k, v in metadata.items() if k not in _NEVER_SHARED and v is not None}


def for_new_file(version: NotebookFile) -> Json:
    metadata = shareable(version)
    if kernel := metadata.pop("kernelspec", None):  # Jupyter's schema demands both names.
        name = kernel.get("name", "python3")
        metadata["kernelspec"] = {"display_name": name, "name": name} | kernel
    return metadata


def shared(pairing: Pairing) -> tuple[Json, Json]:
    """Return the notebook's metadata and the twin's, or nothing for a twin with no header."""
    return (shareable(pairing.main), shareable(pairing.twin)) if _has_header(pairing) else ({}, {})


def lacking(pairing: Pairing, changed: Json) -> Json:
    """Return those of the `changed` keys that the twin should show and does not yet."""
    theirs = shareable(pairing.twin)
    shown = _shown_keys(pairing) | theirs.keys() if _has_header(pairing) else set()
    return {
        key: _ordered_like(theirs.get(key), value)
        for key, value in changed.items()
        if key in shown and theirs.get(key) != value
    }


def _ordered_like(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: new[key] for key in old | new if key in new}


def _has_header(pairing: Pairing) -> bool:
    return bool(header_of(pairing.twin.file.text))


def agrees(pairing: Pairing) -> bool:
    ours, theirs = shared(pairing)
    return all(ours.get(key) == theirs.get(key) for key in _shown_keys(pairing) | theirs.keys())


def changes(pairing: Pairing, main_before: Json, twin_before: Json) -> tuple[Json, Json]:
    """Return what an author changed in the notebook, and in the twin. None marks a removal."""
    ours, theirs = shared(pairing)
    keys = _shown_keys(pairing) | theirs.keys() | twin_before.keys()
    differing = [key for key in sorted(keys) if ours.get(key) != theirs.get(key)]
    return (
        {
            key: ours.get(key)
            for key in differing
            if _is_authored(pairing.main, key, main_before.get(key), ours.get(key))
        },
        {key: theirs.get(key) for key in differing if theirs.get(key) != twin_before.get(key)},
    )


def _is_authored(notebook: NotebookFile, key: str, old: Any, new: Any) -> bool:
    """Colab and Kaggle impose their kernel and may drop keys; every editor renames the kernel."""
    is_hosted = not {"colab", "kaggle"}.isdisjoint(notebook.notebook.metadata)
    if key == "kernelspec":
        old, new = (old or {}).get("name"), (new or {}).get("name")
        return old != new and new is not None and not (is_hosted and new == "python3")
    return old != new and not (is_hosted and new is None)


def _shown_keys(pairing: Pairing) -> set[str]:
    setting = pairing.twin.notebook.metadata.get("jupytext", {}).get("notebook_metadata_filter")
    setting = str(setting or notebook_metadata_filter(pairing.twin.path))
    named = filter_names(setting)
    default = shareable(pairing.main).keys() if "all" in named else _SHOWN_BY_DEFAULT
    shown = named if "-all" in named else named.union(default)
    return {key for key in shown if f"-{key}" not in named}


def set_key(lines: list[str], key: str, value: Any, newline: str) -> list[str]:
    """Rewrite one key of a header, leaving its other lines and comments as they are."""
    import yaml

    known = [(n, found[1]) for n, line in enumerate(lines) if (found := _KNOWN_KEY.match(line))]
    last, indent = known[-1]
    old = next((n for n, line in enumerate(lines) if line.startswith(f"{indent}{key}:")), None)
    end = (last if old is None else old) + 1
    while end < len(lines) and lines[end].startswith((f"{indent} ", f"{indent}- ")):
        end += 1
    entry = (
        "" if value is None else yaml.safe_dump({key: value}, allow_unicode=True, sort_keys=False)
    )
    added = [line + newline for line in textwrap.indent(entry, indent).splitlines()]
    return lines[: end if old is None else old] + added + lines[end:]
