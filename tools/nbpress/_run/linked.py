"""What a project links to outside itself, such as `results` on a larger disk.

To a notebook that is part of the project, so a run in a copy must not change it either.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from nbpress._agent.ledger import kind, listing
from nbpress._base import limits

_HOLD_NO_DATA = {".git", ".nbpress-cache", "__pycache__", "node_modules"}
MARKS_OF_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}


@functools.cache
def links_out_of(top: Path) -> dict[Path, Path]:
    """Map each link in the folder that leads out of it to its target."""
    # A link to a folder that holds everything, such as the home folder, says nothing about data.
    everything = [top, Path.home(), Path(tempfile.gettempdir()).resolve()]
    found = {}
    for entry in itertools.islice(_entries(top), limits.COPY_FILES):
        if not entry.is_symlink():
            continue
        target = Path(os.path.realpath(entry.path))
        holds_everything = any(folder.is_relative_to(target) for folder in everything)
        if _is_data(target) and not target.is_relative_to(top) and not holds_everything:
            found[Path(entry.path)] = target
    return found


def _is_data(path: Path) -> bool:
    """Return False for a device, a Python environment, and what does not exist."""
    if (names := listing(str(path))) is not None:
        return MARKS_OF_AN_ENVIRONMENT.isdisjoint(names)
    return kind(str(path)) == "file" and not path.is_relative_to("/dev")


def is_small(folder: Path) -> bool:
    """Return True if the folder is cheap enough to be copied for every run."""
    size = 0
    for count, entry in enumerate(_entries(folder), start=1):
        with contextlib.suppress(OSError):
            size += entry.stat(follow_symlinks=False).st_size
        if count > limits.LINKED_FILES or size > limits.LINKED_BYTES:
            return False
    return True


def _entries(top: Path) -> Iterator[os.DirEntry[str]]:
    """Yield what a folder holds, the nearest first, without following links."""
    waiting = collections.deque([str(top)])
    while waiting:
        folder, entries = waiting.popleft(), []
        with contextlib.suppress(OSError), os.scandir(folder) as found:
            entries = [entry for entry in found if entry.name not in _HOLD_NO_DATA]
        is_environment = any(entry.name in MARKS_OF_AN_ENVIRONMENT for entry in entries)
        if is_environment and folder != str(top):
            continue
        yield from entries
        waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
