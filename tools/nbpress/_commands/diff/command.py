"""`nbpress diff`."""

from __future__ import annotations

import argparse
import contextlib
import functools
import sys
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import absolute, encode, write_atomically
from nbpress._base.scratch import scratch_folder
from nbpress._base.signals import as_interrupts
from nbpress._commands import console
from nbpress._commands.diff import report, text
from nbpress._commands.diff.changes import NOT_RUN, SiteDiff
from nbpress._commands.diff.commit import OldTree, find_commit, merge_base
from nbpress._commands.diff.compare_sides import compare_sides
from nbpress._commands.diff.links import page_addresses
from nbpress._commands.diff.old_library import OldLibraryCheck
from nbpress._commands.diff.sides import DiffSide, RunnableProject
from nbpress._commands.diff.sites import open_site
from nbpress._page.verdict import HOW_TO_TEST
from nbpress._project.project import Project
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "old", metavar="OLD", help="A git ref, or a built site: a folder or an http(s) address."
    )
    parser.add_argument(
        "new", metavar="NEW", nargs="?", help="A built site. Default: the project as it runs now."
    )
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="GLOB",
        help="Compare only these notebooks. It can be repeated.",
    )
    parser.add_argument(
        "--no-confirm", action="store_true", help="Do not run a notebook again when it differs."
    )
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="Print JSON, for programs.")
    style.add_argument("--markdown", action="store_true", help="Print text for a pull request.")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="Also write a report with the pictures."
    )


def run(options: argparse.Namespace) -> int:
    with contextlib.ExitStack() as stack:
        new = _new_side(options)
        old: DiffSide
        check = None
        commit = _commit_named(options.old)
        if commit:
            old, check = _merge_base_side(options, commit, new, stack)
        else:
            old = open_site(options.old, Path.cwd())
        diff = compare_sides(old, new, options.only, not options.no_confirm, _say)
    if options.html:
        _write_report(diff, new, options.html)
    if options.json:
        print(text.as_json(diff))
    elif options.markdown:
        print(text.as_markdown(diff))
    else:
        print(text.as_plain_text(diff))

    problems = []
    for failure in diff.failures:
        problems += failure.problems
    if problems:
        only_old_side_failed = all(failure.side == "old" for failure in diff.failures)
        if (only_old_side_failed and not diff.notebooks) or (check and check.has_objected):
            raise UsageError(*problems)  # There is no old side to compare with.
        raise ProjectError(*problems)
    if diff.changes:
        return 1
    if not diff.compared:
        raise UsageError(Problem(options.old, "nothing was compared", _how_to_compare(diff)))
    return 0


def _how_to_compare(diff: SiteDiff) -> str:
    """Return the advice for a diff in which nothing was compared."""
    reasons = {each.reason for each in diff.not_compared if each.cell is None}
    if NOT_RUN in reasons:
        return f"to compare a notebook that is not run, {HOW_TO_TEST}"
    if reasons:
        return 'see the reasons under "Not compared"'
    return "neither side has a notebook with code, so see which ones `nbpress status` finds"


def _commit_named(name: str) -> str | None:
    """Return the commit that a git ref names, or None for a folder or an address."""
    if Path(name).is_dir() or "://" in name:
        return None
    commit = find_commit(name, Path.cwd())
    if commit:
        return commit
    cure = "name a folder that Sphinx wrote, such as docs/_build/html, or an http(s) address"
    complaint = git.complaint(Path.cwd())
    if complaint:
        raise UsageError(Problem(name, "git refuses to work here", detail=complaint))
    if not git.top_level(Path.cwd()):
        raise UsageError(Problem(name, "there is no such folder, and no git repository here", cure))
    cure = f"fetch the branch or tag (a CI job needs `fetch-depth: 0`), or {cure}"
    raise UsageError(Problem(name, "there is no such folder, and git knows no such commit", cure))


def _merge_base_side(
    options: argparse.Namespace, commit: str, new: DiffSide, stack: contextlib.ExitStack
) -> tuple[DiffSide, OldLibraryCheck]:
    """Check out the merge base. Return it as the old side, with the check that it runs old code."""
    current = new.project if isinstance(new, RunnableProject) else Project.find(Path.cwd())
    top = git.top_level(current.root)
    if not top:
        settings = str(current.root / current.settings_file)
        cause = "these settings are the nearest, but they lie outside the git repository"
        cure = "move them into the repository, or delete them if they are of no use"
        raise UsageError(Problem(settings, cause, cure))
    base = merge_base(options.old, commit, top)
    stack.enter_context(as_interrupts())
    tree = OldTree(top.resolve(), base, stack.enter_context(scratch_folder()))
    if isinstance(new, RunnableProject) and base == find_commit("HEAD", top):
        _tell_that_head_is_the_base(options.old, commit != base, bool(tree.changed))
    project = tree.project(current)
    scheduler = Scheduler(project, _progress(options), checkout=tree.checkout)
    check = OldLibraryCheck(tree, project.root, scheduler.cache.libraries)
    name = options.old if base == commit else f"the merge base with {options.old}"
    old = RunnableProject(project, scheduler, f"{name} ({base[:7]})", check)
    if isinstance(new, RunnableProject):  # It runs first.
        old.before_running = functools.partial(tree.hide_new_products, new)
    return old, check


def _tell_that_head_is_the_base(ref: str, is_ahead: bool, has_edits: bool) -> None:
    """Warn or stop, since the merge base with `ref` is HEAD itself.

    `is_ahead` says that `ref` has commits of its own, which the user may expect to see.
    """
    same_tree = "the working tree is itself the merge base, so both sides have the same code"
    cure = f"to see what {ref} changes, check it out, and name the branch that it started from"
    if is_ahead and not has_edits:
        raise UsageError(Problem(ref, same_tree, cure))
    if is_ahead:
        cause = "HEAD is itself the merge base, so only your uncommitted changes are compared"
        console.warn(str(Problem(ref, cause, cure)))
    elif not has_edits:
        console.warn(str(Problem(ref, same_tree)))


def _new_side(options: argparse.Namespace) -> DiffSide:
    if options.new is not None:
        return open_site(options.new, Path.cwd())
    project = Project.find(Path.cwd())
    console.warn_if_empty(project)
    scheduler = Scheduler(project, _progress(options))
    return RunnableProject(project, scheduler, "the project as it runs now")


def _say(line: str) -> None:
    """Print a line of progress to standard error, since standard output has the report."""
    print(line, file=sys.stderr, flush=True)


def _progress(options: argparse.Namespace) -> Progress:
    progress = Progress(_say, console.warn)
    if options.json or options.markdown:
        progress.is_terminal = False
    return progress


def _write_report(diff: SiteDiff, new: DiffSide, file: Path) -> None:
    document = report.as_document(diff, page_addresses(diff, new, absolute(file).parent))
    try:
        write_atomically(file, encode(document))
    except OSError as error:  # Exit status 1 would say that outputs differ.
        cause = f"cannot be written ({error.strerror})"
        raise UsageError(Problem(str(file), cause, "name another file")) from None
