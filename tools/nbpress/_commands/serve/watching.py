"""Wait for the author to save a file."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

import watchfiles

from nbpress._base import git, globs
from nbpress._base.errors import ProjectError
from nbpress._base.files import relative
from nbpress._project.project import Project

# Besides caches, hidden files are editors' drafts and writes still in progress.
_NEVER_WATCHED = re.compile(
    r"/(__pycache__|\.ipynb_checkpoints|jupyter_execute|node_modules)(/|$)"
    r"|/\.(git|hg|svn|idea|vscode|nox|tox|venv|pytype|(mypy|ruff|pytest)_cache)/"
    r"|^/venv/|/\.[^/]*$|~$"
)
_PAGE_SUFFIXES = (".rst", ".md", ".ipynb")
_QUIET_MILLISECONDS = 25
"""A save counts as complete once no other file has changed for this long."""


class SavedFiles:
    """Collects changes from the moment of `restart` on, also while a build is running."""

    def __init__(
        self, project: Project, also: list[Path], is_ignored: Callable[[str], bool]
    ) -> None:
        self._root = project.root
        self._generated = [(project.docs / "_build").resolve(), project.cache_folder.resolve()]
        self._always = [project.docs, *also]
        self._is_ignored = is_ignored
        self._places: list[Path] = []
        self._notebook_files: set[Path] = set()
        self._batches: Generator[set[tuple[watchfiles.Change, str]], None, None] | None = None

    def restart(self) -> None:
        """Work out again what to watch, and forget the changes so far.

        The settings may name new folders. And a file that is watched by itself is lost from sight
        when an editor replaces it.
        """
        with contextlib.suppress(ProjectError):  # The build reports what is wrong.
            project = Project.find(self._root)
            self._places = list(_watched(project))
            notebook_files: set[Path] = set()
            for source in project.all_sources:
                notebook_files.update(path.resolve() for path in source.files)
            self._notebook_files = notebook_files
        self.close()
        places = [*self._always, *self._places, *self._root.glob("*.toml")]
        self._batches = watchfiles.watch(
            *{place.resolve() for place in places if place.exists()},
            watch_filter=None,
            step=_QUIET_MILLISECONDS,
            rust_timeout=_QUIET_MILLISECONDS,
            yield_on_timeout=True,
        )
        next(self._batches)  # Only this starts the watch.

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def wait(self) -> dict[Path, bool]:
        """Wait until files have changed since the last call.

        Return a flag for each changed file. It is True for a page or an editor's draft, whose
        change affects neither what to watch nor which notebooks are pairs.
        """
        assert self._batches
        changed: dict[Path, bool] = {}
        while not changed:
            batch = next(self._batches)
            for change, name in batch:
                path = Path(name)
                if change == watchfiles.Change.modified and path.is_dir():
                    continue  # Some systems report the folder along with each file in it.
                if self._is_wanted(path):
                    is_draft = (watchfiles.Change.added, name) in batch and not path.exists()
                    changed[path.resolve()] = is_draft or self._is_page(path.resolve())
        return changed

    def _is_page(self, path: Path) -> bool:
        if path in self._places:  # It is watched by itself, which a `restart` has to renew.
            return False
        return path.suffix in _PAGE_SUFFIXES or path in self._notebook_files

    def _is_wanted(self, path: Path) -> bool:
        if any(path.is_relative_to(folder) for folder in self._generated):
            return False
        # The project itself may lie in a folder with any name.
        name = "/" + relative(path, self._root.resolve())
        return not _NEVER_WATCHED.search(name) and not self._is_ignored(str(path))


def _watched(project: Project) -> Iterator[Path]:
    """Yield what to watch besides the docs folder, in which no symbolic link is followed."""
    root = project.root
    files: list[Path] = []
    for source in project.all_sources:
        files += source.pair.paths
    files += [*root.glob("*/__init__.py"), *root.glob("src/*/__init__.py")]
    patterns: set[str] = set()
    for policy in project.settings.policy:
        patterns.update(policy.watch)
    for pattern in patterns:
        files += globs.files(root, pattern)
    files += [root / project.settings_file, *root.glob("*.py")]
    # A notebook may read any of these.
    files += [root / name for name in git.unignored_files(root) if not name.startswith(".")]

    # Watch the folder of each file, but not the root: it may hold environments, which are large.
    places = set(project.mounts.values())
    for path in files:
        if path.exists():
            places.add(path if path.parent == root else path.parent)
    places = {place.resolve() for place in places}

    watched = places | {project.docs}
    for place in sorted(places - {project.docs}):
        is_in_a_watched_folder = not watched.isdisjoint(place.parents)
        if not is_in_a_watched_folder:
            yield place
