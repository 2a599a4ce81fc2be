"""A disposable copy of the project, in which a run can write what it likes.

Rehearsals, stand-ins, repeats and the old side of a diff each get one. This module lays it out.
`_agent/mirror.py` puts the files in, and `products` takes out what the run made.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from nbpress._agent.ledger import link_target, signature
from nbpress._agent.mirror import Mirror
from nbpress._agent.neighbours import make_place_for
from nbpress._base import git
from nbpress._base.files import Json
from nbpress._run.checkout import Checkout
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

        `environment` has Python's own folders, and `installed` the folders that must not change.
        A copy that `is_full` gets all its files at the start, since the run is not traced.
        """
        self.checkout, self._is_full = checkout, is_full
        self.top = checkout.top if checkout else (git.top_level(root) or root).resolve()
        real_folder = self._real(folder.resolve())  # A link can put it outside the repository.
        self._git_folders = self._find_git_folders()
        folders = [self.top, real_folder, *self._git_folders]
        if checkout and not is_full:
            folders += sorted(checkout.other_folders)
        ours = [workspace, cache_folder.resolve()]
        if checkout:
            ours.append(checkout.base)
        exempt = [*map(str, ours), str(cache_folder), *environment]
        # Libraries keep files of their own in these, whatever the project links to.
        home_and_temporary = str(Path.home()), tempfile.gettempdir()
        self._request: Json = {
            "base": str(workspace / "copy"),
            "checkout": str(checkout.base) if checkout else "",
            "drive": self.top.drive,
            "folders": dict.fromkeys(map(str, _outermost(folders)), True),
            "never diverted": [str(workspace), *map(os.path.realpath, home_and_temporary)],
            "exempt": sorted({*exempt, *map(os.path.realpath, exempt)}),
            "left out": list(map(str, ours)),
            "installed": installed,
            "protected": [],
            # The checkout's repository borrows the objects of the real one.
            "read in place": [f"{self.top}/.git/"] if checkout else [],
            "gone packages": self._gone_packages(),
        }
        self.mirror = Mirror(self._request)
        self.places = self.mirror.places
        self.folder = self.place(real_folder)
        """Where the kernel starts."""
        for copied in self.places.folders:
            make_place_for(copied, self.places)
        self.folder.mkdir(parents=True, exist_ok=True)
        if not is_full:  # The run may name a link's target without ever coming near the link.
            for link in git.named_links(self.top):
                self.mirror.make_target_safe(self.places.place(str(link)))

    def request(self) -> Json:
        """Describe the copy to the agent. Call this when all that is known has been put in."""
        grown = {"folders": self.places.folders, "protected": sorted(self.places.protected)}
        return self._request | grown

    def originals(self) -> list[Path]:
        """Return the real folders that are copied, other than git's own."""
        folders = _outermost([Path(folder) for folder in self.places.folders])
        return [folder for folder in folders if folder not in self._git_folders]

    def take_over(self, ledger: Json) -> None:
        """Learn what the tracer, if there was one, put into the copy during the run."""
        self.mirror.copied |= ledger.get("copied", {})
        self.mirror.folder_links += ledger.get("folder links", [])
        for folder, is_diverted in ledger.get("copied folders", {}).items():
            self.places.add_folder(folder, is_diverted)
        if self.checkout:  # What the run wrote through a link must be found through it later.
            for link in self.mirror.folder_links:
                self.checkout.relink(Path(link))

    def place(self, real: Path) -> Path:
        return Path(self.places.place(str(real)))

    def origin(self, place: str) -> str:
        """Return the path, in the working tree or the checkout, that one in the copy stands for."""
        real = self.places.real(place)
        return str(self.checkout.place(Path(real))) if self.checkout else real

    def put(self, file: Path, content: Path) -> None:
        """Give a file of the project the content that it had in an earlier notebook's copy."""
        if not content.is_file():
            return
        real = self._real(file.resolve())
        place = self.place(real)
        if not self.places.is_in_copy(str(place)):  # That notebook reached it through a link.
            self._add_nearest_folder(real)
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(content, place)
        self.mirror.copied[str(place)] = signature(str(file)), signature(str(place))

    def variables(self) -> dict[str, str | None]:
        """Return the corrections to the kernel's environment. None removes a variable.

        A full copy has no tracer to lead real paths into it, so they are replaced here.
        """
        corrections: dict[str, str | None] = {}
        if self._is_full:
            for name, value in os.environ.items():
                moved = os.pathsep.join(map(self._in_full_copy, value.split(os.pathsep)))
                if moved != value:
                    corrections[name] = moved
        return corrections | dict.fromkeys(_GIT_PLACES)

    def correct(self, seen: Observations, to_real: Callable[[str], str]) -> None:
        """Give `seen` the signatures and links of the real files, in place of their copies'."""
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
        real_links = {}
        for path in seen.links:
            target = link_target(path)
            # A checkout's link to the same path in the working tree is none of the project's.
            if target and target != str(self._real(Path(path))):
                real_links[path] = target
        seen.links = real_links

    def _real(self, path: Path) -> Path:
        """Return the working tree's counterpart of a path that may lie in the checkout."""
        return self.checkout.real(path) if self.checkout else path

    def _add_nearest_folder(self, file: Path) -> None:
        """Make the nearest existing folder above a real file a part of the copy."""
        folder = next(str(above) for above in file.parents if above.is_dir())
        self.mirror.add_folder(folder, self.mirror.may_divert(folder))

    def _find_git_folders(self) -> list[Path]:
        """Return the repository's folder if it lies elsewhere, as for a work tree or submodule."""
        dot_git = self.top / ".git"
        if self.checkout or not (dot_git.is_file() or dot_git.is_symlink()):
            return []
        common = git.ask(self.top, "rev-parse", "--git-common-dir")
        return [(self.top / common).resolve()] if common else []

    def _gone_packages(self) -> dict[str, str]:
        """Find the packages that only the other commit has. No editable install knows of them."""
        if not self.checkout:
            return {}
        found = {}
        for pattern in ("*/__init__.py", "src/*/__init__.py"):
            for file in map(self._real, self.checkout.folder.glob(pattern)):
                if not file.exists():
                    found[file.parent.name] = str(file)
        return found

    def _in_full_copy(self, text: str) -> str:
        """Return a real path's counterpart in the copy. Return any other text as it is."""
        if not Path(text).is_absolute():
            return text
        place = self.places.in_copy(os.path.realpath(text))
        if not place:
            return text
        is_left_out = os.path.lexists(text) and not os.path.lexists(place)
        return text if is_left_out else place


def _outermost(folders: list[Path]) -> list[Path]:
    """Return the folders that lie in none of the others."""
    distinct = dict.fromkeys(folders)
    return [folder for folder in distinct if distinct.keys().isdisjoint(folder.parents)]
