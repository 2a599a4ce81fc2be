"""What changed in an output, as HTML: marked and in view, with the rest folded."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from html import escape

from nbpress._base.errors import counted
from nbpress._compare import Difference, PictureDifference
from nbpress._compare.excerpts import (
    Extent,
    Line,
    changes_to_show,
    columns_to_show,
    headings_above,
    lines_of,
    unread_in_words,
)
from nbpress._compare.model import Box

_CONTEXT_LINES = 2
_UNFOLDED_LINES = 30
_UNFOLDED_NEW_LINES = 12
_MOST_LINES = 1000
_MOST_CHARACTERS = 20_000
_CONTEXT_CHARACTERS = 120
_BACKGROUND = re.compile(r"background(?:-color)?: *(#[0-9a-fA-F]{3,8}|[a-z]{3,20})\b")
_SIDES = {"-": "nbpress-old", "+": "nbpress-new", " ": "nbpress-same"}
_SOURCES = {
    "stderr": "Standard error",
    "style": "Colours, styles and markup",
    "HTML": "Text of the HTML",
    "LaTeX": "LaTeX source",
    "Markdown": "Markdown source",
    "chart": "Data of the chart",
    "widget": "State of the widget",
    "data": "Data",
    "order": "Order of the outputs",
    "types": "MIME types of the output",
    "rest": "The largest moves further on",
}


def difference_html(difference: Difference, has_both_sides: bool) -> str:
    """Return a difference as HTML. Nothing is marked in a cell that only one side has."""
    if isinstance(difference, PictureDifference):
        return _pictures(difference, has_both_sides)
    lines = lines_of(difference)
    if not has_both_sides:
        lines = [line._replace(marks=[]) for line in lines]
    changed = changes_to_show(lines, _UNFOLDED_LINES if has_both_sides else _UNFOLDED_NEW_LINES)
    draw = _table if any(line.is_row for line in lines) else _text
    shown = draw(lines, _with_context(lines, changed))
    if difference.unread_lines:
        shown += remark(unread_in_words(difference).capitalize())
    label = _SOURCES.get(difference.source)
    return f'<div class="nbpress-difference">{remark(label) if label else ""}{shown}</div>'


def block(text: str, css_class: str = "nbpress-plain") -> str:
    cut = remark("The rest is left out") if len(text) > _MOST_CHARACTERS else ""
    return f'<pre class="{css_class}">\n{escape(text[:_MOST_CHARACTERS])}</pre>{cut}'


def folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>{content}</details>"


def remark(text: str) -> str:
    return f'<p class="nbpress-remark">{escape(text)}</p>'


def _with_context(lines: list[Line], changed: list[int]) -> set[int]:
    """Return the indices of the changed lines, and of the unchanged lines near them."""
    steps = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    near = {index + step for index in changed for step in steps}
    shown = {index for index in near if 0 <= index < len(lines) and lines[index].sign == " "}
    shown.update(changed)
    # A fold that holds a single line would save no room.
    ends = shown | {-1, len(lines)}
    return shown | {index + 1 for index in ends if index + 2 in ends}


def _text(lines: list[Line], shown: set[int]) -> str:
    """Return the lines as HTML, with each stretch that is not `shown` in a fold."""
    html = []
    room = _MOST_LINES
    for is_shown, indices in itertools.groupby(range(len(lines)), shown.__contains__):
        run = [lines[index] for index in indices]
        if is_shown:
            html.append(_as_lines(run))
            continue
        changed = _changed(run)
        summary = counted(changed, "more changed line")
        if not changed:
            summary = counted(len(run), "unchanged line")
        if len(run) <= room:
            html.append(folded(summary, _as_lines(run)))
        elif changed and room > 0:
            rest = remark(f"Left out: {counted(len(run) - room, 'more line')}")
            html.append(folded(summary, _as_lines(run[:room]) + rest))
        else:
            html.append(remark(f"Left out: {summary}"))
            continue
        room -= len(run)
    return "".join(html)


def _as_lines(lines: list[Line]) -> str:
    spans = "".join(
        f'<span class="{_SIDES[line.sign]}">{_marked(line.text, line.marks)}\n</span>'
        for line in lines
    )
    return f'<pre class="nbpress-lines">{spans}</pre>'


def _changed(lines: list[Line]) -> int:
    return sum(line.sign != " " for line in lines)


def _marked(text: str, marks: list[Extent]) -> str:
    """Return the text as HTML with its marks. Long stretches are cut in the middle."""

    def shortened(part: str, kept: int) -> str:
        if len(part) > 2 * kept + 1:
            part = f"{part[:kept]}\N{HORIZONTAL ELLIPSIS}{part[-kept:]}"
        return escape(part)

    pieces, position = [], 0
    for start, end in marks[:_MOST_LINES]:
        pieces.append(shortened(text[position:start], _CONTEXT_CHARACTERS))
        pieces.append(f"<mark>{shortened(text[start:end], _MOST_LINES)}</mark>")
        position = end
    return "".join(pieces) + shortened(text[position:], _CONTEXT_CHARACTERS)


def _table(lines: list[Line], shown: set[int]) -> str:
    """Show the changed rows and columns, with the headings. The whole table is in a fold."""
    width = max(line.text.count("\t") + 1 for line in lines)
    columns = columns_to_show(lines)
    wanted = sorted(shown | headings_above(lines, list(shown)))
    part = _rows(lines, wanted, columns, width)
    if len(wanted) == len(lines) and len(columns) == width:
        return part
    summary = "The whole table"
    hidden = _changed(lines) - _changed([lines[index] for index in wanted])
    if hidden:
        summary += f", with {counted(hidden, 'more changed row')}"
    whole = _rows(lines, [*range(min(len(lines), _MOST_LINES))], [*range(width)], width)
    return part + folded(summary, whole)


def _rows(lines: list[Line], indices: list[int], columns: list[int], width: int) -> str:
    html = []
    for index in _with_gaps(indices, len(lines)):
        if index is None:
            html.append(f"<tr>{_wide_cell('&#8942;', width)}</tr>")
            continue
        line = lines[index]
        html.append(f'<tr class="{_SIDES[line.sign]}">{_cells(line, columns, width)}</tr>')
    return f'<div class="nbpress-table" tabindex="0"><table>{"".join(html)}</table></div>'


def _cells(line: Line, columns: list[int], width: int) -> str:
    """Return the chosen cells of one row as HTML. The whole table has `width` columns."""
    cells = line.cells()
    if len(cells) == 1:  # A caption, or a line such as "5 rows x 16 columns".
        return _wide_cell(_marked(*cells[0]), width)
    html = []
    for column in _with_gaps(columns, width):
        if column is None:
            html.append("<td class='nbpress-gap'>\N{HORIZONTAL ELLIPSIS}</td>")
            continue
        text, marks = cells[column] if column < len(cells) else ("", [])
        tag = "th" if line.is_heading and text.strip() else "td"
        html.append(f"<{tag}>{_swatch(text)}{_marked(text, marks)}</{tag}>")
    return "".join(html)


def _wide_cell(html: str, width: int) -> str:
    return f'<td colspan="{width}" class="nbpress-caption">{html}</td>'


def _swatch(cell: str) -> str:
    """Return a patch of the background colour that a cell's style names, or "" for none."""
    found = _BACKGROUND.search(cell)
    return f'<span class="nbpress-swatch" style="background: {found[1]}"></span>' if found else ""


