"""`command:PREFIX`: any program that runs a command elsewhere and passes its streams through."""

from __future__ import annotations

import shlex
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._record.remote.bundle import BOOT, Bundle
from nbpress._record.remote.display import Display
from nbpress._record.remote.pipe import Pipe
from nbpress._record.remote.target import Lines
from nbpress._record.remote.tokens import environment_without_tokens


class Command:
    starts_bare = False

    def __init__(self, address: str) -> None:
        cure = "write it as in `--on 'command:srun --gres=gpu:1'`"
        try:
            self._prefix = shlex.split(address.removeprefix("command:"))
        except ValueError as error:
            cause = f"the command cannot be split into words ({error})"
            raise UsageError(Problem("record", cause, cure)) from None
        if not self._prefix:
            raise UsageError(Problem("record", "the command is empty", cure))
        self.name = f"command:{Path(self._prefix[0]).name}"

    def run(self, bundle: Bundle, display: Display) -> Lines:
        display.stage("starting, or queued")
        command = [*self._prefix, bundle.first_python, *BOOT]
        pipe = Pipe(self.name, command, environment_without_tokens(), display)
        yield from pipe.lines(bundle.payload())
        check_ending(self.name, pipe, bundle)


def check_ending(name: str, pipe: Pipe, bundle: Bundle) -> None:
    """Raise if the program ended before the agent did."""
    heard, python = pipe.heard, bundle.first_python
    if heard.has_ended:
        return
    if not heard.has_started and pipe.status == 0:
        cause = "the project did not arrive there"
        cure = "the command must pass its standard input on, as `docker run -i` does"
    elif heard.has_started:
        cause = f"the connection was lost, or the job was ended (status {pipe.status})"
        cure = "check the machine and its time limit, and record again"
    elif pipe.status == 127 or f"{python}: No such file" in heard.chatter:
        cause = f"{python} is not found there"
        cure = 'install Python 3.10 or later with ipykernel, or set "python" in the settings'
    else:
        cause = f"it ended with status {pipe.status} before Python started there"
        cure = f"check that it can run `{python} -V`"
    raise ProjectError(Problem(name, cause, cure, detail=heard.chatter))
