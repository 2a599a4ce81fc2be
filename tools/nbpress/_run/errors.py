"""The ways in which a cell fails, in the same words on this machine and on another."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Literal

from nbpress._agent.guard import LINKED_DATA, REFUSAL
from nbpress._base import limits
from nbpress._base.errors import Problem
from nbpress._base.files import Json
from nbpress._notebook.outputs import ANSI, first_error, is_stderr, last_state, traceback_text
from nbpress._run.installs import has_installs
from nbpress._run.job import Job, Result
from nbpress._run.step import Step

FIX_THE_CELL = "fix the cell"
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
# As tqdm draws it: "train:  40%|####  | 4/10 [00:01<00:02, 3it/s]", or "4it [00:01, 3it/s]".
_PROGRESS_BAR = re.compile(r"^.{0,500}?\d\w* \[\d[\d:]{4,8}(?:<[\d:?]+)?, [^\]\n]*\]", re.MULTILINE)
# A frame as IPython prints it: its place, and then numbered lines of code.
_FRAME = re.compile(
    r"^File (?P<file>.+\.py):(?P<line>\d+)(?:, in (?P<function>[\w.<>]+).*)?(?:\n[ -].*)*", re.M
)
_INSTALLED = re.compile(r"^\.\.\./|-packages[/\\]|/lib/python3|\\Lib\\|ipykernel_\d")


class Skip(Problem):
    """A cell called `pytest.skip`. That ends a rehearsal without failing it, and fails a run."""


def judge(job: Job, step: Step, outputs: list[Json], has_raised: bool = True) -> Problem | None:
    """Return why a cell with these outputs fails the job, or None if it passes.

    `has_raised` is false for a cell that succeeded, whatever traceback it displayed.
    """
    error = first_error(outputs) if has_raised else None
    if error and error["ename"] == "Skipped" and not step.must_raise:
        cure = "a page cannot end here, so mark the cell `# nbpress: skip`"
        if job.purpose == "rehearsal":
            cure = ""
        return Skip(job.notebook, f"pytest.skip was called: {error['evalue']}", cure, step.number)
    if error and not job.allows_error(step):
        return _unexpected_error(job, step, error, outputs)
    if step.must_raise and not error:
        cause = f"the cell must raise an error but did not{_where(job)}"
        cure = "remove its `raises` marker, and any workaround that it explains"
        return _cell_problem(job, step, cause, cure, "")
    if job.forbids_stderr(step):
        stderr = _stderr_without_bars(outputs)
        if stderr:
            cause = f"the cell wrote to stderr{_where(job)}"
            cure = 'silence it, or set stderr = "show" or "hide" in its [[policy]] entry'
            return _cell_problem(job, step, cause, cure, stderr)
    return None


def _unexpected_error(job: Job, step: Step, error: Json, outputs: list[Json]) -> Problem:
    """Describe an error that the cell may not raise, with the cure that fits it best."""
    name, message = error["ename"], error["evalue"]
    if name:
        cause = f"{name} was raised{_where(job)}"
        shown = traceback_text(error)
    else:  # A shell's kernel gives only an exit status, and prints the rest.
        cause = f"the cell failed{_where(job)} ({message:.80})"
        printed = ANSI.sub("", "".join(output.get("text", "") for output in outputs))
        shown = printed[-2000:]

    is_test = job.purpose == "rehearsal"
    install_cell = _last_skipped_install(job, step) if name in _IMPORT_ERRORS else None
    frames = list(_own_frames(shown))
    if step.nbval_skip or step.nbval_raises:
        ours = "skip" if step.nbval_skip else "raises"
        cure = f"nbval's markers count only in a test, so mark it `# nbpress: {ours}`"
    elif LINKED_DATA in message:
        cure = "write to a folder of the project itself, or mark the cell `# nbpress: skip`"
    elif REFUSAL in message:
        cure = "reach that file by a path from the notebook's folder, which leads into its copy"
    elif step.is_added:
        cure = "check the parameters, or nbmake's metadata, that follow this cell"
    elif install_cell:
        cause += f", after the install line of cell {install_cell} was passed over"
        cure = "a test never installs, so add that package to this environment"
    elif is_test and name == "ModuleNotFoundError":
        cure = "install it here, or mark the cell `# nbpress: no-rehearse`"
    elif name == "FileNotFoundError" and job.checkout:
        cure = "the old side has only its commit's files, and those that git ignores"
    elif name == "FileNotFoundError":
        cure = 'fix the cell, or, if another notebook writes the file, name that one in "after"'
    elif is_test and job.needs != "cpu":
        cause += " on this machine's CPU"
        cure = f"{FIX_THE_CELL}, or mark it `# nbpress: no-rehearse` if it needs real hardware"
    elif frames:
        cure = f"look at {_place_of(frames[-1])}, and at what the cell passes to it"
    else:
        cure = f"{FIX_THE_CELL}, or mark it `# nbpress: raises` if that is its point"
        if is_test:
            cure += ", or `# nbpress: no-rehearse` to end the test before this cell"
    return _cell_problem(job, step, cause, cure, shown)


def _where(job: Job) -> str:
    return " in a test run" if job.purpose == "rehearsal" else ""


def _cell_problem(job: Job, step: Step, cause: str, cure: str, shown: str) -> Problem:
    return Problem(job.notebook, cause, cure, step.number, f"{step.code}\n\n{shown}")


def _own_frames(traceback: str) -> Iterator[re.Match[str]]:
    """Yield the frames in the project's own modules, and not in a cell or an installed package."""
    return (frame for frame in _FRAME.finditer(traceback) if not _INSTALLED.search(frame["file"]))


