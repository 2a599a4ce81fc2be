"""A project: its settings, and the notebooks that become pages."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
import pkgutil
import posixpath
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbpress._base import git, globs
from nbpress._base.errors import Problem, UsageError, nearest
from nbpress._base.files import absolute, digest, relative
from nbpress._notebook.model import Notebook
from nbpress._notebook.pairing import TEXT_SUFFIXES, Pair, Twin, find_pairs
from nbpress._notebook.read import Converter, read_notebook
from nbpress._project import settings, sphinx_conf
from nbpress._project.schema import Policy

MARKDOWN_PARSERS = {"m2r", "m2r2", "myst_nb", "myst_parser", "recommonmark", "sphinx_mdinclude"}
_HIDING_SETTINGS = ("exclude_patterns", "templates_path", "html_static_path", "html_extra_path")
"""The settings of conf.py under whose paths Sphinx looks for no pages."""
PAGE_SETTINGS = (*_HIDING_SETTINGS, "include_patterns", "extensions", "myst_all_links_external")
"""The settings of conf.py that a build hands to `Project` as they are."""


@dataclass(frozen=True)
class Source:
    pair: Pair
    name: str
    """The page's source file, from the project root."""
    docname: str
    policy: Policy
    converter: Converter | None = None
    unpaired: tuple[Path, ...] = ()
    """Files that Jupytext pairs with it, and that the settings leave out."""
    copies: tuple[Path, ...] = ()
    """For a notebook that the build copies in: the files at its other place, which also name it."""
    original: Path | None = None
    """Set where this is the copy. Recordings lie beside the original."""

    @property
    def files(self) -> list[Path]:
        return [*self.pair.paths, *self.unpaired, *self.copies]

    @property
    def path(self) -> Path:
        return self.pair.source

    def read(self) -> Notebook:
        return read_notebook(self.path, self.name, self.converter)


