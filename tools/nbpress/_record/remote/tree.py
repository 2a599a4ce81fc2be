"""Which files travel: the working tree as git sees it, and the watched files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from nbpress._base import git, globs, limits
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import absolute, is_inside, relative
from nbpress._project.project import Project
from nbpress._record.intake import FINISH

_LARGEST_NAMED = 5


@dataclass(frozen=True)
class Tree:
    top: Path
    """Holds the project root and every file. Usually it is the top of the repository."""
    root: Path
    files: list[Path]
    links: dict[Path, str]
    """Each symbolic link, with its target as the other machine needs it."""

    def refuse_for_size(self, cause: str) -> NoReturn:
        largest = sorted(((path.stat().st_size, path) for path in self.files), reverse=True)
        detail = "\n".join(
            f"{size / limits.MEGABYTE:7.1f} MB  {relative(path, self.root)}"
            for size, path in largest[:_LARGEST_NAMED]
        )
        cure = 'name what the notebooks do not need in "leave_behind"; the largest files are'
        raise ProjectError(Problem("record", cause, cure, detail=detail))


def travelling_tree(project: Project, watched: Iterable[str], folders: Iterable[str]) -> Tree:
    """`folders` are those of the notebooks. They and `watched` are named from the project root."""
    root = project.root.resolve()
    repository = _repository(root)
    top = repository or root
    listed = set(_seen_by_git(top) if repository else _unignored(root))
    for folder in (absolute(root / name) for name in folders):
        if not is_inside(folder, top):  # Mounted or linked from elsewhere.
            listed.update(_unignored(folder))
    left_behind, cache = project.settings.leave_behind, project.cache_folder
    paths = {
        path
        for path in listed
        if not (left_behind and globs.matches(relative(path, root), left_behind))
        if not path.is_relative_to(cache) and not _is_export(path)
    }
    needed = {absolute(root / name) for name in watched}
    needed = {path.resolve() if is_inside(path, top) else path for path in needed}
    paths |= needed
    # A link that leads out stays a link, as in a clone, unless what lies behind it is needed.
    paths -= {parent for path in paths for parent in path.parents}
    links = {path: _link_target(path, top) for path in paths - needed if path.is_symlink()}
    files = sorted(path for path in paths - links.keys() if path.is_file())
    tree = Tree(Path(os.path.commonpath([top, *paths])), root, files, links)
    if (size := sum(path.stat().st_size for path in files)) > limits.PROJECT_BYTES:
        tree.refuse_for_size(
            f"the project's {size // limits.MEGABYTE} MB are over the limit of "
            f"{limits.PROJECT_BYTES // limits.MEGABYTE} MB for another machine"
        )
    return tree


def _repository(root: Path) -> Path | None:
    """A repository that ignores the whole project, as one of dotfiles may, is not its own."""
    top = git.top_level(root)
    return top.resolve() if top and git.unignored_files(root) else None


def _seen_by_git(top: Path) -> Iterator[Path]:
    for name in git.unignored_files(top):
        path = top / name
        if path.is_symlink() or not path.is_dir():
            yield path
        elif (path / ".git").exists():  # A submodule.
            yield from _seen_by_git(path)


def _unignored(folder: Path) -> list[Path]:
    """Outside a repository, hidden files and environments stay, and `.gitignore` still holds."""
    with tempfile.TemporaryDirectory() as empty:
        git.ask(Path(empty), "init", "--quiet", "--bare")
        question = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        answer = git.ask(folder, f"--git-dir={empty}", "--work-tree=.", *question) or ""
    ignored = {folder / name for name in answer.split("\0")[:-1]}
    return [path for path in globs.walk(folder) if ignored.isdisjoint([path, *path.parents])]


def _link_target(link: Path, top: Path) -> str:
    """A link into the project must lead into its copy, however it is spelt."""
    return relative(link.resolve(), link.parent) if is_inside(link, top) else str(link.readlink())


def _is_export(path: Path) -> bool:
    """Each export holds the project, so one that held the earlier ones would grow and grow."""
    if path.suffix != ".ipynb" or not path.is_file():
        return False
    return path.stat().st_size < limits.FILE_BYTES and FINISH.encode() in path.read_bytes()
