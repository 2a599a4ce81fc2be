"""A library's own version, which tools such as setuptools-scm change with every commit."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal

from nbpress._base.files import digest
from nbpress._run.job import Result

Extent = Literal["release", "all"]
"""How much of a version counts. Of "1.2.dev3+g0a1b2c3", the release is "1.2"."""

# A count of commits, a commit and a date. Without a commit, "post1" is part of a release.
_AFTER_RELEASE = re.compile(
    r"dev\d+|post\d+(?=.*g[\da-f]{7})|(?<![a-z\d])(?:g|(?=\d*[a-f]))[\da-f]{7,}|d\d{8}"
)
_NAMES_A_VERSION = re.compile(r"(?<![a-z])version|commit_id", re.IGNORECASE)


def is_version_module(file: Path) -> bool:
    """Return True for a name such as "_version.py". Only one that git ignores is generated."""
    return file.suffix == ".py" and "version" in file.stem.split("_")


def names_a_version(code: str) -> bool:
    return bool(_NAMES_A_VERSION.search(code))


def may_hide_a_version(code: str, result: Result) -> bool:
    """Return True if the cells may have put a version where no search finds it, as in a plot."""
    if not names_a_version(code):
        return False
    outputs = (output for cell in result.outputs for output in cell)
    return any(output.get("data", {}).keys() - {"text/plain"} for output in outputs)


def extent_shown(text: str, shown: str) -> Extent:
    """`text` holds a version, and `shown` is the outputs. Code may branch on any release."""
    is_all_shown = any(piece[-7:] in shown for piece in _AFTER_RELEASE.findall(text))
    return "all" if is_all_shown else "release"


def version_digest(text: str, extent: Extent) -> str:
    """Digest as much of a text that holds a version as counts."""
    if extent == "all":
        return digest(text)
    words = re.findall(r"[A-Za-z]+|\d+", _AFTER_RELEASE.sub("", text))
    # On a tag, a version file has None in place of the commit.
    return digest(" ".join(word for word in words if word != "None"))
