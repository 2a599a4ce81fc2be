"""Tell the user what the other machine is doing, and for how long it has."""

from __future__ import annotations

import datetime
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from nbpress._base import limits
from nbpress._notebook.outputs import ANSI
from nbpress._record.remote import bundle
from nbpress._record.remote.tokens import hide_credentials
from nbpress._run.progress import Progress

if TYPE_CHECKING:
    import rich.progress

_REMINDER_SECONDS = 30


class Display:
    def __init__(self, name: str, progress: Progress) -> None:
        self.name, self._progress = name, progress
        self._started = self._last_line = time.monotonic()
        self._stage = ""
        self._bar: rich.progress.Progress | None = None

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

    def uploading(self, pieces: Iterable[str], size: int) -> Iterator[str]:
        """Yield the pieces, and show how many of about `size` bytes have been taken."""
        sent = 0
        for piece in pieces:
            yield piece
            before, sent = sent, min(size, sent + len(piece))
            # A pipe takes the first pieces at once, even while the job is still queued.
            if size > bundle.LARGE_BYTES and sent > limits.MEGABYTE:
                self._show_upload(before, sent, size)
        self.close()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _show_upload(self, before: int, sent: int, size: int) -> None:
        if self._progress.is_terminal:
            self._bar = self._bar or _start_bar(size)
            self._bar.update(self._bar.task_ids[0], completed=sent)
        elif sent * 10 // size > before * 10 // size:
            self.say(f"sent {sent / size:.0%} of {bundle.megabytes(size)}")

    def warn(self, text: str) -> None:
        self._progress.warn(hide_credentials(text))


def _start_bar(size: int) -> rich.progress.Progress:
    from rich import progress

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress("sending", *columns, transient=True)
    bar.add_task("", total=size)
    bar.start()
    return bar
