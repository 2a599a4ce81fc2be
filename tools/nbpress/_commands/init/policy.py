"""A policy under which each page keeps the outputs that it had, written as globs."""

from __future__ import annotations

import dataclasses
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import TypeVar

from nbpress._commands.init.old_build import OldBuild, Treatment
from nbpress._commands.init.old_pages import OldPage, earlier_writers, notebooks_that_ran
from nbpress._commands.init.proposal import PolicyEntry, SettingsFile
from nbpress._notebook.pairing import Pair
from nbpress._project.project import Project
from nbpress._project.schema import Mode, Policy
from nbpress._project.source import Source

_ONLY_WARNED = "MyST-NB only warned of a failing cell. Remove allow_errors to fail the build."
_READS_FROM = "It seems to read what another notebook writes, so the two must not run side by side."
_Label = TypeVar("_Label", bound=Hashable)


class PolicyWriter:
    def __init__(
        self, project: Project, old: OldBuild, pages: list[OldPage], has_generated: bool
    ) -> None:
        """Work out the treatment that each page should keep.

        With `has_generated`, some pages are made by the build, and absent from a new clone.
        """
        self._project = project
        self._old = old
        self._pages = pages
        self._has_generated = has_generated
        self._default = Treatment("run", old.usual.timeout, allow_errors=False)
        """What a notebook gets that no entry matches."""
        self._wanted: dict[str, Treatment] = {}
        for page in pages:
            if page.has_code:
                self._wanted[page.source.name] = self._in_effect(page.treatment)
        for name, writers in earlier_writers(notebooks_that_ran(pages)).items():
            after = tuple(map(escaped, writers))
            self._wanted[name] = dataclasses.replace(self._wanted[name], after=after)

    def entries(self, pattern_comments: Mapping[str, list[str]]) -> list[PolicyEntry]:
        """Return the policy entries that give each page its old treatment.

        `pattern_comments` are those that conf.py has beside MyST-NB's exclude patterns.
        """
        entries = []
        labels = dict(self._wanted)
        exclusions = self._exclusions(pattern_comments)
        if exclusions:
            entries.append(exclusions)
            for page in self._pages:
                if page.patterns:
                    labels.pop(page.source.name, None)

        # For the notebooks that nothing sets apart, and for those added later.
        rest = self._in_effect(self._old.usual)
        for treatment, globs in globs_by_label(labels, rest):
            entries.append(self._entry(treatment, globs))
        everything = (tree_glob(self._project.name(self._project.docs)),)
        is_covered = any(entry.policy.match == everything for entry in entries)
        if rest != self._default and not is_covered:
            entries.append(self._entry(rest, everything))
        return [*self._corrections(entries), *entries]

    def entries_for_originals(
        self, original_of: Mapping[str, Pair], elsewhere: list[Pair]
    ) -> Iterator[PolicyEntry]:
        """Give each notebook that the build copies in the treatment of its copy."""
        groups: dict[Treatment, list[str]] = {}
        for page in self._pages:
            if page.source.name in original_of:
                treatment = self._wanted.get(page.source.name, self._in_effect(page.treatment))
                name = self._project.name(original_of[page.source.name].source)
                groups.setdefault(treatment, []).append(name)
        among = [self._project.name(pair.source) for pair in elsewhere]
        for treatment, names in groups.items():
            globs = globs_for_just(names, among)
            if "**" in globs:  # It would match the whole site too.
                globs = tuple(map(escaped, names))
            policy = dataclasses.replace(self._entry(treatment, globs).policy, generated=True)
            yield PolicyEntry(policy, "The build copies these in.")

    def _corrections(self, entries: list[PolicyEntry]) -> Iterator[PolicyEntry]:
        """Yield entries for the notebooks that a folder's glob wrongly matches through a twin."""
        groups: dict[Treatment, list[str]] = {}
        for page in self._pages:
            wanted = self._wanted.get(page.source.name)
            if wanted and self._given(page.source, entries) != wanted:
                groups.setdefault(wanted, []).append(escaped(page.source.name))
        for treatment, globs in groups.items():
            yield self._entry(treatment, tuple(globs))

    def _given(self, source: Source, entries: list[PolicyEntry]) -> Treatment:
        """Return the treatment that these entries give a notebook."""
        for entry in entries:
            policy = entry.policy
            if self._project.matching(policy.match, [source]):
                timeout = policy.timeout or self._default.timeout
                return Treatment(policy.mode, timeout, bool(policy.allow_errors), policy.after)
        return self._default

    def _exclusions(self, pattern_comments: Mapping[str, list[str]]) -> PolicyEntry | None:
        """Return the entry that takes the place of MyST-NB's exclude patterns, if there are any."""
        comments: dict[str, list[str]] = {}
        for pattern in self._old.values.get("excluded", []):
            globs = self.globs_of_pattern(pattern)
            if globs:
                comments |= {glob: [] for glob in globs if glob not in comments}
                comments[globs[0]] += pattern_comments.get(pattern, [])
        if not comments:
            return None
        saved = dataclasses.replace(self._default, mode="saved")
        return self._entry(saved, tuple(comments))._replace(glob_comments=comments)

    def globs_of_pattern(self, pattern: str) -> tuple[str, ...]:
        """Turn a MyST-NB exclude pattern, which matches the end of a path, into our globs."""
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
            generated=self._has_generated and not is_for_trees,
        )
        if treatment.allow_errors and self._old.tolerates_failures:
            return PolicyEntry(policy, _ONLY_WARNED)
        if treatment.after:
            return PolicyEntry(policy, _READS_FROM)
        return PolicyEntry(policy)

    def _in_effect(self, treatment: Treatment) -> Treatment:
        """Return the treatment without its limits if it runs nothing, since they do not matter."""
        if treatment.mode == "run":
            return treatment
        return dataclasses.replace(self._default, mode=treatment.mode)


