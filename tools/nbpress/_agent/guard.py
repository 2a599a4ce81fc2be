"""Without tracing, keep Python from changing the real project while it works in a copy.

Only a path that spells out the real project's place can lead there. An audit hook cannot give
the call another path, so it raises an error.
"""

from __future__ import annotations

import errno
import functools
import os
import re
import sys
from typing import Any, NamedTuple

from .audit import database_file
from .ledger import BYTECODE, access_of_open
from .notes import Notes
from .places import Places
from .watcher import absolute_path

REFUSAL = "nbpress keeps this run from changing"
"""How the error's message begins."""
LINKED_DATA = "data that the project links to"


class _Changed(NamedTuple):
    """Where, among the arguments of an audit event, a path is that the call changes."""

    path: int
    folder: int | None = None
    """The descriptor of the folder at which a relative path starts."""
    follows: bool = True
    """If the path is a link, the call changes what it leads to."""


_CHANGES = {
    "os.chflags": [_Changed(0)],
    "os.chmod": [_Changed(0, 2)],
    "os.chown": [_Changed(0, 3)],
    "os.link": [_Changed(0, 2), _Changed(1, 3, follows=False)],
    "os.mkdir": [_Changed(0, 2, follows=False)],
    "os.remove": [_Changed(0, 1, follows=False)],
    "os.removexattr": [_Changed(0)],
    "os.rename": [_Changed(0, 2, follows=False), _Changed(1, 3, follows=False)],
    "os.rmdir": [_Changed(0, 1, follows=False)],
    "os.setxattr": [_Changed(0)],
    "os.symlink": [_Changed(1, 2, follows=False)],
    "os.truncate": [_Changed(0)],
    "os.utime": [_Changed(0, 3)],
    "shutil.rmtree": [_Changed(0, follows=False)],
    "_winapi.CopyFile2": [_Changed(1)],
}
_EVENTS = frozenset({*_CHANGES, "open", "socket.bind", "sqlite3.connect"})
_STARTS = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}
"""The events that start a program, with the argument that holds its command."""
SHUTS_OUT_STARTUP = re.compile(
    r"PYTHONPATH=(?!\S*\$\{?PYTHONPATH)|(unset|-u) +PYTHONPATH|\benv +-i\b|python\S* +-\w*[EIS]"
)
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


def guard_real_files(request: dict[str, Any], notes: Notes) -> None:
    places = Places(request)

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            for path in _changed_paths(event, arguments):
                _refuse_if_real(places, event, path)
        elif event in _STARTS and _may_escape(arguments[_STARTS[event]], arguments[-1]):
            notes.add("unwatched python", event)

    sys.addaudithook(on_event)
    _keep_current_folder_in_copy(places)


def _may_escape(command: Any, env: Any) -> bool:
    """Return True if a Python in this command may import the real project, and not the copy."""
    words = (
        [str(word) for word in command] if isinstance(command, (list, tuple)) else [str(command)]
    )
    if words and os.path.basename(words[0]) == "git":  # Libraries give it few variables.
        return False
    variables = env if hasattr(env, "get") else os.environ
    folders = os.fsdecode(variables.get("PYTHONPATH", ""))
    return _STARTUP not in folders or bool(SHUTS_OUT_STARTUP.search(" ".join(words)))


def _changed_paths(event: str, arguments: tuple[Any, ...]) -> list[str]:
    if event == "open":
        path, _, flags = arguments
        is_change = access_of_open(flags) not in ("read", "probe")
        return _resolved(path) if is_change and not isinstance(path, int) else []
    if event == "socket.bind":
        return _resolved(arguments[1]) if isinstance(arguments[1], (str, bytes)) else []
    if event == "sqlite3.connect":
        is_read_only = "mode=ro" in os.fsdecode(arguments[0])
        return [] if is_read_only else _resolved(database_file(arguments[0]))
    paths = []
    for changed in _CHANGES[event]:
        folder = None if changed.folder is None else arguments[changed.folder]
        paths += _resolved(arguments[changed.path], folder, changed.follows)
    return paths


def _resolved(argument: Any, folder: int | None = None, follows: bool = True) -> list[str]:
    """Return the path without links, or nothing if the argument is no path."""
    if isinstance(argument, int):
        argument = f"/dev/fd/{argument}"
    elif folder is not None and folder >= 0:
        argument = os.path.join(f"/dev/fd/{folder}", os.fsdecode(argument))
    path = absolute_path(argument)
    if not path or "\0" in path:
        return []
    parent, name = os.path.split(path)
    return [os.path.realpath(path) if follows else os.path.join(os.path.realpath(parent), name)]


def _refuse_if_real(places: Places, event: str, path: str) -> None:
    if event == "os.mkdir" and os.path.isdir(path):
        return  # It changes nothing, as in `makedirs(..., exist_ok=True)`.
    if places.is_real(path):
        raise PermissionError(errno.EACCES, f"{REFUSAL} your own file", path)
    if places.is_linked(path):
        raise PermissionError(errno.EACCES, f"{REFUSAL} {LINKED_DATA}", path)
    is_bytecode = BYTECODE in path + os.sep
    # A library may open its own database for writing, only to read it.
    if places.is_installed(path) and not is_bytecode and event != "sqlite3.connect":
        raise PermissionError(errno.EACCES, f"{REFUSAL} an installed library", path)


def _keep_current_folder_in_copy(places: Places) -> None:
    """After `%cd` to the real project, even a shell's relative paths would lead there."""
    chdir = os.chdir

    @functools.wraps(chdir)
    def chdir_in_copy(path: Any) -> None:
        (real,) = _resolved(path) or [""]
        chdir(places.place(real) if places.is_real(real) else path)

    os.chdir = chdir_in_copy
