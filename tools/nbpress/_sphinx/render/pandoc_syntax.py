"""What notebooks written for stock nbsphinx use of pandoc's Markdown, without pandoc."""

from __future__ import annotations

import html
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping

from docutils import nodes
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from sphinx import addnodes

from nbpress._markdown.dialects import ATTRIBUTES, parse_attributes
from nbpress._markdown.inline import plain, tag_attributes, tag_name
from nbpress._markdown.outline import jupyter_anchor
from nbpress._markdown.scan import Block, Document
from nbpress._run.myst import left_out_include
from nbpress._sphinx.compat.docutils_internals import parse_grid_table, parse_rest
from nbpress._sphinx.render.blocks import block_of, drop_lead
from nbpress._sphinx.render.elements import raw
from nbpress._sphinx.render.inline import attribute
from nbpress._sphinx.render.page import PageRenderer

_OPEN, _CLOSE = "footnote_reference_open", "footnote_reference_close"  # Around a definition.
_TITLED_DIRECTIVE = re.compile(r"\{([\w:-]+)\} +(.+)")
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
    """Renders pandoc's extensions: citations, fenced divs, grid tables, line blocks and more."""

    def write_page(self) -> None:
        self._footnotes = Footnotes(self.scan)
        super().write_page()

    def prepare(self, documents: dict[int, Document]) -> None:
        self._footnotes.rename(documents)

    def other_anchors(self, heading: Block) -> list[str]:
        """Return pandoc's id for a repeated heading, or for one in a list or a quote."""
        is_repeated = heading.anchor != jupyter_anchor(heading.title)
        if is_repeated or heading.containers:
            return [nodes.make_id(heading.anchor)]
        return []

    def equation_label(self, following: list[SyntaxTreeNode]) -> str:
        return ""  # Here `$$ x $$ (1)` is a formula and its author's own number.

    def render_children(self, token: SyntaxTreeNode) -> None:
        token.children = list(self._with_citations(iter(token.children)))
        super().render_children(token)

    def _with_citations(self, tokens: Iterator[SyntaxTreeNode]) -> Iterator[SyntaxTreeNode]:
        """Replace `<cite data-cite="key">...</cite>`, or any such tag, by a citation role."""
        for token in tokens:
            citation = _citation(token)
            if not citation:
                yield token
                continue
            role, key = citation
            yield self.role_token(role, key)
            if token.content.endswith("/>"):
                continue
            closing = f"/{tag_name(token.content)}"
            for skipped in tokens:
                if skipped.type == "jupyter_html" and tag_name(skipped.content) == closing:
                    break

    def render_tex(self, token: SyntaxTreeNode) -> None:
        """Pass on a command such as `\\eqref{name}`, which MathJax and LaTeX both understand."""
        in_html = nodes.raw("", html.escape(token.content), format="html", classes=["math"])
        self.current_node += [in_html, raw(token.content, "latex")]

    def render_note(self, token: SyntaxTreeNode) -> None:
        """Show a note inside another note in parentheses. All others have become footnotes."""
        self.current_node.append(nodes.Text(f"({token.content})"))

    def render_styled(self, token: SyntaxTreeNode) -> None:
        classes = attribute(token, "class").split()
        self.current_node += self.anchor(attribute(token, "id"))
        self.current_node += nodes.inline("", "", *self.rendered(token.children), classes=classes)

    def render_code_inline(self, token: SyntaxTreeNode) -> None:
        role = attribute(token, "role")
        if role:
            self.current_node += self.rendered([self.role_token(role, token.content)])
        elif attribute(token, "format") == "rst":
            for node in parse_rest(self.document, token.content, self.absolute_place):
                if isinstance(node, nodes.paragraph):
                    self.current_node += node.children
                else:
                    self.current_node += [node]
        elif "format" in token.attrs:
            self.current_node += raw(token.content, _writer(attribute(token, "format")))
        else:
            self.current_node += nodes.literal(token.content, token.content)

    def render_fence(self, token: SyntaxTreeNode) -> None:
        info = token.info.strip()
        attributes = _attributes_in(info)
        if attributes.get("format") == "rst":
            self.add_rest(token.content)
        elif attributes.get("format"):
            self.add(raw(token.content, _writer(attributes["format"])), token)
        elif info.startswith("{include}"):
            self.resolver.problems.append(left_out_include(self.resolver.notebook, self.cell))
        else:
            language = re.match(r"\{?([\w+#.-]*)", attributes.get("class", info))
            self.code_block(token, language[1] if language else "")

    def render_colon_fence(self, token: SyntaxTreeNode) -> None:
        """Render a fenced div: `::: {.warning}` or `::: name`. `:::{name} Title` has a title."""
        info, title = token.info.strip(" :"), ""
        directive = _TITLED_DIRECTIVE.fullmatch(info)
        if directive:
            info, title = directive[1], directive[2]
        attributes = _attributes_in(info)
        if attributes:
            classes = attributes.get("class", "").split()
        else:
            classes = info.strip("{}").split()
        if "id" in attributes:
            self.add_label(attributes["id"])
        kind = next((name for name in classes if name in _ADMONITIONS), None)
        if kind:
            box = getattr(nodes, kind)()
        else:
            box = nodes.container(classes=classes)
        line = token.map[0] if token.map else self.line
        with self.current_node_context(self.add(box, token)):
            if title:
                self.nested_render_text(title if kind else f"**{title}**", line - 1)
            self.nested_render_text(token.content, line)

    def render_paragraph(self, token: SyntaxTreeNode) -> None:
        """Look for each of pandoc's blocks that CommonMark takes for a paragraph."""
        label = drop_lead(token, _LABEL)
        if label:
            self.add_label(label[1])
        text = token.children[0].content if block_of(token) else ""
        # Each of these renders the paragraph and returns True if the text has its shape.
        shapes = (
            self._tex,
            self._grid_table,
            self._uneven_table,
            self._caption,
            self._line_block,
            self._lettered_list,
        )
        if text:
            for render in shapes:
                if render(text, token):
                    return
        super().render_paragraph(token)

    def _tex(self, text: str, token: SyntaxTreeNode) -> bool:
        """Render a paragraph of TeX macros, or a TeX environment that is no formula.

        LaTeX gets either as it is. In HTML, MathJax gets the macros, and the environment is code.
        """
        lines = text.split("\n")
        if _MACRO.match(text) and all(line.lstrip()[:1] in "\\{}%" for line in lines):
            in_html = nodes.container("", nodes.math("", text), classes=["nbpress-macros"])
        elif _ENVIRONMENT.fullmatch(text) and token[0][0].type != "display_math":
            in_html = nodes.container("", nodes.literal_block("", text, language="tex"))
        else:
            return False
        self.add(addnodes.only("", in_html, expr="html"), token)
        self.add(raw(f"\n{text}\n", "latex"), token)
        return True

    def _grid_table(self, text: str, token: SyntaxTreeNode) -> bool:
        """Render a table that is drawn with "+---+" rules."""
        if not re.match(r"\+:?[-=]{2}", text):
            return False
        # pandoc marks alignment with colons in the rules.
        ruled = re.sub(r"(?<=[-=]):\+|\+:(?=[-=])", _without_colon, text)
        table = parse_grid_table(ruled)
        if not table:
            return False
        widths, head, body = table
        group = nodes.tgroup("", *(nodes.colspec(colwidth=w) for w in widths), cols=len(widths))
        self.add(nodes.table("", group), token)
        for part, rows in ((nodes.thead(), head), (nodes.tbody(), body)):
            if rows:
                group.append(part)
            for cells in rows:
                row = nodes.row()
                part.append(row)
                for more_rows, more_columns, content in cells:
                    entry = nodes.entry()
                    row.append(entry)
                    if more_rows:
                        entry["morerows"] = more_rows
                    if more_columns:
                        entry["morecols"] = more_columns
                    with self.current_node_context(entry):
                        self.nested_render_text(textwrap.dedent(content), self.line)
        return True

    def _uneven_table(self, text: str, token: SyntaxTreeNode) -> bool:
        """Render a table whose row of dashes has more or fewer columns than its head."""
        head, rule, body = [*text.split("\n", 2), "", ""][:3]
        if "|" not in head or "|" not in rule or not _TABLE_RULE.fullmatch(rule):
            return False
        wanted = len(re.split(r"(?<!\\)\|", head.strip().removeprefix("|").removesuffix("|")))
        dashes = re.findall(r":?-+:?", rule)
        if len(dashes) == wanted:
            return False
        padded = dashes + ["---"] * wanted
        rule = "|" + "|".join(padded[:wanted]) + "|"
        self.nested_render_text(f"{head}\n{rule}\n{body}", self.line)
        return True

    def _line_block(self, text: str, token: SyntaxTreeNode) -> bool:
        """Render lines that each begin with "|", keeping their breaks and indentation."""
        lines = [_LINE.fullmatch(line) for line in text.split("\n")]
        if not all(lines):
            return False
        made = self.add(nodes.line_block(), token)
        for line in filter(None, lines):
            indent, words = line.groups("")
            blocks = self.scan(words, self.documents.get(self.cell.number)).blocks
            inline = SyntaxTreeNode(blocks[0].inline if len(blocks) == 1 else [plain(words)])
            content = self.rendered(inline.children)
            made += nodes.line(words, "\N{NO-BREAK SPACE}" * len(indent), *content)
        return True

    def _lettered_list(self, text: str, token: SyntaxTreeNode) -> bool:
        """Render a list whose items begin with "a)", "(a)", "(i)" or "(@)"."""
        before, *items = _ITEM.split(text)
        if before or not items:
            return False
        style, start = _numbering(items[0])
        made = nodes.enumerated_list(enumtype=style, prefix="", suffix=")")
        if start != 1:
            made["start"] = start
        self.add(made, token)
        for words in items[1::2]:
            item = nodes.list_item()
            made += item
            with self.current_node_context(item):
                self.nested_render_text(words, self.line)
        return True

    def _caption(self, text: str, token: SyntaxTreeNode) -> bool:
        """Make a line "Table: text" the caption of the table above it."""
        table = self.current_node[-1] if self.current_node.children else None
        if not isinstance(table, nodes.table) or isinstance(table[0], nodes.title):
            return False
        if not drop_lead(token, _CAPTION):
            return False
        inline = token.children[0]
        title = nodes.title(inline.content, "", *self.rendered(inline.children))
        table.insert(0, title)
        self.add_line_and_source_path(title, token)
        return True


