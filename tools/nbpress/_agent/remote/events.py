"""What the other machine says: lines of JSON, marked to tell them from a login shell's chatter."""

from __future__ import annotations

import json
import sys
import threading
from typing import Any, Literal

MARK = "nbpress-event "
HEARTBEAT_SECONDS = 2
END_OF_PROJECT = "."

Kind = Literal[
    "hello",  # Python has started. `python` is its version.
    "alive",
    "stage",  # `text` says what is being done.
    "message",  # One of the kernel's messages, for cell `step` of job `job`.
    "reply",  # That cell has ended.
    "result",  # That job has ended.
    "fault",  # Nothing more can run: `cause`, `cure` and `detail`.
    "end",  # All is cleaned up.
]

_lock = threading.Lock()


class Stopped(Exception):
    """Its arguments are the cause, the cure and the detail."""


def line(kind: Kind, **fields: Any) -> str:
    return MARK + json.dumps({"kind": kind, **fields}, default=str) + "\n"


def send(kind: Kind, **fields: Any) -> None:
    write(line(kind, **fields))


def send_fault(fault: Stopped) -> None:
    send("fault", **dict(zip(("cause", "cure", "detail"), fault.args, strict=False)))


def write(text: str) -> None:
    with _lock:
        sys.stdout.write(text)
        sys.stdout.flush()
