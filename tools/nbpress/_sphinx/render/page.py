"""One notebook, cell by cell. A subclass for each renderer adds its code cells."""

from __future__ import annotations

import abc
import posixpath
import re
from dataclasses import replace
from typing import Any

from docutils import nodes
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from nbpress._base.errors import Problem
from nbpress._base.files import Json, absolute, unix_newlines
from nbpress._markdown.inline import plain, text_of
from nbpress._markdown.outline import jupyter_anchor
from nbpress._markdown.scan import Block, Document, as_references, scan_cells
from nbpress._notebook.model import Cell, widget_state
from nbpress._page import enclosed, tags
from nbpress._page.assemble import cell_anchor
from nbpress._page.lines import LINES_PER_CELL, lines_above_cells
from nbpress._page.links import Address, PageLink
from nbpress._page.outputs import showable, unshown_types
from nbpress._page.page import Note, Page
from nbpress._page.resolve import Resolver
from nbpress._page.tags import BadThumbnail, choose_thumbnail
from nbpress._run.myst import included_code_cell
from nbpress._sphinx import autolink
from nbpress._sphinx.compat import nbsphinx_internals
from nbpress._sphinx.compat.docutils_internals import parse_rest
from nbpress._sphinx.highlighting import has_lexer
from nbpress._sphinx.render import sections
from nbpress._sphinx.render.elements import (
    NOT_MATH,
    Toolbar,
    code_switch,
    folded,
    note,
    raw,
)
from nbpress._sphinx.render.inline import attribute
from nbpress._sphinx.render.sections import SectionRenderer
from nbpress._sphinx.reporting import logger, say

_CELL_OPTIONS = re.compile(r"\A(?:---\n.*?\n---\n|(?::[\w-]+:[^\n]*\n)+)", re.DOTALL)


