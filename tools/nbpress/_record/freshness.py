"""Whether a recording still belongs to its code, the project's files and the libraries here."""

from __future__ import annotations

import dataclasses
import datetime
import difflib
import functools
import importlib.metadata
import os
import platform
import posixpath
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nbpress._agent.masking import Masker
from nbpress._base import git, globs
from nbpress._base.errors import Problem, ProjectError, diff, first_few
from nbpress._base.files import Json, file_digest, is_inside
from nbpress._notebook.outputs import first_error
from nbpress._project.project import Project
from nbpress._record import storage
from nbpress._record.model import (
    RecordedCell,
    Recording,
    export_destination,
    services_for,
    wanted_text,
)
from nbpress._record.storage import how_to_move
from nbpress._run.cache.module_parts import TOP_LEVEL, is_function, parts_of
from nbpress._run.code import meaning
from nbpress._run.job import Result
from nbpress._run.plan import Plan, Segment
from nbpress._run.step import Step

RecordingState = Literal["current", "stale", "missing", "damaged", "forbidden"]
# Ignored code is made by a build, such as _version.py, and differs from machine to machine.
BUILD_PRODUCT = re.compile(r"\.(py[cdi]?|so|dll|dylib|[oa]|c|cpp|h)$|\.(egg|dist)-info/")
_NAMES_PER_COMMAND = 500


@dataclass(frozen=True)
class Freshness:
    segment: Segment
    state: RecordingState
    recording: Recording | None = None
    problem: Problem | None = None
    is_edited: bool = False
    """The code changed after the outputs were made, and `--keep-outputs` accepted that."""
    caveat: Problem | None = None
    """What could not be checked."""


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def age_in_days(recording: Recording) -> int:
    return max(0, (today() - datetime.date.fromisoformat(recording.date)).days)


def version_drift(recording: Recording, folders: Sequence[str] = ()) -> dict[str, tuple[str, str]]:
    """Map each library installed here in another version to (recorded, installed)."""
    path = tuple(folders or sys.path)
    drift = {}
    for name, recorded in recording.versions.items():
        installed = installed_version(name, path)
        if installed and installed != recorded:
            drift[name] = (recorded, installed)
    return drift


def first_difference(sources: Sequence[str], steps: Sequence[Step], language: str) -> int | None:
    """Return the index of the first cell whose code differs in more than comments or layout."""
    for index, (source, step) in enumerate(zip(sources, steps, strict=False)):
        if source != step.code and meaning(source, language) != meaning(step.code, language):
            return index
    if len(sources) != len(steps):
        return min(len(sources), len(steps))
    return None


def code_diff(sources: Sequence[str], steps: Sequence[Step], language: str, origin: str) -> str:
    """Show the cells that differ in meaning, and no others."""
    old, new = list(sources), [step.code for step in steps]
    changes = []
    for tag, old_start, old_end, new_start, new_end in _align(old, new, language):
        if tag != "equal":
            before = "\n\n".join(old[old_start:old_end])
            after = "\n\n".join(new[new_start:new_end])
            changes.append(diff(before, after, origin, "now"))
    return "\n".join(changes)


def _align(
    old: Sequence[str], new: Sequence[str], language: str
) -> list[tuple[str, int, int, int, int]]:
    before = [meaning(code, language) for code in old]
    after = [meaning(code, language) for code in new]
    return list(difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes())


def outputs_by_cell(freshness: Freshness, language: str) -> dict[int, list[Json]]:
    """Give each recorded cell its outputs; in a stale recording, those that can be matched."""
    if not freshness.recording or freshness.state == "forbidden":
        return {}
    cells, steps = freshness.recording.cells, freshness.segment.replay
    pairs = paired_cells(freshness.recording, freshness.segment, freshness.is_edited)
    if freshness.state != "current":
        blocks = _align([cell.source for cell in cells], [step.code for step in steps], language)
        pairs = []
        for _, old_start, old_end, new_start, new_end in blocks:
            old, new = cells[old_start:old_end], steps[new_start:new_end]
            if len(old) == len(new):  # Otherwise cells came or went, and none can be matched.
                pairs += zip(old, new, strict=True)
    return {step.number: cell.outputs or [] for cell, step in pairs if step.is_recorded}


