"""Whether a cell's outputs are what its markers and the policy allow."""

from __future__ import annotations

from nbpress._base.errors import Problem
from nbpress._base.files import Json
from nbpress._notebook.outputs import ANSI, first_error, is_stderr, traceback_text
from nbpress._run.job import Job
from nbpress._run.plan import Step


def judge(job: Job, step: Step, outputs: list[Json], has_raised: bool = True) -> Problem | None:
    """`has_raised` is false for a cell that succeeded, whatever traceback it displayed."""
    error, markers = first_error(outputs) if has_raised else None, step.markers
    where = " in rehearsal" if job.purpose == "rehearsal" else ""
    stderr = "".join(output["text"] for output in outputs if is_stderr(output))
    if error and not step.allows_error(job.policy):
        cause, shown = f"{error['ename']} was raised{where}", traceback_text(error)
        cure = "fix the cell, or mark it `# nbpress: raises` if that is its point"
        if error["ename"] == "FileNotFoundError":
            cure = 'fix the cell, or, if another notebook writes the file, name that one in "after"'
        elif where:
            cure = "fix the cell, or mark it `# nbpress: no-rehearse` if it needs real hardware"
    elif markers.must_raise and not error:
        cause, shown = f"the cell must raise an error but did not{where}", ""
        cure = "remove its `raises` marker, and any workaround that it explains"
    elif stderr and job.fails_on_stderr:
        cause, shown = "the cell wrote to stderr", ANSI.sub("", stderr)
        cure = 'silence it, or set stderr = "show" or "hide" in its [[policy]] entry'
    else:
        return None
    return Problem(job.notebook, cause, cure, step.number, f"{step.code}\n\n{shown}")
