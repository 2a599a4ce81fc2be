"""Turn what the agent said into results, judged as they would be on this machine."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, absolute, relative
from nbpress._record.foreign import ForeignScrubber, Origin
from nbpress._record.remote.bundle import OLDEST_PYTHON, Errand
from nbpress._record.remote.listener import parse_event
from nbpress._record.remote.replay import CellReplay
from nbpress._record.remote.tokens import hide_tokens
from nbpress._run.job import Result
from nbpress._run.mishaps import exited, interrupted
from nbpress._run.verdict import judge


@dataclass
class Delivery:
    errand: Errand
    result: Result
    files: dict[str, str | None] = field(default_factory=dict)
    """What the run wrote in the project: the content in base64, or None if it stayed there."""


class Transcript:
    def __init__(self, name: str, errands: Sequence[Errand]) -> None:
        self._name = name
        self._readings = [_Reading(errand) for errand in errands]
        self._chatter: list[str] = []
        self.deliveries: list[Delivery] = []
        self.fault: Problem | None = None
        """Why the agent gave up, if it said so."""

    def add(self, line: str) -> None:
        if not (event := parse_event(hide_tokens(line))):
            self._chatter = [*self._chatter[-19:], line[:500]] if line.strip() else self._chatter
        elif event["kind"] == "hello" and tuple(event["python"]) < OLDEST_PYTHON:
            cause = f"Python there is {'.'.join(map(str, event['python']))}"
            cure = 'name one of 3.10 or later as "python" in the settings'
            self.fault = Problem(self._name, cause, cure)
        elif event["kind"] == "fault":
            detail = event.get("detail", "")
            self.fault = Problem(self._name, event["cause"], event["cure"], detail=detail)
        elif event["kind"] in ("message", "reply"):
            self._readings[event["job"]].add(event)
        elif event["kind"] == "result":
            self.deliveries.append(self._readings[event["job"]].conclude(event))

    def check_complete(self) -> None:
        if len(self.deliveries) < len(self._readings):
            cause = "the run was cut short there"
            cure = "check the machine's disk, memory and time limit, and record again"
            raise ProjectError(Problem(self._name, cause, cure, detail="\n".join(self._chatter)))


class _Reading:
    def __init__(self, errand: Errand) -> None:
        self._errand, self._job, self._steps = errand, errand.job, errand.steps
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
            self._failure = judge(job, step, cells.outputs(index))

    def conclude(self, event: Json) -> Delivery:
        recordable = self._errand.recordable
        origin = Origin(**event["origin"])
        result = Result(
            versions=event.get("versions", {}),
            hardware=event.get("hardware"),
            seconds=event.get("seconds", 0),
            stored=event.get("stored", {}),
        )
        if failure := self._failure or self._mishap(event):
            detail = origin.as_if_here(failure.detail, recordable.project.root)
            cure = self._cure_for_missing_file(detail) or failure.cure
            result.failure = dataclasses.replace(failure, cure=cure, detail=detail)
            return Delivery(self._errand, result)
        receipt, scrubber = event["receipt"], ForeignScrubber(recordable, origin)
        result.watched, result.used = receipt["watched"], receipt["used"]
        try:
            recordable.check_library_was_this(result.used, receipt["imported from"])
        except ProjectError as error:
            result.failure = error.problems[0]
        own = [index for index, step in enumerate(self._steps) if not step.markers.skip]
        result.outputs = [scrubber.outputs(self._cells.outputs(index)) for index in own]
        result.widgets = scrubber.value(self._cells.widgets())
        return Delivery(self._errand, result, event["files"])

    def _cure_for_missing_file(self, detail: str) -> str:
        root = self._errand.recordable.project.root
        for missing in re.findall(r"No such file or directory: '([^'\n]+)'", detail):
            path = absolute(root / self._job.folder / missing)
            if path.is_relative_to(root) and os.path.lexists(path):
                name = relative(path, root)
                return f'{name} did not travel: name it in "watch", or have "setup" make it'
        return ""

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