def paired_cells(
    recording: Recording, segment: Segment, is_edited: bool
) -> list[tuple[RecordedCell, Step]]:
    """Pair each cell of the recording with the step of today's notebook that it belongs to.

    After `--keep-outputs` (`is_edited`), only the cells with outputs are paired, in order. So
    set-up cells may come and go.
    """
    if not is_edited:
        return list(zip(recording.cells, segment.replay, strict=False))
    cells = [cell for cell in recording.cells if cell.outputs is not None]
    if len(cells) != len(segment.recorded):
        return [(RecordedCell("", None), step) for step in segment.recorded]
    return list(zip(cells, segment.recorded, strict=True))


def examine(plan: Plan, segment: Segment, project: Project) -> Freshness:
    """Load the segment's recording, and say whether it is current, and if not, why."""
    return _Examination(plan, segment, project).freshness()


def _masked(recording: Recording, masker: Masker) -> Recording:
    """Return the recording with today's secrets masked, which may have been missed back then."""
    cells = []
    for cell in recording.cells:
        baseline = cell.baseline
        if baseline:
            first, second = masker.mask([baseline.outputs, baseline.second])
            baseline = dataclasses.replace(baseline, outputs=first, second=second)
        cells.append(
            dataclasses.replace(cell, outputs=masker.mask(cell.outputs), baseline=baseline)
        )
    return dataclasses.replace(
        recording, cells=tuple(cells), widgets=masker.mask(recording.widgets)
    )


class _Examination:
    def __init__(self, plan: Plan, segment: Segment, project: Project) -> None:
        self._plan, self._segment, self._project = plan, segment, project
        self._path = storage.recording_path(plan, segment)
        self._name = project.name(self._path)

    def freshness(self) -> Freshness:
        """Load the recording, and return its state with the first fault found, if any."""
        segment = self._segment
        if not self._path.exists():
            return Freshness(segment, "missing", problem=self._missing())
        try:
            recording = storage.load(self._path, self._name)
        except ProjectError as error:
            return Freshness(segment, "damaged", problem=self._unreadable(error))
        recording = _masked(recording, Masker.of(self._plan.notebook.code))
        if recording.evidence == "stand-in" and not self._project.settings.allow_stand_ins:
            cause = "the recording is a stand-in, which allow_stand_ins = false forbids"
            return Freshness(segment, "forbidden", recording, self._problem(cause))
        watched = watched_files(self._project, self._plan.policy.watch)
        change = self._change([cell.source for cell in recording.cells], recording.watch, watched)
        is_edited = False
        kept = recording.kept_for
        if change and kept:
            change, is_edited = self._change(kept.sources, kept.watch, watched), True
        fault_found = change or self._misfit(recording, is_edited) or self._drift(recording)
        if fault_found:
            return Freshness(segment, "stale", recording, fault_found, is_edited)
        return Freshness(segment, "current", recording, None, is_edited, self._caveat(recording))

    def _unreadable(self, error: ProjectError) -> Problem:
        fault = error.problems[0]
        if isinstance(error, storage.NewerFormat):
            problem = self._problem(f"the recording {self._name} cannot be read: {fault.cause}")
            return dataclasses.replace(problem, cure=fault.cure)
        problem = self._problem(f"the recording {self._name} is damaged: {fault.cause}")
        cure = f"{fault.cure or 'restore it from git'}, or {problem.cure}"
        return dataclasses.replace(problem, cure=cure)

    def _missing(self) -> Problem:
        """Report the recording as missing, and look for it under a former name of the notebook."""
        steps, language = self._segment.replay, self._plan.notebook.language

        def fits(recording: Recording) -> bool:
            versions = [[cell.source for cell in recording.cells]]
            if recording.kept_for:
                versions.append(list(recording.kept_for.sources))
            return any(first_difference(code, steps, language) is None for code in versions)

        problem = self._problem(f"the recording {self._name} is missing")
        command = how_to_move(self._path, fits, self._project)
        if command:
            cure = f"one with the same code lies under the notebook's old name: run `{command}`"
            return dataclasses.replace(problem, cure=cure)
        return problem

    def _change(
        self, sources: Sequence[str], then: dict[str, str], now: dict[str, str]
    ) -> Problem | None:
        """Report a change to the code since `sources`, or to the hashes of the watched files."""
        steps, language = self._segment.replay, self._plan.notebook.language
        index = first_difference(sources, steps, language)
        if index is not None:
            step = steps[min(index, len(steps) - 1)]
            detail = code_diff(sources, steps, language, "recorded")
            return self._stale("the code changed", step, detail)
        changed = changed_files(self._project, then, now)
        if changed:
            return self._stale(f"the watched {first_few(changed)} changed")
        return None

    def _misfit(self, recording: Recording, is_edited: bool) -> Problem | None:
        """Check the recording against what today's markers and settings ask of its cells."""
        hardware = self._segment.hardware
        measured = recording.machine if recording.evidence == "measured" else None
        if recording.needs != hardware.platform or (measured and not measured.satisfies(hardware)):
            return self._stale(f"it was made on {recording.hardware_text}")
        for cell, step in paired_cells(recording, self._segment, is_edited):
            if not step.is_recorded:
                continue
            error = first_error(cell.outputs or [])
            if cell.outputs is None:
                return self._stale("this cell was not among the recorded ones", step)
            if step.must_raise and not error:
                return self._stale("this cell must raise an error, and did not then", step)
            if error and not step.allows_error(self._plan.policy):
                return self._stale(f"it holds a {error['ename']} that no marker allows", step)
        return None

    def _drift(self, recording: Recording) -> Problem | None:
        """Report a recording that is older than `max_age_days`, or fails `match_versions`."""
        settings, age = self._project.settings, age_in_days(recording)
        if settings.max_age_days and age > settings.max_age_days:
            return self._stale(f"it is {age} days old, and max_age_days is {settings.max_age_days}")
        names = self._matched_libraries(recording)
        if not names:
            return None
        folders = library_path(self._project.root)
        if not folders:
            return None
        for name, (then, now) in version_drift(recording, folders).items():
            if name in names:
                return self._stale(f"it was made with {name} {then}, and this build has {now}")
        return None

    def _matched_libraries(self, recording: Recording) -> list[str]:
        """Return the recording's libraries that the setting `match_versions` names."""
        wanted = {name.lower().replace("_", "-") for name in self._project.settings.match_versions}
        return [
            name
            for name in recording.versions
            if name.replace("_", "-") in wanted or ("*" in wanted and name != "python")
        ]

    def _caveat(self, recording: Recording) -> Problem | None:
        """Report the libraries of `match_versions` that a pre-commit hook cannot see."""
        names = self._matched_libraries(recording)
        if not names or not is_in_hook_environment():
            return None
        folders = library_path(self._project.root) or ()
        unknown = [name for name in names if not installed_version(name, folders)]
        if not unknown:
            return None
        cause = (
            f"cannot tell whether {self._name} was made with the project's {', '.join(unknown)}, "
            "since this hook has an environment of its own"
        )
        cure = "activate the project's, or give the hook `language: system`"
        return Problem(self._plan.source.name, cause, cure)

    def _stale(self, why: str, step: Step | None = None, detail: str = "") -> Problem:
        return self._problem(f"the recording {self._name} is stale: {why}", step, detail)

    def _problem(self, cause: str, step: Step | None = None, detail: str = "") -> Problem:
        number = (step or self._segment.recorded[0]).number
        cure = how_to_record(self._plan, self._segment, self._project)
        return Problem(self._plan.source.name, cause, cure, number, detail)


