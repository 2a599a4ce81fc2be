"""Put the project's files into its copy, one folder at a time.

A file comes in two steps: first an empty placeholder, and then its content. Under tracing, each
step waits until the run needs it, and no run ever sees a placeholder. Without tracing, all is
copied before the run starts.

What a link leads to is made safe when that link is put in, so no search can miss one.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from .ledger import Signature, link_target, signature, signature_of
from .neighbours import make_place_for
from .places import Places, holds, is_data, make_link

MAKE_ROOM = "make room in the temporary folder, or set TMPDIR"
_PLACEHOLDER_TIME = 316_224_062  # A second in January 1980 that marks an empty file as one.
_FICLONE = 0x40049409
_CHUNK_BYTES = 1 << 20


def is_placeholder(status: os.stat_result) -> bool:
    is_empty_file = stat.S_ISREG(status.st_mode) and not status.st_size
    return is_empty_file and status.st_mtime == _PLACEHOLDER_TIME


class Mirror:
    def __init__(self, request: dict[str, Any]) -> None:
        self.places = Places(request)
        self._left_out = set(request["left out"])
        self._unfilled = set(map(self.places.place, self.places.folders))
        self._filled: set[str] = set()
        self._never_diverted: list[str] = request["never diverted"]
        self.folder_links: list[str] = []
        """The real path of each link in the copy that leads to a folder."""
        self.copied: dict[str, tuple[Signature, Signature]] = {}
        """For each file in the copy that has its content: its source's signature, and its own."""

    def entries(self, folder: str) -> Iterator[tuple[str, str, int]]:
        """Yield what belongs in a folder of the copy: each place, its source, and its file type."""
        real_folder = self.places.real(folder)
        with os.scandir(self.places.source(folder)) as found:
            entries = list(found)
        for entry in entries:
            if os.path.join(real_folder, entry.name) in self._left_out:
                continue
            place = os.path.join(folder, entry.name)
            if entry.is_file(follow_symlinks=False):  # The usual case, and it needs no call.
                yield place, entry.path, stat.S_IFREG
                continue
            source = self.places.source(place)
            if link_target(source):  # Also a junction.
                yield place, source, stat.S_IFLNK
                continue
            with contextlib.suppress(FileNotFoundError):
                yield place, source, stat.S_IFMT(os.stat(source).st_mode)

    def fill(self, folder: str) -> None:
        """Give a folder of the copy its entries, unless it has them. Files become placeholders."""
        if folder not in self._unfilled or folder in self._filled:
            return
        self._filled.add(folder)
        try:
            entries = list(self.entries(folder))
        except (FileNotFoundError, NotADirectoryError):  # The author has just removed it.
            return
        except PermissionError:
            os.chmod(folder, 0)
            return
        for place, source, kind in entries:
            if kind == stat.S_IFLNK:
                self.make_target_safe(place)
            # nbpress has put the notebook's folder there, and what earlier notebooks handed over.
            with contextlib.suppress(FileExistsError):
                if kind == stat.S_IFDIR:
                    self._unfilled.add(place)
                    os.mkdir(place)
                elif kind == stat.S_IFREG:
                    _make_placeholder(place)
                else:
                    self.add_special(place, source, kind)
        self.copy_status(folder)

    def make_target_safe(self, link: str, can_copy: Callable[[str], bool] | None = None) -> None:
        """Add a link's target to the copy, or else protect it, so that no write can harm it.

        Only a folder is copied, and only if `can_copy` is absent or agrees.
        """
        places = self.places
        target = places.target(link)
        if places.is_exempt(target) or not is_data(target):
            return
        if not os.path.isdir(places.source(link)):
            if not places.is_in_copy(places.place(target)):
                places.protect(target)
            return
        self.folder_links.append(places.real(link))
        if places.is_real(target):
            return
        # The home folder's own links, such as ~/.cache, are no more diverted than it is.
        is_diverted = places.is_real(places.real(link)) and self.may_divert(target)
        if places.is_in_copy(places.place(target)) or not can_copy or can_copy(target):
            self.add_folder(target, is_diverted)
        else:
            places.protect(target if is_diverted else link)

    def may_divert(self, folder: str) -> bool:
        """Return False for the home folder, the temporary one, and those above them."""
        return not holds(folder, self._never_diverted)

    def add_folder(self, folder: str, is_diverted: bool) -> None:
        """Make a real folder part of the copy. It has no entries there yet."""
        place = self.places.place(folder)
        if self.places.is_in_copy(place):
            os.makedirs(place, exist_ok=True)
        else:
            make_place_for(folder, self.places)
        self.places.add_folder(folder, is_diverted)
        self._unfilled.add(place)

    def add_special(self, place: str, source: str, kind: int) -> None:
        """Add what is neither a file nor a folder."""
        if kind == stat.S_IFIFO:
            os.mkfifo(place)
        elif kind != stat.S_IFLNK:
            make_link(source, place)  # A socket, such as a database server's.
        elif not make_link(self._target_in_copy(place), place) and os.path.isfile(source):
            self.fetch(place)

    def fetch(self, place: str, is_emptied: bool = False) -> None:
        """Give a file its content. `is_emptied` says that the run is about to throw that away."""
        source = self.places.source(place)
        try:
            before = signature_of(os.stat(source))
            if not is_emptied and not clone(source, place):
                with open(source, "rb") as old, _open_empty(place) as new:
                    shutil.copyfileobj(old, new, _CHUNK_BYTES)
        except FileNotFoundError:  # The author has just removed it.
            with contextlib.suppress(FileNotFoundError):
                os.unlink(place)
            return
        except PermissionError:  # The run cannot read it either.
            with open(place, "wb"):
                os.chmod(place, 0)
            os.utime(place)
            self.copied[place] = signature(source), signature(place)
            return
        self.copy_status(place)
        self.copied[place] = before, None if is_emptied else signature(place)

    def copy_status(self, place: str) -> None:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            shutil.copystat(self.places.source(place), place)

    def _target_in_copy(self, link: str) -> str:
        """Return the target for a link in the copy: what is copied must be reached there."""
        places = self.places
        text = link_target(places.source(link)) or ""
        if not os.path.isabs(text):
            if places.is_in_copy(os.path.normpath(os.path.join(os.path.dirname(link), text))):
                return text
        else:
            place = places.in_copy(text)
            if place:
                return place
        target = places.target(link)
        if places.is_exempt(target):
            return text
        if places.is_in_copy(places.place(target)) or holds(target, places.folders):
            return places.place(target)
        return text


def _make_placeholder(place: str) -> None:
    descriptor = os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        os.utime(descriptor, (_PLACEHOLDER_TIME, _PLACEHOLDER_TIME))
    finally:
        os.close(descriptor)


def _open_empty(file: str) -> BinaryIO:
    """Open a new or empty file for writing. Truncating it would make ext4 flush it to disk."""
    flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
    return open(os.open(file, flags, 0o600), "wb")


def clone(source: str, target: str) -> bool:
    """Copy a file at no cost in time or room, as APFS, btrfs and XFS can. False if that fails."""
    if sys.platform == "darwin":
        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    if sys.platform == "linux":
        import fcntl

        with open(source, "rb", 0) as old, _open_empty(target) as new:
            try:
                return fcntl.ioctl(new, _FICLONE, old.fileno()) == 0
            except OSError:
                return False
    return False
