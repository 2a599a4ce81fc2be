"""Tell a person's home folder from data that only looks like one, such as "/Users/42"."""

from __future__ import annotations

import os
import re
from pathlib import Path

_PATH_REST = re.compile(r"[^\s\"'<>:,;()\x1b]{0,1000}")
_LOGIN = re.compile(r"/(?:home|Users)/[A-Za-z_][\w.-]*")
# Code, or a folder that programs and desktops make in a home.
_ONLY_ON_DISK = re.compile(
    r"/(?:\.\w|(?:Desktop|Documents|Downloads|Library|\w*conda\d?|\w*forge\d?)(?:/|$))"
    r"|.*\.(?:py[cx]?|ipynb|so)$"
)
_WEB_OR_XML = re.compile(r"(?:\.html?|\.php|\.aspx?|/\d+/?)$|[?#\[{]")
_BEFORE_AN_ADDRESS = re.compile(
    r"""(?:\b(?:href|src|action)\s*=\s*\\?["']?|\]\(|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD) )$"""
)


def is_home(found: re.Match[str], is_local: bool) -> bool:
    """`found` is "/home/NAME", "/Users/NAME", "/root", a Windows profile or this user's home."""
    folder = found[0]
    rest = "".join(_PATH_REST.findall(found.string, found.end(), found.end() + 1000)[:1])
    if not folder.startswith("/") or _ONLY_ON_DISK.match(rest):
        return True
    if is_local:
        # "/root" also begins paths in XML and HDF5, so its next part has to exist too.
        real = "/".join((folder + rest).split("/")[:3]) if folder == "/root" else folder
        return os.path.lexists(real) or folder == str(Path.home()) != "/root"
    before = found.string[max(0, found.start() - 20) : found.start()]
    is_address = _BEFORE_AN_ADDRESS.search(before) or _WEB_OR_XML.search(folder + rest)
    return bool(_LOGIN.fullmatch(folder) and rest.strip("/") and not is_address)
