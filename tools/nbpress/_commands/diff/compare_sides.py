"""Compare two sides page by page, and run again whatever differs before believing it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError, counted, nearest
from nbpress._commands.diff.causes import (
    ChangedFunctions,
    causes_of,
    handing_over_the_same,
    with_files_first,
    without_blame_on_cells,
)
from nbpress._commands.diff.changes import (
    FAILURE_WORDINGS,
    Change,
    Failure,
    NotCompared,
    Place,
    SiteDiff,
)
from nbpress._commands.diff.page_pair import PagePair
from nbpress._commands.diff.sides import DiffSide, RunnableProject
from nbpress._commands.diff.text import in_one_line
from nbpress._compare.model import MOST_RUNS
from nbpress._run import resources
from nbpress._run.job import Job
from nbpress._run.rounds import until_settled

_MOST_TOLD = 5


def compare_sides(
    old: DiffSide,
    new: DiffSide,
    only: Sequence[str] = (),
    confirm: bool = True,
    say: Callable[[str], None] = lambda _: None,
) -> SiteDiff:
    """Run the sides that can run, compare their pages, and confirm each difference.

    `say` is told of the differences that have yet to be confirmed.
    """
    docnames = _chosen(old, new, only)
    runnable = [side for side in (new, old) if isinstance(side, RunnableProject)]
    diff = SiteDiff(old.name, new.name)
    if isinstance(old, RunnableProject) and isinstance(new, RunnableProject):
        _run_both(old, new, docnames)
    else:
        for side in runnable:
            unpublished = {source.docname for source in side.project.sources if not source.is_page}
            for name in sorted(docnames & unpublished):
                docnames.remove(name)
                diff.not_compared.append(NotCompared(name, None, "not in a built site"))
            side.run(docnames)
    changed = ChangedFunctions(old, new)
    _note_failures(diff, old, new, changed)

    by_page: dict[str, SiteDiff] = {}
    unsettled = []  # Only these pairs are kept, since a page can be large.
    failed = {failure.page for failure in diff.failures}
    for docname in sorted(docnames - failed):
        if len(runnable) < 2 and _is_same_download(docname, old, new):
            diff.notebooks += 1
            continue
        before, after = old.outputs(docname), new.outputs(docname)
        if before or after:
            pair = PagePair(docname, old, new, before, after, changed)
            by_page[docname] = pair.compare()
            if runnable and confirm and pair.in_doubt:
                unsettled.append(pair)
                _tell_unconfirmed(by_page[docname].changes, say)
        elif docname in old.failures:  # It failed there, and is gone here.
            diff.notebooks += 1
            diff.changes.append(Change(Place(docname), "removed"))

    if unsettled:
        diff.unconfirmed = _confirm(unsettled, runnable, by_page)
    for of_page in by_page.values():
        diff.add(of_page)
    diff.changes.sort(key=lambda change: change.rank)
    return diff


def _run_both(old: RunnableProject, new: RunnableProject, docnames: set[str]) -> None:
    """Run or recall the notebooks on both sides.

    A notebook that shows the library's development version is out of date after every commit. But
    both sides have the same version, so an earlier run is enough to show that nothing differs.
    """
    for side in (new, old):
        side.cache.accepts_other_builds = True
        side.run(docnames)
        side.cache.accepts_other_builds = False
    outdated = {side: side.pages_of_other_builds() for side in (new, old)}
    differing = {page for page in outdated[new] | outdated[old] if _may_differ(page, old, new)}
    for side in (new, old):
        pages = outdated[side] & differing
        if pages:
            side.run(pages)


def _may_differ(docname: str, old: RunnableProject, new: RunnableProject) -> bool:
    before, after = old.outputs(docname), new.outputs(docname)
    if not before or not after:
        return True
    pair = PagePair(docname, old, new, before, after, ChangedFunctions(old, new))
    return bool(pair.compare().changes or pair.in_doubt)


def _tell_unconfirmed(changes: list[Change], say: Callable[[str], None]) -> None:
    """Show what differs on one page at once, since the further runs can take long."""
    unconfirmed = [c for c in changes if c.kind in ("output", "code") and not c.is_saved]
    unconfirmed.sort(key=lambda change: change.rank)
    for change in unconfirmed[:_MOST_TOLD]:
        say(f"not yet confirmed: {in_one_line(change)}")
    rest = unconfirmed[_MOST_TOLD:]
    if rest:
        say(f"not yet confirmed: {counted(len(rest), 'more cell')} of {rest[0].place.page}")


def _confirm(
    pairs: list[PagePair], sides: list[RunnableProject], by_page: dict[str, SiteDiff]
) -> set[str]:
    """Run the pages again, and update `by_page`. Return those that failed in a further run."""
    steady = handing_over_the_same(*sides) if len(sides) == 2 else set()
    failed: set[str] = set()
    number = 1

    def do_round(unsettled: list[PagePair]) -> list[PagePair]:
        nonlocal number
        number += 1
        failed.update(_repeat(unsettled, sides, number, steady))
        for pair in unsettled:
            by_page[pair.docname] = pair.compare()
        if number > MOST_RUNS:  # A cell that varied in earlier diffs gets one run more.
            return []
        return [pair for pair in unsettled if pair.in_doubt and pair.docname not in failed]

    until_settled(pairs, do_round, key=lambda pair: (pair.docname, number))
    return failed


def _repeat(
    pairs: list[PagePair], sides: list[RunnableProject], number: int, steady: set[str]
) -> set[str]:
    """Give each side one more run of what is in doubt. Return the pages that failed."""
    in_doubt = {}
    for side in sides:
        in_doubt[side] = {pair.docname: pair.in_doubt[side] for pair in pairs}
    jobs = {side: side.repeats(in_doubt[side], steady) for side in sides}
    waiting = list(sides)
    is_side_by_side = _can_run_together(jobs)
    failed: set[str] = set()

    def run_waiting_sides() -> None:
        """Run the sides in turn, or start the next one while the first is still running."""
        while waiting:
            side = waiting.pop(0)
            meanwhile = run_waiting_sides if waiting and is_side_by_side else None
            failed.update(side.run_again(jobs[side], number, in_doubt[side], meanwhile))

    run_waiting_sides()
    return failed


def _can_run_together(jobs: dict[RunnableProject, list[Job]]) -> bool:
    """Return True if the machine has room for all these jobs, and none can disturb another.

    Each side has a scheduler of its own, which knows nothing of the other's kernels.
    """
    runs = []
    for side, of_side in jobs.items():
        runs += [(job, side.first_result(job)) for job in of_side]
    if len(runs) > resources.workers():
        return False
    if any(job.policy.exclusive or not result.is_self_contained for job, result in runs):
        return False
    return sum(result.peak_memory for _, result in runs) <= resources.free_memory()


def _chosen(old: DiffSide, new: DiffSide, only: Sequence[str]) -> set[str]:
    """Return the pages to compare. A glob may name a file, or a page with or without ".ipynb"."""
    names: list[tuple[str, str]] = []
    for side in (old, new):
        for docname, files in side.source_files().items():
            names += [(docname, name) for name in (*files, docname, f"{docname}.ipynb")]
    if not only:
        return {docname for docname, _ in names}

    chosen = set()
    for pattern in only:
        matching = {docname for docname, name in names if globs.matches(name, [pattern])}
        if not matching:
            match = nearest(pattern, (name for _, name in names), 0.5)
            cure = f'did you mean "{match}"?' if match else "write it from the project root"
            raise UsageError(Problem("--only", f'"{pattern}" matches no notebook', cure))
        chosen |= matching
    return chosen


def _note_failures(diff: SiteDiff, old: DiffSide, new: DiffSide, changed: ChangedFunctions) -> None:
    """Add each notebook that failed to the diff, with the side on which it failed."""
    still_there = [docname for docname in old.failures if new.has_page(docname)]
    for docname in sorted({*new.failures, *still_there}):
        before = old.failures.get(docname, [])
        after = new.failures.get(docname, [])
        if not after:
            failure = Failure(docname, "old", before, [])
        elif [(p.cell, p.cause) for p in before] == [(p.cell, p.cause) for p in after]:
            failure = Failure(docname, "both", after, [])
        else:
            functions = changed.behind_failure(docname)
            causes = with_files_first(functions, causes_of(docname, old, new))
            failure = Failure(
                docname, "new", without_blame_on_cells(after, docname, old), causes, functions
            )
        diff.failures.append(failure)
        diff.not_compared.append(NotCompared(docname, None, failure.wording))
    diff.failures.sort(key=lambda failure: list(FAILURE_WORDINGS).index(failure.side))


def _is_same_download(docname: str, old: DiffSide, new: DiffSide) -> bool:
    """Return True if the digests show that nothing differs, which spares fetching the page."""
    entry = new.entries.get(docname)
    if entry and not entry.is_complete:  # Then there is something to name as not compared.
        return False
    digest = old.digest(docname)
    return digest is not None and digest == new.digest(docname)
