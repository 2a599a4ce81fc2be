"""The environment variables that a notebook's code reads."""

from __future__ import annotations

import os
import re
from pathlib import Path

from nbpress._base.files import digest

_IN_SHELL = re.compile(r"(?:\$\{?|%env +|printenv +)([A-Za-z_]\w*)")
_COPIES_ENVIRONMENT = re.compile(r"\benviron\b(?:\.(?:copy|items|keys)\(|(?![.\[]))")
_QUOTED_NAME = re.compile(r"""["']([A-Z][A-Z\d_]+)["']""")
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY", re.IGNORECASE)
_SET_BY_SHELLS = {"PWD", "OLDPWD", "SHLVL", "_"}


def read_unseen(code: str) -> set[str]:
    """No hook sees a read by a shell, or from a copy of `os.environ`, so go by the text."""
    quoted = _QUOTED_NAME.findall(code) if _COPIES_ENVIRONMENT.search(code) else []
    return {*_IN_SHELL.findall(code), *quoted} - _SET_BY_SHELLS


def state(name: str, root: Path) -> str | None:
    if (value := os.environ.get(name)) is None:
        return None
    # Entries may be published, and a short password can be guessed from its digest.
    return "set" if _SECRET.search(name) else digest(value.replace(str(root), "."))
