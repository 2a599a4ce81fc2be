"""The changes as HTML, with what changed marked and in view, and the rest folded.

It is a file of its own, or a part of a page. It is safe in any page: it holds no script, all text
is escaped, and no markup of the outputs is kept.
"""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path

from nbpress._base.errors import Problem, counted
from nbpress._commands.diff.changes import (
    HEADINGS,
    IGNORED_INPUTS,
    Change,
    Failure,
    Group,
    Place,
    SiteDiff,
)
from nbpress._compare import Difference, PictureDifference
from nbpress._compare.excerpts import Extent, Line, columns_to_show, lines_of, unread_in_words

_STYLE = Path(__file__).with_name("report.css")
_SHORT_CODE_LINES = 4
_UNFOLDED_CELLS = 3
_MOST_CAUSES = 30
_LAST_ERROR_LINES = 5
_DOCUMENT = """<!DOCTYPE html>
<html lang="en" class="nbpress-report">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Changed outputs</title>
</head>
<body><main><h1>Changed outputs</h1>
{fragment}
</main></body>
</html>
"""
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
    "style": "Colours, styles and markup",
    "HTML": "Text of the HTML",
    "LaTeX": "LaTeX source",
    "Markdown": "Markdown source",
    "chart": "Data of the chart",
    "widget": "State of the widget",
    "data": "Data",
    "order": "Order of the outputs",
}


def as_document(diff: SiteDiff, site: str) -> str:
    """`site` leads from the report to the top of the new site, as "../html/" does."""
    places = (change.place for change in (*diff.changes, *diff.accepted))
    addresses = {place.page: site + place.address for place in places if place.address is not None}
    return _DOCUMENT.format(fragment=as_fragment(diff, addresses))


def as_fragment(diff: SiteDiff, addresses: Mapping[str, str]) -> str:
    """`addresses` leads from where the fragment will stand to each page that can be linked to."""
    parts = [
        f"<style>{_STYLE.read_text(encoding='utf-8')}</style>",
        '<div class="nbpress-changes mathjax_ignore tex2jax_ignore">',
        f"<p><strong>{diff.summary}</strong> "
        f"Old: <em>{escape(diff.old)}</em>. New: <em>{escape(diff.new)}</em>.</p>",
    ]
    if diff.failures:
        parts += ["<h2>Failed notebooks</h2>", *map(_failure, diff.failures)]
    for category, groups in itertools.groupby(diff.groups, lambda group: group.category):
        parts += [f"<h2>{HEADINGS[category]}</h2>", *(_group(each, addresses) for each in groups)]
    if diff.accepted:
        parts += ["<h2>Accepted</h2>", *(_change(each, addresses) for each in diff.accepted)]
    if diff.unconfirmed:
        pages = escape(", ".join(sorted(diff.unconfirmed)))
        parts.append(f"<p>Not confirmed, since a further run failed: {pages}.</p>")
    if diff.ignored_inputs:
        pages = escape("; ".join(diff.ignored_inputs_in_words))
        parts.append(f"<p>{IGNORED_INPUTS}: {pages}.</p>")
    if diff.not_compared:
        items = "".join(f"<li>{escape(str(each))}</li>" for each in diff.not_compared)
        parts += ["<h2>Not compared</h2>", f'<ul class="nbpress-not-compared">{items}</ul>']
    return "\n".join([*parts, "</div>"])


def _failure(failure: Failure) -> str:
    head = _head(f"<strong>{escape(failure.page)}</strong>", failure.wording, "removed")
    errors = "".join(map(_problem, failure.problems))
    return f'<div class="nbpress-failure">{head}{_causes(failure.explanations)}{errors}</div>'


def _problem(problem: Problem) -> str:
    """Show only the end of a long traceback, or it would push the changes out of view."""
    message, *details = str(problem).split("\n")
    if len(details) <= 2 * _LAST_ERROR_LINES:
        return _block(str(problem))
    short = _block("\n".join([message, "    ...", *details[-_LAST_ERROR_LINES:]]))
    return short + _folded("Show the whole error", _block(problem.detail))


def _group(group: Group, addresses: Mapping[str, str]) -> str:
    changes = [_change(change, addresses) for change in group.changes]
    if not group.is_folded:
        return changes[0]
    cells = counted(len(changes), "cell")
    if group.is_small:
        head, shown = f"<strong>{cells}</strong>", ""
        summary = "Show the numbers" if group.category == "digits" else "Show the pictures"
    else:
        head = f"<strong>The same change in {cells}:</strong> <code>{escape(group.wording)}</code>"
        shown = changes.pop(0)
        summary = f"Show {counted(len(changes), 'more cell')}"
    is_said_below = shown and group.explanations == Group(group.changes[:1]).explanations
    causes = "" if is_said_below else _causes(group.explanations)
    rest = _folded(summary, "".join(changes))
    return f'<div class="nbpress-group"><p>{head}</p>{causes}{shown}{rest}</div>'


