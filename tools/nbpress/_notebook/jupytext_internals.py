"""Everything that nbpress needs from Jupytext and nbformat beyond `reads` and `writes`.

Neither library promises to keep these names. `tests/notebook/test_jupytext_internals.py` tries
each function here, on the oldest and the newest version that we support.
"""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import Json, absolute


def jupytext_config(path: Path) -> Any:
    """Return the file's configuration, to be passed to Jupytext, or None if it has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            config = _config_of_folder(path.absolute().parent)
            if config:
                config.default_formats(str(path))  # Only this finds a misspelt format.
    except Exception as error:  # Its parsers for TOML, YAML and JSON each raise their own.
        cause = f"its Jupytext configuration cannot be read ({error})"
        raise UsageError(Problem(path.name, cause, "correct that file")) from None
    return config


@functools.cache
def _config_of_folder(folder: Path) -> Any:
    from jupytext.config import load_jupytext_config

    return load_jupytext_config(str(folder))


def forget_configs() -> None:
    """Have each configuration read again. Until this is called, it is read only once."""
    _config_of_folder.cache_clear()


def cell_metadata_filter(path: Path) -> str:
    config = jupytext_config(path)
    if not config:
        return ""
    return str(config.cell_metadata_filter or "")


def notebook_metadata_filter(path: Path) -> str:
    config = jupytext_config(path)
    if not config:
        return ""
    return str(config.notebook_metadata_filter or "")


def default_formats(path: Path) -> str | None:
    """Return the pairing for a notebook that names none itself, such as "ipynb,md"."""
    config = jupytext_config(path)
    return config.default_formats(str(path)) if config else None


def jupytext_config_file(folder: Path) -> Path | None:
    from jupytext.config import find_jupytext_configuration_file

    found = find_jupytext_configuration_file(str(folder))
    return Path(found) if found else None


def paired_files(path: Path, formats: str, metadata: Json) -> dict[Path, str]:
    """Map each file that `formats` pairs with `path`, itself included, to its format's name.

    The notebook's `metadata` names the language, for a format such as "auto:percent". The
    result is empty if `formats` does not apply, as for a file that was copied out of its folder.
    """
    from jupytext.formats import JupytextFormatError, long_form_multiple_formats
    from jupytext.paired_paths import InconsistentPath, find_base_path_and_format, paired_paths

    try:
        wanted = long_form_multiple_formats(formats, metadata)
        _, own_format = find_base_path_and_format(str(path), wanted)
        members = paired_paths(str(path), own_format, wanted)
    except (InconsistentPath, JupytextFormatError):
        return {}
    return {absolute(name): fmt.get("format_name", "") for name, fmt in members}


def script_suffix(metadata: Json) -> str | None:
    """Return the suffix that "auto" stands for in this notebook, such as ".jl" for Julia."""
    from jupytext.formats import auto_ext_from_metadata

    suffix: str | None = auto_ext_from_metadata(metadata)
    return suffix


def myst_source_map(text: str) -> list[tuple[str, int]]:
    """Return each cell's type, and the line (from 0) after its opening fence or "+++"."""
    from jupytext.myst import myst_to_notebook

    with without_schema_checks():
        notebook = myst_to_notebook(text, add_source_map=True)
    kinds = [cell.cell_type for cell in notebook.cells]
    return list(zip(kinds, notebook.metadata.source_map, strict=True))


def first_lines_of_cells(text: str, path: Path, style: str) -> list[int]:
    """Return the line (from 0) on which each cell starts, in a format that is read line by line."""
    from jupytext.header import header_to_metadata_and_cell
    from jupytext.jupytext import TextNotebookConverter
    from jupytext.languages import default_language_from_metadata_and_ext

    lines = text.splitlines()
    converter = TextNotebookConverter(
        {"extension": path.suffix, "format_name": style}, jupytext_config(path)
    )
    syntax = converter.implementation
    metadata, _, _, position = header_to_metadata_and_cell(
        lines, syntax.header_prefix, syntax.header_suffix, path.suffix
    )
    language = default_language_from_metadata_and_ext(metadata, path.suffix)
    converter.update_fmt_with_notebook_options(metadata, read=True)
    starts = []
    with without_schema_checks():
        while position < len(lines):
            starts.append(position)
            _, length = syntax.cell_reader_class(converter.fmt, language).read(lines[position:])
            position += length
    return starts


@contextlib.contextmanager
def without_schema_checks() -> Iterator[None]:
    """Keep nbformat from validating each cell that Jupytext makes.

    Validation takes a third of the time to read a text notebook, and `read.from_json` checks the
    cells anyway. It would also refuse a kernel that has only a name, which MyST-NB accepts.
    """
    from nbformat.v4 import nbbase

    validate = nbbase.validate
    nbbase.validate = lambda *_, **__: None
    try:
        yield
    finally:
        nbbase.validate = validate
