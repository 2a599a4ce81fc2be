"""What is known about each notebook: first from reading it, then from its runs.

`survey` reads, and `execute` adds the results of runs. Neither raises when a notebook is at fault,
so each command decides for itself what stops it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from nbpress._base.errors import Problem, ProjectError
from nbpress._project.project import Project, Source
from nbpress._project.schema import Settings
from nbpress._record import divergence
from nbpress._record.divergence import Audit
from nbpress._record.freshness import Verdict, examine
from nbpress._run.cache.pair_check_cache import pair_problems
from nbpress._run.cache.store import Cache
from nbpress._run.job import Job, JobKey, Result, build_jobs
from nbpress._run.myst import with_loaded_code
from nbpress._run.plan import Plan, make_plan

RunJobs = Callable[[list[Job]], Iterable[tuple[Job, Result]]]
"""Such as `Scheduler.run`. It may leave jobs out, as `Scheduler.recall` does."""


@dataclass
class Survey:
    source: Source
    plan: Plan | None = None
    """None if the notebook cannot be read."""
    verdicts: list[Verdict] = field(default_factory=list)
    """Whether each recording still fits the code."""
    faults: list[Problem] = field(default_factory=list)
    """The notebook cannot be read or planned, or the files of its pair disagree."""
    tolerates_stale: bool = False

    # `execute` fills in the rest.
    results: list[tuple[Job, Result]] = field(default_factory=list)
    """The runs and rehearsals that succeeded, in the order of the page."""
    failures: list[Problem] = field(default_factory=list)
    recordings: list[tuple[Verdict, Audit]] = field(default_factory=list)
    fatal_divergences: list[Problem] = field(default_factory=list)
    """Those under `diverged = "error"`."""
    notices: list[Problem] = field(default_factory=list)
    """Other divergences, and changes under a recording that no rehearsal can judge."""

    @property
    def errors(self) -> list[Problem]:
        """What fails a build, and can be seen without a kernel."""
        return self.faults + [
            v.problem for v in self.verdicts if v.problem and not self._tolerates(v)
        ]

    @property
    def warnings(self) -> list[Problem]:
        tolerated = [v.problem for v in self.verdicts if v.problem and self._tolerates(v)]
        return tolerated + [v.caveat for v in self.verdicts if v.caveat]

    @property
    def runs(self) -> list[tuple[Job, Result]]:
        """The results whose outputs the page shows, which a rehearsal's are not."""
        return [(job, result) for job, result in self.results if job.purpose == "run"]

    @property
    def is_not_run(self) -> bool:
        """Some of its code should have run, but failed, or execution was switched off."""
        segments = self.plan.segments if self.plan else ()
        return len(self.runs) < sum(bool(segment.live) for segment in segments)

    def jobs(self, settings: Settings) -> list[Job]:
        return build_jobs(self.plan, settings) if self.plan else []

    def _tolerates(self, verdict: Verdict) -> bool:
        return self.tolerates_stale and verdict.state != "forbidden"


def survey(source: Source, project: Project) -> Survey:
    found = Survey(source, tolerates_stale=project.settings.stale == "warn")
    try:
        saved = source.read()
        plan = make_plan(source, with_loaded_code(saved, project.root), project.settings)
        found.plan = plan
        found.verdicts = [examine(plan, segment, project) for segment in plan.recorded_segments]
        found.faults += pair_problems(saved, source.pair, project)
    except ProjectError as error:
        found.faults += error.problems
    return found


def survey_all(project: Project) -> list[Survey]:
    return [survey(source, project) for source in project.sources]


def execute(project: Project, surveys: list[Survey], run: RunJobs) -> list[Survey]:
    """Return copies of the surveys that also hold what their runs and rehearsals showed."""
    results: dict[str, dict[JobKey, Result]] = {found.source.name: {} for found in surveys}

    def after(jobs: list[Job]) -> list[Survey]:
        for job, result in run(jobs):
            results[job.notebook][job.key] = result
        return [_with_results(found, project, results[found.source.name]) for found in surveys]

    executed = after([job for found in surveys for job in found.jobs(project.settings)])
    repeats = [job for found in executed for job in _second_rehearsals(found, project)]
    return after(repeats) if repeats else executed


def _recall(found: Survey, project: Project, cache: Cache) -> Survey:
    """Like `execute`, but only look into the cache, and leave it as it is."""

    def look_up(jobs: list[Job]) -> list[tuple[Job, Result]]:
        lookups = ((job, cache.look_up(job)) for job in jobs)
        return [(job, seen.result) for job, seen in lookups if seen.hit and seen.result]

    return execute(project, [found], look_up)[0]


def findings(found: Survey, project: Project, cache: Cache) -> tuple[list[Problem], list[Problem]]:
    """Return what would fail the build, and what it would let pass. Nothing is run."""
    found = _recall(found, project, cache) if found.verdicts else found
    rival = project.rival_page(found.source)
    errors = [*found.errors, *filter(None, [rival]), *found.fatal_divergences]
    return errors, found.warnings + found.notices


def raise_any(problems: Iterable[Problem]) -> None:
    if distinct := dict.fromkeys(problems):
        raise ProjectError(*sorted(distinct, key=lambda p: (p.file, p.cell or 0)))


def _with_results(found: Survey, project: Project, results: dict[JobKey, Result]) -> Survey:
    if not (plan := found.plan):
        return found
    passed = {key: result for key, result in results.items() if not result.failure}
    recordings = [(v, divergence.audit(plan, v, project, passed)) for v in found.verdicts]
    fatal: list[Problem] = []
    notices: list[Problem] = []
    for verdict, audit in recordings:
        diverged = divergence.divergence_problems(plan, verdict.segment, audit, project)
        (fatal if divergence.is_fatal(plan, project.settings) else notices).extend(diverged)
        notices += divergence.doubts(plan, verdict.segment, audit, project)
    jobs = found.jobs(project.settings)
    return dataclasses.replace(
        found,
        results=[(job, passed[job.key]) for job in jobs if job.key in passed],
        failures=[result.failure for result in results.values() if result.failure],
        recordings=recordings,
        fatal_divergences=fatal,
        notices=notices,
    )


def _second_rehearsals(found: Survey, project: Project) -> list[Job]:
    return [
        divergence.rehearsals(found.plan, verdict.segment, project.settings)[1]
        for verdict, audit in found.recordings
        if found.plan and audit.wants_second_rehearsal
    ]
