"""Keep a run that works in a copy of the project from changing the real files.

Two ways lead out of the copy. Large files are only linked there, so such a link is replaced by a
copy just before the first change. And a cell may use an absolute path, which the tracer then
replaces by the same path in the copy. Without tracing that cannot be done, so the real file is
saved first. Nothing is ever put back, since a later change may be the author's.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import json
import os
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from .ledger import (
    BYTECODE,
    LOOKS,
    MOST_LINKS,
    Access,
    folders_above,
    link_target,
    listing,
    signature,
)

_ON_THE_ENTRY = ("remove", "move", "create", "mkdir")
"""These act on a link itself, and not on what it leads to."""


class WriteRefused(OSError):
    """The change cannot be made safely. The message ends with the cure."""


def in_folder(folder: str, path: str) -> str:
    """Return where `path`, which is absolute, lies in a folder that mirrors the file system."""
    return folder + os.path.splitdrive(path)[1]


def _as_prefix(path: str) -> str:
    """On Windows, PYTHONPATH or an editable install may spell a folder in another case."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep


class Places:
    """Where the real folders lie in the copy."""

    def __init__(self, request: dict[str, Any]) -> None:
        copies: dict[str, str] = request["folders"]
        self._copies = {_as_prefix(real): copy for real, copy in copies.items()}
        self._real = tuple(self._copies)
        self._copied = tuple(map(_as_prefix, self._copies.values()))
        self._exempt = (*self._copied, *map(_as_prefix, request["exempt"]))
        self._resolved = functools.lru_cache(maxsize=4096)(os.path.realpath)

    def in_copy(self, path: str) -> str | None:
        """Return the counterpart of a real path, or None if the path needs none."""
        if (inside := _as_prefix(path)).startswith(self._exempt):
            return None
        if not inside.startswith(self._real):  # It may still lead there, through a link.
            folder, name = os.path.split(path)
            inside = _as_prefix(path := os.path.join(self._resolved(folder), name))
            if not inside.startswith(self._real) or inside.startswith(self._exempt):
                return None
        real = next(folder for folder in self._real if inside.startswith(folder))
        return self._copies[real] + path[len(real) - 1 :]

    def is_in_copy(self, path: str) -> bool:
        return _as_prefix(path).startswith(self._copied)


