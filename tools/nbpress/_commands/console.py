"""What the commands share."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from nbpress._project.project import Project
from nbpress._run.progress import Progress


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


def warn_if_empty(project: Project) -> None:
    if not project.sources:
        from nbpress._page.notices import no_notebook  # Slow to import, and seldom needed.

        warn(str(no_notebook(project)))


def progress() -> Progress:
    return Progress(lambda line: print(line, flush=True), warn)


def add_paths(parser: argparse.ArgumentParser, description: str = "Default: all.") -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help=f"Notebooks or folders. {description}"
    )


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
