"""Resolve the target of a link or image to a page, a file or an address."""

from __future__ import annotations

import functools
import glob
import mimetypes
import posixpath
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt

from nbpress._base.errors import Fault, ProjectError
from nbpress._base.files import absolute, is_inside
from nbpress._markdown import extensions
from nbpress._markdown.outline import Outline
from nbpress._markdown.scan import scan_cells
from nbpress._markdown.targets import PAGE_SUFFIXES, FileNames, is_remote, locate, split_target
from nbpress._markdown.tree import Document, Span
from nbpress._notebook.model import Notebook
from nbpress._page.repository import Repository, find_repository
from nbpress._page.tags import is_markdown, is_removed, is_rest
from nbpress._project import sphinx_conf
from nbpress._project.project import Project, Source

_GENERATED_PAGES = ("genindex", "search", "py-modindex")
# `(label)=`, `.. _label:` and `:name: label`, in a page's text or in a notebook's JSON.
# Apart, because a pattern that starts with plain text is searched for many times faster.
_LABELS = (
    re.compile(r"""\((?<![^\s"]\()([^\s()]+)\)="""),
    re.compile(r"\.\. _([^:\n]+):"),
    re.compile(r""":name: ([^\s"\\]+)"""),
)


class Unresolved(Fault):
    def __init__(self, cause: str, cure: str, may_be_label: bool = False) -> None:
        super().__init__(cause, cure)
        self.may_be_label = may_be_label


@dataclass(frozen=True)
class Syntax:
    """How a renderer's users write Markdown."""

    parser: Callable[[], MarkdownIt]
    has_label_links: bool
    """Whether `[text](name)` may name whatever Sphinx knows, such as a function."""


_SYNTAXES = {
    "nbsphinx": Syntax(extensions.nbsphinx_parser, has_label_links=False),
    "myst-nb": Syntax(extensions.myst_parser, has_label_links=True),
}


@dataclass(frozen=True)
class Scanned:
    notebook: Notebook
    documents: dict[int, Document]
    outline: Outline


