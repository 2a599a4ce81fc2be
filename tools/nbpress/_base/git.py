"""Read-only questions to git. Without git or a repository, the answer is None."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# The user name and password before "@" are dropped, since they may hold an access token.
_ADDRESS = re.compile(
    r"(?:[a-z+]+://)?(?:[^/]*@)?(?P<host>[\w-]+(?:\.[\w-]+)+)(?::\d+(?=/))?[:/]"
    r"(?P<name>[\w.~-]+(?:/[\w.~-]+?)+)(?:\.git)?/?"
)

LINK_MODE = "120000"


def ask_bytes(folder: Path, *arguments: str, index: Path | None = None) -> bytes | None:
    """Run git in `folder` and return its output, or None if it fails.

    With an `index`, git uses that file instead of the repository's own.
    """
    # Drop what a git hook sets: those paths start at the top of the work tree, not at `folder`.
    hook_variables = {"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}
    env = {key: value for key, value in os.environ.items() if key not in hook_variables}
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    try:
        done = subprocess.run(
            ["git", "--literal-pathspecs", "--no-optional-locks", *arguments],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def ask(folder: Path, *arguments: str) -> str | None:
    """Run git in `folder` and return its output without the final newline, or None if it fails."""
    answer = ask_bytes(folder, *arguments)
    if answer is None:
        return None
    return os.fsdecode(answer).rstrip("\r\n")


def top_level(folder: Path) -> Path | None:
    answer = ask(folder, "rev-parse", "--show-toplevel")
    return Path(answer) if answer else None


def complaint(folder: Path) -> str:
    """Return git's own words if it refuses a repository here, such as one of another owner."""
    if not any((place / ".git").exists() for place in (folder, *folder.parents)):
        return ""
    try:
        done = subprocess.run(["git", "rev-parse"], cwd=folder, capture_output=True, check=False)
    except OSError as error:
        return f"git cannot be started ({error.strerror})"
    return os.fsdecode(done.stderr).strip() if done.returncode else ""


def is_ignored(file: Path) -> bool:
    return bool(listed_files(file.parent, "--others", "--ignored", "--exclude-standard", file.name))


def listed_files(folder: Path, *options: str) -> list[str]:
    """Return what `git ls-files` names with these options: nothing, outside a repository."""
    return (ask(folder, "ls-files", "-z", *options) or "").split("\0")[:-1]


def unignored_files(folder: Path) -> list[str]:
    return listed_files(folder, "--cached", "--others", "--exclude-standard")


def named_links(top: Path) -> list[Path]:
    """Return the symbolic links that git names, and those directly in an untracked folder."""
    links = []
    for entry in listed_files(top, "--stage"):
        facts, _, name = entry.partition("\t")
        if facts.startswith(LINK_MODE):
            links.append(top / name)
    for name in listed_files(top, "--others", "--directory"):
        if name.endswith("/"):
            with contextlib.suppress(OSError), os.scandir(top / name) as entries:
                links += [Path(entry) for entry in entries if entry.is_symlink()]
        elif (top / name).is_symlink():
            links.append(top / name)
    return links


def tracked_files(folder: Path) -> set[Path] | None:
    answer = ask(folder, "ls-files", "-z")
    if answer is None:
        return None
    return {folder / name for name in answer.split("\0") if name}


@dataclass(frozen=True)
class RepositoryAddress:
    host: str
    name: str
    """As in "owner/repository"."""


def parse_address(text: str | None) -> RepositoryAddress | None:
    """Take a web or clone address, or GitHub's short OWNER/NAME."""
    if text and re.fullmatch(r"[\w-]+/[\w.-]+", text):
        text = f"github.com/{text}"
    found = _ADDRESS.fullmatch(text or "")
    if not found:
        return None
    host = found["host"].lower().removeprefix("www.").removeprefix("ssh.")
    return RepositoryAddress(host, found["name"])


def remote_address(folder: Path) -> RepositoryAddress | None:
    """Return the address of the remote "origin", or else of the first remote."""
    names = (ask(folder, "remote") or "").split()
    if not names:
        return None
    name = "origin" if "origin" in names else names[0]
    url = ask(folder, "config", "--get", f"remote.{name}.url")
    if not url or ":" not in url:  # Without a colon, it is a local path.
        return None
    return parse_address(url)


def public_address(folder: Path, setting: str | None) -> RepositoryAddress | None:
    """Return where the repository is hosted: by Read the Docs, the `repository` setting or git."""
    hosted = os.environ.get("READTHEDOCS_GIT_CLONE_URL")
    return parse_address(hosted) or parse_address(setting) or remote_address(folder)
