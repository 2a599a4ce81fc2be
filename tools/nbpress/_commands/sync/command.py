"""`nbpress sync`."""

from __future__ import annotations

import argparse
import functools
import shlex
import sys
from pathlib import Path

from nbpress._base import globs
from nbpress._base.errors import Problem, ProjectError, UsageError, counted, nearest
from nbpress._base.files import absolute, relative
from nbpress._commands import console
from nbpress._commands.sync.backups import Backups
from nbpress._commands.sync.decide import is_in_pre_commit
from nbpress._commands.sync.merge import SIDES
from nbpress._commands.sync.notes import SyncNotes
from nbpress._commands.sync.plan import SyncPlan, carry_out, plan_sync, restore
from nbpress._notebook.agreement import EVERY_OPTION
from nbpress._notebook.pairing import Pair, find_pairs
from nbpress._project.project import Project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="either file of a pair, or a folder (default: the project's notebooks)",
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing; show what would change, and exit with 1 if anything would",
    )
    parser.add_argument(
        "--prefer",
        choices=SIDES,
        help="the side that wins each conflict; if no base is known, all of that file wins",
    )
    parser.add_argument(
        "--undo",
        metavar="ID",
        help="put back what a sync overwrote in one notebook. Sync prints the ID; "
        "`--undo list` shows all that are kept",
    )


def run(options: argparse.Namespace) -> int:
    project_at = functools.cache(Project.find)
    project = project_at(Path.cwd())

    def project_of(pair: Pair) -> Project:
        if pair.source.is_relative_to(project.root):
            return project
        return project_at(pair.source.parent)

    if options.paths:
        pairs = [project_of(pair).without_unpaired(pair) for pair in _named_pairs(options.paths)]
    else:
        console.warn_if_empty(project)
        pairs = [source.pair for source in project.sources if not source.is_script]
    if options.undo is not None:
        if len(pairs) != 1 or options.check or options.prefer:
            cause = "--undo takes one notebook and no other option"
            raise UsageError(Problem("", cause, "run the command as sync printed it"))
        _undo(pairs[0], options.undo, project.root, SyncNotes(project_of(pairs[0]).cache_folder))
        return 0

    notes_in = functools.cache(SyncNotes)
    changed = failed = 0
    for pair in pairs:
        try:
            notes = notes_in(project_of(pair).cache_folder)
            plan = plan_sync(pair, project.root, notes, options.prefer)
            backup_id = None
            if not options.check:
                backup_id = carry_out(plan, notes)
        except ProjectError as error:
            failed += 1
            sys.stdout.flush()
            for problem in error.problems:
                print(f"error: {problem}", file=sys.stderr)
            continue
        if plan.changes:
            changed += 1
        _report(plan, options.check)
        _offer_undo(pair, backup_id)

    print(_summary(pairs, changed, failed, options.check))
    if failed:
        return 1
    # pre-commit does not notice a hook that writes a file unknown to git, such as a new twin.
    if changed and (options.check or is_in_pre_commit()):
        return 1
    return 0


def _summary(pairs: list[Pair], changed: int, failed: int, is_check: bool) -> str:
    """Return the last line, such as "3 notebooks: 1 synced, 1 unpaired"."""
    parts = []
    if changed:
        parts.append(f"{changed} to sync" if is_check else f"{changed} synced")
    if failed:
        parts.append(f"{failed} stopped")
    unpaired = sum(len(pair.paths) == 1 for pair in pairs)
    if unpaired:
        parts.append(f"{unpaired} unpaired")
    if not changed and not failed:
        parts.append("nothing to change")
    return f"{counted(len(pairs), 'notebook')}: {', '.join(parts)}"


def _named_pairs(arguments: list[Path]) -> list[Pair]:
    """Return the pairs of the files and folders on the command line.

    Files that are no notebooks are passed over, because pre-commit names every text file.
    """
    files: list[Path] = []
    for argument in arguments:
        path = absolute(argument)
        if path.is_dir():
            files += globs.walk(path.resolve())
        elif path.is_file():
            files.append(path.parent.resolve() / path.name)
        else:
            files.append(_existing_twin(argument))
    # Search again from all the files of those pairs, since their headers may name more twins.
    members: set[Path] = set()
    for pair in find_pairs(files):
        members.update(pair.paths)
    return find_pairs(members)


def _existing_twin(argument: Path) -> Path:
    """Return the existing file of a pair, given the path of a twin that sync has yet to create."""
    folder = absolute(argument).parent.resolve()
    beside = sorted(folder.iterdir()) if folder.is_dir() else []
    for pair in find_pairs(path for path in beside if path.stem == argument.stem):
        if folder / argument.name in pair.paths:
            return pair.source
    match = nearest(argument.name, [path.name for path in beside])
    cure = f'did you mean "{argument.with_name(match)}"?' if match else "check the path"
    raise UsageError(Problem(str(argument), "no such file or folder", cure))


def _report(plan: SyncPlan, is_check: bool) -> None:
    for change in plan.changes:
        old, new = change.old, change.new
        if old is None and is_check:
            print(f"{new.name}: would be created")
        elif old is None:
            print(f"{new.name}: created")
        elif is_check:
            detail = EVERY_OPTION.diff(old.cells, new.cells, "now", "after sync")
            print(Problem(new.name, f"would be updated ({change.summary})", detail=detail))
        else:
            print(f"{new.name}: updated ({change.summary})")
    for remark in plan.remarks:
        print(f"after sync, {remark}" if is_check else remark)


def _offer_undo(pair: Pair, backup_id: str | None) -> None:
    if backup_id:
        print(f"to bring back what was overwritten, run `{_command(pair, '--undo', backup_id)}`")


def _command(pair: Pair, *options: str) -> str:
    """Return the shell command that syncs this pair with these options."""
    path = relative(pair.source, Path.cwd())
    if path.startswith("-"):  # It would be taken for an option.
        path = f"./{path}"
    return shlex.join(["nbpress", "sync", *options, path])


def _undo(pair: Pair, backup_id: str, root: Path, notes: SyncNotes) -> None:
    name = relative(pair.source, root)
    if backup_id == "list":
        backups = Backups(pair, notes.cache_folder).newest_first()
        for backup in backups:
            print(f"{backup.time:%Y-%m-%d %H:%M:%S}  {_command(pair, '--undo', backup.id)}")
        print(f"{name}: {counted(len(backups), 'backup')}")
        return
    restored = restore(pair, backup_id, root, notes)
    for file in restored.names:
        print(f"{file}: restored")
    if not restored.names:
        print(f"{name}: nothing to change")
    _offer_undo(pair, restored.backup_id)
    if not restored.is_in_sync:
        cure = "make them equal, or sync with `--prefer ipynb` or `--prefer text` to keep that file"
        print(Problem(name, "the files of the pair differ now", cure))
