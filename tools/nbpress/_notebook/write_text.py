"""Put cells into a text twin, leaving the lines of the other cells alone."""

from __future__ import annotations

import contextlib
import io
import itertools
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json, TextFile, without_keys
from nbpress._notebook import header
from nbpress._notebook.agreement import Content, OptionFilter
from nbpress._notebook.file import CellSlot, NotebookFile, Pairing, slots
from nbpress._notebook.jupytext_internals import (
    first_lines_of_cells,
    jupytext_config,
    myst_source_map,
)
from nbpress._notebook.pairing import Twin
from nbpress._notebook.privacy import PERSONAL_CELL_KEYS
from nbpress._notebook.read import HIDE_FALSE_LINE_ENDS, SHOW_FALSE_LINE_ENDS, style_read

# Cell metadata is filtered before Jupytext sees it, so Jupytext gets a filter that does nothing.
_UNFILTERED = {"cell_metadata_filter": "-trusted"}
_STYLES_READ_BY_LINE = {"markdown", "rmarkdown", "percent", "hydrogen", "light"}
_MYST_BREAK = re.compile(r" {0,3}\+\s*\+\s*\+")


@dataclass(frozen=True)
class _Layout:
    """The file is `head`, `gaps[0]`, `cells[0]`, `gaps[1]` and so on, each a list of lines."""

    head: list[str]
    cells: list[list[str]]
    """Empty for a first cell that is front matter, as that lies in `head`."""
    gaps: list[list[str]]

    @property
    def has_front_matter(self) -> bool:
        return self.cells[:1] == [[]]


def create_text(file: Twin, name: str, main: NotebookFile) -> NotebookFile:
    """Return, in memory, a new twin with the cells of `main`. Raises if it cannot hold them."""
    options = OptionFilter.of(file.path, main.notebook)
    entries = [_entry(options.as_in_twin(cell), {}) for cell in main.cells]
    settings = dict(main.notebook.metadata.get("jupytext", {}))
    if main.notebook.language == "python" and file.style == "myst":
        settings["default_lexer"] = "ipython3"
    metadata = header.for_new_file(main) | {"jupytext": settings}
    language_info = main.notebook.metadata.get("language_info")
    if language_info:
        metadata["language_info"] = language_info  # Jupytext picks the comment sign by it.

    text = _render(file.path, file.style, entries, metadata)
    with contextlib.suppress(ProjectError):
        twin = _parse(file, name, text)
        if Pairing(main, twin).agrees():
            return twin
    raise ProjectError(_cannot_hold(main, file, name, metadata, options, main.cells))


def update_text(pairing: Pairing, header_changes: Json) -> NotebookFile:
    """Return the twin with the cells of `pairing.main`. Raises if it cannot hold them."""
    twin, options = pairing.twin, pairing.options
    wanted = _without_removed(header.shareable(twin) | header_changes)

    def is_right(draft: NotebookFile) -> bool:
        return Pairing(pairing.main, draft).agrees() and header.shareable(draft) == wanted

    result = twin.rewritten(_drafts(pairing, header_changes), is_right)
    if result:
        return result
    if pairing.agrees():
        cause = f"its header cannot take the notebook's {', '.join(header_changes)}"
        raise ProjectError(Problem(twin.name, cause, "make that change there yourself"))
    file = Twin(twin.path, f"{twin.path.suffix[1:]}:{style_read(twin.notebook.metadata)}")
    # The cells that the twin does not hold yet are the likely cause, so they are tried first.
    held = {cell.body for cell in twin.cells}
    suspects = sorted(pairing.main.cells, key=lambda cell: cell.body in held)
    raise ProjectError(
        _cannot_hold(pairing.main, file, twin.name, twin.document["metadata"], options, suspects)
    )


def _parse(file: Twin, name: str, text: str) -> NotebookFile:
    return NotebookFile.parse(TextFile(file.path, name).with_text(text), file.format)


def _without_removed(metadata: Json) -> Json:
    return {key: value for key, value in metadata.items() if value is not None}


def _drafts(pairing: Pairing, header_changes: Json) -> Iterator[str]:
    """Yield texts that may hold the cells, from the least to the most rewritten.

    Jupytext writes the new cells, and the untouched ones are spliced in from the old text.
    """
    twin, newline = pairing.twin, pairing.twin.file.newline
    plan = slots(twin, pairing.main.cells)
    entries = [_planned_entry(pairing, slot) for slot in plan]
    old = _layout_of(twin)
    if old is None:
        metadata = _without_removed(twin.document["metadata"] | header_changes)
        whole = _render(twin.path, style_read(twin.notebook.metadata), entries, metadata)
        yield whole.replace("\n", newline)
        return

    untouched = _untouched(plan, pairing.options)
    for written in _entries_to_write(twin, entries, untouched):
        new = _laid_out(twin, written, _UNFILTERED)
        if new is None:
            continue
        head = old.head
        keeps_first_cell = 0 in untouched and plan[0].index == 0
        if not keeps_first_cell and (old.has_front_matter or new.has_front_matter):
            head = (_laid_out(twin, entries[:1], {}) or new).head
        for key, value in header_changes.items():
            head = header.set_key(head, key, value, newline)
        for body in _bodies(plan, old, new, untouched):
            yield _join([head, *body], newline)


