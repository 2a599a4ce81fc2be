"""Resolve the target of a link or image to a page, a file or an address."""

from __future__ import annotations

import functools
import glob
import mimetypes
import os
import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from markdown_it import MarkdownIt

from nbpress._base.errors import ProjectError
from nbpress._base.files import absolute, is_inside, relative
from nbpress._markdown import dialects
from nbpress._markdown.outline import Outline
from nbpress._markdown.scan import scan_cells
from nbpress._markdown.targets import (
    PAGE_SUFFIXES,
    FileNames,
    has_wrong_case,
    is_remote,
    locate,
    split_target,
)
from nbpress._notebook.model import Notebook
from nbpress._page.enclosed import with_whole_directives
from nbpress._page.repository import Repository, find_repository
from nbpress._page.tags import is_markdown, is_removed, is_rest
from nbpress._project.project import Project
from nbpress._project.source import Source

_GENERATED_PAGES = ("genindex", "search", "py-modindex")
# `(label)=`, `.. _label:` and `:name: label`, in a page's text or in a notebook's JSON.
# Three patterns, since one that starts with plain text is searched for many times faster.
_LABELS = (
    re.compile(r"""\((?<![^\s"]\()([^\s()]+)\)="""),
    re.compile(r"\.\. _([^:\n]+):"),
    re.compile(r""":name: ([^\s"\\]+)"""),
)
# Such as `lib.fit` or `fig:loss`. Sphinx makes these labels, so no source file need show them.
_QUALIFIED_NAME = re.compile(r"\w[.:]\w")


@dataclass(frozen=True, kw_only=True)
class _Destination:
    file: Path | None = None
    """The file or folder that the target names, if there is one. For `#heading`, its own page."""


@dataclass(frozen=True)
class Address(_Destination):
    """Another site, or the repository's page for a file that this site leaves out."""

    href: str


@dataclass(frozen=True)
class PageLink(_Destination):
    docname: str
    anchor: str = ""
    fragment: str = ""
    """The link's `#fragment` as typed. Set in place of `anchor` if only Sphinx can find that."""
    query: str = ""


@dataclass(frozen=True)
class FileLink(_Destination):
    """A file to copy into the site."""

    original: Path
    published: str
    """Its path in the site."""
    fragment: str
    address: str = ""
    """Its page in the repository, for formats such as PDF that cannot hold files."""


@dataclass(frozen=True)
class Broken(_Destination):
    kind: Literal["no file", "no heading", "unpublished"]
    cause: str
    cure: str
    may_be_label: bool = False


@dataclass(frozen=True)
class LabelLink(_Destination):
    """A name for Sphinx to look up."""

    label: str
    doubt: Broken | None = None
    """Set if no source file defines the label. It is the fault, should Sphinx find none either."""


Link = Address | PageLink | FileLink | LabelLink