class CopyOnWrite:
    def __init__(self, request: dict[str, Any]) -> None:
        self._places = Places(request)
        self._read_only = tuple(os.path.join(folder, "") for folder in request["read-only"])
        self._journal = request["journal"]
        self._shelf = os.path.join(request["shelf"], str(os.getpid()))
        self._changed: set[str] = set()
        self._above_changes: set[str] = set()

    def instead_of(self, access: Access, path: str) -> str | None:
        """Prepare the copy for an access. Return the path to use, if `path` would miss the copy."""
        if access in LOOKS:
            return self._changed_counterpart(path) if self._changed else None
        if BYTECODE in path + os.sep:
            return None
        # Not "update": a library may open its own database for writing, only to read it.
        if path.startswith(self._read_only) and access in ("replace", "append", "remove", "move"):
            reason = f"the old side of a diff may not change the installed {path}"
            raise WriteRefused(errno.EROFS, f"{reason}; mark the cell `# nbpress: skip`")
        follows = access not in _ON_THE_ENTRY
        reached = self._resolve(path, access if follows else None)
        if instead := self._places.in_copy(reached):
            self._catch_up(reached, instead)
            reached = self._resolve(instead, access if follows else None)
        if self._places.is_in_copy(reached) and not (access == "mkdir" and os.path.isdir(reached)):
            self._changed.add(reached)
            self._above_changes.update(folders_above(reached))
        return instead

    def linked_file(self, path: str) -> str | None:
        """Return the real file for which a link in the copy stands in, if `path` is such a link."""
        target = link_target(path) if self._places.is_in_copy(path) else None
        is_real = target and os.path.isabs(target) and self._places.in_copy(target)
        return target if target and is_real and os.path.isfile(target) else None

    def save(self, access: Access, path: str) -> None:
        """Put the real file on the shelf, because the access is about to change it."""
        parent, name = os.path.split(path)
        follows = access not in _ON_THE_ENTRY
        path = os.path.realpath(path) if follows else os.path.join(os.path.realpath(parent), name)
        if os.path.islink(path) or access in ("create", "mkdir", "touch"):
            return
        for child in (listing(path) or []) if access == "move" else []:
            self.save(access, os.path.join(path, child))
        if os.path.isfile(path) and not os.path.lexists(saved := in_folder(self._shelf, path)):
            _copy(path, saved)

    def _changed_counterpart(self, path: str) -> str | None:
        """A run must find what it wrote. All else it reads where the path says."""
        path = os.path.normpath(path)
        if not (place := self._places.in_copy(path)):
            return None
        is_changed = not self._changed.isdisjoint([place, *folders_above(place)])
        is_needed = is_changed or place in self._above_changes
        return place if is_needed and link_target(place) != path else None

    def _resolve(self, path: str, access: Access | None, links: int = 0) -> str:
        """Follow links as the system will, and replace each that leads out of the copy.

        Without an `access`, the last part of the path is not followed.
        """
        parent, name = os.path.split(path)
        if parent == path:
            return path
        parent = self._resolve(parent, "update", links)
        path = os.path.normpath(os.path.join(parent, name))
        if not access or links > MOST_LINKS or not (target := link_target(path)):
            return path
        target = os.path.join(parent, target)
        if self._places.is_in_copy(path) and self._places.in_copy(os.path.normpath(target)):
            self._replace_link(path, target, is_emptied=access == "replace")
            return path
        return self._resolve(target, access, links + 1)

    def _catch_up(self, real: str, place: str) -> None:
        """Link what has appeared among the real files since the copy was made."""
        parent = os.path.dirname(place)
        if os.path.lexists(place) or not self._changed.isdisjoint([place, *folders_above(place)]):
            return
        self._catch_up(os.path.dirname(real), parent)
        if os.path.exists(real):
            self._resolve(parent, "update")
            make_link(real, place)

    def _replace_link(self, link: str, real: str, is_emptied: bool) -> None:
        if state := signature(real):
            _copy(real, link, is_emptied)
            entry = json.dumps([link, state, None if is_emptied else signature(link)])
            with _or_stop(real), open(self._journal, "a", encoding="utf-8") as journal:
                journal.write(entry + "\n")
        elif os.path.isdir(real):
            with _or_stop(real):
                unfold_link(link, real)
        elif not os.path.exists(real):
            os.unlink(link)


def make_link(target: str, place: str) -> bool:
    """Tell whether it worked. Most users of Windows may link only folders, as junctions."""
    reached = os.path.join(os.path.dirname(place), target)
    is_folder = sys.platform == "win32" and os.path.isdir(reached)  # Only Windows asks which.
    with contextlib.suppress(OSError):
        os.symlink(target, place, is_folder)
        return True
    if sys.platform == "win32" and is_folder and not os.path.lexists(place):
        import _winapi

        try:
            _winapi.CreateJunction(reached, place)
            return True
        except OSError:
            with contextlib.suppress(OSError):
                os.rmdir(place)  # A junction starts as an empty folder, which a failure leaves.
    return False


def unfold_link(link: str, folder: str) -> None:
    """Replace a link to a folder by a folder of links, in which files can be made safely."""
    os.mkdir(draft := _draft_for(link))
    for name in os.listdir(folder):
        child, place = os.path.join(folder, name), os.path.join(draft, name)
        if not make_link(link_target(child) or child, place):
            shutil.copytree(child, place) if os.path.isdir(child) else shutil.copy2(child, place)
    os.unlink(link)
    os.rename(draft, link)


def unfold_links_to(path: str, base: str) -> None:
    """Make `path` safe to write or remove: replace each linked folder between `base` and it."""
    for folder in reversed([f for f in folders_above(path) if f.startswith(base + os.sep)]):
        if (target := link_target(folder)) and not os.path.realpath(folder).startswith(base):
            unfold_link(folder, os.path.join(os.path.dirname(folder), target))


def _draft_for(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".nbpress-{os.getpid()}.tmp")


def _copy(source: str, target: str, is_emptied: bool = False) -> None:
    draft = _draft_for(target)
    with _or_stop(source):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        try:
            shutil.copyfile(os.devnull if is_emptied else source, draft)
            shutil.copystat(source, draft)
            os.replace(draft, target)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)


@contextlib.contextmanager
def _or_stop(real: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = f"nbpress could not copy {real} before it is changed ({error.strerror})"
        raise WriteRefused(error.errno, f"{reason}; make room on that disk") from None
