"""What to say when a cell does not come to its end, on this machine or on another."""

from __future__ import annotations

from typing import Literal

from nbpress._base import limits
from nbpress._base.errors import Problem
from nbpress._run.job import Job
from nbpress._run.plan import Step

CellMishap = Literal["flood", "timeout", "death", "unreadable"]


def interrupted(job: Job, step: Step, mishap: CellMishap, said: str = "") -> Problem:
    """`said` is the last words of a dead kernel, or what is wrong with an unreadable output."""
    detail = step.code
    if mishap == "flood":
        cause = f"the output passed the limit of {limits.DESCRIBED['Output of one cell']}"
        cure = "print less"
    elif mishap == "timeout":
        cause = f"timed out after {job.timeout:g} s"
        cure = 'raise "timeout" in the settings or in the notebook\'s [[policy]] entry'
    elif mishap == "death":
        cause = "the kernel died"
        cure = "look for a crash or an exit, or if memory ran out, set NBPRESS_JOBS=1"
        detail += f"\n\n{said}"
    else:
        cause, cure = f"its output cannot be read ({said:.300})", "display valid data"
    if job.purpose == "rehearsal":
        cause += " in rehearsal"
    return Problem(job.notebook, cause, cure, step.number, detail)


def exited(job: Job, step: Step) -> Problem:
    cause = "the cell exits the kernel, so the cells after it cannot run"
    cure = "remove the call, or mark the cell `# nbpress: skip`"
    return Problem(job.notebook, cause, cure, step.number, step.code)
