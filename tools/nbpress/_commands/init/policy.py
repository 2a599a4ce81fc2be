"""A policy under which each page keeps the outputs that it had."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from nbpress._commands.init.cover import escaped, globs_by_label, globs_for_just, tree_glob
from nbpress._commands.init.file_use import earlier_writers
from nbpress._commands.init.old_build import OldBuild, Treatment
from nbpress._commands.init.old_pages import OldPage, notebooks_that_ran
from nbpress._commands.init.settings_file import PolicyEntry
from nbpress._project.project import Project, Source
from nbpress._project.schema import Policy

_ONLY_WARNED = "MyST-NB only warned of a failing cell. Remove allow_errors to fail the build."
_READS_FROM = "It seems to read what another notebook writes, so the two must not run side by side."
_MAY_BE_ADDED = "Also covers notebooks that the build adds. To run one, put an entry above this."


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
        """A glob matches a notebook by either file of its pair, so it may match too many."""
        groups: dict[Treatment, list[str]] = {}
        for source in (page.source for page in self._pages if page.source.name in self._wanted):
            if self._given(source, entries) != (wanted := self._wanted[source.name]):
                groups.setdefault(wanted, []).append(escaped(source.name))
        yield from (self._entry(label, tuple(globs)) for label, globs in groups.items())

    def _given(self, source: Source, entries: list[PolicyEntry]) -> Treatment:
        for policy in (entry.policy for entry in entries):
            if self._project.matching(policy.match, [source]):
                timeout = policy.timeout or self._default.timeout
                return Treatment(policy.mode, timeout, policy.allow_errors, policy.after)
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
        """Spell one of MyST-NB's exclude patterns, which match from the right, from the root."""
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


def globs_for(chosen: list[Source], among: list[Source]) -> tuple[str, ...]:
    """Return globs that match the chosen notebooks, and none of the others."""
    return globs_for_just([source.name for source in chosen], [source.name for source in among])


def text_globs(chosen: list[Source], project: Project) -> list[str]:
    """Like `globs_for`, but a glob for a folder keeps to one suffix, and spares later notebooks."""
    globs = []
    for suffix in sorted({source.path.suffix for source in chosen}):
        wanted, among = (
            [source for source in sources if source.path.suffix == suffix]
            for sources in (chosen, project.all_sources)
        )
        globs += [f"{g}/*{suffix}" if g.endswith("**") else g for g in globs_for(wanted, among)]
    return globs
