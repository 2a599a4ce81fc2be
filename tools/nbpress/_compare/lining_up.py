"""Arrange two tables alike, so that each value is compared with its own counterpart.

Otherwise an inserted column, or a leaderboard in another order, would seem to change every value.
What has moved is written into the tables, and so still counts as a difference.
"""

from __future__ import annotations

import collections
from collections.abc import Hashable, Sequence
from typing import TypeVar

from nbpress._compare import tables
from nbpress._compare.noise import MaskedLine

ABSENT = "\N{EM DASH}"
"""Fills a column that only the other side has."""

_Table = list[list[MaskedLine]]
"""The cells of each row. The first row holds the headings."""
_Key = TypeVar("_Key", bound=Hashable)


def lined_up(runs: list[list[MaskedLine]], old_runs: int) -> list[list[MaskedLine]]:
    """Return the lines of each run, with its tables arranged like those of the others."""
    extents = [list(tables.extents([line.shown for line in lines])) for lines in runs]
    if len(set(map(len, extents))) > 1:
        return runs
    result = [list(lines) for lines in runs]
    for places in zip(*extents, strict=True):
        versions = []
        for lines, place in zip(runs, places, strict=True):
            versions.append([_cells(lines[index]) for index in place])
        if any(len(set(map(len, table))) > 1 for table in versions):
            continue
        versions = _with_rows_in_order(_with_same_columns(versions, old_runs), old_runs)
        for lines, place, table in zip(result, places, versions, strict=True):
            lines[place.start : place.stop] = map(_line, table)
    return result


def _cells(line: MaskedLine) -> list[MaskedLine]:
    return list(map(MaskedLine, line.compared.split("\t"), line.shown.split("\t")))


def _line(cells: list[MaskedLine]) -> MaskedLine:
    compared, shown = zip(*cells, strict=True)
    return MaskedLine("\t".join(compared), "\t".join(shown))


def _cell(text: str) -> MaskedLine:
    return MaskedLine(text, text)


def _is_steady(keys: Sequence[list[_Key]], old_runs: int) -> bool:
    """Return True if all the runs of a side have the same keys, in the same order."""
    for side in (keys[:old_runs], keys[old_runs:]):
        if any(each != side[0] for each in side):
            return False
    return True


def _is_reordered(old: list[_Key], new: list[_Key]) -> bool:
    """Return True if the keys that both sides have stand in another order."""
    shared = set(old) & set(new)
    return [key for key in old if key in shared] != [key for key in new if key in shared]


def _with_same_columns(versions: list[_Table], old_runs: int) -> list[_Table]:
    """Give each run's table the columns of both sides, in the new side's order."""
    keys = [_column_keys(table) for table in versions]
    old, new = keys[0], keys[old_runs]
    is_reordered = _is_reordered(old, new)
    # With as many columns in the same order, another heading is a new name for the same values.
    if not _is_steady(keys, old_runs) or (len(old) == len(new) and not is_reordered):
        return versions
    order = list(dict.fromkeys([*new, *old]))
    arranged = []
    for table, own in zip(versions, keys, strict=True):
        rows = []
        for row in table:
            by_key = dict(zip(own, row, strict=True))
            rows.append([by_key.get(key, _cell(ABSENT)) for key in order])
        for column, key in enumerate(order):
            if is_reordered and key in old and key in new and old.index(key) != new.index(key):
                place = f" ({_ordinal(own.index(key) + 1)} column)"
                heading = rows[0][column]
                rows[0][column] = MaskedLine(heading.compared + place, heading.shown + place)
        arranged.append(rows)
    return arranged


def _column_keys(table: _Table) -> list[tuple[str, int]]:
    """Return each heading, with the number of columns up to there that have it."""
    seen: collections.Counter[str] = collections.Counter()
    keys = []
    for heading in table[0]:
        name = heading.compared.strip()
        seen[name] += 1
        keys.append((name, seen[name]))
    return keys


def _with_rows_in_order(versions: list[_Table], old_runs: int) -> list[_Table]:
    """If rows changed places, sort them as the new side has them, with their places in a column."""
    bodies = [_body(table) for table in versions]
    if len({len(table[0]) for table in versions}) > 1 or not all(bodies):
        return versions
    keys = _row_keys(bodies, old_runs)
    if not keys or not _is_steady(keys, old_runs) or not _is_reordered(keys[0], keys[old_runs]):
        return versions

    order = list(dict.fromkeys([*keys[old_runs], *keys[0]]))
    # An index that only counts the rows gives way to their places.
    start = 1 if all(map(_is_numbered, bodies)) else 0
    arranged = []
    for (headings, *body), own in zip(versions, keys, strict=True):
        by_key = {}
        for place, (key, row) in enumerate(zip(own, body, strict=True), 1):
            by_key[key] = [*row[start:], _cell(_ordinal(place))]
        rows = [by_key[key] for key in order if key in by_key]
        arranged.append([[*headings[start:], _cell("(place)")], *rows])
    return arranged


def _body(table: _Table) -> list[list[str]]:
    """Return the compared text of each cell below the headings."""
    return [[cell.compared for cell in row] for row in table[1:]]


def _is_numbered(body: list[list[str]]) -> bool:
    """Return True if the first column is 0, 1, 2 and so on."""
    return all(row[0] == str(number) for number, row in enumerate(body))


def _row_keys(bodies: list[list[list[str]]], old_runs: int) -> list[list[tuple[str, ...]]]:
    """Return what tells each run's rows apart: the fewest columns of names, or else the index."""
    in_old = tables.name_columns(bodies[0])
    names = [column for column in tables.name_columns(bodies[old_runs]) if column in in_old]
    for columns in (names[:1], names[:2], names[:3], [0]):
        keys = []
        for body in bodies:
            keys.append([tuple(row[column] for column in columns) for row in body])
        if columns and all(len(set(each)) == len(each) for each in keys):
            return keys
    return []


def _ordinal(number: int) -> str:
    if number % 100 in (11, 12, 13):
        return f"{number}th"
    endings = {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"
