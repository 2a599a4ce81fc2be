"""A library's own version, which tools such as setuptools-scm change with every commit."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal

from nbpress._base.files import digest

Extent = Literal["none", "release", "all"]
"""How much of a version the outputs show. Of "1.2.dev3+g0a1b2c3", the release is "1.2"."""

_AFTER_RELEASE = re.compile(r"(?:dev|post)\d+|(?<![a-z\d])g?(?=\d*[a-f])[\da-f]{7,}|d\d{8}")
_RELEASE = re.compile(r"(\d+)\.(\d+)")


def is_version_module(file: Path) -> bool:
    """Return True for a name such as "_version.py". Only one that git ignores is generated."""
    return file.suffix == ".py" and "version" in file.stem.split("_")


def extent_shown(text: str, shown: str) -> Extent:
    """`text` holds a version, and `shown` is the outputs."""
    if any(piece[-7:] in shown for piece in _AFTER_RELEASE.findall(text)):
        return "all"
    for major, minor in _RELEASE.findall(text):
        if re.search(rf"(?<![\d.]){major}(?:\.|, ){minor}(?!\d)", shown):
            return "release"
    return "none"


def version_digest(text: str, extent: Extent) -> str:
    """Digest a text that holds a version, without the part of it that no output shows."""
    if extent == "all":
        return digest(text)
    words = re.findall(r"[A-Za-z]+|\d+", _AFTER_RELEASE.sub("", text))
    # On a tag, a version file has None in place of the commit.
    words = [word for word in words if word != "None"]
    if extent == "none":
        words = [word for word in words if not word.isdigit() and word not in ("a", "b", "rc")]
    return digest(" ".join(words))
