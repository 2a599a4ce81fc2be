"""Notice that installing nbpress has moved a version which the docs rely on."""

from __future__ import annotations

import contextlib
import importlib.metadata
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement

from nbpress._base.errors import Problem
from nbpress._base.files import relative

_FILES = ("*requirements*.txt", "requirements/*.txt")
_CURE = (
    "install the version that it asks for, and then nbpress with `pip install -c`, which keeps it. "
    "If that version is too old for nbpress, change the requirement"
)


def unmet_requirements(root: Path, docs: Path) -> Iterator[Problem]:
    """Yield a problem for each requirement that the installed version does not meet."""
    for asker, text in _requirements(root, docs):
        # Lines such as "-e ." are no requirements, and what is missing was never installed.
        with contextlib.suppress(ValueError, importlib.metadata.PackageNotFoundError):
            wanted = Requirement(text.partition(" #")[0].strip(" \\"))
            if wanted.specifier and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
                version = importlib.metadata.version(wanted.name)
                if not wanted.specifier.contains(version, prereleases=True):
                    cause = (
                        f"it asks for {wanted.name}{wanted.specifier}, but {version} is installed"
                    )
                    yield Problem(asker, cause, _CURE)


def _requirements(root: Path, docs: Path) -> Iterator[tuple[str, str]]:
    """Yield who asks, and the line, for the docs' requirements and the installed themes'."""
    for folder in (docs, *docs.parents):
        if not folder.is_relative_to(root):
            continue
        for path in sorted(path for pattern in _FILES for path in folder.glob(pattern)):
            if folder != root or root == docs or "doc" in path.name:
                lines = path.read_text("utf-8", "replace").splitlines()
                yield from ((relative(path, root), line) for line in lines)
    themes = importlib.metadata.entry_points(group="sphinx.html_themes")
    for name, theme in {point.dist.name: point.dist for point in themes if point.dist}.items():
        yield from ((f"the theme {name}", line) for line in theme.requires or ())
