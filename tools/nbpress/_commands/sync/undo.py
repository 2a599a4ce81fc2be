"""`sync --undo`: put back the files that a sync overwrote."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import FileChange, TextFile, check_changes, relative, write_changes
from nbpress._commands.sync.backups import Backups
from nbpress._commands.sync.notes import Notes
from nbpress._commands.sync.plan import back_up, carry_out, plan_sync
from nbpress._notebook.pairing import Pair


@dataclass(frozen=True)
class Restoration:
    names: list[str]
    """Of the files that changed."""
    backup_id: str | None
    """Of what those files held until now."""
    is_in_sync: bool


def restore(pair: Pair, backup_id: str, root: Path, notes: Notes) -> Restoration:
    backups = Backups(pair, notes.cache_folder)
    backup = next((found for found in backups.newest_first() if found.id == backup_id), None)
    if backup is None:
        cause = f'it has no backup "{backup_id}"'
        raise UsageError(Problem(relative(pair.source, root), cause, "see `--undo list`"))
    changes = []
    for path, data in backups.contents(backup).items():
        saved = TextFile(path, relative(path, root), data)
        current = TextFile.read(path, saved.name) if path.exists() else None
        if current != saved:
            changes.append(FileChange(current, saved))
    check_changes(changes)
    replaced = back_up(changes, backups)
    if changes:
        backups.mark_undone()  # First, since a file watcher may sync as soon as a file changes.
    write_changes(changes)

    is_in_sync = False
    with contextlib.suppress(ProjectError):  # The usual case: the files differ again.
        plan = plan_sync(pair, root, notes, prefer=None)
        if is_in_sync := not plan.changes:
            carry_out(plan, notes)
    return Restoration([change.new.name for change in changes], replaced, is_in_sync)
