"""A kernel's work and its result, as plain values that can travel to another machine."""

from __future__ import annotations

import dataclasses
import posixpath
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nbpress._base import globs
from nbpress._base.errors import Problem
from nbpress._base.files import Json
from nbpress._project.schema import NO_LIMIT, Hardware, Policy, Settings
from nbpress._run.checkout import Checkout
from nbpress._run.observations import Observations
from nbpress._run.plan import Plan, Segment
from nbpress._run.step import Step

Purpose = Literal["run", "rehearsal", "recording", "stand-in"]
"""A run makes a page's outputs, and a rehearsal only tests code. A recording stores the outputs
of other hardware, and a stand-in stores those of a CPU in their place."""
JobKey = tuple[str, str, str]


@dataclass(frozen=True)
class Job:
    notebook: str
    folder: str
    """Where its kernel starts, from the project root."""
    purpose: Purpose
    part: str
    """Tells this job from the notebook's others of the same purpose, as "1" or "tpu" does."""
    steps: tuple[Step, ...]
    policy: Policy
    env: dict[str, str]
    timeout: float
    needs: str
    hardware: Hardware
    language: str
    kernel_name: str
    kernel_arguments: tuple[str, ...]
    fails_on_stderr: tuple[int, ...]
    """The positions in `steps` of the cells that must not write to standard error."""
    watch_env: tuple[str, ...]
    leave_behind: tuple[str, ...]
    network_days: float
    inherited: dict[str, str] = field(default_factory=dict)
    """What earlier notebooks gave to `%store`, as in `Result.stored`."""
    inherited_files: dict[str, str] = field(default_factory=dict)
    """What earlier notebooks wrote only in their copies of the project, as in `Result.kept`."""
    machine_env: dict[str, str | None] = field(default_factory=dict)
    """Corrections to this process's environment, under `env`. None removes a variable."""
    run_number: int = 1
    """Run 2 and later are repeats, which show what varies and leave no file behind."""
    last_cell: int | None = None
    """The number of the cell after which a repeat stops, if it need not run them all."""
    checkout: Checkout | None = None
    """Set if the job's project lies in another commit's checkout, with the library to import."""
    shares_files: bool = True
    """Whether the files and `%store` values that it makes in a copy may reach other notebooks."""
    is_awaited: bool = False
    """Whether some notebook names this one in `after`."""

    def repeated(self, number: int) -> Job:
        """Return the job's second, third or fourth run, under a key of its own."""
        ordinal = ("second", "third", "fourth")[number - 2]
        part = f"{self.part}, {ordinal}"
        return dataclasses.replace(self, part=part, run_number=number)

    def as_run(self, number: int) -> Job:
        """Return the job's run of that number, under the same key."""
        return dataclasses.replace(self, run_number=number)

    @property
    def steps_to_run(self) -> tuple[Step, ...]:
        if self.last_cell is None:
            return self.steps
        wanted = [index for index, step in enumerate(self.steps) if step.number <= self.last_cell]
        return self.steps[: max(wanted, default=-1) + 1]

    def allows_error(self, step: Step) -> bool:
        is_test = self.purpose == "rehearsal"
        return step.allows_error(self.policy) or (is_test and step.nbval_raises)

    def forbids_stderr(self, step: Step) -> bool:
        return any(self.steps[position] == step for position in self.fails_on_stderr)

    def real_root(self, root: Path) -> Path:
        """Return the root that the environment knows, given the root of the job's project."""
        if not self.checkout:
            return root
        return Path(self.checkout.top, root.relative_to(self.checkout.folder))

    @property
    def is_repeat(self) -> bool:
        return self.run_number > 1

    @property
    def key(self) -> JobKey:
        return self.notebook, self.purpose, self.part

    @property
    def code(self) -> str:
        return "\n".join(step.code for step in self.steps)

    @property
    def runs_in_copy(self) -> bool:
        """Whether its writes go to a copy, where they cannot replace real results or sources."""
        return self.purpose in ("rehearsal", "stand-in") or self.is_repeat

    @property
    def passes_over_installs(self) -> bool:
        """Whether install lines are skipped, so that it tests the library that is installed."""
        return self.language == "python" and self.purpose in ("rehearsal", "stand-in")

    @property
    def needs_copy(self) -> bool:
        """Whether it gets a copy at all. On the old side of a diff, even a plain run does."""
        return self.runs_in_copy or bool(self.checkout)

    @property
    def keeps_files(self) -> bool:
        """Whether later notebooks get, in their copies, the files that stay in this one's."""
        is_never_shown = self.policy.shows_no_run or self.is_repeat
        return is_never_shown and self.is_awaited and self.shares_files

    @property
    def is_in_build(self) -> bool:
        return self.purpose == "run" or self.policy.rehearse_in == "build"

    @property
    def is_measured(self) -> bool:
        """Whether its hardware and its `watch` files are noted, as a recording needs."""
        return self.purpose in ("recording", "stand-in")

    @property
    def is_cacheable(self) -> bool:
        return self.policy.cache and self.language == "python" and not self.is_measured

    @property
    def uses_accelerator(self) -> bool:
        return self.purpose == "recording" and self.hardware.platform != "cpu"

    def __str__(self) -> str:
        name = f"the old {self.notebook}" if self.checkout else self.notebook
        if self.purpose == "rehearsal":
            label, _, ordinal = self.part.partition(", ")
            words = f"{ordinal} test run".lstrip()
            if label != "cpu":
                words += f" of the {label} code, on the CPU"
            return f"{name} ({words})"
        if self.purpose != "run":
            return f"{name} ({self.part} {self.purpose})"
        return name if self.part == "1" else f"{name} (part {self.part})"


