"""Unpack the agent. This file is sent as text, before there is a package to import from."""

import base64
import gzip
import io
import os
import runpy
import sys
import tarfile
import tempfile
from typing import Any


def unpack(packed: str, folder: str) -> None:
    data = base64.b64decode(packed)
    # Raise for a damaged archive. tarfile would stop reading before the checksum at its end.
    with gzip.open(io.BytesIO(data)) as stream:
        stream.seek(0, os.SEEK_END)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        # The user's own project may hold links that lead out of it, as its clones do.
        archive.extraction_filter = lambda member, _: member
        archive.extractall(folder)


def arrive(agent: str, module: str) -> tuple[str, Any]:
    """Unpack the agent into a new folder. Return the folder, and the agent's named module."""
    folder = os.path.realpath(tempfile.mkdtemp(prefix="tmp-nbpress-"))
    unpack(agent, folder)
    for name in [name for name in sys.modules if name.startswith("_nbpress_agent")]:
        del sys.modules[name]  # From an export that ran earlier in this session.
    return folder, runpy.run_path(os.path.join(folder, "agent", "start.py"))["load"](module)
