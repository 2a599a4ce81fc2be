"""Where native code cannot be traced, take every data file that the code names for an input.

A name is a file's or a folder's, anywhere in the project, and may have gaps: `f"part{n}.h5"`
names every `part*.h5`. That is more than the run read, and errs towards running again.
"""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable
from pathlib import Path

from nbpress._base import globs

_STRING = re.compile(r"""(?=(?:"([^"\n]{1,300})"|'([^'\n]{1,300})'))""")
_GAP = re.compile(r"\{[^{}]*\}|%[\d.]*[sdf]")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# Only Python reads these, and that is seen. Leaving them out lets prose change freely.
_CODE_AND_PROSE = (".py", ".ipynb", ".md", ".rst")


def strings_in(code: str) -> set[str]:
    """Return whatever stands between quotes, also inside another string, as paths do in SQL."""
    return {double or single for double, single in _STRING.findall(code)}


def patterns_of(strings: Iterable[str]) -> set[str]:
    """Return a pattern for the file name in each string: "data/part{n}.h5" gives "part*.h5"."""
    found = set()
    for text in strings:
        parts = re.split(r"[/\\]", _GAP.sub("*", text))
        parts = [part for part in parts if _LETTER_OR_DIGIT.search(part)]
        if not parts:
            continue
        name = parts[-1]
        if name.startswith("."):  # ".csv" is about to be added to a name.
            name = "*" + name
        found.add(name)
    return found


def files_named(patterns: Iterable[str], root: Path) -> dict[str, set[str]]:
    """Return the data files that each pattern matches, for those that match any."""
    by_part: dict[str, set[str]] = {}
    for path in globs.walk(root):
        if not path.name.endswith(_CODE_AND_PROSE):
            name = str(path).removeprefix(f"{root}{os.sep}").replace(os.sep, "/")
            for part in name.split("/"):
                by_part.setdefault(part, set()).add(name)
    found = {}
    for pattern in patterns:
        has_wildcard = re.search(r"[*?\[]", pattern)
        parts = fnmatch.filter(by_part, pattern) if has_wildcard else [pattern]
        files: set[str] = set()
        for part in parts:
            files.update(by_part.get(part, ()))
        if files:
            found[pattern] = files
    return found
