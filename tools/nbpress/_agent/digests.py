"""The digest of a file, as recordings and the cache store it, here and on another machine.

A recording must stay fresh in a checkout on Windows, where git ends the lines of text with
"\\r\\n". So such an ending counts as "\\n". Any change here makes every recording stale.
"""

from __future__ import annotations

import hashlib
import io
import os

_CHUNK_BYTES = 1 << 16
# Like git, take a file for text unless it has a zero among this many first bytes.
_TESTED_BYTES = 8000


def file_digest(path: os.PathLike[str] | str) -> str | None:
    """Return the digest of a file's content, or None if it is no file or cannot be read."""
    return content_digest(path) if os.path.isfile(path) else None


def content_digest(file: os.PathLike[str] | str) -> str | None:
    """Return `file_digest` of a known file, with one system call fewer.

    A run may read 100,000 files.
    """
    hasher = hashlib.sha256()
    try:
        with open(file, "rb", buffering=0) as stream:
            chunk = stream.read(_CHUNK_BYTES)
            is_text = b"\0" not in chunk[:_TESTED_BYTES]
            while chunk:
                if is_text:
                    chunk = _with_whole_ending(chunk, stream).replace(b"\r\n", b"\n")
                hasher.update(chunk)
                chunk = stream.read(_CHUNK_BYTES)
    except OSError:
        return None
    return hasher.hexdigest()[:32]


def _with_whole_ending(chunk: bytes, stream: io.FileIO) -> bytes:
    """Add bytes to a chunk that ends in a carriage return, so that no line ending is cut."""
    while chunk.endswith(b"\r"):
        following = stream.read(1)
        if not following:
            break
        chunk += following
    return chunk
