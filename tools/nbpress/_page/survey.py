"""What is known about each notebook: first from reading it, then from its runs.

`survey` reads, and `pipeline.execute` adds the results of runs. Neither raises when a notebook is
at fault, so each command decides for itself what stops it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field

from nbpress._agent.masking import Masker
from nbpress._base.errors import Problem, ProjectError
from nbpress._notebook.model import widget_state
from nbpress._project.project import Project
from nbpress._project.schema import Settings
from nbpress._project.source import Source
from nbpress._record.divergence import Audit
from nbpress._record.freshness import Freshness, examine, outputs_by_cell
from nbpress._run.cache.pair_check_cache import pair_problems
from nbpress._run.job import Job, Result, build_jobs
from nbpress._run.masked_outputs import shown_secrets, with_masked_outputs
from nbpress._run.myst import with_loaded_code
from nbpress._run.plan import Plan, Segment, make_plan

SKIPPED = "ended by pytest.skip"


@dataclass
class Survey:
    source: Source
    project: Project
    plan: Plan | None = None
    """None if the notebook cannot be read."""
    freshness: list[Freshness] = field(default_factory=list)
    """Whether each recording still fits the code."""
    faults: list[Problem] = field(default_factory=list)
    """The notebook cannot be read or planned, or the files of its pair disagree."""

    # `execute` fills in the rest.
    results: list[tuple[Job, Result]] = field(default_factory=list)
    """The runs and rehearsals that succeeded, in the order of the page."""
    failures: list[Problem] = field(default_factory=list)
    failed_runs: list[tuple[Job, Result]] = field(default_factory=list)
    skips: list[Problem] = field(default_factory=list)
    """Where a rehearsal called `pytest.skip`."""
    recordings: list[tuple[Freshness, Audit]] = field(default_factory=list)
    rehearsed: list[tuple[Segment, Audit]] = field(default_factory=list)
    """Takes the place of `recordings` in the modes "saved" and "none"."""

    @property
    def errors(self) -> list[Problem]:
        """What fails a build, and can be seen without a kernel."""
        errors = list(self.faults)
        for freshness in self.freshness:
            is_tolerated = self.project.settings.stale == "warn" and freshness.state != "forbidden"
            if freshness.problem and not is_tolerated:
                errors.append(freshness.problem)
        return errors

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
            return SKIPPED
        if not self.plan or any(s.live or s.rehearsal for s in self.plan.segments):
            return ""
        policy = self.plan.policy
        if policy.is_idle:
            return f'with mode = "{policy.mode}"'
        if self.plan.segments:
            return "recorded, with no test"
        steps = self.plan.steps
        is_marked = any(step.skip or step.nbval_skip or step.no_rehearse for step in steps)
        return "with all code left out by markers" if is_marked else "with no code"

    @property
    def lacks_rehearsal(self) -> bool:
        """Nothing tests it, and `rehearse = {}` would change that."""
        has_code = bool(self.plan and any(step.code.strip() for step in self.plan.steps))
        is_off = self.source.policy.mode != "run" and isinstance(self.source.policy.rehearse, bool)
        return has_code and is_off and bool(self.why_untested) and not self.skips

    def jobs(self, settings: Settings) -> list[Job]:
        return build_jobs(self.plan, settings) if self.plan else []

    def rehearsal_of(self, segment: Segment) -> Result | None:
        for job, result in self.results:
            if job.purpose == "rehearsal" and job.part == segment.label:
                return result
        return None


def survey(source: Source, project: Project, in_full: bool = False) -> Survey:
    """Read and plan a notebook, and see whether its recordings are current. Nothing is run."""
    found = Survey(source, project)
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


def raise_any(problems: Iterable[Problem]) -> None:
    """Raise the problems, if there are any, without repeats and sorted by file and cell."""
    distinct = dict.fromkeys(problems)
    if distinct:
        raise ProjectError(*sorted(distinct, key=lambda p: (p.file, p.cell or 0)))
