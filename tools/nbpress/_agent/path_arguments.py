"""Where the paths are among the arguments of a call, and what the call does to each."""

from __future__ import annotations

from typing import NamedTuple

from .ledger import Access


class PathArgument(NamedTuple):
    access: Access
    folder: int | None
    """The argument that holds the descriptor of the folder at which a relative path starts."""
    position: int
    follows: bool = True
    """Whether the call follows a link at the end of the path."""
    flags: int | None = None
    """The argument in which one flag turns `follows` round."""


def entry(access: Access, folder: int | None, position: int) -> PathArgument:
    """Describe the path of a call that acts on a link itself."""
    return PathArgument(access, folder, position, follows=False)


SYSTEM_CALLS: dict[str, list[PathArgument]] = {
    "stat": [PathArgument("stat", None, 0)],
    "lstat": [entry("stat", None, 0)],
    "fstatat": [PathArgument("stat", 0, 1, flags=3)],
    "statx": [PathArgument("stat", 0, 1, flags=2)],
    "access": [PathArgument("probe", None, 0)],
    "faccessat": [PathArgument("probe", 0, 1)],
    "faccessat2": [PathArgument("probe", 0, 1, flags=3)],
    "getxattrat": [PathArgument("probe", 0, 1, flags=2)],
    "readlink": [entry("probe", None, 0)],
    "readlinkat": [entry("probe", 0, 1)],
    "chdir": [PathArgument("probe", None, 0)],
    "inotify": [PathArgument("probe", None, 1)],
    "execve": [PathArgument("read", None, 0)],
    "execveat": [PathArgument("read", 0, 1, flags=4)],
    "creat": [PathArgument("replace", None, 0)],
    "truncate": [PathArgument("update", None, 0)],
    "chmod": [PathArgument("touch", None, 0)],
    "lchown": [entry("touch", None, 0)],
    "fchmodat": [PathArgument("touch", 0, 1)],
    "fchownat": [PathArgument("touch", 0, 1, flags=4)],
    "utimensat": [PathArgument("touch", 0, 1, flags=3)],
    "setxattrat": [PathArgument("touch", 0, 1, flags=2)],
    "mkdir": [entry("mkdir", None, 0)],
    "mkdirat": [entry("mkdir", 0, 1)],
    "mknod": [entry("create", None, 0)],
    "mknodat": [entry("create", 0, 1)],
    "unlink": [entry("remove", None, 0)],
    "unlinkat": [entry("remove", 0, 1)],
    "rename": [entry("move", None, 0), entry("remove", None, 1)],
    "renameat": [entry("move", 0, 1), entry("remove", 2, 3)],
    "link": [entry("update", None, 0), entry("create", None, 1)],
    "linkat": [PathArgument("update", 0, 1, follows=False, flags=4), entry("create", 2, 3)],
    "symlink": [entry("create", None, 1)],
    "symlinkat": [entry("create", 1, 2)],
}

# Python's audit events. "open" is not here, since its flags decide what it does.
AUDIT_EVENTS: dict[str, list[PathArgument]] = {
    "os.listdir": [PathArgument("read", None, 0)],
    "os.scandir": [PathArgument("read", None, 0)],
    "os.chdir": [PathArgument("probe", None, 0)],
    "os.truncate": [PathArgument("update", None, 0)],
    "os.chflags": [PathArgument("touch", None, 0)],
    "os.chmod": [PathArgument("touch", 2, 0)],
    "os.chown": [PathArgument("touch", 3, 0)],
    "os.utime": [PathArgument("touch", 3, 0)],
    "os.setxattr": [PathArgument("touch", None, 0)],
    "os.removexattr": [PathArgument("touch", None, 0)],
    "os.mkdir": [entry("mkdir", 2, 0)],
    "os.remove": [entry("remove", 1, 0)],
    "os.rmdir": [entry("remove", 1, 0)],
    "os.rename": [entry("move", 2, 0), entry("remove", 3, 1)],
    "os.link": [PathArgument("update", 2, 0), entry("create", 3, 1)],
    "os.symlink": [entry("create", 2, 1)],
    "_winapi.CopyFile2": [PathArgument("replace", None, 1)],
}
