"""What all ways of reaching another machine share.

That is their interface, stopping what they started however nbpress ends, and calling a service's
own command-line client.
"""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._notebook.outputs import ANSI

if TYPE_CHECKING:  # A recording made here needs `HERE`, and should not have to load these.
    from nbpress._record.remote.bundle import Bundle
    from nbpress._record.remote.transcript import Transcript

HERE = "here"
"""The address that names no target."""

SILENCE_SECONDS = 30
"""The agent speaks every few seconds, so a longer silence is a lost connection."""

_WATCHDOG = """
import importlib, sys
if not sys.stdin.read():  # The parent died before it could say "done".
    module, function, argument = sys.argv[1:]
    getattr(importlib.import_module(module), function)(argument)
"""
_GRACE_SECONDS = 10


class Target(Protocol):
    """A way to reach a machine. Its constructor checks the settings, and connects to nothing."""

    name: str
    """For messages. It holds no secret."""
    starts_bare: bool
    """True if each session is a new machine, on which a notebook's install cells must run."""

    def run(self, bundle: Bundle, transcript: Transcript) -> None:
        """Give the transcript each line that the agent writes, or raise a ProjectError.

        However this ends, it stops what it started there, or tells the user what is left.
        """


class LeftRunning(ProjectError):
    """Something on the other machine could not be stopped."""


@contextlib.contextmanager
def stopping(
    stop: Callable[[], Problem | None],
    last_resort: tuple[Callable[[str], object], str],
    warn: Callable[[str], None],
) -> Iterator[None]:
    """Call `stop` afterwards; it returns a problem if something is left running.

    If this process is killed first, a watchdog process calls the `last_resort` instead. That is a
    function at the top level of a module, and its argument.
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


@dataclass(frozen=True)
class Answer:
    """Whether a service's client succeeded, and the end of what it printed."""

    is_ok: bool
    text: str


def require_client(program: str, package: str) -> None:
    if not shutil.which(program):
        cure = f"install it, as with `uv tool install {package}`, and sign in"
        raise UsageError(Problem(program, f"the `{program}` program is not on PATH", cure))


def run_client(*command: str, seconds: float = 120) -> Answer:
    """Run a service's command-line client, which holds the user's login."""
    # Its own session keeps Ctrl-C from it: interrupted, it could forget a machine it just rented.
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    )
    with process:
        try:
            text, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            return Answer(False, f"`{' '.join(command[:3])}` timed out after {seconds:g} s")
        except KeyboardInterrupt:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
            raise
        finally:
            process.kill()
    return Answer(process.returncode == 0, ANSI.sub("", text).strip()[-4000:])
