"""Stop what was started on another machine on every way out of this process."""

from __future__ import annotations

import contextlib
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from nbpress._base.errors import Problem, ProjectError

_WATCHDOG = """
import importlib, sys
if not sys.stdin.read():  # The parent died before it could say "done".
    module, function, argument = sys.argv[1:]
    getattr(importlib.import_module(module), function)(argument)
"""


class LeftRunning(ProjectError):
    pass


@contextlib.contextmanager
def handling(numbers: Iterable[int], handler: Any) -> Iterator[None]:
    is_allowed = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if is_allowed}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def as_interrupts() -> contextlib.AbstractContextManager[None]:
    """Treat a cancelled CI job and a closed terminal as Ctrl-C. `nohup` still holds."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    return handling(heeded, signal.default_int_handler)


@contextlib.contextmanager
def stopping(
    stop: Callable[[], Problem | None],
    last_resort: tuple[Callable[[str], object], str],
    warn: Callable[[str], None],
) -> Iterator[None]:
    """Call `stop` afterwards; it returns a problem if something is left running.

    If this process is killed first, one that outlives it calls the `last_resort`: a function at the
    top of a module, and its argument.
    """
    function, argument = last_resort
    watchdog = subprocess.Popen(
        [sys.executable, "-P", "-c", _WATCHDOG, function.__module__, function.__name__, argument],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    has_succeeded = False
    try:
        yield
        has_succeeded = True
    finally:
        problem = stop()
        watchdog.communicate(b"done")
        if problem and not has_succeeded:
            warn(str(problem))
    if problem:
        raise LeftRunning(problem)
