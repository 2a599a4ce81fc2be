"""A project: its settings, and the notebooks that become pages.

A build passes in what Sphinx found in conf.py. The commands never read that file. They go by the
settings alone, and the build reports where that misleads them (see `disagreements.py`).
"""

from __future__ import annotations

import copy
import functools
import os
import pkgutil
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError, nearest
from nbpress._base.files import absolute, relative
from nbpress._notebook.pairing import TEXT_SUFFIXES, Pair, Twin, find_pairs
from nbpress._notebook.read import Converter
from nbpress._project import copies, outside, policy_checks
from nbpress._project.schema import Policy, Settings, SphinxValues
from nbpress._project.settings import CUSTOM_FORMAT_EXAMPLE, find_docs, load
from nbpress._project.source import Source

CONF_DEFAULTS: dict[str, Any] = {
    **vars(SphinxValues()),
    "templates_path": (),
    "include_patterns": ("**",),
    "source_suffix": (".rst",),
}
"""The values of conf.py that a project needs, each as it is if conf.py does not set it."""
_HIDING_SETTINGS = ("exclude_patterns", "templates_path", "html_static_path", "html_extra_path")
"""The settings of conf.py under whose paths Sphinx looks for no pages."""


class Project:
    def __init__(
        self,
        settings: Settings,
        docs: Path | None = None,
        conf: Mapping[str, Any] | None = None,
        generated: Iterable[Path] | None = None,
    ) -> None:
        """Make the project that these settings describe.

        A build passes its source folder, the values of conf.py and its output folders.
        """
        self.root = settings.root
        self.settings = settings
        self.settings_file = settings.file
        self.checkout = settings.checkout or self.root
        if docs is None and self.settings.docs:
            docs = self.root / self.settings.docs
        self.docs = absolute(docs or find_docs(self.root) or self.root)
        self.cache_folder = absolute(
            os.environ.get("NBPRESS_CACHE") or self.checkout / ".nbpress-cache"
        )
        self.mounts = {site: absolute(self.root / at) for site, at in self.settings.mount.items()}
        self.conf: Mapping[str, Any] = conf or CONF_DEFAULTS | vars(self.settings.sphinx)
        """The values of conf.py in a build, and those of the `[sphinx]` table in a command."""
        self._generated = [self.cache_folder, *(generated or ())]
        self._is_build = generated is not None

    @classmethod
    def find(cls, start: Path) -> Project:
        return cls(load(start))

    def without_conf(self) -> Project:
        """Return the same files as the commands see them, which know only the settings."""
        other = copy.copy(self)
        other.conf = CONF_DEFAULTS | vars(self.settings.sphinx)
        for cached in ("page_suffixes", "all_sources", "sources", "source_by_path"):
            vars(other).pop(cached, None)
        return other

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
        """Return the file that appears at this place in the site. The reverse of `site_path`."""
        in_docs = absolute(self.docs / site_path)
        for site, folder in self.mounts.items():
            if in_docs.is_relative_to(self.docs / site):
                return folder / in_docs.relative_to(self.docs / site)
        return in_docs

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

    def is_build_output(self, path: Path) -> bool:
        outputs = [out for out in self._generated if not self.docs.is_relative_to(out)]
        return any(map(path.is_relative_to, outputs))

    @functools.cached_property
    def page_suffixes(self) -> tuple[str, ...]:
        """The suffixes of pages that are no notebooks."""
        suffixes = list(self.conf["source_suffix"])
        if self.settings.markdown_pages and ".md" not in suffixes:
            suffixes.append(".md")
        return tuple(suffixes)

    @functools.cached_property
    def _pairs(self) -> list[Pair]:
        suffixes = TEXT_SUFFIXES | {".ipynb"}
        return find_pairs(path for path in self.files if path.suffix in suffixes)

    @functools.cached_property
    def all_sources(self) -> list[Source]:
        """Every notebook, excluded ones too. A build has none that lies outside the site."""
        converters = self._converters()
        pairs = list(self._pairs)
        paired = {path for pair in pairs for path in pair.paths}
        for path in self.files:
            if path not in paired and path.name.endswith(tuple(converters)):
                pairs.append(Pair(None, (Twin(path, path.suffix[1:]),)))
        sources = [self._source(pair, converters) for pair in pairs]

        originals = copies.find_originals(self)
        if self._is_build:
            return copies.copies_with_their_originals(self, sources, originals)
        sources = copies.originals_in_place_of_copies(self, sources, originals)
        return outside.with_outside(sources, self.outside_sources, self)

    @functools.cached_property
    def outside_sources(self) -> list[Source]:
        return outside.find_outside(self)

    def policy_of(self, paths: list[Path]) -> Policy:
        for policy in self.settings.policy:
            if self._matches(paths, policy.match):
                return policy
        return Policy()

    @functools.cached_property
    def sources(self) -> list[Source]:
        """The pages, and what the commands test besides. Raises if the settings do not fit."""
        if not self._is_build and self.checkout == self.root and self.lacks_custom_formats():
            cause = "conf.py has custom formats, whose notebooks the commands would pass over"
            cure = (
                "run `nbpress init --write`, or repeat them under [sphinx], as in "
                f"custom_formats = {CUSTOM_FORMAT_EXAMPLE}"
            )
            raise UsageError(Problem(self.settings_file, cause, cure))
        if not self.settings.is_borrowed:
            policy_checks.check_globs_match(self)
            policy_checks.check_pages_wait_for_pages(self)
        by_docname: dict[str, Source] = {}
        for source in self.all_sources:
            if self.is_excluded(source):
                continue
            if source.docname in ("search", "genindex"):
                cause = f'Sphinx overwrites the page "{source.docname}" with its own'
                raise UsageError(Problem(source.name, cause, "rename the notebook"))
            rival = by_docname.setdefault(source.docname, source)
            if rival is not source:
                cause = f'it and {rival.name} would both be the page "{source.docname}"'
                raise UsageError(Problem(source.name, cause, "rename or exclude one"))
        return sorted(by_docname.values(), key=lambda source: source.name)

    @property
    def pages(self) -> list[Source]:
        return [source for source in self.sources if source.is_page]

    def lacks_custom_formats(self) -> bool:
        """Return True if conf.py mentions custom formats, and the settings say nothing of them."""
        if self.settings.sphinx.custom_formats is not None:
            return False
        return self.conf_mentions("nbsphinx_custom_formats", "nb_custom_formats")

    def conf_mentions(self, *words: str) -> bool:
        """Return True if one of the words is in conf.py, outside a comment."""
        conf_file = self.docs / "conf.py"
        if not conf_file.is_file():
            return False
        code = re.sub("#.*", "", conf_file.read_text("utf-8", "replace"))
        return any(word in code for word in words)

    @functools.cached_property
    def source_by_path(self) -> dict[Path, Source]:
        """The page of each notebook file. Both files of a pair are keys."""
        return {path: source for source in self.pages for path in source.files}

    def matching(self, patterns: Iterable[str], among: Iterable[Source]) -> list[Source]:
        return [source for source in among if self._matches(source.files, patterns)]

    def select(self, arguments: Iterable[Path]) -> list[Source]:
        """Return the notebooks that command-line paths name; all of them if there are none."""
        chosen: dict[str, Source] = {}
        for argument in arguments:
            path = argument if argument.exists() else self.root / argument
            path = _through_links(path)
            found = [source for source in self.sources if _lies_in(source, path)]
            if not found:
                raise UsageError(self._not_a_notebook(argument, path))
            chosen |= {source.name: source for source in found}
        return list(chosen.values()) or self.sources

    def _not_a_notebook(self, argument: Path, path: Path) -> Problem:
        name = self.name(path)
        if path.exists() and path.is_relative_to(self.root) and not self.site_path(path):
            pattern = f"{name}/**" if path.is_dir() else name
            cure = outside.how_to_test(pattern)
        else:
            match = nearest(name, [source.name for source in self.sources])
            cure = f'did you mean "{match}"?' if match else "see `nbpress status` for the list"
        return Problem(str(argument), "not a notebook of this site", cure)

    def is_hidden_from_sphinx(self, path: Path) -> bool:
        site_path = self.site_path(path)
        if site_path is None:
            return True
        hidden = ["**/_sources"]
        for name in _HIDING_SETTINGS:
            hidden += map(str, self.conf[name])
        if globs.matches_in_sphinx(site_path, hidden, or_folder=True):
            return True
        shown = self.conf["include_patterns"]
        return not globs.matches_in_sphinx(site_path, shown, or_folder=False)

    def namesakes(self, source: Source) -> list[Path]:
        """Return the files that are no part of the notebook, and have the name of its page."""
        files = set()
        for suffix in self.page_suffixes:
            name = source.docname + suffix
            files |= {self.real_path(name), self.docs / name}
        return sorted(file for file in files - {*source.files} if file.is_file())

    def rival_page(self, source: Source) -> Problem | None:
        """Report a file that would make the same page as the notebook."""
        for file in self.namesakes(source):
            if not self.is_hidden_from_sphinx(file):
                cause = f'it and {self.name(file)} would both be the page "{source.docname}"'
                cure = "pair them, or rename or exclude one"
                if not self._is_build:
                    cure += " (if conf.py does, repeat that in exclude_patterns under [sphinx])"
                return Problem(source.name, cause, cure)
        return None

    def displacing_page(self, source: Source) -> Path | None:
        """Return the .rst file that takes the notebook's place, unless a gallery made both."""
        page = self.rest_page_beside(source)
        if not page or not source.is_page or self.is_hidden_from_sphinx(source.path):
            return None
        is_meant = globs.matches(source.name, self.settings.exclude)
        return None if is_meant or b"sphx_glr" in page.read_bytes() else page

    def rest_page_beside(self, source: Source) -> Path | None:
        page = source.path.with_suffix(".rst")
        return page if page.is_file() and not self.is_hidden_from_sphinx(page) else None

    def is_matched(self, pattern: str) -> bool:
        """Return True if the glob matches a notebook, or names a whole folder that exists."""
        # "docs/**" is no misspelling, even while conf.py has yet to add the notebooks.
        is_tree = pattern.endswith("**") and (self.root / pattern.removesuffix("**")).is_dir()
        if is_tree or self.matching([pattern], self.all_sources):
            return True
        return bool(self.matching([pattern], self.outside_sources))

    def _source(self, pair: Pair, converters: dict[str, Converter]) -> Source:
        """Return the notebook that these files make, with its docname and its policy."""
        whole = pair
        pair = self.without_unpaired(whole)
        published = next(path for path in (pair.source, *whole.paths) if self.site_path(path))
        custom_suffixes = [suffix for suffix in converters if published.name.endswith(suffix)]
        custom = max(custom_suffixes, key=len, default=None)
        docname = str(self.site_path(published)).removesuffix(custom or published.suffix)
        return Source(
            pair=pair,
            name=self.name(pair.source),
            docname=unicodedata.normalize("NFC", docname),
            policy=self.policy_of(whole.paths),
            converter=converters[custom] if custom and published == pair.source else None,
            unpaired=tuple(path for path in whole.paths if path not in pair.paths),
        )

    def without_unpaired(self, pair: Pair) -> Pair:
        """Return the pair without the files that `unpaired` matches, unless none would be left."""
        kept = [path for path in pair.paths if not self._matches([path], self.settings.unpaired)]
        if kept == pair.paths or not any(path.is_file() for path in kept):
            return pair
        twins = tuple(twin for twin in pair.twins if twin.path in kept)
        return Pair(pair.ipynb if pair.ipynb in kept else None, twins)

    def _matches(self, paths: Iterable[Path], patterns: Iterable[str]) -> bool:
        return any(globs.matches(self.name(path), patterns) for path in paths)

    def is_excluded(self, source: Source) -> bool:
        """Return True if the settings, conf.py or a rival .rst file leave the notebook out."""
        # sphinx-gallery, for one, puts a notebook for download beside each of its pages.
        if self.rest_page_beside(source):
            return True
        if globs.matches(source.name, self.settings.exclude):
            return True
        if not source.is_page:
            return False
        in_site = [path for path in (*source.pair.paths, *source.copies) if self.site_path(path)]
        if not in_site:  # It is an original, and the build has yet to copy it.
            return False
        # Projects hide one file of each pair, to keep Sphinx from seeing the page twice.
        return all(self.is_hidden_from_sphinx(path) for path in in_site if path.is_file())

    def _converters(self) -> dict[str, Converter]:
        """Return the reader of each custom format, by suffix."""
        converters: dict[str, Converter] = {}
        for suffix, reader in (self.conf["custom_formats"] or {}).items():
            function, *rest = reader if isinstance(reader, list | tuple) else [reader]
            options = rest[0] if rest else {}
            converters[suffix] = functools.partial(_convert, function, options)
        return converters


def _lies_in(source: Source, path: Path) -> bool:
    files = [*source.files, *map(_through_links, source.files)]
    return any(file.is_relative_to(path) for file in files)


def _through_links(path: Path) -> Path:
    """Resolve symlinks to folders. A symlink to a file stays, since it names the page."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _convert(function: Any, options: dict[str, Any], text: str) -> Any:
    reader = pkgutil.resolve_name(function) if isinstance(function, str) else function
    return reader(text, **options)
