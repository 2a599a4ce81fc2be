"""`nbpress diff`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import encode, write_atomically
from nbpress._commands import console
from nbpress._commands.diff import report, text
from nbpress._commands.diff.changes import diff_sites
from nbpress._commands.diff.sites import BuiltSite, from_published, open_site
from nbpress._page.assemble import assemble
from nbpress._page.survey import execute, survey_all
from nbpress._project.project import Project
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="A built site: a folder or an http(s) address.")
    parser.add_argument(
        "new", metavar="NEW", nargs="?", help="Another. Default: the project as it runs now."
    )
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="Print JSON, for programs.")
    style.add_argument("--markdown", action="store_true", help="Print text for a pull request.")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="Also write a report with the pictures."
    )


def run(options: argparse.Namespace) -> int:
    old = open_site(options.old, Path.cwd())
    if options.new is None:
        now = _run_project(may_draw_bars=not (options.json or options.markdown))
    else:
        now = _NewSite(open_site(options.new, Path.cwd()))
    diff = diff_sites(old, now.site, now.failed)
    if options.html:
        try:
            write_atomically(options.html, encode(report.as_document(diff)))
        except OSError as error:  # Exit status 1 would say that outputs differ.
            cause = f"cannot be written ({error.strerror})"
            raise UsageError(Problem(str(options.html), cause, "name another file")) from None
    if options.json:
        print(text.as_json(diff))
    else:
        print(text.as_markdown(diff) if options.markdown else text.as_plain_text(diff))
    if now.error:
        raise now.error
    return 1 if diff.changes else 0


class _NewSite(NamedTuple):
    site: BuiltSite
    failed: tuple[str, ...] = ()
    """The pages that it lacks because of `error`."""
    error: ProjectError | None = None


def _run_project(may_draw_bars: bool) -> _NewSite:
    project = Project.find(Path.cwd())
    progress = Progress(lambda line: print(line, file=sys.stderr, flush=True), console.warn)
    progress.is_terminal &= may_draw_bars
    scheduler = Scheduler(project, progress)
    surveys = execute(project, survey_all(project), scheduler.run)
    sound = [found for found in surveys if not (found.errors or found.failures)]
    failed = tuple(found.source.docname for found in surveys if found.errors or found.failures)
    problems = [problem for found in surveys for problem in (*found.errors, *found.failures)]
    site = from_published(assemble(project, sound), "the project as it runs now")
    return _NewSite(site, failed, ProjectError(*problems) if problems else None)
