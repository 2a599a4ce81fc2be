"""Lay a difference out as the lines of a diff, and cut that to a short piece of plain text."""

from __future__ import annotations

import bisect
import collections
import itertools
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nbpress._base.errors import counted
from nbpress._compare import tables
from nbpress._compare.model import (
    SMALL_MOVE,
    Difference,
    Edit,
    Mark,
    PictureDifference,
    TextDifference,
)

_EXCERPT_WIDTH = 60
_DIFF_WIDTH = 140
_LINES_PER_SIDE = 6
_DIFF_LINES = 30
_SHORT_LINE = 40
_NARROW_TABLE = 4
_MOST_CHANGED_COLUMNS = 4
_FIRST_LINES = 2
_MOST_IN_FOCUS = 3
_MOST_DIFFERENCES = 5
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


Extent = tuple[int, int]


class Line(NamedTuple):
    sign: Literal["-", "+", " "]
    text: str
    marks: list[Extent]
    """Where each changed word or number starts and ends, from left to right."""
    is_row: bool
    """Its tabs part the cells of a table."""
    is_heading: bool
    """It is the first row of a table."""
    focus: int | None
    """Where an edit starts that must be in view, however many others there are."""

    def cells(self) -> list[tuple[str, list[Extent]]]:
        """Split a table's row at its tabs, and give each cell the marks that lie in it."""
        cells, position = [], 0
        for padded in self.text.split("\t"):
            text = padded.strip()
            start = position + len(padded) - len(padded.lstrip())
            end = start + len(text)
            inside = ((max(a, start) - start, min(b, end) - start) for a, b in self.marks)
            cells.append((text, [(a, b) for a, b in inside if a < b]))
            position += len(padded) + 1
        return cells


@dataclass(frozen=True)
class Excerpt:
    old: str
    """One short line around the number that moved most, or else the first thing that changed."""
    new: str
    diff: str
    """A few lines, each starting with "- ", "+ ", "! " for a picture, or two spaces."""


def lines_of(found: TextDifference) -> list[Line]:
    """Return the whole text as a unified diff."""
    old_texts, new_texts = tables.rows_of(found)
    old, new = _side("-", old_texts, found), _side("+", new_texts, found)
    lines: list[Line] = []
    position = 0
    for hunk in found.hunks:
        lines += [line._replace(sign=" ") for line in new[position : hunk.new.start]]
        before, after = [old[index] for index in hunk.old], [new[index] for index in hunk.new]
        # In a table or a long passage, each new line stands right under the old one.
        is_paired = len(before) > _LINES_PER_SIDE or all(line.is_row for line in before)
        if is_paired and len(before) == len(after):
            for pair in zip(before, after, strict=True):
                lines += pair
        else:
            lines += before + after
        position = hunk.new.stop
    return lines + [line._replace(sign=" ") for line in new[position:]]


def _side(sign: Literal["-", "+"], texts: list[str], found: TextDifference) -> list[Line]:
    """Return every line of the old side ("-") or the new one ("+"), with its edits marked."""

    def marks_of(edit: Edit) -> list[Mark]:
        return edit.old_marks if sign == "-" else edit.new_marks

    spans = collections.defaultdict(list)
    for mark in sorted(itertools.chain.from_iterable(map(marks_of, found.edits))):
        spans[mark.line].append((mark.start, mark.end))
    focus: dict[int, int] = {}
    for edit in _outstanding(found):
        for mark in marks_of(edit)[:1]:
            focus.setdefault(mark.line, mark.start)

    has_rows = found.has_rows or texts != (found.old if sign == "-" else found.new)
    lines: list[Line] = []
    for index, text in enumerate(texts):
        is_row = has_rows and "\t" in text
        is_heading = is_row and not (lines and lines[-1].is_row)
        lines.append(Line(sign, text, spans[index], is_row, is_heading, focus.get(index)))
    return lines


