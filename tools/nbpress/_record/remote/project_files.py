"""Which of the project's files go to another machine, and where its library is among them.

Only these travel: what git tracks, the notebook's own pair, and what `watch` names. Any other file
may be private, such as an `.env` that nobody has added to `.gitignore`.
"""

from __future__ import annotations

import collections
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from nbpress._base import git, globs, limits
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import absolute, is_inside, relative
from nbpress._record.freshness import BUILD_PRODUCT
from nbpress._record.intake import FINISH
from nbpress._record.recordable import Recordable

HOW_TO_SEND = 'name it in "watch", `git add` it, or have "setup" make it'
_LARGEST_NAMED = 5


@dataclass(frozen=True)
class Tree:
    """The files of a project that are sent to another machine, and those that are not."""

    top: Path
    """Holds the project root and every file. Usually it is the top of the repository."""
    root: Path
    files: list[Path]
    links: dict[Path, str]
    """Each symbolic link, with its target as the other machine needs it."""
    untracked: list[Path]
    """The files that stay although nobody said so in `.gitignore` or `leave_behind`."""
    outside_git: list[Path]
    """The project's folder, or folders linked into it, if they are in no repository."""

    def is_outside_git(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.outside_git)

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files)

    def largest_part(self, needed: Iterable[str]) -> tuple[str, int] | None:
        """Return a glob and a size: the largest folder or file that holds nothing `needed`."""
        kept: set[Path] = set()
        for name in needed:
            kept.update((Path(name), *Path(name).parents))
        sizes = collections.Counter[str]()
        for path in self.files:
            glob = _widest_glob(Path(relative(path, self.root)), kept)
            if glob:
                sizes[glob] += path.stat().st_size
        if not sizes:
            return None
        return sizes.most_common(1)[0]

    def refuse_for_size(self, cause: str) -> NoReturn:
        largest = sorted(((path.stat().st_size, path) for path in self.files), reverse=True)
        detail = "\n".join(
            f"{size / limits.MEGABYTE:7.1f} MB  {relative(path, self.root)}"
            for size, path in largest[:_LARGEST_NAMED]
        )
        cure = 'name what the notebooks do not need in "leave_behind"; the largest files are'
        raise ProjectError(Problem("record", cause, cure, detail=detail))


def _widest_glob(file: Path, kept: set[Path]) -> str | None:
    """Return a glob for the file's topmost folder that is not `kept`, or else for the file."""
    for folder in reversed(file.parents):
        if folder.name != ".." and folder not in kept:
            return f"{folder.as_posix()}/**"
    if file in kept:
        return None
    return file.as_posix()


def _folders_above(paths: Iterable[Path]) -> set[Path]:
    folders: set[Path] = set()
    for path in paths:
        folders.update(path.parents)
    return folders


def travelling_tree(recordables: Sequence[Recordable]) -> Tree:
    """Return what travels for these recordings, which must be of one project."""
    project = recordables[0].project
    root = project.root.resolve()
    top = _repository_top(root) or root

    def may_travel(path: Path) -> bool:
        if globs.matches(relative(path, root), project.settings.leave_behind):
            return False
        return not path.is_relative_to(project.cache_folder) and not _is_export(path)

    # 1. The folders to search, and the files that a notebook's pair or `watch` names.
    folders = {top}
    named: set[Path] = set()
    for recordable in recordables:
        source = recordable.plan.source
        folder = absolute(root / source.name).parent
        if not is_inside(folder, top):  # It is linked from elsewhere.
            folders.add(folder)
        pair = [absolute(root / project.name(path)) for path in source.pair.paths]
        named.update(filter(may_travel, pair))
        named.update(absolute(root / name) for name in recordable.watched)

    # 2. What git tracks there travels. The other files are only listed, for a message.
    paths: set[Path] = set()
    others: set[Path] = set()
    outside_git = []
    for folder in folders:
        if _repository_top(folder):
            paths.update(filter(may_travel, _tracked(folder)))
            others.update(filter(may_travel, _untracked(folder)))
        else:
            outside_git.append(folder)
            others.update(filter(may_travel, globs.walk(folder)))
    # 3. The named files travel too, with the symbolic links that lead to them.
    named_files = set()
    for path in named:
        paths.update(_links_on_the_way(path, top))
        named_files.add(path.resolve() if is_inside(path, top) else path)
    paths |= named_files
    # A symbolic link is sent as a link, as in a clone, unless a named file lies behind it.
    paths -= _folders_above(paths)
    links = {path: _link_target(path, top) for path in paths - named_files if path.is_symlink()}
    files = sorted(path for path in paths - links.keys() if path.is_file())
    untracked = sorted(path for path in others - paths if path.is_file())
    common_folder = Path(os.path.commonpath([top, *paths]))
    return Tree(common_folder, root, files, links, untracked, outside_git)


