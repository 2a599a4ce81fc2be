"""The state of a path in a form that holds in any clone. None stands for "not there"."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path

from nbpress._agent.ledger import listing, signature
from nbpress._base.files import absolute, digest, file_digest

BY_PRODUCTS = {"__pycache__", ".ipynb_checkpoints", ".nbpress-cache", ".git", "_build"}
_MODULE_SUFFIXES = (".py", ".pyc", ".so", ".pyd")


def content(path: Path) -> str | None:
    state = signature(str(path))
    return _remembered_digest(absolute(path), *state) if state else None


@functools.lru_cache(maxsize=65536)
def _remembered_digest(path: Path, *_signature: int) -> str | None:
    return file_digest(path)


def size(state: list[int] | None, with_time: bool) -> list[int] | None:
    """`state` is a signature. A time holds in no other clone, so it is asked for rarely."""
    return state and state[: 2 if with_time else 1]


def link(target: str | None, root: Path) -> str | None:
    return target and digest(target.replace(str(root), "."))


def names_in(folder: str, names: list[str] | None, products: Iterable[str]) -> str | None:
    """Digest a listing, less the run's own `products`. All paths are from the root."""
    if names is None:
        return None
    prefix = "" if folder == "." else f"{folder}/"
    made = {name.removeprefix(prefix).split("/")[0] for name in products if name.startswith(prefix)}
    return digest("/".join(sorted(set(names) - made - BY_PRODUCTS)))


def modules_in(folder: Path, names: Iterable[str]) -> list[str]:
    wanted = set(names)
    return [
        entry
        for entry in listing(str(folder)) or []
        if entry.partition(".")[0] in wanted
        and ("." not in entry or entry.endswith(_MODULE_SUFFIXES))
    ]


def installed_content(inside: str, sites: list[Path]) -> str | None:
    return next(filter(None, (content(folder / inside) for folder in sites)), None)
