"""Name files by folder globs where a folder has mostly one kind, and otherwise one by one."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import TypeVar

_Label = TypeVar("_Label", bound=Hashable)


def escaped(name: str) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", name)


def tree_glob(folder: str) -> str:
    return "**" if folder in ("", ".") else f"{escaped(folder)}/**"


def globs_by_label(
    labels: Mapping[str, _Label], default: _Label, may_spread: Callable[[_Label], bool]
) -> list[tuple[_Label, tuple[str, ...]]]:
    """Return globs that give each named file its label, if the first glob that matches wins.

    A file that no glob matches has the `default`. A folder's glob also matches files that come
    later, so only a label that `may_spread` gets one.
    """

    def cover(names: list[str], inherited: _Label) -> Iterator[tuple[int, _Label, str]]:
        """Yield each glob with its label, and with the depth of its folder; 0 for a file's name."""
        counts = Counter(labels[name] for name in names)
        folder = posixpath.commonpath([posixpath.dirname(name) for name in names])
        label = max(filter(may_spread, counts), key=counts.__getitem__, default=inherited)
        if counts[label] > counts[inherited] + 1:
            yield len(PurePosixPath(folder).parts) + 1, label, tree_glob(folder)
            inherited = label
        below = defaultdict(list)
        for name in names:
            if posixpath.dirname(name) != folder:
                below[PurePosixPath(name).relative_to(folder).parts[0]].append(name)
            elif labels[name] != inherited:
                yield 0, labels[name], escaped(name)
        for group in below.values():
            yield from cover(group, inherited)

    groups = defaultdict(list)
    for depth, label, glob in cover(sorted(labels), default) if labels else ():
        groups[depth, label].append(glob)
    inner_first = sorted(groups, key=lambda group: (group[0] > 0, -group[0]))
    return [(label, tuple(sorted(groups[depth, label]))) for depth, label in inner_first]


def globs_for_just(names: Collection[str], among: Collection[str]) -> tuple[str, ...]:
    """Return globs for a setting that is one list, where no glob can overrule another."""
    mixed = {folder for name in {*among} - {*names} for folder in PurePosixPath(name).parents}
    by_folder = defaultdict(list)
    for name in sorted(names):
        unmixed = [folder for folder in PurePosixPath(name).parents if folder not in mixed]
        by_folder[unmixed[-1] if unmixed else name].append(name)
    return tuple(
        tree_glob(posixpath.commonpath(group)) if len(group) > 1 else escaped(group[0])
        for group in by_folder.values()
    )
