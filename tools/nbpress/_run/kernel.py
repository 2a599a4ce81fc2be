"""Start a kernel, and make sure that it and its children are gone afterwards."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import psutil
import zmq
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager

from nbpress._base.errors import Problem, ProjectError
from nbpress._run.job import Job

QUIET = logging.Logger("nbpress.kernel", logging.CRITICAL + 1)
"""Faults are reported by us, with their cell."""

_AGENT = str(Path(__file__).parents[1] / "_agent" / "start.py")
_EXIT_SECONDS = 5
_SUPERVISOR_SECONDS = 120  # It may be in the middle of copying a large file.
_START_ATTEMPTS = 3
_START_SECONDS = 90
_SOCKET_SUFFIX = len("/k-10")


class _OneSpec(KernelSpecManager):
    spec: KernelSpec

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        return self.spec


class Kernel:
    def __init__(self, job: Job, folder: Path, workspace: Path) -> None:
        self._job, self._folder, self._workspace = job, folder, workspace
        self._process: psutil.Process | None = None
        self._log = workspace / "kernel.log"
        self.manager: AsyncKernelManager
        self.client: AsyncKernelClient
        self.is_healthy = False
        """Set once the work is done, to let exit handlers run and files be flushed."""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Start the kernel, with a few attempts, and end it and its children after the block."""
        for attempt in range(_START_ATTEMPTS):
            async with contextlib.AsyncExitStack() as cleanup:
                try:
                    await self._start(cleanup, attempt)
                except (RuntimeError, OSError, zmq.ZMQError) as error:
                    reason = str(error)
                    continue
                yield
                return
        cause = f"the kernel failed to start {_START_ATTEMPTS} times ({reason})"
        cure = "check that it starts in this environment"
        raise ProjectError(Problem(self._job.notebook, cause, cure, detail=self.last_words()))

    def last_words(self) -> str:
        """Return the end of what the kernel's process has written to its log."""
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 2000))
            return log.read().decode("utf-8", "replace")

    def memory(self) -> int:
        """Return the bytes of memory that the kernel holds, or 0 if that is not known."""
        try:
            return int(self._process.memory_info().rss) if self._process else 0
        except psutil.Error:
            return 0

    @property
    def process(self) -> psutil.Process | None:
        return self._process

    @property
    def _started(self) -> subprocess.Popen[bytes] | None:
        """The supervisor, or on Windows the kernel itself."""
        return getattr(self.manager.provisioner, "process", None)

    async def _start(self, cleanup: contextlib.AsyncExitStack, attempt: int) -> None:
        specs = _OneSpec()
        specs.spec = self._spec()
        if os.name == "posix":
            supervisor = [sys.executable, "-I", "-S", _AGENT, "supervisor", str(self._workspace)]
            specs.spec.argv = [*supervisor, str(os.getpid()), *specs.spec.argv]
        folder = self._workspace / str(attempt)
        folder.mkdir()
        # Sockets as files cannot race for a port, but their path has a length limit.
        fits = len(os.fsencode(folder)) + _SOCKET_SUFFIX < zmq.IPC_PATH_MAX_LEN
        use_files = os.name == "posix" and fits and self._job.language == "python"
        transport = {"transport": "ipc", "ip": str(folder / "k")} if use_files else {}
        self.manager = AsyncKernelManager(
            kernel_spec_manager=specs,
            connection_file=str(folder / "connection.json"),
            log=QUIET,
            **transport,
        )
        cleanup.push_async_callback(self._stop)
        await self.manager.start_kernel(
            cwd=str(self._folder),
            env=self.environment(),
            stdout=cleanup.enter_context(self._log.open("ab")),
            stderr=subprocess.STDOUT,
        )
        self.client = self.manager.client()
        self.client.allow_stdin = False
        self.client.start_channels(stdin=False, hb=False)
        cleanup.callback(self.client.stop_channels)
        await self.client.wait_for_ready(timeout=_START_SECONDS)
        family = self._family()
        if len(family) > 1:
            self._process = family[1]  # The first is the supervisor.
        else:
            self._process = family[0] if family else None

    def _family(self) -> list[psutil.Process]:
        """Return the process that we started and all below it, parents first."""
        with contextlib.suppress(psutil.Error):
            if self._started and self._started.poll() is None:
                eldest = psutil.Process(self._started.pid)
                return [eldest, *eldest.children(recursive=True)]
        return []

    async def _stop(self) -> None:
        """Let a healthy kernel exit by itself, and then kill whatever is left."""
        started = self._started
        if not started:
            return
        family = self._family()
        try:
            if self.is_healthy:
                await self.manager.request_shutdown()
                deadline = time.monotonic() + _EXIT_SECONDS
                while started.poll() is None and time.monotonic() < deadline:
                    await asyncio.sleep(0.01)
        finally:
            started.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                started.wait(_SUPERVISOR_SECONDS)
            # Only on Linux does a supervisor find them all, and only if it was not killed itself.
            if sys.platform != "linux" or started.returncode != 0:
                for process in (*family, *self._strays()):
                    with contextlib.suppress(psutil.Error):
                        process.kill()
            await asyncio.shield(self.manager.shutdown_kernel(now=True))

    def _strays(self) -> list[psutil.Process]:
        """Find the run's daemons, which have another parent now, by a variable they inherited."""
        strays = []
        for process in psutil.process_iter(["environ"]):
            variables = process.info["environ"] or {}
            if variables.get("IPYTHONDIR") == str(self._workspace):
                strays.append(process)
        return strays

    def _spec(self) -> KernelSpec:
        """Return how to start the kernel: by the agent for Python, or else as Jupyter would."""
        job = self._job
        if job.language == "python":
            arguments = ["-f", "{connection_file}", "--HistoryManager.enabled=False"]
            launch = [sys.executable, _AGENT, "launcher", str(self._workspace), *arguments]
            return KernelSpec(argv=[*launch, *job.kernel_arguments], language="python")
        installed: Any = KernelSpecManager(log=QUIET)
        try:
            spec: KernelSpec = installed.get_kernel_spec(job.kernel_name or job.language)
        except NoSuchKernel:
            cause = f'the {job.language} kernel "{job.kernel_name}" is not installed'
            cure = 'install it, or give the notebook mode = "saved" or "none"'
            raise ProjectError(Problem(job.notebook, cause, cure)) from None
        # Jupyter does this too, but only while the command comes first.
        if spec.argv[0] in ("python", "python3"):
            spec.argv = [sys.executable, *spec.argv[1:]]
        return spec

    def environment(self) -> dict[str, str]:
        """Return the kernel's environment variables."""
        # A personal plotting backend or IPython profile would change the site.
        machine = {**os.environ, **self._job.machine_env, "MPLBACKEND": None}
        env = {name: value for name, value in machine.items() if value is not None}
        env["IPYTHONDIR"] = str(self._workspace)
        if self._job.purpose == "run":
            # Sets then have one order, so a page repeats and a changed member shows. A rehearsal
            # has to keep varying, as it is compared with outputs that were made under other seeds.
            env.setdefault("PYTHONHASHSEED", "0")
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", "")])
        if "PYTHONPATH" in env:
            folders = filter(None, env["PYTHONPATH"].split(os.pathsep))
            env["PYTHONPATH"] = os.pathsep.join(str(Path(folder).absolute()) for folder in folders)
        return env | self._job.env
