"""The cores and memory that this process may really use, inside a container too."""

from __future__ import annotations

import functools
import math
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from nbpress._base.errors import Problem, UsageError, counted

_CGROUPS = Path("/sys/fs/cgroup")


def workers(cgroups: Path = _CGROUPS) -> int:
    if wanted := os.environ.get("NBPRESS_JOBS", "").strip():
        if not (wanted.isascii() and wanted.isdigit() and int(wanted) > 0):
            raise UsageError(Problem("NBPRESS_JOBS", f'cannot be "{wanted}"', "use 1 or more"))
        return int(wanted)
    return usable_cores(cgroups)


def describe_cpu() -> str:
    return f"{_cpu_model()}, {counted(usable_cores(), 'core')}"


@functools.cache
def _cpu_model() -> str:
    if sys.platform == "darwin":
        model = subprocess.getoutput("/usr/sbin/sysctl -n machdep.cpu.brand_string 2>/dev/null")
    else:
        found = re.search(r"^model name\s*:(.*)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
        model = found[1] if found else platform.processor()
    return " ".join(model.split()) or platform.machine()


def usable_cores(cgroups: Path = _CGROUPS) -> int:
    cores = [
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ]
    quotas = [_numbers(folder / "cpu.max") for folder in _own_groups(cgroups)]
    quotas.append(
        [n for kind in ("quota", "period") for n in _numbers(cgroups / f"cpu/cpu.cfs_{kind}_us")]
    )
    return min(cores + [math.ceil(quota[0] / quota[1]) for quota in quotas if len(quota) == 2])


def free_memory(cgroups: Path = _CGROUPS) -> int:
    import psutil

    files = [folder / "memory.max" for folder in _own_groups(cgroups)]
    ceilings = [
        n for path in (*files, cgroups / "memory/memory.limit_in_bytes") for n in _numbers(path)
    ]
    in_use = psutil.Process().memory_info().rss
    return min([int(psutil.virtual_memory().available), *(n - in_use for n in ceilings)])


def _own_groups(cgroups: Path) -> Iterator[Path]:
    """Yield this process's control group and those above it, whose limits all apply."""
    lines = _read(Path("/proc/self/cgroup")).splitlines()
    own = Path(next((line[4:] for line in lines if line.startswith("0::/")), ""))
    yield from (cgroups / group for group in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    """ "max" and -1 mean that there is no limit."""
    return [int(word) for word in _read(path).split() if word.isdigit() and int(word) > 0]


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except OSError:
        return ""
