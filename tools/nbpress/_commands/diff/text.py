"""The changes as plain text, as Markdown and as JSON."""

from __future__ import annotations

import collections
import dataclasses
import json
import re
from collections.abc import Callable, Iterator

from nbpress._base.errors import counted, first_few
from nbpress._base.files import Json
from nbpress._commands.diff.changes import IGNORED_INPUTS, Change, Failure, NotCompared, SiteDiff
from nbpress._commands.diff.groups import Group, groups_of, is_function, sections_of
from nbpress._commands.diff.overview import Item, overview_of
from nbpress._compare import moves
from nbpress._compare.excerpts import excerpt, printable
from nbpress._run.errors import error_line, own_frame

# GitHub refuses a comment of more than 65,536 characters. The rest is room for the last lines.
_MARKDOWN_BYTES = 58_000
_CODE_WIDTH = 90
_MOST_NAMED = 10
_MOST_FOLDED = 50
_TRACEBACK_LINES = 30
_ON_ONE_SCREEN = 3
"""So few changes need no overview in a terminal."""

WriteEntry = Callable[[str, str, dict[str, str], list[str]], str]
"""Lays out an entry: its subject, its wording, facts by their label, and lines of a diff."""


def as_json(diff: SiteDiff) -> str:
    group_of: dict[int, str] = {}
    for group in groups_of(diff.changes):
        if group.is_folded:
            group_of |= dict.fromkeys(map(id, group.changes), group.wording)
    document = {
        "changes": [_as_fields(change, group_of.get(id(change))) for change in diff.changes],
        "accepted": [_as_fields(change, None) for change in diff.accepted],
        "failures": [_failure_fields(failure) for failure in diff.failures],
        "not_compared": [_not_compared_fields(each) for each in diff.not_compared],
        "notebooks": diff.notebooks,
        "excused": diff.excused,
        "ignored_inputs": diff.ignored_inputs,
    }
    return json.dumps(document, indent=2)


def _failure_fields(failure: Failure) -> Json:
    return {
        "page": failure.page,
        "side": failure.side,
        "causes": failure.causes,
        "functions": failure.functions,
        "errors": [str(problem) for problem in failure.problems],
    }


def _not_compared_fields(left_out: NotCompared) -> Json:
    fields: Json = {"page": left_out.page, "cell": left_out.cell, "reason": left_out.reason}
    if left_out.parts:
        fields["parts"] = left_out.parts
    return fields


def _as_fields(change: Change, group: str | None) -> Json:
    place = change.place
    return {
        "page": place.page,
        "cell": place.cell,
        "kind": change.kind,
        "rehearsal": change.is_rehearsal,
        **(dataclasses.asdict(excerpt(change.differences)) if change.differences else {}),
        "causes": change.causes,
        "functions": change.functions,
        "link": place.link,
        "group": group,
        "confirmed": change.is_confirmed,
    }


def as_plain_text(diff: SiteDiff) -> str:
    paragraphs = []
    if len(diff.changes) + len(diff.failures) > _ON_ONE_SCREEN:
        paragraphs.append(diff.summary)
        paragraphs += [_plain_list(*each) for each in overview_of(diff).items()]
        paragraphs.append("Each change follows.")
    for heading, entry in _entries(diff, _plain_entry, with_tracebacks=False):
        if heading:
            paragraphs.append(f"== {printable(heading)} ==")
        paragraphs.append(entry)
    caveats = (f"{label}: {printable(text)}." for label, text in _caveats(diff))
    return "\n\n".join([*paragraphs, " ".join([diff.summary, *caveats])])


def _plain_list(heading: str, items: list[Item]) -> str:
    size_width = max(len(item.size) for item in items)
    subject_width = max(len(item.subject) for item in items)
    lines = [f"{heading}:"]
    for item in items:
        columns = item.size.rjust(size_width), item.subject.ljust(subject_width), item.words
        lines.append(printable("  ".join(filter(None, columns))).rstrip())
    return "\n  ".join(lines)


def _plain_entry(subject: str, wording: str, facts: dict[str, str], lines: list[str]) -> str:
    stated = [f"{label}: {text}" for label, text in facts.items() if text]
    return "\n  ".join(map(printable, [f"{subject}: {wording}", *stated, *lines]))


def in_one_line(change: Change) -> str:
    shown = excerpt(change.differences)
    line = f"{change.place}: {shown.old} -> {shown.new}"
    if change.explanations:
        line += f" (what changed: {first_few(change.explanations)})"
    return printable(line)


def as_markdown(diff: SiteDiff) -> str:
    parts = [f"**{diff.summary}**"]
    if len(diff.changes) + len(diff.failures) > 1:
        parts += [_markdown_list(*each) for each in overview_of(diff).items()]
        parts.append("---")
    room = _MARKDOWN_BYTES - sum(len(part.encode()) + 2 for part in parts)
    entries = list(_entries(diff, _markdown_entry, with_tracebacks=True))
    for index, (heading, entry) in enumerate(entries):
        if heading:
            entry = f"### {_code_span(heading)}\n\n{entry}"
        room -= len(entry.encode()) + 2
        if room < 0:
            rest = counted(len(entries) - index, "more change")
            parts.append(f"{rest} did not fit. `nbpress diff --html FILE` shows them all.")
            break
        parts.append(entry)
    parts += [f"{label}: {_code_span(text[:2000])}" for label, text in _caveats(diff)]
    return "\n\n".join(parts)


def _markdown_list(heading: str, items: list[Item]) -> str:
    lines = [f"**{heading}**", ""]
    for item in items:
        size = f"**{item.size}** " if item.size else ""
        words = f": {_code_span(item.words[:300])}" if item.words else ""
        lines.append(f"- {size}{_code_span(item.subject[:200])}{words}")
    return "\n".join(lines)