def how_to_record(plan: Plan, segment: Segment, project: Project) -> str:
    """Return the advice on how to record this segment, with the options that suit its hardware."""
    cure = f"run {plan.command('record')}"
    hardware = segment.hardware
    if hardware.platform == "cpu":
        return cure
    if hardware.on in (None, "here"):
        cure += f" on {wanted_text(hardware)}, or add `--on ssh://HOST`"
        if services_for(hardware):
            cure += f", or `--export FILE` to record on {export_destination(hardware)}"
    if hardware.rehearse is not None and project.settings.allow_stand_ins:
        cure += ", or `--stand-in` for labelled CPU outputs"
    return cure


def watched_files(project: Project, patterns: tuple[str, ...]) -> dict[str, str]:
    return without_build_products(project, globs.digests(project.root, patterns), patterns)


def without_build_products(
    project: Project, digests: dict[str, str], patterns: tuple[str, ...] = ()
) -> dict[str, str]:
    """Drop the files that a build made, such as a `_version.py` that git ignores.

    A file that one of the `patterns` names in full is always kept.
    """
    suspects = [name for name in digests if BUILD_PRODUCT.search(name) and name not in patterns]
    products = ignored_by_git(project, suspects)
    return {name: digest for name, digest in digests.items() if name not in products}


