"""Code cells by MyST-NB's own renderer, which is given a client that runs nothing."""

from __future__ import annotations

import collections
import json
import re
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.tree import SyntaxTreeNode
from myst_nb.core.execute.base import NotebookClientBase
from myst_nb.core.loggers import SphinxDocLogger
from myst_nb.core.render import load_renderer
from myst_nb.sphinx_ import BytesEncoder, NbMetadataCollector, SphinxNbRenderer
from myst_parser.config.main import MdParserConfig, merge_file_level
from myst_parser.parsers.mdit import create_md_parser
from myst_parser.warnings_ import create_warning
from nbconvert.filters import ansi2html
from sphinx import addnodes

from nbpress._base.errors import Problem
from nbpress._base.files import Json, write_atomically
from nbpress._markdown.dialects import for_pages
from nbpress._notebook.model import Cell, to_json
from nbpress._notebook.outputs import ANSI, is_stderr
from nbpress._notebook.privacy import public_cell_metadata
from nbpress._page import tags
from nbpress._page.assemble import Page
from nbpress._page.links import Address, LabelLink, Link
from nbpress._page.outputs import LONG_TEXT, alternative_text
from nbpress._run.myst import EXPRESSION_KEY
from nbpress._sphinx.reading import stored_download
from nbpress._sphinx.render.inline import attribute
from nbpress._sphinx.render.page import PageRenderer

_GLUE = "application/papermill.record/"
_PAGE_KEYS = ("html_meta", "myst", "mystnb", "nocomments", "nosearch", "substitutions", "widgets")
_MYST_SCHEMES = ("inv", "path", "project")
_HTML_ADMONITION = re.compile(r"""<div [^>]*class=["'][^"']*\badmonition\b.*</div>""", re.DOTALL)
_RICH_COLOUR = re.compile(r"\x1b\[(?:[0-9]+;)*[34]8;[25];")


def myst_config(document: nodes.document, notebook: Page) -> MdParserConfig:
    """Return the project's MyST settings, with the notebook's own on top."""
    return merge_file_level(
        document.settings.env.myst_config,
        {key: notebook.metadata[key] for key in _PAGE_KEYS if key in notebook.metadata},
        lambda kind, message: create_warning(document, message, kind, line=1) and None,
    )


