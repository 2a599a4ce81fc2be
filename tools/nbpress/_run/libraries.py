"""The installed distributions, learnt from folder names so that it is quick."""

from __future__ import annotations

import contextlib
import csv
import functools
import json
import os
import site
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from nbpress._agent.ledger import listing

BY_CONTENT = "from a path or git"


@dataclass(frozen=True)
class Distribution:
    info: Path
    version: str
    """`BY_CONTENT` when the number says nothing about the code."""


class Libraries:
    def __init__(self) -> None:
        standard = {sysconfig.get_path(name) for name in ("stdlib", "platstdlib")}
        if os.name == "nt":
            standard.add(str(Path(sys.base_prefix, "DLLs")))
        self.standard = [Path(folder) for folder in sorted(standard)]
        # On Windows these include Python's own folder, which holds all the others.
        usual = {*site.getsitepackages(), site.getusersitepackages()} - {
            sys.prefix,
            sys.base_prefix,
        }
        self.sites = [
            Path(folder).absolute()
            for folder in dict.fromkeys(sys.path)
            if folder in usual or Path(folder).name in ("site-packages", "dist-packages")
        ]
        self._site_prefixes = [f"{folder}{os.sep}" for folder in self.sites]

    @property
    def folders(self) -> list[str]:
        return [str(folder) for folder in (*self.sites, *self.standard)]

    @functools.cached_property
    def entries(self) -> dict[Path, list[str]]:
        return {folder: listing(str(folder)) or [] for folder in self.sites}

    @functools.cached_property
    def distributions(self) -> dict[str, Distribution]:
        found: dict[str, Distribution] = {}
        for folder, entries in self.entries.items():
            for entry in (entry for entry in entries if entry.endswith(".dist-info")):
                name, _, version = entry.removesuffix(".dist-info").partition("-")
                is_direct = (folder / entry / "direct_url.json").is_file()
                distribution = Distribution(folder / entry, BY_CONTENT if is_direct else version)
                found.setdefault(name.lower(), distribution)
        return found

    @functools.cached_property
    def editable_folders(self) -> dict[str, Path]:
        folders = {name: self.source_folder(name, editable=True) for name in self.distributions}
        return {name: folder for name, folder in folders.items() if folder}

    def source_folder(self, name: str, editable: bool = False) -> Path | None:
        """Return the folder from which a distribution was installed, if it was from one."""
        if self.version(name) == BY_CONTENT:
            with contextlib.suppress(OSError, ValueError, KeyError):
                origin = json.loads(
                    (self.distributions[name].info / "direct_url.json").read_bytes()
                )
                if origin["dir_info"].get("editable") or not editable:
                    return Path(url2pathname(urlsplit(origin["url"]).path))
        return None

    @functools.cached_property
    def owners(self) -> dict[str, set[str]]:
        """The distributions that have files under each top-level entry."""
        found: dict[str, set[str]] = {}
        for name, distribution in self.distributions.items():
            try:
                record = (distribution.info / "RECORD").read_text("utf-8", "replace")
            except OSError:
                continue
            tops = {line.partition("/")[0] for line in record.splitlines() if line}
            for row in csv.reader(tops):
                found.setdefault(row[0] if row else "", set()).add(name)
        return found

    @functools.cached_property
    def importable(self) -> set[str]:
        return {entry.partition(".")[0] for entries in self.entries.values() for entry in entries}

    def version(self, name: str) -> str | None:
        distribution = self.distributions.get(name)
        return distribution.version if distribution else None

    def within_site(self, path: str) -> str | None:
        """Return the path from its site-packages folder, if it lies in one."""
        for prefix in self._site_prefixes:
            if path.startswith(prefix):
                return path.removeprefix(prefix).replace(os.sep, "/")
        return None
