"""Where a link or image leads. The build's resolver gives the answer, so the two agree."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from nbpress._base.errors import ProjectError, UsageError
from nbpress._base.files import read_text
from nbpress._commands.lint import notebooks
from nbpress._commands.lint.findings import shown
from nbpress._markdown.outline import Outline
from nbpress._markdown.scan import scan_cells
from nbpress._markdown.targets import is_remote, split_target
from nbpress._notebook.model import Cell
from nbpress._notebook.read import read_notebook
from nbpress._page.links import Address, Broken, FileLink, LabelLink, Linker, PageLink, heading_cure
from nbpress._page.resolve import find_image
from nbpress._page.tags import is_rest
from nbpress._project.project import Project
from nbpress._project.schema import Policy, Renderer
from nbpress._project.source import Source

DestinationKind = Literal["remote", "file", "label", "no file", "no heading", "unpublished"]
"""A "label" is any name that only Sphinx knows, also an API object or the general index."""
_REST_TITLE = re.compile(r"^ *(\w.*|`.*)\n([!-/:-@\[-`{-~])\2{2,} *$", re.MULTILINE)
_NAMED_TARGET = re.compile(r"^ *(?:\.\. _([^:\n]+):|:(?:name|label): *(\S+))", re.MULTILINE)
_GENERATES_ANCHORS = re.compile(
    r"^ *(\.\. |[`:]{3,}\{)(auto|\w+:\w|include|eval-rst|raw|glossary|function|class|module)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Destination:
    kind: DestinationKind
    file: Path | None = None
    """The file or folder, if it exists. For `#heading`, the notebook itself."""
    cause: str = ""
    """What the build says if the link leads nowhere, on one printable line."""
    cure: str = ""

    @classmethod
    def broken(cls, link: Broken) -> Destination:
        return cls(link.kind, link.file, shown(link.cause, 300), shown(link.cure, 300))


class _LooseProject(Project):
    """Stands in for the site of a notebook that nbpress does not build."""

    @functools.cached_property
    def sources(self) -> list[Source]:
        return []


class _LooseLinker(Linker):
    """Takes any notebook that a link names for a page of the site.

    Notebooks are added as they are met: finding them all would mean reading every file of
    whatever folder the linted notebook lies in.
    """

    def link_by_path(self, target: str, origin: Path) -> Address | PageLink | FileLink | Broken:
        self._add_notebook(origin)
        return super().link_by_path(target, origin)

    def find(self, path: str, origin: Path) -> Path | None:
        file = super().find(path, origin)
        if file:
            self._add_notebook(file)
        return file

    def _add_notebook(self, file: Path) -> None:
        if file in self.project.source_by_path:
            return
        for pair in notebooks.among([file]):
            source = Source(pair, str(pair.source), str(pair.source), Policy())
            self.project.source_by_path.update(dict.fromkeys(pair.paths, source))


class Destinations:
    """Finds where the links and images of one site's notebooks lead."""

    def __init__(self, project: Project, is_built: bool) -> None:
        self._project, self._is_built = project, is_built
        self._loose_linkers: dict[Renderer, Linker] = {}
        self._anchors_of = functools.cache(_anchors_of)
        self._notebooks_by_stem = functools.cache(notebooks.by_stem)

    def linker(self, origin: Path, is_myst: bool) -> Linker:
        """Return the build's linker for a page of the site, and a lenient one for other files."""
        project = self._project  # Its sources may raise, unless there is a linker for them.
        if self._site_linker and origin in project.source_by_path and project.site_path(origin):
            return self._site_linker
        renderer = "myst-nb" if is_myst else self._project.settings.renderer
        if renderer not in self._loose_linkers:
            settings = dataclasses.replace(self._project.settings, renderer=renderer)
            self._loose_linkers[renderer] = _LooseLinker(
                _LooseProject(settings, self._project.docs)
            )
        return self._loose_linkers[renderer]

    @functools.cached_property
    def _site_linker(self) -> Linker | None:
        with contextlib.suppress(UsageError):  # A wrong policy does not keep a file from linting.
            if self._is_built and self._project.sources:
                return Linker(self._project)
        return None

    def of_link(self, href: str, origin: Path, linker: Linker) -> Destination:
        """Return where a link leads from the notebook at `origin`."""
        if is_remote(href):
            return Destination("remote")
        path, fragment = split_target(href)
        is_loose = isinstance(linker, _LooseLinker)
        link = linker.link(href, origin)
        # Outside a site we cannot list the labels, so `[text](name)` may well name one.
        if isinstance(link, LabelLink) and link.doubt and not (is_loose and path):
            link = link.doubt
        if isinstance(link, Broken) and link.kind == "no file":
            page = self._page_in_another_format(path, origin)
            if page:
                return Destination("file", page)
        match link:
            case Broken(kind="unpublished", file=Path() as file) if is_loose:
                return self._on_sphinx_page(file, fragment, linker)
            case Broken():
                return Destination.broken(link)
            case PageLink(file=Path() as file) if link.fragment:
                return self._on_sphinx_page(file, fragment, linker)
        is_label = isinstance(link, LabelLink) or not link.file
        return Destination("label" if is_label else "file", link.file)

    def of_image(self, source: str, cell: Cell, origin: Path, linker: Linker) -> Destination:
        image = find_image(source, cell, origin, linker)
        if not isinstance(image, Broken) or (image.file and isinstance(linker, _LooseLinker)):
            return Destination("file")
        return Destination.broken(image)

    def _page_in_another_format(self, path: str, origin: Path) -> Path | None:
        """Return the text notebook beside a missing .ipynb that has the same name, if any.

        To nbsphinx, "a.ipynb" is also the page "a.pct.py", which only conf.py may know.
        """
        if not path.endswith(".ipynb"):
            return None
        wanted = origin.parent / path
        return self._notebooks_by_stem(wanted.parent).get(wanted.stem)

    def _on_sphinx_page(self, file: Path, fragment: str, linker: Linker) -> Destination:
        """Look for an anchor that the build would ask Sphinx for."""
        if not fragment:
            return Destination("file", file)
        source = linker.project.source_by_path.get(file)
        if source:
            file = source.path
        outline = self._anchors_of(file)
        if outline and unquote(fragment) in outline.labels:
            return Destination("label", file)
        if outline is None or outline.find(fragment) is not None:
            return Destination("file", file)
        cure = heading_cure(outline.nearest(fragment))
        return Destination("no heading", file, cure=shown(cure, 300))