def _citation(token: SyntaxTreeNode) -> tuple[str, str] | None:
    """Return the role and the key of a citing tag: ("cite:t", "key") for `data-cite-t="key"`."""
    if token.type != "jupyter_html":
        return None
    for name, key in tag_attributes(token.content).items():
        cited = _CITATION.fullmatch(name)
        if cited:
            role, style = cited.groups()
            if style:
                role += f":{style}"
            return role, key
    return None


def _attributes_in(info: str) -> dict[str, str]:
    """Return the attributes after a fence's opening signs, if they are written in braces."""
    if ATTRIBUTES.fullmatch(info):
        return parse_attributes(info)
    return {}


def _numbering(marker: str) -> tuple[str, int]:
    """Return docutils' name for a list's style, and the number of its first item."""
    case = "upper" if marker.isupper() else "lower"
    if marker.isdigit() or marker == "@":
        return "arabic", int(marker.replace("@", "1"))
    if marker.lower() in _ROMAN and marker.lower() not in ("v", "x"):
        return f"{case}roman", _ROMAN.index(marker.lower()) + 1
    return f"{case}alpha", ord(marker[0].lower()) - ord("a") + 1


def _writer(format: str) -> str:
    """Return docutils' name for one of pandoc's raw formats."""
    return "latex" if format == "tex" else format


