"""What the target of a link or image names on disk."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

from nbpress._base.errors import Spellings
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
            file = absolute(folder / name)
            if os.path.isfile(file):  # noqa: PTH113
                return file
        subfolder = absolute(folder / spelling)
        if os.path.isdir(subfolder):  # noqa: PTH112
            return subfolder
    return None


def has_wrong_case(file: Path, start: Path) -> bool:
    """Return True if the way from the folder `start` to the file is spelt otherwise on disk.

    macOS and Windows open "Intro.ipynb" for "intro.ipynb". Linux does not, nor does a web server.
    """
    given = {str(folder) for folder in (start, *start.parents)}  # A Windows `Path` ignores case.
    for step in (step for step in (file, *file.parents) if str(step) not in given):
        with contextlib.suppress(OSError):
            spellings = _names_in(step.parent, step.parent.stat().st_mtime_ns)
            if step.name not in spellings.get(step.name.casefold(), [step.name]):
                return True
    return False


@functools.lru_cache(maxsize=256)
def _names_in(folder: Path, _modified: int) -> dict[str, list[str]]:
    """Return the names by their case-folded form. The folder's time keeps the cache fresh."""
    names = collections.defaultdict(list)
    for entry in folder.iterdir():
        names[entry.name.casefold()].append(entry.name)
    return dict(names)


class FileNames:
    """Finds the file that a misspelt path means. Keep one for many paths: it builds indexes."""

    def __init__(self, files: list[Path]) -> None:
        self._files = files
        self._indexes: dict[Path | None, tuple[dict[str, Path], Spellings]] = {}

    def nearest(self, path: str, folder: Path) -> str | None:
        """Return the likeliest intended file, spelt from `folder`."""
        wanted = absolute(folder / path.replace("\0", ""))
        # The folder that the path names comes first, so that it wins a tie.
        indexes = self._index(wanted.parent), self._index(None)
        matches = [by_name.get(names.nearest(wanted.name, 0.7) or "") for by_name, names in indexes]
        by_name = {file.name: file for file in reversed(matches) if file}
        name = Spellings(by_name).nearest(wanted.name, 0.7)
        return relative(by_name[name], folder) if name else None

    def _index(self, folder: Path | None) -> tuple[dict[str, Path], Spellings]:
        if folder not in self._indexes:
            try:
                files = sorted(folder.iterdir()) if folder else self._files
            except (OSError, ValueError):  # No file system takes a lone surrogate.
                files = []
            by_name = {file.name: file for file in reversed(files)}
            self._indexes[folder] = by_name, Spellings(by_name)
        return self._indexes[folder]


def nearest_file(path: str, folder: Path, candidates: list[Path]) -> str | None:
    return FileNames(candidates).nearest(path, folder)
