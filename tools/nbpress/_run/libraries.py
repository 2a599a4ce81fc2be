"""The installed distributions, learnt from folder names so that it is quick."""

from __future__ import annotations

import csv
import functools
import json
import os
import site
import sys
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from nbpress._agent.ledger import listing, signature
from nbpress._base.files import Json

BY_CONTENT = "from a path or git"
_MOST_RECORDS = 4096


class Libraries:
    def __init__(self) -> None:
        standard = {sysconfig.get_path(name) for name in ("stdlib", "platstdlib")}
        if os.name == "nt":
            standard.add(str(Path(sys.base_prefix, "DLLs")))
        self.standard = [Path(folder) for folder in sorted(standard)]
        usual = {*site.getsitepackages(), site.getusersitepackages()}
        usual -= {sys.prefix, sys.base_prefix}  # Windows lists these, which hold all the others.
        self.sites: list[Path] = []
        """The site-packages folders, in the order of `sys.path`."""
        for folder in dict.fromkeys(sys.path):
            if folder in usual or Path(folder).name in ("site-packages", "dist-packages"):
                self.sites.append(Path(folder).absolute())
        self._site_prefixes = [f"{folder}{os.sep}" for folder in self.sites]
        self._is_edited: dict[str, bool] = {}

    @property
    def folders(self) -> list[str]:
        return [str(folder) for folder in (*self.sites, *self.standard)]

    @functools.cached_property
    def entries(self) -> dict[Path, list[str]]:
        return {folder: listing(str(folder)) or [] for folder in self.sites}

    @functools.cached_property
    def distributions(self) -> dict[str, Path]:
        """The ".dist-info" folder of each distribution, by its name in lower case."""
        found: dict[str, Path] = {}
        for folder, entries in self.entries.items():
            for entry in entries:
                if entry.endswith(".dist-info"):
                    name, _, _ = entry.partition("-")
                    found.setdefault(name.lower(), folder / entry)
        return found

    @functools.cached_property
    def _direct_urls(self) -> dict[str, Json]:
        """Where each distribution came from, for those that came from a path or git."""
        found = {}
        for name, info in self.distributions.items():
            file = info / "direct_url.json"
            if file.is_file():
                found[name] = _read_json(file)
        return found

    @functools.cached_property
    def editable_folders(self) -> dict[str, Path]:
        found = {}
        for name, folder in self.origins.items():
            if self._direct_urls[name].get("dir_info", {}).get("editable"):
                found[name] = folder
        return found

    @functools.cached_property
    def origins(self) -> dict[str, Path]:
        """The folder or wheel on this machine from which each distribution was installed."""
        found = {}
        for name, direct in self._direct_urls.items():
            url = str(direct.get("url"))
            if url.startswith("file:"):
                found[name] = Path(url2pathname(urlsplit(url).path))
        return found

    @functools.cached_property
    def owners(self) -> dict[str, set[str]]:
        """The distributions that have files under each top-level entry."""
        found: dict[str, set[str]] = {}
        for name, info in self.distributions.items():
            record = f"{info}/RECORD"
            for top in _top_level_entries(record, *(signature(record) or ())):
                found.setdefault(top, set()).add(name)
        return found

    @functools.cached_property
    def importable(self) -> set[str]:
        """The top-level names in site-packages, without their suffixes."""
        return {entry.partition(".")[0] for entries in self.entries.values() for entry in entries}

    def version(self, name: str) -> str | None:
        """Return a distribution's version number, or None if it is not installed.

        For one from a path or git, whose number says nothing about its code, return `BY_CONTENT`.
        """
        if name in self._direct_urls:
            return BY_CONTENT
        return self.number(name) if name in self.distributions else None

    def number(self, name: str) -> str:
        """Return a distribution's version number, even where that says nothing about its code."""
        info = self.distributions.get(name)
        return info.stem.partition("-")[2] if info else ""

    def edited(self, modules: list[str]) -> list[str]:
        """Return those of the installed files that are newer than their installation."""
        for name in modules:
            if name not in self._is_edited:
                self._is_edited[name] = self._is_newer_than_record(name)
        return [name for name in modules if self._is_edited[name]]

    def _is_newer_than_record(self, name: str) -> bool:
        site, installed_ns = self._installations.get(name.partition("/")[0], ("", 0))
        state = signature(f"{site}/{name}")
        return bool(site and state and state[1] > installed_ns)

    @functools.cached_property
    def _installations(self) -> dict[str, tuple[str, int]]:
        """For each top-level entry: its site-packages folder, and when it was last installed."""
        found = {}
        for top, names in self.owners.items():
            infos = [self.distributions[name] for name in names]
            states = filter(None, (signature(f"{info}/RECORD") for info in infos))
            found[top] = str(infos[0].parent), max((state[1] for state in states), default=0)
        return found

    def within_site(self, path: str) -> str | None:
        """Return the path from its site-packages folder, if it lies in one."""
        for prefix in self._site_prefixes:
            if path.startswith(prefix):
                return path.removeprefix(prefix).replace(os.sep, "/")
        return None


def _read_json(file: Path) -> Json:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return {}


@functools.lru_cache(maxsize=_MOST_RECORDS)
def _top_level_entries(record: str, *_state: int) -> frozenset[str]:
    """Return the top-level entries that a RECORD file lists.

    `_state` is the file's signature, which makes the cache read it again after an upgrade.
    """
    try:
        text = Path(record).read_text("utf-8", "replace")
    except OSError:
        return frozenset()
    starts = {line.partition("/")[0] for line in text.splitlines() if line}
    return frozenset(row[0] if row else "" for row in csv.reader(starts))


def environments_apart_from(root: Path) -> list[str]:
    """Return Python's own folders, except one that holds the project, as /usr may."""
    return [folder for folder in (sys.prefix, sys.base_prefix) if not root.is_relative_to(folder)]
