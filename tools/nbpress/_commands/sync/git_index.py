"""A file's entry in git's index, with the times that git noted when it last wrote or staged it.

Only `git ls-files --debug` prints those times, and git does not promise to keep its format.
`tests/commands/sync/test_git_index.py` fails if what we rely on changes.
"""

from __future__ import annotations

import re
from pathlib import Path

from nbpress._base import git


def entry(folder: Path, name: str) -> str:
    """Return a text that changes whenever git stages or rewrites the file. "" if untracked."""
    listed = git.ask(folder, "ls-files", "--stage", "--debug", "--", name) or ""
    # Any command may set the size to 0, if the file was edited in the second that it was staged.
    return re.sub(r"\bsize: \d+", "", listed)


def blob_of(entry: str) -> str:
    """Return the id of the staged content, or "" for an untracked file."""
    return entry.split()[1] if entry else ""


def has_blank_times(entry: str) -> bool:
    """Return True if git unstaged the file and left it modified, as `reset` and `stash pop` do."""
    return "mtime: 0:0" in entry
