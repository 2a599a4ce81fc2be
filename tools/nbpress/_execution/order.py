"""`after`: which notebooks wait for which, and how they split into shards."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable

from nbpress._base.errors import Problem, UsageError
from nbpress._project import Project, Source

Prerequisites = dict[str, set[str]]


def prerequisites(project: Project) -> Prerequisites:
    """Map each notebook to all that must finish before it, directly or not."""
    direct: Prerequisites = {}
    for source in project.sources:
        after = source.policy.after
        direct[source.name] = {
            s.name for s in project.matching(after, project.sources if after else [])
        }
        direct[source.name].discard(source.name)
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
    names = {name for source in sources for name in (source.name, *waits_for[source.name])}
    return [source for source in project.sources if source.name in names]


def shard(weights: dict[str, int], waits_for: Prerequisites, index: int, total: int) -> set[str]:
    """Deal notebooks out by weight, the same way on every machine. `index` counts from 1."""
    groups: list[set[str]] = []
    for name in weights:
        group = {name, *waits_for[name]}
        linked = [other for other in groups if other & group]
        groups = [other for other in groups if other not in linked] + [group.union(*linked)]
    weighed = [(sum(weights.get(name, 0) for name in group), sorted(group)) for group in groups]
    loads, mine = [0] * min(total, len(groups)), set()
    for weight, names in sorted(weighed, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += weight
        if lightest == index - 1:
            mine.update(names)
    return mine
