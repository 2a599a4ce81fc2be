"""Lay a difference out as the lines of a diff, and cut that to a short piece of plain text."""

from __future__ import annotations

import collections
import itertools
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nbpress._base.errors import counted
from nbpress._compare.model import Difference, PictureDifference, TextDifference

_EXCERPT_WIDTH = 60
_DIFF_WIDTH = 140
_LINES_PER_SIDE = 6
_DIFF_LINES = 30
_SHORT_LINE = 40
_NARROW_TABLE = 4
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
    is_heading: bool
    """It is the first row of a table."""

    def cells(self) -> list[tuple[str, list[Extent]]]:
        """Split a table's row at its tabs, and give each cell the marks that lie in it."""
        cells, start = [], 0
        for text in self.text.split("\t"):
            end = start + len(text)
            inside = ((max(a, start) - start, min(b, end) - start) for a, b in self.marks)
            cells.append((text, [(a, b) for a, b in inside if a < b]))
            start = end + 1
        return cells


@dataclass(frozen=True)
class Excerpt:
    old: str
    """One short line around the first value that changed."""
    new: str
    diff: str
    """A few lines, each starting with "- ", "+ ", "! " for a picture, or two spaces."""


def lines_of(found: TextDifference) -> list[Line]:
    """Return the whole text as a unified diff."""
    old, new = _side("-", found), _side("+", found)
    lines: list[Line] = []
    position = 0
    for hunk in found.hunks:
        lines += [line._replace(sign=" ") for line in new[position : hunk.new.start]]
        before, after = [old[index] for index in hunk.old], [new[index] for index in hunk.new]
        # In a long passage, each new line stands right under the old one that it replaces.
        if len(before) == len(after) > _LINES_PER_SIDE:
            lines += [line for pair in zip(before, after, strict=True) for line in pair]
        else:
            lines += before + after
        position = hunk.new.stop
    return lines + [line._replace(sign=" ") for line in new[position:]]


def _side(sign: Literal["-", "+"], found: TextDifference) -> list[Line]:
    texts = found.old if sign == "-" else found.new
    marks = (edit.old_marks if sign == "-" else edit.new_marks for edit in found.edits)
    spans = collections.defaultdict(list)
    for mark in sorted(itertools.chain.from_iterable(marks)):
        spans[mark.line].append((mark.start, mark.end))
    is_row = ["\t" in text and found.source in ("table", "style") for text in texts]
    return [
        Line(sign, text, spans[index], is_row[index] and not (index and is_row[index - 1]))
        for index, text in enumerate(texts)
    ]


def columns_to_show(rows: list[Line]) -> list[int]:
    """Of a wide table: the changed columns, and the first two, which tend to name the row."""
    cells = [row.cells() for row in rows if "\t" in row.text]
    width = max(map(len, cells), default=0)
    changed = {column for row in cells for column, (_, marks) in enumerate(row) if marks}
    return sorted({0, 1, *changed}) if changed and width > _NARROW_TABLE else list(range(width))


def excerpt(differences: list[Difference]) -> Excerpt:
    """There must be at least one difference."""
    each = [
        _of_text(found) if isinstance(found, TextDifference) else _of_picture(found)
        for found in differences[:_MOST_DIFFERENCES]
    ]
    diffs = list(dict.fromkeys(found.diff for found in each))
    if more := len(differences) - len(each):
        diffs.append(f"  ... and {counted(more, 'more difference')}")
    return Excerpt(each[0].old, each[0].new, "\n".join(diffs))


def _of_picture(found: PictureDifference) -> Excerpt:
    if not (found.old and found.new):
        before, after = counted(found.old_count, "picture"), counted(found.count, "picture")
        return Excerpt(before, after, f"- {before}\n+ {after}")
    name = f"picture {found.number}" if found.count > 1 else "the picture"
    return Excerpt(name, f"a picture that {found.how}", f"! {name} {found.how}")


def _of_text(found: TextDifference) -> Excerpt:
    lines = lines_of(found)
    if found.kind == "layout" and found.source != "table":
        lines = [
            line._replace(text=line.text.replace("\t", "\N{RIGHTWARDS ARROW}")) for line in lines
        ]
    changed = [index for index, line in enumerate(lines) if line.sign != " "]
    headings = (index for index in range(changed[0], -1, -1) if lines[index].is_heading)
    context = (index - 1 for index in changed if index and lines[index - 1].text.strip())
    wanted = sorted({next(headings, changed[0]), *context, *changed})
    if any(line.is_heading for line in lines):
        columns = columns_to_show(lines)
        rows = (lines[index].text.split("\t") for index in wanted[:_DIFF_LINES])
        by_column = itertools.zip_longest(*(row for row in rows if len(row) > 1), fillvalue="")
        widths = {n: min(_SHORT_LINE, max(map(len, cells))) for n, cells in enumerate(by_column)}
        for index in wanted:
            lines[index] = _as_text(lines[index], {n: widths.get(n, 0) for n in columns})
    shown = []
    for position, index in enumerate(wanted[:_DIFF_LINES]):
        if position and index > wanted[position - 1] + 1:
            shown.append("  ...")
        shown += _with_carets(lines[index])
    if more := sum(lines[index].sign != " " for index in wanted[_DIFF_LINES:]):
        shown.append(f"  ... and {counted(more, 'more changed line')}")
    if found.unread_lines:
        shown.append(f"  ... {unread_in_words(found)}")

    def first(sign: str) -> str:
        windows = (_window(line, _EXCERPT_WIDTH)[0] for line in lines if line.sign == sign)
        if found.kind == "layout":
            return next(filter(None, windows), "(nothing)")
        return " ".join(next(windows, "(nothing)").split())

    return Excerpt(first("-"), first("+"), "\n".join(shown))


def unread_in_words(found: TextDifference) -> str:
    return f"the comparison stopped here, with {counted(found.unread_lines, 'line')} to go"


def _as_text(row: Line, widths: dict[int, int]) -> Line:
    """Return a table's row with only the columns in `widths`, each padded to its width."""
    cells = row.cells()
    if len(cells) == 1:
        return row
    text, marks = "", list[Extent]()
    for before, column in itertools.pairwise([-1, *(n for n in widths if n < len(cells))]):
        content, spans = cells[column]
        if column > 0:
            text += " | "
        if column > before + 1:  # Columns were left out here.
            text += "... | "
        text += " " * (widths[column] - len(content))
        marks += [(len(text) + start, len(text) + end) for start, end in spans]
        text += content
    return row._replace(text=text, marks=marks)


def _with_carets(line: Line) -> list[str]:
    """Point at what changed in a new line that is too long to take in at once."""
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
    """Cut the line to about `width` characters around its first mark, and move its marks."""
    column = line.marks[0][0] if line.marks else 0
    start = max(0, min(column - width // 2, len(line.text) - width))
    end = start + width
    opening = "..." if start > 0 else ""
    closing = "..." if end < len(line.text) else ""
    text = opening + printable(line.text[start:end]).rstrip() + closing
    shift = len(opening) - start
    return text, [(a + shift, min(b, end) + shift) for a, b in line.marks if a < end]


def printable(text: str) -> str:
    """Blank out what would steer a terminal or start a new line."""
    return _UNPRINTABLE.sub(" ", text)