def changed_files(project: Project, then: dict[str, str], now: dict[str, str]) -> list[str]:
    """Return the names of the files that differ between two tables of hashes.

    A file that git ignores may be missing from either, since a fresh clone lacks it. But a new
    ignored file counts if `then` lists other ignored files in its folder.
    """
    differing = {name for name, _ in then.items() ^ now.items()}
    added_or_removed = differing - (then.keys() & now.keys())
    ignored = ignored_by_git(project, added_or_removed)
    changed = differing - ignored

    added_and_ignored = ignored - then.keys()
    if added_and_ignored:
        known_folders = {posixpath.dirname(name) for name in ignored_by_git(project, then)}
        for name in added_and_ignored:
            if posixpath.dirname(name) in known_folders:
                changed.add(name)
    return sorted(changed)


def changed_code(
    project: Project, files: Iterable[str], reached: Mapping[str, dict[str, str]]
) -> dict[str, list[str]]:
    """Of some changed files, return those that changed where a run `reached` them.

    Each comes with its changed functions, as in "mylib/fit.py::Model.step", if any are known.
    """
    found: dict[str, list[str]] = {}
    for file in files:
        path, then = project.root / file, reached.get(file, {})
        now = None
        if TOP_LEVEL in then and is_inside(path, project.root):
            now = parts_of(path, project.cache_folder)
        if not now:
            found[file] = []
            continue
        parts = {part for part in then if now.digests.get(part) != then[part]}
        if parts:
            found[file] = [f"{file}::{name}" for name in sorted(parts) if is_function(name)]
    return found


def parts_of_files(result: Result, files: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return what the run reached of these files, in an order that keeps a recording steady."""
    return {file: result.parts[file] for file in sorted(files) if file in result.parts}


def digests_now(project: Project, names: Iterable[str]) -> dict[str, str]:
    """Return today's hash of each of these files that exists and lies in the project."""
    digests = {}
    for name in names:
        path = project.root / name
        if not is_inside(path, project.root):
            continue
        digest = file_digest(path)
        if digest:
            digests[name] = digest
    return digests


def ignored_by_git(project: Project, names: Iterable[str]) -> set[str]:
    """Return the names that `.gitignore` matches. The files need not exist."""
    inside = (name for name in names if not name.startswith(("../", "/")))
    asked_as = {name: _known_to_git_as(name, project.checkout) for name in inside}
    wanted = sorted(set(asked_as.values()))
    command = ("--no-literal-pathspecs", "-c", "core.quotePath=false", "check-ignore", "--")
    matched: set[str] = set()
    for start in range(0, len(wanted), _NAMES_PER_COMMAND):
        answer = git.ask(project.checkout, *command, *wanted[start : start + _NAMES_PER_COMMAND])
        matched.update((answer or "").split("\n"))
    return {name for name, asked in asked_as.items() if asked in matched}


def _known_to_git_as(name: str, root: Path) -> str:
    """Return the linked folder or the submodule that holds the file, or else the file's name.

    `git check-ignore` answers nothing at all if one of its names lies inside either.
    """
    for folder in reversed(Path(name).parents[:-1]):
        if (root / folder).is_symlink() or (root / folder / ".git").exists():
            return folder.as_posix()
    return name


def is_in_hook_environment() -> bool:
    """Return True in the environment that pre-commit or prek made for our hook.

    That environment lacks the project's libraries.
    """
    prefix = Path(sys.prefix)
    is_made_for_a_hook = prefix.name.startswith("py_env-") or prefix.parent.name == "hooks"
    return "PRE_COMMIT" in os.environ and is_made_for_a_hook


def library_path(root: Path) -> tuple[str, ...] | None:
    """Return the folders that hold the project's libraries, or None if they cannot be found."""
    if not is_in_hook_environment():
        return tuple(sys.path)
    prefixes = [Path(folder).parent for folder in os.get_exec_path()]  # An activated environment.
    for folder in (root, Path.cwd()):
        prefixes += [folder / ".venv", folder / "venv"]
    for prefix in prefixes:
        found = [*prefix.glob("[Ll]ib/site-packages"), *prefix.glob("lib/python*/site-packages")]
        folders = tuple(map(str, found))
        # The environment in which the docs are built is one that has nbpress.
        if prefix != Path(sys.prefix) and installed_version("nbpress", folders):
            return folders
    return None


@functools.cache
def installed_version(name: str, folders: tuple[str, ...]) -> str | None:
    """Return the version of "python", or of a library in these folders. None if it is unknown."""
    if not name:
        return None
    if name == "python":
        return None if is_in_hook_environment() else platform.python_version()
    for distribution in importlib.metadata.distributions(name=name, path=list(folders)):
        return distribution.version
    return None