class Linker:
    def __init__(self, project: Project, docnames: Collection[str] | None = None) -> None:
        """Make a linker for the project.

        `docnames` are the pages that Sphinx found. Without them, the settings decide.
        """
        self.project, self._docnames = project, docnames
        self._has_label_links = project.settings.renderer == "myst-nb"
        """Whether `[text](name)` may name whatever Sphinx knows, such as a function."""
        self.consulted: set[Path] = set()
        """The files whose content decided a link. The caller empties this set for each page."""
        self.found: set[Path] = set()
        """The files that a link only needed to exist."""
        self._outlines: dict[str, tuple[Outline, bool] | None] = {}
        """By notebook: its outline, and whether it has reST cells. None if it is unreadable."""

    @functools.cached_property
    def repository(self) -> Repository:
        return find_repository(self.project)

    @property
    def parser(self) -> MarkdownIt:
        """Reads Markdown as the users of the project's renderer write it."""
        if self.project.settings.renderer == "myst-nb":
            return dialects.myst_parser()
        return dialects.nbsphinx_parser()

    def scan(
        self,
        notebook: Notebook,
        parser: MarkdownIt | None = None,
        lines_above: Mapping[int, int] | None = None,
    ) -> Outline:
        """Parse the Markdown cells that the page shows."""
        shown = []
        for cell in notebook.cells:
            if not is_removed(cell):
                shown.append(replace(cell, kind="markdown") if is_markdown(cell) else cell)
        cells = tuple(with_whole_directives(shown, lines_above or {}))
        documents = scan_cells(cells, notebook.name, parser or self.parser)
        outline = Outline(cells, documents)
        self._outlines[notebook.name] = outline, any(map(is_rest, cells))
        return outline

    def link(self, target: str, origin: Path) -> Link | Broken:
        """Return where a link in the notebook `origin` leads."""
        link = self.link_by_path(target, origin)
        if not isinstance(link, Broken):
            return link
        if self._has_label_links and self.project.conf.get("myst_all_links_external"):
            return Address(target, file=link.file)
        if not link.may_be_label:
            return link
        is_known = self.is_known_label(target)
        if not is_known and not self._has_label_links:
            return link
        doubt = None if is_known or _QUALIFIED_NAME.search(target) else link
        return LabelLink(unquote(target).removeprefix("#"), doubt, file=link.file)

    def link_by_path(self, target: str, origin: Path) -> Address | PageLink | FileLink | Broken:
        """Return where a link in any page leads, without ever taking the target for a label."""
        if is_remote(target.strip()):
            return Address(target.strip())
        path, fragment = split_target(target)
        file = self.find(path, origin) if path else origin
        if file is None:
            return self._link_without_source(target, origin)
        self.found.add(file)
        source = self.project.source_by_path.get(file)
        if source:
            # The link may name a file of a pair that sync has yet to make.
            link = self._notebook_link(source, fragment, is_own=not path)
            return replace(link, file=file if file.exists() else source.path)
        if not self.may_publish(file):
            return _outside(path, file)
        docname = self._index_of(file) if file.is_dir() else self._docname(file)
        if docname:
            if fragment:
                self.consulted.add(file)
            return PageLink(docname, fragment=fragment, file=file)
        address = self.repository.url(file) if self.repository.holds(file) else ""
        if address and (file.is_dir() or not self.project.site_path(file)):
            return Address(f"{address}#{fragment}" if fragment else address, file=file)
        if file.is_dir():
            cure = 'link to a file in it, or set "repository"'
            return Broken("unpublished", f'"{path}" is a folder', cure, file=file)
        return FileLink(file, self.place_in_site(file), fragment, address, file=file)

    def _link_without_source(self, target: str, origin: Path) -> PageLink | FileLink | Broken:
        """Resolve a target that names no file, but may name what Sphinx adds to the site."""
        path, fragment = split_target(target)
        name = posixpath.basename(path).removesuffix(".html")
        if name in _GENERATED_PAGES:
            without_fragment = target.partition("#")[0]
            _, question_mark, query = without_fragment.partition("?")
            return PageLink(name, query=question_mark + query)
        copied = self._copied_by_sphinx(path, fragment, origin)
        if copied:
            return copied
        is_file_name = "/" in path or path.endswith(PAGE_SUFFIXES) or mimetypes.guess_type(path)[0]
        return self._missing(path, origin, may_be_label=not is_file_name)

    def _copied_by_sphinx(self, path: str, fragment: str, origin: Path) -> FileLink | None:
        """Return a link to the file that `html_extra_path` or `html_static_path` puts there."""
        project = self.project
        folder = posixpath.dirname(project.site_path(origin) or "")
        published = posixpath.normpath(posixpath.join("/", folder, path))[1:]
        for setting, prefix in (("html_extra_path", ""), ("html_static_path", "_static/")):
            if not published.startswith(prefix):
                continue
            inner = published.removeprefix(prefix)
            for entry in project.conf[setting]:
                source = absolute(project.docs / entry)  # A file, or a folder of files.
                file = source if source.name == inner and source.is_file() else source / inner
                if locate(file.name, file.parent) != file or has_wrong_case(file, source):
                    continue
                if file.is_file() and self.may_publish(file):
                    self.found.add(file)
                    return FileLink(file, published, fragment)
        return None

    def image(self, target: str, origin: Path) -> Path | Broken:
        """Return the file that an image in the notebook `origin` shows."""
        path, _ = split_target(target)
        if path.endswith(".*"):  # Sphinx picks the file that suits the builder.
            pattern = absolute(origin.parent / path)
            choices = list(pattern.parent.glob(f"{glob.escape(pattern.stem)}.*"))
            if choices:
                return pattern if all(map(self.may_publish, choices)) else _outside(path, pattern)
        file = self.find(path, origin)
        if file is None or not file.is_file():
            return self._missing(path, origin)
        if not self.may_publish(file):
            return _outside(path, file)
        self.consulted.add(file)
        return file

    def nearest_file(self, path: str, folder: Path) -> str | None:
        return self._file_names.nearest(path, folder)

    @functools.cached_property
    def _file_names(self) -> FileNames:
        return FileNames(self.project.files)

    @functools.cached_property
    def notebooks(self) -> dict[str, Path]:
        """The file of each notebook that is a page, by its docname."""
        return {source.docname: source.path for source in self.project.pages}

    def place_in_site(self, file: Path) -> str:
        return self.project.site_path(file) or f"_files/{self.project.name(file)}"

    def may_publish(self, file: Path) -> bool:
        return any(is_inside(file, folder) for folder in self._publishable)

    @functools.cached_property
    def _publishable(self) -> list[Path]:
        """The project, and each folder elsewhere from which it takes notebooks."""
        project = self.project
        folders: set[Path] = set()
        for source in project.pages:
            folders.update(source.path.parents)
        linked = [f for f in folders if project.site_path(f) and f.is_symlink()]
        return [project.root, *project.mounts.values(), *linked]

    def is_known_label(self, target: str) -> bool:
        return unquote(target).removeprefix("#").lower() in self._labels

    @functools.cached_property
    def _labels(self) -> set[str]:
        labels: set[str] = set()
        for path in self.project.files:
            if path.suffix in (*PAGE_SUFFIXES, ".py") and path.is_file():
                text = path.read_text("utf-8", "replace")
                for pattern in _LABELS:
                    labels.update(name.lower() for name in pattern.findall(text))
        return labels

    def find(self, path: str, origin: Path) -> Path | None:
        """Return the file or folder that a path in the page `origin` names, or None."""
        places = self._places_to_look(path, origin)
        for place in places:
            is_notebook = place in self.project.source_by_path
            found = place if is_notebook else locate(place.name, place.parent)
            if found and not has_wrong_case(found, origin.parent):
                return found
        for place in places:
            page = self._page_named_like(place) if place.suffix in PAGE_SUFFIXES else None
            if page and not has_wrong_case(page, origin.parent):
                return page
        return None

    def _places_to_look(self, path: str, origin: Path) -> list[Path]:
        """Return where Jupyter would look for a path, then what the site's layout suggests."""
        project = self.project
        if path.startswith("/"):
            return [project.real_path(path.lstrip("/")), project.root / path.lstrip("/")]

        places = [absolute(origin.parent / path)]
        source = project.source_by_path.get(origin)
        in_site = source.docname if source else project.site_path(origin)
        if in_site:
            places.append(project.real_path(posixpath.join(posixpath.dirname(in_site), path)))
        real = self._without_symlinks(origin)
        if real != origin:
            beside = absolute(real.parent / path)
            places.append(self._linked_notebooks.get(beside, beside))
        return places

    def _without_symlinks(self, file: Path) -> Path:
        """Follow the symlinks inside the project, but none that leads to the project itself."""
        root = self.project.root
        return absolute(root / relative(Path(os.path.realpath(file)), Path(os.path.realpath(root))))

    @functools.cached_property
    def _linked_notebooks(self) -> dict[Path, Path]:
        """The path under which the project knows each notebook, by where its file really is."""
        return {self._without_symlinks(path): path for path in self.project.source_by_path}

    def _page_named_like(self, place: Path) -> Path | None:
        """Return the source of the page that has this name with another suffix, if any.

        nbsphinx lets "a.ipynb" stand for the page made from "a.rst" or "a.pct.py".
        """
        docname = self.project.site_path(place.with_suffix(""))
        notebooks = [self.notebooks[docname]] if docname in self.notebooks else []
        twins = [place.with_suffix(suffix) for suffix in PAGE_SUFFIXES]
        return next((file for file in (*notebooks, *twins) if self._docname(file)), None)

    def _index_of(self, folder: Path) -> str | None:
        """Return the docname of a folder's index page, if it has one."""
        for suffix in PAGE_SUFFIXES:
            docname = self._docname(folder / f"index{suffix}")
            if docname:
                return docname
        return None

    def _docname(self, file: Path) -> str | None:
        """Return the docname of the page that is made from this file, or None."""
        source = self.project.source_by_path.get(file)
        if source:
            return source.docname
        published = self.project.site_path(file)
        if not published or locate(file.name, file.parent) != file:
            return None
        docname = published.removesuffix(file.suffix)
        if self._docnames is None:
            is_page = not self.project.is_hidden_from_sphinx(file)
        else:
            is_page = docname in self._docnames
        is_page = is_page and file.suffix in self.project.page_suffixes
        return docname if is_page else None

    def _notebook_link(self, source: Source, fragment: str, is_own: bool) -> PageLink | Broken:
        """Resolve a link to a notebook's `#fragment`. `is_own` says that it links to itself."""
        if not fragment:
            return PageLink(source.docname)
        self.consulted.add(source.path)
        if source.name not in self._outlines:
            try:
                self.scan(source.read())
            except ProjectError:  # Reported under that notebook's own name.
                self._outlines[source.name] = None
        outline, has_rest = self._outlines[source.name] or (None, True)
        if not outline or fragment in outline.labels:
            return PageLink(source.docname, fragment=fragment)
        anchor = outline.find(fragment)
        if anchor is not None:
            return PageLink(source.docname, anchor)
        is_object = is_own and self._has_label_links and "." in fragment  # As `#lib.f` is.
        if has_rest and not is_object:  # A reST cell may hold the anchor.
            return PageLink(source.docname, fragment=fragment)
        cause = f'"#{fragment}" is no heading of {"this notebook" if is_own else source.name}'
        return Broken("no heading", cause, heading_cure(outline.nearest(fragment)), is_own)

    def _missing(self, path: str, origin: Path, may_be_label: bool = False) -> Broken:
        match = self.nearest_file(path, origin.parent)
        cure = f'did you mean "{match}"?' if match else "correct the path or add the file"
        return Broken("no file", f'"{path}" not found', cure, may_be_label)


def heading_cure(nearest: str | None) -> str:
    return f'did you mean "#{nearest}"?' if nearest else "link to one of its headings"


def _outside(typed: str, file: Path) -> Broken:
    cause = f'"{typed}" lies outside the project root, and is not published'
    cure = "move it into the project, or link to an address"
    return Broken("unpublished", cause, cure, file=file)
