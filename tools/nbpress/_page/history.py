"""When files were last committed."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from nbpress._base import git
from nbpress._base.files import relative


def last_commit_dates(folder: Path, files: Iterable[Path]) -> dict[Path, str]:
    """Return ISO dates. A file whose last commit lies beyond a shallow clone's edge gets none."""
    if not (top := git.top_level(folder)):
        return {}
    tracked = git.tracked_files(top) or set()
    wanted = {relative(file.resolve(), top): file for file in files if file.resolve() in tracked}
    if not wanted:
        return {}
    folders = sorted({name.partition("/")[0] for name in wanted})
    is_shallow = git.ask(top, "rev-parse", "--is-shallow-repository") == "true"
    command = ["git", "--literal-pathspecs", "log", "-z", "--name-only", "--no-renames"]
    command += ["--no-show-signature", "--format=%x01%cs %P", "--", *folders]
    dates, date, rest = {}, "", b""
    # Streamed, since a long history need only be read until every file has turned up.
    with subprocess.Popen(
        command, cwd=top, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as log:
        assert log.stdout
        while wanted and (chunk := os.read(log.stdout.fileno(), 65536)):
            *entries, rest = (rest + chunk).split(b"\0")
            for entry in (os.fsdecode(entry).lstrip("\n") for entry in entries):
                if entry.startswith("\x01"):
                    date, _, parents = entry[1:].partition(" ")
                    # At the edge, a commit seems to add every file.
                    date = "" if is_shallow and not parents.strip() else date
                elif (file := wanted.pop(entry, None)) and date:
                    dates[file] = date
        log.kill()
    return dates
