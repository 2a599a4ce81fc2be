"""What is known about each notebook: first from reading it, then from its runs.

`survey` reads, and `execute` adds the results of runs. Neither raises when a notebook is at fault,
so each command decides for itself what stops it.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from nbpress._agent.masking import Masker
from nbpress._base.errors import Problem, ProjectError
from nbpress._notebook.model import widget_state
from nbpress._project.project import Project, Source
from nbpress._project.schema import Settings
from nbpress._record import divergence
from nbpress._record.divergence import Audit
from nbpress._record.freshness import Freshness, examine, outputs_by_cell
from nbpress._run.cache.pair_check_cache import pair_problems
from nbpress._run.cache.store import Cache
from nbpress._run.errors import Skip, error_for_tests
from nbpress._run.job import Job, JobKey, Result, build_jobs
from nbpress._run.masked_outputs import shown_secrets, with_masked_outputs
from nbpress._run.myst import with_loaded_code
from nbpress._run.order import prerequisites
from nbpress._run.plan import Plan, Segment, make_plan

HOW_TO_TEST = "add `rehearse = {}` to the [[policy]] entry"
RunJobs = Callable[[list[Job]], Iterable[tuple[Job, Result]]]
"""Such as `Scheduler.run`. It may leave jobs out, as `Scheduler.recall` does."""


@dataclass
class Survey:
    source: Source
    plan: Plan | None = None
    """None if the notebook cannot be read."""
    freshness: list[Freshness] = field(default_factory=list)
    """Whether each recording still fits the code."""
    faults: list[Problem] = field(default_factory=list)
    """The notebook cannot be read or planned, or the files of its pair disagree."""
    tolerates_stale: bool = False

    # `execute` fills in the rest.
    results: list[tuple[Job, Result]] = field(default_factory=list)
    """The runs and rehearsals that succeeded, in the order of the page."""
    failures: list[Problem] = field(default_factory=list)
    skips: list[Problem] = field(default_factory=list)
    """Where a rehearsal called `pytest.skip`."""
    recordings: list[tuple[Freshness, Audit]] = field(default_factory=list)
    rehearsed: list[tuple[Segment, Audit]] = field(default_factory=list)
    """Takes the place of `recordings` in the modes "saved" and "none"."""
    fatal_divergences: list[Problem] = field(default_factory=list)
    """Those under `diverged = "error"`."""
    notices: list[Problem] = field(default_factory=list)
    """Other divergences, and changes under a recording that no rehearsal can judge."""

    @property
    def errors(self) -> list[Problem]:
        """What fails a build, and can be seen without a kernel."""
        return self.faults + [
            v.problem for v in self.freshness if v.problem and not self._tolerates(v)
        ]

    @property
    def errors_for_tests(self) -> list[Problem]:
        """Tracebacks that the build publishes, and that fail `run` and pytest."""
        return list(filter(None, (error_for_tests(job, result) for job, result in self.results)))

    @property
    def warnings(self) -> list[Problem]:
        tolerated = [v.problem for v in self.freshness if v.problem and self._tolerates(v)]
        return tolerated + [v.caveat for v in self.freshness if v.caveat]

    @property
    def secrets(self) -> list[Problem]:
        """Each secret variable that an output showed, and that is masked there."""
        if not self.plan:
            return []
        notebook = self.plan.notebook
        problems = []
        if self.plan.policy.mode == "saved":
            outputs = {cell.number: cell.outputs for cell in notebook.cells}
            for problem in shown_secrets(notebook, outputs, widget_state(notebook.metadata)):
                cure = f"{problem.cure}, and save the outputs anew: the file may still hold it"
                problems.append(dataclasses.replace(problem, cure=cure))
        for freshness in self.freshness:
            if freshness.recording:
                outputs = outputs_by_cell(freshness, notebook.language)
                for problem in shown_secrets(notebook, outputs, freshness.recording.widgets):
                    cure = f"{problem.cure}, and record again"
                    problems.append(dataclasses.replace(problem, cure=cure))
        for job, result in self.results:
            by_step = zip(job.steps, result.outputs, strict=True)
            outputs = {step.number: shown for step, shown in by_step if not step.is_added}
            problems += shown_secrets(notebook, outputs, result.widgets)
        distinct: dict[tuple[int | None, str], Problem] = {}
        for problem in problems:
            distinct.setdefault((problem.cell, problem.cause), problem)
        return list(distinct.values())

    @property
    def outages(self) -> list[Problem]:
        """The failures for which the build shows an earlier run, since a server is to blame."""
        return [result.outage for _, result in self.results if result.outage]

    @property
    def runs(self) -> list[tuple[Job, Result]]:
        """The results whose outputs the page shows, which a rehearsal's are not."""
        return [(job, result) for job, result in self.results if job.purpose == "run"]

    @property
    def is_not_run(self) -> bool:
        """Some of its code should have run, but failed, or execution was switched off."""
        segments = self.plan.segments if self.plan else ()
        return len(self.runs) < sum(bool(segment.live) for segment in segments)

    @property
    def audits(self) -> list[tuple[Segment, Audit]]:
        return [(freshness.segment, audit) for freshness, audit in self.recordings] + self.rehearsed

    @property
    def why_untested(self) -> str:
        """Words that follow a count of notebooks, or "" if `run` and pytest run some of it."""
        if self.skips:
            return "ended by pytest.skip"
        if not self.plan or any(s.live or s.rehearsal for s in self.plan.segments):
            return ""
        policy = self.plan.policy
        if policy.is_idle:
            return f'with mode = "{policy.mode}"'
        if self.plan.segments:
            return "recorded, with no rehearsal"
        markers = (step.markers for step in self.plan.steps)
        is_marked = any(each.skip or each.nbval_skip or each.no_rehearse for each in markers)
        return "with all code left out by markers" if is_marked else "with no code"

    @property
    def is_partly_tested(self) -> bool:
        """Some of its cells are neither run nor rehearsed, though no `skip` marker says so."""
        segments = self.plan.segments if self.plan and not self.why_untested else ()
        return any(segment.is_partly_rehearsed for segment in segments)

    @property
    def lacks_rehearsal(self) -> bool:
        """Nothing tests it, and `HOW_TO_TEST` would change that."""
        has_code = bool(self.plan and any(step.code.strip() for step in self.plan.steps))
        is_off = self.source.policy.mode != "run" and isinstance(self.source.policy.rehearse, bool)
        return has_code and is_off and bool(self.why_untested) and not self.skips

    def jobs(self, settings: Settings) -> list[Job]:
        return build_jobs(self.plan, settings) if self.plan else []

    def _tolerates(self, freshness: Freshness) -> bool:
        return self.tolerates_stale and freshness.state != "forbidden"


