"""Whether two lists of outputs say the same, and how they differ.

`content` sorts a cell's outputs into texts and pictures. A text becomes `tokens`, in which `noise`
marks what differs between any two runs. `learning` loosens the tokens that a second run has shown
to vary, `matching` decides, and `excerpts` shows the result.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Literal

from nbpress._base.errors import counted
from nbpress._base.files import Json
from nbpress._compare import pictures
from nbpress._compare.content import paired_texts, read_outputs
from nbpress._compare.excerpts import Difference, describe
from nbpress._compare.learning import is_held, learn, sorted_if_shuffled
from nbpress._compare.matching import matches
from nbpress._compare.tokens import tokenise

__all__ = ["Difference", "Steadiness", "compare", "steadiness"]

Steadiness = Literal["steady", "partly", "not at all"]

_CONTEXT_CHARACTERS = 10_000


def compare(
    old: list[Json], new: list[Json], tolerance: float, twin: list[Json] | None = None
) -> Difference | None:
    """Return how `new` differs from `old`, or None if it says the same.

    `twin` is a second run of the code that gave `old`. What differs between those two is not held
    against `new`.
    """
    if new in (old, twin):
        return None
    runs = [read_outputs(outputs) for outputs in (old, new, twin) if outputs is not None]
    in_texts = (_compare_text(tolerance, *texts) for texts in paired_texts(runs))
    # A table is there both as plain text and as HTML, so one difference in text is enough.
    found = [
        *itertools.islice(filter(None, in_texts), 1),
        *_compare_pictures(tolerance, *(run.pictures for run in runs)),
    ]
    if not found:
        return None
    return Difference(found[0].old, found[0].new, "\n".join(each.diff for each in found[:5]))


def steadiness(old: list[Json], twin: list[Json], tolerance: float) -> Steadiness:
    """Tell how much of a cell's output two runs agree on, which is how much can be compared."""
    if compare(old, twin, tolerance) is None:
        return "steady"
    first, second = read_outputs(old), read_outputs(twin)
    if any(_steady_pictures(first.pictures, second.pictures, tolerance)):
        return "partly"
    for texts in paired_texts([first, second]):
        one, other = map(tokenise, sorted_if_shuffled(*texts))
        if any(map(is_held, learn(one, other, tolerance))):
            return "partly"
    return "not at all"


def _compare_text(
    tolerance: float, old: str, new: str, twin: str | None = None
) -> Difference | None:
    if new in (old, twin):
        return None
    if twin is None:
        old, new = _without_shared_ends(old, new)
        expected = tokenise(old)
    else:
        old, twin, new = _without_shared_ends(*sorted_if_shuffled(old, twin, new))
        expected = learn(tokenise(old), tokenise(twin), tolerance)
    actual = tokenise(new)
    if matches(expected, actual, tolerance):
        return None
    return describe(old, expected, new, actual, tolerance)


def _without_shared_ends(*texts: str) -> list[str]:
    """Spare the work on a long log in which few lines differ, or on a chart's library."""
    split = [text.split("\n") for text in texts]
    for _ in ("start", "end"):
        columns = zip(*split, strict=False)
        shared = sum(1 for _ in itertools.takewhile(lambda lines: len(set(lines)) == 1, columns))
        # The nearest lines stay, since they may belong to the same array or column.
        lengths = itertools.accumulate(len(line) + 1 for line in split[0][:shared][::-1])
        kept = sum(1 for length in lengths if length <= _CONTEXT_CHARACTERS)
        split = [lines[shared - kept :][::-1] for lines in split]
    return ["\n".join(lines) for lines in split]


def _compare_pictures(
    tolerance: float,
    old: list[pictures.Picture],
    new: list[pictures.Picture],
    twin: list[pictures.Picture] | None = None,
) -> Iterator[Difference]:
    if twin is not None and len(twin) != len(old):
        return
    if len(old) != len(new):
        before, after = counted(len(old), "picture"), counted(len(new), "picture")
        yield Difference(before, after, f"- {before}\n+ {after}")
        return
    steady = _steady_pictures(old, old if twin is None else twin, tolerance)
    for number, (one, other, is_steady) in enumerate(zip(old, new, steady, strict=True), 1):
        if is_steady and (how := pictures.difference(one, other, tolerance)):
            name = f"picture {number}" if len(old) > 1 else "the picture"
            yield Difference(name, f"a picture that {how}", f"! {name} {how}")


def _steady_pictures(
    old: list[pictures.Picture], twin: list[pictures.Picture], tolerance: float
) -> list[bool]:
    """A picture that varies is given up whole: random points fall elsewhere in a third run."""
    if len(old) != len(twin):
        return []
    return [not pictures.difference(*pair, tolerance) for pair in zip(old, twin, strict=True)]
