"""The same notebooks and theme as a project of each tool, and timed commands in it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

_SHARED = 'html_theme = "sphinx_book_theme"\nexclude_patterns = ["*.md", "**/*.md"]\n'
_INDEX = "Home\n====\n\n.. toctree::\n   :glob:\n\n   **\n"
_CONF = {
    "nbpress": 'extensions = ["nbpress"]',
    "nbsphinx": 'extensions = ["nbsphinx"]\nnbsphinx_execute = "{nbsphinx}"',
    "MyST-NB": 'extensions = ["myst_nb"]\nmyst_enable_extensions = ["dollarmath"]\n'
    'nb_execution_mode = "{myst}"\nnb_execution_timeout = 120',
}


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    """Of the command and of every process that it waited for."""
    megabytes: float
    """Of the largest single process."""
    log: str


class Site:
    def __init__(self, tool: str, notebooks: Path, root: Path, executes: bool) -> None:
        self.root = root
        self.env: dict[str, str] = {}
        shutil.copytree(notebooks, root / "docs")
        modes = (
            {"nbsphinx": "always", "myst": "cache"}
            if executes
            else {"nbsphinx": "never", "myst": "off"}
        )
        (root / "docs/conf.py").write_text(_SHARED + _CONF[tool].format(**modes))
        (root / "docs/index.rst").write_text(_INDEX)
        self.configure(
            "publish_cache = true" if executes else '[[policy]]\nmatch = "**"\nmode = "saved"'
        )

    def configure(self, settings: str) -> None:
        (self.root / "nbpress.toml").write_text(settings)

    def commit(self) -> None:
        git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.org"]
        for arguments in (
            ["init", "-q"],
            ["add", "docs", "nbpress.toml"],
            ["commit", "-qm", "Add"],
        ):
            subprocess.run([*git, *arguments], cwd=self.root, check=True)

    def cold_build(self, *flags: str) -> Cost:
        for leftover in ("_build", ".nbpress-cache"):
            shutil.rmtree(self.root / leftover, ignore_errors=True)
        return self.build(*flags)

    def build(self, *flags: str) -> Cost:
        return self.run("sphinx", *flags, "-d", "_build/doctrees", "docs", "_build/html")

    def run(self, module: str, *arguments: str, tolerated: int = 0) -> Cost:
        command = [sys.executable, "-m", module, *arguments]
        return timed(command, self.root, self.root / "log.txt", (tolerated,), self.env)


def environment() -> dict[str, str]:
    """Return our own variables, but let Python keep its bytecode, as it does for a user."""
    return {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


def timed(
    command: list[str],
    folder: Path,
    log: Path,
    tolerated: tuple[int, ...] = (),
    variables: dict[str, str] | None = None,
) -> Cost:
    """Run a command, and exit unless its status is 0 or among the `tolerated`."""
    env = environment() | (variables or {})
    with log.open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, *tolerated):
        raise SystemExit(f"{' '.join(command)} failed:\n{log.read_text()[-4000:]}")
    unit = 1024 * 1024 if sys.platform == "darwin" else 1024
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit, log.read_text())
