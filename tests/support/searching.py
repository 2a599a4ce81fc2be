"""Search files for a planted value, also inside archives and base64."""

import base64
import binascii
import contextlib
import gzip
import io
import re
import zipfile
import zlib

_BASE64 = re.compile(rb"[A-Za-z0-9+/]{16,}={0,2}")


def _layers(data):
    """Yield the bytes, and all that they hold in a zip, in gzip or in base64."""
    yield data
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from _layers(archive.read(name))
    elif data.startswith(b"\x1f\x8b"):
        with contextlib.suppress(OSError, EOFError, zlib.error):
            yield from _layers(gzip.decompress(data))
    else:
        for encoded in _BASE64.findall(data):
            with contextlib.suppress(binascii.Error):
                yield from _layers(base64.b64decode(encoded))


def found_in(top, pattern):
    """Return each match in a file or under a folder, in lower case, with the files that hold it."""
    found = {}
    for file in [top] if top.is_file() else sorted(top.rglob("*")):
        if file.is_file():
            for layer in (file.name.encode(), *_layers(file.read_bytes())):
                for match in re.findall(pattern.encode(), layer.lower()):
                    name = file.relative_to(top.parent).as_posix()
                    found.setdefault(match.decode(), set()).add(name)
    return found
