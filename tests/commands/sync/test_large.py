"""In a large notebook not every two cells are compared. The result is the same."""

import itertools
import random

import pytest

from nbpress._commands.sync.merge import merge
from nbpress._notebook.agreement import EVERY_OPTION, Content
from nbpress._notebook.align import align, likeness, match_in_order


def cells(*sources):
    return [Content("code", source) for source in sources]


def test_cells_are_found_when_all_were_edited_or_all_moved():
    old = cells(*(f"value{n} = compute(data{n}, size)" for n in range(600)))
    order = random.Random(0).sample(range(600), 600)
    new = cells(*(f"value{n} = evaluate(data{n}, size, {n})" for n in range(50, 600)))
    assert align(old, new) == {index: index + 50 for index in range(550)}
    assert merge(old, [old[n] for n in order], old, EVERY_OPTION).settled["text"] == [
        old[n] for n in order
    ]


def test_edits_among_hundreds_of_equal_cells_merge():
    base = cells(*["step()"] * 400)
    ours, theirs = list(base), list(base)
    ours[100], theirs[300] = cells("step(1)", "step(2)")
    result = merge(base, ours, theirs, EVERY_OPTION)
    assert not result.conflicts
    assert result.settled["ipynb"] == ours[:300] + theirs[300:]


@pytest.mark.parametrize("seed", range(20))
def test_the_matching_is_the_best_of_all_that_keep_the_order(seed):
    chance = random.Random(seed)
    old, new = (cells(*(" ".join(chance.sample("abcde", 2)) for _ in range(5))) for _ in range(2))

    def total(pairs):
        return sum(likeness(old[origin], new[index]) + 0.01 for index, origin in pairs)

    best = max(
        total(zip(indices, origins, strict=True))
        for size in range(6)
        for indices, origins in itertools.product(itertools.combinations(range(5), size), repeat=2)
    )
    found = match_in_order(dict(enumerate(old)), dict(enumerate(new)), 0.0)
    assert total(found.items()) == pytest.approx(best)
    assert list(found.values()) == sorted(set(found.values()))


def test_a_long_difference_is_shown_from_where_it_starts():
    old = cells(*(f"a{n}" for n in range(1000)))
    shown = EVERY_OPTION.diff(old, old[:500] + cells(*(f"b{n}" for n in range(500))), "old", "new")
    assert "-a500\n" in shown and shown.endswith("(only cells 500 to 799 are shown)")
