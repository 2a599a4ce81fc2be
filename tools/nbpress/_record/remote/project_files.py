"""Which of the project's files go to another machine, and where its library is among them."""

from __future__ import annotations

import collections
import importlib.util
import os
import posixpath
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from nbpress._base import git, globs, limits
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import absolute, is_inside, relative
from nbpress._project.project import Project
from nbpress._record.freshness import BUILD_PRODUCT
from nbpress._record.intake import FINISH
from nbpress._record.recordable import Recordable

HOW_TO_SEND = 'name it in "watch", or have "setup" make it'
_LARGEST_NAMED = 5


@dataclass(frozen=True)
class Tree:
    top: Path
    """Holds the project root and every file. Usually it is the top of the repository."""
    root: Path
    files: list[Path]
    links: dict[Path, str]
    """Each symbolic link, with its target as the other machine needs it."""

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files)

    def largest_part(self, needed: Iterable[str]) -> tuple[str, int] | None:
        """Return a glob and a size: the largest folder or file that holds nothing `needed`."""
        kept = {part for name in needed for part in (Path(name), *Path(name).parents)}
        sizes = collections.Counter[str]()
        for path in self.files:
            name = Path(relative(path, self.root))
            parts = [part for part in (*reversed(name.parents), name) if part.name != ".."]
            if part := next((part for part in parts if part not in kept), None):
                sizes[part.as_posix() + ("" if part == name else "/**")] += path.stat().st_size
        return sizes.most_common(1)[0] if sizes else None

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
    # A symbolic link is sent as a link, as in a clone, unless a needed file lies behind it.
    paths -= {parent for path in paths for parent in path.parents}
    links = {path: _link_target(path, top) for path in paths - needed if path.is_symlink()}
    files = sorted(path for path in paths - links.keys() if path.is_file())
    return Tree(Path(os.path.commonpath([top, *paths])), root, files, links)


def left_here(recordable: Recordable, names: Iterable[str]) -> list[str]:
    """Return those of the named paths in the repository that do not travel.

    Build products are left out, since the other machine builds or installs its own.
    """
    project = recordable.project
    paths = {
        name: project.root.resolve() / name for name in names if not BUILD_PRODUCT.search(name)
    }
    if not paths:
        return []
    folder = posixpath.dirname(recordable.plan.source.name)
    tree = travelling_tree(project, recordable.watched, [folder])
    sent = {path.resolve() for path in tree.files}
    sent |= {folder for path in sent for folder in path.parents}
    return sorted(
        name
        for name, path in paths.items()
        if absolute(path).is_relative_to(tree.top) and path.resolve() not in sent
    )


def _repository(root: Path) -> Path | None:
    """Return the repository's top, unless it ignores the whole project, as one in ~ may."""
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
    """List a folder outside git, without hidden files, environments and what `.gitignore` names."""
    with tempfile.TemporaryDirectory() as empty:
        git.ask(Path(empty), "init", "--quiet", "--bare")
        question = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        answer = git.ask(folder, f"--git-dir={empty}", "--work-tree=.", *question) or ""
    ignored = {folder / name for name in answer.split("\0")[:-1]}
    return [path for path in globs.walk(folder) if ignored.isdisjoint([path, *path.parents])]


def _link_target(link: Path, top: Path) -> str:
    """Make a link into the project relative, so that it leads into the copy."""
    return relative(link.resolve(), link.parent) if is_inside(link, top) else str(link.readlink())


def _is_export(path: Path) -> bool:
    """Exports are not sent: each holds the project, so they would double it every time."""
    if path.suffix != ".ipynb" or not path.is_file():
        return False
    return path.stat().st_size < limits.FILE_BYTES and FINISH.encode() in path.read_bytes()


def import_folders(tree: Tree, imported: list[str]) -> dict[str, list[str]]:
    """Map each folder from which the project's library is imported to its top-level names.

    `imported` are the libraries that the notebooks import.
    """
    modules = [path for path in tree.files if path.suffix == ".py"]
    homes = dict.fromkeys([tree.root, tree.top])
    sources = [*_used_here(imported), *(home / "src" for home in homes)]
    found = {}
    for folder in dict.fromkeys([*sources, *homes]):
        if not folder.is_relative_to(tree.top):
            continue
        inside = [path.relative_to(folder).parts for path in modules if path.is_relative_to(folder)]
        names = {parts[0].removesuffix(".py") for parts in inside}
        if folder in homes:  # Beside the library lie scripts, and folders of them.
            packages = {parts[0] for parts in inside if parts[1:] == ("__init__.py",)}
            singles = {parts[0].removesuffix(".py") for parts in inside if len(parts) == 1}
            if folder not in sources:
                singles &= set(imported)
            names = packages | singles
        if names := {name for name in names - sys.stdlib_module_names if name.isidentifier()}:
            found[relative(folder, tree.root)] = sorted(names)
    return found


def _used_here(imported: list[str]) -> Iterator[Path]:
    """Yield the folders that an editable install or PYTHONPATH makes this Python import from."""
    yield from (Path(folder).resolve() for folder in sys.path[1:])
    for name in imported:
        spec = importlib.util.find_spec(name) if name not in sys.modules else None
        if spec and spec.origin and spec.has_location:
            is_package = spec.submodule_search_locations is not None
            yield Path(spec.origin).resolve().parents[1 if is_package else 0]
