"""Resolve the links and images of one notebook, and collect what is wrong with them."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from nbpress._base.errors import Problem, suggest
from nbpress._markdown.targets import is_remote
from nbpress._markdown.tree import Span
from nbpress._notebook.model import Cell, Notebook
from nbpress._page.links import Linker, Unresolved

# Without Sphinx, API names and generated labels get the benefit of the doubt.
_QUALIFIED_NAME = re.compile(r"\w[.:]\w")


@dataclass
class Resolver:
    notebook: Notebook
    linker: Linker
    problems: list[Problem] = field(default_factory=list)
    doubts: list[Problem] = field(default_factory=list)
    """Links that MyST will try as labels, though no such label is in sight."""
    files: dict[str, Path] = field(default_factory=dict)
    """To copy, by their path in the site."""

    def link(self, target: str, cell: Cell) -> Span | None:
        """Return where a link leads, or None after noting why it leads nowhere."""
        try:
            link = self.linker.link(target, self.notebook.path)
        except Unresolved as error:
            if self.linker.takes_links_as_typed:
                return Span("link", attrs={"href": target})
            problem = self.notebook.problem(error.cause, error.cure, cell)
            is_label = error.may_be_label and self.linker.is_known_label(target)
            if not is_label and not (error.may_be_label and self.linker.syntax.has_label_links):
                self.problems.append(problem)
                return None
            if not is_label and not _QUALIFIED_NAME.search(target):
                self.doubts.append(problem)
            return Span("label_link", attrs={"label": unquote(target).removeprefix("#")})
        if link.kind == "file_link":
            self.files[link.attrs["published"]] = Path(link.attrs["file"])
        return link

    def image(self, target: str, cell: Cell) -> Path | str | None:
        """Return an image's file or address, or None after noting why it has neither."""
        try:
            if target.startswith("attachment:"):
                return _attachment(target.removeprefix("attachment:"), cell)
            if not is_remote(target.strip()):
                return self.linker.image(target, self.notebook.path)
        except Unresolved as error:
            self.problems.append(self.notebook.problem(error.cause, error.cure, cell))
            return None
        address = re.sub(r"\s+", "" if target.startswith("data:") else "%20", target.strip())
        return f"https:{address}" if address.startswith("//") else address


def link_problems(notebook: Notebook, linker: Linker, with_doubts: bool = True) -> list[Problem]:
    """Return what a build would say of the notebook's links and images."""
    resolver, documents = Resolver(notebook, linker), linker.scan(notebook).documents
    for cell in notebook.cells:
        for span in documents[cell.number].walk() if cell.number in documents else ():
            if span.kind == "link":
                resolver.link(span.attrs["href"], cell)
            elif span.kind == "image":
                resolver.image(span.attrs["src"], cell)
    return resolver.problems + (resolver.doubts if with_doubts else [])


def _attachment(name: str, cell: Cell) -> str:
    bundle = cell.attachments.get(name) or cell.attachments.get(unquote(name)) or {}
    for mime, data in bundle.items():
        if mime.startswith("image/"):
            encoded = (
                base64.b64encode(data.encode()).decode() if "<" in data else "".join(data.split())
            )
            return f"data:{mime};base64,{encoded}"
    cure = suggest(name, cell.attachments) if cell.attachments else "paste the image again"
    raise Unresolved(f'the cell has no attached image "{name}"', cure)