class Project:
    def __init__(
        self,
        located: settings.Located,
        docs: Path | None = None,
        conf: Mapping[str, Any] | None = None,
        generated: Iterable[Path] | None = None,
    ) -> None:
        """Sphinx passes its source folder, settings and output folders. Commands do without."""
        self.root, self.settings, self.settings_file = located.root, located.settings, located.file
        named = self.root / self.settings.docs if self.settings.docs else None
        self.docs = absolute(docs or named or sphinx_conf.find_docs(self.root) or self.root)
        self.checkout = located.checkout or self.root
        self.cache_folder = absolute(
            os.environ.get("NBPRESS_CACHE") or self.checkout / ".nbpress-cache"
        )
        self.mounts = {site: absolute(self.root / at) for site, at in self.settings.mount.items()}
        self._conf, self._has_borrowed_settings = conf, located.is_borrowed
        self._generated = [self.cache_folder, *(generated or ())]
        self._is_build = generated is not None

    @classmethod
    def find(cls, start: Path) -> Project:
        return cls(settings.load(start))

    def with_settings(self, located: settings.Located) -> Project:
        return Project(located, self.docs, self._conf)

    def name(self, path: Path) -> str:
        return relative(path, self.root)

    def site_path(self, path: Path) -> str | None:
        """Return where a file appears in the site, or None if it is in no published folder."""
        folders = sorted(self.mounts.items(), key=lambda mount: -len(mount[1].parts))
        for site, folder in (*folders, ("", self.docs)):
            if path.is_relative_to(folder):
                return posixpath.normpath(posixpath.join(site, relative(path, folder)))
        return None

    def real_path(self, site_path: str) -> Path:
        for site, folder in self.mounts.items():
            if (mounted := absolute(self.docs / site_path)).is_relative_to(self.docs / site):
                return folder / mounted.relative_to(self.docs / site)
        return absolute(self.docs / site_path)

    @functools.cached_property
    def conf(self) -> Mapping[str, Any]:
        if self._conf is not None:
            return self._conf
        return sphinx_conf.known_values(self.docs / "conf.py", self._conf_note)

    def note_conf(self) -> None:
        """In a build, save what conf.py computed, so that the commands find the same notebooks."""
        if self.checkout == self.root:  # The commands never see a copy of another version.
            found = {name: self.conf[name] for name in (*PAGE_SETTINGS, "source_suffix")}
            sphinx_conf.note_computed(self.docs / "conf.py", self._conf_note, found)

    @property
    def _conf_note(self) -> Path:
        return self.cache_folder / f"conf-{digest(self.name(self.docs))}.json"

    @functools.cached_property
    def files(self) -> list[Path]:
        return self.list_files()

    def list_files(self) -> list[Path]:
        """Return every file that is in the docs folder and the mounts now."""
        found: set[Path] = set()
        for folder in (self.docs, *self.mounts.values()):
            # The output folder may also lie above the sources, as for GitHub Pages.
            built = [out for out in self._generated if not folder.is_relative_to(out)]
            found.update(p for p in globs.walk(folder) if not any(map(p.is_relative_to, built)))
        return sorted(found)

    @functools.cached_property
    def page_suffixes(self) -> tuple[str, ...]:
        """The suffixes of pages that are no notebooks."""
        named = self.conf.get("source_suffix", ".rst")
        suffixes = [named] if isinstance(named, str) else list(named)
        extensions = sphinx_conf.patterns(self.conf, "extensions")
        if self.settings.markdown_pages or MARKDOWN_PARSERS.intersection(extensions):
            suffixes.append(".md")
        return tuple(suffix for suffix in dict.fromkeys(suffixes) if suffix != ".ipynb")

    @functools.cached_property
    def all_sources(self) -> list[Source]:
        """Every notebook, excluded ones too."""
        converters = dict(self._custom_formats())
        pairs = find_pairs(p for p in self.files if p.suffix in TEXT_SUFFIXES | {".ipynb"})
        paired = {path for pair in pairs for path in pair.paths}
        pairs += [
            Pair(None, (Twin(path, path.suffix[1:]),))
            for path in self.files
            if path not in paired and path.name.endswith(tuple(converters))
        ]
        return self._with_originals([self._source(pair, converters) for pair in pairs])

    def _with_originals(self, sources: list[Source]) -> list[Source]:
        """A build reads the copies that it makes. Commands take the originals in their place."""
        if not (originals := self._originals()):
            return sources
        tracked, known = git.tracked_files(self.root) or set(), []
        by_name: dict[str, list[Pair]] = {}
        for pair in originals:
            for path in pair.paths:
                by_name.setdefault(path.name, []).append(pair)
        for source in sources:
            if source.path in tracked or not (namesakes := by_name.get(source.path.name)):
                known.append(source)
                continue
            pair = max(namesakes, key=functools.partial(_folders_in_common, source.path))
            policy = self._policy([*pair.paths, *source.files])
            if self._is_build:
                known.append(
                    dataclasses.replace(
                        source, policy=policy, copies=tuple(pair.paths), original=pair.source
                    )
                )
            elif pair in originals:
                originals.remove(pair)
                copies = tuple(source.files)
                known.append(
                    Source(pair, self.name(pair.source), source.docname, policy, copies=copies)
                )
        for pair in () if self._is_build else originals:
            name = self.name(pair.source)
            known.append(Source(pair, name, posixpath.splitext(name)[0], self._policy(pair.paths)))
        return known

    def _originals(self) -> list[Pair]:
        """Return the notebooks outside the site that an entry with `generated` names by folder."""
        named = (p for policy in self.settings.policy if policy.generated for p in policy.match)
        files = {f for p in named if not p.startswith("**") for f in globs.files(self.root, p)}
        outside = (path for path in sorted(files) if not self.site_path(path))
        pairs = find_pairs(p for p in outside if p.suffix in TEXT_SUFFIXES | {".ipynb"})
        return [pair for pair in pairs if not any(map(self.site_path, pair.paths))]

    def _policy(self, paths: list[Path]) -> Policy:
        return next((p for p in self.settings.policy if self._matches(paths, p.match)), Policy())

    @functools.cached_property
    def sources(self) -> list[Source]:
        """The notebooks that become pages. Raises if the settings do not fit them."""
        if not self._has_borrowed_settings:
            self._check_policy_matches()
        by_docname: dict[str, Source] = {}
        for source in self.all_sources:
            if self.is_excluded(source):
                continue
            if source.docname in ("search", "genindex"):
                cause = f'Sphinx overwrites the page "{source.docname}" with its own'
                raise UsageError(Problem(source.name, cause, "rename the notebook"))
            if (rival := by_docname.setdefault(source.docname, source)) is not source:
                cause = f'it and {rival.name} would both be the page "{source.docname}"'
                raise UsageError(Problem(source.name, cause, "rename or exclude one"))
        return sorted(by_docname.values(), key=lambda source: source.name)

    @functools.cached_property
    def source_by_path(self) -> dict[Path, Source]:
        """Either file of a pair leads to its notebook."""
        return {path: source for source in self.sources for path in source.files}

    def matching(self, patterns: Iterable[str], among: Iterable[Source]) -> list[Source]:
        return [source for source in among if self._matches(source.files, patterns)]

    def select(self, arguments: Iterable[Path]) -> list[Source]:
        """Return the notebooks that command-line paths name; all of them if there are none."""
        chosen: dict[str, Source] = {}
        for argument in arguments:
            path = argument if argument.exists() else self.root / argument
            path = _through_links(path)
            found = [
                source
                for file, source in self.source_by_path.items()
                if file.is_relative_to(path) or _through_links(file).is_relative_to(path)
            ]
            if not found:
                match = nearest(self.name(path), [source.name for source in self.sources])
                cure = f'did you mean "{match}"?' if match else "see `nbpress status` for the list"
                raise UsageError(Problem(str(argument), "not a notebook of this site", cure))
            chosen |= {source.name: source for source in found}
        return list(chosen.values()) or self.sources

    def is_hidden_from_sphinx(self, path: Path) -> bool:
        if (site_path := self.site_path(path)) is None:
            return True
        hidden = [p for name in _HIDING_SETTINGS for p in sphinx_conf.patterns(self.conf, name)]
        shown = sphinx_conf.patterns(self.conf, "include_patterns", ["**"])
        return globs.matches_in_sphinx(
            site_path, [*hidden, "**/_sources"], or_folder=True
        ) or not globs.matches_in_sphinx(site_path, shown, or_folder=False)

    def rival_page(self, source: Source) -> Problem | None:
        """Report a file that is no part of the notebook, and would make the same page."""
        for suffix in self.page_suffixes:
            name = source.docname + suffix
            for file in {self.real_path(name), self.docs / name} - {*source.files}:
                if file.is_file() and not self.is_hidden_from_sphinx(file):
                    cause = f'it and {self.name(file)} would both be the page "{source.docname}"'
                    return Problem(source.name, cause, "pair them, or rename or exclude one")
        return None

    def displacing_page(self, source: Source) -> Path | None:
        """Return the .rst file that takes the notebook's place, unless a gallery made both."""
        page = self._rest_page_beside(source)
        if not page or self.is_hidden_from_sphinx(source.path):
            return None
        is_meant = globs.matches(source.name, self.settings.exclude)
        return None if is_meant or b"sphx_glr" in page.read_bytes() else page

    def _rest_page_beside(self, source: Source) -> Path | None:
        page = source.path.with_suffix(".rst")
        return page if page.is_file() and not self.is_hidden_from_sphinx(page) else None

    def is_matched(self, pattern: str) -> bool:
        # "docs/**" is no misspelling, even while conf.py has yet to add the notebooks.
        is_tree = pattern.endswith("**") and (self.root / pattern.removesuffix("**")).is_dir()
        return is_tree or any(self._matches(source.files, [pattern]) for source in self.all_sources)

    def _source(self, pair: Pair, converters: dict[str, Converter]) -> Source:
        whole, pair = pair, self.without_unpaired(pair)
        published = next(path for path in (pair.source, *whole.paths) if self.site_path(path))
        custom = max((s for s in converters if published.name.endswith(s)), key=len, default=None)
        docname = str(self.site_path(published)).removesuffix(custom or published.suffix)
        return Source(
            pair=pair,
            name=self.name(pair.source),
            docname=unicodedata.normalize("NFC", docname),
            policy=self._policy(whole.paths),
            converter=converters[custom] if custom and published == pair.source else None,
            unpaired=tuple(path for path in whole.paths if path not in pair.paths),
        )

    def without_unpaired(self, pair: Pair) -> Pair:
        kept = [path for path in pair.paths if not self._matches([path], self.settings.unpaired)]
        if kept == pair.paths or not any(path.is_file() for path in kept):
            return pair
        twins = tuple(twin for twin in pair.twins if twin.path in kept)
        return Pair(pair.ipynb if pair.ipynb in kept else None, twins)

    def _matches(self, paths: Iterable[Path], patterns: Iterable[str]) -> bool:
        return any(globs.matches(self.name(path), patterns) for path in paths)

    def is_excluded(self, source: Source) -> bool:
        # sphinx-gallery, for one, puts a notebook for download beside each of its pages.
        if self._rest_page_beside(source):
            return True
        # Projects exclude one file of each pair to keep Sphinx from seeing it twice.
        files = (*source.pair.paths, *source.copies)
        in_site = [path for path in files if path.is_file() and self.site_path(path)]
        is_yet_to_copy = not any(map(self.site_path, files))
        return globs.matches(source.name, self.settings.exclude) or (
            not is_yet_to_copy and all(map(self.is_hidden_from_sphinx, in_site))
        )

    def _custom_formats(self) -> Iterator[tuple[str, Converter]]:
        for setting in ("nbsphinx_custom_formats", "nb_custom_formats"):
            for suffix, reader in (self.conf.get(setting) or {}).items():
                function, *rest = reader if isinstance(reader, list | tuple) else [reader]
                yield suffix, functools.partial(_convert, function, rest[0] if rest else {})

    def _check_policy_matches(self) -> None:
        problems = []
        for number, policy in enumerate(self.settings.policy, 1):
            for patterns in (policy.match, *([pattern] for pattern in policy.after)):
                if policy.generated or any(map(self.is_matched, patterns)):
                    continue
                match = nearest(patterns[0], [source.name for source in self.all_sources], 0.5)
                cure = f'did you mean "{match}"?' if match else "write it from the project root"
                cause = f'"{", ".join(patterns)}" in policy[{number}] matches no notebook'
                problems.append(Problem(self.settings_file, cause, cure))
        if problems:
            raise UsageError(*problems)


def _folders_in_common(copy: Path, original: Pair) -> int:
    """Of "a/intro.ipynb" and "b/intro.ipynb", the first is the original of "docs/a/intro.ipynb"."""
    ends = zip(reversed(copy.parts[:-1]), reversed(original.source.parts[:-1]), strict=False)
    return len(list(itertools.takewhile(lambda names: names[0] == names[1], ends)))


def _through_links(path: Path) -> Path:
    """Resolve symlinks to folders. A symlink to a file stays, since it names the page."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _convert(function: Any, options: dict[str, Any], text: str) -> Any:
    reader = pkgutil.resolve_name(function) if isinstance(function, str) else function
    return reader(text, **options)