def _markdown_entry(subject: str, wording: str, facts: dict[str, str], lines: list[str]) -> str:
    pieces = [f"#### {_code_span(subject)}: {wording}"]
    stated = [f"- {label}: {_code_span(text)}" for label, text in facts.items() if text]
    if stated:
        pieces.append("\n".join(stated))
    if lines:
        text = "\n".join(map(printable, lines))
        fence = _backticks_around(text, fewest=3)
        pieces.append(f"{fence}diff\n{text}\n{fence}")
    return "\n\n".join(pieces)


def _entries(diff: SiteDiff, write: WriteEntry, with_tracebacks: bool) -> Iterator[tuple[str, str]]:
    """Yield a heading and an entry for each failure and change. Most headings are "", for none."""
    for failure in diff.failures:
        yield "", _failure_entry(failure, write, with_tracebacks and failure.side != "both")
    sections = sections_of(groups_of(diff.changes))
    # Once a function heads some entries, the others need headings to be told from those.
    has_headings = any(map(is_function, sections))
    for heading, groups in sections.items():
        for position, group in enumerate(groups):
            opens_a_section = has_headings and position == 0
            title = heading if opens_a_section else ""
            yield title, _group_entry(group, write)
    for position, change in enumerate(diff.accepted):
        title = "Accepted" if has_headings and position == 0 else ""
        yield title, _change_entry(change, write)


def _failure_entry(failure: Failure, write: WriteEntry, with_tracebacks: bool) -> str:
    lines = []
    for problem in failure.problems:
        message, *details = str(problem).split("\n")
        lines.append(message)
        frame = own_frame(problem)
        if frame:
            lines += [*frame.split("\n"), error_line(problem)]
        elif with_tracebacks:
            lines += details[-_TRACEBACK_LINES:]
    facts = {"what changed": first_few(failure.explanations, _MOST_NAMED)}
    return write(failure.page, failure.wording, facts, [line[:300] for line in lines])


def _change_entry(change: Change, write: WriteEntry) -> str:
    place = change.place
    headings = " > ".join(filter(None, (place.title, place.section)))
    facts = {
        "where": ", ".join(filter(None, (headings, place.link))),
        "what changed": first_few(change.explanations, _MOST_NAMED),
    }
    largest = change.largest_move
    if largest and len(largest.edits) > 1:
        facts["largest move"] = moves.with_size(largest)
    return write(str(place), change.wording, facts, _code_and_diff(change))


def _group_entry(group: Group, write: WriteEntry) -> str:
    if not group.is_folded:
        return _change_entry(group.first, write)
    cells = counted(len(group.changes), "cell")
    facts = {
        "where": _places(group),
        "what changed": first_few(group.explanations, _MOST_NAMED),
    }
    if not group.is_small:
        facts = {"change": group.wording, **facts}
        return write(cells, "the same change in each", facts, _code_and_diff(group.first))
    lines = []
    for change in group.changes[:_MOST_NAMED]:
        if change.largest_move:
            lines.append(f"{change.place}: {moves.with_size(change.largest_move)}")
        elif change.replacements:
            lines.append(f"{change.place}: {change.replacements_in_words}")
    if lines and len(group.changes) > _MOST_NAMED:
        lines.append(f"... and {counted(len(group.changes) - _MOST_NAMED, 'more cell')}")
    return write(cells, group.wording, facts, lines)


def _places(group: Group) -> str:
    """Name each cell of a small group, and only the pages of a large one."""
    places = sorted((change.place.page, change.place.cell or 0) for change in group.changes)
    if len(places) <= _MOST_NAMED:
        return "; ".join(f"{page}, cell {cell}" for page, cell in places)
    counts = collections.Counter(page for page, _ in places)
    return _listed([f"{page} ({counted(n, 'cell')})" for page, n in counts.items()], _MOST_FOLDED)


def _caveats(diff: SiteDiff) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each kind of thing that the diff may have missed."""
    if diff.not_compared:
        # Whole notebooks first, so that many cells with timings cannot push them off the list.
        ordered = sorted(diff.not_compared, key=lambda each: each.cell is not None)
        yield "Not compared", _listed([str(each) for each in ordered], _MOST_NAMED)
    if diff.ignored_inputs:
        yield IGNORED_INPUTS, _listed(diff.ignored_inputs_in_words, _MOST_NAMED)
    if diff.unconfirmed:
        yield "Not confirmed, since a further run failed", ", ".join(sorted(diff.unconfirmed))


def _listed(places: list[str], most: int) -> str:
    more = [f"and {len(places) - most} more"] if len(places) > most else []
    return "; ".join([*places[:most], *more])


def _code_and_diff(change: Change) -> list[str]:
    """Return the first line of the cell's last statement, and then the diff of its output."""
    if not change.differences:
        return []
    code = (change.new_code or change.old_code).strip().split("\n")
    starts = [index for index, line in enumerate(code) if re.match(r"[^\s)\]}#]", line)]
    start = starts[-1] if starts else 0
    line = code[start].strip()
    shown = line[:_CODE_WIDTH]
    if start > 0:
        shown = f"... {shown}"
    if len(line) > _CODE_WIDTH or start + 1 < len(code):
        shown += " ..."
    return [f">>> {shown}", *excerpt(change.differences).diff.split("\n")]


def _code_span(text: str) -> str:
    """Return the text as Markdown code, in which nothing is markup, a link or a mention."""
    text = printable(text)
    ticks = _backticks_around(text, fewest=1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _backticks_around(text: str, fewest: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
