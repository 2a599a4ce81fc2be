"""Follow the agent's lines as they arrive: show its progress, and keep what else was said."""

from __future__ import annotations

import collections
import json

from nbpress._agent.remote.events import MARK
from nbpress._base.files import Json
from nbpress._record.remote.display import Display

SILENCE_SECONDS = 30
"""The agent speaks every few seconds, so a longer silence is a lost connection."""


def parse_event(line: str) -> Json | None:
    """A banner without a final newline, or `srun --label`, may put text before the mark."""
    try:
        event = json.loads(line.partition(MARK)[2])
    except ValueError:
        return None
    return event if isinstance(event, dict) and "kind" in event else None


class LineBuffer:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def add(self, data: bytes) -> list[str]:
        """Return the lines that `data` completes."""
        complete, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._pieces.append(rest)
            return []
        text = b"".join([*self._pieces, complete]).decode("utf-8", "replace")
        self._pieces = [rest]
        return text.split("\n")


class Listener:
    def __init__(self, display: Display) -> None:
        self._display = display
        self._chatter = collections.deque[str](maxlen=20)
        self.has_started = self.has_ended = False

    @property
    def chatter(self) -> str:
        """The last lines that were not the agent's. They explain most failures."""
        return "\n".join(self._chatter)

    def hear(self, line: str) -> None:
        if not (event := parse_event(line)):
            if line.strip("> \r\n") and MARK not in line:  # Python's prompt says nothing.
                self._chatter.append(line.rstrip()[:500])
        elif event["kind"] == "hello":
            self.has_started = True
            self._chatter.clear()
            self._display.stage("sending the project")
        elif event["kind"] == "stage":
            self._display.stage(event["text"])
        elif event["kind"] == "end":
            self.has_ended = True
