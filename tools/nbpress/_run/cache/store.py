"""The cache: finding the entry that answers a job, and storing and pruning entries.

An entry is one JSON file, named by its job and by a digest of its own bytes. It is never
changed, so builds need no lock, caches merge by copying, and damage shows.

A site publishes its entries without the outputs that its pages remove. Such an entry says under
"removed" which cells it blanked and how, and answers only a job that has no use for those outputs.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import itertools
import json
import os
import re
import shutil
import time
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress import __version__
from nbpress._base import limits
from nbpress._base.decoding import decode
from nbpress._base.errors import first_few
from nbpress._base.files import (
    Json,
    digest,
    encode,
    file_digest,
    make_private_folder,
    write_atomically,
)
from nbpress._notebook.outputs import normalise_output
from nbpress._project.project import Project
from nbpress._run.cache.conditions import conditions
from nbpress._run.cache.inheritance import Inheritance
from nbpress._run.cache.inputs.kinds import KINDS, changes
from nbpress._run.cache.inputs.present import Present
from nbpress._run.cache.inputs.version import renumbering
from nbpress._run.job import Job, Result
from nbpress._run.libraries import Libraries
from nbpress._run.order import prerequisites
from nbpress._run.products import kept_file
from nbpress._run.step import Step

ENTRY_NAME = re.compile(r"[0-9a-f]{32}-(?P<digest>[0-9a-f]{32})\.json")
_LAYOUT = f"12 {__version__}"
_KEPT_PER_JOB = 4  # Enough to go back and forth between branches.
_STORED = (
    *("outputs", "widgets", "versions", "date", "seconds", "peak_memory", "cpu", "stored"),
    *("kept", "reused", "outdated", "servers", "entered", "is_self_contained"),
    *("used", "used_outside", "probed", "listed", "made", "installed_packages", "libraries"),
)
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading an entry can raise if it is malformed."""
_MOST_COUNTED = 20
_ABANDONED_SECONDS = 3600
_SECONDS_PER_DAY = 24 * 3600


@dataclass(frozen=True)
class Lookup:
    reason: str
    """Why the job must run, unless it is a hit."""
    result: Result | None = None
    """Of the hit, or else of the latest run."""
    hit: Path | None = None
    is_same_code: bool = True
    """Whether that latest run was of the job's code."""
    fallback: tuple[Path, Result] | None = None
    """The latest run that has the same code and local inputs, but read from the network."""


