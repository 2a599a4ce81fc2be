"""`command:PREFIX`: any program that runs a command elsewhere and passes its streams through."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._record.remote.bundle import BOOT, Bundle
from nbpress._record.remote.pipe import Pipe
from nbpress._record.remote.transcript import Transcript


class Command:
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
    """On Windows a backslash separates folders, and escapes nothing."""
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