def _with_gaps(indices: list[int], length: int) -> Iterator[int | None]:
    """Yield the indices, and None wherever some are skipped."""
    for before, index in itertools.pairwise([-1, *indices, length]):
        if index > before + 1:
            yield None
        if index < length:
            yield index


def _pictures(difference: PictureDifference, has_both_sides: bool) -> str:
    name = "The picture"
    if difference.count > 1 and difference.new:
        name = f"Picture {difference.number} of {difference.count}"
    sides = [
        ("old", difference.old, difference.old_boxes),
        ("new", difference.new, difference.new_boxes),
    ]
    panes = []
    for side, picture, boxes in sides:
        if picture:
            # A browser runs no script of an SVG that it shows as an image.
            image = f'<img src="{picture.data_uri}" alt="The {side} picture"/>'
            title = f"<p>{side.title()}</p>" if has_both_sides else ""
            frame = f'<span class="nbpress-picture">{image}{_outlines(boxes)}</span>'
            panes.append(f'<div class="nbpress-{side}">{title}{frame}</div>')
    words = f"{escape(f'{name} {difference.how}')}. " if has_both_sides else ""
    switch = '<label><input type="checkbox"/> Enlarge</label>'
    return (
        f'<div class="nbpress-difference"><p class="nbpress-remark">{words}{switch}</p>'
        f'<div class="nbpress-sides" tabindex="0">{"".join(panes)}</div></div>'
    )


def _outlines(boxes: Sequence[Box]) -> str:
    spans = []
    for left, top, right, bottom in boxes:
        inset = " ".join(f"{share:.2%}" for share in (top, 1 - right, 1 - bottom, left))
        spans.append(f'<span class="nbpress-outline" style="inset: {inset}"></span>')
    return "".join(spans)
