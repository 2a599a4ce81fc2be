"""Execute a job's cells, and turn every way of failing into a problem that names the cell."""

from __future__ import annotations

import asyncio
import dataclasses
import datetime
import json
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
import zmq
from nbclient.client import NotebookClient
from nbclient.exceptions import DeadKernelError

from nbpress._base import limits
from nbpress._base.errors import Problem, ProjectError
from nbpress._kernel.agent import probe
from nbpress._kernel.job import Job, Result
from nbpress._kernel.libraries import Libraries
from nbpress._kernel.process import QUIET, Kernel
from nbpress._kernel.verdict import judge
from nbpress._notebooks.model import WIDGET_STATE
from nbpress._notebooks.outputs import first_error, normalise_output, settle
from nbpress._notebooks.privacy import Scrubber
from nbpress._plan import Step
from nbpress._plan.code import imported_libraries

_POLL_SECONDS = 0.1
_REPORT_SECONDS = 300


@dataclass
class Control:
    """Shared between a job's thread and whoever waits for it."""

    stop: threading.Event = field(default_factory=threading.Event)
    steps_done: int = 0


def execute(job: Job, root: Path, libraries: Libraries, control: Control) -> Result:
    result = Result(date=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"))
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="tmp-nb", ignore_cleanup_errors=True) as workspace:
        request = {
            "libraries": libraries.folders,
            "watch": True,
            "measure": job.hardware.platform if job.is_measured else None,
            "modules": imported_libraries(step.code for step in job.steps),
        }
        Path(workspace, "request.json").write_text(json.dumps(request), encoding="utf-8")
        try:
            asyncio.run(_until_stopped(_Session(job, root, Path(workspace), result, control)))
        except ProjectError as error:
            result.failure = result.failure or error.problems[0]
    result.seconds = round(time.monotonic() - started, 1)
    return result


async def _until_stopped(session: _Session) -> None:
    work = asyncio.create_task(session.run())
    while not work.done() and not session.control.stop.is_set():
        await asyncio.wait([work], timeout=_POLL_SECONDS)
    work.cancel()
    await work


class _Client(NotebookClient):
    """Counts a cell's output, and stops keeping it at the limit."""

    size = 0
    is_flooded = False

    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> Any:
        kind, content = msg["msg_type"], msg["content"]
        if kind == "clear_output" and not self.output_hook_stack[msg["parent_header"]["msg_id"]]:
            self.size = 0
        elif kind in ("stream", "display_data", "execute_result"):
            self.size += len(content["text"] if kind == "stream" else str(content["data"]))
        if self.size > limits.CELL_OUTPUT_BYTES or len(cell.outputs) > limits.CELL_OUTPUTS:
            self.is_flooded = True
            raise asyncio.CancelledError
        output = super().process_message(msg, cell, cell_index)
        # Pieces of one stream count as one output, however often it is flushed.
        if kind == "stream" and output is not None:
            output.text = [output.text]
            for earlier in cell.outputs[-3:-1][::-1]:
                if earlier.output_type != "stream":
                    break
                if earlier.name == output.name:
                    earlier.text += cell.outputs.pop().text
                    break
        return output


