"""Which files are notebooks, and which of them Jupytext pairs."""

from __future__ import annotations

import functools
import json
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbpress._base import limits
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import Json, absolute, encoding_of, unix_newlines

TEXT_SUFFIXES = frozenset(
    {".md", ".markdown", ".myst", ".mystnb", ".Rmd", ".qmd", ".py", ".jl", ".R", ".r"}
)
_HEADER = re.compile(
    r"\A\n*(?:#!.*\n)?(?:#.*coding.*\n)?(?:<!--\s*\n)?(#? ?)---[ \t]*\n((?s:.*?))^\1---", re.M
)
_DECLARES = re.compile(r"^[# ]*(jupytext:|file_format: *['\"]?mystnb|kernelspec:)", re.MULTILINE)
_HEADER_BYTES = 65536
_FORMATS_IN_HEADER = re.compile(r"^[# ]+formats: *['\"]?([^'\"#\n]+)", re.MULTILINE)
_FORMATS_IN_JSON = re.compile(r'"jupytext"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"formats"\s*:\s*"([^"]+)"')


@dataclass(frozen=True)
class Twin:
    path: Path
    """Need not exist yet."""
    format: str
    """As Jupytext spells it: "md:myst", "py:percent", "md"."""

    @property
    def style(self) -> str:
        return self.format.partition(":")[2]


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
        return Pair(path, tuple(_twin(text) for text in siblings if header_of(_start(text))))
    if path.suffix not in TEXT_SUFFIXES:
        return None
    header = header_of(_start(path))
    declared = _FORMATS_IN_HEADER.search(header)
    pair = _declared_pair(path, declared[1].strip() if declared else None, configs)
    has_ipynb = bool(pair and pair.ipynb and pair.ipynb.is_file())
    if not header:  # A project-wide pairing does not make every README a notebook.
        return pair if has_ipynb else None
    if not has_ipynb and (sibling := path.with_suffix(".ipynb")).is_file():
        return Pair(sibling, (_twin(path),))
    return pair or Pair(None, (_twin(path),))


def _start(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return _lenient_text(file.read(_HEADER_BYTES))
    except OSError:
        return ""


def _lenient_text(data: bytes) -> str:
    return unix_newlines(data.decode(encoding_of(data), "replace"))


def header_of(text: str) -> str:
    """Return the Jupytext header, or "" if there is none."""
    found = _HEADER.match(text)
    return found[2] if found and _DECLARES.search(found[2]) else ""


def format_of(text: str, suffix: str, paired_as: str = "") -> str:
    """Return the format's name, such as "myst", or "" if only the cells can tell."""
    header = header_of(text)
    if named := re.search(r"format_name: *['\"]?(\w+)", header):
        return named[1]
    # Other formats keep these keys under "jupyter".
    if suffix == ".md" and re.search(r"^(jupytext|kernelspec|file_format):", header, re.M):
        return "myst"
    return paired_as


def _twin(path: Path, paired_as: str = "") -> Twin:
    style = format_of(_start(path), path.suffix, paired_as)
    return Twin(path, path.suffix[1:] + (f":{style}" if style not in ("", "markdown") else ""))


def _formats_of_ipynb(path: Path) -> str | None:
    # Not parsed as JSON, so that a damaged notebook still keeps its twin out of the build.
    try:
        with path.open("rb") as file:
            found = _FORMATS_IN_JSON.search(_lenient_text(file.read(limits.FILE_BYTES)))
        return str(json.loads(f'"{found[1]}"')) if found else None
    except (OSError, ValueError):
        return None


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
        with warnings.catch_warnings(action="ignore"):
            config = load_jupytext_config(str(path))
        if config:
            config.default_formats(str(path))  # Only this finds a misspelt format.
    except Exception as error:  # Its parsers for TOML, YAML and JSON each raise their own.
        cause = f"its Jupytext configuration cannot be read ({error})"
        raise UsageError(Problem(path.name, cause, "correct that file")) from None
    return config
