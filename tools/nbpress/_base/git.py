"""Read-only questions to git. Without git or a repository, the answer is None."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path


def ask_bytes(folder: Path, *arguments: str) -> bytes | None:
    # Inside a hook these are relative to the top of the work tree, not to `folder`.
    hook_variables = {"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}
    try:
        done = subprocess.run(
            ["git", "--literal-pathspecs", "--no-optional-locks", *arguments],
            cwd=folder,
            env={key: value for key, value in os.environ.items() if key not in hook_variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def ask(folder: Path, *arguments: str) -> str | None:
    answer = ask_bytes(folder, *arguments)
    return None if answer is None else os.fsdecode(answer).rstrip("\r\n")


def top_level(folder: Path) -> Path | None:
    answer = ask(folder, "rev-parse", "--show-toplevel")
    return Path(answer) if answer else None


def listed_files(folder: Path, *options: str) -> list[str]:
    """Return what `git ls-files` names with these options: nothing, outside a repository."""
    return (ask(folder, "ls-files", "-z", *options) or "").split("\0")[:-1]


def unignored_files(folder: Path) -> list[str]:
    return listed_files(folder, "--cached", "--others", "--exclude-standard")


def tracked_files(folder: Path) -> set[Path] | None:
    answer = ask(folder, "ls-files", "-z")
    return None if answer is None else {folder / name for name in answer.split("\0") if name}
