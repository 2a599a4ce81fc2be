"""The cache as one file, which a site publishes and the next build starts from."""

from __future__ import annotations

import contextlib
import io
import json
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit
from urllib.request import url2pathname

from nbpress._agent.secret_values import private_parts
from nbpress._base import http, limits
from nbpress._base.files import digest, encode, write_atomically
from nbpress._notebook.removal import widgets_shown
from nbpress._run.cache.store import ENTRY_NAME, is_judged
from nbpress._run.cache.variable_states import is_guessable
from nbpress._run.cache.variables import watched_variables
from nbpress._run.job import Job

ARCHIVE_NAME = "nbpress-cache.zip"
_DOWNLOAD_SECONDS = 120
_UNGUESSABLE_LENGTH = 24


class SeedFailed(Exception):
    pass


def publish(entries: Mapping[Path, Job], target: Path) -> None:
    """Write an archive of these entries, each of which answered that job."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(entries):
            with contextlib.suppress(FileNotFoundError):
                published = _as_published(path, entries[path])
                if published:
                    name, data = published
                    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
    write_atomically(target, buffer.getvalue())


def _as_published(path: Path, job: Job) -> tuple[str, bytes] | None:
    """Return the name and content under which a site may publish the entry that answered a job.

    Return None if nothing could use the entry without its removed outputs, or if it holds the
    digest of a secret that could be guessed from it.
    """
    for name, value in (watched_variables(job) | job.env).items():
        if any(len(part) < _UNGUESSABLE_LENGTH for part in private_parts(name, value)):
            return None
    data = path.read_bytes()
    entry = json.loads(data)
    if any(map(is_guessable, entry["inputs"]["variables"].values())):
        return None
    if not any(step.removal for step in job.steps):
        return path.name, data
    result = entry["result"]
    removed = entry.setdefault("removed", {})  # It may have come from a site itself.
    for index, step in enumerate(job.steps):
        blanked = step.removal.blanked(result["outputs"][index])
        if blanked != result["outputs"][index]:
            if is_judged(job, step):
                return None
            result["outputs"][index] = blanked
            removed[str(index)] = repr(step.removal)
    if result["widgets"] and any(step.removal.is_whole for step in job.steps):
        result["widgets"]["state"] = widgets_shown(result["widgets"]["state"], result["outputs"])
    data = encode(json.dumps(entry))
    slot, _, _ = path.name.partition("-")
    return f"{slot}-{digest(data)}.json", data


def seed(url: str, folder: Path, room: int, contact: str = "") -> int:
    """Add an archive's entries to the cache, up to `room` bytes, and return their number."""
    room = min(room, limits.ARCHIVE_BYTES)
    try:
        if url.startswith("file://"):
            with Path(url2pathname(urlsplit(url).path)).open("rb") as file:
                return unpack(file, folder, room)
        with tempfile.TemporaryFile() as download, http.Client(contact) as client:
            client.download(url, download, room, _DOWNLOAD_SECONDS)
            return unpack(download, folder, room)
    except http.TooLarge:
        raise SeedFailed("the archive is over the size limit") from None
    except http.TooSlow:
        raise SeedFailed(f"the download took over {_DOWNLOAD_SECONDS} s") from None
    except (http.DownloadFailed, OSError, ValueError) as error:
        raise SeedFailed(str(error)) from None


def unpack(file: IO[bytes], folder: Path, room: int) -> int:
    """Write a zip file's undamaged entries into `folder`, and return how many were new."""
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
