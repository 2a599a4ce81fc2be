"""Make one test of each notebook."""

from __future__ import annotations

import contextlib
import functools
import tempfile
import warnings
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from nbpress._base.errors import ProjectError, counted
from nbpress._commands.pytest.runner import NotRun, Runner
from nbpress._commands.pytest.xdist_locks import Turns
from nbpress._page.notices import no_notebook
from nbpress._page.verdict import NOTHING_TESTED, PARTLY_TESTED, count_untested, name_not_compared
from nbpress._project.project import Project
from nbpress._project.source import Source
from nbpress._run import resources
from nbpress._run.order import prerequisites

_NOT_RUN = "nbpress_not_run"
_PARTLY_RUN = "nbpress_partly_run"
_NOT_COMPARED = "nbpress_not_compared"
_MAY_NOT_RUN = {"skip", "skipif", "xfail"}


class NotebookWarning(UserWarning):
    """A divergence, or something else that the build would publish with a notice."""


class Collector:
    def __init__(self, config: pytest.Config) -> None:
        here = config.invocation_params.dir
        is_given = config.args_source is pytest.Config.ArgsSource.ARGS
        places = [(here / argument.partition("::")[0]).resolve() for argument in config.args]
        with _as_usage_error():
            self._project = Project.find(here)
            if is_given and not self._project.all_sources:  # pytest was started outside it.
                self._project = Project.find(places[0] if places[0].is_dir() else places[0].parent)
            prerequisites(self._project)  # Raises on a cycle.
        sources = self._project.sources
        self._by_file = {file.resolve(): source for source in sources for file in source.files}
        if not is_given:  # `testpaths` seldom names the docs.
            paths = (source.path for source in sources)
            config.args += [str(p) for p in paths if not any(map(p.is_relative_to, places))]
        # Under pytest-xdist, the controller makes the folder and its workers are told of it.
        worker: dict[str, Any] = getattr(config, "workerinput", {})
        if not worker:
            folder = tempfile.TemporaryDirectory(prefix="nbpress-pytest-")
            config.add_cleanup(folder.cleanup)
        self._shared = Path(worker["nbpress"] if worker else folder.name)
        turns = Turns(self._shared, worker.get("workerid", "gw0"), worker.get("workercount", 1))
        self._runner = Runner(self._project, turns, here)
        self._is_worker = bool(worker)
        self._reports: dict[str, pytest.TestReport] = {}
        """The report that decided each notebook's test, by the test's id."""
        self._may_run_ahead = not worker and not _asks_for_one_at_a_time(config)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["nbpress"] = str(self._shared)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, Any, None]:
        """Collect a notebook's file as one test, and keep other collectors from it.

        Other collectors give way: they would import a `.py` notebook, or run it once more.
        """
        outcome = yield
        source = self._by_file.get(file_path.resolve())
        if source:
            is_page_source = file_path.resolve() == source.path.resolve()
            is_wanted = is_page_source or parent.session.isinitpath(file_path)
            file = NotebookNode.from_parent(parent, path=file_path)
            file.source, file.runner = source, self._runner
            outcome.force_result([file] if is_wanted else [])

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Keep one test for each notebook, also if both files of its pair were named."""
        first_test: dict[str, pytest.Item] = {}
        kept = []
        for item in items:
            if isinstance(item, NotebookTest):
                first_test.setdefault(item.source.name, item)
                if first_test[item.source.name] is not item:
                    continue
            kept.append(item)
        items[:] = kept

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        """Run all notebooks before the first one's test, which a time limit may bind."""
        if isinstance(item, NotebookTest) and self._may_run_ahead:
            self._may_run_ahead = False
            sources = []
            for test in item.session.items:
                marks = (mark.name for mark in test.iter_markers())
                if isinstance(test, NotebookTest) and _MAY_NOT_RUN.isdisjoint(marks):
                    sources.append(test.source)
            with _as_usage_error():
                if len(sources) > 1 and resources.workers() > 1:
                    self._runner.run_ahead(sources, functools.partial(_say, item.config))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        """Let a skip name the notebook, and not the line of this plugin that raised it."""
        report = (yield).get_result()
        if isinstance(item, NotebookTest) and isinstance(report.longrepr, tuple):
            report.longrepr = (str(item.path), 1, report.longrepr[2])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid.endswith("::notebook") and (report.when == "call" or report.skipped):
            self._reports[report.nodeid] = report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """A run in which every selected notebook was skipped has checked nothing, so it fails."""
        # A worker of pytest-xdist sees only its own share.
        if self._has_tested_nothing() and not self._is_worker:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """Say how many notebooks were tested, since it is easy to miss that none ran."""
        total = len(self._project.sources)
        if not total:
            terminalreporter.line(f"nbpress: {no_notebook(self._project)}", red=True, bold=True)
            return
        if terminalreporter.config.option.collectonly:
            return
        tested, reasons = [], []
        for report in self._reports.values():
            properties: dict[str, Any] = dict(report.user_properties)
            if _has_run(report):
                tested.append(properties)
            else:
                reasons.append(properties.get(_NOT_RUN, "skipped"))
        reasons += ["not selected"] * (total - len(self._reports))

        for line in name_not_compared(each.get(_NOT_COMPARED, {}) for each in tested):
            terminalreporter.line(line)
        line = f"nbpress tested {len(tested)} of {counted(total, 'notebook')}"
        partly = sum(_PARTLY_RUN in each for each in tested)
        if partly:
            line += f", {partly} of them {PARTLY_TESTED}"
        if reasons:
            line += f"; not run: {count_untested(reasons)}"
        terminalreporter.line(line, yellow=not tested, bold=not tested)
        if self._has_tested_nothing():
            terminalreporter.line(f"FAILED: {NOTHING_TESTED}", red=True, bold=True)

    def _has_tested_nothing(self) -> bool:
        return bool(self._reports) and not any(map(_has_run, self._reports.values()))


