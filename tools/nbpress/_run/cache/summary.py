"""Turn what a run was seen to do into the inputs of a cache entry, which `inputs.py` checks."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbpress._agent.ledger import kind, signature
from nbpress._base.files import Json, absolute, relative
from nbpress._base.limits import MEGABYTE
from nbpress._run.cache import named, states, variables
from nbpress._run.cache.inputs import PathAspect
from nbpress._run.cache.places import Places, from_home
from nbpress._run.job import Job
from nbpress._run.libraries import BY_CONTENT, Libraries
from nbpress._run.observations import Observations

_SLOW_TO_HASH = 8 * MEGABYTE
_VERSION_FILES = ("/METADATA", "/PKG-INFO")
_SHARED_MEMORY = "-shm"  # SQLite's readers all write to this file, and it holds no data.


class Unsound(Exception):
    """Says why the run cannot be reused."""


class Summary:
    def __init__(
        self, job: Job, seen: Observations, root: Path, libraries: Libraries, started_ns: int
    ) -> None:
        self._job, self._seen, self._root, self._libraries = job, seen, root, libraries
        self._started_ns = started_ns
        self._places = Places(root, libraries, seen, job.code)
        self._products = {
            self._name(path)
            for path in seen.written
            if self._places.is_in_root(path) and kind(path) == "file" and not job.is_repeat
            if not path.endswith(_SHARED_MEMORY)
        }

    def project_files(self) -> dict[str, str]:
        """Return digests of the project's modules and data that the run read and did not write."""
        paths = self._read() - self._seen.written
        names = {self._name(path) for path in paths if self._places.is_in_root(path)}
        names.update(*self._named().values())
        contents = {name: states.content(self._root / name) for name in sorted(names)}
        return {name: content for name, content in contents.items() if content}

    def library_versions(self) -> dict[str, str]:
        versions = self._installed("")["libraries"]
        return {name: v for name, v in versions.items() if v and v != BY_CONTENT}

    def inputs(self, outputs: list[list[Json]]) -> Json:
        seen = self._seen
        if seen.blind_spot:
            raise Unsound(seen.blind_spot)
        folders = sorted(self._name(p) for p in seen.made_folders if self._places.is_in_root(p))
        inputs: Json = {"paths": [], "stamps": {}, "folders": folders}
        # The run that follows a rehearsal writes the same files its own way.
        is_rehearsal = self._job.purpose == "rehearsal"
        inputs["written"] = {
            name: None if is_rehearsal else states.content(self._root / name)
            for name in sorted(self._products)
        }
        for aspect, path, state in self._path_states([*self._products, *folders]):
            # Outside the root, there is no telling if the code said "../data" or "/data".
            elsewhere = from_home(path) if self._places.of(path) == "outside" else None
            inputs["paths"].append([aspect, self._name(path), elsewhere, state])
            if aspect == "content" and (stamp := signature(path)) and stamp[0] > _SLOW_TO_HASH:
                inputs["stamps"][self._name(path)] = stamp
        inputs["searched"] = {
            self._name(path): {"for": sorted(names), "found": states.modules_in(Path(path), names)}
            for path, names in seen.searched.items()
            if self._places.of(path) == "project"
        }
        inputs["missing"] = sorted(seen.imported - seen.modules.keys() - self._libraries.importable)
        inputs["variables"] = {n: variables.state(n, self._root) for n in self._variables()}
        return inputs | self._installed(json.dumps(outputs)) | self._guessed()

    def _name(self, path: str) -> str:
        return relative(Path(path), self._root)

    def _counts(self, path: str) -> bool:
        return self._places.of(path) in ("project", "outside")

    def _read(self) -> set[str]:
        """Return the files that were read, or looked for in vain, before the run wrote them."""
        seen = self._seen
        paths = {
            path
            for path, before in seen.read.items()
            # A file that was missing and then made is a product, not an input.
            if before or path not in seen.written or kind(path) == "absent"
            if not path.endswith(_SHARED_MEMORY)
        }
        paths |= set(seen.modules.values()) - seen.written
        if seen.names is not None:
            folder = self._root / self._job.folder
            spelt = {str(absolute(folder / os.path.expanduser(s))) for s in self._strings()}  # noqa: PTH111
            paths |= {path for path in spelt - seen.written if self._is_outside_file(path)}
        return paths

    def _is_outside_file(self, path: str) -> bool:
        return kind(path) == "file" and self._places.of(path) == "outside"

    def _path_states(self, made: list[str]) -> Iterator[tuple[PathAspect, str, Any]]:
        seen, read = self._seen, self._read()
        own_work = seen.written | seen.made_folders
        for path, target in seen.links.items():
            is_relevant = self._places.is_in_root(path) or (path in read and self._counts(path))
            if is_relevant and path not in own_work:
                yield "link", path, states.link(target, self._root)
        for path, found in seen.probed.items():
            # Every program looks at the folders above it, and at those on its PATH.
            is_passed_by = found == "folder" and self._places.of(path) == "outside"
            is_by_product = Path(path).name in states.BY_PRODUCTS or path.endswith(_SHARED_MEMORY)
            is_covered = path in own_work or path in read
            if not (is_covered or is_passed_by or is_by_product) and self._counts(path):
                yield "kind", path, None if found == "absent" else found
        for path, before in seen.sized.items():
            if path not in own_work and self._counts(path):
                with_time = "mtime" in self._job.code and path not in seen.modules.values()
                if with_time or path not in read:
                    yield "size", path, states.size(before, with_time)
        for path in sorted(filter(self._counts, read)):
            content = states.content(Path(path))
            if seen.read.get(path, signature(path)) != signature(path):
                raise Unsound(f"{self._name(path)} changed after it was read")
            yield "content", path, content
        for path, names in seen.listed.items():
            is_scratch = path in seen.made_folders and kind(path) == "absent"
            if self._counts(path) and not is_scratch:
                lasting = [n for n in names or [] if not self._came_and_went(Path(path, n))]
                yield "listing", path, states.names_in(self._name(path), lasting, made)

    def _came_and_went(self, path: Path) -> bool:
        was_made = str(path) in self._seen.created or str(path) in self._seen.made_folders
        return was_made and not path.exists()

    def _variables(self) -> list[str]:
        code = [self._job.code, *self._texts((".sh", "Makefile"))]
        names = self._seen.variables.union(*map(variables.read_unseen, code))
        return sorted(names - self._job.env.keys())

    def _texts(self, endings: tuple[str, ...]) -> Iterator[str]:
        """Yield the text of the project's files with those endings that the run read."""
        for path in self._seen.read:
            if path.endswith(endings) and self._places.of(path) == "project":
                with contextlib.suppress(OSError):
                    yield Path(path).read_text("utf-8", "replace")

    def _installed(self, shown: str) -> Json:
        libraries: dict[str, str | None] = {}
        files = {}
        for inside in sorted(filter(None, map(self._libraries.within_site, self._read()))):
            top = inside.partition("/")[0]
            is_metadata = top.endswith((".dist-info", ".egg-info"))
            # Plugin discovery opens a file of every distribution, and Python's start every .pth.
            if top.endswith(".pth") or (is_metadata and not inside.endswith(_VERSION_FILES)):
                continue
            versions = {n: self._libraries.version(n) for n in self._libraries.owners.get(top, ())}
            libraries |= versions
            if is_metadata and not self._may_show_version(top, shown):
                continue
            if not versions or BY_CONTENT in versions.values():
                files[inside] = states.installed_content(inside, self._libraries.sites)
        return {"libraries": libraries, "installed files": files}

    def _may_show_version(self, info_folder: str, shown: str) -> bool:
        """Most libraries read their version as they load, and it can change with every commit."""
        version = info_folder.rpartition(".")[0].partition("-")[2]
        return version in shown or "version" in self._job.code.lower()

    def _strings(self) -> set[str]:
        return named.strings_in(self._job.code).union(self._seen.names or [])

    def _named(self) -> dict[str, set[str]]:
        if self._seen.names is None:
            return {}
        # A library is full of words. Only those that look like a file's name count.
        in_modules = {s for text in self._texts((".py",)) for s in named.strings_in(text)}
        strings = self._strings() | {text for text in in_modules if "." in text}
        found = named.files_named(named.patterns_of(strings), self._root)
        return {pattern: files - self._products for pattern, files in found.items()}

    def _guessed(self) -> Json:
        found = self._named()
        files = {}
        for name in sorted(set[str]().union(*found.values())):
            files[name] = states.content(self._root / name)
            if (state := signature(str(self._root / name))) and state[2] > self._started_ns:
                raise Unsound(f"{name} changed while it ran")
        return {"patterns": sorted(found), "named": files}
