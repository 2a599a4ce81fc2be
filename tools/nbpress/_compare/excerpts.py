"""Show differences in a few lines of plain text."""

from __future__ import annotations

import re
from dataclasses import dataclass

from nbpress._base.errors import counted
from nbpress._compare.model import Difference, Mark, PictureDifference, TextDifference

_EXCERPT_WIDTH = 60
_DIFF_WIDTH = 140
_LINES_PER_SIDE = 6
_DIFF_LINES = 20
_MOST_DIFFERENCES = 5
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


@dataclass(frozen=True)
class Excerpt:
    old: str
    """One short line around the first value that changed."""
    new: str
    diff: str
    """A few lines, each starting with "- ", "+ ", "! " for a picture, or two spaces."""


def excerpt(differences: list[Difference]) -> Excerpt | None:
    each = [
        _of_text(found) if isinstance(found, TextDifference) else _of_picture(found)
        for found in differences[:_MOST_DIFFERENCES]
    ]
    if not each:
        return None
    return Excerpt(each[0].old, each[0].new, "\n".join(dict.fromkeys(e.diff for e in each)))


def _of_picture(found: PictureDifference) -> Excerpt:
    if not (found.old and found.new):
        before, after = counted(found.old_count, "picture"), counted(found.count, "picture")
        return Excerpt(before, after, f"- {before}\n+ {after}")
    name = f"picture {found.number}" if found.count > 1 else "the picture"
    return Excerpt(name, f"a picture that {found.how}", f"! {name} {found.how}")


def _of_text(found: TextDifference) -> Excerpt:
    old_columns = _first_columns([mark for edit in found.edits for mark in edit.old_marks])
    new_columns = _first_columns([mark for edit in found.edits for mark in edit.new_marks])
    shown: list[str] = []
    next_line = 0
    for index, hunk in enumerate(found.hunks):
        if len(shown) >= _DIFF_LINES:
            shown.append(f"  ... and {counted(len(found.hunks) - index, 'more change')}")
            break
        if hunk.new.start > next_line and (context := found.new[hunk.new.start - 1]).strip():
            shown += ["  ..."] * (bool(shown) and hunk.new.start > next_line + 1)
            shown.append(f"  {_window(context, 0, _DIFF_WIDTH)}")
        shown += _side("-", found.old, hunk.old, old_columns)
        shown += _side("+", found.new, hunk.new, new_columns)
        next_line = hunk.new.stop

    def first_line(lines: list[str], changed: range, columns: dict[int, int]) -> str:
        if not changed:
            return "(nothing)"
        window = _window(lines[changed.start], columns.get(changed.start, 0), _EXCERPT_WIDTH)
        return " ".join(window.split())

    old, new = found.hunks[0]
    return Excerpt(
        first_line(found.old, old, old_columns),
        first_line(found.new, new, new_columns),
        "\n".join(shown),
    )


def _first_columns(marks: list[Mark]) -> dict[int, int]:
    """Return where in each line the first change is."""
    return {mark.line: mark.start for mark in reversed(marks)}


def _side(sign: str, lines: list[str], changed: range, columns: dict[int, int]) -> list[str]:
    shown = [
        f"{sign} {_window(lines[index], columns.get(index, 0), _DIFF_WIDTH)}"
        for index in changed[:_LINES_PER_SIDE]
    ]
    if len(changed) > _LINES_PER_SIDE:
        shown.append(f"{sign} ... and {counted(len(changed) - _LINES_PER_SIDE, 'more line')}")
    return shown


def printable(text: str) -> str:
    """Blank out what would steer a terminal or start a new line."""
    return _UNPRINTABLE.sub(" ", text)


def _window(line: str, column: int, width: int) -> str:
    """Return the line, cut to about `width` characters around the column."""
    start = max(0, min(column - width // 2, len(line) - width))
    piece = printable(line[start : start + width].replace("\t", " | ")).rstrip()
    return "..." * (start > 0) + piece + "..." * (start + width < len(line))
