"""Which files are notebooks, and which of them Jupytext pairs."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import Json, absolute, unix_newlines

TEXT_SUFFIXES = frozenset({".md", ".myst", ".mystnb", ".Rmd", ".qmd", ".py", ".jl", ".R", ".r"})
_HEADER = re.compile(r"\A(?:#!.*\n)?(?:#.*coding.*\n)?(#? ?)---\s*\n(.*?)^\1---", re.S | re.M)
_DECLARES = re.compile(r"^[# ]*(jupytext:|file_format: *['\"]?mystnb|kernelspec:)", re.MULTILINE)
_FORMATS_IN_HEADER = re.compile(r"^[# ]+formats: *['\"]?([^'\"\n]+)", re.MULTILINE)
_FORMATS_IN_JSON = re.compile(
    rb'"jupytext"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"formats"\s*:\s*"([^"]+)"'
)


@dataclass(frozen=True)
class Twin:
    path: Path
    """Need not exist yet."""
    format: str
    """As Jupytext spells it: "md:myst", "py:percent", "md"."""


@dataclass(frozen=True)
class Pair:
    """The files of one notebook. At least one of them exists."""

    ipynb: Path | None
    twins: tuple[Twin, ...] = ()

    @property
    def paths(self) -> list[Path]:
        return [*([self.ipynb] if self.ipynb else []), *(twin.path for twin in self.twins)]

    @functools.cached_property
    def source(self) -> Path:
        """The page's source: the .ipynb if it exists."""
        return next(path for path in self.paths if path.is_file())


def find_pairs(files: Iterable[Path]) -> list[Pair]:
    """Group the notebooks among `files`, adding twins that are not among them."""
    configs: dict[Path, Any] = {}
    pairs: list[Pair] = []
    claimed: set[Path] = set()
    # Text files go first: a header is a pairing that the .ipynb may have lost.
    for path in sorted(map(absolute, files), key=lambda path: (path.suffix == ".ipynb", path)):
        if path in claimed or not path.is_file() or not (pair := _pair_of(path, configs)):
            continue
        claimed.update(pair.paths)
        sharing = next((p for p in pairs if p.ipynb == pair.ipynb), None) if pair.ipynb else None
        if sharing:
            pairs.remove(sharing)
            twins = {twin.path: twin for twin in (*sharing.twins, *pair.twins)}
            pair = Pair(pair.ipynb, tuple(twins.values()))
        pairs.append(pair)
    return sorted(pairs, key=lambda pair: pair.source)


def _pair_of(path: Path, configs: dict[Path, Any]) -> Pair | None:
    if path.suffix == ".ipynb":
        if pair := _declared_pair(path, _formats_of_ipynb(path), configs):
            return pair
        siblings = (path.with_suffix(suffix) for suffix in sorted(TEXT_SUFFIXES))
        return Pair(path, tuple(_twin(text) for text in siblings if _header(text)))
    if path.suffix not in TEXT_SUFFIXES:
        return None
    header = _header(path)
    declared = _FORMATS_IN_HEADER.search(header)
    pair = _declared_pair(path, declared[1].strip() if declared else None, configs)
    has_ipynb = bool(pair and pair.ipynb and pair.ipynb.is_file())
    if not header:  # A project-wide pairing does not make every README a notebook.
        return pair if has_ipynb else None
    if not has_ipynb and (sibling := path.with_suffix(".ipynb")).is_file():
        return Pair(sibling, (_twin(path),))
    return pair or Pair(None, (_twin(path),))


def _header(path: Path) -> str:
    """Return the file's Jupytext header, or "" if it has none."""
    try:
        with path.open("rb") as file:
            start = unix_newlines(file.read(16384).decode("utf-8-sig", "replace"))
    except OSError:
        return ""
    found = _HEADER.match(start.lstrip("\n"))
    return found[2] if found and _DECLARES.search(found[2]) else ""


def _twin(path: Path, named: str = "") -> Twin:
    header = _header(path)
    in_header = re.search(r"format_name: *['\"]?(\w+)", header)
    style = in_header[1] if in_header else named or ("myst" if "mystnb" in header else "")
    return Twin(path, path.suffix[1:] + (f":{style}" if style not in ("", "markdown") else ""))


def _formats_of_ipynb(path: Path) -> str | None:
    # Not parsed as JSON, so that a damaged notebook still keeps its twin out of the build.
    try:
        with path.open("rb") as file:
            start = file.read(65536)
            file.seek(max(0, path.stat().st_size - 1048576))
            found = _FORMATS_IN_JSON.search(start) or _FORMATS_IN_JSON.search(file.read())
    except OSError:
        return None
    return found[1].decode("utf-8", "replace").replace("\\/", "/") if found else None


def _declared_pair(path: Path, formats: str | None, configs: dict[Path, Any]) -> Pair | None:
    from jupytext.formats import JupytextFormatError, long_form_multiple_formats
    from jupytext.paired_paths import InconsistentPath, find_base_path_and_format, paired_paths

    if not formats:
        if path.parent not in configs:
            configs[path.parent] = jupytext_config(path)
        config = configs[path.parent]
        if not (formats := config and config.default_formats(str(path))):
            return None
    python = {"language_info": {"name": "python", "file_extension": ".py"}}
    try:
        wanted: list[Json] = long_form_multiple_formats(formats, python)
        _, own = find_base_path_and_format(str(path), wanted)
        members = [(absolute(name), fmt) for name, fmt in paired_paths(str(path), own, wanted)]
    except (InconsistentPath, JupytextFormatError):
        return None  # A file copied out of its pairing is a notebook of its own.
    ipynb = next((member for member, _ in members if member.suffix == ".ipynb"), None)
    twins = tuple(_twin(p, fmt.get("format_name", "")) for p, fmt in members if p != ipynb)
    return Pair(ipynb, twins) if len(members) > 1 else None


def jupytext_config(path: Path) -> Any:
    """Return the Jupytext configuration that applies to the file, or None."""
    from jupytext.config import load_jupytext_config

    try:
        return load_jupytext_config(str(path))
    except Exception as error:  # Its parsers for TOML, YAML and JSON each raise their own.
        cause = f"its Jupytext configuration cannot be read ({error})"
        raise UsageError(Problem(path.name, cause, "correct that file")) from None
