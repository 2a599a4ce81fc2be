"""A policy under which each page keeps the outputs that it had, written as globs."""

from __future__ import annotations

import dataclasses
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TypeVar

from nbpress._base.files import Json
from nbpress._commands.init.old_build import OldBuild, Treatment
from nbpress._commands.init.old_pages import OldPage, earlier_writers, notebooks_that_ran
from nbpress._commands.init.proposal import PolicyEntry, SettingsFile
from nbpress._project.project import Project, Source
from nbpress._project.schema import Policy

_ONLY_WARNED = "MyST-NB only warned of a failing cell. Remove allow_errors to fail the build."
_READS_FROM = "It seems to read what another notebook writes, so the two must not run side by side."
_MAY_BE_ADDED = "Also covers notebooks that the build adds. To run one, put an entry above this."
_Label = TypeVar("_Label", bound=Hashable)


@dataclass(frozen=True)
class Unseen:
    """What is known of the notebooks that a build may add to those that `init` can see."""

    folder: str
    """Where they may appear, from the project root."""
    by_glob: Mapping[str, Treatment]
    """How the old build would treat the likely ones."""


class PolicyWriter:
    def __init__(
        self, project: Project, old: OldBuild, pages: list[OldPage], unseen: Unseen | None
    ) -> None:
        self._project, self._old, self._unseen = project, old, unseen
        self._pages = [page for page in pages if page.treatment]
        self._default = Treatment("run", old.usual.timeout, allow_errors=False)
        """What a notebook gets that no entry matches."""
        self._wanted = {
            page.source.name: self._in_effect(page.treatment)
            for page in pages
            if page.treatment and page.has_code
        }
        for name, writers in earlier_writers(notebooks_that_ran(pages)).items():
            after = tuple(map(escaped, writers))
            self._wanted[name] = dataclasses.replace(self._wanted[name], after=after)
        # Only Sphinx can read a format whose reader is a function of conf.py.
        known = {path for source in project.all_sources for path in source.files}
        custom = (path for path in project.files if path.name.endswith(old.custom_suffixes))
        unread = [p for p in custom if p not in known and not project.is_hidden_from_sphinx(p)]
        self._wanted |= {project.name(path): self._in_effect(old.usual) for path in unread}
        self._may_match_nothing = bool(unseen or unread)

    def entries(self, pattern_comments: Mapping[str, list[str]]) -> list[PolicyEntry]:
        """`pattern_comments` are those that conf.py has beside MyST-NB's exclude patterns."""
        old = self._old
        exclusions = self._exclusions(pattern_comments)
        # For the notebooks that nothing sets apart, and for those added later.
        rest = self._in_effect(old.unread if self._unseen else old.usual)
        if exclusions and old.usual.mode == "saved" and old.is_mode_certain:
            exclusions = None  # Nothing ran anyway.
        excluded = {page.source.name for page in self._pages if page.patterns and exclusions}
        labels = {name: label for name, label in self._wanted.items() if name not in excluded}
        # A glob for a folder would also match the notebooks that the build adds there.
        groups = globs_by_label(
            labels, rest, lambda label: not self._unseen or label.mode == rest.mode
        )
        entries = [exclusions] if exclusions else []
        entries += [self._entry(label, globs) for label, globs in groups]
        entries += self._for_unseen(rest)
        folder = self._unseen.folder if self._unseen else self._project.name(self._project.docs)
        is_covered = any(entry.policy.match == (tree_glob(folder),) for entry in entries)
        if rest != self._default and not is_covered:
            last = self._entry(rest, (tree_glob(folder),))
            is_precaution = self._unseen and rest.mode != self._old.usual.mode
            entries.append(last._replace(comment=_MAY_BE_ADDED) if is_precaution else last)
        return [*self._corrections(entries), *entries]

    def _for_unseen(self, rest: Treatment) -> Iterator[PolicyEntry]:
        groups: dict[Treatment, list[str]] = {}
        for glob, treatment in self._unseen.by_glob.items() if self._unseen else ():
            groups.setdefault(self._in_effect(treatment), []).append(glob)
        groups.pop(rest, None)
        yield from (self._entry(label, tuple(globs)) for label, globs in groups.items())

    def _corrections(self, entries: list[PolicyEntry]) -> Iterator[PolicyEntry]:
        """Name the notebooks that a folder's glob wrongly matches, through a twin there."""
        groups: dict[Treatment, list[str]] = {}
        for source in (page.source for page in self._pages if page.source.name in self._wanted):
            if self._given(source, entries) != (wanted := self._wanted[source.name]):
                groups.setdefault(wanted, []).append(escaped(source.name))
        yield from (self._entry(label, tuple(globs)) for label, globs in groups.items())

    def _given(self, source: Source, entries: list[PolicyEntry]) -> Treatment:
        for policy in (entry.policy for entry in entries):
            if self._project.matching(policy.match, [source]):
                timeout = policy.timeout or self._default.timeout
                return Treatment(policy.mode, timeout, bool(policy.allow_errors), policy.after)
        return self._default

    def _exclusions(self, pattern_comments: Mapping[str, list[str]]) -> PolicyEntry | None:
        comments: dict[str, list[str]] = {}
        for pattern in self._old.values.get("excluded", []):
            if globs := self.globs_of_pattern(pattern):
                comments |= {glob: [] for glob in globs if glob not in comments}
                comments[globs[0]] += pattern_comments.get(pattern, [])
        if not comments:
            return None
        saved = dataclasses.replace(self._default, mode="saved")
        return self._entry(saved, tuple(comments))._replace(glob_comments=comments)

    def globs_of_pattern(self, pattern: str) -> tuple[str, ...]:
        """Turn a MyST-NB exclude pattern, which matches the end of a path, into our globs."""
        if self._unseen:
            return (f"**/{pattern.lstrip('/')}",) if pattern.strip("./") else ()
        project, sources = self._project, [page.source for page in self._pages]
        wanted = [page.source for page in self._pages if pattern in page.patterns]
        docs = tree_glob(project.name(project.docs)).removesuffix("**")
        spellings = (f"{docs}{pattern}", f"{docs}**/{pattern}", pattern)
        same = [glob for glob in spellings if project.matching([glob], sources) == wanted]
        return (same[0],) if wanted and same else globs_for(wanted, sources)

    def _entry(self, treatment: Treatment, globs: tuple[str, ...]) -> PolicyEntry:
        is_for_trees = all(glob.endswith("**") for glob in globs)
        policy = Policy(
            match=globs,
            mode=treatment.mode,
            timeout=None if treatment.timeout == self._default.timeout else treatment.timeout,
            allow_errors=treatment.allow_errors,
            after=treatment.after,
            generated=self._may_match_nothing and not is_for_trees,
        )
        only_warned = treatment.allow_errors and self._old.tolerates_failures
        comment = _ONLY_WARNED if only_warned else _READS_FROM if treatment.after else ""
        return PolicyEntry(policy, comment)

    def _in_effect(self, treatment: Treatment) -> Treatment:
        """Limits make no difference to a notebook that is not run."""
        if treatment.mode == "run":
            return treatment
        return dataclasses.replace(self._default, mode=treatment.mode)


