"""The lines that the other machine sends back, written so that no loss goes unnoticed.

On their way they may be cut, labelled, repeated, dropped or mixed with a login shell's output.

A *note* is one line of JSON that only reports progress, so losing it does no harm. An *event* is
part of a result. It is compressed and sent in short pieces, one on each line:

    nbpress-piece STREAM NUMBER DATA+ CHECKSUM

The last piece of an event has "." in place of "+". The decoder releases a stream's events strictly
in order, and a job's result is the last event of its stream. So no result gets past a gap.
"""

from __future__ import annotations

import base64
import itertools
import json
import os
import re
import sys
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ..masking import Masker

NOTE = "nbpress-note "
PIECE = "nbpress-piece "
HEARTBEAT_SECONDS = 2
END_OF_PROJECT = "raise SystemExit"
"""Ends what nbpress sends, and is then its heartbeat. If the agent's own code was damaged on the
way, a Python prompt is still reading, and this makes it exit."""

# Lines stay under 512 bytes: Slurm splits them at 1,024, and a pipe on macOS may at 512.
_PIECE_LENGTH = 448
_PIECE = re.compile(
    rf"{PIECE}(?P<body>(?P<stream>\w+) (?P<number>\d+) (?P<data>\S+)) (?P<checksum>[0-9a-f]{{8}})"
)

NoteKind = Literal[
    "hello",  # Python has started. `python` is its version.
    "alive",
    "stage",  # `text` says what is being done.
    "end",  # All is cleaned up.
]
EventKind = Literal[
    "message",  # One of the kernel's messages, for cell `step` of job `job`.
    "reply",  # That cell has ended.
    "result",  # That job has ended.
    "fault",  # Nothing more can run: `cause`, `cure` and `detail`.
]

_lock = threading.Lock()


class CannotRun(Exception):
    """Its arguments are the cause, the cure and the detail."""


def write(text: str) -> None:
    with _lock:
        sys.stdout.write(text)
        sys.stdout.flush()


def note_line(kind: NoteKind, **fields: Any) -> str:
    return NOTE + json.dumps({"kind": kind, **fields}) + "\n"


def send_note(kind: NoteKind, **fields: Any) -> None:
    write(note_line(kind, **fields))


def parse_note(line: str) -> dict[str, Any] | None:
    try:
        note = json.loads(line.partition(NOTE)[2])
    except ValueError:
        return None
    return note if isinstance(note, dict) and "kind" in note else None


def send_fault(fault: CannotRun) -> None:
    said = Masker.of().mask(list(fault.args))
    Stream().send("fault", **dict(zip(("cause", "cure", "detail"), said, strict=False)))


class Stream:
    """Events that make sense only in order, such as those of one run of a notebook."""

    def __init__(self) -> None:
        # Random, because `srun --ntasks=2` starts two agents that write to one pipe.
        self._name = os.urandom(4).hex()
        self._numbers = itertools.count()

    def send(self, kind: EventKind, **fields: Any) -> None:
        event = json.dumps({"kind": kind, **fields}, default=str)
        data = base64.b64encode(zlib.compress(event.encode(), level=1)).decode()
        for start in range(0, len(data), _PIECE_LENGTH):
            end = start + _PIECE_LENGTH
            ending = "+" if end < len(data) else "."
            body = f"{self._name} {next(self._numbers)} {data[start:end]}{ending}"
            write(f"{PIECE}{body} {_checksum(body)}\n")


@dataclass
class _Incoming:
    next_number: int = 0
    early: dict[int, str] = field(default_factory=dict)
    """Pieces that arrived before an earlier one did."""
    event: list[str] = field(default_factory=list)
    """The pieces so far of the next event."""


class Decoder:
    def __init__(self) -> None:
        self._streams = defaultdict[str, _Incoming](_Incoming)
        self._has_seen_damage = False

    @property
    def has_losses(self) -> bool:
        return self._has_seen_damage or any(s.early or s.event for s in self._streams.values())

    def decode(self, line: str) -> Iterator[tuple[str, str]]:
        """Yield the stream's name and the JSON text of each event that this line completes."""
        intact = []
        for piece in _PIECE.finditer(line):
            if _checksum(piece["body"]) == piece["checksum"]:
                intact.append(piece)
        self._has_seen_damage |= len(intact) < line.count(PIECE)
        for piece in intact:
            stream, number = self._streams[piece["stream"]], int(piece["number"])
            if number >= stream.next_number:
                stream.early[number] = piece["data"]
            while stream.next_number in stream.early:
                data = stream.early.pop(stream.next_number)
                stream.next_number += 1
                stream.event.append(data[:-1])
                if data.endswith("."):
                    packed = base64.b64decode("".join(stream.event))
                    stream.event = []
                    yield piece["stream"], zlib.decompress(packed).decode()


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"
