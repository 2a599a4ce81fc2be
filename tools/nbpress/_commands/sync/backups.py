"""Copies of the files that sync overwrites, for `sync --undo`. Each backup is one zip file."""

from __future__ import annotations

import contextlib
import io
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from nbpress._base import limits
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import TextFile, digest, make_private_folder, relative, write_atomically
from nbpress._notebook.pairing import Pair

ALWAYS_KEPT = 20
KEPT_BYTES = 50 * limits.MEGABYTE
"""Beyond the newest `ALWAYS_KEPT`, a pair's backups are kept up to this total size."""


@dataclass(frozen=True)
class Backup:
    path: Path
    time: datetime
    size: int

    @property
    def id(self) -> str:
        return self.path.stem


class Backups:
    """The backups of one pair."""

    def __init__(self, pair: Pair, cache_folder: Path) -> None:
        self._pair = pair
        # The cache may be read-only, but sync can write beside the file that it overwrites.
        self._caches = list(dict.fromkeys([cache_folder, pair.paths[0].parent / ".nbpress-cache"]))

    def save(self, files: Sequence[TextFile]) -> str:
        """Return the id of the new backup. Raises if it cannot be written."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for file in files:
                archive.writestr(self._member(file.path), file.data)
        name = digest(" ".join(digest(file.data) for file in files))[:8]
        path = self._write(f"{name}.zip", buffer.getvalue(), files[0].name)
        path.touch()  # Refresh the time, so that a reused backup sorts as the newest.
        self._prune()
        return name

    def newest_first(self) -> list[Backup]:
        found = []
        for cache in self._caches:
            for path in self._folder(cache).glob("*.zip"):
                with contextlib.suppress(OSError):  # Another sync may be pruning.
                    status = path.stat()
                    time = datetime.fromtimestamp(status.st_mtime)
                    found.append(Backup(path, time, status.st_size))
        return sorted(found, key=lambda backup: backup.time, reverse=True)

    def contents(self, backup: Backup) -> dict[Path, bytes]:
        """Return the saved content of the pair's files. Any other member of the zip is ignored."""
        try:
            with zipfile.ZipFile(backup.path) as archive:
                members = {path: self._member(path) for path in self._pair.paths}
                saved = archive.namelist()
                return {path: archive.read(name) for path, name in members.items() if name in saved}
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            cause = f"the backup {backup.id} is damaged ({error})"
            cure = "see `--undo list` for the others"
            raise ProjectError(Problem(self._pair.source.name, cause, cure)) from None

    @property
    def was_undone(self) -> bool:
        """Whether files were put back from a backup, and have not agreed since."""
        return any((self._folder(cache) / "undone").is_file() for cache in self._caches)

    def mark_undone(self) -> None:
        self._write("undone", b"", self._pair.source.name)

    def clear_undone(self) -> None:
        for cache in self._caches:
            with contextlib.suppress(OSError):
                (self._folder(cache) / "undone").unlink()

    def _write(self, name: str, data: bytes, shown_file: str) -> Path:
        """Write a file into the first backup folder that can be written, and return its path."""
        for cache in self._caches:
            try:
                make_private_folder(cache)
                write_atomically(self._folder(cache) / name, data)
            except OSError as error:
                cause = f"not changed, since no backup can be written ({error.strerror})"
            else:
                return self._folder(cache) / name
        cure = "check the disk, or set NBPRESS_CACHE to a folder that can be written"
        raise ProjectError(Problem(shown_file, cause, cure))

    def _prune(self) -> None:
        total = 0
        for number, backup in enumerate(self.newest_first(), 1):
            total += backup.size
            if number > ALWAYS_KEPT and total > KEPT_BYTES:
                with contextlib.suppress(OSError):
                    backup.path.unlink()

    def _folder(self, cache: Path) -> Path:
        return cache / "backups" / digest(relative(self._pair.paths[0].resolve(), cache.resolve()))

    def _member(self, path: Path) -> str:
        """Return the file's name in the zip. Two files of a pair may share a base name."""
        folder = relative(path.resolve().parent, self._pair.paths[0].resolve().parent)
        return path.name if folder == "." else f"{digest(folder)[:8]}/{path.name}"