def _entries_to_write(
    twin: NotebookFile, entries: list[Json], untouched: set[int]
) -> Iterator[list[Json]]:
    """Yield the cells for Jupytext, with and without the text of those that will not be used."""
    if style_read(twin.notebook.metadata) == "myst":
        # This is much quicker to read back. In MyST only the first cell's text affects other lines.
        yield _with_placeholders(entries, untouched - {0})
    yield entries
    # A person can type cells that Jupytext cannot write, and such a cell may swallow the next.
    yield _with_placeholders(entries, untouched)


def _bodies(
    plan: list[CellSlot], old: _Layout, new: _Layout, untouched: set[int]
) -> Iterator[Iterator[list[str]]]:
    """Yield three ways to put the old and the new lines together, each keeping fewer old ones."""
    # 1. Keep every untouched cell, and every gap between cells that are still neighbours.
    yield _splice(plan, old, new, untouched, keeps_all_gaps=True)
    # 2. A changed cell may need other gaps, as code that became prose needs "+++" in MyST.
    yield _splice(plan, old, new, untouched, keeps_all_gaps=False)
    # 3. In the light format, whether a cell needs markers depends on its neighbours.
    yield _splice(plan, old, new, _away_from_changes(plan, untouched), keeps_all_gaps=False)


def _untouched(plan: list[CellSlot], options: OptionFilter) -> set[int]:
    """Return the positions of the cells that the twin already holds as they should be."""
    positions = set()
    for position, slot in enumerate(plan):
        if slot.new is None or (slot.old and options.agrees(slot.new, slot.old)):
            positions.add(position)
    return positions


def _away_from_changes(plan: list[CellSlot], untouched: set[int]) -> set[int]:
    """Return the untouched cells that stand next to no changed or moved one."""
    distant = set(untouched)
    for position, slot in enumerate(plan):
        has_moved = position > 0 and not _were_neighbours(plan[position - 1], slot)
        if has_moved or position not in untouched:
            distant -= {position - 1, position, position + 1}
    return distant


def _with_placeholders(entries: list[Json], positions: set[int]) -> list[Json]:
    """Return the cells, with "x" for the source of each cell at one of the `positions`."""
    masked = list(entries)
    for position in positions:
        masked[position] = entries[position] | {"source": "x"}
    return masked


def _laid_out(twin: NotebookFile, entries: list[Json], overrides: Json) -> _Layout | None:
    """Return the cells as Jupytext writes them, or None if it reads back another number of them."""
    style = style_read(twin.notebook.metadata)
    text = _render(twin.path, style, entries, twin.document["metadata"], overrides)
    try:
        layout = _layout_of(twin.with_data(twin.file.with_text(text).data))
    except ProjectError:
        return None
    if layout and len(layout.cells) == len(entries):
        return layout
    return None


def _splice(
    plan: list[CellSlot], old: _Layout, new: _Layout, kept: set[int], keeps_all_gaps: bool
) -> Iterator[list[str]]:
    """Yield the gaps and cells in turn: the old lines for the `kept` cells, else the new ones."""
    above = CellSlot(-1, None, None)
    for position, slot in enumerate(plan):
        gap, cell = new.gaps[position], new.cells[position]
        if slot.index is not None:
            is_between_kept = position in kept and (position == 0 or position - 1 in kept)
            if _were_neighbours(above, slot) and (keeps_all_gaps or is_between_kept):
                gap = old.gaps[slot.index]
            if position in kept:
                cell = old.cells[slot.index]
        yield gap
        yield cell
        above = slot
    if above.index == len(old.cells) - 1:
        yield old.gaps[-1]


def _were_neighbours(above: CellSlot, below: CellSlot) -> bool:
    """Return True if `below` came directly after `above` in the old file too."""
    return above.index is not None and below.index == above.index + 1


def _join(parts: list[list[str]], newline: str) -> str:
    """Join lists of lines. Each line but the last gets a line ending if it lacks one."""
    lines = list(itertools.chain.from_iterable(parts))
    for number, line in enumerate(lines[:-1]):
        if not line.endswith(("\n", "\r")):
            lines[number] += newline
    return "".join(lines)


