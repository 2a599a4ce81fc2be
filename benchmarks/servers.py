"""A site's preview server, and the time that it takes to show an edit."""

from __future__ import annotations

import collections
import contextlib
import http.client
import json
import signal
import socket
import subprocess
import sys
import time
import urllib.parse
import urllib.request
import uuid
from pathlib import Path

import psutil

from benchmarks.sites import Cost, Site, environment

_PATIENCE_SECONDS = 600
_SECONDS_BETWEEN_REQUESTS = 0.02
_SECONDS_AT_REST = 1


class Server:
    def __init__(self, site: Site, module: str, *arguments: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._site = site
        self._command = [sys.executable, "-m", module, *arguments, f"--port={self._port}"]
        self._log = site.root / "log.txt"
        self.seconds_to_reload: dict[Path, list[float]] = collections.defaultdict(list)

    def __enter__(self) -> Server:
        with self._log.open("w") as output:
            self._process = psutil.Popen(
                self._command,
                cwd=self._site.root,
                env=environment(),
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        try:
            self._wait_for_text("index.html", "Home")
            self._wait_for_rest()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.send_signal(signal.SIGTERM)
        self._process.wait()

    def save_edit(self, notebook: Path) -> Cost:
        """Add a word to a notebook's .ipynb file, and time how long the page takes to show it.

        The CPU time runs on until the server is at rest, so it includes work done ahead.
        """
        from websockets.sync.client import connect  # Of the "serve" extra.

        path = self._site.root / "docs" / notebook
        word = uuid.uuid4().hex
        edited = _with_paragraph(path.read_text(encoding="utf-8"), word)
        address = "127.0.0.1", self._port
        url = f"ws://127.0.0.1:{self._port}/websocket-reload"
        with connect(url, sock=socket.create_connection(address)) as browser:
            with contextlib.suppress(TimeoutError):
                browser.recv(timeout=0.2)  # A reload that no browser was there to take.
            cpu_before = self._cpu_seconds()
            saved = time.perf_counter()
            path.write_text(edited, encoding="utf-8")
            self._wait_for_text(notebook.with_suffix(".html").as_posix(), word)
            seconds = time.perf_counter() - saved
            browser.recv(timeout=_PATIENCE_SECONDS)
            self.seconds_to_reload[notebook].append(time.perf_counter() - saved)
        self._wait_for_rest()
        megabytes = max(process.memory_info().rss for process in self._processes()) / 2**20
        return Cost(seconds, self._cpu_seconds() - cpu_before, megabytes, self._log.read_text())

    def _wait_for_text(self, page: str, text: str) -> None:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://127.0.0.1:{self._port}/{urllib.parse.quote(page)}"
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            # The server may not listen yet, and the page may be half written.
            with contextlib.suppress(OSError, http.client.HTTPException), opener.open(url) as reply:
                if text.encode() in reply.read():
                    return
            time.sleep(_SECONDS_BETWEEN_REQUESTS)
        raise SystemExit(f"{page} was not served:\n{self._log.read_text()[-4000:]}")

    def _wait_for_rest(self) -> None:
        """Stand in for the time that an author takes to read the page and to type."""
        while True:
            before = self._cpu_seconds()
            time.sleep(_SECONDS_AT_REST)
            if abs(self._cpu_seconds() - before) < 0.05 * _SECONDS_AT_REST:
                return

    def _processes(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def _cpu_seconds(self) -> float:
        total = 0.0
        for process in self._processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total


def _with_paragraph(text: str, paragraph: str) -> str:
    notebook = json.loads(text)
    cell = next(cell for cell in notebook["cells"] if cell["cell_type"] == "markdown")
    cell["source"] = "".join(cell["source"]) + f"\n\n{paragraph}"
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
