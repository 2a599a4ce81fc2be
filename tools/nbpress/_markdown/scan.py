"""The one parse of a notebook's Markdown cells: tokens, and the blocks that hold their text."""

from __future__ import annotations

import bisect
import collections
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token

from nbpress._base import limits
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._markdown.dialects import (
    MASKED_MATH,
    MATH_FILL,
    MATH_START,
    jupyter_parser,
    split_heading,
)
from nbpress._markdown.inline import Span, TooDeep, build_spans, finish, text_of
from nbpress._markdown.markdown_it_internals import parse_inline
from nbpress._markdown.math import find_math
from nbpress._notebook.model import Cell

BlockKind = Literal["paragraph", "heading", "table_cell", "html", "rule", "definition"]

_OPAQUE_HTML = re.compile(r"\s*<(?:[!?]|(?:script|style|pre|textarea|svg)\b)", re.IGNORECASE)
_HTML_HEADING = re.compile(r"\s*<h([1-6])\b[^>]*>((?:(?!<h[1-6]).)*)</h\1>\s*", re.I | re.DOTALL)
_OPAQUE_ELEMENT = re.compile(r"<(script|style|pre|textarea|svg)\b", re.IGNORECASE)
# As in `<!-- to do --> Read **this**.`
_PROSE_AFTER_OPAQUE = re.compile(r"(?:-->|</(?:script|style|pre|svg)>)( *[^<\s][^<]*)\Z", re.I)
_FOOTNOTE_DEFINITION = re.compile(r"^[ \t>]*\[\^([^\]\s]+)\]:", re.MULTILINE)
_INLINE_PARENTS: dict[str, BlockKind] = {
    "paragraph": "paragraph",
    "heading": "heading",
    "td": "table_cell",
    "th": "table_cell",
    "dt": "paragraph",
    "fieldlist_name": "paragraph",
}
_BLANK_LINES = re.compile(r"\s*\n")
_FENCES = ("fence", "colon_fence")


@dataclass(eq=False)
class Block:
    """A block that holds no other blocks. `start` and `end` are offsets into the cell."""

    kind: BlockKind
    start: int
    end: int
    containers: tuple[str, ...] = ()
    """What it stands in, outermost first: "blockquote", "bullet_list", "list_item", ..."""
    text: str = ""
    """Its Markdown, without the signs of the quotes and lists around it."""
    inline: list[Token] = field(default_factory=list)
    """The tokens of that text. A comment, a script or a drawing has none."""
    locate: Callable[[int], int] = int
    """Maps an offset in that text to one in the cell."""
    level: int = 0
    """A heading's level, from 1."""
    braces: str = ""
    """The "{#id}" of a heading such as "Title {#id}"."""
    anchor: str = ""
    """A heading's anchor as Jupyter spells it, numbered if it repeats. `Outline` sets it."""
    cell: int = 0
    """The number of its cell."""
    is_html: bool = False
    """Jupyter passes it on as it is, without reading the Markdown in it."""

    @property
    def plain_text(self) -> str:
        return text_of(self.inline)

    @functools.cached_property
    def title(self) -> str:
        """A heading's plain text, on one line."""
        return " ".join(self.plain_text.split())

    @functools.cached_property
    def spans(self) -> list[Span]:
        return build_spans(self.inline, self.locate, len(self.text))

    def walk(self) -> Iterator[Span]:
        for span in self.spans:
            yield from span.walk()


@dataclass(frozen=True)
class Definition:
    """The `[label]: target` of a reference link."""

    label: str
    href: str
    title: str
    cell: int
    start: int
    end: int


@dataclass
class Document:
    """One Markdown cell."""

    source: str
    blocks: list[Block]
    definitions: dict[str, Definition]
    """The link definitions in scope, from this cell or another, by their label."""
    tokens: list[Token]
    """markdown-it's block tokens. One that holds text has its `Block` in meta["block"]."""
    footnote_labels: frozenset[str]
    """The footnotes that any cell of the notebook defines."""

    def inline_tokens(self) -> Iterator[Token]:
        for block in self.blocks:
            yield from block.inline

    def walk(self) -> Iterator[Span]:
        for block in self.blocks:
            yield from block.walk()


def as_references(definitions: dict[str, Definition]) -> dict[str, dict[str, str]]:
    """Return definitions in the form in which markdown-it looks them up."""
    return {label: {"href": d.href, "title": d.title} for label, d in definitions.items()}


