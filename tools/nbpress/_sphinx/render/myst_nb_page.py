"""A page as MyST-NB shows it: MyST's syntax, and code cells by its own renderer."""

from __future__ import annotations

import collections
import datetime
import re

from docutils import nodes
from markdown_it.tree import SyntaxTreeNode
from nbconvert.filters import ansi2html

from nbpress._base.errors import Problem
from nbpress._base.files import Json
from nbpress._markdown.dialects import for_pages
from nbpress._notebook.model import Cell, to_json
from nbpress._notebook.outputs import ANSI, is_stderr
from nbpress._notebook.privacy import public_cell_metadata
from nbpress._page import tags
from nbpress._page.links import Address, LabelLink, Link
from nbpress._page.outputs import LONG_TEXT, alternative_text, needs_browser
from nbpress._page.page import Page
from nbpress._page.resolve import Resolver
from nbpress._record.model import Recording
from nbpress._run.job import Result
from nbpress._run.myst import EXPRESSION_KEY
from nbpress._sphinx.compat.myst_nb_internals import GLUE_TYPES, NotebookRenderer
from nbpress._sphinx.compat.myst_parser_internals import MystRenderer, link_to_label
from nbpress._sphinx.reading import stored_download
from nbpress._sphinx.render.elements import CELL, WEB_ONLY
from nbpress._sphinx.render.inline import attribute
from nbpress._sphinx.render.page import PageRenderer

_PAGE_KEYS = ("html_meta", "myst", "mystnb", "nocomments", "nosearch", "substitutions", "widgets")
_MYST_SCHEMES = ("inv", "path", "project")
_HTML_ADMONITION = re.compile(r"""<div [^>]*class=["'][^"']*\badmonition\b.*</div>""", re.DOTALL)
_RICH_COLOUR = re.compile(r"\x1b\[(?:[0-9]+;)*[34]8;[25];")