def survey(source: Source, project: Project, in_full: bool = False) -> Survey:
    found = Survey(source, tolerates_stale=project.settings.stale == "warn")
    try:
        saved = source.read()
        notebook = with_loaded_code(saved, project.root)
        if source.policy.mode == "saved":
            notebook = with_masked_outputs(notebook, Masker.of(notebook.code))
        plan = make_plan(source, notebook, project.settings, project.conf, in_full)
        found.plan = plan
        found.freshness = [examine(plan, segment, project) for segment in plan.recorded_segments]
        found.faults += pair_problems(saved, source.pair, project)
    except ProjectError as error:
        found.faults += error.problems
    return found


def survey_all(project: Project) -> list[Survey]:
    return [survey(source, project) for source in project.sources]


def execute(
    project: Project, surveys: list[Survey], run: RunJobs, confirm_saved: bool = True
) -> list[Survey]:
    """Return copies of the surveys that also hold what their runs and rehearsals showed.

    Without `confirm_saved`, a difference from saved outputs may be mere chance.
    """
    results: dict[str, dict[JobKey, Result]] = {found.source.name: {} for found in surveys}
    executed = {found.source.name: found for found in surveys}
    jobs = [job for found in surveys for job in found.jobs(project.settings)]
    waiting, asked = surveys, set[JobKey]()
    while waiting:
        asked.update(job.key for job in jobs)
        for job, result in run(jobs):
            results[job.notebook][job.key] = result
        done = [_with_results(found, project, results[found.source.name]) for found in waiting]
        executed |= {found.source.name: found for found in done}
        repeats = {
            job.key: job
            for found in done
            for job in _repeats(found, project, executed.values(), confirm_saved)
        }
        jobs = [job for key, job in repeats.items() if key not in asked]
        waiting = [executed[name] for name in dict.fromkeys(job.notebook for job in jobs)]
    return list(executed.values())


def as_in_build(run: RunJobs) -> RunJobs:
    return lambda jobs: run([job for job in jobs if job.is_in_build])


