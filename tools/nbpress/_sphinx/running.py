"""The part of a build that comes before Sphinx reads: check, run or recall, and assemble."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from sphinx.application import Sphinx

from nbpress._base.errors import Problem, UsageError
from nbpress._page import preview
from nbpress._page.notices import notices
from nbpress._page.pipeline import Published, publish
from nbpress._page.survey import survey_all
from nbpress._project.project import Project
from nbpress._run.plan import Plan
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler
from nbpress._sphinx.reporting import logger, say, warn

_OFF_SWITCHES = {
    "nbsphinx_execute": "never",
    "nb_execution_mode": "off",
    "jupyter_execute_notebooks": "off",
}


@dataclass(frozen=True)
class Ready:
    published: dict[str, Published]
    plans: dict[str, Plan]
    cache_entries: set[Path]


def accept_off_switches(app: Sphinx) -> None:
    """Sphinx warns of a `-D` flag that is meant for the renderer that is not loaded."""
    for name in _OFF_SWITCHES.keys() & app.config.overrides.keys():
        if name not in app.config:
            app.add_config_value(name, "auto", "")


def get_ready(app: Sphinx, project: Project) -> Ready:
    logger.info("")  # Sphinx has left its line open.
    jobs = app.parallel if app.parallel > 1 else None  # Sphinx reports 1 when -j is not given.
    progress = Progress(say, lambda message: warn(message, "tracked"))
    scheduler = Scheduler(project, progress, most_kernels=jobs)
    surveys = survey_all(project)
    published = publish(project, surveys, scheduler, may_execute=_may_execute(app))
    # None of these is a Sphinx warning: a build that passes under -W must go on passing.
    for page in published.values():
        for problem in page.tolerated:
            say(f"published with a notice: {problem}")
    if not_run := sum(page.notebook.is_not_run for page in published.values()):
        say(f"execution is off; {not_run} of {len(published)} notebooks will say they were not run")
    for notice in notices(project, surveys):
        say(str(notice))
    if os.environ.get(preview.SERVING_VARIABLE):
        app.add_js_file(None, body=preview.SCRIPT)
    plans = {found.source.docname: found.plan for found in surveys if found.plan}
    return Ready(published, plans, scheduler.cache.used)


def _may_execute(app: Sphinx) -> bool:
    wanted = os.environ.get("NBPRESS_EXECUTE", "").strip().lower()
    if wanted not in ("", "auto", "never"):
        raise UsageError(
            Problem("NBPRESS_EXECUTE", f'cannot be "{wanted}"', 'use "never" or "auto"')
        )
    flags = app.config.overrides
    return wanted != "never" and all(flags.get(name) != off for name, off in _OFF_SWITCHES.items())
