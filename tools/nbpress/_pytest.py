"""The pytest plugin. pytest imports this module at every start, so it holds only the flag."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("nbpress").addoption(
        "--nbpress",
        action="store_true",
        help="Also test each notebook of the site, under the project's nbpress settings.",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("--nbpress"):
        import pytest

        if not hasattr(config, "args_source"):
            raise pytest.UsageError("--nbpress needs pytest 7.2 or later; upgrade pytest")
        from nbpress._commands.pytest.collection import Collector

        config.pluginmanager.register(Collector(config), "nbpress-notebooks")
