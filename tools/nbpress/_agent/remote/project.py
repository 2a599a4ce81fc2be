"""The copy of the project on the other machine: its manifest, its setup, and what a run read."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..digests import file_digest
from .events import CannotRun

TOKENS = (
    "JUPYTER_TOKEN",
    "JUPYTERHUB_API_TOKEN",
    "JPY_API_TOKEN",
    "KAGGLE_API_TOKEN",
    "KAGGLE_KEY",
)
"""Variables that hold a target's access token. They are removed before any notebook runs."""
SETUP_SECONDS = 3600
_SHOWN_BYTES = 4000
_SAVE_ENVIRONMENT = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w'))"


@dataclass
class Manifest:
    """What is wanted of this machine, as `manifest.json` in the temporary folder says it."""

    top: str
    """The copy of the repository. In the file, it and `root` are relative."""
    root: str
    """The project root, which all other paths start from."""
    files: list[str]
    import_folders: dict[str, list[str]]
    """Each folder from which the project's own library is imported, with its top-level names."""
    python: str
    setup: list[str]
    jobs: list[dict[str, Any]]

    @classmethod
    def read(cls, folder: str) -> Manifest:
        with open(os.path.join(folder, "manifest.json"), encoding="utf-8") as file:
            manifest = cls(**json.load(file))
        manifest.top = os.path.join(folder, manifest.top)
        manifest.root = os.path.normpath(os.path.join(manifest.top, manifest.root))
        return manifest

    def origin(self) -> dict[str, str]:
        """The folders that nbpress takes out of outputs."""
        return {"top": self.top, "root": self.root, "home": os.path.expanduser("~")}

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.root, name))

    def name(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(path), self.root)


def run_setup(manifest: Manifest, folder: str, say: Callable[[str], None]) -> dict[str, str]:
    """Run the `setup` commands in one shell, and return the variables that they leave.

    They may have activated an environment.
    """
    env = {name: value for name, value in os.environ.items() if name not in TOKENS}
    # `pip` must be this interpreter's, also in a login shell that has not heard of it.
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", os.defpath)])
    if not manifest.setup:
        return env
    log, count, saved = (os.path.join(folder, f"setup.{end}") for end in ("log", "count", "json"))
    script = [
        f"printf . >>{shlex.quote(count)}; eval {shlex.quote(command)} || exit"
        for command in manifest.setup
    ]
    script.append(shlex.join([sys.executable, "-I", "-c", _SAVE_ENVIRONMENT, saved]))
    with open(log, "wb") as output, open(count, "wb"):
        shell = subprocess.Popen(
            [shutil.which("bash") or "/bin/sh", "-c", "\n".join(script)],
            cwd=manifest.root,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        command = _follow(shell, manifest.setup, count, say)
        how = "timed out" if shell.poll() is None else f"ended with status {shell.returncode}"
    finally:
        shell.kill()
    if not os.path.exists(saved):
        cure = 'correct "setup" in the settings'
        raise CannotRun(f"the setup command `{command}` {how}", cure, tail(log))
    with open(saved, encoding="utf-8") as file:
        return dict(json.load(file))


def _follow(
    shell: subprocess.Popen[bytes], commands: list[str], tally_file: str, say: Callable[[str], None]
) -> str:
    """Announce each command as it starts, until the shell ends. Return the last that started.

    The shell adds one byte to `tally_file` before each command.
    """
    deadline, announced, is_running = time.monotonic() + SETUP_SECONDS, 0, True
    while is_running:
        time.sleep(0.05)
        is_running = shell.poll() is None and time.monotonic() < deadline
        for command in commands[announced : os.path.getsize(tally_file)]:
            say(f"setting up: {command}")
            announced += 1
    return commands[max(announced - 1, 0)]


def tail(log: str) -> str:
    with open(log, "rb") as file:
        file.seek(max(0, os.path.getsize(log) - _SHOWN_BYTES))
        return file.read().decode("utf-8", "replace")


def import_path(manifest: Manifest) -> list[str]:
    """Return the folders to import from first, so that an older release is passed over.

    An installation of these very sources is preferred if it has more, such as compiled parts.
    """
    importlib.invalidate_caches()
    folders = []
    for folder, names in manifest.import_folders.items():
        if not any(_is_installed(manifest, folder, name) for name in names):
            folders.append(manifest.path(folder))
    return folders


def _is_installed(manifest: Manifest, folder: str, package: str) -> bool:
    """Return True if the installed package has the project's own sources, and more files too."""
    if package in sys.modules:
        return False
    spec = importlib.util.find_spec(package)
    if not spec or not spec.origin or not spec.submodule_search_locations:
        return False
    installed = os.path.dirname(spec.origin)
    prefix = os.path.normpath(os.path.join(folder, package)) + "/"
    ours = {name.removeprefix(prefix) for name in manifest.files if name.startswith(prefix)}
    for name in ours:
        found = file_digest(os.path.join(installed, name))
        # A wheel omits tests. It omits C sources too, which is safe only if `setup` built it.
        may_be_left_out = "test" in name or (manifest.setup and not name.endswith(".py"))
        if found != file_digest(manifest.path(prefix + name)) and (found or not may_be_left_out):
            return False
    for parent, _, names in os.walk(installed):
        for name in names:
            inside = os.path.relpath(os.path.join(parent, name), installed)
            if inside not in ours and not name.endswith(".pyc"):
                return True
    return False


def library_folders() -> list[str]:
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    others = [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    return sorted({*standard, *others, *site.getsitepackages()})


class Receipt:
    """Digests of the files as a run found them, to show that it saw the author's versions."""

    def __init__(self, manifest: Manifest, job: dict[str, Any]) -> None:
        """Create it just before the first cell runs."""
        self._manifest, self._job = manifest, job
        self._files = set(manifest.files)
        self._watched = self._digests(job["watched"])

    def close(self, ledger: dict[str, Any], modules: dict[str, str]) -> dict[str, Any]:
        """Return the digests of what the run used. `modules` has each loaded module's file."""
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
        return {self._manifest.name(path) for path in paths if path.startswith(self._manifest.top)}

    def _digests(self, names: list[str]) -> dict[str, str]:
        found = {name: file_digest(self._manifest.path(name)) for name in names}
        return {name: digest for name, digest in found.items() if digest}

    def _named(self, ledger: dict[str, Any]) -> set[str]:
        """Return the data files that the code mentions.

        Where native code cannot be traced, each of them counts as read.
        """
        if "names" not in ledger:
            return set()
        text = "\n".join([*(step["code"] for step in self._job["steps"]), *ledger["names"]])
        named = set()
        for name in self._files:
            base = os.path.basename(name)
            is_data = "." in base and not base.endswith((".py", ".ipynb", ".md", ".rst"))
            if is_data and base in text:
                named.add(name)
        return named

    def _installed_twins(self, modules: dict[str, str]) -> dict[str, str]:
        """Map each project module that was imported from an installed copy to that copy's file."""
        twins = {}
        for folder, names in self._manifest.import_folders.items():
            for module, file in modules.items():
                parts = module.split(".")
                if parts[0] not in names or self._manifest.name(file) in self._files:
                    continue
                stem = os.path.join(folder, *parts)
                if os.path.basename(file) == "__init__.py":
                    stem = os.path.join(stem, "__init__")
                name = os.path.normpath(f"{stem}.py")
                if name in self._files and file.endswith(".py"):
                    twins[name] = file
        return twins
