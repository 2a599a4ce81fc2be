"""Refuse symbolic links, as Windows does for most users. Wine 8 reports success and makes none."""

import errno
import os


def _refuse(target: object, link: object, *_: object, **__: object) -> None:
    raise OSError(
        errno.EINVAL, "A required privilege is not held by the client", target, 1314, link
    )


os.symlink = _refuse  # type: ignore[assignment]
