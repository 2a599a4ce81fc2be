"""Turn the outputs of `saved` notebooks into unverified recordings."""

from __future__ import annotations

import dataclasses

from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError
from nbpress._commands.init.policy import change_mode
from nbpress._commands.init.proposal import Proposal, SettingsFile
from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._project.source import Source
from nbpress._record.intake import Intake
from nbpress._record.model import Recording
from nbpress._record.recordable import Recordable
from nbpress._run.plan import Plan


def record_saved(project: Project, settings: SettingsFile, proposal: Proposal) -> None:
    saved = [source for source in project.pages if source.policy.mode == "saved"]
    converted = [source for source in saved if _convert(source, project, proposal)]
    change_mode(settings, project, converted, "recorded")
    proposal.modes["saved"] -= len(converted)
    proposal.modes["recorded"] += len(converted)
    proposal.recordings.sort(key=lambda pair: pair[0].name)


def _convert(source: Source, project: Project, proposal: Proposal) -> bool:
    """Propose recordings of a notebook's saved outputs. Return False if it has to stay "saved"."""
    policy = dataclasses.replace(source.policy, mode="recorded")
    found = survey(dataclasses.replace(source, policy=policy), project)
    if not found.plan or not any(cell.outputs for cell in found.plan.notebook.cells):
        return False
    try:
        recordables = [Recordable(project, found.plan, freshness) for freshness in found.freshness]
        _check_nothing_is_lost(found.plan, recordables)
        if git.listed_files(
            project.root, "--others", "--ignored", "--exclude-standard", "--", source.name
        ):
            cause = "git ignores it, so a clean build would lack the recording"
            cure = "name its original in a [[policy]] entry with generated = true"
            raise ProjectError(Problem(source.name, cause, cure))
        missing = [each for each in recordables if not _is_current(each)]
        proposal.recordings += [(each, _recording(each)) for each in missing]
    except ProjectError as error:
        for problem in error.problems:
            cause = f'stays in mode "saved": {problem.cause}'
            proposal.losses.append(Problem(problem.file, cause, problem.cure, problem.cell))
        return False
    return True


def _check_nothing_is_lost(plan: Plan, recordables: list[Recordable]) -> None:
    recorded = {step.number for recordable in recordables for step in recordable.segment.recorded}
    for cell in plan.notebook.cells:
        if cell.outputs and cell.number not in recorded:
            cause = "a recording would not hold the output of this cell, which is skipped or run"
            cure = "clear that output or remove the cell's marker"
            raise ProjectError(plan.notebook.problem(cause, cure, cell))


def _is_current(recordable: Recordable) -> bool:
    return recordable.freshness.state == "current"


def _recording(recordable: Recordable) -> Recording:
    recordable.check_may_write("unverified")
    return Intake(recordable, recordable.plan.notebook).unverified()
