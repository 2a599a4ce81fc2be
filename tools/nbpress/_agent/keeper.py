"""The parent of a kernel. It outlives a killed build just long enough to leave nothing behind.

Arguments: the workspace, the build's process id, and the kernel's command.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import socket
import sys
import threading

from .ledger import Ledger
from .safeguard import Safeguard
from .tracer import Tracer

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.2


def main() -> None:
    workspace, build, *command = sys.argv[1:]
    with open(os.path.join(workspace, "request.json"), encoding="utf-8") as file:
        request = json.load(file)
    adopt_orphans()
    safeguard = Safeguard(request["safeguard"], os.getpid()) if request["safeguard"] else None
    ledger = Ledger(request["libraries"], safeguard.before_change if safeguard else None)
    tracer = Tracer(ledger, request["follows git"])

    environment = os.environ | {"JPY_PARENT_PID": str(os.getpid())}
    ours, theirs = socket.socketpair()
    if request["trace"]:
        theirs.set_inheritable(True)
        environment["NBPRESS_KEEPER"] = str(theirs.fileno())
    signals = _signal_pipe()
    kernel = os.posix_spawnp(command[0], command, environment, setpgroup=0)
    theirs.close()
    threading.Thread(target=tracer.serve, args=(ours,), daemon=True).start()
    try:
        _wait(kernel, int(build), signals)
    finally:
        _end_descendants(kernel)
        if safeguard:
            safeguard.restore()
    if os.getppid() != int(build):
        shutil.rmtree(workspace, ignore_errors=True)
    elif tracer.report:
        with open(os.path.join(workspace, "trace.json"), "w", encoding="utf-8") as file:
            json.dump(ledger.with_changes(tracer.report), file)


def adopt_orphans() -> None:
    if sys.platform == "linux":
        # A daemon's parent exits at once. This makes it our child, instead of init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _signal_pipe() -> int:
    """Return a descriptor from which the numbers of arriving signals can be read."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def _wait(kernel: int, build: int, signals: int) -> None:
    """Return when the kernel ends, the build ends, or a signal asks us to stop."""
    while os.getppid() == build:
        if not select.select([signals], [], [], _POLL_SECONDS)[0]:
            continue
        if set(os.read(signals, 256)) != {signal.SIGCHLD}:
            return
        while ended := os.waitpid(-1, os.WNOHANG)[0]:
            if ended == kernel:
                return


def _end_descendants(kernel: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(kernel, signal.SIGKILL)
    end_children()


def end_children() -> None:
    # The children of each one that dies become ours, and are found in the next round.
    while killed := [child for child in _children() if _kill(child)]:
        for child in killed:
            os.waitpid(child, 0)


def _kill(process: int) -> bool:
    try:
        os.kill(process, signal.SIGKILL)
    except OSError:
        return False
    return True


def _children() -> list[int]:
    found = []
    for process in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{process}/stat", "rb") as file:
            parent = file.read().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(process))
    return found
