"""Decide, from policy and markers alone, which cells are run, recorded and rehearsed."""

from __future__ import annotations

import collections
import dataclasses
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nbpress._base.errors import ProjectError
from nbpress._base.files import digest
from nbpress._notebook.model import Cell, Notebook
from nbpress._notebook.removal import myst_defaults, removal_of
from nbpress._project.schema import Hardware, Policy, Settings
from nbpress._project.source import Source
from nbpress._run.code import meaning
from nbpress._run.markers import MarkerReader, WrongMarker
from nbpress._run.myst import evaluating_code
from nbpress._run.parameters import check_parameters, code_after
from nbpress._run.step import Step


@dataclass(frozen=True)
class Segment:
    """One kernel's life. It holds only the cells that do something."""

    steps: tuple[Step, ...]
    """Empty in the modes "saved" and "none", where a segment is only rehearsed."""
    needs: str
    hardware: Hardware
    label: str
    """Names the recording: "tpu", then "tpu-2". Other segments do not shift it."""
    rehearsal: tuple[Step, ...]
    """Empty unless it reaches a recorded cell."""
    rehearsal_env: dict[str, str]
    """What only the rehearsal gets, besides the variables that imitate the hardware."""

    @property
    def shrinking(self) -> str:
        """Digest the parameters and variables that only the rehearsal gets; "" if it gets none."""
        added: list[str] = []
        for step in self.rehearsal:
            if step.is_added:
                added += step.code.split("\n")
        values = [*sorted(added), *sorted(self.rehearsal_env.items())]
        if not values:
            return ""
        return digest(json.dumps(values))[:12]

    @property
    def live(self) -> tuple[Step, ...]:
        """The steps that a build runs for the page."""
        return tuple(step for step in self.steps if not step.is_recorded)

    @property
    def recorded(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.is_recorded)

    @property
    def replay(self) -> tuple[Step, ...]:
        """The steps that a recording runs: all up to the last recorded one."""
        steps = list(self.steps)
        while steps and not steps[-1].is_recorded:
            steps.pop()
        return tuple(steps)


@dataclass(frozen=True)
class Plan:
    source: Source
    notebook: Notebook
    steps: tuple[Step, ...]
    """Every code cell, and each Markdown cell that holds `{eval}`."""
    segments: tuple[Segment, ...]

    @property
    def policy(self) -> Policy:
        return self.source.policy

    @property
    def is_only_rehearsed(self) -> bool:
        """Whether the page shows no run, so that the notebook runs only as a test."""
        return self.policy.shows_no_run

    @property
    def recorded_segments(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.recorded]

    @property
    def untested_steps(self) -> list[Step]:
        """The cells that are neither run nor rehearsed, though no `skip` marker says so."""
        tested: set[int] = set()
        for segment in self.segments:
            tested.update(step.number for step in (*segment.live, *segment.rehearsal))
        others = [step for step in self.steps if step.number not in tested]
        language = self.notebook.language
        return [s for s in others if not s.skip and _does_something(s.code, language)]

    def command(self, verb: str, *flags: str) -> str:
        return f"`{shlex.join(['nbpress', verb, self.source.name, *flags])}`"


def make_plan(
    source: Source,
    notebook: Notebook,
    settings: Settings,
    conf: Mapping[str, Any],
    in_full: bool = False,
) -> Plan:
    """Read a notebook's markers, and split it into one segment for each kernel.

    With `in_full`, nothing shrinks a rehearsal, and a saved notebook is rehearsed to its end.
    """
    if in_full:
        policy = dataclasses.replace(source.policy, parameters={}, diverged="notice")
        if policy.mode == "saved" or isinstance(policy.rehearse, dict):
            policy = dataclasses.replace(policy, rehearse={})
        source = dataclasses.replace(source, policy=policy)
    reader = MarkerReader(settings.hardware)
    evaluates = settings.renderer == "myst-nb" and notebook.language == "python"
    hides_stderr = (source.policy.stderr or settings.stderr) == "hide"
    myst = myst_defaults(conf, notebook.metadata) if settings.renderer == "myst-nb" else None
    steps, problems = [], []
    for cell in notebook.cells:
        try:
            step = _step(cell, reader, evaluates)
            if step:
                removal = removal_of(cell, hides_stderr, myst)
                steps.append(dataclasses.replace(step, removal=removal))
        except WrongMarker as error:
            problems.append(notebook.problem(error.cause, error.cure, cell))
    if problems:
        raise ProjectError(*problems)
    plan = Plan(source, notebook, tuple(steps), ())
    if source.policy.is_idle:
        return plan
    check_parameters(source.policy.parameters, notebook)
    uses: collections.Counter[str] = collections.Counter()
    segments = []
    for group in _split_at_switches(steps):
        segment = _segment(plan, group, settings, uses, in_full)
        if segment.steps or segment.rehearsal:
            segments.append(segment)
    return dataclasses.replace(plan, segments=tuple(segments))