def _planned_entry(pairing: Pairing, slot: CellSlot) -> Json:
    """Return the JSON from which Jupytext is to write one cell of the twin."""
    saved: Json = {}
    if slot.index is not None:
        saved = pairing.twin.document["cells"][slot.index]
    if not slot.new:
        return saved
    stated = slot.old.options if slot.old else {}
    cell = pairing.options.as_in_twin(slot.new, stated)
    if saved.get("cell_type") != cell.kind:
        return _entry(cell, {})
    # Keys such as Colab's cell id stay where the twin already has them.
    removed_options = stated.keys() - cell.options.keys()
    kept = without_keys(saved.get("metadata", {}), PERSONAL_CELL_KEYS | removed_options)
    return _entry(cell, kept)


def _entry(cell: Content, metadata: Json) -> Json:
    return {"cell_type": cell.kind, "source": cell.source, "metadata": cell.metadata_over(metadata)}


def _render(
    path: Path, style: str, entries: list[Json], metadata: Json, overrides: Json | None = None
) -> str:
    """Return the text that Jupytext writes for these cells."""
    import jupytext
    import nbformat

    cells = [e | {"source": e["source"].translate(HIDE_FALSE_LINE_ENDS)} for e in entries]
    if cells:  # In Markdown, blank lines after the last cell would read back as one more.
        cells[-1]["metadata"] = dict(cells[-1]["metadata"])
        cells[-1]["metadata"].pop("lines_to_next_cell", None)
    document = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    wanted = {"extension": path.suffix}
    if style:
        wanted["format_name"] = style
    config = jupytext_config(path)
    logging.disable(logging.WARNING)  # Jupytext logs each raw cell that is not YAML.
    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.from_dict(document)
            text: str = jupytext.writes(notebook, wanted | (overrides or {}), config=config)
    except Exception as error:  # Its writers check little, and some call other programs.
        cause = f"Jupytext cannot write it ({type(error).__name__}: {error})"
        raise ProjectError(Problem(path.name, cause, "pair with MyST or percent")) from None
    finally:
        logging.disable(logging.NOTSET)
    return text.translate(SHOW_FALSE_LINE_ENDS).removesuffix("\n") + "\n"


def _cannot_hold(
    main: NotebookFile,
    file: Twin,
    name: str,
    metadata: Json,
    options: OptionFilter,
    suspects: Sequence[Content],
) -> Problem:
    """Name the first of `suspects` that reads back differently when written between two cells."""
    padding = Content("code", "pass")
    for cell in suspects:
        sent = [padding, options.as_in_twin(cell), padding]
        text = _render(file.path, file.style, [_entry(c, {}) for c in sent], metadata, _UNFILTERED)
        try:
            returned = _parse(file, name, text).cells
        except ProjectError:
            returned = []
        if returned != sent:
            cause = f"{name} cannot hold this cell: it would read back differently"
            cure = 'look for a "+++" or "# %%" line, a {code-cell} example or an unclosed fence'
            detail = options.diff(sent, returned, "written", "read back")
            return Problem(main.name, cause, cure, cell.number, detail)
    cell = suspects[0]
    cause = f"{name} cannot hold this cell beside its neighbours"
    return Problem(main.name, cause, "reword or move it", cell.number, str(cell))


def _layout_of(version: NotebookFile) -> _Layout | None:
    """Split a twin's lines into header, cells and gaps. None if Jupytext cannot locate cells."""
    lines = io.StringIO(version.file.saved_text, newline="").readlines()
    whole = version.file.text.translate(HIDE_FALSE_LINE_ENDS)
    text = whole.lstrip("\n")
    style = style_read(version.notebook.metadata)
    with warnings.catch_warnings(action="ignore"):
        if style == "myst":
            starts = _myst_starts(text)
        elif style in _STYLES_READ_BY_LINE:
            starts = first_lines_of_cells(text, version.path, style)
        else:
            return None
    leading_blank_lines = len(whole) - len(text)
    starts = [start + leading_blank_lines for start in starts]

    gap_lines = {""}
    if style == "myst":
        gap_lines.add("+++")
    # The header and each cell get two edges: their first filled line, and the line after the last.
    edges = []
    for start, end in itertools.pairwise([0, *starts, len(lines)]):
        filled = [number for number in range(start, end) if lines[number].strip() not in gap_lines]
        if filled:
            edges += [filled[0], filled[-1] + 1]
        else:
            edges += [start, start]
    # Cutting at the edges gives the header, a gap, a cell, a gap and so on.
    parts = [lines[start:end] for start, end in itertools.pairwise([0, *edges[1:], len(lines)])]
    cells, gaps = parts[2::2], parts[1::2]
    if len(version.document["cells"]) == len(cells) + 1:  # The first cell is front matter.
        cells, gaps = [[], *cells], [[], *gaps]
    return _Layout(parts[0], cells, gaps)


def _myst_starts(text: str) -> list[int]:
    """Return the first line of each cell, counting its opening fence or "+++" line."""
    lines = text.split("\n")
    starts = []
    for kind, start in myst_source_map(text):
        has_opening_line = kind != "markdown" or (start > 0 and _MYST_BREAK.match(lines[start - 1]))
        starts.append(start - 1 if has_opening_line else start)
    return starts
