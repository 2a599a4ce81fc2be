"""Turn the lines that come back from another machine into results, and show its progress.

A job's outputs are judged here, by the same rules as those of a run on this machine.
"""

from __future__ import annotations

import collections
import dataclasses
import datetime
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nbpress._agent.masking import Masker
from nbpress._agent.remote import events
from nbpress._base import limits
from nbpress._base.errors import Problem, ProjectError, first_few
from nbpress._base.files import Json, absolute, relative
from nbpress._notebook.outputs import ANSI
from nbpress._record.foreign import ForeignScrubber, Origin, without_tpu_start_up
from nbpress._record.recordable import is_failed_import
from nbpress._record.remote import bundle
from nbpress._record.remote.bundle import OLDEST_PYTHON, RemoteJob
from nbpress._record.remote.credentials import hide_credentials
from nbpress._record.remote.project_files import HOW_TO_SEND
from nbpress._run.errors import exited, interrupted, judge
from nbpress._run.job import Result
from nbpress._run.masked_outputs import mask_result
from nbpress._run.nbclient_internals import CellReplay
from nbpress._run.progress import Progress

if TYPE_CHECKING:
    import rich.progress

_REMINDER_SECONDS = 30


class Transcript:
    """Takes the lines that come back from a target, and delivers each job's result."""

    def __init__(
        self,
        remote_jobs: Sequence[RemoteJob],
        display: Display,
        deliver: Callable[[Delivery], None],
    ) -> None:
        """`deliver` is called as soon as all of a job has arrived."""
        self.display, self._deliver = display, deliver
        self._awaited = dict(enumerate(remote_jobs))
        self._decoder = events.Decoder()
        self._readers: dict[str, JobReader] = {}
        self._chatter = collections.deque[str](maxlen=20)
        self._shows_progress = True
        self.has_started = self.has_ended = False
        self.fault: Problem | None = None
        """Why the agent gave up, if it said so."""

    @property
    def chatter(self) -> str:
        """The last lines that were not the agent's. They explain most failures."""
        return "\n".join(self._chatter)

    @property
    def is_complete(self) -> bool:
        return not self._awaited

    def add(self, line: str) -> None:
        """Take one line: a piece of an event, a note of the agent, or another program's text."""
        if events.PIECE in line:
            for stream, event in self._decoder.decode(line):
                self._take_event(stream, json.loads(event))
            return
        note = events.parse_note(line)
        if note:
            self._take_note(note)
        elif line.strip("> \r\n") and events.NOTE not in line:  # ">>> " is Python's prompt.
            self._chatter.append(hide_credentials(line).rstrip()[:500])

    def add_log(self, text: str) -> None:
        """Take all the lines of a run that is over, without showing its progress."""
        self._shows_progress = False
        for line in text.split("\n"):
            self.add(line)

    def check_complete(self) -> None:
        """Raise if the result of any job has not arrived."""
        if self.is_complete:
            return
        jobs = first_few([str(remote_job.job) for remote_job in self._awaited.values()])
        if self._decoder.has_losses:
            cause = f"part of the output of {jobs} was lost or damaged on the way"
            cure = "check that whatever carries it passes every line on whole, and record again"
        else:
            cause = f"the run was cut short there, with no result for {jobs}"
            cure = "check the machine's disk, memory and time limit, and record again"
        raise ProjectError(Problem(self.display.name, cause, cure, detail=self.chatter))

    def _take_note(self, note: Json) -> None:
        if not self.has_started:
            self.has_started = True
            self._chatter.clear()  # A login banner explains no later failure.
        match note:
            case {"kind": "hello", "python": [int(), int(), int()] as version}:
                if tuple(version) < OLDEST_PYTHON:
                    cause = f"Python there is {'.'.join(map(str, version))}"
                    cure = 'name one of 3.10 or later as "python" in the settings'
                    self.fault = Problem(self.display.name, cause, cure)
                if self._shows_progress:
                    self.display.stage("sending the project")
            case {"kind": "stage", "text": str(text)} if self._shows_progress:
                self.display.stage(text)
            case {"kind": "end"}:
                self.has_ended = True

    def _take_event(self, stream: str, event: Json) -> None:
        if event["kind"] == "fault":
            detail = event.get("detail", "")
            self.fault = Problem(self.display.name, event["cause"], event["cure"], detail=detail)
            return
        remote_job = self._awaited.get(event["job"])
        if not remote_job:
            return
        if stream not in self._readers:
            self._readers[stream] = JobReader(remote_job)
        if event["kind"] == "result":
            del self._awaited[event["job"]]
            self._deliver(self._readers.pop(stream).conclude(event))
        else:
            self._readers[stream].add(event)


