"""Run a service's own command-line tool, which holds the user's login."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
from dataclasses import dataclass

from nbpress._base.errors import Problem, UsageError
from nbpress._notebook.outputs import ANSI

_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Answer:
    is_ok: bool
    text: str


def require(program: str, package: str) -> None:
    if not shutil.which(program):
        cure = f"install it, as with `uv tool install {package}`, and sign in"
        raise UsageError(Problem(program, f"the `{program}` program is not on PATH", cure))


def ask(*command: str, seconds: float = 120) -> Answer:
    # Out of the reach of Ctrl-C: cut short, it could lose track of what it has just started.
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
