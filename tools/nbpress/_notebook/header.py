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
    """Return the file's metadata, without the keys that editors rewrite on every save."""
    return {
        key: value
        for key, value in version.notebook.metadata.items()
        if key not in _NEVER_SHARED and value is not None
    }


def for_new_file(version: NotebookFile) -> Json:
    """Return the metadata with which to create the other file of this file's pair."""
    metadata = shareable(version)
    kernel = metadata.pop("kernelspec", None)
    if kernel:  # Jupyter's schema demands both names.
        name = kernel.get("name", "python3")
        metadata["kernelspec"] = {"display_name": name, "name": name} | kernel
    return metadata


def shared(pairing: Pairing) -> tuple[Json, Json]:
    """Return the notebook's metadata and the twin's, or nothing for a twin with no header."""
    if not _has_header(pairing):
        return {}, {}
    return shareable(pairing.main), shareable(pairing.twin)


def lacking(pairing: Pairing, changed: Json) -> Json:
    """Return the entries of `changed` that the twin's header should show and does not yet."""
    in_twin = shareable(pairing.twin)
    if not _has_header(pairing):
        return {}
    shown = _shown_keys(pairing) | in_twin.keys()
    missing = {}
    for key, value in changed.items():
        if key in shown and in_twin.get(key) != value:
            missing[key] = ordered_like(in_twin.get(key), value)
    return missing


def ordered_like(old: Any, new: Any) -> Any:
    """Return `new`. If both are tables, its keys come in the order that they have in `old`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: new[key] for key in old | new if key in new}


def _has_header(pairing: Pairing) -> bool:
    return bool(header_of(pairing.twin.file.text))


def agrees(pairing: Pairing) -> bool:
    """Return True if the twin's header says the same as the notebook's metadata."""
    in_main, in_twin = shared(pairing)
    keys = _shown_keys(pairing) | in_twin.keys()
    return all(in_main.get(key) == in_twin.get(key) for key in keys)


def changes(pairing: Pairing, main_before: Json, twin_before: Json) -> tuple[Json, Json]:
    """Return what an author changed in the notebook, and in the twin. None marks a removal."""
    in_main, in_twin = shared(pairing)
    main_changes: Json = {}
    twin_changes: Json = {}
    for key in sorted(_shown_keys(pairing) | in_twin.keys() | twin_before.keys()):
        main_value, twin_value = in_main.get(key), in_twin.get(key)
        if main_value == twin_value:
            continue
        if _is_authored(pairing.main, key, main_before.get(key), main_value):
            main_changes[key] = main_value
        if twin_value != twin_before.get(key):
            twin_changes[key] = twin_value
    return main_changes, twin_changes


def _is_authored(notebook: NotebookFile, key: str, old: Any, new: Any) -> bool:
    """Return True if the author, and not an editor, changed this key from `old` to `new`.

    Colab and Kaggle impose the kernel "python3" and may drop keys. Every editor changes the
    kernel's display name, so only its "name" counts.
    """
    metadata = notebook.notebook.metadata
    is_hosted = "colab" in metadata or "kaggle" in metadata
    if key == "kernelspec":
        old_name = (old or {}).get("name")
        new_name = (new or {}).get("name")
        is_imposed = is_hosted and new_name == "python3"
        return new_name not in (None, old_name) and not is_imposed
    is_dropped_by_host = is_hosted and new is None
    return old != new and not is_dropped_by_host


def _shown_keys(pairing: Pairing) -> set[str]:
    """Return the keys that the twin's header shows, by Jupytext's `notebook_metadata_filter`."""
    own_settings = pairing.twin.notebook.metadata.get("jupytext", {})
    setting = own_settings.get("notebook_metadata_filter")
    if not setting:
        setting = notebook_metadata_filter(pairing.twin.path)
    named = filter_names(str(setting))
    if "-all" in named:
        shown = named
    elif "all" in named:
        shown = named.union(shareable(pairing.main))
    else:
        shown = named | _SHOWN_BY_DEFAULT
    return {key for key in shown if f"-{key}" not in named}


def set_key(lines: list[str], key: str, value: Any, newline: str) -> list[str]:
    """Set one key in the lines of a header, or remove it if `value` is None.

    The other lines and comments stay as they are. A new key goes after Jupytext's own keys.
    """
    import yaml

    last_known = [number for number, line in enumerate(lines) if _KNOWN_KEY.match(line)][-1]
    indent = _KNOWN_KEY.findall(lines[last_known])[0]

    start = end = _end_of_entry(lines, last_known, indent)
    for number, line in enumerate(lines):
        if line.startswith(f"{indent}{key}:"):
            start, end = number, _end_of_entry(lines, number, indent)
            break

    if value is None:
        return lines[:start] + lines[end:]
    entry = yaml.safe_dump({key: value}, allow_unicode=True, sort_keys=False)
    added = [line + newline for line in textwrap.indent(entry, indent).splitlines()]
    return lines[:start] + added + lines[end:]


def _end_of_entry(lines: list[str], start: int, indent: str) -> int:
    """Return the index of the first line after the YAML entry that begins at line `start`."""
    end = start + 1
    while end < len(lines) and lines[end].startswith((f"{indent} ", f"{indent}- ")):
        end += 1
    return end
