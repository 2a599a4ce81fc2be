"""The part of a build that comes before Sphinx reads: check, run or recall, and assemble."""

from __future__ import annotations

import contextlib
import json
import os
import time
from pathlib import Path

from sphinx.application import Sphinx

from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import Json, dump_json, write_atomically
from nbpress._commands.serve import SERVING_VARIABLE
from nbpress._page.assemble import assemble
from nbpress._page.notices import notices
from nbpress._page.page import Page
from nbpress._page.pipeline import as_in_build, execute
from nbpress._page.survey import raise_any, survey_all
from nbpress._page.verdict import verdict_of
from nbpress._project.project import Project
from nbpress._run.job import Job
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler
from nbpress._sphinx.reporting import logger, say, warn

_SESSION_SECONDS = 6 * 3600
_OFF_SWITCHES = {
    "nbsphinx_execute": "never",
    "nb_execution_mode": "off",
    "jupyter_execute_notebooks": "off",
}


def accept_off_switches(app: Sphinx) -> None:
    """Declare the other renderer's switch, or Sphinx would warn of an unknown `-D` flag."""
    for name in _OFF_SWITCHES.keys() & app.config.overrides.keys():
        if name not in app.config:
            app.add_config_value(name, "auto", "")


def get_ready(app: Sphinx, project: Project) -> tuple[dict[str, Page], dict[Path, Job]]:
    """Return the pages by docname, and the cache entries that they were made from."""
    logger.info("")  # Sphinx has left its line open.
    jobs = app.parallel if app.parallel > 1 else None  # Sphinx reports 1 when -j is not given.
    progress = Progress(say, lambda message: warn(message, "tracked"))
    scheduler = Scheduler(project, progress, most_kernels=jobs)
    scheduler.outlasts_outages = True
    scheduler.cache.network_since = _start_of_session(app)
    surveys = survey_all(project)
    run = scheduler.run if _may_execute(app) else scheduler.recall
    surveys = execute(project, surveys, as_in_build(run))
    for found in surveys:
        for problem in found.secrets:
            warn(str(problem), "secret")
    verdicts = [verdict_of(found) for found in surveys]
    raise_any(problem for verdict in verdicts for problem in verdict.build_errors)
    # None of these is a Sphinx warning: a build that passes under -W must go on passing.
    for verdict in verdicts:
        for problem in verdict.build_notices:
            say(f"published with a notice: {problem}")
    not_run = sum(found.is_not_run for found in surveys)
    if not_run:
        say(f"execution is off; {not_run} of {len(surveys)} notebooks will say they were not run")
    for notice in notices(project, surveys):
        say(str(notice))
    return assemble(project, surveys), scheduler.cache.used


def _start_of_session(app: Sphinx) -> float:
    """Return the moment from which on a run that read from the network is reused.

    A session is one `nbpress serve`, or one build with each builder over the same doctrees. Read
    the Docs makes its PDF and EPUB in that way, and they should show what the site shows.
    """
    file, builder = Path(app.doctreedir, "nbpress", "session.json"), app.builder.name
    session: Json = {"start": time.time(), "builders": []}
    with contextlib.suppress(OSError, ValueError, KeyError):
        serving = os.environ.get(SERVING_VARIABLE)
        if serving:
            return float(serving)
        last = json.loads(file.read_bytes())
        if builder not in last["builders"] and session["start"] - last["start"] < _SESSION_SECONDS:
            session = last
    session["builders"].append(builder)
    write_atomically(file, dump_json(session))
    return float(session["start"])


def _may_execute(app: Sphinx) -> bool:
    """Return False if NBPRESS_EXECUTE or a `-D` flag turns execution off."""
    wanted = os.environ.get("NBPRESS_EXECUTE", "").strip().lower()
    if wanted not in ("", "auto", "never"):
        raise UsageError(
            Problem("NBPRESS_EXECUTE", f'cannot be "{wanted}"', 'use "never" or "auto"')
        )
    flags = app.config.overrides
    return wanted != "never" and all(flags.get(name) != off for name, off in _OFF_SWITCHES.items())
