"""Note the servers that a run connects to, and those that it starts itself."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import sys
from typing import Any

from .ledger import link_target, listing
from .notes import Notes

_LISTENING = "0A"  # A socket's state in /proc/net/tcp.


def watch_sockets(notes: Notes) -> None:
    """In a Python process: note what its own `socket` module does."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and arguments[0].type == socket.SOCK_STREAM:
            notes.add("connection", _server(arguments[1]))
        elif event == "socket.getaddrinfo" and arguments[0] and arguments[1]:
            notes.add("look-up", _server(arguments))

    listen = socket.socket.listen

    @functools.wraps(listen)
    def listen_and_note(server: socket.socket, *backlog: int) -> None:
        listen(server, *backlog)
        host, port = _server(server.getsockname())
        notes.add("own server", port or host)

    sys.addaudithook(hook)
    socket.socket.listen = listen_and_note  # type: ignore[method-assign,assignment]


def _server(address: Any) -> list[Any]:
    """Return a host and a port, or a socket's path and None."""
    if isinstance(address, tuple) and len(address) > 1:
        host, port = address[:2]
        return [_as_text(host), port if isinstance(port, int) else _as_text(port)]
    path = _as_text(address)
    return [path if path.startswith("\0") else os.path.abspath(path), None]


def _as_text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, bytes) else str(value)


class TracedSockets:
    """In the tracer: note what any process does, whatever its language."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._own: set[str | None] = set()
        """The sockets that the run has bound, as /proc names them: "socket:[1234]"."""

    def adopt_all(self, process: int) -> None:
        """Count a process's sockets as the run's own. A kernel binds some before it is traced."""
        folder = f"/proc/{process}/fd"
        self._own.update(link_target(f"{folder}/{name}") for name in listing(folder) or [])

    def on_bind(self, descriptor: str, path: str | None) -> None:
        """Note a socket as the run's own. `descriptor` is its entry in /proc, `path` its file."""
        self._own.add(link_target(descriptor))
        if path:
            self._notes.add("own server", path)

    def on_connect(self, descriptor: str, address: bytes, path: str | None) -> None:
        if not _is_stream(descriptor):  # A name look-up, or a trick to learn one's own address.
            return
        if path:
            self._notes.add("connection", [path, None])
            return
        family = int.from_bytes(address[:2], sys.byteorder)
        port = int.from_bytes(address[2:4], "big")
        if family in (socket.AF_INET, socket.AF_INET6):
            packed_host = address[4:8] if family == socket.AF_INET else address[8:24]
            host = socket.inet_ntop(family, packed_host)
            self._notes.add("connection", [host, port])
            if not self._own.isdisjoint(_listening_on(port)):
                self._notes.add("own server", port)


def _is_stream(descriptor: str) -> bool:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return not os.getxattr(descriptor, "system.sockprotoname").startswith(b"UDP")
    return True


def _listening_on(port: int) -> list[str]:
    """Return the sockets that listen on a TCP port, as /proc names them."""
    found = []
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(OSError), open(table, encoding="ascii") as rows:
            for row in map(str.split, rows):
                if row[1].endswith(f":{port:04X}") and row[3] == _LISTENING:
                    found.append(f"socket:[{row[9]}]")
    return found
