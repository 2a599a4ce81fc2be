"""Whether a cell says the same on two sides, given one or more runs of each.

What varies between the runs of one side is noise, and what repeats is a result.

`content` reads outputs into texts and pictures, with the help of `markup` and `decoders`.
`texts` compares a text: it is split into `tokens`, `learning` loosens those that vary, and
`alignment` finds those for which `matching` finds no equal. `noise` names what never counts, and
`readings` guesses at timings and dates while there are too few runs to tell.
"""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Sequence

from nbpress._base.files import Json
from nbpress._compare.content import Content, comparable_logs, read_runs
from nbpress._compare.decoders import with_widgets
from nbpress._compare.model import (
    KINDS,
    READINGS,
    Comparison,
    Difference,
    Finding,
    PictureDifference,
    Rules,
    Run,
    Source,
    TextDifference,
)
from nbpress._compare.pictures import compare_pictures
from nbpress._compare.texts import Text, compare_texts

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

    Only if both sides ran on the `same_machine` does a log line that one side lacks count.
    """
    if all(run.outputs == old[0].outputs for run in (*old, *new)):
        return Comparison()
    findings = list(_findings(old, new, rules, same_machine))
    differences = [difference for found in findings for difference in found.differences]
    comparison = Comparison(
        differences=sorted(differences, key=lambda difference: KINDS.index(difference.kind)),
        varied=list(dict.fromkeys(phrase for found in findings for phrase in found.varied)),
        wants_another_run=any(found.runs_needed > len(new) for found in findings),
    )
    if READINGS in comparison.varied and min(len(old), len(new)) == 1:
        comparison.varied.remove(READINGS)  # Name them only if both sides were run again.
    if set(comparison.varied) - {READINGS}:
        is_compared = differences or any(found.is_compared for found in findings)
        comparison.steadiness = "partly" if is_compared else "not at all"
    return comparison


def repeats_exactly(first: list[Json], second: list[Json]) -> bool:
    """Tell whether a second run has nothing to teach, so that it need not be stored."""
    one, other = read_runs([first, second])
    return one == other


def _findings(
    old: Sequence[Run], new: Sequence[Run], rules: Rules, same_machine: bool
) -> Iterator[Finding]:
    runs, split = [*old, *new], len(old)
    contents = read_runs([run.outputs for run in runs])
    days = [_day(run.date) for run in runs]

    def in_text(source: Source, texts: list[str]) -> Finding:
        dated = list(map(Text, texts, days))
        return compare_texts(source, dated[:split], dated[split:], rules)

    yield in_text("error", ["\n".join(content.errors) for content in contents])
    yield in_text("output", ["\n".join(content.printed) for content in contents])
    for display in _displays(contents):
        # A display's forms say the same thing, so the most readable one that differs is enough.
        for source in dict.fromkeys(source for forms in display for source in forms):
            yield (found := in_text(source, [forms.get(source, "") for forms in display]))
            if found.differences:
                break
    logs = [content.logged for content in contents]
    is_repeated = min(len(old), len(new)) > 1
    kept = comparable_logs(logs[:split], logs[split:], same_machine and is_repeated)
    yield in_text("stderr", kept)
    # A line that only one side logged counts once a second run has shown that it repeats.
    awaits_repeat = same_machine and not is_repeated
    if awaits_repeat and kept != comparable_logs(logs[:split], logs[split:], keeps_one_sided=True):
        yield Finding(is_compared=False, runs_needed=2)
    pictures = [content.pictures for content in contents]
    yield compare_pictures(pictures[:split], pictures[split:], rules.tolerance)


def _displays(contents: list[Content]) -> list[tuple[dict[Source, str], ...]]:
    """Return each display as all the runs have it. If their numbers differ, all count as one."""
    if len({len(content.displays) for content in contents}) == 1:
        return list(zip(*(content.displays for content in contents), strict=True))
    return [tuple(content.displays_as_one() for content in contents)]


def _day(date: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(date[:10])
    except ValueError:
        return None
