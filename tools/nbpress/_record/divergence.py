"""Whether the library has moved under a current recording, or under saved outputs.

Output from a TPU cannot be compared with output from a CPU. But a rehearsal can be compared with
the baseline, the rehearsal of the day of recording: what moved one has very likely moved the other.
Outputs that are saved in the notebook are their own baseline, unless the rehearsal is shrunk.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from nbpress._base.files import Json
from nbpress._compare import (
    Comparison,
    Difference,
    PictureDifference,
    Rules,
    Run,
    compare,
    with_widgets,
)
from nbpress._compare.model import BY_SETTING, LAST_DIGITS, MOST_RUNS, READINGS
from nbpress._notebook.model import widget_state
from nbpress._notebook.outputs import settle
from nbpress._notebook.privacy import Scrubber
from nbpress._project.project import Project
from nbpress._project.schema import OnDivergence, Settings
from nbpress._record.freshness import (
    Freshness,
    changed_code,
    changed_files,
    digests_now,
    paired_cells,
    version_drift,
)
from nbpress._record.model import Baseline, Recording, variable_digests
from nbpress._run.entered import functions_behind, led_by
from nbpress._run.installs import has_installs
from nbpress._run.job import Job, JobKey, Result, make_job
from nbpress._run.plan import Plan, Segment
from nbpress._run.step import Step

# Why a cell that was rehearsed is not compared, or not in full.
MARKED = "marked varies"
VARIES = "the output varies from run to run"
PARTLY_VARIES = "a part of the output varies from run to run"
INSTALLS = "printed text, since a test passes over the cell's install line"
IGNORED = 'diverged = "ignore" looks only for errors'
SHRUNK = 'the test has its own "parameters" or variables'
NO_BASELINE = "the recording has no baseline, the CPU's result on the day that it was made"
NEVER_RUN = "the file holds no output for it"


@dataclass
class DivergedCell:
    number: int
    differences: list[Difference]
    baseline: Baseline
    rehearsals: list[list[Json]]
    causes: list[str] = field(default_factory=list)
    """What changed since the baseline: the functions behind the cell, files, and libraries."""


@dataclass
class Audit:
    """What is known of a recording beyond whether its code still matches, or of saved outputs."""

    baselines: dict[Step, Baseline] = field(default_factory=dict)
    diverged: list[DivergedCell] | None = None
    """None if that is not known."""
    not_compared: dict[int, str] = field(default_factory=dict)
    """Why a rehearsed cell is not compared, by the cell's number."""
    partly_compared: dict[int, str] = field(default_factory=dict)
    """Likewise, where only a part of the output is left out."""
    excused: int = 0
    """How many numbers and pictures differ from the baseline, but by too little to count."""
    unguarded: list[int] = field(default_factory=list)
    """Recorded cells whose result could change without a rehearsal showing it."""
    changed_files: list[str] = field(default_factory=list)
    """Project code and data that the recording reached, if any cell is unguarded."""
    changed_functions: list[str] = field(default_factory=list)
    """Those of these files that it is known to have entered."""
    changed_variables: list[str] = field(default_factory=list)
    next_rehearsal: int = 0
    """The index in `rehearsals` of a repeat that could settle a doubt. 0 if none is needed."""
    is_baseline_outdated: bool = False
    """It was made with other parameters or variables than the rehearsal has now."""
    is_accepted: bool = False
    """The baseline is of the day of `record --accept`, and not of the day of recording."""

    @property
    def has_baseline(self) -> bool:
        return bool(self.baselines)

    @property
    def lacks_baseline(self) -> bool:
        """Some recorded cell is rehearsed, and `record --accept` would give it a baseline."""
        return NO_BASELINE in self.not_compared.values()

    @property
    def unsteady(self) -> list[int]:
        """Cells that are marked `varies`, or in which two rehearsals had nothing in common."""
        return [number for number, why in self.not_compared.items() if why in (MARKED, VARIES)]

    @property
    def is_compared(self) -> bool:
        return self.diverged is not None and len(self.unsteady) < len(self.baselines)


def rehearsals(plan: Plan, segment: Segment, settings: Settings) -> list[Job]:
    """Return the rehearsal, and then the repeats that show what varies by itself."""
    job = make_job(plan, segment, "rehearsal", settings)
    return [job, *map(job.repeated, range(2, MOST_RUNS + 1))]


def rules(plan: Plan, settings: Settings) -> Rules:
    tolerance = plan.policy.tolerance
    if tolerance is None:
        tolerance = settings.tolerance
    return Rules(tolerance, (*settings.varies, *plan.policy.varies))


def setting(plan: Plan, settings: Settings) -> OnDivergence | None:
    """Return the value of `diverged` for this notebook, or None if the project sets none."""
    return plan.policy.diverged or settings.diverged


