"""docutils' parser of reST, run on a piece of a document, and its list of transforms."""

from __future__ import annotations

from typing import Any

from docutils import nodes
from docutils.parsers.rst import states
from docutils.parsers.rst.tableparser import GridTableParser, TableMarkupError
from docutils.statemachine import StringList, string2lines

GridRow = list[tuple[int, int, str]]
"""For each cell: how many more rows and how many more columns it spans, and its text."""


def parse_rest(
    document: nodes.document, text: str, source: str, lines_above: int = 0
) -> list[nodes.Node]:
    """Parse as a part of the document, so that labels and roles carry from cell to cell.

    Its paragraphs get the line 0, which is how their translations are known to be reST.
    """
    start = len(document)
    lines = string2lines(text, tab_width=8, convert_whitespace=True)
    machine = states.RSTStateMachine(states.state_classes, "Body")
    places = [(source, lines_above + offset) for offset in range(len(lines))]
    # The reporter keeps the line numbers of the first text that it is used for.
    vars(document.reporter).pop("get_source_and_line", None)
    machine.run(StringList(lines, items=places), document)
    vars(document.reporter).pop("get_source_and_line", None)
    document.current_source, document.current_line = document["source"], None
    made, document.children = document.children[start:], document.children[:start]
    for node in made:
        for block in node.findall(nodes.TextElement):
            if not isinstance(block, nodes.Inline | nodes.literal_block):
                block.line = 0
    return made


def parse_grid_table(text: str) -> tuple[list[int], list[GridRow], list[GridRow]] | None:
    """Return the widths of the columns, the head and the body. None if it is no such table."""
    lines = StringList([line.strip() for line in text.split("\n")], "")
    try:
        lines.pad_double_width(GridTableParser.double_width_pad_char)
        widths, head, body = GridTableParser().parse(lines)
    except (TableMarkupError, IndexError, AssertionError):
        return None
    return widths, [_row(cells) for cells in head], [_row(cells) for cells in body]


def _row(cells: list[Any]) -> GridRow:
    return [(rows, columns, "\n".join(lines)) for rows, columns, _, lines in filter(None, cells)]


def will_apply(document: nodes.document, transform: type) -> bool:
    return any(entry[1] is transform for entry in document.transformer.transforms)
