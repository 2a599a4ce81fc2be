"""The cache as one file, which a site publishes and the next build starts from."""

from __future__ import annotations

import contextlib
import http.client
import io
import tempfile
import time
import urllib.request
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from nbpress import __version__
from nbpress._base import limits
from nbpress._base.files import digest, write_atomically
from nbpress._run.cache.store import ENTRY_NAME

ARCHIVE_NAME = "nbpress-cache.zip"
_SILENCE_SECONDS = 15
_DOWNLOAD_SECONDS = 120


class SeedFailed(Exception):
    pass


def publish(entries: Iterable[Path], target: Path) -> None:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for entry in sorted(entries):
            with contextlib.suppress(FileNotFoundError):
                archive.writestr(
                    zipfile.ZipInfo(entry.name), entry.read_bytes(), zipfile.ZIP_DEFLATED, 1
                )
    write_atomically(target, buffer.getvalue())


def seed(url: str, folder: Path, room: int) -> int:
    """Add an archive's entries to the cache, up to `room` bytes, and return their number."""
    room = min(room, limits.ARCHIVE_BYTES)
    try:
        with tempfile.TemporaryFile() as download:
            _download(url, download, room)
            return unpack(download, folder, room)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise SeedFailed(str(error) or type(error).__name__) from None


def _download(url: str, target: IO[bytes], room: int) -> None:
    request = urllib.request.Request(url, headers={"User-Agent": f"nbpress/{__version__}"})
    deadline = time.monotonic() + _DOWNLOAD_SECONDS
    with urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as response:
        while chunk := response.read1(limits.MEGABYTE):
            target.write(chunk)
            if target.tell() > room:
                raise SeedFailed("the archive is over the size limit")
            if time.monotonic() > deadline:
                raise SeedFailed(f"the download took over {_DOWNLOAD_SECONDS} s")


def unpack(file: IO[bytes], folder: Path, room: int) -> int:
    added = 0
    try:
        with zipfile.ZipFile(file) as archive:
            # Only an entry's own name is accepted, so nothing can land outside the folder.
            members = [m for m in archive.infolist() if ENTRY_NAME.fullmatch(m.filename)]
            if len(members) > limits.ARCHIVE_ENTRIES or sum(m.file_size for m in members) > room:
                raise SeedFailed("the archive is over the size limit")
            for member in members:
                # Other methods are decompressed without a bound on memory.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    continue
                with archive.open(member) as entry:
                    data = entry.read(member.file_size)
                if member.filename.endswith(f"-{digest(data)}.json"):
                    added += write_atomically(folder / member.filename, data)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise SeedFailed(f"the archive cannot be unpacked: {error}") from None
    return added