def _change(change: Change, addresses: Mapping[str, str]) -> str:
    head = _head(_place(change.place, addresses), change.wording, change.kind)
    cells = [_code(cell) + _outputs(cell) for cell in change.cells]
    body = "".join(cells[:_UNFOLDED_CELLS])
    if rest := cells[_UNFOLDED_CELLS:]:
        body += _folded(f"Show {counted(len(rest), 'more cell')}", "".join(rest))
    if change.place.cell is not None:
        body = _code(change) + _outputs(change)
    return f'<div class="nbpress-change">{head}{_causes(change.explanations)}{body}</div>'


def _head(subject: str, wording: str, kind: str) -> str:
    return f'<p>{subject} <span class="nbpress-kind nbpress-{kind}">{wording}</span></p>'


def _place(place: Place, addresses: Mapping[str, str]) -> str:
    headings = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ".join(
        filter(None, (place.title, place.section))
    )
    name = f"<strong>{escape(headings or str(place))}</strong>"
    if place.address is not None and place.page in addresses:
        address = addresses[place.page]  # With `singlehtml`, it has a fragment already.
        link = address if "#" in address else address + place.fragment
        name = f'<a href="{escape(link)}">{name}</a>'
    prompt = f", run as [{place.execution_count}]" if place.execution_count else ""
    return f"{name} <small>{escape(f'{place}{prompt}')}</small>" if headings else name


def _causes(causes: list[str]) -> str:
    names = ", ".join(f"<code>{escape(cause)}</code>" for cause in causes[:_MOST_CAUSES])
    names += f" and {len(causes) - _MOST_CAUSES} more" * (len(causes) > _MOST_CAUSES)
    return f'<p class="nbpress-causes">What changed: {names}</p>' if causes else ""


def _code(change: Change) -> str:
    lines = (change.new_code or change.old_code).split("\n")
    if change.kind == "code":
        hunks = difflib.unified_diff(change.old_code.split("\n"), lines, n=2, lineterm="")
        tags = {"-": "del", "+": "ins"}
        shown = []
        for line in itertools.islice(hunks, 3, None):  # The first three name files and a place.
            text = "  ..." if line[0] == "@" else escape(f"{line[0]} {line[1:]}")
            shown.append(f"<{tag}>{text}</{tag}>" if (tag := tags.get(line[0])) else text)
        return '<pre class="nbpress-code">' + "\n".join(shown) + "</pre>"
    block = _block("\n".join(lines), "nbpress-code")
    is_short = len(lines) <= _SHORT_CODE_LINES
    return block if is_short else _folded(f"Code, {len(lines)} lines", block)


def _outputs(change: Change) -> str:
    has_both_sides = change.kind in ("output", "code")
    return "".join(_difference(each, has_both_sides) for each in change.differences)


def _difference(difference: Difference, has_both_sides: bool) -> str:
    """Where a whole cell came or went, there is nothing to mark."""
    if isinstance(difference, PictureDifference):
        return _pictures(difference, has_both_sides)
    lines = lines_of(difference)
    if not has_both_sides:
        lines = [line._replace(marks=[]) for line in lines]
    draw = _table if any(line.is_heading for line in lines) else _text
    shown = draw(lines, _UNFOLDED_LINES if has_both_sides else _UNFOLDED_NEW_LINES)
    if difference.unread_lines:
        shown += _remark(unread_in_words(difference).capitalize())
    label = _SOURCES.get(difference.source)
    return f'<div class="nbpress-difference">{_remark(label) if label else ""}{shown}</div>'


def _block(text: str, css_class: str = "nbpress-plain") -> str:
    cut = _remark("The rest is left out") if len(text) > _MOST_CHARACTERS else ""
    return f'<pre class="{css_class}">\n{escape(text[:_MOST_CHARACTERS])}</pre>{cut}'


def _folded(summary: str, content: str) -> str:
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
            gap = _folded(summary, rows(run)) if len(lines) <= _MOST_LINES else _remark(summary)
            visible, rest = (visible + gap, rest) if count < unfolded else (visible, rest + gap)
    if folded_changes:
        rest = _folded(counted(folded_changes, "more changed line"), rest)
    if left_out:
        rest += _remark(f"Left out: {counted(len(left_out), 'more changed line')}")
    return visible + rest


def _changed(lines: list[Line]) -> int:
    return sum(line.sign != " " for line in lines)


def _marked(text: str, marks: list[Extent]) -> str:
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
    return shown + _folded(summary, whole)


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