class MystNbPage(PageRenderer, SphinxNbRenderer):  # type: ignore[misc]
    def cell_parser(self, config: MdParserConfig) -> MarkdownIt:
        return for_pages(create_md_parser(config, RendererHTML))

    def write_page(self) -> None:
        """What MyST-NB's parser does around its renderer, less reading and executing."""
        options, self._uses = self.md.options, collections.Counter[tuple[int, str]]()
        document = options["document"]
        env, logger = document.settings.env, SphinxDocLogger(document)
        options["nb_config"] = config = self._notebook_config(env.mystnb_config, logger)
        self.write_into(document)
        elements = load_renderer(config.render_plugin)(self, logger)
        self._elements = self.document["nb_renderer"] = elements
        self._plain_image, elements.render_image = elements.render_image, self._image
        cells = [self._as_given(cell) for cell in self.resolver.notebook.cells]
        self._indexes = {cell.number: i for i, cell in enumerate(self.resolver.notebook.cells)}
        notebook = nbformat.from_dict(to_json(cells, self._metadata()))
        with NotebookClientBase(notebook, None, config, logger) as client:
            options["nb_client"], client.eval_variable = client, self._value_of
            super().write_page()
        # `nb-download` and the book theme serve this copy.
        stem = Path(config.output_folder, self.docname)
        write_atomically(Path(f"{stem}.ipynb"), stored_download(env, self.docname).read_bytes())
        if client.glue_data:
            glued = json.dumps(client.glue_data, cls=BytesEncoder).encode()
            write_atomically(Path(f"{stem}.glue.json"), glued)
            NbMetadataCollector.set_doc_data(env, self.docname, "glue", list(client.glue_data))
        for key, (address, attributes) in self.document.attributes.pop("nb_js_files", {}).items():
            NbMetadataCollector.add_js_file(env, self.docname, key, address, attributes)
        del self.document["nb_renderer"]

    def write_translation(self, text: str, line: int, into: nodes.document) -> None:
        into["nb_renderer"] = self._elements  # For `{eval}` and `{glue}`.
        super().write_translation(text, line, into)
        del into["nb_renderer"]  # The nodes remember `into`, and must be pickled.

    def _notebook_config(self, config: Any, logger: Any) -> Any:
        stated = self.page.metadata.get(config.metadata_key, {})
        try:
            wanted = {k: v for k, v in stated.items() if not re.match("execution|output_folder", k)}
            return config.copy(**wanted) if wanted else config
        except (AttributeError, TypeError, ValueError) as error:
            logger.warning(f"The notebook's MyST-NB settings are wrong: {error}", subtype="config")
            return config

    def _metadata(self) -> Json:
        language = self.page.language
        return {key: self.page.metadata[key] for key in _PAGE_KEYS if key in self.page.metadata} | {
            # Tells sphinx-book-theme that this is a notebook.
            "kernelspec": {"name": language, "display_name": language, "language": language},
            "language_info": {"name": language, "pygments_lexer": self.lexer},
        }

    def _as_given(self, cell: Cell) -> Cell:
        """Removed cells are given too, since they may glue a value."""
        self.cell, config = cell, self.sphinx_env.config
        own_types = (_GLUE, *(entry[1] for entry in config.nb_mime_priority_overrides))
        outputs = [
            _as_html_if_needed(output) for output in self.shown_outputs(cell.outputs, own_types)
        ]
        return Cell(cell.kind, "", outputs=outputs, execution_count=cell.execution_count)

    def environment(self) -> dict[str, Any]:
        blocks = (block for document in self.documents.values() for block in document.blocks)
        words = sum(len(block.plain_text.split()) for block in blocks)
        minutes = round(words / self.md_config.words_per_minute)
        return {"wordcount": {"words": words, "minutes": minutes}}

    def render_page_start(self, token: SyntaxTreeNode) -> None:
        self.render_nb_initialise(token)
        super().render_page_start(token)

    def end(self) -> None:
        self.render_nb_finalise(None)

    def code_cell(self, cell: Cell) -> None:
        metadata = public_cell_metadata(cell.metadata)
        metadata["tags"] = sorted({*cell.tags, *tags.display_tags(cell)} - {""})
        if title := tags.form_title(cell):
            prompts = {"code_prompt_show": title, "code_prompt_hide": title}
            metadata["mystnb"] = prompts | metadata.get("mystnb", {})
        meta = {"index": self._indexes[cell.number], "metadata": metadata}
        token = self.new_token("nb_cell_code", content=cell.source, meta=meta)
        for made in self.rendered([token]):
            self.current_node += made
            for markup in made.findall(nodes.raw):
                if len(markup.astext()) > LONG_TEXT:
                    markup["classes"].append("no-search")

    def _image(self, data: Any) -> list[nodes.Element]:
        made: list[nodes.Element] = self._plain_image(data)
        output, number = {"metadata": data.output_metadata}, self.cell.number
        for image in (node for node in made if isinstance(node, nodes.image)):
            image.setdefault("alt", alternative_text(output, data.mime_type, self.cell))
            is_cell_output = self.cell.kind == "code" and data.output_index is not None
            if is_cell_output and data.mime_type != "application/pdf":
                of_cell = self.pictures.setdefault(number, {})
                if data.mime_type == "image/svg+xml" or data.output_index not in of_cell:
                    of_cell[data.output_index] = Path(image["uri"]).name
        return made

    def _value_of(self, expression: str) -> list[Any]:
        """Answer `{eval}` from the run. If there was none, show the expression as code."""
        number, expression = self.cell.number, expression.strip()
        values = [
            output
            for output in self.page.evaluated.get(number, [])
            if output["metadata"][EXPRESSION_KEY].strip() == expression
        ]
        self._uses[number, expression] += 1
        shown = self.shown_outputs(values[: self._uses[number, expression]][-1:])
        ticks = "`" * (expression.count("`") + 1)
        code = {"data": {"text/markdown": f"{ticks} {expression} {ticks}"}, "metadata": {}}
        return [nbformat.from_dict(output) for output in shown or [code]]

    def render_html_block(self, token: SyntaxTreeNode) -> None:
        is_on = "html_admonition" in self.md_config.enable_extensions
        if is_on and _HTML_ADMONITION.fullmatch(token.content):
            SphinxNbRenderer.render_html_block(self, token)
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
            return addnodes.pending_xref(
                "",
                nodes.inline("", "", *children, classes=["xref", "myst"]),
                refdomain=None,
                reftype="myst",
                reftarget=target.label,
                refdoc=self.docname,
                refexplicit=bool(children),
            )
        link = super().link(target, children)
        if isinstance(target, Address) and getattr(self.md_config, "links_external_new_tab", False):
            link["target"], link["rel"] = "_blank", "noreferrer noopener"
        return link

    def bad_thumbnail(self, problem: Problem) -> None:
        """The tag means nothing to MyST-NB, so a misplaced one is no fault here."""


def _as_html_if_needed(output: Json) -> Json:
    """Turn text into HTML if it is long, or has colours that MyST-NB does not know.

    MyST-NB knows 16 colours, and those only in streams.
    """
    if "data" in output and set(output["data"]) != {"text/plain"}:
        return output
    text = output.get("text") or "\n".join(output.get("traceback", []))
    text = output["data"]["text/plain"] if "data" in output else text
    has_colours = "\x1b" in text and ("data" in output or _RICH_COLOUR.search(text))
    if not has_colours and len(text) <= LONG_TEXT:
        return output
    kind = "stderr" if is_stderr(output) else "traceback" if "traceback" in output else "stream"
    block = f'<div class="highlight"><pre>{ansi2html(text)}</pre></div>'
    block = f'<div class="nbpress-ansi output {kind}">{block}</div>'
    data = {"text/html": block, "text/plain": ANSI.sub("", text)}
    return {"output_type": "display_data", "data": data, "metadata": {}}
