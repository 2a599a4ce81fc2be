"""The changes as plain text, as Markdown and as JSON."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterator

from nbpress._base.errors import counted, first_few
from nbpress._base.files import Json
from nbpress._commands.diff.changes import IGNORED_INPUTS, Change, Failure, Group, SiteDiff
from nbpress._compare.excerpts import excerpt, printable

# GitHub refuses a comment of more than 65,536 characters. The rest is room for the last lines.
_MARKDOWN_BYTES = 58_000
_CODE_WIDTH = 90
_MOST_NAMED = 10
_MOST_FOLDED = 50
_TRACEBACK_LINES = 30


def as_json(diff: SiteDiff) -> str:
    group_of = {
        id(change): group.wording
        for group in diff.groups
        if group.is_folded
        for change in group.changes
    }
    document = {
        "changes": [_as_fields(change, group_of.get(id(change))) for change in diff.changes],
        "accepted": [_as_fields(change, None) for change in diff.accepted],
        "failures": [
            {"page": each.page, "side": each.side, "causes": each.causes}
            | {"functions": each.functions, "errors": [str(problem) for problem in each.problems]}
            for each in diff.failures
        ],
        "not_compared": [
            {"page": each.page, "cell": each.cell, "reason": each.reason}
            | ({"parts": each.parts} if each.parts else {})
            for each in diff.not_compared
        ],
        "notebooks": diff.notebooks,
        "excused": diff.excused,
        "ignored_inputs": diff.ignored_inputs,
    }
    return json.dumps(document, indent=2)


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


@dataclasses.dataclass(frozen=True)
class _Entry:
    """One entry of the report, in the words that the terminal and Markdown share."""

    subject: str
    wording: str
    facts: dict[str, str]
    """By their label. Those that are empty are left out."""
    lines: list[str]


def as_plain_text(diff: SiteDiff) -> str:
    paragraphs = []
    for entry in _entries(diff, with_tracebacks=False):
        facts = (f"{label}: {text}" for label, text in entry.facts.items() if text)
        lines = [f"{entry.subject}: {entry.wording}", *facts, *entry.lines]
        paragraphs.append("\n  ".join(map(printable, lines)))
    caveats = (f"{label}: {printable(text)}." for label, text in _caveats(diff))
    return "\n\n".join([*paragraphs, " ".join([diff.summary, *caveats])])


def in_one_line(change: Change) -> str:
    shown = excerpt(change.differences)
    line = f"{change.place}: {shown.old} -> {shown.new}"
    if change.explanations:
        line += f" (what changed: {first_few(change.explanations)})"
    return printable(line)


def as_markdown(diff: SiteDiff) -> str:
    parts, room = [f"**{diff.summary}**"], _MARKDOWN_BYTES
    entries = list(_entries(diff, with_tracebacks=True))
    for index, entry in enumerate(entries):
        pieces = [f"#### {_code_span(entry.subject)}: {entry.wording}"]
        facts = [f"- {label}: {_code_span(text)}" for label, text in entry.facts.items() if text]
        if facts:
            pieces.append("\n".join(facts))
        if lines := "\n".join(map(printable, entry.lines)):
            fence = _backticks_around(lines, fewest=3)
            pieces.append(f"{fence}diff\n{lines}\n{fence}")
        room -= sum(len(piece.encode()) + 2 for piece in pieces)
        if room < 0:
            rest = counted(len(entries) - index, "more change")
            parts.append(f"{rest} did not fit. `nbpress diff --html FILE` shows them all.")
            break
        parts += pieces
    parts += [f"{label}: {_code_span(text[:2000])}" for label, text in _caveats(diff)]
    return "\n\n".join(parts)


def _entries(diff: SiteDiff, with_tracebacks: bool) -> Iterator[_Entry]:
    for failure in diff.failures:
        yield _failure_entry(failure, with_tracebacks and failure.side != "both")
    for group in diff.groups:
        yield _group_entry(group) if group.is_folded else _change_entry(group.changes[0])
    yield from map(_change_entry, diff.accepted)


def _failure_entry(failure: Failure, with_tracebacks: bool) -> _Entry:
    lines = []
    for problem in failure.problems:
        message, *details = str(problem).split("\n")
        lines += [message, *(details[-_TRACEBACK_LINES:] if with_tracebacks else ())]
    facts = {"what changed": first_few(failure.explanations, _MOST_NAMED)}
    return _Entry(failure.page, failure.wording, facts, [line[:300] for line in lines])


def _change_entry(change: Change) -> _Entry:
    place = change.place
    headings = " > ".join(filter(None, (place.title, place.section)))
    facts = {
        "where": ", ".join(filter(None, (headings, place.link))),
        "what changed": first_few(change.explanations, _MOST_NAMED),
    }
    return _Entry(str(place), change.wording, facts, _code_and_diff(change))


def _group_entry(group: Group) -> _Entry:
    cells = counted(len(group.changes), "cell")
    facts = {
        "where": _listed([str(change.place) for change in group.changes], _MOST_FOLDED),
        "what changed": first_few(group.explanations, _MOST_NAMED),
    }
    if not group.is_small:
        facts = {"change": group.wording, **facts}
        return _Entry(cells, "the same change in each", facts, _code_and_diff(group.changes[0]))
    lines = []
    for change in group.changes[:_MOST_NAMED]:
        if change.replacements:
            lines.append(f"{change.place}: {change.replacements_in_words}")
    return _Entry(cells, group.wording, facts, lines)


def _caveats(diff: SiteDiff) -> Iterator[tuple[str, str]]:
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
    """The start of the last statement, which usually makes the output, and then the diff."""
    if not change.differences:
        return []
    code = (change.new_code or change.old_code).strip().split("\n")
    starts = [index for index, line in enumerate(code) if re.match(r"[^\s)\]}#]", line)]
    start = starts[-1] if starts else 0
    line = code[start].strip()
    is_cut = len(line) > _CODE_WIDTH or start + 1 < len(code)
    shown = "... " * (start > 0) + line[:_CODE_WIDTH] + " ..." * is_cut
    return [f">>> {shown}", *excerpt(change.differences).diff.split("\n")]


def _code_span(text: str) -> str:
    """In code font, nothing is markup, a link or a mention."""
    text = printable(text)
    ticks = _backticks_around(text, fewest=1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _backticks_around(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
