"""Test notebooks as the build would treat them, with the build's cache."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from nbpress._agent.launcher import COVERAGE_VARIABLE
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, relative
from nbpress._commands.pytest.xdist_locks import Turns
from nbpress._page.pipeline import execute
from nbpress._page.survey import SKIPPED, Survey, raise_any, survey
from nbpress._page.verdict import HOW_TO_TEST, verdict_of
from nbpress._project.project import Project
from nbpress._project.source import Source
from nbpress._run.order import prerequisites, with_prerequisites
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler

# ipykernel behaves differently under the first; the others would start coverage of their own.
_KEPT_FROM_KERNELS = ("PYTEST_CURRENT_TEST", "COV_CORE_", "COVERAGE_PROCESS_")


class NotRun(Exception):
    def __init__(self, kind: str, reason: str, holds_up_others: bool = False) -> None:
        """`kind` follows a count in the summary, and `reason` is shown for this one test."""
        super().__init__(kind, reason, holds_up_others)
        self.kind, self.reason, self.holds_up_others = kind, reason, holds_up_others


class Runner:
    def __init__(self, project: Project, turns: Turns, started_in: Path) -> None:
        self._project, self._turns, self._started_in = project, turns, started_in
        self._waits_for = prerequisites(project)
        self._ran_ahead: dict[str, Survey] = {}
        self._tested: set[str] = set()
        """If one of these is tested again, as by `--reruns`, it must run again too."""
        self.file_notices: list[str] = []
        """Of the author's files that runs have changed. Whoever tells of one removes it."""

    def run_ahead(self, sources: Iterable[Source], say: Callable[[str], None]) -> None:
        """Run these side by side, so that their tests have only to report."""
        wanted = [s for s in with_prerequisites(self._project, sources) if not s.policy.is_idle]
        self._ran_ahead = {found.source.name: found for found in self._execute(wanted, say)}

    def test(self, source: Source) -> Json:
        """Return the "notices", "is_partly_tested" and "not_compared" of a notebook that passes.

        They are JSON since another process of pytest-xdist may have run the notebook.
        """
        if source.policy.is_idle:
            raise _not_run(f'with mode = "{source.policy.mode}"', source, has_cure=True)
        earlier = [s for s in self._project.sources if s.name in self._waits_for[source.name]]
        # A notebook waits for more notebooks than any of those that it waits for.
        for other in sorted(earlier, key=lambda other: len(self._waits_for[other.name])):
            try:
                self._turns.once(other.name, functools.partial(self._run, other))
            except NotRun as skip:
                if skip.holds_up_others:
                    raise
            except ProjectError as error:
                cause = f"not run, because it comes after {other.name}, which failed"
                raise ProjectError(
                    Problem(source.name, cause, "fix that"), *error.problems
                ) from None
        return self._turns.once(source.name, functools.partial(self._run, source))

    def _execute(self, sources: list[Source], say: Callable[[str], None]) -> list[Survey]:
        progress = Progress(say, self.file_notices.append)
        progress.is_terminal = False
        with (
            _without_variables(_KEPT_FROM_KERNELS),
            counted_in_coverage(self._started_in) as is_counting,
        ):
            # The cache holds outputs, not the lines that ran.
            scheduler = Scheduler(self._project, progress, force=is_counting)
            scheduler.why_forced = "--cov counts the lines that run"
            surveys = [survey(source, self._project) for source in sources]
            return execute(self._project, surveys, scheduler.run)

    def _run(self, source: Source) -> Json:
        """Run one notebook, unless it ran ahead. Raise if it fails, or if nothing of it ran."""
        found = self._ran_ahead.get(source.name)
        if not found or source.name in self._tested:
            with self._turns.running(is_alone=source.policy.exclusive):
                (found,) = self._execute([source], print)
        self._tested.add(source.name)
        verdict = verdict_of(found)
        raise_any(verdict.test_errors)
        if found.skips:
            raise NotRun(SKIPPED, str(found.skips[0]), holds_up_others=True)
        notices = [str(problem) for problem in (*verdict.test_notices, *found.secrets)]
        if verdict.state == "not checked":
            raise _not_run(verdict.why_untested, source, found.lacks_rehearsal, notices)
        return {
            "notices": notices,
            "is_partly_tested": verdict.is_partly_tested,
            "not_compared": verdict.not_compared,
        }


def _not_run(kind: str, source: Source, has_cure: bool, notices: Iterable[str] = ()) -> NotRun:
    reason = kind.removeprefix("with ")
    if source.policy.reason:
        reason += f": {source.policy.reason}"
    if has_cure:
        reason += f" (to test it, {HOW_TO_TEST})"
    return NotRun(kind, "\n".join([reason, *notices]))


@contextlib.contextmanager
def _without_variables(prefixes: tuple[str, ...]) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefixes)}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextlib.contextmanager
def counted_in_coverage(started_in: Path) -> Iterator[bool]:
    """Yield whether coverage is being measured. Paths in its settings begin at `started_in`."""
    module = sys.modules.get("coverage")
    current = module.Coverage.current() if module else None
    if not current:
        yield False
        return
    with tempfile.TemporaryDirectory(prefix="nbpress-coverage-") as folder:
        os.environ[COVERAGE_VARIABLE] = json.dumps(_request(current, started_in) | {"to": folder})
        try:
            yield True
        finally:
            del os.environ[COVERAGE_VARIABLE]
            for file in Path(folder).iterdir():
                _add(current, json.loads(file.read_bytes()), started_in)


def _request(current: Any, started_in: Path) -> Json:
    """Return coverage's settings for a kernel, with absolute paths, since it starts elsewhere."""

    def option(name: str) -> list[str]:
        try:
            return list(current.get_option(f"run:{name}") or [])
        except sys.modules["coverage"].CoverageException:  # "source_dirs" came with version 7.8.
            return []

    def anchored(patterns: list[str]) -> list[str]:
        return [p if p.startswith("*") else str(started_in / p) for p in patterns]

    folders = [name for name in option("source") if (started_in / name).is_dir()]
    packages = [name for name in option("source") if name not in folders] + option("source_pkgs")
    return {
        "branch": bool(current.get_option("run:branch")),
        "folders": [str((started_in / name).resolve()) for name in folders + option("source_dirs")],
        "packages": packages,
        "include": anchored(option("include")),
        "omit": anchored(option("omit")),
    }


def _add(current: Any, measured: Json, started_in: Path) -> None:
    """Add the lines or branches that a kernel measured to this process's coverage data."""
    if current.get_option("run:relative_files"):
        inside = {name for name in measured if Path(name).is_relative_to(started_in)}
        names = {name: relative(Path(name), started_in) for name in inside}
        measured = {names.get(name, name): ran for name, ran in measured.items()}
    with warnings.catch_warnings(action="ignore"):  # That this process has collected nothing yet.
        data = current.get_data()
    if current.get_option("run:branch"):
        data.add_arcs({name: set(map(tuple, ran)) for name, ran in measured.items()})
    else:
        data.add_lines(measured)
