"""Read a table by the names of its rows and columns. Its rows are lines with tabs between cells."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from nbpress._compare.model import TextDifference

_MOST_INDEX_COLUMNS = 4
_MOST_NAME_COLUMNS = 2
_NAME = re.compile(r"(?i)\s*+(?!(?:nan|inf|none|true|false)\s*$)[^\W\d]")
_NUMBER = re.compile(r"(?<![\w.])\d")
_RULES_AS_SPACE = str.maketrans(dict.fromkeys("|│┃┆", " "))
_FEWEST_PRINTED_LINES = 3


def extents(lines: list[str]) -> Iterator[range]:
    """Yield the lines of each table. The first of them holds the headings."""
    for is_row, group in itertools.groupby(range(len(lines)), lambda index: "\t" in lines[index]):
        if is_row:
            indices = list(group)
            yield range(indices[0], indices[-1] + 1)


def name_columns(rows: list[list[str]]) -> list[int]:
    """Return the columns that hold words in most of these rows, and not numbers."""
    columns = []
    for column, cells in enumerate(itertools.zip_longest(*rows, fillvalue="")):
        names = sum(bool(_NAME.match(cell)) for cell in cells)
        if 2 * names > len(cells):
            columns.append(column)
    return columns


def label_columns(rows: list[list[str]]) -> list[int]:
    """Return the columns by which a reader knows a row: the index, and the first with names."""
    index = [0]
    for count in range(1, _MOST_INDEX_COLUMNS + 1):
        if len({tuple(row[:count]) for row in rows}) == len(rows):
            index = list(range(count))
            break
    return sorted({*index, *name_columns(rows)[:_MOST_NAME_COLUMNS]})


def name_of_cell(lines: list[str], line: int, position: int) -> str:
    """Name the cell at this character of a row, as in "wine / sgd, recall"."""
    extent = next(extent for extent in extents(lines) if line in extent)
    if line == extent.start:
        return "a heading"
    headings, *rows = (lines[index].split("\t") for index in extent)
    row, column = lines[line].split("\t"), lines[line].count("\t", 0, position)
    labels = [each for each in label_columns(rows) if each != column and each < len(row)]
    is_numbered = not headings[0].strip() and 0 not in name_columns(rows)
    names = [row[each].strip() for each in labels]
    if is_numbered and labels == [0]:
        names = [f"row {names[0]}"]
    elif is_numbered and 0 in labels and len({each[0] for each in rows}) == len(rows):
        del names[0]  # The row has a name, which says more than its number.
    heading = headings[column].strip() if column < len(headings) else ""
    return ", ".join(filter(None, (" / ".join(names), heading)))


def rows_of(found: TextDifference) -> tuple[list[str], list[str]]:
    """Return the old and new lines, with each printed table that has changed turned into rows.

    Every value keeps its place on its line, so the marks of the edits still hold.
    """
    has_tabs = any("\t" in line for line in itertools.chain(found.old, found.new))
    if found.source != "output" or found.kind == "layout" or has_tabs:
        return found.old, found.new
    old = _with_rows(found.old, {line for hunk in found.hunks for line in hunk.old})
    new = _with_rows(found.new, {line for hunk in found.hunks for line in hunk.new})
    # Under other headings, an old and a new value in one column would not be counterparts.
    if _headings(old) != _headings(new):
        return found.old, found.new
    return old, new


def _headings(lines: list[str]) -> list[list[str]]:
    return [[cell.strip() for cell in lines[each.start].split("\t")] for each in extents(lines)]


def _with_rows(lines: list[str], changed: set[int]) -> list[str]:
    """Put tabs between the columns of each printed table that has a changed line.

    A printed table is padded, so its lines are equally long.
    """
    result: list[str] = []
    for _, group in itertools.groupby(lines, len):
        block = list(group)
        if not changed.isdisjoint(range(len(result), len(result) + len(block))):
            block = _as_rows(block)
        result += block
    return result


def _as_rows(block: list[str]) -> list[str]:
    """Put a tab between the columns of a printed table. Return other lines as they are."""
    bare = [line.translate(_RULES_AS_SPACE) for line in block]
    worded = [index for index, line in enumerate(bare) if re.search(r"\w", line)]
    if len(worded) < _FEWEST_PRINTED_LINES:
        return block
    heading, *body = (bare[index] for index in worded)
    if not _is_heading(heading) or not any(map(_NUMBER.search, body)):
        return block
    starts = _column_starts(heading, body)
    if len(starts) < 2:
        return block

    ends = [*(start - 1 for start in starts[1:]), len(heading)]
    rows = block[: worded[0]]  # The upper border.
    above: list[str] = []
    for line in bare[worded[0] : worded[-1] + 1]:
        has_words = bool(re.search(r"\w", line))
        text = line if has_words else " " * len(line)  # A rule becomes a blank row.
        cells = [text[start:end] for start, end in zip(starts, ends, strict=True)]
        if has_words and len(rows) > worded[0]:
            # pandas leaves out the outer levels of an index while they repeat.
            blanks = len(list(itertools.takewhile(str.isspace, cells)))
            cells[: min(blanks, len(above))] = above[:blanks]
            above = cells
        rows.append("\t".join(cells))
    rows[worded[0]] = _with_index_names(rows[worded[0]], rows[worded[1]])
    return rows + block[worded[-1] + 1 :]


def _with_index_names(headings: str, next_row: str) -> str:
    """Return the row of headings, with the names of the index filled in from the next row.

    pandas prints the names of the index on a line of their own, below the other headings.
    """
    names = next_row.rstrip()
    return names + headings[len(names) :] if headings[: len(names)].isspace() else headings


def _is_heading(line: str) -> bool:
    """Return True if the line could be the headings of a printed table."""
    if "  " not in line:
        return False
    # pandas numbers the columns that have no names.
    return not _NUMBER.search(line) or bool(re.fullmatch(r" [ \d]*+\\?", line))


def _column_starts(heading: str, body: list[str]) -> list[int]:
    """Return where each column starts. The character before that is blank in every line."""
    by_position = zip(heading, *body, strict=True)
    filled = "".join(" " if set(characters) == {" "} else "x" for characters in by_position)
    starts: list[int] = []
    follows_a_bare_heading = False
    for found in re.finditer("x+", filled):
        start, end = found.span()
        has_heading = not heading[start:end].isspace()
        has_values = any(not line[start:end].isspace() for line in body)
        is_in_index = heading[:end].isspace()
        # A space inside a heading, or inside every value, does not part two columns.
        if not starts:
            starts.append(0)
        elif is_in_index or (has_heading and not follows_a_bare_heading):
            starts.append(start)
        follows_a_bare_heading = not has_values
    return starts
