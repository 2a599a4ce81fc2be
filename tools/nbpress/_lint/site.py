"""What surrounds a notebook: the Sphinx project and repository, if any, and other pages."""

from __future__ import annotations

import contextlib
import functools
import re
from pathlib import Path
from urllib.parse import quote

from nbpress import _settings
from nbpress._base import git, globs
from nbpress._base.errors import ProjectError
from nbpress._base.files import is_inside, read_text, relative
from nbpress._lint import notebooks
from nbpress._lint.page import Page
from nbpress._markdown.targets import PAGE_SUFFIXES
from nbpress._notebooks.model import Cell
from nbpress._notebooks.pairing import Pair
from nbpress._notebooks.read import read_notebook
from nbpress._project import Project

_LABEL = re.compile(
    r"""(?:^|")\((\S+)\)=|^ *\.\. _([^:\n]+):|^[ "]*:(?:name|label): *([\w:.-]+)|\{#([\w:.-]+)""",
    re.MULTILINE,
)
_RST_TITLE = re.compile(r"^ *(\w.*|`.*)\n([!-/:-@\[-`{-~])\2{2,} *$", re.MULTILINE)
_GENERATES_ANCHORS = re.compile(r"^ *(\.\. |[`:]{3,}\{)(auto|py:|include|eval-rst)", re.MULTILINE)
_FORGE = re.compile(r"(?:[a-z+]+://)?(?:[^@/]+@)?(github\.com|gitlab\.com)[:/](.+?)(?:\.git)?/?")


class Site:
    def __init__(self, project: Project, has_source_folder: bool = True) -> None:
        self.project = project
        self._has_source_folder = has_source_folder
        self._pages: dict[Path, Page | None] = {}
        self._pairs: dict[Path, Pair | None] = {}

    def publishes(self, path: Path) -> bool:
        return self._has_source_folder and self.project.site_path(path) is not None

    @property
    def has_smart_quotes(self) -> bool:
        return bool(self.project.conf.get("smartquotes", True))

    def pair(self, path: Path) -> Pair | None:
        if path not in self._pairs:
            self._pairs[path] = next(iter(notebooks.among([path])), None)
        return self._pairs[path]

    def beside(self, path: Path) -> list[Path]:
        try:
            return sorted(path.parent.iterdir())
        except (OSError, ValueError):
            return []

    def is_page(self, path: Path) -> bool:
        return path.suffix in (".ipynb", ".rst") or self.pair(path) is not None

    def page_source(self, path: Path) -> Path:
        """Of a pair, return the file that Sphinx reads: the .ipynb, unless conf.py excludes it."""
        if not (pair := self.pair(path)):
            return path
        existing = (file for file in pair.paths if file.is_file())
        read = (file for file in existing if not self.project.is_hidden_from_sphinx(file))
        return next(read, pair.source if not self.publishes(path) else path)

    def page(self, path: Path) -> Page | None:
        """Return another page for the sake of its headings; None if they cannot be known."""
        if path not in self._pages:
            self._pages[path] = None
            with contextlib.suppress(ProjectError):  # It is reported when it is linted itself.
                if cells := self._cells(path):
                    self._pages[path] = Page(path, path.name, cells, self)
        return self._pages[path]

    def _cells(self, path: Path) -> tuple[Cell, ...]:
        if pair := self.pair(path):
            return read_notebook(pair.source, path.name).cells
        if path.suffix not in PAGE_SUFFIXES:
            return ()
        if _GENERATES_ANCHORS.search(text := read_text(path, path.name)):
            return ()
        if path.suffix == ".rst":
            lines = [f"# {title}" for title, _ in _RST_TITLE.findall(text)]
            text = "\n\n".join(lines + [f"({label})=" for label in _labels(text)])
        return (Cell("markdown", text, 1),)

    @functools.cached_property
    def files(self) -> list[Path]:
        """Where to look for a file that has moved."""
        if self._has_source_folder:
            return self.project.files
        return list(globs.walk(self.project.root))

    @functools.cached_property
    def labels(self) -> set[str]:
        """Every name that a MyST link could mean, in lower case."""
        found: set[str] = set()
        for path in self.files:
            if path.suffix in PAGE_SUFFIXES:
                with contextlib.suppress(ProjectError):
                    found.update(_labels(read_text(path, path.name)))
        return found

    @functools.cached_property
    def repository_root(self) -> Path | None:
        return git.top_level(self.project.root)

    @functools.cached_property
    def repository_names(self) -> set[str]:
        """Without the owner, so that a fork counts as the same repository."""
        remotes = git.ask(self.project.root, "config", "--get-regexp", r"^remote\..*\.url$") or ""
        addresses = [*remotes.splitlines(), self.project.settings.repository or ""]
        names = (address.rstrip("/").rpartition("/")[2] for address in addresses if address)
        return {name.removesuffix(".git").lower() for name in names}

    def repository_page(self, path: Path) -> str | None:
        """Only the setting counts: a git remote may be a fork, which has no place in a source."""
        settings, root = self.project.settings, self.repository_root or self.project.root
        forge = _FORGE.fullmatch(settings.repository or "")
        if not forge or not is_inside(path, root):
            return None
        if self.repository_root and not git.ask(root, "ls-files", "--", str(path)):
            return None
        view = "tree" if path.is_dir() else "blob"
        place = quote(f"{settings.ref or 'HEAD'}/{relative(path, root)}".removesuffix("/."))
        return f"https://{forge[1]}/{forge[2]}/{view}/{place}"


class Sites:
    """Notebooks named on the command line may belong to several projects, or to none."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, Site] = {}
        self._by_project: dict[tuple[Path, Path | None], Site] = {}

    def around(self, folder: Path) -> Site:
        if folder not in self._by_folder:
            located = _settings.load(folder)
            is_declared = bool(located.settings.docs or located.settings.mount)
            docs = None if is_declared else _source_folder(folder)
            site = Site(Project(located, docs), is_declared or bool(docs))
            self._by_folder[folder] = self._by_project.setdefault((located.root, docs), site)
        return self._by_folder[folder]


def _source_folder(start: Path) -> Path | None:
    folders = []
    for folder in (start, *start.parents):
        folders.append(folder)
        if (folder / ".git").exists():
            break
    with_conf = (folder for folder in folders if (folder / "conf.py").is_file())
    # Sphinx's -c option lets conf.py live elsewhere.
    with_index = (folder for folder in reversed(folders) if (folder / "index.rst").is_file())
    return next(with_conf, None) or next(with_index, None)


def _labels(text: str) -> list[str]:
    return ["".join(groups).lower() for groups in _LABEL.findall(text)]