def _outstanding(found: TextDifference) -> list[Edit]:
    """Return the furthest move, any others that are not small, and the first changed words."""
    if not found.moves:
        return []
    furthest, *others = found.moves[:_MOST_IN_FOCUS]
    large = [edit for edit in others if (edit.size or 0) >= SMALL_MOVE]
    words = [edit for edit in found.edits if edit.size is None and edit.kind != "digits"]
    return [furthest, *large, *words[:_MOST_IN_FOCUS]]


def changes_to_show(lines: list[Line], most: int) -> list[int]:
    """Return the indices of the changed lines, or of the first and the outstanding ones if many."""
    changed = [index for index, line in enumerate(lines) if line.sign != " "]
    if len(changed) <= most:
        return changed
    in_focus = [index for index in changed if lines[index].focus is not None]
    signs = {lines[index].sign for index in changed}
    count = _FIRST_LINES if in_focus else most // len(signs)
    shown = set(in_focus)
    for sign in signs:
        shown.update([index for index in changed if lines[index].sign == sign][:count])
    return sorted(shown)


def headings_above(lines: list[Line], indices: list[int]) -> set[int]:
    """Return the index of the row of headings over each of these lines that lies in a table."""
    headings = [index for index, line in enumerate(lines) if line.is_heading]
    if not headings:
        return set()
    rows = [index for index in indices if lines[index].is_row]
    return {headings[bisect.bisect_right(headings, row) - 1] for row in rows}


def columns_to_show(lines: list[Line]) -> list[int]:
    """Return a narrow table's columns, or a wide one's that name a row or changed most."""
    rows = [line for line in lines if line.is_row]
    cells = [row.cells() for row in rows]
    width = max(map(len, cells), default=0)
    changed: set[int] = set()
    for row_cells in cells:
        changed.update(column for column, (_, marks) in enumerate(row_cells) if marks)
    if not changed or width <= _NARROW_TABLE:
        return list(range(width))

    in_focus = {row.text.count("\t", 0, row.focus) for row in rows if row.focus is not None}
    others = sorted(changed - in_focus)[: max(0, _MOST_CHANGED_COLUMNS - len(in_focus))]
    body = [row.text.split("\t") for row in rows if row.sign != "-" and not row.is_heading]
    labels = tables.label_columns(body)
    if not tables.name_columns(body):
        labels.append(1)  # After a count of the rows, this one tends to say what each is about.
    return sorted({*labels, *in_focus, *others})


def excerpt(differences: list[Difference]) -> Excerpt:
    """Return a short account of a cell's first few differences. There must be at least one."""
    each = [
        _of_text(found) if isinstance(found, TextDifference) else _of_picture(found)
        for found in differences[:_MOST_DIFFERENCES]
    ]
    diffs = list(dict.fromkeys(found.diff for found in each))
    more = len(differences) - len(each)
    if more:
        diffs.append(f"  ... and {counted(more, 'more difference')}")
    return Excerpt(each[0].old, each[0].new, "\n".join(diffs))


def _of_picture(found: PictureDifference) -> Excerpt:
    if not (found.old and found.new):
        before, after = counted(found.old_count, "picture"), counted(found.count, "picture")
        return Excerpt(before, after, f"- {before}\n+ {after}")
    name = f"picture {found.number}" if found.count > 1 else "the picture"
    return Excerpt(name, f"a picture that {found.how}", f"! {name} {found.how}")


def _of_text(found: TextDifference) -> Excerpt:
    """Return the changed lines of a text as a short diff, with headings and context."""
    lines = lines_of(found)
    if found.kind == "layout" and found.source != "table":
        lines = [
            line._replace(text=line.text.replace("\t", "\N{RIGHTWARDS ARROW}")) for line in lines
        ]
    changed = changes_to_show(lines, _DIFF_LINES)
    wanted = sorted({*changed, *headings_above(lines, changed), *_context(lines, changed)})
    hidden = sum(line.sign != " " for line in lines) - sum(lines[i].sign != " " for i in wanted)
    chosen = [lines[index] for index in wanted]
    if any(line.is_row for line in chosen):
        chosen = _as_columns(chosen, columns_to_show(lines))

    shown = []
    for position, line in enumerate(chosen):
        if position and wanted[position] > wanted[position - 1] + 1:
            shown.append("  ...")
        shown += _with_carets(line)
    if hidden:
        shown.append(f"  ... and {counted(hidden, 'more changed line')}")
    if found.unread_lines:
        shown.append(f"  ... {unread_in_words(found)}")
    return Excerpt(_key_line("-", chosen, found), _key_line("+", chosen, found), "\n".join(shown))


