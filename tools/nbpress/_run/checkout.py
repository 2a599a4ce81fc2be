"""Another commit of the repository, checked out in a scratch folder.

It is laid out like a rehearsal's copy. The files that git ignores are in no commit, so it links to
the working tree's. No notebook sees those links, since each run gets a copy of the checkout. But
nbpress itself must not write through them.
"""

from __future__ import annotations

import os
import shutil
import threading
from pathlib import Path

from nbpress._agent.ledger import link_target
from nbpress._agent.places import in_folder, is_data, make_link


class Checkout:
    def __init__(self, base: Path, top: Path) -> None:
        """`base` is the scratch folder, and `top` the top of the real repository."""
        self.base, self.top = base, top
        self.folder = self.place(top)
        self.other_folders: set[Path] = set()
        """Folders outside the repository in which the new side has left results. A traced run gets
        the checkout's version of these folders too, which lacks the results."""
        self._lock = threading.RLock()  # Runs hand their files back side by side.

    def place(self, real: Path) -> Path:
        """Return where a path of the working tree lies in the checkout."""
        return Path(in_folder(str(self.base), str(real)))

    def real(self, path: Path) -> Path:
        """Return the working tree's counterpart of a path that may lie in the checkout."""
        if path.is_relative_to(self.base):
            return Path(self.top.anchor, path.relative_to(self.base))
        return path

    def unfold_links_to(self, place: Path) -> None:
        """Make a place safe to write: turn each linked folder above it into a folder of links."""
        with self._lock:
            for folder in reversed(place.parents):
                is_link = self.base in folder.parents and link_target(str(folder))
                if is_link and not folder.resolve().is_relative_to(self.base):
                    _unfold(folder)

    def relink(self, real: Path) -> Path:
        """Lead each link on a path that leaves the repository to the checkout's own target.

        The old side's results then show through the link. Return the place where the path ends.
        """
        reached = Path(real.anchor)
        with self._lock:
            for name in real.parts[1:]:
                reached = Path(os.path.normpath(reached / name))
                link = self.place(reached)
                if not link_target(str(link)):
                    continue
                target = self.real(Path(os.path.realpath(link)))
                is_only_shared = target == reached
                if not is_only_shared and not target.is_relative_to(self.top):
                    self._point(link, target)
                reached = target
        return self.place(reached)

    def put(self, source: Path, place: Path) -> None:
        """Copy a file into the checkout, without writing through a link to the working tree's."""
        place = self.relink(self.real(place).parent) / place.name
        self.unfold_links_to(place)
        place.parent.mkdir(parents=True, exist_ok=True)
        place.unlink(missing_ok=True)
        shutil.copyfile(source, place)

    def _point(self, link: Path, target: Path) -> None:
        """Make a link in the checkout lead to the checkout's counterpart of `target`."""
        text = os.path.relpath(self.place(target), link.parent)
        if link_target(str(link)) == text or not is_data(str(target)):
            return
        self.unfold_links_to(link)
        link.unlink()
        if not make_link(text, str(link)):
            share(target, link)


def share(real: Path, place: Path) -> None:
    """Link a file or folder of the working tree into a checkout. Where that is refused, copy it."""
    if make_link(str(real), str(place)):
        return
    if real.is_dir():
        shutil.copytree(real, place)
    elif real.is_file():
        shutil.copy2(real, place)


def _unfold(link: Path) -> None:
    """Replace a link to a folder by a real folder, which holds a link to each of its entries."""
    real = link.parent / str(link_target(str(link)))
    draft = link.with_name(f".nbpress-{os.getpid()}.tmp")
    draft.mkdir()
    for child in real.iterdir():
        share(child, draft / child.name)
    link.unlink()
    draft.rename(link)
