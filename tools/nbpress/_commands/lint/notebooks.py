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
    """Return the notebooks among the files, each with the other files of its pair."""
    pairs = find_pairs(file for file in files if file.suffix in TEXT_SUFFIXES | {".ipynb"})
    paired: set[Path] = set()
    for pair in pairs:
        paired.update(pair.paths)
    for file in files:
        if file not in paired and _is_percent_script(file):
            script = Twin(file, f"{file.suffix[1:]}:percent")
            pairs.append(Pair(None, (script,)))
    return pairs


def _is_percent_script(path: Path) -> bool:
    """Return True for a script with a `# %% [markdown]` cell, even without Jupytext's header."""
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
