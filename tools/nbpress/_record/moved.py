"""Find the recording of a notebook that was renamed or moved without it."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Callable
from pathlib import Path

from nbpress._base.errors import ProjectError
from nbpress._project.project import Project
from nbpress._record import storage
from nbpress._record.model import Recording


def how_to_move(wanted: Path, fits: Callable[[Recording], bool], project: Project) -> str | None:
    """Return the command that brings a recording which no notebook owns to the `wanted` place."""
    candidates = [
        path.parent
        for path in project.files
        if path.name == wanted.name and path.parent.parent.name == "recordings"
    ]
    owned = {storage.recordings_folder(source) for source in project.all_sources if candidates}
    for folder in (folder for folder in candidates if folder not in owned):
        with contextlib.suppress(ProjectError):
            if fits(storage.load(folder / wanted.name, wanted.name)):
                old, new = (shlex.quote(project.name(path)) for path in (folder, wanted.parent))
                if wanted.parent.exists():
                    return f"mv {old}/{wanted.stem}.* {new}/"
                above = shlex.quote(project.name(wanted.parents[1]))
                return (
                    f"mkdir -p {above} && " * (not wanted.parents[1].exists()) + f"mv {old} {new}"
                )
    return None
