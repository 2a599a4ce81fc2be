"""What a job depends on that is known before it runs."""

from __future__ import annotations

import fnmatch
import json
import os
import platform
import sys
from pathlib import Path

from nbpress._base import globs
from nbpress._base.files import digest, relative
from nbpress._run.job import Job
from nbpress._run.libraries import Libraries


def watched_variables(job: Job) -> dict[str, str]:
    patterns = [*job.watch_env, "PYTHONPATH"]
    return {k: v for k, v in os.environ.items() if any(fnmatch.fnmatchcase(k, p) for p in patterns)}


def conditions(job: Job, root: Path, libraries: Libraries) -> dict[str, str]:
    """Map each thing, as the log names it, to a digest. Entries may be published: no values."""
    code = [(step.code, step.markers.must_raise, step.markers.may_raise) for step in job.steps]
    policy = [job.timeout, job.policy.allow_errors, job.fails_on_stderr, job.kernel_arguments]
    values = {
        "the code": json.dumps(code),
        "its policy": json.dumps(policy),
        "the Python version": f"{sys.implementation.name} {platform.python_version()}",
        "the system": f"{sys.platform} {platform.machine()}",
    }
    for name, value in (watched_variables(job) | job.env).items():
        values[f"${name}"] = value.replace(str(root), ".")
    for name, folder in libraries.editable_folders.items():
        if name != "nbpress":
            values[f"the editable install of {name}"] = relative(folder, root)
    values |= {f"the stored variable {name}": value for name, value in job.inherited.items()}
    found = {name: digest(value) for name, value in values.items()}
    return found | globs.digests(root, job.policy.watch)