class Cache:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.folder = project.cache_folder / "runs"
        self.libraries = Libraries()
        self.inheritance = Inheritance(project)
        self.used: dict[Path, Job] = {}
        self.wants_removed_outputs = False
        """Set this to compare runs, for which a published entry may be too little."""
        self.accepts_other_builds = False
        """Set this to take runs that differ only in the development part of a version."""
        self.network_since = time.time()
        """A run that read from the network after this moment is reused, whatever the settings."""
        self._has_grown = False

    def look_up(self, job: Job) -> Lookup:
        """Return the newest entry that answers the job, or else the reason why none does."""
        if not job.is_cacheable:
            why = "cache = false" if job.language == "python" else "its kernel cannot be watched"
            return Lookup("" if job.is_measured else why)
        wanted = conditions(self.inheritance.given_to(job), self._project.root, self.libraries)
        misses = []
        for path in self._entries(job):
            try:
                entry = _load(path)
                found = self._check(job, path, entry, wanted)
            except _DAMAGE:
                continue
            if found.hit:
                return found
            misses.append((entry, found))
        if not misses:
            return Lookup("not in the cache")
        return self._combine_misses(job, misses, wanted)

    def _check(self, job: Job, path: Path, entry: Json, wanted: dict[str, str]) -> Lookup:
        """Check one entry against a job. Raises one of `_DAMAGE` if the entry is malformed."""
        result = _result(entry, job, wanted)
        fallback = None
        change = next(self._changes(job, entry, wanted), None)
        if change:
            reason = change
        elif not self._has_enough(job, entry):
            reason = "the published entry lacks its removed outputs"
        elif result.servers:
            reason = self._why_not_reused(job, entry, result) or ""
            fallback = path, result
        else:
            reason = next(self._missing_products(job, entry), "")
        if not reason:
            self._bring_up_to_date(job, result, entry)
            return Lookup("", result, hit=path)
        return Lookup(
            reason,
            dataclasses.replace(result, outputs=[], widgets=None),
            is_same_code=entry["conditions"].get("the code") == wanted["the code"],
            fallback=fallback,
        )

    def _combine_misses(
        self, job: Job, misses: list[tuple[Json, Lookup]], wanted: dict[str, str]
    ) -> Lookup:
        """Return the latest entry's lookup, with the reason of the entry that differs least.

        `misses` has each entry with its own lookup, the latest first.
        """
        _, latest = misses[0]
        if len(misses) == 1:
            return latest
        # The latest entry may be of another branch, and differ in much more.
        _, nearest = min(misses, key=lambda miss: self._distance(job, miss[0], wanted))
        fallbacks = (found.fallback for _, found in misses if found.fallback)
        return dataclasses.replace(latest, reason=nearest.reason, fallback=next(fallbacks, None))

    def _distance(self, job: Job, entry: Json, wanted: dict[str, str]) -> int:
        """Count what has changed since an entry was made."""
        with contextlib.suppress(*_DAMAGE):
            return len(list(itertools.islice(self._changes(job, entry, wanted), _MOST_COUNTED)))
        return _MOST_COUNTED

    def _bring_up_to_date(self, job: Job, result: Result, entry: Json) -> None:
        """Give a cached result the present digests of its modules, and the present version.

        An entry is still a hit when only parts that the run never reached have changed.
        """
        for name in (*entry["inputs"]["modules"], *entry["inputs"]["releases"]):
            files = result.used if name in result.used else result.used_outside
            if name in files:
                files[name] = file_digest(self._project.root / name) or files[name]
        now = self._present(job, entry)
        if any(changes(now, ["whole numbers"])):
            result.is_of_other_build = True
            outputs = json.dumps(result.outputs)
            for then, present in renumbering(now).items():
                outputs = outputs.replace(then, present)
            result.outputs = json.loads(outputs)

    def _why_not_reused(self, job: Job, entry: Json, result: Result) -> str | None:
        """Return why a run that read from the network must run again, if it must.

        The caller has found that none of its local inputs has changed.
        """
        now = time.time()
        oldest = min(self.network_since, now - job.network_days * _SECONDS_PER_DAY)
        if not oldest <= entry["time"] <= now:
            days = f'"network_days" is {job.network_days:g}'
            return f"it reads from {first_few(result.servers)}, and {days}"
        if not job.is_awaited:
            return None  # Only a later notebook needs the files that it downloaded.
        return next(self._missing_products(job, entry), None)

    def keep(self, job: Job, path: Path) -> None:
        """Mark an entry as used by this build."""
        self.used[path] = job
        if job.checkout:  # Or a few edits on the new side would push the old side's run out.
            with contextlib.suppress(OSError):
                os.utime(path)

    def last_seconds(self, job: Job) -> float | None:
        """Return how long the job took in its newest entry, or None if it has none."""
        for path in self._entries(job):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
                return float(_load(path)["result"]["seconds"])
        return None

    def results_of_same_code(self, job: Job, but: Container[Path]) -> Iterator[Result]:
        """Yield the job's stored results, whatever files they read. Skip the entries in `but`."""
        wanted = conditions(self.inheritance.given_to(job), self._project.root, self.libraries)
        for path in self._entries(job):
            with contextlib.suppress(*_DAMAGE):
                entry = _load(path)
                if path not in but and entry["conditions"] == wanted and "removed" not in entry:
                    yield _result(entry, dataclasses.replace(job, last_cell=0), wanted)

    def store(self, job: Job, result: Result, proof: Json) -> None:
        """Write a new entry for the job, and delete its oldest ones.

        `proof` holds the conditions and the inputs. Raises OSError on a full disk.
        """
        stored = {name: getattr(result, name) for name in _STORED}
        data = encode(
            json.dumps({"layout": _LAYOUT, "time": time.time(), **proof, "result": stored})
        )
        make_private_folder(self._project.cache_folder)
        path = self.folder / f"{_slot(job)}-{digest(data)}.json"
        write_atomically(path, data)
        self.keep(job, path)
        if job.checkout:
            self._save_products(job, proof["inputs"])
        self._has_grown = True
        older = [entry for entry in self._entries(job) if entry != path]
        for old in older[_KEPT_PER_JOB - 1 :]:
            old.unlink(missing_ok=True)

    def forget(self, job: Job) -> None:
        """Delete every entry that would answer the job, which a forced run has superseded."""
        while True:
            path = self.look_up(job).hit
            if not path:
                return
            path.unlink(missing_ok=True)

    def prune(self) -> None:
        """Delete files until the cache fits its limit. Those in use, then the newest, stay."""
        # A build with nothing to do must write nothing, or sphinx-autobuild would start another.
        # Only a build that adds entries pushes others out, so only it needs to mark those in use.
        if self._has_grown:
            for path in self.used:
                with contextlib.suppress(OSError):
                    os.utime(path)
        room = self._project.settings.cache_megabytes * limits.MEGABYTE
        files = _newest_first(list(self.folder.glob("*")))
        for path, status in sorted(files, key=lambda file: file[0] not in self.used):
            if path.suffix == ".tmp":
                is_unwanted = time.time() - status.st_mtime > _ABANDONED_SECONDS
            else:
                is_unwanted = status.st_size > room
                if not is_unwanted:
                    room -= status.st_size
            if is_unwanted:
                with contextlib.suppress(OSError):
                    path.unlink()

    def _entries(self, job: Job) -> list[Path]:
        """Return the files of the job's entries, the newest first."""
        try:
            names = os.listdir(self.folder)  # noqa: PTH208 - far quicker than a glob.
        except OSError:
            return []
        slot = _slot(job)
        paths = [self.folder / name for name in names if slot in name]
        return [path for path, _ in _newest_first(paths)]

    def _changes(self, job: Job, entry: Json, wanted: dict[str, str]) -> Iterator[str]:
        """Name each condition or input that has changed since the entry was made."""
        for name in wanted | entry["conditions"]:
            if wanted.get(name) != entry["conditions"].get(name):
                yield f"{name} changed"
        if job.keeps_files:
            for name, content in entry["result"]["kept"].items():
                if not self._product(content).is_file():
                    yield f"the cache no longer holds its {name}"
        yield from _results_of_the_new_side(job, entry)
        kinds = [kind for kind in KINDS if kind != "products"]
        # A repeat must show only what varies by itself, and other notebooks must get real files.
        if self.accepts_other_builds and not job.is_repeat and not job.is_awaited:
            kinds.remove("whole numbers")
        yield from changes(self._present(job, entry), kinds)

    def _missing_products(self, job: Job, entry: Json) -> Iterator[str]:
        """Name each file that the run wrote and that is no longer as it was left."""
        now = self._present(job, entry)
        if job.checkout:  # It is made afresh each time, without the files that earlier runs wrote.
            return self._restore_products(job, now)
        return changes(now, ["products"])

    def _present(self, job: Job, entry: Json) -> Present:
        root = self._project.root
        return Present(
            root, job.real_root(root), self.libraries, entry["inputs"], self._project.cache_folder
        )

    def _has_enough(self, job: Job, entry: Json) -> bool:
        """Return False if the entry was published without outputs that the job needs."""
        for index, removal in entry.get("removed", {}).items():
            step = job.steps[int(index)]
            if self.wants_removed_outputs or is_judged(job, step):
                return False
            if removal != repr(step.removal):
                return False
        return True

    def _product(self, content: str) -> Path:
        return kept_file(self._project.cache_folder, content)

    def _needed_products(self, job: Job, inputs: Json) -> Iterator[tuple[str, str]]:
        """Yield the name and digest of each file that the job wrote, if a notebook comes after."""
        if any(job.notebook in earlier for earlier in prerequisites(self._project).values()):
            for name, (content, _) in inputs["products"].items():
                if ".." in name.split("/") or Path(name).anchor:
                    raise ValueError("malformed")
                yield name, content

    def _save_products(self, job: Job, inputs: Json) -> None:
        for name, content in self._needed_products(job, inputs):
            shutil.copyfile(self._project.root / name, self._product(content))

    def _restore_products(self, job: Job, now: Present) -> Iterator[str]:
        """Put the files that the run wrote into the checkout, and name each that is lost."""
        for name, content in self._needed_products(job, now.inputs):
            place = now.root / name
            sources = place, now.real_root / name, self._product(content)
            source = next((path for path in sources if file_digest(path) == content), None)
            if not source:
                yield f"{name}, which it writes, is missing or changed"
            elif source != place and job.checkout:
                job.checkout.put(source, place)


