"""What notebooks written for stock nbsphinx use of pandoc's Markdown, without pandoc."""

from __future__ import annotations

import html
import re
import textwrap
from collections.abc import Iterator

from docutils import nodes
from docutils.parsers.rst.tableparser import GridTableParser, TableMarkupError
from docutils.statemachine import StringList
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from sphinx import addnodes

from nbpress._markdown.attributes import ATTRIBUTES, parse_attributes
from nbpress._markdown.inline import tag_attributes, tag_name
from nbpress._markdown.outline import Heading, jupyter_anchor
from nbpress._markdown.tree import Block, Document, Span
from nbpress._page.footnotes import Footnotes
from nbpress._sphinx.render.blocks import block_of, drop_lead
from nbpress._sphinx.render.elements import raw
from nbpress._sphinx.render.page import PageRenderer

_LABEL = re.compile(r"\(([\w:.-]+)\)=[ \t]*(?=\n|$)")
_CAPTION = re.compile(r"(?:[Tt]able)?: ")
_CITATION = re.compile(r"data-((?:foot)?cite)(?:-(c?[pt]s?))?")
_MACRO = re.compile(r"\\(?:(?:re)?new|provide)command\b|\\(?:def|let)\\|\\DeclareMathOperator\b")
_ENVIRONMENT = re.compile(r"\\begin\{([\w*]+)\}.*\\end\{\1\}", re.DOTALL)
_TABLE_RULE = re.compile(r"[ |:]*-[ |:-]*")
_LINE = re.compile(r"\|(?: ( *)(.*[^|])?)?")
_ITEM = re.compile(r"^\(?([a-zA-Z]|[ivx]{2,4}|[IVX]{2,4}|\d{1,4}|@)\) +", re.MULTILINE)
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_ADMONITIONS = frozenset(
    ["attention", "caution", "danger", "error", "hint", "important", "note", "tip", "warning"]
)


