"""Which servers a run used. They are inputs that no cache can check."""

from __future__ import annotations

import contextlib
import dataclasses
import ipaddress
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbpress._agent.notes import NoteKind, Notes
from nbpress._base.errors import Problem, first_few

if TYPE_CHECKING:
    import psutil

_NAME_SERVICE = 53
# The system's own services, which tell of users, names, displays and devices.
_SYSTEM_SOCKETS = (
    *("\0", "/dev/", "/tmp/.", "/tmp/nvidia", "/tmp/ssh-", "/var/lib/sss/", "/var/run/nscd/"),
    *("/var/run/dbus/", "/var/run/nvidia", "/run/avahi", "/run/dbus/", "/run/nscd/"),
    *("/run/nvidia", "/run/systemd/", "/run/user/", "/run/uuidd/"),
)


def servers_used(notes: dict[NoteKind, list[Any]], workspace: Path, has_failed: bool) -> list[str]:
    """Name each server outside the run's own processes to which it connected, or tried to.

    A name that could not be looked up counts only as the likely cause if the run `has_failed`.
    """
    own = set(notes["own server"])
    named = set(map(tuple, notes["look-up"]))
    connections = set(map(tuple, notes["connection"]))
    servers = set()
    for host, port in connections:
        if port is None:
            is_ours = host in own or Path(host).is_relative_to(workspace)
            if is_ours or host.startswith(_SYSTEM_SOCKETS):
                continue
            if has_failed or os.path.lexists(host):  # Libraries try many that are not there.
                servers.add(host)
        elif port != _NAME_SERVICE and not (port in own and _is_this_machine(host)):
            names = [name for name, asked in named if asked == port] or [host]
            servers.update(f"{name}:{port}" for name in names)
    if has_failed:
        reached = own | {port for _, port in connections}
        for name, port in named:
            if port not in reached and not _is_address(name) and name != "localhost":
                servers.add(f"{name}:{port}")
    return sorted(servers)


def note_connections(process: psutil.Process, notes: Notes) -> None:
    """Note a process's open TCP connections. Without tracing, only this shows native code's."""
    import psutil

    with contextlib.suppress(psutil.Error):
        # Before psutil 6, it had only the second name.
        list_sockets = getattr(process, "net_connections", None) or process.connections
        sockets = list_sockets("tcp")
        own = {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
        for each in sockets:
            if each.raddr and each.laddr.port not in own:
                notes.add("connection", list(each.raddr))
                if each.raddr.port in own:
                    notes.add("own server", each.raddr.port)


def failed_twice(failure: Problem, servers: list[str], has_passed_before: bool) -> Problem:
    """Word the failure of a run that used the network, where the cell may not be at fault."""
    place = first_few(servers) or "the network"
    cause = f"{failure.cause}, twice, in a run that reads from {place}"
    cure = "if that server is down, try again later; if not, look at the cell"
    if has_passed_before:
        cure = "the same code and files passed before, so look at that server"
    return dataclasses.replace(failure, cause=cause, cure=cure)


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _is_this_machine(host: str) -> bool:
    """Return True if a socket can be bound to the address, which is then this machine's."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as trial:
            trial.bind((host, 0))
    except OSError:
        return False
    return True
