"""Spread pure-Python work over the cores, without ever depending on a forked process."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import multiprocessing.connection
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nbpress._run import resources

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_WORTH_FORKING = 6
_POLL_SECONDS = 1
STUCK_SECONDS = 30
"""A child that uses no CPU for this long is taken to wait for a lock that the fork copied."""


def processes_for(items: int) -> int:
    # On macOS, system libraries do not survive a fork.
    return resources.workers() if sys.platform == "linux" and items >= _WORTH_FORKING else 1


def forked_map(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    if (count := min(processes_for(len(items)), len(items))) <= 1:
        return list(map(function, items))
    answers: list[Any] = [None] * len(items)

    def work(share: slice) -> list[Answer]:
        return list(map(function, items[share]))

    def redo(share: slice) -> None:
        answers[share] = work(share)

    with contextlib.closing(Forks(count)) as forks:
        for share in (slice(start, None, count) for start in range(count)):
            take = functools.partial(answers.__setitem__, share)
            forks.start(functools.partial(work, share), take, functools.partial(redo, share))
        forks.finish()
    return answers


@dataclass
class _Child:
    process: multiprocessing.process.BaseProcess
    take: Callable[[Any], object]
    redo: Callable[[], object]
    cpu_seconds: float = 0
    last_active: float = field(default_factory=time.monotonic)

    def is_stuck(self) -> bool:
        import psutil

        with contextlib.suppress(psutil.Error):
            own = psutil.Process(self.process.pid)
            used = sum(sum(p.cpu_times()[:4]) for p in (own, *own.children(recursive=True)))
            if used != self.cpu_seconds:
                self.cpu_seconds, self.last_active = used, time.monotonic()
        return time.monotonic() - self.last_active > STUCK_SECONDS


class Forks:
    """Runs tasks in forked children. A task whose child fails in any way is redone here."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._children: dict[Any, _Child] = {}

    def start(
        self,
        work: Callable[[], Answer],
        take: Callable[[Answer], object],
        redo: Callable[[], object],
    ) -> None:
        """Call `work` in a child and `take` here with its answer; if either fails, call `redo`."""
        while len(self._children) >= self._most:
            self._collect()
        receiver, sender = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=_answer, args=(work, sender))
        try:
            with sender:  # Closed here, so that a dead child shows as the end of the pipe.
                process.start()
        except OSError:
            receiver.close()
            redo()
        else:
            self._children[receiver] = _Child(process, take, redo)

    def finish(self) -> None:
        while self._children:
            self._collect()

    def close(self) -> None:
        for receiver in list(self._children):
            self._end(receiver)

    def _collect(self) -> None:
        ready: list[Any] = multiprocessing.connection.wait(list(self._children), _POLL_SECONDS)
        for receiver in ready:
            try:
                self._children[receiver].take(receiver.recv())
            except Exception:  # If the task itself is at fault, redoing it raises the same.
                is_done = False
            else:
                is_done = True
            child = self._end(receiver)
            if not is_done:
                child.redo()
        for receiver, child in [] if ready else list(self._children.items()):
            if child.is_stuck():
                self._end(receiver).redo()

    def _end(self, receiver: Any) -> _Child:
        child = self._children.pop(receiver)
        receiver.close()
        child.process.kill()
        child.process.join()
        return child


def _answer(work: Callable[[], object], sender: Any) -> None:
    try:
        answer = work()
        sys.stdout.flush()
        sys.stderr.flush()
        sender.send(answer)
    except BaseException:
        os._exit(1)  # In silence: the parent redoes the task, and reports what goes wrong then.