@dataclass
class _Session:
    job: Job
    root: Path
    workspace: Path
    result: Result
    control: Control

    async def run(self) -> None:
        self.kernel = Kernel(self.job, self.root, self.workspace)
        cells = [
            {"cell_type": "code", "source": step.code, "metadata": {}, "outputs": []}
            for step in self.job.steps
        ]
        notebook = nbformat.from_dict({"cells": cells, "metadata": {}})
        async with self.kernel.running():
            self.client = _Client(
                notebook,
                self.kernel.manager,
                log=QUIET,
                allow_errors=True,
                record_timing=False,
                on_cell_executed=self._note_reply,
                iopub_timeout=24 * 60 * 60,  # The cell's own timeout covers it.
            )
            self.client.kc = self.kernel.client
            for index, step in enumerate(self.job.steps):
                await self._execute(index, step)
                outputs = settle([normalise_output(o) for o in notebook.cells[index].outputs])
                # A recording is judged again by its outputs alone, so it must pass that way too.
                has_raised = self._raised is not None or self.job.is_measured
                self.result.failure = judge(self.job, step, outputs, has_raised)
                if self.result.failure:
                    break
                self.control.steps_done += 1
            # Wrong hardware explains a failed recording better than its traceback does.
            if self.job.is_measured or not self.result.failure:
                await self._report()
            self.kernel.is_healthy = True
        scrubber = Scrubber(self.root, [step.code for step in self.job.steps], is_local=True)
        self.client.set_widgets_metadata()
        self.result.widgets = scrubber.value(notebook.metadata.get("widgets", {}).get(WIDGET_STATE))
        self.result.outputs = [
            scrubber.value(settle([normalise_output(output) for output in cell.outputs]))
            for cell in notebook.cells
        ]

    def _note_reply(self, cell: Any, cell_index: int, execute_reply: dict[str, Any]) -> None:
        """A cell can fail and show no traceback, as with an unknown magic, or the reverse."""
        reply = execute_reply["content"]
        for page in (item for item in reply.get("payload", []) if item.get("source") == "page"):
            shown = {"output_type": "display_data", "data": page["data"]}  # As for `len?`.
            cell.outputs.append(nbformat.from_dict(normalise_output(shown)))
        self._raised = reply if reply["status"] == "error" else None
        if self._raised and not first_error(cell.outputs):
            error = {"output_type": "error", "ename": "Error"} | reply | {"traceback": []}
            cell.outputs.append(nbformat.from_dict(normalise_output(error)))

    async def _execute(self, index: int, step: Step) -> None:
        self.client.size = 0
        cell = asyncio.create_task(
            self.client.async_execute_cell(self.client.nb.cells[index], index)
        )
        deadline = time.monotonic() + self.job.timeout
        try:
            while not cell.done() and not self.client.is_flooded and time.monotonic() < deadline:
                await asyncio.wait([cell], timeout=_POLL_SECONDS)
                # Answering an Output widget can swallow the signal that the reply has come.
                self.kernel.client.shell_channel.socket.get(zmq.EVENTS)
                self.result.peak_memory = max(self.result.peak_memory, self.kernel.memory())
            has_finished = cell.done()
        finally:
            cell.cancel()
            (outcome,) = await asyncio.gather(cell, return_exceptions=True)
        if has_finished and not isinstance(outcome, BaseException):
            return
        problem = Problem(self.job.notebook, "", cell=step.number, detail=step.code)
        if self.client.is_flooded:
            cause = f"the output passed the limit of {limits.DESCRIBED['Output of one cell']}"
            cure = "print less"
        elif not has_finished:
            cause = f"timed out after {self.job.timeout:g} s"
            cure = 'raise "timeout" in the settings or in the notebook\'s [[policy]] entry'
        elif isinstance(outcome, DeadKernelError | asyncio.CancelledError):
            cause = "the kernel died"
            cure = "look for a crash or an exit, or if memory ran out, set NBPRESS_JOBS=1"
            problem = dataclasses.replace(
                problem, detail=f"{step.code}\n\n{self.kernel.last_words()}"
            )
        else:
            cause, cure = f"its output cannot be read ({outcome!s:.300})", "display valid data"
        if self.job.purpose == "rehearsal":
            cause += " in rehearsal"
        raise ProjectError(dataclasses.replace(problem, cause=cause, cure=cure))

    async def _report(self) -> None:
        if self.job.language != "python":
            if self.job.is_measured:
                command = [sys.executable, probe.__file__, self.job.hardware.platform]
                answer = subprocess.check_output(command, env=self.kernel.environment())
                self.result.hardware = json.loads(answer)
            return
        try:
            reply = await self.kernel.client.execute(
                "__import__('_nbpress_agent').report()",
                silent=True,
                reply=True,
                timeout=_REPORT_SECONDS,
            )
            reason = reply["content"].get("evalue", "no reply")
            report = json.loads((self.workspace / "report.json").read_text(encoding="utf-8"))
        except (TimeoutError, FileNotFoundError) as error:
            reason = "it timed out" if isinstance(error, TimeoutError) else reason
            cause = f"the kernel could not report its hardware and versions ({reason})"
            cure = "check that the notebook leaves its kernel running"
            raise ProjectError(Problem(self.job.notebook, cause, cure)) from None
        self.result.versions, self.result.hardware = report["versions"], report["hardware"]
        self.result.observed = report["observed"]
