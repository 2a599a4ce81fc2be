"""Give the host its pipes inside a service's kernel. This file is sent as the text of a cell.

If the kernel dies the pipes close, and the host cleans up.
"""

import base64
import contextlib
import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator

_GATHER_SECONDS = 0.25
_LARGEST_ANSWER = 2**21


class Relay:
    def __init__(self, python: str, arguments: "list[str]") -> None:
        """Without a `python`, the kernel's own is used."""
        self._host = subprocess.Popen(
            [os.path.expanduser(python) or sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert self._host.stdin
        assert self._host.stdout
        self._input, self._output = self._host.stdin, self._host.stdout

    def write(self, text: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # If the host has ended, its output says why.
            self._input.write(text.encode())
            self._input.flush()

    def read(self) -> "str | None":
        """Return what the host says in the next moment, in base64, or None once it has ended."""
        self.write("\n")
        said = b""
        deadline = time.monotonic() + _GATHER_SECONDS
        while len(said) < _LARGEST_ANSWER:
            wait = deadline - time.monotonic()
            if wait <= 0:
                break
            readable, _, _ = select.select([self._output], [], [], wait)
            if readable:
                piece = os.read(self._output.fileno(), _LARGEST_ANSWER)
                if not piece:
                    return base64.b64encode(said).decode() or None
                said += piece
        return base64.b64encode(said).decode()

    def lines(self) -> "Iterator[str]":
        """Yield all that the host says, for a service that runs a whole notebook unattended."""
        for line in self._output:
            self.write("\n")
            yield line.decode("utf-8", "replace")

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._input.close()
        self._output.close()
        self._host.wait()
