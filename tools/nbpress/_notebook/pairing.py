"""Which files are notebooks, and which of them Jupytext pairs."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import limits
from nbpress._base.files import Json, absolute, unix_newlines
from nbpress._notebook.jupytext_internals import (
    default_formats,
    forget_configs,
    paired_files,
    script_suffix,
)

_MARKDOWN_SUFFIXES = frozenset({".md", ".markdown", ".myst", ".mystnb", ".Rmd", ".qmd"})
TEXT_SUFFIXES = _MARKDOWN_SUFFIXES | {".py", ".jl", ".R", ".r"}
_HEADER = re.compile(
    r"\A\n*(?:#!.*\n)?(?:#.*coding.*\n)?(?:<!--\s*\n)?(#? ?)---[ \t]*\n((?s:.*?))^\1---", re.M
)
_DECLARES = re.compile(r"^[# ]*(jupytext:|file_format: *['\"]?mystnb|kernelspec:)", re.MULTILINE)
_HEADER_BYTES = 65536
_FORMATS_IN_HEADER = re.compile(r"^[# ]+formats: *['\"]?([^'\"#\n]+)", re.M)
_LANGUAGE_IN_HEADER = re.compile(r"^ +(?:main_)?language: *['\"]?([^'\"\s]+)", re.MULTILINE)
_DEPENDS_ON_LANGUAGE = re.compile(r"\b(auto|script)\b")


@dataclass(frozen=True)
class Twin:
    """A text file that holds the same notebook as an .ipynb, or that stands alone."""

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
        paths = [twin.path for twin in self.twins]
        if self.ipynb:
            paths.insert(0, self.ipynb)
        return paths

    @functools.cached_property
    def source(self) -> Path:
        """The page's source: the .ipynb if it exists."""
        return next(path for path in self.paths if path.is_file())


def find_pairs(files: Iterable[Path]) -> list[Pair]:
    """Group the notebooks among `files`, adding twins that are not among them."""
    forget_configs()  # Every command and build starts here, also in a process that stays alive.
    pairs: dict[Path, Pair] = {}
    claimed: set[Path] = set()
    # Text files go first: Colab may drop `formats` from the .ipynb, while the header keeps it.
    for path in sorted(map(absolute, files), key=lambda path: (path.suffix == ".ipynb", path)):
        if path in claimed or not path.is_file():
            continue
        pair = _pair_of(path)
        if not pair:
            continue
        claimed.update(pair.paths)
        if pair.ipynb and pair.ipynb in pairs:  # Two text files each name the same .ipynb.
            twins = {twin.path: twin for twin in (*pairs[pair.ipynb].twins, *pair.twins)}
            pair = Pair(pair.ipynb, tuple(twins.values()))
        pairs[pair.ipynb or path] = pair
    return sorted(pairs.values(), key=lambda pair: pair.source)


def _pair_of(path: Path) -> Pair | None:
    """Return the pair that a file belongs to, or None if the file is no notebook."""
    if path.suffix == ".ipynb":
        return _pair_of_ipynb(path)
    if path.suffix in TEXT_SUFFIXES:
        return _pair_of_text(path)
    return None


def _pair_of_ipynb(path: Path) -> Pair:
    """Return the declared pair, or else pair the file with text notebooks of the same name."""
    declared = _declared_pair(path, _formats_of_ipynb(path))
    if declared:
        return declared
    twins = []
    for suffix in sorted(TEXT_SUFFIXES):
        sibling = path.with_suffix(suffix)
        if header_of(_start(sibling)):
            twins.append(_twin(sibling))
    return Pair(path, tuple(twins))


def _pair_of_text(path: Path) -> Pair | None:
    header = header_of(_start(path))
    declared = _FORMATS_IN_HEADER.search(header)
    formats = declared[1].strip() if declared else None
    pair = _declared_pair(path, formats)
    has_ipynb = bool(pair and pair.ipynb and pair.ipynb.is_file())
    if not header and not has_ipynb:
        return None  # A project-wide pairing does not make every README a notebook.
    sibling = path.with_suffix(".ipynb")
    if not has_ipynb and sibling.is_file():
        return Pair(sibling, (_twin(path),))
    return pair or Pair(None, (_twin(path),))


def _start(path: Path, size: int = _HEADER_BYTES) -> str:
    """Return the file's first bytes as text. A damaged file is reported when it is read in full."""
    try:
        with path.open("rb") as file:
            data = file.read(size)
    except OSError:
        return ""
    # Without its zeros, a header shows in UTF-16 too. So that file is refused, not passed over.
    text = data.decode("utf-8-sig", "ignore").replace("\0", "")
    return unix_newlines(text)


def header_of(text: str) -> str:
    """Return the Jupytext header, or "" if there is none."""
    found = _HEADER.match(text)
    if found and _DECLARES.search(found[2]):
        return found[2]
    return ""


def format_of(text: str, suffix: str, paired_as: str = "") -> str:
    """Return the format's name, such as "myst", or "" if only the cells can tell."""
    header = header_of(text)
    named = re.search(r"format_name: *['\"]?(\w+)", header)
    if named:
        return named[1]
    # Other formats keep these keys under "jupyter".
    if suffix == ".md" and re.search(r"^(jupytext|kernelspec|file_format):", header, re.M):
        return "myst"
    return paired_as


def _twin(path: Path, paired_as: str = "") -> Twin:
    style = format_of(_start(path), path.suffix, paired_as)
    extension = path.suffix[1:]
    if style in ("", "markdown"):
        return Twin(path, extension)
    return Twin(path, f"{extension}:{style}")


def _metadata_of_ipynb(path: Path) -> Json:
    """Return the notebook's metadata, or {} if it is damaged. A full read reports the damage."""
    try:
        return dict(json.loads(_start(path, limits.FILE_BYTES))["metadata"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}


def _formats_of_ipynb(path: Path) -> str | None:
    match _metadata_of_ipynb(path):
        case {"jupytext": {"formats": str(formats)}}:
            return formats
    return None


def _declared_pair(path: Path, formats: str | None) -> Pair | None:
    """Return the pair that the file's own `formats`, or else the project's, put it in."""
    formats = formats or default_formats(path)
    if not formats:
        return None
    if _DEPENDS_ON_LANGUAGE.search(formats):
        members = paired_files(path, formats, _language_metadata(path))
        # Go by the .ipynb's language: `model.py` is no twin of a Julia notebook `model.ipynb`.
        ipynb = _ipynb_among(members)
        if ipynb and ipynb != path and ipynb.is_file():
            members = paired_files(path, formats, _language_metadata(ipynb))
    else:
        members = paired_files(path, formats, {})
    ipynb = _ipynb_among(members)
    twins = tuple(_twin(member, style) for member, style in members.items() if member != ipynb)
    if len(members) <= 1:
        return None
    return Pair(ipynb, twins)


def _ipynb_among(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.suffix == ".ipynb"), None)


def _language_metadata(path: Path) -> Json:
    """Return notebook metadata that names the file's language: Python, if the file names none."""
    suffix: str | None = path.suffix
    if path.suffix == ".ipynb":
        try:
            suffix = script_suffix(_metadata_of_ipynb(path))
        except (ValueError, LookupError, TypeError, AttributeError):
            suffix = None  # Reading the notebook will say what is wrong with it.
    elif path.suffix in _MARKDOWN_SUFFIXES:
        named = _LANGUAGE_IN_HEADER.search(header_of(_start(path)))
        suffix = script_suffix({"kernelspec": {"language": named[1]}}) if named else None
    return {"language_info": {"file_extension": suffix or ".py"}}