def rehearsal_runs(jobs: Iterable[Job], results: Mapping[JobKey, Result]) -> dict[Step, list[Run]]:
    """Return what each cell gave in those of the jobs that have a result."""
    runs: dict[Step, list[Run]] = {}
    for job in jobs:
        result = results.get(job.key)
        if not result:
            continue
        for step, outputs in zip(job.steps, result.outputs, strict=True):
            run = Run(with_widgets(outputs, result.widgets), result.date)
            runs.setdefault(step, []).append(run)
    return runs


def against_itself(baseline: Baseline, cell_rules: Rules) -> Comparison:
    """Compare the two runs of a baseline, which shows what varies by itself."""
    runs = _runs_of(baseline, "")
    return compare(runs, runs[:1], cell_rules)


def audit(
    plan: Plan, freshness: Freshness, project: Project, results: Mapping[JobKey, Result]
) -> Audit:
    """Compare a recording with today's rehearsals, files and variables.

    `results` holds the rehearsals that are known. Nothing is run.
    """
    segment, recording, settings = freshness.segment, freshness.recording, project.settings
    if not recording or freshness.state != "current":
        return Audit(not_compared=_for_each_cell(segment, f"the recording is {freshness.state}"))

    found = Audit(changed_variables=_changed_variables(recording, plan, segment))
    found.is_accepted = bool(recording.accepted)
    if setting(plan, settings) == "ignore":
        found.not_compared = _for_each_cell(segment, IGNORED)
        return found

    # Compare each rehearsed cell with its baseline, if that was made with the same parameters.
    found.baselines = _baselines(recording, freshness)
    if found.baselines and recording.shrinking != segment.shrinking:
        found.baselines = {}
        found.is_baseline_outdated = True
    for step in segment.recorded:
        if step in segment.rehearsal and step not in found.baselines:
            found.not_compared[step.number] = NO_BASELINE
    runs = _known_runs(plan, segment, settings, results)
    date = recording.accepted or recording.date
    _compare_cells(found, date, runs, rules(plan, settings), most_runs=2)

    # Where no rehearsal can show a change, look whether the files that the recording used changed.
    diverged = {cell.number for cell in found.diverged or ()}
    for step in segment.recorded:
        if step.number not in diverged and _is_unguarded(step, found):
            found.unguarded.append(step.number)
    if not found.unguarded and not diverged:
        return found

    files = changed_files(project, recording.used, digests_now(project, recording.used))
    if found.unguarded:
        # Cells that were edited since may call functions that the recording never entered.
        reached = {} if freshness.is_edited else recording.reached
        changed = changed_code(project, files, reached)
        found.changed_files = list(changed)
        found.changed_functions = list(itertools.chain(*changed.values()))
    if found.diverged:
        job = make_job(plan, segment, "rehearsal", settings)
        _name_causes(found.diverged, job, results[job.key], recording, files, project)
    return found


def _name_causes(
    diverged: list[DivergedCell],
    rehearsal: Job,
    result: Result,
    recording: Recording,
    files: list[str],
    project: Project,
) -> None:
    """Give each cell the changed functions behind it, then the changed `files` and libraries."""
    changed = changed_code(project, files, recording.baseline_reached)
    changed_functions = set(itertools.chain(*changed.values()))
    other_causes = [*files, *_upgrades(recording)]
    for cell in diverged:
        cell_run = rehearsal, result, cell.number
        functions = functions_behind([cell_run], lambda name: name in changed_functions)
        cell.causes = led_by(functions, other_causes)


def audit_saved(
    plan: Plan, segment: Segment, project: Project, results: Mapping[JobKey, Result]
) -> Audit:
    """Compare the outputs saved in a notebook with today's rehearsals. Nothing is run."""
    settings, notebook = project.settings, plan.notebook
    if plan.policy.mode != "saved":
        return Audit()
    if any(each.shrinking for each in plan.segments):
        return Audit(not_compared=_for_each_cell(segment, SHRUNK))
    widgets = widget_state(notebook.metadata)
    if not widgets:  # Jupyter does not save them by default.
        results = {key: dataclasses.replace(each, widgets=None) for key, each in results.items()}
    runs = _known_runs(plan, segment, settings, results)
    if not runs:
        return Audit()

    found = Audit()
    scrubber = Scrubber(project.root, [step.code for step in plan.steps])
    cells = {cell.number: cell for cell in notebook.cells}
    for step in segment.rehearsal:
        cell = cells[step.number]
        if not cell.outputs and not cell.execution_count:
            if runs[step][0].outputs:
                found.not_compared[step.number] = NEVER_RUN
        elif setting(plan, settings) == "ignore" and not step.nbval_check:
            found.not_compared[step.number] = IGNORED
        else:
            outputs = scrubber.value(with_widgets(settle(cell.outputs), widgets))
            found.baselines[step] = Baseline(outputs, None)
    _compare_cells(found, "", runs, rules(plan, settings), MOST_RUNS)
    return found


def _for_each_cell(segment: Segment, reason: str) -> dict[int, str]:
    """Give each rehearsed cell of the segment the same reason for not being compared."""
    return {step.number: reason for step in segment.rehearsal if step.is_recorded}


