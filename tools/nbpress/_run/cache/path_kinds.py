"""Whose a path is: the project's, a library's, the system's, or data from elsewhere."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path
from typing import Literal

from nbpress import _agent as agent
from nbpress._base.files import digest
from nbpress._run.cache import named_files
from nbpress._run.libraries import Libraries, environments_apart_from
from nbpress._run.observations import Observations

PathKind = Literal[
    "project",
    "installed",
    "outside",  # Data beyond the project.
    "hidden",  # What a library keeps for its user, as in ~/.cache. Another machine may lack it.
    "system",  # Programs, shared libraries and their data. Every machine has its own.
    "ignored",
]

_SYSTEM = (
    "/Applications", "/Library", "/System", "/bin", "/lib", "/lib32", "/lib64", "/nix", "/opt",
    "/sbin", "/snap", "/usr", "/var/lib", "C:/Windows",
)  # fmt: skip
_HIDDEN = ("~/AppData", "~/Library")
# Devices, and settings and indexes that the system rewrites by itself.
_VOLATILE = ("/dev", "/etc", "/private/etc", "/run", "/var/cache", "/var/run")
_USER_DATA_IN_SYSTEM = ("/run/media",)
_NO_FILES = ("/proc/", "/sys/")  # Like the clock, these read differently every time.
# A library makes these again if they are missing, and they only save it time.
# A tool's name counts only where tools keep their folders: "~/.cache/mylib/uv" may hold spectra.
_INDEXES = re.compile(
    r"/(?:\.?fontconfig|fontlist-[^/]*|tex\.cache)/"
    r"|/(?:\.|(?:\.cache|\.config|\.local/share|Library(?:/Caches)?|AppData/\w+)/)"
    r"(?:git|ipython|jedi|jupyter|nv|pip|triton|uv)/"
)


class PathKinds:
    def __init__(self, root: Path, libraries: Libraries, seen: Observations, code: str) -> None:
        self._root, self._code, self._sites = root, code, _prefixes(*libraries.sites)
        self._names = {text.rpartition("/")[2] for text in named_files.strings_in(code)}
        self._modules = set(seen.modules.values())
        self._never_inputs = _prefixes(agent.__path__[0], seen.workspace, *libraries.folders)
        packages = set()
        for name, file in seen.modules.items():
            if "." not in name and Path(file).stem == "__init__":
                packages.add(Path(file).parent)
        # A package that is imported from elsewhere, but not installed, counts as the project's.
        self._own = _prefixes(root, *packages)
        self._environments = _prefixes(*environments_apart_from(root))
        self._system = _prefixes(*map(Path, _SYSTEM))
        self._volatile = _prefixes(*_VOLATILE)
        self._hidden = _prefixes(*(Path(folder).expanduser() for folder in _HIDDEN))
        self._known: dict[str, PathKind] = {}

    def of(self, path: str) -> PathKind:
        if path not in self._known:
            self._known[path] = self._find(path)
        return self._known[path]

    def _find(self, path: str) -> PathKind:
        inside = path + os.sep
        if path.startswith(self._sites):
            return "installed"
        if inside.startswith(self._never_inputs):
            return "ignored"
        if path in self._modules:
            return "project"
        if inside.startswith(self._environments):
            return "ignored"
        if inside.startswith(self._own):
            return "project"
        if inside.startswith(_NO_FILES):
            return "ignored"
        return "outside" if self._is_named(path) else self._of_unnamed(path)

    def _is_named(self, path: str) -> bool:
        """Tell whether a cell spells out the path, or has the file's name in a string."""
        file = Path(path)
        if len(file.parts) > 2 and from_home(path).lstrip("~") in self._code:
            return True
        return bool(file.suffix) and ".so" not in file.suffixes and file.name in self._names

    def _of_unnamed(self, path: str) -> PathKind:
        """Return the kind of a path outside the project that no cell mentions."""
        inside = path + os.sep
        if inside.startswith(_USER_DATA_IN_SYSTEM):
            return "outside"
        if inside.startswith(self._volatile):
            return "ignored"
        if inside.startswith(self._system):
            # A project in /usr/src/app may keep its data beside it.
            is_beside = len(self._root.parts) > 3 and Path(path).is_relative_to(self._root.parent)
            return "outside" if is_beside else "system"
        parts = [part for part in Path(path).parts if part not in self._root.parts]
        if ".so" in Path(path).suffixes or "site-packages" in parts:
            return "system"
        if inside.startswith(self._hidden) or any(part.startswith(".") for part in parts[:-1]):
            return "ignored" if _INDEXES.search(inside.replace(os.sep, "/")) else "hidden"
        return "outside"


def this_machine() -> str:
    """Identify the machine and its user's home folder, without naming either."""
    return digest(f"{platform.node()} {Path.home()}")


def from_home(path: str) -> str:
    """Write the home folder as "~", since entries may be published."""
    home = str(Path.home())
    return "~" + path.removeprefix(home) if path.startswith(home + os.sep) else path


def _prefixes(*folders: str | Path) -> tuple[str, ...]:
    """Return the folders with a final separator, for use with `str.startswith`."""
    return tuple(str(folder).rstrip(os.sep) + os.sep for folder in folders)