class Linker:
    def __init__(self, project: Project, docnames: Collection[str] | None = None) -> None:
        """`docnames` are the site's pages, where Sphinx is there to tell."""
        self.project, self._docnames = project, docnames
        self.syntax = _SYNTAXES[project.settings.renderer]
        self.consulted: set[Path] = set()
        """Files whose content answers depended on, since the caller last emptied it."""
        self.found: set[Path] = set()
        """Likewise, files that only had to exist."""
        self._outlines: dict[str, tuple[Outline, bool] | None] = {}

    @functools.cached_property
    def repository(self) -> Repository:
        return find_repository(self.project)

    def scan(self, notebook: Notebook, parser: MarkdownIt | None = None) -> Scanned:
        cells = tuple(
            replace(cell, kind="markdown") if is_markdown(cell) else cell
            for cell in notebook.cells
            if not is_removed(cell)
        )
        documents = scan_cells(cells, notebook.name, parser or self.syntax.parser())
        outline = Outline(cells, documents)
        self._outlines[notebook.name] = outline, any(map(is_rest, cells))
        return Scanned(notebook, documents, outline)

    def link(self, target: str, origin: Path) -> Span:
        """Return a childless span for a link in the file `origin`."""
        if is_remote(target.strip()):
            return Span("link", attrs={"href": target.strip()})
        path, fragment = split_target(target)
        file = self.find(path, origin) if path else origin
        if file is None:
            if (name := posixpath.basename(path).removesuffix(".html")) in _GENERATED_PAGES:
                query = "".join(target.partition("#")[0].partition("?")[1:])
                return Span("page_link", attrs={"docname": name, "anchor": "", "query": query})
            if copied := self._copied_by_sphinx(path, fragment, origin):
                return copied
            looks_like_file = (
                "/" in path or path.endswith(PAGE_SUFFIXES) or mimetypes.guess_type(path)[0]
            )
            raise self._missing(path, origin, may_be_label=not looks_like_file)
        self.found.add(file)
        if source := self.project.source_by_path.get(file):
            return self._notebook_link(source, fragment, is_own=not path)
        self._check_inside(file, path)
        candidates = (
            [file / f"index{suffix}" for suffix in PAGE_SUFFIXES] if file.is_dir() else [file]
        )
        if docname := next(filter(None, map(self._docname, candidates)), None):
            self.consulted.update([file] if fragment else [])
            return Span("page_link", attrs={"docname": docname, "fragment": fragment})
        repository = self.repository
        address = repository.url(file) if repository.holds(file) else ""
        suffix = f"#{fragment}" if fragment else ""
        if address and (file.is_dir() or not self.project.site_path(file)):
            return Span("link", attrs={"href": address + suffix})
        if file.is_dir():
            raise Unresolved(f'"{path}" is a folder', 'link to a file in it, or set "repository"')
        published = self.place_in_site(file)
        attrs = {"file": str(file), "published": published, "suffix": suffix, "address": address}
        return Span("file_link", attrs=attrs)

    def _copied_by_sphinx(self, path: str, fragment: str, origin: Path) -> Span | None:
        """A file of `html_extra_path` or `html_static_path` has another path in the site."""
        project = self.project
        folder = posixpath.dirname(project.site_path(origin) or "")
        published = posixpath.normpath(posixpath.join("/", folder, path))[1:]
        for setting, prefix in (("html_extra_path", ""), ("html_static_path", "_static/")):
            for entry in sphinx_conf.patterns(project.conf, setting):
                source, inner = absolute(project.docs / entry), published.removeprefix(prefix)
                file = source if source.name == inner and source.is_file() else source / inner
                is_there = published.startswith(prefix) and locate(file.name, file.parent) == file
                if is_there and file.is_file() and self.may_publish(file):
                    self.found.add(file)
                    attrs = {"file": str(file), "published": published, "address": ""}
                    return Span("file_link", attrs=attrs | {"suffix": fragment and f"#{fragment}"})
        return None

    @property
    def takes_links_as_typed(self) -> bool:
        """Whether the project tells MyST that a link need not lead to one of its files."""
        is_set = self.project.conf.get("myst_all_links_external")
        return self.syntax.has_label_links and bool(is_set)

    def image(self, target: str, origin: Path) -> Path:
        path, _ = split_target(target)
        if path.endswith(".*"):  # Sphinx picks the file that suits the builder.
            pattern = absolute(origin.parent / path)
            if choices := list(pattern.parent.glob(f"{glob.escape(pattern.stem)}.*")):
                for choice in choices:
                    self._check_inside(choice, path)
                return pattern
        file = self.find(path, origin)
        if file is None or not file.is_file():
            raise self._missing(path, origin)
        self._check_inside(file, path)
        self.consulted.add(file)
        return file

    def nearest_file(self, path: str, folder: Path) -> str | None:
        return self._file_names.nearest(path, folder)

    @functools.cached_property
    def _file_names(self) -> FileNames:
        return FileNames(self.project.files)

    @functools.cached_property
    def notebooks(self) -> dict[str, Path]:
        """By docname."""
        return {source.docname: source.path for source in self.project.sources}

    def place_in_site(self, file: Path) -> str:
        return self.project.site_path(file) or f"_files/{self.project.name(file)}"

    def may_publish(self, file: Path) -> bool:
        return any(is_inside(file, folder) for folder in self._publishable)

    @functools.cached_property
    def _publishable(self) -> list[Path]:
        """The project, and each folder elsewhere from which it takes notebooks."""
        project = self.project
        folders = {folder for source in project.sources for folder in source.path.parents}
        linked = [f for f in folders if project.site_path(f) and f.is_symlink()]
        return [project.root, *project.mounts.values(), *linked]

    def is_known_label(self, target: str) -> bool:
        return unquote(target).removeprefix("#").lower() in self._labels

    @functools.cached_property
    def _labels(self) -> set[str]:
        pages = (path for path in self.project.files if path.suffix in (*PAGE_SUFFIXES, ".py"))
        texts = (path.read_text("utf-8", "replace") for path in pages if path.is_file())
        return {name.lower() for text in texts for form in _LABELS for name in form.findall(text)}

    def find(self, path: str, origin: Path) -> Path | None:
        """Look where Jupyter would, then where the site's own layout suggests."""
        project = self.project
        if path.startswith("/"):
            places = [project.real_path(path.lstrip("/")), project.root / path.lstrip("/")]
        else:
            places = [absolute(origin.parent / path)]
            source = project.source_by_path.get(origin)
            if own := source.docname if source else project.site_path(origin):
                places.append(project.real_path(posixpath.join(posixpath.dirname(own), path)))
        for place in places:
            if place in project.source_by_path:
                return place
            if found := locate(place.name, place.parent):
                return found
        pages = (self._page_named_like(place) for place in places if place.suffix in PAGE_SUFFIXES)
        return next(filter(None, pages), None)

    def _page_named_like(self, place: Path) -> Path | None:
        """nbsphinx lets "a.ipynb" stand for the page made from "a.rst" or "a.pct.py"."""
        docname = self.project.site_path(place.with_suffix(""))
        notebooks = [self.notebooks[docname]] if docname in self.notebooks else []
        twins = [place.with_suffix(suffix) for suffix in PAGE_SUFFIXES]
        return next((file for file in (*notebooks, *twins) if self._docname(file)), None)

    def _docname(self, file: Path) -> str | None:
        if source := self.project.source_by_path.get(file):
            return source.docname
        if (
            not (published := self.project.site_path(file))
            or locate(file.name, file.parent) != file
        ):
            return None
        docname = published.removesuffix(file.suffix)
        if self._docnames is None:
            is_page = not self.project.is_hidden_from_sphinx(file)
        else:
            is_page = docname in self._docnames
        is_page = is_page and file.suffix in self.project.page_suffixes
        return docname if is_page else None

    def _notebook_link(self, source: Source, fragment: str, is_own: bool) -> Span:
        attrs = {"docname": source.docname}
        if not fragment:
            return Span("page_link", attrs=attrs | {"anchor": ""})
        self.consulted.add(source.path)
        if source.name not in self._outlines:
            try:
                self.scan(source.read())
            except ProjectError:  # Reported under that notebook's own name.
                self._outlines[source.name] = None
        outline, has_rest = self._outlines[source.name] or (None, True)
        if (
            outline
            and fragment not in outline.labels
            and (anchor := outline.find(fragment)) is not None
        ):
            return Span("page_link", attrs=attrs | {"anchor": anchor})
        is_object = is_own and self.syntax.has_label_links and "." in fragment  # As `#lib.f` is.
        # Only Sphinx can tell.
        if (has_rest and not is_object) or not outline or fragment in outline.labels:
            return Span("page_link", attrs=attrs | {"fragment": fragment})
        match = outline.nearest(fragment)
        where = "this notebook" if is_own else source.name
        cure = f'did you mean "#{match}"?' if match else "link to one of its headings"
        raise Unresolved(f'"#{fragment}" is no heading of {where}', cure, may_be_label=is_own)

    def _check_inside(self, file: Path, typed: str) -> None:
        if not self.may_publish(file):
            cause = f'"{typed}" lies outside the project root, and is not published'
            raise Unresolved(cause, "move it into the project, or link to an address")

    def _missing(self, path: str, origin: Path, may_be_label: bool = False) -> Unresolved:
        match = self.nearest_file(path, origin.parent)
        cure = f'did you mean "{match}"?' if match else "correct the path or add the file"
        return Unresolved(f'"{path}" not found', cure, may_be_label)
