"""Make the copy of the project ready: run `setup`, and see that its own library is imported."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable

from .events import Stopped
from .order import TOKENS, Order
from .receipt import file_digest

SETUP_SECONDS = 3600
_SHOWN_BYTES = 4000
_SAVE_ENVIRONMENT = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w'))"


def run_setup(order: Order, folder: str, say: Callable[[str], None]) -> dict[str, str]:
    """Return the variables that the commands leave: they may have activated an environment."""
    env = {name: value for name, value in os.environ.items() if name not in TOKENS}
    # `pip` must be this interpreter's, also in a login shell that has not heard of it.
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", os.defpath)])
    if not order.setup:
        return env
    log, count, saved = (os.path.join(folder, f"setup.{end}") for end in ("log", "count", "json"))
    script = [
        f"printf . >>{shlex.quote(count)}; eval {shlex.quote(command)} || exit"
        for command in order.setup
    ]
    script.append(shlex.join([sys.executable, "-I", "-c", _SAVE_ENVIRONMENT, saved]))
    with open(log, "wb") as output, open(count, "wb"):
        shell = subprocess.Popen(
            [shutil.which("bash") or "/bin/sh", "-c", "\n".join(script)],
            cwd=order.root,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        command = _follow(shell, order.setup, count, say)
        how = "timed out" if shell.poll() is None else f"ended with status {shell.returncode}"
    finally:
        shell.kill()
    if not os.path.exists(saved):
        cure = 'correct "setup" in the settings'
        raise Stopped(f"the setup command `{command}` {how}", cure, tail(log))
    with open(saved, encoding="utf-8") as file:
        return dict(json.load(file))


def _follow(
    shell: subprocess.Popen[bytes], commands: list[str], count: str, say: Callable[[str], None]
) -> str:
    """Announce each command as it starts. Return the last one."""
    deadline, announced, is_running = time.monotonic() + SETUP_SECONDS, 0, True
    while is_running:
        time.sleep(0.05)
        is_running = shell.poll() is None and time.monotonic() < deadline
        for command in commands[announced : os.path.getsize(count)]:
            say(f"setting up: {command}")
            announced += 1
    return commands[max(announced - 1, 0)]


def tail(log: str) -> str:
    with open(log, "rb") as file:
        file.seek(max(0, os.path.getsize(log) - _SHOWN_BYTES))
        return file.read().decode("utf-8", "replace")


def import_path(order: Order) -> list[str]:
    """Return the folders to import from first, so that an older release is passed over.

    An installation of these very sources is preferred if it has more, such as compiled parts.
    """
    importlib.invalidate_caches()
    return [
        order.path(folder)
        for folder, names in order.import_folders.items()
        if not any(_is_installed(order, folder, name) for name in names)
    ]


def _is_installed(order: Order, folder: str, package: str) -> bool:
    spec = importlib.util.find_spec(package) if package not in sys.modules else None
    if not spec or not spec.origin or not spec.submodule_search_locations:
        return False
    installed = os.path.dirname(spec.origin)
    prefix = os.path.normpath(os.path.join(folder, package)) + "/"
    ours = {name.removeprefix(prefix) for name in order.files if name.startswith(prefix)}
    for name in ours:
        found = file_digest(os.path.join(installed, name))
        # A wheel lacks C sources and the like, so only `setup` can be trusted to have built ours.
        may_be_left_out = "test" in name or (order.setup and not name.endswith(".py"))
        if found != file_digest(order.path(prefix + name)) and (found or not may_be_left_out):
            return False
    return any(
        os.path.relpath(os.path.join(parent, name), installed) not in ours
        for parent, _, names in os.walk(installed)
        for name in names
        if not name.endswith(".pyc")
    )
