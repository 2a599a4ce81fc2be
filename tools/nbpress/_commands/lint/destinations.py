"""Where a link or image leads. The build's resolver gives the answer, so the two agree."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from nbpress._base.errors import Problem, UsageError
from nbpress._commands.lint import notebooks
from nbpress._commands.lint.model import shown
from nbpress._commands.lint.sphinx_anchors import anchors_of
from nbpress._markdown.targets import is_remote, split_target
from nbpress._notebook.model import Cell, Notebook
from nbpress._notebook.pairing import Pair
from nbpress._page.links import Linker
from nbpress._page.resolve import Resolver
from nbpress._project import settings
from nbpress._project.project import Project, Source
from nbpress._project.schema import Policy, Renderer

DestinationKind = Literal["remote", "file", "label", "no file", "no heading", "unpublished"]
"""A "label" is any name that only Sphinx knows, also an API object or the general index."""


@dataclass(frozen=True)
class Destination:
    kind: DestinationKind
    file: Path | None = None
    """The file or folder, if it exists. For `#heading`, the notebook itself."""
    cause: str = ""
    """What the build says if the link leads nowhere, on one printable line."""
    cure: str = ""

    @classmethod
    def broken(cls, kind: DestinationKind, file: Path | None, problem: Problem) -> Destination:
        return cls(kind, file, shown(problem.cause, 300), shown(problem.cure, 300))


class _LooseProject(Project):
    """Stands in for the site of a notebook that nbpress does not build.

    Any notebook that a link names counts as a page of it. They are added as they are met, since
    finding them all would mean reading every file of whatever folder the notebook lies in.
    """

    @functools.cached_property
    def sources(self) -> list[Source]:
        return []

    def add(self, pair: Pair) -> None:
        source = Source(pair, str(pair.source), str(pair.source), Policy())
        self.source_by_path.update(dict.fromkeys(pair.paths, source))


class Destinations:
    def __init__(self, project: Project, located: settings.Located, is_built: bool) -> None:
        self._project, self._located, self._is_built = project, located, is_built
        self._loose_linkers: dict[Renderer, Linker] = {}
        self._anchors_of = functools.cache(anchors_of)
        self._notebooks_by_stem = functools.cache(notebooks.by_stem)

    def linker(self, origin: Path, is_myst: bool) -> Linker:
        """Return the build's linker for a page of the site, and a lenient one for other files."""
        if self._site_linker and origin in self._project.source_by_path:
            return self._site_linker
        renderer = "myst-nb" if is_myst else self._project.settings.renderer
        if renderer not in self._loose_linkers:
            settings = dataclasses.replace(self._project.settings, renderer=renderer)
            located = dataclasses.replace(self._located, settings=settings)
            self._loose_linkers[renderer] = Linker(_LooseProject(located, self._project.docs))
        return self._loose_linkers[renderer]

    @functools.cached_property
    def _site_linker(self) -> Linker | None:
        with contextlib.suppress(UsageError):  # A wrong policy does not keep a file from linting.
            if self._is_built and self._project.sources:
                return Linker(self._project)
        return None

    def of_link(self, href: str, origin: Path, linker: Linker) -> Destination:
        if is_remote(href):
            return Destination("remote")
        path, fragment = split_target(href)
        file = self._find(path, origin, linker)
        resolver = _resolver(origin, linker)
        span = resolver.link(href, Cell("markdown", href))
        is_loose = isinstance(linker.project, _LooseProject)
        # With no site, the labels that `[text](name)` could mean are out of sight.
        doubts = [] if is_loose and path else resolver.doubts
        problem = next(iter(resolver.problems + doubts), None)

        if file is None:
            if problem and (page := self._page_in_another_format(path, origin)):
                return Destination("file", page)
            return Destination.broken("no file", None, problem) if problem else Destination("label")
        source = linker.project.source_by_path.get(file)
        if source and not file.exists():  # A file of a pair that sync has yet to make.
            file = source.path
        if problem and source:
            return Destination.broken("no heading", file, problem)
        if problem and not is_loose:
            return Destination.broken("unpublished", file, problem)
        if span and span.kind == "label_link":
            return Destination("label", file)
        # The linker leaves a fragment to Sphinx if it cannot see all the anchors of the page.
        if fragment and (span is None or "fragment" in span.attrs):
            return self._on_sphinx_page(source.path if source else file, fragment)
        return Destination("file", file)

    def of_image(self, source: str, cell: Cell, origin: Path, linker: Linker) -> Destination:
        resolver = _resolver(origin, linker)
        resolver.image(source, cell)
        if not resolver.problems:
            return Destination("file")
        is_attachment = source.startswith("attachment:")
        file = None if is_attachment else linker.find(split_target(source)[0], origin)
        if not (file and file.is_file()):
            return Destination.broken("no file", None, resolver.problems[0])
        if isinstance(linker.project, _LooseProject):
            return Destination("file", file)
        return Destination.broken("unpublished", file, resolver.problems[0])

    def _find(self, path: str, origin: Path, linker: Linker) -> Path | None:
        file = linker.find(path, origin) if path else origin
        project = linker.project
        if file and isinstance(project, _LooseProject) and file not in project.source_by_path:
            for pair in notebooks.among([file]):
                project.add(pair)
        return file

    def _page_in_another_format(self, path: str, origin: Path) -> Path | None:
        """To nbsphinx, "a.ipynb" is also the page "a.pct.py", which only conf.py may know."""
        if not path.endswith(".ipynb"):
            return None
        wanted = origin.parent / path
        return self._notebooks_by_stem(wanted.parent).get(wanted.stem)

    def _on_sphinx_page(self, file: Path, fragment: str) -> Destination:
        outline = self._anchors_of(file)
        if outline and unquote(fragment) in outline.labels:
            return Destination("label", file)
        if outline is None or outline.find(fragment) is not None:
            return Destination("file", file)
        match = outline.nearest(fragment)
        cure = f'did you mean "#{match}"?' if match else "link to one of its headings"
        return Destination("no heading", file, cure=shown(cure, 300))


def _resolver(origin: Path, linker: Linker) -> Resolver:
    return Resolver(Notebook(origin, origin.name, (), {}), linker)
