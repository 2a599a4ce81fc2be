"""Turn one job's events into a result, judged as it would be on this machine."""

from __future__ import annotations

import dataclasses
import os
import re
from dataclasses import dataclass, field

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, absolute, relative
from nbpress._record.foreign import ForeignScrubber, Origin, without_tpu_start_up
from nbpress._record.recordable import is_failed_import
from nbpress._record.remote.bundle import RemoteJob
from nbpress._record.remote.project_files import HOW_TO_SEND
from nbpress._run.errors import exited, interrupted, judge
from nbpress._run.job import Result
from nbpress._run.nbclient_internals import CellReplay


@dataclass
class Delivery:
    remote_job: RemoteJob
    result: Result
    files: dict[str, str | None] = field(default_factory=dict)
    """What the run wrote in the project: the content in base64, or None if it stayed there."""
    read_there: list[str] = field(default_factory=list)
    """Every file that the run read in the project, including those that `setup` made."""


class JobReader:
    """Takes the events of one run of one job, in order."""

    def __init__(self, remote_job: RemoteJob) -> None:
        self._remote_job, self._job, self._steps = remote_job, remote_job.job, remote_job.steps
        self._cells = CellReplay([step.code for step in self._steps])
        self._steps_done = 0
        self._failure: Problem | None = None

    def add(self, event: Json) -> None:
        if self._failure:
            return
        job, index, cells = self._job, event["step"], self._cells
        step = self._steps[index]
        if event["kind"] == "message":
            try:
                cells.take_message(index, event["message"])
            except Exception as error:  # A cell can display anything.
                self._failure = interrupted(job, step, "unreadable", str(error))
            if cells.is_flooded:
                self._failure = interrupted(job, step, "flood")
            return
        cells.take_reply(index, event["reply"])
        self._steps_done += 1
        if cells.has_asked_to_exit and self._steps_done < len(self._steps):
            self._failure = exited(job, step)
        elif not step.markers.skip or cells.has_raised:
            self._failure = judge(job, step, without_tpu_start_up(cells.outputs(index)))

    def conclude(self, event: Json) -> Delivery:
        recordable = self._remote_job.recordable
        origin = Origin(**event["origin"])
        result = Result(
            versions=event.get("versions", {}),
            hardware=event.get("hardware"),
            seconds=event.get("seconds", 0),
            stored=event.get("stored", {}),
        )
        if failure := self._failure or self._mishap(event):
            detail = origin.as_if_here(failure.detail, recordable.project.root)
            failure = dataclasses.replace(failure, detail=detail)
            result.failure = dataclasses.replace(failure, cure=self._cure_there(failure))
            return Delivery(self._remote_job, result)
        receipt, scrubber = event["receipt"], ForeignScrubber(recordable, origin)
        result.watched, result.used = receipt["watched"], receipt["used"]
        try:
            recordable.check_library_was_this(result.used, receipt["imported from"])
        except ProjectError as error:
            result.failure = error.problems[0]
        own = [index for index, step in enumerate(self._steps) if not step.markers.skip]
        result.outputs = [scrubber.outputs(self._cells.outputs(index)) for index in own]
        result.widgets = scrubber.value(self._cells.widgets())
        return Delivery(self._remote_job, result, event["files"], receipt["read"])

    def _cure_there(self, failure: Problem) -> str:
        """The usual cures are about the cell, but here the other machine may lack something."""
        root = self._remote_job.recordable.project.root
        for missing in re.findall(r"No such file or directory: '([^'\n]+)'", failure.detail):
            path = absolute(root / self._job.folder / missing)
            if path.is_relative_to(root) and os.path.lexists(path):
                return f"{relative(path, root)} did not travel: {HOW_TO_SEND}"
        if is_failed_import(failure):
            return (
                f'install what is missing there with "setup" in [hardware.{self._job.needs}], '
                'or name an interpreter that has it as "python"'
            )
        return failure.cure

    def _mishap(self, event: Json) -> Problem | None:
        job, mishap, log = self._job, event.get("mishap"), event.get("log", "")
        if "blocked by" in event:
            cause = f"not run, because it comes after {event['blocked by']}, which failed"
            return Problem(job.notebook, cause, "fix that")
        if mishap == "no kernel":
            cause = f'the {job.language} kernel "{job.kernel_name}" is not installed there'
            return Problem(job.notebook, cause, 'install it there, or in "setup"')
        if mishap == "no start":
            cause = "the kernel failed to start there"
            return Problem(job.notebook, cause, "check that ipykernel works there", detail=log)
        if mishap and self._steps_done < len(self._steps):
            return interrupted(job, self._steps[self._steps_done], mishap, log)
        if mishap or "receipt" not in event:
            cause = "the kernel could not report its hardware and versions"
            cure = "check that the notebook leaves its kernel running"
            return Problem(job.notebook, cause, cure, detail=log)
        return None