def _recall(found: Survey, project: Project, cache: Cache) -> Survey:
    """Like `execute`, but only look into the cache, and leave it as it is."""

    def look_up(jobs: list[Job]) -> list[tuple[Job, Result]]:
        lookups = ((job, cache.look_up(job)) for job in jobs)
        return [(job, seen.result) for job, seen in lookups if seen.hit and seen.result]

    return execute(project, [found], as_in_build(look_up))[0]


def findings(found: Survey, project: Project, cache: Cache) -> tuple[list[Problem], list[Problem]]:
    """Return what would fail the build, and what it would let pass. Nothing is run."""
    found = (
        _recall(found, project, cache)
        if found.freshness or found.source.policy.mode == "saved"
        else found
    )
    rival = project.rival_page(found.source)
    errors = [*found.errors, *filter(None, [rival]), *found.fatal_divergences]
    return errors, found.warnings + found.notices + found.secrets


def not_run(reasons: Iterable[str]) -> str:
    """Count the `why_untested` of some notebooks, as in "2 with no code, 1 ended by ..."."""
    counts = collections.Counter(filter(None, reasons))
    return ", ".join(f"{count} {reason}" for reason, count in counts.items())


def raise_any(problems: Iterable[Problem]) -> None:
    if distinct := dict.fromkeys(problems):
        raise ProjectError(*sorted(distinct, key=lambda p: (p.file, p.cell or 0)))


def _with_results(found: Survey, project: Project, results: dict[JobKey, Result]) -> Survey:
    if not (plan := found.plan):
        return found
    passed = {key: result for key, result in results.items() if not result.failure}
    recordings = [(v, divergence.audit(plan, v, project, passed)) for v in found.freshness]
    fatal: list[Problem] = []
    notices: list[Problem] = []
    for freshness, audit in recordings:
        diverged = divergence.divergence_problems(plan, freshness.segment, audit, project)
        (fatal if divergence.is_fatal(plan, project.settings) else notices).extend(diverged)
        notices += divergence.doubts(plan, freshness.segment, audit, project)
    segments = plan.segments if plan.is_only_rehearsed else ()
    rehearsed = [(s, divergence.audit_saved(plan, s, project, passed)) for s in segments]
    # Under "ignore", only the cells that are marked NBVAL_CHECK_OUTPUT were compared.
    is_notice = (plan.policy.diverged or project.settings.diverged) == "notice"
    for _, audit in rehearsed:
        (notices if is_notice else fatal).extend(divergence.saved_problems(plan, audit))
    ended = [(key, result.failure) for key, result in results.items() if result.failure]
    skips: list[Problem] = [
        p for (_, purpose, _), p in ended if isinstance(p, Skip) and purpose == "rehearsal"
    ]
    jobs = found.jobs(project.settings)
    return dataclasses.replace(
        found,
        results=[(job, passed[job.key]) for job in jobs if job.key in passed],
        failures=[problem for _, problem in ended if problem not in skips],
        skips=skips,
        recordings=recordings,
        rehearsed=rehearsed,
        fatal_divergences=fatal,
        notices=notices,
    )


def _repeats(
    found: Survey, project: Project, others: Iterable[Survey], confirm_saved: bool
) -> Iterator[Job]:
    for segment, audit in found.audits:
        if found.plan and audit.next_rehearsal and (confirm_saved or segment.recorded):
            job = divergence.rehearsals(found.plan, segment, project.settings)[audit.next_rehearsal]
            yield job
            if not segment.recorded:
                feeding = feeding_jobs(found, project, others)
                yield from (earlier.repeated(job.run_number) for earlier in feeding)


def earlier_surveys(found: Survey, project: Project, others: Iterable[Survey]) -> list[Survey]:
    """Return those of the `others` that it comes after, directly or not."""
    names = prerequisites(project)[found.source.name] if found.source.policy.after else set()
    return [other for other in others if other.source.name in names]


def feeding_jobs(found: Survey, project: Project, others: Iterable[Survey]) -> list[Job]:
    """Return the jobs of earlier notebooks whose files or `%store` values it may have read.

    To learn what varies, they must be repeated too: one may train a model without a seed.
    """
    return [
        job
        for other in earlier_surveys(found, project, others)
        for job, result in other.results
        if result.stored or (result.made and job.repeated(2).keeps_files)
    ]