class LineBuffer:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def add(self, data: bytes) -> list[str]:
        """Return the lines that `data` completes."""
        complete, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._pieces.append(rest)
            return []
        text = b"".join([*self._pieces, complete]).decode("utf-8", "replace")
        self._pieces = [rest]
        return text.split("\n")


class Display:
    """Tells the user what the other machine is doing, and how much time has passed."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.name, self._progress = name, progress
        self._started = self._last_line = time.monotonic()
        self._stage = ""
        self._bar: rich.progress.Progress | None = None

    def stage(self, text: str) -> None:
        """Say what is happening now, unless that has just been said."""
        if text != self._stage:
            self._stage = text
            self.say(text)
        else:
            self.tick()

    def tick(self) -> None:
        """Repeat the current stage if nothing has been said for a while."""
        if time.monotonic() > self._last_line + _REMINDER_SECONDS:
            self.say(f"still {self._stage}")

    def say(self, text: str) -> None:
        self._last_line = time.monotonic()
        so_far = datetime.timedelta(seconds=round(self._last_line - self._started))
        self._progress.say(hide_credentials(f"[{so_far}] {self.name}: {ANSI.sub('', text)}"))

    def uploading(self, pieces: Iterable[str], size: int) -> Iterator[str]:
        """Yield the pieces, and show how many of about `size` bytes have been taken."""
        sent = 0
        for piece in pieces:
            yield piece
            before = sent
            sent = min(size, sent + len(piece))
            # A pipe takes the first pieces at once, even while the job is still queued.
            if size > bundle.LARGE_BYTES and sent > limits.MEGABYTE:
                self._show_upload(before, sent, size)
        self.close()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _show_upload(self, before: int, sent: int, size: int) -> None:
        """Move the progress bar, or without a terminal, print a line at each tenth."""
        if self._progress.is_terminal:
            self._bar = self._bar or _start_bar(size)
            self._bar.update(self._bar.task_ids[0], completed=sent)
        elif sent * 10 // size > before * 10 // size:
            self.say(f"sent {sent / size:.0%}")

    def warn(self, text: str) -> None:
        self._progress.warn(hide_credentials(text))


def _start_bar(size: int) -> rich.progress.Progress:
    from rich import progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress("sending", *columns, transient=True)
    bar.add_task("", total=size)
    bar.start()
    return bar


@dataclass
class Delivery:
    """The result of one job that ran on another machine, with the files that came back."""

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
        elif not step.skip or cells.has_raised:
            self._failure = judge(job, step, without_tpu_start_up(cells.outputs(index)))

    def conclude(self, event: Json) -> Delivery:
        """Return the job's result, with the secrets masked that only this machine knows."""
        job = self._job
        delivery = self._delivery(event)
        mask_result(delivery.result, job, Masker.of(job.code, job.env.items()))
        return delivery

    def _delivery(self, event: Json) -> Delivery:
        """Return the job's outputs or its failure, with this machine's paths in them."""
        recordable = self._remote_job.recordable
        origin = Origin(**event["origin"])
        result = Result(
            versions=event.get("versions", {}),
            hardware=event.get("hardware"),
            seconds=event.get("seconds", 0),
            stored=event.get("stored", {}),
            is_private=event.get("is private", False),
        )
        failure = self._failure or self._mishap(event)
        if failure:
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
        own = [index for index, step in enumerate(self._steps) if not step.skip]
        result.outputs = [scrubber.outputs(self._cells.outputs(index)) for index in own]
        result.widgets = scrubber.value(self._cells.widgets())
        return Delivery(self._remote_job, result, event["files"], receipt["read"])

    def _cure_there(self, failure: Problem) -> str:
        """Return the cure for a failed cell: what the other machine lacks, if that is the cause."""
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
        """Return the failure that the result event reports, such as a kernel that never started."""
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
