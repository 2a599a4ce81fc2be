"""Keep `after` and `exclusive` among the processes of pytest-xdist, with lock files."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

from nbpress._base.files import Json, digest


class Turns:
    def __init__(self, folder: Path, worker: str, workers: int) -> None:
        """`worker` is named as xdist names them: "gw0", "gw1" and so on."""
        self._folder = folder
        self._own = int(worker.removeprefix("gw")) % workers
        self._workers = workers

    def once(self, name: str, work: Callable[[], Json]) -> Json:
        """Do the work unless some process has, waiting for one that is at it. Failures repeat."""
        answer = self._folder / f"{digest(name)}.json"
        with FileLock(answer.with_suffix(".lock")):
            if not answer.exists():
                answer.write_text(json.dumps(work()), encoding="utf-8")
            done: Json = json.loads(answer.read_bytes())
        return done

    @contextlib.contextmanager
    def running(self, is_alone: bool) -> Iterator[None]:
        """Hold this worker's lock while a notebook runs, or every worker's if it `is_alone`.

        Each worker has a seat, and one that must be alone takes them all.
        """
        numbers = range(self._workers) if is_alone else [self._own]
        with contextlib.ExitStack() as seats:
            # Holding the door keeps the others from sitting down again meanwhile.
            with FileLock(self._folder / "door.lock"):
                for number in numbers:
                    seats.enter_context(FileLock(self._folder / f"seat-{number}.lock"))
            yield
