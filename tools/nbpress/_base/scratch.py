"""Temporary folders that a later command removes if their own was killed."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "tmp-nb"
_LOCK = "nbpress.lock"
_MARK = "nbpress.locked"
"""It is made once the lock is held, so that a folder which is just being made is left alone."""


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a new folder, by a path that holds no link."""
    import filelock

    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        with filelock.FileLock(folder / _LOCK):
            (folder / _MARK).touch()
            try:
                yield folder
            finally:
                (folder / _MARK).unlink(missing_ok=True)


def remove_abandoned_folders() -> None:
    """Remove each scratch folder whose lock is free, which means that its process has died."""
    with contextlib.suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with contextlib.suppress(OSError):  # It is in use, or another user's.
                _remove_if_abandoned(folder)


def _remove_if_abandoned(folder: Path) -> None:
    is_ours = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
    if not is_ours or folder.is_symlink() or not (folder / _MARK).exists():
        return
    import filelock

    with filelock.FileLock(folder / _LOCK, timeout=0):
        pass
    for parent, folders, files in os.walk(folder):  # Some may be read-only.
        for path in (Path(parent, name) for name in (*folders, *files)):
            if not path.is_symlink():
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
