"""Which files are notebooks to the linter: Jupytext's, and percent scripts with no header."""

from __future__ import annotations

import re
from pathlib import Path

from nbpress._base.files import absolute
from nbpress._notebook.pairing import TEXT_SUFFIXES, Pair, Twin, find_pairs

_PERCENT_PROSE = re.compile(rb"^(?:\xef\xbb\xbf)?# ?%%.*\[(?:markdown|md)\]", re.MULTILINE)
_SCRIPTS = (".py", ".jl", ".R", ".r")
_SCRIPT_BYTES = 1 << 20


def among(files: list[Path]) -> list[Pair]:
    pairs = find_pairs(file for file in files if file.suffix in TEXT_SUFFIXES | {".ipynb"})
    paired = {path for pair in pairs for path in pair.paths}
    return pairs + [
        Pair(None, (Twin(file, f"{file.suffix[1:]}:percent"),))
        for file in files
        if file not in paired and _is_percent_script(file)
    ]


def _is_percent_script(path: Path) -> bool:
    """Editors write these without Jupytext's header."""
    if path.suffix not in _SCRIPTS or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return bool(_PERCENT_PROSE.search(file.read(_SCRIPT_BYTES)))
    except OSError:
        return False


def by_stem(folder: Path) -> dict[str, Path]:
    """Return the text notebooks of a folder, by the part of their name before any suffix."""
    try:
        files = [absolute(path) for path in folder.iterdir() if path.suffix != ".ipynb"]
    except (OSError, ValueError):
        return {}
    return {pair.source.name.partition(".")[0]: pair.source for pair in among(files)}
