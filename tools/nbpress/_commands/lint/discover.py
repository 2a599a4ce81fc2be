"""Decide which notebooks to lint."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import absolute
from nbpress._commands.lint import notebooks
from nbpress._commands.lint.site import Site, Sites
from nbpress._markdown.targets import nearest_file
from nbpress._notebook.pairing import Pair
from nbpress._notebook.read import Converter
from nbpress._project.project import Project


@dataclass(frozen=True)
class LintSubject:
    pair: Pair
    site: Site
    converter: Converter | None = None
    unpaired: tuple[Path, ...] = ()
    """Files of its Jupytext pair that the settings leave out."""


def in_project(start: Path, stock_nbsphinx: bool | None) -> list[LintSubject]:
    project, sites = Project.find(start), Sites(stock_nbsphinx)
    return [
        LintSubject(source.pair, sites.around(source.path.parent), source.converter)
        for source in project.sources
    ]


def at_paths(paths: list[Path], stock_nbsphinx: bool | None) -> list[LintSubject]:
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    pairs = notebooks.among(files)
    # A file that several symlinks lead to is fixed once.
    by_file = {pair.source.resolve(): pair for pair in reversed(pairs)}
    sites = Sites(stock_nbsphinx)
    pairs = sorted(by_file.values(), key=lambda pair: pair.source)
    return [_subject(pair, sites.around(pair.source.parent)) for pair in pairs]


def _subject(whole: Pair, site: Site) -> LintSubject:
    pair = site.project.without_unpaired(whole)
    return LintSubject(pair, site, unpaired=tuple(set(whole.paths) - set(pair.paths)))


def _files(argument: Path) -> Iterator[Path]:
    path = absolute(argument)
    if path.is_dir():
        yield from globs.walk(path)
    elif path.exists():
        yield path
    else:
        match = nearest_file(str(argument), Path.cwd(), [])
        cure = f'did you mean "{match}"?' if match else "name a notebook or a folder"
        raise UsageError(Problem(str(argument), "no such file or folder", cure))
