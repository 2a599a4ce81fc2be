"""The states in which git saw a pair agree."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import ProjectError
from nbpress._base.files import relative
from nbpress._sync.versions import Link

MAX_COMMITS = 200
INDEX = ""


def head(link: Link) -> str | None:
    return git.ask(_folder(link), "rev-parse", "--verify", "--quiet", "HEAD")


def index_entries(link: Link) -> list[str]:
    """Return a text for each file that changes whenever git stages or rewrites it."""
    return [
        git.ask(_folder(link), "ls-files", "--stage", "--debug", "--", name) or ""
        for name in _names(link)
    ]


def at(link: Link, revision: str) -> Link | None:
    """Return the pair as a commit or the `INDEX` holds it, if both files are there and readable."""
    main, twin = (
        git.ask_bytes(_folder(link), "cat-file", "blob", f"{revision}:./{name}")
        for name in _names(link)
    )
    if not main or not twin:
        return None
    try:
        return Link(link.main.holding(main), link.twin.holding(twin))
    except ProjectError:
        return None


def last_agreed(
    link: Link, commit: str | None, agrees: Callable[[Link], bool] = Link.agrees
) -> list[Link]:
    """Return the newest agreeing states up to `commit`: after a merge, one from each branch."""
    if not commit:
        return []
    if (state := at(link, commit)) and agrees(state):
        return [state]
    arguments = ["--topo-order", "--parents", f"--max-count={MAX_COMMITS}", commit]
    listed = git.ask(_folder(link), "rev-list", *arguments, "--", *_names(link)) or ""
    found = []
    outdated: set[str] = set()
    for child, *parents in map(str.split, listed.splitlines()):
        if child not in outdated:
            if not ((state := at(link, child)) and agrees(state)):
                continue
            found.append(state)
        outdated.update(parents)
    return found


def _folder(link: Link) -> Path:
    return link.main.path.resolve().parent


def _names(link: Link) -> list[str]:
    return [relative(path.resolve(), _folder(link)) for path in link.paths]
