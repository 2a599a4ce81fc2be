"""The parts of sphinx-autobuild that we use: its options, and how it reloads the browser.

Its own loop is left out, since that starts a new interpreter after each save.
"""

from __future__ import annotations

import asyncio
import shlex
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from sphinx_autobuild.__main__ import _parse_args
from sphinx_autobuild.filter import IgnoreFilter
from sphinx_autobuild.middleware import JavascriptInjectorMiddleware
from sphinx_autobuild.server import RebuildServer
from starlette.applications import Starlette
from starlette.routing import Mount, WebSocketRoute
from starlette.staticfiles import StaticFiles


@dataclass(frozen=True)
class Options:
    sphinx_arguments: list[str]
    site: Path
    doctrees: Path
    host: str
    port: int
    opens_browser: bool
    builds_at_start: bool
    watched: list[Path]
    is_ignored: Callable[[str], bool]
    pre_build: list[list[str]]
    post_build: list[list[str]]


def parse_options(arguments: list[str]) -> Options:
    """Read a command line of sphinx-autobuild. Exits if it is wrong."""
    own, sphinx_arguments = _parse_args(arguments)
    written = [own.outdir, own.warnings_file, own.doctree_dir]
    post_build = getattr(own, "post_build", [])  # New in 2025.
    return Options(
        sphinx_arguments=sphinx_arguments,
        site=own.outdir,
        doctrees=own.doctree_dir,
        host=own.host,
        port=own.port,
        opens_browser=own.open_browser,
        builds_at_start=not own.no_initial_build,
        watched=[Path(name) for name in own.additional_watched_dirs],
        is_ignored=IgnoreFilter([*own.ignore, *written], own.re_ignore),
        pre_build=[shlex.split(command) for command in own.pre_build],
        post_build=[shlex.split(command) for command in post_build],
    )


class WebServer:
    """Serves a folder from a thread, which ends with the process."""

    def __init__(self, site: Path, host: str, port: int) -> None:
        """Take the port. Requests wait until `start` is called."""
        is_ipv6 = ":" in host
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        self._socket = socket.create_server((host, port), family=family)
        port = self._socket.getsockname()[1]
        self.address = f"[{host}]:{port}" if is_ipv6 else f"{host}:{port}"

        self._reloader = RebuildServer([], IgnoreFilter([], []), lambda _: None)
        routes = [
            WebSocketRoute("/websocket-reload", self._reloader),
            Mount("/", StaticFiles(directory=site, html=True)),
        ]
        app = JavascriptInjectorMiddleware(Starlette(routes=routes), ws_url=self.address)
        self._server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        self._loop = asyncio.new_event_loop()

    def start(self) -> None:
        serving = self._server.serve([self._socket])
        threading.Thread(target=self._loop.run_until_complete, args=[serving], daemon=True).start()

    def reload_browsers(self) -> None:
        self._loop.call_soon_threadsafe(self._reloader.flag.set)
