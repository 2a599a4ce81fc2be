"""Resolve the links and images of one notebook, and collect what is wrong with them."""

from __future__ import annotations

import base64
import html
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

from nbpress._base.errors import Problem, suggest
from nbpress._markdown.targets import PAGE_SUFFIXES, is_remote
from nbpress._notebook.model import Cell, Notebook
from nbpress._page.links import Broken, FileLink, LabelLink, Link, Linker

_TAG = re.compile(r"<(?:a|audio|embed|iframe|img|object|source|track|video)\s[^<>]*", re.IGNORECASE)
_TARGET = re.compile(
    r"""(\s(?:src|href|poster|data)\s*=\s*["'])([^"'<>#?]{1,1000})(?=["'#?])""", re.IGNORECASE
)

BrokenTargets = dict[tuple[Literal["link", "image"], str], Broken]


@dataclass
class Resolver:
    notebook: Notebook
    linker: Linker
    problems: list[Problem] = field(default_factory=list)
    doubts: list[Problem] = field(default_factory=list)
    """Links that MyST will try as labels, though no such label is in sight."""
    files: dict[str, Path] = field(default_factory=dict)
    """To copy, by their path in the site."""
    broken: BrokenTargets = field(default_factory=dict)

    def link(self, target: str, cell: Cell) -> Link | None:
        """Return where a link leads, or None after noting why it leads nowhere."""
        link = self.linker.link(target, self.notebook.path)
        if isinstance(link, Broken):
            self.broken["link", target] = link
            self.problems.append(self.notebook.problem(link.cause, link.cure, cell))
            return None
        if isinstance(link, LabelLink) and link.doubt:
            self.doubts.append(self.notebook.problem(link.doubt.cause, link.doubt.cure, cell))
        if isinstance(link, FileLink):
            self.files[link.published] = link.original
        return link

    def image(self, target: str, cell: Cell) -> Path | str | None:
        """Return an image's file or address, or None after noting why it has neither."""
        image = find_image(target, cell, self.notebook.path, self.linker)
        if isinstance(image, Broken):
            if not target.startswith("attachment:"):  # Only an edit of the notebook mends that.
                self.broken["image", target] = image
            self.problems.append(self.notebook.problem(image.cause, image.cure, cell))
            return None
        return image

    def with_published_files(self, markup: str, folder: str) -> str:
        """Publish the local files that raw HTML names, such as a video, and point it at them.

        `folder` is the page's own, in the site.
        """

        def copy_of(path: str) -> str | None:
            file = self.linker.image(quote(path), self.notebook.path)
            if isinstance(file, Broken):  # It may be an example, or a page that Sphinx makes.
                return None
            if file.suffix in PAGE_SUFFIXES or file in self.linker.project.source_by_path:
                return None
            published = self.linker.place_in_site(file)
            self.files[published] = file
            return quote(posixpath.relpath(f"/{published}", f"/{folder}"))

        return with_targets(markup, copy_of)


def find_image(target: str, cell: Cell, origin: Path, linker: Linker) -> Path | str | Broken:
    """Return an image's file or its address."""
    if target.startswith("attachment:"):
        return _attachment(target.removeprefix("attachment:"), cell)
    if not is_remote(target.strip()):
        return linker.image(target, origin)
    address = re.sub(r"\s+", "" if target.startswith("data:") else "%20", target.strip())
    return f"https:{address}" if address.startswith("//") else address


def any_has_changed(broken: BrokenTargets, origin: Path, linker: Linker) -> bool:
    """Return True if a new file or label mends a broken target, or changes its message."""
    resolve = {"link": linker.link, "image": linker.image}
    return any(resolve[kind](target, origin) != was for (kind, target), was in broken.items())


def link_problems(notebook: Notebook, linker: Linker, with_doubts: bool = True) -> list[Problem]:
    """Return what a build would say of the notebook's links and images."""
    resolver, documents = Resolver(notebook, linker), linker.scan(notebook).documents
    for cell in notebook.cells:
        if cell.number not in documents:
            continue
        for token in documents[cell.number].inline_tokens():
            if token.type == "jupyter_link_open":
                resolver.link(str(token.attrs["href"]), cell)
            elif token.type == "jupyter_image":
                resolver.image(str(token.attrs["src"]), cell)
    return resolver.problems + (resolver.doubts if with_doubts else [])


def _attachment(name: str, cell: Cell) -> str | Broken:
    """Return the `data:` address of a picture that is attached to the cell."""
    bundle = cell.attachments.get(name) or cell.attachments.get(unquote(name)) or {}
    for mime, data in bundle.items():
        if mime.startswith("image/"):
            if "<" in data:  # SVG is stored as text, and other pictures in base 64.
                encoded = base64.b64encode(data.encode()).decode()
            else:
                encoded = "".join(data.split())
            return f"data:{mime};base64,{encoded}"
    cure = suggest(name, cell.attachments) if cell.attachments else "paste the image again"
    return Broken("no file", f'the cell has no attached image "{name}"', cure)


def with_targets(markup: str, new_target: Callable[[str], str | None]) -> str:
    """Replace each local path in the HTML for which `new_target` gives an address."""

    def replace(found: re.Match[str]) -> str:
        target = html.unescape(found[2])
        address = None if is_remote(target) else new_target(unquote(target))
        return found[1] + address if address else found[0]

    return _TAG.sub(lambda tag: _TARGET.sub(replace, tag[0]), markup)
