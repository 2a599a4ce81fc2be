"""Run a shell command, and take its time and the peak memory of its process tree."""

from __future__ import annotations

import contextlib
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Measured:
    status: int
    seconds: float
    peak_bytes: int


def measure(command: str, folder: Path, env: dict[str, str], log: Path) -> Measured:
    start, peak = time.perf_counter(), 0
    with (
        log.open("wb") as output,
        subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as shell,
    ):
        root = psutil.Process(shell.pid)
        while shell.returncode is None:
            peak = max(peak, _resident_bytes(root))
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(SAMPLE_SECONDS)
    return Measured(shell.returncode, time.perf_counter() - start, peak)


def _resident_bytes(root: psutil.Process) -> int:
    """Shared pages count once for each process, so the sum errs on the high side."""
    total = 0
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total
