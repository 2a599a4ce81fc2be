"""Receive the project, set it up, start the runner, and leave nothing behind however that ends.

nbpress keeps writing to our standard input. If that closes or falls silent, nobody is waiting.
"""

from __future__ import annotations

import contextlib
import gzip
import os
import queue
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import time
import traceback
import zlib
from typing import NoReturn

from .. import supervisor
from . import events
from .arrival import unpack
from .events import CannotRun
from .project import Manifest, run_setup, tail

_SILENCE_SECONDS = 60
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Connection:
    """Reads standard input, sends a heartbeat, and ends the host when nbpress is gone."""

    def __init__(self) -> None:
        self._lines = queue.SimpleQueue[str]()
        self._heard = time.monotonic()
        for work in (self._listen, self._speak, self._watch):
            threading.Thread(target=work, daemon=True).start()

    def project(self) -> str:
        """Wait for the packed project, and return it."""
        return "".join(iter(self._lines.get, events.END_OF_PROJECT))

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            for line in sys.stdin:
                self._heard = time.monotonic()
                if line.strip():
                    self._lines.put(line.strip())
        _give_up()

    def _speak(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                events.send_note("alive")
                time.sleep(events.HEARTBEAT_SECONDS)
        _give_up()

    def _watch(self) -> None:
        """Give up after a long silence. `_speak` cannot, as writing to a dead connection blocks."""
        while time.monotonic() < self._heard + _SILENCE_SECONDS:
            time.sleep(1)
        _give_up()


def _give_up() -> None:
    """Interrupt the main thread, which then cleans up and exits."""
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)


def _interrupt(*_: object) -> NoReturn:
    _ignore_signals()
    raise KeyboardInterrupt


def main(folder: str) -> NoReturn:
    try:
        supervisor.adopt_orphans()
        for number in _SIGNALS:
            signal.signal(number, _interrupt)
        _work(folder, Connection())
        _ignore_signals()
    finally:
        supervisor.end_children()
        _remove(folder)
        signal.alarm(5)  # Ends us if the last write blocks.
        with contextlib.suppress(OSError):
            events.send_note("end")
        os._exit(0)  # A normal exit could hang on the threads that are reading and writing.


def _work(folder: str, connection: Connection) -> None:
    try:
        _receive(folder, connection)
        manifest = Manifest.read(folder)
        env = run_setup(manifest, folder, lambda text: events.send_note("stage", text=text))
        _run(manifest, folder, env)
    except CannotRun as fault:
        events.send_fault(fault)
    except OSError as error:
        cure = "check the disk and your quota there, or set TMPDIR there"
        events.send_fault(CannotRun(f"the project cannot be prepared there ({error})", cure))
    except Exception:
        events.send_fault(CannotRun("nbpress failed there", "", traceback.format_exc()))


def _receive(folder: str, connection: Connection) -> None:
    try:
        unpack(connection.project(), folder)
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, tarfile.ReadError) as error:
        cure = "check that the command passes its standard input on unchanged"
        raise CannotRun(f"the project was damaged on its way there ({error})", cure) from None


def _run(manifest: Manifest, folder: str, env: dict[str, str]) -> None:
    """Start the runner with the chosen Python, and pass its output on until it ends."""
    python = os.path.expanduser(manifest.python)
    found = shutil.which(manifest.path(python) if "/" in python else python, path=env.get("PATH"))
    if not found:
        raise CannotRun(f"{manifest.python} is not found there", 'correct "python" in the settings')
    log, start = os.path.join(folder, "runner.log"), os.path.join(folder, "agent", "start.py")
    with open(log, "wb") as errors:
        runner = subprocess.Popen(
            [found, start, "remote.runner", folder],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    try:
        for line in runner.stdout or ():
            events.write(line)
        status = runner.wait()
    finally:
        runner.kill()  # Its supervisor notices, and ends the kernel.
    if status:
        cure = "check that it is Python 3.10 or later, and that memory did not run out"
        raise CannotRun(f"{found} ended with status {status} there", cure, tail(log))


def _remove(folder: str) -> None:
    for parent, folders, _ in os.walk(folder):  # A notebook may have made some read-only.
        for path in (os.path.join(parent, name) for name in folders):
            with contextlib.suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
