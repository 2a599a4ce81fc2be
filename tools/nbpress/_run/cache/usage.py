"""What a run used and what it made, sorted out from all that it was seen to do."""

from __future__ import annotations

import collections
import contextlib
import functools
import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from nbpress._agent.digests import content_digest
from nbpress._agent.ledger import Signature, folders_above, kind, signature
from nbpress._base import git
from nbpress._base.files import absolute, relative
from nbpress._run.cache import named_files
from nbpress._run.cache.path_kinds import PathKinds
from nbpress._run.cache.reach import Reach
from nbpress._run.cache.versions import is_version_module
from nbpress._run.job import Job, Result
from nbpress._run.libraries import BY_CONTENT, Libraries
from nbpress._run.observations import Observations

BY_PRODUCTS = {"__pycache__", ".ipynb_checkpoints", ".nbpress-cache", ".git", "_build"}
SHARED_MEMORY = "-shm"  # SQLite's readers all write to this file, and it holds no data.
_VERSION_FILES = ("/METADATA", "/PKG-INFO")
_ADDRESS = re.compile(r"(?!file|sqlite|duckdb)[a-z][a-z\d+]*://(?:[^/@]*@)?(?P<host>[\w.-]+)")
_NATIVE_CLIENTS = ("MySQLdb", "oracledb", "psycopg", "psycopg2", "pycurl", "pymssql", "pyodbc")
_PICTURE = re.compile(r'"image/(?:png|jpeg)": "[^"]*"')
_FILE_TIME = re.compile(r"\b(?:st_|get)[mc]time")
_SMALL_BYTES = 1024  # Thousands of such files would push out the digests worth remembering.