class MystNbPage(PageRenderer, NotebookRenderer):
    def __init__(
        self, document: nodes.document, page: Page, resolver: Resolver, extensions: frozenset[str]
    ) -> None:
        self._page_metadata = {k: page.metadata[k] for k in _PAGE_KEYS if k in page.metadata}
        super().__init__(document, page, resolver, extensions, self._page_metadata)
        self._document, self.parser = document, for_pages(self.new_parser())
        self._indexes = {cell.number: i for i, cell in enumerate(resolver.notebook.cells)}
        self._uses = collections.Counter[tuple[int, str]]()
        """How often each cell has asked for each `{eval}` expression."""

    def write_page(self) -> None:
        self.write_into(self._document)
        cells = [self._with_outputs_only(cell) for cell in self.resolver.notebook.cells]
        download = stored_download(self.sphinx_env, self.docname).read_bytes()
        with self.rendering(to_json(cells, self._metadata()), self.page.metadata, download):
            super().write_page()
        found = self.page.survey
        recordings = [each.recording for each in found.freshness if each.recording]
        made: list[Result | Recording] = [*(result for _, result in found.runs), *recordings]
        if made:
            date = datetime.datetime.fromisoformat(max(each.date for each in made))
            seconds = sum(each.seconds or 0 for each in made) or None
            self.note_execution(date.timestamp(), "run" if found.runs else "recorded", seconds)

    def write_translation(self, text: str, line: int, into: nodes.document) -> None:
        with self.with_variables(into):
            super().write_translation(text, line, into)

    def _metadata(self) -> Json:
        language = self.page.language
        return self._page_metadata | {
            # Tells sphinx-book-theme that this is a notebook.
            "kernelspec": {"name": language, "display_name": language, "language": language},
            "language_info": {"name": language, "pygments_lexer": self.lexer},
        }

    def _with_outputs_only(self, cell: Cell) -> Cell:
        """Return a copy of the cell for MyST-NB, with the outputs to show and no source.

        Removed cells get one too, since they may glue a value.
        """
        self.cell, config = cell, self.sphinx_env.config
        own_types = (GLUE_TYPES, *(entry[1] for entry in config.nb_mime_priority_overrides))
        outputs = [
            _as_html_if_needed(output) for output in self.shown_outputs(cell.outputs, own_types)
        ]
        return Cell(cell.kind, "", outputs=outputs, execution_count=cell.execution_count)

    def word_count(self) -> int:
        words = 0
        for document in self.documents.values():
            words += sum(len(block.plain_text.split()) for block in document.blocks)
        return words

    def render_page_start(self, token: SyntaxTreeNode) -> None:
        self.start_notebook()
        super().render_page_start(token)

    def end(self) -> None:
        self.finish_notebook()

    def code_cell(self, cell: Cell) -> None:
        """Add the nodes that MyST-NB makes of a code cell, with our folds around them."""
        metadata = public_cell_metadata(cell.metadata)
        shown_tags = tags.display_tags(cell)
        folds_code = self.folds_code(cell)
        # "Show all code" opens our folds, and not those of MyST-NB.
        folds_cell = self.page.folds_code and "hide-cell" in shown_tags
        unwanted = {""}
        if self.page.folds_code:
            unwanted |= {"hide-input", "hide-cell"}
        metadata["tags"] = sorted({*cell.tags, *shown_tags} - unwanted)
        title = tags.form_title(cell)
        if title:
            prompts = {"code_prompt_show": title, "code_prompt_hide": title}
            metadata["mystnb"] = prompts | metadata.get("mystnb", {})
        for made in self.code_cell_nodes(self._indexes[cell.number], cell.source, metadata):
            if folds_cell:
                self.current_node += self.folded_cell(cell, [made])
            else:
                self.current_node += made
            code = made.next_node(_is_input) if folds_code else None
            if code:
                code.parent.replace(code, self.folded_code(cell, [code]))
            for markup in made.findall(nodes.raw):
                if len(markup.astext()) > LONG_TEXT:
                    markup["classes"].append("no-search")
                if needs_browser(markup.parent.get("mime_type", ""), markup.astext()):
                    markup.parent[WEB_ONLY] = True  # An EPUB then gets the output's next type.

    def note_image(self, image: nodes.image, mime: str, metadata: Json, index: int | None) -> None:
        image.setdefault("alt", alternative_text({"metadata": metadata}, mime, self.cell))
        image[CELL] = self.cell.number
        if self.cell.kind == "code" and index is not None and mime != "application/pdf":
            of_cell = self.pictures.setdefault(self.cell.number, {})
            if mime == "image/svg+xml" or index not in of_cell:
                of_cell[index] = image["uri"]

    def value_of(self, expression: str) -> list[Json]:
        """Answer `{eval}` from the run. If there was none, show the expression as code."""
        number, expression = self.cell.number, expression.strip()
        values = [
            output
            for output in self.page.evaluated.get(number, [])
            if output["metadata"][EXPRESSION_KEY].strip() == expression
        ]
        # The cell's Nth use of an expression gets its Nth value, or else the last there is.
        self._uses[number, expression] += 1
        values_so_far = values[: self._uses[number, expression]]
        shown = self.shown_outputs(values_so_far[-1:])
        ticks = "`" * (expression.count("`") + 1)
        code = {"data": {"text/markdown": f"{ticks} {expression} {ticks}"}, "metadata": {}}
        return shown or [code]

    def render_html_block(self, token: SyntaxTreeNode) -> None:
        is_on = "html_admonition" in self.md_config.enable_extensions
        if is_on and _HTML_ADMONITION.fullmatch(token.content):
            MystRenderer.render_html_block(self, token)
        else:
            super().render_html_block(token)

    def render_jupyter_link(self, token: SyntaxTreeNode) -> None:
        """Leave MyST the links that only it knows, such as `inv:` and those of `url_schemes`."""
        scheme = attribute(token, "href").partition(":")[0]
        is_special = scheme in _MYST_SCHEMES or bool(self.md_config.url_schemes.get(scheme))
        is_special = is_special or "external" in attribute(token, "class").split()
        if is_special and token.markup != "html":
            self.render_link(token)
        else:
            super().render_jupyter_link(token)

    def link(self, target: Link, children: list[nodes.Node]) -> nodes.Element:
        if isinstance(target, LabelLink):
            return link_to_label(target.label, children, self.docname)
        link = super().link(target, children)
        if isinstance(target, Address) and getattr(self.md_config, "links_external_new_tab", False):
            link["target"], link["rel"] = "_blank", "noreferrer noopener"
        return link

    def bad_thumbnail(self, problem: Problem) -> None:
        """Ignore a misplaced thumbnail tag, since the tag means nothing to MyST-NB."""


def _is_input(node: nodes.Node) -> bool:
    return isinstance(node, nodes.container) and "cell_input" in node["classes"]


def _as_html_if_needed(output: Json) -> Json:
    """Turn text into HTML if it is long, or has colours that MyST-NB does not know.

    MyST-NB knows 16 colours, and those only in streams.
    """
    if "data" in output and set(output["data"]) != {"text/plain"}:
        return output
    if "data" in output:
        text = output["data"]["text/plain"]
    else:
        text = output.get("text") or "\n".join(output.get("traceback", []))
    has_colours = "\x1b" in text and ("data" in output or _RICH_COLOUR.search(text))
    if not has_colours and len(text) <= LONG_TEXT:
        return output
    if is_stderr(output):
        kind = "stderr"
    elif "traceback" in output:
        kind = "traceback"
    else:
        kind = "stream"
    block = f'<div class="highlight"><pre>{ansi2html(text)}</pre></div>'
    block = f'<div class="nbpress-ansi output {kind}">{block}</div>'
    data = {"text/html": block, "text/plain": ANSI.sub("", text)}
    return {"output_type": "display_data", "data": data, "metadata": {}}