def _place_of(frame: re.Match[str]) -> str:
    """Name the file without its folder, which may be that of a temporary copy."""
    place = f"line {frame['line']} of {PureWindowsPath(frame['file']).name}"
    return f"{place}, in {frame['function']}" if frame["function"] else place


def own_frame(problem: Problem) -> str:
    """Return the innermost frame of a failed cell that lies in the project's own code, or ""."""
    frames = [frame[0] for frame in _own_frames(problem.detail)]
    return frames[-1] if frames else ""


def error_line(problem: Problem) -> str:
    """Return the first line of a failed cell's error, such as "KeyError: 'x'", or ""."""
    name = problem.cause.partition(" was raised")[0]
    lines = [line for line in problem.detail.split("\n") if line.startswith(f"{name}: ")]
    return lines[-1] if lines else ""


def _stderr_without_bars(outputs: list[Json]) -> str:
    written = "".join(output["text"] for output in outputs if is_stderr(output))
    return _PROGRESS_BAR.sub("", last_state(ANSI.sub("", written))).strip()


def _last_skipped_install(job: Job, until: Step) -> int | None:
    """Return the number of the last cell, up to this one, whose install line did not run."""
    if not job.passes_over_installs:
        return None
    for step in reversed(job.steps):
        if step.number <= until.number and has_installs(step.code):
            return step.number
    return None


def error_for_tests(job: Job, result: Result) -> Problem | None:
    """Return the first error that the run went past only because of `allow_errors = "build"`."""
    if job.policy.allow_errors != "build":
        return None
    strict = dataclasses.replace(job, policy=dataclasses.replace(job.policy, allow_errors=False))
    for step, outputs in zip(job.steps, result.outputs, strict=True):
        if step.nbval_skip or step.nbval_raises:
            continue
        problem = judge(strict, step, outputs)
        if problem:
            return problem
    return None


CellMishap = Literal["flood", "timeout", "death", "unreadable"]


def interrupted(job: Job, step: Step, mishap: CellMishap, said: str = "") -> Problem:
    """Describe a cell that could not finish.

    `said` is the last words of a dead kernel, or what is wrong with an unreadable output.
    """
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
    return Problem(job.notebook, cause + _where(job), cure, step.number, detail)


def exited(job: Job, step: Step) -> Problem:
    cause = "the cell exits the kernel, so the cells after it cannot run"
    cure = "remove the call, or mark the cell `# nbpress: skip`"
    return Problem(job.notebook, cause, cure, step.number, step.code)
