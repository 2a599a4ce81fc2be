"""Sync one pair, or undo a sync: work out every file in memory, and only then write."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError, UsageError, counted
from nbpress._base.files import (
    FileChange,
    TextFile,
    check_changes,
    is_inside,
    relative,
    write_changes,
)
from nbpress._commands.sync.backups import Backups
from nbpress._commands.sync.decide import MergedNotebook, decide, is_in_pre_commit
from nbpress._commands.sync.merge import Side
from nbpress._commands.sync.notes import SyncNotes
from nbpress._notebook import header
from nbpress._notebook.file import NotebookFile, Pairing, slots
from nbpress._notebook.pairing import Pair, Twin
from nbpress._notebook.write_ipynb import create_ipynb, update_ipynb
from nbpress._notebook.write_text import create_text, update_text


@dataclass(frozen=True)
class FileUpdate:
    old: NotebookFile | None
    new: NotebookFile

    @property
    def is_needed(self) -> bool:
        return self.old is None or self.old.file != self.new.file

    @property
    def summary(self) -> str:
        """What changes in the file, such as "2 cells edited, cells moved"."""
        assert self.old
        plan = [slot for slot in slots(self.old, self.new.cells) if slot.new]
        order = [slot.index for slot in plan if slot.index is not None]
        counts = {
            "edited": sum(slot.old not in (None, slot.new) for slot in plan),
            "added": len(plan) - len(order),
            "deleted": len(self.old.cells) - len(order),
        }
        parts = [f"{counted(count, 'cell')} {verb}" for verb, count in counts.items() if count]
        if order != sorted(order):
            parts.append("cells moved")
        return ", ".join(parts) or "metadata"


@dataclass(frozen=True)
class SyncPlan:
    pair: Pair
    files: list[FileUpdate]
    """The main file is written first. It holds every edit, so a crash after that loses none."""
    remarks: list[Problem]

    @property
    def changes(self) -> list[FileUpdate]:
        return [change for change in self.files if change.is_needed]


def plan_sync(pair: Pair, root: Path, notes: SyncNotes, prefer: Side | None) -> SyncPlan:
    """Work out the new content of each file of the pair, and write nothing.

    Raises on a conflict, and on a file that cannot be read or cannot hold the result.
    """
    files = list(pair.twins)
    if pair.ipynb:
        files.insert(0, Twin(pair.ipynb, "ipynb"))
    missing = [file for file in files if not file.path.exists()]
    main, *twins = (_read(file, root) for file in files if file not in missing)
    was_undone = Backups(pair, notes.cache_folder).was_undone
    decision = decide(main, twins, notes, prefer, was_undone)
    merged, remarks = _update_main(main, decision)
    changes = [FileUpdate(main, merged)]
    changes += [FileUpdate(twin, _update_twin(Pairing(merged, twin), decision)) for twin in twins]
    for file in missing:
        name = relative(file.path, root)
        _check_destination(file.path, name, main)
        if file.path == pair.ipynb:
            changes.insert(0, FileUpdate(None, create_ipynb(file.path, name, merged)))
        else:
            changes.append(FileUpdate(None, create_text(file, name, merged)))
    plan = SyncPlan(pair, changes, remarks)
    check_changes(_file_changes(plan))
    return plan


def _read(member: Twin, root: Path) -> NotebookFile:
    file = TextFile.read(member.path, relative(member.path, root))
    if not file.text.strip():
        cure = "restore it from git, or delete it to have it made again from its twin"
        raise ProjectError(Problem(file.name, "the file is empty", cure))
    return NotebookFile.parse(file, member.format)


def carry_out(plan: SyncPlan, notes: SyncNotes) -> str | None:
    """Write the files. Return the id of the backup of what they held, if any was overwritten."""
    backups, changes = Backups(plan.pair, notes.cache_folder), _file_changes(plan)
    backup_id = _back_up(changes, backups)
    write_changes(changes)
    # pre-commit hides unstaged changes from its hooks, so a note would describe the wrong state.
    if changes or not is_in_pre_commit():
        backups.clear_undone()
        main, *twins = plan.files
        for twin in twins:
            before = None
            if main.old and twin.old:
                before = Pairing(main.old, twin.old)
            notes.take(Pairing(main.new, twin.new), before)
    return backup_id


def _back_up(changes: list[FileChange], backups: Backups) -> str | None:
    """Save the files that are about to be overwritten. Return the backup's id, if there is one."""
    overwritten = [change.old for change in changes if change.old and change.old != change.new]
    return backups.save(overwritten) if overwritten else None


def _file_changes(plan: SyncPlan) -> list[FileChange]:
    """Return what to write, which is nothing if the pair is in sync.

    Unchanged files are listed too, so that a save of any file during the merge stops the write.
    """
    if not plan.changes:
        return []
    changes = []
    for update in plan.files:
        old = update.old.file if update.old else None
        changes.append(FileChange(old, update.new.file))
    return changes


def _update_main(
    main: NotebookFile, decision: MergedNotebook
) -> tuple[NotebookFile, list[Problem]]:
    if not main.is_ipynb:
        # Text is only ever written from a notebook, so make one in memory.
        blank = create_ipynb(main.path.with_suffix(".ipynb"), main.name, main)
        in_memory, _ = update_ipynb(blank, decision.cells, {})
        return _update_twin(Pairing(in_memory, main), decision), []
    return update_ipynb(main, decision.cells, decision.header, decision.outdated_outputs)


def _update_twin(pairing: Pairing, decision: MergedNotebook) -> NotebookFile:
    changes = header.lacking(pairing, decision.header)
    if pairing.agrees() and not changes:
        return pairing.twin
    return update_text(pairing, changes)


def _check_destination(path: Path, name: str, main: NotebookFile) -> None:
    """Refuse a twin outside the repository. Its path may come from a contributor's notebook."""
    repository = git.top_level(main.path.parent)
    if repository and not is_inside(path, repository):
        cause = f"its twin {name} would lie outside the repository"
        raise ProjectError(Problem(main.name, cause, "correct its Jupytext formats"))


@dataclass(frozen=True)
class Restoration:
    names: list[str]
    """The files that were put back."""
    backup_id: str | None
    """The backup of what those files held until now."""
    is_in_sync: bool


def restore(pair: Pair, backup_id: str, root: Path, notes: SyncNotes) -> Restoration:
    """Put back the files of a backup, after backing up what they hold now."""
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
    replaced = _back_up(changes, backups)
    if changes:
        backups.mark_undone()  # First, since a file watcher may sync as soon as a file changes.
    write_changes(changes)

    is_in_sync = False
    with contextlib.suppress(ProjectError):  # The usual case: the files differ again.
        plan = plan_sync(pair, root, notes, prefer=None)
        is_in_sync = not plan.changes
        if is_in_sync:
            carry_out(plan, notes)
    return Restoration([change.new.name for change in changes], replaced, is_in_sync)
