"""Digests of the project's files as a run found them, taken where and when it runs."""

from __future__ import annotations

import hashlib
import os
import site
import sys
import sysconfig
from typing import Any

from .order import Order


def file_digest(path: str) -> str | None:
    """Give what `nbpress._base.files.file_digest` gives."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return None
    is_text = b"\0" not in data[:8000]
    return hashlib.sha256(data.replace(b"\r\n", b"\n") if is_text else data).hexdigest()[:32]


def library_folders() -> list[str]:
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    others = [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    return sorted({*standard, *others, *site.getsitepackages()})


class Receipt:
    def __init__(self, order: Order, job: dict[str, Any]) -> None:
        """Make it just before the first cell."""
        self._order, self._job = order, job
        self._files = set(order.files)
        self._watched = self._digests(job["watched"])

    def close(self, ledger: dict[str, Any], modules: dict[str, str]) -> dict[str, Any]:
        """`modules` gives the file of each module that was loaded."""
        read = self._names([*ledger["read"], *modules.values()]) | self._named(ledger)
        used = self._digests(sorted((read & self._files) - self._names(ledger["written"])))
        twins = self._installed_twins(modules)
        after = self._digests(self._job["watched"])
        return {
            "watched": dict(self._watched.items() & after.items()),
            "used": used | {name: file_digest(file) for name, file in twins.items()},
            "imported from": twins,
            "read": sorted(read),
        }

    def _names(self, paths: list[str]) -> set[str]:
        return {self._order.name(path) for path in paths if path.startswith(self._order.top)}

    def _digests(self, names: list[str]) -> dict[str, str]:
        found = {name: file_digest(self._order.path(name)) for name in names}
        return {name: digest for name, digest in found.items() if digest}

    def _named(self, ledger: dict[str, Any]) -> set[str]:
        """Where native code cannot be traced, each data file that is mentioned counts as read."""
        if "names" not in ledger:
            return set()
        text = "\n".join([*(step["code"] for step in self._job["steps"]), *ledger["names"]])
        data = (name for name in self._files if not name.endswith((".py", ".ipynb", ".md", ".rst")))
        return {name for name in data if "." in (base := os.path.basename(name)) and base in text}

    def _installed_twins(self, modules: dict[str, str]) -> dict[str, str]:
        """Map each module of the project's library that came from elsewhere to the file loaded."""
        twins = {}
        for folder, names in self._order.import_folders.items():
            for module, file in modules.items():
                parts = module.split(".")
                if parts[0] in names and self._order.name(file) not in self._files:
                    is_package = os.path.basename(file) == "__init__.py"
                    stem = os.path.join(folder, *parts, *["__init__"] * is_package)
                    name = os.path.normpath(f"{stem}.py")
                    if name in self._files and file.endswith(".py"):
                        twins[name] = file
        return twins
