"""Which notebooks to lint, and what surrounds each: its Sphinx project and repository, if any."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git, globs
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import absolute
from nbpress._base.git import parse_address
from nbpress._commands import console
from nbpress._commands.lint import notebooks
from nbpress._commands.lint.destinations import Destinations
from nbpress._commands.lint.stock_nbsphinx import StockHeadings
from nbpress._markdown.scan import scan_cells
from nbpress._markdown.targets import nearest_file
from nbpress._notebook.pairing import Pair
from nbpress._notebook.read import Converter, read_notebook
from nbpress._page.repository import Repository
from nbpress._project.project import Project
from nbpress._project.schema import Settings
from nbpress._project.settings import load


class Site:
    """The Sphinx project and the repository around a notebook. Either may be absent."""

    def __init__(self, settings: Settings, docs: Path | None, stock_nbsphinx: bool | None) -> None:
        """`docs` is a source folder that was found; `stock_nbsphinx` is from the command line."""
        self._has_source_folder = bool(docs or settings.docs or settings.mount)
        self.project = Project(settings, docs if self._has_source_folder else settings.root)
        uses_nbpress = settings.has_file or self.project.conf_mentions("nbpress")
        is_built = self._has_source_folder and uses_nbpress
        self.destinations = Destinations(self.project, is_built)

        asked = stock_nbsphinx
        if asked is None:
            asked = settings.lint.stock_nbsphinx
        self.is_stock_checked = settings.renderer == "nbsphinx" if asked is None else asked
        """Whether to report what only stock nbsphinx breaks."""
        self.accepts_labels = is_built and not asked
        """Whether a link to a label passes. Stock nbsphinx breaks it, but nbpress does not."""

        self.pair = functools.cache(self._pair)
        self.headings = functools.cache(self._headings)

    def _pair(self, path: Path) -> Pair | None:
        """Return the pair that a file belongs to, or None if the file is no notebook."""
        pairs = notebooks.among([path])
        if not pairs:
            return None
        return self.project.without_unpaired(pairs[0])

    def publishes(self, path: Path) -> bool:
        return self._has_source_folder and self.project.site_path(path) is not None

    @property
    def has_smart_quotes(self) -> bool:
        return self.project.settings.sphinx.smartquotes

    def is_page(self, path: Path) -> bool:
        return path.suffix in (".ipynb", ".rst") or self.pair(path) is not None

    def page_source(self, path: Path) -> Path:
        """Return the file of a pair that Sphinx reads: the .ipynb, unless that is excluded."""
        pair = self.pair(path)
        if not pair:
            return path
        for file in pair.paths:
            if file.is_file() and not self.project.is_hidden_from_sphinx(file):
                return file
        if self.publishes(path):
            return path
        return pair.source

    def _headings(self, path: Path) -> StockHeadings | None:
        """Return another notebook's headings. None for any other file, and for a damaged one."""
        pair = self.pair(path)
        if not pair:
            return None
        try:
            cells = read_notebook(pair.source, pair.source.name).cells
            return StockHeadings(cells, scan_cells(cells, pair.source.name))
        except ProjectError:  # It is reported when it is linted itself.
            return None

    @functools.cached_property
    def repository_root(self) -> Path | None:
        return git.top_level(self.project.root)

    @functools.cached_property
    def repository_names(self) -> set[str]:
        """The repository's names, by its git remotes and the `repository` setting.

        They leave out the owner, so that a fork counts as the same repository.
        """
        remotes = git.ask(self.project.root, "config", "--get-regexp", r"^remote\..*\.url$") or ""
        texts = [line.partition(" ")[2] for line in remotes.splitlines()]
        addresses = map(parse_address, [*texts, self.project.settings.repository])
        return {address.name.rpartition("/")[2].lower() for address in addresses if address}

    def repository_page(self, path: Path) -> str | None:
        """Return the address of a committed file or folder on GitHub or GitLab."""
        if not (self._repository and self._repository.holds(path)):
            return None
        return self._repository.url(path, "tree" if path.is_dir() else "blob").removesuffix("/.")

    @functools.cached_property
    def _repository(self) -> Repository | None:
        """The repository on GitHub or GitLab that the settings name, if they name one.

        Git is not asked: a remote may be a fork, and `--fix` must not link to a fork.
        """
        settings = self.project.settings
        address = parse_address(settings.repository)
        if not address or not (address.host == "github.com" or "gitlab" in address.host):
            return None
        top = self.repository_root or self.project.root
        return Repository(address, settings.ref or "HEAD", is_branch=False, top=top)


class Sites:
    """Notebooks named on the command line may belong to several projects, or to none."""

    def __init__(self, stock_nbsphinx: bool | None) -> None:
        self._stock_nbsphinx = stock_nbsphinx
        self._by_folder: dict[Path, Site] = {}
        self._by_project: dict[tuple[Path, Path | None], Site] = {}

    def around(self, folder: Path) -> Site:
        if folder not in self._by_folder:
            settings = load(folder)
            is_declared = bool(settings.docs or settings.mount)
            docs = None if is_declared else _source_folder(folder)
            key = (settings.root, docs)
            if key not in self._by_project:
                self._by_project[key] = Site(settings, docs, self._stock_nbsphinx)
            self._by_folder[folder] = self._by_project[key]
        return self._by_folder[folder]


def _source_folder(start: Path) -> Path | None:
    """Return Sphinx's source folder at or above `start`, within the same repository."""
    folders = []
    for folder in (start, *start.parents):
        folders.append(folder)
        if (folder / ".git").exists():
            break
    for folder in folders:
        if (folder / "conf.py").is_file():
            return folder
    # Sphinx's -c option lets conf.py live elsewhere, so take the topmost folder with an index.
    for folder in reversed(folders):
        if (folder / "index.rst").is_file():
            return folder
    return None


@dataclass(frozen=True)
class LintSubject:
    pair: Pair
    site: Site
    converter: Converter | None = None
    unpaired: tuple[Path, ...] = ()
    """Files of its Jupytext pair that the settings leave out."""


def in_project(start: Path, stock_nbsphinx: bool | None) -> list[LintSubject]:
    project, sites = Project.find(start), Sites(stock_nbsphinx)
    console.warn_if_empty(project)
    return [
        LintSubject(source.pair, sites.around(source.path.parent), source.converter)
        for source in project.pages
    ]


def at_paths(paths: list[Path], stock_nbsphinx: bool | None) -> list[LintSubject]:
    """Return the notebooks in the files and folders on the command line."""
    files: list[Path] = []
    for path in paths:
        files += _files(path)
    pairs = notebooks.among(list(dict.fromkeys(files)))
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