def _split_at_switches(steps: list[Step]) -> list[list[Step]]:
    """Return the steps of each kernel. A `switch` marker starts a new one."""
    groups: list[list[Step]] = []
    for step in steps:
        if step.switch or not groups:
            groups.append([])
        groups[-1].append(step)
    return groups


def _step(cell: Cell, reader: MarkerReader, evaluates: bool) -> Step | None:
    """Return a cell's step. A text cell has one only if it holds an `{eval}` to run."""
    if cell.kind == "code":
        return reader.read(cell.number, cell.source, cell.tags)
    tagged = reader.read(cell.number, "", cell.tags)
    if tagged.needs or tagged.switch:
        raise WrongMarker("a hardware tag stands on a text cell", "move it to the next code cell")
    if not evaluates or cell.kind != "markdown":
        return None
    code = evaluating_code(cell)
    if not code:
        return None
    return Step(cell.number, code, varies=tagged.varies)


def _needed_hardware(plan: Plan, group: list[Step]) -> str:
    """Return the name of one kernel's hardware. Raises if its markers name two kinds."""
    switch = group[0].switch
    named = switch if switch != "cpu" else None
    for step in group:
        needs = step.needs
        if not named:
            named = needs
        elif needs and needs != named:
            cause = f'this cell needs "{needs}", but an earlier one needs "{named}"'
            cure = f"one kernel has one kind of hardware, so write `switch {needs}`"
            cell = next(cell for cell in plan.notebook.cells if cell.number == step.number)
            raise ProjectError(plan.notebook.problem(cause, cure, cell))
    return named or switch or plan.policy.needs or "cpu"


def _segment(
    plan: Plan, group: list[Step], settings: Settings, uses: collections.Counter[str], in_full: bool
) -> Segment:
    """Plan the cells of one kernel. `uses` counts the recordings so far, by hardware."""
    policy = plan.policy
    needs = _needed_hardware(plan, group)
    hardware = settings.hardware[needs]

    # Recording starts at the top or at a `needs` marker, and rehearsing ends at `no-rehearse`.
    is_recording = policy.mode != "run" or group[0].switch not in (None, "cpu")
    is_rehearsing = True
    ignores_no_rehearse = in_full and policy.mode == "saved"
    steps, rehearsable = [], []
    for step in group:
        if step.needs and not step.only:
            is_recording = True
        if step.no_rehearse and not ignores_no_rehearse:
            is_rehearsing = False
        if step.skip or not _does_something(step.code, plan.notebook.language):
            continue
        steps.append(dataclasses.replace(step, is_recorded=is_recording or step.only))
        if is_rehearsing:
            rehearsable.append(steps[-1])

    is_rehearsed = isinstance(policy.rehearse, dict) or (
        policy.rehearse and hardware.rehearse is not None
    )
    rehearsal = _rehearsal(plan, group, rehearsable, in_full) if is_rehearsed else ()
    # A CPU has nothing to imitate, so its own variables can only make the notebook smaller.
    variables = (hardware.rehearse or {}) if needs == "cpu" and not in_full else {}
    if any(step.is_recorded for step in steps):
        uses[needs] += 1
    return Segment(
        steps=() if plan.is_only_rehearsed else tuple(steps),
        needs=needs,
        hardware=hardware,
        label=needs if uses[needs] < 2 else f"{needs}-{uses[needs]}",
        rehearsal=rehearsal,
        rehearsal_env=variables | (policy.rehearse if isinstance(policy.rehearse, dict) else {}),
    )


def _rehearsal(plan: Plan, group: list[Step], steps: list[Step], in_full: bool) -> tuple[Step, ...]:
    """Return `steps` up to the last recorded one, with the steps that set parameters among them."""
    kept = [step for step in steps if not step.nbval_skip]
    added = []
    if not in_full:
        numbers = {step.number for step in group}
        cells = [cell for cell in plan.notebook.cells if cell.number in numbers]
        for number, code in code_after(cells, plan.policy.parameters).items():
            added.append(Step(number, code, is_added=True))
    ordered = sorted(kept + added, key=lambda step: step.number)
    last = max((step.number for step in kept if step.is_recorded), default=0)
    return tuple(step for step in ordered if step.number <= last)


def _does_something(code: str, language: str) -> bool:
    """Return False for a cell that holds only comments and blank lines."""
    lines = (line.strip() for line in code.split("\n"))
    return any(line and line[0] != "#" for line in lines) or bool(meaning(code, language))
