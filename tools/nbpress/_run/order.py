"""`after`: which notebooks wait for which, and how they split into shards."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Sequence
from typing import TypeVar

from nbpress._base.errors import Problem, UsageError
from nbpress._project.project import Project
from nbpress._project.source import Source

Item = TypeVar("Item")
Prerequisites = dict[str, set[str]]


def prerequisites(project: Project) -> Prerequisites:
    """Map each notebook to all that must finish before it, directly or not."""
    direct: Prerequisites = {}
    for source in project.sources:
        direct[source.name] = set()
        if source.policy.after:
            named = project.matching(source.policy.after, project.sources)
            direct[source.name] = {other.name for other in named} - {source.name}
    try:
        ordered = list(graphlib.TopologicalSorter(direct).static_order())
    except graphlib.CycleError as error:
        cause = f'"after" makes a cycle: {" -> ".join(error.args[1])}'
        raise UsageError(Problem(project.settings_file, cause, "remove one link")) from None
    for name in ordered:
        direct[name] = direct[name].union(*(direct[earlier] for earlier in direct[name]))
    return direct


def with_prerequisites(project: Project, sources: Iterable[Source]) -> list[Source]:
    waits_for = prerequisites(project)
    names = set()
    for source in sources:
        names.add(source.name)
        names |= waits_for[source.name]
    return [source for source in project.sources if source.name in names]


def shard(weights: dict[str, int], waits_for: Prerequisites, index: int, total: int) -> set[str]:
    """Return the notebooks of shard `index`, counted from 1, out of `total` of equal weight.

    Notebooks that are linked by `after` stay together. Every machine gets the same answer.
    """
    groups: list[set[str]] = []
    for name in weights:
        group = {name, *waits_for[name]}
        linked = [other for other in groups if other & group]
        groups = [other for other in groups if other not in linked] + [group.union(*linked)]
    weighed = [(sum(weights.get(name, 0) for name in group), sorted(group)) for group in groups]
    shares = equal_shares(sorted(weighed, reverse=True), total)
    mine = shares[index - 1] if index <= len(shares) else []
    return {name for group in mine for name in group}


def equal_shares(heaviest_first: Sequence[tuple[int, Item]], most: int) -> list[list[Item]]:
    """Give each item, which comes with its weight, to the share that is lightest so far."""
    shares: list[list[Item]] = [[] for _ in range(min(most, len(heaviest_first)))]
    loads = [0] * len(shares)
    for weight, item in heaviest_first:
        lightest = loads.index(min(loads))
        shares[lightest].append(item)
        loads[lightest] += weight
    return shares
