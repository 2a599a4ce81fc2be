"""The fewest globs that give each file its label, where the first glob that matches wins.

A glob is a file's name, `FOLDER/*.ipynb` or `FOLDER/**`. These nest like a tree, so the fewest can
be found exactly: each node either keeps the label that it inherits or spends one glob on another.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Generic, TypeVar

Label = TypeVar("Label", bound=Hashable)


@dataclass(eq=False)
class _Node(Generic[Label]):
    glob: str
    children: dict[str, _Node[Label]] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)
    """Those of the files at or below it."""


def escaped(name: str) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", name)


def tree_glob(folder: str) -> str:
    return "**" if folder == "." else f"{escaped(folder)}/**"


def fewest_globs(
    labels: Mapping[str, Label],
    default: Label,
    may_spread: Callable[[Label], bool] = lambda _: True,
) -> list[tuple[Label, tuple[str, ...]]]:
    """Return labels with their globs, in the order in which they must be tried.

    `labels` is by file name, and `default` is what a file has if no glob matches it. A label
    that may not spread to files which are not in `labels` only gets globs for single files.
    """

    @functools.cache
    def best(node: _Node[Label], inherited: Label) -> tuple[int, Label]:
        """Return how many globs the node and all below it need, and its own label."""
        if not node.children:
            return int(node.labels[0] != inherited), node.labels[0]
        # Of equal counts `min` takes the first, so a wide glob is used only where it saves one.
        choices = [inherited, *filter(may_spread, node.labels)]
        counts = (
            ((label != inherited) + sum(best(c, label)[0] for c in node.children.values()), label)
            for label in choices
        )
        return min(counts, key=lambda choice: choice[0])

    groups: dict[tuple[int, Label], list[str]] = {}

    def collect(node: _Node[Label], inherited: Label) -> int:
        """Return how many globs are nested at and below the node. Inner ones must come first."""
        label = best(node, inherited)[1]
        nested = max((collect(child, label) for child in node.children.values()), default=0)
        if label == inherited:
            return nested
        groups.setdefault((nested, label), []).append(node.glob)
        return nested + 1

    if labels:
        collect(_tree(labels), default)
    ordered = sorted(groups.items(), key=lambda group: group[0][0])
    return [(label, tuple(globs)) for (_, label), globs in ordered]


def fewest_matching(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    """Return globs for a setting that is one list, where no glob can overrule another."""

    def globs(node: _Node[bool]) -> list[str]:
        inner = [glob for child in node.children.values() for glob in globs(child)]
        is_wanted_whole = node.labels == [True]
        return [node.glob] if is_wanted_whole and len(inner) != 1 else inner

    return tuple(globs(_tree(dict.fromkeys(others, False) | dict.fromkeys(names, True))))


def _tree(labels: Mapping[str, Label]) -> _Node[Label]:
    root: _Node[Label] = _Node("**")
    for name, label in sorted(labels.items(), key=lambda item: item[0]):
        path = PurePosixPath(name)
        globs = [tree_glob(str(folder)) for folder in reversed(path.parents[:-1])]
        # Not for other suffixes: "*.md" would also match the notebooks that have such a twin.
        if path.suffix == ".ipynb":
            globs.append(tree_glob(str(path.parent)).removesuffix("*") + ".ipynb")
        nodes = [root]
        for glob in (*globs, escaped(name)):
            nodes.append(nodes[-1].children.setdefault(glob, _Node(glob)))
        for node in nodes:
            if label not in node.labels:
                node.labels.append(label)
    return root