def _known_runs(
    plan: Plan, segment: Segment, settings: Settings, results: Mapping[JobKey, Result]
) -> dict[Step, list[Run]]:
    """Return the rehearsals of each cell. Repeats count only if the first one is known."""
    jobs = rehearsals(plan, segment, settings)
    if jobs[0].key not in results:
        return {}
    return rehearsal_runs(jobs, results)


def _changed_variables(recording: Recording, plan: Plan, segment: Segment) -> list[str]:
    if recording.env is None:
        return []
    now = variable_digests(plan.policy, segment.hardware)
    differing = recording.env.items() ^ now.items()
    return sorted({name for name, _ in differing})


def _upgrades(recording: Recording) -> list[str]:
    drift = sorted(version_drift(recording).items())
    return [f"{name} {then} -> {now}" for name, (then, now) in drift]


def _is_unguarded(step: Step, found: Audit) -> bool:
    """Return True if the cell's result could change without a rehearsal showing it."""
    if step not in found.baselines or step.number in found.not_compared:
        return True
    # What the setting "varies" matches is no result, by the author's word.
    return found.partly_compared.get(step.number) in (PARTLY_VARIES, INSTALLS)


def _baselines(recording: Recording, freshness: Freshness) -> dict[Step, Baseline]:
    """Return the baseline of each recorded cell that is rehearsed and has one."""
    baselines = {}
    for cell, step in paired_cells(recording, freshness.segment, freshness.is_edited):
        if not step.is_recorded or step not in freshness.segment.rehearsal:
            continue
        if cell.baseline:
            baselines[step] = cell.baseline
        elif recording.evidence == "stand-in" and cell.outputs is not None:
            baselines[step] = Baseline(cell.outputs, None)
    return baselines


def _runs_of(baseline: Baseline, date: str) -> list[Run]:
    runs = [Run(baseline.outputs, date)]
    if baseline.second is not None:
        runs.append(Run(baseline.second, date))
    return runs


def _compare_cells(
    found: Audit, date: str, rehearsed: dict[Step, list[Run]], cell_rules: Rules, most_runs: int
) -> None:
    """Compare each cell's rehearsals with its baseline, and enter the outcome in the audit."""
    diverged = []
    for step, baseline in found.baselines.items():
        if step.varies:
            found.not_compared[step.number] = MARKED
            continue
        runs = rehearsed.get(step, [])
        then = against_itself(baseline, cell_rules)
        now = _against_baseline(baseline, date, runs, cell_rules)
        if now.differences and has_installs(step.code):
            # The installer's text cannot be told from what the rest of the cell prints.
            now = _against_baseline(_without_prints(baseline), date, _silenced(runs), cell_rules)
            found.partly_compared[step.number] = INSTALLS

        if then.steadiness == "not at all":
            # Even a picture that varies has a size and a colour.
            now.differences = [d for d in now.differences if isinstance(d, PictureDifference)]
            if not now.differences:
                found.not_compared[step.number] = VARIES
                continue
        if now.steadiness == "not at all" and baseline.second is None:
            found.not_compared[step.number] = VARIES
        elif then.steadiness != "steady" or now.steadiness != "steady":
            found.partly_compared.setdefault(step.number, _what_varies(then, now))

        found.excused += now.excused
        if runs and len(runs) < min(now.runs_needed, most_runs):
            found.next_rehearsal = len(runs)
        if now.differences:
            outputs = [run.outputs for run in runs]
            diverged.append(DivergedCell(step.number, now.differences, baseline, outputs))
    if rehearsed and found.baselines:
        found.diverged = diverged


def _what_varies(then: Comparison, now: Comparison) -> str:
    """Say why a cell is only partly compared, given what varies in its baseline and today."""
    varied = {*then.varied, *now.varied} - {READINGS}
    if varied - {BY_SETTING, LAST_DIGITS}:
        return PARTLY_VARIES
    return " and ".join(sorted(varied))


def _without_streams(outputs: list[Json]) -> list[Json]:
    return [output for output in outputs if output["output_type"] != "stream"]


def _without_prints(baseline: Baseline) -> Baseline:
    second = baseline.second and _without_streams(baseline.second)
    return dataclasses.replace(baseline, outputs=_without_streams(baseline.outputs), second=second)


def _silenced(runs: list[Run]) -> list[Run]:
    return [Run(_without_streams(run.outputs), run.date) for run in runs]


def _against_baseline(baseline: Baseline, date: str, runs: list[Run], rules: Rules) -> Comparison:
    """Compare a cell's rehearsals with its baseline, which was made on `date`."""
    if not runs:
        return Comparison()
    then = _runs_of(baseline, date)
    if baseline.second is not None:
        return compare(then, runs, rules)

    # One run does not show what repeats, so a value that looks like a timing is taken for one.
    # Further rehearsals are asked for only to see whether a difference is chance.
    found = compare(then, runs[:1], rules)
    if not found.differences or len(runs) == 1:
        found.runs_needed = 2 if found.differences else 1
        return found
    found = compare(then, runs, rules)
    if not found.differences:
        found.runs_needed = 1
    return found
