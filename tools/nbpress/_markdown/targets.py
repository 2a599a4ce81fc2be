"""What the target of a link or image names on disk."""

from __future__ import annotations

import collections
import contextlib
import functools
import mimetypes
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
    spellings = [path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]
    for spelling in dict.fromkeys(spellings):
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
    for step in (file, *file.parents):
        if str(step) in given:
            continue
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
        self._indexes: dict[tuple[Path | None, str], tuple[dict[str, Path], Spellings]] = {}

    def nearest(self, path: str, folder: Path) -> str | None:
        """Return the likeliest intended file of the same kind, spelt from `folder`."""
        wanted = absolute(folder / path.replace("\0", ""))
        candidates: dict[str, Path] = {}
        # The folder that the path names comes first, so that it wins a tie.
        for place in (wanted.parent, None):
            by_name, spellings = self._index(place, _kind_of(wanted))
            name = spellings.nearest(wanted.name, 0.7)
            if name:
                candidates.setdefault(name, by_name[name])
        name = Spellings(candidates).nearest(wanted.name, 0.7)
        return relative(candidates[name], folder) if name else None

    def _index(self, folder: Path | None, kind: str) -> tuple[dict[str, Path], Spellings]:
        """Index the files of a folder, or else of the project. The kind "" stands for any."""
        if (folder, kind) not in self._indexes:
            try:
                files = sorted(folder.iterdir()) if folder else self._files
            except (OSError, ValueError):  # No file system takes a lone surrogate.
                files = []
            by_name: dict[str, Path] = {}
            for file in files:
                if not kind or _kind_of(file) == kind:
                    by_name.setdefault(file.name, file)
            self._indexes[folder, kind] = by_name, Spellings(by_name)
        return self._indexes[folder, kind]


def _kind_of(file: Path) -> str:
    """Return "page", "image" or "other", or "" for a suffix that is unknown and may be misspelt."""
    suffix = file.suffix.lower()
    if suffix in (*PAGE_SUFFIXES, ".html"):
        return "page"
    mime = mimetypes.guess_type(f"file{suffix}")[0]
    if not mime:
        return ""
    return "image" if mime.startswith("image/") else "other"


def nearest_file(path: str, folder: Path, candidates: list[Path]) -> str | None:
    return FileNames(candidates).nearest(path, folder)
