"""All that can be known about a notebook without a kernel."""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._base.errors import Problem, ProjectError
from nbpress._project.project import Project, Source
from nbpress._project.schema import Settings
from nbpress._record.freshness import Verdict, examine
from nbpress._run.cache.agreed import pair_problems
from nbpress._run.job import Job, build_jobs
from nbpress._run.myst import with_loaded_code
from nbpress._run.plan import Plan, make_plan


@dataclass
class Survey:
    source: Source
    plan: Plan | None = None
    """None if the notebook cannot be read."""
    verdicts: list[Verdict] = field(default_factory=list)
    faults: list[Problem] = field(default_factory=list)
    """Of the notebook or its pair."""
    tolerates_stale: bool = False

    @property
    def errors(self) -> list[Problem]:
        return self.faults + [
            v.problem for v in self.verdicts if v.problem and not self._tolerates(v)
        ]

    @property
    def warnings(self) -> list[Problem]:
        tolerated = [v.problem for v in self.verdicts if v.problem and self._tolerates(v)]
        return tolerated + [v.caveat for v in self.verdicts if v.caveat]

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