def _without_colon(corner: re.Match[str]) -> str:
    """Replace the colon at a corner of a grid table by the sign of its rule, "=" or "-"."""
    around = corner.string[corner.start() - 1 :][:4]
    sign = "=" if "=" in around else "-"
    return corner[0].replace(":", sign)


class Footnotes:
    """Footnotes as pandoc has them: a label belongs to its cell, and `^[a note]` needs none."""

    def __init__(self, scan: Callable[[str, Document], Document]) -> None:
        self._scan = scan
        self._names = (f"footnote-{number}" for number in itertools.count(1))
        self._shown: dict[str, dict[int, str]] = {}
        """The name on the page of each label, by the cell that defines it."""

    def rename(self, documents: Mapping[int, Document]) -> None:
        """Give each footnote, and the references to it, a name that is unique on the page.

        A reference without a definition becomes text, and so does a definition that nothing
        refers to. Sphinx would warn of either.
        """
        defined = {label: dict(names) for label, names in self._shown.items()}
        for number, document in documents.items():
            for token in document.tokens:
                if token.type == _OPEN:
                    name = next(self._names)
                    defined.setdefault(token.meta["label"], {})[number] = name
                    token.meta["label"] = name
        used = set()
        for number, document in documents.items():
            for token in document.inline_tokens():
                label = token.meta.get("label", "")
                if token.type == "note":
                    name, body = next(self._names), self._scan(token.content, document).tokens
                    opening = Token(_OPEN, "", 1, meta={"label": name})
                    document.tokens += [opening, *body, Token(_CLOSE, "", -1)]
                    token.type, token.meta["label"] = "footnote_ref", name
                    used.add(name)
                elif token.type == "footnote_ref" and defined.get(label):
                    names = defined[label]
                    name = names.get(number) or next(iter(names.values()))
                    self._shown.setdefault(label, {})[number] = name
                    token.meta["label"] = name
                    used.add(name)
                elif token.type == "footnote_ref":
                    token.type, token.content = "jupyter_text", f"[^{label}]"
        for document in documents.values():
            document.tokens = list(_unwrap_unused(document.tokens, used))


def _unwrap_unused(tokens: list[Token], used: set[str]) -> Iterator[Token]:
    """Drop the opening and closing token of each footnote that is not `used`, keeping its text."""
    are_used = []
    for token in tokens:
        if token.type == _OPEN:
            are_used.append(token.meta["label"] in used)
        if token.type not in (_OPEN, _CLOSE) or are_used[-1]:
            yield token
        if token.type == _CLOSE:
            are_used.pop()
