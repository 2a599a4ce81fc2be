"""The parent of a kernel. It outlives a killed build just long enough to leave nothing behind.

Arguments: the workspace, the build's process id, and the kernel's command.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import mmap
import os
import shutil
import signal
import socket
import sys
from typing import Any, NoReturn

from . import ptrace, shortcuts
from .copy_on_write import CannotLend, WriteRefused
from .ledger import Ledger
from .messages import TRIAL, tell_tracer
from .notes import Notes
from .tracer import Tracer, Untraceable

SOCKET_VARIABLE = "NBPRESS_SUPERVISOR"
# If it ends the kernel itself, it leaves a file of one of these names in the workspace.
WRITE_REFUSED, CANNOT_LEND, UNTRACEABLE = "write-refused", "cannot-lend", "untraceable"

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.2


def main() -> None:
    workspace, build, *command = sys.argv[1:]
    with open(os.path.join(workspace, "request.json"), encoding="utf-8") as file:
        request = json.load(file)
    adopt_orphans()
    environment = os.environ | {"JPY_PARENT_PID": str(os.getpid())}
    ours, theirs = socket.socketpair()
    if request["trace"]:
        theirs.set_inheritable(True)
        environment[SOCKET_VARIABLE] = str(theirs.fileno())
    kernel = os.posix_spawnp(command[0], command, environment, setpgroup=0)
    theirs.close()
    _kill_when_unwanted(kernel, int(build))
    ledger, tracer = Ledger(request["libraries"]), None
    try:
        tracer = attach(ours, ledger, Notes(workspace), request)
        if tracer:
            tracer.trace()
        else:
            while os.waitpid(-1, 0)[0] != kernel:
                pass
        if request["trace"] and request["copy"] and not (tracer and tracer.has_started):
            raise Untraceable("tracing could not be started")
    except CannotLend:
        _stop(workspace, CANNOT_LEND, "the run must start again")
    except WriteRefused as error:
        _stop(workspace, WRITE_REFUSED, error.strerror)
    except Untraceable as error:
        reason = f"nbpress cannot trace this run, since {error}; set NBPRESS_TRACE=0"
        _stop(workspace, UNTRACEABLE, reason)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        _kill_group(kernel)
        end_children()
        is_orphaned = os.getppid() != int(build)
        if is_orphaned:
            shutil.rmtree(workspace, ignore_errors=True)
    if tracer and tracer.report and not is_orphaned:
        report = ledger.with_changes(tracer.report)
        if tracer.copy:
            report["copied"] = tracer.copy.mirror.copied
            report["copied folders"] = tracer.copy.places.folders
            report["folder links"] = tracer.copy.mirror.folder_links
        with open(os.path.join(workspace, "trace.json"), "w", encoding="utf-8") as file:
            file.write(json.dumps(report))


def ask_to_be_traced() -> mmap.mmap | None:
    """In the kernel: have the supervisor attach. If it does, return the log for `QuickOpen`."""
    descriptor = os.environ.pop(SOCKET_VARIABLE, "")
    if not descriptor:
        return None
    with socket.socket(fileno=int(descriptor)) as supervisor:
        supervisor.send(str(os.getpid()).encode())
        for log in socket.recv_fds(supervisor, 1, 1)[1]:
            with open(log, "rb"):  # To close it: the mapping keeps a descriptor of its own.
                if ptrace.install_filter() and tell_tracer(TRIAL):
                    return shortcuts.map_log(log)
    return None


def attach(
    kernel: socket.socket, ledger: Ledger, notes: Notes, request: dict[str, Any]
) -> Tracer | None:
    """Attach to the process that calls `ask_to_be_traced`. Return None if none can be traced."""
    with kernel, contextlib.suppress(OSError):
        process = kernel.recv(32)
        if process and ptrace.knows_this_machine():
            log = shortcuts.new_log()
            mapped = shortcuts.map_log(log)
            tracer = Tracer(ptrace.Ptrace(int(process)), ledger, notes, request, mapped)
            socket.send_fds(kernel, [b"."], [log])
            return tracer
    return None


def _kill_when_unwanted(kernel: int, build: int) -> None:
    """End the kernel as soon as a signal asks us to stop, or the build is gone."""

    def on_signal(number: int, _frame: object) -> None:
        if number != signal.SIGALRM or os.getppid() != build:
            _kill_group(kernel)

    for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, on_signal)
    signal.setitimer(signal.ITIMER_REAL, _POLL_SECONDS, _POLL_SECONDS)


def _stop(workspace: str, sign: str, reason: object) -> NoReturn:
    """Exit, leaving a file named `sign` in the workspace and the reason in the kernel's log."""
    with contextlib.suppress(OSError):  # The disk may be full.
        open(os.path.join(workspace, sign), "wb").close()
        os.write(sys.stderr.fileno(), os.fsencode(f"{reason}\n"))
    sys.exit(1)


def adopt_orphans() -> None:
    if sys.platform == "linux":
        # A daemon's parent exits at once. This makes it our child, instead of init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def end_children() -> None:
    """Kill every process below this one, and wait for them."""
    # The children of each one that dies become ours, and are found in the next round.
    while True:
        killed = {child for child in _children() if _kill(child)}
        if not killed:
            return
        while killed:  # A traced process can be waited for only after all its threads.
            killed.discard(os.waitpid(-1, ptrace.ANY_CHILD_OR_THREAD)[0])


def _kill_group(kernel: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(kernel, signal.SIGKILL)


def _kill(process: int) -> bool:
    try:
        os.kill(process, signal.SIGKILL)
    except OSError:
        return False
    return True


def _children() -> list[int]:
    """Return the ids of this process's children. They can be found only on Linux."""
    if sys.platform != "linux":
        return []
    found = []
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{process}/stat", "rb") as file:
            parent = file.read().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(process))
    return found
