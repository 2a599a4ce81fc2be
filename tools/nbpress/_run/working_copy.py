"""A disposable copy of the project, in which a run can write what it likes.

Rehearsals, stand-ins, repeats and the old side of a diff each get one. This module lays it out.
`_agent/mirror.py` puts the files in, and `products` takes out what the run made.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from nbpress._agent.ledger import link_target, listing, signature
from nbpress._agent.mirror import Mirror
from nbpress._agent.places import in_folder, make_link
from nbpress._base import git
from nbpress._base.files import Json
from nbpress._run.checkout import Checkout
from nbpress._run.linked import is_small, links_out_of
from nbpress._run.observations import Observations

# A git hook sets these, and they would lead the notebook's git to the real repository.
_GIT_PLACES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)


class WorkingCopy:
    def __init__(
        self,
        root: Path,
        folder: Path,
        workspace: Path,
        checkout: Checkout | None,
        *,
        environment: list[str],
        installed: list[str],
        is_full: bool,
        cache_folder: Path,
    ) -> None:
        """Lay out an empty copy of the repository around `root`, for a notebook in `folder`.

        The `environment` are Python's own folders, and `installed` those that must not change.
        A copy that `is_full` gets all its files at the start, since the run is not traced.
        """
        self._checkout, self._is_full = checkout, is_full
        self.top = Path(checkout.top) if checkout else (git.top_level(root) or root).resolve()
        real_folder = self._real(folder.resolve())
        linked = checkout.linked if checkout else set(links_out_of(self.top).values())
        others = {path for path in linked if path.is_dir() and (not is_full or is_small(path))}
        if checkout and not is_full:
            others |= checkout.other_folders
        self.originals = _outermost([self.top, real_folder, *sorted(others)])
        """The real folders that are copied. A link can put the notebook's outside the other."""
        ours = [workspace, cache_folder.resolve(), *([Path(checkout.base)] if checkout else [])]
        exempt = [*map(str, ours), str(cache_folder), *environment]
        folders = [*self.originals, *self._git_folders()]
        self.request: Json = {
            "base": str(workspace / "copy"),
            "checkout": checkout.base if checkout else "",
            "folders": list(map(str, _outermost(folders))),
            "exempt": sorted({*exempt, *map(os.path.realpath, exempt)}),
            "left out": list(map(str, ours)),
            "installed": installed,
            "linked": sorted(map(str, linked - others)),
            # The checkout's repository borrows the objects of the real one.
            "read in place": [f"{self.top}/.git/"] if checkout else [],
            "gone packages": self._gone_packages(),
        }
        self.mirror = Mirror(self.request)
        self.places = self.mirror.places
        self.folder = self.place(real_folder)
        """Where the kernel starts."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._link_neighbours()

    def place(self, real: Path) -> Path:
        return Path(self.places.place(str(real)))

    def origin(self, place: str) -> str:
        """Return the path, in the working tree or the checkout, that one in the copy stands for."""
        real = self.places.real(place) or os.sep
        return in_folder(self._checkout.base, real) if self._checkout else real

    def put(self, file: Path, content: Path) -> None:
        """Give a file of the project the content that it had in an earlier notebook's copy."""
        place = self.place(self._real(file.resolve()))
        if self.places.is_in_copy(str(place)) and content.is_file():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, place)
            self.mirror.copied[str(place)] = signature(str(file)), signature(str(place))

    def variables(self) -> dict[str, str | None]:
        """Return the corrections to the kernel's environment. None removes a variable.

        A full copy has no tracer to lead real paths into it, so they are replaced here.
        """
        corrections: dict[str, str | None] = {}
        for name, value in os.environ.items() if self._is_full else ():
            moved = os.pathsep.join(map(self._in_full_copy, value.split(os.pathsep)))
            if moved != value:
                corrections[name] = moved
        return corrections | dict.fromkeys(_GIT_PLACES)

    def correct(self, seen: Observations, to_real: Callable[[str], str]) -> None:
        """Replace what is true only of the copy with what was true of the originals."""
        for place, (original, _) in self.mirror.copied.items():
            path = to_real(place)
            for states in (seen.read, seen.sized):
                if path in states:
                    states[path] = original
        # A file that was reached through a link has another name.
        originals = {tuple(own): original for original, own in self.mirror.copied.values() if own}
        for states in (seen.read, seen.sized):
            for path, state in states.items():
                if state and tuple(state) in originals:
                    states[path] = originals[tuple(state)]
        seen.links = {
            path: target
            for path in seen.links
            if (target := link_target(path)) and target != str(self._real(Path(path)))
        }

    def _real(self, path: Path) -> Path:
        """Return the working tree's counterpart of a path that may lie in the checkout."""
        if self._checkout and path.is_relative_to(self._checkout.base):
            return Path(self.top.anchor, path.relative_to(self._checkout.base))
        return path

    def _git_folders(self) -> list[Path]:
        """A linked work tree or a submodule keeps its repository outside itself."""
        dot_git = self.top / ".git"
        if self._checkout or not (dot_git.is_file() or dot_git.is_symlink()):
            return []
        common = git.ask(self.top, "rev-parse", "--git-common-dir")
        return [(self.top / common).resolve()] if common else []

    def _gone_packages(self) -> dict[str, str]:
        """Find the packages that only the other commit has. No editable install knows of them."""
        if not self._checkout:
            return {}
        found = {}
        for pattern in ("*/__init__.py", "src/*/__init__.py"):
            for file in map(self._real, self._checkout.folder.glob(pattern)):
                if not file.exists():
                    found[file.parent.name] = str(file)
        return found

    def _link_neighbours(self) -> None:
        """Link what lies beside the project, so that "../data" leads where it always does."""
        copied = [Path(folder) for folder in self.places.folders]
        above = {parent for folder in copied for parent in folder.parents}
        for folder in (*above, *copied):
            self.place(folder).mkdir(parents=True, exist_ok=True)
        for folder in above:
            for real in (folder / name for name in listing(str(folder)) or []):
                # Through a link, git would change a repository that lies around the project.
                if real not in above and real not in copied and ".git" not in real.parts:
                    make_link(self._neighbour(real), str(self.place(real)))

    def _neighbour(self, real: Path) -> str:
        """A neighbour that is a link to the project must lead to the copy."""
        if real.is_symlink():
            return self.places.in_copy(os.path.realpath(real)) or str(real)
        return str(real)

    def _in_full_copy(self, text: str) -> str:
        place = Path(text).is_absolute() and self.places.in_copy(os.path.realpath(text))
        is_left_out = place and os.path.lexists(text) and not os.path.lexists(place)
        return place if place and not is_left_out else text


def _outermost(folders: list[Path]) -> list[Path]:
    distinct = dict.fromkeys(folders)
    return [folder for folder in distinct if distinct.keys().isdisjoint(folder.parents)]
