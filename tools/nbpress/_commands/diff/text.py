"""The changes as plain text, as Markdown and as JSON."""

from __future__ import annotations

import dataclasses
import json
import re

from nbpress._base.errors import counted
from nbpress._commands.diff.changes import NotCompared, OutputChange, SiteDiff
from nbpress._compare.excerpts import printable

# GitHub refuses a comment of more than 65,536 characters. The rest is room for the last lines.
_MARKDOWN_BYTES = 60_000
_CODE_WIDTH = 90
_MOST_NAMED = 10


def as_json(diff: SiteDiff) -> str:
    changes = [
        {"page": change.page, "cell": change.cell, "kind": change.kind}
        | {"rehearsal": change.is_rehearsal}
        | (dataclasses.asdict(change.difference) if change.difference else {})
        for change in diff.changes
    ]
    not_compared = [dataclasses.asdict(skipped) for skipped in diff.not_compared]
    document = {"changes": changes, "not_compared": not_compared, "notebooks": diff.notebooks}
    return json.dumps(document, indent=2)


def as_plain_text(diff: SiteDiff) -> str:
    blocks = [
        "\n  ".join([f"{_place(change)}: {change.wording}", *_details(change)])
        for change in diff.changes
    ]
    return "\n\n".join([*blocks, f"{diff.summary} {not_compared_line(diff)}".rstrip()])


def as_markdown(diff: SiteDiff) -> str:
    blocks = [f"**{diff.summary}**"]
    room = _MARKDOWN_BYTES
    for index, change in enumerate(diff.changes):
        block = f"#### {_code_span(_place(change))}: {change.wording}"
        if details := "\n".join(_details(change)):
            fence = _backticks_around(details, fewest=3)
            block += f"\n\n{fence}diff\n{details}\n{fence}"
        room -= len(block.encode()) + 2
        if room < 0:
            rest = counted(len(diff.changes) - index, "more change")
            blocks.append(f"{rest} did not fit. `nbpress diff --html FILE` shows them all.")
            break
        blocks.append(block)
    if diff.not_compared:
        blocks.append(f"Not compared: {_code_span(_not_compared(diff)[:2000])}")
    return "\n\n".join(blocks)


def not_compared_line(diff: SiteDiff) -> str:
    return f"Not compared: {_not_compared(diff)}." if diff.not_compared else ""


def _not_compared(diff: SiteDiff) -> str:
    named = [f"{_place(each)} ({each.reason})" for each in diff.not_compared[:_MOST_NAMED]]
    if more := len(diff.not_compared[_MOST_NAMED:]):
        named.append(f"and {more} more")
    return "; ".join(named)


def _place(found: OutputChange | NotCompared) -> str:
    page = printable(found.page)
    return page if found.cell is None else f"{page}, cell {found.cell}"


def _details(change: OutputChange) -> list[str]:
    """The start of the last statement, which usually makes the output, and then the diff."""
    if not change.difference:
        return []
    code = (change.new_code or change.old_code).strip().split("\n")
    starts = [index for index, line in enumerate(code) if re.match(r"[^\s)\]}#]", line)]
    start = starts[-1] if starts else 0
    line = printable(code[start].strip())
    is_cut = len(line) > _CODE_WIDTH or start + 1 < len(code)
    shown = "... " * (start > 0) + line[:_CODE_WIDTH] + " ..." * is_cut
    return [f">>> {shown}", *change.difference.diff.split("\n")]


def _code_span(text: str) -> str:
    """In code font, nothing is markup, a link or a mention."""
    ticks = _backticks_around(text, fewest=1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _backticks_around(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
