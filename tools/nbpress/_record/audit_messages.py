"""Tell the author what the audit of a recording or of saved outputs found, and what to do."""

from __future__ import annotations

from nbpress._base.errors import Problem, first_few
from nbpress._compare import PictureDifference
from nbpress._compare.excerpts import excerpt
from nbpress._project.project import Project
from nbpress._record.divergence import Audit, DivergedCell
from nbpress._record.freshness import how_to_record
from nbpress._run.entered import led_by
from nbpress._run.plan import Plan, Segment


def problem_of(
    cell: DivergedCell, found: Audit, plan: Plan, segment: Segment, project: Project
) -> Problem:
    """Word a divergence for someone who may not know how the notebook is tested."""
    if segment.recorded:
        cause = f"the {segment.label} recording has diverged: {_then_and_now(cell, found)}"
        if cell.causes:
            cause += f" (changed since: {first_few(cell.causes, 5)})"
        cure = _cure(plan, segment, project)
    else:
        cause = "the saved output has diverged: the cell was run again, and gives another result"
        cure = f"if the new one is right, run {plan.command('run', '--save')}"
    return Problem(plan.source.name, cause, cure, cell.number, excerpt(cell.differences).diff)


def _then_and_now(cell: DivergedCell, found: Audit) -> str:
    then = "when it was accepted" if found.is_accepted else "when it was recorded"
    worst = cell.differences[0]
    if isinstance(worst, PictureDifference) and worst.old and worst.new:
        return f"tried on a CPU, the cell draws another picture now than {then}"
    shown = excerpt([worst])
    return f"tried on a CPU, the cell gave {shown.old} {then}, and gives {shown.new} now"


def changes_in_words(found: Audit) -> list[str]:
    """Say what changed that no rehearsal can judge."""
    changes = []
    code = led_by(found.changed_functions, found.changed_files)
    if code:
        changes.append(f"project code or data that it used has changed ({first_few(code)})")
    if found.changed_variables:
        variables = ", ".join(found.changed_variables)
        changes.append(f'its environment variables ("env") have changed ({variables})')
    return changes


def doubts(plan: Plan, segment: Segment, found: Audit, project: Project) -> list[Problem]:
    """Return what may have put a recording out of date, though no rehearsal shows it."""
    cure = _cure(plan, segment, project)
    number = min(found.unguarded, default=segment.recorded[0].number)
    problems = []
    for change in changes_in_words(found):
        cause = f"since the {segment.label} recording was made, {change}"
        problems.append(Problem(plan.source.name, cause, cure, number))
    if found.is_baseline_outdated:
        cause = 'its baseline was made with other "parameters" or "rehearse" variables'
        cure = f"make a new one with {plan.command('record', '--accept')}"
        problems.append(Problem(plan.source.name, cause, cure, number))
    return problems


def _cure(plan: Plan, segment: Segment, project: Project) -> str:
    accept = plan.command("record", "--accept")
    return f"{how_to_record(plan, segment, project)}; if the change is harmless, run {accept}"
