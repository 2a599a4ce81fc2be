"""Another commit of the repository, checked out in a scratch folder.

It is laid out like a rehearsal's copy. The files that git ignores are in no commit, so it links to
the working tree's. No notebook sees those links, since each run gets a copy of the checkout. But
nbpress itself must not write through them.
"""

from __future__ import annotations

import os
import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path

from nbpress._agent.ledger import folders_above, link_target
from nbpress._agent.places import in_folder, make_link

_UNFOLDING = threading.Lock()  # Runs hand their files back side by side.


@dataclass(frozen=True)
class Checkout:
    base: str
    top: str
    """The top of the real repository."""
    other_folders: set[Path] = field(default_factory=set)
    """Those outside the repository in which the new side has left results. Traced runs get the
    checkout's version of them too, which lacks the results."""
    linked: set[Path] = field(default_factory=set)
    """What the checkout links to outside the repository."""

    @property
    def folder(self) -> Path:
        return Path(in_folder(self.base, self.top))


def share(real: Path, place: Path) -> None:
    """Link a file or folder of the working tree into a checkout. Where that is refused, copy it."""
    if make_link(str(real), str(place)):
        return
    if real.is_dir():
        shutil.copytree(real, place)
    elif real.is_file():
        shutil.copy2(real, place)


def unfold_links_to(path: Path, base: str) -> None:
    """Make a path safe to write: turn each linked folder above it into a folder of links."""
    above = [
        Path(folder) for folder in folders_above(str(path)) if folder.startswith(base + os.sep)
    ]
    with _UNFOLDING:
        for folder in reversed(above):
            if link_target(str(folder)) and not folder.resolve().is_relative_to(base):
                _unfold(folder)


def _unfold(link: Path) -> None:
    real = link.parent / str(link_target(str(link)))
    draft = link.with_name(f".nbpress-{os.getpid()}.tmp")
    draft.mkdir()
    for child in real.iterdir():
        share(child, draft / child.name)
    link.unlink()
    draft.rename(link)


def copy_past_links(source: Path, place: Path, base: str) -> None:
    """Copy a file into a checkout, without writing through a link to the working tree's."""
    unfold_links_to(place, base)
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)
    shutil.copyfile(source, place)
