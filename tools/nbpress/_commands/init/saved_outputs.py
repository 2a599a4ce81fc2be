"""Turn the outputs of `saved` notebooks into unverified recordings."""

from __future__ import annotations

import dataclasses

from nbpress._base.errors import Problem, ProjectError
from nbpress._commands.init.policy import globs_for
from nbpress._commands.init.proposal import PolicyEntry, Proposal, SettingsFile
from nbpress._page.survey import survey
from nbpress._project.project import Project, Source
from nbpress._record.intake import Intake
from nbpress._record.model import Recording
from nbpress._record.recordable import Recordable
from nbpress._run.plan import Plan


def record_saved(project: Project, settings: SettingsFile, proposal: Proposal) -> None:
    # From the end, so that an inserted entry does not shift those still to come.
    for index, entry in reversed(list(enumerate(project.settings.policy))):
        if entry.mode != "saved":
            continue
        sources = [source for source in project.sources if source.policy is entry]
        converted = [source for source in sources if _convert(source, project, proposal)]
        # Notebooks that the build has yet to add have no recording.
        if converted and converted == sources and not entry.generated:
            settings.change_mode(index, "recorded")
        elif converted:
            globs = globs_for(converted, project.sources)
            recorded = dataclasses.replace(entry, match=globs, mode="recorded")
            settings.insert_entry(index, PolicyEntry(recorded))
    proposal.recordings.sort(key=lambda pair: pair[0].name)


def _convert(source: Source, project: Project, proposal: Proposal) -> bool:
    policy = dataclasses.replace(source.policy, mode="recorded")
    found = survey(dataclasses.replace(source, policy=policy), project)
    if not found.plan or not any(cell.outputs for cell in found.plan.notebook.cells):
        return False
    try:
        recordables = [Recordable(project, found.plan, verdict) for verdict in found.verdicts]
        _check_nothing_is_lost(found.plan, recordables)
        proposal.recordings += [(r, _recording(r)) for r in recordables if not _is_current(r)]
    except ProjectError as error:
        proposal.losses += [
            Problem(
                problem.file, f'stays in mode "saved": {problem.cause}', problem.cure, problem.cell
            )
            for problem in error.problems
        ]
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
    return recordable.verdict.state == "current"


def _recording(recordable: Recordable) -> Recording:
    recordable.check_may_write("unverified")
    return Intake(recordable, recordable.plan.notebook).unverified()
