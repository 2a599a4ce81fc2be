"""Sphinx picks a parser by suffix, but one `.md` file is a notebook and the next is not."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from docutils import nodes
from docutils.parsers import rst

from nbpress._base.errors import ProjectError
from nbpress._notebook.model import Notebook
from nbpress._page.outputs import without_surrogates
from nbpress._page.page import Page
from nbpress._page.resolve import Resolver
from nbpress._run.myst import nested_code_cells
from nbpress._sphinx.reading import (
    Reading,
    editable_text,
    get_reading,
    with_edits,
)
from nbpress._sphinx.renderers import FILETYPE, Renderer

if TYPE_CHECKING:
    from nbpress._sphinx.render.page import PageRenderer

_TRANSLATED = re.compile(r":(\w+):<translated>$")


class Parser(rst.Parser):
    """Hands each page to the parser that `Build.read` chose for it."""

    supported = (FILETYPE,)

    def get_transforms(self) -> list[Any]:
        return []

    def parse(self, inputstring: str, document: nodes.document) -> None:
        reading = get_reading(document.settings.env)
        if reading:
            reading.parse(inputstring, document)


class NotebookParse:
    """Writes a notebook's page when Sphinx calls it, and later each translated paragraph."""

    _page: PageRenderer

    def __init__(self, renderer: Renderer, assembled: Page, as_saved: Notebook) -> None:
        self._renderer, self._assembled = renderer, assembled
        # An empty cell is not shown, but a link may name it.
        shown = {cell.number: cell for cell in assembled.cells}
        cells = []
        for saved in as_saved.cells:
            cell = shown.get(saved.number) or replace(saved, source="")
            cells.append(replace(cell, source=without_surrogates(cell.source)))
        self._notebook = replace(as_saved, cells=tuple(cells))
        self.text = editable_text(self._notebook)

    def __call__(self, text: str, document: nodes.document) -> None:
        """Write the page, or one translated paragraph of it. Errors are recorded, not raised."""
        reading = get_reading(document.settings.env)
        assert reading
        # Sphinx parses each translation by itself, under the name "FILE:LINE:<translated>".
        translated = _TRANSLATED.search(document["source"])
        try:
            if translated:
                line = int(translated[1]) if translated[1].isdigit() else 0
                self._page.write_translation(text, line, document)
            else:
                self._write(text, document, reading)
        except ProjectError as error:
            # This may be a forked process, which must not exit: the build does, after reading.
            reading.record.fingerprint, reading.record.errors = "failed", error.problems
            document.clear()

    def _write(self, text: str, document: nodes.document, reading: Reading) -> None:
        notebook = self._notebook if text == self.text else with_edits(self._notebook, text)
        resolver = Resolver(notebook, reading.linker, reading.record.link_problems)
        resolver.files, resolver.broken = reading.record.files, reading.record.broken
        self._page = self._renderer.page(document, self._assembled, resolver)
        self._page.write_page()
        resolver.problems += nested_code_cells(self._assembled.plan.notebook)
        document.transformer.add_transforms(self._renderer.transforms())
        if resolver.doubts:
            document.settings.env.note_reread()  # Or the next build would pass in silence.