def scan_cells(
    cells: Iterable[Cell],
    name: str,
    parser: MarkdownIt | None = None,
    around: Document | None = None,
) -> dict[int, Document]:
    """Return each Markdown cell by its number. A reference may be defined in another cell.

    `around` is the cell that holds this text, if it is the body of a directive or the like.
    """
    scanners = {}
    number = 0
    try:
        for cell in cells:
            if cell.kind == "markdown":
                number = cell.number
                if len(cell.source) > limits.MARKDOWN_CELL_BYTES:
                    size = limits.MARKDOWN_CELL_BYTES // limits.MEGABYTE
                    cause = f"the cell is over the limit of {size} MB"
                    raise ProjectError(Problem(name, cause, "move its images to files", number))
                scanners[number] = _Scanner(cell.source, number, parser or jupyter_parser())
        # The nearest earlier definition wins, or else the first later one.
        in_scope: dict[str, Definition] = {}
        footnotes: list[str] = []
        for scanner in reversed(scanners.values()):
            in_scope.update(scanner.definitions)
            footnotes += _FOOTNOTE_DEFINITION.findall(scanner.source)
        labels = frozenset(footnotes)
        if around:
            in_scope, labels = around.definitions | in_scope, around.footnote_labels | labels
        documents = {}
        for number, scanner in scanners.items():
            if scanner.definitions:
                in_scope = in_scope | scanner.definitions
            documents[number] = scanner.document(in_scope, labels)
    except (TooDeep, RecursionError):
        cause = f"Markdown is nested deeper than the limit of {limits.MARKDOWN_DEPTH} levels"
        raise ProjectError(Problem(name, cause, "flatten it", number)) from None
    return documents