@dataclass
class Result:
    outputs: list[list[Json]] = field(default_factory=list)
    """One list for each step. A repeat may have stopped before the last."""
    widgets: Json | None = None
    versions: dict[str, str] = field(default_factory=dict)
    hardware: Json | None = None
    date: str = ""
    seconds: float = 0
    peak_memory: int = 0
    cpu: str = ""
    """The machine's processor and usable cores, as in "AMD EPYC 7B13, 2 cores"."""
    used: dict[str, str] = field(default_factory=dict)
    """Digests of the project's modules and data that it read, if it was watched."""
    used_outside: dict[str, str] = field(default_factory=dict)
    """The same for files outside the project's root, named from the root."""
    entered: list[list[str]] = field(default_factory=list)
    """The project's functions that each step entered, as in "mylib/fit.py::Model.step".

    It is empty before Python 3.12, and ends at the step that failed, if one did.
    """
    parts: dict[str, dict[str, str]] = field(default_factory=dict)
    """For the modules of `used` where that is known, the digests of the parts that it reached.

    A result from the cache has none.
    """
    probed: list[str] = field(default_factory=list)
    """The project's paths of which it asked only whether they exist."""
    listed: list[str] = field(default_factory=list)
    """The project's folders that it listed, or looked for in vain."""
    made: list[str] = field(default_factory=list)
    """The files that it wrote without reading them first, named from the root."""
    installed_packages: list[str] = field(default_factory=list)
    """The entries of site-packages under which it read something."""
    libraries: dict[str, str] = field(default_factory=dict)
    """The version of each installed distribution that it used, if it was watched."""
    watched: dict[str, str] = field(default_factory=dict)
    """Of a recording or stand-in: digests of its `watch` files, taken where it ran."""
    failure: Problem | None = None
    stored: dict[str, str] = field(default_factory=dict)
    """The pickle of each variable that the run gave to `%store`, in base64."""
    kept: dict[str, str] = field(default_factory=dict)
    """If it is awaited: the digest of each file that it wrote and that stayed in its copy."""
    reused: list[str] = field(default_factory=list)
    """The files that it read and that an earlier run of the job made, such as a saved fit."""
    outdated: list[str] = field(default_factory=list)
    """Those of `reused` that were made by other code than this run's, or from other files."""
    is_private: bool = False
    """A secret is in `stored` or in a file's name, where it cannot be masked."""
    servers: list[str] = field(default_factory=list)
    """The servers outside its own processes that it used, as in "example.org:443"."""
    has_unwatched_python: bool = False
    """In a copy without tracing, it started a process that may have imported the real project."""
    is_self_contained: bool = False
    """A repeat may stop early, and may run beside another, without changing what a cell shows.

    That is so if tracing showed that it wrote nothing outside the project and used no port, and
    if no cell changed what an earlier one had shown.
    """
    is_of_other_build: bool = False
    """It ran under another development version, whose number was replaced in its outputs.

    Only `diff` takes such a run, and only to show that nothing differs.
    """
    outage: Problem | None = None
    """Set if this is an earlier run, which a build shows because today's failed in this way."""
    observed: Observations | None = None


