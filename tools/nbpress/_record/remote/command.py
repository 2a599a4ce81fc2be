"""`command:PREFIX` and `ssh://HOST`: a program here, whose standard streams lead to the agent."""

from __future__ import annotations

import contextlib
import os
import queue
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Literal

from nbpress._agent.remote import events
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.limits import MEGABYTE
from nbpress._base.signals import handling
from nbpress._record.remote import target
from nbpress._record.remote.bundle import BOOT, Bundle
from nbpress._record.remote.credentials import environment_without_tokens
from nbpress._record.remote.transcript import LineBuffer, Transcript

# ssh pastes the host and the user into a ProxyCommand, so they must not hold shell syntax.
_ADDRESS = re.compile(
    r"ssh://(?P<user>\w[\w.@+-]*@)?"
    r"(?:(?P<host>\w[\w.+-]*)|\[(?P<ipv6>[0-9a-fA-F:.]+)\])(?::(?P<port>[0-9]{1,5}))?/?"
)
# A terminal would echo and rewrite the bundle, and a config's RemoteCommand would replace ours.
_OPTIONS = ("-T", "-o", "RemoteCommand=none", "-o", "ConnectTimeout=20")
_SSH_ITSELF_FAILED = 255
Stream = Literal["stdout", "stderr"]
_POLL_SECONDS = 0.2
_GOODBYE_SECONDS = 10


class Command:
    """Any program that runs a command elsewhere and passes its streams through."""

    starts_bare = False

    def __init__(self, address: str) -> None:
        cure = "write it as in `--on 'command:srun --gres=gpu:1'`"
        try:
            self._prefix = split_command(address.removeprefix("command:"), os.name == "nt")
        except ValueError as error:
            cause = f"the command cannot be split into words ({error})"
            raise UsageError(Problem("record", cause, cure)) from None
        if not self._prefix:
            raise UsageError(Problem("record", "the command is empty", cure))
        self.name = f"command:{Path(self._prefix[0]).name}"

    def run(self, bundle: Bundle, transcript: Transcript) -> None:
        transcript.display.stage("starting, or queued")
        command = [*self._prefix, bundle.first_python, *BOOT]
        status = Pipe(command, transcript).run(bundle)
        check_ending(transcript, status, bundle.first_python)


def split_command(text: str, is_windows: bool) -> list[str]:
    """Split a command into words as a shell would. On Windows, a backslash escapes nothing."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if is_windows:
        words.escape = ""
    return list(words)


def check_ending(transcript: Transcript, status: int, python: str) -> None:
    """Raise if the program ended before the agent did."""
    if transcript.has_ended or transcript.is_complete:
        return
    if not transcript.has_started and status == 0:
        cause = "the project did not arrive there"
        cure = "the command must pass its standard input on unchanged, as `docker run -i` does"
    elif transcript.has_started:
        cause = f"the connection was lost, or the job was ended (status {status})"
        cure = "check the machine and its time limit, and record again"
    elif status == 127 or f"{python}: No such file" in transcript.chatter:
        cause = f"{python} is not found there"
        cure = 'install Python 3.10 or later with ipykernel, or set "python" in the settings'
    else:
        cause = f"it ended with status {status} before Python started there"
        cure = f"check that it can run `{python} -V`"
    raise ProjectError(Problem(transcript.display.name, cause, cure, detail=transcript.chatter))


class Ssh:
    """The user's own ssh program, with its config, keys and known hosts."""

    starts_bare = False

    def __init__(self, address: str) -> None:
        found = _ADDRESS.fullmatch(address)
        if not found:
            cure = "write ssh://[USER@]HOST[:PORT], and put anything else in ~/.ssh/config"
            raise UsageError(Problem("record", "the ssh address is not valid", cure))
        self.name = address
        port = ["-p", found["port"]] if found["port"] else []
        self._destination = [*port, (found["user"] or "") + (found["host"] or found["ipv6"])]

    def run(self, bundle: Bundle, transcript: Transcript) -> None:
        transcript.display.stage("connecting")
        python = bundle.first_python
        home = "~/" if python.startswith("~/") else ""  # The login shell expands only this.
        remote = home + shlex.join([python.removeprefix(home), *BOOT])
        command = ["ssh", *_OPTIONS, *self._destination, remote]
        status = Pipe(command, transcript).run(bundle)
        if status == _SSH_ITSELF_FAILED and not transcript.has_started:
            cure = f"check that `{shlex.join(['ssh', *self._destination])}` works"
            cause = "ssh could not connect or log in"
            raise ProjectError(Problem(self.name, cause, cure, detail=transcript.chatter))
        check_ending(transcript, status, python)


class Pipe:
    """Runs a program, writes the bundle to it, and gives its output to the transcript."""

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
            # The program keeps the terminal, to ask for a password. It is started with Ctrl-C
            # ignored, so that it survives one and can report that the other side has stopped.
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
        """Send the payload, and then repeat its end mark as a heartbeat until we hang up."""
        with contextlib.suppress(OSError), stdin:  # If the program has ended, its stderr says why.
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
        """Pass the program's lines to the transcript, until the agent or the program ends."""
        buffers = {"stdout": LineBuffer(), "stderr": LineBuffer()}
        # Silence is counted in polls, not by the clock, since this process may be suspended.
        silent_polls = polls_since_exit = 0
        # A shared ssh connection keeps the streams open, so their end cannot be waited for.
        while not self._transcript.has_ended and polls_since_exit < 3:
            self._display.tick()
            try:
                stream, data = self._arrived.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if self._transcript.has_started:
                    silent_polls += 1
                if process.poll() is not None:
                    polls_since_exit += 1
                self._check_silence(silent_polls * _POLL_SECONDS)
                continue
            if stream == "stdout":
                silent_polls = 0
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
        """Hang up, give the agent time to clean up there, and then end the program."""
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
        """Return True if the agent's closing note is among the output that is still unread."""
        time.sleep(_POLL_SECONDS)
        rest = [self._arrived.get()[1] for _ in range(self._arrived.qsize())]
        return events.note_line("end").strip().encode() in b"".join(rest)


def _wait(process: subprocess.Popen[bytes]) -> bool:
    """Wait a few seconds for the process, and return True if it has ended."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GOODBYE_SECONDS)
    return process.poll() is not None


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