def _has_run(report: pytest.TestReport) -> bool:
    """Return True unless the test was skipped. pytest reports an xfail as skipped too."""
    return not report.skipped or (report.when == "call" and hasattr(report, "wasxfail"))


class NotebookNode(pytest.File):
    source: Source
    runner: Runner

    def collect(self) -> Iterator[pytest.Item]:
        test = NotebookTest.from_parent(self, name="notebook")
        test.source, test.runner = self.source, self.runner
        yield test


class NotebookTest(pytest.Item):
    source: Source
    runner: Runner

    def runtest(self) -> None:
        try:
            passed = self.runner.test(self.source)
        except NotRun as skip:
            self.user_properties.append((_NOT_RUN, skip.kind))
            pytest.skip(skip.reason)
        finally:
            # A second run would change nothing and pass, so `-W error` must not fail on these.
            with warnings.catch_warnings(action="always"):
                while self.runner.file_notices:
                    self._warn(self.runner.file_notices.pop(0))
        if passed["is_partly_tested"]:
            self.user_properties.append((_PARTLY_RUN, True))
        if passed["not_compared"]:
            self.user_properties.append((_NOT_COMPARED, passed["not_compared"]))
        for notice in passed["notices"]:
            self._warn(notice)

    def _warn(self, notice: str) -> None:
        warnings.warn_explicit(notice, NotebookWarning, str(self.path), 1)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, ProjectError | NotebookWarning):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.source.name


def _asks_for_one_at_a_time(config: pytest.Config) -> bool:
    """Return True if an option may stop before the last test, or times each test."""
    stops_early = any(config.getoption(name, None) for name in ("maxfail", "stepwise", "setuponly"))
    return stops_early or config.getoption("durations") is not None


def _say(config: pytest.Config, line: str) -> None:
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal:
        terminal.write_line(line)
        terminal.flush()


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except ProjectError as error:
        raise pytest.UsageError(*map(str, error.problems)) from None
