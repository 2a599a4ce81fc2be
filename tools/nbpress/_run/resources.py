"""The cores and memory that this process may really use, inside a container too.

Python and psutil report the whole machine, whatever limits a control group (cgroup) sets. Going by
them, a build in a small container on a large host would start dozens of kernels.
"""

from __future__ import annotations

import functools
import math
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from nbpress._base.errors import Problem, UsageError, counted

_CGROUPS = Path("/sys/fs/cgroup")


def workers(cgroups: Path = _CGROUPS) -> int:
    """Return how many kernels may run at once."""
    wanted = os.environ.get("NBPRESS_JOBS", "").strip()
    if wanted:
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
    """Return the cores that this process may run on, or fewer if its CPU time is rationed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    # A ration is a quota of CPU time per period. Version 1 of cgroups keeps the two apart.
    rations = [_numbers(group / "cpu.max") for group in _own_groups(cgroups)]
    rations.append(_numbers(cgroups / "cpu/cpu.cfs_quota_us", cgroups / "cpu/cpu.cfs_period_us"))
    for ration in rations:
        if len(ration) == 2:
            quota, period = ration
            limits.append(math.ceil(quota / period))
    return min(limits)


def free_memory(cgroups: Path = _CGROUPS) -> int:
    """Return the bytes that kernels may take, before the machine or a control group runs out."""
    import psutil

    files = [group / "memory.max" for group in _own_groups(cgroups)]
    files.append(cgroups / "memory/memory.limit_in_bytes")  # Version 1.
    in_use = psutil.Process().memory_info().rss
    limits = [int(psutil.virtual_memory().available)]
    limits += [ceiling - in_use for ceiling in _numbers(*files)]
    return min(limits)


def _own_groups(cgroups: Path) -> list[Path]:
    """Return this process's control group and those above it, whose limits all apply.

    A container sees its own group as the top one. A job of Slurm or systemd is further down.
    """
    found = re.search(r"^0::/(.*)", _read(Path("/proc/self/cgroup")), re.MULTILINE)
    own = Path(found[1] if found else "")
    return [cgroups / group for group in (own, *own.parents)]


def _numbers(*files: Path) -> list[int]:
    """Return the positive numbers in the files. "max" and -1 mean that there is no limit."""
    words = " ".join(map(_read, files)).split()
    return [int(word) for word in words if word.isdigit() and int(word) > 0]


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except OSError:
        return ""
