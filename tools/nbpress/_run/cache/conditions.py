"""What a job depends on that is known before it runs."""

from __future__ import annotations

import json
import os
import platform
import sys
import time
from pathlib import Path

from nbpress._base import globs
from nbpress._base.files import digest, relative
from nbpress._run.cache.variables import watched_variables
from nbpress._run.job import Job
from nbpress._run.libraries import Libraries


def conditions(job: Job, root: Path, libraries: Libraries) -> dict[str, str]:
    """Return what a job depends on that is known before it runs, named as the log names it.

    The values are digests, since entries may be published.
    """
    real_root = job.real_root(root)
    code = [(step.code, step.must_raise, job.allows_error(step)) for step in job.steps]
    policy = [job.timeout, job.shares_files, job.fails_on_stderr, job.kernel_arguments]
    policy += [job.is_awaited and job.runs_in_copy, job.keeps_files, job.folder]
    values = {
        "the code": json.dumps(code),
        "its policy": json.dumps(policy),
        "the Python version": f"{sys.implementation.name} {platform.python_version()}",
        "the system": f"{sys.platform} {platform.machine()}",
        "the time zone": os.environ.get("TZ") or _system_time_zone(),
    }
    for name, value in (watched_variables(job) | job.env).items():
        values[f"${name}"] = value.replace(str(real_root), ".")
    for name, folder in libraries.editable_folders.items():
        if name != "nbpress":
            values[f"the editable install of {name}"] = relative(folder, real_root)
    values |= {f"the stored variable {name}": value for name, value in job.inherited.items()}
    values |= {f"an earlier notebook's {name}": text for name, text in job.inherited_files.items()}
    found = {name: digest(value) for name, value in values.items()}
    return found | globs.digests(root, job.policy.watch)


def _system_time_zone() -> str:
    """Return a name for the time zone, which is the same on every machine that uses UTC."""
    return "UTC" if time.tzname == ("UTC", "UTC") else f"{time.tzname} {time.timezone}"
