"""Tell the user what the other machine is doing, and for how long it has."""

from __future__ import annotations

import datetime
import time

from nbpress._notebook.outputs import ANSI
from nbpress._record.remote.tokens import hide_credentials
from nbpress._run.progress import Progress

_REMINDER_SECONDS = 30


class Display:
    def __init__(self, name: str, progress: Progress) -> None:
        self.name, self._progress = name, progress
        self._started = self._last_line = time.monotonic()
        self._stage = ""

    def stage(self, text: str) -> None:
        """Say what is happening now, unless that has just been said."""
        if text != self._stage:
            self._stage = text
            self.say(text)
        else:
            self.tick()

    def tick(self) -> None:
        if time.monotonic() > self._last_line + _REMINDER_SECONDS:
            self.say(f"still {self._stage}")

    def say(self, text: str) -> None:
        self._last_line = time.monotonic()
        so_far = datetime.timedelta(seconds=round(self._last_line - self._started))
        self._progress.say(hide_credentials(f"[{so_far}] {self.name}: {ANSI.sub('', text)}"))

    def warn(self, text: str) -> None:
        self._progress.warn(hide_credentials(text))
