"""Talk to the agent through the standard streams of a program on this machine."""

from __future__ import annotations

import contextlib
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from typing import IO, Literal

from nbpress._agent.remote import events
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.limits import MEGABYTE
from nbpress._record.remote import target
from nbpress._record.remote.bundle import Bundle
from nbpress._record.remote.signals import handling
from nbpress._record.remote.tokens import environment_without_tokens
from nbpress._record.remote.transcript import LineBuffer, Transcript

Stream = Literal["stdout", "stderr"]

_POLL_SECONDS = 0.2
_GOODBYE_SECONDS = 10


class Pipe:
    def __init__(self, command: list[str], transcript: Transcript) -> None:
        self._command, self._transcript, self._display = command, transcript, transcript.display
        self._arrived = queue.SimpleQueue[tuple[Stream, bytes]]()
        self._hanging_up = threading.Event()
        self._is_lost = False

    def run(self, bundle: Bundle | None) -> int:
        """Return the program's exit status. Without a `bundle`, it gets no input at all."""
        process = self._start(has_input=bundle is not None)
        try:
            if bundle:
                payload = self._display.uploading(bundle.payload(), bundle.size)
                _in_background(self._feed, process.stdin, payload)
            self._listen(process)
        finally:
            self._stop(process)
        return process.returncode

    def _start(self, has_input: bool) -> subprocess.Popen[bytes]:
        try:
            # It stays on the terminal, to ask for a password. But it inherits our deafness to
            # Ctrl-C, so that it is still there to carry the news that the other side has stopped.
            with handling([signal.SIGINT], signal.SIG_IGN):
                process = subprocess.Popen(
                    self._command,
                    env=environment_without_tokens(),
                    stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                )
        except OSError as error:
            cause = f"`{self._command[0]}` cannot be started ({error.strerror})"
            cure = "install it, or check PATH"
            raise ProjectError(Problem(self._display.name, cause, cure)) from None
        _in_background(self._read, "stdout", process.stdout)
        _in_background(self._read, "stderr", process.stderr)
        return process

    def _feed(self, stdin: IO[bytes], payload: Iterable[str]) -> None:
        with contextlib.suppress(OSError), stdin:  # If it has ended, its last words say why.
            for piece in payload:
                if not self._hanging_up.is_set():
                    stdin.write(piece.encode())
                    stdin.flush()
            while not self._hanging_up.wait(events.HEARTBEAT_SECONDS):
                stdin.write(f"{events.END_OF_PROJECT}\n".encode())
                stdin.flush()

    def _read(self, stream: Stream, file: IO[bytes]) -> None:
        with file:
            while data := os.read(file.fileno(), MEGABYTE):
                self._arrived.put((stream, data))
        self._arrived.put((stream, b"\n"))

    def _listen(self, process: subprocess.Popen[bytes]) -> None:
        buffers = {"stdout": LineBuffer(), "stderr": LineBuffer()}
        # Counted in polls: this process may itself be suspended, or held up by a pager.
        silent_polls = polls_since_exit = 0
        # A shared ssh connection keeps the streams open, so their end cannot be waited for.
        while not self._transcript.has_ended and polls_since_exit < 3:
            self._display.tick()
            try:
                stream, data = self._arrived.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                silent_polls += self._transcript.has_started
                polls_since_exit += process.poll() is not None
                self._check_silence(silent_polls * _POLL_SECONDS)
                continue
            silent_polls = 0 if stream == "stdout" else silent_polls
            for line in buffers[stream].add(data):
                self._transcript.add(line)
                if stream == "stderr" and line.strip() and not self._transcript.has_started:
                    # As in "srun: job 7 queued and waiting".
                    self._display.say(line.strip()[:500])

    def _check_silence(self, seconds: float) -> None:
        if seconds > target.SILENCE_SECONDS:
            self._is_lost = True
            cause = f"the connection was lost: nothing came for {target.SILENCE_SECONDS} s"
            cure = "check the network and the machine, and record again"
            detail = self._transcript.chatter
            raise ProjectError(Problem(self._display.name, cause, cure, detail=detail))

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        self._hanging_up.set()
        is_listening = self._transcript.has_started and process.stdin and not self._is_lost
        try:
            if is_listening or self._transcript.has_ended:
                _wait(process)
        finally:
            process.terminate()  # This also takes a job out of Slurm's queue.
            if not _wait(process):
                process.kill()
                process.wait()
        if is_listening and not self._transcript.has_ended and not self._has_said_goodbye():
            self._display.say("no word that it has stopped; it does so within a minute by itself")

    def _has_said_goodbye(self) -> bool:
        time.sleep(_POLL_SECONDS)
        rest = [self._arrived.get()[1] for _ in range(self._arrived.qsize())]
        return events.note_line("end").strip().encode() in b"".join(rest)


def _wait(process: subprocess.Popen[bytes]) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GOODBYE_SECONDS)
    return process.poll() is not None


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
