"""The notebook that a renderer is given: outputs in place, Markdown repaired, nothing to run."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Collection, Iterator

from nbpress._base.files import Json
from nbpress._markdown.outline import jupyter_anchor
from nbpress._markdown.tree import Span
from nbpress._notebooks.model import WIDGET_STATE, Cell, to_json
from nbpress._notebooks.privacy import public_cell_metadata
from nbpress._page import tags
from nbpress._page.media import embedded_files
from nbpress._page.outputs import OutputFilter
from nbpress._page.repair import Repaired, without_surrogates
from nbpress._site.assemble import Assembled

_FOLDS = ("remove-input", "hide-cell", "hide-input", "hide-output")
_PAGE_KEYS = ("html_meta", "myst", "mystnb", "nocomments", "nosearch", "substitutions", "widgets")
_SCHEMA_BOUND = ("collapsed", "format", "jupyter", "name", "scrolled", "nbsphinx")


def compose(
    notebook: Assembled,
    repaired: Repaired,
    is_myst: bool,
    extra_types: Collection[str],
    frame: tuple[str, str],
) -> str:
    """Return JSON. `frame` is reST to put before and after the cells."""
    widgets = notebook.metadata.get("widgets", {}).get(WIDGET_STATE, {}).get("state", {})
    output_filter = OutputFilter(is_myst, widgets, extra_types)
    add = repaired.pieces.add
    cells, epilog = ([_rest_cell(text, is_myst)] if text else [] for text in frame)
    if repaired.title:
        anchor = add(Span("section", attrs={"id": jupyter_anchor(repaired.title)}))
        cells.append(Cell("markdown", f"# {add(Span('text', text=repaired.title))}\n\n{anchor}"))
    for cell in notebook.cells:
        for note in notebook.notes.get(cell.number, []):
            span = Span("note", text=note.text, form="warning" if note.is_warning else "")
            cells.append(Cell("markdown", add(span)))
        if not tags.is_removed(cell):
            resolver = repaired.resolver
            resolver.files.update(embedded_files(cell, notebook.source.path, resolver.linker))
        cells += _shown(cell, repaired, output_filter)
    text = json.dumps(to_json(cells + epilog, _metadata(notebook, is_myst)), ensure_ascii=False)
    # reST takes these for line ends, which would break out of a cell.
    return re.sub("[\x85\u2028\u2029]", " ", without_surrogates(text))


def _rest_cell(text: str, is_myst: bool) -> Cell:
    if not is_myst:
        return Cell("raw", text, metadata={"raw_mimetype": "text/restructuredtext"})
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Cell("markdown", f"{fence}{{eval-rst}}\n\n{text}\n{fence}")


def _shown(cell: Cell, repaired: Repaired, output_filter: OutputFilter) -> Iterator[Cell]:
    is_myst, shown_as = output_filter.is_myst, tags.display_tags(cell)
    metadata = {
        k: v for k, v in public_cell_metadata(cell.metadata).items() if k not in _SCHEMA_BOUND
    }
    metadata["tags"] = sorted(tag for tag in {*cell.tags, *shown_as} if tag and "," not in tag)
    if tags.is_removed(cell) and not (is_myst and cell.kind == "code"):
        return
    if cell.number in repaired.rest or tags.is_rest(cell):
        yield _rest_cell(repaired.rest.get(cell.number, cell.source), is_myst)
    elif cell.kind == "markdown":
        yield dataclasses.replace(cell, source=repaired.markdown[cell.number], metadata=metadata)
    elif cell.kind == "raw":
        kind = cell.metadata.get("raw_mimetype") or cell.metadata.get("format") or ""
        yield dataclasses.replace(cell, metadata={"raw_mimetype": str(kind)} if kind else {})
    else:
        if not is_myst and (folds := [tag for tag in _FOLDS if tag in shown_as]):
            yield Cell("markdown", repaired.pieces.add(Span("fold", text=" ".join(folds))))
        outputs = output_filter.apply(cell.outputs, shown_as)
        for data in (output["data"] for output in outputs if "data" in output):
            if "text/markdown" in data:
                data["text/markdown"] = repaired.output(data["text/markdown"], cell.number)
        yield dataclasses.replace(cell, metadata=metadata, outputs=outputs)


def _metadata(notebook: Assembled, is_myst: bool) -> Json:
    metadata = {key: notebook.metadata[key] for key in _PAGE_KEYS if key in notebook.metadata}
    if "mystnb" in metadata:
        metadata["mystnb"] = {k: v for k, v in metadata["mystnb"].items() if "execution" not in k}
    if is_myst:  # Tells sphinx-book-theme that this is a notebook.
        language = notebook.language
        metadata["kernelspec"] = {"name": language, "display_name": language, "language": language}
    saved = notebook.metadata.get("language_info", {})
    lexer = "ipython3" if notebook.language == "python" else saved.get("pygments_lexer")
    lexer = str(lexer or saved.get("name") or notebook.language)
    return metadata | {"language_info": {"name": notebook.language, "pygments_lexer": lexer}}