class PandocSyntax(PageRenderer):
    def write_page(self) -> None:
        self._footnotes = Footnotes(self.scan)
        super().write_page()

    def prepare(self, documents: dict[int, Document]) -> None:
        self._footnotes.rename(documents)

    def other_anchors(self, heading: Heading) -> list[str]:
        """pandoc's ids for a repeated heading, and for one in a list or a quote."""
        is_repeated = heading.anchor != jupyter_anchor(heading.text)
        return [nodes.make_id(heading.anchor)] if is_repeated or heading.block.containers else []

    def equation_label(self, following: list[Span]) -> str:
        return ""  # Here `$$ x $$ (1)` is a formula and its author's own number.

    def inline(self, spans: list[Span]) -> list[nodes.Node]:
        """Replace `<cite data-cite="key">...</cite>`, or any such tag, by a citation role."""
        made: list[nodes.Node] = []
        pending = iter(spans)
        for span in pending:
            attributes = tag_attributes(span.text) if span.kind == "html" else {}
            if not (cited := next(filter(None, map(_CITATION.fullmatch, attributes)), None)):
                made += super().inline([span])
                continue
            made += self._role(":".join(filter(None, cited.groups())), attributes[cited[0]])
            if not span.text.endswith("/>"):
                closing = f"/{tag_name(span.text)}"
                next((s for s in pending if s.kind == "html" and tag_name(s.text) == closing), None)
        return made

    def _role(self, name: str, text: str) -> list[nodes.Node]:
        return self.by_myst(Token("myst_role", "", 0, content=text, meta={"name": name}))

    def span_tex(self, span: Span) -> Iterator[nodes.Node]:
        """MathJax and LaTeX both understand `\\eqref{name}`."""
        yield nodes.raw("", html.escape(span.text), format="html", classes=["math"])
        yield raw(span.text, "latex")

    def span_note(self, span: Span) -> Iterator[nodes.Node]:
        yield nodes.Text(f"({span.text})")  # Inside another note.

    def span_styled(self, span: Span) -> Iterator[nodes.Node]:
        classes = span.attrs.get("class", "").split()
        yield from self.anchor(span.attrs.get("id", ""))
        yield nodes.inline("", "", *self.inline(span.children), classes=classes)

    def span_code(self, span: Span) -> Iterator[nodes.Node]:
        if role := span.attrs.get("role"):
            yield from self._role(role, span.text)
        elif span.attrs.get("format") == "rst":
            for node in self.parse_rest(span.text, self.absolute_place):
                yield from node.children if isinstance(node, nodes.paragraph) else [node]
        elif "format" in span.attrs:
            yield raw(span.text, _writer(span.attrs["format"]))
        else:
            yield nodes.literal(span.text, span.text)

    def render_fence(self, token: SyntaxTreeNode) -> None:
        info = token.info.strip()
        attributes = parse_attributes(info) if ATTRIBUTES.fullmatch(info) else {}
        if attributes.get("format") == "rst":
            self.add_rest(token.content)
        elif format := attributes.get("format"):
            self.add(raw(token.content, _writer(format)), token)
        else:
            language = re.match(r"\{?([\w+#.-]*)", attributes.get("class", info))
            self.code_block(token, language[1] if language else "")

    def render_colon_fence(self, token: SyntaxTreeNode) -> None:
        """A fenced div: `::: {.warning}` or `::: name`."""
        info = token.info.strip(" :")
        attributes = parse_attributes(info) if ATTRIBUTES.fullmatch(info) else {}
        classes = attributes.get("class", "" if attributes else info.strip("{}")).split()
        if "id" in attributes:
            self.add_label(attributes["id"])
        kind = next((name for name in classes if name in _ADMONITIONS), None)
        box = getattr(nodes, kind)() if kind else nodes.container(classes=classes)
        with self.current_node_context(self.add(box, token)):
            self.nested_render_text(token.content, self.line)

    def render_paragraph(self, token: SyntaxTreeNode) -> None:
        """CommonMark takes each of these for a paragraph."""
        if label := drop_lead(token, _LABEL):
            self.add_label(label[1])
        block = block_of(token)
        tables = (self._grid_table, self._uneven_table, self._caption)
        shapes = (self._tex, *tables, self._line_block, self._lettered_list)
        if not block or not any(shape(block, token) for shape in shapes):
            super().render_paragraph(token)

    def _tex(self, block: Block, token: SyntaxTreeNode) -> bool:
        """Macros are defined for MathJax too. HTML shows an unknown environment as code."""
        lines = block.text.split("\n")
        if _MACRO.match(block.text) and all(line.lstrip()[:1] in "\\{}%" for line in lines):
            in_html = nodes.container("", nodes.math("", block.text), classes=["nbpress-macros"])
        elif _ENVIRONMENT.fullmatch(block.text) and block.spans[0].kind != "display_math":
            in_html = nodes.container("", nodes.literal_block("", block.text, language="tex"))
        else:
            return False
        self.add(addnodes.only("", in_html, expr="html"), token)
        self.add(raw(f"\n{block.text}\n", "latex"), token)
        return True

    def _grid_table(self, block: Block, token: SyntaxTreeNode) -> bool:
        if not re.match(r"\+:?[-=]{2}", block.text):
            return False
        # pandoc marks alignment with colons in the rules.
        ruled = re.sub(r"(?<=[-=]):\+|\+:(?=[-=])", _without_colon, block.text)
        lines = StringList([line.strip() for line in ruled.split("\n")], "")
        try:
            lines.pad_double_width(GridTableParser.double_width_pad_char)
            widths, head, body = GridTableParser().parse(lines)
        except (TableMarkupError, IndexError, AssertionError):
            return False
        group = nodes.tgroup("", *(nodes.colspec(colwidth=w) for w in widths), cols=len(widths))
        self.add(nodes.table("", group), token)
        for part, rows in ((nodes.thead(), head), (nodes.tbody(), body)):
            group += [part] if rows else []
            for cells in rows:
                part.append(row := nodes.row())
                for more_rows, more_columns, _, content in filter(None, cells):
                    spans = {"morerows": more_rows, "morecols": more_columns}
                    row.append(entry := nodes.entry())
                    entry.attributes.update({name: n for name, n in spans.items() if n})
                    with self.current_node_context(entry):
                        self.nested_render_text(textwrap.dedent("\n".join(content)), self.line)
        return True

    def _uneven_table(self, block: Block, token: SyntaxTreeNode) -> bool:
        """A table whose row of dashes has more or fewer columns than its head."""
        head, rule, body = [*block.text.split("\n", 2), "", ""][:3]
        if "|" not in head or "|" not in rule or not _TABLE_RULE.fullmatch(rule):
            return False
        wanted = len(re.split(r"(?<!\\)\|", head.strip().removeprefix("|").removesuffix("|")))
        if len(dashes := re.findall(r":?-+:?", rule)) == wanted:
            return False
        rule = "|".join(["", *[*dashes, *["---"] * wanted][:wanted], ""])
        self.nested_render_text(f"{head}\n{rule}\n{body}", self.line)
        return True

    def _line_block(self, block: Block, token: SyntaxTreeNode) -> bool:
        lines = [_LINE.fullmatch(line) for line in block.text.split("\n")]
        if not all(lines):
            return False
        made = self.add(nodes.line_block(), token)
        for indent, text in (line.groups("") for line in lines if line):
            blocks = self.scan(text, self.documents.get(self.cell.number)).blocks
            spans = blocks[0].spans if len(blocks) == 1 else [Span("text", text=text)]
            made += nodes.line(text, "\N{NO-BREAK SPACE}" * len(indent), *self.inline(spans))
        return True

    def _lettered_list(self, block: Block, token: SyntaxTreeNode) -> bool:
        """Lines that begin "a)", "(a)", "(i)" or "(@)"."""
        before, *items = _ITEM.split(block.text)
        if before or not items:
            return False
        style, start = _numbering(items[0])
        made = nodes.enumerated_list(enumtype=style, prefix="", suffix=")")
        made.attributes.update({"start": start} if start != 1 else {})
        self.add(made, token)
        for text in items[1::2]:
            made += (item := nodes.list_item())
            with self.current_node_context(item):
                self.nested_render_text(text, self.line)
        return True

    def _caption(self, block: Block, token: SyntaxTreeNode) -> bool:
        """A line "Table: text" below a table."""
        table = self.current_node[-1] if self.current_node.children else None
        if not isinstance(table, nodes.table) or isinstance(table[0], nodes.title):
            return False
        if not drop_lead(token, _CAPTION):
            return False
        table.insert(0, title := nodes.title(block.text, "", *self.inline(block.spans)))
        self.add_line_and_source_path(title, token)
        return True


def _numbering(marker: str) -> tuple[str, int]:
    """Return docutils' name for a list's style, and the number of its first item."""
    case = "upper" if marker.isupper() else "lower"
    if marker.isdigit() or marker == "@":
        return "arabic", int(marker.replace("@", "1"))
    if marker.lower() in _ROMAN and marker.lower() not in ("v", "x"):
        return f"{case}roman", _ROMAN.index(marker.lower()) + 1
    return f"{case}alpha", ord(marker[0].lower()) - ord("a") + 1


def _writer(format: str) -> str:
    return "latex" if format == "tex" else format


def _without_colon(corner: re.Match[str]) -> str:
    return corner[0].replace(":", "=" if "=" in corner.string[corner.start() - 1 :][:4] else "-")
