"""Signal handlers that hold for one block of code."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterable, Iterator
from typing import Any


@contextlib.contextmanager
def handling(numbers: Iterable[int], handler: Any) -> Iterator[None]:
    """Use `handler` for these signals within the block. Python lets only the main thread do so."""
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in numbers:
            previous[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def as_interrupts() -> contextlib.AbstractContextManager[None]:
    """Treat a cancelled CI job and a closed terminal as Ctrl-C, unless `nohup` ignores them."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    return handling(heeded, signal.default_int_handler)