def _results_of_the_new_side(job: Job, entry: Json) -> Iterator[str]:
    """On the old side of a diff, object to a run that loaded what the new side saved elsewhere.

    Such a run, as with `joblib.Memory`, did not enter the changed functions behind its outputs.
    """
    if not job.checkout:
        return
    paths = entry["inputs"]["outside"] | entry["inputs"]["hidden"]
    for name in entry["result"]["used_outside"].keys() & paths.keys():
        file = Path(paths[name]).expanduser().resolve()
        if file.parent in job.checkout.other_folders:
            yield f"the new side may have made {name}"


def is_judged(job: Job, step: Step) -> bool:
    """Return True if the cell's output in this job is compared with a baseline or saved output."""
    return job.purpose == "rehearsal" and step.is_recorded and job.policy.mode != "none"


def _slot(job: Job) -> str:
    """Return the first half of the file name, which all entries of one job share."""
    return digest(json.dumps([*job.key, job.run_number]))


def _newest_first(paths: list[Path]) -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in paths:
        with contextlib.suppress(OSError):  # Another build may be pruning.
            found.append((path, path.stat()))
    return sorted(found, key=lambda item: -item[1].st_mtime_ns)


def _load(path: Path) -> Json:
    """Read an entry. Raises ValueError if it is damaged, or of another version of nbpress."""
    data = path.read_bytes()
    name = ENTRY_NAME.fullmatch(path.name)
    if not name or name["digest"] != digest(data):
        raise ValueError("damaged")
    entry: Json = json.loads(data)
    if entry["layout"] != _LAYOUT:
        raise ValueError("another version")
    return entry


def _result(entry: Json, job: Job, wanted: dict[str, str]) -> Result:
    """Decode and check an entry's result, which may have come from a site."""
    result = decode(Result, {name: entry["result"][name] for name in _STORED})
    result.outputs = [[normalise_output(output) for output in cell] for cell in result.outputs]
    has_the_cells = len(job.steps_to_run) <= len(result.outputs) <= len(job.steps)
    if entry["conditions"] == wanted and not has_the_cells:
        raise ValueError("malformed, or a repeat that stopped too early")
    for name, value in result.stored.items():
        base64.b64decode(value)
        if not name.isidentifier():  # It becomes the name of a file.
            raise ValueError("malformed")
    return result