class _Scanner:
    """One cell. Its blocks are parsed at once, and their text when every definition is known."""

    def __init__(self, source: str, cell: int, parser: MarkdownIt) -> None:
        self.parser, self.cell = parser, cell
        self.source = self.masked = source
        self._parse_blocks()
        if ("$" in source or "\\begin" in source) and self._mask_math():
            self._parse_blocks()
        self.definitions: dict[str, Definition] = {}
        for token in self.tokens:
            if token.type != "definition":
                continue
            label = token.meta["id"]
            if label.startswith("^"):  # `[^1]: text` is a footnote to both renderers.
                continue
            url, title = token.meta["url"], token.meta["title"]
            found = Definition(label, url, title, cell, *self._extent(token))
            self.definitions.setdefault(label, found)

    def _parse_blocks(self) -> None:
        self.line_starts = [0, *(line.end() for line in re.finditer("\n", self.masked))]
        self.line_starts.append(len(self.masked) + 1)
        self.tokens = self.parser.parse(self.masked, {})

    def _mask_math(self) -> bool:
        """Hide the formulas outside code from the parser. Return whether there are any."""
        code = [self._extent(t) for t in self.tokens if t.type in (*_FENCES, "code_block")]
        fences = [self._extent(t) for t in self.tokens if t.type in _FENCES]
        edges = [0, *itertools.chain.from_iterable(fences), len(self.source)]
        pieces, position = [], 0
        for stretch in zip(edges[::2], edges[1::2], strict=True):
            for start, end in find_math(self.source, *stretch):
                # An indented line inside a formula is no code block, but one around it is.
                earlier = bisect.bisect_right(code, start, key=lambda extent: extent[0])
                if not earlier or code[earlier - 1][1] <= start:
                    pieces.append(self.source[position:start])
                    pieces.append(MATH_START.ljust(end - start, MATH_FILL))
                    position = end
        self.masked = "".join(pieces) + self.source[position:]
        return bool(pieces)

    def _extent(self, token: Token) -> tuple[int, int]:
        """Return the offsets in the cell at which a block token's lines start and end."""
        first, last = token.map or (0, 1)
        return self.line_starts[first], self.line_starts[min(last, len(self.line_starts) - 1)] - 1

    def document(self, definitions: dict[str, Definition], footnotes: frozenset[str]) -> Document:
        """Parse the text of each block, now that the notebook's definitions are known."""
        references = collections.ChainMap(as_references(definitions), self._heading_references())
        environment = {"references": references, "footnote_labels": footnotes}
        blocks: list[Block] = []
        containers: tuple[str, ...] = ()
        cursor = 0
        for token, previous in zip(self.tokens, [None, *self.tokens], strict=False):
            name = token.type.rpartition("_")[0]
            if token.nesting and name not in _INLINE_PARENTS:
                if token.nesting > 0:
                    containers = (*containers, name)
                else:
                    containers = containers[:-1]
                if len(containers) > limits.MARKDOWN_DEPTH:
                    raise TooDeep
                continue
            block = self._block(token, previous, containers, cursor, environment)
            if not block:
                continue
            block.cell = self.cell
            blocks.append(block)
            token.meta["block"], token.content = block, block.text
            token.children = block.inline
            if block.inline:
                cursor = block.locate(len(block.text) - 1) + 1
        return Document(self.source, blocks, definitions, self.tokens, footnotes)

    def _heading_references(self) -> dict[str, Json]:
        """Return a link definition for each heading: to pandoc, `[Usage]` links to "Usage"."""
        if not self.parser.options.get("heading_references"):
            return {}
        pairs = itertools.pairwise(self.tokens)
        titles = (text.content for opening, text in pairs if opening.type == "heading_open")
        return {normalizeReference(title): {"href": f"#{title}", "title": ""} for title in titles}

    def _block(
        self,
        token: Token,
        previous: Token | None,
        containers: tuple[str, ...],
        cursor: int,
        env: Json,
    ) -> Block | None:
        """Return the block that a token stands for, with its text parsed, or None if it is none.

        `cursor` is where the text of the last block ended, as in the same row of a table.
        """
        if token.type in ("hr", "definition"):
            kind: BlockKind = "rule" if token.type == "hr" else "definition"
            return Block(kind, *self._extent(token), containers)
        if token.type == "inline" and previous:
            kind = _INLINE_PARENTS.get(previous.type.rpartition("_")[0], "paragraph")
            # markdown-it does not always tell where a term of a definition list ends.
            placed = previous if previous.map and previous.type != "dt_open" else token
            block, content = Block(kind, *self._extent(placed), containers), token.content
            if kind == "heading":
                block.level = int(previous.tag[1])
                content, block.braces = split_heading(content)
                if previous.markup[0] == "#":
                    cursor = self.masked.index("#", block.start) + block.level
        elif token.type == "html_block":
            block = Block("html", *self._extent(token), containers)
            block.is_html = True
            content = token.content.strip()
            heading = None if _is_opaque(content) else _HTML_HEADING.fullmatch(content)
            if heading:
                block.kind = "heading"
                block.level = int(heading[1])
                content = heading[2].strip()
                cursor = self.masked.index(">", self.masked.index("<", block.start)) + 1
        else:
            return None
        is_table_cell = block.kind == "table_cell"
        locate = self._locator(content, max(cursor, block.start), block.end, is_table_cell)
        block.locate = locate

        def formula_behind(mask: re.Match[str]) -> str:
            return self.source[locate(mask.start()) : locate(mask.end() - 1) + 1]

        block.text = MASKED_MATH.sub(formula_behind, content)
        if block.is_html and _is_opaque(content):
            block.inline = self._prose_after_html(block, content, env)
        else:
            quotes = containers.count("blockquote")
            block.inline = finish(parse_inline(self.parser, content, env), block.text, quotes)
        return block

    def _prose_after_html(self, block: Block, content: str, env: Json) -> list[Token]:
        """Return the tokens of a comment or script that has prose on its last line, or else []."""
        prose = _PROSE_AFTER_OPAQUE.search(content, content.rfind("\n") + 1)
        if not prose:
            return []
        cut = prose.start(1)
        tokens = parse_inline(self.parser, prose[1], env)
        for token in tokens:
            if "extent" in token.meta:
                start, end = token.meta["extent"]
                token.meta["extent"] = (start + cut, end + cut)
        markup = Token("jupyter_html", "", 0, content=block.text[:cut])
        markup.meta["extent"] = (0, cut)
        return [markup, *finish(tokens, block.text, block.containers.count("blockquote"))]

    def _locator(
        self, content: str, start: int, end: int, is_table_cell: bool
    ) -> Callable[[int], int]:
        """Map offsets in a block's text to the cell, which also has its "> ", "- " and "\\|"."""
        blank = _BLANK_LINES.match(self.masked, start, end)
        if blank and not content[:1].isspace():
            start = blank.end()  # Lines of no-break spaces, which older parsers strip.
        content_starts, source_starts = [0], [start]
        for piece in re.finditer(r"\||[^|]+" if is_table_cell else r"\n|[^ \t\n][^\n]*", content):
            text = piece[0]
            if is_table_cell or text == "\n":
                found = self.masked.find(text, start, end + 1)
            else:  # Search from the line's end, since a prefix such as "1. " may look the same.
                line_end = self.masked.find("\n", start, end)
                if line_end < 0:
                    line_end = end
                may_have_prefix = start == 0 or self.masked[start - 1] == "\n"
                if may_have_prefix:
                    found = self.masked.rfind(text, start, line_end)
                else:
                    found = self.masked.find(text, start, line_end)
            if found >= 0:
                content_starts.append(piece.start())
                source_starts.append(found)
                start = found + len(text)

        def locate(offset: int) -> int:
            index = bisect.bisect_right(content_starts, offset) - 1
            return min(source_starts[index] + offset - content_starts[index], end)

        return locate


def _is_opaque(html: str) -> bool:
    """Return True for HTML in which no Markdown is read: a comment, script or drawing."""
    return bool(_OPAQUE_HTML.match(html) or _OPAQUE_ELEMENT.search(html))
