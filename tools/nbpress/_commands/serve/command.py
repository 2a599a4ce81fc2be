"""`nbpress serve`."""

from __future__ import annotations

import argparse
import importlib.util
import os
import time
from pathlib import Path

from nbpress._base import signals
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import make_private_folder
from nbpress._commands.serve import SERVING_VARIABLE, failures
from nbpress._project.project import Project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="Default: 8000; 0 finds a free one.")
    parser.add_argument("--host", default="127.0.0.1", help="Default: 127.0.0.1.")
    parser.add_argument(
        "--open-browser", action="store_true", help="Open the site once it is built."
    )
    parser.add_argument(
        "--watch",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="Also rebuild when this changes, such as data that git ignores.",
    )
    parser.add_argument(
        "extra", nargs="*", metavar="OPTION", help="After `--`: options for sphinx-autobuild."
    )


def run(options: argparse.Namespace) -> int:
    if not importlib.util.find_spec("sphinx_autobuild"):
        cure = 'install nbpress with its "serve" extra'
        raise UsageError(Problem("serve", "sphinx-autobuild is not installed", cure))
    project = Project.find(Path.cwd())
    if not (project.docs / "conf.py").is_file():
        cure = 'run `nbpress init`, or set "docs" to the folder that holds it'
        raise UsageError(Problem(project.name(project.docs), "there is no conf.py", cure))
    for path in options.watch:
        if not path.exists():
            raise UsageError(Problem(str(path), "no such file or folder", "check --watch"))
    output = project.docs / "_build" / "serve"
    site = output / "html"
    make_private_folder(output)
    failures.prepare(site)
    os.environ[SERVING_VARIABLE] = str(time.time())

    # These need the "serve" extra, which the other commands and the manual do without.
    from nbpress._commands.serve import autobuild_internals, session

    arguments = [
        *(f"--watch={path}" for path in options.watch),
        f"--port={options.port}",
        f"--host={options.host}",
        *(["--open-browser"] if options.open_browser else []),
        *("-w", str(site / failures.LOG_NAME), "-d", str(output / "doctrees")),
        *options.extra,
        *(str(project.docs), str(site)),
    ]
    try:
        with signals.as_interrupts():
            session.serve(project, autobuild_internals.parse_options(arguments))
    except KeyboardInterrupt:
        session.say("stopped")
    return 0