def amend(settings: SettingsFile, project: Project, chosen: list[Source], values: Json) -> None:
    """Give the chosen notebooks these values, in their entry or by splitting it in two."""
    # From the end, so that an inserted entry does not shift those still to come.
    for index, entry in reversed(list(enumerate(project.settings.policy))):
        sources = [source for source in project.sources if source.policy is entry]
        own = [source for source in chosen if source.policy is entry]
        others = [source for source in sources if source not in own]
        # Notebooks that are added later would have no recording.
        is_for_entry = len(others) < len(own) if "mode" not in values else not others
        if own and is_for_entry and not (entry.generated and "mode" in values):
            settings.update_entry(index, values)
            if others:
                unchanged = dataclasses.replace(entry, match=globs_for(others, project.sources))
                settings.insert_entry(index, PolicyEntry(unchanged))
        elif own:
            policy = dataclasses.replace(entry, match=globs_for(own, project.sources), **values)
            settings.insert_entry(index, PolicyEntry(policy))


def globs_for(chosen: list[Source], among: list[Source]) -> tuple[str, ...]:
    """Return globs that match the chosen notebooks, and none of the others."""
    return globs_for_just([source.name for source in chosen], [source.name for source in among])


def text_globs(chosen: list[Source], project: Project) -> list[str]:
    """Like `globs_for`, with "docs/**/*.py" for "docs/**", so that no later .ipynb matches."""
    globs = []
    for suffix in sorted({source.path.suffix for source in chosen}):
        wanted, among = (
            [source for source in sources if source.path.suffix == suffix]
            for sources in (chosen, project.all_sources)
        )
        globs += [f"{g}/*{suffix}" if g.endswith("**") else g for g in globs_for(wanted, among)]
    return globs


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