def _anchors_of(path: Path) -> Outline | None:
    """Read the anchors of a page that holds reST or is no notebook, without Sphinx.

    Return None if its text does not show them all, as when autodoc makes some.
    """
    try:
        texts = _texts_of(path)
        if texts is None:
            return None
        cells = []
        for number, (text, is_in_rest) in enumerate(texts, 1):
            if _GENERATES_ANCHORS.search(text):
                return None
            cells.append(Cell("markdown", _as_markdown(text, is_in_rest), number))
        return Outline(tuple(cells), scan_cells(tuple(cells), path.name))
    except ProjectError:  # A damaged notebook is reported when it is linted itself.
        return None


def _texts_of(path: Path) -> list[tuple[str, bool]] | None:
    """Return each piece of a page's prose, with whether it is reST. None if the file is no page."""
    pairs = notebooks.among([path])
    if pairs:
        cells = read_notebook(pairs[0].source, path.name).cells
        prose = [cell for cell in cells if cell.kind == "markdown" or is_rest(cell)]
        return [(cell.source, is_rest(cell)) for cell in prose]
    if path.suffix in (".md", ".rst"):
        return [(read_text(path, path.name), path.suffix == ".rst")]
    return None


def _as_markdown(text: str, is_in_rest: bool) -> str:
    """Return Markdown with a heading for each title and each named target."""
    names = ["".join(groups) for groups in _NAMED_TARGET.findall(text)]
    if is_in_rest:
        names += [title for title, _ in _REST_TITLE.findall(text)]
    headings = "".join(f"# {name}\n\n" for name in names)
    return headings if is_in_rest else headings + text
