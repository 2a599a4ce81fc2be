"""Which inline pieces a renderer cannot be trusted with, and their resolved form."""

from __future__ import annotations

import base64
import dataclasses
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nbpress._base.errors import Problem, suggest
from nbpress._markdown.inline import tag_name
from nbpress._markdown.targets import is_remote
from nbpress._markdown.tree import Span
from nbpress._notebooks.model import Cell, Notebook
from nbpress._page.links import Linker, Unresolved

BLOCK_TAGS = frozenset(
    "article aside blockquote caption center colgroup dd details div dl dt figcaption figure "  # noqa: SIM905
    "footer h1 h2 h3 h4 h5 h6 header hr li ol p pre script section style summary table tbody td "
    "tfoot th thead tr ul".split()
)
# Roles, footnotes and citations, which only the renderer understands.
RENDERER_SYNTAX = re.compile(r"\{[\w:+.-]+\}`|\[\^\w|data-(?:foot)?cite|\\(?:eq)?ref\{|\\cite|\{\{")
_MYST_SCHEMES = ("inv:", "path:", "project:")
# Without Sphinx, API names and generated labels get the benefit of the doubt.
_QUALIFIED_NAME = re.compile(r"\w[.:]\w")
FLAG = re.compile(r"(?<![\w-])(--\w[\w-]*)")
_PANDOC_OR_REST_MARKUP = re.compile(rf"[\\^~#|]|_\b|::|{FLAG.pattern}")
_FALSE_OPENING = re.compile(r"%|[A-Za-z]\. |\.\. ")
# Attributes, definition lists, line blocks, labels and TeX macros, which authors mean as markup.
_EXTENDED_MARKDOWN = re.compile(
    r"[\])]\{|\{#|\n[ >]*[:|%]|\)=|\$\$ *\(|\\(?:begin|(?:re)?newcommand|def|label)\b|\^\["
)
_ALWAYS = ("math", "display_math", "literal", "anchor", "strike")


def misread_prose(spans: list[Span], source: str, is_myst: bool) -> list[Span]:
    """Return a paragraph in one piece if its plain text holds what a renderer takes for markup."""
    hazard = FLAG if is_myst else _PANDOC_OR_REST_MARKUP
    texts = (
        part for span in spans if span.kind != "link" for part in span.walk() if part.kind == "text"
    )
    is_at_risk = any(hazard.search(part.text) for part in texts)
    if not is_at_risk and (is_myst or not _FALSE_OPENING.match(spans[0].text)):
        return []
    extent = spans[0].start, spans[-1].end
    if RENDERER_SYNTAX.search(source, *extent) or _EXTENDED_MARKDOWN.search(source, *extent):
        return []
    parts = [part for span in spans for part in span.walk()]
    if any(
        "](" in p.text or p.attrs.get("href", "").startswith(_MYST_SCHEMES)
        for p in parts
        if p.kind != "code"
    ):
        return []
    groups = []
    for is_formula, group in itertools.groupby(spans, lambda span: span.kind == "display_math"):
        run = list(group)
        groups += run if is_formula else [Span("group", run[0].start, run[-1].end, children=run)]
    return groups


def untrusted(spans: list[Span], source: str, is_myst: bool) -> Iterator[Span]:
    """Yield the outermost spans to take out of the source."""
    citation = ""
    for index, span in enumerate(spans):
        neighbours = [*spans[max(0, index - 1) : index], *spans[index + 1 : index + 2]]
        if citation or (span.kind == "html" and RENDERER_SYNTAX.search(span.text)):
            is_closed = span.kind == "html" and (
                tag_name(span.text) == citation or "/>" in span.text
            )
            citation = "" if is_closed else citation or f"/{tag_name(span.text)}"
        elif span.kind != "text" and _is_untrusted(span, neighbours, source, is_myst):
            yield span
        elif span.kind != "link":
            yield from untrusted(span.children, source, is_myst)


def _is_untrusted(span: Span, neighbours: list[Span], source: str, is_myst: bool) -> bool:
    after = source[span.end : span.end + 80]
    if span.children and RENDERER_SYNTAX.search(source, *span.inner) and span.form != "bare":
        return False
    if span.kind in ("link", "image"):
        has_attributes = re.match(r"\{\s*(?:[.#]\w|\w+=)", after)
        is_for_myst = is_myst and span.attrs.get("href", "").startswith(_MYST_SCHEMES)
        return not has_attributes and not is_for_myst
    if span.kind == "display_math" and is_myst and re.match(r" *\([\w:.-]+\) *(\n|$)", after):
        return False  # A labelled equation.
    if span.kind == "html":
        return tag_name(span.text).lstrip("/") not in BLOCK_TAGS
    if span.kind == "code":
        is_role = source[span.start - 1 : span.start] == "}"
        return span.form == "html" or (
            not is_role and not is_myst and bool(re.search(r"[`|]|^ | $", span.text))
        )
    if span.kind in ("em", "strong"):
        # reST cannot nest markup, and beside a placeholder a delimiter may stop being one.
        return any(
            other.kind not in ("text", "softbreak") for other in (*span.children, *neighbours)
        )
    return span.kind in _ALWAYS


@dataclasses.dataclass
class Resolver:
    notebook: Notebook
    linker: Linker
    is_myst: bool
    problems: list[Problem] = dataclasses.field(default_factory=list)
    doubts: list[Problem] = dataclasses.field(default_factory=list)
    """Links that MyST will try as labels, of which none is in sight."""
    files: dict[str, Path] = dataclasses.field(default_factory=dict)
    """To copy into the site."""

    def resolve(self, span: Span, cell: Cell) -> Span:
        children = [self.resolve(child, cell) for child in span.children]
        try:
            if span.kind == "image":
                return dataclasses.replace(
                    span, attrs=span.attrs | self._image(span.attrs["src"], cell)
                )
            if span.kind == "link":
                link = self.linker.link(span.attrs["href"], self.notebook.path)
                if link.kind == "file_link":
                    self.files[link.attrs["published"]] = Path(link.attrs["file"])
                return dataclasses.replace(
                    span, kind=link.kind, attrs=span.attrs | link.attrs, children=children
                )
        except Unresolved as error:
            problem = self.notebook.problem(error.cause, error.cure, cell)
            target = span.attrs.get("href", "")
            is_label = error.may_be_label and self.linker.is_known_label(target)
            if is_label or (self.is_myst and error.may_be_label):
                if not is_label and not _QUALIFIED_NAME.search(target):
                    self.doubts.append(problem)
                return dataclasses.replace(span, kind="label_link", children=children)
            self.problems.append(problem)
            return Span(
                "group", children=children or [Span("text", text=span.attrs.get("alt", ""))]
            )
        return dataclasses.replace(span, children=children)

    def _image(self, target: str, cell: Cell) -> dict[str, str]:
        if target.startswith("attachment:"):
            return {"src": _attachment(target.removeprefix("attachment:"), cell)}
        if is_remote(target.strip()):
            address = re.sub(r"\s+", "" if target.startswith("data:") else "%20", target.strip())
            return {"src": f"https:{address}" if address.startswith("//") else address}
        return {"file": str(self.linker.image(target, self.notebook.path))}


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
