"""Glob patterns over paths from the project root: `*` stays in a folder, `**` does not."""

from __future__ import annotations

import functools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from nbpress._base.files import OUTPUT_MARK, file_digest, listed_outputs, relative

_PIECE = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[^\]/]+\]|.", re.DOTALL)
_WILDCARDS = {"**": ".*", "*": "[^/]*", "?": "[^/]"}
_NEVER_SOURCES = {"__pycache__", "_build", "jupyter_execute", "node_modules", "site-packages"}


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Return True if a pattern matches the file or a folder above it."""
    name = unicodedata.normalize("NFC", name)
    return any(_compile(pattern).fullmatch(name) for pattern in patterns)


def matches_in_sphinx(name: str, patterns: Iterable[str], or_folder: bool) -> bool:
    """Match as `exclude_patterns` does: there, "**/" needs a folder, and "a/" matches nothing."""
    name = unicodedata.normalize("NFC", name)
    below = "(?:/.*)?" if or_folder else ""
    return any(_regex(pattern, ".*/", below).fullmatch(name) for pattern in patterns)


@functools.cache
def _compile(pattern: str) -> re.Pattern[str]:
    pattern = unicodedata.normalize("NFC", pattern).replace("\\", "/").removeprefix("./").strip("/")
    return _regex(pattern, "(?:.*/)?", "(?:/.*)?")


@functools.cache
def _regex(pattern: str, any_folders: str, below: str) -> re.Pattern[str]:
    """Translate a glob into a regular expression, which also matches the glob's literal text.

    `any_folders` is the expression for "**/", and `below` is for what may follow a match.
    """
    wildcards = _WILDCARDS | {"**/": any_folders}
    pieces = []
    for piece in _PIECE.findall(pattern):
        if piece in wildcards:
            pieces.append(wildcards[piece])
        elif len(piece) > 1:  # A set of characters, such as [a-z] or [!0-9].
            members = re.escape(piece[1:-1].removeprefix("!")).replace(r"\-", "-")
            negation = "^/" if piece.startswith("[!") else ""
            pieces.append(f"[{negation}{members}]")
        else:
            pieces.append(re.escape(piece))
    try:
        return re.compile(f"(?:{''.join(pieces)}|{re.escape(pattern)}){below}")
    except re.error:  # A range such as [z-a]: only the literal reading is left.
        return re.compile(re.escape(pattern))


def walk(folder: Path) -> Iterator[Path]:
    """Yield the files that people wrote: none from hidden folders, environments or builds."""
    visited: set[str] = set()
    outputs: set[Path] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        listed = listed_outputs(Path(parent)) if OUTPUT_MARK in names and visited else {}
        outputs.update(Path(parent, name) for name in listed)
        is_generated = (
            "pyvenv.cfg" in names
            or "conda-meta" in folders
            or "environment.pickle" in names
            or ".buildinfo" in names
            or (OUTPUT_MARK in names and not listed)
        )
        is_start = not visited
        if real in visited or (is_generated and not is_start):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NEVER_SOURCES)
        paths = (Path(parent, name) for name in sorted(names) if name[0] != ".")
        yield from (path for path in paths if path not in outputs)


def files(root: Path, pattern: str) -> Iterator[Path]:
    """Yield the files that a pattern matches, looking only below its part without wildcards."""
    fixed = re.split(r"[*?\[]", pattern)[0]
    if fixed != pattern:
        fixed = fixed.rpartition("/")[0]
    start = root / fixed
    candidates = walk(start) if start.is_dir() else [start]
    for path in candidates:
        if matches(relative(path, root), [pattern]) and path.is_file():
            yield path


def digests(root: Path, patterns: Iterable[str]) -> dict[str, str]:
    """Hash every file that the patterns match."""
    found = {}
    for pattern in patterns:
        for path in files(root, pattern):
            content_hash = file_digest(path)
            if content_hash:
                found[relative(path, root)] = content_hash
    return dict(sorted(found.items()))