def change_mode(settings: SettingsFile, project: Project, chosen: list[Source], mode: Mode) -> None:
    """Give the chosen notebooks this mode, in their entry or in a new one above it."""
    # From the end, so that an inserted entry does not shift those still to come.
    for index, entry in reversed(list(enumerate(project.settings.policy))):
        own = [source for source in chosen if source.policy.match == entry.match]
        if not own:
            continue
        matched = [source for source in project.sources if source.policy.match == entry.match]
        # Notebooks that the build generates later would have no recording.
        if len(own) == len(matched) and not entry.generated:
            settings.update_entry(index, {"mode": mode})
        else:
            policy = dataclasses.replace(entry, match=globs_for(own, project.sources), mode=mode)
            settings.insert_entry(index, PolicyEntry(policy))


def globs_for(chosen: list[Source], among: list[Source]) -> tuple[str, ...]:
    """Return globs that match the chosen notebooks, and none of the others."""
    return globs_for_just([source.name for source in chosen], [source.name for source in among])


def text_globs(chosen: list[Source], project: Project) -> list[str]:
    """Like `globs_for`, with "docs/**/*.py" for "docs/**", so that no later .ipynb matches."""
    globs = []
    for suffix in sorted({source.path.suffix for source in chosen}):
        wanted = [source for source in chosen if source.path.suffix == suffix]
        among = [source for source in project.all_sources if source.path.suffix == suffix]
        for glob in globs_for(wanted, among):
            globs.append(f"{glob}/*{suffix}" if glob.endswith("**") else glob)
    return globs


def escaped(name: str) -> str:
    """Return a glob that matches only this name."""
    return re.sub(r"[*?\[]", r"[\g<0>]", name)


def tree_glob(folder: str) -> str:
    return "**" if folder in ("", ".") else f"{escaped(folder)}/**"


def globs_by_label(
    labels: Mapping[str, _Label], default: _Label
) -> list[tuple[_Label, tuple[str, ...]]]:
    """Return globs that give each named file its label, if the first glob that matches wins.

    A file that no glob matches has the `default`.
    """

    def cover(names: list[str], inherited: _Label) -> Iterator[tuple[int, _Label, str]]:
        """Yield each glob with its label, and with the depth of its folder; 0 for a file's name."""
        counts = Counter(labels[name] for name in names)
        folder = posixpath.commonpath([posixpath.dirname(name) for name in names])
        label = max(counts, key=counts.__getitem__)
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

    if not labels:
        return []
    groups = defaultdict(list)
    for depth, label, glob in cover(sorted(labels), default):
        groups[depth, label].append(glob)
    inner_first = sorted(groups, key=lambda group: (group[0] > 0, -group[0]))
    return [(label, tuple(sorted(groups[depth, label]))) for depth, label in inner_first]


def globs_for_just(names: Collection[str], among: Collection[str]) -> tuple[str, ...]:
    """Return globs that match these names, and no other name in `among`."""
    has_others: set[PurePosixPath] = set()
    for other in set(among) - set(names):
        has_others.update(PurePosixPath(other).parents)

    # Group the names by their outermost folder that holds no other file.
    by_folder = defaultdict(list)
    for name in sorted(names):
        own = [folder for folder in PurePosixPath(name).parents if folder not in has_others]
        by_folder[own[-1] if own else name].append(name)

    globs = []
    for group in by_folder.values():
        if len(group) > 1:
            globs.append(tree_glob(posixpath.commonpath(group)))
        else:
            globs.append(escaped(group[0]))
    return tuple(globs)