def _context(lines: list[Line], changed: list[int]) -> list[int]:
    """Return the index of each unchanged line that stands right above a changed one."""
    above = [index - 1 for index in changed if index]
    return [index for index in above if lines[index].sign == " " and lines[index].text.strip()]


def _key_line(sign: str, lines: list[Line], found: TextDifference) -> str:
    """Return the line of one side that tells most of the change."""
    own = [line for line in lines if line.sign == sign]
    if found.moves:
        value = found.moves[0].old if sign == "-" else found.moves[0].new

        def shows_the_furthest_move(line: Line) -> bool:
            return line.focus is not None and line.text.startswith(value, line.focus)

        own.sort(key=shows_the_furthest_move, reverse=True)
    windows = (_window(line, _EXCERPT_WIDTH)[0] for line in own)
    if found.kind == "layout":
        return next(filter(None, windows), "(nothing)")
    return " ".join(next(windows, "(nothing)").split())


def _as_columns(lines: list[Line], columns: list[int]) -> list[Line]:
    """Return the lines, with each table row cut down to these columns and padded to line up."""
    widths = dict.fromkeys(columns, 0)
    for line in lines:
        for column, (text, _) in enumerate(line.cells()):
            if line.is_row and column in widths:
                widths[column] = max(widths[column], min(_SHORT_LINE, len(text)))
    return [_as_text(line, widths) if line.is_row else line for line in lines]


def unread_in_words(found: TextDifference) -> str:
    return f"the comparison stopped here, with {counted(found.unread_lines, 'line')} to go"


def _as_text(row: Line, widths: dict[int, int]) -> Line:
    """Return a table's row with only the columns in `widths`, each padded to its width."""
    cells = row.cells()
    in_focus = None if row.focus is None else row.text.count("\t", 0, row.focus)
    columns = [column for column in widths if column < len(cells)]
    text = ""
    marks: list[Extent] = []
    focus = None
    for before, column in itertools.pairwise([-1, *columns]):
        content, spans = cells[column]
        if column > 0:
            text += " | "
        if column > before + 1:  # Columns were left out here.
            text += "... | "
        text += " " * (widths[column] - len(content))
        marks += [(len(text) + start, len(text) + end) for start, end in spans]
        if column == in_focus and spans:
            focus = len(text) + spans[0][0]
        text += content
    return row._replace(text=text, marks=marks, focus=focus)


def _with_carets(line: Line) -> list[str]:
    """Return a line of the diff, and under a long new line "^^^" at what changed."""
    text, marks = _window(line, _DIFF_WIDTH)
    carets = ""
    for start, end in marks:
        carets = carets.ljust(start) + "^" * (end - start)
    is_long = line.sign == "+" and len(text) > _SHORT_LINE
    is_needed = is_long and 0 < 2 * carets.count("^") < len(text)
    shown = [f"{line.sign} {text}"]
    if is_needed:
        shown.append(f"  {carets}")
    return shown


def _window(line: Line, width: int) -> tuple[str, list[Extent]]:
    """Cut the line to `width` characters around its focus or first mark, and move its marks."""
    column = line.marks[0][0] if line.marks else 0
    if line.focus is not None:
        column = line.focus
    start = max(0, min(column - width // 2, len(line.text) - width))
    end = start + width
    opening = "..." if start > 0 else ""
    closing = "..." if end < len(line.text) else ""
    text = opening + printable(line.text[start:end]).rstrip() + closing
    shift = len(opening) - start
    return text, [(a + shift, min(b, end) + shift) for a, b in line.marks if start <= a < end]


def printable(text: str) -> str:
    """Blank out what would steer a terminal or start a new line."""
    return _UNPRINTABLE.sub(" ", text)
