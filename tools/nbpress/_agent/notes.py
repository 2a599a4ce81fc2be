"""What system calls do not show. Every process of a job appends it to one file, as JSON lines."""

from __future__ import annotations

import collections
import contextlib
import json
import os
from typing import Any, Literal

NoteKind = Literal[
    "import",  # A module's name, and the folders in which a new file would change what is imported.
    "import listing",  # A folder was listed only to find modules, so its other files do not matter.
    "existence test",  # A path was asked about only to see if it exists, not for its size.
    "import read",  # A watched module's file was opened only to import it, or for a warning.
    "entered",  # The file and first line of a function. None marks the start of a cell.
    "docstrings",  # Those of this file may have been read. None stands for those of every file.
    "whole file",  # More of this file matters than the functions entered. None stands for all.
    "variable",  # The notebook or the project's code read this environment variable.
    "library variable",  # An installed library did.
    "variable prefix",  # Code that went through the whole environment may pick names by this.
    "look-up",  # The name and port of a host whose address was asked for.
    "connection",  # The address and port of a server, or a socket's path and None.
    "own server",  # A port, or a socket's path, on which the run itself listens.
    "unwatched python",  # A process was started in a way that may shut out `startup`.
]

_NOTES = "notes.jsonl"
_NONE_LOST = "no-note-lost"
"""A process that cannot write a note removes this file, which works on a full disk too."""


class Notes:
    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._descriptor = -1
        self._status: os.stat_result | None = None
        self.is_stopped = False

    def add(self, kind: NoteKind, value: object) -> None:
        if self.is_stopped:
            return
        line = json.dumps([kind, value]).encode() + b"\n"
        try:
            is_written = os.write(self._opened(), line) == len(line)
        except OSError:
            is_written = False
        if not is_written:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(self._workspace, _NONE_LOST))

    def close(self) -> None:
        if self._status:
            os.close(self._descriptor)

    def _opened(self) -> int:
        """Return the descriptor of the notes file, which is opened anew if need be."""
        # A forked daemon closes all descriptors, and the number may then be another file's.
        with contextlib.suppress(OSError):
            if self._status and os.path.samestat(os.fstat(self._descriptor), self._status):
                return self._descriptor
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        self._descriptor = os.open(os.path.join(self._workspace, _NOTES), flags, 0o600)
        self._status = os.fstat(self._descriptor)
        return self._descriptor


def expect_notes(workspace: str) -> None:
    """Create the file whose removal tells `is_any_lost` that a note could not be written."""
    with open(os.path.join(workspace, _NONE_LOST), "wb"):
        pass


def is_any_lost(workspace: str) -> bool:
    return not os.path.exists(os.path.join(workspace, _NONE_LOST))


def read_notes(workspace: str) -> dict[NoteKind, list[Any]]:
    notes = collections.defaultdict(list)
    for kind, value in read_json_lines(os.path.join(workspace, _NOTES)):
        notes[kind].append(value)
    return notes


def read_json_lines(path: str) -> list[Any]:
    """Return the value on each line of a file that a job's processes may have appended to."""
    values = []
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as lines:
        for line in lines:
            with contextlib.suppress(ValueError):  # A process was killed as it wrote.
                values.append(json.loads(line))
    return values
