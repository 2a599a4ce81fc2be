"""Tell a display that gained or lost a form, such as HTML, from one whose content changed."""

from __future__ import annotations

from collections.abc import Sequence

from nbpress._base.files import Json
from nbpress._compare.model import Edit, Mark, Run, Stretch, TextDifference


def other_types(old: Sequence[Run], new: Sequence[Run]) -> TextDifference | None:
    """Return how the MIME types differ, if both sides have as many displays in every run."""
    before, after = _types(old[0]), _types(new[0])
    is_old_steady = all(_types(run) == before for run in old)
    is_steady = is_old_steady and all(_types(run) == after for run in new)
    if not is_steady or len(before) != len(after) or before == after:
        return None
    old_lines, new_lines = [", ".join(each) for each in before], [", ".join(each) for each in after]
    hunks, edits = [], []
    for line, (one, other) in enumerate(zip(old_lines, new_lines, strict=True)):
        if one != other:
            hunks.append(Stretch(range(line, line + 1), range(line, line + 1)))
            marks = [Mark(line, 0, len(one))], [Mark(line, 0, len(other))]
            edits.append(Edit(one, other, *marks, heading="", kind="text"))
    return TextDifference("types", old_lines, new_lines, hunks, edits)


def _types(run: Run) -> list[list[str]]:
    """Return the MIME types of each display."""
    return [sorted(output["data"]) for output in run.outputs if "data" in output]


def with_own_types_apart(runs: Sequence[Run], other_side: Run) -> list[Run]:
    """Split each display in two: the forms that the other side has too, and the rest."""
    split = []
    for run in runs:
        counterparts = iter(_types(other_side))
        outputs: list[Json] = []
        for output in run.outputs:
            if "data" not in output:
                outputs.append(output)
                continue
            theirs = next(counterparts)
            shared = {mime: value for mime, value in output["data"].items() if mime in theirs}
            own = {mime: value for mime, value in output["data"].items() if mime not in theirs}
            outputs += [output | {"data": shared}, output | {"data": own}]
        split.append(Run(outputs, run.date))
    return split