class Usage:
    def __init__(
        self,
        job: Job,
        result: Result,
        seen: Observations,
        root: Path,
        libraries: Libraries,
        started_ns: int,
        cache_folder: Path,
    ) -> None:
        self.job, self.seen, self.libraries, self.started_ns = job, seen, libraries, started_ns
        self.root, self.real_root = root, job.real_root(root)
        self.cache_folder = cache_folder
        self.shown = json.dumps([result.outputs, result.widgets], ensure_ascii=False)
        self.words = _PICTURE.sub("", self.shown)
        """The outputs as JSON, without their pictures."""
        self.reach = Reach(seen, job.code, self.words, cache_folder)
        types: set[str] = set()
        for cell in result.outputs:
            for output in cell:
                types.update(output.get("data", ()))
        self.has_rich_outputs = bool(types - {"text/plain"})
        self.has_stored_values = bool(result.stored)
        self._has_used_servers = bool(result.servers)
        self.kinds = PathKinds(root, libraries, seen, job.code)
        self.outside: dict[str, str] = {}
        """The path behind each name so far that stands for data outside the project."""
        self._prefix = f"{root}{os.sep}"
        vanished = {folder for folder in seen.made_folders if kind(folder) == "absent"}
        self._replaced = seen.written | vanished
        self._replaced_folders: dict[str, bool] = {}
        self.distributions: dict[str, str | None] = {}
        self.unversioned_files: list[str] = []
        """Installed files whose distribution's version says nothing about them."""
        self.installed_modules: list[str] = []
        """The Python files of the other distributions."""
        self.own_versions: set[str] = set()
        """The distributions from a path or git whose version it read."""
        self.installed_packages: set[str] = set()
        self._sort_installed_files()

    def name(self, path: str) -> str:
        """Return a path's name from the root. For data elsewhere, also add it to `outside`."""
        if path.startswith(self._prefix):
            return path.removeprefix(self._prefix).replace(os.sep, "/")
        # What lies beyond the repository has one name, in the working tree and in a checkout.
        checkout = self.job.checkout
        start = self.root
        if checkout and not any(map(Path(path).is_relative_to, (checkout.base, checkout.top))):
            start = self.real_root
        name = relative(Path(path), start)
        if self.kinds.of(path) in ("outside", "hidden"):
            self.outside[name] = path
        return name

    def counts(self, path: str) -> bool:
        """Return True if the path is the user's code or data, and no library's or system's."""
        return self.kinds.of(path) in ("project", "outside", "hidden")

    def is_in_root(self, path: str) -> bool:
        return (path + os.sep).startswith(self._prefix) and self.kinds.of(path) == "project"

    def is_replaced(self, path: str) -> bool:
        """Tell whether the run wrote or removed the path, or a folder above it."""
        return path in self._replaced or self._is_replaced_folder(os.path.dirname(path))  # noqa: PTH120

    def _is_replaced_folder(self, folder: str) -> bool:
        if folder not in self._replaced_folders:
            is_kept = self._replaced.isdisjoint([folder, *folders_above(folder)])
            self._replaced_folders[folder] = not is_kept
        return self._replaced_folders[folder]

    def is_own_work(self, path: str) -> bool:
        """Return True if the run made the folder, or wrote or removed the path."""
        return path in self.seen.made_folders or self.is_replaced(path)

    @cached_property
    def own_names(self) -> dict[str, set[str]]:
        """For each folder, the entries that are or that hold the run's own work."""
        found = collections.defaultdict(set)
        for path in self.seen.written | self.seen.made_folders:
            for folder, name in map(os.path.split, (path, *folders_above(path))):
                found[folder].add(name)
        return found

    @cached_property
    def products(self) -> list[str]:
        """The names of the files that the run left in the project."""
        if self.job.is_repeat:
            return []
        names = []
        for path in self.seen.written:
            if self.is_in_root(path) and not path.endswith(SHARED_MEMORY) and kind(path) == "file":
                names.append(self.name(path))
        return sorted(names)

    @cached_property
    def read(self) -> set[str]:
        """The files that the run read, or looked for in vain, before it wrote them."""
        seen = self.seen
        paths = set()
        for path, before in seen.read.items():
            # A file that was missing and then made is a product, not an input.
            is_product = not before and self.is_replaced(path) and kind(path) != "absent"
            if not is_product and not path.endswith(SHARED_MEMORY):
                paths.add(path)
        paths.update(file for file in seen.modules.values() if not self.is_replaced(file))
        if seen.names is not None:  # It was not traced, so any string may be a path that it read.
            folder = self.root / self.job.folder
            for text in self._strings():
                path = str(absolute(folder / os.path.expanduser(text)))  # noqa: PTH111
                if path not in seen.written and self._is_unlisted_file(path):
                    paths.add(path)
        return paths

    @cached_property
    def listings(self) -> dict[str, list[str] | None]:
        """The names in each folder that the run listed, or None where it found nothing to open."""
        found: dict[str, list[str] | None] = {}
        # A failed attempt does not show whether it was after a file or a folder.
        for path, before in self.seen.read.items():
            if not before and Path(path).name not in BY_PRODUCTS:
                found[path] = [] if path in self.seen.made_folders else None
        found |= self.seen.listed
        return {
            path: names
            for path, names in found.items()
            if self.counts(path) and not self.is_replaced(path)
        }

    @cached_property
    def contents(self) -> dict[str, tuple[str | None, Signature]]:
        """The present digest and signature of each of the user's files that the run read."""
        return {path: _look_at(path) for path in sorted(filter(self.counts, self.read))}

    @cached_property
    def version_files(self) -> list[str]:
        """The files that the run read in which a build has written the project's version."""
        found = []
        for path in self.contents:
            file = Path(path)
            holds_version = is_version_module(file) or file.name == "PKG-INFO"
            if holds_version and git.is_ignored(self._in_working_tree(file)):
                found.append(path)
        return found

    @cached_property
    def named(self) -> dict[str, set[str]]:
        """If the run was not traced: the data files that each name in its code may stand for."""
        if self.seen.names is None:
            return {}
        strings = self._strings()
        for module in self.texts((".py",)):
            # A library is full of words. Only those that look like a file's name count.
            strings.update(text for text in named_files.strings_in(module) if "." in text)
        found = named_files.files_named(named_files.patterns_of(strings), self.root)
        return {pattern: files.difference(self.products) for pattern, files in found.items()}

    @cached_property
    def named_contents(self) -> dict[str, tuple[str | None, Signature]]:
        """The digest and signature of each file in `named`."""
        names = sorted(set[str]().union(*self.named.values()))
        paths = {name: self._prefix + name.replace("/", os.sep) for name in names}
        return {name: self.contents.get(path) or _look_at(path) for name, path in paths.items()}

    def texts(self, endings: tuple[str, ...]) -> Iterator[str]:
        """Yield the text of the project's files with those endings that the run read."""
        for path in self.seen.read:
            if path.endswith(endings) and self.kinds.of(path) == "project":
                with contextlib.suppress(OSError):
                    yield Path(path).read_text("utf-8", "replace")

    def asks_for_file_times(self) -> bool:
        """Return True if a cell, or project code that may have run, mentions a file's time."""
        if "mtime" in self.job.code or _FILE_TIME.search(self.job.code):
            return True
        for path in self.read:
            if not path.endswith(".py") or self.kinds.of(path) != "project":
                continue
            with contextlib.suppress(OSError):
                text = Path(path).read_text("utf-8", "replace")
                for found in _FILE_TIME.finditer(text):
                    if self.reach.may_have_run(path, text.count("\n", 0, found.start()) + 1):
                        return True
        return False

    def sign_of_unseen_server(self) -> str | None:
        """If the run was not traced, return an address or a database driver that it holds."""
        if self.seen.names is None or self._has_used_servers:
            return None
        for text in sorted(self._strings()):
            address = _ADDRESS.match(text)
            # If Python looked the host up, the connection was seen.
            if address and address["host"] not in self.seen.looked_up:
                return address["host"]
        for client in _NATIVE_CLIENTS:
            if client in self.seen.modules:
                return f"a server of {client}"
        return None

    def entered(self) -> list[list[str]]:
        """Return the functions that each cell entered, as in "mylib/fit.py::Model.step"."""
        cells = []
        for functions in self.reach.entered:
            cells.append([f"{self.name(path)}::{name}" for path, name in functions])
        return cells

    def describe_in(self, result: Result) -> None:
        """Fill in the result's fields that list the files and libraries that the run used."""
        for path, (text, _) in self.contents.items():
            if text and path not in self.seen.written and not _is_of_git(path):
                files = result.used if path.startswith(self._prefix) else result.used_outside
                files[self.name(path)] = text
        result.used |= {name: text for name, (text, _) in self.named_contents.items() if text}
        result.used |= {n: text for n, text in self.job.inherited_files.items() if n in result.used}
        result.entered = self.entered()
        if not self.seen.blind_spot and not result.has_unwatched_python:
            result.parts = {self.name(path): parts for path, parts in self.reach.parts.items()}
        result.kept = {self.name(path): text for path, text in self.seen.kept.items()}
        made = (path for path in self.seen.written if not self.seen.read.get(path))
        result.made = sorted(self.name(p) for p in made if self.counts(p) and kind(p) == "file")
        probed = (p for p in self.seen.probed if p not in self.contents and not self.is_own_work(p))
        result.probed = self._names_in_project(probed)
        result.listed = self._names_in_project(self.listings)
        # conda-forge's packages say that they come from a path, but their numbers name an upgrade.
        installed = {name for name, version in self.distributions.items() if version}
        installed -= self.libraries.editable_folders.keys()
        result.libraries = {name: self.libraries.number(name) for name in sorted(installed)}
        result.installed_packages = sorted(self.installed_packages)

    def _names_in_project(self, paths: Iterable[str]) -> list[str]:
        return sorted(self.name(p) for p in paths if self.is_in_root(p) and not _is_of_git(p))

    def _sort_installed_files(self) -> None:
        """Sort the files that the run read from site-packages by how a change to them shows."""
        for inside in sorted(filter(None, map(self.libraries.within_site, self.read))):
            top = inside.partition("/")[0]
            is_metadata = top.endswith((".dist-info", ".egg-info"))
            # Plugin discovery opens a file of every distribution, and Python's start every .pth.
            if top.endswith(".pth") or (is_metadata and not inside.endswith(_VERSION_FILES)):
                continue
            # The hook of an editable install is named after the version, and only finds modules.
            is_editable_hook = top.startswith(("__editable__", "_editable_"))
            if is_editable_hook or top.endswith("_editable_loader.py"):
                continue
            versions = {n: self.libraries.version(n) for n in self.libraries.owners.get(top, ())}
            self.distributions |= versions
            if is_metadata:
                self.own_versions.update(name for name in versions if versions[name] == BY_CONTENT)
                continue
            self.installed_packages.add(top)
            if not versions or BY_CONTENT in versions.values():
                self.unversioned_files.append(inside)
            elif inside.endswith(".py"):
                self.installed_modules.append(inside)

    def _in_working_tree(self, file: Path) -> Path:
        if not self.job.checkout:
            return file
        return absolute(self.real_root / relative(file, self.root))

    def _strings(self) -> set[str]:
        """Return the strings in the cells' code, and those that the notebook held at its end."""
        return named_files.strings_in(self.job.code).union(self.seen.names or [])

    def _is_unlisted_file(self, path: str) -> bool:
        """Return True for a file that `named_files` passes over: one outside, or a hidden one."""
        is_hidden = f"{os.sep}." in path.removeprefix(str(self.root))
        is_unlisted = is_hidden or self.kinds.of(path) != "project"
        return kind(path) == "file" and self.counts(path) and is_unlisted


def content(path: str, state: Signature) -> str | None:
    """Return the digest of a file whose signature is `state`."""
    if not state:
        return None
    size = state[0]
    if size <= _SMALL_BYTES:
        return content_digest(path)
    return _remembered_digest(path, *state)


def _is_of_git(path: str) -> bool:
    """Return True for a path in a .git folder, which differs between any two checkouts."""
    return f"{os.sep}.git{os.sep}" in path + os.sep


def _look_at(path: str) -> tuple[str | None, Signature]:
    state = signature(path)
    return content(path, state), state


@functools.lru_cache(maxsize=4096)
def _remembered_digest(path: str, *_signature: int) -> str | None:
    return content_digest(path)
