"""One difference as HTML, with what changed marked and in view, and the rest folded.

It is safe in any page: all text is escaped, and no markup of the outputs is kept.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from html import escape

from nbpress._base.errors import counted
from nbpress._compare import Difference, PictureDifference
from nbpress._compare.excerpts import Line, Span, columns_to_show, lines_of

_CONTEXT_LINES = 2
_UNFOLDED_LINES = 60
_UNFOLDED_NEW_LINES = 12
_MOST_LINES = 1000
_MOST_CHARACTERS = 20_000
_CONTEXT_CHARACTERS = 120
_BACKGROUND = re.compile(r"background(?:-color)?: *(#[0-9a-fA-F]{3,8}|[a-z]{3,20})\b")
_SIDES = {"-": "nbpress-old", "+": "nbpress-new", " ": "nbpress-same"}
_SOURCES = {
    "stderr": "Standard error",
    "style": "Colours and styles",
    "HTML": "Text of the HTML",
    "LaTeX": "LaTeX source",
    "Markdown": "Markdown source",
    "chart": "Data of the chart",
    "widget": "State of the widget",
    "data": "Data",
}


def show(difference: Difference, has_both_sides: bool) -> str:
    """Where a whole cell came or went, there is nothing to mark."""
    if isinstance(difference, PictureDifference):
        return _pictures(difference, has_both_sides)
    lines = lines_of(difference)
    if not has_both_sides:
        lines = [line._replace(marks=[]) for line in lines]
    draw = _table if any(line.is_heading for line in lines) else _text
    shown = draw(lines, _UNFOLDED_LINES if has_both_sides else _UNFOLDED_NEW_LINES)
    label = _SOURCES.get(difference.source)
    return f'<div class="nbpress-difference">{_remark(label) if label else ""}{shown}</div>'


def block(text: str, css_class: str = "nbpress-plain") -> str:
    cut = _remark("The rest is left out") if len(text) > _MOST_CHARACTERS else ""
    return f'<pre class="{css_class}">\n{escape(text[:_MOST_CHARACTERS])}</pre>{cut}'


def folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>{content}</details>"


def _remark(text: str) -> str:
    return f'<p class="nbpress-remark">{escape(text)}</p>'


def _stretches(lines: list[Line]) -> Iterator[tuple[bool, list[Line]]]:
    """Yield runs of lines, each with whether it is near a change."""
    changed = (index for index, line in enumerate(lines) if line.sign != " ")
    near = {i + step for i in changed for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    # A fold that holds a single line would save no room.
    near |= {index + 1 for index in near | {-1} if index + 2 in near or index + 2 == len(lines)}
    for is_near, run in itertools.groupby(enumerate(lines), lambda pair: pair[0] in near):
        yield is_near, [line for _, line in run]


def _text(lines: list[Line], unfolded: int) -> str:
    def rows(some: list[Line]) -> str:
        shown = "".join(
            f'<span class="{_SIDES[line.sign]}">{_marked(line.text, line.marks)}\n</span>'
            for line in some
        )
        return f'<pre class="nbpress-lines">{shown}</pre>' if some else ""

    left_out = [index for index, line in enumerate(lines) if line.sign != " "][_MOST_LINES:]
    visible, rest = "", ""
    count = folded_changes = 0
    for is_near, run in _stretches(lines[: left_out[0]] if left_out else lines):
        if is_near:
            room = max(0, unfolded - count)
            visible, rest = visible + rows(run[:room]), rest + rows(run[room:])
            count, folded_changes = count + len(run), folded_changes + _changed(run[room:])
        else:
            summary = counted(len(run), "unchanged line")
            gap = folded(summary, rows(run)) if len(lines) <= _MOST_LINES else _remark(summary)
            visible, rest = (visible + gap, rest) if count < unfolded else (visible, rest + gap)
    if folded_changes:
        rest = folded(counted(folded_changes, "more changed line"), rest)
    if left_out:
        rest += _remark(f"Left out: {counted(len(left_out), 'more changed line')}")
    return visible + rest


def _changed(lines: list[Line]) -> int:
    return sum(line.sign != " " for line in lines)


def _marked(text: str, marks: list[Span]) -> str:
    """Long stretches between the marks are cut in the middle."""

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


def _table(lines: list[Line], unfolded: int) -> str:
    """Show the changed rows and columns, with the headings. The whole table is in a fold."""
    width = max(line.text.count("\t") + 1 for line in lines)
    columns = columns_to_show(lines)
    is_near = [near for near, run in _stretches(lines) for _ in run]
    wanted = [index for index, line in enumerate(lines) if is_near[index] or line.is_heading]
    shown = _rows(lines, wanted[:unfolded], columns, width)
    if len(wanted[:unfolded]) == len(lines) and len(columns) == width:
        return shown
    hidden = _changed([lines[index] for index in wanted[unfolded:]])
    summary = "The whole table" + (f", with {counted(hidden, 'more changed row')}" * bool(hidden))
    whole = _rows(lines, [*range(min(len(lines), _MOST_LINES))], [*range(width)], width)
    return shown + folded(summary, whole)


def _rows(lines: list[Line], indices: list[int], columns: list[int], width: int) -> str:
    html = []
    for index in _with_gaps(indices, len(lines)):
        if index is None:
            html.append(f"<tr>{_wide_cell('&#8942;', width)}</tr>")
            continue
        line, row = lines[index], []
        cells = line.cells()
        if len(cells) == 1:  # A caption, or a line such as "5 rows x 16 columns".
            row.append(_wide_cell(_marked(*cells[0]), width))
        for column in _with_gaps(columns, width) if len(cells) > 1 else ():
            if column is None:
                row.append("<td>\N{HORIZONTAL ELLIPSIS}</td>")
                continue
            text, marks = cells[column] if column < len(cells) else ("", [])
            tag = "th" if line.is_heading and text.strip() else "td"
            row.append(f"<{tag}>{_swatch(text)}{_marked(text, marks)}</{tag}>")
        html.append(f'<tr class="{_SIDES[line.sign]}">{"".join(row)}</tr>')
    return f'<div class="nbpress-table" tabindex="0"><table>{"".join(html)}</table></div>'


def _wide_cell(html: str, width: int) -> str:
    return f'<td colspan="{width}" class="nbpress-caption">{html}</td>'


def _swatch(cell: str) -> str:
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
    name = f"Picture {difference.number} of {difference.count}"
    name = name if difference.count > 1 and difference.new else "The picture"
    outline = ""
    if difference.box:
        left, top, right, bottom = difference.box
        inset = " ".join(f"{share:.2%}" for share in (top, 1 - right, 1 - bottom, left))
        outline = f'<span class="nbpress-outline" style="inset: {inset}"></span>'
    panes = []
    for side, picture in (("old", difference.old), ("new", difference.new)):
        if picture:
            # A browser runs no script of an SVG that it shows as an image.
            image = f'<img src="{picture.data_uri}" alt="The {side} picture"/>'
            title = f"<p>{side.title()}</p>" if has_both_sides else ""
            frame = f'<span class="nbpress-picture">{image}{outline}</span>'
            panes.append(f'<div class="nbpress-{side}">{title}{frame}</div>')
    words = f"{escape(f'{name} {difference.how}')}. " if has_both_sides else ""
    switch = '<label><input type="checkbox"/> Enlarge</label>'
    return (
        f'<div class="nbpress-difference"><p class="nbpress-remark">{words}{switch}</p>'
        f'<div class="nbpress-sides" tabindex="0">{"".join(panes)}</div></div>'
    )
