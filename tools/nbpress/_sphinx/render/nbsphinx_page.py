"""A page as nbsphinx shows it. Code cells use its nodes, so its styles and writers apply."""

from __future__ import annotations

import binascii
import functools
import html
import json
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from markdown_it.tree import SyntaxTreeNode
from nbconvert.preprocessors import HighlightMagicsPreprocessor
from sphinx import addnodes

from nbpress._base.files import Json, encode, relative
from nbpress._markdown.dialects import nbsphinx_parser
from nbpress._markdown.scan import Block
from nbpress._notebook.model import WIDGET_STATE, Cell, widget_state
from nbpress._notebook.outputs import is_stderr
from nbpress._page import tags
from nbpress._page.outputs import alternative_text, needs_browser, shown_as
from nbpress._sphinx.compat import nbsphinx_internals
from nbpress._sphinx.highlighting import TerminalText
from nbpress._sphinx.render.elements import CELL, folded, formula, raw
from nbpress._sphinx.render.pandoc_syntax import PandocSyntax

_magics = functools.cache(HighlightMagicsPreprocessor)


class NbsphinxPage(PandocSyntax):
    parser = nbsphinx_parser()

    def begin(self) -> None:
        self.add_directive("highlight", "none")

    def end(self) -> None:
        state = widget_state(self.page.metadata)
        if state:
            self.current_node += _json_script(WIDGET_STATE, state)

    def raw_cell(self, cell: Cell) -> None:
        if tags.raw_format(cell):
            super().raw_cell(cell)
        else:
            self.current_node += [self.html(cell.source), raw(cell.source, "latex")]

    def start_section(
        self, title: Block, level: int, anchors: list[str], attrs: dict[str, Any]
    ) -> None:
        """Start a section. For a heading that a cell displayed, it lies inside that output."""
        outer = [self.current_node]
        while isinstance(outer[-1], nodes.section):
            outer.append(outer[-1].parent)
        if "output_area" not in outer[-1]["classes"]:
            super().start_section(title, level, anchors, attrs)
            return
        words = self.rendered(SyntaxTreeNode(title.inline).children)
        section = nodes.section("", nodes.title("", "", *words), level=level)
        next(node for node in outer if node.get("level", 0) < level).append(section)
        self.document.set_id(section)
        self.current_node = section

    def code_cell(self, cell: Cell) -> None:
        """Add a row for the code and for each output, folded or left out as the tags ask."""
        nbsphinx_internals.load_cell_styles(self.document)
        shown_tags = tags.display_tags(cell)
        outputs = [
            output
            for output in self.shown_outputs(cell.outputs)
            if not shown_tags & {"remove-output", f"remove-{output.get('name')}"}
        ]
        source = []
        if "remove-input" not in shown_tags:
            source = [self._input(cell, is_last=not outputs)]
        results: list[nodes.Node] = []
        for index, output in enumerate(outputs):
            results += self._for_each_format(output, index, is_last=output is outputs[-1])
        if source and self.folds_code(cell):
            source = self.folded_code(cell, source)
        elif source and "hide-input" in shown_tags and not self.page.folds_code:
            source = folded(tags.form_title(cell) or "Show code", source)
        if results and "hide-output" in shown_tags:
            results = folded("Show output", results)
        whole = [*source, *results]
        if "hide-cell" in shown_tags:
            whole = self.folded_cell(cell, whole)
        self.current_node += whole

    def _input(self, cell: Cell, is_last: bool) -> nodes.Node:
        code = cell.source.strip("\n").expandtabs()
        language = _magics().which_magic_language(cell.source) or self.lexer
        block = nodes.literal_block(code, code, language=language, classes=["input_area"])
        block.source, block.line = self.document["source"], self.line
        prompt = self.sphinx_env.config.nbsphinx_input_prompt % (cell.execution_count or " ",)
        area = nbsphinx_internals.input_area(block, prompt, cell.source)
        return _row("nbinput", prompt, area, is_last)

    def _for_each_format(self, output: Json, index: int, is_last: bool) -> list[nodes.Node]:
        """Return an output's node, or one for HTML and one for print if they show other types."""
        if output["output_type"] == "stream":
            output = output | {"data": {"text/plain": output["text"].removesuffix("\n")}}
        elif output["output_type"] == "error":
            output = output | {"data": {"text/plain": "\n".join(output["traceback"])}}
        on_screen, in_print = nbsphinx_internals.preferred_types(output["data"])
        if on_screen == in_print:
            return [self._output(output, on_screen, index, is_last)]
        if needs_browser(on_screen, output["data"][on_screen]):
            screens, paper = "html and not epub", "latex or epub"
        else:
            screens, paper = "html", "latex"
        return [
            addnodes.only("", self._output(output, on_screen, index, is_last), expr=screens),
            addnodes.only("", self._output(output, in_print, index, is_last), expr=paper),
        ]

    def _output(self, output: Json, mime: str, index: int, is_last: bool) -> nodes.Node:
        """Return the row that shows one MIME type of an output, with its prompt."""
        prompt = ""
        if output["output_type"] == "execute_result" and self.cell.execution_count:
            prompt = self.sphinx_env.config.nbsphinx_output_prompt % (self.cell.execution_count,)
        content = nodes.container(classes=["output_area"])
        if is_stderr(output):
            content["classes"].append("stderr")
        value, kind = output["data"][mime], shown_as(mime)
        match kind.form if kind else "text":
            case "text":
                content += TerminalText.of(value)
                area = nbsphinx_internals.text_area(content, prompt, is_stderr(output))
                return _row("nboutput", prompt, area, is_last)
            case "html":
                content["classes"].append("rendered_html")
                content += raw(value)
            case "markdown":
                with self.current_node_context(content):
                    self.nested_render_text(value, self.line)
            case "math":
                content += formula(value, self.docname, has_delimiters=True)
            case "picture":
                content += self._picture(output, mime, index)
            case "script":
                element = "var element = document.currentScript.previousSibling.previousSibling;"
                script = f'<script type="text/javascript">\n{element}\n{value}\n</script>'
                content += raw(f'<div class="output_javascript"></div>\n{script}')
            case "widget":
                content += _json_script(mime, value)
        return _row("nboutput", prompt, nbsphinx_internals.rich_area(content, prompt), is_last)

    def _picture(self, output: Json, mime: str, index: int) -> nodes.image:
        """Save an output's picture under nbsphinx's name, which `nbsphinx_thumbnails` may use."""
        env = self.sphinx_env
        kind, number, value = shown_as(mime), self.cell.number, output["data"][mime]
        name = f"{re.sub('[/ ]', '_', self.docname)}_{number - 1}_{index}{kind and kind.suffix}"
        file = nbsphinx_internals.picture_folder(env) / name
        file.write_bytes(encode(value) if mime == "image/svg+xml" else _decoded(value))
        uri = "/" + relative(file, Path(env.srcdir))
        if mime != "application/pdf":
            self.pictures.setdefault(number, {}).setdefault(index, uri)
        image = nodes.image(uri=uri, alt=alternative_text(output, mime, self.cell))
        image[CELL] = number
        size = output["metadata"].get(mime)
        if isinstance(size, dict):
            image["classes"].append("no-scaled-link")
            for side in ("width", "height"):
                if re.fullmatch(r"[\d.]+(px|%)?", str(size.get(side) or "")):
                    image[side] = str(size[side])
        return image


def _decoded(picture: str) -> bytes:
    """Decode base64. Damaged data gives no bytes, and so a broken image, as in Jupyter."""
    try:
        return binascii.a2b_base64(picture)
    except ValueError:
        return b""


def _row(kind: str, prompt: str, area: nodes.Node, is_last: bool) -> nodes.container:
    """Return a prompt and an area side by side.

    The prompt is the HTML that Sphinx would make of a literal block, without Pygments.
    """
    if prompt:
        text = f'<div class="highlight"><pre><span></span>{html.escape(prompt)}\n</pre></div>'
        label = f'<div class="prompt highlight-none notranslate">{text}\n</div>\n'
    else:
        label = '<div class="prompt empty docutils container">\n</div>\n'
    classes = [kind, "nblast"] if is_last else [kind]
    return nodes.container("", raw(label), area, classes=classes)


def _json_script(mime: str, value: Json) -> nodes.raw:
    data = json.dumps(value).replace("<", "\\u003c")
    return raw(f'<script type="{mime}">{data}</script>')
