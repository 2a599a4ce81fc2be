"""What the target of a link or image names on disk."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

from nbpress._base.errors import nearest
from nbpress._base.files import absolute, relative

PAGE_SUFFIXES = (".ipynb", ".md", ".rst")


def is_remote(target: str) -> bool:
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+:|//", target))


def split_target(target: str) -> tuple[str, str]:
    """Return the decoded path, without any query, and the fragment as it was typed."""
    path, _, fragment = target.strip().partition("#")
    return unquote(path.partition("?")[0]).replace("\\", "/"), fragment


def locate(path: str, folder: Path) -> Path | None:
    """Find the file or folder, also by the name of its page: "intro" or "intro.html"."""
    for spelling in dict.fromkeys(
        [path, *(unicodedata.normalize(f, path) for f in ("NFC", "NFD"))]
    ):
        stem = spelling.removesuffix(".html")
        pages = [stem + suffix for suffix in PAGE_SUFFIXES]
        # os.path, unlike pathlib, answers False for a name that is too long.
        for name in (spelling, *pages):
            if os.path.isfile(file := absolute(folder / name)):  # noqa: PTH113
                return file
        if os.path.isdir(file := absolute(folder / spelling)):  # noqa: PTH112
            return file
    return None


def nearest_file(path: str, folder: Path, candidates: list[Path]) -> str | None:
    """Return the likeliest intended file, spelt from `folder`."""
    wanted = absolute(folder / path.replace("\0", ""))
    try:
        candidates = [*sorted(wanted.parent.iterdir()), *candidates]
    except (OSError, ValueError):  # No file system takes a lone surrogate.
        candidates = list(candidates)
    if not (name := nearest(wanted.name, [file.name for file in candidates], cutoff=0.7)):
        return None
    return relative(next(file for file in candidates if file.name == name), folder)