def left_here(recordable: Recordable, names: Iterable[str]) -> list[str]:
    """Return the `names` that lie in the repository but do not travel.

    Build products are left out, since the other machine builds or installs its own.
    """
    project = recordable.project
    paths = {
        name: project.root.resolve() / name for name in names if not BUILD_PRODUCT.search(name)
    }
    if not paths:
        return []
    tree = travelling_tree([recordable])
    sent = {path.resolve() for path in tree.files}
    sent.add((project.root / recordable.name).resolve())  # It was written after the run there.
    sent |= _folders_above(sent)
    left = []
    for name, path in paths.items():
        if absolute(path).is_relative_to(tree.top) and path.resolve() not in sent:
            left.append(name)
    return sorted(left)


def _repository_top(folder: Path) -> Path | None:
    """Return the top of the folder's repository, or None if there is none.

    A repository that ignores the whole folder does not count, such as one for dotfiles in ~.
    """
    top = git.top_level(folder)
    if top and git.unignored_files(folder):
        return top.resolve()
    return None


def _tracked(folder: Path) -> Iterator[Path]:
    """Yield what git tracks in the folder and its submodules."""
    for name in git.listed_files(folder):
        path = folder / name
        if _is_repository(path):
            yield from _tracked(path)
        elif path.is_symlink() or path.is_file():
            yield path


def _untracked(folder: Path) -> Iterator[Path]:
    """Yield the files that git neither tracks nor ignores, also in repositories inside it."""
    for name in git.listed_files(folder, "--others", "--exclude-standard"):
        path = folder / name
        if _is_repository(path):  # One that is no submodule, so none of it travels.
            yield from globs.walk(path)
        else:
            yield path
    for name in git.listed_files(folder):
        if _is_repository(folder / name):
            yield from _untracked(folder / name)


def _is_repository(path: Path) -> bool:
    return not path.is_symlink() and os.path.lexists(path / ".git")


def _links_on_the_way(path: Path, top: Path) -> Iterator[Path]:
    """Yield the symbolic links inside the project through which `path` reaches its file."""
    for part in (path, *path.parents):
        if part.is_symlink() and is_inside(part, top) and is_inside(part.parent, top):
            yield part.parent.resolve() / part.name


def _link_target(link: Path, top: Path) -> str:
    """Return a link's target. One inside the project is made relative, to lead into the copy."""
    if is_inside(link, top):
        return relative(link.resolve(), link.parent)
    return str(link.readlink())


def _is_export(path: Path) -> bool:
    """Return True for a notebook that `record --export` wrote.

    Those are not sent: each holds the project, so they would double its size every time.
    """
    if path.suffix != ".ipynb" or not path.is_file():
        return False
    return path.stat().st_size < limits.FILE_BYTES and FINISH.encode() in path.read_bytes()


def import_folders(tree: Tree, imported: list[str]) -> dict[str, list[str]]:
    """Map each folder from which the project's library is imported to its top-level names.

    `imported` are the libraries that the notebooks import.
    """
    modules = [path for path in tree.files if path.suffix == ".py"]
    homes = [tree.root, tree.top]
    sources = _source_folders(tree, imported)
    found = {}
    for folder in search_path(tree, imported):
        inside = [path.relative_to(folder).parts for path in modules if path.is_relative_to(folder)]
        names = {parts[0].removesuffix(".py") for parts in inside}
        if folder in homes:  # Beside the library lie scripts, and folders of them.
            packages = {parts[0] for parts in inside if parts[1:] == ("__init__.py",)}
            singles = {parts[0].removesuffix(".py") for parts in inside if len(parts) == 1}
            if folder not in sources:
                singles &= set(imported)
            names = packages | singles
        names = {name for name in names - sys.stdlib_module_names if name.isidentifier()}
        if names:
            found[relative(folder, tree.root)] = sorted(names)
    return found


def search_path(tree: Tree, imported: list[str]) -> list[Path]:
    """Return the folders of the project in which its library may lie, the likeliest first."""
    folders = dict.fromkeys([*_source_folders(tree, imported), tree.root, tree.top])
    return [folder for folder in folders if folder.is_relative_to(tree.top)]


def _source_folders(tree: Tree, imported: list[str]) -> list[Path]:
    return [*_used_here(imported), tree.root / "src", tree.top / "src"]


def _used_here(imported: list[str]) -> Iterator[Path]:
    """Yield the folders that an editable install or PYTHONPATH makes this Python import from."""
    yield from (Path(folder).resolve() for folder in sys.path[1:])
    for name in imported:
        if name in sys.modules:
            continue
        spec = importlib.util.find_spec(name)
        if not spec or not spec.origin or not spec.has_location:
            continue
        folder = Path(spec.origin).resolve().parent
        if spec.submodule_search_locations is not None:  # The origin is a package's __init__.py.
            folder = folder.parent
        yield folder