class PageRenderer(SectionRenderer):
    parser: MarkdownIt
    """Reads the Markdown cells."""

    def __init__(
        self,
        document: nodes.document,
        page: Page,
        resolver: Resolver,
        extensions: frozenset[str],
        myst_metadata: Json | None = None,
    ) -> None:
        super().__init__(document, myst_metadata)
        self.page, self.resolver, self.extensions = page, resolver, extensions
        self.pictures: dict[int, dict[int, str]] = {}
        """The path of each output that is a picture, by cell number and index."""
        self.cell = Cell("markdown", "")
        self.documents: dict[int, Document] = {}
        self._path = document["source"]
        self._enclosing: Document | None = None
        """The current cell, if it is Markdown. Its definitions hold in its directives too."""
        self._lines_in_file = lines_above_cells(page.source)
        self._lines_above = {
            cell.number: self._lines_in_file.get(cell.number, cell.number * LINES_PER_CELL)
            for cell in resolver.notebook.cells
        }
        self._cells_to_come = {cell.number: cell for cell in resolver.notebook.cells}
        """A cell inside a directive is rendered there, before its turn."""
        self._has_folded_code = False
        self._unseen_code: list[str] = []
        """The code that was left out of the page since the last cell whose code is shown."""

    @abc.abstractmethod
    def code_cell(self, cell: Cell) -> None: ...

    def begin(self) -> None:
        """Add what comes between the prolog and the first cell."""

    def end(self) -> None:
        """Add what comes after the last cell."""

    def prepare(self, documents: dict[int, Document]) -> None:
        """Change the parsed Markdown before it is rendered."""

    @property
    def lexer(self) -> str:
        language, saved = self.page.language, self.page.metadata.get("language_info", {})
        if language == "python":
            return "ipython3"
        return str(saved.get("pygments_lexer") or saved.get("name") or language)

    def folds_code(self, cell: Cell) -> bool:
        """Return True if `fold_code` applies. A cell that is folded whole needs no second fold."""
        return self.page.folds_code and not tags.display_tags(cell) & {"show-input", "hide-cell"}

    def folded_cell(self, cell: Cell, whole: list[nodes.Node]) -> list[nodes.Node]:
        """Fold a `hide-cell` cell. If the page has "Show all code", that opens this fold too."""
        is_code = self.page.folds_code and "remove-input" not in tags.display_tags(cell)
        self._has_folded_code |= is_code
        return folded(tags.form_title(cell) or "Show cell", whole, is_code)

    def folded_code(self, cell: Cell, code: list[nodes.Node]) -> list[nodes.Node]:
        self._has_folded_code = True
        return folded(tags.form_title(cell) or "Show code", code, is_code=True)

    def shown_outputs(self, outputs: list[Json], own_types: tuple[str, ...] = ()) -> list[Json]:
        """Return the current cell's outputs as a page can show them, and log any lost types."""
        widgets = (widget_state(self.page.metadata) or {}).get("state", {})
        shown = showable(outputs, self.cell, widgets, own_types)
        for output in shown:
            data = output.get("data", {})
            if "text/html" in data:
                data["text/html"] = self.with_files(data["text/html"])
        if tags.shows_outputs(self.cell):
            self._tell_of_unshown_types(outputs, own_types)
        return shown

    def _tell_of_unshown_types(self, outputs: list[Json], own_types: tuple[str, ...]) -> None:
        """Log the MIME types that a page cannot draw. A warning would fail a build under -W."""
        types: set[str] = set()
        for output in outputs:
            types.update(unshown_types(output, own_types))
        if types:
            cause = f"only a repr is shown, since a page cannot draw {', '.join(sorted(types))}"
            cure = "have the library also give HTML or a picture"
            say(str(self.resolver.notebook.problem(cause, cure, self.cell)))

    def write_page(self) -> None:
        """Parse the Markdown cells, and render all the cells as one stream of tokens."""
        notebook = self.resolver.notebook
        outline = self.resolver.linker.scan(notebook, self.parser, self._lines_above)
        self.documents = outline.documents
        self.prepare(self.documents)
        self._sections = sections.arrange(notebook, outline.headings)
        self.levels = self._sections.levels
        tokens = [Token("page_start", "", 0)]
        for cell in notebook.cells:
            start = self._lines_above[cell.number]
            document = self.documents.get(cell.number)
            tokens.append(Token("cell_open", "", 1, meta={"cell": cell}, map=[start, start + 1]))
            if document:
                tokens += _with_lines_shifted(document.tokens, start)
            tokens.append(Token("cell_close", "", -1))
        self.write_tokens([*tokens, Token("page_end", "", 0)], self.word_count())
        self._finish()
        for document in self.documents.values():  # Translations need only the definitions.
            document.tokens, document.blocks = [], []

    def write_translation(self, text: str, line: int, into: nodes.document) -> None:
        """Render a paragraph or a title that Sphinx found in a message catalogue."""
        self.write_into(into)
        if not line:  # It stood in a reST cell or in the prolog.
            into.extend(parse_rest(self.document, text, into["source"]))
            return
        cells = self.resolver.notebook.cells
        above = [cell for cell in cells if self._lines_above[cell.number] < line]
        self.cell = max(above, key=lambda cell: self._lines_above[cell.number], default=cells[0])
        self._enclosing, self._path = self.documents.get(self.cell.number), into["source"]
        self.nested_render_text(text, line)

    def word_count(self) -> int | None:
        """Return the number of words, if the renderer offers it as a substitution."""
        return None

    def render_page_start(self, token: SyntaxTreeNode) -> None:
        self._add_template("nbsphinx_prolog")
        self.begin()
        if autolink.EXTENSION in self.extensions:
            self.add_directive("autolink-concat", "on")
        title = self._sections.added_title
        if title:
            block = Block("heading", 0, 0, text=title, inline=[plain(title)])
            self.start_section(block, 1, [jupyter_anchor(title)], {})

    def render_page_end(self, token: SyntaxTreeNode) -> None:
        if self.page.provenance_place == "bottom":
            self.current_node += note(self.page.provenance)
        self.end()
        self._add_template("nbsphinx_epilog")

    def _add_template(self, setting: str) -> None:
        """Add the reST of `nbsphinx_prolog` or `nbsphinx_epilog`, whichever `setting` names."""
        text = nbsphinx_internals.filled_template(self.sphinx_env, setting)
        if text:
            self.document.extend(parse_rest(self.document, text, f"{self._path}, {setting}"))

    def render_cell(self, token: SyntaxTreeNode) -> None:
        cell = token.meta["cell"]
        self._enclosing = document = self.documents.get(cell.number)
        self._enter_cell(cell)
        if document and cell.source.strip():
            self.use_references(as_references(document.definitions))
            self._markdown_cell(cell, document, token)

    def render_html_block(self, token: SyntaxTreeNode) -> None:
        marker = enclosed.MARKER.fullmatch(token.content)
        if marker and int(marker[1]) in self._cells_to_come:
            self._enter_cell(self._cells_to_come[int(marker[1])])
        else:
            super().render_html_block(token)

    def _enter_cell(self, cell: Cell) -> None:
        """Add the notes above a cell, and the cell unless it is Markdown. Do so only once."""
        self.cell, self.line = cell, self._lines_above[cell.number] + 1
        if not self._cells_to_come.pop(cell.number, None):
            return
        for said in self.page.notes.get(cell.number, []):
            shown = note(said.text, said.is_warning, said.detail, said.pictures)
            if said is self._first_warning(cell):  # A link to the cell must not skip it.
                shown["ids"].append(cell_anchor(cell.number))
            self.current_node += shown
        if not cell.source.strip() or cell.number in self.documents:
            return
        if cell.kind == "code":
            self._code_cell(cell)
        elif not tags.is_removed(cell):
            self.raw_cell(cell)

    def _first_warning(self, cell: Cell) -> Note | None:
        return next((n for n in self.page.notes.get(cell.number, []) if n.is_warning), None)

    def _code_cell(self, cell: Cell) -> None:
        """Add a code cell with its anchor, and below it the mark of a recorded output."""
        if tags.is_thumbnail(cell) and not tags.shows_outputs(cell):
            with self.current_node_context(nodes.container()):  # Only its pictures are kept.
                self.code_cell(replace(cell, metadata={}))
        made = nodes.container()
        with self.current_node_context(made):
            if not tags.is_removed(cell):
                self.code_cell(cell)
        box = made.next_node(nodes.container)
        if box and not self._first_warning(cell):
            box["ids"].append(cell_anchor(cell.number))
        if autolink.EXTENSION in self.extensions:
            self._tell_autolink(cell, made)
        self.current_node += made.children
        mark = self.page.marks.get(cell.number)
        if mark and cell.outputs and tags.shows_outputs(cell):
            classes = ["nbpress-recorded", *NOT_MATH]
            self.current_node += nodes.paragraph("", mark, classes=classes, translatable=False)

    def _tell_autolink(self, cell: Cell, made: nodes.Element) -> None:
        """Give sphinx-codeautolink the code that was left out, ahead of the next that is shown."""
        if all(block.get("language") != self.lexer for block in made.findall(nodes.literal_block)):
            self._unseen_code.append(cell.source)
        elif self._unseen_code:
            self.add_directive("autolink-preface", "", autolink.preface(self._unseen_code))
            self._unseen_code = []

    def _markdown_cell(self, cell: Cell, document: Document, token: SyntaxTreeNode) -> None:
        has_heading = any(block.kind == "heading" for block in document.blocks)
        listing = tags.listing(cell)
        if listing:
            self.add_rest(self._listing(document, token, *listing))
        elif tags.is_collapsed(cell) and not has_heading:  # A section cannot begin in a fold.
            opening, closing = folded("Show text", [])
            self.current_node += opening
            self.render_children(token)
            self.current_node += closing
        else:
            self.render_children(token)

    def render_directive(self, token: SyntaxTreeNode, *arguments: Any, **options: Any) -> None:
        if token.info.strip().startswith("{code-cell}"):  # MyST-NB would drop it.
            code = _CELL_OPTIONS.sub("", token.content).strip("\n")
            self.add(nodes.literal_block(code, code, language=self.lexer), token)
            if self.document["source"] != self._path:
                self._warn_of_included_code()
        else:
            super().render_directive(token, *arguments, **options)

    def _warn_of_included_code(self) -> None:
        name = self.resolver.linker.project.name(absolute(self.document["source"]))
        self.resolver.problems.append(included_code_cell(self.resolver.notebook, self.cell, name))

    def raw_cell(self, cell: Cell) -> None:
        if tags.is_rest(cell):
            self.add_rest(cell.source, self._lines_in_file.get(cell.number))
        elif tags.raw_format(cell) == "text/html":
            self.current_node += self.html(cell.source)
        elif tags.raw_format(cell) == "text/latex":
            self.current_node += raw(cell.source, "latex")

    def _listing(
        self, document: Document, cell: SyntaxTreeNode, directive: str, options: Json
    ) -> str:
        """Return a gallery or a table of contents, made of the cell's links, as reST."""
        captions = (b.plain_text for b in document.blocks if b.kind == "heading")
        options = {"caption": next(captions, False)} | options
        lines = []
        for name, value in options.items():
            if value is True:
                lines.append(f":{name}:")
            elif value is not False:
                lines.append(f":{name}: {value}")
        lines.append("")
        for token in cell.walk():
            if token.type != "jupyter_link":
                continue
            link = self.resolver.link(attribute(token, "href"), self.cell)
            if isinstance(link, Address):
                target = link.href
            elif isinstance(link, PageLink):
                target = f"/{link.docname}"
            else:
                continue
            if token.children:
                lines.append(f"{text_of(token.to_tokens())} <{target}>")
            else:
                lines.append(target)
        return "\n   ".join([f".. {directive}::", *lines])

    def scan(self, text: str, around: Document | None) -> Document:
        cell = replace(self.cell, kind="markdown", source=unix_newlines(text))
        return scan_cells([cell], self.resolver.notebook.name, self.parser, around)[cell.number]

    def parse_nested(self, text: str, environment: dict[str, Any]) -> list[Token]:
        """Parse the Markdown in an output or a directive as in a cell. MyST parses includes."""
        if self.document["source"] != self._path:
            return self.parse_as_myst(text, environment)
        documents = {self.cell.number: self.scan(text, self._enclosing)}
        self.prepare(documents)
        return documents[self.cell.number].tokens

    def _finish(self) -> None:
        """Make all code safe to highlight, and add the toolbar and the notes at the title."""
        for block in self.document.findall(nodes.literal_block):
            # Jupyter shows any code, whatever its language and however it lexes.
            block["force"] = True
            if not has_lexer(block.get("language", "none")):
                block["language"] = "none"
        section = self.document.next_node(nodes.section)
        if section:
            if self._has_folded_code:
                section.insert(1, code_switch())
            if self.page.provenance_place == "top":
                section.insert(1, note(self.page.provenance))
            # Before the title, but after the targets that label it.
            position = section.parent.index(section)
            while position and isinstance(section.parent[position - 1], nodes.target):
                position -= 1
            section.parent.insert(position, Toolbar(docname=self.docname))
        self._note_thumbnail()

    def _note_thumbnail(self) -> None:
        notebook = self.resolver.notebook
        try:
            thumbnail = choose_thumbnail(notebook.cells, self.pictures)
        except BadThumbnail as error:
            self.bad_thumbnail(notebook.problem(error.cause, error.cure, error.cell))
            return
        if thumbnail:
            # Sphinx copies only the images of a page, and this one may not be shown there.
            self.document += nodes.comment("", "", nodes.image(uri=thumbnail.filename))
            thumbnail = replace(thumbnail, filename=posixpath.basename(thumbnail.filename))
        nbsphinx_internals.note_thumbnail(self.sphinx_env, thumbnail)

    def bad_thumbnail(self, problem: Problem) -> None:
        logger.warning("%s", problem, type="nbsphinx", subtype="thumbnail")
        nbsphinx_internals.note_broken_thumbnail(self.sphinx_env)


def _with_lines_shifted(tokens: list[Token], lines: int) -> list[Token]:
    for token in tokens:
        if token.map:
            token.map = [line + lines for line in token.map]
    return tokens
