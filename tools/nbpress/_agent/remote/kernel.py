"""One kernel under its supervisor, driven with jupyter_client, which comes with ipykernel."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import queue
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Literal

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.connect import write_connection_file
from jupyter_client.kernelspec import NoSuchKernel, get_kernel_spec

Mishap = Literal["no kernel", "no start", "timeout", "death", "flood", "no report"]

_START = os.path.join(os.path.dirname(os.path.dirname(__file__)), "start.py")
_POLL_SECONDS = 0.2
_START_SECONDS = 300  # A cluster's shared disk can be very slow.
_START_ATTEMPTS = 3
_EXIT_SECONDS = 5
_TPU_EXIT_SECONDS = 60  # A TPU is slow to shut down, and stays busy if that is cut short.
_LONGEST_SOCKET_PATH = 90


class Interrupted(Exception):
    def __init__(self, mishap: Mishap) -> None:
        super().__init__(mishap)
        self.mishap = mishap


class RemoteKernel:
    def __init__(self, job: dict[str, Any], workspace: str) -> None:
        self._job, self._workspace = job, workspace
        self.log = os.path.join(workspace, "kernel.log")

    @contextlib.contextmanager
    def running(self, folder: str, env: dict[str, str]) -> Iterator[None]:
        """Start the kernel under a supervisor, and end both when the block ends."""
        for _ in range(_START_ATTEMPTS):
            self._start(folder, env)
            try:
                # Another program may take a port between our choosing it and the kernel's start.
                if not self._becomes_ready():
                    continue
                yield
                self._shut_down()
                return
            finally:
                self._supervisor.terminate()
                self._supervisor.wait()
                self._client.stop_channels()
        raise Interrupted("no start")

    def _start(self, folder: str, env: dict[str, str]) -> None:
        connection = self._write_connection_file()
        # -I and -S keep the user's PYTHONPATH and site-packages out of the supervisor.
        supervisor = [sys.executable, "-I", "-S", _START, "supervisor", self._workspace]
        with open(self.log, "wb") as log:
            self._supervisor = subprocess.Popen(
                [*supervisor, str(os.getpid()), *self._command(connection)],
                cwd=folder,
                env=env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._client: Any = BlockingKernelClient(connection_file=connection)

    def _shut_down(self) -> None:
        self._client.shutdown()  # Lets exit handlers run, and files be flushed.
        seconds = _TPU_EXIT_SECONDS if self._job["platform"] == "tpu" else _EXIT_SECONDS
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(seconds)

    def execute(
        self, code: str, seconds: float, on_message: Callable[[dict[str, Any]], None] | None = None
    ) -> dict[str, Any]:
        """Run code, and return the reply's content. Without `on_message`, it runs silently."""
        request = self._client.execute(
            code, silent=not on_message, allow_stdin=False, stop_on_error=False
        )
        deadline, size = time.monotonic() + seconds, 0
        while True:
            message = self._next(self._client.get_iopub_msg, request, deadline)
            kind, content = message["msg_type"], message["content"]
            if kind == "status" and content["execution_state"] == "idle":
                return dict(self._next(self._client.get_shell_msg, request, deadline)["content"])
            if kind == "clear_output":
                size = 0
            elif kind in ("stream", "display_data", "execute_result"):
                size += len(content["text"] if kind == "stream" else str(content["data"]))
            if size > self._job["output limit"]:
                raise Interrupted("flood")
            if on_message and kind not in ("status", "execute_input"):
                buffers = [base64.b64encode(buffer).decode() for buffer in message["buffers"]]
                on_message({"type": kind, "content": content, "to": request, "buffers": buffers})

    def _next(self, receive: Callable[..., Any], request: str, deadline: float) -> Any:
        while time.monotonic() < deadline:
            try:
                message = receive(timeout=_POLL_SECONDS)
            except queue.Empty:
                if self._supervisor.poll() is not None:
                    raise Interrupted("death") from None
                continue
            if message["parent_header"].get("msg_id") == request:
                return message
        raise Interrupted("timeout")

    def _becomes_ready(self) -> bool:
        """Connect to the kernel. Return False if it exits first."""
        self._client.load_connection_file()
        self._client.start_channels(stdin=False, hb=False)
        deadline = time.monotonic() + _START_SECONDS
        # Output is lost until the subscription to it has connected, so wait to hear some.
        while self._supervisor.poll() is None:
            if time.monotonic() > deadline:
                raise Interrupted("no start")
            self._client.kernel_info()
            with contextlib.suppress(queue.Empty):
                self._client.get_iopub_msg(timeout=_POLL_SECONDS)
                return True
        return False

    def _write_connection_file(self) -> str:
        path, socket = (os.path.join(self._workspace, name) for name in ("connection.json", "k"))
        # Other users of a shared machine cannot reach a socket in a private folder.
        fits = len(os.fsencode(socket)) < _LONGEST_SOCKET_PATH
        address: Any = {"transport": "ipc", "ip": socket} if fits else {"ip": "127.0.0.1"}
        write_connection_file(path, key=uuid.uuid4().hex.encode(), **address)
        return path

    def _command(self, connection: str) -> list[str]:
        job = self._job
        if job["language"] == "python":
            arguments = ["-f", connection, "--HistoryManager.enabled=False", *job["arguments"]]
            return [sys.executable, _START, "launcher", self._workspace, *arguments]
        try:
            spec = get_kernel_spec(job["kernel"])
        except NoSuchKernel:
            raise Interrupted("no kernel") from None
        words = (word.replace("{connection_file}", connection) for word in spec.argv)
        return [word.replace("{resource_dir}", spec.resource_dir) for word in words]

    def read_json(self, name: str) -> Any:
        """Return the JSON that the agent left in the workspace under that name."""
        try:
            with open(os.path.join(self._workspace, name), encoding="utf-8") as file:
                return json.load(file)
        except (OSError, ValueError):
            raise Interrupted("no report") from None
