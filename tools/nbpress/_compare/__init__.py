"""Whether a cell says the same on two sides, given one or more runs of each.

What varies between the runs of one side is noise, and what repeats is a result.

`content` reads outputs into texts and pictures, with the help of `markup` and `decoders`.
`texts` compares a text: it is split into `tokens`, `learning` loosens those that vary, and
`alignment` finds those for which `matching` finds no equal. `layout` finds those that have moved.
`noise` names what never counts, and `readings` guesses at timings and dates while there are too few
runs to tell.

For a report, `moves` measures and names the numbers that changed, `tables` finds a value's row and
column, and `excerpts` chooses the lines to show.
"""

from __future__ import annotations

import dataclasses
import datetime
from collections.abc import Callable, Sequence

from nbpress._base.files import Json
from nbpress._compare.content import CellOutput, read_runs
from nbpress._compare.decoders import with_widgets
from nbpress._compare.logs import is_logged_in_another_order, split_logs
from nbpress._compare.mime_types import other_types, with_own_types_apart
from nbpress._compare.model import (
    KINDS,
    MOST_RUNS,
    READINGS,
    Comparison,
    Difference,
    PictureDifference,
    Rules,
    Run,
    TextDifference,
    TextOrigin,
    severity,
)
from nbpress._compare.pictures import compare_pictures
from nbpress._compare.texts import compare_texts

__all__ = [
    "KINDS",
    "Comparison",
    "Difference",
    "PictureDifference",
    "Rules",
    "Run",
    "TextDifference",
    "compare",
    "repeats_exactly",
    "with_widgets",
]


def compare(
    old: Sequence[Run], new: Sequence[Run], rules: Rules, same_machine: bool = False
) -> Comparison:
    """Compare the first run of each side. The others show what varies by itself.

    If both sides ran on the `same_machine`, whatever repeats and differs is a change, unless the
    project sets a tolerance. Otherwise round-off, warnings, layout and markup do not count.
    """
    if all(run.outputs == old[0].outputs for run in (*old, *new)):
        return Comparison()
    rules = dataclasses.replace(rules, is_exact=same_machine)
    comparison = Comparison.of_parts(_findings(old, new, rules))
    types = other_types(old, new) if comparison.differences else None
    if types:
        # Compare again, so that a form that came or went does not count against the shared ones.
        old_apart = with_own_types_apart(old, new[0])
        new_apart = with_own_types_apart(new, old[0])
        again = Comparison.of_parts(_findings(old_apart, new_apart, rules))
        comparison.differences = [types, *again.differences]
    comparison.differences.sort(key=severity)
    if READINGS in comparison.varied and min(len(old), len(new)) == 1 and not same_machine:
        comparison.varied.remove(READINGS)  # Across machines, timings are expected to differ.
    return comparison


def repeats_exactly(first: list[Json], second: list[Json]) -> bool:
    """Return True if a second run says just what the first did, so that it need not be stored."""
    one, other = read_runs([first, second])
    return one == other


def _findings(old: Sequence[Run], new: Sequence[Run], rules: Rules) -> list[Comparison]:
    """Compare each part of a cell's outputs: errors, printed text, displays, logs and pictures."""
    runs, split = [*old, *new], len(old)
    contents = read_runs([run.outputs for run in runs], rules.is_exact)
    days = [_day(run.date) for run in runs]

    def in_text(source: TextOrigin, texts: list[str]) -> Comparison:
        return compare_texts(source, texts, days, split, rules)

    findings = [in_text("error", ["\n".join(content.errors) for content in contents])]
    printed: list[dict[TextOrigin, str]] = [
        {"output": "\n".join(content.printed), "style": "\n".join(content.coloured)}
        for content in contents
    ]
    for display in (printed, *_displays(contents)):
        findings += _in_forms(display, in_text)

    logs = [content.logged for content in contents]
    if rules.is_exact and is_logged_in_another_order(logs[:split], logs[split:]):
        in_log = in_text("stderr", ["\n".join(log) for log in logs])
        in_log.runs_needed = MOST_RUNS  # Threads may log in either order.
        findings.append(in_log)
    else:
        for part in split_logs(logs[:split], logs[split:], rules.is_exact):
            findings.append(in_text("stderr", part))

    pictures = [content.pictures for content in contents]
    findings.append(compare_pictures(pictures[:split], pictures[split:], rules))

    # The order of the outputs is news only if they are the same in all else.
    if not any(found.differences or found.varied for found in findings):
        findings.append(in_text("order", ["\n".join(content.order) for content in contents]))
    return findings


def _in_forms(
    display: Sequence[dict[TextOrigin, str]],
    in_text: Callable[[TextOrigin, list[str]], Comparison],
) -> list[Comparison]:
    """Compare one display, given its forms in each run.

    The forms say the same thing, so only the most readable one with the worst difference reports.
    """
    findings = []
    for source in dict.fromkeys(source for forms in display for source in forms):
        findings.append(in_text(source, [forms.get(source, "") for forms in display]))
        if _rank(findings[-1]) < KINDS.index("layout"):
            break
    worst = min(findings, key=_rank, default=None)
    most_excused = max(findings, key=lambda found: found.excused, default=None)
    for found in findings:
        if found is not worst:
            found.differences = []
        if found is not most_excused:
            found.excused = 0
    return findings


def _rank(found: Comparison) -> int:
    """Return the place of the worst difference in `KINDS`, or a later one if there is none."""
    return min((KINDS.index(each.kind) for each in found.differences), default=len(KINDS))


def _displays(contents: list[CellOutput]) -> list[tuple[dict[TextOrigin, str], ...]]:
    """Return each display as all the runs have it. If their numbers differ, all count as one."""
    if len({len(content.displays) for content in contents}) == 1:
        return list(zip(*(content.displays for content in contents), strict=True))
    return [tuple(content.displays_as_one() for content in contents)]


def _day(date: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(date[:10])
    except ValueError:
        return None