def make_job(plan: Plan, segment: Segment, purpose: Purpose, settings: Settings) -> Job:
    """Return the job that runs one segment of a notebook for that purpose."""
    cpu_env = settings.hardware["cpu"].env
    imitating = dict(cpu_env)
    if segment.needs != "cpu":
        imitating |= segment.hardware.rehearse or {}
    steps, env = {
        "run": (segment.live, cpu_env),
        "rehearsal": (segment.rehearsal, imitating),
        "stand-in": (segment.replay, imitating),
        "recording": (segment.replay, segment.hardware.env),
    }[purpose]
    live = [other for other in plan.segments if other.live]
    stderr = plan.policy.stderr or settings.stderr
    is_rehearsal = purpose == "rehearsal"
    policy = _with_nbmake_options(plan) if is_rehearsal else plan.policy
    later = _later_entries(plan, settings)
    return Job(
        notebook=plan.source.name,
        folder=plan.source.folder,
        purpose=purpose,
        part=str(live.index(segment) + 1) if purpose == "run" else segment.label,
        steps=steps,
        policy=policy,
        env=env | policy.env | (segment.rehearsal_env if is_rehearsal else {}),
        timeout=policy.timeout or settings.timeout,
        needs=segment.needs,
        hardware=segment.hardware,
        language=plan.notebook.language,
        kernel_name=plan.notebook.metadata.get("kernelspec", {}).get("name", ""),
        kernel_arguments=settings.kernel_arguments,
        fails_on_stderr=_showing_stderr(steps) if stderr == "fail" else (),
        watch_env=settings.watch_env,
        leave_behind=settings.leave_behind,
        network_days=settings.network_days if policy.network_days is None else policy.network_days,
        shares_files=not is_rehearsal or _rehearsal_shares_files(plan, segment, later),
        is_awaited=bool(later),
    )


def _rehearsal_shares_files(plan: Plan, segment: Segment, later: list[Policy]) -> bool:
    """Return True if later cells or notebooks get the files that the segment's rehearsal writes.

    `later` has the policies of the notebooks that come `after` this one.
    """
    if segment.shrinking:  # It ran with smaller parameters, so its files must never reach a page.
        return bool(later) and all(policy.shows_no_run for policy in later)
    return bool(later) or segment is not plan.segments[-1]


def _showing_stderr(steps: tuple[Step, ...]) -> tuple[int, ...]:
    """Return the positions of the cells whose standard error no tag removes from the page."""
    positions = []
    for position, step in enumerate(steps):
        if not step.removal.is_whole and "stderr" not in step.removal.streams:
            positions.append(position)
    return tuple(positions)


def _with_nbmake_options(plan: Plan) -> Policy:
    """Return the policy, with "allow_errors" and "timeout" from the metadata that nbmake reads."""
    policy = plan.policy
    match plan.notebook.metadata:
        case {"execution": {"allow_errors": True}} if isinstance(policy.rehearse, dict):
            policy = dataclasses.replace(policy, allow_errors=True)
    match plan.notebook.metadata:
        case {"execution": {"timeout": int(seconds) | float(seconds)}} if 0 < seconds < NO_LIMIT:
            policy = dataclasses.replace(policy, timeout=seconds)
        case {"execution": {"timeout": int() | float() | None}}:
            policy = dataclasses.replace(policy, timeout=NO_LIMIT)
    return policy


def _later_entries(plan: Plan, settings: Settings) -> list[Policy]:
    """Return the [[policy]] entries whose `after` names this notebook, by any of its files."""
    stem = posixpath.splitext(plan.source.name)[0]
    names = [stem + file.suffix for file in plan.source.files]
    later = []
    for policy in settings.policy:
        if any(globs.matches(name, policy.after) for name in names):
            later.append(policy)
    return later


def build_jobs(plan: Plan, settings: Settings) -> list[Job]:
    """Return the runs and rehearsals of a notebook."""
    jobs = []
    for segment in plan.segments:
        if segment.live:
            jobs.append(make_job(plan, segment, "run", settings))
        if segment.rehearsal:
            jobs.append(make_job(plan, segment, "rehearsal", settings))
    return jobs
