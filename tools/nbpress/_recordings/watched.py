"""The files that a recording depends on, as every clone of the project has them."""

from __future__ import annotations

from pathlib import Path

from nbpress._base import git, globs


def watched_files(root: Path, patterns: tuple[str, ...]) -> dict[str, str]:
    """Build products among the sources differ between machines, so ignored files are left out.

    A pattern that matches only ignored files means just those.
    """
    if not patterns:
        return {}
    listed = git.ask(root, "ls-files", "--cached", "--others", "--exclude-standard", "-z")
    unignored = set((listed or "").split("\0"))
    found: dict[str, str] = {}
    for pattern in patterns:
        digests = globs.digests(root, [pattern])
        found |= {name: digests[name] for name in digests.keys() & unignored} or digests
    return dict(sorted(found.items()))
