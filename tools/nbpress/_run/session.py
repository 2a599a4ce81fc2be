"""Execute a job's cells, and turn every way of failing into a problem that names the cell."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import datetime
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

from nbclient.exceptions import DeadKernelError

from nbpress._agent import probe, supervisor
from nbpress._agent.guard import SHUTS_OUT_STARTUP
from nbpress._agent.masking import Masker
from nbpress._agent.mirror import MAKE_ROOM
from nbpress._agent.notes import Notes, read_notes
from nbpress._agent.secret_values import noted_secrets
from nbpress._base.errors import Fault, Problem, ProjectError
from nbpress._base.files import Json
from nbpress._base.scratch import scratch_folder
from nbpress._notebook.privacy import Scrubber
from nbpress._run.errors import exited, interrupted, judge
from nbpress._run.installs import without_installs
from nbpress._run.job import Job, Result
from nbpress._run.kernel import Kernel
from nbpress._run.libraries import Libraries
from nbpress._run.masked_outputs import mask_result
from nbpress._run.nbclient_internals import CellRunner
from nbpress._run.network import note_connections, servers_used
from nbpress._run.step import Step
from nbpress._run.workspace import Way, Workspace

_POLL_SECONDS = 0.1
_REPORT_SECONDS = 300


class _StartAgain(Exception):
    """The supervisor ended the kernel, because the run can go on only in another way."""

    def __init__(self, way: Way) -> None:
        self.way = way


class Session:
    """The execution of one job. Another thread may read `steps_done`, and may call `stop`."""

    def __init__(self, job: Job, root: Path, libraries: Libraries, cache_folder: Path) -> None:
        self.job, self.root = job, root
        self.libraries, self.cache_folder = libraries, cache_folder
        self.steps_done = 0
        self._is_unwanted = threading.Event()

    def stop(self) -> None:
        self._is_unwanted.set()

    def execute(self) -> Result:
        """Run the job in the cheapest `Way`, and start again if it turns out to need another."""
        way: Way = "lending"
        while True:
            try:
                return self._try(way)
            except _StartAgain as again:
                way = again.way

    def _try(self, way: Way) -> Result:
        job = self.job
        self.steps_done = 0
        with contextlib.ExitStack() as cleanup:
            try:
                folder = cleanup.enter_context(scratch_folder())
                self._workspace = Workspace(
                    folder, job, self.root, self.libraries, self.cache_folder, way
                )
            except Fault as fault:
                return Result(failure=Problem(job.notebook, fault.cause, fault.cure))
            except OSError as error:
                cause = f"its temporary folder cannot be prepared ({error})"
                return Result(failure=Problem(job.notebook, cause, MAKE_ROOM))
            return self._execute_in_workspace()

    def _execute_in_workspace(self) -> Result:
        job, workspace = self.job, self._workspace
        date = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        result = self._result = Result(date=date)
        started = time.monotonic()
        try:
            # Windows's default loop cannot wait on sockets as pyzmq needs, and pyzmq warns of that.
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(self._run_until_stopped())
        except ProjectError as error:
            result.failure = result.failure or error.problems[0]
        self._add_what_was_noted()
        if result.failure:
            detail = workspace.as_if_in_place(result.failure.detail)
            result.failure = dataclasses.replace(result.failure, detail=detail)
        variables = [*job.env.items(), *noted_secrets(str(workspace.path))]
        mask_result(result, job, Masker.of(job.code, variables))
        result.seconds = round(time.monotonic() - started, 1)
        return result

    def _add_what_was_noted(self) -> None:
        """Add the servers that the run used to the result, and whether any Python ran unseen."""
        result, workspace = self._result, self._workspace
        notes = read_notes(str(workspace.path))
        result.servers = servers_used(notes, workspace.path, has_failed=bool(result.failure))
        has_listened = any(isinstance(place, int) for place in notes["own server"])
        if result.servers or has_listened or not workspace.is_traced:
            result.is_self_contained = False
        if not workspace.is_traced:  # The script of a `%%bash` cell is in no command.
            is_suspect = notes["unwatched python"] or SHUTS_OUT_STARTUP.search(self.job.code)
            result.has_unwatched_python = bool(is_suspect)

    async def _run_until_stopped(self) -> None:
        work = asyncio.create_task(self._run())
        while not work.done() and not self._is_unwanted.is_set():
            await asyncio.wait([work], timeout=_POLL_SECONDS)
        work.cancel()
        await work

    async def _run(self) -> None:
        job, workspace = self.job, self._workspace
        job = dataclasses.replace(job, machine_env=job.machine_env | workspace.variables)
        self._kernel = Kernel(job, workspace.folder, workspace.path)
        self._notes = Notes(str(workspace.path))
        try:
            await self._run_cells()
        except ProjectError:
            way = workspace.next_way()
            if way:
                raise _StartAgain(way) from None
            raise
        finally:
            self._notes.close()

    async def _run_cells(self) -> None:
        job, result, workspace = self.job, self._result, self._workspace
        sources = [step.code for step in job.steps]
        to_run = list(map(without_installs, sources)) if job.passes_over_installs else sources
        report = None
        async with self._kernel.running():
            self._cells = CellRunner(to_run, self._kernel)
            for index, step in enumerate(job.steps_to_run):
                await self._run_cell(index, step)
                result.failure = self._judge(index, step)
                if result.failure:
                    break
                self.steps_done += 1
            # Wrong hardware explains a failed recording better than its traceback does.
            # And what a failed run read shows whether it raced with another.
            report = await self._report()
            self._kernel.is_healthy = True
        result.observed = workspace.conclude(report or {}, has_failed=bool(result.failure))
        result.stored = {} if result.failure else workspace.stored()
        scrubber = Scrubber(job.real_root(self.root), sources, is_local=True)
        result.widgets = scrubber.value(workspace.as_if_in_place(self._cells.widgets()))
        result.outputs = [
            scrubber.value(workspace.as_if_in_place(self._cells.outputs(index)))
            for index in range(len(job.steps_to_run))
        ]
        # A widget shows the state that it has at the end of the run.
        result.is_self_contained = not (result.widgets or self._cells.has_updated_an_earlier_cell)

    def _judge(self, index: int, step: Step) -> Problem | None:
        if self._cells.has_asked_to_exit and index + 1 < len(self.job.steps):
            return exited(self.job, step)
        # A recording is judged again by its outputs alone, so it must pass that way too.
        has_raised = self._cells.has_raised or self.job.is_measured
        return judge(self.job, step, self._cells.outputs(index), has_raised)

    async def _run_cell(self, index: int, step: Step) -> None:
        """Run one cell. Raises `ProjectError` if it cannot finish, but not for its own error."""
        cell = asyncio.create_task(self._cells.run_cell(index))
        deadline = time.monotonic() + self.job.timeout
        try:
            while not cell.done() and not self._cells.is_flooded and time.monotonic() < deadline:
                await asyncio.wait([cell], timeout=_POLL_SECONDS)
                self._cells.wake()
                self._result.peak_memory = max(self._result.peak_memory, self._kernel.memory())
                if self._kernel.process and not self._workspace.is_traced:
                    note_connections(self._kernel.process, self._notes)
            has_finished = cell.done()
        finally:
            cell.cancel()
            (outcome,) = await asyncio.gather(cell, return_exceptions=True)
        if has_finished and not isinstance(outcome, BaseException):
            return
        if self._cells.is_flooded:
            raise ProjectError(interrupted(self.job, step, "flood"))
        if not has_finished:
            raise ProjectError(interrupted(self.job, step, "timeout"))
        if (self._workspace.path / supervisor.WRITE_REFUSED).exists():
            said = self._kernel.last_words().strip().rpartition("\n")[2]
            reason, _, cure = (said or f"a copy failed; {MAKE_ROOM}").rpartition("; ")
            cause = f"stopped before it changed a file of yours, since {reason}"
            raise ProjectError(Problem(self.job.notebook, cause, cure, step.number))
        if isinstance(outcome, DeadKernelError | asyncio.CancelledError):
            raise ProjectError(interrupted(self.job, step, "death", self._kernel.last_words()))
        raise ProjectError(interrupted(self.job, step, "unreadable", str(outcome)))

    async def _report(self) -> Json | None:
        """Put the hardware and versions into the result, and return a Python kernel's report."""
        if self.job.language != "python":
            if self.job.is_measured:
                command = [sys.executable, probe.__file__, self.job.hardware.platform]
                answer = subprocess.check_output(command, env=self._kernel.environment())
                self._result.hardware = json.loads(answer)
            return None
        reason = await self._ask_for_report()
        try:
            report: Json = json.loads((self._workspace.path / "report.json").read_bytes())
        except (FileNotFoundError, ValueError):
            cause = f"the kernel could not report its hardware and versions ({reason})"
            cure = "check that the notebook leaves its kernel running"
            raise ProjectError(Problem(self.job.notebook, cause, cure)) from None
        self._result.versions, self._result.hardware = report["versions"], report["hardware"]
        return report

    async def _ask_for_report(self) -> str:
        """Have the kernel write report.json. Return what to blame if that file is then missing."""
        code = "__import__('_nbpress_agent').report()"
        reply = asyncio.ensure_future(self._kernel.client.execute(code, silent=True, reply=True))
        deadline = time.monotonic() + _REPORT_SECONDS
        try:
            while not reply.done():
                if not await self._kernel.manager.is_alive():
                    return "it died"
                if time.monotonic() > deadline:
                    return "it timed out"
                await asyncio.wait([reply], timeout=_POLL_SECONDS)
                self._cells.wake()
            return str(reply.result()["content"].get("evalue", "no reply"))
        finally:
            reply.cancel()
