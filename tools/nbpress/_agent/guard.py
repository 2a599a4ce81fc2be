"""Without tracing, keep Python from changing the real project while it works in a copy.

A path can lead there if it spells out the real project's place, or goes through a link to what was
not copied. An audit hook cannot give the call another path, so it raises an error.
"""

from __future__ import annotations

import errno
import functools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from .audit import database_file
from .ledger import BYTECODE, LOOKS, access_of_open, folders_above
from .notes import Notes
from .path_arguments import AUDIT_EVENTS
from .places import Places
from .watcher import absolute_path

REFUSAL = "nbpress keeps this run from changing"
"""How the error's message begins."""
LINKED_DATA = "data that the project links to"

_EVENTS = frozenset({*AUDIT_EVENTS, "open", "shutil.rmtree", "socket.bind", "sqlite3.connect"})
_STARTS = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}
"""The events that start a program, with the argument that holds its command."""
SHUTS_OUT_STARTUP = re.compile(
    r"PYTHONPATH=(?!\S*\$\{?PYTHONPATH)|(unset|-u) +PYTHONPATH|\benv +-i\b|python\S* +-\w*[EIS]"
)
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")
_realpath = os.path.realpath  # The notebook gets a wrapper in its place.


def guard_real_files(request: dict[str, Any], notes: Notes) -> None:
    """From now on, raise `PermissionError` when Python is about to change a real file."""
    places = Places(request)

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            for path, follows in _changed_paths(event, arguments):
                if path:
                    _refuse_if_real(places, event, path, follows)
        elif event in _STARTS and _may_escape(arguments[_STARTS[event]], arguments[-1]):
            notes.add("unwatched python", event)

    sys.addaudithook(on_event)
    _keep_current_folder_in_copy(places)
    if places.protected:
        _protect_resolved_paths(places)


def _may_escape(command: Any, env: Any) -> bool:
    """Return True if a Python in this command may import the real project, and not the copy."""
    if isinstance(command, (list, tuple)):
        words = [str(word) for word in command]
    else:
        words = [str(command)]
    if words and os.path.basename(words[0]) == "git":  # Libraries give it few variables.
        return False
    variables = env if hasattr(env, "get") else os.environ
    folders = os.fsdecode(variables.get("PYTHONPATH", ""))
    return _STARTUP not in folders or bool(SHUTS_OUT_STARTUP.search(" ".join(words)))


def _changed_paths(event: str, arguments: tuple[Any, ...]) -> Iterator[tuple[str | None, bool]]:
    """Yield each path that the call changes, and whether it follows a link at the path's end."""
    if event == "open":
        path, _, flags = arguments
        if access_of_open(flags) not in ("read", "probe") and not isinstance(path, int):
            yield _as_path(path), True
    elif event == "socket.bind":
        if isinstance(arguments[1], (str, bytes)):
            yield _as_path(arguments[1]), True
    elif event == "sqlite3.connect":
        if "mode=ro" not in os.fsdecode(arguments[0]):
            yield _as_path(database_file(arguments[0])), True
    elif event == "shutil.rmtree":
        yield _as_path(arguments[0]), False
    else:
        for path in AUDIT_EVENTS[event]:
            if path.access not in LOOKS:
                folder = None if path.folder is None else arguments[path.folder]
                yield _as_path(arguments[path.position], folder), path.follows


def _as_path(argument: Any, folder: int | None = None) -> str | None:
    """Return an absolute path, or None if the argument is no path."""
    if isinstance(argument, int):
        argument = f"/dev/fd/{argument}"
    elif folder is not None and folder >= 0:
        argument = os.path.join(f"/dev/fd/{folder}", os.fsdecode(argument))
    path = absolute_path(argument)
    return path if path and "\0" not in path else None


def _without_links_above(path: str) -> str:
    """Resolve the links in a path, except a link at its end."""
    parent, name = os.path.split(path)
    return os.path.join(_realpath(parent), name)


def _is_linked_data(places: Places, spelt: str, reached: str) -> bool:
    """Return True if a path ends at protected data, or leaves the copy by way of such data.

    `spelt` is the path as the code gave it, and `reached` is where it leads.
    """
    if not places.protected or places.is_in_copy(reached) or BYTECODE in reached + os.sep:
        return False
    # A folder that is too large to copy is not searched either. It may hold further links.
    on_the_way = map(_without_links_above, (spelt, *folders_above(spelt)))
    return any(map(places.is_protected, (reached, *on_the_way)))


def _refuse_if_real(places: Places, event: str, spelt: str, follows: bool) -> None:
    """Raise `PermissionError` for a path to a real file, linked data or an installed library."""
    path = _realpath(spelt) if follows else _without_links_above(spelt)
    if event == "os.mkdir" and os.path.isdir(path):
        return  # It changes nothing, as in `makedirs(..., exist_ok=True)`.
    if places.is_real(path):
        raise PermissionError(errno.EACCES, f"{REFUSAL} your own file", path)
    if _is_linked_data(places, spelt, path):
        raise PermissionError(errno.EACCES, f"{REFUSAL} {LINKED_DATA}", path)
    is_bytecode = BYTECODE in path + os.sep
    # A library may open its own database for writing, only to read it.
    if places.is_installed(path) and not is_bytecode and event != "sqlite3.connect":
        raise PermissionError(errno.EACCES, f"{REFUSAL} an installed library", path)


def _follow(places: Places, path: Any) -> str:
    """Return where a path leads, or "" if it is no path. If that is linked data, protect it.

    The run goes on with the result, which no longer shows that it came through a link.
    """
    spelt = _as_path(path)
    if not spelt:
        return ""
    real = _realpath(spelt)
    if _is_linked_data(places, spelt, real):
        places.protect(real)
    return real


def _protect_resolved_paths(places: Places) -> None:
    """Make `os.path.realpath`, and so `Path.resolve`, protect the linked data that it returns."""

    @functools.wraps(_realpath)
    def realpath(filename: Any, **options: Any) -> Any:
        _follow(places, filename)
        return _realpath(filename, **options)

    os.path.realpath = realpath


def _keep_current_folder_in_copy(places: Places) -> None:
    """Make `os.chdir` to the real project enter the copy, so that relative paths stay there."""
    chdir = os.chdir

    @functools.wraps(chdir)
    def chdir_in_copy(path: Any) -> None:
        real = _follow(places, path)
        chdir(places.place(real) if places.is_real(real) else path)

    os.chdir = chdir_in_copy
